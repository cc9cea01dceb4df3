"""Gaussian moments of any non-decreasing envelope K(‖h‖).

They are integrals against the density of χ_N, the norm of a standard Gaussian.
"""

import math
import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .._checks import check_count, check_number, check_size
from .._typing import Array
from ._rounding import ROUNDING, in_moment_units
from ._softened import apply_softening, check_softening

# K is examined up to this many standard deviations from the prior's centre ...
_HORIZON = 1e30
# ... and is assumed from there on to keep the exponent below this share of the density's z²/2.
_SHARE = 0.999
_TOLERANCE = 1e-4
_MAX_CELLS = 250_000


def gaussian_log_moment(
    *,
    max_loss: Callable[[Array], ArrayLike],
    prior_variance: float,
    dimension: int,
    n_samples: int,
    alpha: float,
    centre_norm: float = 0.0,
    loss_cap: float | None = None,
    softening: str = "clip",
) -> float:
    """Bound a Gaussian prior's log exponential moment for any non-decreasing K(‖h‖).

    The moment and the prior are those of `linear_log_moment`, which is faster and closer for
    K = B‖h‖ + C. The quadrature errs upwards, and K may jump.

    ``max_loss`` is K. It maps an array of norms to the largest loss of any predictor with each
    norm, and must not decrease. The bound is ``inf`` if the moment diverges. It is loose within 1%
    of the variance at which that happens, and ``inf`` within 0.1%.

    Notes
    -----
    No finite number of calls can reveal the tail of K, so one thing is assumed. For the softened
    K, if there is a cap::

        K(‖μ‖ + σz)² ≤ 0.999 m^(1−2α) z²    for every z ≥ 1e30

    The result is ``inf`` if that fails at z = 1e30, or if K/z is still rising there. A finite
    result thus needs no assumption if K/z never rises again, as for a linear or concave K.

    Examples
    --------
    >>> import numpy as np
    >>> moment = gaussian_log_moment(
    ...     max_loss=np.log1p, prior_variance=1, dimension=10, n_samples=1000, alpha=0.5
    ... )
    >>> round(moment, 2)
    1.01
    >>> gaussian_log_moment(
    ...     max_loss=np.square, prior_variance=1e-6, dimension=10, n_samples=1000, alpha=0.5
    ... )
    inf
    """
    variance = check_number("prior_variance", prior_variance, 0)
    envelope = _along_radius(max_loss, centre_norm, variance)
    dimension = check_count("dimension", dimension)
    cap = check_softening(loss_cap, softening)
    unit = max(in_moment_units(n_samples, alpha), sys.float_info.min)

    def exponent(points: Array) -> Array:
        softened = apply_softening(envelope(points), cap, softening)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.where(softened > 0, np.square(unit * softened) / 2, 0.0)

    before, last = exponent(np.array([0.0, _HORIZON / 2, _HORIZON]))[1:]
    if last > min(_SHARE * _HORIZON**2 / 2, 4 * float(before) * (1 + 1e-9)):
        return math.inf
    return _log_expectation(exponent, dimension, _HORIZON, _SHARE)


def gaussian_tail_moment(
    *,
    max_loss: Callable[[Array], ArrayLike],
    posterior_variance: float,
    dimension: int,
    loss_cap: float,
    centre_norm: float,
    order: int = 1,
) -> float:
    """Bound E_Q[K^p 1{K ≥ s}] for any non-decreasing K(‖h‖) and a Gaussian Q = N(μ, Σ).

    This is Theorem 4.1's tail term. It is computed for ‖h‖ = ‖μ‖ + σ χ_N, where σ² is Σ's largest
    eigenvalue, and errs upwards. ``max_loss`` is K, as in `gaussian_log_moment`. For K = B‖h‖ + C,
    `linear_tail_moment` has a closed form.

    Notes
    -----
    No finite number of calls can reveal the tail of K, so one thing is assumed::

        K(‖μ‖ + σz)^p ≤ exp(z²/4)    for every z ≥ 100 + 3√N

    The result is ``inf`` if that fails at the first such z. A finite result thus needs no
    assumption if log K − z²/(4p) never rises again, as for ‖h‖^q with pq ≤ 5000.

    Examples
    --------
    >>> import numpy as np
    >>> tail = gaussian_tail_moment(
    ...     max_loss=np.exp, posterior_variance=0.01, dimension=2, loss_cap=3.5, centre_norm=1
    ... )
    >>> round(tail, 3)
    0.149
    """
    variance = check_number("posterior_variance", posterior_variance, 0)
    envelope = _along_radius(max_loss, centre_norm, variance)
    dimension, order = check_count("dimension", dimension), check_count("order", order)
    cap = check_number("loss_cap", loss_cap, 0)

    def exponent(points: Array) -> Array:
        losses = envelope(points)
        # exp(−800) stands for 0: it is larger, keeps the arithmetic finite, and underflows.
        logs = np.maximum(order * np.log(np.maximum(losses, cap)), -800.0)
        return np.where(losses >= cap * (1 - ROUNDING), logs, -800.0)

    horizon = 100 + 3 * math.sqrt(dimension)
    if exponent(np.array([0.0, horizon]))[1] > horizon**2 / 4:
        return math.inf
    log_tail = _log_expectation(exponent, dimension, horizon, 0.5)
    return math.exp(log_tail) + sys.float_info.min if log_tail < 709 else math.inf


