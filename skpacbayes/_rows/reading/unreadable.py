"""Which column of X is not numbers, and what to do about it.

These look at X as the user gave it, value by value, so they run only once something is amiss.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from typing import Any

import numpy as np

from ..._typing import Array
from ..containers import column_types, frame_columns
from ..places import row_name
from .missing import MARKS, as_given, first_missing

_MOST_NAMED = 5
_ENCODE = "Convert it to numbers, with OneHotEncoder in a CertifiedPipeline for example"
_ADVICE = {
    "dates or times": "Convert it to numbers, such as the days since a fixed date",
    "durations": "Convert it to numbers, such as seconds",
    "periods": "Convert it to numbers, such as the periods since a fixed one",
    "categories": _ENCODE,
    "text": _ENCODE,
}


def refuse_missing_entries(X: Any) -> None:
    for name, _, values in _other_columns(X):
        if (row := first_missing(values)) is not None:
            raise ValueError(
                f"X contains a missing value ({MARKS}) in {row_name(row)}, column {name!r}. Impute "
                "missing values, or drop their rows."
            )


def refuse_unreadable_columns(X: Any) -> None:
    contents = ((name, _content(kind, values)) for name, kind, values in _other_columns(X))
    found = [(name, content) for name, content in contents if content]
    if not found:
        return
    (name, (kind, example)), others = found[0], [repr(name) for name, _ in found[1:]]
    if len(others) > _MOST_NAMED:
        others[_MOST_NAMED:] = [f"and {len(others) - _MOST_NAMED} more"]
    raise ValueError(
        f"Column {name!r} of X holds {kind}{example}. {_ADVICE[kind]}, or drop it."
        + (f" Other columns that are not numbers: {', '.join(others)}." if others else "")
    )


def refuse_dated_columns(X: Any) -> None:
    """Refuse dates that a frame would give as numbers, in a unit that the next may not share."""
    kinds = {kind for _, kind in column_types(X) or ()}
    if any(str(kind).lower().startswith(("date", "time", "duration")) for kind in kinds):
        refuse_missing_entries(X)
        refuse_unreadable_columns(X)


def _other_columns(X: Any) -> Iterator[tuple[Any, Any, Array]]:
    """Yield the name, the type and the values of each column that is not numeric."""
    columns: Iterable[Array] = ()
    if (types := column_types(X)) is not None:
        columns = frame_columns(X, range(len(types)))
    else:
        with suppress(TypeError, ValueError):
            columns = array.T if (array := as_given(X)).ndim == 2 else ()
    for position, values in enumerate(columns):
        if values.dtype.kind not in "biufc":
            name, kind = types[position] if types else (position, None)
            yield name, kind, values


def _content(kind: Any, values: Array) -> tuple[str, str] | None:
    """Return what a column holds in place of numbers, and an example if it is text."""
    if values.dtype.kind in "Mm":
        return "dates or times" if values.dtype.kind == "M" else "durations", ""
    for row, value in enumerate(values):
        if _is_number(value) or first_missing(values[row : row + 1]) is not None:
            continue
        if str(kind).lower().startswith(("categor", "enum", "dictionary", "interval")):
            return "categories", ""
        if isinstance(value, str | bytes):
            start = values[row : row + 1].tolist()[0][:40]
            return "text", f", such as {start!r} in {row_name(row)}"
        if isinstance(value, date | time | np.datetime64):
            return "dates or times", ""
        if isinstance(value, timedelta | np.timedelta64):
            return "durations", ""
        return ("periods", "") if type(value).__name__ == "Period" else None
    return None


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError, OverflowError):
        return False
    return True
