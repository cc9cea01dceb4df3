"""A table whose rows stay on Dask's workers. There, each chunk is a `Table` like any other."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import Any, ClassVar, TypeVar

import numpy as np
from scipy import sparse

from ..._typing import Array, Column
from ..passes import add, spread_out
from ..table import Chunk, Groups, PerRow, Summary, Table, UnitLosses
from .column import DaskColumn
from .input import beside

T = TypeVar("T")

SAMPLE_ENTRIES = 2**22  # a sample of more numbers stays on the workers, unless it is needed whole
# A smaller sample is part of a larger one, so one pass fetches this many for all the small ones.
_FETCHED_ROWS, _FETCHED_ENTRIES = 20_000, 2**20
_SHOWN_ROWS = 100_000  # no bound rests on a figure from these, so an estimate will do
_MOST_TAKEN = 2**20  # rows. No solver needs so many at once, so asking for them is a slip


@dataclass(frozen=True, eq=False)
class DaskTable(Table):
    """Each array is a `DaskColumn` here. The lengths of ``_index`` count selected rows."""

    may_be_copied: ClassVar[bool] = False
    _X: Column
    _y: Column
    groups: Any = None
    _certified: Column = None
    _index: Column = None
    # The number of features, the numbers that a row holds on average, and whether it is sparse.
    _layout: tuple[int, float, bool] = (0, 0, False)

    @property
    def n_rows(self) -> int:
        return len(self._selected)

    @property
    def n_features(self) -> int:
        return self._layout[0]

    @property
    def is_sparse(self) -> bool:
        return self._layout[2]

    @cached_property
    def n_units(self) -> int:
        if self.groups is None or not self.n_rows:
            return self.n_rows
        return round(float(self.targets().reduce(lambda chunk: chunk.weight.sum())))

    @property
    def y(self) -> Array:
        return self.targets()._whole.y

    @property
    def weight(self) -> Array:
        return self.targets()._whole.weight

    def targets(self) -> "DaskTable":
        X = self._y.map(lambda y: np.empty((len(y), 0)))
        return replace(self, _X=X, _layout=(0, 0, False))

    def target_column(self) -> Column:
        return self.targets()._tables.map(lambda table: table.y)

    def with_target(self, y: Any) -> Table:
        if self._index is not None:
            y = self._tables.map(lambda table, y: table.with_target(y)._y, y).sized(self._y.lengths)
        return replace(self, _y=y)

    def with_columns(self, index: Array) -> "DaskTable":
        _, entries, is_sparse = self._layout
        layout = len(index), entries if is_sparse else len(index), is_sparse
        return replace(self, _X=self._X.map(lambda X: X[:, index]), _layout=layout)

    def shown_sample(self) -> Table:
        return self.sample(_SHOWN_ROWS)

    def beside(self, values: Array) -> Column:
        return beside(values, self._y, "the values").persist()

    def with_column(self, column: Column) -> Table:
        return replace(self, _X=column.map(lambda values: values[:, None]), _layout=(1, 1, False))

    def where(self, mask: Column) -> "DaskTable":
        return self._narrowed(mask.map(np.flatnonzero), mask.counts)

    def select(self, index: Array) -> Table:
        """Return the rows at these rising positions: on the client, if they are few enough."""
        rows = self._at(index)
        if len(index) * self._layout[1] <= SAMPLE_ENTRIES:
            return rows._whole
        # The workers keep them, so that a pass over them need not read the others again.
        plain = rows._tables.map(_plain).only(rows._chunks).persist()
        X, y, certified, numbers, sizes = (plain.map(itemgetter(i)) for i in range(5))
        groups = self.groups and replace(self.groups, numbers=numbers, labels=None, sizes=sizes)
        return DaskTable(X, y, groups, certified, _layout=self._layout)

    def sample(self, size: int) -> Table:
        index = spread_out(self.n_rows, size)
        fetched = min(_FETCHED_ROWS, int(_FETCHED_ENTRIES / max(self._layout[1], 1)))
        if min(size, self.n_rows) > fetched:
            return self.select(index)
        if "_fetched" not in vars(self):
            places = spread_out(self.n_rows, fetched)
            vars(self)["_fetched"] = places, self._at(places)._whole
        places, rows = vars(self)["_fetched"]
        return rows.select(np.searchsorted(places, index))

    def take(self, index: Array | slice = slice(None)) -> Chunk:
        return self._whole.take(index)

    def map(self, function: Callable[[Chunk], T], per_row: int = 1) -> Iterator[T]:
        return self._whole.map(function, per_row)

    def reduce(
        self, function: Callable[[Chunk], T], combine: Callable[[T, T], T] = add, per_row: int = 1
    ) -> T:
        def total(table: Table, start: int) -> T:
            return table.reduce(
                lambda chunk: function(chunk._replace(start=start + chunk.start)), combine, per_row
            )

        return self._tables.map(total, self._selected.starts).reduce(combine, self._chunks)

    def column(self, function: PerRow, per_row: int = 1) -> Column:
        return self._tables.map(partial(_column, function, per_row))

    def reduce_units(self, losses: PerRow, summarise: Summary, per_row: int = 1) -> Any:
        if self.groups is None:
            return super().reduce_units(losses, summarise, per_row)

        def columns(table: Any) -> tuple[Array, Array, Array]:
            numbers = table.groups.labels[table._rows(slice(None))]
            return _column(losses, per_row, table), table.y, numbers

        def summary(values: Array, y: Array, numbers: Array) -> list[Any]:
            return [summarise(UnitLosses(values, y, numbers))] if len(y) else []

        lots = self.groups.meet(self._tables.map(columns), summary)
        return lots.reduce(lambda a, b: [add(*a, *b)] if a and b else a or b)[0]

    @property
    def _selected(self) -> DaskColumn:
        return self._y if self._index is None else self._index

    @property
    def _chunks(self) -> list[int]:
        """The chunks that hold any of the rows."""
        return np.flatnonzero(np.diff(self._selected.edges)).tolist()

    @property
    def _tables(self) -> DaskColumn:
        groups = self.groups and self.groups.numbers.map(_row_by_row, self.groups.sizes)
        absent = DaskColumn([None] * self._y.n_chunks)
        others = [absent if it is None else it for it in (groups, self._certified, self._index)]
        return self._X.map(Table, self._y, *others).sized(self._selected.lengths)

    @cached_property
    def _whole(self) -> Table:
        """The rows on the client."""
        if self.n_rows > _MOST_TAKEN:
            raise RuntimeError(f"{self.n_rows:,} rows are too many to bring to the client.")
        Xs, *columns = zip(*self._tables.map(_plain).fetch(self._chunks or [0]), strict=True)
        X = sparse.vstack(Xs, format="csr") if sparse.issparse(Xs[0]) else np.concatenate(Xs)
        y, certified, numbers, sizes = map(np.concatenate, columns)
        if self.groups is None:
            return Table(X, y, None, certified)
        labels, first, numbers = np.unique(numbers, return_index=True, return_inverse=True)
        return Table(X, y, Groups(numbers, labels, sizes[first]), certified)

    def _at(self, index: Array) -> "DaskTable":
        edges = self._selected.edges
        parts = np.split(index, np.searchsorted(index, edges[1:-1]))
        own = [part - start for part, start in zip(parts, edges, strict=False)]
        return self._narrowed(DaskColumn(own), [len(part) for part in own])

    def _narrowed(self, index: DaskColumn, lengths: list[int]) -> "DaskTable":
        index = index if self._index is None else self._index.map(np.take, index)
        return replace(self, _index=index.sized(lengths))


def layout_of(X: Any) -> tuple[int, float, bool]:
    is_sparse = sparse.issparse(X)
    return X.shape[1], 2 * X.nnz / X.shape[0] if is_sparse else X.shape[1], is_sparse


def _row_by_row(numbers: Array, sizes: Array) -> Groups:
    """Return what gives each row its weight. The labels are the groups' numbers among all."""
    return Groups(np.arange(len(numbers)), numbers, sizes)


def _column(function: PerRow, per_row: int, table: Table) -> Array:
    # Joining booleans to any other type leaves that type as it is.
    return table.collect(function, per_row) if table.n_rows else np.empty(0, dtype=bool)


def _plain(table: Any) -> tuple[Any, ...]:
    rows, chunk, groups = table._rows(slice(None)), table.take(), table.groups
    units = (np.empty(0),) * 2 if groups is None else (groups.labels[rows], groups.sizes[rows])
    return chunk.X, chunk.y, chunk.certified, *units
