"""Appendix A: the case of a constant K."""

import math

from .._checks import check_count, check_number, check_pair, complexity
from ._sbc import log_gap_moment, sbc_bound, split_sbc_bound


def bounded_loss_bound(
    *,
    empirical_risk: float,
    kl: float,
    n_samples: int,
    alpha: float,
    max_loss: float = 1.0,
    delta: float = 0.05,
) -> float:
    """Bound the Gibbs risk of a loss in [0, C] (Proposition A.1).

    Fix a prior P and α before seeing the m rows. With probability at least 1 − δ, for every
    posterior Q at once::

        R(Q) ≤ R_m(Q) + (KL(Q‖P) + log(1/δ)) / m^α + C² / (2 m^(1−α))

    ``max_loss`` is C. ``empirical_risk`` must be in [0, C], but the bound is not clipped to C.

    Examples
    --------
    >>> round(bounded_loss_bound(empirical_risk=0.1, kl=10, n_samples=1000, alpha=0.5), 4)
    0.5268
    """
    risk = _check_risk(empirical_risk, max_loss)
    xi = log_gap_moment(max_loss=max_loss, n_samples=n_samples, alpha=alpha)
    return sbc_bound(
        empirical_risk=risk, kl=kl, log_moment=xi, n_samples=n_samples, alpha=alpha, delta=delta
    )


def split_bounded_loss_bound(
    *,
    empirical_risk: float,
    kl: tuple[float, float],
    n_samples: tuple[int, int],
    alpha: tuple[float, float],
    max_loss: float = 1.0,
    delta: float = 0.05,
) -> float:
    """Bound the Gibbs risk of a loss in [0, C] with two informed priors (Proposition A.2).

    Split the m rows into halves of m₁ and m₂ without looking at them. The prior Pᵢ and αᵢ may
    depend on the other half, but not on half i. With probability at least 1 − δ, for every
    posterior Q at once::

        R(Q) ≤ R_m(Q) + Σᵢ (mᵢ/m) [(KL(Q‖Pᵢ) + log(2/δ)) / mᵢ^αᵢ + C² / (2 mᵢ^(1−αᵢ))]

    The paper states the case m₁ = m₂. ``max_loss`` is C. ``empirical_risk`` is over all m rows and
    must be in [0, C], but the bound is not clipped to C. ``kl``, ``n_samples`` and ``alpha`` are
    pairs, with an item for each half.

    Examples
    --------
    >>> bound = split_bounded_loss_bound(
    ...     empirical_risk=0.1, kl=(1, 2), n_samples=(500, 500), alpha=(0.5, 0.5)
    ... )
    >>> round(bound, 4)
    0.3544
    """
    risk = _check_risk(empirical_risk, max_loss)
    sizes, alphas = check_pair("n_samples", n_samples), check_pair("alpha", alpha)
    first, second = (
        log_gap_moment(max_loss=max_loss, n_samples=m, alpha=a)
        for m, a in zip(sizes, alphas, strict=True)
    )
    xi = first, second
    return split_sbc_bound(
        empirical_risk=risk, kl=kl, log_moment=xi, n_samples=sizes, alpha=alphas, delta=delta
    )


def optimal_alpha(
    *, kl: float, n_samples: int, max_loss: float = 1.0, delta: float = 0.05
) -> float:
    """Return the α at which Proposition A.1 is smallest (Lemma A.1).

    ::

        α₀ = 1/2 + log(2 (KL + log(1/δ)) / C²) / (2 log m)

    Proposition A.1 needs α to be fixed in advance. If ``kl`` comes from a fitted posterior,
    `bounded_loss_bound` at α₀ is **not a certificate**: choose α from a grid, and charge for it.

    ``max_loss`` is C, and ``kl`` must be finite. m is at least 2: for m = 1 every α gives the same
    bound.

    Examples
    --------
    >>> round(optimal_alpha(kl=10, n_samples=1000), 4)
    0.7358
    """
    nats = complexity(check_number("kl", kl, 0, closed="left"), delta)
    log_ratio = math.log(2 * nats) - 2 * math.log(check_number("max_loss", max_loss, 0))
    return 0.5 + log_ratio / (2 * math.log(check_count("n_samples", n_samples, 2)))


def _check_risk(empirical_risk: float, max_loss: float) -> float:
    ceiling = check_number("max_loss", max_loss, 0)
    return check_number("empirical_risk", empirical_risk, 0, ceiling, closed="both")
