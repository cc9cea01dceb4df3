"""Gaussian moments of the linear envelope K(h) = B‖h‖ + C."""

import math
import sys
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaincc, poch

from .._checks import check_count, check_number, check_size
from .._typing import Array
from ._gaussian import log_cell_bounds, log_density, log_sum
from ._rounding import ROUNDING, in_moment_units
from ._softened import apply_softening, check_softening

# Where the cells end, as shares of the way from the peak: narrowest where the mass is.
_SPACING = np.linspace(0, 1, 2001) ** 1.5
# Distances from the peak at which to look for the end of the mass, in relative terms.
_LADDER = 2.0 ** np.arange(-50, 40, 0.25)
# How far the log integrand falls, in nats, before one formula takes over from the cells.
_DROP = 18.0
# Beyond this, in moment units, the squares in the integrand could overflow.
_LARGEST = 1e50


def linear_log_moment(
    *,
    feature_norm_bound: float,
    target_bound: float,
    prior_variance: float,
    dimension: int,
    n_samples: int,
    alpha: float,
    centre_norm: float = 0.0,
    loss_cap: float | None = None,
    softening: str = "clip",
) -> float:
    """Bound a Gaussian prior's log exponential moment for K(h) = B‖h‖ + C.

    The moment is that of Theorem 3.3 or, given a ``loss_cap`` s, of Theorem 4.1::

        log E_P exp(K(h)² / (2 m^(1−2α)))    or    log E_P exp((s ψ(K(h)/s))² / (2 m^(1−2α)))

    It is computed for ‖h‖ = ‖μ‖ + σ χ_N. That is exact for P = N(0, σ² I), and an upper bound
    for P = N(μ, Σ) when σ² is Σ's largest eigenvalue. The quadrature assumes nothing about the
    tail and errs upwards, by under 1e-6 nats unless the moment is huge or about to diverge.
    Without a cap, the bound is ``inf`` once σ² reaches `prior_variance_limit`.

    Examples
    --------
    >>> moment = linear_log_moment(
    ...     feature_norm_bound=1, target_bound=1, prior_variance=0.5, dimension=10,
    ...     n_samples=1000, alpha=0.5,
    ... )
    >>> round(moment, 4)
    7.307
    """
    variance = check_number("prior_variance", prior_variance, 0)
    offset, slope = _line(feature_norm_bound, target_bound, centre_norm, variance)
    dimension = check_count("dimension", dimension)
    cap = check_softening(loss_cap, softening)
    offset, slope, cap = (in_moment_units(n_samples, alpha, x) for x in (offset, slope, cap))
    ceiling = cap * cap / 2 * (1 + ROUNDING) if softening == "clip" else math.inf
    if cap > _LARGEST:
        cap, softening = math.inf, "clip"
    if max(offset, slope) > _LARGEST or (math.isinf(cap) and slope >= 1):
        return ceiling
    # The moment grows with the slope and the cap, so the floors keep it an upper bound.
    slope, cap = max(slope, 1 / _LARGEST), max(cap, 1 / _LARGEST)
    if softening == "sqrt" and slope < 1:
        # Softening only lowers the moment, and with no kink the quadrature can be the tighter.
        ceiling = _Integrand(offset, slope, math.inf, "clip", dimension).log_integral()
    return min(ceiling, _Integrand(offset, slope, cap, softening, dimension).log_integral())


def linear_tail_moment(
    *,
    feature_norm_bound: float,
    target_bound: float,
    posterior_variance: float,
    dimension: int,
    loss_cap: float,
    centre_norm: float,
    order: int = 1,
) -> float:
    """Bound E_Q[K^p 1{K ≥ s}] for K(h) = B‖h‖ + C and a Gaussian posterior Q = N(μ, Σ).

    This is Theorem 4.1's tail term, at ‖h‖ = ‖μ‖ + σ χ_N, where σ² is Σ's largest eigenvalue.

    Examples
    --------
    >>> tail = linear_tail_moment(
    ...     feature_norm_bound=1, target_bound=1, posterior_variance=0.01, dimension=2,
    ...     loss_cap=2.3, centre_norm=1,
    ... )
    >>> round(tail, 4)
    0.0259
    """
    variance = check_number("posterior_variance", posterior_variance, 0)
    offset, slope = _line(feature_norm_bound, target_bound, centre_norm, variance)
    half = check_count("dimension", dimension) / 2
    order = check_count("order", order)
    knee = max(check_number("loss_cap", loss_cap, 0) - offset, 0.0) / slope
    powers = np.arange(order + 1)
    choose = np.array([math.comb(order, k) for k in range(order + 1)], dtype=float)
    # E[χᵏ 1{χ ≥ knee}] is E χᵏ times a gamma tail. The margins cover SciPy's error and underflow.
    tails = gammaincc(half + powers / 2, knee * knee / 2) * (1 + 1e-9) + sys.float_info.min
    with np.errstate(over="ignore", invalid="ignore"):
        sizes = offset ** (order - powers) * (math.sqrt(2) * slope) ** powers
        total = float(np.sum(choose * sizes * poch(half, powers / 2) * tails))
    return total if math.isfinite(total) else math.inf


