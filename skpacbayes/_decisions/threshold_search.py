"""Which thresholds on a fixed model certify some requirements, and which of those is best."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial, reduce

import numpy as np
from scipy.special import expit, logit

from .._core.cells import MARGIN, Cell, cell_around
from .._core.fixed_model import FixedModel
from .._core.responses import Predictions
from .._gate.seen_rows import GRID
from .._metrics.classification import Classification
from .._metrics.metric import End, Metric
from .._metrics.requirements import check_level
from .._nesting.wrappers import Threshold
from .._typing import Array
from .search import FEWEST_TELLING, Requirement, Search, walk_weights

_CROWD = 4  # of a fold's knots, which then span a few hundredths of a class
_MOST_COMPARED = 128  # thresholds at a time, by a metric that is not monotone
_FEWEST_TIED = 20  # rows in a cell that are worth moving a threshold for
_STEPS = {"low": [1], "high": [-1], "middle": [1, -1]}  # the walks from a metric's best end


def predicted_positions(rule: Threshold, output: Array) -> Array:
    """Return each row's class, given the output of ``predict_proba`` or ``decision_function``."""
    # In float32 the threshold would be rounded, to one that was never tested.
    output = np.asarray(output, dtype=float)
    if rule.on_probability:
        response = np.clip(output[:, rule.position], 0, 1)
    else:
        response = output.ravel() if rule.position else -output.ravel()
    return np.where(response >= rule.value, rule.position, 1 - rule.position)


