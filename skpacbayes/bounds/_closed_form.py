"""Section 5: closed forms for K(h) = B‖h‖ + C and a zero-mean Gaussian prior."""

import math

from .._checks import check_count, check_number, check_size
from ._rounding import in_moment_units, times_power
from ._sbc import sbc_bound


def prior_variance_limit(*, feature_norm_bound: float, n_samples: int, alpha: float) -> float:
    """Return m^(1−2α)/B², the prior variance from which the moment of B‖h‖ + C is infinite.

    The paper's t is the prior's variance divided by this limit.

    Examples
    --------
    >>> round(prior_variance_limit(feature_norm_bound=2, n_samples=1000, alpha=0.5), 4)
    0.25
    """
    inverse = 1 / check_number("feature_norm_bound", feature_norm_bound, 0)
    exponent = 1 - 2 * check_number("alpha", alpha)
    return times_power(check_count("n_samples", n_samples), exponent, inverse, inverse)


def closed_form_log_moment(
    *,
    feature_norm_bound: float,
    target_bound: float,
    prior_variance: float,
    dimension: int,
    n_samples: int,
    alpha: float,
) -> float:
    """Bound the moment ξ of Theorem 3.3 in closed form (Proposition F.1).

    Let K(h) = B‖h‖ + C, P = N(0, σ² I) in N ≥ 6 dimensions, t = σ² B² / m^(1−2α) < 1 and
    f = (1 − t)/t. Then::

        log ξ ≤ log 2 + C² (1 + 1/f) / (2 m^(1−2α)) − (N/2) log(1 − t)
                + (N − 1) log(1 + C / √(2 f m^(1−2α)))

    The result is the right-hand side, or ``inf`` if t ≥ 1.

    Examples
    --------
    >>> moment = closed_form_log_moment(
    ...     feature_norm_bound=1, target_bound=1, prior_variance=0.5, dimension=10,
    ...     n_samples=1000, alpha=0.5,
    ... )
    >>> round(moment, 4)
    9.9721
    """
    fixed, per_factor = _terms(
        feature_norm_bound, target_bound, prior_variance, dimension, n_samples, alpha
    )
    return fixed + (dimension - 1) * per_factor


def closed_form_bound(
    *,
    empirical_risk: float,
    kl: float,
    feature_norm_bound: float,
    target_bound: float,
    prior_variance: float,
    dimension: int,
    n_samples: int,
    alpha: float,
    delta: float = 0.05,
) -> float:
    """Bound the Gibbs risk of linear regression in closed form (Theorem 5.1).

    Let the loss of h be at most B‖h‖ + C, as |h·x − y| is when ‖x‖ ≤ B and |y| ≤ C. Fix α and
    P = N(0, σ² I) in N ≥ 6 dimensions before seeing the m rows, with t = σ² B² / m^(1−2α) < 1
    and f = (1 − t)/t. With probability at least 1 − δ, for every posterior Q at once::

        R(Q) ≤ R_m(Q) + (KL(Q‖P) + log(2/δ)) / m^α + C² (1 + 1/f) / (2 m^(1−α))
               + (N / m^α) [log(1 + C / √(2 f m^(1−2α))) − ½ log(1 − t)]

    The bound is ``inf`` if t ≥ 1.

    Examples
    --------
    >>> bound = closed_form_bound(
    ...     empirical_risk=0.2, kl=5, feature_norm_bound=1, target_bound=1, prior_variance=0.5,
    ...     dimension=10, n_samples=1000, alpha=0.5,
    ... )
    >>> round(bound, 4)
    0.7851
    """
    fixed, per_factor = _terms(
        feature_norm_bound, target_bound, prior_variance, dimension, n_samples, alpha
    )
    return sbc_bound(
        empirical_risk=empirical_risk,
        kl=kl,
        # The theorem rounds the proposition's N − 1 up to N.
        log_moment=fixed + dimension * per_factor,
        n_samples=n_samples,
        alpha=alpha,
        delta=delta,
    )


def _terms(
    feature_norm_bound: float,
    target_bound: float,
    prior_variance: float,
    dimension: int,
    n_samples: int,
    alpha: float,
) -> tuple[float, float]:
    """Return Proposition F.1's logarithm as a fixed part, and the part that N − 1 multiplies."""
    dimension = check_count("dimension", dimension, 6)
    std = math.sqrt(check_number("prior_variance", prior_variance, 0))
    slope = check_number("feature_norm_bound", feature_norm_bound, 0)
    root_t = in_moment_units(n_samples, alpha, slope, std)
    offset = in_moment_units(n_samples, alpha, check_size("target_bound", target_bound))
    t = root_t * root_t
    if t >= 1 or math.isinf(offset):
        return math.inf, math.inf
    fixed = math.log(2) + offset * offset / (2 * (1 - t)) - dimension / 2 * math.log1p(-t)
    return fixed, math.log1p(offset * root_t / math.sqrt(2 * (1 - t)))
