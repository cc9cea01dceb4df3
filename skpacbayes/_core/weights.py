"""Weighted means, E[wℓ] / E[w], for weights that never exceed a declared one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from .._rows.table import Table, UnitLosses
from .._typing import Array, Column
from .claims import Claim
from .draws import Drawn
from .fixed_model import Scope
from .means import N_LEVELS, Mean, centred_histogram, centred_terms, masses_around, occupied

T = TypeVar("T")


@dataclass(frozen=True, eq=False, kw_only=True)
class Weighted(Mean):
    """A mean over the rows that count. A row's weight is divided by the size of its group."""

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
        weights, totals = (
            UnitLosses(values, units.y, units.numbers).overall()
            for values in (each, each * np.nan_to_num(units.y))
        )
        return summarise(weights[weights > 0], totals[weights > 0] / weights[weights > 0])

    result: T = rows.reduce_units(lambda chunk: chunk.X[:, 0], of_units)
    return result


def _histograms(centre: float, ceiling: float, weights: Array, losses: Array) -> tuple[Array, ...]:
    """Count each unit's mass at an end of the range, and the rest of its weight."""
    masses = weights * masses_around(losses, centre, ceiling)
    rests = np.floor(N_LEVELS * np.sqrt(weights - np.abs(masses))).astype(np.intp)
    return centred_histogram(masses), np.bincount(rests, minlength=N_LEVELS + 1)
