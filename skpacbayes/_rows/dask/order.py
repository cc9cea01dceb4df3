"""Refusing Dask data whose rows, or their order, depend on how Dask happens to compute it.

Columns are matched by position, and Dask plans each one by itself.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._typing import Array
from ..containers import indexable, take_rows
from ..hashing import OrderHash
from ..passes import spread_out
from ..raw import as_numbers
from ..sketch import row_keys
from .column import DaskColumn

_WATCHED_ROWS = 16  # of each chunk: any shuffle moves some of them
_PERSIST = (
    "Call frame = frame.persist(), or write the frame to files, and only then take the columns "
    "from it."
)
CHANGED = (
    "A chunk of the Dask data came out differently when it was computed again, as after a shuffle "
    "or a random step with no seed. Every pass must see the same rows in the same order: call "
    ".persist() on the data, or write it to files, first."
)
# The tasks with which Dask moves a frame's rows between partitions. Persisted data has none.
_SHUFFLE = re.compile(
    "zpartd-|shuffle-transfer-|hash-join-transfer-|group-(task|simple)shuffle-|inter-broadcastjoin-"
)
# The tasks and the steps that give the same rows however the files are put together.
_PLAIN_TASKS = {"read_parquet", "getitem", "values", "astype", "repartitiontofewer"}
_PLAIN_STEPS = {"IO", "Elemwise", "Filter", "DropnaFrame", "Repartition"}


def refuse_unsettled(data: Any, name: str) -> None:
    """Refuse a collection that another column of the same frame might not line up with."""
    if any(map(_SHUFFLE.search, _task_names(data))):
        raise ValueError(
            f"{name} comes from a step that shuffles a Dask frame, such as merge, sort_values, "
            "set_index or drop_duplicates. Its rows can come out in another order for each column, "
            f"so X, y and groups would not line up. {_PERSIST}"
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
    steps = ({kind.__name__ for kind in type(step).__mro__} for step in data.expr.walk())
    if all(kinds & _PLAIN_STEPS and "Split" not in kinds for kinds in steps):
        return False
    planned = data.optimize(fuse=False).expr.walk()
    return any(kind.__name__ == "FusedIO" for step in planned for kind in type(step).__mro__)


def refuse_planned_apart(X: Any, other: Any, name: str) -> None:
    """Refuse an array whose frame Dask has planned for its columns alone, and cut otherwise."""
    for data in filter(lambda each: not hasattr(each, "divisions"), (X, other)):
        tasks = {part for task in _task_names(data) for part in task.split("-")[:-1]}
        if "read_parquet" in tasks and tasks - _PLAIN_TASKS and tasks & {"values", "fused"}:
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


def _task_names(data: Any) -> set[str]:
    return {str(key[0] if isinstance(key, tuple) else key) for key in data.__dask_graph__()}


def _rows_hash(frame: Any, planned: bool) -> OrderHash:
    chunks = DaskColumn(frame.to_delayed(optimize_graph=planned))
    return chunks.map(partial(OrderHash.of, index=False)).reduce(OrderHash.then)
