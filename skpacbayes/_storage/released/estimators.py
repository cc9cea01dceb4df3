"""An estimator of an earlier pickle format: its state today, and how it is known again."""

import importlib
import math
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from ..._core.fixed_model import FitRecord
from ..._nesting.layers import items
from ..._rows.containers import own_copy
from ..._rows.labels import model_target
from ..._rows.sketch import as_numbers
from ..._warnings import anything_may_fail
from ..step_state import is_step, opaque_steps, state_digest, summary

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
# Two samples of so many distinct values all but never share both a mean and a variance.
_MIN_DISTINCT = 20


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


def gives_stored_scales(estimator: Any, X: Any) -> bool:
    """Say whether these are the rows of a fit of format 1, in order, by its fold's scales."""
    try:
        X = as_numbers(X)
    except TypeError:
        return False  # the rows cannot be gathered
    n_fold, seed = X.shape[0] - vars(estimator)["_certificate_"].n_samples, estimator.random_state
    if n_fold < _MIN_DISTINCT or not isinstance(seed, Integral):
        return False
    fold = X[np.random.RandomState(int(seed)).permutation(X.shape[0])[:n_fold]]
    stored = vars(estimator.posterior_)["_coordinates"]
    if not np.allclose(fold.astype(float).mean(axis=0), stored.centre, 1e-12, 1e-9 * stored.scale):
        return False
    for index in range(X.shape[1]):
        column = fold[:, [index]].astype(float)
        column = column.toarray() if sparse.issparse(column) else column
        if len(np.unique(column)) >= _MIN_DISTINCT:
            return bool(np.isclose(column.std(), stored.scale[index], 1e-9, 0))
    return False


def hashed_fit(estimator: Any, probes: dict[str, Any] | None) -> str:
    """Hash the model in a wrapper of format 3, which kept rows to know it by."""
    state = [] if probes and probes["are_telling"] else list(_fitted_state(estimator))
    return state_digest([probes and probes["scale"], state])


def figures_of_fit(model: Any, estimator: Any, probes: dict[str, Any] | None) -> list[list[float]]:
    figures = [_behaviour(model, probes)] if probes else []
    if not (probes and probes["are_telling"]):
        for _, part in opaque_steps(list(_fitted_state(estimator))):
            with anything_may_fail():
                figures.append(summary([part.feature_importances_]))
    return figures


def _fitted_state(estimator: Any, depth: int = 3) -> Iterator[Any]:
    yield estimator
    for _, part in opaque_steps(estimator) if depth else ():
        for name, value in sorted(getattr(part, "__dict__", {}).items()):
            if name.endswith("_") and isinstance(value, np.ndarray):
                yield value
            for inner in filter(is_step, items(value) if isinstance(value, list) else [value]):
                yield from _fitted_state(inner, depth - 1)


def _behaviour(model: Any, probes: dict[str, Any]) -> list[float]:
    with anything_may_fail():
        rows, (centre, scale) = _rows(probes), probes["scale"]
        methods = [name for name in ("predict_proba", "decision_function") if hasattr(model, name)]
        labels = model_target(model, np.ravel(model.predict(own_copy(rows))))
        scores = [getattr(model, name)(own_copy(rows)) for name in methods]
        responses = np.clip(np.column_stack([labels, *scores]).astype(float), -1e150, 1e150)
        return summary((responses - centre) / np.maximum(scale, 0.1 * np.abs(centre)))
    return []


def _rows(probes: dict[str, Any]) -> Any:
    if "library" not in probes:
        return probes["rows"]
    module, names = importlib.import_module(probes["library"]), probes["names"]
    if probes["library"] != "pandas":
        columns = {name: each.tolist() for name, each in zip(names, probes["rows"], strict=True)}
        return (module.table if probes["library"] == "pyarrow" else module.DataFrame)(columns)
    kinds = (k if isinstance(k, str) else module.CategoricalDtype(*k) for k in probes["types"])
    series = [module.Series(v, dtype=k) for v, k in zip(probes["rows"], kinds, strict=True)]
    return module.concat(series, axis=1).set_axis(names, axis=1)
