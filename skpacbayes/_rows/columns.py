"""Work on values that lie beside the rows, the same way in memory and on Dask."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._typing import Array, Column
from .dask.column import DaskColumn
from .hashing import ordered_hash
from .passes import add

LOT_ROWS = 2**22  # about so many rows, of a few numbers each, meet in one task


def rowwise(function: Callable[..., Any], first: Column, *others: Column) -> Column:
    """Apply a function that treats each row by itself."""
    if isinstance(first, DaskColumn):
        return first.map(function, *others)
    return function(first, *others)


def summed(
    function: Callable[..., Any], *columns: Column, combine: Callable[..., Any] = add
) -> Any:
    """Return a small summary of some rows. On Dask, those of the chunks are combined."""
    result = rowwise(function, *columns)
    return result.reduce(combine) if isinstance(result, DaskColumn) else result


def of_first_chunk(function: Callable[[Any], Any], column: Column) -> Any:
    """Return a small result from the rows in memory, or from the first chunk of those on Dask."""
    result = rowwise(function, column)
    return result.fetch([0])[0] if isinstance(result, DaskColumn) else result


def checked(check: Callable[..., None], *columns: Column) -> None:
    """Run a check where the rows lie, and raise the error of the first chunk that fails it."""
    summed(check, *columns, combine=lambda *_: None)


def persisted(column: Column) -> Column:
    """Keep a few numbers for each row where they lie, so that they are worked out once."""
    return column.persist() if isinstance(column, DaskColumn) else column


def evaluated_now(column: Column) -> Column:
    """Persist a column, and raise any error in making it at once, as in memory."""
    column = persisted(column)
    checked(lambda _: None, column)
    return column


def fetched(column: Column) -> Array:
    """Return a few numbers for each row, on the client."""
    return np.concatenate(column.fetch()) if isinstance(column, DaskColumn) else np.asarray(column)


def starts(column: Column) -> Column:
    """Return the position of each chunk's first row. Rows in memory are one chunk."""
    return column.starts if isinstance(column, DaskColumn) else 0


def positions(column: Column) -> Column:
    """Return each row's position among all the rows."""
    return rowwise(lambda rows, start: start + np.arange(len(rows)), column, starts(column))


def column_hash(column: Column) -> int:
    """Hash integers with their positions."""
    return int(summed(ordered_hash, column, starts(column)))


def packed(mask: Column, most_fetched: int) -> Array | None:
    """Return a mask as bits, unless that takes more than so many rows from the workers."""
    if not isinstance(mask, DaskColumn):
        return np.packbits(mask)
    return np.packbits(np.concatenate(mask.fetch())) if len(mask) <= most_fetched else None


def n_lots(n_rows: int) -> int:
    return max(1, -(-n_rows // LOT_ROWS))


def in_lots(function: Callable[..., Array], size: int, lots: Column, *columns: Column) -> Column:
    """Bring each of ``size`` lots of rows together, and join what ``function`` makes of them."""
    parcels = rowwise(lambda lots, *each: split(lots, size, *each), lots, *columns)
    if isinstance(parcels, DaskColumn):
        return parcels.transposed(size).map(lambda arrived: function(*joined(arrived)))
    return np.concatenate([function(*parcel) for parcel in parcels])


def split(buckets: Array, size: int, *columns: Any) -> list[tuple[Any, ...]]:
    """Return the parcel of each bucket: its rows of each column, in their order."""
    order = np.argsort(buckets, kind="stable")
    parts = np.split(order, np.searchsorted(buckets[order], np.arange(1, size)))
    return [tuple(_pick(column, rows) for column in columns) for rows in parts]


def joined(parcels: Sequence[tuple[Array, ...]]) -> list[Array]:
    return [np.concatenate(column) for column in zip(*parcels, strict=True)]


def _pick(column: Any, rows: Array) -> Any:
    return [column[row] for row in rows.tolist()] if isinstance(column, list) else column[rows]
