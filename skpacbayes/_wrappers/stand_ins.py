"""Copies of a pipeline's final step, so that the user's own objects need never be altered."""

import copy
from collections.abc import Mapping
from typing import Any

from sklearn.base import clone

from .._gate.estimator import forget_fit, is_linear
from .._gate.splitters import is_routing
from .._linear.settings import DEFAULT_PRIOR_FRACTION
from .._nesting.layers import grids, is_pipeline, is_search


def taking_fold(model: Any, *, searched: bool = False) -> Any:
    """Return a copy that accepts a fold. It shares the transformers, to be fitted in place."""
    if is_linear(model):
        model = clone(model)
        if searched:
            # A search splits the fold with the rows, and its parts do not keep the exact
            # fraction that the estimator would insist on. The fraction has done its work by now.
            model.prior_fraction = DEFAULT_PRIOR_FRACTION
        return model.set_fit_request(prior_rows=True) if is_routing() else model
    if is_pipeline(model) and model.steps:
        name, last = model.steps[-1]
        model = copy.copy(model)
        model.steps = [*model.steps[:-1], (name, taking_fold(last, searched=searched))]
    elif is_search(model):
        model = copy.copy(model)
        model.estimator = taking_fold(model.estimator, searched=True)
        if is_routing():
            name = "param_grid" if hasattr(model, "param_grid") else "param_distributions"
            setattr(model, name, [_grid_taking_fold(grid) for grid in grids(model)])
    return model


def adopt_fit(model: Any, fitted: Any) -> None:
    """Give a model all that its copy from `taking_fold` has learnt."""
    if is_linear(model):
        forget_fit(model)
    own = {*model.get_params(deep=False), "_metadata_request"}
    vars(model).update({name: value for name, value in vars(fitted).items() if name not in own})
    if is_pipeline(model):
        model.steps = [*fitted.steps[:-1], model.steps[-1]]
        adopt_fit(model.steps[-1][1], fitted.steps[-1][1])


def without_bound(model: Any) -> Any:
    """Return a copy to display, whose estimator shows no bound of its own."""
    model = copy.copy(model)
    if is_pipeline(model) and model.steps:
        name, last = model.steps[-1]
        model.steps = [*model.steps[:-1], (name, without_bound(last))]
    elif hasattr(model, "best_estimator_"):
        model.best_estimator_ = without_bound(model.best_estimator_)
    for name in ("certificate_", "generalisation_bound_"):
        getattr(model, "__dict__", {}).pop(name, None)
    return model


def _grid_taking_fold(grid: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: [taking_fold(value) for value in values]
        if isinstance(values, list | tuple)
        else values
        for key, values in grid.items()
    }
