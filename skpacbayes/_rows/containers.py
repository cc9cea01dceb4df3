"""The one reader of containers: their rows and columns, in whichever one a model expects.

narwhals knows the frames. Those of pandas are read directly, since their columns' names may repeat.
"""

import copy
import pickle
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series
from scipy import sparse

from .._typing import Array


def is_pandas(X: Any) -> bool:
    """Say whether this is a pandas frame or series. An index or an extension array is neither."""
    return is_pandas_dataframe(X) or is_pandas_series(X)


def other_frame(X: Any) -> nw.DataFrame[Any] | nw.Series[Any] | None:
    """Return a view of a frame or a series in memory, from any library but pandas."""
    if is_pandas(X) or isinstance(X, np.ndarray | list | tuple):
        return None
    if hasattr(X, "__arrow_c_array__") and hasattr(X, "column_names"):  # one batch of a table
        return nw.from_arrow(X, backend="pyarrow")
    view = nw.from_native(X, allow_series=True, pass_through=True)
    return view if isinstance(view, nw.DataFrame | nw.Series) else None


def column_types(X: Any) -> list[tuple[Any, Any]] | None:
    """Return the name and the type of each column, or None unless X is a frame."""
    if is_pandas_dataframe(X):
        return list(zip(X.columns.tolist(), X.dtypes.tolist(), strict=True))
    return list(view.schema.items()) if isinstance(view := other_frame(X), nw.DataFrame) else None


def frame_columns(X: Any, positions: Iterable[int]) -> Iterator[Array]:
    """Yield the values of a frame's columns, with one item a row whatever their types."""
    view: Any = other_frame(X)
    for position in positions:
        column = X.iloc[:, position] if view is None else view[:, position].to_native()
        values = np.empty(())
        with suppress(Exception):  # NumPy lacks the type, which each library says in its own way
            if "Int128" not in str(getattr(column, "dtype", "")):  # on which polars 1 panics
                values = np.asarray(column)
        yield values if values.ndim == 1 else np.fromiter(column.to_list(), dtype=object)


def indexable(X: Any) -> Any:
    """Return X in a form whose rows can be counted and taken."""
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, list | tuple | np.ndarray) or is_pandas(X) or other_frame(X) is not None:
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
    if type(X) is np.ndarray and X.flags.c_contiguous:
        return X.take(index, axis=0)  # twice as quick as indexing
    return X.take(index) if hasattr(X, "take") and not isinstance(X, np.ndarray) else X[index]


def plain_numbers(X: Any) -> Array | None:
    """Return a matrix, or a pandas frame, as an array if all its types are NumPy's real ones."""
    if type(X) is np.ndarray:
        return X if X.ndim == 2 and X.dtype.kind in "biuf" else None
    types = set(X.dtypes) if is_pandas_dataframe(X) else ()
    is_plain = types and all(isinstance(each, np.dtype) and each.kind in "biuf" for each in types)
    return X.to_numpy(np.result_type(*types)) if is_plain else None


def own_copy(value: Any) -> Any:
    """Return a copy for a model that may work in place, with the same layout in memory."""
    # The copy that pandas makes shares the objects in its cells, and may change the layout.
    if isinstance(value, list) or is_pandas(value):
        with suppress(pickle.PicklingError, AttributeError, TypeError):
            return pickle.loads(pickle.dumps(value, protocol=5))
    with suppress(Exception):  # it holds a file, a lock or a library's own memory
        return copy.deepcopy(value)
    return value


def own_rows(X: Any, index: Array) -> Any:
    """Take rows for a model that may work in place. Only Python objects need another copy."""
    rows = take_rows(X, index)
    types = np.ravel(rows.dtypes) if is_pandas(rows) else [getattr(rows, "dtype", None)]
    holds_objects = isinstance(rows, list) or "object" in map(str, set(types))
    return own_copy(rows) if holds_objects else rows


def is_per_row(value: Any, n_rows: int) -> bool:
    is_sized = isinstance(value, list | tuple) or bool(getattr(value, "shape", ()))
    is_arrow = hasattr(value, "__arrow_c_array__") or other_frame(value) is not None
    return (is_sized or is_arrow) and count_rows(value) == n_rows


def memory_layouts(X: Any) -> Iterator[Any]:
    """Yield X, and then its values in C and in Fortran order, which can change a last digit."""
    yield X
    is_frame = is_pandas_dataframe(X) and len(set(X.dtypes)) == 1
    if is_frame or isinstance(X, np.ndarray):
        for values in (np.array(X, order="C"), np.array(X, order="F")):
            yield type(X)(values, X.index, X.columns, copy=False) if is_frame else values
