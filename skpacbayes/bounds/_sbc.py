"""The bounds for a loss that obeys SBC(K), that is 0 ≤ ℓ(h, z) ≤ K(h)."""

import math

from .._checks import check_count, check_number, check_pair, check_size, complexity
from ._rounding import in_moment_units, times_power


def log_gap_moment(*, max_loss: float, n_samples: int, alpha: float) -> float:
    """Bound the exponential moment of one predictor's generalisation gap (Theorem 3.2).

    For a fixed h whose loss lies in [0, K(h)], over samples of m i.i.d. rows::

        log E exp(m^α (R(h) − R_m(h))) ≤ K(h)² / (2 m^(1−2α))

    ``max_loss`` is K(h), and the result is the right-hand side. For a constant K it is the
    ``log_moment`` of `sbc_bound`.

    Examples
    --------
    >>> round(log_gap_moment(max_loss=3, n_samples=1000, alpha=0.5), 4)
    4.5
    """
    scaled = in_moment_units(n_samples, alpha, check_size("max_loss", max_loss))
    return scaled * scaled / 2


def log_squared_gap_moment(*, max_loss: float, n_samples: int, alpha: float) -> float:
    """Bound the exponential moment of one predictor's squared gap (Theorem D.1).

    For a fixed h whose loss lies in [0, K], over samples of m i.i.d. rows::

        E exp(m^α (R(h) − R_m(h))²) ≤ 1 + 2 [exp(m^α K² − m/2) − 1] / (1 − m^(1−α)/(2K²))

    Where m^α K² = m/2, the right-hand side is its limit 1 + m. ``max_loss`` is K, and the result is
    the logarithm of the right-hand side.

    Examples
    --------
    >>> round(log_squared_gap_moment(max_loss=1, n_samples=100, alpha=0.5), 4)
    0.4055
    """
    max_loss = check_size("max_loss", max_loss)
    m = check_count("n_samples", n_samples)
    reach = times_power(m, check_number("alpha", alpha), max_loss, max_loss)
    if math.isinf(reach):
        return math.inf
    # The right-hand side is 1 + 2·reach·(eˣ − 1)/x at x = reach − m/2; eˣ is factored out.
    lead, distance = max(reach - m / 2, 0.0), max(abs(reach - m / 2), 1e-300)
    return lead + math.log1p(math.expm1(-lead) - 2 * (reach * (math.expm1(-distance) / distance)))


def sbc_bound(
    *,
    empirical_risk: float,
    kl: float,
    log_moment: float,
    n_samples: int,
    alpha: float,
    delta: float = 0.05,
) -> float:
    """Bound the Gibbs risk of a loss that obeys SBC(K) (Theorem 3.3).

    Let the loss of each h lie in [0, K(h)], and fix a prior P and α before seeing the m rows.
    With probability at least 1 − δ, for every posterior Q at once::

        R(Q) ≤ R_m(Q) + (KL(Q‖P) + log(1/δ) + log ξ) / m^α,    ξ = E_P exp(K(h)² / (2 m^(1−2α)))

    ``log_moment`` is an upper bound on log ξ for the same m and α, from `linear_log_moment` or
    `gaussian_log_moment`. It may be ``inf``, and then so is the bound.

    Examples
    --------
    >>> round(sbc_bound(empirical_risk=0.2, kl=5, log_moment=7.3, n_samples=1000, alpha=0.5), 4)
    0.6837
    """
    risk = check_number("empirical_risk", empirical_risk, 0, closed="both")
    nats = complexity(kl, delta) + check_number("log_moment", log_moment, 0, closed="both")
    m = check_count("n_samples", n_samples)
    return risk + times_power(m, -check_number("alpha", alpha), nats)


def split_sbc_bound(
    *,
    empirical_risk: float,
    kl: tuple[float, float],
    log_moment: tuple[float, float],
    n_samples: tuple[int, int],
    alpha: tuple[float, float],
    delta: float = 0.05,
) -> float:
    """Join Theorem 3.3 on two halves of the rows, each against a prior learnt on the other.

    Split the m rows into halves of m₁ and m₂ without looking at them. The prior Pᵢ and αᵢ may
    depend on the other half, but not on half i. With probability at least 1 − δ, for every
    posterior Q at once::

        R(Q) ≤ R_m(Q) + Σᵢ (mᵢ/m) (KL(Q‖Pᵢ) + log(2/δ) + log ξᵢ) / mᵢ^αᵢ

    ``empirical_risk`` is over all m rows. ``kl``, ``n_samples``, ``alpha`` and ``log_moment`` are
    pairs, with an item for each half. The last holds upper bounds on log ξᵢ, the moment of
    `sbc_bound` for Pᵢ, mᵢ and αᵢ. If either is ``inf``, so is the bound.

    Examples
    --------
    >>> bound = split_sbc_bound(
    ...     empirical_risk=0.1, kl=(1, 2), log_moment=(3, 4), n_samples=(400, 900), alpha=(0.5, 0.5)
    ... )
    >>> round(bound, 4)
    0.4419
    """
    risk = check_number("empirical_risk", empirical_risk, 0, closed="both")
    level = check_number("delta", delta, 0, 1) / 2
    sizes = [check_count("n_samples", size) for size in check_pair("n_samples", n_samples)]
    kl, log_moment = check_pair("kl", kl), check_pair("log_moment", log_moment)
    halves = zip(sizes, kl, log_moment, check_pair("alpha", alpha), strict=True)
    gaps = (
        m * sbc_bound(empirical_risk=0, kl=nats, log_moment=xi, n_samples=m, alpha=a, delta=level)
        for m, nats, xi, a in halves
    )
    return risk + sum(gaps) / sum(sizes)
