"""A hash of all that decides what one of our estimators predicts.

Stored certificates hold these hashes, so what is hashed, and how, may never change. Only stored
arrays go in, in one byte order: a computed one could differ from one BLAS to the next.
"""

import hashlib
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .labels import write_label
from .strict_json import canonical
from .writing import digest


def final_estimator(model: Any) -> Any:
    """Return the estimator inside any pipelines and fitted searches."""
    while True:
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif isinstance(model, Pipeline):
            model = model.steps[-1][1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            return model


def fingerprint(model: Any) -> str | None:
    """Return the hash of the final estimator, or None unless that is a fitted one of ours."""
    estimator = final_estimator(model)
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
