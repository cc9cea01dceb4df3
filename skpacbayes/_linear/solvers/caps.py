"""How low an automatic cap may go. Any cap is valid, but too low a one says little.

Errors and caps are in the prior's coordinates.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from ..._rows.table import Chunk, Table
from ..._typing import Array, Matrix
from ..trusted.decision import linear_scores, rounding_error
from ..trusted.losses import ErrorLoss
from ..trusted.prior import Prior

_SMALLEST_CAP = 1e-6  # of the target's scale
_ROUNDING_MARGIN = 10  # a cap clears the rounding error of a prediction by this factor
_RARE_UNITS = 3  # where some category has this few units, new rows may well bring unseen ones
_PROBE_ROWS = 1000  # they show most columns not to be rare, which spares a pass
_MEDIAN_ROWS = 20_000  # enough to place a median

RowErrors = Callable[[Chunk], Array]


def errors_of(prior: Prior, weights: Array, loss: ErrorLoss) -> RowErrors:
    """Return the function that gives each row's absolute error under these weights."""
    coef, intercept = prior.coordinates.coef_intercept(weights)
    unit = prior.coordinates.target_scale
    return lambda chunk: loss.errors(chunk.y, linear_scores(chunk.X, coef, intercept)[0]) / unit


def constant_errors(prior: Prior) -> RowErrors:
    """Return the function that gives each row's absolute error under the median."""
    median = np.median(prior.side.table.sample(_MEDIAN_ROWS).y)
    unit = prior.coordinates.target_scale
    return lambda chunk: np.abs(chunk.y - median) / unit


def largest(errors: RowErrors, table: Table) -> float:
    return float(table.reduce(lambda chunk: errors(chunk).max(), max))


def least_cap(prior: Prior, weights: Array, loss: ErrorLoss) -> float:
    """Return the largest error on any row, unless that is lost in rounding."""
    table, coordinates = prior.side.table, prior.coordinates
    rounding = rounding_error(table.sample(1000), coordinates, weights) / coordinates.target_scale
    error = largest(errors_of(prior, weights, loss), table)
    return max(error, _SMALLEST_CAP, _ROUNDING_MARGIN * rounding) * (1 + 1e-9)


def interpolation_cap(prior: Prior) -> float:
    """Return the cap for the rows that a fit to all of them matches whatever their targets.

    Their errors say nothing of new rows like them, which may fare as badly as under a constant.
    With a weight for every two units that is any row. Otherwise it is the few units that have a
    column to themselves, as a rare category does.
    """
    table = prior.side.table
    if table.n_units <= 2 * prior.coordinates.width:
        return largest(constant_errors(prior), table)
    usual = np.zeros(table.n_features)
    usual[prior.unseen] = prior.coordinates.centre[prior.unseen]
    columns, probe = np.arange(table.n_features), table.sample(_PROBE_ROWS)
    for rows in (table,) if probe is table else (probe, table):
        if columns.size:
            counts = rows.reduce(partial(_units_using, columns, usual[columns]))
            columns = columns[(counts < _RARE_UNITS + 1e-9) & ((counts > 0) | (rows is not table))]
    if not columns.size:
        return 0.0
    errors, differs = constant_errors(prior), partial(_differs, columns, usual[columns])
    return largest(lambda chunk: errors(chunk) * (differs(chunk).sum(axis=1) > 0), table)


def _units_using(columns: Array, usual: Array, chunk: Chunk) -> Array:
    return chunk.weight @ _differs(columns, usual, chunk)


def _differs(columns: Array, usual: Array, chunk: Chunk) -> Matrix:
    values = chunk.X[:, columns]
    if not sparse.issparse(values):
        return values != usual
    if usual.any():
        ones = sparse.csr_array(np.ones((values.shape[0], 1)))
        values = values - ones @ sparse.csr_array(usual[None])
    return values != 0
