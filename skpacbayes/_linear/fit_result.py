"""What a fit hands to its estimator."""

from dataclasses import dataclass, field

from .._certificate.certificate import Certificate
from .._core.assumptions import Assumptions
from .._core.sides import Side
from .._typing import Array
from .trusted.coordinates import Coordinates
from .trusted.gaussian import Gaussian


@dataclass(frozen=True, eq=False, kw_only=True)
class FitResult:
    coef: Array  # (n_scores, n_features)
    intercept: Array  # (n_scores,)
    coordinates: Coordinates
    posterior: Gaussian
    priors: tuple[Gaussian, ...]  # one, or one for each half of the rows
    certificate: Certificate | None  # None if every row is in the fold
    side: Side  # whose certified rows are behind the bound
    n_fitted_rows: int  # the rows that the weights were fitted on
    alpha: float
    prior_variance: float
    n_iter: int
    converged: bool
    # Whether an affine change of each column would have left the whole fit as it is.
    affine_invariant: bool = False
    ignores_unseen: bool = False  # whether no column that is constant on the fold had any part
    # Whether the model is one fixed point, rather than the posterior's mean.
    point_mass: bool = False
    # What a bound on a point mass's probabilities must pay besides, in nats.
    calibration_charge: float = 0.0
    # Why the bound is vacuous, where the fit knows better than the general advice.
    vacuous_reason: str = ""
    assumptions: Assumptions = field(default_factory=dict)  # beyond those of any fit
    loss_step: int = 0
    halves: tuple[Array, ...] = ()  # the masks of rows that were certified apart
