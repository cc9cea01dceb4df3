"""The steps of a fit under the paper's bounds."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from ..._certificate.certificate import Certificate, or_clean
from ..._core.fixed_model import FitRecord
from ..._core.sides import Dealer, Side
from ..._printing import progress
from ..._typing import Array
from ..fit_result import FitResult
from ..settings import Settings, Stop
from ..solvers.error_rate import calibrate
from ..solvers.mean import never_predicting, weightless
from ..solvers.proposal import uses_full_covariance
from ..solvers.rows import Rows, Weighting, risk_shares
from ..trusted.blocks import Coordinates
from ..trusted.gaussian import GaussianFamily
from .grids import Envelope, Grid, classifier_grid, regressor_grid
from .search import ClassifierTask, Found, Posteriors, RegressorTask, Task, search_grid
from .theorems import Part, Theorem, certify_paper_classifier, certify_paper_regressor


def fit_paper(
    side: Side, n_scores: int, class_weight: Array | None, settings: Settings, dealer: Dealer
) -> FitResult:
    if settings.predictor is None:
        return _fit_regressor(side, settings, dealer)
    parts = _parts(side, n_scores, settings, dealer)
    theorem = Theorem(settings, side.certified, parts)
    rows = Rows(side.table.marked(side.mask), theorem.coordinates)
    grid = classifier_grid(parts[0].n_samples, n_scores * rows.width, settings)
    weighting, tightest = Weighting(by_class=class_weight), settings.objective == "bound"
    # A class weight counts in the search for the bound alone; the certified error stays unweighted.
    share = risk_shares(side.certified, class_weight if tightest else None)
    found = _search(ClassifierTask(rows, n_scores, weighting), theorem, grid, share)

    posterior = found.proposal.posterior
    mean = never_predicting(posterior.mean, weightless(class_weight), settings.fit_intercept)
    posterior = replace(posterior, mean=mean)
    scale = calibrate(rows, weighting, posterior.mean) if tightest else 1.0
    fixed = found.point, posterior, scale
    rule, certificate = certify_paper_classifier(theorem, *fixed)
    if clean := theorem.on_clean_rows():
        certificate = or_clean(certificate, certify_paper_classifier(clean, *fixed)[1])
    result = _result(side, theorem, found, certificate)
    reason = 'It is twice the paper\'s figure. More rows or bound="tight" may give a useful one.'
    return replace(
        result, coef=rule.coef, intercept=rule.intercept, posterior=posterior, vacuous_reason=reason
    )


def _fit_regressor(side: Side, settings: Settings, dealer: Dealer) -> FitResult:
    norm, target_range = settings.feature_norm_bound, settings.target_range
    assert norm is not None and target_range is not None
    width = side.table.n_features + settings.fit_intercept
    if settings.bound == "closed_form" and width < 6:
        raise ValueError(
            f'bound="closed_form" is Theorem 5.1, which needs at least 6 weights, counting any '
            f'intercept; got {width}. Use bound="sbc", which has no such limit and is tighter.'
        )
    envelope = Envelope(math.hypot(norm, settings.fit_intercept), max(map(abs, target_range)))
    parts = _parts(side, None, settings, dealer)
    theorem = Theorem(settings, side.certified, parts, envelope)
    grid = regressor_grid(parts[0].n_samples, width, envelope, settings)
    task = RegressorTask(Rows(side.table.marked(side.mask), theorem.coordinates))
    found = _search(task, theorem, grid, risk_shares(side.certified, None))

    fixed = found.point, found.proposal.posterior
    certificate = certify_paper_regressor(theorem, *fixed)
    if clean := theorem.on_clean_rows():
        certificate = or_clean(certificate, certify_paper_regressor(clean, *fixed))
    assumption = (
        f"Every row of features has a Euclidean norm of at most {norm:.12g}, a limit that was not "
        "read off the data."
    )
    result = _result(side, theorem, found, certificate)
    reason = (
        f"The prior's exponential moment is infinite: at alpha={result.alpha:.6g}, prior_variance "
        f"must be below m^(1−2·alpha)/B² = {theorem.variance_limit(result.alpha):.6g}, and is "
        f'{result.prior_variance:.6g}. Lower either, or use bound="softened".'
    )
    if settings.bound == "softened":
        reason = "The prior's exponential moment overflows. Lower alpha or loss_cap."
    record = replace(result.record, assumptions={"norm": assumption})
    return replace(result, vacuous_reason=reason, record=record)


def _parts(
    side: Side, n_scores: int | None, settings: Settings, dealer: Dealer
) -> tuple[Part, ...]:
    """Return the certified rows: whole, or in random halves each centred on a fit to all others.

    ``n_scores`` is None for a regressor.
    """
    intercept = settings.fit_intercept
    if not settings.split_prior:
        centre = np.zeros((n_scores or 1, side.table.n_features + intercept))
        return (Part(side.certified, centre, side.clean),)
    n_units, groups = side.certified.n_units, side.table.groups
    if n_units < 2:
        raise ValueError(
            f"split_prior=True cuts the {'groups' if groups else 'rows'} outside prior_rows in "
            "two, so it needs at least 2."
        )
    hands = dealer.deal("halves", n_units, [n_units // 2]).hands()
    if groups is not None:
        hands = hands[np.unique(groups.numbers[side.mask], return_inverse=True)[1]]
    first = side.mask.copy()
    first[side.mask] = hands == 0
    sides = (Side(side.table, mask, copies=side.copies) for mask in (first, side.mask & ~first))
    return tuple(
        Part(half.certified, _centre(half, n_scores, intercept), half.clean, half.mask)
        for half in sides
    )


def _centre(half: Side, n_scores: int | None, intercept: bool) -> Array:
    """Fit a prior's centre. It is given no row of its own half, and no weight or solver setting."""
    rows = Rows(half.fold, Coordinates.identity(half.fold.n_features, intercept))
    task = RegressorTask(rows) if n_scores is None else ClassifierTask(rows, n_scores, Weighting())
    return task.predictive_mean(Stop(max_iter=100, tol=1e-7)).weights


