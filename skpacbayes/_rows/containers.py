"""Taking and rejoining rows, in whichever container a pipeline's steps expect."""

import copy
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from .._typing import Array


def indexable(X: Any) -> Any:
    """Return X in a form whose rows can be counted and taken."""
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, list | tuple | np.ndarray) or library(X) in ("pandas", "polars", "pyarrow"):
        return X
    if hasattr(X, "__array__"):
        return np.asarray(X)
    if isinstance(X, Iterable) and not isinstance(X, str | bytes | Mapping):
        return list(X)
    raise ValueError(
        f"Expected an array, a data frame or a list, with one item a row; got {type(X).__name__}."
    )


def count_rows(X: Any) -> int:
    return X.shape[0] if sparse.issparse(X) else len(X)


def take_rows(X: Any, index: Array) -> Any:
    if isinstance(X, list | tuple):
        return [X[row] for row in index]
    return X.take(index) if library(X) in ("pandas", "pyarrow") else X[index]


def plain_numbers(X: Any) -> Array | None:
    """Return a matrix, or a pandas frame, as an array if all its types are NumPy's real ones."""
    if type(X) is np.ndarray:
        return X if X.ndim == 2 and X.dtype.kind in "biuf" else None
    types = set(X.dtypes) if hasattr(X, "iloc") and X.ndim == 2 else ()
    is_plain = types and all(isinstance(each, np.dtype) and each.kind in "biuf" for each in types)
    return X.to_numpy(np.result_type(*types)) if is_plain else None


def own_copy(value: Any) -> Any:
    """Return a copy for a model that may work in place, with the same layout in memory."""
    # The copy that pandas makes shares the objects in its cells, and may change the layout.
    if isinstance(value, list) or library(value) == "pandas":
        with suppress(pickle.PicklingError, AttributeError, TypeError):
            return pickle.loads(pickle.dumps(value, protocol=5))
    with suppress(TypeError):  # it holds a file or a lock
        return copy.deepcopy(value)
    return value


def own_rows(X: Any, index: Array) -> Any:
    """Take rows for a model that may work in place. Only Python objects need another copy."""
    rows = take_rows(X, index)
    types = np.ravel(rows.dtypes) if library(rows) == "pandas" else [getattr(rows, "dtype", None)]
    holds_objects = isinstance(rows, list) or any(str(each) == "object" for each in types)
    return own_copy(rows) if holds_objects else rows


def take_if_per_row(value: Any, index: Array, n_rows: int) -> Any:
    """Take the rows of a fit parameter that has one entry a row, as cross-validation does."""
    return own_rows(indexable(value), index) if is_per_row(value, n_rows) else value


def is_per_row(value: Any, n_rows: int) -> bool:
    is_sized = isinstance(value, list | tuple) or bool(getattr(value, "shape", ()))
    return is_sized and count_rows(value) == n_rows


def interleave(inside: Any, outside: Any, mask: Array) -> Any:
    """Return the rows of ``inside`` where ``mask`` is set, and those of ``outside`` elsewhere."""
    shared = library(outside) if library(inside) == library(outside) else None
    if sparse.issparse(inside) or sparse.issparse(outside):
        stacked = sparse.vstack([sparse.csr_array(inside), sparse.csr_array(outside)], "csr")
    elif shared == "pandas":
        stacked = sys.modules["pandas"].concat([inside, outside])
    elif shared == "polars":
        stacked = sys.modules["polars"].concat([inside, outside], how="vertical_relaxed")
    elif shared == "pyarrow":
        stacked = sys.modules["pyarrow"].concat_tables([inside, outside])
    else:
        stacked = np.concatenate([np.asarray(inside), np.asarray(outside)])
    source = np.concatenate([np.flatnonzero(mask), np.flatnonzero(~mask)])
    return take_rows(stacked, np.argsort(source))


def library(X: Any) -> str | None:
    """Return the library of a data frame or a series, without importing any."""
    packages = (kind.__module__.partition(".")[0] for kind in type(X).__mro__)
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow")), None)


def memory_layouts(X: Any) -> Iterator[Any]:
    """Yield X, and then its values in C and in Fortran order, which can change a last digit."""
    yield X
    is_frame = library(X) == "pandas" and X.ndim == 2 and len(set(X.dtypes)) == 1
    if is_frame or isinstance(X, np.ndarray):
        for values in (np.array(X, order="C"), np.array(X, order="F")):
            yield type(X)(values, X.index, X.columns, copy=False) if is_frame else values
