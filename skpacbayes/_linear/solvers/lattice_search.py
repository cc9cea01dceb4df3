"""The search for the lattice point that ships: the best certified, or the best like the mean.

Under ``objective="loss"``, two limits keep the model as good as the mean. The training loss may
rise only a little. That alone lets a sparse model through that fits the training rows and no
others, so the scores must also stay closely correlated with the mean's on rows not yet seen.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from ..._typing import Array
from ..trusted.decision import class_scores
from ..trusted.lattice import Lattice, feature_length, intercept_length
from .error_rate import Leads, bound_exponent, calibrate
from .lattice_points import Points, Proposer, point_charge
from .mean import effective_parameters, has_class_hessians, unevenness
from .newton import Problem, Solution
from .rows import Batch, Rows, Weighting, class_totals, weighted_rows
from .scaling import column_moments

# From risks and code lengths to the values to minimise.
Merit: TypeAlias = Callable[[Array, Array], Array]

_SCORE_BUDGET = 400_000  # the scores computed to compare candidates
_COVARIANCE_ROWS = 10_000  # enough to measure a drift of a few per cent
_OCTAVES, _STEPS = (-0.7, 1.8), 48  # the steps tried, around the one that does the allowed damage
_ROUNDS = 16  # each aims at a third of the damage or less, so the last is all but exact
_LOSS_SHARE, _STANDARD_ERRORS = 0.01, 2  # of the loss: a hundredth, or less where rows could tell
_CLEAN_SHARE = 0.06  # of the loss on new rows: clean classes then get a tenth more errors
_DRIFT = 0.03  # the share of the scores' variance that the mean's may leave unexplained
_DRIFT_WEIGHT = 0.3  # of the drift against the loss, while rounding
_ROUND_SCORES = 2**23  # the scores computed to compare one round of the tightest points
_WALK_ENTRIES = 2**22  # a walk keeps its rows in memory, so it is skipped on more
_PATIENCE, _LONGEST_WALK = 12, 400  # steps with no gain, and in all
_WALK_SCORES = 2**25  # and fewer steps where each looks at very many scores
_TABU = 7  # the steps for which a move may not be undone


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
    stiffness = _DRIFT_WEIGHT * spread.stiffness(allowance)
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


@dataclass(frozen=True, order=True)
class _Found:
    value: float
    k: Array = field(compare=False)
    rung: int = field(compare=False)


def tightest_point(
    lattice: Lattice, solution: Solution, mean: Array, share: Weighting, merit: Merit
) -> tuple[Array, int]:
    """Return the k and the rung with the least ``merit``, for rows with these shares of the risk.

    It rounds the loss's minimiser and ``mean``, coarsely and finely, and walks on from the best.
    """
    problem = solution.problem
    count = max(1.0, float(effective_parameters(solution).sum()))
    n_steps = int(np.clip(_ROUND_SCORES // (3 * problem.rows.n_rows * problem.n_scores), 4, 48))
    walker = _Walker(lattice, problem, share, merit)

    def around(weights: Array) -> list[_Found]:
        weights = weights * calibrate(problem.rows, problem.weighting, weights)
        expansion = problem.expand(weights)
        proposer = Proposer(lattice, weights, expansion)
        damages = np.geomspace(count / 3, max(3 * count, expansion.value / 3), 4)
        proposed = (proposer.propose(each, (-1, 2), n_steps) for each in damages)
        found = [_best(points, problem, share, merit) for points in proposed]
        return [walker.walk(each) for each in sorted(found)[:2]]

    best = min(around(solution.weights) + around(mean))
    return best.k, best.rung


def _best(points: Points, problem: Problem, share: Weighting, merit: Merit) -> _Found:
    weights = points.weights
    risk = problem.rows.total(
        lambda batch: Leads.of(batch, weights).wrong() @ share(batch), per_row=weights[..., 0].size
    )
    values = merit(risk, points.nats)
    best = int(np.argmin(values.round(12)))
    return _Found(float(values[best]), points.k[best], int(points.rung[best]))


class _Walker:
    """A tabu search by steps of ±1 in one coordinate, on the exact count of errors."""

    def __init__(self, lattice: Lattice, problem: Problem, share: Weighting, merit: Merit) -> None:
        self._lattice, self._merit = lattice, merit
        rows = Rows(lattice.prior.side.certified, problem.rows.coordinates)
        n_rows, width = rows.n_rows, rows.width
        self._able = has_class_hessians(problem.n_scores, width) and n_rows * width <= _WALK_ENTRIES
        if self._able:
            self._block, self._y, self._share, *_ = weighted_rows(rows, share, n_rows)
            # What a unit step in each coordinate adds to a row's score.
            moves = self._block.scores(lattice.prior.family.colour(np.eye(width)))
            self._moves = np.ascontiguousarray(moves.T)
            self._reach = np.abs(self._moves).max(axis=1)

    def walk(self, start: _Found) -> _Found:
        if not self._able:
            return start
        lattice, best, k = self._lattice, start, start.k.copy()
        step = lattice.step(start.rung)
        scores = class_scores(self._block.scores(lattice.weights(k, step))) / step
        frozen_until = np.zeros((2, *k.shape), dtype=int)
        turn = last_gain = 0
        longest = min(_LONGEST_WALK, _WALK_SCORES // scores.size)
        while turn - last_gain < _PATIENCE and turn < longest:
            turn += 1
            values = self._merit(self._risks(scores, len(k)), self._nats(k, start.rung))
            values = np.where((frozen_until < turn) | (values < best.value - 1e-12), values, np.inf)
            side, score, column = np.unravel_index(np.argmin(values.round(12)), values.shape)
            k[score, column] += 1 - 2 * side
            scores[score - len(k)] += (1 - 2 * side) * self._moves[:, column]
            frozen_until[1 - side, score, column] = turn + _TABU
            if values[side, score, column] < best.value - 1e-12:
                best = _Found(float(values[side, score, column]), k.copy(), start.rung)
                last_gain = turn
        return best

    def _risks(self, scores: Array, n_scores: int) -> Array:
        """Return the risk after each step up, and each step down."""
        own = self._y, np.arange(len(self._y))
        lead = scores - scores[own]
        lead[own] = -np.inf
        top, beaten_by = lead.max(axis=0), (lead >= 0).sum(axis=0)
        risks = np.empty((2, n_scores, self._moves.shape[1]))
        for score, label in enumerate(range(len(scores) - n_scores, len(scores))):
            mine = self._y == label
            gap = np.where(mine, top, lead[label])
            lost = ~mine & (beaten_by > (lead[label] >= 0))
            open_ = ~lost & (np.abs(gap) <= self._reach)
            near = np.flatnonzero(open_)
            change = self._moves[near] * np.where(mine[near], -1.0, 1.0)[:, None]
            settled, needed = self._share @ (~open_ & (beaten_by > 0)), -gap[near, None] - 1e-9
            risks[0, score] = settled + self._share[near] @ (change >= needed)
            risks[1, score] = settled + self._share[near] @ (change <= -needed)
        return risks

    def _nats(self, k: Array, rung: int) -> Array:
        """Return what the certificate pays after each step up, and each step down."""
        coordinates = self._lattice.prior.coordinates
        intercept, n_features = coordinates.intercept, coordinates.n_features
        signs = np.array([1, -1])[:, None, None]
        before, after = np.abs(k), np.abs(k + signs)
        after[..., n_features:] = before[:, n_features:]
        features = before[:, :n_features]
        count = np.count_nonzero(features) + (after > 0).astype(int) - (before > 0)
        nats = feature_length(count, features.sum() + after - before, features.size)
        if intercept:
            # A step in a feature's weight moves only the norm, which takes few distinct values.
            square = np.sum(features**2)
            norms, which = np.unique(square + after**2 - before**2, return_inverse=True)
            lengths = intercept_length(k[:, -1], norms)[which].reshape(nats.shape)
            lengths[..., -1] = intercept_length(k[:, -1] + signs * np.eye(len(k)), np.array(square))
            nats += lengths
        return nats + point_charge(self._lattice, rung)
