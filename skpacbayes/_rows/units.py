"""Sampling units: the rows themselves, or the groups of rows that the user names."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._typing import Array, Column
from .hashing import ordered_hash


@dataclass(frozen=True, eq=False)
class Groups:
    """Each row's group. Groups are numbered as they first appear, whatever their labels."""

    numbers: Array
    labels: list[Any] | Array
    sizes: Array

    @classmethod
    def of(cls, labels: list[Any] | Array) -> "Groups":
        """Number labels of any hashable type, given one for each row."""
        if isinstance(labels, np.ndarray) and labels.dtype.kind in "biufmM":
            distinct, first, numbers = np.unique(labels, return_index=True, return_inverse=True)
            order = np.argsort(first)
            numbers = np.argsort(order)[numbers]
            return cls(numbers, distinct[order], np.bincount(numbers))
        seen: dict[Any, int] = {}
        items = labels.tolist() if isinstance(labels, np.ndarray) else labels
        numbers = np.array([seen.setdefault(label, len(seen)) for label in items], dtype=np.intp)
        return cls(numbers, list(seen), np.bincount(numbers))

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def largest(self) -> int:
        return int(self.sizes.max())

    def digest(self) -> int:
        return ordered_hash(self.numbers)

    def name(self, number: int) -> str:
        label = self.labels[number]
        return repr(str(label)) if isinstance(label, str) else str(label)

    def cut_by(self, mask: Array) -> Array:
        """Return the numbers of the groups that lie partly inside a mask of rows."""
        inside = self.within(mask).sizes
        return np.flatnonzero((inside > 0) & (inside < self.sizes))

    def within(self, mask: Column) -> "Groups":
        """Return the groups with the sizes that they have among the marked rows."""
        return replace(self, sizes=np.bincount(self.numbers[mask], minlength=self.count))

    def one_of_each(self, mask: Column, keys: Column) -> Column:
        """Mark each group's row with the least of some distinct keys, among those in a mask."""
        return mask & (keys == self.least(mask, keys)[self.numbers])

    def least(self, mask: Array, keys: Array) -> Array:
        return least_under(self.numbers[mask], keys[mask], self.count)

    def n_pairs(self, labels: Column, n_labels: int) -> int:
        """Count the distinct pairs of a group and the number of a row's label."""
        return count_pairs(n_labels, labels, self.numbers)


def least_under(numbers: Array, keys: Array, size: int = 0) -> Array:
    """Return the least key under each number, as `np.bincount` returns their sum."""
    least = np.full(max(size, numbers.max(initial=-1) + 1), np.iinfo(np.int64).max)
    np.minimum.at(least, numbers, keys)
    return least


def count_pairs(n_labels: int, labels: Array, groups: Array) -> int:
    return len(np.unique(groups * n_labels + labels))


def groups_digest(groups: Groups | None) -> str:
    """Return a hash of which rows belong together, whatever their labels."""
    return "no groups" if groups is None else f"{groups.digest():x}"


@dataclass(frozen=True, eq=False)
class UnitLosses:
    """The losses of some whole units' rows. A group's loss is the mean over its rows."""

    losses: Array
    y: Array
    numbers: Array | None  # each row's group, or None where each row is a unit

    def counted(self) -> "UnitLosses":
        """Return these without the rows whose loss is NaN, which do not count."""
        if self.losses.dtype == bool or (counts := ~np.isnan(self.losses)).all():
            return self
        numbers = None if self.numbers is None else self.numbers[counts]
        return UnitLosses(self.losses[counts], self.y[counts], numbers)

    def overall(self) -> Array:
        """Return each unit's loss."""
        return self.losses if self.numbers is None else _means(self.numbers, self.losses)[0]

    def by_class(self, n_classes: int) -> tuple[Array, Array]:
        """Return each unit's loss on the rows of each class that it has, and those classes."""
        if self.numbers is None:
            return self.losses, self.y
        means, pairs = _means(self.numbers * n_classes + self.y, self.losses)
        return means, pairs % n_classes


def _means(keys: Array, values: Array) -> tuple[Array, Array]:
    """Return the mean of the values under each distinct key, and the keys."""
    if keys.max(initial=0) > 8 * len(keys):
        distinct, keys = np.unique(keys, return_inverse=True)
        return np.bincount(keys, values) / np.bincount(keys), distinct
    counts = np.bincount(keys)
    distinct = np.flatnonzero(counts)
    return np.bincount(keys, values)[distinct] / counts[distinct], distinct
