"""A row's route down to the estimator that predicts, and the bound of a wrapper on that route."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._certificate.access import with_claim
from .._certificate.certificate import Certificate, risk_fields
from .._core.assumptions import Assumptions
from .._core.caps import CAP, POWERS, CappedError
from .._core.cells import THRESHOLD, Cell, cell_around, right_and_wrong
from .._core.claims import Charges, Claim
from .._core.fixed_model import FitRecord, record_of
from .._core.means import ErrorCounts, tail_claim, with_clean_classes
from .._nesting.layers import Layer, innermost, is_certified_pipeline, layers
from .._nesting.wrappers import target_function, threshold_of
from .._printing import threshold_text
from .._storage.released.pipelines import is_as_fitted, is_stored_pipeline
from .._typing import Array
from ..exceptions import UncertifiableError
from .estimator import (
    CertifiedEstimator,
    is_own_estimator,
    point_mass_advice,
    unjudged_certificate,
    verdict_of,
)
from .verdict import FOR_CERTIFY, Remedies, explained

_SEARCH = (
    "may choose its candidates from earlier scores, so they cannot be counted. Use scikit-learn's "
    "own grid, randomised or halving search, or put this one inside a CertifiedClassifier or a "
    "CertifiedRegressor."
)
_UNCOVERED = (
    "makes predictions that no certificate covers. Put it inside a CertifiedClassifier or a "
    "CertifiedRegressor. The model must end in one of those or of the PACBayes estimators, with no "
    "wrapper around it but one that sets a threshold or transforms the target."
)
_NESTED = (
    "is a subclass, or lies inside another wrapper. Put the class itself around the whole model."
)
_REASONS = {
    FrozenEstimator: "hides how its model was fitted. Certify the model inside it instead.",
    CalibratedClassifierCV: "changes the predictions. To favour a class, use "
    "FixedThresholdClassifier.",
    Pipeline: "may resample or alter rows. Use Pipeline or CertifiedPipeline, not a subclass.",
    CertifiedEstimator: "is a subclass, which may fit or predict otherwise. Use the estimator "
    "itself.",
}

_FITTED_APART = {
    "frozen": "The frozen model was fitted on the target as the wrapper transforms it."
}
_INVERSE_OF = {"log": "exp", "log1p": "exp", "sqrt": "square"}


@dataclass(frozen=True)
class Route:
    layers: list[Layer]
    certificate: Certificate  # the estimator's own, whatever the gate made of it
    record: FitRecord

    @property
    def estimator(self) -> Any:
        return self.layers[-1].model

    @property
    def steps(self) -> list[Any]:
        return [step for layer in self.layers for _, step in layer.steps]

    @property
    def stored_pipelines(self) -> list[Layer]:
        """Each `CertifiedPipeline` of an earlier release, whose last step has the certificate."""
        return [layer for layer in self.layers if is_stored_pipeline(layer.model)]

    @property
    def wrapper(self) -> Layer | None:
        """What sets a threshold, or changes the target."""
        found = next((layer for layer in self.layers if layer.is_wrapper), None)
        is_idle = found and found.kind == "target" and target_function(found.model) == "identity"
        return None if is_idle else found


def follow(model: Any, remedies: Remedies = FOR_CERTIFY) -> Route:
    """Follow a fitted model down to its estimator, and refuse whatever is unknown on the way."""
    nest = layers(model)
    for depth, layer in enumerate(nest[:-1]):
        above = nest[:depth]
        may_hold_frozen = above and (above[-1].is_wrapper or [e.kind for e in above] == ["setting"])
        if layer.kind == "search" and layer.is_known:
            _check_search(layer)
        elif layer.is_wrapper and not any(each.is_wrapper for each in above):
            is_outermost = not any(each.steps or each.kind == "search" for each in above)
            _check_inner_fit(layer, nest[depth + 1], is_outermost=is_outermost)
        elif layer.kind == "frozen" and layer.is_known and may_hold_frozen:
            continue
        elif is_certified_pipeline(layer.model):
            check_is_fitted(layer.model)
            if layer.kind != "fold" and not is_as_fitted(layer.model):
                raise _changed_steps(layer)
        elif not (layer.kind in ("pipeline", "setting") and layer.is_known):
            raise _refusal(layer, remedies)
    end = nest[-1]
    if not is_own_estimator(end.model):
        raise _refusal(end, remedies)
    if (record := record_of(end.model)) is None:
        raise NotFittedError(f"{end.label} is not fitted. Call fit first.")
    if (own := unjudged_certificate(end.model)) is None:
        raise UncertifiableError(explained(verdict_of(end.model).doubts))
    if not own.verify(end.model):
        if len(nest) > 1 and nest[-2].kind == "fold":
            raise _changed_steps(nest[-2])
        raise UncertifiableError(
            f"{end.label} has had its model or its certificate changed since its fit. "
            f"Fit it again. {remedies.holding_out}"
        )
    return Route(nest, own, record)


def _refusal(layer: Layer, remedies: Remedies) -> UncertifiableError:
    """Return the error for a model that predicts in a way that no certificate covers."""
    model = layer.model
    is_search = all(hasattr(model, name) for name in ("refit", "cv", "error_score"))
    other = _SEARCH if is_search else _UNCOVERED
    other = _NESTED if layer.kind in ("threshold", "target", "setting") else other
    reason = next((text for kind, text in _REASONS.items() if isinstance(model, kind)), other)
    return UncertifiableError(f"{layer.label} {reason} {remedies.holding_out}")


def _changed_steps(layer: Layer) -> UncertifiableError:
    return UncertifiableError(
        f"{layer.label} holds steps that were fitted or replaced outside its own fit, so they "
        "may have seen the certified rows. Call fit on the whole pipeline."
    )


def _check_search(layer: Layer) -> None:
    if not layer.model.refit:
        raise UncertifiableError(
            f"{layer.label} has refit=False, so it ships no model. Set refit=True: a model "
            "refitted by hand from best_params_ would not be charged for the search."
        )
    check_is_fitted(layer.model, "best_estimator_")


def _check_inner_fit(layer: Layer, inner: Layer, *, is_outermost: bool) -> None:
    """Refuse the way in which the model inside a wrapper was fitted."""
    wrapper, name, is_threshold = layer.model, layer.label, layer.kind == "threshold"
    is_tuned = type(wrapper) is TunedThresholdClassifierCV
    if is_tuned or not is_threshold:
        check_is_fitted(wrapper, "best_threshold_" if is_tuned else "regressor_")
    if inner.kind == "frozen" or (is_threshold and inner.model is wrapper.estimator):
        check_is_fitted(inner.model)
        if not is_outermost:
            raise UncertifiableError(
                f"{name} holds a model that was fitted apart from the steps or the search around "
                "it. Put those inside the wrapper."
            )
    elif is_tuned and not wrapper.refit:
        raise UncertifiableError(
            f"{name} has refit=False, so its model was fitted on rows that a splitter picked, "
            'perhaps by their labels. Set refit=True, or fit the model first and use cv="prefit".'
        )


def check_wrapper(route: Route, wrapper: Layer) -> Assumptions:
    """Refuse a wrapper that no bound covers, and return what it assumes."""
    model, name = wrapper.model, type(wrapper.model).__name__
    if not route.record.is_point_mass:
        raise UncertifiableError(
            f"{name} changes the predictions of a posterior's mean, which its bound does not "
            f"survive. {point_mass_advice(route.estimator)}"
        )
    if route.record.counts is None:
        raise UncertifiableError(f"{name} holds a model that an earlier release stored. Refit it.")
    if wrapper.kind == "threshold":
        if len(route.estimator.classes_) > 2 or math.isnan(threshold_of(model).value):
            raise UncertifiableError(f"{name} needs two classes, and a number as its threshold.")
        return {}
    return _FITTED_APART if layers(model)[1].kind == "frozen" else {}


def prior_mass(certificate: Certificate) -> tuple[float, Charges]:
    """Return the KL and the charges that single out a point mass, whatever its loss."""
    return certificate.kl, {reason: n for reason, n in certificate.charges.items() if reason != CAP}


def calibration_charges(record: FitRecord) -> Charges:
    return {"calibration": record.calibration_charge} if record.calibration_charge else {}


def threshold_cell(wrapper: Any, record: FitRecord) -> tuple[Cell, Array | None]:
    """Return the cell that holds a wrapper's threshold, and any counts of the certified rows."""
    threshold = threshold_of(wrapper)
    scores = record.counts or {}
    # A linear model's two responses are one score. Any other's counts are of one of them.
    is_counted = scores.get("on_probability") in (None, threshold.on_probability)
    counts = scores.get("counts") if is_counted else None
    return cell_around(scores["knots"], *threshold.log_odds()), counts


