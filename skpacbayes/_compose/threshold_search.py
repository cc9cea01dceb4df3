"""Which thresholds on a fixed model certify some requirements, and which of those is best."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit, logit

from .._certificate.metrics_report import bound_text, title
from .._certificate.verdicts import shortfall
from .._core.cells import MARGIN
from .._core.claims import Claim, choice_among
from .._core.fixed_model import FixedModel, Scope
from .._metrics.bounded_loss import BoundedLoss
from .._metrics.classification import Classification
from .._metrics.figures import METRIC_SHARE, Figure, bound_metrics
from .._metrics.formulas import FLOORS, combine
from .._metrics.metric import Metric
from .._metrics.requirements import check_level, slack
from .._nesting.wrappers import Threshold
from .._printing import exact, rounded
from .._typing import Array
from .ordered_tests import fallback_tests, nested_tests
from .threshold_rule import GRID, RuleResponses

# The thresholds at which a metric is at its best. Any that is not listed is best in the middle.
End: TypeAlias = Literal["low", "high", "middle"]
_BEST_AT: dict[str, End] = {
    "recall": "low",
    "negative_predictive_value": "low",
    "specificity": "high",
    "false_positive_rate": "high",
    "selection_rate": "high",
    "precision": "high",
}
# For these, neither the units that count nor the direction of any unit's loss ever changes.
_MONOTONE = ("recall", "specificity", "false_positive_rate", "selection_rate")
# The weights of the grid's tests, by how many log-odds before the likeliest to pass they come.
_STARTS = {0: 0.4, 1: 0.15, 2: 0.1, 4: 0.05, -1: 0.1, -2: 0.05, -4: 0.05}
_SPREAD = 0.1  # over the whole grid, for scores that are far from calibrated
_MOST_COMPARED = 128  # thresholds, by a metric that is not monotone


class Requirement(NamedTuple):
    metric: Metric
    level: float


def counterpart(metrics: Sequence[Metric]) -> BoundedLoss | str:
    """Return what is worth maximising under requirements on these metrics."""
    ends = {_BEST_AT[metric.name] for metric in metrics if metric.name in _BEST_AT}
    if len(ends) == 1:
        return "specificity" if "low" in ends else "recall"
    return "balanced_accuracy" if ends else metrics[0].own_loss or metrics[0].name


class Search:
    """The tests pay every charge of the fixed model, and share its ``delta``.

    Requirements that are best at the same end are tested together, at no further cost: a threshold
    passes if it passes for each. The ends that occur get equal shares.
    """

    def __init__(
        self, fixed: FixedModel, rule: Threshold, requirements: Sequence[Requirement]
    ) -> None:
        self.fixed, self.rule = fixed, rule
        self.limits = np.asarray(fixed.scorer.score_limits(on_probability=rule.on_probability))
        self.families: dict[End, list[Requirement]] = {}
        for each in requirements:
            self.families.setdefault(_BEST_AT.get(each.metric.name, "middle"), []).append(each)
            check_level(*self._figure(each.metric, rule.value, fixed.delta), each.level)
        self.delta = fixed.delta / len(self.families)
        self.grid = expit(GRID) if rule.on_probability else GRID
        self._claims: dict[tuple[str, int, int], tuple[str, list[Claim]]] = {}
        self._evaluate = cache(Claim.evaluate)

    def passing(self) -> Array:
        """Return, in order, thresholds of which any misses a requirement only with chance δ."""
        on_grid = [end for end in self.families if not self._is_nested(end)]
        values = self._beside_scores
        if on_grid:
            values = self.grid[np.logical_and.reduce([self._on_grid(end) for end in on_grid])]
        for end in self.families.keys() - on_grid:
            values = self._nested(end, values)
        return values

    def best(self, values: Array, metric: Metric) -> float:
        """Return the threshold at which a metric is best on the certified rows."""
        if metric.name in _MONOTONE:
            return float(values[0 if _BEST_AT[metric.name] == "low" else -1])
        values = values[_thinned(len(values))]
        figures = (self._figure(metric, value, self.delta)[0] for value in values)
        merits = np.array([slack(figure, figure.estimate, 0) for figure in figures])
        tied = values[merits == merits.max()]
        return float(tied[len(tied) // 2])

    def nearest_miss(self, units: str, size: int) -> str:
        """Say how near the best threshold came, where none passed."""
        is_nested = all(map(self._is_nested, self.families))
        values = self._beside_scores if is_nested else self.grid
        shares = {end: self._least_shares(end, len(values)) for end in self.families}

        def misses(position: int) -> list[tuple[float, Requirement, float]]:
            levels = {end: self.delta * shares[end][position] for end in self.families}
            return [
                (self._slack(each, values[position], levels[end]), each, levels[end])
                for end, family in self.families.items()
                for each in family
            ]

        positions = _thinned(len(values)) if is_nested else range(len(values))
        nearest = max(positions, key=lambda position: min(room for room, *_ in misses(position)))
        text = f"The threshold {rounded(float(values[nearest]))} comes nearest."
        for room, (metric, level), delta in misses(nearest):
            figure, claims = self._figure(metric, values[nearest], delta)
            text += (
                f"\nIts {title(figure)} is {figure.direction} {bound_text(figure)}, where "
                f"{exact(level)} is required."
            )
            if room < 0:
                text += f" {shortfall(figure, claims, level, delta, size, units)}"
        return text

    def _is_nested(self, end: End) -> bool:
        return all(each.metric.name in _MONOTONE for each in self.families[end])

    def _nested(self, end: End, values: Array) -> Array:
        order = values if end == "low" else values[::-1]
        return np.sort(order[: nested_tests(lambda i: self._passes(end, order[i]), len(order))])

    def _on_grid(self, end: End) -> Array:
        """Return the mask of the grid's thresholds that pass."""
        passed = np.zeros(len(GRID), dtype=bool)
        for step, weights in self._walks(end):
            order = self.grid[::step]

            def passes(position: int, share: float, order: Array = order) -> bool:
                return self._passes(end, order[position], share)

            passed[::step][fallback_tests(passes, weights[::step])] = True
        return passed

    def _walks(self, end: End) -> list[tuple[int, Array]]:
        """Return the direction of each walk along the grid, and its weights in the grid's order."""
        steps = {"low": [1], "high": [-1], "middle": [1, -1]}[end]
        first = next(each for each in self.families[end] if each.metric.name not in _MONOTONE)
        # Where a calibrated model's rows begin to count against the requirement.
        chance = {
            "precision": first.level,
            "negative_predictive_value": 1 - first.level,
            "f1": first.level / 2,
        }.get(first.metric.name, 0.5)
        walks = []
        for step in steps:
            weights = np.full(len(GRID), _SPREAD / len(GRID))
            places = np.searchsorted(GRID[:-1], logit(chance) - step * np.array(list(_STARTS)))
            np.add.at(weights, places, list(_STARTS.values()))
            walks.append((step, weights / len(steps)))
        return walks

    def _least_shares(self, end: End, size: int) -> Array:
        if self._is_nested(end):
            return np.ones(size)
        return np.max([weights for _, weights in self._walks(end)], axis=0)

    def _passes(self, end: End, value: float, share: float = 1.0) -> bool:
        return all(self._slack(each, value, self.delta * share) >= 0 for each in self.families[end])

    def _slack(self, requirement: Requirement, value: float, delta: float) -> float:
        """Return how far a threshold's bound at one level lies on the good side."""
        (metric, level), responses = requirement, self._responses(value)
        # The sure rows of each class grow or shrink with the threshold, so their numbers name them.
        key = metric.name, int(np.sum(responses.sure == 0)), int(np.sum(responses.sure == 1))
        if key not in self._claims:
            means = self._means(responses)
            recipe = means.recipe(metric, *means.positions(metric))
            scope = Scope(means.fixed, means.table)
            shares = choice_among(METRIC_SHARE, len(recipe.means))
            claims = [mean.claim(scope).charged(shares) for mean in recipe.means]
            self._claims[key] = recipe.formula, claims
        formula, claims = self._claims[key]
        bound = combine(formula, claims, [self._evaluate(claim, delta) for claim in claims])
        return bound - level if formula in FLOORS else level - bound

    def _figure(self, metric: Metric, value: float, delta: float) -> tuple[Figure, list[Claim]]:
        figures, claims, _ = bound_metrics(self._means(self._responses(value)), [metric], delta)
        return figures[0], claims

    def _responses(self, value: float) -> RuleResponses:
        rule = self.rule._replace(value=float(value))
        return RuleResponses(self.fixed.scorer, rule, self.limits)

    def _means(self, responses: RuleResponses) -> Classification:
        label = responses.model.classes_[self.rule.position]
        means = Classification(replace(self.fixed, responses=responses), label)
        means.predicted, means.sure = responses.positions, responses.sure
        return means

    @cached_property
    def _beside_scores(self) -> Array:
        """The thresholds just below and just above each certified row's score, in order."""
        limits = self.limits[np.asarray(self.fixed.certified)]
        lower, upper = limits.T if self.rule.position else -limits.T[::-1]
        # Clear of a cell's margin, so that rows which tie at a knot are sure in later bounds too.
        below, above = lower - 2 * MARGIN, upper + 2 * MARGIN
        if self.rule.on_probability:
            below, above = expit(below) * (1 - 1e-13), expit(above) * (1 + 1e-13)
        else:
            below, above = np.nextafter(below, -math.inf), np.nextafter(above, math.inf)
        values = np.unique(np.concatenate([below, above, [self.rule.value]]))
        return values[np.isfinite(values)]


def _thinned(size: int) -> Array:
    return np.unique(np.linspace(0, size - 1, _MOST_COMPARED).round().astype(int))
