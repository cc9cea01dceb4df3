"""Lining up X with every column that lies beside it. Rows are matched by position."""

from collections.abc import Mapping
from typing import Any

from ..._typing import Column
from ..._warnings import warn
from ..dask.input import beside, chunks_of, index_hash, is_dask, measured
from ..dask.order import refuse_planned_apart, refuse_unsettled

NO_ROWS = "X and y hold no rows, so there is nothing to certify with."


def matched(X: Any, given: Mapping[str, Any]) -> tuple[Column, dict[str, Column]]:
    """Return X, and each column that is not None, cut alike. If X is in memory, so are they."""
    given = {name: values for name, values in given.items() if values is not None}
    for name, values in {"X": X, **given}.items():
        if is_dask(values):
            refuse_unsettled(values, name)
    rows, index = measured(chunks_of(X, "X")) if is_dask(X) else (X, None)
    if is_dask(X) and not len(rows):
        raise ValueError(NO_ROWS)
    columns = {}
    for name, values in given.items():
        own = None
        if is_dask(values) and is_dask(X):
            chunks, own = measured(chunks_of(values, name).persist())
            if chunks.edges != rows.edges:
                refuse_planned_apart(X, values, name)
            values = chunks
        elif is_dask(values):
            values = values.compute()
        columns[name] = beside(values, rows, name)
        if hasattr(values, "iloc") and (is_dask(X) or _has_other_index(X, values)):
            index, own = index or index_hash(rows), index_hash(values)
        if index and own and own.unordered == index.unordered and own != index:
            _warn_of_order(name, on_dask=is_dask(X))
    return rows, columns


def _has_other_index(X: Any, values: Any) -> bool:
    return hasattr(X, "iloc") and not X.index.equals(values.index)


def _warn_of_order(name: str, *, on_dask: bool) -> None:
    cause = "dask.dataframe.from_pandas sorts a frame by its index" if on_dask else ""
    warn(
        f"The indexes of X and {name} hold the same labels in another order"
        + (f": {cause}. " if cause else ". ")
        + "Rows are matched by position, so unless one index was reset, they do not line up and "
        f"the result is false. Take X and {name} from the same frame, or reset both indexes if "
        "the positions are right.",
        UserWarning,
    )
