"""From bounds on some mean losses, to the pessimistic end of a metric.

Each formula only gets worse as any of those bounds rises. Stored certificates refer to the names,
so none may be removed or change its meaning.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import permutations, product
from statistics import fmean
from typing import TypeAlias

import numpy as np

from .._core.claims import Claim, largest_total, pair_bounds
from .._typing import Array

Numbers: TypeAlias = Sequence[float]
Formula: TypeAlias = Callable[..., float]  # of one or more mean losses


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


def _least_gain(score: Formula, change: float, low: float, high: float, top: float) -> float:
    """Return the least gain, if a mean loss is at most ``change`` above one from low to high.

    The score is convex or concave, so the gain is monotone between the points that are tried.
    """
    rivals = (min(max(each, low), high) for each in (low, high, -change, top - change))
    return min(score(min(max(each + change, 0), top)) - score(each) for each in rivals)


def _gain_in_root(bounds: Numbers, ceilings: Numbers) -> float:
    (shifted, high, mirrored), top = bounds, ceilings[1]
    return _least_gain(lambda each: -math.sqrt(each), shifted - top, top - mirrored, high, top)


def _gain_in_rates(score: Formula, bounds: Numbers, ceilings: Numbers) -> float:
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
    name: str, n_subgroups: int, claims: Sequence[Claim], bounds: Numbers, delta: float | None
) -> float:
    """Each subgroup has the bounds of some means, and then those of their mirror images."""
    comparison, base = _ACROSS[name.removeprefix(_AT_BEST)]
    formulas = (ONE_MINUS, "itself") if base == ODDS else (base,)
    places: Array = np.arange(len(claims)).reshape(n_subgroups, 2, len(formulas), -1)
    apart, found = ~np.eye(n_subgroups, dtype=bool), []
    for i, formula in enumerate(formulas):
        score, own, mirrors = FORMULAS[formula], places[:, 0, i], places[:, 1, i]
        if delta is None:
            worst = [score(*(bounds[j] for j in row)) for row in own]
            best = [score(*(claims[j].ceiling - bounds[j] for j in row)) for row in mirrors]
            pairs = np.array(np.meshgrid(worst, best))[:, apart]
        else:
            ends = [
                (score(one), score(claims[b].ceiling - other))
                for (a, _), (_, b) in permutations(zip(own.flat, mirrors.flat, strict=True), 2)
                for one, other in pair_bounds(claims[a], claims[b], delta)
            ]
            pairs = np.array(ends).T
        found.append(pairs if (formula in _FLOORS) != name.startswith(_AT_BEST) else pairs[::-1])
    low, high = np.hstack(found)
    if comparison == GAP:
        return max(0.0, float((high - low).max()))
    return min(1.0, float((low / np.maximum(high, 1e-300)).min()))


def at_best(formula: str) -> str:
    """Return the name of the formula of a metric's other end, from its means' mirror images."""
    return _AT_BEST + formula


def gain_in(formula: str, *, of_ratios: bool) -> str:
    """Return the name of the formula of a metric's gain."""
    if of_ratios:
        return GAIN_IN_F1 if formula == F1 else GAIN_IN_RATES
    return GAIN_IN_ROOT if formula == ROOT else GAIN


def across(comparison: str, formula: str) -> str:
    """Return the name of the formula of a metric's gap, or of its ratio."""
    return f"{comparison} of {formula}"


ONE_MINUS, F1, ROOT = "one minus the mean", "f1 from jaccard", "square root"
# The mean squared error's bound and the variance's need not both lie beyond their estimates.
WITHIN_ESTIMATE = "r2, at most its estimate"
DRAWN = "one minus the mean, at most its estimate"
GINI, OR_ESTIMATE = "gini, at most its estimate", "itself, at least its estimate"
ODDS = "recall and of false alarms"  # the worse of two gaps, or of two ratios
_AT_BEST = "at best, "
GAIN, GAP, RATIO = "gain", "gap", "ratio"
GAIN_IN_ROOT, GAIN_IN_RATES, GAIN_IN_F1 = "gain in the root", "gain in rates", "gain in f1"

_FLOORS: dict[str, Formula] = {
    ONE_MINUS: _one_minus,
    DRAWN: _one_minus,
    GINI: lambda misranked: 1 - 2 * misranked,
    F1: _f1,
    "r2": _r2,
    WITHIN_ESTIMATE: _r2,
    "precision from rates": _precision_from_rates,
    "f1 from rates": _f1_from_rates,
}
FORMULAS: dict[str, Formula] = {**_FLOORS, "itself": float, OR_ESTIMATE: float, ROOT: math.sqrt}
_GAINS: dict[str, Callable[[Numbers, Numbers], float]] = {
    GAIN: _gain,
    GAIN_IN_ROOT: _gain_in_root,
    GAIN_IN_RATES: partial(_gain_in_rates, _one_minus),
    GAIN_IN_F1: partial(_gain_in_rates, _f1),
}
_ACROSS = {
    across(comparison, formula): (comparison, formula)
    for comparison, formula in product((GAP, RATIO), (ONE_MINUS, F1, "itself", ROOT, ODDS))
}
_TWO_ENDED = {ONE_MINUS, GINI, F1, "itself", OR_ESTIMATE, ROOT, GAIN, *_ACROSS}
FLOORS = {*_FLOORS, *_GAINS, *(name for name in _ACROSS if _ACROSS[name][0] == RATIO)}
FLOORS |= set(map(at_best, _TWO_ENDED - FLOORS))
FORMULA_NAMES = {*FORMULAS, *_GAINS, *_ACROSS, *map(at_best, _TWO_ENDED)}


def combine(
    formula: str,
    claims: Sequence[Claim],
    bounds: Numbers,
    estimate: float | None = None,
    n_subgroups: int = 0,
    joint_delta: float | None = None,
) -> float:
    """Return a metric's bound, given each of its claims evaluated.

    With ``joint_delta``, the claims are about independent samples, and make one test at that level.
    """
    ceilings, plain = [claim.ceiling for claim in claims], formula.removeprefix(_AT_BEST)
    if plain != formula and plain not in _ACROSS:
        bounds = [top - bound for top, bound in zip(ceilings, bounds, strict=True)]
    if plain in _ACROSS:
        bound = _across(formula, n_subgroups, claims, bounds, joint_delta)
    elif joint_delta is not None:
        return 1 - largest_total(claims, joint_delta) / len(claims)
    elif plain in _GAINS:
        bound = _GAINS[plain](bounds, ceilings)
    elif plain in ("r2", WITHIN_ESTIMATE):
        bound = FORMULAS[plain](*bounds, ceilings[-1])
    else:
        bound = FORMULAS[plain](*bounds)
    is_cut = formula not in FORMULAS or formula in (WITHIN_ESTIMATE, DRAWN, GINI, OR_ESTIMATE)
    if estimate is None or not is_cut:
        return bound
    return min(bound, estimate) if formula in FLOORS else max(bound, estimate)
