"""Lattice points near given weights, from the training loss's curvature there."""

import math
from dataclasses import dataclass

import numpy as np

from ..._typing import Array
from ..trusted.ladders import LATTICE_STEPS, LEAVING, penalty_charges
from ..trusted.lattice import Lattice, code_length
from .mean import has_class_hessians
from .newton import Expansion
from .rounding import Quadratic, Rounder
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
    """Rounds ``weights`` under the loss's Hessian plus ``stiffness``, which all scores share.

    ``stiffness`` is a matrix if the class Hessians are cheap, and otherwise a diagonal.
    """

    def __init__(
        self, lattice: Lattice, weights: Array, expansion: Expansion, stiffness: Array
    ) -> None:
        self._lattice, self._shape = lattice, weights.shape
        prior, problem = lattice.prior, expansion.problem
        centre = prior.family.whiten(weights - prior.family.mean).ravel()
        self._quadratic = Quadratic(centre, _lattice_hessian(lattice, expansion, stiffness))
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


def penalty_stiffness(expansion: Expansion) -> Array:
    """Return the penalty in the form that `Proposer` takes."""
    penalty = expansion.problem.penalty
    return np.diag(penalty) if has_class_hessians(*expansion.weights.shape) else penalty


def _lattice_hessian(lattice: Lattice, expansion: Expansion, stiffness: Array) -> Array:
    """Return the Hessian in the lattice's coordinates, as fully as is cheap."""
    family, (n_scores, width) = lattice.prior.family, expansion.weights.shape
    if stiffness.ndim == 1:
        # An informed prior's shape is diagonal at this size too.
        return ((expansion.diagonal + stiffness) * family.shape**2).ravel()
    shape = np.diag(family.shape) if family.is_diagonal else family.shape
    if n_scores == 1 or n_scores * width > _JOINT_SIZE:
        return shape.T @ (expansion.class_hessians + stiffness) @ shape
    # What all classes share is removed before shipping, so it is all but free.
    hessian = expansion.hessian + np.kron(np.eye(n_scores) - 0.999 / n_scores, stiffness)
    if lattice.prior.informed:
        shape = np.kron(np.eye(n_scores), shape)
        hessian = shape.T @ hessian @ shape
    return hessian[None]
