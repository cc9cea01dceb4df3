"""Whether a model's answers are those that are certified: in any batch, and as at its fit."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .._core.responses import Predictions, Responses
from .._nesting.layers import contents
from .._rows.columns import of_first_chunk, summed
from .._rows.containers import count_rows, indexable, own_copy, own_rows
from .._rows.labels import label_positions, plain_labels
from .._rows.passes import spread_out
from .._rows.raw import as_target
from .._storage.step_state import is_ours, is_sklearn
from .._typing import Array, Column
from .._warnings import anything_may_fail
from ..exceptions import UncertifiableError

_BATCH, _FEW = 512, 8  # rows that are predicted together, and then apart from the others
_ROUNDING = 1e-3  # of a response's spread: far more than float32 loses with a batch's size
_NOISE = 3.0  # times the most that a model which answers at random differs from itself
_MOVED = 0.2  # of the rows. Ties, as between neighbours, may move a few

_MIXES = (
    "The model's answer for a row depends on which other rows are predicted with it, as when a "
    "FunctionTransformer centres or ranks its input. So its error on the certified rows says "
    "nothing of another batch. Use a step that learns its statistics in fit."
)
# Another platform's last digits may flip the label at a tie, and move a number by this share of
# its target. Both together with a share of the losses are far less than a bound's own margin.
_TIES, _OF_TARGETS, _OF_LOSSES = 1.0, 1e-9, 1e-3


def batch_doubt(model: Any, X: Column) -> str | None:
    """Try a model on some of its rows, together and apart."""
    if all(map(_goes_row_by_row, contents(model))):
        return None
    return _MIXES if of_first_chunk(partial(_mixes_rows, model), X) else None


def _mixes_rows(model: Any, X: Any) -> bool:
    with anything_may_fail():
        X = indexable(X)
        rows = spread_out(count_rows(X), _BATCH)
        together = _responses(model, own_rows(X, rows))
        scale = _ROUNDING * np.maximum(together.std(axis=0), 0.1 * np.abs(together).mean(axis=0))
        # The rows at either end are the least like the batch. Those from all over part with their
        # like, as a mean over each site's rows would notice.
        order = np.argsort(together[:, -1], kind="stable")
        parts = order[:_FEW], order[-_FEW:], order[spread_out(len(rows), _FEW)]
        moves = [abs(_responses(model, own_rows(X, rows[few])) - together[few]) for few in parts]
        if any((each > scale).any() for each in moves):
            scale += _NOISE * np.abs(_responses(model, own_rows(X, rows)) - together).max(axis=0)
        return any((each > scale).any(axis=1).mean() > _MOVED for each in moves)
    return False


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


def total_losses(responses: Predictions, y: Column, certified: Column) -> list[list[float]]:
    """Return each class's errors, or the sum of absolute errors, and what rounding may add."""
    labels = plain_labels(getattr(responses.model, "classes_", ()))

    def totals(predictions: Array, y: Array, certified: Array) -> Array:
        predictions, y = predictions[certified], y[certified]
        if not labels:
            return np.array([np.abs(predictions.astype(float) - y).sum(), np.abs(y).sum()])
        codes = label_positions(y, labels, 0)
        return np.bincount(codes, label_positions(predictions, labels, -1) != codes, len(labels))

    found = summed(totals, responses.predictions, y, certified)
    losses, least = (found, _TIES) if labels else (found[:1], _OF_TARGETS * found[1])
    return [losses.tolist(), (least + _OF_LOSSES * losses).tolist()]


def refuse_changed_answers(
    responses: Responses, certified: Column, at_fit: list[list[float]] | None
) -> None:
    if at_fit is None:
        return
    losses, slack = np.array(at_fit)
    if (np.abs(total_losses(responses, responses.y, certified)[0] - losses) <= slack).all():
        return
    again = Responses(responses.model, responses.X, responses.y)
    if (total_losses(again, responses.predictions, certified)[0] > slack).any():
        return  # it answers at random, so its losses tell nothing
    raise UncertifiableError(
        "The model no longer gives the certified rows the answers that it gave them at its fit. "
        "Either estimator_ was refitted or changed, or its answer for a row depends on the other "
        "rows. Fit the whole wrapper again, and leave estimator_ as it is."
    )
