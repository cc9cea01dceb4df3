"""What a fit hands to its estimator."""

from dataclasses import dataclass

from .._certificate.certificate import Certificate
from .._core.fixed_model import FitRecord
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
    record: FitRecord  # what only the fit knows of it, with assumptions beyond those of any fit
    # Why the bound is vacuous, where the fit knows better than the general advice.
    vacuous_reason: str = ""
    halves: tuple[Array, ...] = ()  # the masks of rows that were certified apart
