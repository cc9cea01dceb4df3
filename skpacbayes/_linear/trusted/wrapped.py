"""What a fit counts so that a point mass can be certified inside a wrapper, without its rows.

A binary classifier counts its scores, for any threshold. A regressor counts its errors in the units
of a target whose logarithm or square root it was fitted on. Both are kept as plain data.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.cells import MARGIN, count_scores, place_knots
from ..._core.ladders import cap_ladder
from ..._core.means import tally
from ..._core.sides import Side
from ..._rows.columns import persisted
from ..._rows.passes import entry_bound
from ..._rows.table import Chunk, Table
from ..._typing import Array, Matrix
from .decision import linear_scores, score_errors, sizes_of_terms
from .losses import ErrorLoss

_EPS = float(np.finfo(float).eps)
_FOLD_ROWS = 20_000  # they place the knots, and guess the largest error, well enough


def score_limits(X: Matrix, coef: Array, intercept: Array) -> Array:
    """Return each row's score ∓ at least 4τ, for the tolerance τ of `DecisionRule`."""
    scores, unit = linear_scores(X, coef, intercept)[0], 32 * (np.count_nonzero(coef) + 2) * _EPS
    slack = unit * (np.abs(coef[0]).sum() * entry_bound(X) + abs(intercept[0]))
    if not slack < MARGIN / 16:  # a bound for all the rows at once is quick, but may be coarse
        slack = unit * (sizes_of_terms(X, np.abs(coef[0])) + abs(intercept[0]))
    return np.array([scores - slack, scores + slack]).T


def count_linear_scores(side: Side, coef: Array, intercept: Array) -> dict[str, Any]:
    scores, y, fold = np.empty(0), np.empty(0), side.fold.sample(_FOLD_ROWS)
    if fold.n_rows:
        scores, y = fold.collect(
            lambda chunk: np.array([linear_scores(chunk.X, coef, intercept)[0], chunk.y])
        )
    knots = place_knots(scores, y, side.certified.n_units)
    return count_scores(side, lambda chunk: score_limits(chunk.X, coef, intercept), knots)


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
        """One complex column carries both the prediction and its rounding error."""
        scores = linear_scores(chunk.X, coef, intercept)[0]
        scores = scores if loss.target_range is None else np.clip(scores, *loss.target_range)
        typical = np.abs(scores - chunk.y).mean()
        return scores + 1j * score_errors(chunk.X, coef, intercept, beside=typical)

    if not names:
        return {}
    predictions = persisted(side.table.column(predict))  # so that X is read once
    readings = {"counts": side.certified, "clean counts": side.clean}
    certified = {key: rows.with_column(predictions) for key, rows in readings.items() if rows}
    fold = side.fold.with_column(predictions)
    tables = {name: _error_table(fold, certified, name, precision, loss.power) for name in names}
    return {name: table for name, table in tables.items() if table}


def _extent(chunk: Chunk) -> Array:
    """Return the least target, minus the largest, and the precision of the type that holds them.

    NumPy takes the logarithm of a narrow type in that type, whose rounding the targets then show.
    """
    y, kinds = chunk.y, (np.float16, np.float32, np.float64)
    with np.errstate(all="ignore"):
        # The first few rule most types out, which spares converting them all.
        likely = (kind for kind in kinds if (y[:8].astype(kind) == y[:8]).all())
        kind = next(kind for kind in likely if (y.astype(kind) == y).all())
    return np.array([y.min(), -y.max(), np.finfo(kind).eps], dtype=float)


def _error_table(
    fold: Table, certified: dict[str, Table], name: str, precision: float, power: int
) -> dict[str, Any] | None:
    """Return one inverse's histogram, from rows whose one feature is the prediction.

    `predict` may add up its terms in another order, and so drift from that by its imaginary part.
    """
    inverse = INVERSES[name]

    def errors(chunk: Chunk, precision: float = precision) -> Array:
        with np.errstate(all="ignore"):
            scores, drift = chunk.X[:, 0].real, chunk.X[:, 0].imag
            predictions, targets = inverse(scores), inverse(chunk.y)
            if name == "exp":
                slack = 4 * precision * (1 + np.abs(chunk.y)) * targets
                slack += np.expm1(drift) * predictions
            else:
                slack = 4 * precision * targets + drift * (2 * np.abs(scores) + drift)
            return np.abs(predictions - targets) + slack

    # Certified rows bear on the precision, so it has no part in the ladder.
    guess = fold.sample(_FOLD_ROWS).reduce(
        lambda chunk: max(1e-100, 1e-6 * inverse(chunk.y).max(), errors(chunk, 0).max()), max
    )
    largest = certified["counts"].reduce(lambda chunk: errors(chunk).max(), np.maximum)
    if not (guess < 1e140 and largest < 1e140):
        return None
    ladder = cap_ladder(float(guess), rough=True)
    rung = math.ceil(ladder.position(max(largest, 1e-6 * guess) * (1 + 1e-9)))
    cap = ladder.value(rung)
    found = {
        key: tally(rows, lambda chunk: errors(chunk) ** power, cap**power)
        for key, rows in certified.items()
    }
    return {"cap": cap, "charge": ladder.charge(rung), "risk": found["counts"][1]} | {
        key: counts.astype(np.min_scalar_type(counts.max())) for key, (counts, _) in found.items()
    }
