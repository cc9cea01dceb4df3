"""From bounds on some mean losses, to the pessimistic end of a metric.

Each formula only gets worse as any of those bounds rises. Stored certificates refer to the names,
so none may be removed or change its meaning.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import TypeAlias

import numpy as np

from .._core.claims import Claim

Numbers: TypeAlias = Sequence[float]


def _f1(*errors: float) -> float:
    """F1 is 2J / (1 + J), for the Jaccard index J = 1 − error."""
    return fmean(2 * (1 - error) / (2 - error) for error in errors)


def _one_minus(*errors: float) -> float:
    return 1 - fmean(errors)


def _r2(squared_error: float, shortfall: float, ceiling: float) -> float:
    """The variance is at least the ceiling of the pairs' terms, less their mean shortfall."""
    return 1 - squared_error / (ceiling - shortfall) if shortfall < ceiling else -math.inf


def _precision_from_rates(missed: float, false_alarms: float, negatives: float) -> float:
    hits = (1 - negatives) * (1 - missed)
    return hits and hits / (hits + negatives * false_alarms)


def _f1_from_rates(missed: float, false_alarms: float, negatives: float) -> float:
    hits = (1 - negatives) * (1 - missed)
    return hits and 2 * hits / (hits + 1 - negatives + negatives * false_alarms)


def _gain(bounds: Numbers, ceilings: Numbers) -> float:
    """Each difference of losses was shifted by half its ceiling."""
    return fmean(top / 2 - bound for bound, top in zip(bounds, ceilings, strict=True))


def _least_gain(
    score: Callable[[float], float], change: float, low: float, high: float, top: float
) -> float:
    """Return the least gain, if a mean loss is at most ``change`` above one from low to high.

    The score is convex or concave, so the gain is monotone between the points that are tried.
    """
    rivals = (min(max(each, low), high) for each in (low, high, -change, top - change))
    return min(score(min(max(each + change, 0), top)) - score(each) for each in rivals)


def _gain_in_root(bounds: Numbers, ceilings: Numbers) -> float:
    (shifted, high, mirrored), top = bounds, ceilings[1]
    return _least_gain(lambda each: -math.sqrt(each), shifted - top, top - mirrored, high, top)


def _gain_in_rates(score: Callable[[float], float], bounds: Numbers, ceilings: Numbers) -> float:
    """For rates e and e′, where a share π of the rows count for e::

    π (e − e′) = (1 − e′) · (more failures) + e′ · (fewer successes)
    """
    gains = []
    shifted = np.subtract(bounds, np.subtract(ceilings, 1)).reshape(-1, 6).tolist()
    for failures, successes, high, mirrored, counted, uncounted in shifted:
        low = 1 - mirrored
        excess = max((1 - rate) * failures + rate * successes for rate in (low, high))
        share = 1 - uncounted if excess >= 0 else counted
        change = max(-1.0, excess / share) if excess < share else 1.0
        gains.append(_least_gain(score, change, low, high, 1.0))
    return fmean(gains)


def _across(
    comparison: str, formula: str, n_subgroups: int, bounds: Numbers, ceilings: Numbers
) -> float:
    """Each subgroup has the bounds of some means, and then those of their mirror images."""
    (worst, mirrored), (tops, _) = (
        np.reshape(each, (n_subgroups, 2, -1)).swapaxes(0, 1) for each in (bounds, ceilings)
    )
    ends = [[FORMULAS[formula](*row) for row in each.tolist()] for each in (worst, tops - mirrored)]
    low, high = np.array(ends if formula in _FLOORS else ends[::-1])
    apart = ~np.eye(n_subgroups, dtype=bool)
    if comparison == GAP:
        return max(0.0, float(np.subtract.outer(high, low)[apart].max()))
    return min(1.0, float(np.divide.outer(low, np.maximum(high, 1e-300))[apart].min()))


def across(comparison: str, formula: str) -> str:
    """Return the name of the formula of a metric's gap, or of its ratio."""
    return f"{comparison} of {formula}"


ONE_MINUS, F1, ROOT = "one minus the mean", "f1 from jaccard", "square root"
# The mean squared error's bound and the variance's need not both lie beyond their estimates.
WITHIN_ESTIMATE = "r2, at most its estimate"
DRAWN = "one minus the mean, at most its estimate"
GAIN, GAP, RATIO = "gain", "gap", "ratio"
GAIN_IN_ROOT, GAIN_IN_RATES, GAIN_IN_F1 = "gain in the root", "gain in rates", "gain in f1"

_FLOORS: dict[str, Callable[..., float]] = {
    ONE_MINUS: _one_minus,
    DRAWN: _one_minus,
    F1: _f1,
    "r2": _r2,
    WITHIN_ESTIMATE: _r2,
    "precision from rates": _precision_from_rates,
    "f1 from rates": _f1_from_rates,
}
FORMULAS: dict[str, Callable[..., float]] = {**_FLOORS, "itself": float, ROOT: math.sqrt}
_GAINS: dict[str, Callable[[Numbers, Numbers], float]] = {
    GAIN: _gain,
    GAIN_IN_ROOT: _gain_in_root,
    GAIN_IN_RATES: partial(_gain_in_rates, _one_minus),
    GAIN_IN_F1: partial(_gain_in_rates, _f1),
}
_ACROSS = {
    across(comparison, formula): (comparison, formula)
    for comparison in (GAP, RATIO)
    for formula in (ONE_MINUS, F1, "itself", ROOT)
}
FLOORS = {*_FLOORS, *_GAINS, *(name for name in _ACROSS if _ACROSS[name][0] == RATIO)}
FORMULA_NAMES = {*FORMULAS, *_GAINS, *_ACROSS}


def combine(
    formula: str,
    claims: Sequence[Claim],
    bounds: Numbers,
    estimate: float | None = None,
    n_subgroups: int = 0,
) -> float:
    """Return a metric's bound, given each of its claims evaluated."""
    ceilings = [claim.ceiling for claim in claims]
    if formula in _ACROSS:
        floor = _across(*_ACROSS[formula], n_subgroups, bounds, ceilings)
        if formula not in FLOORS:
            return max(floor, estimate or 0.0)
    elif formula in _GAINS:
        floor = _GAINS[formula](bounds, ceilings)
    elif formula in ("r2", WITHIN_ESTIMATE):
        floor = FORMULAS[formula](*bounds, ceilings[-1])
    elif formula == DRAWN:
        floor = _one_minus(*bounds)
    else:
        return FORMULAS[formula](*bounds)
    return floor if estimate is None or formula == "r2" else min(floor, estimate)
