"""Means that are made from others: a weighted one, and the difference of two models' losses."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np

from .._rows.columns import rowwise
from .._rows.table import Table, UnitLosses
from .._typing import Array, Column
from .claims import Claim
from .draws import Drawn
from .fixed_model import Scope
from .means import (
    N_LEVELS,
    Mean,
    centred_claim,
    centred_histogram,
    centred_terms,
    masses_around,
    occupied,
)

T = TypeVar("T")
# From each model's losses, NaN where a unit does not count for it, to a difference in [−K, K].
Contrast: TypeAlias = Callable[[Array, Array], Array]


@dataclass(frozen=True, eq=False, kw_only=True)
class Weighted(Mean):
    """E[wℓ] / E[w] over the rows that count. A row's weight is divided by the size of its group."""

    weights: Column  # as shares of the largest that a row may have

    def claim(self, scope: Scope) -> Claim:
        rows = self._rows(scope.certified, self.column)
        if rows is None or (centre := self._mean(rows)) is None:
            return Claim((), self.ceiling)
        masses, rests = _reduce(rows, partial(_histograms, centre, self.ceiling))
        terms = centred_terms(masses, centre, self.ceiling) | occupied(rests, "rest_")
        return Claim.of("weighted_tail", self.ceiling, masses.sum(), *self.paid(scope), **terms)

    def estimate(self, table: Table) -> float | None:
        rows = self._rows(table, self.shown)
        return None if rows is None else self._mean(rows)

    def _rows(self, table: Table, column: Column) -> Table | None:
        """Return the rows with their weights as the feature, and their losses as the target."""
        if not table.n_rows:
            return None
        return table.with_target(self.losses(table, column)).with_column(self.weights)

    def _mean(self, rows: Table) -> float | None:
        # Both are added in the same order, so that a rate of 1 stays 1.
        total, weight = _reduce(rows, lambda each, losses: ((each * losses).sum(), each.sum()))
        return min(self.ceiling, float(total / weight)) if weight else None


def with_weights(mean: Mean, weights: Column) -> Mean:
    if isinstance(mean, Drawn):
        return replace(mean, weights=weights)
    return Weighted(**vars(mean), weights=weights)


def _reduce(rows: Table, summarise: Callable[[Array, Array], T]) -> T:
    """Add up summaries of the weight and the weighted mean loss of each unit that has a weight."""

    def of_units(units: UnitLosses) -> T:
        each = np.where(np.isnan(units.y), 0.0, units.losses)
        weights, totals = _unit_means(units, each, each * np.nan_to_num(units.y))
        return summarise(weights[weights > 0], totals[weights > 0] / weights[weights > 0])

    result: T = rows.reduce_units(lambda chunk: chunk.X[:, 0], of_units)
    return result


def _histograms(centre: float, ceiling: float, weights: Array, losses: Array) -> tuple[Array, ...]:
    """Count each unit's mass at an end of the range, and the rest of its weight."""
    masses = weights * masses_around(losses, centre, ceiling)
    rests = np.floor(N_LEVELS * np.sqrt(weights - np.abs(masses))).astype(np.intp)
    return centred_histogram(masses), np.bincount(rests, minlength=N_LEVELS + 1)


def difference(
    name: str, own: Mean, other: Mean, y: Column, contrast: Contrast = np.subtract
) -> Mean:
    """Return the mean of K + a contrast of each row's two losses, which lie in [0, K]."""
    ceiling, best, theirs = own.ceiling, own.at_best, rowwise(other.loss, other.column, y)

    def shifted(column: Column) -> Column:
        return rowwise(partial(_shifted, contrast, ceiling), rowwise(own.loss, column, y), theirs)

    return Mean(
        name,
        shifted(own.column),
        ceiling=2 * ceiling,
        charges=own.charges,
        observed=shifted(own.shown),
        centre=ceiling,
        at_best=best and (lambda: difference(name, best(), other, y, contrast)),
    )


def _shifted(contrast: Contrast, ceiling: float, own: Array, other: Array) -> Array:
    # NumPy's square of a cap can be one float above Python's, which is the ceiling.
    return np.maximum(ceiling + contrast(own.astype(float), other.astype(float)), 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupContrast(Mean):
    """`difference`, for a contrast of two rates that are each taken within a group first."""

    own: Mean
    other: Mean
    contrast: Contrast
    ceiling: float = 2.0

    def claim(self, scope: Scope) -> Claim:
        rows, contrast = scope.certified, self.contrast
        if not rows.n_rows:
            return Claim((), 2.0)

        def summarise(units: UnitLosses) -> Array:
            rates = (_within(each, units) for each in (units.losses, units.y))
            return centred_histogram(masses_around(1 + contrast(*rates), 1.0, 2.0))

        own = rowwise(self.own.loss, self.own.column, scope.table.target_column())
        table = rows.with_target(self.other.losses(rows, self.other.column)).with_column(own)
        counts = table.reduce_units(lambda chunk: chunk.X[:, 0], summarise)
        return centred_claim(counts, 1.0, 2.0, *self.own.paid(scope))


def _within(losses: Array, units: UnitLosses) -> Array:
    """Return each group's mean loss on its rows that count, or NaN if it has none."""
    totals, counts = _unit_means(units, np.nan_to_num(losses), 1.0 * ~np.isnan(losses))
    return totals / np.where(counts > 0, counts, np.nan)


def _unit_means(units: UnitLosses, *columns: Array) -> list[Array]:
    return [UnitLosses(values, units.y, units.numbers).overall() for values in columns]
