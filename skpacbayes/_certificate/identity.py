"""Which model and rows a certificate is about, and what issued it."""

import platform
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy
import sklearn
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._storage.fingerprint import final_estimator, fingerprint
from .._version import __version__
from .parameters import plain_parameters
from .reading import MAX_ROWS
from .sealing import AnySealed, sealed
from .writing import FORMAT_VERSION

_FITTED_PARTS = ("best_estimator_", "estimator_", "regressor_")


def identified(certificate: AnySealed, model: Any) -> AnySealed:
    """Return the certificate, marked as being about this fitted model, and sealed.

    This is the last step in issuing one. After it, `dataclasses.replace` gives a certificate that
    fails ``verify``; `charged`, `amended` and ``with_delta`` do not. It vouches for whatever it is
    given, so a caller that builds on an issued certificate must verify that one first.

    A certificate of held-out rows must come with their ``_data_fingerprint``.
    """
    versions = certificate._versions or (
        ("numpy", np.__version__),
        ("python", platform.python_version()),
        ("scikit-learn", sklearn.__version__),
        ("scipy", scipy.__version__),
        ("skpacbayes", __version__),
    )
    # Those of the fit stand, whatever set_params has done since.
    parameters = {} if certificate._estimator else _parameters(final_estimator(model))
    return sealed(
        replace(
            certificate,
            model=type(model).__name__,
            _fingerprint=fingerprint(model),
            _data_fingerprint=_data_fingerprint(certificate._data_fingerprint, model),
            _versions=versions,
            _format_version=FORMAT_VERSION,
            **parameters,
        )
    )


def _parameters(estimator: Any) -> dict[str, Any]:
    parameters = plain_parameters(estimator)
    seed = dict(parameters).get("random_state")
    return {
        "_estimator": type(estimator).__name__,
        "_parameters": parameters,
        "_seed": seed if type(seed) is int and 0 <= seed <= MAX_ROWS else None,
    }


def _data_fingerprint(known: str | None, model: Any) -> str | None:
    """An inner estimator saw transformed rows, so its digest gives way to its pipeline's."""
    sketches = (getattr(layer, "__dict__", {}).get("_sketch_") for layer in _layers(model))
    digests = [sketch["digest"] for sketch in sketches if sketch]
    return digests[0] if digests and known in (None, *digests) else known


def _layers(model: Any) -> Iterator[Any]:
    """Yield a model, and then each one that it wraps."""
    while model is not None:
        yield model
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif isinstance(model, Pipeline):
            model = model.steps[-1][1]
        else:
            fitted = getattr(model, "__dict__", {})
            model = next((fitted[name] for name in _FITTED_PARTS if name in fitted), None)
