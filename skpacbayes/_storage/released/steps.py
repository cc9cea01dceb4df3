"""What can still be told of a model that was pickled in format 1."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral, Number
from typing import Any

import numpy as np
from scipy import sparse

from ..._rows.sketch import as_numbers
from ...exceptions import UncertifiableError
from ..step_state import are_same

# Two samples of so many distinct values all but never share both a mean and a variance.
_MIN_DISTINCT = 20


_NoCertificateError = UncertifiableError  # as a pickled refusal names it


class FoldRecord:
    """What a `CertifiedPipeline` kept of its fit."""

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
        return are_same(steps, self.steps) and self.learnt in digests


def gives_stored_scales(estimator: Any, X: Any) -> bool:
    """Say whether these are the rows of a fit, in their order, by its fold's means and scales."""
    try:
        X = as_numbers(X)
    except TypeError:
        return False  # the rows cannot be gathered
    n_fold, seed = X.shape[0] - vars(estimator)["_certificate_"].n_samples, estimator.random_state
    if n_fold < _MIN_DISTINCT or not isinstance(seed, Integral):
        return False
    fold = X[np.random.RandomState(int(seed)).permutation(X.shape[0])[:n_fold]]
    stored = vars(estimator.posterior_)["_coordinates"]
    if not np.allclose(fold.astype(float).mean(axis=0), stored.centre, 1e-12, 1e-9 * stored.scale):
        return False
    for index in range(X.shape[1]):
        column = fold[:, [index]].astype(float)
        column = column.toarray() if sparse.issparse(column) else column
        if len(np.unique(column)) >= _MIN_DISTINCT:
            return bool(np.isclose(column.std(), stored.scale[index], 1e-9, 0))
    return False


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
