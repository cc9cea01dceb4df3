"""From Dask's arrays and data frames to `DaskColumn`, if their rows come in a settled order.

Columns are matched by position, and Dask plans each one by itself. So data is refused if its rows,
or their order, depend on how Dask happens to compute it.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial, reduce
from importlib import import_module
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from ..._typing import Array, Column
from ..containers import indexable, take_rows
from ..hashing import OrderHash, index_hash
from ..passes import spread_out
from ..sketch import as_numbers, row_keys
from .column import DaskColumn

_WATCHED_ROWS = 16  # of each chunk: any shuffle moves some of them
_PERSIST = "Call frame = frame.persist(), or write it to files, and only then take its columns."
CHANGED = (
    "A chunk of the Dask data came out differently when it was computed again, as after a shuffle "
    "or a random step with no seed. Every pass must see the same rows in the same order: call "
    ".persist() on the data, or write it to files, first."
)
_SHUFFLES = {"ShuffleBase", "HashJoinP2P", "BroadcastJoin"}  # they move rows between partitions
_JOINING = {"concat", "_concat"}
# The functions and the steps that give the same rows however the files are put together.
_PLAIN_FUNCTIONS = {"_execute_subgraph", "apply_and_enforce", "getitem", "values", "astype"}
_PLAIN_STEPS = {"IO", "Elemwise", "Filter", "DropnaFrame", "Repartition"}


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


def measured(data: Any, name: str, *, persist: bool = False) -> tuple[DaskColumn, OrderHash | None]:
    """Return the chunks that hold rows, with their lengths, and a hash of any index.

    Unknown lengths cost a pass.
    """
    pieces = chunks_of(data, name).persist() if persist else chunks_of(data, name)
    lengths, index = pieces.lengths, None
    if lengths is None:
        found = pieces.map(lambda piece: (int(piece.shape[0]), index_hash(piece))).fetch()
        lengths, hashes = zip(*found, strict=True)
        index = reduce(OrderHash.then, hashes) if all(hashes) else None
    pieces = pieces.map(_of_length, DaskColumn(lengths)).sized(lengths)
    return pieces if all(lengths) else pieces.only(np.flatnonzero(lengths).tolist()), index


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


def refuse_unsettled(data: Any, name: str) -> None:
    """Refuse a collection that another column of the same frame might not line up with."""
    is_frame = hasattr(data, "divisions")
    # A frame that was made of an array holds that array's graph.
    steps = list(data.optimize(fuse=False).expr.walk()) if is_frame else []
    graphs = [getattr(step, "layer", None) for step in steps] if is_frame else [data.dask]
    if any(_kinds(step) & _SHUFFLES for step in steps) or any(map(_rows_meet, graphs)):
        raise ValueError(
            f"{name} comes from a step that shuffles or aggregates a Dask frame, such as merge, "
            "groupby, sort_values, set_index or drop_duplicates. Its rows can come out in another "
            f"order for each column, so X, y and groups would not line up. {_PERSIST}"
        )
    # The partitions as given are the same for every column of a frame.
    if may_depend_on_plan(data) and _rows_hash(data, True) != _rows_hash(data, False):
        raise ValueError(
            f"The rows of {name} depend on how Dask joins up the files that it reads, as they do "
            "after merge, sample or random_split. Dask decides that afresh for each choice of "
            f"columns, so X, y and groups would not line up. {_PERSIST}"
        )


def may_depend_on_plan(data: Any) -> bool:
    """Say whether Dask joins up a frame's partitions before a step that may notice it."""
    if not hasattr(data, "divisions"):
        return False
    steps = map(_kinds, data.expr.walk())
    if all(kinds & _PLAIN_STEPS and "Split" not in kinds for kinds in steps):
        return False
    planned = data.optimize(fuse=False).expr.walk()
    return any("FusedIO" in _kinds(step) for step in planned)


def refuse_planned_apart(X: Any, other: Any, name: str) -> None:
    """Refuse an array whose frame Dask has planned for its columns alone, and cut otherwise."""
    for data in filter(lambda each: not hasattr(each, "divisions"), (X, other)):
        calls = list(_calls([list(layer.values()) for layer in _frame_layers(data.dask)]))
        joins_files = any(name in _JOINING and is_source for name, _, is_source in calls)
        later = {name for name, _, is_source in calls if not is_source}
        if joins_files and later - _PLAIN_FUNCTIONS - _JOINING:
            raise ValueError(
                f"X and {name} come from Parquet files that Dask has joined up in different ways, "
                "so their rows may not line up. Pass the frame's columns themselves, and not "
                f"arrays made of them. Or: {_PERSIST}"
            )


def watched(rows: DaskColumn, check: Callable[[Any], object] = type) -> DaskColumn:
    """Run a ``check`` of each chunk, and have every later pass check that it sees the same rows.

    A row that moved between two passes could be in the fold of one, and certified in the other.
    """

    def first_mark(chunk: Any) -> Array:
        check(chunk)
        return _mark(chunk)

    def unchanged(chunk: Any, mark: Array) -> Any:
        if not np.array_equal(_mark(chunk), mark):
            raise ValueError(CHANGED)
        return chunk

    return rows.map(unchanged, DaskColumn(rows.map(first_mark).fetch()))


def _mark(chunk: Any) -> Array:
    rows = spread_out(chunk.shape[0], _WATCHED_ROWS)
    return row_keys(as_numbers(take_rows(indexable(chunk), rows)), np.zeros(len(rows)))


def _kinds(step: object) -> set[str]:
    return {kind.__name__ for kind in type(step).__mro__}


def _rows_meet(graph: Any) -> bool:
    """Say whether a frame's partitions meet behind an array, other than by being laid end to end.

    An array keeps nothing of its frame's plan, so the shape of its graph has to tell.
    """
    from dask.core import get_dependencies

    for layer in map(dict, _frame_layers(graph)):
        inputs = {key: get_dependencies(layer, key) for key in layer}
        meetings = [key for key, each in inputs.items() if len(set(map(_stem, each))) < len(each)]
        outputs = Counter((each, _stem(key)) for key in layer for each in inputs[key])
        is_dealt = max(outputs.values(), default=0) > 1
        if any(is_dealt or not _JOINING & {c[0] for c in _calls(layer[key])} for key in meetings):
            return True
    return False


def _stem(key: Any) -> Any:
    """Return what the keys of one step's partitions have in common."""
    return key[0] if isinstance(key, tuple) else key


def _frame_layers(graph: Any) -> Iterator[Any]:
    for layer in getattr(graph, "layers", {}).values():
        tasks = list(layer.values()) if layer.is_materialized() else []
        if any(module.startswith("dask.dataframe") for _, module, _ in _calls(tasks)):
            yield layer


def _calls(task: Any) -> Iterator[tuple[str, str, bool]]:
    """Yield the name and module of each function in some tasks, and whether it needs no other."""
    if isinstance(task, tuple) and task and callable(task[0]):
        function, arguments, is_source = task[0], task[1:], False
    elif hasattr(task, "func") and hasattr(task, "dependencies"):
        function, arguments, is_source = task.func, task.args, not task.dependencies
    else:
        held = task.values() if isinstance(task, dict) else task if isinstance(task, list) else ()
        yield from (call for each in held for call in _calls(each))
        return
    yield getattr(function, "__name__", ""), getattr(function, "__module__", None) or "", is_source
    yield from _calls(list(arguments))


def _rows_hash(frame: Any, planned: bool) -> OrderHash:
    chunks = DaskColumn(frame.to_delayed(optimize_graph=planned))
    return chunks.map(partial(OrderHash.of, index=False)).reduce(OrderHash.then)
