"""A fresh copy of a step for each side, and the winner's fit moved back into the user's object.

The rows are copied too, for a model that may work in place.
"""

import copy
from contextlib import suppress
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import FeatureUnion, Pipeline

from .._nesting.layers import is_certified_pipeline, is_prefitted, parts


class UncopyableError(Exception):
    """A step has no copy, so it can be fitted on one fold only."""


def fresh(step: Any) -> Any:
    """Return a copy that shares no state with the step, or with its other copies."""
    # A clone forgets an earlier fit, which may have seen the rows that this side certifies. It
    # also forgets what a prefitted part needs, and whatever the user set by hand.
    forgets = any(map(_was_fitted, parts(step))) and not any(map(is_prefitted, parts(step)))
    for method in (clone, copy.deepcopy) if forgets else (copy.deepcopy, clone):
        with suppress(Exception):
            return method(step)
    raise UncopyableError


def adopted(step: Any, fitted: Any) -> Any:
    """Return the step with the state of its fitted copy, or that copy if the state cannot move."""
    # A larger instance keeps state outside its dictionary, in slots or in compiled code.
    is_plain = hasattr(step, "__dict__") and type(step).__basicsize__ <= BaseEstimator.__basicsize__
    if step is fitted or type(step) is not type(fitted) or not is_plain:
        return fitted
    state = dict(vars(fitted))
    # Other libraries' steps may learn inside their parameters, so theirs come from the copy.
    if type(step).__module__.partition(".")[0] in ("sklearn", "skpacbayes"):
        own = {*step.get_params(deep=False), "_metadata_request"}
        state |= {name: value for name, value in vars(step).items() if name in own}
    if isinstance(step, Pipeline | FeatureUnion):
        name = "steps" if isinstance(step, Pipeline) else "transformer_list"
        pairs = zip(getattr(step, name), getattr(fitted, name), strict=True)
        state[name] = [(key, adopted(part, other)) for (key, part), (_, other) in pairs]
    if is_certified_pipeline(step):
        transformers = tuple(part for _, part in state["steps"][:-1])
        state["_fitted_steps_"] = {**fitted._fitted_steps_, "transformers": transformers}
    vars(step).clear()
    vars(step).update(state)
    return step


def _was_fitted(part: Any) -> bool:
    return any(name.endswith("_") for name in getattr(part, "__dict__", ()))
