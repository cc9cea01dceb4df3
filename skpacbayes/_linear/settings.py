"""An estimator's parameters, with every "auto" that needs no data resolved."""

from dataclasses import dataclass
from typing import NamedTuple

DEFAULT_PRIOR_FRACTION = 0.5


class Stop(NamedTuple):
    """When a solver stops."""

    max_iter: int
    tol: float


@dataclass(frozen=True, kw_only=True)
class Settings:
    """None stands for "auto", or for a parameter that the estimator does not have."""

    alpha: float | None
    prior_variance: float | None
    delta: float
    bound: str
    objective: str
    split_prior: bool
    prior_fraction: float
    standardize: bool
    fit_intercept: bool
    covariance: str
    max_iter: int
    tol: float
    verbose: int
    predictor: str | None = None
    target_range: tuple[float, float] | None = None
    feature_norm_bound: float | None = None
    loss_cap: float | None = None
    softening: str = "clip"
    loss: str = "absolute_error"
    # Whether the parameters name one of the fold's own fits, rather than a fit to all the rows.
    names_fold_fit: bool = False

    @property
    def stop(self) -> Stop:
        return Stop(self.max_iter, self.tol)

    @property
    def shapes_posterior(self) -> bool:
        """Whether the user chose the posterior's temperature or its prior's variance."""
        return self.alpha is not None or self.prior_variance is not None

    def temperature(self, n_samples: int) -> float | None:
        """Return m^(α − 1), the weight of one row's loss against KL."""
        return None if self.alpha is None else float(n_samples) ** (self.alpha - 1)
