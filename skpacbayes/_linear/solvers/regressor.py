"""A regressor's candidates for one side."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._core.ladders import cap_ladder, cap_rung
from ..._typing import Array
from ..trusted.candidates import Posterior
from ..trusted.losses import ErrorLoss
from ..trusted.prior import Prior
from .caps import constant_errors, errors_of, interpolation_cap, largest, least_cap
from .proposal import Proposal, Request, fit_all_rows
from .regression_mean import fit_curvature
from .regression_search import ErrorSearch, Found
from .spread import Axes

_ALL_BUT_VACUOUS = 0.8  # a bound above this share of its ceiling says little about lower errors
_USUAL, _GROSS = 0.95, 15.0  # an error beyond this multiple of this quantile is gross
_QUANTILE_ROWS = 20_000  # enough to place that quantile
_SMALLEST_ERROR = 1e-5  # of the target's scale: below it, errors are the solver's, not the data's
_FEW_UNITS = 10  # on fewer, even a fit that never errs is certified at about its cap


def propose_regressor(request: Request, loss: ErrorLoss) -> Iterator[Proposal]:
    if request.offers_fold_fit:
        yield _fold_fit(request, loss)
    if request.needs_all_rows:
        yield _from_all_rows(request, loss)


def _fold_fit(request: Request, loss: ErrorLoss) -> Proposal:
    candidate, prior = request.named_fit, request.unseen.prior
    mean, expected, _ = request.prior.fold_fit(candidate)
    cap = 0.0
    if loss.cap == math.inf:
        least = max(least_cap(prior, mean, loss), interpolation_cap(prior))
        if prior.n_samples < _FEW_UNITS:
            least = max(least, largest(constant_errors(prior), prior.side.table))
        # The fold's fits are in the coordinates that the fold gave, before any unseen scale.
        ratio = request.prior.coordinates.target_scale / prior.coordinates.target_scale
        ladder = cap_ladder(expected * ratio)
        candidate = candidate._replace(cap=cap_rung(ladder, least))
        cap = ladder.value(candidate.cap) * (1 + 1e-9)

    def posterior() -> Posterior:
        assert request.fold_fit is not None
        axes = Axes.of(prior.family, request.certified_curvature / request.fold_fit.temperature)
        search = ErrorSearch(request, loss, mean, cap, reached=True)
        return _candidate(request, search.around(axes, rough=True))

    return request.fold_proposal(candidate, posterior)


def _from_all_rows(request: Request, loss: ErrorLoss) -> Proposal:
    settings, prior = request.settings, request.unseen.prior
    fit, variance = fit_all_rows(request, loss)
    curvature = fit_curvature(fit, fit.error_scale, full=request.full_covariance)
    table, free_cap = prior.side.table, loss.cap == math.inf

    def search(floor: float) -> Found:
        searcher = ErrorSearch(request, loss, fit.weights, floor)
        if settings.objective == "loss" and settings.shapes_posterior:
            return searcher.laplace(curvature, fit.problem.penalty)
        axes = Axes.of(prior.family, curvature / fit.temperature)
        if settings.objective == "loss":
            return searcher.around(axes)
        if not (free_cap and (usual := _cap_without_outliers(prior, fit.weights, loss))):
            return searcher.tightest(axes)
        # An outlier's cap makes KL so dear that a constant has the best bound. The model is
        # chosen as if it were not there, and only its bound pays for it.
        best = ErrorSearch(request, replace(loss, cap=usual), fit.weights, 0.0).tightest(axes)
        certified = ErrorSearch(request, loss, best.posterior.mean, floor).around(axes)
        return certified._replace(n_iter=best.n_iter, settled=best.settled)

    found = search(interpolation_cap(prior) if free_cap else 0.0)
    cap = found.rate.loss.cap
    if free_cap and found.bound > _ALL_BUT_VACUOUS * cap**loss.power:
        # Such a bound is small only because its cap is, so the cap must reach a constant's errors.
        errors = constant_errors(prior)
        if cap < table.reduce(lambda chunk: errors(chunk).sum()) / table.n_rows:
            found = search(largest(errors, table))

    temperature, posterior = fit.temperature, _candidate(request, found)
    if settings.objective == "bound":
        ceiling = found.rate.loss.ceiling
        temperature = -math.log1p(-found.rate.value * ceiling) / ceiling
        variance = settings.prior_variance or prior.complexity(found.posterior).prior_variance
    n_iter, converged = max(fit.n_iter, found.n_iter), fit.converged and found.settled
    alpha = request.alpha(temperature)
    return Proposal(posterior, lambda: posterior, alpha, variance, n_iter, converged)


def _cap_without_outliers(prior: Prior, weights: Array, loss: ErrorLoss) -> float | None:
    """Return a cap for the ordinary errors, in the target's units, if there are gross ones."""
    errors, table = errors_of(prior, weights, loss), prior.side.table
    sample = np.sort(table.sample(_QUANTILE_ROWS).collect(errors))
    limit = _GROSS * sample[min(int(_USUAL * len(sample)), max(len(sample) - 3, 0))]
    if not _SMALLEST_ERROR < limit < largest(errors, table):
        return None
    return 1.5 * float(sample[sample <= limit].max()) * prior.coordinates.target_scale


def _candidate(request: Request, found: Found) -> Posterior:
    posterior, rate = found.posterior, found.rate
    return Posterior(posterior.mean, posterior.factor, request.unseen.rungs, rate.rung, rate.step)