class ThresholdSearch(Search):
    """Requirements that are best at the same end are tested together. The ends share δ equally."""

    def __init__(
        self, fixed: FixedModel, rule: Threshold, required: Sequence[Requirement], knots: Array
    ) -> None:
        super().__init__(self._means, self._sure_counts)
        self.fixed, self.rule, self.required, self.knots = fixed, rule, required, knots
        self.limits = np.asarray(fixed.scorer.score_limits(on_probability=rule.on_probability))
        self.sorted_limits = np.sort(self.limits[np.asarray(fixed.certified)].T)
        self.own_limits = self.sorted_limits if rule.position else -self.sorted_limits[::-1]
        self.scale = _refined(knots if rule.position else -knots[::-1])
        self.grid = expit(self.scale) if rule.on_probability else self.scale
        self.families: dict[End, list[Requirement]] = {}
        # For each family that is not monotone, the weights of its walks, by their direction.
        self.walks: dict[End, dict[int, Array]] = {}
        for each in required:
            (metric, level), end = each, each.metric.trend.best_at
            check_level(*self.figure(metric, rule.value, fixed.delta), level)
            self.families.setdefault(end, []).append(each)
            if not metric.trend.is_monotone and end not in self.walks:
                weights = partial(walk_weights, self.scale, metric.trend.turning(level))
                self.walks[end] = {step: weights(step) / len(_STEPS[end]) for step in _STEPS[end]}
        self.delta = fixed.delta / len(self.families)
        beside = np.unique(np.concatenate([*self._beside(*self.own_limits), [rule.value]]))
        self.values = self.grid if self.walks else beside[np.isfinite(beside)]

    def passing(self) -> Array:
        """Return, in order, thresholds of which any misses a requirement only with chance δ."""
        values = self.values
        for end, family in self.families.items():
            if end in self.walks:
                passed = (
                    self.fallback(family, self.grid[::step], weights[::step], self.delta)
                    for step, weights in self.walks[end].items()
                )
                values = np.intersect1d(values, reduce(np.union1d, passed))
            else:
                values = np.sort(self.nested(family, values[:: _STEPS[end][0]], self.delta))
        return values

    def best(self, values: Array, metric: Metric) -> float:
        """Return the threshold at which a metric is best on the certified rows."""
        if metric.trend.is_monotone:
            return float(values[0 if metric.trend.best_at == "low" else -1])
        return float(values[_best_position(lambda i: self.merit(metric, values[i]), len(values))])

    def clear_of_ties(self, value: float, passing: Array) -> float:
        """Return a threshold that passes and labels the certified rows alike, far from any ties.

        Every bound but the tests' counts the rows in its cell as errors.
        """
        lower, upper = self.sorted_limits

        def n_unsure(value: float) -> int:
            cell = cell_around(self.knots, *self.rule._replace(value=value).log_odds())
            return int(np.searchsorted(lower, cell.high, "right") - upper.searchsorted(cell.low))

        # Nested tests cover every threshold, and give the same answer for the same counts.
        values, own = passing if self.walks else self.grid, self._sure_counts(value)
        alike = [each for each in values.tolist() if self._sure_counts(each) == own] or [value]
        found = alike[_best_position(lambda position: -n_unsure(alike[position]), len(alike))]
        return found if n_unsure(found) + _FEWEST_TIED <= n_unsure(value) else value

    def unswayed(self, value: float, goal: Metric) -> tuple[int, Cell] | None:
        """Return a class whose rows had no say in the `best` threshold, and a cell free of charge.

        The cell errs on that class wherever a threshold that the other class fixes does.
        """
        is_positive = goal.trend.of_positives
        if is_positive is None or self.fixed.data.groups is not None:
            return None
        for metric, level in self.required:
            if metric.trend.of_positives != (not is_positive) or not 0 < level < 1:
                return None
        score = logit(np.clip(value, 0, 1)) if self.rule.on_probability else value
        below, above = self._beside(np.array([score - MARGIN]), np.array([score + MARGIN]))
        rule = self.rule._replace(value=float((above if is_positive else below)[0]))
        position = rule.position if is_positive else 1 - rule.position
        return position, Cell(*rule.log_odds(), 0, 0, 0.0)

    def nearest_miss(self) -> str:
        """Say how near the best threshold came, where none passed."""
        size = len(self.values)
        shares = {end: np.ones(size) for end in self.families}
        shares |= {end: np.max([*walks.values()], axis=0) for end, walks in self.walks.items()}

        def test(i: int) -> tuple[float, dict[Requirement, float]]:
            deltas = {r: self.delta * shares[r.metric.trend.best_at][i] for r in self.required}
            return self.values[i], deltas

        def nearness(position: int) -> float:
            return self.nearness(*test(position))

        best = max(range(size), key=nearness) if self.walks else _best_position(nearness, size)
        return "\n".join(filter(None, [self.miss(*test(best)), self.coarseness()]))

    def coarseness(self) -> str | None:
        """Say so, if the grid is in use and cannot tell most of the scores apart."""
        scores = np.unique(self.own_limits[0])
        most = np.bincount(np.searchsorted(self.scale, scores)).max()
        if not self.walks or most <= max(len(scores) / 2, FEWEST_TELLING):
            return None
        return (
            "Most of the model's scores lie between two neighbours among the thresholds that were "
            "tested, so a better one may have been passed over. Calibrate the model on the rows of "
            "its fit, as CalibratedClassifierCV does."
        )

    def _means(self, value: float) -> Classification:
        rule, scorer = self.rule._replace(value=float(value)), self.fixed.scorer
        output = scorer.probabilities if rule.on_probability else scorer.binary_scores
        classes, positions = np.asarray(scorer.classes), predicted_positions(rule, output)
        given = Predictions(classes, predictions=classes[positions])
        means = Classification(replace(self.fixed, responses=given), classes[rule.position])
        means.predicted = means.sure = positions
        if not self._is_constant(value):
            means.sure = Cell(*rule.log_odds(), 0, 0, 0.0).sure_labels(*self.limits.T)
        return means

    def _sure_counts(self, value: float) -> tuple[int, int]:
        """The sure rows of each class grow or shrink with the threshold, so these name them."""
        lower, upper = self.sorted_limits
        if self._is_constant(value):
            return (0, len(lower)) if (value <= 0) == self.rule.position else (len(lower), 0)
        low, high = self.rule._replace(value=float(value)).log_odds()
        return int(upper.searchsorted(low)), len(lower) - int(lower.searchsorted(high, "right"))

    def _is_constant(self, value: float) -> bool:
        return self.rule.on_probability and not 0 < value <= 1

    def _beside(self, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Return thresholds that are surely below some scores, and surely above others."""
        # Clear of a cell's margin, so that rows which tie at a knot are sure in later bounds too.
        below, above = lower - 2 * MARGIN, upper + 2 * MARGIN
        if not self.rule.on_probability:
            return np.nextafter(below, -np.inf), np.nextafter(above, np.inf)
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
    merit, low, high = cache(merit), 0, size - 1
    while True:
        positions = np.unique(np.linspace(low, high, _MOST_COMPARED).round().astype(int))
        merits = np.array([merit(position) for position in positions])
        tied = np.flatnonzero(merits == merits.max())
        best = tied[len(tied) // 2]
        if high - low < _MOST_COMPARED:
            return int(positions[best])
        low, high = positions[max(best - 1, 0)], positions[min(best + 1, len(positions) - 1)]
