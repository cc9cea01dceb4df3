"""The scales of whatever is constant on the fold. They look at every row, so they are charged."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._rows.table import Chunk, Table
from ..._typing import Array
from ..trusted.candidates import UnseenRungs
from ..trusted.ladders import UNSEEN_SCALES
from ..trusted.prior import Prior
from .caps import largest
from .scaling import noise

_TARGET_ROWS = 20_000  # enough to place a median


class Unseen(NamedTuple):
    prior: Prior  # at these scales
    rungs: UnseenRungs
    reach: Array  # how far each unseen column strays from its constant, beyond rounding error
    any_strays: bool  # whether any differs from it at all


def column_reach(table: Table, columns: Array, centre: Array) -> tuple[Array, bool]:
    """Return these columns' largest distances from their centres, and whether any is above 0.

    A distance that is mere rounding error counts as 0 in the first.
    """

    def reach(chunk: Chunk) -> Array:
        if sparse.issparse(chunk.X) and not centre.any():
            distance = np.zeros(chunk.X.shape[1])
            np.maximum.at(distance, chunk.X.indices, np.abs(chunk.X.data, dtype=float))
            return np.array([distance[columns]] * 2)
        values = chunk.X[:, columns]
        if sparse.issparse(values):
            values = values.tocsc()
            low, high = values.min(axis=0).toarray().ravel(), values.max(axis=0).toarray().ravel()
        else:
            low, high = values.min(axis=0), values.max(axis=0)
        distance = np.maximum(high - centre, centre - low)
        return np.array([np.where(distance > noise(centre, values.dtype), distance, 0), distance])

    found: Array = table.reduce(reach, np.maximum) if len(columns) else np.empty((2, 0))
    return found[0], bool(found[1].any())


def scale_unseen(prior: Prior) -> Unseen:
    table, coordinates = prior.side.table, prior.coordinates
    reach, strays = column_reach(table, prior.unseen, coordinates.centre[prior.unseen])
    rungs, centre = (_rung(reach), 0), coordinates.target_centre
    if prior.unseen_target:
        distances = np.abs(table.sample(_TARGET_ROWS).y - centre)
        if not distances.any():
            distances = np.array([largest(lambda chunk: np.abs(chunk.y - centre), table)])
        rungs = rungs[0], _rung(distances)
    return Unseen(prior.scaled(rungs), rungs, reach, strays)


def _rung(distances: Array) -> int:
    distances = distances[distances > 0]
    return round(UNSEEN_SCALES.position(float(np.median(distances)) / 2)) if distances.size else 0
