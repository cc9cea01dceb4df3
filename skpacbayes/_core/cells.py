"""Cells of a binary point mass's scores, through which a bound covers every threshold."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._rows.table import Chunk
from .._typing import Array
from .sides import Side

THRESHOLD = "threshold"
UNSURE = -1  # the label of a row that rounding, or a threshold's place in its cell, may change
_MOST_KNOTS = 256  # a cell then holds under 1% of each class
MARGIN = 2.0**-20  # of log-odds: far above rounding error, and far below a visible difference
_NARROWEST_SHARE = 0.9  # of the weight, for the cells that hold no knot


class Cell(NamedTuple):
    """The scores from ``low`` to ``high``. A row among them counts as an error."""

    low: float
    high: float
    first: int  # the number of knots below it
    last: int  # the number of knots below it or inside it
    charge: float

    def sure_labels(self, lower: Array, upper: Array) -> Array:
        """Return the label that any threshold in the cell gives each row, or else `UNSURE`."""
        return np.where(lower > self.high, 1, np.where(upper < self.low, 0, UNSURE))


def cell_around(knots: Array, low: float, high: float) -> Cell:
    """Return the narrowest cell that holds the scores from ``low`` to ``high``.

    A cell runs from just above one knot to just below a later one, so that many rows which tie
    at a knot do not count against the thresholds on either side. Of n knots, at most n + 1 cells
    hold exactly k, and they share the weight 0.9 for k = 0, or else 0.1 / (k (k + 1)).
    """
    starts, ends = np.append(-np.inf, knots + MARGIN), np.append(knots - MARGIN, np.inf)
    first, last = int(np.searchsorted(starts, low, "right")) - 1, int(np.searchsorted(ends, high))
    inside = last - first
    share = (1 - _NARROWEST_SHARE) / (inside * (inside + 1)) if inside else _NARROWEST_SHARE
    charge = math.log((len(knots) + 1) / share)
    return Cell(float(starts[first]), float(ends[last]), first, last, charge)


def right_and_wrong(counts: Array, cell: Cell) -> Array:
    """Return, for each class, how many rows every threshold in a cell gets right, and the rest."""
    right = np.array([counts[0, : cell.first].sum(), counts[1, cell.last + 1 :].sum()])
    return np.column_stack([right, counts.sum(axis=1) - right])


def place_knots(scores: Array, y: Array, n_certified: int, *, also_fixed: bool = False) -> Array:
    """Return knots from the fold's scores, or fixed ones where it has none."""
    size = min(_MOST_KNOTS, 2 * math.isqrt(n_certified) + 2)
    # Each class places half of them, so that a rare one is resolved as finely.
    levels = np.linspace(0, 1, size // 2)
    found = [np.quantile(scores[y == label], levels) for label in np.unique(y)]
    if also_fixed or not found:
        found.append(np.linspace(-8, 8, size))
    knots = np.unique(np.concatenate(found))
    return knots[np.diff(knots, prepend=-np.inf) > 4 * MARGIN]


def count_scores(side: Side, limits: Callable[[Chunk], Array], knots: Array) -> dict[str, Any]:
    """Return the knots, and each class's certified rows counted between them, as plain data.

    ``limits`` gives the least and the most that each row's score may be.
    """
    if side.table.groups is not None:
        return {"knots": knots}  # a group's loss does not follow from counts of rows

    def count(chunk: Chunk) -> Array:
        lower, upper = limits(chunk).T
        # Each row gets the first gap that it is surely below, or that it is not surely above.
        places = (
            np.searchsorted(knots + MARGIN, upper[chunk.y == 0], "right"),
            np.searchsorted(knots - MARGIN, lower[chunk.y == 1], "left"),
        )
        return np.array([np.bincount(each, minlength=len(knots) + 1) for each in places])

    clean = {} if side.clean is None else {"clean counts": side.clean.reduce(count)}
    return {"knots": knots, "counts": side.certified.reduce(count), **clean}
