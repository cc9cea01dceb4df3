"""Predictions that are made, and scores that are added up, on Dask's workers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils import check_array

from ..._typing import Array, Matrix
from ..columns import evaluated_now
from ..reading.features import check_columns, chunk_features
from ..reading.matching import matched
from ..reading.target import check_target
from .column import DaskColumn
from .input import as_array, chunks_of
from .order import may_depend_on_plan

Response = Callable[[Matrix, float], Array]  # of the features, and a bound on their entries


def lazy_response(estimator: Any, X: Any, response: Response) -> Any:
    """Return a Dask array of each row's response. Nothing is computed."""
    check_columns(estimator, X, reset=False)
    n_features = estimator.n_features_in_
    empty = response(np.zeros((1, n_features)), 0.0)[:0]

    def respond(chunk: Any) -> Array:
        return response(*chunk_features(n_features, chunk)) if chunk.shape[0] else empty

    # The rows must be those of X.compute(), and where they can, the chunks are X's partitions.
    chunks = chunks_of(X, "X", as_given=not may_depend_on_plan(X))
    return as_array(chunks.map(respond), empty.dtype, *empty.shape[1:])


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
) -> DaskColumn:
    check_columns(estimator, X, reset=False)
    X, given = matched(X, {"y": y, "sample_weight": weight})
    y = evaluated_now(given["y"].map(partial(check_target, numeric=numeric)))
    weight = given.get("sample_weight", y.map(lambda y: np.ones(len(y))))
    read = partial(check_array, ensure_2d=False, dtype=float, input_name="sample_weight")
    # Through `predict`, which a subclass may have changed.
    return X.map(estimator.predict).map(totals, y, weight.map(read))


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
