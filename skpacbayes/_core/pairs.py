"""Means over pairs of rows: those that rank scores, and the target's variance for R²."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._rows.columns import in_lots, n_lots, persisted, positions, rowwise, summed
from .._rows.table import Chunk, Table
from .._typing import Array, Column
from .claims import Claim, Inequality
from .deal import Dealer
from .draws import drawn
from .fixed_model import Scope
from .means import Mean, centred_claim, centred_histogram, fine_levels, histogram, tail_claim

_KNOT_ROWS = 16  # for each stretch of the scores, so that the stretches are about even
_N_STEPS = 512  # thresholds behind average precision, which then loses under 0.001 to its steps
_BLOCK_ROWS = 2  # of the rarer class: fewer leave more noise in a block, and more leave few blocks
_ROWS_PER_DEPTH = 8  # see `_own_blocks`. Checked on binormal scores, at areas of 0.7 to 0.99
_LARGEST_TERM = 50  # times the pairs' mean. A higher ceiling would coarsen their histogram


@dataclass(frozen=True, eq=False)
class OverPairs(Mean):
    """Its bound rests on the rows that are `drawn`, and its estimate on them all."""

    weights: Column | None = None

    def row_weights(self, table: Table) -> Column:
        """Return each row's weight, over the size of its group."""
        own = table.with_column(self.column).column(lambda rows: rows.weight)
        if self.weights is None:
            return own
        return rowwise(np.multiply, own, values_of(table, self.weights))


def values_of(table: Table, column: Column) -> Column:
    """Return a column's values on some of the rows."""
    return table.with_column(column).column(_score)


@dataclass(frozen=True, eq=False)
class Misranked(OverPairs):
    """One minus the area under the ROC curve of the scores in ``column``. A tie counts a half.

    Given the labels, blocks that share no row are independent, and each has that mean.
    """

    position: int = 1  # of the class that should score high

    def claim(self, scope: Scope) -> Claim:
        table, fixed = drawn(scope), scope.fixed
        if not table.n_rows:
            return Claim((), 1.0)
        columns = _is_own(table, self.position), values_of(table, self.column)
        losses = _dealt(_own_blocks, fixed.dealer, "blocks", *columns)
        counts = summed(lambda each: histogram(each, 1.0)[0], losses)
        return tail_claim(counts, 1.0, fixed.kl, {**fixed.charges, **self.charges})

    def mirrored(self) -> Mean:
        column = rowwise(np.negative, self.column)
        return replace(self, name=f"{self.name}, from below", column=column)

    def estimate(self, table: Table) -> float | None:
        if not table.n_rows:
            return None
        wrong = right = n_own = n_others = 0
        for more_wrong, more_right, more_own, more_others in _Stretches(self, table).each(_pairs):
            wrong += more_wrong + 2 * n_own * more_others
            right += more_right + 2 * n_others * more_own
            n_own, n_others = n_own + more_own, n_others + more_others
        return wrong / (wrong + right) if wrong + right else None


