"""Who is fitting an estimator. scikit-learn does not say, but the call stack does."""

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

_LIBRARIES = ("sklearn.", "imblearn.")
_PLUMBING = ("sklearn.utils.", "sklearn.base", "imblearn.utils.", "imblearn.base")
# The arguments of a fit, or of a cross-validation, that bear on a certificate.
_ARGUMENTS = ("X", "cv", "groups", "params")


class Caller(NamedTuple):
    """An estimator whose method is running, or else a function of scikit-learn's."""

    estimator: Any
    module: str
    arguments: Mapping[str, Any]
    results: Mapping[str, Any] | None  # a search's cv_results_, which it sets only after its refit


def callers(estimator: Any) -> list[Caller]:
    """Return what is around an estimator's running fit, outermost first. Keep none of it."""
    found: list[Caller] = []
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        module = str(frame.f_globals.get("__name__"))
        is_library = module.startswith(_LIBRARIES) and not module.startswith(_PLUMBING)
        if not (is_library or frame.f_code.co_varnames[:1] == ("self",)):
            continue
        names = frame.f_locals
        owner = names.get("self")
        if not (hasattr(type(owner), "fit") and hasattr(type(owner), "get_params")):
            owner = None
        if owner is estimator or (owner is None and not is_library):
            continue
        arguments = {name: names[name] for name in _ARGUMENTS if name in names}
        results = next((each for each in names.values() if _are_results(each)), None)
        if owner is not None and found and found[-1].estimator is owner:
            results = found.pop().results or results  # one of its methods called another
        found.append(Caller(owner, module, arguments, results))
    return found[::-1]


def _are_results(value: object) -> bool:
    return type(value) is dict and "params" in value and "mean_fit_time" in value
