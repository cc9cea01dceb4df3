"""Solving on the columns that are in use. Hashed text leaves nearly all of a million empty."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._core.sides import Side
from ..._rows.table import Table
from ..._typing import Array
from ..trusted.blocks import Coordinates
from ..trusted.candidates import Candidate, LatticePoint, Posterior
from ..trusted.gaussian import Gaussian, GaussianFamily
from ..trusted.prior import FitAtRung, FromFold, Prior

_LEAST_COLUMNS = 501  # with fewer, solvers would use full matrices, which cannot be widened again
_PROBE_ROWS = 2000  # they often use most of the columns, which spares a pass


@dataclass(frozen=True, eq=False)
class Columns:
    """Some of a table's columns, outside which a fit has nothing to learn."""

    kept: Array  # a mask over the features

    @classmethod
    def in_use(cls, table: Table) -> "Columns | None":
        """Return the columns with an entry, or None if leaving out the others saves little."""
        if not (table.is_sparse and table.may_be_copied) or table.n_features < 2 * _LEAST_COLUMNS:
            return None
        kept = np.zeros(table.n_features, dtype=bool)
        kept[:_LEAST_COLUMNS] = True
        for rows in (table.sample(_PROBE_ROWS), table):
            kept[rows.take().X.indices] = True
            if 2 * np.count_nonzero(kept) > len(kept):
                return None
        return cls(kept)

    def narrow(self, values: Array) -> Array:
        return values[..., self._among(values.shape[-1] - len(self.kept))]

    def widen(self, values: Array, fill: Array | float = 0.0) -> Array:
        """Return features or weights, along the last axis, with ``fill`` in the other columns."""
        kept = self._among(values.shape[-1] - np.count_nonzero(self.kept))
        wide = np.empty((*values.shape[:-1], len(kept)))
        wide[...] = fill
        wide[..., np.flatnonzero(kept)] = values
        return wide

    def widened_coordinates(self, narrow: Coordinates) -> Coordinates:
        return replace(narrow, centre=self.widen(narrow.centre), scale=self.widen(narrow.scale, 1))

    def widened_prior(self, learnt: FromFold, variance: float, *, standardize: bool) -> FromFold:
        """Return a prior for all the columns, from one for these."""
        family, fit = learnt.family, learnt.fit
        unseen = ~self.kept & standardize
        unseen[np.flatnonzero(self.kept)[learnt.unseen]] = True
        return learnt._replace(
            coordinates=self.widened_coordinates(learnt.coordinates),
            family=GaussianFamily(self.widen(family.mean), self.widen(family.shape, variance**0.5)),
            unseen=np.flatnonzero(unseen),
            fit=fit and _then(fit, self.widen),
        )

    def narrowed_prior(self, prior: Prior) -> Prior:
        """Return a stand-in for a prior, for solvers. The core certifies against the real one."""
        side, coordinates, family = prior.side, prior.coordinates, prior.family
        centre, scale = coordinates.centre[self.kept], coordinates.scale[self.kept]
        unseen = np.zeros(len(self.kept), dtype=bool)
        unseen[prior.unseen] = True
        return replace(
            prior,
            side=Side(side.table.with_columns(np.flatnonzero(self.kept)), side.mask, side.n_sides),
            coordinates=replace(coordinates, centre=centre, scale=scale),
            family=GaussianFamily(self.narrow(family.mean), self.narrow(family.shape)),
            unseen=np.flatnonzero(unseen[self.kept]),
            _fit=prior._fit and _then(prior._fit, self.narrow),
            _fits={},
        )

    def widened(self, candidate: Candidate, narrow: Prior, prior: Prior) -> Candidate:
        if isinstance(candidate, LatticePoint):
            return candidate._replace(k=self.widen(candidate.k))
        if isinstance(candidate, Posterior):
            return self.widened_posterior(candidate, narrow, prior)
        return candidate

    def widened_posterior(self, posterior: Posterior, narrow: Prior, prior: Prior) -> Posterior:
        """Return the posterior that equals the prior on the other columns, which so cost no KL."""
        best = narrow.family.divergence(Gaussian(posterior.mean, posterior.factor)).best_variance
        variance = prior.variances.value(round(prior.variances.position(best)))
        factor = self.widen(posterior.factor, variance**0.5 * prior.family.shape)
        return posterior._replace(mean=self.widen(posterior.mean), factor=factor)

    def _among(self, n_intercepts: int) -> Array:
        return np.append(self.kept, np.ones(n_intercepts, dtype=bool))


def _then(fit: FitAtRung, convert: Callable[[Array], Array]) -> FitAtRung:
    def converted(rung: int, balanced: bool) -> tuple[Array, float]:
        weights, largest = fit(rung, balanced)
        return convert(weights), largest

    return converted
