"""Calling a model that may work in place, so that the user's rows stay as they are."""

from typing import Any

from .._core.responses import Responses
from .._nesting.layers import layers
from .._rows.containers import own_copy
from .._rows.dataset import Dataset
from .estimator import is_linear


def may_overwrite(model: Any) -> bool:
    """Say whether any code meets a model's rows but that of our linear estimators."""
    *around, end = layers(model)
    is_plain = all(layer.is_known and layer.kind != "pipeline" for layer in around)
    return not (is_plain and is_linear(end.model))


def responses_on(model: Any, data: Dataset) -> Responses:
    return Responses(model, data.X, data.y, may_overwrite=may_overwrite(model))


def fitted_on_copy(model: Any, X: Any, y: Any, **params: Any) -> Any:
    return model.fit(own_copy(X) if may_overwrite(model) else X, own_copy(y), **params)
