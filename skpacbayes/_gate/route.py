"""The route that a row takes through a fitted model, down to the estimator that predicts."""

from dataclasses import dataclass
from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._certificate.certificate import Certificate
from .._core.fixed_model import FitRecord, record_of
from .._nesting.layers import Layer, is_certified_pipeline, layers
from .._nesting.wrappers import target_function
from .._storage.released.pipelines import is_as_fitted, is_stored_pipeline
from ..exceptions import UncertifiableError
from .estimator import CertifiedEstimator, is_own_estimator, unjudged_certificate, verdict_of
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
            _check_wrapper(layer, nest[depth + 1], is_outermost=is_outermost)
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


def _check_wrapper(layer: Layer, inner: Layer, *, is_outermost: bool) -> None:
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
