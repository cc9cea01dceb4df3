"""The state of an estimator that was pickled in an earlier format, as it is today."""

import math
from typing import Any

import numpy as np

from ..._core.fixed_model import FitRecord

_FIELDS = {
    "_point_mass_": "is_point_mass",
    "_affine_invariant_": "affine_invariant",
    "_sketch_": "sketch",
    "_certified_rows_": "certified_rows",
    "_groups_digest_": "groups_digest",
    "_calibration_charge_": "calibration_charge",
    "_wrapper_counts_": "counts",
}
# How those formats began each assumption that code must know again.
_OPENINGS = {
    "Every label": "labels",
    "Every target": "range",
    "No step before": "no leak",
    "prior_rows": "given fold",
}
_STEP_WEIGHTS = np.array([0.7, 0.2, 0.1])


def open_certificate(state: dict[str, Any]) -> None:
    """Up to format 3, the certificate and its bound were plain attributes."""
    state.pop("generalisation_bound_", None)
    if "certificate_" in state:
        state["_certificate_"] = state.pop("certificate_")


def gather_record(state: dict[str, Any]) -> None:
    """Replace a fitted estimator's attributes of format 1 or 2 by its record."""
    if "_point_mass_" not in state:
        return
    certificate, settings = state["_certificate_"], state["_settings_"]
    weight = math.exp(-certificate.charges.get("shape of the capped loss", 0))
    state["_record_"] = FitRecord(
        **{new: state.pop(old) for old, new in _FIELDS.items() if old in state},
        assumptions={_key(text): text for text in certificate.assumptions},
        loss=settings.loss,
        has_declared_cap=settings.loss_cap is not None,
        clips_to=settings.target_range if settings.bound == "tight" else None,
        loss_step=int(np.argmin(np.abs(_STEP_WEIGHTS - weight))),
    )


def _key(text: str) -> str:
    return next((key for start, key in _OPENINGS.items() if text.startswith(start)), text)
