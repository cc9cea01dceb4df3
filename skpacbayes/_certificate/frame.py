"""A report's bounds as a pandas data frame."""

from typing import TYPE_CHECKING

from .._warnings import warn
from .report import Report
from .views import ALTERED

if TYPE_CHECKING:
    import pandas as pd

# Labels are objects, so that a missing one does not turn integers into floats.
_TYPES = {
    **{"metric": str, "label": object, "subgroup": object, "direction": str},
    **{"bound": float, "estimate": float, "guessing": float, "n_samples": int, "cap": float},
    **{"says_nothing": bool, "required": float, "met": "boolean"},
}


def as_frame(report: Report) -> "pd.DataFrame":
    try:
        import pandas as pd
    except ImportError as error:
        raise ImportError("to_frame needs pandas: pip install pandas") from error
    if report.is_altered:
        warn(ALTERED, UserWarning)
    columns = {
        name: pd.Series([getattr(line, name) for line in report.lines], dtype=kind)
        for name, kind in _TYPES.items()
    }
    return pd.DataFrame(columns).rename(columns={"label": "class"})
