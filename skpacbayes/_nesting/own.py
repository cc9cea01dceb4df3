"""What the walk through a model needs to know of our own meta-estimators."""

from typing import Any

from sklearn.pipeline import Pipeline


class OwnPipeline(Pipeline):
    """The base of `CertifiedPipeline`."""

    steps: list[tuple[str, Any]]
    _wrapper_: Any  # the `CertifiedClassifier` or `CertifiedRegressor` that fitted the steps


class OwnSetting:
    """The base of our estimators that choose one setting on the model inside them."""


class OwnThreshold(OwnSetting):
    """The base of `CertifiedThresholdClassifier`."""

    def _threshold_rule(self) -> tuple[float, bool, int]:
        raise NotImplementedError


def wrapper_of(model: Any) -> Any:
    """Return what fitted a `CertifiedPipeline`, or None unless it still has those very steps."""
    wrapper = vars(model).get("_wrapper_") if isinstance(model, OwnPipeline) else None
    if wrapper is None:
        return None
    own, fitted = ([id(step) for _, step in each.steps] for each in (model, wrapper.estimator_))
    return wrapper if own == fitted else None
