"""The exact binomial tail, for one classifier."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln

from .._checks import check_count, complexity

_EPS = float(np.finfo(float).eps)


def binomial_tail_bound(
    *, n_errors: int, n_samples: int, kl: float = 0.0, delta: float = 0.05
) -> float:
    """Bound one classifier's error rate by the Clopper–Pearson upper limit.

    Give each classifier h of a countable set a mass p(h) before seeing the m rows, with
    Σ p(h) ≤ 1. With probability at least 1 − δ, for every h at once::

        R(h) ≤ sup {r : P(Binomial(m, r) ≤ errors of h) ≥ δ p(h)}

    The tail is summed in log space, so the level may be far below the smallest float. The
    result is rounded up, and is never below the empirical error rate.

    ``n_errors`` counts the errors of h. ``kl`` is log(1/p(h)), the KL divergence of a point mass,
    and is 0 for a hold-out set. The bound is in (0, 1]. The manual's theory page has the proof.

    Examples
    --------
    >>> round(binomial_tail_bound(n_errors=7, n_samples=228), 4)
    0.0569
    """
    n = check_count("n_samples", n_samples)
    k = check_count("n_errors", n_errors, 0)
    if k > n:
        raise ValueError(f"n_errors must be at most n_samples = {n}; got {k}.")
    nats = complexity(kl, delta)
    if k == n or math.isinf(nats):
        return 1.0
    # Lowering the level by more than the sum's rounding error can only raise the limit.
    nats += 16 * _EPS * (math.lgamma(n + 1) + nats)

    first = max(0, k - 50 - int(12 * math.sqrt(k)))
    counts = np.arange(first, k + 1, dtype=float)
    log_choose = math.lgamma(n + 1) - gammaln(counts + 1) - gammaln(n - counts + 1)
    # For r ≥ k/n the terms grow with the count, so the first one kept bounds each one left out.
    log_choose[0] += math.log(first + 1)

    def excess(risk: float) -> float:
        terms = log_choose + counts * math.log(risk) + (n - counts) * math.log1p(-risk)
        top = terms.max()
        return float(top + math.log(np.exp(terms - top).sum()) + nats)

    return largest_risk(excess, k / n, 1 - _EPS)


def largest_risk(excess: Callable[[float], float], low: float, high: float) -> float:
    """Return where a falling ``excess`` reaches 0, rounded up, or 1 if that is beyond ``high``."""
    low = max(low, 1e-300)
    if low >= high or excess(high) > 0:
        return 1.0
    if excess(low) <= 0:
        return low
    root = brentq(excess, low, high, xtol=1e-300, rtol=1e-13, maxiter=1200)
    return min(1.0, float(root) * (1 + 4e-13))
