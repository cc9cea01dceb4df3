"""The checks of the data, run chunk by chunk on the workers where X is on Dask.

Each is the check that data in memory gets, and names the same row.
"""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from ..._typing import Array, Matrix
from ..dask.groups import DaskGroups
from ..dask.input import CHANGED, aligned, chunks_of, is_dask, measured, refuse_shuffled
from ..dask.pieces import Pieces, checked, tried
from ..passes import spread_out
from ..sketch import row_keys
from ..units import Groups
from .validation import (
    check_features,
    check_groups,
    check_mask,
    check_prior_rows,
    check_target,
    check_within_range,
    finite_features,
    group_labels,
    numeric_features,
)

WATCHED_ROWS = 16  # of each chunk: any shuffle moves some of them


def read_rows(X: Any) -> Any:
    """Return X as it is, or if it is on Dask, its chunks as they are."""
    if not is_dask(X):
        return X
    refuse_shuffled(X, "X")
    rows = measured(chunks_of(X, "X"))
    if not len(rows):
        raise ValueError("X and y hold no rows, so there is nothing to certify with.")
    return rows


def read_features(estimator: BaseEstimator, X: Any, *, reset: bool) -> Any:
    """Return X as numbers. On Dask, every later pass checks that it sees the same rows."""
    if not is_dask(X):
        return check_features(estimator, X, reset=reset)[0]
    check_columns(estimator, X, reset=reset)
    rows = read_rows(X)
    if reset and len(rows) < 2:
        raise ValueError("X holds 1 sample, while a minimum of 2 is required.")
    return watched_features(rows, X.shape[1] if not hasattr(X, "columns") else len(X.columns))


def watched_features(rows: Pieces, n_features: int) -> Pieces:
    # A row that moved between two passes could be in the fold of one, and certified in the other.
    marks = rows.map(lambda chunk: _mark(chunk_features(n_features, chunk)[0])).fetch()
    return rows.map(_unchanged, Pieces(marks))


def check_columns(estimator: BaseEstimator, X: Any, *, reset: bool) -> None:
    """Record or check the names and the number of a Dask collection's columns."""
    if getattr(X, "ndim", None) != 2:
        raise ValueError(
            "X must be a Dask array or data frame of two dimensions, with one column for each "
            f"feature; got {X!r}."
        )
    if hasattr(X, "columns"):
        import pandas

        template = pandas.DataFrame(columns=X.columns)
    elif np.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of columns. Call X.compute_chunk_sizes() first.")
    else:
        template = np.empty((0, X.shape[1]))
    validate_data(estimator, template, reset=reset, skip_check_array=True)


def chunk_features(n_features: int, chunk: Any) -> tuple[Matrix, float]:
    """Return what `check_features` does, for a chunk that may be empty."""
    if not chunk.shape[0]:
        return np.empty((0, n_features)), 0.0
    reader = _Chunk()
    X = numeric_features(reader, chunk, reset=True, least=1)
    if X.shape[1] != n_features:
        raise ValueError(f"A chunk of X has {X.shape[1]} columns, and X declares {n_features}.")
    return X, finite_features(reader, X, chunk)


def read_target(estimator: BaseEstimator, X: Any, y: Any, *, numeric: bool) -> Any:
    if not isinstance(X, Pieces) or y is None:
        return check_target(estimator, X, y, numeric=numeric)
    reader = _Chunk()
    reader.classes_ = range(len(getattr(estimator, "classes_", ())))
    chunks = aligned(y, X, "y")
    return tried(chunks.map(lambda y: check_target(reader, y, y, numeric=numeric)).persist())


def check_range(y: Any, target_range: tuple[float, float] | None) -> None:
    if target_range is not None:
        checked(lambda y: check_within_range(y, target_range), y)


def read_groups(groups: Any, y: Any) -> Groups | None:
    if not isinstance(y, Pieces) or groups is None:
        return check_groups(groups, len(y))
    local = aligned(groups, y, "groups").map(group_labels, Pieces(y.lengths or ()))
    found = DaskGroups.pooled(local.persist())
    return None if found.count == len(y) else found


def read_certified_rows(prior_rows: Any, rows: Any) -> Any:
    """Return the mask of the rows outside ``prior_rows``, where the column ``rows`` lies."""
    if not isinstance(rows, Pieces):
        return ~check_prior_rows(prior_rows, len(rows))
    chunks = aligned(prior_rows, rows, "prior_rows")
    mask = (~chunks.map(check_mask, Pieces(rows.lengths or ()))).persist()
    if not sum(mask.counts):
        raise ValueError("prior_rows marks every row, which leaves none to certify.")
    return mask


class _Chunk(BaseEstimator):
    """Stands in for the estimator on a worker, where it takes the names of a chunk's columns."""

    classes_: Any


def _mark(X: Matrix) -> Array:
    rows = spread_out(X.shape[0], WATCHED_ROWS)
    return row_keys(X[rows], np.zeros(len(rows)))


def _unchanged(chunk: Any, mark: Array) -> Matrix:
    is_ready = type(chunk) is np.ndarray and chunk.dtype in (np.float64, np.float32)
    X = chunk if is_ready else numeric_features(_Chunk(), chunk, reset=True, least=1)
    if not np.array_equal(_mark(X), mark):
        raise ValueError(CHANGED)
    return X