def wrapped_certificate(inner: Certificate, wrapper: Layer, record: FitRecord) -> Certificate:
    """Return the certificate of what the wrapper predicts, from the counts that the fit kept."""
    make = _thresholded if wrapper.kind == "threshold" else _transformed
    return make(replace(inner, estimated_risk=None), wrapper.model, record)


def _amended(inner: Certificate, claim: Claim, seen: float, **fields: Any) -> Certificate:
    inner = replace(inner, empirical_risk=seen, empirical_gibbs_risk=seen, **fields)
    return with_claim(inner, claim)


def _thresholded(inner: Certificate, wrapper: Any, record: FitRecord) -> Certificate:
    (cell, counts), (kl, charges) = threshold_cell(wrapper, record), prior_mass(inner)
    if counts is None:
        raise UncertifiableError(
            "A threshold on a model that was fitted with groups, or on the decision_function of "
            "another library's model that has probabilities too, cannot be certified without the "
            'rows. Use certify_metrics(model, X, y, "accuracy"), with any groups=groups.'
        )
    charges = {**charges, **calibration_charges(record), THRESHOLD: cell.charge}

    def errors_of(counts: Array) -> ErrorCounts:
        counts = right_and_wrong(counts, cell)
        return ErrorCounts(counts.sum(axis=0), counts, float(counts[:, 1].sum() / counts.sum()))

    errors = errors_of(counts)
    claim, by_class = claims = errors.claims(kl, charges)
    if (clean := (record.counts or {}).get("clean counts")) is not None:
        claim, by_class = with_clean_classes(claims, errors_of(clean).claims(kl, charges))
    value, on_probability, position = threshold_of(wrapper)
    label = innermost(wrapper).classes_.tolist()[position]
    rule = threshold_text(label, "probability" if on_probability else "score", value)
    method = f"{inner.method}, at every threshold; {rule}"
    return _amended(inner, claim, errors.risk, _class_claims=by_class, method=method)


def _transformed(inner: Certificate, wrapper: Any, record: FitRecord) -> Certificate:
    function = target_function(wrapper)
    table = (record.counts or {}).get(_INVERSE_OF.get(function or "", ""))
    if table is None:
        raise UncertifiableError(
            "This transform of the target cannot be certified without the rows. Use "
            f'certify_metrics(model, X, y, "mean_{record.loss}"), with any groups and assume_fixed.'
        )
    loss, (kl, charges) = CappedError(POWERS[record.loss], table["cap"]), prior_mass(inner)
    claim, *clean = (
        tail_claim(table[key].astype(np.int64), loss.ceiling, kl, {**charges, CAP: table["charge"]})
        for key in ("counts", "clean counts")
        if key in table
    )
    claim = claim.or_clean(*clean) if clean else claim
    method = f"{inner.method}, in the units of the target before its {function}"
    fields = risk_fields(loss) | {"constant_risk": table["constant_risk"], "method": method}
    return _amended(inner, claim, table["risk"], **fields)
