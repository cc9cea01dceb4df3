"""An estimator's parameters as short plain values, the same in every process."""

import math
from collections.abc import Mapping
from itertools import islice
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from .._core.fixed_model import record_of
from .._printing import exact
from .._storage.codecs import MAX_ROWS

Parameter: TypeAlias = bool | int | float | str | None
MAX_PARAMETERS = 200
# These change how a fit runs, and not what it gives.
_INCIDENTAL = ("memory", "n_jobs", "verbose")
_LONGEST_TEXT = 200
_MOST_ITEMS = 20
_DEEPEST = 2
# A reader of JSON may hold every number as a float.
_LARGEST_INTEGER = 2**53


def described(estimator: Any, seed: int | None) -> dict[str, Any]:
    """Return a certificate's fields for the estimator, given the seed of any deal."""
    parameters = plain_parameters(estimator)
    given = dict(parameters).get("random_state")
    if seed is None and type(given) is int and 0 <= given <= MAX_ROWS:
        seed = given
    return {"_estimator": type(estimator).__name__, "_parameters": parameters, "_seed": seed}


def plain_parameters(estimator: Any) -> tuple[tuple[str, Parameter], ...]:
    """Return the parameters in the order of their names.

    Text and collections are kept only for our estimators and scikit-learn's. Another library's may
    hold a key, an address or a path, and a certificate is made to be passed on.
    """
    try:
        given = sorted(estimator.get_params(deep=False).items())
    except (AttributeError, TypeError):
        return ()
    is_known = record_of(estimator) is not None or type(estimator).__module__.startswith("sklearn.")
    shown = (
        (name, plain_value(value))
        for name, value in given
        if name not in _INCIDENTAL
        and (is_known or value is None or isinstance(value, Real | np.bool_))
    )
    return tuple(islice(shown, MAX_PARAMETERS))


def plain_value(value: Any) -> Parameter:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        number = int(value)
        return number if abs(number) <= _LARGEST_INTEGER else "a very large integer"
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else str(float(value))
    if value is None:
        return None
    return shortened(str.__str__(value) if isinstance(value, str) else _text(value, _DEEPEST))


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 3]}..."


def _text(value: Any, depth: int) -> str:
    """Describe a value without its own repr, which may hold an address or depend on settings."""
    if isinstance(value, np.ndarray) and value.size <= _MOST_ITEMS:
        value = value.tolist()
    if value is None or isinstance(value, str | Integral | float | np.floating | np.bool_):
        plain = plain_value(value)
        return exact(plain) if isinstance(plain, float) else repr(plain)
    if depth and isinstance(value, Mapping) and len(value) <= _MOST_ITEMS:
        pairs = (f"{_text(key, 0)}: {_text(item, depth - 1)}" for key, item in value.items())
        return f"{{{', '.join(sorted(pairs))}}}"
    if depth and isinstance(value, list | tuple) and len(value) <= _MOST_ITEMS:
        return f"({', '.join(_text(item, depth - 1) for item in value)})"
    return f"<{type(value).__name__}>"
