"""What a fit counts so that a point mass can be certified inside a wrapper, without its rows.

A binary classifier counts its scores, for any threshold. A regressor counts its errors in the units
of a target whose logarithm or square root it was fitted on. Both are kept as plain data.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._core.ladders import cap_ladder
from ..._core.sides import Side
from ..._core.tails import histogram
from ..._rows.passes import entry_bound
from ..._rows.table import Chunk
from ..._rows.units import UnitLosses
from ..._typing import Array, Matrix
from .decision import linear_scores
from .losses import ErrorLoss

_EPS = float(np.finfo(float).eps)
_FOLD_ROWS = 20_000  # they place the knots, and guess the largest error, well enough
_MOST_KNOTS = 256  # a cell then holds under 1% of each class
_MARGIN = 2.0**-20  # of log-odds: far above rounding error, and far below a visible difference
_NARROWEST_SHARE = 0.9  # of the weight, for the cells that hold no knot


def score_limits(X: Matrix, coef: Array, intercept: Array) -> tuple[Array, Array]:
    """Return each row's score ∓ at least 4τ, for the tolerance τ of `DecisionRule`."""
    scores, unit = linear_scores(X, coef, intercept)[0], 32 * (coef.shape[1] + 2) * _EPS
    slack = unit * (np.abs(coef[0]).sum() * entry_bound(X) + abs(intercept[0]))
    if not slack < _MARGIN / 16:  # a bound for all the rows at once is quick, but may be coarse
        slack = unit * (abs(X) @ np.abs(coef[0]) + abs(intercept[0]))
    return scores - slack, scores + slack


class Cell(NamedTuple):
    """The scores from ``low`` to ``high``. A row among them counts as an error."""

    low: float
    high: float
    first: int  # the number of knots below it
    last: int  # the number of knots below it or inside it
    charge: float

    def sure_labels(self, lower: Array, upper: Array) -> Array:
        """Return the label that any threshold in the cell gives each row, or else −1."""
        return np.where(lower > self.high, 1, np.where(upper < self.low, 0, -1))


def cell_around(knots: Array, low: float, high: float) -> Cell:
    """Return the narrowest cell that holds the scores from ``low`` to ``high``.

    A cell runs from just above one knot to just below a later one, so that many rows which tie
    at a knot do not count against the thresholds on either side. Of n knots, at most n + 1 cells
    hold exactly k, and they share the weight 0.9 for k = 0, or else 0.1 / (k (k + 1)).
    """
    starts, ends = np.append(-np.inf, knots + _MARGIN), np.append(knots - _MARGIN, np.inf)
    first, last = int(np.searchsorted(starts, low, "right")) - 1, int(np.searchsorted(ends, high))
    inside = last - first
    share = (1 - _NARROWEST_SHARE) / (inside * (inside + 1)) if inside else _NARROWEST_SHARE
    charge = math.log((len(knots) + 1) / share)
    return Cell(float(starts[first]), float(ends[last]), first, last, charge)


def count_scores(side: Side, coef: Array, intercept: Array) -> dict[str, Any]:
    """Return knots from the fold, and each class's certified rows counted between them."""
    knots = _knots(side, coef, intercept)
    if side.table.groups is not None:
        return {"knots": knots}  # a group's loss does not follow from counts of rows

    def count(chunk: Chunk) -> Array:
        lower, upper = score_limits(chunk.X, coef, intercept)
        # Each row gets the first gap that it is surely below, or that it is not surely above.
        places = (
            np.searchsorted(knots + _MARGIN, upper[chunk.y == 0], "right"),
            np.searchsorted(knots - _MARGIN, lower[chunk.y == 1], "left"),
        )
        return np.array([np.bincount(each, minlength=len(knots) + 1) for each in places])

    return {"knots": knots, "counts": side.certified.reduce(count)}


def right_and_wrong(counts: Array, cell: Cell) -> Array:
    """Return, for each class, how many rows every threshold in a cell gets right, and the rest."""
    right = np.array([counts[0, : cell.first].sum(), counts[1, cell.last + 1 :].sum()])
    return np.column_stack([right, counts.sum(axis=1) - right])


