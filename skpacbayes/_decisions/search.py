"""Which thresholds on a fixed model certify some requirements, and which of those is best."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from .._certificate.figures import bound_text, title
from .._certificate.verdicts import shortfall
from .._core.cells import MARGIN, Cell, cell_around
from .._core.claims import Claim, choice_among
from .._core.fixed_model import FixedModel, Scope
from .._core.responses import Predictions
from .._gate.seen_thresholds import GRID
from .._metrics.bounded_loss import BoundedLoss
from .._metrics.classification import Classification
from .._metrics.figures import METRIC_SHARE, Figure, bound_metrics
from .._metrics.formulas import FLOORS, combine
from .._metrics.metric import End, Metric
from .._metrics.requirements import check_level, slack
from .._metrics.table import BOTH_WAYS
from .._nesting.wrappers import Threshold
from .._printing import exact, rounded
from .._typing import Array
from .ordered_tests import fallback_tests, nested_tests, walk_weights
from .rule import predicted_positions, sure_counts, sure_positions

_CROWD = 4  # of a fold's knots, which then span a few hundredths of a class
_MOST_COMPARED = 128  # thresholds at a time, by a metric that is not monotone
_FEWEST_TELLING = 10  # units behind an estimate that more rows might bear out
_FEWEST_TIED = 20  # rows in a cell that are worth moving a threshold for


class Requirement(NamedTuple):
    metric: Metric
    level: float


class Terms(NamedTuple):
    """What a metric's bound follows from, at one threshold."""

    formula: str
    claims: list[Claim]
    estimate: Callable[[], float | None]


def counterpart(metrics: Sequence[Metric]) -> BoundedLoss | str:
    """Return what is worth maximising under requirements on these metrics."""
    found = {metric.trend.counterpart for metric in metrics} - {""}
    if len(found) == 1:
        return found.pop()
    return BOTH_WAYS if found else metrics[0].own_loss or metrics[0].name


