"""Means that are no sum over rows, and need an i.i.d. sample of rows under groups or weights."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._rows.columns import persisted, positions, rowwise
from .._rows.dataset import target_table
from .._rows.hashing import mix
from .._rows.table import Table
from .._typing import Array, Column
from .claims import Claim
from .fixed_model import Scope
from .means import Mean


@dataclass(frozen=True, eq=False)
class Drawn(Mean):
    """Its bound rests on the rows that are `drawn`, and its estimate on them all."""

    weights: Column | None = None

    def claim(self, scope: Scope) -> Claim:
        table = drawn(scope)
        return self.claim_on(table, scope) if table.n_rows else Claim((), self.ceiling)

    def claim_on(self, table: Table, scope: Scope) -> Claim:
        raise NotImplementedError

    def row_weights(self, table: Table) -> Column:
        """Return each row's weight, over the size of its group."""
        if self.weights is None:
            return table.with_column(self.column).column(lambda rows: rows.weight)
        return table.with_column(self.weights).column(lambda rows: rows.weight * rows.X[:, 0])


def values_of(table: Table, column: Column) -> Column:
    """Return a column's values on some of the rows."""
    return table.with_column(column).column(lambda rows: rows.X[:, 0])


def drawn(scope: Scope, *, with_fold: bool = False) -> Table:
    """Take one row of each group, and keep it with a chance in proportion to its weight."""
    fixed, groups = scope.fixed, scope.table.groups
    if groups is None and fixed.data.weights is None:
        return scope.every_row if with_fold else scope.certified
    y = scope.table.target_column()

    def keys(purpose: str) -> Column:
        seed = np.uint64(fixed.dealer.deal(purpose, len(y), ()).seed % 2**64)
        return rowwise(partial(_keys, seed), positions(y))

    mask = rowwise(np.ones_like, fixed.certified) if with_fold else fixed.certified
    if (counted := scope.counted) is not None:
        mask = mask & counted
    if groups is not None:
        mask = groups.one_of_each(mask, keys("one of each group"))
    if fixed.data.weights is not None:
        mask = mask & rowwise(_is_kept, keys("kept by weight"), fixed.data.weights)
    return target_table(y).where(persisted(mask))


def _keys(seed: np.uint64, rows: Array) -> Array:
    """Return distinct random integers, which do not depend on how the rows are chunked."""
    return mix(mix(rows.astype(np.uint64)) + seed).view(np.int64)


def _is_kept(keys: Array, weights: Array) -> Array:
    return (keys % 2**53) / 2**53 < weights
