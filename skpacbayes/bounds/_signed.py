"""A bound on a mean of signed terms that needs only their first two moments."""

import math

from .._checks import check_count, check_number, complexity
from ._rounding import ROUNDING

# Stored certificates rest on both. The first is E (y − p)² for calibrated, uniform probabilities.
_USUAL_SQUARE, _BOLDEST = 1 / 6, 0.75


def signed_mean_bound(
    *, mean: float, mean_square: float, n_samples: int, kl: float, delta: float
) -> float:
    """Bound E Z for m i.i.d. terms Z ≤ 1, given the sample's means of Z and of Z².

    For a stake 0 < λ < 1 that m and the level fix, with probability at least 1 − δ·exp(−kl)::

        E Z ≤ [1 − exp(−λ·mean − ψ·mean_square − (kl + log(1/δ))/m)] / λ,   ψ = −log(1 − λ) − λ

    It rises with both. The manual's page "Why the metrics' bounds hold" has the proof.
    """
    cost = complexity(kl, delta) / check_count("n_samples", n_samples)
    mean, mean_square = check_number("mean", mean), check_number("mean_square", mean_square)
    stake = min(_BOLDEST, math.sqrt(2 * cost / _USUAL_SQUARE))
    exponent = stake * mean - (math.log1p(-stake) + stake) * mean_square + cost
    return -math.expm1(-exponent) / stake + 1000 * ROUNDING  # for the sums behind the moments
