"""Functions of the user's own among the parameters of a step that saw the certified rows."""

import re
import sys
from functools import partial
from numbers import Number
from types import MethodDescriptorType
from typing import Any

from .._nesting.layers import items

_LIBRARIES = ("builtins", "math", "numpy", "scipy", "sklearn")

# scikit-learn calls these for the names of features, or to undo a transform.
_NEVER_ON_ROWS = ("feature_name_combiner", "feature_names_out", "inverse_func")


def own_function(step: Any) -> str | None:
    """Return the name of a parameter, at any depth, whose function meets the certified rows."""
    if not hasattr(step, "get_params") or isinstance(step, type):
        return None
    is_known = _package(type(step)) == "sklearn"
    for name, value in step.get_params(deep=False).items():
        if is_known and name in _NEVER_ON_ROWS:
            continue
        for item in items(value):
            if _is_own(item):
                return str(name)
            if inner := own_function(item):
                return inner
    return None


def _is_own(value: Any) -> bool:
    if not callable(value):
        return False
    if hasattr(value, "get_params") and not isinstance(value, type):
        return not hasattr(value, "fit") and _package(type(value)) != "sklearn"  # a kernel
    return not _is_fixed(value)


def _is_fixed(value: Any) -> bool:
    """Say whether this is a setting, or a library's function with only settings bound to it."""
    if value is None or isinstance(value, str | Number | re.Pattern):
        return True
    if type(value) is partial:
        return all(map(_is_fixed, [value.func, *value.args, *value.keywords.values()]))
    if isinstance(value, MethodDescriptorType):  # such as str.split
        return _package(value.__objclass__) in _LIBRARIES
    if isinstance(getattr(value, "__self__", None), re.Pattern):
        return True
    # A wrapper, a closure or a bound method may carry a library's name, but is not found under it.
    homes = [getattr(value, "__module__", None) or "", "numpy", "scipy.special"]
    name = getattr(value, "__name__", "")
    return any(
        home.partition(".")[0] in _LIBRARIES and vars(sys.modules[home]).get(name) is value
        for home in homes
        if home in sys.modules
    )


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]
