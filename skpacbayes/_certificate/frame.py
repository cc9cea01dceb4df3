"""A certificate's bounds as a pandas data frame."""

from operator import attrgetter
from typing import TYPE_CHECKING

from .figures import TABLES, Line

if TYPE_CHECKING:
    import pandas as pd

# Labels are objects, so that a missing one does not turn integers into floats.
_COLUMNS = {
    "metric": ("name", str),
    "class": ("label", object),
    "subgroup": ("figure.subgroup", object),
    "direction": ("figure.direction", str),
    "bound": ("figure.bound", float),
    "estimate": ("figure.estimate", float),
    "guessing": ("figure.guess", float),
    "n_samples": ("n_samples", int),
    "cap": ("figure.cap", float),
    "says_nothing": ("says_nothing", bool),
    "required": ("required", float),
    "met": ("met", "boolean"),
    "shown_to_fail": ("fails", "boolean"),
}


def as_frame(lines: list[Line]) -> "pd.DataFrame":
    try:
        import pandas as pd
    except ImportError as error:
        raise ImportError("to_frame needs pandas: pip install pandas") from error
    lines = sorted(lines, key=lambda line: TABLES.index(line.table))
    columns = {
        name: pd.Series([*map(attrgetter(attribute), lines)], dtype=kind)
        for name, (attribute, kind) in _COLUMNS.items()
    }
    return pd.DataFrame(columns)
