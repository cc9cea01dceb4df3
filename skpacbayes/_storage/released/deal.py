"""The deal of pickle format 2, from which a model that was fitted on Dask finds its rows."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import numpy as np

from ..._core.sides import Deal
from ..._typing import Array

_LONGEST_RUN = 2**18
_SALT = 0x736B7061636261796573


class DealByRuns(Deal):
    """Each run of neighbours is shared out in proportion to ``sizes``, and shuffled."""

    def hands(self, start: int = 0, stop: int | None = None) -> Array:
        """Return the hands of a stretch of the units. Each run is dealt by itself."""
        stop, edges = self.n_units if stop is None else stop, _run_edges(self.n_units)
        first, last = bisect_right(edges, start) - 1, bisect_left(edges, stop)
        offsets = np.random.default_rng([_SALT, self.seed]).random(len(self.sizes))
        before = [list(self._dealt_before(edge, offsets)) for edge in edges[first : last + 1]]
        runs = [np.empty(0, dtype=np.int8)]
        for run, counts in enumerate(np.diff(before, axis=0), start=first):
            runs.append(np.repeat(np.arange(len(counts), dtype=np.int8), counts))
            np.random.default_rng([_SALT, self.seed, run + 1]).shuffle(runs[-1])
        return np.concatenate(runs)[start - edges[first] : stop - edges[first]]

    def _dealt_before(self, position: int, offsets: Array) -> Iterator[int]:
        left, total = position, self.n_units
        for size, offset in zip(self.sizes, offsets, strict=True):
            count = (left * size + int(offset * total)) // total if total else 0
            yield count
            left, total = left - count, total - size
        yield left


def _run_edges(n_units: int) -> list[int]:
    edges = [0]
    while (edge := edges[-1] + min(max(8, 2 * edges[-1] // 5), _LONGEST_RUN)) <= n_units // 2 - 4:
        edges.append(edge)
    return edges + [n_units - edge for edge in reversed(edges)]
