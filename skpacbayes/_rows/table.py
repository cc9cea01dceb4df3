"""The data as given, dense or sparse, with its sampling units, behind one map and reduce.

The units are the rows themselves, or the groups of rows that the user names.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from .._typing import Array, Column, Matrix
from .columns import persisted, positions, rowwise
from .hashing import ordered_hash
from .passes import add, map_blocks, slices, spread_out, take_rows

T = TypeVar("T")
PerRow = Callable[["Chunk"], Array]  # it gives one value for each row
Summary = Callable[["UnitLosses"], Any]


@dataclass(frozen=True, eq=False)
class Groups:
    """Each row's group. Groups are numbered as they first appear, whatever their labels."""

    numbers: Array
    labels: list[Any] | Array
    sizes: Array

    @classmethod
    def of(cls, labels: list[Any] | Array) -> "Groups":
        """Number labels of any hashable type, given one for each row."""
        if isinstance(labels, np.ndarray) and labels.dtype.kind in "biufmM":
            distinct, first, numbers = np.unique(labels, return_index=True, return_inverse=True)
            order = np.argsort(first)
            numbers = np.argsort(order)[numbers]
            return cls(numbers, distinct[order], np.bincount(numbers))
        seen: dict[Any, int] = {}
        items = labels.tolist() if isinstance(labels, np.ndarray) else labels
        numbers = np.array([seen.setdefault(label, len(seen)) for label in items], dtype=np.intp)
        return cls(numbers, list(seen), np.bincount(numbers))

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def largest(self) -> int:
        return int(self.sizes.max())

    def digest(self) -> int:
        return ordered_hash(self.numbers)

    def name(self, number: int) -> str:
        label = self.labels[number]
        return repr(str(label)) if isinstance(label, str) else str(label)

    def cut_by(self, mask: Array) -> Array:
        """Return the numbers of the groups that lie partly inside a mask of rows."""
        inside = self.within(mask).sizes
        return np.flatnonzero((inside > 0) & (inside < self.sizes))

    def within(self, mask: Column) -> "Groups":
        """Return the groups with the sizes that they have among the marked rows."""
        return replace(self, sizes=np.bincount(self.numbers[mask], minlength=self.count))

    def one_of_each(self, mask: Column, keys: Column) -> Column:
        """Mark each group's row with the least of some distinct keys, among those in a mask."""
        return mask & (keys == self.least(mask, keys)[self.numbers])

    def least(self, mask: Array, keys: Array) -> Array:
        return least_under(self.numbers[mask], keys[mask], self.count)

    def n_pairs(self, labels: Column, n_labels: int) -> int:
        """Count the distinct pairs of a group and the number of a row's label."""
        return count_pairs(n_labels, labels, self.numbers)


def least_under(numbers: Array, keys: Array, size: int = 0) -> Array:
    """Return the least key under each number, as `np.bincount` returns their sum."""
    least = np.full(max(size, numbers.max(initial=-1) + 1), np.iinfo(np.int64).max)
    np.minimum.at(least, numbers, keys)
    return least


def count_pairs(n_labels: int, labels: Array, groups: Array) -> int:
    return len(np.unique(groups * n_labels + labels))


def groups_digest(groups: Groups | None) -> str:
    """Return a hash of which rows belong together, whatever their labels."""
    return "no groups" if groups is None else f"{groups.digest():x}"


@dataclass(frozen=True, eq=False)
class UnitLosses:
    """The losses of some whole units' rows. A group's loss is the mean over its rows."""

    losses: Array
    y: Array
    numbers: Array | None  # each row's group, or None where each row is a unit

    def counted(self) -> "UnitLosses":
        """Return these without the rows whose loss is NaN, which do not count."""
        if self.losses.dtype == bool or (counts := ~np.isnan(self.losses)).all():
            return self
        numbers = None if self.numbers is None else self.numbers[counts]
        return UnitLosses(self.losses[counts], self.y[counts], numbers)

    def overall(self) -> Array:
        """Return each unit's loss."""
        return self.losses if self.numbers is None else _means(self.numbers, self.losses)[0]

    def by_class(self, n_classes: int) -> tuple[Array, Array]:
        """Return each unit's loss on the rows of each class that it has, and those classes."""
        if self.numbers is None:
            return self.losses, self.y
        means, pairs = _means(self.numbers * n_classes + self.y, self.losses)
        return means, pairs % n_classes


def _means(keys: Array, values: Array) -> tuple[Array, Array]:
    """Return the mean of the values under each distinct key, and the keys."""
    if keys.max(initial=0) > 8 * len(keys):
        distinct, keys = np.unique(keys, return_inverse=True)
        return np.bincount(keys, values) / np.bincount(keys), distinct
    counts = np.bincount(keys)
    distinct = np.flatnonzero(counts)
    return np.bincount(keys, values)[distinct] / counts[distinct], distinct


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

    def collect(self, function: PerRow, per_row: int = 1) -> Array:
        """Return one value for each row."""
        return np.concatenate(list(self.map(function, per_row)), axis=-1)

    def column(self, function: PerRow, per_row: int = 1) -> Column:
        """Return one value for each row, beside the rows."""
        return self.collect(function, per_row)

    def reduce_units(self, losses: PerRow, summarise: Summary, per_row: int = 1) -> Any:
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
