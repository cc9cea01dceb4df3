"""The free search for a lattice point under ``objective="bound"``."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from ..._typing import Array
from ..trusted.decision import class_scores
from ..trusted.lattice import Lattice, feature_length, intercept_length
from .calibration import Leads, calibrate
from .lattice_points import Points, Proposer, penalty_stiffness, point_charge
from .mean import effective_parameters, has_class_hessians
from .newton import Problem, Solution
from .rows import Rows, Weighting, weighted_rows

# From risks and code lengths to the values to minimise.
Merit: TypeAlias = Callable[[Array, Array], Array]

_SCORE_BUDGET = 2**23  # the scores computed to compare one round of points
_WALK_ENTRIES = 2**22  # a walk keeps its rows in memory, so it is skipped on more
_PATIENCE, _LONGEST_WALK = 12, 400  # steps with no gain, and in all
_WALK_SCORES = 2**25  # and fewer steps where each looks at very many scores
_TABU = 7  # the steps for which a move may not be undone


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
    n_steps = int(np.clip(_SCORE_BUDGET // (3 * problem.rows.n_rows * problem.n_scores), 4, 48))
    walker = _Walker(lattice, problem, share, merit)

    def around(weights: Array) -> list[_Found]:
        weights = weights * calibrate(problem.rows, problem.weighting, weights)
        expansion = problem.expand(weights)
        proposer = Proposer(lattice, weights, expansion, penalty_stiffness(expansion))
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
