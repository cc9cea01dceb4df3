"""A hash of all that decides what one of our estimators, or a pipeline around one, predicts.

Stored certificates hold these hashes, so what is hashed, and how, may never change. Only stored
arrays go in, in one byte order: a computed one could differ from one BLAS to the next.
"""

import hashlib
import json
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._core.fixed_model import record_of
from .._nesting.layers import Layer, is_own_setting, layers
from .._nesting.wrappers import target_function, threshold_of
from .step_state import agree, attribute_digests, responses, state_digest, unprobed_arrays
from .strict_json import canonical, digest

# Starts a fingerprint that covers a pipeline's steps. Any other is of the final estimator alone.
_WITH_STEPS = "steps:"


class Fingerprinted(ABC):
    @abstractmethod
    def _hashed_state(self) -> dict[str, Any]:
        """Return plain data that decides what it predicts. Its form may never change."""

    def _behaviour(self) -> list[list[float]]:
        """Return how any code of another library in it responds to made-up rows."""
        return []


def fingerprint(model: Any) -> str | None:
    """Return the hash of a model, or None unless it ends in a fitted estimator of ours.

    How other libraries' code responds to made-up rows follows the hash, in figures.
    """
    nest = _hashed_layers(model)
    own = _wrapped_hash(nest)
    if own is None:
        return None
    hashed, behaviour = _with_steps(nest, own)
    if not (_steps(nest) or behaviour or any(layer.kind == "fold" for layer in nest)):
        return own
    return _WITH_STEPS + hashed + (json.dumps(behaviour) if behaviour else "")


def matches(model: Any, stored: str) -> bool:
    """Say whether this is the model that a `fingerprint` was taken of."""
    nest = _hashed_layers(model)
    own = _wrapped_hash(nest)
    if own is None or not stored.startswith(_WITH_STEPS):
        return own == stored
    hashed, behaviour = _with_steps(nest, own)
    if not stored.startswith(_WITH_STEPS + hashed):
        return False
    try:
        return agree(behaviour, json.loads(stored.removeprefix(_WITH_STEPS + hashed) or "[]"))
    except (ValueError, TypeError, RecursionError):
        return False


def array_hash(values: Any) -> str:
    array = np.asarray(values, dtype="<f8")
    return hashlib.sha256(canonical(list(array.shape)) + array.tobytes(order="C")).hexdigest()


def _hashed_layers(model: Any) -> list[Layer]:
    """Our setting answers for the model inside it, but a threshold only for another library's."""
    nest = layers(model)
    ours = [depth for depth, layer in enumerate(nest) if is_own_setting(layer.model)]
    is_last = ours and (nest[ours[0]].kind == "setting" or record_of(nest[-1].model) is None)
    return nest[: ours[0] + 1] if is_last else nest


def _wrapped_hash(nest: list[Layer]) -> str | None:
    """Return the hash of the estimator, with what any wrappers do to its predictions."""
    estimator = nest[-1].model
    wrappers = [layer for layer in nest if layer.kind in ("threshold", "target")]
    is_fitted = record_of(estimator) is not None or is_own_setting(estimator)
    if not (is_fitted and all(layer.is_known for layer in wrappers)):
        return None
    try:
        own = digest(estimator._hashed_state())
        changes = [
            [str(part) for part in threshold_of(layer.model)]
            if layer.kind == "threshold"
            else target_function(layer.model) or state_digest(layer.model.transformer_)
            for layer in wrappers
        ]
    except (AttributeError, ValueError):
        return None  # a wrapper that is not fitted, or cannot predict
    return digest([own, changes]) if wrappers else own


def _steps(nest: list[Layer]) -> list[Any]:
    every = (step for layer in nest for _, step in layer.steps)
    return [step for step in every if not (step is None or isinstance(step, str))]


def _with_steps(nest: list[Layer], own: str) -> tuple[str, list[list[float]]]:
    estimator, steps, learnt = nest[-1].model, _steps(nest), []
    width = getattr(estimator, "n_features_in_", 1)
    for layer in nest:
        transformers = [step for _, step in layer.steps]
        # Only a CertifiedPipeline has seen which attributes of an opaque step are not caches.
        fitted = vars(layer.model).get("_fitted_steps_")
        lengths = fitted["lengths"] if fitted else unprobed_arrays(transformers, width)
        learnt += [item for _, item in sorted(attribute_digests(transformers, lengths).items())]
    return state_digest([own, steps, learnt]), responses(steps, width) + estimator._behaviour()
