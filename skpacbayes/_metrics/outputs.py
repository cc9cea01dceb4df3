"""What a classifier makes of each row, as the columns that its metrics are counted from."""

import math
from typing import Any

import numpy as np

from .._core.ladders import cap_ladder, cap_rung
from .._linear.trusted.decision import DecisionRule
from .._linear.trusted.wrapped import Cell, score_limits
from .._rows.dask.pieces import kept, rowwise, summed, tried
from .._rows.dask.table import table_of
from .._rows.table import Table
from .._typing import Array
from .bounded_loss import BoundedLoss
from .shipped import Shipped

UNSURE = -1


def sure_labels(shipped: Shipped, predicted: Any, cell: Cell | None) -> Any:
    """Return each prediction that no rounding, calibration or threshold in the cell can change."""
    if shipped.rows is None or not shipped.is_point_mass:
        return predicted
    coef, intercept = shipped.estimator.coef_, shipped.estimator.intercept_
    if cell is not None:
        return shipped.rows.column(
            lambda chunk: cell.sure_labels(*score_limits(chunk.X, coef, intercept))
        )
    rule = DecisionRule(coef, intercept, tolerant=True)
    return shipped.rows.with_target(predicted).column(
        lambda chunk: np.where(rule.may_err(chunk.X, chunk.y), UNSURE, chunk.y), len(coef)
    )


def worst_losses(loss: BoundedLoss, classes: Array, y: Array, own: Array, sure: Array) -> Array:
    """Return the losses ``own``, but the worst of any prediction where the label is unsure."""
    losses, rows = own.copy(), np.flatnonzero(sure == UNSURE)
    for position in range(len(classes)) if len(rows) else ():
        other = loss._unchecked(y[rows], classes[np.full(len(rows), position)])
        losses[rows] = np.maximum(losses[rows], np.fmin(other, loss.maximum))
    return losses


def probabilities(shipped: Shipped, metric: str, n_classes: int) -> Any:
    if not hasattr(shipped.model, "predict_proba"):
        raise ValueError(f"{metric!r} needs predict_proba, which this model does not have.")

    def check(values: Array, y: Array) -> Array:
        if values.shape != (len(y), n_classes) or not (abs(values - 0.5) <= 0.500001).all():
            raise ValueError(
                f"predict_proba must give each row {n_classes} probabilities, from 0 to 1."
            )
        return np.clip(values, 0, 1) if values.dtype.kind == "f" else values.astype(float)

    return kept(rowwise(check, shipped.respond("predict_proba"), shipped.y))


def class_chances(chances: Any, position: int) -> Any:
    return rowwise(lambda values: values[:, position], chances)


def binary_scores(shipped: Shipped) -> Any:
    """Return the scores that scikit-learn's "roc_auc" scorer ranks."""
    if not hasattr(shipped.model, "decision_function"):
        return class_chances(probabilities(shipped, "roc_auc", 2), 1)

    def check(scores: Array, y: Array) -> Array:
        if scores.size != len(y) or np.isnan(scores).any():
            raise ValueError("decision_function must give each row one score, which is not NaN.")
        return scores.ravel()

    return rowwise(check, shipped.respond("decision_function"), shipped.y)


def brier_losses(chances: Any, codes: Any, n_classes: int) -> tuple[Any, float]:
    """Return the losses and their ceiling. As in scikit-learn, two classes count once."""

    def losses(chances: Array, codes: Array) -> Array:
        if n_classes == 2:
            return np.square(chances[:, 1].astype(float) - codes)
        errors = chances.astype(float)
        errors[np.arange(len(codes)), codes] -= 1
        return np.minimum(np.square(errors).sum(axis=1), 2.0)

    return rowwise(losses, chances, codes), 1.0 if n_classes == 2 else 2.0


def log_losses(chances: Any, codes: Any, shipped: Shipped) -> tuple[Any, float, float]:
    """Return the losses, a cap that reaches the certified ones, and the charge for that cap."""
    # This is where scikit-learn clips a probability.
    least = summed(lambda values: float(np.finfo(values.dtype).eps), chances, combine=min)

    def uncapped(chances: Array, codes: Array) -> Array:
        return -np.log(np.clip(chances[np.arange(len(codes)), codes].astype(float), least, 1))

    losses, rows = rowwise(uncapped, chances, codes), shipped.certified_rows
    largest = summed(lambda each, rows: each[rows].max(initial=1e-6), losses, rows, combine=max)
    # The least of m calibrated probabilities is about 1/m. With groups, only their number is fixed.
    ladder = cap_ladder(1 + math.log(shipped.n_units(rows)), rough=True)
    rung = cap_rung(ladder, float(largest) * (1 + 1e-9))
    cap = min(ladder.value(rung), -math.log(least))
    return rowwise(lambda each: np.minimum(each, cap), losses), cap, ladder.charge(rung)


def stacked(columns: list[Any], y: Any, shipped: Shipped) -> Table:
    """Return the table of some columns. On Dask the workers keep it, and X is not read again."""
    X = tried(kept(rowwise(lambda *each: np.column_stack(each), *columns)))
    return table_of(X, y, shipped.groups)
