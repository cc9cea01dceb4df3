"""Theorems 3.3 and 4.1 for linear regression, from the numbers that a certificate stores.

The moments are computed here rather than stored, so that every stored term is finite, and a reader
can check them.
"""

from ._linear import linear_log_moment, linear_tail_moment
from ._sbc import sbc_bound
from ._softened import softened_bound


def linear_sbc_bound(
    *,
    empirical_risk: float,
    kl: float,
    feature_norm_bound: float,
    target_bound: float,
    prior_variance: float,
    prior_norm: float,
    dimension: int,
    n_samples: int,
    alpha: float,
    delta: float,
) -> float:
    """Return Theorem 3.3 for K(h) = B‖h‖ + C and P = N(μ, σ² I), where ‖μ‖ is ``prior_norm``."""
    log_moment = linear_log_moment(
        feature_norm_bound=feature_norm_bound,
        target_bound=target_bound,
        prior_variance=prior_variance,
        dimension=dimension,
        n_samples=n_samples,
        alpha=alpha,
        centre_norm=prior_norm,
    )
    return sbc_bound(
        empirical_risk=empirical_risk,
        kl=kl,
        log_moment=log_moment,
        n_samples=n_samples,
        alpha=alpha,
        delta=delta,
    )


def linear_softened_bound(
    *,
    empirical_risk: float,
    kl: float,
    feature_norm_bound: float,
    target_bound: float,
    prior_variance: float,
    prior_norm: float,
    posterior_variance: float,
    posterior_norm: float,
    loss_cap: float,
    softening: str,
    dimension: int,
    n_samples: int,
    alpha: float,
    delta: float,
) -> float:
    """Return Theorem 4.1 in the same setting. ``empirical_risk`` bounds the ψ-risk from above.

    The posterior's mean has the norm ``posterior_norm``, and the largest eigenvalue of its
    covariance is ``posterior_variance``.
    """
    log_moment = linear_log_moment(
        feature_norm_bound=feature_norm_bound,
        target_bound=target_bound,
        prior_variance=prior_variance,
        dimension=dimension,
        n_samples=n_samples,
        alpha=alpha,
        centre_norm=prior_norm,
        loss_cap=loss_cap,
        softening=softening,
    )
    tail_moment = linear_tail_moment(
        feature_norm_bound=feature_norm_bound,
        target_bound=target_bound,
        posterior_variance=posterior_variance,
        dimension=dimension,
        loss_cap=loss_cap,
        centre_norm=posterior_norm,
    )
    return softened_bound(
        empirical_softened_risk=empirical_risk,
        tail_moment=tail_moment,
        kl=kl,
        log_moment=log_moment,
        n_samples=n_samples,
        alpha=alpha,
        delta=delta,
    )
