"""The lattice point of ``objective="loss"``: the best-certified one that behaves like the mean.

Two limits keep the model as good as the mean. The training loss may rise only a little. That
alone lets a sparse model through that fits the training rows and no others, so the scores must
also stay closely correlated with the mean's on rows not yet seen.
"""

import math

import numpy as np

from ..._typing import Array
from ..trusted.lattice import Lattice
from .calibration import Leads
from .error_rate import bound_exponent
from .lattice_points import Points, Proposer, penalty_stiffness
from .mean import effective_parameters, has_class_hessians
from .newton import Problem, Solution
from .rows import Batch, Rows, Weighting, class_totals
from .scaling import column_moments
from .worth import unevenness

_SCORE_BUDGET = 400_000  # the scores computed to compare candidates
_COVARIANCE_ROWS = 10_000  # enough to measure a drift of a few per cent
_OCTAVES, _STEPS = (-0.7, 1.8), 48  # the steps tried, around the one that does the allowed damage
_ROUNDS = 16  # each aims at a third of the damage or less, so the last is all but exact
_LOSS_SHARE, _STANDARD_ERRORS = 0.01, 2  # of the loss: a hundredth, or less where rows could tell
_CLEAN_SHARE = 0.06  # of the loss on new rows: clean classes then get a tenth more errors
_DRIFT = 0.03  # the share of the scores' variance that the mean's may leave unexplained
_DRIFT_WEIGHT = 0.3  # of the drift against the loss, while rounding


