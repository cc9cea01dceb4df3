"""The search of a grid for the α, prior variance, s and posterior at which a theorem is smallest.

For one α and one variance, every theorem is m^α · (empirical Gibbs risk) + KL, up to terms that
they fix and Theorem 4.1's tail. KL to two priors of one variance is KL to their mean, plus a
constant. Weights are those of the features as given. A ``trust`` is the theorem's m^α.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import erf

from ..._core.ladders import Ladder
from ..._typing import Array
from ..settings import Stop
from ..solvers.error_rate import gibbs_errors_gradient
from ..solvers.mean import fit_logistic
from ..solvers.newton import Problem, Solution, minimise
from ..solvers.regression_mean import error_curvature, fit_regression
from ..solvers.rows import Batch, Rows, Weighting, weighted_rows
from ..solvers.scaling import centre_and_scale, weight_penalty
from ..solvers.spread import Axes, Cost, PosteriorSearch, laplace_posterior, search_size
from ..solvers.training_losses import LogisticLoss
from ..trusted.blocks import Coordinates
from ..trusted.gaussian import Gaussian, GaussianFamily
from ..trusted.losses import ErrorLoss
from ..trusted.normal import density
from .grids import Grid, GridPoint
from .theorems import Theorem, largest_variance

Rungs: TypeAlias = tuple[int, ...]

_ROUGH_ROWS, _ROUGH_ITERATIONS = 4000, 40  # enough to rank the points of a grid
_REACH = 60.0  # how far from its guess a ladder is searched, in natural logarithms
_NARROWING = 0.5


@dataclass(frozen=True, eq=False)
class ClassifierTask:
    rows: Rows
    n_scores: int
    weighting: Weighting
    gibbs_loss_gradient = staticmethod(gibbs_errors_gradient)

    def predictive_mean(self, stop: Stop) -> Solution:
        """Return the weights that are fitted for prediction, with no regard to any bound."""
        penalty = weight_penalty(self.rows, standardize=False, regression=False)
        return fit_logistic(self.rows, self.n_scores, penalty, self.weighting, stop)

    def mode(self, centre: Array, variance: float, trust: float, stop: Stop) -> Solution:
        """Return the mode of N(centre, variance · I) × exp(−trust · mean training loss)."""
        problem = replace(self._problem(trust, variance), origin=centre)
        solution = minimise(problem, None, stop)
        return replace(solution, weights=centre + solution.weights)

    def curvature(self, weights: Array, trust: float, *, full: bool) -> Array:
        """Return the mean training loss's class Hessians, or their diagonals."""
        return self._problem(1.0, 1.0).expand(weights).curvature(full=full)

    def _problem(self, trust: float, variance: float) -> Problem:
        weighting = self.weighting.times(trust / self.rows.n_units)
        penalty = np.full(self.rows.width, 1 / variance)
        return Problem(self.rows, weighting, LogisticLoss(), penalty, self.n_scores)


@dataclass(frozen=True, eq=False)
class RegressorTask:
    rows: Rows

    def predictive_mean(self, stop: Stop) -> Solution:
        """Fit in standardised coordinates, so that no feature's unit harms the model."""
        intercept, sample = self.rows.coordinates.intercept, self.rows.table.sample(10_000).take()
        centre, scale = centre_and_scale(sample.X, intercept)
        (middle,), (spread,) = centre_and_scale(sample.y[:, None], intercept)
        scale = np.where(scale > 0, scale, 1)
        coordinates = Coordinates(centre, scale, intercept, float(middle), float(spread) or 1.0)
        rows = Rows(self.rows.table, coordinates)
        penalty = weight_penalty(rows, standardize=False, regression=True)
        fit = fit_regression(rows, ErrorLoss(), penalty, Weighting(), stop)
        return replace(fit, weights=coordinates.to_user(fit.weights))

    def mode(self, centre: Array, variance: float, trust: float, stop: Stop) -> Solution:
        table = self.rows.table
        residual = -self.rows.residuals(centre)
        unit = float(np.abs(residual).mean()) or 1.0
        rows = Rows(table.with_target(residual / unit), self.rows.coordinates)
        solve = partial(fit_regression, rows, ErrorLoss(), np.ones(rows.width), Weighting(), stop)
        fit = solve(temperature=trust * unit / table.n_units, variance=variance / unit**2)
        return replace(fit, weights=centre + unit * fit.weights)

    def curvature(self, weights: Array, trust: float, *, full: bool) -> Array:
        residual, n_units = self.rows.residuals(weights), self.rows.n_units
        # Even where the mean makes no error, the posterior's draws err by about width / trust.
        scale = max(float(np.median(np.abs(residual))), min(self.rows.width, n_units) / trust)
        return error_curvature(self.rows, weights, Weighting(1 / n_units), scale, full=full)

    @staticmethod
    def gibbs_loss_gradient(mean: Array, variance: Array, y: Array) -> tuple[Array, Array, Array]:
        """Return each row's certified loss under a Gaussian, and its derivatives in the moments."""
        residual, std = mean - y, np.maximum(np.sqrt(variance), 1e-150)
        z = np.clip(residual, -40 * std, 40 * std) / std
        by_mean, height = erf(z / math.sqrt(2)), density(z)
        return (residual * by_mean + 2 * std * height)[0], by_mean, height / std


