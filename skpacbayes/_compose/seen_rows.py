"""Refusing "held-out" rows that one of our estimators, anywhere in a model, was fitted on."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from .._certificate.result import Certificate
from .._rows.containers import take_rows
from .._rows.dask.pieces import Pieces, kept, rowwise, tried
from .._rows.raw import as_numbers, as_target, column_names
from .._rows.sketch import sketch_rows
from .._rows.units import Groups
from .._storage.fingerprint import final_estimator
from .._typing import Array
from ..exceptions import UncertifiableError
from .overlap import LEVEL, log_chance
from .released import gives_stored_scales
from .structure import ESTIMATORS, parts

_ENSEMBLES = (StackingClassifier, StackingRegressor, VotingClassifier, VotingRegressor)


def pipeline_sketches(X: Any, features: Any, y: Any, certified: Array) -> dict[str, Any]:
    """Return what a `CertifiedPipeline` remembers of its rows.

    The features are known again when a column that the steps ignore has changed. Only those of
    the certified rows serve: the fold's came from ``fit_transform``, unlike any new row's.
    """
    target, index = as_target(y), np.flatnonzero(certified)
    return {
        "columns": column_names(X),
        "rows": sketch_rows(as_numbers(X), target),
        "features": sketch_rows(as_numbers(take_rows(features, index)), target[index]),
    }


def refuse_seen_rows(model: Any, X: Any, y: Any, groups: Groups | None = None) -> None:
    # Two groups that agree by chance may agree in every row, which is one coincidence.
    size = max(1 if groups is None else groups.largest, *_fitted_group_sizes(model))
    if any(chance <= size * math.log(LEVEL) for chance in _comparisons(model, X, y)):
        raise UncertifiableError(
            "These rows are not held out: the model was fitted on some or all of them. They "
            "match the rows of its fit far more often than repeats in the data can explain. "
            "Pass rows that were set aside before the fit, or use certify(model), which needs "
            "none. If repeated rows were dropped before the fit, fit again with them."
        )


def _fitted_group_sizes(model: Any) -> Iterator[float]:
    """Yield the mean number of rows in a group of the fit, where the model shows it, and 1."""
    yield 1.0
    for part in parts(model):
        certificate = getattr(final_estimator(part), "__dict__", {}).get("certificate_")
        if isinstance(certificate, Certificate) and certificate._grouped:
            yield (certificate._n_certified_rows or 0) / certificate.n_samples


def _comparisons(model: Any, X: Any, y: Any) -> Iterator[float]:
    """Yield, for each memory of rows in a model, the log of the chance of so close a match."""
    if isinstance(model, ESTIMATORS):
        if hasattr(model, "_sketch_"):
            yield log_chance(model._sketch_, rowwise(as_numbers, X), _codes(model, y))
        elif not isinstance(X, Pieces) and gives_stored_scales(model, as_numbers(X)):
            yield -math.inf
    elif isinstance(model, Pipeline):
        yield from _in_pipeline(model, X, y)
    elif isinstance(model, FrozenEstimator):
        yield from _comparisons(model.estimator, X, y)
    elif isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        yield from _comparisons(getattr(model, "estimator_", model.estimator), X, y)
    elif isinstance(model, CalibratedClassifierCV):
        # The rest were fitted on other parts of the same rows.
        yield from _comparisons(model.calibrated_classifiers_[0].estimator, X, y)
    elif isinstance(model, TransformedTargetRegressor) and _holds_ours(model.regressor_):
        with np.errstate(all="ignore"):
            try:
                transform = model.transformer_.transform
                target = tried(rowwise(lambda y: as_target(transform(y[:, None])), y))
            except ValueError:
                return  # the fit could not have taken these targets
        yield from _comparisons(model.regressor_, X, target)
    elif isinstance(model, _ENSEMBLES):
        for member in model.estimators_:
            is_prefit = isinstance(member, FrozenEstimator) or getattr(model, "cv", 0) == "prefit"
            yield from _comparisons(member, X, y if is_prefit else _codes(model, y))
    elif hasattr(model, "best_estimator_"):
        yield from _comparisons(model.best_estimator_, X, y)


def _in_pipeline(model: Any, X: Any, y: Any) -> Iterator[float]:
    if not _holds_ours(model.steps[-1][1]):
        return
    sketches = getattr(model, "_sketches_", None)
    if sketches:
        rows = rowwise(partial(as_numbers, names=sketches["columns"]), X)
        yield log_chance(sketches["rows"], rows, rowwise(as_target, y))
    for _, step in model.steps[:-1]:
        if hasattr(step, "transform"):  # a resampler or a placeholder leaves new rows alone
            X = rowwise(step.transform, X)
    if sketches:
        yield log_chance(sketches["features"], rowwise(as_numbers, X), rowwise(as_target, y))
    else:
        yield from _comparisons(model.steps[-1][1], X, y)


def _holds_ours(model: Any) -> bool:
    return any(isinstance(part, ESTIMATORS) for part in parts(model))


def _codes(model: Any, y: Any) -> Any:
    """Return the target as a model's fit holds it: numbers, or positions in ``classes_``."""
    if not hasattr(model, "classes_"):
        return y
    codes = {label: code for code, label in enumerate(model.classes_.tolist())}
    return kept(rowwise(lambda y: np.array([codes.get(label, -1) for label in y.tolist()]), y))
