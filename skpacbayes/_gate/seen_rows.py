"""Knowing the rows of a fit again: to certify metrics on them, or to refuse them as "held out"."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.frozen import FrozenEstimator

from .._certificate.certificate import Certificate
from .._core.fixed_model import record_of
from .._core.responses import Responses
from .._nesting.layers import final_estimator, layers, parts
from .._nesting.wrappers import transformed_target
from .._rows.columns import evaluated_now, rowwise
from .._rows.containers import indexable, memory_layouts, own_copy, take_rows
from .._rows.dataset import Dataset
from .._rows.labels import model_target
from .._rows.raw import as_numbers, as_target, column_names
from .._rows.sketch import Sketch, sketch_rows
from .._storage.released.steps import gives_stored_scales
from .._typing import Array, Column
from ..exceptions import UncertifiableError
from .estimator import CertifiedEstimator, own_responses, sketched_rows
from .overlap import overlaps
from .route import Route

_ENSEMBLES = (StackingClassifier, StackingRegressor, VotingClassifier, VotingRegressor)


def pipeline_sketches(data: Dataset, features: Any, certified: Array) -> dict[str, Any]:
    """Return what a `CertifiedPipeline` remembers of its rows.

    The features are known again when a column that the steps ignore has changed. Only those of
    the certified rows serve: the fold's came from ``fit_transform``, unlike any new row's.
    """
    target, index = as_target(data.y), np.flatnonzero(certified)
    return {
        "columns": column_names(data.X),
        "rows": data.sketch,
        "features": sketch_rows(as_numbers(take_rows(features, index)), target[index]),
        "targets": _targets_digest(target),
    }


def fitted_responses(route: Route, X: Column, y: Column) -> Responses | None:
    """Return the estimator's responses, or None unless these are the rows of its fit, in order."""
    steps = [step.transformer for step in route.steps]
    sketches = [getattr(layer.model, "_sketches_", None) for layer in route.certified_pipelines]
    for rows in memory_layouts(X) if steps else [X]:
        stages = list(accumulate(steps, transformed, initial=rows))
        responses, are_same = own_responses(route.estimator, stages[-1], y)
        # A step may give the fold other features in its fit, so a pipeline knows its own input.
        if are_same or any(_knows(each, route, stages, y) for each in sketches if each):
            return responses
    return None


def _knows(sketches: dict[str, Any], route: Route, stages: list[Column], y: Column) -> bool:
    target, as_columns = rowwise(as_target, y), partial(as_numbers, names=sketches["columns"])
    for stage in stages:
        with suppress(ValueError):
            if (
                sketch_rows(rowwise(as_columns, stage), target)["digest"]
                == sketches["rows"]["digest"]
            ):
                return True
    if not isinstance(target, np.ndarray) or sketches.get("targets") != _targets_digest(target):
        return False
    index = np.flatnonzero(route.estimator.certified_rows_)
    steps = (step.transformer for step in route.steps)
    features = reduce(transformed, steps, take_rows(indexable(stages[0]), index))
    return bool(
        sketch_rows(as_numbers(features), target[index])["digest"] == sketches["features"]["digest"]
    )


def _targets_digest(target: Array) -> str:
    return str(sketch_rows(np.empty((len(target), 0)), target)["digest"])


def transformed(X: Column, step: Any) -> Column:
    # A resampler or a placeholder leaves new rows alone.
    if not hasattr(step, "transform"):
        return X
    return rowwise(lambda rows: step.transform(own_copy(rows)), X)


def has_seen(model: Any, data: Dataset, *, all_and_only: bool = False) -> bool:
    """Say whether a model shows that it was fitted on some of these rows, or on just these."""
    size = max(1 if data.groups is None else data.groups.largest, *_fitted_group_sizes(model))

    def compare(sketch: Sketch, X: Column, y: Column) -> bool:
        return (not all_and_only or sketch["n_rows"] == len(y)) and overlaps(sketch, X, y, size)

    return any(_matches(model, data.X, data.y, compare))


def refuse_seen_rows(model: Any, data: Dataset) -> None:
    if has_seen(model, data):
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


def _matches(model: Any, X: Column, y: Column, compare: Callable[..., bool]) -> Iterator[bool]:
    """Yield, for each memory of rows in a model, whether these rows overlap with it."""
    for layer, inner in pairwise(nest := layers(model)):
        if not _holds_ours(inner.model):
            return
        if sketches := vars(layer.model).get("_sketches_"):
            rows = rowwise(partial(as_numbers, names=sketches["columns"]), X)
            yield compare(sketches["rows"], rows, rowwise(as_target, y))
        X = reduce(transformed, (step for _, step in layer.steps), X)
        if sketches:
            yield compare(sketches["features"], rowwise(as_numbers, X), rowwise(as_target, y))
            return
        if layer.kind == "target":
            try:
                y = evaluated_now(rowwise(partial(transformed_target, layer.model), y))
            except ValueError:
                return  # the fit could not have taken these targets
    end = nest[-1].model
    if record := record_of(end):
        if record.sketch is None:
            yield gives_stored_scales(end, X)
        else:
            yield compare(record.sketch, *sketched_rows(end, X, y))
    elif isinstance(end, CalibratedClassifierCV):
        # The rest were fitted on other parts of the same rows.
        yield from _matches(end.calibrated_classifiers_[0].estimator, X, y, compare)
    elif isinstance(end, _ENSEMBLES):
        for member in end.estimators_:
            is_prefit = isinstance(member, FrozenEstimator) or getattr(end, "cv", 0) == "prefit"
            yield from _matches(member, X, y if is_prefit else model_target(end, y), compare)


def _holds_ours(model: Any) -> bool:
    return any(isinstance(part, CertifiedEstimator) for part in parts(model))
