"""Rows that seem to be copies of one another, and the clean rows that are left without them.

A row that is taken for a copy can only raise a bound, so the test for copies needs no proof.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import pdtrc

from .._typing import Array, Column, Matrix
from .columns import fetched, rowwise, summed
from .dask.column import DaskColumn
from .dask.input import beside
from .hashing import mix
from .passes import spread_out
from .sketch import feature_hashes

# The columns are cut into stretches, which are taken to be independent. With more, the columns of
# one-hot codes would pass for independent too. With fewer, small tables would show nothing.
_N_STRETCHES = 3
# Stretches do depend on each other, so repeats must be so many times as common as they predict.
_SLACK, _LEVEL = 10.0, 1e-3
# Real draws of the same features may differ in their targets, and copies do not.
_MOST_CONFLICTS = 0.05
_MANY = 20  # distinct values, of which nearly all may each belong to one row by no accident
_FEW_COPIES = 8  # with more of a typical row, those values are rather categories

# Rows that are looked at first. Copies that all escape them are under 0.1/√n of the n rows, and
# would move a bound by a few hundredths of its margin.
_LEAST_SAMPLED, _SAMPLED_PER_ROOT, _LEAST_DISTINCT = 2**14, 30, 500
_MOST_FETCHED, _FEW_SAMPLED = 2**18, 3  # rows from Dask; copies among the sample of a larger table
# Whether copying follows the target, or one of some columns, is judged on some rows, by so many
# standard errors.
_MOST_COLUMNS, _MOST_JUDGED, _ERRORS = 32, 2**17, 4.0
_LEAST_CELL = 0.05  # of the rows, for a column. A smaller one would thin out all the others
_LEAST_KEPT = 0.5  # of the clean rows, after thinning
_ENOUGH_CLEAN, _ENOUGH_SHARE = 30, 0.1

_REMEDY = (
    "Drop the copies, as drop_duplicates does, and resample only inside a CertifiedPipeline. If "
    "the repeats are separate observations that happen to be equal, pass groups=range(len(y))."
)


class Repeats(NamedTuple):
    """Distinct rows, with how often each occurs."""

    hashes: Array  # of the row, its features, its target, and each stretch of the features
    counts: Array

    @staticmethod
    def occur(share: float, features: Array) -> bool:
        """Say quickly whether a sample of the rows may show any repeat."""
        ordered = np.sort(features[_is_sampled(share, features)])
        is_small = share < 1 and len(ordered) < share * len(features) / 2
        return is_small or bool((ordered[1:] == ordered[:-1]).any())

    @classmethod
    def of(cls, share: float, X: Matrix, y: Array, features: Array) -> "Repeats":
        """Take a share of the distinct features, each with all of its rows."""
        places = np.flatnonzero(_is_sampled(share, features))
        rows = _row_hashes(features[places], y[places])
        rows, first, counts = np.unique(rows, return_index=True, return_counts=True)
        places, edges = places[first], np.linspace(0, X.shape[1], _N_STRETCHES + 1).astype(int)
        X = X[places]
        stretches = [feature_hashes(X[:, start:stop]) for start, stop in pairwise(edges)]
        columns = rows, features[places], feature_hashes(y[places, None]), *stretches
        return cls(np.column_stack(columns), counts)

    def joined(self, other: "Repeats") -> "Repeats":
        hashes, counts = (np.concatenate(each) for each in zip(self, other, strict=True))
        _, first, numbers = np.unique(hashes[:, 0], return_index=True, return_inverse=True)
        return Repeats(hashes[first], np.bincount(numbers, counts).astype(np.int64))

    def beyond_chance(self, share: float) -> Array:
        """Return the hashes of the rows that seem to have been copied."""
        (rows, features, targets), repeated = self.hashes.T[:3], self.counts > 1
        if not repeated.any():
            return rows[:0]
        if len(rows) >= _MANY and np.gcd.reduce(self.counts) > 1:
            return rows  # the whole table was repeated
        _, first, numbers, n_targets = np.unique(
            features, return_index=True, return_inverse=True, return_counts=True
        )
        is_small = bool(np.median(self.counts) <= _FEW_COPIES)
        shares = [_shares(each, is_small) for each in self.hashes[first, 3:].T]
        twins = len(first) / share * np.prod(shares, axis=0)
        by_features = _unexplained(twins, np.bincount(numbers, self.counts) > 1, n_targets > 1)
        # Common features may still come with a target that is too exact to be drawn twice.
        n_targets = n_targets[numbers]
        twins = np.where(n_targets > 1, n_targets * _shares(targets, True), np.inf)
        by_target = _unexplained(twins, repeated, np.zeros_like(repeated))
        return rows[repeated & (by_features[numbers] | by_target)]


def _row_hashes(features: Array, y: Array) -> Array:
    return mix(features + feature_hashes(y[:, None]))


def _is_sampled(share: float, features: Array) -> Array:
    return features <= np.uint64(min(share * 2.0**64, 2**64 - 1))


def _shares(values: Array, may_identify: bool) -> Array:
    """Return the share of the rows that have each row's value, or 0 for one like an identifier."""
    _, numbers, counts = np.unique(values, return_inverse=True, return_counts=True)
    is_continuous = may_identify and len(counts) >= _MANY and np.mean(counts == 1) > 0.9
    return np.asarray((counts[numbers] - is_continuous) / len(values))


