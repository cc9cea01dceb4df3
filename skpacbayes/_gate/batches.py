"""A model whose answer for a row depends on the rows that are predicted with it."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .._nesting.layers import contents
from .._rows.containers import count_rows, indexable, own_copy, own_rows
from .._rows.passes import spread_out
from .._rows.raw import as_target
from .._storage.step_state import is_ours, is_sklearn
from .._typing import Array
from .._warnings import anything_may_fail

_BATCH, _FEW = 64, 8  # rows that are predicted together, and then apart from the others
_ROUNDING = 1e-3  # of a response's spread: far more than float32 loses with a batch's size
_MOVED = 0.2  # of the rows. Ties, as between neighbours, may move a few

_MIXES = (
    "The model's answer for a row depends on which other rows are predicted with it, as when a "
    "FunctionTransformer centres or ranks its input. So its error on the certified rows says "
    "nothing of another batch. Use a step that learns its statistics in fit."
)


def batch_doubt(model: Any, X: Any) -> str | None:
    """Try a model on some of its rows in memory, together and apart."""
    if all(map(_goes_row_by_row, contents(model))):
        return None
    with anything_may_fail():
        X = indexable(X)
        rows = spread_out(count_rows(X), _BATCH)
        together = _responses(model, own_rows(X, rows))
        scale = _ROUNDING * np.maximum(together.std(axis=0), 0.1 * np.abs(together).mean(axis=0))

        def is_moved(places: Array) -> bool:
            apart = _responses(model, own_rows(X, rows[places]))
            return bool((np.abs(apart - together[places]) > scale).any(axis=1).mean() > _MOVED)

        # The rows at either end are the least like the batch as a whole.
        order = np.argsort(together[:, -1], kind="stable")
        if is_moved(order[:_FEW]) or is_moved(order[-_FEW:]):
            again = _responses(model, own_rows(X, rows))
            is_random = (np.abs(again - together) > scale).any()
            return None if is_random else _MIXES
    return None


def _goes_row_by_row(value: Any) -> bool:
    """scikit-learn tests its own models for that. Its decompositions iterate on a whole batch."""
    if is_sklearn(value) or (is_ours(value) and isinstance(value, BaseEstimator)):
        return not type(value).__module__.startswith("sklearn.decomposition")
    return isinstance(value, str | Real | np.ndarray | None)


def _responses(model: Any, rows: Any) -> Array:
    """Return the predictions, and after them the finest response that the model gives."""
    columns = [as_target(np.ravel(model.predict(own_copy(rows))))]
    for name in ("decision_function", "predict_proba"):
        with anything_may_fail():
            columns += [getattr(model, name)(rows)] if len(columns) == 1 else []
    return np.clip(np.column_stack(columns).astype(float), -1e150, 1e150)