def _along_radius(
    max_loss: Callable[[Array], ArrayLike], centre_norm: float, variance: float
) -> Callable[[Array], Array]:
    """Return z ↦ K(‖μ‖ + σz) for increasing arrays, checking what K returns."""
    centre, std = check_size("centre_norm", centre_norm), math.sqrt(variance)

    def envelope(points: Array) -> Array:
        norms = (centre + std * points) * (1 + ROUNDING)
        try:
            with np.errstate(over="ignore"):
                # The copy keeps a K that works in place from changing the norms in the errors.
                losses = np.broadcast_to(np.asarray(max_loss(norms.copy()), float), norms.shape)
        except (TypeError, ValueError) as error:
            raise ValueError(
                "max_loss must be a function from an array of norms to an array of the same "
                "shape. Write it with NumPy's functions, or wrap it in numpy.vectorize."
            ) from error
        if (bad := np.flatnonzero(~(losses >= 0))).size:
            raise ValueError(
                f"max_loss must not be negative or NaN; got {losses[bad[0]]:g} "
                f"at the norm {norms[bad[0]]:g}."
            )
        highest = np.maximum.accumulate(losses)
        if (bad := np.flatnonzero(losses < highest * (1 - 1e-12))).size:
            raise ValueError(
                f"max_loss must not decrease; it falls from {highest[bad[0]]:g} to "
                f"{losses[bad[0]]:g} at the norm {norms[bad[0]]:g}."
            )
        return highest

    return envelope


def _log_expectation(
    exponent: Callable[[Array], Array], dimension: int, horizon: float, share: float
) -> float:
    """Bound log E exp(g(χ_N)) for a non-decreasing g that is ≤ share·z²/2 past the horizon.

    Each cell takes g's value at its right edge, so the sum is an upper bound on any grid. The
    estimate of its slack only decides which cells to split.
    """
    # Chernoff's bound: 1{χ > H} ≤ exp((1 − share)(χ² − H²)/4).
    beyond = -dimension / 2 * math.log((1 - share) / 2) - (1 - share) * horizon**2 / 4
    bulk = math.sqrt(dimension) + 10
    edges = np.concatenate([np.linspace(0, bulk, 200)[:-1], np.geomspace(bulk, horizon, 300)])
    for _ in range(16):
        heights, widths = exponent(edges), np.diff(edges)
        cells = log_cell_bounds(edges, dimension, heights[1:])
        upper = log_sum(np.append(cells, beyond))
        curvature = 1 + (dimension - 1) / np.square(edges[:-1] + widths / 2)
        slack = np.maximum(np.diff(heights), 0) + curvature * widths * widths / 8
        lower = log_sum(cells - slack)
        allowed = _TOLERANCE * max(1.0, lower / 100)
        if upper - lower <= allowed or widths.size > _MAX_CELLS:
            break
        # Splitting a cell in proportion to the root of its slack minimises the total slack.
        roots = np.sqrt(np.exp(np.clip(cells - lower, -700, 0)) * -np.expm1(-slack))
        wanted = np.ceil(roots * roots.sum() / min(allowed / 1.5, 0.1))
        counts = np.clip(wanted, 1, 8).astype(int)
        ends = np.append(0, np.cumsum(counts))
        edges = np.unique(np.interp(np.arange(ends[-1] + 1), ends, edges))
    return upper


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