def _unexplained(twins: Array, repeated: Array, conflicts: Array) -> Array:
    """Mark the rarest rows, as far as they repeat much more often than their expected twins."""
    order = np.argsort(twins)
    n_repeated, n_conflicts, expected = (
        np.cumsum(each[order]) for each in (repeated, conflicts, np.minimum(twins, 1))
    )
    ends = np.append(twins[order][1:] != twins[order][:-1], True)
    ends &= (n_repeated > 0) & (n_conflicts <= _MOST_CONFLICTS * n_repeated)
    ends &= n_repeated > _SLACK * expected
    ends[ends] = pdtrc(n_repeated[ends] - 1, _SLACK * expected[ends]) < _LEVEL
    return np.asarray(twins <= twins[order][ends].max(initial=-1))


class Seen(NamedTuple):
    """What a model that was fitted elsewhere remembers of each held-out row."""

    counts: Array  # of its copies in that fit
    is_known: Array  # whether that count can be trusted to be whole
    n_fitted: int

    def joined(self, other: "Seen") -> "Seen":
        counts, is_known = np.maximum(self.counts, other.counts), self.is_known & other.is_known
        return Seen(counts, is_known, max(self.n_fitted, other.n_fitted))


@dataclass(frozen=True, eq=False)
class Copies:
    """Each array has an entry for each row, on the client. The masks lie beside ``like``."""

    first: Array  # the position of the first row that it equals, if it is a copy, or else its own
    like: Column
    is_unseen: Array | bool = True  # by a model that was fitted elsewhere
    cells: tuple[Array, ...] = ()  # by the target, and then by columns, which copying may follow
    luck: Array | float = 0.0  # uniform numbers, for thinning
    seen: Seen | None = None

    @property
    def count(self) -> int:
        """The number of rows that repeat an earlier one."""
        return int(np.count_nonzero(~self._is_first))

    def one_of_each(self) -> Column:
        return beside(self._is_first, self.like, "the copies")

    def clean(self, certified: Column) -> Column:
        """Return the mask of one certified row of each kind that has no copy in the fold."""
        return beside(self._clean(fetched(certified))[0], self.like, "the copies")

    def among(self, certified: Array) -> "Copies":
        """Return the copies for a table of the certified rows alone."""
        clean = self.clean(certified)[certified]
        return Copies(np.arange(len(clean)), clean, clean)

    def doubt(self, certified: Column) -> str | None:
        """Say why the clean rows give no bound, if they give none."""
        mask = fetched(certified)
        clean, followed = self._clean(mask)
        found = f"{self.count:,} of the {len(mask):,} rows are exact copies of others"
        if not np.all(self.is_unseen):
            found = "Some of these rows are exact copies of rows in the model's fit"
        if np.count_nonzero(clean) < min(_ENOUGH_CLEAN, _ENOUGH_SHARE * np.count_nonzero(mask)):
            return (
                f"{found}, far more than chance explains, and too few are left that the model has "
                f"not seen. {_REMEDY}"
            )
        if followed:
            return (
                f"{found}, and which were copied depends on {followed}, as after oversampling. So "
                f"the rows that the model has not seen are no fair sample. {_REMEDY}"
            )
        return None

    @property
    def _is_first(self) -> Array:
        return self.first == np.arange(len(self.first))

    def _clean(self, certified: Array) -> tuple[Array, str | None]:
        """Return the mask, and what the copying follows too closely to be made up for."""
        in_fold = np.bincount(self.first[~certified], minlength=len(certified)) > 0
        clean = self._is_first & ~in_fold & self.is_unseen
        sample, chances = self._chances(float(certified.mean()))
        options = [
            (shares[cells[sample]] @ chances / chances.sum(), number, shares)
            for number, cells in enumerate(self.cells if chances.any() else ())
            if (shares := _evening_out(cells, sample, chances, _LEAST_CELL if number else 0))
            is not None
        ]
        if not options:
            return clean, None
        kept, number, shares = min(options)
        followed = "a feature" if number else "the target"
        thinned = clean & (self.luck < shares[self.cells[number]])
        return thinned, followed if kept < _LEAST_KEPT else None

    def _chances(self, share: float) -> tuple[Array, Array]:
        """Return a fair sample of the originals, and the chance that each had of being clean.

        A row with k copies is clean only if all k are certified, so much copied kinds are scarce.
        """
        sample, counts = _some_originals(self.first), np.bincount(self.first)
        if self.seen is None:
            return sample, share ** counts[sample]
        held = len(self.first) / (len(self.first) + self.seen.n_fitted)
        counts = counts[sample] + self.seen.counts[sample]
        # A much copied original is likelier to be among held-out rows at all, so fewer are kept.
        luck = (np.asarray(self.luck)[sample] * 2**20) % 1
        is_kept = self.seen.is_known[sample] & (luck * (1 - (1 - held) ** counts) < held)
        return sample[is_kept], (share * held) ** counts[is_kept]


