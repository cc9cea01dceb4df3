"""A regressor's loss, and its cap: declared, or a rung of a ladder that uncertified rows fix."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from .._rows.columns import evaluated_now, rowwise, summed
from .._rows.places import row_name
from .._rows.table import Table
from .._typing import Array, Column
from .claims import Charges
from .ladders import Ladder, cap_ladder, cap_rung
from .sides import Dealer, Side, dealt_sides

POWERS = {"absolute_error": 1, "squared_error": 2}
CAP = "cap"
_LARGEST_ERROR = 1e150  # its square is still a float
_SHARE_OF_SPREAD = 0.85  # a fair model's largest error, against its fold's farthest target


@dataclass(frozen=True)
class CappedError:
    """min(|prediction − target|, ``cap``) to a ``power``, in the target's units to that power.

    With a ``target_range``, predictions are clipped to it, and the cap is its width. An infinite
    cap is one that has yet to be chosen.
    """

    power: int = 1
    cap: float = math.inf
    target_range: tuple[float, float] | None = None

    @classmethod
    def declared(
        cls, power: int, cap: float | None, target_range: tuple[float, float] | None
    ) -> Self:
        width = target_range and target_range[1] - target_range[0]
        return cls(power, width or cap or math.inf, target_range)

    @property
    def name(self) -> str:
        kind = "absolute" if self.power == 1 else "squared"
        return f"mean {kind} error" if self.target_range else f"mean capped {kind} error"

    @property
    def ceiling(self) -> float:
        return self.cap**self.power

    def errors(self, y: Array, predictions: Array) -> Array:
        """Return the absolute errors, before the cap."""
        limits = self.target_range
        return np.abs((predictions if limits is None else np.clip(predictions, *limits)) - y)

    def values(self, y: Array, predictions: Array) -> Array:
        return np.minimum(self.errors(y, predictions), self.cap) ** self.power


@dataclass(frozen=True)
class Cap:
    value: float
    charges: Charges = field(default_factory=dict)
    is_declared: bool = False  # if so, errors may lie beyond it
    target_range: tuple[float, float] | None = None  # if predictions are clipped to it
    reaches_all: bool = False  # whether its rule always reaches the errors of all the given rows

    def loss(self, power: int) -> CappedError:
        return CappedError(power, self.value, self.target_range)

    def reaching(self, largest: float) -> "Cap":
        """Return a cap that no error exceeds, from the ladder whose guess is this one.

        If this one is a rung, every rung has such a ladder, so the weights multiply.
        """
        ladder = replace(cap_ladder(1.0), guess=self.value)
        rung = math.ceil(ladder.position(largest * (1 + 1e-9))) if largest > self.value else 0
        return Cap(ladder.value(rung), {CAP: self.charges.get(CAP, 0) + ladder.charge(rung)})


def absolute_errors(predictions: Column, y: Column) -> Column:
    return evaluated_now(rowwise(_errors, predictions, y))


def _errors(predictions: Array, y: Array) -> Array:
    with np.errstate(over="ignore"):
        errors = np.abs(predictions.astype(float) - y)
    if not (errors < _LARGEST_ERROR).all():
        row = int(np.argmin(errors < _LARGEST_ERROR))
        raise ValueError(
            f"The model predicts {float(predictions[row]):g} for the target {y[row]:g} in "
            f"{row_name(row)}. Every error must be a finite number below 1e150."
        )
    return errors


def pilot_side(table: Table, dealer: Dealer) -> Side:
    """Set a few units aside, uncertified, to give the ladder of caps its scale."""
    n_units = table.n_units
    size = min(max(3, round(math.sqrt(n_units / 2))), n_units // 2)
    return next(dealt_sides(table, [n_units - size], dealer, "pilot"))


def automatic_cap(errors: Column, y: Column, side: Side) -> Cap:
    """Return a cap that reaches every error, from a ladder that the fold fixes."""

    def largest(errors: Array, y: Array, certified: Array) -> Array:
        each = errors[~certified], np.abs(y[~certified]), errors
        return np.array([values.max(initial=0) for values in each])

    on_pilot, size, overall = summed(largest, errors, y, side.mask, combine=np.maximum).tolist()
    # With groups, the true number of rows depends on the certified ones, so it is guessed too.
    n_rows = side.fold.n_rows * side.table.n_units / max(side.fold.n_units, 1)
    # Under an exponential tail, the largest of n errors grows like log n.
    guess = on_pilot * math.log1p(n_rows) / math.log(2 + side.fold.n_rows)
    ladder, rung = _reaching(guess, size, overall)
    return Cap(ladder.value(rung), {CAP: ladder.charge(rung)}, reaches_all=True)


def caps_from_targets(fold_targets: Array, largest_error: float) -> list[Cap]:
    """Return the caps worth trying, from a ladder that a fold's targets fix.

    A model may know its fold by heart, so its errors there say nothing of those to come.
    """
    spread = float(np.abs(fold_targets - np.median(fold_targets)).max())
    size = float(np.abs(fold_targets).max())
    ladder, rung = _reaching(_SHARE_OF_SPREAD * spread, size, largest_error)
    lowest = math.ceil(ladder.position(max(largest_error, 1e-6 * ladder.guess) * (1 + 1e-9)))
    return [Cap(ladder.value(j), {CAP: ladder.charge(j)}) for j in sorted({lowest, rung})]


def _reaching(guess: float, size: float, largest_error: float) -> tuple[Ladder, int]:
    """Return the ladder around a guess, or else the targets' size, and a rung above the errors."""
    if not guess > 1 / _LARGEST_ERROR:
        guess = size if size > 1 / _LARGEST_ERROR else 1.0
    ladder = cap_ladder(guess, rough=True)
    return ladder, cap_rung(ladder, max(largest_error, 1e-6 * guess) * (1 + 1e-9))
