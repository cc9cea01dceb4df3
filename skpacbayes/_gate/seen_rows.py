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

from .._certificate.access import origin_of
from .._core.fixed_model import record_of
from .._core.responses import Responses
from .._nesting.layers import final_estimator, is_certified_pipeline, layers, parts
from .._nesting.wrappers import transformed_target
from .._rows.columns import evaluated_now, fetched, rowwise
from .._rows.containers import indexable, memory_layouts, own_copy, take_rows
from .._rows.copies import Seen, can_be_sorted_out
from .._rows.dataset import Dataset
from .._rows.labels import model_target
from .._rows.raw import as_numbers, as_target
from .._rows.sketch import SAMPLE_SIZE, Sketch, row_keys, sketch_rows
from .._rows.unlabelled import no_targets
from .._storage.released.pipelines import stored_sketches
from .._storage.released.steps import gives_stored_scales
from .._typing import Array, Column
from ..exceptions import UncertifiableError
from .estimator import Gated, own_responses, sketched_rows, unjudged_certificate
from .overlap import overlaps
from .route import Route

# Fewer of a sketch's rows than these may be among others by a clash of keys, and move no bound.
_FEWEST_SEEN, _LEAST_SEEN = 3, 0.005
_ENSEMBLES = (StackingClassifier, StackingRegressor, VotingClassifier, VotingRegressor)


def fitted_responses(route: Route, X: Column, y: Column) -> Responses | None:
    """Return the estimator's responses, or None unless these are the rows of its fit, in order."""
    steps = [step.transformer for step in route.steps]
    sketches = [stored_sketches(layer.model) for layer in route.stored_pipelines]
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


def has_seen(
    model: Any, data: Dataset, *, all_and_only: bool = False, labelled: bool = True
) -> bool:
    """Say whether a model shows that it was fitted on some of these rows, or on just these."""
    size = max(1 if data.groups is None else data.groups.largest, *_fitted_group_sizes(model))

    def compare(sketch: Sketch, X: Column, y: Column) -> bool:
        return (not all_and_only or sketch["n_rows"] == len(y)) and overlaps(sketch, X, y, size)

    return any(
        _matches(model, data.X, data.y, compare if labelled else _by_features(compare, data))
    )


def known_again(model: Any, data: Dataset, *, labelled: bool = True) -> Seen | None:
    """Return which rows equal some of a model's fit, if enough do.

    A sketch has the rows with the smallest keys, so it can tell of all that have a key as small.
    """
    found: list[Seen] = []

    def compare(sketch: Sketch, X: Column, y: Column) -> bool:
        keys, is_whole = fetched(rowwise(row_keys, X, y)), len(sketch["keys"]) < SAMPLE_SIZE
        seen, known = np.isin(keys, sketch["keys"]), is_whole | (keys <= sketch["keys"][-1])
        if seen.sum() >= (1 if is_whole else max(_FEWEST_SEEN, _LEAST_SEEN * known.sum())):
            places = np.searchsorted(sketch["keys"], keys)
            counts = seen * np.take(sketch["counts"], places, mode="clip")
            found.append(Seen(counts, known, sketch["n_rows"]))
        return False

    if "groups" not in data.given and can_be_sorted_out(data.y):
        list(_matches(model, data.X, data.y, compare if labelled else _by_features(compare, data)))
    return found[0] if found else None


def _by_features(compare: Callable[..., bool], data: Dataset) -> Callable[..., bool]:
    """Compare rows whose targets are only predictions."""

    def compared(sketch: Sketch, X: Column, y: Column) -> bool:
        if "features" in sketch:
            return compare(sketch["features"], X, no_targets(y))
        if data.classes is None:
            raise UncertifiableError(
                "This regressor was stored by an earlier release, and cannot tell without labels "
                "whether it was fitted on these rows. Fit it again."
            )
        return compare(sketch, X, y)  # most of a classifier's predictions are the true labels

    return compared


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
        last = final_estimator(part)
        certificate = record_of(last) and unjudged_certificate(last)
        if certificate and origin_of(certificate).grouped:
            yield (origin_of(certificate).n_certified_rows or 0) / certificate.n_samples


def _matches(model: Any, X: Column, y: Column, compare: Callable[..., bool]) -> Iterator[bool]:
    """Yield, for each memory of rows in a model, whether these rows overlap with it."""
    for layer, inner in pairwise(nest := layers(model)):
        if not _holds_ours(inner.model):
            return
        if sketches := stored_sketches(layer.model):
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
        # A wrapper's own estimator knows rows again that differ in a column which its steps drop.
        yield from _matches(end.estimator_, X, y, compare) if hasattr(end, "estimator_") else ()
    elif isinstance(end, CalibratedClassifierCV):
        # The rest were fitted on other parts of the same rows.
        yield from _matches(end.calibrated_classifiers_[0].estimator, X, y, compare)
    elif isinstance(end, _ENSEMBLES):
        for member in end.estimators_:
            is_prefit = isinstance(member, FrozenEstimator) or getattr(end, "cv", 0) == "prefit"
            yield from _matches(member, X, y if is_prefit else model_target(end, y), compare)


def _holds_ours(model: Any) -> bool:
    return any(isinstance(p, Gated) or is_certified_pipeline(p) for p in parts(model))
