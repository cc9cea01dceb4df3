"""The penalty on each weight of the posterior mean. No certificate depends on it."""

import numpy as np

from ..._typing import Array
from .rows import Batch, Rows
from .scaling import centre_and_scale, scaling_size

_SPARSE_ROWS = 4000  # and a quarter of the columns, so that most of those have an entry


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
