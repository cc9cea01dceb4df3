"""Hashes of what a pipeline's steps have learnt, and how those of other libraries respond.

Pickles and certificates hold both, so what is hashed, the made-up rows and their summary may never
change. Numbers go in by their bits and never as printed, so no print option or version of NumPy
matters. Only a copy of a step is probed, so its own caches and logs are left as they are.
"""

import copy
import hashlib
import importlib
import math
from collections import UserList
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import FunctionTransformer

from .._typing import Array
from .._warnings import anything_may_fail

_HARMLESS = ("memory", "n_jobs", "verbose")
# Unfitted originals, of which a step keeps a fitted copy under the second name.
_TEMPLATES = {
    "estimator": "estimator_",
    "remainder": "transformers_",
    "transformers": "transformers_",
}
_SCALES = np.array([1e-3, 0.1, 0.5, 1, 2, 5, 10, 100, 1e3, 1e4, 1e6])[:, None]
# Irrational, so that their multiples never repeat.
_ROW_STEP, _WEIGHT_STEPS = 0.6180339887498949, (0.41421356237309515, 0.7320508075688772)
_MAX_WIDTH = 100_000
# Of a mean of numbers near 1. Another BLAS moves one by about 1e-7 in float32.
_TOLERANCE = 1e-5


def is_sklearn(value: Any) -> bool:
    return type(value).__module__.startswith("sklearn.")


def is_ours(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] == "skpacbayes"


def is_step(value: Any) -> bool:
    can_learn = hasattr(type(value), "fit") or hasattr(type(value), "transform")
    return can_learn and not isinstance(value, type) and not hasattr(value, "__array__")


def settled_attributes(step: Any) -> dict[str, Any]:
    """Return the attributes that only ``fit`` or the user can change, and never ``transform``."""
    attributes = getattr(step, "__dict__", {})
    if is_ours(step):  # inside a selector, say. A later release may store the rest otherwise.
        return {name: attributes.get(name) for name in ("coef_", "intercept_", "steps")}
    if is_sklearn(step):
        return {
            name: value
            for name, value in sorted(attributes.items())
            if name not in _HARMLESS
            and _TEMPLATES.get(name) not in attributes
            and (not name.startswith("_") or isinstance(value, np.ndarray) or is_step(value))
        }
    # Another library's step may keep a cache or a log, under any name.
    names = step.get_params(deep=False) if hasattr(step, "get_params") else ()
    return {
        name: value
        for name, value in sorted(attributes.items())
        if (is_step(value) and is_sklearn(value))
        or (name in names and name not in _HARMLESS and isinstance(value, str | Real | tuple))
    }


def state_digest(value: Any) -> str:
    """Return a hash of data, and of the settled attributes of any step in it."""
    digest = hashlib.sha256()
    for piece in _pieces(value, ()):
        digest.update(len(piece).to_bytes(8, "little") + piece)
    return digest.hexdigest()


def first_items(value: Any, length: int | None) -> Any:
    """Return a list or a dictionary without what was added to it, as a cache may be."""
    if length is None or not isinstance(value, list | dict):
        return value
    return list(islice(value.items() if isinstance(value, dict) else value, length))


def _pieces(value: Any, around: tuple[int, ...]) -> Iterator[bytes]:
    if isinstance(value, str):
        yield b"s" + value.encode(errors="surrogatepass")
    elif isinstance(value, bytes):
        yield b"b" + value
    elif (
        isinstance(value, np.ndarray | np.datetime64 | np.timedelta64)
        and value.dtype.kind in "biufmM"
    ):
        yield np.array(value.shape, dtype="<i8").tobytes()
        yield np.asarray(value).astype("<f8" if value.dtype.kind == "f" else "<i8").tobytes()
    elif isinstance(value, Integral | np.bool_):
        yield hex(int(value)).encode()
    elif isinstance(value, Real):
        yield float(value).hex().encode()
    elif isinstance(value, set | frozenset):
        yield "".join(sorted(map(state_digest, value))).encode()
    elif id(value) not in around:
        yield b"("
        for item in _contents(value):
            yield from _pieces(item, (*around, id(value)))
        yield b")"


def _contents(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, UserList):
        return value.data
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, np.ndarray):
        return value.ravel().tolist()
    if isinstance(value, slice):
        return value.start, value.stop, value.step
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if sparse.issparse(value):
        matrix = sparse.csr_array(value, copy=True)
        matrix.sum_duplicates()  # a product may sort the indices in place
        return matrix.data, matrix.indices, matrix.indptr
    if isinstance(value, type) or (callable(value) and hasattr(value, "__name__")):
        return [value.__name__]
    package = type(value).__module__.partition(".")[0]
    if package in ("pandas", "polars") and hasattr(value, "__array__"):
        return np.asarray(value), np.asarray(getattr(value, "index", ()))
    if package == "scipy" and hasattr(value, "tck"):  # a spline
        return value.tck
    if is_sklearn(value) and hasattr(value, "children_left"):  # a tree
        return value.children_left, value.feature, value.threshold, value.value
    if is_sklearn(value) or is_step(value):
        return type(value).__name__, settled_attributes(value)
    return ()


