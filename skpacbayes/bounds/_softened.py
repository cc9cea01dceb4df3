"""Section 4 and Appendix E: softening functions, and the bounds that use them."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._checks import check_number
from .._typing import Array
from ._sbc import sbc_bound


def check_softening(loss_cap: float | None, softening: str) -> float:
    """Return the threshold s, which is infinite where there is no cap."""
    if not isinstance(softening, str) or softening not in ("clip", "sqrt"):
        raise ValueError(f'softening must be "clip" or "sqrt"; got {softening!r}.')
    if loss_cap is not None:
        return check_number("loss_cap", loss_cap, 0)
    if softening != "clip":
        raise ValueError(f"softening={softening!r} needs a loss_cap, above which it applies.")
    return math.inf


def apply_softening(losses: Array, cap: float, softening: str) -> Array:
    """Return s ψ(ℓ/s), without checks."""
    if softening == "clip":
        return np.minimum(losses, cap)
    return np.where(losses <= cap, losses, 2 * math.sqrt(cap) * np.sqrt(losses) - cap)


def soften(*, losses: ArrayLike, loss_cap: float, softening: str = "clip") -> Array:
    """Soften each loss ℓ to s ψ(ℓ/s) (Definition 4.2 and Remark 4.1).

    ψ(x) = x up to 1. Beyond 1 it is 1 for ``"clip"``, and 2√x − 1 for ``"sqrt"``. With s = 1 the
    result is ψ itself. ``losses`` is an array-like of any shape, which the result keeps, and none
    may be negative.

    Examples
    --------
    >>> soften(losses=[0.5, 1, 9], loss_cap=1, softening="sqrt").tolist()
    [0.5, 1.0, 5.0]
    """
    cap = check_softening(check_number("loss_cap", loss_cap, 0), softening)
    values = np.asarray(losses, dtype=float)
    if not np.all(values >= 0):
        raise ValueError("losses must not be negative or NaN.")
    return apply_softening(values, cap, softening)


def softened_risk(*, losses: ArrayLike, loss_cap: float, softening: str = "clip") -> float:
    """Return the empirical ψ-risk (s/m) Σ ψ(ℓᵢ/s) (Definition 4.1).

    ``losses`` holds the non-negative loss of each row. Both softenings are concave. So if those
    are expected losses under a posterior Q, the result is an upper bound on Q's empirical ψ-risk,
    by Jensen's inequality.

    Examples
    --------
    >>> softened_risk(losses=[1, 2, 90], loss_cap=3)
    2.0
    """
    softened = soften(losses=losses, loss_cap=loss_cap, softening=softening)
    if softened.size == 0:
        raise ValueError("losses must hold at least one row.")
    return float(softened.mean())


def softened_bound(
    *,
    empirical_softened_risk: float,
    tail_moment: float,
    kl: float,
    log_moment: float,
    n_samples: int,
    alpha: float,
    delta: float = 0.05,
) -> float:
    """Bound the plain Gibbs risk of an SBC(K) loss through its softened risk (Theorem 4.1).

    Fix a prior P, α, a softening ψ and its threshold s before seeing the m rows. With
    probability at least 1 − δ, for every posterior Q at once::

        R(Q) ≤ R_{m,ψ,s}(Q) + E_Q[K 1{K ≥ s}] + (KL(Q‖P) + log(1/δ) + log ξ) / m^α
        ξ = E_P exp((s ψ(K(h)/s))² / (2 m^(1−2α)))

    ``empirical_softened_risk`` is R_{m,ψ,s}(Q), or an upper bound such as the plain empirical risk.
    ``tail_moment`` bounds E_Q[K 1{K ≥ s}], from `linear_tail_moment` or `gaussian_tail_moment`.
    ``log_moment`` bounds log ξ, from `linear_log_moment` or `gaussian_log_moment` with the same
    m, α, s and ψ.

    Examples
    --------
    >>> bound = softened_bound(
    ...     empirical_softened_risk=0.2, tail_moment=0.01, kl=5, log_moment=2, n_samples=10_000,
    ...     alpha=0.5,
    ... )
    >>> round(bound, 4)
    0.31
    """
    risk = check_number("empirical_softened_risk", empirical_softened_risk, 0, closed="both")
    return sbc_bound(
        empirical_risk=risk + check_number("tail_moment", tail_moment, 0, closed="both"),
        kl=kl,
        log_moment=log_moment,
        n_samples=n_samples,
        alpha=alpha,
        delta=delta,
    )


def third_moment_bound(
    *,
    empirical_softened_risk: float,
    third_moment: float,
    loss_cap: float,
    kl: float,
    log_moment: float,
    n_samples: int,
    alpha: float,
    delta: float = 0.05,
) -> float:
    """Bound the Gibbs risk of an SBC(K) loss through K's third moment (Theorem E.1).

    This is `softened_bound`, which is never larger, with E_Q[K³ 1{K ≥ s}] / s² for its tail
    term. The moment is the posterior's own: the paper's supremum over all posteriors is
    infinite for an unbounded K, and its proof does not need it.

    ``third_moment`` is an upper bound on E_Q[K³ 1{K ≥ s}], from `linear_tail_moment` or
    `gaussian_tail_moment` with ``order=3``. ``empirical_softened_risk`` and ``log_moment`` are as
    in `softened_bound`.

    Examples
    --------
    >>> bound = third_moment_bound(
    ...     empirical_softened_risk=0.2, third_moment=0.18, loss_cap=3, kl=5, log_moment=2,
    ...     n_samples=10_000, alpha=0.5,
    ... )
    >>> round(bound, 4)
    0.32
    """
    moment = check_number("third_moment", third_moment, 0, closed="both")
    cap = check_number("loss_cap", loss_cap, 0)
    return softened_bound(
        empirical_softened_risk=empirical_softened_risk,
        tail_moment=moment / cap / cap,
        kl=kl,
        log_moment=log_moment,
        n_samples=n_samples,
        alpha=alpha,
        delta=delta,
    )
