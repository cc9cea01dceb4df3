"""Requirements on metrics: judging them by the bounds, and the rows that it takes to show them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeGuard

import numpy as np
from scipy.special import ndtri, rel_entr
from scipy.stats import binom

from .._checks import check_number
from .._core.claims import Claim, Inequality
from .._typing import Array
from .figures import Figure

Requirements: TypeAlias = tuple[tuple[str, float], ...]  # each metric's name, and its level
# Likewise, with the one subgroup that each is about between them. None stands for all the rows.
LocalRequirements: TypeAlias = tuple[tuple[str, Any, float], ...]
REQUIRED_IN_ADVANCE = {
    "required": "The requirements were listed before looking at the certified rows."
}
_MOST_GROWN_ROWS = 10**8  # beyond which an estimate of the rows needed helps nobody
_MOST_ROWS = 10**7  # that `rows_needed` searches
_AT_ONCE = 64  # stretches of sizes, which take about as long as one


def check_level(figure: Figure, claims: Sequence[Claim], level: float) -> None:
    """Refuse a level that the metric cannot take, such as a percentage."""
    worst = figure.worst(claims)
    if figure.is_floor:
        low, high = worst, max(1.0, -worst) if math.isfinite(worst) else 1.0
    else:
        low, high = 0.0, worst
    # A cap may have been read off the rows, so the user could not have known it.
    if figure.cap is None and not low <= level <= high:
        raise ValueError(
            f"{figure.metric} lies in [{low:g}, {high:g}], so it cannot be required to be "
            f"{figure.direction} {level:g}. Write a share as 0.9, and not as 90."
        )


def slack(figure: Figure, value: float | None, level: float) -> float:
    """Return how far a value of a figure's metric lies on the good side of a level."""
    if value is None:
        return -math.inf
    return value - level if figure.is_floor else level - value


def at_least_as_required(figure: Figure, level: float | None) -> Figure:
    """Return the figure with the better of its bound and a level that is known to be met."""
    if level is None or slack(figure, figure.bound, level) >= 0:
        return figure
    return figure._replace(bound=level)


class Verdict(NamedTuple):
    """A requirement is met if every bound that it is about meets it, and fails if any one does."""

    level: float
    figures: list[Figure]
    n_unmet: int
    figure: Figure  # the one that is furthest from being shown, or else the nearest to failing
    other_end: Figure | None  # of that one, if it has any
    is_local: bool  # whether it names a subgroup, or all the rows together

    @classmethod
    def of(
        cls, own: list[Figure], level: float, ends: Mapping[Any, Figure], *, is_local: bool = False
    ) -> "Verdict":
        def distance(figure: Figure) -> tuple[int, float]:
            room, short = slack(figure, figure.estimate, level), -slack(figure, figure.bound, level)
            if short <= 0:
                return 0, short
            if shows_failure(end := ends.get(figure[:3]), level):
                return 4, slack(end, end.bound, level)
            if figure.estimate is None:
                return 2, 0.0
            return (1, short / room) if room > 0 else (3, -room)

        n_unmet = sum(not slack(figure, figure.bound, level) >= 0 for figure in own)
        worst = max(own, key=distance)
        return cls(level, own, n_unmet, worst, ends.get(worst[:3]), is_local)

    @property
    def is_met(self) -> bool:
        return not self.n_unmet

    @property
    def fails(self) -> bool:
        return not self.is_met and shows_failure(self.other_end, self.level)


def shows_failure(other_end: Figure | None, level: float) -> TypeGuard[Figure]:
    """Say whether even a metric's optimistic end misses a level."""
    return other_end is not None and slack(other_end, other_end.bound, level) > 0


