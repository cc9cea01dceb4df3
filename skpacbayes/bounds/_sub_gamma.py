"""Appendix C.1: the bound of Germain et al. (2016) for sub-gamma losses."""

from .._checks import check_count, check_number, check_size, complexity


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
