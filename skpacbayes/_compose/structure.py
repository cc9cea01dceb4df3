"""The kinds of model that a certificate can be followed through.

Every test is of the exact type, since a subclass may fit or predict in any way at all.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._certificate.wrappers import is_wrapper, wrapped
from .._linear.classifier import PACBayesLogisticClassifier
from .._linear.regressor import PACBayesLinearRegressor

ESTIMATORS = (PACBayesLinearRegressor, PACBayesLogisticClassifier)

# By name, because importing the halving searches would switch them on for the whole process.
_SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")


def is_estimator(model: Any) -> bool:
    return type(model) in ESTIMATORS


def is_certified_pipeline(model: Any) -> bool:
    return "_fits_on_fold" in vars(type(model))  # a subclass's own attributes lack it


def is_pipeline(model: Any) -> bool:
    return type(model) is Pipeline or is_certified_pipeline(model)


def is_search(model: Any) -> bool:
    kind = type(model)
    return kind.__module__.startswith("sklearn.model_selection.") and kind.__name__ in _SEARCHES


def is_placeholder(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step in ("passthrough", "drop"))


def last_step(model: Any) -> Any:
    """Return what ends a nest of pipelines and wrappers. Anything else ends itself."""
    while is_wrapper(model) or (is_pipeline(model) and model.steps):
        model = wrapped(model) if is_wrapper(model) else model.steps[-1][1]
    return model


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
        if hasattr(item, "get_params") and not isinstance(item, type):
            yield from contents(item.get_params(deep=False))


def parts(model: Any) -> Iterator[Any]:
    """Yield an estimator, and every estimator among its parameters."""
    for item in contents(model):
        if hasattr(item, "get_params") and not isinstance(item, type):
            yield item


def join(path: str, name: str) -> str:
    return f"{path}__{name}" if path else name
