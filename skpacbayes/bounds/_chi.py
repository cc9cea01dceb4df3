"""Upper bounds on integrals against the density of χ_N, the norm of a standard Gaussian."""

import math

import numpy as np

from .._typing import Array
from ._rounding import ROUNDING


def log_density(points: Array, dimension: int) -> tuple[Array, Array, Array]:
    """Return the log density at positive points, its slope, and the size of its terms."""
    constant = (dimension / 2 - 1) * math.log(2) + math.lgamma(dimension / 2)
    power, square = (dimension - 1) * np.log(points), points * points
    size = np.abs(power) + square + (abs(constant) + dimension)
    return power - square / 2 - constant, (dimension - 1) / points - points, size


def log_cell_bounds(
    edges: Array, dimension: int, height: Array, slope: Array | float = 0.0
) -> Array:
    """Bound log ∫ exp(height + slope·(z − midpoint)) × the density, over each cell.

    The log density is concave, so its tangent at the midpoint lies above it, and the exponential
    of a line has an exact integral.
    """
    widths = np.diff(edges)
    midpoints = edges[:-1] + widths / 2
    density, density_slope, size = log_density(midpoints, dimension)
    rise = np.maximum(np.abs(slope + density_slope) * widths, 1e-300)
    log_line = rise / 2 + np.log(widths * (-np.expm1(-rise) / rise))
    size += np.abs(height) + np.abs(slope) * midpoints + np.abs(log_line)
    return height + density + log_line + ROUNDING * size


def log_sum(terms: Array) -> float:
    """Return log Σ exp(terms), rounded up. SciPy's costs more than the cells themselves."""
    top = float(terms.max())
    # The floor keeps exp out of the slow denormal range, and can only raise the sum.
    total = float(np.exp(np.maximum(terms - top, -700)).sum())
    return top + math.log(total) + ROUNDING * (abs(top) + 64)
