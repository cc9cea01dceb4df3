"""What has learnt anything: a model, or what a function or a value refers to."""

import dis
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from inspect import getattr_static
from itertools import islice
from operator import length_hint
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._nesting.layers import contents, parts
from .._storage.step_state import is_sklearn

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "pandas", "scipy", "sklearn", "skpacbayes"}
_MOST_ITEMS = 100  # of a list or a dictionary. A longer one is data
# How attributes begin that describe the input, or hold settings.
_NOT_LEARNT = ("n_features_in_", "feature_names_in_", "_metadata_request", "_skl", "_canonized")
_TO_DISK = ("checkpoint", "dirname", "save_snapshot")  # parameters of skorch's and CatBoost's


def has_learnt(value: Any) -> bool:
    """Say whether an object holds a fit of its own.

    An estimator does if it holds something that a new one with its parameters lacks, or if it
    needs a fit and says that it has one. ``check_is_fitted`` would pass all that need none.
    """
    kind = type(value)
    if isinstance(value, Pipeline):
        return bool(value.steps) and has_learnt(value.steps[-1][1])
    if hasattr(kind, "state_dict") and hasattr(kind, "parameters"):
        return any(True for _ in value.parameters())  # weights do not show if they were trained
    if hasattr(kind, "get_trials"):
        return _is_stored_study(value) or bool(value.get_trials(deepcopy=False))
    if isinstance(value, FrozenEstimator):
        return True
    if not is_learner(value):  # a booster is born fitted
        return hasattr(kind, "predict") or (hasattr(kind, "on_train_begin") and _resumes(value))
    with suppress(AttributeError):
        if not is_sklearn(value) and value.__sklearn_is_fitted__() and get_tags(value).requires_fit:
            return True
    new = _new_attributes(value)
    return any(
        each is not None if new.get(name) is None else _is_filled(each) > _is_filled(new[name])
        for name, each in getattr(value, "__dict__", {}).items()
        if each is not new.get(name) and not name.startswith(_NOT_LEARNT)
        if name.endswith("_") or isinstance(each, np.ndarray) or not is_sklearn(value)
    )


def is_learner(value: Any) -> bool:
    """Say whether this is an estimator, or a home-made transformer with no parameters to show."""
    kind = type(value)
    only_transforms = hasattr(kind, "transform") and not hasattr(kind, "predict")
    return hasattr(kind, "fit") and (hasattr(kind, "get_params") or only_transforms)


def _new_attributes(learner: Any) -> Mapping[str, Any]:
    """Return those of a new one with the same settings, or else just the settings."""
    kind = type(learner)
    if hasattr(kind, "get_params"):
        settings: Mapping[str, Any] = learner.get_params(deep=False)
    else:
        names = getattr(getattr(kind.__init__, "__code__", None), "co_varnames", ())
        settings = {name: getattr(learner, name) for name in names if hasattr(learner, name)}
    with suppress(Exception):  # its constructor takes other arguments
        return vars(kind(**settings))
    return settings


def _is_filled(value: Any) -> bool:
    """A constructor may leave zeros, an empty table or an unfitted model for ``fit`` to fill."""
    if is_learner(value):
        return has_learnt(value)
    if isinstance(value, np.ndarray | int | float):
        return bool(np.count_nonzero(value))
    return length_hint(value) > 0


def remembers_on_disk(estimator: Any) -> bool:
    """Say whether one fit may leave something for the next, outside the estimator itself."""
    settings = (part.get_params(deep=False) for part in parts(estimator))
    writes = any(each.get(name) for each in settings for name in _TO_DISK)
    return writes or any(map(_is_stored_study, contents(estimator)))


def _is_stored_study(value: Any) -> bool:
    held = vars(value).values() if hasattr(type(value), "get_trials") else None
    return held is not None and all(type(each).__name__ != "InMemoryStorage" for each in held)


def _resumes(callback: Any) -> bool:
    """Say whether a callback of skorch's will find weights to load."""
    source = getattr(callback, "checkpoint", None)
    if not isinstance(name := getattr(source, "f_params", None), str):
        return source is not None
    path = Path(getattr(source, "dirname", ""), getattr(source, "fn_prefix", "") + name)
    return any(path.parent.glob(re.sub(r"\{.*\}", "*", path.name)))


def models_within(value: Any) -> list[Any]:
    """Follow containers, partials, closures, defaults, and the globals that code names.

    Of any other object or module, only the attributes that the code names are followed.
    """
    found, seen, waiting = [], {}, [(value, frozenset[str]())]
    while waiting:
        item, names = waiting.pop()
        key = (item if isinstance(item, MethodType) else id(item)), names
        if key in seen or isinstance(item, type | str | int | float | None):
            continue
        seen[key] = item  # kept, so that no other object takes its address
        if _is_model(item):
            found.append(item)
        else:
            names = _names_in(item) or names
            waiting += [(each, names) for each in _references(item, names)]
    return found


def _is_model(value: Any) -> bool:
    return any(map(has_learnt, parts(value) if hasattr(type(value), "get_params") else [value]))


def _references(item: Any, names: frozenset[str]) -> Iterator[Any]:
    if isinstance(item, Mapping | list | tuple):
        yield from islice(item.values() if isinstance(item, Mapping) else item, _MOST_ITEMS)
    elif isinstance(item, partial):
        yield from (item.func, item.args, item.keywords)
    elif isinstance(item, MethodType):
        yield item.__func__
        owner = item.__self__
        yield from [owner] if _is_model(owner) else _attributes(owner, names)
    elif isinstance(item, FunctionType):
        yield from (item.__defaults__, item.__kwdefaults__)
        for cell in item.__closure__ or ():
            with suppress(ValueError):  # an empty cell
                yield cell.cell_contents
        if not _is_library(item):
            yield from map(item.__globals__.get, _loaded(item.__code__)[0])
    else:
        yield from _attributes(item, names | {"__call__", "__wrapped__"})


def _attributes(owner: Any, names: frozenset[str]) -> Iterator[Any]:
    """Yield them without running any property."""
    for name in names:
        value = getattr_static(owner, name, None)
        is_method = isinstance(value, FunctionType) and name not in getattr(owner, "__dict__", ())
        yield MethodType(value, owner) if is_method else value


def _names_in(item: Any) -> frozenset[str]:
    """Return the attributes that calling it may read."""
    while isinstance(item, partial | MethodType):
        item = item.func if isinstance(item, partial) else item.__func__
    is_own = isinstance(item, FunctionType) and not _is_library(item)
    return _loaded(item.__code__)[1] if is_own else frozenset()


def _is_library(function: FunctionType) -> bool:
    return str(function.__globals__.get("__name__")).partition(".")[0] in _LIBRARIES


@lru_cache(maxsize=1024)
def _loaded(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """Return the globals that code and its comprehensions read, and all the names in them."""
    loads = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
    inner = [_loaded(each) for each in code.co_consts if isinstance(each, CodeType)]
    names = frozenset(code.co_names).union(*(each[1] for each in inner))
    return frozenset(loads).union(*(each[0] for each in inner)), names