def _line(
    feature_norm_bound: float, target_bound: float, centre_norm: float, variance: float
) -> tuple[float, float]:
    """Return a and b, rounded up, for which K ≤ a + b χ_N."""
    scale = check_number("feature_norm_bound", feature_norm_bound, 0)
    offset = scale * check_size("centre_norm", centre_norm)
    offset += check_size("target_bound", target_bound)
    slope = max(scale * math.sqrt(variance), sys.float_info.min)
    return offset * (1 + ROUNDING), slope * (1 + ROUNDING)


@dataclass(frozen=True)
class _Integrand:
    """exp(g(z)) × χ_N's density, where g(z) is half the square of the softened a + bz.

    g′(z)/z never increases, so g is concave in z², and the integrand has one peak. Every bound
    below rests on that alone: a badly placed peak or cell can only loosen the result.
    """

    offset: float
    slope: float
    cap: float
    softening: str
    dimension: int

    @property
    def knee(self) -> float:
        """The z from which the softening acts."""
        return max(self.cap - self.offset, 0.0) / self.slope

    def exponent(self, points: Array) -> tuple[Array, Array]:
        """Return g and g′."""
        losses = self.offset + self.slope * points
        softened = apply_softening(losses, self.cap, self.softening)
        if self.softening == "clip":
            derivative = (losses < self.cap).astype(float)
        else:
            derivative = np.sqrt(self.cap / np.maximum(losses, self.cap))
        return softened * softened / 2, self.slope * softened * derivative

    def log_value(self, points: Array) -> tuple[Array, Array, Array]:
        """Return the log integrand, its slope, and a bound on the rounding error of the first."""
        height, slope = self.exponent(points)
        density, density_slope, size = log_density(points, self.dimension)
        return height + density, slope + density_slope, ROUNDING * (size + 2 * height)

    def peak(self) -> float:
        """Return roughly where the integrand is largest."""
        shrink, pull = 1 - self.slope**2, self.offset * self.slope
        if shrink > 0:
            plain = (pull + math.sqrt(pull**2 + 4 * shrink * (self.dimension - 1))) / (2 * shrink)
            if plain <= self.knee:
                return plain

        def slope_at(point: float) -> float:
            return float(self.log_value(np.asarray(point))[1])

        start = max(self.knee + ROUNDING * self.cap / self.slope, 1e-12)
        end = 4 * self.slope * self.cap + 2 * math.sqrt(self.dimension)
        if slope_at(start) <= 0:
            return self.knee
        return float(brentq(slope_at, start, end, maxiter=1000))

    def log_integral(self) -> float:
        """Return an upper bound on the log of the integral over z > 0."""
        peak = max(self.peak(), 1e-100)
        top, _, error = self.log_value(np.asarray(peak))

        def first_low(points: Array, otherwise: float) -> float:
            low = np.flatnonzero(self.log_value(points)[0] < top - _DROP - 16 * error)
            return float(points[low[0]]) if low.size else otherwise

        left = first_low(peak * (1 - _LADDER[_LADDER < 1]), 0.0)
        right = first_low(peak + (peak + 1) * _LADDER, 2 * peak + 1)
        pieces = [np.array([left, right])]
        for end in (left, right):
            # The curvature jumps at the knee, so each side of it has cells of its own.
            stops = [peak, self.knee, end] if (self.knee - peak) * (end - self.knee) > 0 else []
            pieces += [a + (b - a) * _SPACING[:-1] for a, b in pairwise(stops or [peak, end])]
        edges = np.unique(np.concatenate(pieces))

        widths = np.diff(edges)
        midpoints = edges[:-1] + widths / 2
        height, slope = self.exponent(midpoints)
        # g's tangent in z² is a line plus g′/(2z)·(z − midpoint)². The density's own −z²/2
        # cancels that square, unless g′ > z. What is left is bounded by its value at the edges.
        bend = np.maximum(slope / midpoints - 1, 0) * widths * widths / 8
        cells = log_cell_bounds(edges, self.dimension, height + bend, slope)
        outside = [self._log_outside(right, -1.0)]
        if left > 0:
            outside.append(self._log_outside(left, 0.5))
        return log_sum(np.append(cells, outside)) if max(outside) < math.inf else math.inf

    def _log_outside(self, point: float, share: float) -> float:
        """Bound the integral past ``point``, where its log falls at ``share`` × its slope there."""
        value, slope, error = self.log_value(np.asarray(point))
        rate = float(share * slope - error / point)
        return float(value + error) - math.log(rate) if rate > 0 else math.inf
