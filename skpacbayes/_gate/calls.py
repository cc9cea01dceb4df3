"""Calling a model safely, and checking that its answers are those that are certified."""

from functools import partial
from itertools import zip_longest
from numbers import Real
from typing import Any, TypedDict

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.responses import Predictions, Responses
from .._nesting.layers import contents, is_placeholder, layers, parts
from .._rows.columns import of_first_chunk, rowwise, summed
from .._rows.containers import count_rows, indexable, own_copy, own_rows
from .._rows.dataset import Dataset
from .._rows.labels import label_positions, plain_labels
from .._rows.passes import spread_out
from .._rows.sketch import as_target, column_labels, column_names
from .._storage.step_state import is_ours, is_sklearn
from .._typing import Array, Column
from .._warnings import anything_may_fail
from ..exceptions import UncertifiableError
from .estimator import is_linear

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


class InputShape(TypedDict, total=False):
    """What X was like at a fit, as far as that is known and matters to the model."""

    columns: list[str]
    width: int
    is_sparse: bool


def shape_at_fit(model: Any, X: Any) -> InputShape:
    shape: InputShape = {}
    if not all(is_sklearn(part) or is_ours(part) for part in parts(model)):
        shape["is_sparse"] = sparse.issparse(X)
    if len(getattr(X, "shape", ())) == 2 and _first_reader(model) is not None:
        shape |= {"columns": column_labels(X), "width": int(X.shape[1])}
    return shape


def _shape_shown(model: Any) -> InputShape:
    """Return what a model that was fitted elsewhere says of its columns."""
    reader = _first_reader(model)
    names = getattr(reader, "feature_names_in_", getattr(reader, "feature_names_", None))
    return {} if names is None or is_ours(reader) else {"columns": list(map(str, names))}


def like_its_fit(estimator: Any, X: Any) -> Any:
    """Return X, if a meta-estimator of ours was fitted on such rows. Release 0.3 kept no shape."""
    check_is_fitted(estimator)
    shape = vars(estimator).get("_shape_")
    shape = _shape_shown(estimator.estimator_) if shape is None else shape
    return _held_to(shape, type(estimator).__name__, X)


def _held_to(shape: InputShape, model: str, X: Any) -> Any:
    """Return X, unless the model, which is named for messages, would misread it."""
    if shape.get("is_sparse", is_sparse := sparse.issparse(X)) != is_sparse:
        kind, fix = ("dense", "X.toarray()") if is_sparse else ("sparse", "csr_matrix(X)")
        raise ValueError(
            f"{model} was fitted on {kind} rows, and these are not. Some models, such as XGBoost, "
            f"take a sparse matrix's zeros for missing values. Pass {fix}."
        )
    if (fitted := shape.get("columns")) and (given := column_labels(X)) and given != fitted:
        _check_columns(model, fitted, given, X)
    if len(getattr(X, "shape", ())) == 2 and X.shape[1] != shape.get("width", X.shape[1]):
        raise ValueError(
            f"X has {X.shape[1]} features, but {model} is expecting {shape['width']} features as "
            "input."
        )
    return X


def _check_columns(model: str, fitted: list[str], given: list[str], X: Any) -> None:
    # LightGBM respells spaces. It and CatBoost number the columns of an array.
    then, now = ([name.replace(" ", "_") for name in names] for names in (fitted, given))
    is_numbered = all(name.removeprefix("Column_") == str(n) for n, name in enumerate(then))
    are_named = column_names(X) is not None and not is_numbered
    if then == now or not (are_named or sorted(then) == sorted(now)):
        return
    place, pair = next((n, p) for n, p in enumerate(zip_longest(now, then)) if p[0] != p[1])
    text = (
        f"Column {place} of X is {pair[0]!r}, where {model} was fitted on {pair[1]!r}. Pass the "
        "columns of its fit, in their order."
    )
    reader = BaseEstimator()
    reader.feature_names_in_ = fitted
    try:
        if are_named:  # scikit-learn lists the differences, in the words that its users know
            validate_data(reader, X, reset=False, skip_check_array=True)
    except ValueError as error:
        text = f"{error}{text}"
    raise ValueError(text)


def _first_reader(model: Any) -> Any:
    """Return the part that meets X itself, or None if that picks its columns by name."""
    nest = layers(model)
    steps = [step for layer in nest for _, step in layer.steps if not is_placeholder(step)]
    first = steps[0] if steps else nest[-1].model
    if steps or (is_ours(first) and hasattr(first, "estimator_")):
        return _first_reader(first if steps else first.estimator_)
    is_by_name = isinstance(first, ColumnTransformer) and hasattr(first, "feature_names_in_")
    return None if is_by_name else first


def may_overwrite(model: Any) -> bool:
    """Say whether any code meets a model's rows but that of our linear estimators."""
    *around, end = layers(model)
    is_plain = all(layer.is_known and layer.kind != "pipeline" for layer in around)
    return not (is_plain and is_linear(end.model))


def responses_on(model: Any, data: Dataset) -> Responses:
    X = data.X
    if shape := _shape_shown(model):
        X = rowwise(partial(_held_to, shape, type(model).__name__), X)
    return Responses(model, X, data.y, may_overwrite=may_overwrite(model))


def fitted_on_copy(model: Any, X: Any, y: Any, **params: Any) -> Any:
    return model.fit(own_copy(X) if may_overwrite(model) else X, own_copy(y), **params)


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
