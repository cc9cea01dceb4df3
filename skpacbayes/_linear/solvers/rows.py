"""A table in a prior's coordinates, for solvers that pass over it many times.

A function that is given to a pass may run where the rows lie, so it must hold no table.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from ..._rows.passes import add, can_copy, map_blocks
from ..._rows.table import Chunk, Table
from ..._typing import Array
from ..trusted.blocks import Block, Coordinates, kept, to_block

T = TypeVar("T")

_SMALL = 2**20  # entries that are quicker to convert once than block by block
_FEW_PASSES = 5  # about what a copy costs, in what a pass gains by it
_SIGNS_SEED = 0x9E3779B97F4A7C15  # not a common one, which would be correlated with a user's data


class Batch(NamedTuple):
    """A `Chunk`, ready for products."""

    block: Block
    y: Array  # labels, or the target in the prior's coordinates
    weight: Array
    certified: Array
    start: int

    @classmethod
    def of(cls, chunk: Chunk, coordinates: Coordinates) -> "Batch":
        y = coordinates.target(chunk.y) if chunk.y.dtype.kind == "f" else chunk.y
        return cls(to_block(chunk.X, coordinates), y, chunk.weight, chunk.certified, chunk.start)

    def take(self, index: Array | slice) -> "Batch":
        start = self.start + (index.start if isinstance(index, slice) else 0)
        y, weight, certified = (values[index] for values in (self.y, self.weight, self.certified))
        return Batch(self.block.take(index), y, weight, certified, start)


@dataclass(frozen=True, eq=False)
class Weighting:
    """Each row's weight in a loss, on top of the one that makes every unit count equally."""

    factor: float = 1.0
    by_class: Array | None = None
    on_fold: float = 1.0

    def __call__(self, batch: Batch | Chunk) -> Array:
        weight = self.factor * batch.weight
        if self.by_class is not None:
            weight *= self.by_class[batch.y]
        return weight if self.on_fold == 1 else np.where(batch.certified, 1, self.on_fold) * weight

    def times(self, factor: float) -> "Weighting":
        return replace(self, factor=self.factor * factor)


class Rows:
    """The converted rows. Large dense data is converted block by block, and never held twice."""

    def __init__(self, table: Table, coordinates: Coordinates) -> None:
        self.table, self.coordinates = table, coordinates
        self.n_rows, self.n_units, self.width = table.n_rows, table.n_units, coordinates.width
        self._n_passes = 0

    @property
    def is_kept(self) -> bool:
        """Whether passes use one converted copy. A large one pays only after some passes."""
        table, entries = self.table, self.n_rows * self.width
        if not table.may_be_copied:
            return False
        pays = entries <= _SMALL or self._n_passes > _FEW_PASSES
        return table.is_sparse or (can_copy(entries) and pays)

    @cached_property
    def whole(self) -> Batch:
        """All the rows in one batch. Unless they are kept anyway, take a `sample` first."""
        batch = Batch.of(self.table.take(), self.coordinates)
        return batch._replace(block=kept(batch.block))

    def sample(self, size: int) -> "Rows":
        return self if self.n_rows <= size else Rows(self.table.sample(size), self.coordinates)

    def total(
        self, function: Callable[[Batch], T], combine: Callable[[T, T], T] = add, per_row: int = 1
    ) -> T:
        """Combine the small results of all the batches. By default they are added up."""
        self._n_passes += 1
        if not self.is_kept:
            convert = partial(Batch.of, coordinates=self.coordinates)
            return self.table.reduce(lambda chunk: function(convert(chunk)), combine, per_row)
        whole, parts = self.whole, self.table.parts(per_row)
        if len(parts) == 1:
            return function(whole)
        return reduce(combine, map_blocks(lambda part: function(whole.take(part)), parts))

    def residuals(self, weights: Array) -> Array:
        """Return a regressor's error on each row. Take a `sample` first."""
        return self.total(lambda batch: batch.block.scores(weights)[0] - batch.y, np.append)


def random_signs(key: int, size: int) -> Array:
    """Return signs that are the same whenever the key is."""
    return np.random.default_rng([_SIGNS_SEED, key]).choice([-1, 1], size)


def class_totals(table: Table, weighting: Weighting, n_scores: int) -> Array:
    """Return the total weight of each class's rows."""
    n_classes = max(2, n_scores)
    return table.targets().reduce(lambda chunk: np.bincount(chunk.y, weighting(chunk), n_classes))


def risk_shares(certified: Table, class_weight: Array | None) -> Weighting:
    """Return the weighting that sums to 1 over the certified rows, and is 0 on the fold."""
    weighting, total = Weighting(by_class=class_weight, on_fold=0), float(certified.n_units)
    if class_weight is not None:
        total = float(class_totals(certified, weighting, len(class_weight)).sum())
    return weighting.times(1 / total) if total else risk_shares(certified, None)


def weighted_rows(rows: Rows, weighting: Weighting, size: int) -> Batch:
    """Return about ``size`` rows, less those that carry no weight, with weights that sum to 1."""
    batch = rows.sample(size).whole
    weight = weighting(batch)
    if not weight.any():
        weight = batch.weight
    elif not weight.all():
        batch, weight = batch.take(np.flatnonzero(weight)), weight[weight > 0]
    return batch._replace(weight=weight / weight.sum())
