"""Checks of the target."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import column_or_1d

from ..._typing import Array, Column
from ..columns import checked
from ..places import row_name
from .classes import check_class_count, check_one_type
from .missing import MARKS, as_given, first_missing, not_finite_text, refuse_masked


def check_target(y: Any, *, numeric: bool, n_known: int = 0) -> Array:
    """Return y as a vector with no missing value, in float64 if it must be ``numeric``."""
    refuse_masked("y", y)
    # NumPy keeps a nullable column's integers and booleans, which scikit-learn would make floats.
    given, y = y, y if sparse.issparse(y) else as_given(y)
    if sparse.issparse(y) or y.ndim != 1 or y.dtype.kind == "c":
        y = column_or_1d(y, warn=True)  # only where needed: it swaps the process's warning filters
    y = np.ascontiguousarray(y)
    if (row := first_missing(y)) is not None:
        raise ValueError(f"y contains a missing value ({MARKS}) in {row_name(row)}. Drop that row.")
    if y.dtype == object:
        if not numeric:
            check_one_type(y)
        if isinstance(given, list | tuple) or not any(isinstance(value, str) for value in y):
            y = np.array(y.tolist())
    if numeric:
        try:
            y = y.astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"y must be numeric for a regressor: {error}") from error
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        row = int(np.argmin(np.isfinite(y)))
        raise ValueError(
            f"y contains {not_finite_text(y[row])} in {row_name(row)}. Every target must be finite."
        )
    if not numeric:
        check_class_count(y, n_known)
    return y


def _check_within(target_range: tuple[float, float], y: Array) -> None:
    outside = (y < target_range[0]) | (y > target_range[1])
    if outside.any():
        row = int(np.argmax(outside))
        raise ValueError(
            f"The target in {row_name(row)} is {y[row]:g}, outside target_range={target_range}. "
            "Declare a range that every possible target lies in, without reading it off the data."
        )


def check_range(y: Column, target_range: tuple[float, float] | None) -> None:
    if target_range is not None:
        checked(partial(_check_within, target_range), y)
