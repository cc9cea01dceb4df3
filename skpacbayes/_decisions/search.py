"""The search that every setting shares: tests in a fixed order, with one chance of a false pass.

The manual's page "Why the requirements hold" has the proofs.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from .._certificate.figures import bound_text, title
from .._certificate.verdicts import shortfall
from .._core.claims import Claim, choice_among
from .._core.fixed_model import Scope
from .._metrics.figures import METRIC_SHARE, Figure, bound_metrics
from .._metrics.formulas import FLOORS, combine
from .._metrics.metric import Means, Metric
from .._metrics.requirements import slack
from .._printing import exact, rounded
from .._typing import Array

# The weights of a grid's tests, by how many log-odds before the likeliest to pass they come.
_STARTS = {0: 0.4, 1: 0.15, 2: 0.1, 4: 0.05, -1: 0.1, -2: 0.05, -4: 0.05}
_SPREAD = 0.1  # over the whole grid, for scores that are far from calibrated
FEWEST_TELLING = 10  # units behind an estimate that more rows might bear out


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
        return values[
            fallback_tests(lambda i, w: self._passes(required, values[i], delta * w), weights)
        ]

    def terms(self, metric: Metric, value: float) -> tuple[str, list[Claim]]:
        """Return the formula of a metric's bound at one value, and the claims that it takes."""
        if (key := (metric.name, self._key(value))) not in self._known:
            means = self._means_at(value)
            recipe = means.recipe(metric, means.positions(metric)[self._place])
            scope = Scope(means.fixed, means.table)
            shares = choice_among(METRIC_SHARE, len(recipe.means))
            self._known[key] = (
                recipe.formula,
                [m.bound(scope).charged(shares) for m in recipe.means],
            )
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
