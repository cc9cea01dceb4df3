"""The posterior that goes with one α and one prior variance, under the paper's bounds.

For these two, every theorem is m^α · (empirical Gibbs risk) + KL, up to terms that they fix and
Theorem 4.1's tail. KL to two priors of one variance is KL to their mean, plus a constant.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ..settings import Stop
from ..solvers.newton import Solution
from ..solvers.rows import Batch, Rows, Weighting, weighted_rows
from ..solvers.spread import Axes, Cost, PosteriorSearch, laplace_posterior, search_size
from ..trusted.gaussian import Gaussian, GaussianFamily
from .tasks import ClassifierTask, Task

_ROUGH_ROWS, _ROUGH_ITERATIONS = 4000, 40  # enough to rank the points of a grid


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
