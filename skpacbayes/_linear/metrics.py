"""What the metrics rest on: a point mass's responses, or a posterior mean's Gibbs bound.

Responses allow for the rounding of scores. Each Gibbs class takes the estimator's ``certificate``,
with every search paid for.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._certificate.access import claims_of
from .._certificate.certificate import Certificate
from .._core.caps import POWERS, Cap
from .._core.cells import UNSURE
from .._core.claims import Claim, Inequality
from .._core.fixed_model import FixedModel, Scope
from .._core.guessing import constant_risk
from .._core.means import ALL_CLASSES, Mean, error_rate_claim, tally
from .._core.responses import Responses
from .._gate.estimator import point_mass_advice
from .._metrics.classification import MISSES, Classification
from .._metrics.metric import Metric, Recipe
from .._metrics.regression import Regression
from .._metrics.table import OF_CLASSIFIERS
from .._printing import cap_text
from .._rows.columns import evaluated_now, persisted, rowwise
from .._rows.dataset import table_of
from .._rows.labels import model_target
from .._rows.passes import block_threads
from .._rows.reading.features import new_features
from .._rows.table import Chunk, Table
from .._typing import Array, Column, Matrix
from ..exceptions import UncertifiableError
from .fit_result import FitResult
from .settings import Settings
from .trusted.blocks import to_block
from .trusted.classification import catoni_claim, gibbs_errors
from .trusted.decision import DecisionRule, linear_scores, score_errors
from .trusted.losses import STEPS, ErrorLoss
from .trusted.regression import N_CHORDS
from .trusted.wrapped import INVERSES, count_errors, count_linear_scores, score_limits

_GUESSING_ROWS = 50_000  # what a constant scores is only shown, and sorting more is slow


class LinearResponses(Responses):
    @cached_property
    def predictions(self) -> Column:
        if hasattr(self.model, "classes_") or not self.model._record_.is_point_mass:
            return super().predictions
        return self.worst_predictions(self.y)

    def worst_predictions(
        self, y: Column, inverse: Callable[[Array], Array] = np.asarray
    ) -> Column:
        """Return what `predict` may give that is farthest from y, after a monotone ``inverse``."""
        coef, intercept = np.atleast_2d(self.model.coef_), np.atleast_1d(self.model.intercept_)
        limits = self.model._record_.clips_to or (-np.inf, np.inf)

        def worst(X: Matrix, y: Array) -> Array:
            scores, drift = linear_scores(X, coef, intercept), score_errors(X, coef, intercept)
            ends = np.clip([scores[0] - drift, scores[0] + drift], *limits)
            low, high = (np.ravel(inverse(end[:, None])) for end in ends)
            return np.where(np.abs(low - y) > np.abs(high - y), low, high)

        return evaluated_now(rowwise(worst, self.features, y))

    @cached_property
    def features(self) -> Column:
        return new_features(self.model, self.X)

    @cached_property
    def rows(self) -> Table:
        return table_of(self.features, model_target(self.model, self.y))

    def sure_labels(self, predicted: Column) -> Column:
        if not self.model._record_.is_point_mass:
            return predicted
        rule = DecisionRule(self.model.coef_, self.model.intercept_, tolerant=True)

        def labels(chunk: Chunk) -> Array:
            return np.where(rule.may_err(chunk.X, chunk.y), UNSURE, chunk.y)

        return persisted(self.rows.with_target(predicted).column(labels, len(rule.coef)))

    def score_limits(self, *, on_probability: bool) -> Column:
        limits = partial(score_limits, coef=self.model.coef_, intercept=self.model.intercept_)
        return rowwise(limits, self.features)


def wrapper_counts(result: FitResult, settings: Settings) -> dict[str, Any]:
    """Return what a point mass keeps of its rows, for a threshold or a transformed target."""
    if not result.record.is_point_mass or len(result.coef) > 1:
        return {}
    side, power = result.side, POWERS[settings.loss]
    with np.errstate(all="ignore"):
        if settings.predictor is not None:
            return count_linear_scores(side, result.coef, result.intercept)
        loss = ErrorLoss.declared(power, None, settings.target_range)
        tables = count_errors(side, result.coef, result.intercept, loss)
        rows = side.certified.targets()
        rows = rows.target_sample() if rows.groups else rows.sample(_GUESSING_ROWS)
        for name, each in tables.items():
            targets = rows.with_target(INVERSES[name](rows.y))
            each["constant_risk"] = constant_risk(targets, ErrorLoss(power, each["cap"]))
    return tables


@dataclass(frozen=True, eq=False, kw_only=True)
class _Covered(Mean):
    """A mean whose bound does not come from its own histogram."""

    cover: Callable[[Scope], Claim]
    is_the_fits: bool = True  # whether the fit has bounded it on all the rows, copies allowed for

    def bound(self, scope: Scope) -> Claim:
        is_known = self.is_the_fits and scope.members is None
        return self.claim(scope) if is_known else super().bound(scope)

    def claim(self, scope: Scope) -> Claim:
        return self.cover(scope)


class GibbsClassification(Classification):
    is_point_mass = False

    def __init__(self, fixed: FixedModel, certificate: Certificate, pos_label: Any) -> None:
        super().__init__(fixed, pos_label)
        self.certificate, self.estimator = certificate, fixed.scorer.model

    def recipe(self, metric: Metric, position: int | None) -> Recipe:
        _check_plain(metric, self.fixed, self.estimator)
        if recipe := self._through_error_rates(metric, position):
            return recipe
        allowed = [each.name for each in OF_CLASSIFIERS if self._through_error_rates(each, 0)]
        raise _refusal(repr(metric.name), self.estimator, f" Or keep to {allowed}.")

    def _through_error_rates(self, metric: Metric, position: int | None) -> Recipe | None:
        """The fit's bound covers the error rate and each class's, and so what follows from them."""
        if not metric.of_labels:
            return None
        recipe = self.weighted(metric, position if metric.of_one_class else None)
        covered: dict[Mean, int | None] = {self.errors: None}
        covered |= {mean: own for mean, (rate, own) in self.rates.items() if rate[1:] == MISSES[1:]}
        if all(mean in covered for mean in recipe.means):
            return recipe._replace(means=[self._errors(covered[mean]) for mean in recipe.means])
        if position is None or not metric.from_rates or self.labels[2:] or self.fixed.data.groups:
            return None
        name = f"rows that are not of class {self.labels[position]}"
        others = _Covered(name, self.codes, cover=partial(_others, position), is_the_fits=False)
        rates = [self._errors(position), self._errors(1 - position)]
        return Recipe(metric.from_rates, [*rates, self.once(name, lambda: others)])

    def _errors(self, position: int | None) -> Mean:
        name = "errors" if position is None else f"misses of class {self.labels[position]}"
        covered = partial(_Covered, name, self.codes, cover=partial(self._claim, position))
        mean: Mean = self.once(name, covered)
        return mean

    def _claim(self, position: int | None, scope: Scope) -> Claim:
        claims = claims_of(self.certificate)
        if scope.members is None:
            return claims.risk if position is None else claims.classes[position].each_part(_alone)
        rows, posterior = _subgroup(scope), self.estimator.posterior_
        if not rows.n_rows:
            return Claim((), 1.0)
        with block_threads():
            errors = gibbs_errors(rows, posterior._coordinates, posterior._gaussian)
        total, count = errors[:, 0 if position is None else 1 + position]
        (part,) = claims.risk.parts
        charges = {reason: nats for reason, nats in part.charges if reason != "rate"}
        return catoni_claim(total, count, part.kl, charges, self.fixed.delta).times(part.weight)


def _alone(part: Inequality) -> Inequality:
    """Each class has its own share of δ here, so it does not pay for the others."""
    return replace(part, charges=tuple(each for each in part.charges if each[0] != ALL_CLASSES))


def _others(position: int, scope: Scope) -> Claim:
    counts, _ = tally(scope.every_row, lambda chunk: chunk.y != position, 1.0)
    return error_rate_claim(counts, 0.0, scope.fixed.searches)


class GibbsRegression(Regression):
    """Both errors rest on one bound, but take a share of δ each, as those of a point mass do."""

    is_point_mass = False

    def __init__(
        self, fixed: FixedModel, certificate: Certificate, *limits: Any, capped: bool
    ) -> None:
        self.certificate, self.estimator = certificate, fixed.scorer.model
        self._power = POWERS[self.estimator._record_.loss]
        super().__init__(fixed, *limits, capped=capped)

    def recipe(self, metric: Metric, position: int | None) -> Recipe:
        _check_plain(metric, self.fixed, self.estimator)
        if metric.own_loss or metric.is_uncapped:
            raise _refusal(repr(metric.name), self.estimator)
        recipe = super().recipe(metric, position)
        power = 1 if recipe.means[0] is self.error(1) else 2
        if power == 2 and self.cap.value == math.inf:
            raise _refusal(repr(metric.name), self.estimator, " Or give a loss_cap.")
        bound = self.once(("Gibbs", power), lambda: self._errors(power))
        if recipe.means[0] is not self.error(power):
            # That recipe needs a cap that no error exceeds, and this bound's cannot be raised.
            nothing = _Covered(
                "uncapped squared errors", self.errors, cover=lambda _: Claim((), math.inf)
            )
            bound = replace(bound) if self.largest_error <= self.cap.value else nothing
        # By Jensen's inequality, the mean error is at most the root of the mean squared one.
        formula = "square root" if power < self._power else recipe.formula
        return Recipe(formula, [bound, *recipe.means[1:]], self.loss_cap)

    def _errors(self, power: int) -> Mean:
        def claim(scope: Scope) -> Claim:
            claim, cap = claims_of(self.certificate).risk, self.cap.value
            if scope.members is not None:
                claim = self._on_rows(claim, _subgroup(scope))
            if power > self._power:
                # A capped error's square is at most the cap times that error.
                return replace(claim.times(cap), ceiling=cap**2)
            return replace(claim, ceiling=min(claim.ceiling, cap**self._power))

        return _Covered(self.error(max(power, self._power)).name, self.errors, cover=claim)

    def _choose_cap(self, given: float | None, limits: tuple[float, float] | None) -> Cap:
        own = self.certificate
        if self.fixed.cap is None and given is None and limits in (None, own.target_range):
            return Cap(math.inf, target_range=own.target_range)  # the paper's bounds cap nothing
        cap = super()._choose_cap(given, limits)
        if own.loss_cap is not None and cap.value > own.loss_cap:
            what = f"An error beyond its own cap, {cap_text(own.loss_cap)},"
            raise _refusal(what, self.estimator, " Or give loss_cap or target_range to the fit.")
        return cap

    def _on_rows(self, claim: Claim, rows: Table) -> Claim:
        """Return the fit's tight bound, with its rate and its loss, on some of its rows."""
        if not rows.n_rows:
            return Claim((), claim.ceiling)
        own, posterior = self.certificate, self.estimator.posterior_
        (part,), coordinates = claim.parts, posterior._coordinates
        loss = ErrorLoss.declared(self._power, own.loss_cap, own.target_range).within(coordinates)
        if own.target_range is None:
            loss = replace(loss, step=STEPS[self._power][self.estimator._record_.loss_step])
        terms = dict(part.terms)
        log_loss = loss.polyline(N_CHORDS, terms["rate"] * coordinates.target_scale**self._power)

        def total(chunk: Chunk) -> float:
            (mean,), (variance,) = posterior._gaussian.moments(to_block(chunk.X, coordinates))
            values = log_loss.expected(coordinates.target(chunk.y), mean, np.sqrt(variance))
            return float(values @ chunk.weight)

        width = max(posterior._gaussian.per_row, 2 * len(log_loss.knots))
        with block_threads():
            terms["empirical_log_loss"] = rows.reduce(total, per_row=width) / rows.n_units
        part = replace(part, n_samples=rows.n_units, terms=tuple(terms.items()))
        return Claim((part,), claim.ceiling)


def _check_plain(metric: Metric, fixed: FixedModel, estimator: Any) -> None:
    if metric.comparison:
        raise _refusal(repr(metric.name), estimator)
    if fixed.data.weights is not None:
        raise _refusal("A weighted metric", estimator)


def _subgroup(scope: Scope) -> Table:
    responses = scope.fixed.scorer
    if not isinstance(responses, LinearResponses) or responses.model._settings_.bound != "tight":
        raise _refusal("A subgroup", responses.model)
    return scope.certified_of(replace(responses.rows, groups=scope.table.groups))


def _refusal(what: str, estimator: Any, alternative: str = "") -> UncertifiableError:
    return UncertifiableError(
        f"{what} is not covered by the bound of this model, which is a posterior's mean. "
        f"{point_mass_advice(estimator)}{alternative}"
    )