Task = ClassifierTask | RegressorTask


class Proposal(NamedTuple):
    posterior: Gaussian
    risk: float  # about its empirical Gibbs risk, weighted by the shares
    n_iter: int
    converged: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Posteriors:
    task: Task
    family: GaussianFamily
    certified: Rows
    share: Weighting  # each row's share of the empirical risk
    full: bool
    typical_trust: float
    stop: Stop

    def laplace(self, trust: float, variance: float) -> Proposal:
        """Return the Laplace fit of prior × exp(−trust · mean training loss)."""
        mode = self.task.mode(self.family.mean, variance, trust, self.stop)
        curvature = trust * self.task.curvature(mode.weights, trust, full=self.full)
        penalty = np.full(self.task.rows.width, 1 / variance)
        posterior = laplace_posterior(self.family, mode.weights, curvature, penalty)
        risk = self._risk(posterior.moments(self._rough.block))
        return Proposal(posterior, risk, mode.n_iter, mode.converged)

    def around_prediction(self, trust: float, variance: float) -> Proposal:
        """Return the mean that is fitted for prediction, with the best spread."""
        mean = self._prediction
        search = PosteriorSearch(self._axes, self._rough.block, variance)
        variances = search.fit_spread(self._cost(self._rough, trust), mean.weights, trust)
        risk = self._risk(search.moments(mean.weights, variances))
        posterior = self._axes.gaussian(mean.weights, variances)
        return Proposal(posterior, risk, mean.n_iter, mean.converged)

    def tightest(self, trust: float, variance: float, *, rough: bool = True) -> Proposal:
        """Return the best mean and spread. A ``rough`` search stops early, on fewer rows."""
        if rough:
            sample = self._rough
            stop = Stop(min(self.stop.max_iter, _ROUGH_ITERATIONS), max(self.stop.tol, 1e-4))
        else:
            size = search_size(self._axes, self.certified, free_mean=True)
            sample, stop = weighted_rows(self.certified, self.share, size), self.stop
        search = PosteriorSearch(self._axes, sample.block, variance)
        cost = self._cost(sample, trust)
        start = min(self._starts(trust, variance), key=lambda each: cost(*search.summary(*each))[0])
        mean, variances, n_iter, settled = search.fit_all(cost, *start, stop)
        risk = self._risk(search.moments(mean, variances), sample)
        return Proposal(self._axes.gaussian(mean, variances), risk, n_iter, settled)

    @property
    def prediction_variance(self) -> float:
        """The prior variance under which the mean that is fitted for prediction is likeliest."""
        return float(np.mean((self._prediction.weights - self.family.mean) ** 2))

    def _starts(self, trust: float, variance: float) -> list[tuple[Array, Array]]:
        mean, centre = self._prediction.weights, self.family.mean
        curvature = trust * self._axes.curvature
        if isinstance(self.task, ClassifierTask) and not centre.any():
            # The 0-1 loss is blind to the posterior's scale, so it starts at the prior's.
            ratio = variance / (float(np.mean(mean**2)) or variance)
            return [(mean * math.sqrt(ratio), 1 / (curvature / ratio + 1 / variance))]
        variances = 1 / (curvature + 1 / variance)
        return [(mean, variances), (centre, variances)]

    @cached_property
    def _prediction(self) -> Solution:
        return self.task.predictive_mean(self.stop)

    @cached_property
    def _axes(self) -> Axes:
        weights = self._prediction.weights
        curvature = self.task.curvature(weights, self.typical_trust, full=self.full)
        return Axes.of(self.family, curvature)

    @cached_property
    def _rough(self) -> Batch:
        return weighted_rows(self.certified, self.share, _ROUGH_ROWS)

    def _risk(self, moments: tuple[Array, Array], sample: Batch | None = None) -> float:
        sample = sample or self._rough
        return float(self.task.gibbs_loss_gradient(*moments, sample.y)[0] @ sample.weight)

    def _cost(self, sample: Batch, trust: float) -> Cost:
        weight = trust * sample.weight

        def cost(mean: Array, variance: Array, kl: float) -> tuple[float, Array, Array, float]:
            losses, by_mean, by_variance = self.task.gibbs_loss_gradient(mean, variance, sample.y)
            return float(losses @ weight) + kl, by_mean * weight, by_variance * weight, 1.0

        return cost


