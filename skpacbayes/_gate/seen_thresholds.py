"""A setting that was chosen on held-out rows: knowing those rows again, and paying for it."""

from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from .._core.cells import cell_around
from .._core.fixed_model import FixedModel
from .._core.responses import Predictions, Responses
from .._nesting.layers import Layer, is_own_setting, layers
from .._nesting.wrappers import Threshold, threshold_of
from .._rows.columns import rowwise
from .._rows.dataset import Dataset
from .._rows.raw import as_numbers, as_target, column_names
from .._rows.sketch import sketch_rows
from .._rows.units import groups_digest
from .._typing import Array, Column
from ..exceptions import UncertifiableError
from .calls import responses_on
from .estimator import verdict_of
from .seen_rows import overlaps, transformed
from .verdict import Verdict

# Log-odds or scores that owe nothing to any row: 0.01 apart near 0, and 4% apart from 1 to 2,750.
GRID = np.sinh(np.linspace(-10, 10, 512)) / 4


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
    return (
        all(given[key] == sketch[key] for key in ("keys", "counts"))
        or overlaps(sketch, *rows, 1 if data.groups is None else data.groups.largest)
        or (
            given["n_rows"] == sketch["n_rows"]
            and _outcomes_digest(Responses(inner, X, data.y), data.y) == known["outcomes"]
        )
    )


def _outcomes_digest(inner: Predictions, y: Column) -> str:
    """Predictions and labels outlast rounding, and any change to a column that is not read."""
    columns = rowwise(as_numbers, inner.predictions), rowwise(as_target, y)
    return str(sketch_rows(*columns)["digest"])
