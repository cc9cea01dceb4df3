"""Bounds at one rate that is fixed in advance, whose exponential moment is at most 1."""

import math

from .._checks import check_count, check_number, complexity
from ._rounding import ROUNDING

# Stored signed means rest on both. The first is E (y − p)² for calibrated, uniform probabilities.
_USUAL_SQUARE, _BOLDEST = 1 / 6, 0.75


def tight_bound(
    *, empirical_log_loss: float, rate: float, kl: float, n_samples: int, delta: float = 0.05
) -> float:
    """Bound the Gibbs risk of a bounded loss, with no slack in the exponential moment.

    Let the loss lie in [0, K], and fix a prior P and a rate 0 < η < 1/K before seeing the m
    rows. With probability at least 1 − δ, for every posterior Q at once::

        R(Q) ≤ [1 − exp(−L − (KL(Q‖P) + log(1/δ)) / m)] / η,    L = (1/m) Σ E_Q[−log(1 − η ℓᵢ)]

    For the 0-1 loss, L = −log(1 − η) × the empirical risk, and this is Catoni's bound. The
    manual's theory page has the proof.

    ``empirical_log_loss`` is L, or an upper bound on it. ``rate`` is η, and the caller must ensure
    that η K < 1. The bound is at most 1/η, and is not clipped to K.

    Examples
    --------
    >>> round(tight_bound(empirical_log_loss=0.05, rate=0.4, kl=10, n_samples=1000), 4)
    0.1526
    """
    log_loss = check_number("empirical_log_loss", empirical_log_loss, 0, closed="both")
    rate = check_number("rate", rate, 0)
    n_samples = check_count("n_samples", n_samples)
    return -math.expm1(-log_loss - complexity(kl, delta) / n_samples) / rate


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