def _some_originals(first: Array) -> Array:
    rows = spread_out(len(first), _MOST_JUDGED)
    return rows[first[rows] == rows]


class TooManyRowsError(Exception):
    """There are copies, among more rows on Dask than can be sorted out."""


def find_copies(
    X: Column, y: Column, hashes: Array | None, *, has_classes: bool, seen: Seen | None = None
) -> Copies | None:
    """Return the copies among rows of numbers, if chance does not explain their repeats.

    ``hashes`` are the `feature_hashes`, if they are at hand.
    """
    n_rows = len(y)
    features = rowwise(feature_hashes, X) if hashes is None else hashes

    def look(share: float) -> Repeats:
        return summed(partial(Repeats.of, share), X, y, features, combine=Repeats.joined)

    if seen is None:
        share = min(1.0, max(_LEAST_SAMPLED, _SAMPLED_PER_ROOT * math.sqrt(n_rows)) / n_rows)
        if hashes is not None and not Repeats.occur(share, hashes):
            return None
        if len((repeats := look(share)).counts) < _LEAST_DISTINCT and share < 1:
            repeats = look(share := 1.0)
        if not len(copied := repeats.beyond_chance(share)):
            return None
        if not can_be_sorted_out(y):
            if len(copied) < _FEW_SAMPLED:
                return None
            raise TooManyRowsError(
                "Some rows are exact copies of others, which on Dask can be allowed for only up to "
                f"{_MOST_FETCHED:,} rows. {_REMEDY}"
            )
    rows, first = fetched(rowwise(_row_hashes, features, y)), np.arange(n_rows)
    if seen is not None or share < 1:
        repeats = look(1.0)
        again = 0 if seen is None else np.isin(repeats.hashes[:, 0], rows[seen.counts > 0])
        copied = repeats._replace(counts=repeats.counts + again).beyond_chance(1.0)
    if not len(places := np.flatnonzero(is_copied := np.isin(rows, copied))):
        return None
    _, starts, numbers = np.unique(rows[places], return_index=True, return_inverse=True)
    first[places] = places[starts][numbers]
    cells = _cells(fetched(rowwise(_some_columns, X)), fetched(y), first, has_classes)
    luck = mix(mix(rows) + np.uint64(1)) / 2.0**64
    if seen is None or not (counts := seen.counts * is_copied).any():
        return Copies(first, y, True, tuple(cells), luck)
    is_unseen = seen.is_known & (counts == 0)
    return Copies(first, y, is_unseen, tuple(cells), luck, seen._replace(counts=counts))


def can_be_sorted_out(y: Column) -> bool:
    return not isinstance(y, DaskColumn) or len(y) <= _MOST_FETCHED


def _some_columns(X: Matrix) -> Array:
    some = X[:, spread_out(X.shape[1], _MOST_COLUMNS)]
    return np.asarray(some.toarray() if sparse.issparse(some) else some, dtype=np.float32)


def _cells(columns: Array, y: Array, first: Array, has_classes: bool) -> Iterator[Array]:
    """Yield each row's class or quarter of the target, and then its quarter of some columns."""
    originals = _some_originals(first)[:: 1 + len(first) // _LEAST_SAMPLED]

    def quarters(values: Array) -> Array:
        edges = np.quantile(values[originals], [0.25, 0.5, 0.75], method="lower")
        # Many rows may tie at an edge, and then have a cell of their own.
        ties = [edge for edge in edges if np.mean(values[originals] == edge) > _LEAST_CELL]
        cells = np.searchsorted(edges, values) + np.searchsorted(ties, values, "right")
        return cells.astype("u1")

    yield np.unique(y, return_inverse=True)[1] if has_classes else quarters(y)
    yield from map(quarters, columns.T)


def _evening_out(every: Array, sample: Array, chances: Array, least: float) -> Array | None:
    """Return the share of each cell's clean rows to keep, if some cell's are plainly scarce."""
    cells, n_cells = every[sample], int(every.max()) + 1
    sizes = np.bincount(cells, minlength=n_cells)
    means = np.bincount(cells, chances, n_cells) / np.maximum(sizes, 1)
    errors = chances.std() * np.sqrt(1 / np.maximum(sizes, 1) - 1 / len(cells))
    is_scarce = (chances.mean() - means > _ERRORS * errors + 1e-12) & (sizes > least * len(cells))
    if not is_scarce.any():
        return None
    lowest = max(means[is_scarce].min(), 1e-300)
    return np.asarray(lowest / np.maximum(means, lowest))
