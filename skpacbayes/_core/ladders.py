"""Countable sets of values with weights that sum to at most 1.

A certificate may use any value of a ladder, chosen after seeing the rows, if it pays the charge
log(1/weight). The ladder itself must be fixed by the number of certified units and the fold.
"""

import math
import operator
from dataclasses import dataclass

_CHEAPER_RUNGS = 6  # a cap fewer rungs than this below the guess saves less than it is charged


@dataclass(frozen=True)
class Ladder:
    """The values guess · exp(step · j), for every integer j.

    Rung j weighs what a Cauchy law of scale ``width`` gives to [step (j − ½), step (j + ½)].
    The intervals tile the line, so the weights sum to 1, and the heavy tails keep a bad guess
    cheap: its charge grows like 2 log log(value / guess). A ``lean`` moves that share of the
    weight of each rung below the guess to its mirror image above.
    """

    guess: float
    step: float
    width: float
    lean: float = 0.0

    def value(self, rung: int) -> float:
        return self.guess * math.exp(self.step * rung)

    def position(self, value: float) -> float:
        return (math.log(value) - math.log(self.guess)) / self.step

    def around(self, value: float) -> list[int]:
        """Return the rungs on either side of ``value``."""
        below = math.floor(self.position(value))
        return [below, below + 1]

    def rungs(self, low: float, high: float) -> range:
        """Return the rungs whose values lie between ``low`` and ``high``."""
        return range(math.ceil(self.position(low)), math.floor(self.position(high)) + 1)

    def charge(self, rung: int) -> float:
        """Return log(1/weight). Only an integer has a weight, and anything else is a TypeError."""
        unit, rung = self.step / self.width, operator.index(rung)
        # The difference of two arctangents, in a form that does not cancel far out.
        weight = math.atan2(unit, 1 + unit**2 * (rung**2 - 0.25)) / math.pi
        return -math.log(weight * (1 + self.lean * ((rung > 0) - (rung < 0))))


def cap_ladder(largest_error: float, *, rough: bool = False) -> Ladder:
    """Return a point mass's caps. A cap adds only about cap/m to its bound, so they are coarse.

    A ``rough`` guess at the largest error, from a few rows, spreads its weight more widely.
    """
    step, width, lean = (1.6, 0.25, 0.0) if rough else (1.3, 0.05, 0.95)
    return Ladder(1.1 * largest_error, math.log(step), width, lean)


def cap_rung(ladder: Ladder, least: float) -> int:
    """Return the lowest rung that reaches ``least``, unless the guess itself is about as good."""
    rung = math.ceil(ladder.position(least))
    return 0 if -_CHEAPER_RUNGS < rung < 0 else rung
