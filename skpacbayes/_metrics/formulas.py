"""From bounds on some mean losses, to the pessimistic end of a metric.

Each formula only gets worse as any of those bounds rises. Stored certificates refer to the names,
so none may be removed or change its meaning.
"""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

from .._core.claims import Claim


def _f1(error: float) -> float:
    """F1 is 2J / (1 + J), for the Jaccard index J = 1 − error."""
    return 2 * (1 - error) / (2 - error)


def _r2(squared_error: float, shortfall: float, ceiling: float) -> float:
    """The variance is at least the ceiling of the pairs' terms, less their mean shortfall."""
    return 1 - squared_error / (ceiling - shortfall) if shortfall < ceiling else -math.inf


def _precision_from_rates(missed: float, false_alarms: float, negatives: float) -> float:
    hits = (1 - negatives) * (1 - missed)
    return hits and hits / (hits + negatives * false_alarms)


def _f1_from_rates(missed: float, false_alarms: float, negatives: float) -> float:
    hits = (1 - negatives) * (1 - missed)
    return hits and 2 * hits / (hits + 1 - negatives + negatives * false_alarms)


ONE_MINUS = "one minus the mean"
# The mean squared error's bound and the variance's need not both lie beyond their estimates.
WITHIN_ESTIMATE = "r2, at most its estimate"

FLOORS: dict[str, Callable[..., float]] = {
    ONE_MINUS: lambda *errors: 1 - fmean(errors),
    "f1 from jaccard": _f1,
    "r2": _r2,
    WITHIN_ESTIMATE: _r2,
    "precision from rates": _precision_from_rates,
    "f1 from rates": _f1_from_rates,
}
CEILINGS: dict[str, Callable[..., float]] = {"itself": float, "square root": math.sqrt}
FORMULAS = FLOORS | CEILINGS


def combine(
    formula: str, claims: Sequence[Claim], bounds: Sequence[float], estimate: float | None = None
) -> float:
    """Return a metric's bound, given each of its claims evaluated."""
    if formula not in ("r2", WITHIN_ESTIMATE):
        return FORMULAS[formula](*bounds)
    floor = FORMULAS[formula](*bounds, claims[-1].ceiling)
    return floor if estimate is None or formula == "r2" else min(floor, estimate)
