"""How many rows a study needs, before there are any."""

import math

import numpy as np
from scipy.special import ndtri, rel_entr
from scipy.stats import binom

from .._checks import check_number
from .._typing import Array

_MOST_ROWS = 10**7
_AT_ONCE = 64  # stretches of sizes, which take about as long as one


def rows_needed(
    expected: float, required: float, *, delta: float = 0.05, power: float = 0.8
) -> int:
    """Estimate how many rows it takes to certify a rate, such as recall, at a required level.

    It is an estimate for planning, and no guarantee: it is only as good as ``expected``. The
    chance of success is exact, from the binomial distribution. It stops at ten million rows.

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

    Returns
    -------
    int
        The least number of rows at which, and at every larger number, the chance is at least
        ``power``. These are the certified rows that the rate is about: the positives for recall,
        the negatives for specificity, and the rows predicted positive for precision.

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
