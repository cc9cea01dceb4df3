"""The fingerprint of any fitted model: what it has learnt, and what its foreign parts answer.

A part is foreign if it runs code other than scikit-learn's or ours. Its fit may lie out of sight,
as a booster's does, so it is asked about fixed rows of numbers. Nothing that is kept here comes
from the values in the user's rows. Certificates hold the results, so the recipe may never change.
"""

import inspect
import math
from collections.abc import Iterator
from typing import Any, NamedTuple, TypedDict

import numpy as np
from scipy import sparse
from sklearn.preprocessing import FunctionTransformer

from .._rows.containers import count_rows, indexable, own_copy, own_rows
from .._rows.sketch import as_numbers
from .._storage.released import estimators as released
from .._storage.step_state import (
    first_items,
    is_ours,
    is_sklearn,
    is_step,
    probe,
    settled_attributes,
    state_digest,
    summary,
)
from .._typing import Array
from .._warnings import anything_may_fail

_METHODS = ("predict_proba", "decision_function", "predict", "transform")  # most telling first
_OF_OURS = ("coef_", "intercept_", "threshold_", "steps", "estimator_")
# The ends of the names of timings, spent seeds, and settings that may change to serve a model.
_IDLE = (
    "cv_results_",
    "refit_time_",
    "random_state",
    "n_jobs",
    "verbose",
    "verbosity",
    "device",
    "_params",
)
_TRIAL_ROWS = 16  # enough to stir a cache or a log
_DEPTH = 16  # of objects within one another. Beyond it lies a library's machinery, and not its fit


class Probes(TypedDict):
    width: int  # of the rows for a foreign part that does not know its own
    steady: dict[str, int | None]  # the paths of foreign data that use leaves alone, with lengths


class _Contents(NamedTuple):
    known: list[Any]  # the data in scikit-learn's parts and ours
    parts: list[Any]  # the foreign ones
    foreign: dict[str, Any]  # their data, by a path that starts with the part's number


def probes_for(model: Any, X: Any) -> Probes:
    """Find which foreign data is no cache or log: it is the same in a copy that has predicted."""
    found, used = _contents(model), {}
    width = X.shape[1] if len(getattr(X, "shape", ())) == 2 else 1
    before = {path: state_digest(value) for path, value in found.foreign.items()}
    if found.foreign:
        with anything_may_fail():
            twin, rows = own_copy(model), np.arange(min(count_rows(X), _TRIAL_ROWS))
            for name in _METHODS:
                with anything_may_fail():
                    getattr(twin, name)(own_rows(indexable(X), rows))
            used = _contents(twin).foreign
    # An upgrade may change how an object pickles itself, so answers are preferred to that.
    answering = {str(n) for n, part in enumerate(found.parts) if probe(part, width, _answers)[1]}
    steady = {
        path: len(value) if isinstance(value, list | dict) else None
        for path, value in found.foreign.items()
        if not ("/pickled/" in path and path.partition("/")[0] in answering)
        and path in used
        and value is not None  # which may be a cache that is still to be filled
        and before[path] == state_digest(used[path])
    }
    return {"width": int(width), "steady": steady}


def hashed_fit(estimator: Any, probes: Any) -> str:
    """Return the exact part of a fingerprint."""
    if "steady" not in (probes or ()):
        return released.hashed_fit(estimator, probes)
    found = _contents(estimator)
    steady = [first_items(found.foreign.get(path), n) for path, n in probes["steady"].items()]
    return state_digest([found.known, steady])


def figures_of_fit(model: Any, estimator: Any, probes: Any) -> list[list[float]]:
    """Return the part of a fingerprint that is computed, and so may differ in its last digits."""
    if "steady" not in (probes or ()):
        return released.figures_of_fit(model, estimator, probes)
    figures = []
    for part in _contents(estimator).parts:
        figures.append(probe(part, probes["width"], _answers)[1])
        with anything_may_fail():  # a booster's splits that the fixed rows may not reach
            figures.append(summary([part.feature_importances_]))
    return figures


def _answers(part: Any, rows: Array) -> list[float]:
    """Summarise answers, in their own unit too, so that a small target hides no change."""
    method = next(getattr(part, name) for name in _METHODS if hasattr(part, name))
    answers = as_numbers(method(rows.astype(np.float32)))  # the one type that every library takes
    answers = answers.toarray() if sparse.issparse(answers) else answers
    answers = np.clip(answers.astype(float), -1e150, 1e150)
    unit = float(np.abs(answers).mean()) or 1.0
    return [*summary(answers), *summary(answers / unit), round(math.log(unit) / 10, 7)]


def _contents(model: Any) -> _Contents:
    found = _Contents([], [], {})
    seen: dict[int, Any] = {}  # foreign objects may refer to one another in any tangle

    def visit(value: Any, path: str | None, around: tuple[int, ...]) -> None:
        if id(value) in around or id(value) in seen or len(around) > _DEPTH:
            return
        if path is not None and hasattr(value, "__dict__") and not is_sklearn(value):
            seen[id(value)] = value
        if is_step(value):
            is_foreign = not (is_sklearn(value) or is_ours(value))
            path = str(len(found.parts)) if is_foreign else None
            found.known.append(None if is_ours(value) else type(value).__name__)
            if is_foreign or (isinstance(value, FunctionTransformer) and value.func):
                found.parts.append(value)
        members = list(_members(value, is_foreign=path is not None))
        for name, member in members:
            visit(member, path and f"{path}/{name}", (*around, id(value)))
        if members or is_step(value):
            return
        if path is None:
            found.known.append(value)
        else:
            found.foreign[path] = bytes(value) if isinstance(value, bytearray) else value

    visit(model, None, ())
    return found


def _members(value: Any, *, is_foreign: bool) -> Iterator[tuple[Any, Any]]:
    """Yield the named things within a value. Plain data has none, and is hashed whole."""
    is_array = isinstance(value, np.ndarray)
    if is_array and value.dtype.names:
        yield from ((name, value[name]) for name in value.dtype.names)
    elif isinstance(value, list | tuple | dict) or (is_array and value.dtype.kind == "O"):
        held = list(value.items() if isinstance(value, dict) else getattr(value, "flat", value))
        kinds = set(map(type, value.values() if isinstance(value, dict) else held))
        if not all(issubclass(kind, str | int | float | np.generic | None) for kind in kinds):
            yield from enumerate(held)
    elif is_ours(value):
        yield from ((name, getattr(value, "__dict__", {}).get(name)) for name in _OF_OURS)
    elif hasattr(value, "__array__"):
        if hasattr(value, "detach"):  # a tensor
            yield "values", np.array(value.tolist())
    elif hasattr(value, "__dict__") and not sparse.issparse(value):
        attributes = _attributes(value, is_foreign=is_foreign)
        yield from (each for each in sorted(attributes.items()) if not each[0].endswith(_IDLE))


def _attributes(value: Any, *, is_foreign: bool) -> dict[str, Any]:
    if is_sklearn(value):
        private = {
            name: each
            for name, each in vars(value).items()
            if name.startswith("_") and (isinstance(each, list) or sparse.issparse(each))
        }
        return settled_attributes(value) | private
    # An object that is rebuilt in its own way, such as a logger, need not come back the same.
    is_code = inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value)
    if is_code or not is_foreign or type(value).__reduce__ is not object.__reduce__:
        return {}
    if is_step(value) or not hasattr(value, "__setstate__"):
        return dict(vars(value))
    with anything_may_fail():
        return {f"pickled/{name}": each for name, each in value.__getstate__().items()}
    return {}
