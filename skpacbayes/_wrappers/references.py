"""The fitted models that a function or a value refers to, and that no clone forgets."""

import dis
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from inspect import getattr_static
from itertools import islice
from types import CodeType, FunctionType, MethodType
from typing import Any

from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .._nesting.layers import parts

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "pandas", "scipy", "sklearn", "skpacbayes"}
_MOST_ITEMS = 100  # of a list or a dictionary. A longer one is data


def is_fitted(estimator: Any) -> bool:
    if hasattr(estimator, "__sklearn_tags__") and hasattr(estimator, "fit"):
        with suppress(AttributeError):  # as NotFittedError is
            check_is_fitted(estimator)
            return bool(get_tags(estimator).requires_fit)
    return False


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
    if not (hasattr(type(value), "__sklearn_tags__") and hasattr(type(value), "get_params")):
        return hasattr(type(value), "predict")  # such as a booster, which is born fitted
    # A pipeline of steps that learn nothing calls itself fitted.
    return any(is_fitted(p) for p in parts(value) if not isinstance(p, Pipeline | FeatureUnion))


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
    return (
        frozenset(loads).union(*(each[0] for each in inner)),
        frozenset(code.co_names).union(*(each[1] for each in inner)),
    )
