"""The bound behind ``bound="tight"``, whose exponential moment is exactly 1."""

import math

from .._checks import check_count, check_number, complexity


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
