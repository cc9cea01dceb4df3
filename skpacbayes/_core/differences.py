"""Means that set two models' losses on the same unit against each other."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from .._rows.columns import rowwise
from .._rows.table import UnitLosses
from .._typing import Array, Column
from .claims import Claim
from .fixed_model import Scope
from .means import Mean, centred_claim, centred_histogram, masses_around

# From each model's losses, NaN where a unit does not count for it, to a difference in [−K, K].
Contrast: TypeAlias = Callable[[Array, Array], Array]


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
    totals, counts = (
        UnitLosses(values, units.y, units.numbers).overall()
        for values in (np.nan_to_num(losses), 1.0 * ~np.isnan(losses))
    )
    return totals / np.where(counts > 0, counts, np.nan)
