"""Predictions that are made, and scores that are added up, on Dask's workers."""

from collections.abc import Callable
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils import check_array

from ..._typing import Array, Matrix
from ..columns import evaluated_now, summed
from ..reading.beside import matched
from ..reading.features import check_columns, chunk_features
from ..reading.target import check_target
from .column import DaskColumn
from .input import chunks_of, may_depend_on_plan

Response = Callable[[Matrix, float], Array]  # of the features, and a bound on their entries


def lazy_response(estimator: Any, X: Any, response: Response) -> Any:
    """Return a Dask array of each row's response. Nothing is computed."""
    import dask.array as da

    check_columns(estimator, X, reset=False)
    n_features = estimator.n_features_in_
    empty = response(np.zeros((1, n_features)), 0.0)[:0]

    def respond(chunk: Any) -> Array:
        return response(*chunk_features(n_features, chunk)) if chunk.shape[0] else empty

    # The rows must be those of X.compute(), and where they can, the chunks are X's partitions.
    chunks = chunks_of(X, "X", as_given=not may_depend_on_plan(X))
    tasks, lengths = chunks.map(respond).tasks(raising=True), chunks.lengths or repeat(np.nan)
    shapes = ((length, *empty.shape[1:]) for length in lengths)
    return da.concatenate([*map(partial(da.from_delayed, meta=empty), tasks, shapes)])


def accuracy(estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
    def right(predicted: Array, y: Array, weight: Array) -> float:
        if not weight.any():
            return 0.0
        return accuracy_score(y, predicted, normalize=False, sample_weight=weight)

    predicted, y, weight, total = _scored(estimator, X, y, sample_weight, numeric=False)
    return float(summed(right, predicted, y, weight) / total)


def r2(estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
    predicted, y, weight, total = _scored(estimator, X, y, sample_weight, numeric=True)
    # Measured from one of the targets, the mean of a constant is exact.
    (first,) = y.map(lambda y: y[0]).fetch([0])
    mean = first + summed(lambda y, weight: (y - first) @ weight, y, weight) / total

    def squares(predicted: Array, y: Array, weight: Array) -> tuple[float, float]:
        return weight @ (y - mean) ** 2, weight @ (y - predicted) ** 2

    scatter, errors = summed(squares, predicted, y, weight)
    if len(y) < 2:
        return np.nan
    return float(1 - errors / scatter) if scatter else float(not errors)


def _scored(
    estimator: Any, X: Any, y: Any, weight: Any, *, numeric: bool
) -> tuple[DaskColumn, DaskColumn, DaskColumn, float]:
    """Return the predictions, the targets, the weights and their sum."""
    check_columns(estimator, X, reset=False)
    X, given = matched(X, {"y": y, "sample_weight": weight})
    y = evaluated_now(given["y"].map(partial(check_target, numeric=numeric)))
    read = partial(check_array, ensure_2d=False, dtype=float, input_name="sample_weight")
    weight = given.get("sample_weight", y.map(lambda y: np.ones(len(y)))).map(read)
    if not (total := summed(np.sum, weight)):
        raise ValueError("sample_weight must give at least one row a weight.")
    # Through `predict`, which a subclass may have changed.
    return X.map(estimator.predict), y, weight, total
