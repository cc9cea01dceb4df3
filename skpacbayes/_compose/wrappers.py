"""The certificate of a point mass inside a threshold wrapper or a `TransformedTargetRegressor`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from .._certificate.figures import exact
from .._certificate.result import Certificate, range_assumption
from .._certificate.wrappers import is_threshold, target_function, threshold_of, wrapped
from .._core.losses import POWERS
from .._core.tails import error_rate_claim, tail_claim
from .._linear.fit_result import loss_fields
from .._linear.trusted.classification import ALL_CLASSES
from .._linear.trusted.losses import ErrorLoss
from .._linear.trusted.wrapped import Cell, cell_around, right_and_wrong
from ..exceptions import UncertifiableError
from .structure import join

CALIBRATION, THRESHOLD, CAP = "calibration", "threshold", "cap"
_INVERSE_OF = {"log": "exp", "log1p": "exp", "sqrt": "square"}
_FITTED_APART = "The frozen model was fitted on the target as the wrapper transforms it."
_VOUCHED = (
    "The target's transform and its inverse owe nothing to the certified rows, and treat every row "
    "by itself. The user vouched for that."
)


def unwrap(wrapper: Any, name: str, *, is_outermost: bool) -> Any:
    """Return the model inside a wrapper, or refuse the way in which it was fitted."""
    is_tuned = type(wrapper) is TunedThresholdClassifierCV
    if is_tuned or not is_threshold(wrapper):
        check_is_fitted(wrapper, "best_threshold_" if is_tuned else "regressor_")
    inner = wrapped(wrapper)
    is_frozen = type(inner) is FrozenEstimator
    if is_frozen or (is_threshold(wrapper) and inner is wrapper.estimator):
        check_is_fitted(inner)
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
    return inner.estimator if is_frozen else inner


def check_wrapper(
    wrapper: Any, path: str, estimator: Any, vouched: list[str]
) -> tuple[list[str], list[str]]:
    """Refuse a wrapper that no bound covers. Return its assumptions, and the other names."""
    if not is_threshold(wrapper) and target_function(wrapper) == "identity":
        return [], vouched
    name = type(wrapper).__name__
    if not estimator._point_mass_:
        raise UncertifiableError(
            f"{name} changes the predictions of a posterior's mean, which its bound does not "
            f"survive. {point_mass_advice(estimator)}"
        )
    if not hasattr(estimator, "_wrapper_counts_"):
        raise UncertifiableError(f"{name} holds a model that an earlier release stored. Refit it.")
    if is_threshold(wrapper):
        if len(estimator.classes_) > 2 or math.isnan(threshold_of(wrapper).value):
            raise UncertifiableError(f"{name} needs two classes, and a number as its threshold.")
        return [], vouched
    assumed = [_FITTED_APART] * (type(wrapped(wrapper)) is FrozenEstimator)
    if target_function(wrapper):
        return assumed, vouched
    if type(wrapper.transformer_) is not FunctionTransformer:
        raise UncertifiableError(
            f"{name} changes the target with a {type(wrapper.transformer_).__name__}, which may "
            "have learnt from the certified rows. Give it a fixed func and inverse_func. The "
            "estimator scales its target by itself."
        )
    own = "func" if wrapper.transformer is None else "transformer"
    if not {own, join(path, own)} & set(vouched):
        raise UncertifiableError(
            f"{name} changes the target with a function that may hold statistics of the certified "
            "rows. NumPy's log, log1p and sqrt, with exp, expm1 and square, are known not to. "
            "Only if yours owes nothing to these rows, vouch for it: certify_metrics(model, X, y, "
            f'"mean_absolute_error", assume_fixed={[join(path, own)]}).'
        )
    return [*assumed, _VOUCHED], [each for each in vouched if each not in (own, join(path, own))]


def point_mass_advice(estimator: Any) -> str:
    settings = estimator._settings_
    changes = ['bound="tight"'] * (settings.bound != "tight")
    if settings.predictor is not None:
        changes.append('predictor="rounded"')
    else:
        changes += ["split_prior=True", 'objective="auto"']
        # Against a small fold a model of all the rows may win, unless a parameter names a fit.
        changes += ["prior_variance=1"] * settings.split_prior
    return f"Fit the estimator with {', '.join(changes)}, so that one fixed model ships."


def prior_mass(certificate: Certificate) -> tuple[float, dict[str, float]]:
    """Return the KL and the charges that single out a point mass, whatever its loss."""
    (part,) = certificate._claim.parts
    return part.kl, {reason: nats for reason, nats in part.charges if reason != CAP}


def calibration_charges(estimator: Any) -> dict[str, float]:
    return {CALIBRATION: estimator._calibration_charge_} if estimator._calibration_charge_ else {}


def threshold_cell(wrapper: Any, estimator: Any) -> Cell:
    return cell_around(estimator._wrapper_counts_["knots"], *threshold_of(wrapper).log_odds())


def threshold_text(wrapper: Any, estimator: Any) -> str:
    value, on_probability, position = threshold_of(wrapper)
    response = "probability" if on_probability else "score"
    label = estimator.classes_.tolist()[position]
    return f"{label!r} is predicted where its {response} is at least {exact(value)}"


def wrapped_certificate(inner: Certificate, wrapper: Any, estimator: Any) -> Certificate:
    """Return the certificate of what the wrapper predicts, from the counts that the fit kept."""
    if is_threshold(wrapper):
        fields = _thresholded(inner, wrapper, estimator)
    elif target_function(wrapper) == "identity":
        return inner
    else:
        fields = _transformed(inner, wrapper, estimator)
    certificate = replace(
        inner,
        **fields,
        _gibbs_claim=fields["_claim"],
        empirical_gibbs_risk=fields["empirical_risk"],
        estimated_risk=None,
    )
    return certificate.with_delta(inner.delta)


def _thresholded(inner: Certificate, wrapper: Any, estimator: Any) -> dict[str, Any]:
    if "counts" not in estimator._wrapper_counts_:
        raise UncertifiableError(
            "A threshold on a model that was fitted with groups cannot be certified without the "
            'rows. Use certify_metrics(model, X, y, "accuracy", groups=groups).'
        )
    cell, (kl, charges) = threshold_cell(wrapper, estimator), prior_mass(inner)
    charges |= {**calibration_charges(estimator), THRESHOLD: cell.charge}
    counts = right_and_wrong(estimator._wrapper_counts_["counts"], cell)
    shared = {**charges, ALL_CLASSES: math.log(2)}
    return {
        "_claim": error_rate_claim(counts.sum(axis=0), kl, charges),
        "_class_claims": tuple(error_rate_claim(each, kl, shared) for each in counts),
        "empirical_risk": float(counts[:, 1].sum() / counts.sum()),
        "method": f"{inner.method}, at every threshold; {threshold_text(wrapper, estimator)}",
    }


def _transformed(inner: Certificate, wrapper: Any, estimator: Any) -> dict[str, Any]:
    function, settings = target_function(wrapper), estimator._settings_
    table = estimator._wrapper_counts_.get(_INVERSE_OF.get(function or ""))
    if table is None:
        raise UncertifiableError(
            "This transform of the target cannot be certified without the rows. Use "
            f'certify_metrics(model, X, y, "mean_{settings.loss}"), with any groups and '
            "assume_fixed."
        )
    loss, (kl, charges) = ErrorLoss(POWERS[settings.loss], table["cap"]), prior_mass(inner)
    counts = table["counts"].astype(np.int64)
    claim = tail_claim(counts, loss.ceiling, kl, {**charges, CAP: table["charge"]})
    return {
        **loss_fields(loss),
        "_claim": claim,
        "empirical_risk": table["risk"],
        "constant_risk": table["constant_risk"],
        "method": f"{inner.method}, in the units of the target before its {function}",
        "assumptions": without_range(inner),
    }


def without_range(inner: Certificate) -> tuple[str, ...]:
    """Drop the range of the transformed target, on which no bound in the user's units rests."""
    dropped = range_assumption(inner.target_range)
    return tuple(line for line in inner.assumptions if line not in dropped)
