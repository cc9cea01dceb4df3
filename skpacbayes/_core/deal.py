"""The deal: a uniformly random sharing out of the units, which every choice of rows goes through.

Its seed comes from ``random_state`` and from the unordered table. So it owes nothing to the rows'
order, and two tables do not get the same deal because they have the same size.
"""

import hashlib
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._typing import Array

_BLOCK = 2**18  # units that are shuffled together, so that a chunk is dealt without the others


def draw_seed(random_state: Any) -> int:
    """Return the integer ``random_state`` that stands for this one, and repeats its deal."""
    if random_state is None:
        return secrets.randbits(32)  # NumPy's global state may well have been seeded
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    try:
        source = check_random_state(random_state)
    except ValueError as error:
        raise ValueError(
            f"random_state must be a seed, a RandomState, a Generator or None: {error}"
        ) from None
    return int(random_state if isinstance(random_state, Integral) else source.randint(2**31))


@dataclass(frozen=True)
class Dealer:
    """Makes the deals of one table. Those for different purposes are independent."""

    seed: int
    digest: Callable[[], bytes]  # of the unordered table, which is read only if it is dealt

    def deal(self, purpose: str, n_units: int, sizes: Sequence[int]) -> "Deal":
        if list(sizes) == [n_units]:
            return Deal(n_units, sizes, 0)
        words = hashlib.sha256(f"{purpose} {self.seed} ".encode() + self.digest()).digest()
        return Deal(n_units, sizes, int.from_bytes(words[:16], "little"))


@dataclass(frozen=True)
class Deal:
    """Gives ``sizes[h]`` of the units the hand h, and the rest the hand ``len(sizes)``.

    Every way of doing so is as likely. Each block of positions draws how many of each hand it
    holds, from the law that a shuffle of the whole would give, and is then shuffled by itself.
    """

    n_units: int
    sizes: Sequence[int]
    seed: int

    def hands(self, start: int = 0, stop: int | None = None) -> Array:
        """Return the hands of a stretch of the units."""
        stop, first = self.n_units if stop is None else stop, start // _BLOCK
        hands = np.arange(len(self.sizes) + 1, dtype=np.min_scalar_type(len(self.sizes)))
        blocks = [hands[:0]]
        for block in range(first, -(-stop // _BLOCK)):
            blocks.append(np.repeat(hands, self._counts[:, block]))
            if blocks[-1][0] != blocks[-1][-1]:
                self.generator(block + 1).shuffle(blocks[-1])
        return np.concatenate(blocks)[start - first * _BLOCK : stop - first * _BLOCK]

    def hands_of(self, units: Array) -> Array:
        """Return the hands of the units with these numbers."""
        first = int(units.min())
        return self.hands(first, int(units.max()) + 1)[units - first]

    def generator(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=stream))

    @cached_property
    def _counts(self) -> Array:
        """How many units of each hand each block holds."""
        left, generator = np.diff([*range(0, self.n_units, _BLOCK), self.n_units]), self.generator()
        counts = []
        for size in self.sizes:
            counts.append(_hypergeometric(left, size, generator))
            left = left - counts[-1]
        return np.array([*counts, left])


def _hypergeometric(blocks: Array, size: int, generator: np.random.Generator) -> Array:
    """Draw how many units of each block are in a random set of ``size``.

    NumPy's own draw stops at 10⁹ units. Here each unit has a uniform key, and the lowest keys are
    taken: each round finds how many of the undecided ones lie in the lower half of their range.
    """
    taken = np.zeros_like(blocks)
    while 0 < size < blocks.sum():
        lower = generator.binomial(blocks, 0.5)
        if lower.sum() > size:
            blocks = lower
        else:
            taken, blocks, size = taken + lower, blocks - lower, size - lower.sum()
    return taken + blocks if size else taken
