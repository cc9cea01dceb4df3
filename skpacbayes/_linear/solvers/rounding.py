"""Integer points near a minimum of a quadratic, which are also short to describe.

Coordinates are rounded one at a time, the least useful first, and the others make up for each
(Babai's nearest plane). Each rounding weighs its damage against its code length, so that weights
that hardly matter become 0. Many step sizes and prices are tried side by side.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..._typing import Array
from .newton import upper_factor


@dataclass(frozen=True, eq=False)
class Quadratic:
    """½ (u − centre)ᵀ H (u − centre), over flat vectors u.

    H is a vector if it is diagonal, or else an array of equal blocks along its diagonal.
    """

    centre: Array
    hessian: Array

    def times(self, points: Array) -> Array:
        if self.hessian.ndim == 1:
            return points * self.hessian
        blocks = points.reshape(len(points), len(self.hessian), -1).transpose(1, 0, 2)
        return (blocks @ self.hessian).transpose(1, 0, 2).reshape(points.shape)

    def at(self, points: Array) -> Array:
        change = points - self.centre
        return np.einsum("ij,ij->i", change, self.times(change)) / 2

    def along(self, points: Array) -> tuple[Array, Array]:
        """Return the best multiple of each point, and the value there."""
        product, centre = self.times(points), self.centre
        size, overlap = np.maximum(np.einsum("ij,ij->i", product, points), 1e-300), product @ centre
        return overlap / size, (self.times(centre[None])[0] @ centre - overlap**2 / size) / 2


class Rounder:
    """Rounds a quadratic's centre. Coordinates marked ``free`` go last, and pay no price."""

    def __init__(self, quadratic: Quadratic, free: Array) -> None:
        self._centre, self._free, hessian = quadratic.centre, free, quadratic.hessian
        self._blocks: list[tuple[Array, Array]] = []
        if hessian.ndim == 1:
            self._stiffness, gain = hessian, hessian * self._centre**2 / 2
        else:
            self._stiffness, gain = np.empty(free.shape), np.empty(free.shape)
            indexes = np.arange(free.size).reshape(len(hessian), -1)
            for index, block in zip(indexes, hessian, strict=True):
                order, factor = _most_useful_first(block, self._centre[index], free[index])
                index = index[order]
                self._stiffness[index] = np.diag(factor) ** 2
                gain[index] = (factor @ self._centre[index]) ** 2 / 2
                self._blocks.append((index, factor / np.diag(factor)[:, None]))
        self._by_gain = np.argsort(gain, kind="stable")
        self._lost = np.cumsum(gain[self._by_gain])

    def typical(self, damage: float) -> tuple[float, float]:
        """Return a step and a price for each nat, at which rounding does about this damage."""
        dropped = min(int(np.searchsorted(self._lost, damage / 2)), len(self._lost) - 1)
        kept = self._stiffness[self._by_gain[dropped:]]
        return math.sqrt(12 * damage / kept.sum()), damage / len(kept)

    def round(self, steps: Array, prices: Array) -> Array:
        """Return one integer point for each pair of a step and a price."""
        # The price of being non-zero, and of each further unit, under a code fitted to this size.
        size = np.maximum(np.abs(self._centre).mean() / steps, 0.05)
        each = np.log1p(1 / np.maximum(size - 0.3, 0.15))
        first = 1 - np.log(np.minimum(size, 1))
        give = np.outer(~self._free / self._stiffness, prices / steps**2)
        shrink, threshold = give * each, 0.5 + give * first
        target = self._centre[:, None] / steps

        def rounded(value: Array, i: int | slice) -> Array:
            length = np.abs(value)
            kept = np.maximum(np.rint(length - shrink[i]), 1) * (length > threshold[i])
            return np.copysign(kept, value)

        if not self._blocks:
            return np.add(rounded(target, slice(None)).T, 0.0, order="C")
        points = np.empty(target.shape)
        for index, factor in self._blocks:
            wanted, chosen = factor @ target[index], np.zeros((len(index), len(steps)))
            for row in range(len(index) - 1, -1, -1):
                made_up = factor[row, row + 1 :] @ chosen[row + 1 :]
                chosen[row] = rounded(wanted[row] - made_up, index[row])
            points[index] = chosen
        return points.T + 0.0


def _most_useful_first(hessian: Array, centre: Array, free: Array) -> tuple[Array, Array]:
    """Order coordinates by forward selection, and return H's Cholesky factor in that order."""
    size = len(centre)
    root = upper_factor(hessian)
    hessian = root.T @ root
    floor = 1e-14 * np.diag(hessian)
    pull, stiffness = hessian @ centre, np.diag(hessian).copy()
    factor, order = np.zeros((size, size)), np.empty(size, dtype=np.intp)
    # Duplicated columns tie exactly. The tilt decides, so that rounding error does not.
    waiting, leaders = 1 + 1e-6 * np.linspace(1, 0, size), np.flatnonzero(free)
    for i in range(size):
        if i < len(leaders):
            j = leaders[i]
        else:
            j = ((pull * pull / np.maximum(stiffness, floor) + 1e-12) * waiting).argmax()
        pivot = math.sqrt(max(stiffness[j], floor[j]))
        row = (hessian[j] - factor[:i, j] @ factor[:i]) / pivot
        row[j] = pivot
        pull -= row * (pull[j] / pivot)
        stiffness -= row * row
        factor[i], order[i], waiting[j] = row, j, 0
        pull[j] = 0
    return order, np.triu(factor[:, order])
