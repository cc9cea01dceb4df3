"""From Dask's arrays and data frames to `DaskColumn`, and back."""

import math
from bisect import bisect_left, bisect_right
from functools import partial, reduce
from importlib import import_module
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from ..._typing import Column
from ..hashing import OrderHash
from .column import DaskColumn
from .order import CHANGED


def is_dask(data: Any) -> bool:
    """Say whether this is one of Dask's collections, without importing Dask."""
    graph = getattr(type(data), "__dask_graph__", None)
    # xarray has the method even where its values are in memory.
    return graph is not None and (hasattr(data, "to_delayed") or graph(data) is not None)


def refuse_dask(data: Any, reason: str) -> None:
    if is_dask(data):
        raise ValueError(
            f"{reason} This call would gather the Dask data on the client: if it fits there, pass "
            "the result of .compute()."
        )


def chunks_of(data: Any, name: str, *, as_given: bool = False) -> DaskColumn:
    """Return whole rows, chunk by chunk. Their lengths are None where Dask does not know them.

    Dask may merge a frame's small partitions, unless they are wanted ``as_given``.
    """
    if not (hasattr(data, "to_delayed") and getattr(data, "ndim", 0) in (1, 2)):
        raise ValueError(
            f"{name} must be a Dask array of one or two dimensions, a data frame or a series; got "
            f"{data!r}."
        )
    source = partial(DaskColumn, is_features=name == "X")
    if not hasattr(data, "chunks") or hasattr(data, "divisions"):
        return source(data.to_delayed(optimize_graph=not as_given))
    lengths = None if any(map(math.isnan, data.chunks[0])) else data.chunks[0]
    grid = data.to_delayed().reshape(data.numblocks[0], -1)
    first, *others = (source(list(column), lengths) for column in grid.T)
    return first.map(partial(_joined, 1), *others) if others else first


def measured(pieces: DaskColumn) -> tuple[DaskColumn, OrderHash | None]:
    """Return the chunks that hold rows, with their lengths, and a hash of any index.

    Unknown lengths cost a pass.
    """
    lengths, index = pieces.lengths, None
    if lengths is None:
        found = pieces.map(lambda piece: (int(piece.shape[0]), index_hash(piece))).fetch()
        lengths, hashes = zip(*found, strict=True)
        index = reduce(OrderHash.then, hashes) if all(hashes) else None
    pieces = pieces.map(_of_length, DaskColumn(lengths)).sized(lengths)
    return pieces if all(lengths) else pieces.only(np.flatnonzero(lengths).tolist()), index


def index_hash(values: Any) -> OrderHash | None:
    return OrderHash.of(values, index=True) if hasattr(values, "iloc") else None


def beside(values: Any, like: Column, name: str) -> Column:
    """Cut a column, in memory or `measured`, into the chunks of ``like`` if that is on Dask."""
    if not isinstance(like, DaskColumn):
        return values
    if not isinstance(values, list | tuple | DaskColumn) and not hasattr(values, "iloc"):
        values = np.asanyarray(values)
    if (n_rows := len(values) if getattr(values, "ndim", 1) else 0) != len(like):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {len(like)} and {n_rows}."
        )
    if isinstance(values, DaskColumn):
        return values if values.edges == like.edges else _recut(values, like)
    # Dask would search a bare list for tasks, and may hash a bare array.
    parts = [SimpleNamespace(values=_cut(values, *ends)) for ends in pairwise(like.edges)]
    return DaskColumn(parts, like.lengths).map(lambda held: held.values)


def _recut(pieces: DaskColumn, like: DaskColumn) -> DaskColumn:
    import dask

    tasks, edges, parts = pieces.tasks(raising=True), pieces.edges, []
    for start, stop in pairwise(like.edges):
        stretches = (
            dask.delayed(_cut)(tasks[i], max(start - edges[i], 0), stop - edges[i])
            for i in range(bisect_right(edges, start) - 1, bisect_left(edges, stop))
        )
        parts.append(dask.delayed(_joined)(0, *stretches))
    return DaskColumn(parts, like.lengths)


def _of_length(piece: Any, length: int) -> Any:
    if piece.shape[0] != length:
        raise ValueError(CHANGED)
    return piece


def _cut(values: Any, start: int, stop: int) -> Any:
    return getattr(values, "iloc", values)[start:stop]


def _joined(axis: int, *parts: Any) -> Any:
    if hasattr(parts[0], "iloc"):
        return import_module("pandas").concat(parts)
    if sparse.issparse(parts[0]):
        return (sparse.hstack if axis else sparse.vstack)(parts, format="csr")
    return (np.ma if any(map(np.ma.isMaskedArray, parts)) else np).concatenate(parts, axis)
