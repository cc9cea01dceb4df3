"""Made-up rows like a model's own, as plain data, on which its behaviour can be known again.

Each column is drawn from other rows than its neighbours, so a probe is no row of the data, but for
chance. A number or a text that is all but unique to its row is blended with another.
"""

import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from .._rows.containers import count_rows, library, take_rows
from .._typing import Array

_MOST_PROBES, _LEAST_PROBES, _MOST_ENTRIES = 128, 8, 2**16
_SPARSE_SOURCES = 8  # the rows that share out a sparse probe's columns


def make_probes(X: Any) -> dict[str, Any]:
    """Return plain data, which `probe_rows` turns into rows in a container like that of X."""
    rng, n_rows = np.random.default_rng(0), count_rows(X)
    if sparse.issparse(X):
        owner = sparse.eye_array(X.shape[1], format="dia")
        parts = []
        for source in range(_SPARSE_SOURCES):
            owner.setdiag(np.arange(X.shape[1]) % _SPARSE_SOURCES == source)
            parts.append(X[rng.integers(n_rows, size=_MOST_PROBES)] @ owner)
        return {"rows": type(X)(sum(parts), dtype=X.dtype)}
    X = take_rows(X, rng.permutation(n_rows)[: 4 * _MOST_PROBES])
    if library(X) and len(X.shape) == 2:
        names = list(X.column_names if library(X) == "pyarrow" else X.columns)
        columns = [_plain_column(X, position) for position in range(len(names))]
        values = [_drawn(column, _size(len(names)), rng) for column, _ in columns]
        kinds = [kind for _, kind in columns]
        return {"library": library(X), "names": names, "rows": values, "types": kinds}
    if isinstance(X, list) and isinstance(X[0], Mapping):
        pairs = (zip(X[row].items(), rng.integers(len(X), size=len(X[row])), strict=True)
                 for row in rng.integers(len(X), size=_MOST_PROBES))  # fmt: skip
        return {"rows": [{k: X[other].get(k, v) for (k, v), other in each} for each in pairs]}
    table = np.array(X, dtype=object) if isinstance(X, list) else np.asarray(X)
    flat = table.reshape(len(table), -1)
    size = _size(flat.shape[1])
    rows = np.column_stack([_drawn(column, size, rng) for column in flat.T])
    rows = rows.reshape(size, *table.shape[1:])
    return {"rows": rows.tolist() if isinstance(X, list) else rows}


def probe_rows(probes: Mapping[str, Any]) -> Any:
    if "library" not in probes:
        return probes["rows"].copy()  # a step may work in place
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


def _drawn(column: Array, size: int, rng: np.random.Generator) -> Array:
    ones, others = column[rng.integers(len(column), size=(2, size))]
    if 2 * len(set(map(str, column[:32]))) <= len(column[:32]):
        return ones  # categories, which a model may know by their very values
    if column.dtype.kind == "f":
        return np.where(ones == np.round(ones), ones, ones / 2 + others / 2)
    for row, (one, other) in enumerate(zip(ones, others, strict=True)):
        if isinstance(one, str) and isinstance(other, str) and len(words := one.split()) > 3:
            ones[row] = " ".join(words[::2] + other.split()[1::2])
    return ones
