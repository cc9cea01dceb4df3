"""The search that every setting shares: tests in a fixed order, with one chance of a false pass.

They are one claim in every certificate of the same rows. The manual's page "Why the requirements
hold" has the proofs.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from .._certificate.access import tests_of, with_tests
from .._certificate.figures import bound_text, title
from .._certificate.metrics import MetricsCertificate, metrics_certificate
from .._certificate.verdicts import shortfall
from .._core.claims import Charges, Claim, Inequality, choice_among
from .._core.fixed_model import OTHER_BOUNDS, FixedModel, Scope
from .._gate.seen_rows import are_choosing_rows
from .._metrics.classification import Classification
from .._metrics.figures import METRIC_SHARE, Figure, bound_metrics
from .._metrics.formulas import FLOORS, combine
from .._metrics.metric import Means, Metric, metric_assumptions
from .._metrics.requirements import REQUIRED_IN_ADVANCE, Requirements, slack
from .._metrics.table import METRICS
from .._nesting.layers import is_own_setting, is_own_threshold, layers
from .._printing import confidence, exact, rounded
from .._typing import Array

# The weights of a grid's tests, by how many log-odds before the likeliest to pass they come.
_STARTS = {0: 0.4, 1: 0.15, 2: 0.1, 4: 0.05, -1: 0.1, -2: 0.05, -4: 0.05}
_SPREAD = 0.1  # over the whole grid, for scores that are far from calibrated
FEWEST_TELLING = 10  # units behind an estimate that more rows might bear out
_TESTED_SHARE = 0.9  # of δ. The rest is for the other bounds in a report
_LOG_ERROR = 1e-9  # nats: far more than platforms differ by in a sum of logarithms


class Requirement(NamedTuple):
    metric: Metric
    level: float


def walk_weights(scale: Array, chance: float, step: int) -> Array:
    """Return weights for a walk up or down rising log-odds, which gather around a probability."""
    weights = np.full(len(scale), _SPREAD / len(scale))
    places = np.searchsorted(scale[:-1], logit(chance) - step * np.array(list(_STARTS)))
    np.add.at(weights, places, list(_STARTS.values()))
    return weights


def fallback_tests(passes: Callable[[int, float], bool], weights: Iterable[float]) -> list[int]:
    """Return the positions of the tests that pass, under the fallback procedure (Wiens, 2003).

    Each is run at its weight's share of the level, plus the share of the one before if that
    passed. The hypotheses, their order and their weights must owe nothing to the rows, and the
    weights must sum to at most 1. Then any that passes is false with probability at most the level.
    """
    passed, share = [], 0.0
    for position, weight in enumerate(weights):
        share += weight
        if share and passes(position, share):
            passed.append(position)
        else:
            share = 0.0
    return passed


class Search:
    """Tests values of a setting, each on the means that it would have if it were the only one.

    Values with the same ``key`` must decide the certified rows alike. Where a metric has a bound
    for each class, the one at ``place`` is tested.
    """

    def __init__(
        self,
        means_at: Callable[[float], Means],
        key: Callable[[float], Hashable] = float,
        place: int = 0,
    ) -> None:
        self._means_at, self._key, self._place = means_at, key, place
        self._known: dict[Hashable, tuple[str, list[Claim]]] = {}
        self._evaluate = cache(Claim.evaluate)

    def nested(self, required: Sequence[Requirement], values: Array, delta: float) -> Array:
        """Return the first values that pass, each at the whole of δ.

        No unit's loss may fall from one value to the next. They may then depend on the rows.
        """
        end = bisect_left(values.tolist(), True, key=lambda v: not self._passes(required, v, delta))
        return values[:end]

    def fallback(
        self, required: Sequence[Requirement], values: Array, weights: Array, delta: float
    ) -> Array:
        """Return the values that pass `fallback_tests`."""
        passed = fallback_tests(lambda i, w: self._passes(required, values[i], delta * w), weights)
        return values[passed]

    def terms(self, metric: Metric, value: float) -> tuple[str, list[Claim]]:
        """Return the formula of a metric's bound at one value, and the claims that it takes."""
        if (key := (metric.name, self._key(value))) not in self._known:
            means = self._means_at(value)
            recipe = means.recipe(metric, means.positions(metric)[self._place])
            scope = Scope(means.fixed, means.table)
            shares = choice_among(METRIC_SHARE, len(recipe.means))
            claims = [mean.bound(scope).charged(shares) for mean in recipe.means]
            self._known[key] = recipe.formula, claims
        return self._known[key]

    def merit(self, metric: Metric, value: float) -> float:
        """Return a score's estimate on the certified rows, or minus a loss's. Undefined is −∞."""
        means = self._means_at(value)
        rows, position = Scope(means.fixed, means.table).certified, means.positions(metric)[0]
        if (estimate := means.estimate(metric, rows, position)) is None:
            return -math.inf
        return estimate if means.recipe(metric, position).is_floor else -estimate

    def figure(self, metric: Metric, value: float, delta: float) -> tuple[Figure, list[Claim]]:
        figures, claims, _ = bound_metrics(self._means_at(value), [metric], delta)
        return figures[0], claims

    def nearness(self, value: float, deltas: dict[Requirement, float]) -> float:
        """Rank a value that failed. Good estimates come first, since more rows would show them."""
        room = min(self._slack(each, value, delta) for each, delta in deltas.items())
        return math.atan(room) + math.pi * all(self._is_hopeful(each, value) for each in deltas)

    def miss(self, value: float, deltas: dict[Requirement, float]) -> str:
        """Say how near a threshold came, and whether more rows would help."""
        fixed = self._means_at(value).fixed
        size = fixed.data.table.where(fixed.certified).n_units
        units = "rows" if fixed.data.groups is None else "groups"
        text = (
            f"No threshold certifies what is required, on {size:,} certified {units}. The "
            f"threshold {rounded(float(value))} comes nearest."
        )
        for (metric, level), delta in deltas.items():
            figure, claims = self.figure(metric, value, delta)
            text += (
                f"\nIts {title(figure)} is {figure.direction} {bound_text(figure)}, where "
                f"{exact(level)} is required."
            )
            if slack(figure, figure.bound, level) < 0:
                text += f" {shortfall(figure, claims, level, delta, size, units)}"
        return text

    def _passes(self, required: Sequence[Requirement], value: float, delta: float) -> bool:
        return all(self._slack(each, value, delta) >= 0 for each in required)

    def _slack(self, required: Requirement, value: float, delta: float) -> float:
        formula, claims = self.terms(required.metric, value)
        bound = combine(formula, claims, [self._evaluate(claim, delta) for claim in claims])
        return bound - required.level if formula in FLOORS else required.level - bound

    def _is_hopeful(self, required: Requirement, value: float) -> bool:
        (formula, claims), (metric, level) = self.terms(required.metric, value), required
        is_telling = min(claim.n_samples for claim in claims) >= FEWEST_TELLING
        return is_telling and self.merit(metric, value) > (level if formula in FLOORS else -level)


