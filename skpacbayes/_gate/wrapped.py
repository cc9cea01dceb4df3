"""The certificate of a point mass inside a threshold wrapper or a `TransformedTargetRegressor`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._certificate.access import with_claim
from .._certificate.certificate import Certificate, risk_fields
from .._core.assumptions import Assumptions
from .._core.caps import CAP, POWERS, CappedError
from .._core.cells import THRESHOLD, Cell, cell_around, right_and_wrong
from .._core.claims import Charges, Claim
from .._core.fixed_model import FitRecord
from .._core.means import ErrorCounts, tail_claim, with_clean_classes
from .._nesting.layers import Layer, innermost, layers
from .._nesting.wrappers import target_function, threshold_of
from .._printing import threshold_text
from .._typing import Array
from ..exceptions import UncertifiableError
from .estimator import point_mass_advice
from .route import Route

_FITTED_APART = {
    "frozen": "The frozen model was fitted on the target as the wrapper transforms it."
}
_INVERSE_OF = {"log": "exp", "log1p": "exp", "sqrt": "square"}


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
