"""Predictions that are made, and scores that are added up, on Dask's workers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils import check_array

from .._rows.dask.input import aligned, as_array, chunks_of, refuse_shuffled
from .._rows.dask.pieces import Pieces
from .._rows.reading.lazy_input import check_columns, chunk_features, read_rows, read_target
from .._typing import Array, Matrix

Response = Callable[[Matrix, float], Array]  # of the features, and a bound on their entries


def lazy_response(estimator: Any, X: Any, response: Response) -> Any:
    """Return a Dask array of each row's response. Nothing is computed."""
    check_columns(estimator, X, reset=False)
    n_features = estimator.n_features_in_
    empty = response(np.zeros((1, n_features)), 0.0)[:0]

    def respond(chunk: Any) -> Array:
        return response(*chunk_features(n_features, chunk)) if chunk.shape[0] else empty

    return as_array(chunks_of(X, "X", as_given=True).map(respond), empty.dtype, *empty.shape[1:])


def accuracy(estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
    def totals(predicted: Array, y: Array, weight: Array) -> Array:
        if not weight.any():
            return np.zeros(2)
        right = accuracy_score(y, predicted, normalize=False, sample_weight=weight)
        return np.array([right, weight.sum()])

    right, total = _scored(estimator, X, y, sample_weight, totals, numeric=False).reduce()
    return float(right / _positive(total))


def r2(estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
    def totals(predicted: Array, y: Array, weight: Array) -> Array:
        mean = y[0] + (y - y[0]) @ weight / (weight.sum() or 1)
        scatter, errors = weight @ (y - mean) ** 2, weight @ (y - predicted) ** 2
        return np.array([weight.sum(), mean, scatter, errors])

    pieces = _scored(estimator, X, y, sample_weight, totals, numeric=True)
    total, _, scatter, errors = pieces.reduce(_pooled)
    if len(pieces) < 2 or not _positive(total):
        return np.nan
    return float(1 - errors / scatter) if scatter else float(not errors)


def _scored(
    estimator: Any, X: Any, y: Any, weight: Any, totals: Callable[..., Array], *, numeric: bool
) -> Pieces:
    refuse_shuffled(X, "X")
    # Through `predict`, which a subclass may have changed.
    predicted = estimator.predict(X)
    # Counting the rows and scoring them would otherwise each read X.
    predicted = read_rows(predicted.persist() if np.isnan(predicted.shape[0]) else predicted)
    y = read_target(estimator, predicted, y, numeric=numeric)
    if weight is None:
        return predicted.map(totals, y, y.map(lambda y: np.ones(len(y))))
    read = partial(check_array, ensure_2d=False, dtype=float, input_name="sample_weight")
    return predicted.map(totals, y, aligned(weight, y, "sample_weight").map(read))


def _pooled(one: Array, other: Array) -> Array:
    """Merge weights, means, scatters about those means, and squared errors."""
    total, gap = one[0] + other[0], other[1] - one[1]
    share = other[0] / total if total else 0.0
    scatter = one[2] + other[2] + gap**2 * one[0] * share
    return np.array([total, one[1] + gap * share, scatter, one[3] + other[3]])


def _positive(total: float) -> float:
    if not total:
        raise ValueError("sample_weight must give at least one row a weight.")
    return total