def descend(value: Callable[[Rungs], float], start: Rungs, steps: Sequence[float]) -> Rungs:
    """Return a local minimum over rungs of these ``steps``. A step of 0 holds its rung fixed.

    ``value`` is asked for the same rungs many times, so it should be cached.
    Strides shrink from a factor of about e to one rung. The first two rungs also move together,
    since the edge of the feasible (α, variance) pairs runs diagonally.
    """

    def within_reach(rungs: Rungs) -> float:
        far = any(
            abs(a - b) * step > _REACH for a, b, step in zip(rungs, start, steps, strict=True)
        )
        return math.inf if far else value(rungs)

    every = product(*[(0, -1, 1) if step else (0,) for step in steps])
    moves = [move for move in every if any(move) and not (any(move[:2]) and any(move[2:]))]
    moves.sort(key=np.count_nonzero)
    here, length = start, 1.0
    while moves:
        strides = [max(1, round(length / step)) if step else 0 for step in steps]
        for move in moves:
            there = tuple(a + b * c for a, b, c in zip(here, move, strides, strict=True))
            if within_reach(there) < within_reach(here):
                here = there
                moves.remove(move)
                moves.insert(0, move)
                break
        else:
            if max(strides) == 1:
                break
            length /= 3
    return here


class Found(NamedTuple):
    point: GridPoint
    proposal: Proposal


def search_grid(
    theorem: Theorem,
    grid: Grid,
    propose: Callable[[float, float], Proposal],
    finish: Callable[[float, float], Proposal] | None = None,
    *,
    narrow: bool,
    hint: float = 0.0,
) -> Found:
    """Return the best point, with its posterior from ``finish`` if that is given.

    ``propose`` takes m^α and a prior variance. It ignores Theorem 4.1's tail term, which grows
    with the posterior's norm and spread, so ``narrow`` also tries it on narrower priors.
    A ``hint`` is a second variance to start from, since that theorem has several local minima.
    """

    def is_feasible(rungs: Rungs) -> bool:
        point = grid.point(*rungs[:2])
        return bool(point.loss_cap) or point.prior_variance < theorem.variance_limit(point.alpha)

    def arguments(rungs: Rungs) -> tuple[float, float]:
        point = grid.point(*rungs[:2])
        return theorem.trust(point.alpha), point.prior_variance * math.exp(_NARROWING * rungs[2])

    @cache
    def value(rungs: Rungs) -> float:
        if rungs[2] > 0 or not is_feasible(rungs):
            return math.inf
        return _best_cap(theorem, grid, rungs, propose(*arguments(rungs)))[0]

    ladders = grid.alpha, grid.prior_variance
    steps = [each.step if isinstance(each, Ladder) else 0.0 for each in ladders]
    steps.append(_NARROWING if narrow and grid.loss_cap is not None else 0.0)
    start: Rungs = (0, 0, 0)
    # A half of one row has the same limit at every α, so the walk to feasibility may fail.
    for _ in range(1000 * any(steps[:2])):
        if is_feasible(start):
            break
        start = (start[0] - bool(steps[0]), start[1] - bool(steps[1]), 0)
    starts = [start]
    if hint and grid.loss_cap is not None and isinstance(grid.prior_variance, Ladder):
        hinted = (start[0], grid.prior_variance.around(hint)[1], 0)
        starts.append(descend(value, hinted, [steps[0], 0.0, 0.0]))
    best = min((descend(value, each, steps) for each in starts), key=value)
    proposal = (finish or propose)(*arguments(best))
    return Found(_best_cap(theorem, grid, best, proposal)[1], proposal)


def _best_cap(
    theorem: Theorem, grid: Grid, rungs: Rungs, proposal: Proposal
) -> tuple[float, GridPoint]:
    posterior, caps = proposal.posterior, grid.loss_cap
    risks = [min(proposal.risk, 1) if theorem.envelope is None else proposal.risk]

    @cache
    def value(cap: Rungs) -> float:
        point = grid.point(*rungs[:2], *cap)
        claim = theorem.inequality(point, posterior, risks * len(theorem.parts))
        return claim.evaluate(theorem.settings.delta)

    cap: Rungs = (0,)
    if isinstance(caps, Ladder) and theorem.envelope is not None:
        # The search starts where K is below s for nearly every draw.
        spread = math.sqrt(largest_variance(posterior)) * (math.sqrt(posterior.mean.size) + 2)
        norm = float(np.linalg.norm(posterior.mean)) + spread
        cap = (caps.around(theorem.envelope.feature_norm_bound * norm)[1],)
        cap = descend(value, cap, [1.0])
    return value(cap), grid.point(*rungs[:2], *cap)
