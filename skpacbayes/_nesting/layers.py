"""The one walk from a model down to the estimator that predicts."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

# By name, because importing the halving searches would switch them on for the whole process.
_SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
_THRESHOLDS = (FixedThresholdClassifier, TunedThresholdClassifierCV)
Kind: TypeAlias = Literal[
    "pipeline", "fold", "search", "frozen", "threshold", "setting", "target", "end"
]
Step: TypeAlias = tuple[str, Any]  # with its name, after those of the steps around it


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


@dataclass(frozen=True, eq=False)
class Layer:
    model: Any
    kind: Kind
    path: str  # as in set_params

    @property
    def is_known(self) -> bool:
        """Whether it has exactly a type that we know. A subclass may fit or predict in any way."""
        if self.kind in ("pipeline", "fold", "search"):
            return is_pipeline(self.model) or is_search(self.model)
        if is_own_setting(self.model):
            return type(self.model).__module__.startswith("skpacbayes.")
        return type(self.model) in (FrozenEstimator, TransformedTargetRegressor, *_THRESHOLDS)

    @property
    def is_wrapper(self) -> bool:
        return self.kind in ("threshold", "target") and self.is_known

    @property
    def steps(self) -> list[Step]:
        """A pipeline's steps before the last."""
        return by_path(self.path, self.model.steps[:-1]) if self.kind == "pipeline" else []

    @property
    def label(self) -> str:
        name = type(self.model).__name__
        return f"Step {self.path!r} ({name})" if self.path else name


def layers(model: Any, path: str = "", *, fitted: bool = True) -> list[Layer]:
    """Return a model, and each that it hands its rows to.

    That is the fitted copy where there is one, unless the walk is of the model to be ``fitted``.
    """
    kind: Kind
    name = None
    if isinstance(model, FrozenEstimator):
        kind, inner = "frozen", model.estimator
    elif fitted and (wrapper := wrapper_of(model)) is not None:
        kind, inner = "fold", wrapper
    elif isinstance(model, Pipeline) and model.steps:
        kind, (name, inner) = "pipeline", model.steps[-1]
    elif fitted and hasattr(model, "best_estimator_"):
        kind, inner = "search", model.best_estimator_
    elif is_search(model):
        kind, inner = "search", model.estimator
    elif isinstance(model, (TransformedTargetRegressor, *_THRESHOLDS)) or is_own_setting(model):
        kind, name = "threshold", "estimator"
        if isinstance(model, TransformedTargetRegressor):
            kind, name = "target", "regressor"
        elif is_own_setting(model) and not is_own_threshold(model):
            kind = "setting"  # it leaves the predictions as they are
        inner = getattr(model, f"{name}_" if fitted and hasattr(model, f"{name}_") else name)
    else:
        return [Layer(model, "end", path)]
    below = layers(inner, join(path, name) if name else path, fitted=fitted)
    return [Layer(model, kind, path), *below]


def innermost(model: Any) -> Any:
    return layers(model)[-1].model


def final_estimator(model: Any) -> Any:
    """Return the estimator inside any pipelines and searches, but not inside a wrapper."""
    ends = ("threshold", "target", "end")
    return next(layer.model for layer in layers(model) if layer.kind in ends)


def last_step(model: Any) -> Any:
    """Return the `final_estimator`, but of a `CertifiedPipeline` its own last step's."""
    folds = [layer.model for layer in layers(model) if layer.kind == "fold"]
    return last_step(folds[0].steps[-1][1]) if folds else final_estimator(model)


def shipped_by(model: Any) -> Any:
    """Return the model that any searches around it chose."""
    return next(layer.model for layer in layers(model) if not is_search(layer.model))


def is_certified_pipeline(model: Any) -> bool:
    return OwnPipeline in type(model).__bases__  # a subclass may do anything at all


def is_own_setting(model: Any) -> bool:
    return isinstance(model, OwnSetting)


def is_own_threshold(model: Any) -> bool:
    return isinstance(model, OwnThreshold)


def is_pipeline(model: Any) -> bool:
    kind = type(model)
    is_imblearns = (kind.__module__, kind.__name__) == ("imblearn.pipeline", "Pipeline")
    return kind is Pipeline or is_imblearns or is_certified_pipeline(model)


def is_search(model: Any) -> bool:
    kind = type(model)
    return kind.__module__.startswith("sklearn.model_selection.") and kind.__name__ in _SEARCHES


def is_placeholder(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step in ("passthrough", "drop"))


def grids(search: Any) -> list[Mapping[str, Any]]:
    """Return a search's grids or distributions, as the user gave them."""
    given = search.param_grid if hasattr(search, "param_grid") else search.param_distributions
    return [given] if isinstance(given, Mapping) else list(given)


def items(value: Any) -> Iterator[Any]:
    """Yield a parameter's value, or the values in it however deeply they are nested."""
    if isinstance(value, Mapping):
        value = list(value.values())
    elif isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.flat)
    if isinstance(value, list | tuple):
        for item in value:
            yield from items(item)
    else:
        yield value


def contents(value: Any) -> Iterator[Any]:
    """Yield a model, and every value among its parameters and theirs."""
    for item in items(value):
        yield item
        if has_parameters(item):
            yield from contents(item.get_params(deep=False))


def parts(model: Any) -> Iterator[Any]:
    """Yield an estimator, and every estimator among its parameters."""
    return filter(has_parameters, contents(model))


def has_parameters(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def join(path: str, name: str) -> str:
    return f"{path}__{name}" if path else name


def by_path(path: str, named: Iterable[Step]) -> list[Step]:
    return [(join(path, name), step) for name, step in named]


def is_prefitted(part: Any) -> bool:
    cv = getattr(part, "cv", None)
    return bool(getattr(part, "prefit", False)) or (isinstance(cv, str) and cv == "prefit")
