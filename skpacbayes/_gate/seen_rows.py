"""Knowing again the rows that a model was fitted on, or that its setting was chosen on."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from scipy.stats import binom
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

from .._certificate.access import origin_of
from .._core.cells import cell_around
from .._core.fixed_model import FixedModel, record_of
from .._core.responses import Predictions, Responses
from .._nesting.layers import (
    Layer,
    final_estimator,
    is_certified_pipeline,
    is_own_setting,
    layers,
    parts,
)
from .._nesting.wrappers import Threshold, threshold_of, transformed_target
from .._rows.columns import evaluated_now, fetched, rowwise
from .._rows.containers import indexable, memory_layouts, own_copy, take_rows
from .._rows.copies import Seen, can_be_sorted_out
from .._rows.dataset import Dataset
from .._rows.labels import model_target
from .._rows.sketch import (
    SAMPLE_SIZE,
    Sketch,
    as_numbers,
    as_target,
    column_names,
    row_keys,
    shared_counts,
    sketch_rows,
)
from .._rows.table import groups_digest
from .._storage.released.estimators import gives_stored_scales
from .._storage.released.pipelines import stored_sketches
from .._typing import Array, Column
from ..exceptions import UncertifiableError
from .calls import responses_on
from .estimator import CertifiedEstimator, Gated, unjudged_certificate, verdict_of
from .route import Route
from .verdict import Verdict

# Fewer of a sketch's rows than these may be among others by a clash of keys, and move no bound.
_FEWEST_SEEN, _LEAST_SEEN = 3, 0.005
_STACKS = ensemble.StackingClassifier, ensemble.StackingRegressor
_ENSEMBLES = *_STACKS, ensemble.VotingClassifier, ensemble.VotingRegressor
# A sketch in a model, and the given rows as they reach it. A model from before there were sketches
# has None for one, and yields that only if it knows these rows by their scales.
Memory: TypeAlias = tuple[Sketch | None, Column, Column]
# For each test. There are five, and a CertifiedPipeline has two sketches: 1e-6 in all.
LEVEL = 1e-7

_TILTS = np.geomspace(1e-3, 60, 120)[:, None]  # Chernoff's bound holds at each of them

# Log-odds or scores that owe nothing to any row: 0.01 apart near 0, and 4% apart from 1 to 2,750.
GRID = np.sinh(np.linspace(-10, 10, 512)) / 4


def fitted_responses(route: Route, X: Column, y: Column) -> Responses | None:
    """Return the estimator's responses, or None unless these are the rows of its fit, in order."""
    estimator: CertifiedEstimator = route.estimator
    sketches = [stored_sketches(layer.model) for layer in route.stored_pipelines]
    for rows in memory_layouts(X) if route.steps else [X]:
        stages = list(accumulate(route.steps, transformed, initial=rows))
        are_same = _is_of(route.record.sketch, *estimator._sketched(stages[-1], y))
        # A step may give the fold other features in its fit, so a pipeline knows its own input.
        if are_same or any(_knows(each, route, stages, y) for each in sketches if each):
            return estimator._responses(stages[-1], y)
    return None


def _is_of(sketch: Sketch | None, X: Column, y: Column) -> bool:
    return sketch is not None and sketch_rows(X, y)["digest"] == sketch["digest"]


def _knows(known: Sketch, route: Route, stages: list[Column], y: Column) -> bool:
    target, as_columns = rowwise(as_target, y), partial(as_numbers, names=known["columns"])
    for stage in stages:
        with suppress(ValueError):
            if _is_of(known["rows"], rowwise(as_columns, stage), target):
                return True
    if not isinstance(target, np.ndarray):
        return False
    if not _is_of({"digest": known.get("targets")}, np.empty((len(target), 0)), target):
        return False
    index = np.flatnonzero(route.estimator.certified_rows_)
    features = reduce(transformed, route.steps, take_rows(indexable(stages[0]), index))
    return _is_of(known["features"], as_numbers(features), target[index])


def transformed(X: Column, step: Any) -> Column:
    # A resampler or a placeholder leaves new rows alone.
    if not hasattr(step, "transform"):
        return X
    return rowwise(lambda rows: step.transform(own_copy(rows)), X)


def has_seen(
    model: Any, data: Dataset, *, all_and_only: bool = False, labelled: bool = True
) -> bool:
    """Say whether a model shows that it was fitted on some of these rows, or on just these."""
    size = max([1 if data.groups is None else data.groups.largest, *_fitted_group_sizes(model)])
    for sketch, X, y in _comparable(model, data, labelled):
        if sketch is None:
            return True
        if (sketch["n_rows"] == len(y) or not all_and_only) and overlaps(sketch, X, y, size):
            return True
    return False


