"""The data as given, dense or sparse, behind one block-wise map and reduce."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from .._typing import Array, Column, Matrix
from .columns import persisted, positions, rowwise
from .passes import add, map_blocks, slices, spread_out, take_rows
from .units import Groups, UnitLosses

T = TypeVar("T")


class Chunk(NamedTuple):
    """Some rows, in memory."""

    X: Matrix
    y: Array
    weight: Array  # one over the size of each row's unit
    certified: Array
    start: int = 0  # the position of the first row in its table, if they are consecutive


@dataclass(frozen=True, eq=False)
class Table:
    """Rows with their targets and their sampling units.

    A table may be a selection from another. It then shares that one's arrays, and serves the
    selected rows alone. `DaskTable` is the same for rows on Dask, where whatever has an entry for
    each row is for samples only, unless it is said to lie beside the rows.
    """

    may_be_copied: ClassVar[bool] = True  # whether a solver may keep a copy of the rows
    _X: Matrix
    _y: Array
    groups: Groups | None = None
    _certified: Array | None = None
    _index: Array | None = None

    @property
    def n_rows(self) -> int:
        return int(self._X.shape[0]) if self._index is None else len(self._index)

    @property
    def n_features(self) -> int:
        return int(self._X.shape[1])

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self._X))

    @cached_property
    def n_units(self) -> int:
        return self.n_rows if self.groups is None else round(float(self.weight.sum()))

    @property
    def y(self) -> Array:
        return self._y[self._rows(slice(None))]

    @property
    def weight(self) -> Array:
        return self._weight(self._rows(slice(None)), self.n_rows)

    def targets(self) -> "Table":
        """Return the table without its features, which a pass then need not read."""
        return replace(self, _X=np.empty((len(self._y), 0)))

    def target_column(self) -> Column:
        """Return the targets, beside the rows."""
        return self.y

    def target_sample(self) -> "Table":
        return self.targets().shown_sample()

    def shown_sample(self) -> "Table":
        """Return the rows for a figure that is only shown: all, or a sample of those on Dask."""
        return self

    def unit_values(self, function: Callable[[Array], Array]) -> Column:
        """Return a function of the number of each row's unit, beside the rows of a whole table."""
        units = positions(self._y) if self.groups is None else self.groups.numbers
        return persisted(rowwise(function, units))

    def beside(self, values: Array) -> Column:
        """Return one value for each row of a whole table, where its rows lie."""
        return values

    def with_column(self, column: Column) -> "Table":
        """Return the same rows with one feature, which lies beside those of the whole table."""
        return replace(self, _X=column[:, None])

    def where(self, mask: Column) -> "Table":
        """Return the rows that a mask beside them marks."""
        return self.select(np.flatnonzero(mask))

    def subset(self, mask: Column) -> "Table":
        """Return some rows of a whole table. A group is then made of its rows among those alone."""
        return replace(self, groups=self.groups and self.groups.within(mask)).where(mask)

    def marked(self, certified: Array) -> "Table":
        """Return the table with a mask of its certified rows, which each chunk then carries."""
        return replace(self, _certified=certified)

    def with_target(self, y: Array) -> "Table":
        """Return the table with other targets, one for each of its rows."""
        whole = np.zeros(len(self._y), y.dtype)
        whole[self._rows(slice(None))] = y
        return replace(self, _y=whole)

    def with_columns(self, index: Array) -> "Table":
        return replace(self, _X=self._X[:, index])

    def select(self, index: Array) -> "Table":
        """Return the rows at these positions."""
        return replace(self, _index=index if self._index is None else self._index[index])

    def sample(self, size: int) -> "Table":
        """Return about ``size`` rows, picked by their positions alone."""
        return self if self.n_rows <= size else self.select(spread_out(self.n_rows, size))

    def take(self, index: Array | slice = slice(None)) -> Chunk:
        rows = self._rows(index)
        y = self._y[rows]
        whole = isinstance(rows, slice) and len(y) == len(self._y)
        start = (index.start or 0) if isinstance(index, slice) else 0
        certified = np.ones(len(y), bool) if self._certified is None else self._certified[rows]
        if isinstance(index, slice) and len(y) == self.n_rows and self.is_sparse:
            X = self._sparse_rows
        else:
            X = self._X if whole else take_rows(self._X, rows)
        return Chunk(X, y, self._weight(rows, len(y)), certified, start)

    def parts(self, per_row: int = 1) -> list[slice]:
        """Cut the rows into blocks, for a caller that makes ``per_row`` numbers of each."""
        if self.is_sparse:
            return slices(self.n_rows, per_row, large=True)
        return slices(self.n_rows, max(per_row, self.n_features))

    def map(self, function: Callable[[Chunk], T], per_row: int = 1) -> Iterator[T]:
        return map_blocks(lambda part: function(self.take(part)), self.parts(per_row))

    def reduce(
        self, function: Callable[[Chunk], T], combine: Callable[[T, T], T] = add, per_row: int = 1
    ) -> T:
        """Combine the small results of all the blocks. By default they are added up."""
        return reduce(combine, self.map(function, per_row))

    def collect(self, function: Callable[[Chunk], Array], per_row: int = 1) -> Array:
        """Return one value for each row."""
        return np.concatenate(list(self.map(function, per_row)), axis=-1)

    def column(self, function: Callable[[Chunk], Array], per_row: int = 1) -> Column:
        """Return one value for each row, beside the rows."""
        return self.collect(function, per_row)

    def reduce_units(
        self,
        losses: Callable[[Chunk], Array],
        summarise: Callable[[UnitLosses], Any],
        per_row: int = 1,
    ) -> Any:
        """Add up summaries of the units' losses, given the loss of each row."""
        if self.groups is None:
            return self.reduce(
                lambda chunk: summarise(UnitLosses(losses(chunk), chunk.y, None)), add, per_row
            )
        # A group may span blocks, so its rows' losses must meet first.
        numbers = self.groups.numbers[self._rows(slice(None))]
        return summarise(UnitLosses(self.collect(losses, per_row), self.y, numbers))

    @cached_property
    def _sparse_rows(self) -> Matrix:
        """Sparse rows come in one block, and gathering them costs more than a product with them."""
        return self._X if self._index is None else self._X[self._index]

    def _rows(self, index: Array | slice) -> Array | slice:
        return index if self._index is None else self._index[index]

    def _weight(self, rows: Array | slice, n_rows: int) -> Array:
        groups = self.groups
        return np.ones(n_rows) if groups is None else 1 / groups.sizes[groups.numbers[rows]]
