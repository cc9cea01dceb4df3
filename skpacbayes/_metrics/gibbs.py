"""The metrics of a posterior's mean: those that follow from a bound on the Gibbs risk."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._certificate.figures import cap_text
from .._certificate.result import Certificate
from .._compose.wrappers import point_mass_advice
from .._core.claims import Claim
from .._core.losses import POWERS
from .._core.tails import error_rate_claim
from .._linear.trusted.blocks import to_block
from .._linear.trusted.classification import ALL_CLASSES, catoni_claim, gibbs_errors
from .._linear.trusted.ladders import STEP_WEIGHTS
from .._linear.trusted.losses import STEPS, ErrorLoss
from .._linear.trusted.regression import _CHORDS
from .._rows.table import Chunk, Table
from ..exceptions import UncertifiableError
from .bounded_loss import BoundedLoss
from .classification import ERRORS, MISSES, PointClassifier
from .names import OF_LABELS, Metric, name_of
from .plans import Mean, Plan
from .regression import ABSOLUTE, POWER, SHORTFALL, PointRegressor
from .scope import Scope, loss_counts
from .shipped import Shipped

_OTHERS = "rows that are not"


class GibbsClassifier(PointClassifier):
    def __init__(
        self, shipped: Shipped, metrics: list[Metric], pos_label: Any, delta: float
    ) -> None:
        allowed = ["accuracy", "balanced_accuracy", "recall"]
        if len(shipped.estimator.classes_) == 2:
            allowed = list(OF_LABELS) if shipped.groups is None else [*allowed, "specificity"]
        for metric in metrics:
            if metric not in allowed:
                raise _refusal(f"{name_of(metric)!r}", shipped, f" Or keep to {allowed}.")
        super().__init__(shipped, metrics, pos_label)
        self.delta = delta

    def claim(self, mean: Mean, scope: Scope) -> Claim:
        if mean.kind == _OTHERS:
            counts = loss_counts(scope.every_row, lambda chunk: 1.0 * (chunk.y != mean.of), 1.0)
            return error_rate_claim(counts, 0.0, self.shipped.searches)
        certificate = _certificate(self.shipped)
        if scope.members is None:
            if mean.kind == ERRORS:
                return certificate._claim
            # Each class has its own share of δ here.
            claim = certificate._class_claims[mean.of]
            parts = (
                replace(part, charges=tuple(c for c in part.charges if c[0] != ALL_CLASSES))
                for part in claim.parts
            )
            return replace(claim, parts=tuple(parts))
        rows, posterior = _subgroup(self.shipped, scope), self.shipped.estimator.posterior_
        if not rows.n_rows:
            return Claim((), 1.0)
        errors = gibbs_errors(rows, posterior._coordinates, posterior._gaussian)
        total, count = errors[:, 0 if mean.kind == ERRORS else 1 + mean.of]
        (part,) = certificate._claim.parts
        charges = {reason: nats for reason, nats in part.charges if reason != "rate"}
        return catoni_claim(total, count, part.kl, charges, self.delta).times(part.weight)

    def _plan_for_class(self, metric: str, position: int) -> Plan:
        if metric not in ("precision", "f1"):
            return super()._plan_for_class(metric, position)
        means = Mean(MISSES, position), Mean(MISSES, 1 - position), Mean(_OTHERS, position)
        return Plan(metric, f"{metric} from rates", means, position)


class GibbsRegressor(PointRegressor):
    """Both errors rest on one bound, but take a share of δ each, as those of a point mass do."""

    def plans(self, metric: Metric) -> list[Plan]:
        if isinstance(metric, BoundedLoss):
            raise _refusal(f"{metric.name!r}", self.shipped)
        (plan,) = super().plans(metric)
        if plan.means[0] != ABSOLUTE and self.cap == math.inf:
            raise _refusal(f"{metric!r}", self.shipped, " Or give a loss_cap.")
        # By Jensen's inequality, the mean error is at most the root of the mean squared one.
        is_root = plan.means[0] == ABSOLUTE and self._power == 2
        return [plan._replace(formula="square root") if is_root else plan]

    def claim(self, mean: Mean, scope: Scope) -> Claim:
        if mean == SHORTFALL:
            return super().claim(mean, scope)
        claim = _certificate(self.shipped)._claim
        if scope.members is not None:
            claim = self._on_rows(claim, _subgroup(self.shipped, scope))
        if POWER[mean] > self._power:
            # A capped error's square is at most the cap times that error.
            return replace(claim.times(self.cap), ceiling=self.cap**2)
        return replace(claim, ceiling=min(claim.ceiling, self.cap**self._power))

    def describe(self, mean: Mean) -> str:
        return "squared errors" if mean in POWER and self._power == 2 else super().describe(mean)

    @property
    def _power(self) -> int:
        return POWERS[self.shipped.estimator._settings_.loss]

    def _choose_cap(self, cap: float | None, limits: tuple[float, float] | None) -> None:
        own = _certificate(self.shipped)
        is_paper = self.shipped.estimator._settings_.bound != "tight"
        if is_paper and cap is None and limits in (None, own.target_range):
            self.target_range = own.target_range  # its bound is on the error with no cap
            return
        super()._choose_cap(cap, limits)
        if own.loss_cap is not None and self.cap > own.loss_cap:
            what = f"An error beyond its own cap, {cap_text(own.loss_cap)},"
            raise _refusal(what, self.shipped, " Or give loss_cap or target_range to the fit.")

    def _on_rows(self, claim: Claim, rows: Table) -> Claim:
        """Return the fit's tight bound, with its rate and its loss, on some of its rows."""
        if not rows.n_rows:
            return replace(claim, parts=())
        own, posterior = _certificate(self.shipped), self.shipped.estimator.posterior_
        (part,), coordinates = claim.parts, posterior._coordinates
        loss = ErrorLoss.declared(self._power, own.loss_cap, own.target_range).within(coordinates)
        if own.target_range is None:
            weight = math.exp(-dict(part.charges)["shape of the capped loss"])
            step = int(np.argmin(np.abs(np.array(STEP_WEIGHTS) - weight)))
            loss = replace(loss, step=STEPS[self._power][step])
        terms = dict(part.terms)
        log_loss = loss.polyline(_CHORDS, terms["rate"] * coordinates.target_scale**self._power)

        def total(chunk: Chunk) -> float:
            (mean,), (variance,) = posterior._gaussian.moments(to_block(chunk.X, coordinates))
            values = log_loss.expected(coordinates.target(chunk.y), mean, np.sqrt(variance))
            return float(values @ chunk.weight)

        width = max(posterior._gaussian.per_row, 2 * len(log_loss.knots))
        terms["empirical_log_loss"] = rows.reduce(total, per_row=width) / rows.n_units
        part = replace(part, n_samples=rows.n_units, terms=tuple(terms.items()))
        return replace(claim, parts=(part,))


def _certificate(shipped: Shipped) -> Certificate:
    assert shipped.certificate is not None  # held-out rows make any model a point mass
    return shipped.certificate


def _subgroup(shipped: Shipped, scope: Scope) -> Table:
    if shipped.rows is None or shipped.estimator._settings_.bound != "tight":
        raise _refusal("A subgroup", shipped)
    return scope.certified_of(shipped.rows)


def _refusal(what: str, shipped: Shipped, alternative: str = "") -> UncertifiableError:
    return UncertifiableError(
        f"{what} is not covered by the bound of this model, which is a posterior's mean. "
        f"{point_mass_advice(shipped.estimator)}{alternative}"
    )
