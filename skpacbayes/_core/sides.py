"""The deal, and the sides that it makes: the certified units, and the fold that priors may see.

A deal is a uniformly random sharing out of the units, which every choice of rows goes through.
Its seed comes from ``random_state`` and from the unordered table. So it owes nothing to the rows'
order, and two tables do not get the same deal because they have the same size.
"""

import hashlib
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from statistics import fmean
from typing import Any, Generic, TypeVar

import numpy as np
from sklearn.utils import check_random_state

from .._rows.copies import Copies
from .._rows.dataset import Dataset
from .._rows.table import Groups, Table
from .._typing import Array, Column
from .._warnings import Held, held_warnings, warn
from .claims import choice_among

_BLOCK = 2**18  # units that are shuffled together, so that a chunk is dealt without the others
SIDE, MAX_SIDES = "side", 5
ENOUGH_FOR_ONE_SIDE = 100_000  # certified units. The best of several is then hardly any better
Fitted = TypeVar("Fitted")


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


@dataclass(frozen=True, eq=False)
class Side:
    """One of ``n_sides`` equally weighted ways to cut a table into a fold and certified rows."""

    table: Table
    mask: Column  # of the certified rows, beside them
    n_sides: int = 1
    hand: tuple[Deal, int] | None = None  # the deal and the hand that the mask marks, if known
    copies: Copies | None = None

    def __post_init__(self) -> None:
        groups = self.table.groups
        if groups is not None and self.hand is None and len(cut := groups.cut_by(self.mask)):
            raise ValueError(
                f"prior_rows marks some rows of the group {groups.name(cut[0])}, and not its "
                "others. A group must lie wholly inside the fold, or wholly outside."
            )
        if isinstance(self.mask, np.ndarray):
            self.mask.flags.writeable = False

    @cached_property
    def fold(self) -> Table:
        return self.table.where(~self.mask)

    @cached_property
    def certified(self) -> Table:
        return self.table.where(self.mask)

    @cached_property
    def clean(self) -> Table | None:
        """The certified rows if repeats are copies. None if no row seems one, or none is left."""
        rows = None if self.copies is None else self.table.where(self.copies.clean(self.mask))
        return rows if rows is not None and rows.n_rows else None

    @property
    def charges(self) -> dict[str, float]:
        return choice_among(SIDE, self.n_sides)


def dealt_order(rows: Array, groups: Groups | None, generator: np.random.Generator) -> Array:
    """Shuffle a fold, whole groups at a time, so that its order tells nothing of the other rows."""
    if groups is None:
        return generator.permutation(rows)
    turns = generator.permutation(groups.count)[groups.numbers[rows]]
    return rows[np.argsort(turns, kind="stable")]


def split_fold_size(n_units: int, fraction: float) -> int:
    """Return ``fraction`` of the units, but leave at least one in the fold and one outside."""
    return min(max(1, int(fraction * n_units)), n_units - 1)


def side_sizes(n_units: int, fraction: float, *, crossed: bool) -> list[int]:
    """Return how many units each side certifies, if its fold is ``fraction`` of them."""
    size = n_units - split_fold_size(n_units, fraction)
    # The allowance lets 0.66 stand for two thirds.
    n_sides = min(int(1.025 / (1 - fraction)), MAX_SIDES, n_units) if crossed else 1
    n_sides = n_sides if fraction >= 0.5 and size < ENOUGH_FOR_ONE_SIDE else 1
    return [min(size, (n_units + n_sides - 1 - side) // n_sides) for side in range(n_sides)]


def dealt_sides(
    table: Table, sizes: Sequence[int], dealer: Dealer, purpose: str = "sides"
) -> Iterator[Side]:
    """Yield sides that certify these numbers of whole units, and no unit twice."""
    deal = dealer.deal(purpose, table.n_units, sizes)
    hands = table.unit_values(deal.hands_of)
    for hand in range(len(sizes)):
        yield Side(table, hands == hand, len(sizes), (deal, hand))


def sides_with_folds(
    data: Dataset, fraction: float, seed: int, *, crossed: bool = True
) -> Iterable[Side]:
    """Return the sides of a model that learns from its fold alone: the given one, or dealt ones."""
    if len(data) < 2:
        raise ValueError(
            f"Found {len(data)} sample(s), but the fold needs one row, and the certificate another."
        )
    if data.outside_fold is None:
        sizes = side_sizes(data.table.n_units, fraction, crossed=crossed)
        return dealt_sides(data.table, sizes, Dealer(seed, data.digest))
    if data.outside_fold.all():
        raise ValueError("prior_rows marks no row, which leaves none to fit on.")
    return [Side(data.table, data.outside_fold)]


@dataclass(frozen=True, eq=False)
class SideFit(Generic[Fitted]):
    """What was made of one side."""

    fitted: Fitted
    bound: float  # which has paid for the side
    estimate: float | None  # the risk of the fold's fit on the certified rows
    risk: str = ""  # what both are about, where the sides may differ in that


def best_side(
    sides: Iterable[Side], fit: Callable[[Side], SideFit[Fitted]], run: Callable[..., Any] = map
) -> SideFit[Fitted]:
    """Fit each side, and return the one with the smallest bound. Only its warnings are given.

    Every side pays for being one of several, so all their bounds hold together and any may ship.
    Its estimate becomes the mean of theirs, which is cross-validation. ``run`` works as ``map``.
    """
    estimates, best = [], None
    for each, held in run(partial(_fit_side, fit), enumerate(sides, 1)):
        estimates.append((each.risk, each.estimate))
        if best is None or each.bound < best.bound:
            best, warnings = each, held
    assert best is not None
    for message, category in warnings:
        warn(message, category)
    alike = [value for risk, value in estimates if risk == best.risk and value is not None]
    return replace(best, estimate=fmean(alike) if len(alike) == len(estimates) else None)


def _fit_side(
    fit: Callable[[Side], SideFit[Fitted]], numbered: tuple[int, Side]
) -> tuple[SideFit[Fitted], Held]:
    number, side = numbered
    try:
        with held_warnings() as held:
            return fit(side), held
    except Exception as error:
        if side.n_sides > 1:
            error.add_note(
                f"This was on side {number} of {side.n_sides}. The model is fitted on each side's "
                f"fold, here {side.fold.n_rows:,} rows, and must work on all of them."
            )
        raise
