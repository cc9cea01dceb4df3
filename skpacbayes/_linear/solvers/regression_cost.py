"""A regressor's Gibbs bound on a sample of the certified rows, for the solvers to minimise."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ..._rows.passes import spread_out
from ..._rows.table import Table
from ..._typing import Array
from ..trusted.blocks import Block
from ..trusted.losses import ErrorLoss
from ..trusted.normal import Polyline, density, standardised
from .caps import RowErrors
from .spread import Cost

_CHORDS = 5  # enough to steer; the certificate uses more
_LARGE_SHARE = 8  # one part in so many of a sample is the largest errors
_FENCE, _FENCE_STIFFNESS = 0.97, 2000  # where in the cap errors are held back, and how hard


class Rate(NamedTuple):
    """A stepped loss and a rung of η, with what the core will make of them."""

    step: int
    rung: int
    value: float
    loss: ErrorLoss
    nats: float


def weighted_sample(table: Table, errors: RowErrors, size: int) -> tuple[Array, Array]:
    """Return rows and their weights that stand for all, the largest errors each for itself."""
    if table.n_rows <= size:
        return np.arange(table.n_rows), np.ones(table.n_rows)
    n_large = -(-size // _LARGE_SHARE)

    def largest(values: Array, rows: Array) -> tuple[Array, Array]:
        kept = np.argpartition(values, -min(n_large, len(values)))[-n_large:]
        return values[kept], rows[kept]

    _, large = table.reduce(
        lambda chunk: largest(errors(chunk), chunk.start + np.arange(len(chunk.y))),
        lambda a, b: largest(np.append(a[0], b[0]), np.append(a[1], b[1])),
    )
    index = np.union1d(large, spread_out(table.n_rows, size))
    is_large = np.isin(index, large)
    return index, np.where(is_large, 1, (table.n_rows - len(large)) / np.count_nonzero(~is_large))


def expected_gradient(
    polyline: Polyline, y: Array, mean: Array, std: Array
) -> tuple[Array, Array, Array]:
    """Return a polyline's expectations, and their derivatives in ``mean`` and ``std``."""
    residual, bends, jump = mean - y, polyline.bends(), polyline.peak - polyline.values[-1]
    total = polyline.without_noise(y, residual)
    by_mean, by_std = np.zeros(len(y)), np.zeros(len(y))
    for sign, limit in zip((-1, 1), polyline.limits(y), strict=True):
        z = standardised(sign * residual - np.minimum(polyline.knots[:, None], limit), std)
        beyond, height = ndtr(z), density(z)
        total += std * (bends @ (height + z * (beyond - (z > 0)))) + jump * beyond[-1]
        edge = jump * height[-1] / np.maximum(std, 1e-100)
        by_mean += sign * (bends @ beyond + edge)
        by_std += bends @ height - edge * z[-1]
    return total, by_mean, by_std


@dataclass(frozen=True, eq=False)
class Sample:
    """Certified rows that stand for all of them."""

    block: Block
    y: Array
    weight: Array
    n_samples: int
    nats: float  # what the bound pays besides KL and the rate

    def bound(self, rate: Rate, mean: Array, variance: Array, kl: float) -> float:
        polyline = rate.loss.polyline(2 * _CHORDS, rate.value)
        total = float(polyline.expected(self.y, mean[0], np.sqrt(variance[0])) @ self.weight)
        return -math.expm1(-(total + kl + self.nats + rate.nats) / self.n_samples) / rate.value

    def cost(
        self, rate: Rate, *, fence: float | None = None, temperature: float | None = None
    ) -> Cost:
        """Return the bound's exponent in nats, with errors past a ``fence`` held back.

        With a ``temperature`` λ, it is λ · Σ loss + KL instead.
        """
        polyline = rate.loss.polyline(_CHORDS, 0.0 if temperature else rate.value)
        weight = self.weight * (temperature or 1)
        origin: list[float] = []

        def cost(mean: Array, variance: Array, kl: float) -> tuple[float, Array, Array, float]:
            std = np.sqrt(variance[0])
            losses, by_mean, by_std = expected_gradient(polyline, self.y, mean[0], std)
            if fence is not None:
                residual = (mean[0] - self.y) / fence
                over = residual - np.clip(residual, -_FENCE, _FENCE)
                losses = losses + _FENCE_STIFFNESS * over**2
                by_mean = by_mean + 2 * _FENCE_STIFFNESS * over / fence
            value = float(losses @ weight) + kl
            # Measured from the start, so that a relative tolerance applies to the gain.
            if not origin:
                origin.append(value - kl - self.nats)
            by_variance = weight * by_std / np.maximum(2 * std, 1e-100)
            return value - origin[0], (weight * by_mean)[None], by_variance[None], 1.0

        return cost
