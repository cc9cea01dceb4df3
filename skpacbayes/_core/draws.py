"""Means that are no sum over rows, such as the median.

Under groups or weights, their bounds need an i.i.d. sample of the rows.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._rows.columns import persisted, positions, rowwise, summed
from .._rows.dataset import target_table
from .._rows.hashing import mix
from .._rows.table import Table
from .._typing import Array, Column
from .claims import Claim
from .fixed_model import Scope
from .means import N_LEVELS, Mean, occupied

_REACH = 16  # times the median, for its grid. A longer one would be coarser there
_SAMPLE = 1001  # rows that place that grid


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
        columns = keys("kept by weight"), fixed.data.weights
        mask = mask & rowwise(lambda key, weight: (key % 2**53) / 2**53 < weight, *columns)
    return target_table(y).where(persisted(mask))


def _keys(seed: np.uint64, rows: Array) -> Array:
    """Return distinct random integers, which do not depend on how the rows are chunked."""
    return mix(mix(rows.astype(np.uint64)) + seed).view(np.int64)


@dataclass(frozen=True, eq=False)
class Median(Drawn):
    """The median of ``column``, with no cap. Its mirror image is minus that, under a ceiling of 0.

    Rounding only moves the order statistic outwards, so the grid may be read off the rows.
    """

    sign: int = 1

    def claim_on(self, table: Table, scope: Scope) -> Claim:
        losses = values_of(table, self.column)
        middle = float(np.median(table.with_column(self.column).sample(_SAMPLE).take().X))
        largest = float(summed(lambda each: each.max(initial=0), losses, combine=max))
        top, sign = min(_REACH * middle or largest or 1.0, 1e300), self.sign

        def count(each: Array) -> Array:
            levels = N_LEVELS * np.sqrt(np.minimum(each, 2 * top) / top) * (1 + sign * 1e-15)
            levels = np.ceil(levels) if sign > 0 else np.minimum(np.floor(levels), N_LEVELS)
            return np.bincount(levels[levels <= N_LEVELS].astype(np.intp), minlength=N_LEVELS + 1)

        terms = {"scale": sign * top, "n_levels": N_LEVELS} | occupied(summed(count, losses))
        return Claim.of("order_statistic", self.ceiling, table.n_rows, *self.paid(scope), **terms)

    def estimate(self, table: Table) -> float | None:
        given = self.column if self.weights is None else self.weights
        rows = table.with_target(values_of(table, self.column)).with_column(given)
        sample = rows.shown_sample().take()
        losses, weights = sample.y, sample.weight * (1 if self.weights is None else sample.X[:, 0])
        order = np.argsort(losses)
        if not (reached := np.cumsum(weights[order]))[-1]:
            return None
        # Where exactly half of the weight lies on each side, it is midway.
        middle = np.searchsorted(reached, reached[-1] * np.array([0.5 - 1e-12, 0.5 + 1e-12]))
        return float(losses[order[middle]].mean())

    def reflected(self) -> Mean:
        return replace(self, ceiling=0.0, sign=-1)
