"""The area under the ROC curve, as a mean over pairs of rows."""

from collections.abc import Mapping

import numpy as np

from .._core.claims import Claim, Inequality
from .._rows.dask.groups import joined, n_buckets, split
from .._rows.dask.pieces import rowwise
from .._rows.table import Table
from .._typing import Array

_KNOT_ROWS = 16  # for each stretch of the scores, so that the stretches are about even


def misranked(table: Table, column: int, position: int) -> tuple[float | None, int]:
    """Return one minus the area, where a tie counts a half, and the size of the rarer class."""
    if not table.n_rows:
        return None, 0
    scores = table.column(lambda chunk: chunk.X[:, column])
    own = rowwise(lambda y: y == position, table.target_column())
    tallies = rowwise(lambda scores, own: _tally(scores, own, ~own), scores, own)
    if table.is_local:
        halves, n_own, n_others = _pairs(*tallies)
    else:
        # Each stretch of the scores is ranked on one worker, and the stretches are in order.
        size = n_buckets(table.n_rows)
        sample = np.sort(table.sample(_KNOT_ROWS * size).collect(lambda chunk: chunk.X[:, column]))
        knots = sample[np.arange(1, size) * len(sample) // size]
        parcels = tallies.map(lambda each: split(np.searchsorted(knots, each[0]), size, *each))
        stretches = parcels.transposed(size).map(lambda arrived: _pairs(*_tally(*joined(arrived))))
        halves, n_own, n_others = stretches.reduce(_in_turn)
    if not (n_own and n_others):
        return None, 0
    return halves / (2 * n_own * n_others), min(n_own, n_others)


def _tally(scores: Array, own: Array, others: Array) -> tuple[Array, ...]:
    """Return the distinct scores in order, with the rows of the class and the others at each."""
    distinct, index = np.unique(scores, return_inverse=True)
    return distinct, *(np.bincount(index, each).astype(np.int64) for each in (own, others))


def _pairs(_: Array, own: Array, others: Array) -> tuple[int, int, int]:
    """Return twice the number of misranked pairs, and the numbers of rows of each kind."""
    return int(others @ (2 * np.cumsum(own) - own)), int(own.sum()), int(others.sum())


def _in_turn(low: tuple[int, int, int], high: tuple[int, int, int]) -> tuple[int, int, int]:
    return low[0] + high[0] + 2 * low[1] * high[2], low[1] + high[1], low[2] + high[2]


def ranking_claim(share: float | None, size: int, kl: float, charges: Mapping[str, float]) -> Claim:
    if share is None:
        return Claim((), 1.0)
    errors = min(float(size), share * size * (1 + 1e-15))
    part = Inequality.of("pair_tail", n_samples=size, kl=kl, charges=charges, n_errors=errors)
    return Claim((part,), 1.0)
