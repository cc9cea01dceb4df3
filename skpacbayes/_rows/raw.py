"""Rows of any kind as numbers, so that a sketch knows them in whichever container they come."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from .._typing import Array, Matrix
from .containers import column_types, frame_columns, indexable, is_pandas, other_frame

_MISSING = -1.2345678e-30  # NaN has many bit patterns, which differ between platforms


def column_names(X: Any) -> list[str] | None:
    names = [name for name, _ in column_types(X) or ()] or getattr(X, "columns", None)
    is_named = names is not None and all(isinstance(name, str) for name in names)
    return [str(name) for name in names] if is_named else None  # type: ignore[union-attr]


def column_labels(X: Any) -> list[str]:
    """Return a frame's labels as text, whatever their types. Any other X has none."""
    labels = X.columns.tolist() if is_pandas(X) and X.ndim == 2 else column_names(X)
    return list(map(str, labels or ()))


def as_numbers(X: Any, names: Sequence[str] | None = None) -> Matrix:
    """Return a matrix whose rows are equal where those of X are.

    A frame's columns are taken in the order of ``names``, if it has them all.
    """
    X = indexable(X)
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=float, copy=True)
        X.sum_duplicates()
        X.data = _column(X.data)
        return X
    if (types := column_types(X)) is not None:
        numbers, own = _frame_numbers(X, [kind for _, kind in types]), [name for name, _ in types]
        if names and list(names) != own and set(names) <= set(own):
            places = {name: place for place, name in reversed(list(enumerate(own)))}
            return numbers[:, [places[name] for name in names]]
        return numbers
    table = _table(X)
    if table.dtype.kind in "biuf" and not np.isnan(table.min(initial=0)):
        return table
    return _column(table.ravel("F")).reshape(table.shape, order="F")


def as_target(y: Any) -> Array:
    return np.asarray(as_numbers(y)[:, 0], dtype=float)


def _frame_numbers(X: Any, types: list[Any]) -> Array:
    """Read all the columns of each plain numeric type at once, and the rest one by one."""
    numbers = np.empty((len(X), len(types)), order="F")
    by_type: dict[Any, list[int]] = {}
    for position, kind in enumerate(types):
        by_type.setdefault(kind if isinstance(kind, np.dtype) else str(kind), []).append(position)
    view: Any = other_frame(X)
    for positions in by_type.values():
        kind = types[positions[0]]
        if isinstance(kind, np.dtype) and kind.kind in "biuf" and is_pandas(X):
            numbers[:, positions] = X.take(positions, axis=1).to_numpy()
        elif view is not None and re.fullmatch("(Float|U?Int)(8|16|32|64)", str(kind)):
            numbers[:, positions] = view[:, positions].to_numpy()
        else:
            for position, values in zip(positions, frame_columns(X, positions), strict=True):
                numbers[:, position] = _column(values)
    numbers[np.isnan(numbers)] = _MISSING
    return numbers


def _table(X: Any) -> Array:
    if isinstance(X, list | tuple):
        try:
            table = np.asarray(X if np.asarray(X[0]).dtype.kind in "biuf" else None)
            if table.dtype.kind not in "biuf":
                table = np.array(X, dtype=object)  # so that numbers beside text stay numbers
        except ValueError:
            table = np.fromiter(X, dtype=object)
    else:
        table = np.asarray(X)
    return table.reshape(len(table), -1)


def _column(values: Array) -> Array:
    if values.dtype.kind in "mM":
        values = values.astype(f"{values.dtype.kind}8[us]").astype(np.int64)
    if values.dtype.kind not in "biuf":
        of_text = cache(_number)  # a column of text mostly repeats a few words
        found = (of_text(v) if isinstance(v, str) else _number(v) for v in values.tolist())
        values = np.fromiter(found, float, len(values))
    return np.where(np.isnan(values), _MISSING, values.astype(float))


def _number(value: Any) -> float:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return np.nan
    if isinstance(value, Real | np.bool_) and not (isinstance(value, int) and abs(value) > 1e300):
        return float(value)
    text = _text(value).encode(errors="surrogatepass")
    return float(int.from_bytes(hashlib.blake2b(text, digest_size=6).digest(), "little"))


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        return str(sorted((_text(key), _text(item)) for key, item in value.items()))
    if isinstance(value, set | frozenset):
        return str(sorted(map(_text, value)))
    if isinstance(value, list | tuple | np.ndarray):
        return str([_text(item) for item in (value.flat if hasattr(value, "flat") else value)])
    if isinstance(value, Real | np.bool_):
        return repr(value if type(value) is int and abs(value) > 2**53 else float(value))
    return re.sub("0x[0-9A-Fa-f]+", "", str(value))  # a new object may be at an old address
