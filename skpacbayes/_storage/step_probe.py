"""What a step of another library does, since its attributes may not tell.

A copy of the step transforms a few made-up rows, so its own caches and logs are left as they are.
Stored certificates hold the responses, so the rows and the summary may never change.
"""

import copy
import importlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import FunctionTransformer

from .._typing import Array
from .._warnings import anything_may_fail
from .step_state import first_items, is_ours, is_sklearn, is_step, settled_attributes, state_digest

_SCALES = np.array([1e-3, 0.1, 0.5, 1, 2, 5, 10, 100, 1e3, 1e4, 1e6])[:, None]
# Irrational, so that their multiples never repeat.
_ROW_STEP, _WEIGHT_STEPS = 0.6180339887498949, (0.41421356237309515, 0.7320508075688772)
_MAX_WIDTH = 100_000
# Of a mean of numbers near 1. Another BLAS moves one by about 1e-7 in float32.
_TOLERANCE = 1e-5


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
