"""A threshold on a fixed model's scores: what it predicts, and the cell that pays for it."""

import numpy as np

from .._core.cells import Cell
from .._nesting.wrappers import Threshold
from .._typing import Array


def predicted_positions(rule: Threshold, output: Array) -> Array:
    """Return each row's class, given the output of ``predict_proba`` or ``decision_function``."""
    # In float32 the threshold would be rounded, to one that was never tested.
    output = np.asarray(output, dtype=float)
    if rule.on_probability:
        response = np.clip(output[:, rule.position], 0, 1)
    else:
        response = output.ravel() if rule.position else -output.ravel()
    return np.where(response >= rule.value, rule.position, 1 - rule.position)


def sure_positions(rule: Threshold, positions: Array, limits: Array) -> Array:
    """Return each row's predicted position, or `UNSURE` where rounding decides."""
    if _is_constant(rule):
        return positions
    return Cell(*rule.log_odds(), 0, 0, 0.0).sure_labels(*limits.T)


def sure_counts(rule: Threshold, lower: Array, upper: Array) -> tuple[int, int]:
    """Count the rows that `sure_positions` gives each class, from their limits in order."""
    if _is_constant(rule):
        return (0, len(lower)) if (rule.value <= 0) == rule.position else (len(lower), 0)
    low, high = rule.log_odds()
    return int(np.searchsorted(upper, low)), len(lower) - int(np.searchsorted(lower, high, "right"))


def _is_constant(rule: Threshold) -> bool:
    return rule.on_probability and not 0 < rule.value <= 1
