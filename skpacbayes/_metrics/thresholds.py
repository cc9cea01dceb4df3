"""Certified precision and recall at every threshold, for the displays."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from .._certificate.labels import plain_labels
from .._certificate.wrappers import Threshold
from .._checks import check_count, check_number
from .._compose.wrappers import THRESHOLD
from .._core.tails import error_rate_claim
from .._linear.trusted.wrapped import cell_around, score_limits
from .._rows.dask.input import refuse_dask
from .._rows.reading.validation import check_groups, check_target
from .._rows.table import Chunk, Table
from .._typing import Array
from ..exceptions import UncertifiableError
from .classification import MISSES, WRONG_CALLS, _classes_asked_for, _failures
from .plans import Mean
from .scope import loss_counts, mean_loss
from .shipped import on_fitted_rows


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
    model: Any,
    X: Any,
    y: Any,
    *,
    pos_label: Any = None,
    groups: Any = None,
    delta: float | None = None,
    n_candidates: int = 1,
    assume_fixed: Iterable[str] = (),
) -> ThresholdCurve:
    """Return what `certify_metrics` gives for precision and recall, at each cell's threshold.

    X and y are the rows of the fit. A threshold that the model has already is left aside.
    """
    refuse_dask(X, "The curve is worked out in memory, unlike certify_metrics at one threshold.")
    target = check_target(model, X, y, numeric=False)
    units, n_candidates = (
        check_groups(groups, len(target)),
        check_count("n_candidates", n_candidates),
    )
    shipped = on_fitted_rows(model, X, target, y, units, n_candidates, assume_fixed)
    estimator, delta = shipped.estimator, shipped.delta if delta is None else delta
    delta, knots = check_number("delta", delta, 0, 1), estimator._wrapper_counts_.get("knots")
    if knots is None or shipped.rows is None:
        raise UncertifiableError(
            'Thresholds are certified for a classifier of two classes, with predictor="rounded".'
        )
    labels = tuple(plain_labels(estimator.classes_))
    (position,) = _classes_asked_for(labels, pos_label, ["precision"])
    limits = shipped.rows.collect(
        lambda chunk: np.array(score_limits(chunk.X, estimator.coef_, estimator.intercept_))
    )
    table = Table(limits.T, shipped.rows.y, units).subset(shipped.certified_rows)
    table = Table(*table.take()[:2], table.groups)
    kl, charges = shipped.cost(calibrated=True)
    sign = 1 if position else -1

    def labels_at(threshold: float, chunk: Chunk) -> Array:
        return np.where(expit(sign * chunk.X.mean(1)) >= threshold, position, 1 - position)

    def figures(threshold: float, kind: str) -> tuple[float, float]:
        # A probability that has rounded to 0 or 1 stands for many scores, and spans their cells.
        low, high = Threshold(threshold, True, position).log_odds()
        cell, mean = cell_around(knots, low, high), Mean(kind, position)
        counts = loss_counts(
            table, lambda chunk: _failures(mean, cell.sure_labels(*chunk.X.T), chunk.y), 1.0
        )
        paid = {**charges, THRESHOLD: cell.charge, "metrics": math.log(2)}
        loss = mean_loss(table, lambda chunk: _failures(mean, labels_at(threshold, chunk), chunk.y))
        floor = 1 - error_rate_claim(counts, kl, paid).evaluate(delta)
        return floor, math.nan if loss is None else 1 - loss

    ends = np.concatenate([knots[:1] - 1, knots, knots[-1:] + 1])
    thresholds = np.unique(expit(sign * (ends[1:] + ends[:-1]) / 2))
    precision, recall = (
        np.array([figures(each, kind) for each in thresholds]).T for kind in (WRONG_CALLS, MISSES)
    )
    return ThresholdCurve(
        thresholds, precision[0], recall[0], precision[1], recall[1], labels[position], delta
    )
