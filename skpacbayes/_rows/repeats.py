"""Which repeated rows chance does not explain.

A row that is taken for a copy can only raise a bound, so nothing here needs a proof.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import pdtrc

from .._typing import Array, Matrix
from .hashing import mix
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
        rows = row_hashes(features[places], y[places])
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


def row_hashes(features: Array, y: Array) -> Array:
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
