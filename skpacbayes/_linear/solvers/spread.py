"""Gaussian posteriors that make a bound small."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.optimize import Bounds, minimize

from ..._core.ladders import Ladder
from ..._typing import Array
from ..settings import Stop
from ..trusted.blocks import Block
from ..trusted.gaussian import Divergence, Gaussian, GaussianFamily
from .rows import Rows

Summary: TypeAlias = tuple[Array, Array, float]  # the moments of each row's scores, and KL
# From a summary, to a value and its derivatives in all three parts.
Cost: TypeAlias = Callable[[Array, Array, float], tuple[float, Array, Array, float]]

_LOG_LIMIT = 40.0  # keeps a line search from overflowing a variance
_SPREAD_SCORES, _SPREAD_ROWS = 4000, 500  # enough to place the two numbers behind a spread
_MEAN_SCORES = 200_000  # for a whole mean, with diagonal axes
_MEAN_ROWS = 2000, 30_000  # the fewest for a whole mean, and the most with full axes
_SPREAD_ENTRIES, _MEAN_ENTRIES = 2**22, 2**23  # the numbers that a search may keep


@dataclass(frozen=True, eq=False)
class Axes:
    """Each score's principal axes, scaled so that the prior has variance v along each of them.

    ``directions`` has them as columns, or is diagonal, like a Gaussian's factor. ``curvature`` is
    a loss's second derivative along each.
    """

    family: GaussianFamily
    directions: Array
    curvature: Array

    @classmethod
    def of(cls, family: GaussianFamily, curvature: Array) -> "Axes":
        """Find the axes of class Hessians, or keep the coordinate axes for their diagonals."""
        if curvature.ndim == 2:
            unit = family.precision_diagonal() ** -0.5
            return cls(family, np.broadcast_to(unit, curvature.shape), curvature * unit**2)
        shape = np.diag(family.shape) if family.is_diagonal else family.shape
        values, vectors = np.linalg.eigh(shape.T @ curvature @ shape)
        return cls(family, shape @ vectors, np.maximum(values, 0))

    @property
    def is_diagonal(self) -> bool:
        return self.directions.ndim == 2

    def gaussian(self, mean: Array, variances: Array) -> Gaussian:
        std = np.sqrt(variances)
        return Gaussian(mean, self.directions * (std if self.is_diagonal else std[:, None]))

    def along(self, amounts: Array, *, transpose: bool = False) -> Array:
        """Return the sum of the axes, weighted by ``amounts``, or the transpose of that map."""
        if self.is_diagonal:
            return self.directions * amounts
        directions = self.directions.swapaxes(1, 2) if transpose else self.directions
        return (directions @ amounts[..., None])[..., 0]


def laplace_posterior(
    family: GaussianFamily, mean: Array, curvature: Array, penalty: Array
) -> Gaussian:
    """Return the Gaussian whose precision is the penalised loss's curvature."""
    if curvature.ndim == 2:
        return Gaussian(mean, (curvature + penalty) ** -0.5)
    axes = Axes.of(family, curvature + np.diag(penalty))
    return axes.gaussian(mean, 1 / np.maximum(axes.curvature, 1e-15 * axes.curvature.max()))


