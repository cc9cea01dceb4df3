"""The calibration error, over bands of probability that are fixed in advance."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._rows.columns import summed
from .._rows.table import Table
from .._typing import Array, Column
from .claims import Claim
from .draws import Drawn, values_of
from .fixed_model import Scope
from .means import Mean

N_BANDS = 10
EDGES = np.linspace(0, 1, N_BANDS + 1)


def band_of(chances: Array) -> Array:
    """As in scikit-learn's ``calibration_curve``, an edge belongs to the band below it."""
    return np.searchsorted(EDGES[1:-1], chances)


@dataclass(frozen=True, eq=False, kw_only=True)
class Miscalibration(Drawn):
    """The largest mean of ±(outcome − chance), over a sign for each band of ``column``.

    The largest is one fixed choice of signs, so a ceiling pays for none. A floor pays for them all.
    """

    outcomes: Column  # 1 where what was given that chance came about, and else 0
    is_mirrored: bool = False

    def claim_on(self, table: Table, scope: Scope) -> Claim:
        (kl, charges), size = self.paid(scope), table.n_rows
        error, squares, _ = replace(self, weights=None)._totals(table)
        terms = {"mean": error / size, "mean_square": squares / size, "offset": 0.0}
        if self.is_mirrored:
            terms |= {"mean": -error / size, "offset": 1.0}
            charges = {**charges, "signs of the bands": N_BANDS * math.log(2)}
        return Claim.of("signed_mean", 1.0, size, kl, charges, **terms)

    def estimate(self, table: Table) -> float | None:
        error, _, weight = self._totals(table)
        return error / weight if weight else None

    def reflected(self) -> Mean:
        return replace(self, is_mirrored=True)

    def _totals(self, table: Table) -> tuple[float, float, float]:
        """Add up the sizes of the bands' residuals, the rows' squared ones, and the weights."""
        columns = (values_of(table, each) for each in (self.column, self.outcomes))
        residuals, squares, weight = summed(_sums, *columns, self.row_weights(table))
        return float(np.abs(residuals).sum()), float(squares), float(weight)


def _sums(chances: Array, outcomes: Array, weights: Array) -> tuple[Array, float, float]:
    residuals = outcomes - chances
    by_band = np.bincount(band_of(chances), weights * residuals, N_BANDS)
    return by_band, (weights * residuals**2).sum(), weights.sum()
