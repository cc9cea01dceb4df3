"""Finding a missing value, and naming the row at fault by its place among all the user's."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Array
from .containers import other_frame

# The number of the chunk that a task works on, and the position of its first row if it is known.
PLACE: ContextVar[tuple[int, int | None]] = ContextVar("place", default=(0, 0))
_TAKEN: ContextVar[Array | None] = ContextVar("taken", default=None)


def row_name(row: int) -> str:
    """Name a row of the rows at hand by its position among all the user's."""
    (chunk, start), taken = PLACE.get(), _TAKEN.get()
    row = row if taken is None or row >= len(taken) else taken[row]
    return f"row {row} of chunk {chunk}" if start is None else f"row {start + row}"


def first_row(marked: Array) -> str:
    """Name the first row in which anything is marked."""
    return row_name(int(np.nonzero(marked)[0][0]))


@contextmanager
def taken_from(positions: Array) -> Iterator[None]:
    """Say that the rows at hand are those at these positions."""
    token = _TAKEN.set(positions)
    try:
        yield
    finally:
        _TAKEN.reset(token)


def is_missing(value: object) -> bool:
    if isinstance(value, tuple | frozenset):
        return any(map(is_missing, value))  # a key of several columns, with a gap in one
    if isinstance(value, Decimal):
        return value.is_nan()  # a signalling NaN raises when it is compared
    equal = value == value  # pd.NA is neither equal nor unequal to itself
    return value is None or not (isinstance(equal, bool | np.bool_) and equal)


def first_missing(values: Array) -> int | None:
    """Return the first row of a vector of dates or objects that is marked as missing."""
    if values.dtype.kind in "Mm" and (marked := np.isnat(values)).any():
        return int(np.argmax(marked))
    if values.dtype == object:
        # A nested array is not equal to itself in the plain sense either, yet is not missing.
        rows = (row for row, value in enumerate(values) if is_missing(value) and not np.ndim(value))
        return next(rows, None)
    return None


def as_given(values: Any) -> Array:
    """Return an array in which NumPy has not turned numbers or missing values into text."""
    array = np.asarray(values)
    if array.dtype.kind == "T" or (array.dtype.kind in "US" and isinstance(values, list | tuple)):
        return np.asarray(values, dtype=object)
    return array


def refuse_masked(name: str, values: Any) -> None:
    """Refuse masked entries, since a conversion may read whatever lies beneath the mask."""
    view = other_frame(values)
    is_arrow_table = isinstance(view, nw.DataFrame) and view.implementation.is_pyarrow()
    columns = zip(values.column_names, values.columns, strict=True) if is_arrow_table else ()
    for column, part in [*columns] or [(None, values)]:
        if (row := _first_masked(part)) is not None:
            raise ValueError(
                f"{name} contains a missing value (a masked entry or a null) in {row_name(row)}"
                + (f", column {column!r}" if is_arrow_table else "")
                + (". Impute missing values, or drop their rows." if name == "X" else ". Drop it.")
            )


def _first_masked(values: Any) -> int | None:
    if isinstance(values, list | tuple):
        if not any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, values))):
            return None
        return next((row for row, each in enumerate(values) if np.ma.is_masked(each)), None)
    if isinstance(values, np.ma.MaskedArray) and values.ndim and np.ma.is_masked(values):
        return int(np.nonzero(values.mask)[0][0])
    if isinstance(nulls := getattr(values, "null_count", 0), int) and nulls:  # an Arrow array
        return int(np.argmax(np.asarray(values.is_null())))
    return None


def missing_text(values: Array) -> str | None:
    """Describe the `first_missing` value, if there is one."""
    if (row := first_missing(values)) is None:
        return None
    return f"a missing value (NaN, None, NaT, pd.NA or a null) in {row_name(row)}"


def not_finite_text(value: float) -> str:
    return "NaN (a missing value)" if np.isnan(value) else "infinity"
