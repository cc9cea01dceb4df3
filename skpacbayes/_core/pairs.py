"""Means over pairs of rows: misranked pairs for ROC AUC, and the target's variance for R²."""

from dataclasses import dataclass

import numpy as np

from .._rows.columns import in_lots, n_lots, persisted, positions, rowwise, summed
from .._rows.table import Chunk, Table
from .._typing import Array, Column
from .claims import Claim, Inequality
from .deal import Dealer
from .fixed_model import Scope
from .means import Mean, histogram, tail_claim

_KNOT_ROWS = 16  # for each stretch of the scores, so that the stretches are about even
_LARGEST_TERM = 50  # times the pairs' mean. A higher ceiling would coarsen their histogram


@dataclass(frozen=True, eq=False)
class Misranked(Mean):
    """One minus the area under the ROC curve of the scores in ``column``. A tie counts a half."""

    position: int = 1  # of the class that should score high

    def claim(self, scope: Scope) -> Claim:
        share, size = self._share(scope.certified)
        if share is None:
            return Claim((), 1.0)
        part = Inequality.of(
            "pair_tail",
            n_samples=size,
            kl=scope.fixed.kl,
            charges={**scope.fixed.charges, **self.charges},
            n_errors=min(float(size), share * size * (1 + 1e-15)),
        )
        return Claim((part,), 1.0)

    def estimate(self, table: Table) -> float | None:
        return self._share(table)[0]

    def _share(self, table: Table) -> tuple[float | None, int]:
        """Return the share of the pairs, and the size of the rarer class."""
        if not table.n_rows:
            return None, 0
        table, position, size = table.with_column(self.column), self.position, n_lots(table.n_rows)
        own = rowwise(lambda y: y == position, table.target_column())
        counted = rowwise(
            lambda scores, own: _by_score(scores, own, ~own), table.column(_score), own
        )
        # Each stretch of the scores is ranked by itself, and the stretches are in order.
        sample = (
            np.sort(table.sample(_KNOT_ROWS * size).collect(_score)) if size > 1 else np.empty(0)
        )
        knots = sample[np.arange(1, size) * len(sample) // size]
        lots = rowwise(lambda rows: np.searchsorted(knots, rows[:, 0]), counted)
        halves = n_own = n_others = 0
        for within, more_own, more_others in summed(
            np.ndarray.tolist, in_lots(_pairs, size, lots, counted)
        ):
            halves += within + 2 * n_own * more_others
            n_own, n_others = n_own + more_own, n_others + more_others
        if not (n_own and n_others):
            return None, 0
        return halves / (2 * n_own * n_others), min(n_own, n_others)


def _score(rows: Chunk) -> Array:
    return rows.X[:, 0]


def _by_score(scores: Array, own: Array, others: Array) -> Array:
    """Return the distinct scores in order, beside the rows of the class and the others at each."""
    distinct, index = np.unique(scores, return_inverse=True)
    return np.column_stack([distinct, np.bincount(index, own), np.bincount(index, others)])


def _pairs(rows: Array) -> Array:
    """Return twice the number of misranked pairs, and the numbers of rows of each kind."""
    own, others = _by_score(*rows.T)[:, 1:].T.astype(np.int64)
    return np.array([[others @ (2 * np.cumsum(own) - own), own.sum(), others.sum()]])


class Shortfall(Mean):
    """A floor on the target's variance: a ceiling, less the mean shortfall of pairs from it.

    The exact tail's lower limit does not depend on the ceiling, and falls if a term is cut down
    to it. So the ceiling may be read off the rows. It is about no model, so the fold serves too.
    """

    def claim(self, scope: Scope) -> Claim:
        terms = _pair_terms(scope.every_row.target_column(), scope.fixed.dealer)
        total, n_pairs = summed(lambda each: (float(each.sum()), len(each)), terms)
        largest = summed(lambda each: float(each.max(initial=0)), terms, combine=max)
        ceiling = min(largest, _LARGEST_TERM * (total / n_pairs)) if n_pairs else 0.0
        if not ceiling > 1e-290:
            return Claim((), 1.0)
        counts = summed(
            lambda each: histogram(ceiling - np.minimum(each, ceiling), ceiling)[0], terms
        )
        return tail_claim(counts, ceiling, 0.0, scope.fixed.searches)


def _pair_terms(y: Column, dealer: Dealer) -> Column:
    """Deal the rows into lots, and those of each lot into pairs. Return (y − y′)²/2 for each."""
    size = n_lots(len(y))
    deal = dealer.deal("pairs", len(y), [len(y) // size] * (size - 1))

    def terms(y: Array, lots: Array) -> Array:
        y, half = deal.generator(0, int(lots.max(initial=0))).permutation(y), len(y) // 2
        return np.square(np.minimum(np.abs(y[:half] - y[half : 2 * half]), 1e140)) / 2

    lots = rowwise(lambda rows: deal.hands_of(rows) if len(rows) else rows, positions(y))
    return persisted(in_lots(terms, size, lots, y, lots))
