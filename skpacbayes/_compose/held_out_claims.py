"""The bounds of a model that was fixed before it made its predictions."""

import math
from dataclasses import replace
from functools import partial
from operator import or_
from typing import Any

import numpy as np

from .._certificate.guessing import constant_risk
from .._certificate.labels import plain_labels
from .._certificate.result import KNOWN_LABELS, Certificate, issue, range_assumption
from .._core.claims import Claim
from .._core.deal import Dealer
from .._core.ladders import cap_ladder, cap_rung
from .._core.sides import Side, dealt_sides
from .._linear.fit_result import loss_fields
from .._linear.trusted.classification import point_claims
from .._linear.trusted.losses import ZERO_ONE, ErrorLoss
from .._linear.trusted.regression import point_claim
from .._rows.dask.pieces import kept, rowwise, summed, tried
from .._rows.dask.table import column_table
from .._rows.dask.tasks import row_name
from .._rows.reading.classes import model_classes
from .._rows.table import Table
from .._rows.units import Groups
from .._typing import Array

_LARGEST_ERROR = 1e150  # its square is still a float


def classifier_certificate(
    model: Any, predictions: Any, y: Any, groups: Groups | None, delta: float
) -> Certificate:
    has_classes, known = hasattr(model, "classes_"), plain_labels(model_classes(model, y))
    seen = summed(lambda y: dict.fromkeys(plain_labels(y)), y, combine=or_)
    labels = tuple(dict.fromkeys([*known, *seen]))
    codes = label_positions(y, labels, -1)
    wrong = rowwise(np.not_equal, label_positions(predictions, labels, -1), codes)
    # The labels that the model lacks count as one more class, whose bound is not used.
    table = column_table(wrong, rowwise(partial(np.minimum, len(known)), codes), groups)
    claim, class_claims, risk = point_claims(
        table, lambda chunk: chunk.X[:, 0], len(known), 0.0, {}
    )
    # Each of them is bounded by 1, which cannot fail and takes no share of δ.
    class_claims += (Claim((), 1.0),) * (len(labels) - len(known))
    return _issue(
        claim,
        risk,
        table,
        delta,
        risk=ZERO_ONE.name,
        constant_risk=constant_risk(table.with_target(codes), ZERO_ONE),
        assumptions=() if has_classes else (KNOWN_LABELS,),
        _labels=labels,
        _class_claims=class_claims,
    )


def regressor_certificate(
    predictions: Any, y: Any, groups: Groups | None, loss: ErrorLoss, delta: float, dealer: Dealer
) -> Certificate:
    predictions = rowwise(lambda values: values.astype(float), predictions)
    errors = checked_errors(predictions, y)
    table, charges = column_table(predictions, y, groups), {}
    if loss.cap == math.inf:
        side = pilot_side(table, dealer)
        cap, charges["cap"] = automatic_cap(errors, y, side)
        table, loss = side.certified, replace(loss, cap=cap)
    claim, risk = point_claim(table, lambda chunk: chunk.X[:, 0], loss, 0.0, charges)
    return _issue(
        claim,
        risk,
        table,
        delta,
        **loss_fields(loss),
        constant_risk=constant_risk(table, loss),
        assumptions=range_assumption(loss.target_range),
    )


def label_positions(values: Any, labels: tuple[Any, ...], default: int) -> Any:
    """Return each value's position among the labels, beside the rows."""
    known = {label: position for position, label in enumerate(labels)}

    def positions(values: Array) -> Array:
        return np.array([known.get(value, default) for value in plain_labels(values)], np.intp)

    return kept(rowwise(positions, values))


def checked_errors(predictions: Any, y: Any) -> Any:
    return tried(rowwise(_errors, predictions, y))


def _errors(predictions: Array, y: Array) -> Array:
    with np.errstate(over="ignore"):
        errors = np.abs(predictions - y)
    if not (errors < _LARGEST_ERROR).all():
        row = int(np.argmin(errors < _LARGEST_ERROR))
        raise ValueError(
            f"The model predicts {predictions[row]:g} for the target {y[row]:g} in "
            f"{row_name(row)}. Every error must be a finite number below 1e150."
        )
    return errors


def pilot_side(table: Table, dealer: Dealer) -> Side:
    """Set a few units aside, uncertified, to give the ladder of caps its scale."""
    n_units = table.n_units
    size = min(max(3, round(math.sqrt(n_units / 2))), n_units // 2)
    return next(dealt_sides(table, [n_units - size], dealer, "pilot"))


def automatic_cap(errors: Any, y: Any, side: Side) -> tuple[float, float]:
    """Return a cap that reaches every error, from a ladder that the fold fixes, and its charge."""

    def largest(errors: Array, y: Array, certified: Array) -> Array:
        each = errors[~certified], np.abs(y[~certified]), errors
        return np.array([values.max(initial=0) for values in each])

    on_pilot, size, overall = summed(largest, errors, y, side.mask, combine=np.maximum).tolist()
    # With groups, the true number of rows depends on the certified ones, so it is guessed too.
    n_rows = side.fold.n_rows * side.table.n_units / max(side.fold.n_units, 1)
    # Under an exponential tail, the largest of n errors grows like log n.
    guess = on_pilot * math.log1p(n_rows) / math.log(2 + side.fold.n_rows)
    if not guess > 1 / _LARGEST_ERROR:
        guess = size if size > 1 / _LARGEST_ERROR else 1.0
    ladder = cap_ladder(guess, rough=True)
    rung = cap_rung(ladder, max(overall, 1e-6 * guess) * (1 + 1e-9))
    return ladder.value(rung), ladder.charge(rung)


def _issue(claim: Claim, mean: float, table: Table, delta: float, **fields: Any) -> Certificate:
    tail = "binomial" if claim.parts[0].name == "binomial_tail" else "exact"
    return issue(
        claim,
        claim,
        delta,
        method=f"{tail} tail on held-out rows",
        empirical_risk=mean,
        empirical_gibbs_risk=mean,
        _grouped=table.groups is not None,
        _n_certified_rows=table.n_rows,
        **fields,
    )