@dataclass(frozen=True, eq=False)
class Imprecision(OverPairs):
    """One minus the average precision of the scores in ``column``."""

    position: int = 1

    def claim(self, scope: Scope) -> Claim:
        if not (table := drawn(scope)).n_rows:
            return Claim((), 1.0)
        table = table.with_column(self.column)
        positives = table.where(own := _is_own(table, self.position))
        if not positives.n_rows:
            return Claim((), 1.0)
        # The bound holds at all thresholds together, so these may be read off the rows.
        sample = np.sort(positives.sample(_KNOT_ROWS * _N_STEPS).collect(_score))
        knots = np.unique(sample[np.arange(_N_STEPS) * len(sample) // _N_STEPS])
        above, tied, alarms = summed(partial(_steps, knots), table.column(_score), own).tolist()
        part = Inequality.of(
            "precision_steps",
            n_samples=positives.n_rows,
            kl=scope.fixed.kl,
            charges={**scope.fixed.charges, **self.charges},
            above_counts=tuple(above),
            tied_counts=tuple(tied),
            alarm_counts=tuple(alarms),
        )
        return Claim((part,), 1.0)

    def estimate(self, table: Table) -> float | None:
        if not table.n_rows:
            return None
        stretches = _Stretches(self, table)
        sizes = np.array(stretches.each(lambda rows, _: rows[:, 1:].sum(axis=0)[None]))
        higher = sizes.sum(axis=0) - np.cumsum(sizes, axis=0)
        before = dict(zip(stretches.each(lambda _, lot: np.array([lot])), higher, strict=True))

        def precisions(rows: Array, lot: int) -> Array:
            counts = _by_score(*rows.T)[::-1, 1:]
            counts = counts[counts.any(axis=1)]  # a row may weigh nothing
            reached = before[lot] + np.cumsum(counts, axis=0)
            return np.array([counts[:, 0] @ (reached[:, 0] / reached.sum(axis=1))])

        n_own = sizes[:, 0].sum()
        return 1 - sum(stretches.each(precisions)) / n_own if n_own else None


def _steps(knots: Array, scores: Array, own: Array) -> Array:
    """Count rows from the top knot down: the class's above each, the class's at it, the others."""
    steps = np.searchsorted(knots, scores, "right")
    tied = (steps > 0) & (scores == knots[steps - 1])
    kinds = own & ~tied, own & tied, ~own
    return np.array([np.bincount(steps[each], minlength=len(knots) + 1)[::-1] for each in kinds])


class _Stretches:
    """Rising stretches of the scores, each of which is small enough to be ranked by itself."""

    def __init__(self, mean: Misranked | Imprecision, table: Table) -> None:
        table, self.size = table.with_column(mean.column), n_lots(table.n_rows)
        own, knots = _is_own(table, mean.position), np.empty(0)
        self.counted = rowwise(_weighed, table.column(_score), own, mean.row_weights(table))
        if self.size > 1:
            sample = np.sort(table.sample(_KNOT_ROWS * self.size).collect(_score))
            knots = sample[np.arange(1, self.size) * len(sample) // self.size]
        self.lots = rowwise(lambda rows: np.searchsorted(knots, rows[:, 0]), self.counted)

    def each(self, function: Callable[[Array, int], Array]) -> list[Any]:
        """Return what a function makes of each stretch's `_by_score` rows, and its number."""

        def apply(rows: Array, lots: Array) -> Array:
            return function(rows, int(lots.max(initial=-1)))

        found = in_lots(apply, self.size, self.lots, self.counted, self.lots)
        return list(summed(np.ndarray.tolist, found))


@dataclass(frozen=True, eq=False, kw_only=True)
class MisrankedMore(OverPairs):
    """One plus the share of pairs that ``column`` ranks wrongly, less that of ``other``."""

    other: Column
    position: int

    def claim(self, scope: Scope) -> Claim:
        table, fixed = drawn(scope), scope.fixed
        if not table.n_rows:
            return Claim((), 2.0)
        scores = (values_of(table, each) for each in (self.column, self.other))
        own = _is_own(table, self.position)
        counts = summed(centred_histogram, _dealt(_blocks, fixed.dealer, "blocks", own, *scores))
        return centred_claim(counts, 1.0, 2.0, fixed.kl, {**fixed.charges, **self.charges})

    def mirrored(self) -> Mean:
        return replace(self, name=f"{self.name}, from below", column=self.other, other=self.column)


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
    leads = sum(
        np.bincount(blocks, 1 * (few[blocks] > many) - (few[blocks] < many)) for few in rows
    )
    n_pairs = depth * np.bincount(blocks)
    losses: Array = (n_pairs - sign * leads) / (2 * n_pairs)
    return losses


def _is_own(table: Table, position: int) -> Column:
    return rowwise(lambda y: y == position, table.target_column())


def _score(rows: Chunk) -> Array:
    return rows.X[:, 0]


def _weighed(scores: Array, own: Array, weights: Array) -> Array:
    return _by_score(scores, weights * own, weights * ~own)


def _by_score(scores: Array, own: Array, others: Array) -> Array:
    """Return the distinct scores in order, beside the rows of the class and the others at each."""
    distinct, index = np.unique(scores, return_inverse=True)
    return np.column_stack([distinct, np.bincount(index, own), np.bincount(index, others)])


def _pairs(rows: Array, _: int) -> Array:
    """Return twice the numbers of wrong pairs and of right ones, and the rows of each kind."""
    own, others = _by_score(*rows.T)[:, 1:].T
    wrong, right = others @ (2 * np.cumsum(own) - own), own @ (2 * np.cumsum(others) - others)
    return np.array([[wrong, right, own.sum(), others.sum()]])


class Shortfall(OverPairs):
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
