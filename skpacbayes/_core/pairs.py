"""Means over pairs of rows: those that rank scores, and the target's variance for R²."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._rows.columns import in_lots, n_lots, persisted, positions, rowwise, summed
from .._rows.table import Table
from .._typing import Array, Column
from .claims import Claim
from .draws import Drawn, drawn, values_of
from .fixed_model import Scope
from .means import Mean, centred_claim, centred_histogram, fine_levels, histogram, tail_claim
from .sides import Dealer

_KNOT_ROWS = 16  # for each stretch of the scores, so that the stretches are about even
_N_STEPS = 512  # thresholds behind average precision, which then loses under 0.001 to its steps
_BLOCK_ROWS = 2  # of the rarer class: fewer leave more noise in a block, and more leave few blocks
_ROWS_PER_DEPTH = 8  # see `_own_blocks`. Checked on binormal scores, at areas of 0.7 to 0.99
_LARGEST_TERM = 50  # times the pairs' mean. A higher ceiling would coarsen their histogram


@dataclass(frozen=True, eq=False, kw_only=True)
class Ranked(Drawn):
    """A loss of the order of the scores in ``column``."""

    position: int  # of the class that should score high

    def is_own(self, table: Table) -> Column:
        return rowwise(partial(np.equal, self.position), table.target_column())

    def _share(self, table: Table, totals: Callable[[Array, Array], list[float]]) -> float | None:
        """Return a loss over a weight, each added up over the distinct scores.

        ``totals`` takes the weights of the class and the others at each, and at or above each.
        The scores are cut into stretches that are small enough to be ranked by themselves.
        """
        size, scores = n_lots(table.n_rows), values_of(table, self.column)
        knots = _quantiles(table.with_column(self.column), size)[1:] if size > 1 else np.empty(0)
        columns = scores, self.is_own(table), self.row_weights(table)
        counted = rowwise(lambda each, own, w: _by_score(each, w * own, w * ~own), *columns)
        lots = rowwise(lambda rows: np.searchsorted(knots, rows[:, 0]), counted)

        def by_lot(rows: Array, lots: Array) -> Array:
            return np.column_stack([np.bincount(lots, each, size) for each in rows.T[1:]])

        def of_lot(rows: Array, lots: Array) -> Array:
            counts = _by_score(*rows.T)[::-1, 1:]
            counts = counts[counts.any(axis=1)]  # a row may weigh nothing
            higher = sizes[lots.max(initial=0) + 1 :].sum(axis=0)
            return np.array([totals(counts, higher + np.cumsum(counts, axis=0))])

        sizes = summed(by_lot, counted, lots)
        loss, weight = summed(partial(np.sum, axis=0), in_lots(of_lot, size, lots, counted, lots))
        return float(loss / weight) if weight else None


class Misranked(Ranked):
    """One minus the area under the ROC curve. A tie counts a half.

    Given the labels, blocks that share no row are independent, and each has that mean.
    """

    def claim_on(self, table: Table, scope: Scope) -> Claim:
        columns = self.is_own(table), values_of(table, self.column)
        losses = _dealt(_own_blocks, scope.fixed.dealer, "blocks", *columns)
        counts = summed(lambda each: histogram(each, 1.0)[0], losses)
        return tail_claim(counts, 1.0, *self.paid(scope))

    def reflected(self) -> Mean:
        return replace(self, column=rowwise(np.negative, self.column))

    def estimate(self, table: Table) -> float | None:
        def pairs(counts: Array, reached: Array) -> list[float]:
            (own, others), higher = counts.T, reached - counts / 2
            return [wrong := own @ higher[:, 1], wrong + others @ higher[:, 0]]

        return self._share(table, pairs)


class Imprecision(Ranked):
    """One minus the average precision."""

    def claim_on(self, table: Table, scope: Scope) -> Claim:
        positives = table.with_column(self.column).where(own := self.is_own(table))
        if not positives.n_rows:
            return Claim((), 1.0)
        # The bound holds at all thresholds together, so these may be read off the rows.
        knots = np.unique(_quantiles(positives, _N_STEPS))
        counts = summed(partial(_steps, knots), values_of(table, self.column), own).tolist()
        names = "above_counts", "tied_counts", "alarm_counts"
        terms = dict(zip(names, map(tuple, counts), strict=True))
        return Claim.of("precision_steps", 1.0, positives.n_rows, *self.paid(scope), **terms)

    def estimate(self, table: Table) -> float | None:
        def alarms(counts: Array, reached: Array) -> list[float]:
            return [counts[:, 0] @ (reached[:, 1] / reached.sum(axis=1)), counts[:, 0].sum()]

        return self._share(table, alarms)


def _quantiles(scores: Table, size: int) -> Array:
    sample = np.sort(scores.sample(_KNOT_ROWS * size).collect(lambda rows: rows.X[:, 0]))
    return sample[np.arange(size) * len(sample) // size]


def _steps(knots: Array, scores: Array, own: Array) -> Array:
    """Count rows from the top knot down: the class's above each, the class's at it, the others."""
    steps = np.searchsorted(knots, scores, "right")
    tied = (steps > 0) & (scores == knots[steps - 1])
    kinds = own & ~tied, own & tied, ~own
    return np.array([np.bincount(steps[each], minlength=len(knots) + 1)[::-1] for each in kinds])


@dataclass(frozen=True, eq=False, kw_only=True)
class MisrankedMore(Ranked):
    """One plus the share of pairs that ``column`` ranks wrongly, less that of ``other``."""

    other: Column

    def claim_on(self, table: Table, scope: Scope) -> Claim:
        scores = (values_of(table, each) for each in (self.column, self.other))
        losses = _dealt(_blocks, scope.fixed.dealer, "blocks", self.is_own(table), *scores)
        return centred_claim(summed(centred_histogram, losses), 1.0, 2.0, *self.paid(scope))

    def reflected(self) -> Mean:
        return replace(self, column=self.other, other=self.column)


def _blocks(own: Array, scores: Array, others: Array) -> Array:
    """Return the first scores' loss on each block, less the second's."""
    return np.subtract(*(_block_losses(own, each, _BLOCK_ROWS) for each in (scores, others)))


def _own_blocks(own: Array, scores: Array) -> Array:
    """Deeper blocks hold more of the pairs, and are fewer. The sizes give the best depth."""
    few, many = sorted([int(own.sum()), int((~own).sum())])
    depth = int(math.sqrt(few**1.5 / max(many, 1) / _ROWS_PER_DEPTH))
    return _block_losses(own, scores, max(1, depth))


def _block_losses(own: Array, scores: Array, depth: int) -> Array:
    """Cut shuffled rows into blocks, with ``depth`` of the rarer class. Return each one's loss."""
    rare, sign = (own, 1) if 2 * own.sum() <= len(own) else (~own, -1)
    if not (depth := min(depth, int(rare.sum()))):
        return np.empty(0)
    size, many = int(rare.sum()) // depth, scores[~rare]
    blocks = np.arange(len(many)) % size
    rows = scores[rare][: depth * size].reshape(depth, size)
    signs = (1 * (few[blocks] > many) - (few[blocks] < many) for few in rows)
    leads = sum(np.bincount(blocks, each) for each in signs)
    n_pairs = depth * np.bincount(blocks)
    losses: Array = (n_pairs - sign * leads) / (2 * n_pairs)
    return losses