def opaque_steps(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the outermost steps that run code other than scikit-learn's, with their paths."""
    if isinstance(value, list | tuple):
        for index, item in enumerate(value):
            if isinstance(item, list | tuple) or is_step(item):
                yield from opaque_steps(item, f"{path}/{index}")
    elif is_step(value):
        is_known = is_sklearn(value) or is_ours(value)
        if not is_known or (isinstance(value, FunctionTransformer) and value.func):
            yield path, value
        else:
            for name, item in settled_attributes(value).items():
                yield from opaque_steps(item, f"{path}/{name}")


def responses(steps: Sequence[Any], width: int) -> list[list[float]]:
    """Return a few numbers for each opaque step. ``width`` is for those that do not know theirs."""
    return [probe(step, width)[1] for _, step in opaque_steps(steps)]


def agree(ones: Sequence[Sequence[float]], others: Sequence[Sequence[float]]) -> bool:
    return len(ones) == len(others) and all(
        len(one) == len(other) and np.allclose(one, other, rtol=0, atol=_TOLERANCE)
        for one, other in zip(ones, others, strict=True)
    )


def _transformed(step: Any, rows: Array) -> list[float]:
    return summary(step.transform(rows))


def probe(
    step: Any, width: int, respond: Callable[[Any, Array], list[float]] = _transformed
) -> tuple[Any, list[float]]:
    """Return the copy that was probed, and its response: none, if it fails or is random."""
    used = step
    with anything_may_fail():
        used = copy.deepcopy(step)
        for rows in _inputs(step, width):
            with suppress(Exception):
                first, second = (respond(used, rows.copy()) for _ in range(2))
                return used, first if agree([first], [second]) else []
    return used, []


def attributes(steps: Sequence[Any], probe_width: int | None = None) -> dict[str, Any]:
    """Return the data in the opaque steps and in the objects that they hold, by path.

    With a ``probe_width``, it is as it stands once the steps have been copied and probed.
    """
    found: dict[str, Any] = {}
    for root, step in opaque_steps(steps):
        found.update(_data(step if probe_width is None else probe(step, probe_width)[0], root, 4))
    return found


def attribute_digests(steps: Sequence[Any], lengths: dict[str, Any]) -> dict[str, str]:
    """Hash the attributes that ``lengths`` names, as far as that many items of each."""
    found = attributes(steps) if lengths else {}
    return {path: state_digest(first_items(found.get(path), n)) for path, n in lengths.items()}


def unprobed_arrays(steps: Sequence[Any], width: int) -> dict[str, None]:
    """Return the paths of the fitted arrays of the steps that give no response."""
    return {
        path: None
        for root, step in opaque_steps(steps)
        if not probe(step, width)[1]
        for path, value in _data(step, root, 0)
        if path.endswith("_") and isinstance(value, np.ndarray)
    }


def _data(owner: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    for name, value in getattr(owner, "__dict__", {}).items():
        kind = type(value)
        # An object that pickles in its own way, such as a logger, need not come back the same.
        is_plain = kind.__reduce__ is object.__reduce__ and hasattr(value, "__dict__")
        is_data = hasattr(value, "shape") or isinstance(value, list | dict | set | tuple)
        is_known = kind.__module__.startswith(("scipy.", "sklearn.", "skpacbayes"))
        # Integers are left to the probe: many are counters.
        if is_data or is_known or isinstance(value, str | float | frozenset):
            yield f"{path}/{name}", value
        elif is_plain and depth and kind.__module__ != "builtins":
            yield from _data(value, f"{path}/{name}", depth - 1)


def _inputs(step: Any, width: int) -> Iterator[Any]:
    width = getattr(step, "n_features_in_", width)
    if width > _MAX_WIDTH:
        return
    values = _SCALES * _fractions((len(_SCALES), width), _ROW_STEP)
    positive = np.vstack([values, np.ceil(values[4:7])])  # integers may be categories
    candidates = [np.vstack([positive, -values[::-1, ::-1]]), positive]
    yield from candidates
    if hasattr(step, "feature_names_in_"):
        frame = importlib.import_module("pandas").DataFrame
        yield from (frame(rows, columns=step.feature_names_in_) for rows in candidates)


def summary(output: Any) -> list[float]:
    values = np.asarray(output.toarray() if sparse.issparse(output) else output, dtype=float)
    values = np.nan_to_num(values.reshape(len(values), -1), nan=0.5, posinf=1e30, neginf=-1e30)
    # Rounding errors scale with a row's largest entry, and no row may drown the others.
    sizes = np.abs(values).max(axis=1, keepdims=True)
    values = np.hstack([values / (1 + sizes), np.log1p(sizes)])
    weights = (_fractions(values.shape, step) - 0.5 for step in _WEIGHT_STEPS)
    return [round(float(np.sum(values * each)) / math.sqrt(values.size), 7) for each in weights]


def _fractions(shape: tuple[int, ...], step: float) -> Array:
    """Return numbers spread over (0, 1), which unlike random ones are the same in every NumPy."""
    return (np.arange(1, math.prod(shape) + 1) * step % 1).reshape(shape)
