"""The fixed model behind a user's model and rows: held-out ones, or those of its fit."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from .._certificate.access import origin_of
from .._certificate.certificate import Certificate
from .._checks import check_limits
from .._core.assumptions import sampling
from .._core.caps import CAP, Cap
from .._core.claims import choice_among
from .._core.fixed_model import BY_HAND, FitRecord, FixedModel, record_of
from .._core.responses import Responses
from .._nesting.layers import final_estimator
from .._nesting.wrappers import threshold_of, transformed_target
from .._rows.columns import persisted, rowwise
from .._rows.dataset import Dataset, read_dataset
from .._rows.reading.target import check_range
from .._rows.table import groups_digest
from .._storage.masks import recalled_mask
from .._typing import Column
from ..exceptions import UncertifiableError
from .audit import Audit, audit
from .calls import batch_doubt, may_overwrite, refuse_changed_answers, responses_on
from .evidence import Evidence
from .route import Route, calibration_charges, prior_mass, threshold_cell
from .searches import grouped_splitter, was_grouped
from .seen_rows import fitted_responses, has_seen, known_again, paying_for_setting
from .verdict import Remedies, Verdict

_UNSEEN = {
    "unseen": "No part of the model was fitted or tuned on the held-out rows, and it predicts "
    "every row by itself."
}
NO_TWINS = {
    "no twins": "No held-out row has a copy among the rows of the model's fit. A table with copies "
    "that was split at random does not meet this."
}
NEW_GROUPS = {"new groups": "No held-out group had a row in the model's fit."}
_OWN_GROUPS = {
    "new groups": "The model was fitted on rows that come in groups, and no groups were given "
    "here: each held-out row is the only one of its group, and that group had no row in the fit."
}
_REMEDIES = Remedies(
    "certify_metrics(..., assume_fixed={0}).",
    "For rows that the model never saw, set held_out=True.",
)
_ORIGIN = ("_estimator", "_parameters", "_seed", "_n_rows", "_n_fitted_rows", "_data_fingerprint")


def predicts_numbers(model: Any) -> bool:
    """Say whether a model is a regressor, or else a classifier."""
    if not isinstance(model, type) and hasattr(model, "predict"):
        tags = get_tags(model) if hasattr(model, "__sklearn_tags__") else None
        kind = (tags and tags.estimator_type) or getattr(model, "_estimator_type", None)
        if kind in ("regressor", "classifier", "outlier_detector") or hasattr(model, "classes_"):
            return kind == "regressor"
    raise ValueError(
        f"The model must be a fitted scikit-learn classifier or regressor; got {model!r}. Another "
        "object with predict needs to say which it is: give a classifier a classes_ attribute "
        "that lists its labels, and a regressor the attribute _estimator_type = 'regressor'."
    )


def read_for(
    model: Any, X: Any, y: Any, loss_cap: Any, target_range: Any, **beside: Any
) -> tuple[Dataset, float | None, tuple[float, float] | None]:
    """Return the rows that a fitted model is to be certified on, and a regressor's limits."""
    (cap, limits), numeric = check_limits(loss_cap, target_range), predicts_numbers(model)
    if not numeric and (cap or limits):
        raise ValueError("target_range and loss_cap have no meaning for a classifier.")
    data = read_dataset(model, X, y, numeric=numeric, **beside)
    check_range(data.y, limits)
    return data, cap, limits


def on_held_out_rows(model: Any, data: Dataset, n_candidates: int) -> FixedModel:
    fixed, verdict = judge_held_out_rows(model, data, n_candidates)
    verdict.refuse_if_doubted()
    return fixed


def judge_held_out_rows(model: Any, data: Dataset, n_candidates: int) -> tuple[FixedModel, Verdict]:
    """Return `on_held_out_rows`, with the doubts for which that would refuse."""
    responses = responses_on(model, data)
    _ = responses.predictions  # a model that cannot take these rows says so best itself
    if has_seen(model, data):
        raise UncertifiableError(
            "These rows are not held out: the model was fitted on some or all of them. They "
            "match the rows of its fit far more often than repeats in the data can explain. "
            "Pass rows that were set aside before the fit, or use certify(model), which needs "
            "none. If repeated rows were dropped before the fit, fit again with them."
        )
    evidence = Evidence.of(model, data, seen=(seen := known_again(model, data)))
    assumptions = sampling(data.groups) | _UNSEEN | evidence.assumptions
    assumptions |= NO_TWINS if evidence.copies and seen is None else {}
    # Groups in the fit are no evidence against these rows, which may each be from a new group.
    if "groups" in data.given:
        assumptions |= NEW_GROUPS
    elif was_grouped(model) or grouped_splitter(model) is not None:
        assumptions |= _OWN_GROUPS
    limits = getattr(record_of(final_estimator(model)), "clips_to", None)
    fixed = FixedModel(
        data=data,
        certified=rowwise(lambda y: np.ones(len(y), dtype=bool), data.y),
        copies=evidence.copies,
        responses=responses,
        charges=choice_among(BY_HAND, n_candidates),
        cap=limits and Cap(limits[1] - limits[0], target_range=limits),
        assumptions=assumptions,
        origin={"_data_fingerprint": data.fingerprint},
        is_held_out=True,
    )
    mixes = batch_doubt(model, data.X) if may_overwrite(model) else None
    fixed, verdict = paying_for_setting(fixed)
    return fixed, verdict.doubting(mixes, *evidence.doubts(fixed.certified))


