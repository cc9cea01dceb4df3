"""Groups whose rows may lie in any chunks. Whatever grows with them stays on the workers."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, chain
from numbers import Number
from typing import Any, TypeAlias

import numpy as np

from ..._typing import Array, Column
from ..columns import column_hash, joined, n_lots, split
from ..hashing import mix
from ..table import Groups, count_pairs, least_under
from .column import DaskColumn

Total: TypeAlias = Callable[[Array, Array], Array]  # of the values under each group's number
Parcel: TypeAlias = tuple[Any, ...]  # columns, with an entry for each of some groups


@dataclass(frozen=True, eq=False)
class DaskGroups(Groups):
    """``numbers`` and ``sizes`` have an entry for each row. ``labels`` are chunks' `Groups`."""

    numbers: Column
    labels: Column
    sizes: Column
    n_groups: int

    @classmethod
    def pooled(cls, local: DaskColumn) -> "DaskGroups":
        """Number the groups as they first appear, given each chunk's own `Groups`."""
        sized = _pool(local, local.map(lambda groups: groups.sizes)).persist()
        firsts = list(accumulate(sized.map(lambda found: int(found[1].sum())).fetch(), initial=0))
        # The chunk in which a group first appears gives it its number, and the others add 0.
        own = sized.map(
            lambda found, first: np.where(found[1], first + np.cumsum(found[1]) - 1, 0),
            DaskColumn(firsts[:-1]),
        )
        numbers = local.map(_for_each_row, _pool(local, own)).persist()
        return cls(numbers, local, local.map(_for_each_row, sized), firsts[-1])

    @property
    def count(self) -> int:
        return self.n_groups

    @property
    def largest(self) -> int:
        return int(self.sizes.map(np.max).reduce(max))

    def digest(self) -> int:
        return column_hash(self.numbers)

    def name(self, number: int) -> str:
        def names(groups: Groups, numbers: Array) -> list[str]:
            return [groups.name(own) for own in groups.numbers[numbers == number][:1]]

        return str(self.labels.map(names, self.numbers).reduce()[0])

    def cut_by(self, mask: Column) -> Array:
        """Return the first of the groups that lie partly inside a mask, if there is any."""

        def first(numbers: Array, inside: Array, sizes: Array) -> Array:
            return np.sort(numbers[(inside > 0) & (inside < sizes)])[:1]

        cut = self.numbers.map(first, self.within(mask).sizes, self.sizes)
        return cut.reduce(lambda one, other: np.union1d(one, other)[:1])

    def within(self, mask: DaskColumn) -> "DaskGroups":
        inside = self.labels.map(lambda groups, mask: groups.within(mask).sizes, mask)
        sizes = self.labels.map(_for_each_row, _pool(self.labels, inside).persist())
        return replace(self, sizes=sizes)

    def one_of_each(self, mask: Column, keys: Column) -> Column:
        least = _pool(self.labels, self.labels.map(Groups.least, mask, keys), least_under)
        return mask & keys.map(np.equal, self.labels.map(_for_each_row, least))

    def n_pairs(self, labels: Column, n_labels: int) -> int:
        columns = labels.map(lambda *both: both, self.numbers)
        return int(self.meet(columns, partial(count_pairs, n_labels)).reduce())

    def meet(self, columns: DaskColumn, function: Callable[..., Any]) -> DaskColumn:
        """Bring each group's rows together, and apply ``function`` to lots of whole groups.

        Each piece of ``columns`` is a tuple of arrays, of which the last is the groups' numbers.
        """
        size = n_lots(len(self.numbers))
        width = -(-self.n_groups // size)
        # Neighbours have near numbers, so a chunk of whole groups sends few parcels.
        reach = [range(low // width, high // width + 1) for low, high in self._spans]
        parcels = columns.map(lambda each: split(each[-1] // width, size, *each))
        return parcels.transposed(size, reach).map(lambda arrived: function(*joined(arrived)))

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return list(self.numbers.map(lambda each: (int(each.min()), int(each.max()))).fetch())


def _for_each_row(groups: Groups, found: tuple[Array, Array]) -> Array:
    return found[0][groups.numbers]


def _pool(local: DaskColumn, values: DaskColumn, total: Total = np.bincount) -> DaskColumn:
    """Return the totals of each chunk's groups over all the chunks, and which it has first."""
    size = n_lots(len(local))
    sent = local.map(partial(_address, size), values)
    answers = sent.transposed(size).map(partial(_totals, total)).transposed(local.n_chunks)
    return answers.map(_in_order).sized(local.lengths)


def _address(size: int, groups: Groups, values: Array) -> list[Parcel]:
    labels = groups.labels
    keys = np.zeros(len(labels))
    if size > 1:
        keys += labels.astype(float) if isinstance(labels, np.ndarray) else [*map(_key, labels)]
    buckets = mix(keys.view(np.uint64)) % np.uint64(size)
    return split(buckets.astype(np.intp), size, labels, values, np.arange(len(labels)))


def _key(label: Any) -> float:
    """Return a number that equal labels share in every process, as Python's hashes do not."""
    if isinstance(label, str | bytes):
        return zlib.crc32(label.encode(errors="replace") if isinstance(label, str) else label)
    if isinstance(label, tuple):
        return sum(map(_key, label))
    if isinstance(label, Number | np.bool_):
        return complex(label).real  # type: ignore[arg-type]
    return 0.0


def _totals(total: Total, parcels: list[Parcel]) -> list[Parcel]:
    labels, values, places = zip(*parcels, strict=True)
    are_arrays = all(isinstance(each, np.ndarray) for each in labels)
    numbers = Groups.of(np.concatenate(labels) if are_arrays else [*chain(*labels)]).numbers
    totals = total(numbers, np.concatenate(values)).astype(np.int64)[numbers]
    is_first = np.diff(np.maximum.accumulate(numbers), prepend=-1) > 0
    edges = np.cumsum([len(each) for each in places])[:-1]
    return list(zip(np.split(totals, edges), np.split(is_first, edges), places, strict=True))


def _in_order(answers: list[Parcel]) -> tuple[Array, Array]:
    totals, is_first, places = joined(answers)
    order = np.argsort(places)
    return totals[order], is_first[order]
