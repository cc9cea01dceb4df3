"""A regressor's loss: its error, capped so that it has a ceiling."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._typing import Array

POWERS = {"absolute_error": 1, "squared_error": 2}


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