def rounded_mean(
    lattice: Lattice, solution: Solution, delta: float, *, strict: bool
) -> tuple[Array, int, float]:
    """Return k, the rung of its step, and the multiple of its weights that fits best.

    With ``strict``, the fold's own fit is too far from the mean unless the two hardly differ.
    """
    problem, mean, prior = solution.problem, solution.weights, lattice.prior
    size = problem.rows.n_rows * len(mean)
    is_large = size > _SCORE_BUDGET // 5
    n_points = 3 if is_large else int(np.clip(_SCORE_BUDGET // size, 6, 24))

    loss = solution.expansion.loss
    count = float(effective_parameters(solution).sum())
    # Noise in the fit already costs half a nat for each parameter on new rows, and loss + count
    # estimates the loss there. Rounding may add a part of the first, or a share of the loss.
    share = min(_LOSS_SHARE, _STANDARD_ERRORS / math.sqrt(problem.rows.n_units))
    clean = _CLEAN_SHARE / unevenness(problem.rows) * (loss + count)
    allowance = max(min(count / (8 if strict else 3), clean), share * loss, 1e-100)
    # Where a class is rare, the scores are used to rank, and errors say little about that.
    totals = class_totals(problem.rows.table, Weighting(), len(mean))
    impurity = 1 - np.sum((totals / problem.rows.n_units) ** 2)
    spread = _ScoreSpread(problem.rows, mean, _DRIFT * math.sqrt(np.clip(2 * impurity, 1e-12, 1)))
    stiffness = penalty_stiffness(solution.expansion) + _DRIFT_WEIGHT * spread.stiffness(allowance)
    proposer = Proposer(lattice, mean, solution.expansion, stiffness)

    aim = allowance
    for rounds_left in reversed(range(_ROUNDS)):
        points = proposer.propose(aim, _OCTAVES, _STEPS)
        drift = spread.drift(points.weights)
        if is_large and rounds_left and drift.min() > 1:
            aim /= _shortfall(drift)  # no pass over the rows could admit any of these
            continue
        strain = np.maximum(points.damage / aim - _DRIFT_WEIGHT * drift, 0)
        strain += 1e6 * np.maximum(drift - 1, 0)
        index = _shortlist(points, strain, n_points)
        points, drift = points[index], drift[index]
        scale = points.scale
        if not is_large:
            # With more rows, the quadratic model's scale is as good.
            ridge = np.sum(problem.penalty * points.weights**2, axis=(1, 2))
            scale = _best_scale(problem, points.weights, scale, ridge)
        losses, errors = _loss_errors(problem, points.weights, scale)
        excess = np.maximum((losses - loss) / allowance, drift)
        if excess.min() <= 1:
            break
        aim /= _shortfall(excess)
    bound = bound_exponent(errors / prior.n_samples, points.nats - math.log(delta), prior.n_samples)
    best = int(np.argmin(np.where(excess <= 1, bound + 1e-9 * points.nats, 1e9 + excess)))
    return points.k[best], int(points.rung[best]), float(scale[best])


def _shortfall(excess: Array) -> float:
    """Return by what factor to lower the aim, when every point is past a limit."""
    return float(np.clip(2 * excess.min(), 3, 1000))


def _best_scale(problem: Problem, weights: Array, scale: Array, ridge: Array) -> Array:
    weighting = problem.weighting

    def terms(batch: Batch) -> tuple[Array, ...]:
        leads = Leads.of(batch, weights)
        return leads.values, leads.top, weighting(batch)

    values, top, weight = problem.rows.total(
        terms, lambda a, b: tuple(np.concatenate(pair, axis=-1) for pair in zip(a, b, strict=True))
    )
    return Leads(values, top).best_scale(scale, weight, 1, ridge=ridge)


def _loss_errors(problem: Problem, weights: Array, scale: Array) -> tuple[Array, Array]:
    """Return each model's training loss at its scale, and its errors on the certified rows."""
    weighting = problem.weighting

    def terms(batch: Batch) -> tuple[Array, Array]:
        leads = Leads.of(batch, weights)
        return leads.loss(scale, weighting(batch)), leads.wrong() @ (batch.weight * batch.certified)

    return problem.rows.total(terms, per_row=weights[..., 0].size)


def _shortlist(points: Points, strain: Array, size: int) -> Array:
    """Return the shortest points under each of several limits, as ``strain`` is only a forecast."""
    chosen: list[int] = []
    limits = (0.2, 0.5, 0.8, 1.0, 1.4, 2.2) if size > 6 else (0.5, 0.85, 1.0)
    for turn, limit in enumerate(limits, start=1):
        order = np.lexsort((points.nats.round(6), np.maximum(strain, limit)))
        fresh = [i for i in order[: 2 * size].tolist() if i not in chosen]
        chosen += fresh[: size * turn // len(limits) - len(chosen)]
    return np.array(chosen)


class _ScoreSpread:
    """The covariance of new rows, by which two sets of weights are compared.

    The sample's covariance is blind in some directions when there are many columns, so it is
    shrunk towards its diagonal.
    """

    def __init__(self, rows: Rows, mean: Array, limit: float) -> None:
        self._limit, n_units = limit, rows.n_units
        rows = rows.sample(max(_COVARIANCE_ROWS, rows.width // 2))
        centre, variance = column_moments(rows)
        self._covariance = variance
        if has_class_hessians(*mean.shape):
            blind = rows.width / (rows.width + min(rows.n_rows, n_units))
            gram = rows.total(lambda batch: batch.block.gram(np.ones(len(batch.y))))
            sample = gram / rows.n_rows - np.outer(centre, centre)
            sample *= np.outer(variance > 0, variance > 0)
            self._covariance = (1 - blind) * sample + blind * np.diag(variance)
        self._pull = self._times(mean)
        self._size = float(np.sum(self._pull * mean))

    def stiffness(self, allowance: float) -> Array:
        """Return the Hessian under which the largest drift does as much damage as ``allowance``."""
        factor = 2 * allowance / (self._limit * self._size) if self._size > 1e-20 else 0
        return self._covariance * factor

    def drift(self, weights: Array) -> Array:
        """Return 1 − (each model's correlation with the mean)², as a share of its limit."""
        if self._size <= 1e-20:
            return np.zeros(len(weights))
        overlap = np.maximum(np.sum(weights * self._pull, axis=(1, 2)), 0)
        size = np.sum(weights * self._times(weights), axis=(1, 2))
        return (1 - overlap**2 / np.maximum(size * self._size, 1e-300)) / self._limit

    def _times(self, weights: Array) -> Array:
        covariance = self._covariance
        return weights * covariance if covariance.ndim == 1 else weights @ covariance
