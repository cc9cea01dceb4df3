"""The paper's inequalities, by the names that stored certificates give them.

The moments of linear regression are computed here rather than stored, so that every stored term is
finite, and a reader can check them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from .._checks import check_size
from ._bounded import bounded_loss_bound
from ._closed_form import closed_form_bound
from ._linear import linear_log_moment, linear_tail_moment
from ._sbc import sbc_bound


def _linear_sbc(
    *, empirical_risk: float, kl: float, delta: float, prior_norm: float, **terms: Any
) -> float:
    """Return Theorem 3.3 for K(h) = B‖h‖ + C and P = N(μ, σ² I), where ‖μ‖ is ``prior_norm``.

    The other terms are the arguments of `linear_log_moment`.
    """
    moment = linear_log_moment(centre_norm=prior_norm, **terms)
    size = {name: terms[name] for name in ("n_samples", "alpha")}
    return sbc_bound(empirical_risk=empirical_risk, kl=kl, log_moment=moment, delta=delta, **size)


def _linear_softened(
    *, empirical_risk: float, posterior_variance: float, posterior_norm: float, **terms: Any
) -> float:
    """Return Theorem 4.1: the same with the softened moment, and a tail added to the ψ-risk.

    ``empirical_risk`` bounds the ψ-risk from above. The posterior's mean has the norm
    ``posterior_norm``, and the largest eigenvalue of its covariance is ``posterior_variance``.
    """
    shared = ("feature_norm_bound", "target_bound", "dimension", "loss_cap")
    tail = linear_tail_moment(
        posterior_variance=posterior_variance,
        centre_norm=posterior_norm,
        **{name: terms[name] for name in shared},
    )
    return _linear_sbc(empirical_risk=check_size("empirical_risk", empirical_risk) + tail, **terms)


PAPER_INEQUALITIES: dict[str, Callable[..., float]] = {
    "bounded_loss": bounded_loss_bound,
    "closed_form": closed_form_bound,
    # Naming the cap refuses a stored one, which would soften the moment and add no tail.
    "linear_sbc": lambda **terms: _linear_sbc(loss_cap=None, **terms),
    "linear_softened_clip": partial(_linear_softened, softening="clip"),
    "linear_softened_sqrt": partial(_linear_softened, softening="sqrt"),
}
