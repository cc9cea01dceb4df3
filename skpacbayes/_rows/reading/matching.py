"""Lining up X with every column that lies beside it. Rows are matched by position."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

from ..._typing import Column
from ..dask.input import beside, chunks_of, index_hash, is_dask, measured
from ..dask.order import refuse_planned_apart, refuse_unsettled
from ..hashing import OrderHash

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
    refuse_misaligned({"X": X, **given})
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
            refuse_misaligned({"X": X, name: values})
        columns[name] = beside(values, rows, name)
        if index and (own := own or index_hash(values)) and own.is_reordering_of(index):
            cause = "dask.dataframe.from_pandas sorts a frame by its index"
            raise _misaligned("X", name, f"the same labels in another order ({cause})")
    return rows, columns


def refuse_misaligned(given: Mapping[str, Any]) -> None:
    """Refuse pandas columns in memory, by name, whose indexes show that rows do not line up."""
    indexed = {n: each for n, each in given.items() if hasattr(each, "iloc") and not is_dask(each)}
    for (first, one), (second, other) in combinations(indexed.items(), 2):
        if len(one) != len(other) or one.index.equals(other.index):
            continue
        if OrderHash.of(one, index=True).is_reordering_of(OrderHash.of(other, index=True)):
            raise _misaligned(first, second, "the same labels in another order")
        # Unnamed integers may be what is left of a reset, after a split or a filter.
        indexes = one.index, other.index
        are_labels = all(i.name is not None or i.dtype.kind != "i" for i in indexes)
        if are_labels and one.index.names == other.index.names:
            ones, others = one.index.to_flat_index(), other.index.to_flat_index()
            if (ones.isin(others) & (ones.astype(object) != others.astype(object))).any():
                raise _misaligned(first, second, "some of the same labels in other places")


def _misaligned(first: str, second: str, labels: str) -> ValueError:
    return ValueError(
        f"The indexes of {first} and {second} hold {labels}. Rows are matched by position, so they "
        "would not line up. Take both from the same frame. If the positions are right, as when one "
        "index was reset, match by position on purpose: pass the columns as .to_numpy(), or call "
        ".reset_index(drop=True) on both."
    )
