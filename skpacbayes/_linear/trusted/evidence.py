"""What the core makes of a candidate."""

from dataclasses import dataclass

from ..._core.claims import Claim
from ..._typing import Array
from .coordinates import Coordinates
from .gaussian import Gaussian
from .losses import ErrorLoss


@dataclass(frozen=True, eq=False)
class GibbsBound:
    """A bound on the mean risk of a draw from ``posterior``."""

    claim: Claim
    empirical_risk: float
    coordinates: Coordinates
    posterior: Gaussian
    prior_variance: float


@dataclass(frozen=True, eq=False, kw_only=True)
class CertifiedModel:
    """The weights to ship, in the user's features, and the bound on their risk."""

    coef: Array
    intercept: Array
    loss: ErrorLoss | None = None  # None for a classifier
    claim: Claim
    class_claims: tuple[Claim, ...] = ()
    empirical_risk: float
    method: str
    # Where the model is a posterior's mean, the bound that it comes from. Else it is a point mass.
    gibbs: GibbsBound | None = None
    # What a bound on the probabilities must pay besides, for the factor that calibrates them.
    calibration_charge: float = 0.0