def growth_needed(
    figure: Figure, claims: Sequence[Claim], level: float, delta: float
) -> float | None:
    """Estimate by what factor the rows must grow for a bound to meet a level, if any would do.

    It supposes that further rows repeat these, and that the model and its charges stay the same.
    """
    own = [claims[i] for i in figure.claims]
    size = max(1, *(claim.n_samples for claim in own))
    factor, before = 1, slack(figure, figure.bound, level)
    while (factor := 2 * factor) * size <= _MOST_GROWN_ROWS:
        grown = [claim.each_part(partial(_repeated, factor=factor)) for claim in own]
        try:
            bound = figure.bound_at(grown, [claim.evaluate(delta) for claim in grown], delta)
        except (ValueError, TypeError, LookupError, ArithmeticError, RuntimeError):
            return None  # terms that are tied to the number of rows, or damaged
        after = slack(figure, bound, level)
        if after >= 0:
            # Between two sizes, a bound is nearly linear in one over the root of the size.
            back = after / (after - before) if after > before else 0.0
            return factor / (1 + back * (math.sqrt(2) - 1)) ** 2
        before = after
    return None


def _repeated(part: Inequality, factor: int) -> Inequality:
    terms = dict(part.terms)
    if "n_errors" in terms:
        terms["n_errors"] *= factor
    for name in [name for name in terms if name.endswith("counts")]:
        terms[name] = tuple(factor * count for count in terms[name])
    return replace(part, n_samples=factor * part.n_samples, terms=tuple(terms.items()))


def rows_needed(
    expected: float, required: float, *, delta: float = 0.05, power: float = 0.8
) -> int:
    """Estimate how many rows it takes to certify a rate, such as recall, at a required level.

    That is the least number from which on the exact binomial chance of success is ``power`` or
    more. It counts the certified rows that the rate is about, such as the positives for recall.
    It is only as good as ``expected``, so it is no guarantee. It stops at ten million rows.

    Parameters
    ----------
    expected : float
        What you believe the rate to be, from 0 to 1.
    required : float
        The level to be shown: a floor if it is below ``expected``, or else a ceiling.
    delta : float, default=0.05
        The share of δ that this one bound gets. Divide by the number of bounds that share δ.
    power : float, default=0.8
        The chance that the study shows the requirement, if the rate is as expected.

    See Also
    --------
    certify_metrics : Judges requirements, once there are rows.

    Examples
    --------
    >>> from skpacbayes import rows_needed
    >>> rows_needed(0.95, 0.9)
    203
    """
    expected = check_number("expected", expected, 0, 1, closed="both")
    required = check_number("required", required, 0, 1)
    delta, power = check_number("delta", delta, 0, 1), check_number("power", power, 0, 1)
    rate, limit = (expected, required) if expected < required else (1 - expected, 1 - required)
    spread = max(1.0, -ndtri(delta)) * math.sqrt(limit * (1 - limit))
    spread += max(0.0, ndtri(power)) * math.sqrt(rate * (1 - rate))
    if spread >= (limit - rate) * math.sqrt(_MOST_ROWS):
        raise ValueError(
            f"expected={expected:g} is too close to required={required:g}: it would take over "
            f"{_MOST_ROWS:,} rows. A requirement can be shown only if the rate has room to spare."
        )
    # The power rises in a saw-tooth, so the answer follows the last size that falls short.
    size, stride = _surely_enough(rate, limit, delta, power), 1
    while size and stride:
        # No size in a stretch allows fewer errors than its first, or has more rows than its last.
        lasts = np.arange(size, max(0, size - _AT_ONCE * stride), -stride)
        firsts = np.maximum(1, lasts - stride + 1)
        suffice = binom.cdf(_most_errors(firsts, limit, delta), lasts, rate) >= power
        if suffice.all():
            size, stride = int(firsts[-1]) - 1, 2 * stride
        else:
            size, stride = int(lasts[suffice.argmin()]), stride // 2
    return size + 1


def _most_errors(size: Array, limit: float, delta: float) -> Array:
    """Return the most errors with which so many rows show a rate below the limit, or else −1."""
    errors = binom.ppf(delta, size, limit)
    return np.asarray(errors - (binom.cdf(errors, size, limit) > delta))


def _surely_enough(rate: float, limit: float, delta: float, power: float) -> int:
    """Return a size from which on the power is reached, by Chernoff's bound at a cut between."""

    def size(cut: float) -> float:
        to_limit, to_rate = (rel_entr(cut, p) + rel_entr(1 - cut, 1 - p) for p in (limit, rate))
        return float(max(-math.log(delta) / to_limit, -math.log1p(-power) / to_rate))

    return math.ceil(min(map(size, np.linspace(rate, limit, 12)[1:-1])))