def _search(task: Task, theorem: Theorem, grid: Grid, share: Weighting) -> Found:
    settings = theorem.settings
    centre = np.average([part.centre for part in theorem.parts], axis=0, weights=theorem.shares)
    search = partial(search_grid, theorem, grid)
    posteriors = Posteriors(
        task=task,
        family=GaussianFamily(centre, np.ones(task.rows.width)),
        certified=Rows(theorem.certified, task.rows.coordinates),
        share=share,
        full=uses_full_covariance(settings.covariance, *centre.shape),
        typical_trust=theorem.trust(grid.point(0, 0).alpha),
        stop=settings.stop,
    )
    if settings.objective == "bound":
        finish = partial(posteriors.tightest, rough=False)
        found = search(posteriors.tightest, finish, narrow=True)
    elif not settings.shapes_posterior:
        hint = posteriors.prediction_variance
        found = search(posteriors.around_prediction, narrow=True, hint=hint)
    elif theorem.envelope and settings.prior_variance is None and not settings.split_prior:
        # The best-certified variance often shrinks a regressor to 0. This one suits its weights.
        found = search(posteriors.around_prediction, posteriors.laplace, narrow=False)
    else:
        found = search(posteriors.laplace, narrow=False)
    alpha, variance = found.point.alpha, found.point.prior_variance
    progress(settings.verbose, f"posterior for alpha={alpha:.4g}, prior_variance={variance:.4g}")
    return found


def _result(side: Side, theorem: Theorem, found: Found, certificate: Certificate) -> FitResult:
    (point, proposal), coordinates = found, theorem.coordinates
    coef, intercept = coordinates.coef_intercept(proposal.posterior.mean)
    return FitResult(
        coef=coef,
        intercept=intercept,
        coordinates=coordinates,
        posterior=proposal.posterior,
        priors=tuple(part.family.member(point.prior_variance) for part in theorem.parts),
        certificate=certificate,
        side=side,
        n_fitted_rows=side.table.n_rows,
        alpha=point.alpha,
        prior_variance=point.prior_variance,
        n_iter=max(proposal.n_iter, 1),
        converged=proposal.converged,
        record=FitRecord(assumptions={}, is_point_mass=False),
        halves=tuple(part.mask for part in theorem.parts if part.mask is not None),
    )
