"""The rows' weights, and the largest weight that is declared for them."""

from functools import partial
from typing import Any

import numpy as np

from ..._checks import check_number
from ..._typing import Array, Column
from ..columns import persisted, rowwise, summed
from ..places import row_name
from .missing import as_given, first_missing, refuse_masked


def check_max_weight(sample_weight: Any, max_weight: Any) -> float | None:
    if sample_weight is None and max_weight is not None:
        raise ValueError("max_weight would be ignored: there is no sample_weight.")
    if sample_weight is not None and max_weight is None:
        raise ValueError(
            "sample_weight needs a max_weight: the most that any possible row can weigh, known "
            "without looking at these rows. A heavy row that the sample missed could otherwise "
            "change any metric."
        )
    return None if max_weight is None else check_number("max_weight", max_weight, 0)


def read_weights(max_weight: float, given: Column, y: Column) -> Column:
    """Return each row's weight as a share of ``max_weight``."""
    weights = persisted(rowwise(partial(_shares, max_weight), given, y))
    if not summed(np.count_nonzero, weights):
        raise ValueError("sample_weight is 0 in every row, which leaves nothing to certify.")
    return weights


def _shares(max_weight: float, given: Any, y: Array) -> Array:
    refuse_masked("sample_weight", given)
    weights = as_given(given)
    if weights.shape not in ((len(y),), (len(y), 1)):
        got = f"shape {weights.shape}" if weights.shape else f"a {type(given).__name__}"
        raise ValueError(
            f"sample_weight must hold one number for each of the {len(y)} rows; got {got}."
        )
    weights = weights.ravel()
    if (row := first_missing(weights)) is not None:
        raise ValueError(f"sample_weight has a missing value in {row_name(row)}. Drop that row.")
    # A weight at the limit may have been rounded up, as 0.1 is in float32.
    rounding = float(np.finfo(weights.dtype).eps) if weights.dtype.kind == "f" else 0.0
    try:
        if weights.dtype.kind in "cmM":
            raise TypeError(f"got the type {weights.dtype}")
        weights = weights.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold real numbers: {error}.") from error
    if np.isnan(weights).any():
        row = int(np.argmax(np.isnan(weights)))
        raise ValueError(f"sample_weight has a missing value in {row_name(row)}. Drop that row.")
    inside = (weights >= 0) & (weights <= max_weight * (1 + rounding))
    if not inside.all():
        row = int(np.argmin(inside))
        raise ValueError(
            f"The weight in {row_name(row)} is {weights[row]:.15g}, outside 0 to "
            f"max_weight={max_weight:.15g}. Declare a limit that every possible row obeys, without "
            "reading it off the data, or clip the weights to one."
        )
    return np.minimum(weights / max_weight, 1)
