"""The table of some rows, wherever they lie."""

from .._typing import Column
from .columns import of_first_chunk
from .dask.column import DaskColumn
from .dask.table import DaskTable, layout_of
from .table import Table
from .units import Groups


def table_of(X: Column, y: Column, groups: Groups | None = None) -> Table:
    if not isinstance(X, DaskColumn):
        return Table(X, y, groups)
    return DaskTable(X, y, groups, _layout=of_first_chunk(layout_of, X))


def target_table(y: Column, groups: Groups | None = None) -> Table:
    """Return a table with no feature."""
    return (DaskTable if isinstance(y, DaskColumn) else Table)(None, y, groups).targets()
