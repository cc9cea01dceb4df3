"""A hash of all that decides what one of our estimators, or a pipeline around one, predicts.

Stored certificates hold these hashes, so what is hashed, and how, may never change. Only stored
arrays go in, in one byte order: a computed one could differ from one BLAS to the next.
"""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._certificate.labels import write_label
from .._certificate.wrappers import is_threshold, is_wrapper, target_function, threshold_of, wrapped
from .._certificate.writing import digest
from .step_probe import agree, attribute_digests, responses, unprobed_arrays
from .step_state import state_digest
from .strict_json import canonical

# Starts a fingerprint that covers a pipeline's steps. Any other is of the final estimator alone.
_WITH_STEPS = "steps:"


def final_estimator(model: Any) -> Any:
    """Return the estimator inside any pipelines and fitted searches, but not inside a wrapper."""
    layers = _layers(model)
    return next(filter(is_wrapper, layers), layers[-1])


def fingerprint(model: Any) -> str | None:
    """Return the hash of a model, or None unless it ends in a fitted estimator of ours.

    How other libraries' steps respond to made-up rows follows the hash, in figures.
    """
    own, steps = _wrapped_hash(model), _steps(model)
    if own is None or not steps:
        return own
    hashed, behaviour = _pipeline_hash(model, own, steps)
    return _WITH_STEPS + hashed + (json.dumps(behaviour) if behaviour else "")


def matches(model: Any, stored: str) -> bool:
    """Say whether this is the model that a `fingerprint` was taken of."""
    own = _wrapped_hash(model)
    if own is None or not stored.startswith(_WITH_STEPS):
        return own == stored
    hashed, behaviour = _pipeline_hash(model, own, _steps(model))
    if not stored.startswith(_WITH_STEPS + hashed):
        return False
    try:
        return agree(behaviour, json.loads(stored.removeprefix(_WITH_STEPS + hashed) or "[]"))
    except (ValueError, TypeError, RecursionError):
        return False


def _layers(model: Any) -> list[Any]:
    if isinstance(model, FrozenEstimator):
        return [model, *_layers(model.estimator)]
    if isinstance(model, Pipeline):
        return [model, *_layers(model.steps[-1][1])]
    if hasattr(model, "best_estimator_"):
        return [model, *_layers(model.best_estimator_)]
    if is_wrapper(model):
        return [model, *_layers(wrapped(model))]
    return [model]


def _wrapped_hash(model: Any) -> str | None:
    """Return the hash of the estimator, with what any wrappers do to its predictions."""
    layers = _layers(model)
    own = _estimator_hash(layers[-1])
    if own is None or not any(map(is_wrapper, layers)):
        return own
    try:
        changes = [
            [str(part) for part in threshold_of(wrapper)]
            if is_threshold(wrapper)
            else target_function(wrapper) or state_digest(wrapper.transformer_)
            for wrapper in filter(is_wrapper, layers)
        ]
    except (AttributeError, ValueError):
        return None  # a wrapper that is not fitted, or cannot predict
    return digest([own, changes])


def _pipelines(model: Any) -> Iterator[tuple[Any, list[Any]]]:
    for layer in _layers(model):
        if isinstance(layer, Pipeline):
            yield layer, [step for _, step in layer.steps[:-1]]


def _steps(model: Any) -> list[Any]:
    every = (step for _, steps in _pipelines(model) for step in steps)
    return [step for step in every if not (step is None or isinstance(step, str))]


def _pipeline_hash(model: Any, own: str, steps: list[Any]) -> tuple[str, list[list[float]]]:
    width, learnt = _layers(model)[-1].n_features_in_, []
    for pipeline, transformers in _pipelines(model):
        # Only a CertifiedPipeline has seen which attributes of an opaque step are not caches.
        fitted = getattr(pipeline, "_fitted_steps_", None)
        lengths = fitted["lengths"] if fitted else unprobed_arrays(transformers, width)
        learnt += [item for _, item in sorted(attribute_digests(transformers, lengths).items())]
    return state_digest([own, steps, learnt]), responses(steps, width)


def _estimator_hash(estimator: Any) -> str | None:
    fitted = getattr(estimator, "__dict__", {})
    if "_settings_" not in fitted:
        return None
    state = {
        "class": type(estimator).__name__,
        "coef": _array(estimator.coef_),
        "intercept": _array(estimator.intercept_),
        "point_mass": bool(estimator._point_mass_),
        "features": [str(name) for name in fitted.get("feature_names_in_", ())],
        "classes": [write_label(label) for label in fitted.get("classes_", ())],
    }
    settings = estimator._settings_
    if settings.bound == "tight" and settings.target_range is not None:
        # Such a regressor averages its clipped prediction over the posterior.
        gaussian, coordinates = estimator.posterior_._gaussian, estimator.posterior_._coordinates
        arrays = gaussian.factor, coordinates.centre, coordinates.scale, coordinates.target_scale
        state["range"] = _array(settings.target_range)
        state["spread"] = [_array(values) for values in arrays]
    return digest(state)


def _array(values: Any) -> str:
    array = np.asarray(values, dtype="<f8")
    return hashlib.sha256(canonical(list(array.shape)) + array.tobytes(order="C")).hexdigest()
