"""The search for the lattice point that a classifier ships. Any point has a true certificate."""

import math
from dataclasses import dataclass

import numpy as np

from .._priors.ladders import FOLD_FIT_WEIGHT, LATTICE_STEPS
from .._priors.lattice import Lattice, code_length
from .._typing import Array
from .calibration import Leads, stacked_scores
from .error_rate import approximate_bound
from .mean import class_curvature, effective_parameters, has_class_hessians
from .newton import Expansion, Solution
from .rounding import Quadratic, Rounder

_JOINT_SIZE = 1000  # up to this many weights, the classes make up for each other's rounding
_SCORE_BUDGET = 400_000  # the scores computed to compare candidates


@dataclass(frozen=True, eq=False)
class Points:
    """Lattice points, with what is known of each before it meets the rows."""

    k: Array  # (n_points, n_scores, width)
    rung: Array
    scale: Array  # the multiple of the point's weights that fits best
    damage: Array  # the rise of the training objective, by its quadratic model
    nats: Array

    def __getitem__(self, index: Array) -> "Points":
        return Points(
            self.k[index], self.rung[index], self.scale[index], self.damage[index], self.nats[index]
        )


class Proposer:
    """Proposes lattice points near some weights, from the training loss's curvature there."""

    def __init__(self, lattice: Lattice, weights: Array, expansion: Expansion) -> None:
        self._lattice, self._shape = lattice, weights.shape
        family, intercept = lattice.prior.family, lattice.prior.coordinates.intercept
        centre = family.whiten(weights - family.mean).ravel()
        self._quadratic = Quadratic(centre, _lattice_hessian(lattice, expansion))
        free = np.zeros(weights.shape, dtype=bool)
        free[: max(1, len(weights) - 1), -1] = intercept
        self._rounder = Rounder(self._quadratic, free.ravel())
        # The fold's own fit, or a constant classifier, which rounding may never reach.
        self._plainest = np.zeros(weights.shape)
        if intercept and not lattice.prior.informed:
            likeliest = np.argmax(np.bincount(expansion.problem.y, expansion.problem.row_weight))
            self._plainest[:, -1] = (
                2 * likeliest - 1 if len(weights) == 1 else np.arange(len(weights)) == likeliest
            )

    def propose(self, damage: float, octaves: tuple[float, float], n_steps: int) -> Points:
        """Return distinct points, with steps that lie so many octaves from the typical one."""
        prior = self._lattice.prior
        step, price = self._rounder.typical(damage)
        n_steps = max(4, min(n_steps, 300_000 // math.prod(self._shape)))
        steps = np.repeat(step * 2 ** np.linspace(*octaves, n_steps), 3)
        rung = np.zeros(len(steps), dtype=int)
        if prior.informed:
            rung = np.array([round(LATTICE_STEPS.position(each)) for each in steps])
            steps = np.array([LATTICE_STEPS.value(each) for each in rung])
        k = self._rounder.round(steps, price * np.tile([0.3, 0.8, 2.0], n_steps)).reshape(
            -1, *self._shape
        )
        if self._shape[0] > 1:
            # Of all the k that give one classifier, the one with zero medians is shortest.
            k = k - np.sort(k, axis=1)[:, [self._shape[0] // 2]]
        k, rung, steps = (
            np.concatenate([k, self._plainest[None]]),
            np.append(rung, 0),
            np.append(steps, 1),
        )
        keep = list(
            {
                (each.tobytes(), r): i for i, (each, r) in enumerate(zip(k, rung, strict=True))
            }.values()
        )
        k, rung, steps = k[keep], rung[keep], steps[keep]
        flat = (k - k.mean(axis=1, keepdims=True) if self._shape[0] > 1 else k).reshape(len(k), -1)
        if prior.informed:
            scale, loss = np.ones(len(k)), self._quadratic.at(steps[:, None] * flat)
        else:
            scale, loss = self._quadratic.along(flat)
            scale = np.where(scale > 0, scale, steps)
        nats = code_length(k, prior.coordinates.intercept) + [
            point_fee(self._lattice, r) for r in rung
        ]
        if prior.informed:
            nats[~k.any(axis=(1, 2))] = -math.log(FOLD_FIT_WEIGHT)
        return Points(k, rung, scale, loss, nats)


def point_fee(lattice: Lattice, rung: int) -> float:
    """Return what a point other than 0 pays for its step."""
    return (
        LATTICE_STEPS.charge(rung) - math.log1p(-FOLD_FIT_WEIGHT) if lattice.prior.informed else 0.0
    )


def point_weights(lattice: Lattice, points: Points) -> Array:
    steps = np.array([lattice.step(rung) for rung in points.rung])
    return lattice.weights(points.k, steps[:, None, None])


def _lattice_hessian(lattice: Lattice, expansion: Expansion) -> Array:
    """Return the penalised loss's Hessian in the lattice's coordinates, as fully as is cheap."""
    family, penalty = lattice.prior.family, expansion.problem.penalty
    n_scores, width = expansion.weights.shape
    if not has_class_hessians(n_scores, width):
        # An informed prior's shape is diagonal at this size too.
        return ((expansion.diagonal + penalty) * family.shape**2).ravel()
    shape = np.diag(family.shape) if family.is_diagonal else family.shape
    if n_scores == 1 or n_scores * width > _JOINT_SIZE:
        return shape.T @ (expansion.class_hessians + np.diag(penalty)) @ shape
    # What all classes share is removed before shipping, so it is all but free.
    hessian = expansion.hessian + np.kron(np.eye(n_scores) - 0.999 / n_scores, np.diag(penalty))
    if lattice.prior.informed:
        shape = np.kron(np.eye(n_scores), shape)
        hessian = shape.T @ hessian @ shape
    return hessian[None]


def faithful_point(lattice: Lattice, solution: Solution, delta: float) -> tuple[Array, int, float]:
    """Return the best-certified k, its rung and its scale, among those that fit like the mean."""
    problem, mean, prior = solution.expansion.problem, solution.weights, lattice.prior
    proposer = Proposer(lattice, mean, solution.expansion)
    weight, size = problem.row_weight, problem.rows.n_rows * len(mean)
    n_points = int(np.clip(_SCORE_BUDGET // size, 6, 48))
    if size > 8 * _SCORE_BUDGET:
        n_points = 3

    loss = float(
        Leads.of(stacked_scores(problem.rows, mean[None]), problem.y).loss(np.ones(1), weight)[0]
    )
    count = float(effective_parameters(class_curvature(solution), problem.penalty).sum())
    # Noise in the fit already costs half a nat for each parameter on new rows, and loss + count
    # estimates the loss there. Rounding may add a part of the first, or a hundredth of the loss.
    allowance = max(min(count / 3, (loss + count) / 10), loss / 100)
    # A heavy penalty leaves little to learn, and rounding must keep most of that.
    learnt = weight.sum() * math.log(max(2, len(mean))) - loss
    allowance = max(min(allowance, learnt / 4), 1e-12 * loss, 1e-300)

    for attempt in range(8):
        points = proposer.propose(allowance / 64**attempt, (-1.2, 2.0), 48)
        points = points[_shortlist(points, allowance / 64**attempt, n_points)]
        weights = point_weights(lattice, points)
        leads = Leads.of(stacked_scores(problem.rows, weights), problem.y)
        ridge = np.sum(problem.penalty * weights**2, axis=(1, 2))
        scale = leads.best_scale(
            points.scale, weight, 1 if size < _SCORE_BUDGET else 0, ridge=ridge
        )
        excess = leads.loss(scale, weight) - loss
        if excess.min() <= allowance:
            break
    risk = np.count_nonzero(leads.wrong() & prior.certified, axis=1) / prior.n_samples
    bound = approximate_bound(risk, points.nats - math.log(delta), prior.n_samples)
    best = int(np.argmin(np.where(excess <= allowance, bound + 1e-9 * points.nats, 1e9 + excess)))
    return points.k[best], int(points.rung[best]), float(scale[best])


def _shortlist(points: Points, allowance: float, size: int) -> Array:
    """Return the shortest points under each of several limits, as the model of damage is rough."""
    chosen: list[int] = []
    limits = (0.4, 0.8, 1.0, 1.3, 2.0) if size > 6 else (0.5, 0.85, 1.0)
    for turn, limit in enumerate(limits, start=1):
        order = np.lexsort((points.nats.round(6), np.maximum(points.damage, limit * allowance)))
        fresh = [i for i in order if i not in chosen]
        chosen += fresh[: size * turn // len(limits) - len(chosen)]
    return np.array(chosen)
