"""A digest of the unordered table, which seeds its deal.

Each column's range is cut into cells, and the rows in each are counted with their targets. Only
least values, largest values and sums of integers go in, so the rows' order, their storage and their
chunks change nothing, not even by rounding. Nor, but for rounding, does an affine map of a column
or of the target. Nor does the spelling of the labels.
"""

import hashlib
from functools import partial
from operator import itemgetter

import numpy as np
from scipy import sparse

from .._typing import Array, Column
from .columns import persisted, rowwise, summed
from .hashing import mix
from .passes import add_padded
from .table import Chunk, Table
from .tables import table_of, target_table

_CELLS_PER_NAT = 2.0  # of log((x − least) / (largest − x)), which resolves a heavy tail too
_LAST_CELL = 60  # on either side of the middle one. The extremes lie there
_N_CELLS = 2 * _LAST_CELL + 1
# Columns are read from the left, in growing batches, until the counts vary this much in bits.
_ENOUGH_VARIETY = 64
_FIRST_ENTRIES, _LEAST_COLUMNS, _MOST_COLUMNS = 2**17, 3, 256
_PER_ROW = 8  # numbers made of each row, so that a block's temporaries stay in the cache


def unordered_digest(X: Column, y: Column, *, has_classes: bool) -> bytes:
    """Return a hash of rows of numbers, and their targets or the numbers of their classes."""
    parts, keys = _class_keys(y) if has_classes else _target_keys(y)
    n_features = table_of(X, y).n_features
    start, width, variety = 0, max(_LEAST_COLUMNS, _FIRST_ENTRIES // len(y)), 0.0
    while start < n_features and variety < _ENOUGH_VARIETY:
        batch = persisted(rowwise(itemgetter((slice(None), slice(start, start + width))), X))
        tallies = _tallies(table_of(batch, keys))
        parts += sorted(map(_either_way_round, tallies))
        # A count of c varies by about √c from one sample to the next. A column's largest follows.
        variety += np.log2(1 + np.sort(tallies[:, 0])[:, :-1]).sum() / 2
        start, width = start + width, 4 * width
    return hashlib.sha256(b"".join(parts)).digest()


def _class_keys(y: Column) -> tuple[list[bytes], Column]:
    """Return the classes' sizes, and a small number for each row that stands for its class's."""
    sizes = summed(np.bincount, y, combine=add_padded)
    return [np.sort(sizes[sizes > 0]).astype("<i8").tobytes()], rowwise(_key(sizes).take, y)


def _target_keys(y: Column) -> tuple[list[bytes], Column]:
    """Return the targets' own counts, and a small number for each row that stands for its cell."""
    table = target_table(y).with_column(y)
    (low,), (high,) = _limits(table)
    keys = _key(np.abs(np.arange(_N_CELLS) - _LAST_CELL))
    cells = persisted(table.column(lambda chunk: _cells(chunk.y, low, high), _PER_ROW))
    counts = summed(partial(np.bincount, minlength=_N_CELLS), cells)
    return [_either_way_round(counts)], rowwise(keys.take, cells)


def _key(integers: Array) -> Array:
    """Return hashes of 16 bits, of which float64 holds any sum exactly."""
    return (mix(integers.astype(np.uint64) + np.uint64(1)) >> np.uint64(48)).astype(float)


def _tallies(table: Table) -> Array:
    """Return, for each column that varies, the rows in each cell and the sum of their keys."""
    low, high = _limits(table)
    varying = np.flatnonzero(low < high)[:_MOST_COLUMNS]
    low, high, offsets = low[varying], high[varying], _N_CELLS * np.arange(len(varying))

    def count(places: Array, keys: Array) -> Array:
        each = [np.bincount(places, weights, _N_CELLS * len(varying)) for weights in (None, keys)]
        return np.reshape(each, (2, -1, _N_CELLS)).transpose(1, 0, 2)

    def dense(chunk: Chunk) -> Array:
        places = _cells(chunk.X.T[varying], low[:, None], high[:, None]) + offsets[:, None]
        return count(places.ravel(), np.tile(chunk.y, len(varying)))

    def stored_entries(chunk: Chunk) -> Array:
        X = chunk.X[:, varying].tocoo()
        found = count(_cells(X.data, low[X.col], high[X.col]) + offsets[X.col], chunk.y[X.row])
        zeros = [len(chunk.y), chunk.y.sum()] - found.sum(axis=2)
        found[np.arange(len(varying)), :, _cells(np.clip(0, low, high), low, high)] += zeros
        return found

    if not len(varying):
        return np.empty((0, 2, _N_CELLS))
    return table.reduce(stored_entries if table.is_sparse else dense, per_row=_PER_ROW)


def _limits(table: Table) -> tuple[Array, Array]:
    extent: Array = table.reduce(_extent, np.minimum, _PER_ROW)
    # The rows' order decides the sign of a largest value of 0, and it would reach the cells.
    return extent[0], 0.0 - extent[1]


def _extent(chunk: Chunk) -> Array:
    """Return each column's least value, and minus its largest."""
    if sparse.issparse(chunk.X):
        low, high = (end(axis=0).toarray().ravel() for end in (chunk.X.min, chunk.X.max))
    else:
        columns = np.ascontiguousarray(chunk.X.T)
        low, high = columns.min(axis=1), columns.max(axis=1)
    return np.array([low, high], dtype=float) * [[1], [-1]]


def _cells(values: Array, low: Array, high: Array) -> Array:
    """Return each value's cell. No edge is a ratio of integers, where discrete values lie."""
    with np.errstate(all="ignore"):
        odds = np.divide(
            np.subtract(values, low, dtype=float), np.subtract(high, values, dtype=float)
        )
        places = _CELLS_PER_NAT * np.log(odds.astype(np.float32)) + (_LAST_CELL + 0.5)
        return np.fmin(np.fmax(places, 0), _N_CELLS - 1).astype(np.intp)


def _either_way_round(tally: Array) -> bytes:
    """Return the same bytes for a column and for minus that column."""
    return min(each.astype("<i8").tobytes() for each in (tally, tally[..., ::-1]))
