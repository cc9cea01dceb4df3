"""Lattice points near given weights, which are also short to describe.

The training loss's curvature gives a quadratic. Its coordinates are rounded one at a time, the
least useful first, and the others make up for each (Babai's nearest plane). Each rounding weighs
its damage against its code length, so that weights that hardly matter become 0.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..._typing import Array
from ..trusted.ladders import LATTICE_STEPS, LEAVING, penalty_charges
from ..trusted.lattice import Lattice, code_length
from .mean import has_class_hessians
from .newton import Expansion, upper_factor
from .rows import class_totals

_JOINT_SIZE = 1000  # up to this many weights, the classes make up for each other's rounding
_ROUNDED_WEIGHTS = 25_000  # over all the steps that are tried at once
_PRICES = (0.3, 0.8, 2.0)  # multiples of the typical price of a nat


@dataclass(frozen=True, eq=False)
class Points:
    """Lattice points, with what is known of each before it meets the rows."""

    k: Array  # (n_points, n_scores, width)
    rung: Array
    weights: Array
    scale: Array  # the multiple of the weights that fits best
    damage: Array  # the rise of the quadratic that was rounded
    nats: Array

    def __getitem__(self, index: Array) -> "Points":
        return Points(**{name: values[index] for name, values in vars(self).items()})


def point_charge(lattice: Lattice, rung: int) -> float:
    """Return what a point other than 0 pays for its step."""
    if not lattice.prior.informed:
        return 0.0
    return LATTICE_STEPS.charge(rung) + sum(LEAVING.values())


class Proposer:
    """Rounds ``weights`` under the penalised loss's Hessian, plus an ``extra`` for each score.

    That is a matrix if the class Hessians are cheap, and otherwise a diagonal.
    """

    def __init__(
        self, lattice: Lattice, weights: Array, expansion: Expansion, extra: Array | float = 0.0
    ) -> None:
        self._lattice, self._shape = lattice, weights.shape
        prior, problem = lattice.prior, expansion.problem
        centre = prior.family.whiten(weights - prior.family.mean).ravel()
        self._quadratic = Quadratic(centre, _lattice_hessian(lattice, expansion, extra))
        free = np.zeros(weights.shape, dtype=bool)
        free[: max(1, len(weights) - 1), -1] = prior.coordinates.intercept
        self._rounder = Rounder(self._quadratic, free.ravel())
        # The fold's own fit, or a constant classifier, which rounding may never reach.
        self._plainest = np.zeros(weights.shape)
        if prior.coordinates.intercept and not prior.informed:
            likeliest = np.argmax(class_totals(problem.rows.table, problem.weighting, len(weights)))
            alone = np.arange(len(weights)) == likeliest
            self._plainest[:, -1] = 2 * likeliest - 1 if len(weights) == 1 else alone

    def propose(self, damage: float, octaves: tuple[float, float], n_steps: int) -> Points:
        """Return distinct points, with steps that lie so many octaves from the typical one."""
        lattice, prior, n_scores = self._lattice, self._lattice.prior, self._shape[0]
        step, price = self._rounder.typical(damage)
        n_steps = max(5, min(n_steps, _ROUNDED_WEIGHTS // math.prod(self._shape)))
        steps = np.repeat(step * 2 ** np.linspace(*octaves, n_steps), len(_PRICES))
        rung = np.zeros(len(steps), dtype=int)
        if prior.informed:
            rung = np.array([round(LATTICE_STEPS.position(each)) for each in steps])
            steps = np.array([LATTICE_STEPS.value(each) for each in rung])
        k = self._rounder.round(steps, price * np.tile(_PRICES, n_steps)).reshape(-1, *self._shape)
        if n_scores > 1:
            # Of all the k that give one classifier, the one with zero medians is shortest.
            k = k - np.sort(k, axis=1)[:, [n_scores // 2]]
        k = np.concatenate([k, self._plainest[None]])
        rung, steps = np.append(rung, 0), np.append(steps, 1)
        keep = list({(k[i].tobytes(), rung[i]): i for i in range(len(k))}.values())
        k, rung, steps = k[keep], rung[keep], steps[keep]

        flat = (k - k.mean(axis=1, keepdims=True) if n_scores > 1 else k).reshape(len(k), -1)
        nats = code_length(k, prior.coordinates.intercept)
        if prior.informed:
            nats += [point_charge(lattice, each) for each in rung]
            nats[~flat.any(axis=1)] = sum(penalty_charges(0, False).values())
            weights = lattice.weights(k, steps[:, None, None])
            rise = self._quadratic.at(steps[:, None] * flat)
            return Points(k, rung, weights, np.ones(len(k)), rise, nats)
        scale, rise = self._quadratic.along(flat)
        scale = np.where(scale > 0, scale, steps)
        return Points(k, rung, lattice.weights(k, 1.0), scale, rise, nats)


def _lattice_hessian(lattice: Lattice, expansion: Expansion, extra: Array | float) -> Array:
    """Return the Hessian in the lattice's coordinates, as fully as is cheap."""
    family, (n_scores, width) = lattice.prior.family, expansion.weights.shape
    penalty = expansion.problem.penalty
    if not has_class_hessians(n_scores, width):
        # An informed prior's shape is diagonal at this size too.
        return ((expansion.diagonal + (penalty + extra)) * family.shape**2).ravel()
    stiffness = np.diag(penalty) + extra
    shape = np.diag(family.shape) if family.is_diagonal else family.shape
    if n_scores == 1 or n_scores * width > _JOINT_SIZE:
        return shape.T @ (expansion.class_hessians + stiffness) @ shape
    # What all classes share is removed before shipping, so it is all but free.
    hessian = expansion.hessian + np.kron(np.eye(n_scores) - 0.999 / n_scores, stiffness)
    if lattice.prior.informed:
        shape = np.kron(np.eye(n_scores), shape)
        hessian = shape.T @ hessian @ shape
    return hessian[None]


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
