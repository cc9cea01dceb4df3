"""Hashes of what a pipeline's steps have learnt.

Pickles and certificates hold these hashes, so what is hashed, and how, may never change. Numbers
go in by their bits and never as printed, so no print option or version of NumPy matters.
"""

import hashlib
from collections import UserList
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

_HARMLESS = ("memory", "n_jobs", "verbose")
# Unfitted originals, of which a step keeps a fitted copy under the second name.
_TEMPLATES = {
    "estimator": "estimator_",
    "remainder": "transformers_",
    "transformers": "transformers_",
}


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


def are_same(steps: Sequence[Any], others: Sequence[Any]) -> bool:
    return len(steps) == len(others) and all(
        step is other or (isinstance(step, str) and step == other)
        for step, other in zip(steps, others, strict=True)
    )
