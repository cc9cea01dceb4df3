"""What scikit-learn's threshold and target wrappers do to the model inside them."""

import copy
import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import check_array

from .._typing import Array
from .layers import is_own_threshold, layers

_KNOWN_FUNCTIONS = {
    "identity": (None, None),
    "log": (np.log, np.exp),
    "log1p": (np.log1p, np.expm1),
    "sqrt": (np.sqrt, np.square),
}
_PROBABILITY_ERROR = 1e-14  # relative: far more than softmax and logit lose between them


class Threshold(NamedTuple):
    """The class at ``position`` is predicted where its response is at least ``value``."""

    value: float
    on_probability: bool
    position: int

    def log_odds(self) -> tuple[float, float]:
        """Return scores of the second class, below and above which the label is certain."""
        low = high = self.value
        if self.on_probability:
            slack = _PROBABILITY_ERROR * abs(self.value) + 1e-300
            ends = logit(np.clip([self.value - slack, self.value + slack], 0, 1))
            low, high = ends[0] - 1e-12, ends[1] + 1e-12
        return (float(low), float(high)) if self.position else (-float(high), -float(low))


def threshold_of(wrapper: Any) -> Threshold:
    """Return the rule of a fitted threshold wrapper."""
    if is_own_threshold(wrapper):
        return Threshold(*wrapper._threshold_rule())
    inner, method = layers(wrapper)[1].model, wrapper.response_method
    on_probability = method != "decision_function" and hasattr(inner, "predict_proba")
    name = "threshold" if type(wrapper) is FixedThresholdClassifier else "best_threshold_"
    value = getattr(wrapper, name)
    value = (0.5 if on_probability else 0.0) if isinstance(value, str) else float(value)
    # A scorer keeps its positive label private. It is what a threshold of −∞ always predicts.
    classes, probe = inner.classes_, copy.copy(wrapper)
    probe.estimator = probe.estimator_ = DummyClassifier().fit(np.zeros((2, 1)), classes)
    probe.response_method = "predict_proba"
    setattr(probe, name, -math.inf)
    return Threshold(value, on_probability, int(probe.predict(np.zeros((1, 1)))[0] == classes[1]))


def target_function(wrapper: Any) -> str | None:
    """Name a fitted wrapper's transform of the target, if it is known to be fixed."""
    step = wrapper.transformer_
    if type(step) is not FunctionTransformer or step.kw_args or step.inv_kw_args:
        return None
    pairs = _KNOWN_FUNCTIONS.items()
    return next((name for name, (f, g) in pairs if step.func is f and step.inverse_func is g), None)


def transformed_target(wrapper: Any, y: Any) -> Array:
    """Return the target as a wrapper passes it on. A logarithm depends on the very type of y."""
    column = check_array(y, ensure_2d=False, copy=True).reshape(-1, 1)
    with np.errstate(all="ignore"):
        return np.asarray(wrapper.transformer_.transform(column), dtype=float).ravel()
