"""A classifier's candidates for one side."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ..._typing import Array
from ..trusted.candidates import Candidate, FoldFit, LatticePoint, Posterior
from ..trusted.gaussian import Gaussian
from ..trusted.lattice import Lattice
from ..trusted.losses import expected_errors
from .error_rate import best_temperature, bound_exponent, calibrate, gibbs_cost
from .lattice_search import rounded_mean, tightest_point
from .mean import Fit, never_predicting, weightless
from .proposal import Proposal, Request, fit_all_rows
from .rows import Rows, Weighting, risk_shares, weighted_rows
from .spread import Axes, PosteriorSearch, laplace_posterior, search_size

_LADDER_NATS = 3  # about what the rate and the prior's variance are charged together
_FIRST_TEMPERATURE = 0.3  # where the search for a spread starts


class _Found(NamedTuple):
    posterior: Gaussian
    n_iter: int = 0  # of the search that moved its mean
    settled: bool = True
    temperature: float = 1.0  # at which its bound is smallest


def propose_classifier(request: Request) -> Iterator[Proposal]:
    if request.offers_fold_fit and request.settings.predictor == "rounded":
        yield request.fold_proposal(request.named_fit, partial(_around_fold_fit, request))
    if request.needs_all_rows:
        yield _from_all_rows(request)


def _around_fold_fit(request: Request) -> Posterior:
    mean, curvature = request.prior.fold_fit(request.named_fit)[0], request.certified_curvature
    posterior = _search(request, mean, curvature, Weighting(on_fold=0), free_mean=False).posterior
    return Posterior(posterior.mean, posterior.factor, request.unseen.rungs)


def _from_all_rows(request: Request) -> Proposal:
    settings, (prior, unseen, *_) = request.settings, request.unseen
    (fit, variance), free_mean = fit_all_rows(request), settings.objective == "bound"
    # A class weight counts in the search for the bound alone; the certified error stays unweighted.
    share = risk_shares(prior.side.certified, request.class_weight if free_mean else None)
    temperature = fit.temperature
    curvature = fit.expansion.curvature(full=request.full_covariance)
    if settings.shapes_posterior and not free_mean:
        found = _Found(laplace_posterior(prior.family, fit.weights, curvature, fit.problem.penalty))
    else:
        found = _search(request, fit.weights, curvature, share, free_mean=free_mean)
    mean = found.posterior.mean
    if settings.predictor == "mean":
        mean = never_predicting(mean, weightless(request.class_weight), settings.fit_intercept)
    posterior = Posterior(mean, found.posterior.factor, unseen)
    if free_mean:
        temperature = found.temperature
        likeliest = prior.complexity(found.posterior, scale_free=True).prior_variance
        variance = settings.prior_variance or likeliest

    candidate: Candidate = posterior
    if settings.predictor == "rounded":
        candidate = _lattice_point(request, fit, posterior.mean, share)
    elif free_mean:
        factor = calibrate(request.rows, fit.problem.weighting, posterior.mean)
        candidate = posterior._replace(calibration=factor)
    n_iter, converged = max(fit.n_iter, found.n_iter), fit.converged and found.settled
    alpha = request.alpha(temperature)
    return Proposal(candidate, lambda: posterior, alpha, variance, n_iter, converged)


def _lattice_point(request: Request, fit: Fit, mean: Array, share: Weighting) -> Candidate:
    settings, (prior, unseen, *_) = request.settings, request.unseen
    lattice, m = Lattice(prior), prior.n_samples
    temperature = settings.temperature(m)

    def merit(risk: Array, nats: Array) -> Array:
        if temperature is None:
            return bound_exponent(risk, nats - math.log(settings.delta), m)
        return m * temperature * risk + nats

    if settings.objective == "loss":
        # Parameters that say how far to move from the fold's fit must not be rounded away.
        strict = prior.informed and settings.shapes_posterior
        k, step, factor = rounded_mean(lattice, fit, settings.delta, strict=strict)
    else:
        k, step = tightest_point(lattice, fit, mean, share, merit)
        weights = lattice.weights(k, lattice.step(step))
        factor = calibrate(request.rows, fit.problem.weighting, weights)
    left_out = weightless(request.class_weight)
    if left_out:
        k[[*left_out] if len(k) > 1 else 0] = 0  # these weights are not used, so none is paid for
    elif prior.informed and not k.any():
        return FoldFit()
    calibration = lattice.calibrations(lattice.weights(k, lattice.step(step))).position(factor)
    return LatticePoint(k, step, round(calibration), unseen, left_out)


def _search(
    request: Request, mean: Array, curvature: Array, share: Weighting, *, free_mean: bool
) -> _Found:
    """Return the Gaussian with the best Gibbs bound: around this mean, or near it."""
    settings, prior = request.settings, request.unseen.prior
    axes, m = Axes.of(prior.family, curvature), prior.n_samples
    size = search_size(axes, request.rows, free_mean=free_mean)
    batch = weighted_rows(Rows(prior.side.certified, prior.coordinates), share, size)
    nats = _LADDER_NATS - math.log(settings.delta)
    fixed = settings.temperature(m) if free_mean else None
    cost = gibbs_cost(batch.y, batch.weight, m, nats, fixed)
    search = PosteriorSearch(axes, batch.block, request.dear_variances)
    variances = search.fit_spread(cost, mean, _FIRST_TEMPERATURE)
    if not free_mean:
        return _Found(axes.gaussian(mean, variances))

    if settings.prior_variance is not None:
        if not prior.informed:
            # The cost is blind to the posterior's scale, so the search starts at the right one.
            best = prior.family.divergence(axes.gaussian(mean, variances)).best_variance
            ratio = settings.prior_variance / best
            mean, variances = mean * math.sqrt(ratio), variances * ratio
        search = PosteriorSearch(axes, batch.block, settings.prior_variance)
    mean, variances, n_iter, settled = search.fit_all(cost, mean, variances, settings.stop)
    scores, spread, kl = search.summary(mean, variances)
    risk = float(expected_errors(batch.y, scores, spread) @ batch.weight)
    temperature = best_temperature(risk, kl + nats, m)
    return _Found(axes.gaussian(mean, variances), n_iter, settled, temperature)
