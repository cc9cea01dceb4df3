"""A `CertifiedPipeline` of pickle formats 1 to 3. Its last step holds its certificate."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse

from ..._nesting.layers import innermost, is_certified_pipeline, layers
from ...exceptions import UncertifiableError
from ..step_state import agree, attribute_digests, attributes, responses, state_digest

_NoCertificateError = UncertifiableError  # as a pickled refusal names it


def is_stored_pipeline(model: Any) -> bool:
    return is_certified_pipeline(model) and "_fitted_steps_" in vars(model)


def stored_steps(pipeline: Any) -> dict[str, Any]:
    """Return what it remembered of its steps."""
    return dict(vars(pipeline)["_fitted_steps_"])


def stored_sketches(model: Any) -> dict[str, Any] | None:
    """Return what it remembered of its rows, from format 2 on."""
    return getattr(model, "__dict__", {}).get("_sketches_")


def forget_stored_fit(pipeline: Any) -> None:
    for name in ("_fitted_steps_", "_sketches_"):
        vars(pipeline).pop(name, None)


def is_as_fitted(pipeline: Any) -> bool:
    if not is_stored_pipeline(pipeline):
        return False
    fitted, (*steps, final) = stored_steps(pipeline), (step for _, step in pipeline.steps)
    last = innermost(final)
    return (
        vars(last).get("_certificate_") is fitted["certificate"]
        and _n_searches(final) == fitted["n_searches"]
        and _are_same(steps, fitted["transformers"])
        and state_digest(steps) == fitted["state"]
        and attribute_digests(steps, fitted["lengths"]) == fitted["attributes"]
        and agree(responses(steps, last.n_features_in_), fitted["responses"])
    )


def open_fold_record(pipeline: Any) -> None:
    """Replace format 1's record by that of the later formats, if the steps still agree with it."""
    old = vars(pipeline).pop("_fold_record_", None)
    if old is None or not old.describes([step for _, step in pipeline.steps]):
        return
    *steps, final = (step for _, step in pipeline.steps)
    with suppress(AttributeError):  # the last step has lost its fit
        width = innermost(final).n_features_in_
        probed = attributes(steps, width)
        lengths = {
            path: None
            for path, value in attributes(steps).items()
            if path.endswith("_") and isinstance(value, np.ndarray) and value.size
            if state_digest(probed.get(path)) == state_digest(value)
        }
        vars(pipeline)["_fitted_steps_"] = {
            "transformers": tuple(steps),
            "state": state_digest(steps),
            "responses": responses(steps, width),
            "lengths": lengths,
            "attributes": attribute_digests(steps, lengths),
            "n_searches": _n_searches(final),
            "certificate": old.certificate,
            "drew_fold": old.drew_fold,
        }


def _n_searches(model: Any) -> int:
    return sum(layer.kind == "search" for layer in layers(model))


class FoldRecord:
    """What it kept of its fit in format 1."""

    steps: Sequence[Any]
    learnt: bytes
    certificate: object
    drew_fold: bool

    def describes(self, steps: Sequence[Any]) -> bool:
        """Say whether the steps are as they were fitted.

        The digest took numbers as NumPy printed them, which depends on the version and the print
        options. So each way of printing is tried.
        """
        digests = (_digest(list(steps[:-1]), printed) for printed in (_recent, _earlier, _legacy))
        return _are_same(steps, self.steps) and self.learnt in digests


def _are_same(steps: Sequence[Any], others: Sequence[Any]) -> bool:
    return len(steps) == len(others) and all(
        step is other or (isinstance(step, str) and step == other)
        for step, other in zip(steps, others, strict=True)
    )


def _recent(value: Any) -> str:
    """Print as NumPy does from 2.3, where a narrow float turns scientific sooner."""
    return _printed(value, {2: 1e3, 4: 1e6}.get(getattr(value, "itemsize", 8), 1e16))


def _earlier(value: Any) -> str:
    return _printed(value, 1e16)


def _legacy(value: Any) -> str:
    with np.printoptions(legacy="1.13"):
        return str(value)


def _printed(value: Any, scientific_from: float) -> str:
    if not isinstance(value, np.floating):
        with np.printoptions(legacy=False):
            return str(value)
    if value == 0 or 1e-4 <= abs(float(value)) < scientific_from:
        return np.format_float_positional(value, trim="0")
    return np.format_float_scientific(value, trim="-")


def _digest(transformers: list[Any], printed: Callable[[Any], str]) -> bytes:
    digest = hashlib.sha256()
    for piece in _state(transformers, printed, set()):
        digest.update(piece + b"\0")
    return digest.digest()


def _state(value: Any, printed: Callable[[Any], str], seen: set[int]) -> Iterator[bytes]:
    if value is None or isinstance(value, str | bytes | Number):
        text = printed(value) if isinstance(value, np.inexact) else str(value)
        yield text.encode(errors="surrogatepass")
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biufSU":
        yield value.astype(value.dtype.newbyteorder("<"), copy=False).tobytes()
    elif sparse.issparse(value):
        yield from _state(value.tocsr().data, printed, seen)
    elif isinstance(value, np.ndarray):
        yield from _state(list(value.flat), printed, seen)
    elif isinstance(value, list | tuple | dict):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _state(item, printed, seen)
    elif hasattr(value, "fit") and not isinstance(value, type) and id(value) not in seen:
        seen.add(id(value))
        for name, item in sorted(getattr(value, "__dict__", {}).items()):
            if hasattr(item, "fit") or _was_hashed(value, name, item):
                yield from _state(item, printed, seen)


def _was_hashed(step: Any, name: str, value: Any) -> bool:
    if type(step).__module__.startswith("sklearn."):
        return not name.startswith("_") and name not in ("memory", "n_jobs", "verbose")
    return name.endswith("_") and isinstance(value, np.ndarray)
