"""The median of a loss, which an order statistic bounds with no cap."""

from dataclasses import dataclass, replace

import numpy as np

from .._rows.columns import summed
from .._rows.table import Table
from .._typing import Array
from .claims import Claim
from .draws import Drawn, values_of
from .fixed_model import Scope
from .means import N_LEVELS, Mean, occupied

_REACH = 16  # times the median. A longer grid would be coarser there
_SAMPLE = 1001  # rows that place the grid


@dataclass(frozen=True, eq=False)
class Median(Drawn):
    """The median of ``column``. Its mirror image is minus that, under a ceiling of 0.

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