def known_again(model: Any, data: Dataset, *, labelled: bool = True) -> Seen | None:
    """Return which rows equal some of a model's fit, if enough do.

    A sketch has the rows with the smallest keys, so it can tell of all that have a key as small.
    """
    if "groups" in data.given or not can_be_sorted_out(data.y):
        return None
    for sketch, X, y in _comparable(model, data, labelled):
        if sketch is None:
            continue
        keys, is_whole = fetched(rowwise(row_keys, X, y)), len(sketch["keys"]) < SAMPLE_SIZE
        seen, known = np.isin(keys, sketch["keys"]), is_whole | (keys <= sketch["keys"][-1])
        if seen.sum() >= (1 if is_whole else max(_FEWEST_SEEN, _LEAST_SEEN * known.sum())):
            counts = np.take(sketch["counts"], np.searchsorted(sketch["keys"], keys), mode="clip")
            return Seen(seen * counts, known, sketch["n_rows"])
    return None


def _comparable(model: Any, data: Dataset, labelled: bool) -> Iterator[Memory]:
    """Unless the rows are ``labelled``, their targets are only predictions."""
    for sketch, X, y in _memories(model, data.X, data.y):
        if sketch and not labelled and "features" in sketch:
            yield sketch["features"], X, rowwise(np.zeros_like, y)
        elif labelled or not sketch or data.classes is not None:
            yield sketch, X, y  # most of a classifier's predictions are the true labels
        else:
            raise UncertifiableError(
                "This regressor was stored by an earlier release, and cannot tell without labels "
                "whether it was fitted on these rows. Fit it again."
            )


def overlaps(sketch: Sketch, X: Column, y: Column, group_size: float) -> bool:
    return log_chance(sketch, X, y, group_size) <= math.log(LEVEL)


def log_chance(sketch: Sketch, X: Column, y: Column, group_size: float = 1) -> float:
    """Return the log of the smallest p-value for the claim that these rows are fresh.

    If both sets are i.i.d. from one distribution, then given all their rows together, the held-out
    ones are a uniformly random subset. The manual's page on pipelines has the proof of each test.
    """
    n_fit, n_held = sketch["n_rows"], len(y)
    fitted, held = shared_counts(sketch, X, y)
    total, share = fitted + held, n_held / (n_fit + n_held)
    # Each row is taken to be held out by its own coin, given that the right number are.
    given_size = float(binom.logpmf(n_held, n_fit + n_held, share))

    sizes, repeats = np.unique(total[total > 1], return_counts=True)
    on_both_sides = -np.expm1(sizes * math.log1p(-share)) - share**sizes
    n_shared = int(np.count_nonzero((fitted > 0) & (held > 0)))
    # Two groups that agree by chance agree in each of their sampled rows, which is one coincidence.
    sampled = min(group_size, 1 + group_size * total.sum() / (n_fit + n_held))
    chances = [(_log_tail(on_both_sides, repeats, n_shared) - given_size) / sampled]
    if n_fit == n_held and np.array_equal(fitted, held):
        chances.append(float(binom.logpmf(held, total, 0.5).sum()) - given_size)
        if _is_of(sketch, X, y):
            chances.append(float(fitted @ np.log(fitted / n_fit)))
    return min(chances)


def _log_tail(chances: Array, repeats: Array, n_events: int) -> float:
    """Bound the log of the chance that at least so many independent events happen."""
    moments = np.log1p(chances * np.expm1(_TILTS)) @ repeats
    return float(np.min(moments - _TILTS[:, 0] * n_events))


def _fitted_group_sizes(model: Any) -> Iterator[float]:
    """Yield the mean number of rows in a group of the fit, where the model shows it."""
    for part in parts(model):
        last = final_estimator(part)
        certificate = record_of(last) and unjudged_certificate(last)
        if certificate and origin_of(certificate).grouped:
            yield (origin_of(certificate).n_certified_rows or 0) / certificate.n_samples


def _memories(model: Any, X: Column, y: Column) -> Iterator[Memory]:
    for layer, inner in pairwise(nest := layers(model)):
        if not any(isinstance(p, Gated) or is_certified_pipeline(p) for p in parts(inner.model)):
            return
        if sketches := stored_sketches(layer.model):
            rows = rowwise(partial(as_numbers, names=sketches["columns"]), X)
            yield sketches["rows"], rows, rowwise(as_target, y)
        X = reduce(transformed, (step for _, step in layer.steps), X)
        if sketches:
            yield sketches["features"], rowwise(as_numbers, X), rowwise(as_target, y)
            return
        if layer.kind == "target":
            try:
                y = evaluated_now(rowwise(partial(transformed_target, layer.model), y))
            except ValueError:
                return  # the fit could not have taken these targets
    end = nest[-1].model
    if record := record_of(end):
        if record.sketch is not None:
            rows, targets = end._sketched(X, y)
            yield record.sketch, rows, targets
        elif gives_stored_scales(end, X):
            yield None, X, y
        # A wrapper's own estimator knows rows again that differ in a column which its steps drop.
        yield from _memories(end.estimator_, X, y) if hasattr(end, "estimator_") else ()
    elif isinstance(end, CalibratedClassifierCV):
        # The rest were fitted on other parts of the same rows.
        yield from _memories(end.calibrated_classifiers_[0].estimator, X, y)
    elif isinstance(end, _ENSEMBLES):
        for member in end.estimators_:
            is_prefit = isinstance(member, FrozenEstimator) or getattr(end, "cv", 0) == "prefit"
            yield from _memories(member, X, y if is_prefit else model_target(end, y))


