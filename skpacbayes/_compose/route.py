"""The route that a row takes through a fitted model, down to the estimator that predicts."""

from dataclasses import dataclass
from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._certificate.wrappers import is_threshold, is_wrapper
from ..exceptions import UncertifiableError
from .steps import Step
from .structure import ESTIMATORS, is_certified_pipeline, is_estimator, is_pipeline, is_search, join
from .wrappers import unwrap

_HOLD_OUT = "holdout_certificate certifies any model, on rows that it never saw."
_REASONS: tuple[tuple[Any, str], ...] = (
    (FrozenEstimator, "hides how its model was fitted. Certify the model inside it instead."),
    (
        CalibratedClassifierCV,
        "changes the predictions. To favour a class, use FixedThresholdClassifier.",
    ),
    (
        (FixedThresholdClassifier, TunedThresholdClassifierCV, TransformedTargetRegressor),
        "is a subclass, or lies inside another wrapper or a CertifiedPipeline. Put one of "
        "scikit-learn's own wrappers around the whole model.",
    ),
    (Pipeline, "may resample or alter rows. Use Pipeline or CertifiedPipeline, not a subclass."),
    (ESTIMATORS, "is a subclass, which may fit or predict otherwise. Use the estimator itself."),
)


@dataclass(frozen=True)
class Route:
    steps: list[Step]
    searches: list[tuple[str, Any]]  # with their labels, outermost first
    certified_pipelines: list[tuple[str, Any]]
    estimator: Any
    wrapper: Any = None  # what sets a threshold, or transforms the target
    wrapper_path: str = ""


def follow(model: Any) -> Route:
    """Follow a fitted model down to its estimator, and refuse whatever is unknown on the way."""
    steps: list[Step] = []
    searches, pipelines, path = [], [], ""
    wrapper, wrapper_path = None, ""
    while not is_estimator(model):
        name = label(path, model)
        if is_search(model):
            if not model.refit:
                raise UncertifiableError(
                    f"{name} has refit=False, so it ships no model. Set refit=True: a model "
                    "refitted by hand from best_params_ would not be charged for the search."
                )
            check_is_fitted(model, "best_estimator_")
            searches.append((name, model))
            model = model.best_estimator_
        elif is_pipeline(model) and model.steps:
            on_fold = is_certified_pipeline(model)
            if on_fold:
                pipelines.append((name, model))
            steps += [Step(join(path, key), step, on_fold) for key, step in model.steps[:-1]]
            path, model = join(path, model.steps[-1][0]), model.steps[-1][1]
        elif is_wrapper(model) and wrapper is None:
            wrapper, wrapper_path = model, path
            model = unwrap(wrapper, name, is_outermost=not (steps or searches))
            path = join(path, "estimator" if is_threshold(wrapper) else "regressor")
        else:
            raise refusal(path, model)
    if not hasattr(model, "certificate_"):
        raise NotFittedError(f"{label(path, model)} is not fitted. Call fit first.")
    if not model.certificate_.verify(model):
        raise UncertifiableError(
            f"{label(path, model)} has had its weights or its certificate changed since its fit. "
            f"Fit it again. {_HOLD_OUT}"
        )
    return Route(steps, searches, pipelines, model, wrapper, wrapper_path)


def label(path: str, model: Any) -> str:
    name = type(model).__name__
    return f"Step {path!r} ({name})" if path else name


def refusal(path: str, model: Any) -> UncertifiableError:
    """Return the error for a model that predicts in a way that no certificate covers."""
    if hasattr(model, "refit") and hasattr(model, "cv") and hasattr(model, "error_score"):
        other = (
            "may choose its candidates from earlier scores, so they cannot be counted. Use "
            "scikit-learn's own grid, randomised or halving search."
        )
    else:
        other = (
            "makes predictions that no certificate covers. The model must end in "
            "PACBayesLogisticClassifier or PACBayesLinearRegressor, with no wrapper around it but "
            "one that sets a threshold or transforms the target."
        )
    reason = next((reason for kinds, reason in _REASONS if isinstance(model, kinds)), other)
    return UncertifiableError(f"{label(path, model)} {reason} {_HOLD_OUT}")