def search_size(axes: Axes, rows: Rows, *, free_mean: bool) -> int:
    """Return how many rows a search should use: few for two numbers, many for the whole mean."""
    n_scores = len(axes.curvature)
    if not free_mean:
        size, entries = max(_SPREAD_ROWS, _SPREAD_SCORES // n_scores), _SPREAD_ENTRIES
    else:
        size = _MEAN_SCORES // n_scores if axes.is_diagonal else _MEAN_ROWS[1]
        entries = _MEAN_ENTRIES
    # The search keeps its rows in memory, and with full axes their squares along each.
    per_row = 1 if rows.table.is_sparse else rows.width
    per_row = per_row if axes.is_diagonal else axes.curvature.size
    return min(size, max(_MEAN_ROWS[0] if free_mean else _SPREAD_ROWS, entries // per_row))


class PosteriorSearch:
    """Minimises a cost on some rows, over Gaussians with given axes.

    KL is taken to the prior of this ``variance``, or to the best one if that is None. With a ladder
    of variances it is the best too, and KL includes what straying from the guess is charged.
    """

    def __init__(self, axes: Axes, block: Block, variance: float | Ladder | None) -> None:
        self.axes, self._block = axes, block
        self._ladder = variance if isinstance(variance, Ladder) else None
        self._prior_variance = None if isinstance(variance, Ladder) else variance
        # Diagonal axes are not orthogonal under a full prior, which costs this constant.
        self._skew = 0.0
        if axes.is_diagonal:
            unit = axes.gaussian(axes.family.mean, np.ones_like(axes.curvature))
            self._skew = axes.family.divergence(unit).log_ratio
        else:
            self._squares = np.array([block.scores(each.T) for each in axes.directions])
            np.square(self._squares, out=self._squares)

    def moments(self, mean: Array, variances: Array) -> tuple[Array, Array]:
        return self._block.scores(mean), self._row_variances(variances)

    def summary(self, mean: Array, variances: Array) -> Summary:
        return *self.moments(mean, variances), self._kl(self._distance(mean), variances)[0]

    def fit_spread(self, cost: Cost, mean: Array, temperature: float) -> Array:
        """Return the best variances of the form 1 / (t · curvature + 1/v), from a guess at t."""
        scores, distance = self._block.scores(mean), self._distance(mean)
        curvature = self.axes.curvature
        spread = max(distance, curvature.size / max(temperature * curvature.mean(), 1e-6))
        first = np.log([temperature, curvature.size / spread])

        def objective(point: Array) -> tuple[float, Array]:
            t, precision = np.exp(first + point)
            variances = 1 / (t * curvature + precision)
            value, _, by_log, _ = self._evaluate(cost, scores, distance, variances)
            slopes = -by_log * variances
            return value, np.array([t * np.sum(slopes * curvature), precision * slopes.sum()])

        options, box = {"maxiter": 25, "ftol": 1e-6, "gtol": 2e-2}, Bounds(-12, 12)
        found = minimize(objective, np.zeros(2), jac=True, bounds=box, options=options)
        t, precision = np.exp(first + found.x)
        return 1 / (t * curvature + precision)

    def fit_all(
        self, cost: Cost, mean: Array, variances: Array, stop: Stop
    ) -> tuple[Array, Array, int, bool]:
        """Return the best mean and variances near these, the iterations, and whether it settled."""
        axes, family, std = self.axes, self.axes.family, np.sqrt(variances)

        def unpack(point: Array) -> tuple[Array, Array]:
            # In these units the cost curves about equally in every direction.
            move, stretch = point.reshape(2, *mean.shape)
            stretch = np.clip(stretch, -_LOG_LIMIT, _LOG_LIMIT)
            return mean + axes.along(std * move), variances * np.exp(stretch)

        def objective(point: Array) -> tuple[float, Array]:
            centre, spread = unpack(point)
            white = family.whiten(centre - family.mean)
            value, by_score, by_log, by_distance = self._evaluate(
                cost, self._block.scores(centre), float(np.sum(white**2)), spread
            )
            by_mean = self._block.combine(by_score)
            by_mean = by_mean + 2 * by_distance * family.whiten(white, transpose=True)
            return value, np.append(std * axes.along(by_mean, transpose=True), by_log)

        options = {"maxiter": stop.max_iter, "ftol": stop.tol, "gtol": 1e-3}
        start = np.zeros(2 * mean.size)
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        return *unpack(found.x), int(found.nit), found.status != 1

    def _distance(self, mean: Array) -> float:
        return float(np.sum(self.axes.family.whiten(mean - self.axes.family.mean) ** 2))

    def _row_variances(self, variances: Array) -> Array:
        if self.axes.is_diagonal:
            return self._block.square_scores(variances * self.axes.directions**2)
        return (variances[:, None] @ self._squares)[:, 0]

    def _kl(self, distance: float, variances: Array) -> tuple[float, float, float]:
        """Return KL, the prior's variance, and the slope of the charge in the total spread."""
        log_ratio = self._skew - float(np.log(variances).sum())
        divergence = Divergence(variances.size, distance + float(variances.sum()), log_ratio)
        prior_variance = self._prior_variance or divergence.best_variance
        if self._ladder is None:
            return divergence.at(prior_variance), prior_variance, 0.0
        stray = math.log(prior_variance / self._ladder.guess) / self._ladder.width
        slope = 2 * stray / (1 + stray**2) / self._ladder.width / divergence.spread
        return divergence.at(prior_variance) + math.log1p(stray**2), prior_variance, slope

    def _evaluate(
        self, cost: Cost, scores: Array, distance: float, variances: Array
    ) -> tuple[float, Array, Array, float]:
        """Return the cost, and its derivatives in the scores, log variances and distance."""
        kl, prior_variance, slope = self._kl(distance, variances)
        value, by_score, by_row_variance, by_kl = cost(scores, self._row_variances(variances), kl)
        if self.axes.is_diagonal:
            by_variance = self._block.square_combine(by_row_variance) * self.axes.directions**2
        else:
            by_variance = (self._squares @ by_row_variance[..., None])[..., 0]
        by_spread = 0.5 / prior_variance + slope
        by_log = by_variance * variances + by_kl * (by_spread * variances - 0.5)
        return value, by_score, by_log, by_kl * by_spread