def on_fitted_rows(
    model: Any,
    data: Dataset,
    n_candidates: int,
    assume_fixed: Iterable[str],
    remedies: Remedies = _REMEDIES,
    *,
    is_lenient: bool = False,
) -> tuple[FixedModel, Audit]:
    checked = audit(model, assume_fixed, n_candidates, remedies, is_lenient=is_lenient)
    route, own, record = checked.route, checked.own, checked.route.record
    if record.sketch is None:
        raise UncertifiableError(
            "This model was stored by a release that did not keep which rows it certified. Refit "
            f"it. {_REMEDIES.holding_out}"
        )
    y, kind = data.y, route.wrapper and route.wrapper.kind
    wrapper: Any = route.wrapper and route.wrapper.model
    if kind == "target":
        y = persisted(rowwise(partial(transformed_target, wrapper), data.given["y"]))
    inner = _fitted_responses(route, data, y, record.sketch["n_rows"])
    _check_groups(record, data)
    try:
        certified = recalled_mask(record.certified_rows, len(data), data.table)
    except AttributeError as error:
        raise UncertifiableError(f"{error} {_REMEDIES.holding_out}") from None
    refuse_changed_answers(inner, certified, record.losses)
    evidence = _evidence_again(route, data, inner, y)
    causes = evidence.doubts(certified)
    if not is_lenient:
        Verdict().doubting(*causes).refuse_if_doubted()
    checked = replace(checked, verdict=checked.verdict.doubting(*causes))
    kl, charges = prior_mass(own)
    shipped = inner if wrapper is None else responses_on(model, data)
    if kind == "target" and hasattr(inner, "worst_predictions"):
        inverse = wrapper.transformer_.inverse_transform
        shipped.predictions = inner.worst_predictions(data.y, inverse)
    fixed = FixedModel(
        data=data,
        certified=certified,
        copies=evidence.copies,
        responses=shipped,
        inner=inner,
        kl=kl,
        charges=charges,
        calibration=calibration_charges(record),
        cell=threshold_cell(wrapper, record)[0] if kind == "threshold" else None,
        on_probability=kind != "threshold" or threshold_of(wrapper).on_probability,
        cap=None if kind == "target" else _own_cap(own, record),
        assumptions=checked.assumptions | evidence.assumptions,
        origin={name: getattr(own, name) for name in _ORIGIN},
        delta=own.delta,
        seed=origin_of(own).seed or 0,
    )
    return fixed, checked


def _evidence_again(route: Route, data: Dataset, inner: Responses, y: Column) -> Evidence:
    """Look at the rows as the estimator did: rows that its steps made equal are equal to it."""
    given = dict(data.given)
    if route.record.groups_digest is not None:
        given.setdefault("groups", None)
    X = data.X if route.stored_pipelines else inner.X
    seen = replace(data, X=X, y=y, target=y if data.classes is None else data.target, given=given)
    return Evidence.of(route.estimator, seen, data.X)


def _own_cap(own: Certificate, record: FitRecord) -> Cap | None:
    if limits := record.clips_to:
        return Cap(limits[1] - limits[0], target_range=limits)
    charges = {reason: nats for reason, nats in own.charges.items() if reason == CAP}
    return None if own.loss_cap is None else Cap(own.loss_cap, charges, record.has_declared_cap)


def _fitted_responses(route: Route, data: Dataset, y: Column, n_rows: int) -> Responses:
    if len(data) == n_rows and (responses := fitted_responses(route, data.X, y)):
        return responses
    advice = _REMEDIES.holding_out
    if len(data) == n_rows:
        advice = (
            "There are as many, so they may be those rows in another order, or after rounding, as "
            "by a CSV file or float32. If so, held_out=True is wrong for them, and would give a "
            "false certificate: find the originals, or fit again on these."
        )
    raise UncertifiableError(
        f"X and y are not the {n_rows:,} rows that the model was fitted on, unchanged and in the "
        f"same order. Pass those. {advice}"
    )


def _check_groups(record: FitRecord, data: Dataset) -> None:
    fitted = record.groups_digest or groups_digest(None)
    if fitted == groups_digest(data.groups):
        return
    if fitted == groups_digest(None):
        raise UncertifiableError(
            "The model was fitted without groups, so its fold shares groups with its certified "
            "rows. Fit it again with groups=groups."
        )
    raise UncertifiableError(
        "The model was fitted with groups. Pass the same ones: certify_metrics(..., groups=groups)."
    )
