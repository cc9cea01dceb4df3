"""Robust centres and scales for the prior, and the penalties that follow them.

For each column, let q be a high quantile of the non-zero distances to the median. Values are
clipped to the median ± 3q. The centre is their mean. The scale is their standard deviation, or
half the median non-zero distance if that is larger, so a 0/1 column has scale ½ however rare it
is. Both follow any affine change of the column, and ignore a gross outlier.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._rows.passes import slices
from ..._rows.table import Chunk, Table
from ..._typing import Array, Matrix
from ..trusted.candidates import UnseenRungs
from ..trusted.ladders import UNSEEN_SCALES
from ..trusted.prior import Prior
from .caps import largest
from .rows import Batch, Rows

_QUANTILE, _CLIP = 0.9, 3.0  # these keep all but a thousandth of a Gaussian column as it is
_SCALING_ROWS, _SORTED_ENTRIES = (500, 4000), 2**21  # 500 rows give a scale to within 5%
# What a long sum may leave; a quarter of it is typical. Real float32 data has few digits to spare.
_NOISE_ULPS = {32: 8, 64: 128}
_SPARSE_ROWS = 4000  # and a quarter of the columns, so that most of those have an entry
_TARGET_ROWS = 20_000  # enough to place a median


def scaling_size(n_columns: int) -> int:
    """Return how many dense rows to read scales from. Sorting them is dear where there are many."""
    return int(np.clip(_SORTED_ENTRIES // max(n_columns, 1), *_SCALING_ROWS))


def noise(centre: Array, dtype: np.dtype) -> Array:
    """Return how far rounding error may take a column that is constant on paper."""
    precision = np.finfo(np.float32 if dtype == np.float32 else float)
    return _NOISE_ULPS[precision.bits] * float(precision.eps) * np.abs(centre)


def centre_and_scale(fold: Matrix, centred: bool) -> tuple[Array, Array]:
    """Return each column's centre and scale. The scale is 0 for a column with no real spread.

    Without ``centred``, centres are 0 and distances are taken from 0.
    """
    n_rows, n_columns = fold.shape
    centre, scale = np.zeros(n_columns), np.zeros(n_columns)
    dense = np.arange(n_columns)
    if sparse.issparse(fold):
        fold = sparse.csc_array(fold, dtype=float, copy=True)
        fold.eliminate_zeros()
        mostly_zero = 2 * np.diff(fold.indptr) < n_rows
        if mostly_zero.any():
            centre[mostly_zero], scale[mostly_zero] = _mostly_zero(fold[:, mostly_zero], centred)
        dense = dense[~mostly_zero]
    for part in slices(len(dense), n_rows):
        columns = fold[:, dense[part]]
        columns = columns.toarray() if sparse.issparse(columns) else columns
        by_column = np.array(columns.T, float, order="C")
        centre[dense[part]], scale[dense[part]] = _dense(by_column, centred)
    return centre, np.where(scale > noise(centre, fold.dtype) / 4, scale, 0)


def _dense(columns: Array, centred: bool) -> tuple[Array, Array]:
    n_columns, n_rows = columns.shape
    columns.sort(axis=1)  # which is quicker than `np.median`
    middle = columns[:, [(n_rows - 1) // 2, n_rows // 2]]
    median = middle.mean(axis=1) if centred else np.zeros(n_columns)
    columns -= median[:, None]
    count = np.count_nonzero(columns, axis=1)
    ends = n_rows * np.arange(1, n_columns + 1)
    typical, unit = _distances(np.sort(np.abs(columns), axis=1).ravel(), ends, count)
    clipped = np.clip(columns / unit[:, None], -_CLIP, _CLIP)
    mean = clipped.mean(axis=1) * centred
    return median + mean * unit, _scale(mean, np.mean(clipped**2, axis=1), typical, unit)


def _mostly_zero(fold: Matrix, centred: bool) -> tuple[Array, Array]:
    """Do as `_dense` does, for columns whose median is 0, from their entries alone."""
    n_rows, n_columns = fold.shape
    count = np.diff(fold.indptr)
    column = np.repeat(np.arange(n_columns), count)
    ordered, several = np.append(np.abs(fold.data), 0), np.flatnonzero(count > 1)
    starts, sizes = fold.indptr[several], count[several]
    for size in np.unique(sizes):  # columns with equally many entries are sorted as one array
        places = starts[sizes == size, None] + np.arange(size)
        ordered[places] = np.sort(ordered[places], axis=1)
    typical, unit = _distances(ordered, fold.indptr[1:], count)
    clipped = np.clip(fold.data / unit[column], -_CLIP, _CLIP)
    mean = np.bincount(column, clipped, n_columns) / n_rows * centred
    square = np.bincount(column, clipped**2, n_columns) / n_rows
    return mean * unit, _scale(mean, square, typical, unit)


def _distances(ordered: Array, ends: Array, count: Array) -> tuple[Array, Array]:
    """Return the median and the high quantile of the ``count`` sorted values before each end."""

    def quantile(level: float) -> Array:
        return ordered[ends - count + np.floor(level * (count - 1)).astype(int)]

    return np.where(count > 0, quantile(0.5), 0), np.where(count > 0, quantile(_QUANTILE), 1)


def _scale(mean: Array, square: Array, typical: Array, unit: Array) -> Array:
    return np.maximum(unit * np.sqrt(np.maximum(square - mean**2, 0)), typical / 2)


def column_moments(rows: Rows) -> tuple[Array, Array]:
    """Return each column's mean and variance, or with no intercept 0 and its mean square."""

    def sums(batch: Batch) -> Array:
        ones = np.ones((1, len(batch.y)))
        return np.vstack([batch.block.combine(ones), batch.block.square_combine(ones)])

    mean, square = rows.total(sums) / rows.n_rows
    mean = mean * rows.coordinates.intercept
    variance = square - mean**2
    return mean, np.where(variance > 1e-12 * mean**2, variance, 0)


def weight_penalty(
    rows: Rows,
    *,
    standardize: bool,
    regression: bool,
    fallback: Array | float = 1.0,
    robust: Array | None = None,
) -> Array:
    """Return the penalties at a prior variance of 1, in the coordinates of ``rows``.

    They are those of standardised features, as scikit-learn's users have them, except that a rare
    or heavy-tailed column stays within a factor 2 of its robust scale. A column that shows no
    spread gets ``fallback``. Those scales are measured, unless they are given as ``robust``.
    """
    coordinates = rows.coordinates
    penalty = np.ones(coordinates.n_features)
    if standardize:
        sparse_size = max(_SPARSE_ROWS, rows.width // 4)
        sample = rows.sample(sparse_size if rows.table.is_sparse else scaling_size(rows.width))
        if robust is None:
            _, scale = centre_and_scale(sample.table.take().X, coordinates.intercept)
            robust = scale / coordinates.scale
        variance = column_moments(sample)[1][: len(robust)]
        penalty = np.where(robust > 0, np.clip(variance, robust**2 / 4, 4 * robust**2), fallback)
    # A class that is missing from the rows needs some penalty to keep its intercept finite.
    return np.append(penalty, [1e-12 if regression else 1e-2] * coordinates.intercept)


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
    """Scale whatever is constant on the fold. This looks at every row, so it is charged."""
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
