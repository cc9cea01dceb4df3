"""Calling a model on rows that are shaped like those of its fit, and that it cannot overwrite."""

from functools import partial
from itertools import zip_longest
from typing import Any, TypedDict

from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.responses import Responses
from .._nesting.layers import is_placeholder, layers, parts
from .._rows.columns import rowwise
from .._rows.containers import own_copy
from .._rows.dataset import Dataset
from .._rows.raw import column_labels, column_names
from .._storage.step_state import is_ours, is_sklearn
from .estimator import is_linear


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
