"""From Dask's arrays and data frames to `DaskColumn`, and back."""

import math
from bisect import bisect_left, bisect_right
from functools import partial, reduce
from itertools import pairwise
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
    return first.map(_side_by_side, *others) if others else first


def measured(pieces: DaskColumn) -> tuple[DaskColumn, OrderHash | None]:
    """Return the chunks that hold rows, with their lengths, and a hash of any index.

    Unknown lengths cost a pass.
    """
    lengths, index = pieces.lengths, None
    if lengths is None:
        lengths, hashes = zip(*pieces.map(_measure).fetch(), strict=True)
        index = reduce(OrderHash.then, hashes) if all(hashes) else None
    pieces = pieces.map(_of_length, DaskColumn(lengths))
    pieces.lengths = lengths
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
    parts = [_Held(_cut(values, start, stop)) for start, stop in pairwise(like.edges)]
    return DaskColumn(parts, like.lengths).map(lambda held: held.values)


def as_array(pieces: DaskColumn, dtype: Any, *width: int) -> Any:
    """Return a lazy Dask array, with one chunk for each piece."""
    import dask.array

    lengths: Any = pieces.lengths or [math.nan] * pieces.n_chunks
    meta = np.empty((0,) * (1 + len(width)), dtype)
    chunks = zip(pieces.tasks(raising=True), lengths, strict=True)
    arrays = [dask.array.from_delayed(task, (n, *width), meta=meta) for task, n in chunks]
    return dask.array.concatenate(arrays)


class _Held:
    def __init__(self, values: Any) -> None:
        self.values = values


def _recut(pieces: DaskColumn, like: DaskColumn) -> DaskColumn:
    import dask

    tasks, edges, parts = pieces.tasks(raising=True), pieces.edges, []
    for start, stop in pairwise(like.edges):
        stretches = (
            dask.delayed(_cut)(tasks[i], max(start - edges[i], 0), stop - edges[i])
            for i in range(bisect_right(edges, start) - 1, bisect_left(edges, stop))
        )
        parts.append(dask.delayed(_end_to_end)(*stretches))
    return DaskColumn(parts, like.lengths)


def _measure(piece: Any) -> tuple[int, OrderHash | None]:
    return int(piece.shape[0]), index_hash(piece)


def _of_length(piece: Any, length: int) -> Any:
    if piece.shape[0] != length:
        raise ValueError(CHANGED)
    return piece


def _cut(values: Any, start: int, stop: int) -> Any:
    return getattr(values, "iloc", values)[start:stop]


def _side_by_side(*blocks: Any) -> Any:
    return sparse.hstack(blocks, format="csr") if sparse.issparse(blocks[0]) else _joined(blocks, 1)


def _end_to_end(*parts: Any) -> Any:
    if hasattr(parts[0], "iloc"):
        import pandas

        return pandas.concat(parts)
    return _joined(parts, 0)


def _joined(parts: tuple[Any, ...], axis: int) -> Any:
    return (np.ma if any(map(np.ma.isMaskedArray, parts)) else np).concatenate(parts, axis)
