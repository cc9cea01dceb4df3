"""The first step of a tight fit: the prior from the fold, and the mean from all the rows."""

from dataclasses import dataclass, replace

import numpy as np

from .._linear.coordinates import Coordinates
from .._linear.distribution import MAX_COVARIANCE_ENTRIES
from .._linear.rows import Rows
from .._priors.ladders import ErrorGuess
from .._priors.prior import (
    Prior,
    informed_prior,
    plain_prior,
    scale_unseen,
    standardised_prior,
    unseen_reach,
)
from .._solvers.mean import (
    Fit,
    class_curvature,
    error_curvature,
    fit_absolute,
    fit_logistic,
    has_class_hessians,
)
from .._solvers.newton import spread_out
from .._typing import Array, Matrix
from .settings import Settings

_INTERCEPT_PENALTY = {True: 1e-12, False: 1e-2}  # for a regressor, and for a classifier


@dataclass(frozen=True, eq=False)
class Start:
    prior: Prior
    rows: Rows
    y: Array  # labels, or the target in the prior's coordinates
    fit: Fit
    prior_variance: float  # the value behind the mean, in the user's terms
    full_covariance: bool
    affine_invariant: bool


def uses_full_covariance(covariance: str, n_scores: int, width: int) -> bool:
    if covariance == "full" and n_scores * width**2 > MAX_COVARIANCE_ENTRIES:
        raise ValueError(
            f'covariance="full" needs {n_scores * width**2:,} numbers for {width:,} weights, and '
            f'the limit is {MAX_COVARIANCE_ENTRIES:,}. Use covariance="diag" or "auto".'
        )
    return covariance == "full" or (covariance == "auto" and has_class_hessians(n_scores, width))


def prepare(
    X: Matrix, y: Array, fold: Array, n_scores: int, row_weight: Array, settings: Settings
) -> Start:
    regression = settings.predictor is None
    full = uses_full_covariance(settings.covariance, n_scores, X.shape[1] + settings.fit_intercept)
    prior, fold_fit = _learn_prior(
        fold,
        X[fold],
        y[fold],
        n_scores,
        regression=regression,
        standardize=settings.standardize,
        intercept=settings.fit_intercept,
        informed=settings.split_prior,
        target_range=settings.target_range,
    )
    reach = unseen_reach(prior, X)
    prior = scale_unseen(prior, reach, y if regression else None)
    settings.report(f"prior from {np.count_nonzero(fold)} rows; {prior.n_samples} rows to certify")

    rows = Rows(X, prior.coordinates)
    y = prior.coordinates.target(y) if regression else y
    penalty = _penalty(rows, regression, settings.standardize)
    # The shared scale may not suit such a column, and the model should not suffer for that.
    own = (reach / 2 / prior.coordinates.scale[prior.unseen]) ** 2
    penalty[prior.unseen] = np.where(reach > 0, own, 1)

    temperature, variance = settings.temperature(prior.n_samples), settings.prior_variance
    if settings.objective == "bound":
        temperature = variance = None  # this fit is only where the search starts
    relative = variance or 1.0
    if fold_fit is not None and (temperature or variance):
        # The informed prior is the fold's own objective, flattened by the prior's variance.
        temperature, variance = temperature or fold_fit.temperature, relative * fold_fit.variance
        row_weight = row_weight * np.where(fold, fold_fit.temperature / relative / temperature, 1)
    elif temperature is not None:
        variance = relative  # tuning the variance would undo the choice of α
    fit = _fit_mean(
        rows,
        y,
        n_scores,
        penalty,
        row_weight,
        regression,
        temperature,
        variance,
        settings.max_iter,
        settings.tol,
    )
    settings.report(f"posterior mean after {fit.n_iter} Newton steps")
    invariant = settings.standardize and settings.fit_intercept and not reach.any()
    return Start(prior, rows, y, fit, relative if prior.informed else fit.variance, full, invariant)


def _learn_prior(
    fold: Array,
    X_fold: Matrix,
    y_fold: Array,
    n_scores: int,
    *,
    regression: bool,
    standardize: bool,
    intercept: bool,
    informed: bool,
    target_range: tuple[float, float] | None,
) -> tuple[Prior, Fit | None]:
    """Build the prior. It is given no certified row, and no parameter that a search gets free."""
    if standardize:
        prior = standardised_prior(
            fold, X_fold, y_fold if regression else None, n_scores, intercept
        )
    else:
        coordinates = Coordinates.identity(X_fold.shape[1], intercept)
        if target_range is not None:
            low, high = target_range
            centre = (low + high) / 2 if intercept else 0.0
            coordinates = replace(
                coordinates, target_centre=centre, target_scale=max(high - centre, centre - low)
            )
        prior = plain_prior(fold, coordinates, n_scores)
    if not informed:
        return prior, None

    rows = Rows(X_fold, prior.coordinates)
    y = prior.coordinates.target(y_fold) if regression else y_fold
    penalty = _penalty(rows, regression, standardize)
    penalty[prior.unseen] = 1
    fit = _fit_mean(rows, y, n_scores, penalty, np.ones(len(y)), regression, None, None, 100, 1e-7)
    errors = ErrorGuess()
    if regression:
        residual = np.abs(rows.scores(fit.weights)[0] - y)
        scale = max(fit.error_scale, 1e-6)
        curvature = error_curvature(
            rows, residual, np.ones(len(y)) / scale, scale, full=has_class_hessians(1, rows.width)
        )
        if len(y) > 2 * rows.width:
            errors = ErrorGuess(
                float(residual.mean()),
                float(residual.std()),
                max(1.1 * float(residual.max()), 1e-6),
            )
    else:
        curvature = class_curvature(fit.solution)
    penalty = penalty / fit.variance
    precision = curvature.mean(axis=0) + (np.diag(penalty) if curvature.ndim == 3 else penalty)
    return informed_prior(prior, fit.weights, precision, errors), fit


def _penalty(rows: Rows, regression: bool, standardize: bool) -> Array:
    """Return the mean's penalty on each weight, at a prior variance of 1.

    It is that of features standardised on these rows, as scikit-learn's users do, except that a
    rare or heavy-tailed column stays within a factor 2 of its robust scale.
    """
    penalty = np.ones(rows.width)
    if standardize:
        block = rows.take(spread_out(rows.n_rows, 10_000))
        share = np.full((1, block.n_rows), 1 / block.n_rows)
        mean = block.combine(share)[0] * rows.coordinates.intercept
        penalty = np.clip(block.square_combine(share)[0] - mean**2, 1 / 4, 4)
    penalty[rows.coordinates.n_features :] = _INTERCEPT_PENALTY[regression]
    return penalty


def _fit_mean(
    rows: Rows,
    y: Array,
    n_scores: int,
    penalty: Array,
    row_weight: Array,
    regression: bool,
    temperature: float | None,
    variance: float | None,
    max_iter: int,
    tol: float,
) -> Fit:
    if regression:
        return fit_absolute(
            rows,
            y,
            penalty,
            row_weight,
            temperature=temperature,
            variance=variance,
            max_iter=max_iter,
            tol=tol,
        )
    return fit_logistic(
        rows,
        y,
        n_scores,
        penalty,
        row_weight,
        temperature=temperature or 1.0,
        variance=variance,
        max_iter=max_iter,
        tol=tol,
    )