def in_cell(fixed: FixedModel, rule: Threshold, knots: Array = GRID) -> FixedModel:
    """Return a fixed model whose bounds hold however its threshold was chosen."""
    cell = cell_around(knots, *rule.log_odds())
    fixed = replace(fixed, cell=cell, on_probability=rule.on_probability)
    return with_choice_assumed(fixed, "threshold")


def with_choice_assumed(fixed: FixedModel, setting: str) -> FixedModel:
    text = (
        f"No part of the model but its {setting} was fitted or tuned on the held-out rows, and it "
        "predicts every row by itself."
    )
    unseen = {"unseen": text} if "unseen" in fixed.assumptions else {}
    return replace(fixed, assumptions=fixed.assumptions | unseen)


def paying_for_setting(fixed: FixedModel) -> tuple[FixedModel, Verdict]:
    """Return a model on held-out rows, having paid for any setting that was chosen on them."""
    data, model = fixed.data, fixed.responses.model
    if (layer := chosen_on(model, data)) is None:
        return fixed, Verdict()
    was_grouped = vars(layer.model)["_held_out_rows_"]["groups"] not in (None, groups_digest(None))
    if was_grouped and "groups" not in data.given:
        raise UncertifiableError(
            f"{layer.label} was fitted on some or all of these rows, in groups. Pass groups= too."
        )
    # Whatever was around that choice had these rows too.
    verdict = verdict_of(layer.model)
    fixed = fixed.charged(verdict.charges)
    if layer.kind != "threshold":
        return fixed, verdict  # its setting changes no prediction
    outermost = next(each for each in layers(model) if each.kind != "frozen")
    if layer.model is not outermost.model or not layer.is_known:
        raise UncertifiableError(
            f"These rows are not held out: {layer.label} chose its threshold on them, and is a "
            "subclass or lies inside another model. Pass other rows, or put it around the "
            "whole model."
        )
    fixed = replace(fixed, inner=responses_on(layer.model.estimator_, data))
    return in_cell(fixed, threshold_of(layer.model)), verdict


def remembered_rows(fixed: FixedModel) -> dict[str, Any]:
    """Return what identifies the held-out rows that a setting is chosen on."""
    data = fixed.data
    return {
        "sketch": data.sketch if data.fingerprint else None,
        "columns": column_names(data.X),
        "outcomes": _outcomes_digest(fixed.responses, data.y),
        "groups": data.groups_digest,
    }


def are_choosing_rows(known: dict[str, Any], data: Dataset) -> bool:
    """Say whether these are just the `remembered_rows`, in order and in the same groups."""
    are_same = known["sketch"] and known["sketch"]["digest"] == data.fingerprint
    return bool(are_same) and known["groups"] == data.groups_digest


def chosen_on(model: Any, data: Dataset, *, labelled: bool = True) -> Layer | None:
    """Return the layer of a model, if any, that chose its setting on some of these rows.

    The rows of an estimator's own fit are left to that estimator, which knows them again.
    """
    steps: list[Any] = []
    for layer in layers(model):
        if known := is_own_setting(layer.model) and vars(layer.model).get("_held_out_rows_"):
            X = reduce(transformed, steps, data.X)
            if _overlap(known, layer.model.estimator_, X, data, labelled):
                return layer
        steps += [step for _, step in layer.steps]
    return None


def _overlap(known: dict[str, Any], inner: Any, X: Column, data: Dataset, labelled: bool) -> bool:
    """Rows that cannot be read, then or now, may be any."""
    if (sketch := known["sketch"]) is None:
        return True
    y = rowwise(as_target, data.y)  # if only predictions, most of a classifier's are the labels
    if not labelled and "features" in sketch:
        sketch, y = sketch["features"], rowwise(np.zeros_like, y)
    try:
        rows = rowwise(partial(as_numbers, names=known["columns"]), X), y
        given = sketch_rows(*rows)
    except ValueError:
        return True
    are_same = all(given[key] == sketch[key] for key in ("keys", "counts"))
    if are_same or overlaps(sketch, *rows, 1 if data.groups is None else data.groups.largest):
        return True
    as_many = given["n_rows"] == sketch["n_rows"]
    return as_many and _outcomes_digest(Responses(inner, X, data.y), data.y) == known["outcomes"]


def _outcomes_digest(inner: Predictions, y: Column) -> str:
    """Predictions and labels outlast rounding, and any change to a column that is not read."""
    columns = rowwise(as_numbers, inner.predictions), rowwise(as_target, y)
    return str(sketch_rows(*columns)["digest"])
