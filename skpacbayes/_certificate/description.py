"""A fitted model in its user's words: its steps, its features and its threshold."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .._core.fixed_model import record_of
from .._nesting.layers import Layer, is_placeholder, layers, parts
from .._nesting.wrappers import target_function, threshold_of
from .._rows.labels import plain_labels
from .._storage.labels import stored_label
from .parameters import plain_parameters, plain_value, shortened

MAX_STEPS, MAX_FEATURES = 200, 1000


def description(model: Any) -> dict[str, Any]:
    """Return a certificate's fields that say what the model is. No bound depends on them."""
    nest = _every_layer(model)
    names = _outermost(nest, "feature_names_in_", ())
    width = _outermost(nest, "n_features_in_", None)
    return {
        "_steps": tuple(_steps(nest))[:MAX_STEPS],
        "_features": tuple(shortened(str(name)) for name in names[:MAX_FEATURES]),
        "_n_features": int(width) if isinstance(width, int) else len(names) or None,
        "_threshold": next(_thresholds(nest), None),
    }


def _every_layer(model: Any) -> list[Layer]:
    """Go on into the estimator that a `CertifiedClassifier` or `CertifiedRegressor` ships."""
    nest = layers(model)
    end = nest[-1].model
    is_wrapper = record_of(end) is not None and hasattr(end, "estimator_")
    return nest + _every_layer(end.estimator_) if is_wrapper else nest


def _outermost(nest: list[Layer], name: str, default: Any) -> Any:
    """Return an attribute of the input. Past a pipeline's steps it would be of their output."""
    for layer in nest:
        if (value := getattr(layer.model, name, None)) is not None:
            return value
        if layer.steps:
            break
    return default


def _steps(nest: list[Layer]) -> Iterator[str]:
    """Yield what a row goes through, in order. The wrappers act last, from the inside out."""
    for layer in nest:
        for path, step in layer.steps:
            if not is_placeholder(step):
                name, is_automatic = path.rpartition("__")[2], type(step).__name__.lower()
                yield shortened(("" if name == is_automatic else f"{name}: ") + _step(step))
    searches = dict.fromkeys(type(e.model).__name__ for e in nest if e.kind == "search")
    yield shortened(", tuned by ".join([_step(nest[-1].model), *searches]))
    for layer in reversed(nest):
        if layer.kind == "target" and hasattr(layer.model, "transformer_"):
            transform = target_function(layer.model) or type(layer.model.transformer_).__name__
            yield f"The target was transformed by {transform}, which is undone for a prediction"


def _step(step: Any) -> str:
    """Name a step, the settings that are not its defaults, and the estimators within it."""
    text = type(step).__name__
    if record_of(step) is not None:
        return text  # its settings are recorded as they were at the fit
    # Another library's model may have any constructor, and any get_params.
    with suppress(AttributeError, TypeError, ValueError):
        declared = inspect.signature(type(step)).parameters
        defaults = {name: plain_value(each.default) for name, each in declared.items()}
        settings = [
            f"{name}={value}"
            for name, value in plain_parameters(step)
            if value != defaults.get(name) and "<" not in str(value)
        ]
        text += f"({', '.join(settings)})" if settings else ""
        inner = dict.fromkeys(type(part).__name__ for part in list(parts(step))[1:])
        inner.pop("Pipeline", None)
        text += f" of {', '.join(inner)}" if inner else ""
    return text


def _thresholds(nest: list[Layer]) -> Iterator[tuple[Any, str, float]]:
    for layer in nest:
        if layer.kind == "threshold" and layer.is_known:
            value, on_probability, position = threshold_of(layer.model)
            label = stored_label(plain_labels(layers(layer.model)[1].model.classes_)[position])
            if value == value:
                yield label, "probability" if on_probability else "score", value