def _by_score(scores: Array, own: Array, others: Array) -> Array:
    """Return the distinct scores in order, beside the rows of the class and the others at each."""
    distinct, index = np.unique(scores, return_inverse=True)
    return np.column_stack([distinct, np.bincount(index, own), np.bincount(index, others)])


class Shortfall(Drawn):
    """A floor on the target's variance: a ceiling, less the mean shortfall of pairs from it.

    The exact tail's lower limit does not depend on the ceiling, and falls if a term is cut down
    to it. So the ceiling may be read off the rows. It is about no model, so the fold serves too.
    """

    def bound(self, scope: Scope) -> Claim:
        claim = self.claim(scope)
        if scope.clean is None or not claim.parts:
            return claim
        return claim.or_clean(self.claim(scope.clean, claim.ceiling))

    def claim(self, scope: Scope, ceiling: float | None = None) -> Claim:
        y = drawn(scope, with_fold=True).target_column()
        terms = _dealt(_pair_terms, scope.fixed.dealer, "pairs", y)
        if ceiling is None:
            total, n_pairs = summed(lambda each: (float(each.sum()), len(each)), terms)
            largest = summed(lambda each: float(each.max(initial=0)), terms, combine=max)
            ceiling = min(largest, _LARGEST_TERM * (total / n_pairs)) if n_pairs else 0.0
        if not ceiling > 1e-290:
            return Claim((), 1.0)
        # The grid is finest at the ceiling's own shortfall, that of the many small terms.
        n = fine_levels(scope)
        counts = summed(lambda each: centred_histogram(-np.minimum(each / ceiling, 1), n), terms)
        return centred_claim(counts, ceiling, ceiling, 0.0, scope.fixed.searches)


def _pair_terms(y: Array) -> Array:
    """Cut shuffled rows into pairs. Return (y − y′)²/2 for each."""
    half = len(y) // 2
    return np.square(np.minimum(np.abs(y[:half] - y[half : 2 * half]), 1e140)) / 2


def _dealt(
    function: Callable[..., Array], dealer: Dealer, purpose: str, *columns: Column
) -> Column:
    """Deal the rows into lots, shuffle each, and join what a function makes of their columns."""
    n_rows = len(columns[0])
    size = n_lots(n_rows)
    deal = dealer.deal(purpose, n_rows, [n_rows // size] * (size - 1))

    def shuffled(lots: Array, *each: Array) -> Array:
        order = deal.generator(0, int(lots.max(initial=0))).permutation(len(lots))
        return function(*(values[order] for values in each))

    lots = rowwise(lambda rows: deal.hands_of(rows) if len(rows) else rows, positions(columns[0]))
    return persisted(in_lots(shuffled, size, lots, lots, *columns))