def _knots(side: Side, coef: Array, intercept: Array) -> Array:
    size = min(_MOST_KNOTS, 2 * math.isqrt(side.certified.n_units) + 2)
    knots, fold = np.linspace(-8, 8, size), side.fold.sample(_FOLD_ROWS)
    if fold.n_rows:
        scores, y = fold.collect(
            lambda chunk: np.array([linear_scores(chunk.X, coef, intercept)[0], chunk.y])
        )
        # Each class places half of them, so that a rare one is resolved as finely.
        shares = np.linspace(0, 1, size // 2)
        knots = np.concatenate([np.quantile(scores[y == label], shares) for label in np.unique(y)])
    knots = np.unique(knots)
    return knots[np.diff(knots, prepend=-np.inf) > 4 * _MARGIN]


# exp and expm1 give the same errors.
INVERSES: dict[str, Callable[[Array], Array]] = {"exp": np.exp, "square": np.square}
_DOMAINS = {"exp": (-150.0, 150.0), "square": (0.0, 1e65)}  # squared errors are then floats


def count_errors(
    side: Side, coef: Array, intercept: Array, loss: ErrorLoss
) -> dict[str, dict[str, Any]]:
    """Return a histogram of the losses after each inverse that the targets could have come from."""
    extent: Array = side.table.targets().reduce(_extent, np.minimum)
    least, most, precision = extent
    names = [name for name, (low, high) in _DOMAINS.items() if low <= least and -most <= high]

    def predict(chunk: Chunk) -> Array:
        scores = linear_scores(chunk.X, coef, intercept)[0]
        return scores if loss.target_range is None else np.clip(scores, *loss.target_range)

    tables = {name: _error_table(side, predict, name, precision, loss.power) for name in names}
    return {name: table for name, table in tables.items() if table}


def _extent(chunk: Chunk) -> Array:
    """Return the least target, minus the largest, and the precision of the type that holds them.

    NumPy takes the logarithm of a narrow type in that type, whose rounding the targets then show.
    """
    y, kinds = chunk.y, (np.float16, np.float32, np.float64)
    with np.errstate(all="ignore"):
        kind = next(
            kind
            for kind in kinds
            if (y[:8].astype(kind) == y[:8]).all() and (y.astype(kind) == y).all()
        )
    return np.array([y.min(), -y.max(), np.finfo(kind).eps], dtype=float)


def _error_table(
    side: Side, predict: Callable[[Chunk], Array], name: str, precision: float, power: int
) -> dict[str, Any] | None:
    inverse, n_units = INVERSES[name], side.certified.n_units

    def errors(chunk: Chunk, precision: float = precision) -> Array:
        with np.errstate(all="ignore"):
            targets = inverse(chunk.y)
            slack = 4 * precision * (1 + np.abs(chunk.y) * (name == "exp")) * targets
            return np.abs(inverse(predict(chunk)) - targets) + slack

    # The precision is read off every row, so it has no part in the ladder.
    guess = side.fold.sample(_FOLD_ROWS).reduce(
        lambda chunk: max(1e-100, 1e-6 * inverse(chunk.y).max(), errors(chunk, 0).max()), max
    )
    largest = side.certified.reduce(lambda chunk: errors(chunk).max(), np.maximum)
    if not (guess < 1e140 and largest < 1e140):
        return None
    ladder = cap_ladder(float(guess), rough=True)
    rung = math.ceil(ladder.position(max(largest, 1e-6 * guess) * (1 + 1e-9)))
    cap = ladder.value(rung)

    def summarise(units: UnitLosses) -> tuple[Array, float]:
        losses = units.overall()
        return histogram(losses, cap**power)[0], float(np.sum(losses / n_units))

    counts, risk = side.certified.reduce_units(lambda chunk: errors(chunk) ** power, summarise)
    return {
        "cap": cap,
        "charge": ladder.charge(rung),
        "counts": counts.astype(np.min_scalar_type(counts.max())),
        "risk": risk,
    }
