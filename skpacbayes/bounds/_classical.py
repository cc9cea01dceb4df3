"""The earlier bounds that the paper recalls: for a loss in [0, 1], and for a sub-gamma loss."""

import math

from .._checks import check_count, check_number, check_size, complexity
from ._rounding import ROUNDING


def kl_inverse(*, empirical_risk: float, budget: float) -> float:
    """Invert the KL divergence between two Bernoulli laws, from above.

    With kl(q‖p) = q log(q/p) + (1 − q) log((1 − q)/(1 − p)), this is the largest p in [q, 1]
    for which kl(q‖p) ≤ ``budget`` nats, rounded up. ``empirical_risk`` is q, in [0, 1].

    Examples
    --------
    >>> round(kl_inverse(empirical_risk=0.1, budget=0.02), 4)
    0.1704
    """
    q = check_number("empirical_risk", empirical_risk, 0, 1, closed="both")
    budget = check_number("budget", budget, 0, closed="both")
    if budget == 0:
        return q
    if q > 0:
        # Raising q can only raise p, and keeps p/q from overflowing.
        q = max(q, 1e-300)

    def surely_exceeds(p: float) -> bool:
        fall = q * math.log1p((p - q) / q) if q else 0.0
        # The second logarithm takes whichever form keeps its relative error small.
        step = (p - q) / (1 - q)
        rise = -(1 - q) * (math.log1p(-step) if step < 0.5 else math.log((1 - p) / (1 - q)))
        return rise - fall - ROUNDING * (rise + fall) > budget

    # Bisection, unlike a general root finder, ends on a known side of the root.
    low, high = q, 1.0
    while low < (middle := (low + high) / 2) < high:
        low, high = (low, middle) if surely_exceeds(middle) else (middle, high)
    return high


def seeger_bound(*, empirical_risk: float, kl: float, n_samples: int, delta: float = 0.05) -> float:
    """Bound the Gibbs risk of a loss in [0, 1] by Seeger's inequality.

    This is Theorem 2.1 with D = kl and α = 1, and Maurer's bound 2√m on the moment. Fix a prior
    P before seeing the m rows. With probability at least 1 − δ, for every posterior Q at once::

        kl(R_m(Q) ‖ R(Q)) ≤ (KL(Q‖P) + log(2√m/δ)) / m

    The result is the largest R(Q) that this allows, rounded up. ``empirical_risk`` is in [0, 1].

    Examples
    --------
    >>> round(seeger_bound(empirical_risk=0.1, kl=10, n_samples=1000), 4)
    0.1645
    """
    return kl_inverse(empirical_risk=empirical_risk, budget=_budget(kl, n_samples, delta))


def mcallester_bound(
    *, empirical_risk: float, kl: float, n_samples: int, delta: float = 0.05
) -> float:
    """Bound the Gibbs risk of a loss in [0, 1] by McAllester's inequality.

    This is Theorem 2.1 with D(x, y) = 2(x − y)² and α = 1. Under the conditions of
    `seeger_bound`, which is never larger::

        R(Q) ≤ R_m(Q) + √[(KL(Q‖P) + log(2√m/δ)) / (2m)]

    ``empirical_risk`` must be in [0, 1], but the bound is not clipped to 1.

    Examples
    --------
    >>> round(mcallester_bound(empirical_risk=0.1, kl=10, n_samples=1000), 4)
    0.1926
    """
    risk = check_number("empirical_risk", empirical_risk, 0, 1, closed="both")
    return risk + math.sqrt(_budget(kl, n_samples, delta) / 2)


def _budget(kl: float, n_samples: int, delta: float) -> float:
    m = check_count("n_samples", n_samples)
    return (complexity(kl, delta) + math.log(2 * math.sqrt(m))) / m


def sub_gamma_bound(
    *,
    empirical_risk: float,
    kl: float,
    variance: float,
    scale: float,
    n_samples: int,
    delta: float = 0.05,
) -> float:
    """Bound the Gibbs risk of a sub-gamma loss (Theorem C.1).

    Suppose that for **every h and one row z**, and all 0 < λ < 1/c, with c < 1::

        log E_z exp(λ (R(h) − ℓ(h, z))) ≤ λ² s² / (2 (1 − cλ))

    Fix a prior P before seeing the m rows. With probability at least 1 − δ, for every posterior
    Q at once::

        R(Q) ≤ R_m(Q) + (KL(Q‖P) + log(1/δ)) / m + s² / (2 (1 − c))

    The paper prints the condition for the mean of m rows, averaged over the prior. That is not
    enough: the manual has counterexamples.

    ``variance`` is s², and ``scale`` is c, in [0, 1). For a loss in [0, C], s² = C²/4 will do, with
    c = 0. The bound's last term does not shrink with m.

    Examples
    --------
    >>> round(sub_gamma_bound(empirical_risk=0.1, kl=7, variance=0.25, scale=0, n_samples=1000), 4)
    0.235
    """
    risk = check_number("empirical_risk", empirical_risk, 0, closed="both")
    scale = check_number("scale", scale, 0, 1, closed="left")
    spread = check_size("variance", variance) / (2 * (1 - scale))
    return risk + complexity(kl, delta) / check_count("n_samples", n_samples) + spread
