"""The calibration error, over bands of probability that are fixed in advance."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._rows.columns import summed
from .._rows.table import Table
from .._typing import Array, Column
from .claims import Claim, Inequality
from .draws import drawn
from .fixed_model import Scope
from .means import Mean
from .pairs import OverPairs, values_of

N_BANDS = 10
EDGES = np.linspace(0, 1, N_BANDS + 1)


def band_of(chances: Array) -> Array:
    """As in scikit-learn's ``calibration_curve``, an edge belongs to the band below it."""
    return np.searchsorted(EDGES[1:-1], chances)


@dataclass(frozen=True, eq=False, kw_only=True)
class Miscalibration(OverPairs):
    """The largest mean of ±(outcome − chance), over a sign for each band of ``column``.

    The largest is one fixed choice of signs, so a ceiling pays for none. A floor pays for them all.
    """

    outcomes: Column  # 1 where what was given that chance came about, and else 0
    is_mirrored: bool = False

    def claim(self, scope: Scope) -> Claim:
        table, fixed = drawn(scope), scope.fixed
        if (moments := replace(self, weights=None)._moments(table)) is None:
            return Claim((), 1.0)
        signs = {"signs of the bands": N_BANDS * math.log(2)} if self.is_mirrored else {}
        part = Inequality.of(
            "signed_mean",
            n_samples=table.n_rows,
            kl=fixed.kl,
            charges={**fixed.charges, **self.charges, **signs},
            mean=-moments[0] if self.is_mirrored else moments[0],
            mean_square=moments[1],
            offset=float(self.is_mirrored),
        )
        return Claim((part,), 1.0)

    def estimate(self, table: Table) -> float | None:
        moments = self._moments(table)
        return None if moments is None else moments[0]

    def mirrored(self) -> Mean:
        return replace(self, name=f"{self.name}, from below", is_mirrored=True)

    def _moments(self, table: Table) -> tuple[float, float] | None:
        """Return the calibration error of some rows, and their mean squared residual."""
        if not table.n_rows:
            return None
        columns = (values_of(table, each) for each in (self.column, self.outcomes))
        residuals, squares, total = summed(_sums, *columns, self.row_weights(table))
        return (float(np.abs(residuals).sum() / total), float(squares / total)) if total else None


def _sums(chances: Array, outcomes: Array, weights: Array) -> tuple[Array, float, float]:
    residuals = outcomes - chances
    by_band = np.bincount(band_of(chances), weights * residuals, N_BANDS)
    return by_band, (weights * residuals**2).sum(), weights.sum()
