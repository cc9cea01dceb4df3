"""Sides: which units are certified, and which form the fold that the priors may look at."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from statistics import fmean
from typing import Any, Generic, TypeVar

import numpy as np

from .._rows.copies import Copies
from .._rows.dataset import Dataset
from .._rows.table import Groups, Table
from .._typing import Array, Column
from .._warnings import Held, held_warnings, warn
from .claims import choice_among
from .deal import Deal, Dealer

SIDE, MAX_SIDES = "side", 5
ENOUGH_FOR_ONE_SIDE = 100_000  # certified units. The best of several is then hardly any better
Fitted = TypeVar("Fitted")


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
    return rows[
        np.argsort(generator.permutation(groups.count)[groups.numbers[rows]], kind="stable")
    ]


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
