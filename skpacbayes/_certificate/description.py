"""A fitted model in its user's words, which are the same in every process. No bound reads them."""

import inspect
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from .._core.fixed_model import record_of
from .._nesting.layers import Layer, is_placeholder, layers, parts
from .._nesting.wrappers import target_function, threshold_of
from .._printing import exact
from .._rows.labels import plain_labels
from .._storage.codecs import MAX_ROWS
from .._storage.labels import stored_label
from .._storage.step_state import is_sklearn

Parameter: TypeAlias = bool | int | float | str | None
MAX_STEPS, MAX_FEATURES, MAX_PARAMETERS = 200, 1000, 200
# These change how a fit runs, and not what it gives.
_INCIDENTAL = ("memory", "n_jobs", "verbose")
_LONGEST_TEXT = 200
_MOST_ITEMS = 20
_DEEPEST = 2
# A reader of JSON may hold every number as a float.
_LARGEST_INTEGER = 2**53


def model_fields(model: Any) -> dict[str, Any]:
    """Return a certificate's fields for the model's steps, features and threshold."""
    nest = _every_layer(model)
    names = _outermost(nest, "feature_names_in_", ())
    width = _outermost(nest, "n_features_in_", None)
    return {
        "_steps": tuple(_steps(nest))[:MAX_STEPS],
        "_features": tuple(_shortened(str(name)) for name in names[:MAX_FEATURES]),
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
                yield _shortened(("" if name == is_automatic else f"{name}: ") + _step(step))
    searches = dict.fromkeys(type(e.model).__name__ for e in nest if e.kind == "search")
    yield _shortened(", tuned by ".join([_step(nest[-1].model), *searches]))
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
        defaults = {name: _plain_value(each.default) for name, each in declared.items()}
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


def parameter_fields(estimator: Any, seed: int | None) -> dict[str, Any]:
    """Return a certificate's fields for the estimator, given the seed of any deal."""
    parameters = plain_parameters(estimator)
    given = dict(parameters).get("random_state")
    if seed is None and type(given) is int and 0 <= given <= MAX_ROWS:
        seed = given
    return {"_estimator": type(estimator).__name__, "_parameters": parameters, "_seed": seed}


def plain_parameters(estimator: Any) -> tuple[tuple[str, Parameter], ...]:
    """Return the parameters in the order of their names.

    Text and collections are kept only for our estimators and scikit-learn's. Another library's may
    hold a key, an address or a path, and a certificate is made to be passed on.
    """
    try:
        given = sorted(estimator.get_params(deep=False).items())
    except (AttributeError, TypeError):
        return ()
    is_known = record_of(estimator) is not None or is_sklearn(estimator)
    shown = (
        (name, _plain_value(value))
        for name, value in given
        if name not in _INCIDENTAL
        and (is_known or value is None or isinstance(value, Real | np.bool_))
    )
    return tuple(islice(shown, MAX_PARAMETERS))


def _plain_value(value: Any) -> Parameter:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        number = int(value)
        return number if abs(number) <= _LARGEST_INTEGER else "a very large integer"
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else str(float(value))
    if value is None:
        return None
    return _shortened(str.__str__(value) if isinstance(value, str) else _text(value, _DEEPEST))


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 3]}..."


def _text(value: Any, depth: int) -> str:
    """Describe a value without its own repr, which may hold an address or depend on settings."""
    if isinstance(value, np.ndarray) and value.size <= _MOST_ITEMS:
        value = value.tolist()
    if value is None or isinstance(value, str | Integral | float | np.floating | np.bool_):
        plain = _plain_value(value)
        return exact(plain) if isinstance(plain, float) else repr(plain)
    if depth and isinstance(value, Mapping) and len(value) <= _MOST_ITEMS:
        pairs = (f"{_text(key, 0)}: {_text(item, depth - 1)}" for key, item in value.items())
        return f"{{{', '.join(sorted(pairs))}}}"
    if depth and isinstance(value, list | tuple) and len(value) <= _MOST_ITEMS:
        return f"({', '.join(_text(item, depth - 1) for item in value)})"
    return f"<{type(value).__name__}>"
