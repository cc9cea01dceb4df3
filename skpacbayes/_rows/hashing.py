"""Hashes that are the same on every platform."""

from typing import Any, NamedTuple

import numpy as np

from .._typing import Array

_BLOCK = 2**16  # values whose hashes are held at once


def mix(values: Array) -> Array:
    """Scramble 64-bit integers one to one, with the constants of SplitMix64."""
    values = values ^ (values >> np.uint64(30))
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def ordered_hash(values: Array, start: int = 0) -> int:
    """Hash integers with their positions. The hashes of stretches add up to that of the whole."""
    if len(values) > _BLOCK:
        blocks = range(0, len(values), _BLOCK)
        return sum(ordered_hash(values[i : i + _BLOCK], start + i) for i in blocks)
    positions = np.arange(start + 1, start + len(values) + 1, dtype=np.uint64)
    hashes = mix(mix(positions) + values.astype(np.uint64))
    # The halves are summed apart, so that neither sum wraps around.
    return (int((hashes >> np.uint64(32)).sum()) << 32) + int((hashes & np.uint64(2**32 - 1)).sum())


class OrderHash(NamedTuple):
    """Hashes of the rows of a pandas object, or of its index: as a set, and in their order."""

    n_rows: int
    unordered: int
    ordered: int

    @classmethod
    def of(cls, rows: Any, *, index: bool) -> "OrderHash":
        from pandas.util import hash_pandas_object

        hashes = hash_pandas_object(rows.index if index else rows, index=False).to_numpy()
        ordered = hashes @ np.arange(len(hashes), dtype=np.uint64)
        return cls(len(hashes), int(hashes.sum()), int(ordered))

    def is_reordering_of(self, other: "OrderHash") -> bool:
        return self.unordered == other.unordered and self != other

    def then(self, later: "OrderHash") -> "OrderHash":
        ordered = self.ordered + later.ordered + self.n_rows * later.unordered
        unordered = self.unordered + later.unordered
        return OrderHash(self.n_rows + later.n_rows, unordered % 2**64, ordered % 2**64)


def index_hash(values: Any) -> OrderHash | None:
    return OrderHash.of(values, index=True) if hasattr(values, "iloc") else None
