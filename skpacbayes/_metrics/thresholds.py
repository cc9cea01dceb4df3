"""Certified precision and recall at every threshold, for the displays."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from .._core.cells import THRESHOLD, cell_around
from .._core.fixed_model import FixedModel, Scope
from .._nesting.wrappers import Threshold
from .._typing import Array
from .classification import MISSES, WRONG_CALLS, Classification
from .figures import METRIC_SHARE
from .table import METRICS


class ThresholdCurve(NamedTuple):
    """One entry for each cell. All the floors hold together, with probability 1 − ``delta``."""

    thresholds: Array  # rising: each cell's middle, as a probability of ``pos_label``
    precision: Array
    recall: Array
    precision_estimate: Array  # NaN where no row is predicted to be ``pos_label``
    recall_estimate: Array
    pos_label: Any
    delta: float


def threshold_curve(
    fixed: FixedModel, knots: Array, pos_label: Any, delta: float
) -> ThresholdCurve:
    """Return what `certify_metrics` gives for precision and recall, at each cell's threshold.

    A threshold that the model has already is left aside.
    """
    means = Classification(fixed, pos_label)
    (position,) = means.positions(METRICS["recall"])
    assert position is not None
    scope, limits = Scope(fixed, means.table), fixed.scorer.score_limits(on_probability=True)
    chances = fixed.scorer.probabilities[:, position]
    rates = [means.rate(rate, position) for rate in (WRONG_CALLS, MISSES)]

    def figures(threshold: float) -> Iterator[tuple[float, float]]:
        # A probability that has rounded to 0 or 1 stands for many scores, and spans their cells.
        cell = cell_around(knots, *Threshold(threshold, True, position).log_odds())
        at_threshold: dict[str, Any] = {
            "column": cell.sure_labels(*limits.T),
            "observed": np.where(chances >= threshold, position, 1 - position),
            "charges": {**fixed.calibration, THRESHOLD: cell.charge, METRIC_SHARE: math.log(2)},
        }
        for mean in (replace(rate, **at_threshold) for rate in rates):
            loss = mean.estimate(scope.certified)
            yield 1 - mean.bound(scope).evaluate(delta), math.nan if loss is None else 1 - loss

    ends = np.concatenate([knots[:1] - 1, knots, knots[-1:] + 1])
    thresholds = np.unique(expit((1 if position else -1) * (ends[1:] + ends[:-1]) / 2))
    floors, estimates = np.array([list(figures(each)) for each in thresholds]).T
    return ThresholdCurve(
        thresholds, floors[0], floors[1], estimates[0], estimates[1], means.labels[position], delta
    )
