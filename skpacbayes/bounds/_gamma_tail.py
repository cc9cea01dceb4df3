"""The chance that a weighted sum of gamma variables is positive, with a bound on the error.

docs/reference/exact_tail.md derives each formula, under "How it is computed".
"""

import math

import numpy as np
from numpy.typing import NDArray

from .._typing import Array
from ._rounding import ROUNDING

Complexes = NDArray[np.complex128]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(20)
# Gauss's rule errs on a segment by at most this × its length × the integrand's largest modulus
# within 1.5 lengths of its start.
_GAUSS_ERROR = 6 * (2 + math.sqrt(3)) ** (-2 * len(_NODES))
# The path ends where what is left of the integral is about exp(−30) of the whole.
_DEPTH = 30.0
# A rise of log |f| by this much near a segment keeps Gauss's error to the same size.
_GROWTH = 20.0
# The slowest integrand, that of a single loss, needs about 50.
_MAX_SEGMENTS = 150


def tail_ratio(slopes: Array, counts: Array) -> tuple[float, float, float]:
    """Integrate f(z) = ∏ (1 − z·slope)^(−count) / (1 + z) up the imaginary axis, over 2πi.

    That is the tail divided by Chernoff's bound on it. Some slope must be positive. Return the
    integral, a bound on its error, and an estimate of the integral of (1 + z) f(z).
    """
    kept = slopes != 0
    slopes, counts = np.append(slopes[kept], -1.0), np.append(counts[kept], 1.0)
    corners, growth, remainder = _path(1 / slopes, counts)
    steps = np.diff(corners)[:, None]
    nodes = (corners[:-1, None] + steps * (1 + _NODES) / 2).ravel()
    logs = _log_product(np.concatenate([nodes, corners]), slopes, counts)
    terms = np.exp(logs[: nodes.size]) * (steps * _WEIGHTS / 2).ravel()
    heights = logs[nodes.size :].real

    discretisation = _GAUSS_ERROR * (np.abs(steps[:, 0]) @ np.exp(heights[:-1] + growth))
    truncation = remainder * math.exp(heights[-1])
    rounding = ROUNDING * (np.abs(terms) @ (1 + np.abs(nodes) * (counts @ np.abs(slopes))))
    # The factor 2 covers the rounding of the two bounds themselves.
    error = 2 * (discretisation + truncation) + rounding
    # The lower half of the path mirrors the upper, and cancels its real part.
    ratio, moment = terms.sum().imag, (terms @ (1 + nodes)).imag
    return float(ratio) / math.pi, float(error) / math.pi, float(moment) / math.pi


def _path(poles: Array, counts: Array) -> tuple[Complexes, Array, float]:
    """Walk downhill on |f| from 0, within 45° of straight up. Any such path is valid.

    Return the corners; for each segment, a bound on the rise of log |f| within 1.5 lengths of
    its start; and a bound on ∫ |f| straight up from the last corner, over |f| at that corner.
    """
    left, right = -1.0, float(poles[poles > 0].min())
    corners = [0j]
    growth: list[float] = []
    z, step, fall = 0j, 0j, 0.0
    while True:
        across = poles - z.real
        squares = across * across + z.imag**2
        pulls = counts / squares
        curvature, nearest = float(pulls.sum()), math.sqrt(squares.min())
        gradient = complex(pulls @ across, z.imag * curvature)
        remainder = math.pi / 2 * max(abs(z - left), abs(z - right))
        if not growth:
            width = 1 / math.sqrt(curvature)
        # The trapezoid rule tracks the fall of log |f|. It only steers: no bound rests on it.
        fall -= (gradient * step).real / 2
        if fall > _DEPTH + math.log(remainder / width) or len(growth) == _MAX_SEGMENTS:
            return np.array(corners), np.array(growth), remainder

        # The lower |f| has fallen, the more growth a segment can afford.
        allowed = _GROWTH + max(fall, 0) / 2
        radius = min(0.75 * nearest, allowed / (abs(gradient) + math.sqrt(allowed * curvature / 2)))
        bend = curvature / (2 - 2 * radius / nearest)
        radius = min(radius, allowed / (abs(gradient) + math.sqrt(allowed * bend)))
        growth.append(radius * abs(gradient) + radius**2 * bend)
        lean = max(-1.0, min(1.0, -gradient.real / gradient.imag)) if z else 0.0
        step = complex(lean, 1) * (radius / 1.5 / math.hypot(lean, 1))
        fall -= (gradient * step).real / 2
        z += step
        corners.append(z)


def _log_product(points: Complexes, slopes: Array, counts: Array) -> Complexes:
    """Return −Σ count · log(1 − point·slope) at each point."""
    reach = float(np.abs(points).max())
    # Many small slopes cost less as one power series than as a logarithm each.
    small = np.abs(slopes) * reach <= 0.5
    small &= np.count_nonzero(small) > 100
    x = np.multiply.outer(points.real, slopes[~small])
    y = np.multiply.outer(points.imag, slopes[~small])
    # NumPy's complex log1p loses the small arguments that large counts multiply.
    moduli, angles = np.log1p(x * (x - 2) + y * y), np.arctan2(y, 1 - x)
    logs: Complexes = -0.5 * (moduli @ counts[~small]) + 1j * (angles @ counts[~small])
    if small.any():
        scaled, powers = slopes[small] * reach, counts[small]
        # What the series leaves out is below 2⁻⁵³ of Σ count · |point·slope|, as rounding is.
        orders = np.arange(1, 2 + int(-53 / math.log2(np.abs(scaled).max())))
        sums = np.array([np.multiply(powers, scaled, out=powers).sum() for _ in orders])
        logs += np.vander(points / reach, orders.size + 1, increasing=True)[:, 1:] @ (sums / orders)
    return logs
