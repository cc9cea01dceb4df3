"""How many independent rows a group is worth to a fit. No certificate depends on it.

Every group has a weight of 1, which suits copies of one row. Rows that differ teach more, and
under that weight the penalty would be too strong by as much as the group's size.
"""

import math
from dataclasses import replace

import numpy as np

from ..._rows.table import Chunk, UnitLosses
from ..._typing import Array
from ..trusted.blocks import to_block
from .rows import Rows, random_signs

_OUTLYING = 5.0  # a row's distance counts up to this many scales, so that no one row decides
_ROUNDING = 1e-9  # a smaller share of a variance is rounding error
_MOST_UNEVEN = 3.0  # about that of log-normal sizes. More is seldom so for most of the groups


def unevenness(rows: Rows) -> float:
    """Return the rows' number over Kish's effective one, which is 1 where groups are of one size.

    The rows of large groups weigh little, yet they place a clean boundary as well as any. So a
    classifier's penalty, and its rounding, must spare them by this much more.
    """
    if rows.n_units == rows.n_rows:
        return 1.0
    squares = rows.table.targets().reduce(lambda chunk: chunk.weight @ chunk.weight)
    return min(round(float(squares) * rows.n_rows / rows.n_units**2, 6), _MOST_UNEVEN)


def unit_worth(rows: Rows, *, regression: bool) -> float:
    """Return a number from 1 to the groups' size, by how much the rows of a group differ.

    Features are compared along one direction, in which all the columns have an equal part.
    """
    if rows.n_units == rows.n_rows:
        return 1.0
    coordinates = rows.coordinates
    direction = random_signs(0, rows.width)[None] / math.sqrt(rows.width)

    def position(chunk: Chunk) -> Array:
        scores = to_block(chunk.X, coordinates).scores(direction)[0]
        return np.clip(scores, -_OUTLYING, _OUTLYING)

    def sums(units: UnitLosses) -> tuple[Array, Array, float]:
        assert units.numbers is not None
        y = np.clip(coordinates.target(units.y), -_OUTLYING, _OUTLYING)
        sizes = np.bincount(units.numbers)
        return _moments(units), _moments(replace(units, losses=y)), np.sum(1 / sizes[sizes > 0])

    features, target, inverse_size = (
        total / rows.n_units for total in rows.table.reduce_units(position, sums)
    )
    distinct = _distinct_share(features, inverse_size)
    if not regression:
        # Rows that lie on both sides of the boundary place it, and that goes by their distance.
        distinct = math.sqrt(distinct)
    elif distinct:
        # Where the groups are too few to settle every weight, their rows' differences must.
        follows = min(1, _distinct_share(target, inverse_size) / distinct)
        distinct = max(distinct, follows * (1 - rows.n_units / rows.width))
    return float(1 + distinct * (1 / inverse_size - 1))


def _moments(units: UnitLosses) -> Array:
    """Add up the groups' means, their mean squares and their squared means."""
    means, squares = units.overall(), replace(units, losses=units.losses**2).overall()
    return np.array([means.sum(), squares.sum(), means @ means])


def _distinct_share(moments: Array, inverse_size: float) -> float:
    """Return the variance within the groups, as a share of what independent rows would show."""
    mean, square, between = moments
    if square - between <= _ROUNDING * square:
        return 0.0
    return float(min(1, (square - between) / (square - mean**2) / (1 - inverse_size)))
