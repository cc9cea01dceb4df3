"""An estimator's parameters, checked, and with every "auto" that needs no data resolved."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._checks import (
    auto_or_number,
    auto_or_positive,
    check_count,
    check_flag,
    check_limits,
    check_number,
    check_option,
    check_target_range,
    check_verbose,
    is_auto,
)
from .._core.caps import POWERS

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


def classifier_settings(params: Mapping[str, Any]) -> Settings:
    shared = _shared(params, ("tight", "sbc"))
    predictor = check_option("predictor", params["predictor"], ("auto", "rounded", "mean"))
    if predictor == "auto":
        predictor = "rounded" if shared["bound"] == "tight" else "mean"
    elif predictor == "rounded" and shared["bound"] != "tight":
        raise ValueError(
            'predictor="rounded" is certified by the binomial tail, which is not one of the '
            'paper\'s bounds. Use predictor="mean", or bound="tight".'
        )
    shared["names_fold_fit"] &= predictor == "rounded"
    return Settings(**shared, predictor=predictor)


def regressor_settings(params: Mapping[str, Any]) -> Settings:
    shared = _shared(params, ("tight", "sbc", "closed_form", "softened"))
    bound, norm = shared["bound"], params["feature_norm_bound"]
    settings = Settings(
        **shared,
        target_range=check_target_range(params["target_range"]),
        feature_norm_bound=None if norm is None else check_number("feature_norm_bound", norm, 0),
        loss_cap=auto_or_positive("loss_cap", params["loss_cap"]),
        softening=check_option("softening", params["softening"], ("clip", "sqrt")),
        loss=check_option("loss", params["loss"], tuple(POWERS)),
    )
    if settings.softening != "clip" and bound != "softened":
        raise ValueError(f'softening applies to bound="softened" only; got bound="{bound}".')
    if bound == "tight":
        if norm is not None:
            raise ValueError(
                'bound="tight" needs no feature_norm_bound, and would ignore it. Leave it unset, '
                'or use bound="sbc", "closed_form" or "softened".'
            )
        check_limits(params["loss_cap"], params["target_range"])
    else:
        _check_paper_regressor(settings)
    return settings


def _check_paper_regressor(settings: Settings) -> None:
    if settings.loss != "absolute_error":
        raise ValueError(
            f'bound="{settings.bound}" is a theorem about the absolute error. Use bound="tight" '
            f'for loss="{settings.loss}".'
        )
    missing = []
    if settings.feature_norm_bound is None:
        missing.append("feature_norm_bound, a limit B on the Euclidean norm of every possible row")
    if settings.target_range is None:
        missing.append("target_range, limits (low, high) on every possible target, which give C")
    if missing:
        raise ValueError(
            f'bound="{settings.bound}" rests on the loss being at most B‖h‖ + C. Declare '
            f"{', and '.join(missing)}. A limit must be known in advance, not read off the data. "
            'bound="tight" needs none.'
        )
    if settings.loss_cap is not None and settings.bound != "softened":
        raise ValueError(
            f'bound="{settings.bound}" neither caps nor softens the loss, and would ignore '
            'loss_cap. Leave it at "auto", or use bound="softened".'
        )
    if settings.split_prior and settings.bound == "closed_form":
        raise ValueError(
            'bound="closed_form" is Theorem 5.1, which needs a prior with mean zero, and '
            'split_prior=True centres the prior on a fit. Use bound="sbc" or "softened".'
        )


def _shared(params: Mapping[str, Any], bounds: tuple[str, ...]) -> dict[str, Any]:
    bound = check_option("bound", params["bound"], bounds)
    # The paper's m^α multiplies a loss in the target's own units, so it may need to be below 1.
    lowest = 0 if bound == "tight" else -2
    hint = " It is an exponent, not a penalty: a larger value trusts the data more."
    alpha = auto_or_number("alpha", params["alpha"], lowest, 2, hint=hint)
    prior_variance = auto_or_positive("prior_variance", params["prior_variance"])
    split_prior = check_flag("split_prior", params["split_prior"])
    objective = check_option("objective", params["objective"], ("auto", "loss", "bound"))
    # Weights of the user's own cannot be among the fold's fits, which are listed in advance.
    listed = not isinstance(params.get("class_weight"), Mapping)
    names_fold_fit = objective == "auto" and split_prior and bound == "tight" and listed
    if objective == "auto":
        unset = alpha is None and prior_variance is None and params.get("class_weight") is None
        objective = "bound" if split_prior and unset else "loss"
    standardize = params["standardize"]
    if is_auto(standardize):
        standardize = bound == "tight"
    standardize = check_flag("standardize", standardize, '"auto", ')
    if standardize and bound != "tight":
        raise ValueError(
            f'bound="{bound}" is a statement about the features as given, so it cannot '
            'standardize them. Use standardize="auto", or bound="tight".'
        )
    return {
        "alpha": alpha,
        "prior_variance": prior_variance,
        "delta": check_number("delta", params["delta"], 0, 1),
        "bound": bound,
        "objective": objective,
        "split_prior": split_prior,
        "names_fold_fit": names_fold_fit,
        "prior_fraction": check_number("prior_fraction", params["prior_fraction"], 0, 1),
        "standardize": standardize,
        "fit_intercept": check_flag("fit_intercept", params["fit_intercept"]),
        "covariance": check_option("covariance", params["covariance"], ("auto", "full", "diag")),
        "max_iter": check_count("max_iter", params["max_iter"]),
        "tol": check_number("tol", params["tol"], 0),
        "verbose": check_verbose(params["verbose"]),
    }
