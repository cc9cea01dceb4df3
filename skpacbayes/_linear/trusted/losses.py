"""Certified losses: each one's value on a row, its ceiling, and its mean under a Gaussian."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ..._core.caps import CappedError
from ..._typing import Array
from .blocks import Coordinates
from .normal import CERTAIN, REACH, Polyline

_TINY = 1e-140


def expected_errors(y: Array, mean: Array, variance: Array, empty: Array | bool = False) -> Array:
    """Return each row's probability of error, from the moments of its scores.

    For two classes it is exact. For more it is at most 1 − ∏ Φ(aⱼ), where aⱼ is the true
    class's standardised margin over class j: the margins share a score, and so are associated.
    """
    margin, _ = margins(y, mean, variance, empty)
    return ndtr(-margin[0]) if len(mean) == 1 else 1 - ndtr(margin).prod(axis=0)


def margins(y: Array, mean: Array, variance: Array, empty: Array | bool) -> tuple[Array, Array]:
    """Return the true class's standardised margins, and the standard deviations behind them."""
    if len(mean) == 1:
        lead, spread, wins_tie = (2.0 * y - 1) * mean, np.sqrt(variance), y[None] == 0
    else:
        own = y, np.arange(len(y))
        lead, spread = mean[own] - mean, np.sqrt(variance[own] + variance)
        wins_tie = y <= np.arange(len(mean))[:, None]
    if spread.min() > _TINY:
        margin = np.clip(lead / spread, -CERTAIN, CERTAIN)
    else:
        # An ``empty`` row, of zeros, ties under every draw, and the first class wins. Any other
        # this small has lost its variance to underflow, and counts as an error.
        margin = np.where(empty & wins_tie, CERTAIN, -CERTAIN)
        np.divide(lead, spread, out=margin, where=spread > _TINY)
        margin = np.clip(margin, -CERTAIN, CERTAIN)
    if len(mean) > 1:
        margin[own] = CERTAIN
    return margin, spread


class LossStep(NamedTuple):
    """The error φ(t) = |t| up to ``edge`` · c, and ``height`` · c beyond, for a cap c.

    For any centred Gaussian noise e, E φ(r + e)ᵖ ≥ min(|r|, c)ᵖ. So a bound on the Gibbs risk of
    φᵖ covers the capped loss of the posterior mean. The manual's theory page has the proof.
    """

    edge: float
    height: float


_EARLY_STEPS = LossStep(1 / 2, 11 / 8), LossStep(1 / 4, 39 / 32)
STEPS = {
    1: (LossStep(1.0, 3 - math.sqrt(2)), *_EARLY_STEPS),
    2: (LossStep(1.0, 1.4143), *_EARLY_STEPS),
}


@dataclass(frozen=True)
class ErrorLoss(CappedError):
    """A capped error, with the stepped loss that covers it under a Gaussian."""

    step: LossStep = LossStep(1.0, 1.0)  # noqa: RUF009 (it is a tuple)

    @property
    def ceiling(self) -> float:
        return (self.step.height * self.cap) ** self.power

    def within(self, coordinates: Coordinates) -> "ErrorLoss":
        """Return the loss of the target in these coordinates."""
        if self.target_range is None:
            return replace(self, cap=self.cap / coordinates.target_scale)
        low, high = coordinates.target(np.array(self.target_range)).tolist()
        return replace(self, cap=high - low, target_range=(low, high))

    def sensitivity(self) -> float:
        """Return the most that the loss gains for each unit by which a prediction is off."""
        return self.power * self.cap ** (self.power - 1)

    def expected(self, y: Array, mean: Array, std: Array, n_chords: int) -> Array:
        """Return each row's mean loss for a prediction N(mean, std²), rounded up."""
        polyline = self.polyline(n_chords)
        if self.power == 1:
            return polyline.expected(y, mean, std)
        # Out of reach of both limits, that is the mean square, which needs no chords.
        residual, (below, above), reach = mean - y, polyline.limits(y), REACH * std
        clear = (residual - reach > -below) & (residual + reach < above)
        total, rest = np.empty(len(y)), np.flatnonzero(~clear)
        total[clear] = residual[clear] ** 2 + std[clear] ** 2
        total[rest] = polyline.expected(y[rest], mean[rest], std[rest])
        return total

    def polyline(self, n_chords: int, rate: float = 0.0) -> Polyline:
        """Bound −log(1 − rate · loss) from above, or with no ``rate`` the loss itself.

        Either is convex in the error, so its chords lie over it.
        """
        top, power = self.step.edge * self.cap, self.power
        # Most errors are small, so the knots crowd near 0.
        shares = np.linspace(0, 1, n_chords * power + 1 if rate or power > 1 else 2) ** (2 * power)
        if rate:
            values = -math.log1p(-rate * top**power) * shares
            knots = (-np.expm1(-values) / rate) ** (1 / power)
            peak = -math.log1p(-rate * self.ceiling)
        else:
            values, knots, peak = top**power * shares, top * shares ** (1 / power), self.ceiling
        knots[-1] = top
        peak = peak if self.step.height > 1 else values[-1]
        return Polyline(knots, values, peak, self.target_range)