class Search:
    """The tests pay every charge of the fixed model, and share its ``delta``.

    Requirements that are best at the same end are tested together, at no further cost: a threshold
    passes if it passes for each. The ends that occur get equal shares.
    """

    def __init__(
        self, fixed: FixedModel, rule: Threshold, requirements: Sequence[Requirement], knots: Array
    ) -> None:
        self.fixed, self.rule, self.knots = fixed, rule, knots
        self.limits = np.asarray(fixed.scorer.score_limits(on_probability=rule.on_probability))
        self.families: dict[End, list[Requirement]] = {}
        for each in requirements:
            self.families.setdefault(each.metric.trend.best_at, []).append(each)
            check_level(*self._figure(each.metric, rule.value, fixed.delta), each.level)
        self.delta = fixed.delta / len(self.families)
        self.scale = _refined(knots if rule.position else -knots[::-1])
        self.grid = expit(self.scale) if rule.on_probability else self.scale
        self._known: dict[tuple[str, int, int], Terms] = {}
        self._sorted_limits = np.sort(self.limits[np.asarray(fixed.certified)].T)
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
        if metric.trend.is_monotone:
            return float(values[0 if metric.trend.best_at == "low" else -1])
        is_floor = self._figure(metric, values[0], self.delta)[0].is_floor

        @cache
        def merit(position: int) -> float:
            estimate = self._estimate(metric, values[position])
            return -math.inf if estimate is None else estimate if is_floor else -estimate

        return float(values[_best_position(merit, len(values))])

    def clear_of_ties(self, value: float, passing: Array) -> float:
        """Return a threshold that passes and labels the certified rows alike, far from any ties.

        Every bound but the tests' counts the rows in its cell as errors.
        """
        lower, upper = self._sorted_limits

        def counts(value: float) -> tuple[int, int]:
            return sure_counts(self.rule._replace(value=value), lower, upper)

        def n_unsure(value: float) -> int:
            cell = cell_around(self.knots, *self.rule._replace(value=value).log_odds())
            return int(np.searchsorted(lower, cell.high, "right") - upper.searchsorted(cell.low))

        # Nested tests cover every threshold, and give the same answer for the same counts.
        values, own = self.grid if self._all_nested else passing, counts(value)
        alike = [each for each in values.tolist() if counts(each) == own] or [value]
        found = alike[_best_position(lambda position: -n_unsure(alike[position]), len(alike))]
        return found if n_unsure(found) + _FEWEST_TIED <= n_unsure(value) else value

    def unswayed(self, value: float, goal: Metric) -> tuple[int, Cell] | None:
        """Return a class whose rows had no say in the `best` threshold, and a cell free of charge.

        The cell errs on that class wherever a threshold that the other class fixes does.
        """
        required = [each for family in self.families.values() for each in family]
        is_positive = goal.trend.of_positives
        if is_positive is None or self.fixed.data.groups is not None:
            return None
        for metric, level in required:
            if metric.trend.of_positives != (not is_positive) or not 0 < level < 1:
                return None
        score = logit(np.clip(value, 0, 1)) if self.rule.on_probability else value
        below, above = self._beside(np.array([score - MARGIN]), np.array([score + MARGIN]))
        rule = self.rule._replace(value=float((above if is_positive else below)[0]))
        position = rule.position if is_positive else 1 - rule.position
        return position, Cell(*rule.log_odds(), 0, 0, 0.0)

    def nearest_miss(self) -> str:
        """Say how near the best threshold came, where none passed."""
        is_nested = self._all_nested
        values = self._beside_scores if is_nested else self.grid
        shares = {end: self._least_shares(end, len(values)) for end in self.families}

        def tests(position: int) -> list[tuple[Requirement, float]]:
            return [
                (each, self.delta * shares[end][position])
                for end, family in self.families.items()
                for each in family
            ]

        def nearness(position: int) -> float:
            value = values[position]
            room = min(self._slack(each, value, delta) for each, delta in tests(position))
            # One whose estimates are good enough comes first, since more rows would show it.
            is_hopeful = all(self._is_hopeful(each, value) for each, _ in tests(position))
            return math.atan(room) + math.pi * is_hopeful

        places = range(len(values))
        nearest = _best_position(nearness, len(values)) if is_nested else max(places, key=nearness)
        size = self.fixed.data.table.where(self.fixed.certified).n_units
        units = "rows" if self.fixed.data.groups is None else "groups"
        text = (
            f"No threshold certifies what is required, on {size:,} certified {units}. The "
            f"threshold {rounded(float(values[nearest]))} comes nearest."
        )
        for (metric, level), delta in tests(nearest):
            figure, claims = self._figure(metric, values[nearest], delta)
            text += (
                f"\nIts {title(figure)} is {figure.direction} {bound_text(figure)}, where "
                f"{exact(level)} is required."
            )
            if slack(figure, figure.bound, level) < 0:
                text += f" {shortfall(figure, claims, level, delta, size, units)}"
        return "\n".join(filter(None, [text, self.coarseness()]))

    def coarseness(self) -> str | None:
        """Say so, if the grid is in use and cannot tell most of the scores apart."""
        scores = np.unique(self._own_limits[0])
        most = np.bincount(np.searchsorted(self.scale, scores)).max()
        if self._all_nested or most <= max(len(scores) / 2, _FEWEST_TELLING):
            return None
        return (
            "Most of the model's scores lie between two neighbours among the thresholds that were "
            "tested, so a better one may have been passed over. Calibrate the model on the rows of "
            "its fit, as CalibratedClassifierCV does."
        )

    @property
    def _all_nested(self) -> bool:
        return all(map(self._is_nested, self.families))

    def _is_nested(self, end: End) -> bool:
        return all(each.metric.trend.is_monotone for each in self.families[end])

    def _nested(self, end: End, values: Array) -> Array:
        order = values if end == "low" else values[::-1]
        return np.sort(order[: nested_tests(lambda i: self._passes(end, order[i]), len(order))])

    def _on_grid(self, end: End) -> Array:
        """Return the mask of the grid's thresholds that pass."""
        passed = np.zeros(len(self.grid), dtype=bool)
        for step, weights in self._walks(end):
            order = self.grid[::step]

            def passes(position: int, share: float, order: Array = order) -> bool:
                return self._passes(end, order[position], share)

            passed[::step][fallback_tests(passes, weights[::step])] = True
        return passed

    def _walks(self, end: End) -> list[tuple[int, Array]]:
        """Return the direction of each walk along the grid, and its weights in the grid's order."""
        steps = {"low": [1], "high": [-1], "middle": [1, -1]}[end]
        first = next(each for each in self.families[end] if not each.metric.trend.is_monotone)
        chance = first.metric.trend.turning(first.level)
        return [(step, walk_weights(self.scale, chance, step) / len(steps)) for step in steps]

    def _least_shares(self, end: End, size: int) -> Array:
        if self._is_nested(end):
            return np.ones(size)
        return np.max([weights for _, weights in self._walks(end)], axis=0)

    def _passes(self, end: End, value: float, share: float = 1.0) -> bool:
        return all(self._slack(each, value, self.delta * share) >= 0 for each in self.families[end])

    def _slack(self, requirement: Requirement, value: float, delta: float) -> float:
        """Return how far a threshold's bound at one level lies on the good side."""
        (formula, claims, _), level = self._terms(requirement.metric, value), requirement.level
        bound = combine(formula, claims, [self._evaluate(claim, delta) for claim in claims])
        return bound - level if formula in FLOORS else level - bound

    def _is_hopeful(self, requirement: Requirement, value: float) -> bool:
        (formula, claims, estimate), level = (
            self._terms(requirement.metric, value),
            requirement.level,
        )
        if (
            min(claim.n_samples for claim in claims) < _FEWEST_TELLING
            or (found := estimate()) is None
        ):
            return False
        return found > level if formula in FLOORS else found < level

    def _terms(self, metric: Metric, value: float) -> Terms:
        # The sure rows of each class grow or shrink with the threshold, so their numbers name them.
        rule = self.rule._replace(value=float(value))
        key = metric.name, *sure_counts(rule, *self._sorted_limits)
        if key not in self._known:
            means = self._means(value)
            recipe = means.recipe(metric, *means.positions(metric))
            scope = Scope(means.fixed, means.table)
            shares = choice_among(METRIC_SHARE, len(recipe.means))
            claims = [mean.bound(scope).charged(shares) for mean in recipe.means]
            estimate = cache(partial(self._estimate, metric, value))
            self._known[key] = Terms(recipe.formula, claims, estimate)
        return self._known[key]

    def _estimate(self, metric: Metric, value: float) -> float | None:
        means = self._means(value)
        rows = Scope(means.fixed, means.table).certified
        return means.estimate(metric, rows, *means.positions(metric))

    def _figure(self, metric: Metric, value: float, delta: float) -> tuple[Figure, list[Claim]]:
        figures, claims, _ = bound_metrics(self._means(value), [metric], delta)
        return figures[0], claims

    def _means(self, value: float) -> Classification:
        rule, scorer = self.rule._replace(value=float(value)), self.fixed.scorer
        output = scorer.probabilities if rule.on_probability else scorer.binary_scores
        classes, positions = np.asarray(scorer.classes), predicted_positions(rule, output)
        given = Predictions(classes, predictions=classes[positions])
        means = Classification(replace(self.fixed, responses=given), classes[rule.position])
        means.predicted, means.sure = positions, sure_positions(rule, positions, self.limits)
        return means

    @property
    def _own_limits(self) -> Array:
        """The certified rows' limits in order, on the scale of the positive class."""
        return self._sorted_limits if self.rule.position else -self._sorted_limits[::-1]

    @cached_property
    def _beside_scores(self) -> Array:
        """The thresholds just below and just above each certified row's score, in order."""
        values = np.unique(np.concatenate([*self._beside(*self._own_limits), [self.rule.value]]))
        return values[np.isfinite(values)]

    def _beside(self, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Return thresholds that are surely below some scores, and surely above others."""
        # Clear of a cell's margin, so that rows which tie at a knot are sure in later bounds too.
        below, above = lower - 2 * MARGIN, upper + 2 * MARGIN
        if not self.rule.on_probability:
            return np.nextafter(below, -math.inf), np.nextafter(above, math.inf)
        # Each step is ten times what `Threshold.log_odds` allows for rounding.
        below, above = expit(below) * (1 - 1e-13) - 1e-299, expit(above) * (1 + 1e-13) + 1e-299
        return np.maximum(below, 0), above


def _refined(knots: Array) -> Array:
    """Return the grid, with a point just below each knot where several crowd into one gap."""
    gaps = np.searchsorted(GRID, knots, "right")
    is_crowded = np.bincount(gaps)[gaps] >= _CROWD
    return np.union1d(GRID, knots[is_crowded] - 2 * MARGIN)


def _best_position(merit: Callable[[int], float], size: int) -> int:
    """Compare evenly spaced positions, and then ever closer ones around the best of them."""
    low, high = 0, size - 1
    while True:
        positions = np.unique(np.linspace(low, high, _MOST_COMPARED).round().astype(int))
        merits = np.array([merit(position) for position in positions])
        tied = np.flatnonzero(merits == merits.max())
        best = tied[len(tied) // 2]
        if high - low < _MOST_COMPARED:
            return int(positions[best])
        low, high = positions[max(best - 1, 0)], positions[min(best + 1, len(positions) - 1)]
