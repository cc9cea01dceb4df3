"""Closed forms for the means of piecewise linear functions under Gaussian noise."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from ..._typing import Array

REACH = 7.0
CERTAIN = 40.0  # Φ is 0 or 1 in float64 this far out
OVERSHOOT_ERROR = 2e-13  # E(Z − 7)₊ = 1.8e-13


def density(z: Array) -> Array:
    return np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)


def hinge_excess(offset: Array, std: Array) -> Array:
    """Return E(offset + std·Z)₊ − offset₊, short by at most std · OVERSHOOT_ERROR.

    It equals std · E(Z − |offset|/std)₊. Offsets far from the kink are skipped.
    """
    distance, excess = np.abs(offset), np.zeros(len(offset))
    near = np.flatnonzero(distance < REACH * std)
    z = distance[near] / std[near]
    excess[near] = std[near] * (density(z) - z * ndtr(-z))
    return excess


def clipped_mean(mean: Array, std: Array, low: float, high: float) -> Array:
    """Return E clip(mean + std·Z, low, high)."""
    shift = hinge_excess(mean - low, std) - hinge_excess(mean - high, std)
    return np.clip(np.clip(mean, low, high) + shift, low, high)


def standardised(offset: Array, std: Array) -> Array:
    """Return offset / std, kept finite. With no noise, an offset of 0 counts as below the edge."""
    std = np.maximum(std, 1e-300)
    return np.clip(offset - 1e-298, -CERTAIN * std, CERTAIN * std) / std


@dataclass(frozen=True, eq=False)
class Polyline:
    """A convex, piecewise linear function of the absolute error, worth ``peak`` past its last knot.

    With a ``target_range``, the error is that of the prediction clipped to it.
    """

    knots: Array
    values: Array
    peak: float
    target_range: tuple[float, float] | None

    def expected(self, y: Array, mean: Array, std: Array) -> Array:
        """Return each row's expectation for a prediction N(mean, std²), rounded up."""
        residual, bends = mean - y, self.bends
        total = self.without_noise(y, residual) + 8 * OVERSHOOT_ERROR * -bends[-1] * std
        for signed, limit in zip((-residual, residual), self.limits(y), strict=True):
            # Noise seldom turns an error's sign, so most rows bear on one side alone.
            rows = np.flatnonzero(signed > -CERTAIN * std)
            ends = limit[rows] if np.ndim(limit) else limit
            total[rows] += self._added_by_noise(signed[rows], std[rows], ends)
        return np.clip(total, 0, self.peak)

    def _added_by_noise(self, signed: Array, std: Array, limit: Array) -> Array:
        """Return what noise adds to the hinges on one side of 0, and the mean of the jump there."""
        bends, jump = self.bends, self.peak - self.values[-1]
        # The knots from a row's limit onwards all lie on that limit.
        last = np.searchsorted(self.knots[:-1], limit)
        total = np.cumsum(bends[::-1])[::-1][last] * hinge_excess(signed - limit, std)
        if jump:
            rows = np.flatnonzero(signed - limit > -CERTAIN * std)
            total[rows] += jump * ndtr(standardised((signed - limit)[rows], std[rows]))
        # Of the other knots, only those within a row's reach matter.
        first, stop = np.searchsorted(self.knots, [signed - REACH * std, signed + REACH * std])
        counts = np.maximum(np.minimum(stop, last) - first, 0)
        rows = np.repeat(np.arange(len(std)), counts)
        near = np.arange(len(rows)) + (first + counts - np.cumsum(counts))[rows]
        excess = hinge_excess(signed[rows] - self.knots[near], std[rows])
        return total + np.bincount(rows, bends[near] * excess, len(std))

    def limits(self, y: Array) -> tuple[Array, Array]:
        """Return how far the error can go below 0, and above, before the polyline ends."""
        if self.target_range is None:
            return self.knots[-1], self.knots[-1]
        return np.maximum(y - self.target_range[0], 0), np.maximum(self.target_range[1] - y, 0)

    @cached_property
    def bends(self) -> Array:
        """The weights of the hinges (|t| − knot)₊ whose sum is the polyline.

        The last is negative: it levels the polyline off at the limit.
        """
        return np.diff(np.diff(self.values) / np.diff(self.knots), prepend=0, append=0)

    def without_noise(self, y: Array, residual: Array) -> Array:
        below, above = self.limits(y)
        return np.interp(np.abs(np.clip(residual, -below, above)), self.knots, self.values)
