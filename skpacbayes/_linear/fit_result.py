"""What a fit hands to its estimator."""

from dataclasses import dataclass
from typing import Any

from .._certificate.result import Certificate
from .._core.sides import Side
from .._typing import Array
from .trusted.coordinates import Coordinates
from .trusted.gaussian import Gaussian
from .trusted.losses import ErrorLoss, ZeroOneLoss


@dataclass(frozen=True, eq=False, kw_only=True)
class FitResult:
    coef: Array  # (n_scores, n_features)
    intercept: Array  # (n_scores,)
    coordinates: Coordinates
    posterior: Gaussian
    priors: tuple[Gaussian, ...]  # one, or one for each half of the rows
    certificate: Certificate
    side: Side  # whose certified rows are behind the bound
    n_fitted_rows: int  # the rows that the weights were fitted on
    alpha: float
    prior_variance: float
    n_iter: int
    converged: bool
    # Whether an affine change of each column would have left the whole fit as it is.
    affine_invariant: bool = False
    # Whether the model is one fixed point, rather than the posterior's mean.
    point_mass: bool = False
    # What a bound on a point mass's probabilities must pay besides, in nats.
    calibration_charge: float = 0.0
    # Why the bound is vacuous, where the fit knows better than the general advice.
    vacuous_reason: str = ""


def loss_fields(loss: ErrorLoss | ZeroOneLoss) -> dict[str, Any]:
    """Return the fields of a certificate that say which risk it is about."""
    if isinstance(loss, ZeroOneLoss):
        return {"risk": loss.name}
    cap = None if loss.target_range else loss.cap
    return {"risk": loss.name, "loss_cap": cap, "target_range": loss.target_range}
