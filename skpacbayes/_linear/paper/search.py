"""The search of a grid for the α, prior variance and s at which a theorem is smallest."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._core.ladders import Ladder
from .grids import Grid, GridPoint
from .posteriors import Proposal
from .theorems import Theorem, largest_variance

Rungs: TypeAlias = tuple[int, ...]

_REACH = 60.0  # how far from its guess a ladder is searched, in natural logarithms
_NARROWING = 0.5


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