class Tested(NamedTuple):
    """That a setting misses none of some requirements, at a level δ or any higher one."""

    requirements: Requirements
    claim: Claim
    delta: float
    setting: str  # what was chosen, in words

    @classmethod
    def of(cls, fixed: FixedModel, required: Sequence[Requirement], setting: str) -> "Tested":
        paid = for_tests(fixed)
        part = Inequality.of(
            "ordered_tests",
            n_samples=fixed.data.table.where(fixed.certified).n_units,
            kl=fixed.kl,
            charges=paid.charges,
            nats=fixed.kl + math.fsum(paid.charges.values()) - math.log(paid.delta),
        )
        levels = tuple((metric.name, level) for metric, level in required)
        return cls(levels, Claim((part,), 1.0), fixed.delta, setting)

    def leaving_room(self, fixed: FixedModel) -> FixedModel:
        """Return the model, with the share of δ that the tests leave to its other bounds."""
        charges = {**fixed.charges, OTHER_BOUNDS: -math.log(1 - _TESTED_SHARE)}
        return replace(fixed, charges=charges, assumptions=fixed.assumptions | REQUIRED_IN_ADVANCE)

    def certificate(self, means: Means, metrics: list[Metric], *remarks: str) -> MetricsCertificate:
        assumptions = metric_assumptions(means.fixed, metrics, 1)
        found = metrics_certificate(means, metrics, assumptions, remarks, self.requirements)
        return self.joined(found)

    def joined(self, found: MetricsCertificate) -> MetricsCertificate:
        """Add the tests to a certificate whose bounds have left room for them."""
        remark = (
            f"The {self.setting} was chosen to meet its requirements with "
            f"{confidence(self.delta)} confidence, and the bounds allow for that choice."
        )
        return with_tests(found, self.requirements, self.claim, remark)


def for_tests(fixed: FixedModel) -> FixedModel:
    """Return the model, with the charges and the level at which its settings are tested."""
    return replace(fixed, charges=_test_charges(fixed), delta=fixed.delta * math.exp(-_LOG_ERROR))


def earlier_tests(
    model: Any, fixed: FixedModel, metrics: Sequence[Metric], pos_label: Any, delta: float | None
) -> Tested | None:
    """Return the tests that chose a model's setting, if they bear on a call about their rows."""
    chooser = next((each.model for each in layers(model) if is_own_setting(each.model)), None)
    decision = fixed.responses.decision
    is_paid = fixed.cell if is_own_threshold(chooser) else decision and decision.nats.any()
    if chooser is None or not is_paid or fixed.data.weights is not None:
        return None
    issued, data = chooser.certificate_, fixed.data
    if (tests := tests_of(issued)) is None or not issued.verify(chooser):
        return None
    # Another loss may go by the name of one that was tested.
    losses = None, *chooser._losses_
    asked = {each.name for each in metrics if not each.comparison and each.own_loss in losses}
    levels = tuple((name, level) for name, level in tests[0] if name in asked)
    rows = chooser._held_out_rows_
    are_same_rows = are_choosing_rows(rows, data) if rows else not fixed.is_held_out
    if is_own_threshold(chooser):
        (position,) = Classification(fixed, pos_label).positions(METRICS["recall"])
        levels = levels if position == chooser._threshold_rule().position else ()
    # A search around the model, or a comparison by hand, was not paid for by its tests.
    is_charged_alike = dict(tests[1].parts[0].charges) == _test_charges(fixed)
    if levels and are_same_rows and is_charged_alike and (delta or 1) >= issued.delta:
        return Tested(levels, tests[1], issued.delta, chooser._SETTING)
    return None


def _test_charges(fixed: FixedModel) -> Charges:
    return {**fixed.charges, **fixed.calibration, "requirements": -math.log(_TESTED_SHARE)}
