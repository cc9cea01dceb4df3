"""From Dask's arrays and data frames to `Pieces`, and back."""

import math
import re
from bisect import bisect_left, bisect_right
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from .pieces import Pieces

CHANGED = (
    "A chunk of the Dask data came out differently when it was computed again, as after a shuffle "
    "or a random step with no seed. Every pass must see the same rows in the same order: call "
    ".persist() on the data, or write it to files, first."
)
# The tasks with which Dask moves a frame's rows between partitions. Persisted data has none.
_SHUFFLE = re.compile(
    "zpartd-|shuffle-transfer-|hash-join-transfer-|group-(task|simple)shuffle-|inter-broadcastjoin-"
)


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


def refuse_shuffled(data: Any, name: str) -> None:
    """Refuse rows whose order Dask does not fix, since columns are matched by position.

    Each column would run the shuffle for itself. Its order can then be the same in every pass, and
    still differ from X's, so comparing passes does not show it.
    """
    names = {key[0] if isinstance(key, tuple) else key for key in data.__dask_graph__()}
    if any(_SHUFFLE.search(str(each)) for each in names):
        raise ValueError(
            f"{name} comes from a step that shuffles a Dask frame, such as merge, sort_values, "
            "set_index or drop_duplicates. Its rows can come out in another order for each column, "
            "so X, y and groups would not line up. Call frame = frame.persist(), or write the "
            "frame to files, and only then take the columns from it."
        )


def chunks_of(data: Any, name: str, *, as_given: bool = False) -> Pieces:
    """Return whole rows, chunk by chunk. Their lengths are None where Dask does not know them.

    Dask may merge a frame's small partitions, unless they are wanted ``as_given``.
    """
    if not (hasattr(data, "to_delayed") and getattr(data, "ndim", 0) in (1, 2)):
        raise ValueError(
            f"{name} must be a Dask array of one or two dimensions, a data frame or a series; got "
            f"{data!r}."
        )
    source = partial(Pieces, is_features=name == "X")
    if not hasattr(data, "chunks") or hasattr(data, "divisions"):
        return source(data.to_delayed(optimize_graph=not as_given))
    lengths = None if any(map(math.isnan, data.chunks[0])) else data.chunks[0]
    grid = data.to_delayed().reshape(data.numblocks[0], -1)
    first, *others = (source(list(column), lengths) for column in grid.T)
    return first.map(_side_by_side, *others) if others else first


def measured(pieces: Pieces) -> Pieces:
    """Return the chunks that hold rows, with their lengths. Unknown lengths cost a pass."""
    lengths = pieces.lengths or pieces.map(_length).fetch()
    pieces = pieces.map(_of_length, Pieces(lengths))
    pieces.lengths = lengths
    return pieces if all(lengths) else pieces.only(np.flatnonzero(lengths).tolist())


def aligned(values: Any, like: Pieces, name: str) -> Pieces:
    """Cut a column, on Dask or in memory, into the chunks of ``like``. Rows match by position."""
    if is_dask(values):
        refuse_shuffled(values, name)
        pieces = measured(chunks_of(values, name).persist())
    elif not isinstance(values, list | tuple) and not hasattr(values, "iloc"):
        values = np.asanyarray(values)
    n_rows = len(pieces) if is_dask(values) else len(values) if getattr(values, "ndim", 1) else 0
    if n_rows != len(like):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {len(like)} and {n_rows}."
        )
    if not is_dask(values):
        # Dask would search a bare list for tasks, and may hash a bare array.
        parts = [_Held(_cut(values, start, stop)) for start, stop in pairwise(like.edges)]
        return Pieces(parts, like.lengths).map(lambda held: held.values)
    return pieces if pieces.edges == like.edges else _recut(pieces, like)


def as_array(pieces: Pieces, dtype: Any, *width: int) -> Any:
    """Return a lazy Dask array, with one chunk for each piece."""
    import dask.array

    lengths: Any = pieces.lengths or [math.nan] * pieces.n_chunks
    meta = np.empty((0,) * (1 + len(width)), dtype)
    return dask.array.concatenate(
        [
            dask.array.from_delayed(task, (length, *width), meta=meta)
            for task, length in zip(pieces.tasks(raising=True), lengths, strict=True)
        ]
    )


class _Held:
    def __init__(self, values: Any) -> None:
        self.values = values


def _recut(pieces: Pieces, like: Pieces) -> Pieces:
    import dask

    tasks, edges, parts = pieces.tasks(raising=True), pieces.edges, []
    for start, stop in pairwise(like.edges):
        stretches = (
            dask.delayed(_cut)(tasks[i], max(start - edges[i], 0), stop - edges[i])
            for i in range(bisect_right(edges, start) - 1, bisect_left(edges, stop))
        )
        parts.append(dask.delayed(_end_to_end)(*stretches))
    return Pieces(parts, like.lengths)


def _length(piece: Any) -> int:
    return int(piece.shape[0])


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
