"""A random draw of rows that is an i.i.d. sample of the law that groups and weights define.

A bound that sets rows against each other needs such a sample.
"""

from functools import partial

import numpy as np

from .._rows.columns import persisted, positions, rowwise
from .._rows.hashing import mix
from .._rows.table import Table
from .._rows.tables import target_table
from .._typing import Array, Column
from .fixed_model import Scope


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
