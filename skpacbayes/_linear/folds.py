"""An estimator's folds: the rows that each is dealt, and the columns that vary on it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.sides import Dealer, Side, dealt_sides, side_sizes, split_fold_size
from .._rows.dataset import Dataset, table_of
from .._rows.table import Table
from .._typing import Array, Matrix
from .fit_result import FitResult
from .settings import DEFAULT_PRIOR_FRACTION, Settings
from .solvers.columns import Columns
from .solvers.scaling import column_reach
from .trusted.gaussian import Gaussian

_FIRST_ROWS = 256  # they show that most columns vary, which spares a pass
_DENSE_ENTRIES, _SPARSE_BELOW = 2**23, 0.3  # a larger table may be sparse, if so few entries vary
_WORTH_DOUBLING = 0.02  # the share of new rows that must be expected to gain a column by it


def estimator_sides(data: Dataset, settings: Settings, dealer: Dealer) -> Iterator[Side]:
    """Yield the sides one by one, so that those that lose need not stay in memory."""
    n_units, fraction = data.table.n_units, settings.prior_fraction
    needs_fold = settings.bound == "tight" and (settings.split_prior or settings.standardize)
    if data.outside_fold is not None:
        return iter([_given_side(Side(data.table, data.outside_fold), fraction, needs_fold)])
    if needs_fold and settings.split_prior:
        return dealt_sides(data.table, side_sizes(n_units, fraction, crossed=True), dealer)
    if fraction != DEFAULT_PRIOR_FRACTION:
        raise ValueError(
            'prior_fraction would be ignored: it needs split_prior=True and bound="tight".'
        )
    n_fold = small_fold_size(n_units) if needs_fold else 0
    return dealt_sides(data.table, [n_units - n_fold], dealer)


def _given_side(side: Side, fraction: float, needs_fold: bool) -> Side:
    if needs_fold and not side.fold.n_rows:
        raise ValueError("prior_rows marks no row, but standardize and split_prior need a fold.")
    wanted = side.table.n_units - split_fold_size(side.table.n_units, fraction)
    # One of several sides may certify this much less, and a user may hand its fold back.
    agrees = 0 <= wanted - side.certified.n_units < 0.025 * wanted + 2
    if fraction != DEFAULT_PRIOR_FRACTION and not agrees:
        raise ValueError(
            "prior_fraction and prior_rows disagree on the fold's size. Set one of the two."
        )
    return side


def small_fold_size(n_units: int) -> int:
    """Return the number of units that are set aside to give centres and scales."""
    return min(max(20, int(min(n_units / 10, 4 * math.sqrt(n_units)))), n_units // 2)


def grown(side: Side, dealer: Dealer) -> Side:
    """Double a small fold, up to half of the units, while that promises to meet more categories.

    Only the fold so far decides, so the rows that are left are as fresh as before.
    """
    table = side.table
    for step in range(1, table.n_units):
        size, n_left = side.fold.n_units, table.n_units - side.fold.n_units
        more = min(size, table.n_units // 2 - size)
        # Good and Turing's estimate of how fast the share of rows with a new category falls.
        twice = np.sum(_departures(side.fold.take().X) == 2) if more >= 1 else 0
        if 2 * twice <= _WORTH_DOUBLING * side.fold.n_rows:
            break
        units = table.unit_values(np.array)
        places = np.unique(units[side.mask], return_inverse=True)[1]
        mask = side.mask.copy()
        mask[side.mask] = dealer.deal(f"larger fold {step}", n_left, [more]).hands()[places] > 0
        side = Side(table, mask)
    return side


def _departures(fold: Matrix) -> Array:
    """Count the rows in which each column leaves its median."""
    counts = np.zeros(fold.shape[1])
    full: Array | slice = slice(None)
    if sparse.issparse(fold):
        counts = np.bincount(fold.indices[fold.data != 0], minlength=fold.shape[1])
        fold = fold[:, (full := np.flatnonzero(2 * counts >= fold.shape[0]))].toarray()
    counts[full] = np.count_nonzero(fold != np.median(fold, axis=0), axis=0)
    return counts


class FoldColumns(NamedTuple):
    """A fit on those columns alone that vary on its fold.

    A scaler or an encoder that saw every row then changes nothing: the certified rows can only add
    a column that is constant on the fold, or a scale that the fit divides out again.
    """

    whole: Side
    kept: Array
    side: Side  # of those columns

    @classmethod
    def of(cls, side: Side, *, is_encoded: bool) -> "FoldColumns | None":
        """Return None if no column varies on the fold."""
        if not len(kept := np.flatnonzero(_varies(side.fold))):
            return None
        table = side.table
        if len(kept) == table.n_features and not is_encoded:
            return cls(side, kept, side)
        if not is_encoded:
            return cls(side, kept, replace(side, table=table.with_columns(kept)))
        # A ColumnTransformer picks its storage by all the rows, and solvers go by the storage.
        X = table.take().X[:, kept]
        sample = X[np.flatnonzero(~side.mask)[:_FIRST_ROWS]]
        is_large = table.n_rows * len(kept) > _DENSE_ENTRIES
        if is_large and _departures(sample).mean() < _SPARSE_BELOW * sample.shape[0]:
            X = sparse.csr_array(X, dtype=float)
        elif sparse.issparse(X):
            X = X.toarray()
        return cls(side, kept, replace(side, table=table_of(X, table.y, table.groups)))

    def widened(self, result: FitResult) -> FitResult:
        """Return the fit with every other column's weight fixed at 0."""
        size = self.whole.table.n_features
        if len(self.kept) == size:
            return replace(result, side=self.whole)
        columns = Columns(np.isin(np.arange(size), self.kept))

        def wide(narrow: Gaussian) -> Gaussian:
            factor = columns.widen(narrow.factor.swapaxes(1, -1)).swapaxes(1, -1)
            return Gaussian(columns.widen(narrow.mean), np.ascontiguousarray(factor))

        return replace(
            result,
            side=self.whole,
            coef=columns.widen(result.coef),
            coordinates=columns.widened_coordinates(result.coordinates),
            posterior=wide(result.posterior),
            priors=tuple(map(wide, result.priors)),
        )


def _varies(fold: Table) -> Array:
    first = fold.take(slice(0, 1)).X
    first = np.ravel(first.toarray() if sparse.issparse(first) else first).astype(float)
    varies = np.zeros(fold.n_features, dtype=bool)
    for rows in (fold.sample(_FIRST_ROWS), fold):
        unsure = np.flatnonzero(~varies)
        varies[unsure] = column_reach(rows, unsure, first[unsure])[0] > 0
    return varies
