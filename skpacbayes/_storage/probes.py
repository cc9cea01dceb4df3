"""Made-up rows like a model's own, as plain data, on which its behaviour can be known again.

Each column is drawn from other rows than its neighbours, and so is each word of a text. A number
that is all but unique to its row is blended with another. A probe that still comes out as one of
the rows that it was made from is dropped, unless that row is a common one.
"""

import importlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .._rows.containers import count_rows, library, take_rows
from .._rows.raw import as_numbers
from .._rows.sketch import row_keys
from .._typing import Array

_MOST_PROBES, _LEAST_PROBES, _MOST_ENTRIES = 128, 8, 2**16
_SPARSE_SOURCES = 8  # the rows that share out a sparse probe's columns
_COMMON = 5  # copies of a row among the sources, which make it a category and nobody's own


def make_probes(X: Any, *, blends: bool) -> dict[str, Any]:
    """Return plain data, which `probe_rows` turns into rows in a container like that of X."""
    rng = np.random.default_rng(0)
    X = take_rows(X, rng.permutation(count_rows(X))[: 4 * _MOST_PROBES])
    probes = _made_up(X, rng, partial(_drawn, rng=rng, blends=blends))
    keys, counts = np.unique(_keys(X), return_counts=True)
    kept = np.flatnonzero(~np.isin(_keys(probe_rows(probes)), keys[counts < _COMMON]))
    if "library" in probes:
        return probes | {"rows": [column[kept] for column in probes["rows"]]}
    return {"rows": take_rows(probes["rows"], kept)}


def _keys(X: Any) -> Array:
    return row_keys(as_numbers(X), np.zeros(count_rows(X)))


def _made_up(
    X: Any, rng: np.random.Generator, drawn: Callable[[Array, int], Array]
) -> dict[str, Any]:
    if sparse.issparse(X):
        owner = sparse.eye_array(X.shape[1], format="dia")
        parts = []
        for source in range(_SPARSE_SOURCES):
            owner.setdiag(np.arange(X.shape[1]) % _SPARSE_SOURCES == source)
            parts.append(X[rng.integers(X.shape[0], size=_MOST_PROBES)] @ owner)
        return {"rows": type(X)(sum(parts), dtype=X.dtype)}
    if library(X) and len(X.shape) == 2:
        names = list(X.column_names if library(X) == "pyarrow" else X.columns)
        columns = [_plain_column(X, position) for position in range(len(names))]
        values = [drawn(column, _size(len(names))) for column, _ in columns]
        kinds = [kind for _, kind in columns]
        return {"library": library(X), "names": names, "rows": values, "types": kinds}
    if isinstance(X, list) and isinstance(X[0], Mapping):
        pairs = (zip(X[row].items(), rng.integers(len(X), size=len(X[row])), strict=True)
                 for row in rng.integers(len(X), size=_MOST_PROBES))  # fmt: skip
        return {"rows": [{k: X[other].get(k, v) for (k, v), other in each} for each in pairs]}
    table = np.array(X, dtype=object) if isinstance(X, list) else np.asarray(X)
    flat = table.reshape(len(table), -1)
    size = _size(flat.shape[1])
    rows = np.column_stack([drawn(column, size) for column in flat.T])
    rows = rows.reshape(size, *table.shape[1:])
    return {"rows": rows.tolist() if isinstance(X, list) else rows}


def probe_rows(probes: Mapping[str, Any]) -> Any:
    if "library" not in probes:
        return probes["rows"]
    module, names = importlib.import_module(probes["library"]), probes["names"]
    if probes["library"] != "pandas":
        columns = {name: each.tolist() for name, each in zip(names, probes["rows"], strict=True)}
        return (module.table if probes["library"] == "pyarrow" else module.DataFrame)(columns)
    series = [
        module.Series(
            values, dtype=kind if isinstance(kind, str) else module.CategoricalDtype(*kind)
        )
        for values, kind in zip(probes["rows"], probes["types"], strict=True)
    ]
    return module.concat(series, axis=1).set_axis(names, axis=1)


def _size(n_columns: int) -> int:
    return min(max(_MOST_ENTRIES // max(n_columns, 1), _LEAST_PROBES), _MOST_PROBES)


def _plain_column(X: Any, position: int) -> tuple[Array, Any]:
    """Return a frame's column in NumPy, and what pandas needs to rebuild its type."""
    if library(X) != "pandas":
        return np.asarray(
            X.to_series(position) if library(X) == "polars" else X.column(position)
        ), 0
    column = X.iloc[:, position]
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy(), str(column.dtype)
    values = column.astype(object).to_numpy(na_value=None)
    if column.dtype.name == "category":
        return values, (column.cat.categories.tolist(), bool(column.cat.ordered))
    return values, str(column.dtype)


def _drawn(column: Array, size: int, rng: np.random.Generator, *, blends: bool) -> Array:
    ones, others = column[rng.integers(len(column), size=(2, size))]
    if not blends or 2 * len(set(map(str, column[:32]))) <= len(column[:32]):
        return ones  # categories, which a model may know by their very values
    if column.dtype.kind == "f":
        return np.where(ones == np.round(ones), ones, ones / 2 + others / 2)
    if column.dtype.kind not in "OUT":
        return ones
    texts = [words for each in column if isinstance(each, str) and (words := each.split())]
    for row, one in enumerate(ones if texts else ()):
        if isinstance(one, str):
            sources = (texts[at] for at in rng.integers(len(texts), size=len(one.split())))
            ones[row] = " ".join(words[at % len(words)] for at, words in enumerate(sources))
    return ones
