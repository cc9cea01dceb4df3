"""Sides: which units are certified, and which form the fold that the priors may look at."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._rows.table import Table
from .deal import Deal, Dealer

MAX_SIDES = 5


@dataclass(frozen=True, eq=False)
class Side:
    """One of ``n_sides`` equally weighted ways to cut a table into a fold and certified rows."""

    table: Table
    mask: Any  # of the certified rows, beside them
    n_sides: int = 1
    hand: "tuple[Deal, int] | None" = None  # the deal and the hand that the mask marks, if known

    def __post_init__(self) -> None:
        groups = self.table.groups
        if groups is not None and self.hand is None and len(cut := groups.cut_by(self.mask)):
            raise ValueError(
                f"prior_rows marks some rows of the group {groups.name(cut[0])}, and not its "
                "others. A group must lie wholly inside the fold, or wholly outside."
            )
        if self.table.is_local:
            self.mask.flags.writeable = False

    @cached_property
    def fold(self) -> Table:
        return self.table.where(~self.mask)

    @cached_property
    def certified(self) -> Table:
        return self.table.where(self.mask)

    @property
    def charges(self) -> dict[str, float]:
        return side_charges(self.n_sides)


def side_charges(n_sides: int) -> dict[str, float]:
    return {"side": math.log(n_sides)} if n_sides > 1 else {}


def small_fold_size(n_units: int) -> int:
    """Return the number of units that are set aside to give centres and scales."""
    return min(max(20, int(min(n_units / 10, 4 * math.sqrt(n_units)))), n_units // 2)


def split_fold_size(n_units: int, fraction: float) -> int:
    """Return ``fraction`` of the units, but leave at least one in the fold and one outside."""
    return min(max(1, int(fraction * n_units)), n_units - 1)


def side_sizes(n_units: int, fraction: float, *, crossed: bool) -> list[int]:
    """Return how many units each side certifies, if its fold is ``fraction`` of them."""
    size = n_units - split_fold_size(n_units, fraction)
    # The allowance lets 0.66 stand for two thirds.
    n_sides = min(int(1.025 / (1 - fraction)), MAX_SIDES, n_units) if crossed else 1
    n_sides = n_sides if fraction >= 0.5 else 1
    return [min(size, (n_units + n_sides - 1 - side) // n_sides) for side in range(n_sides)]


def dealt_sides(
    table: Table, sizes: Sequence[int], dealer: Dealer, purpose: str = "sides"
) -> Iterator[Side]:
    """Yield sides that certify these numbers of whole units, and no unit twice."""
    deal = dealer.deal(purpose, table.n_units, sizes)
    hands = table.unit_values(deal.hands_of)
    for hand in range(len(sizes)):
        yield Side(table, hands == hand, len(sizes), (deal, hand))
