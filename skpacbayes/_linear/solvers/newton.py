"""Newton's method for a penalised, weighted training loss."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.sparse.linalg import LinearOperator, cg

from ..._rows.passes import can_copy
from ..._typing import Array
from ..settings import Stop
from ..trusted.blocks import Block, DenseBlock
from .algebra import upper_factor
from .rows import Batch, Rows, Weighting, random_signs
from .training_losses import Curvature, TrainingLoss

_WARM_START_ROWS = 20_000  # from here, a fit to an eighth of the rows saves passes over all of them
_WARM_START_ROWS_PER_WEIGHT = 200  # with fewer, that fit is too noisy to help
# A sample this large has a Hessian good enough to steer by, which spares the costly part of a pass.
_HESSIAN_ROWS, _HESSIAN_ROWS_PER_WEIGHT = 50_000, 200
_AGREEMENT = 0.5  # the largest relative gap between that sample's halves, in any direction
_STALE = 0.2  # if the promised gain falls by less than this factor, all the rows give the Hessian
_STEEPEST = 0.05  # no faster fall of the promised gain is counted on
_NEAR = 0.05  # a step that promises under this share of the loss hardly changes the Hessian
_DIRECT_WEIGHTS = {True: 400, False: 150}  # up to here a Hessian is cheap: for one score, or more
_CG_ACCURACY = 0.25  # the next Newton step mends a rough one more cheaply than CG would
_FAR_CG_ACCURACY = 0.4  # far from the minimum, the quadratic model is no better than this
_FRESH_SCALING = 6  # CG's scaling costs a pass, and serves this many steps
_CG_STEPS = 250  # an ill-conditioned step is cut short, and still descends


@dataclass(frozen=True)
class Problem:
    """Σᵢ weightᵢ · loss((origin + weights) · zᵢ, yᵢ) + ½ Σⱼ penaltyⱼ ‖column j of weights‖²."""

    rows: Rows
    weighting: Weighting
    loss: TrainingLoss
    penalty: Array
    n_scores: int = 1
    origin: Array | float = 0.0

    def sample(self, size: int) -> "Problem":
        """Return the problem on some of its rows, weighted to stand for all of them."""
        rows = self.rows.sample(size)
        weighting = self.weighting.times(self.rows.n_rows / rows.n_rows)
        return replace(self, rows=rows, weighting=weighting)

    def expand(self, weights: Array, *, with_hessian: bool = False) -> "Expansion":
        """Return the objective and its derivatives at ``weights``, in one pass over the rows."""
        rows = self.rows
        fits = rows.table.may_be_copied and can_copy(16 * rows.n_rows * self.n_scores)
        keep = fits and not with_hessian
        at = _Derivatives(self.loss, self.weighting, self.origin + weights, keep or rows.is_kept)

        def terms(batch: Batch) -> tuple[float, Array, float, Array]:
            loss, slope, curvature, weight = at.loss_slope_curvature_weight(batch)
            hessian = _block_hessian(batch.block, curvature) if with_hessian else np.zeros(0)
            return loss, batch.block.combine(slope), weight, hessian

        loss, gradient, total_weight, hessian = self.rows.total(terms, per_row=self.n_scores)
        value = loss + 0.5 * float(np.sum(self.penalty * weights**2))
        gradient = gradient + self.penalty * weights
        known = hessian if with_hessian else None
        return Expansion(self, weights, value, gradient, total_weight, at, known)


class _Derivatives:
    """A loss at some weights. Its curvature is remembered where that takes little memory."""

    def __init__(
        self, loss: TrainingLoss, weighting: Weighting, weights: Array, keep: bool
    ) -> None:
        self._loss, self._weighting, self._weights, self._keep = loss, weighting, weights, keep
        self._curvatures: dict[int, Curvature] = {}

    def loss_slope_curvature_weight(self, batch: Batch) -> tuple[float, Array, Curvature, float]:
        weight, scores = self._weighting(batch), batch.block.scores(self._weights)
        loss, slope, curvature = self._loss.loss_gradient_curvature(scores, batch.y, weight)
        if self._keep:
            self._curvatures[batch.start] = curvature
        return loss, slope, curvature, float(weight.sum())

    def curvature(self, batch: Batch) -> Curvature:
        return self._curvatures.get(batch.start) or self.loss_slope_curvature_weight(batch)[2]


@dataclass(frozen=True)
class Expansion:
    """A problem's second-order expansion. Hessians are those of the loss, without the penalty."""

    problem: Problem
    weights: Array
    value: float
    gradient: Array
    total_weight: float
    _at: _Derivatives = field(repr=False)
    _hessian: Array | None = field(repr=False)

    @property
    def loss(self) -> float:
        """The value without the penalty."""
        return self.value - 0.5 * float(np.sum(self.problem.penalty * self.weights**2))

    def rescaled(self, problem: Problem) -> "Expansion":
        """Return the expansion of a problem that differs in its penalty and its weights' factor."""
        ratio, weights = problem.weighting.factor / self.problem.weighting.factor, self.weights
        slope = ratio * (self.gradient - self.problem.penalty * weights)
        return Expansion(
            problem,
            weights,
            ratio * self.loss + 0.5 * float(np.sum(problem.penalty * weights**2)),
            slope + problem.penalty * weights,
            ratio * self.total_weight,
            _Derivatives(problem.loss, problem.weighting, problem.origin + weights, False),
            ratio * self.hessian,
        )

    def _total(self, function: Callable[[Block, Curvature], Array]) -> Array:
        at = self._at
        return self.problem.rows.total(
            lambda batch: function(batch.block, at.curvature(batch)), per_row=self.problem.n_scores
        )

    @cached_property
    def hessian(self) -> Array:
        """Shape (n_scores · width, n_scores · width)."""
        return self._total(_block_hessian) if self._hessian is None else self._hessian

    @cached_property
    def class_hessians(self) -> Array:
        """The diagonal blocks, of shape (n_scores, width, width)."""
        if self._hessian is None and "hessian" not in self.__dict__:
            return self._total(
                lambda block, curvature: np.array([block.gram(each) for each in curvature.diagonal])
            )
        return np.einsum("kikj->kij", self.hessian.reshape(self.weights.shape * 2))

    @cached_property
    def diagonal(self) -> Array:
        """Shape (n_scores, width)."""
        if self._hessian is not None:
            return np.diag(self._hessian).reshape(self.weights.shape)
        squares = self._total(lambda block, curvature: block.square_combine(curvature.diagonal))
        return np.maximum(squares, 0)

    def curvature(self, *, full: bool) -> Array:
        return self.class_hessians if full else self.diagonal

    def probed_parameters(self) -> float:
        """Estimate tr (H + P)⁻¹ H for one score, from one fixed vector of random signs."""
        at = self._at

        def signed(batch: Batch) -> Array:
            signs = random_signs(batch.start, len(batch.y))
            return batch.block.combine(np.sqrt(at.curvature(batch).direct) * signs)

        probe = self.problem.rows.total(signed)
        return -float(np.sum(probe * replace(self, gradient=probe).step(accuracy=0.05)))

    def step(self, accuracy: float, diagonal: Array | None = None) -> Array:
        """Return the Newton step: exactly if the Hessian is at hand, or by conjugate gradients.

        Those are scaled by the Hessian's ``diagonal``, for which an earlier iterate's will do.
        """
        penalty, shape = self.problem.penalty, self.weights.shape
        if self._hessian is not None:
            hessian = self._hessian + np.diag(np.tile(penalty, shape[0]))
            factor = upper_factor(hessian), False
            return -cho_solve(factor, self.gradient.ravel(), check_finite=False).reshape(shape)
        unit = 1 / np.sqrt((self.diagonal if diagonal is None else diagonal) + penalty)

        def product(vector: Array) -> Array:
            change = unit * vector.reshape(shape)
            curved = self._total(
                lambda block, each: block.combine(each.apply(block.scores(change)))
            )
            return (unit * (penalty * change + curved)).ravel()

        operator = LinearOperator((unit.size, unit.size), product, dtype=float)
        target = -(unit * self.gradient).ravel()
        solution, _ = cg(operator, target, rtol=accuracy, maxiter=_CG_STEPS)
        return unit * solution.reshape(shape)


def _block_hessian(block: Block, curvature: Curvature) -> Array:
    if curvature.shared is None:
        return block.gram(curvature.direct[0])
    shared, width = curvature.shared, block.width
    n_scores = len(shared)
    hessian = np.empty((n_scores, width, n_scores, width))
    if isinstance(block := block.kept(), DenseBlock):
        outer = (shared[:, None] * block.columns()).reshape(-1, block.n_rows)
        np.negative((outer @ outer.T).reshape(hessian.shape), out=hessian)
    else:
        for j, k in zip(*np.triu_indices(n_scores, 1), strict=True):
            hessian[j, :, k] = hessian[k, :, j] = -block.gram(shared[j] * shared[k])
    for own, values in enumerate(curvature.diagonal):
        hessian[own, :, own] = block.gram(values)
    return hessian.reshape(n_scores * width, -1)


@dataclass(frozen=True)
class Solution:
    """The minimiser, and the expansion at the last iterate before it."""

    weights: Array
    expansion: Expansion
    n_iter: int
    converged: bool


class LeastSquares:
    """A quadratic problem at any penalty and any factor of its weights, from one Gram product."""

    def __init__(self, problem: Problem) -> None:
        zeros = np.zeros((1, problem.rows.width))
        self._expansion = problem.expand(zeros, with_hessian=True)

    def solve(self, problem: Problem, refine_from: Array | None = None) -> Solution:
        """Return the minimiser. A pass at ``refine_from`` wins back what rounding took from it."""
        here = self._expansion.rescaled(problem)
        if refine_from is not None:
            here = replace(problem.expand(refine_from), _hessian=here.hessian)
        return Solution(here.weights + here.step(0), here, 1, True)


def minimise(problem: Problem, start: Array | None, stop: Stop, *, unit: float = 1.0) -> Solution:
    """Take Newton steps until one promises a gain below ``tol`` for each unit of row weight.

    Gains are measured in ``unit``, the usual size of a row's loss.
    """
    max_iter, tol = stop
    n_rows, size = problem.rows.n_rows, problem.n_scores * problem.rows.width
    direct, hessian = size <= _DIRECT_WEIGHTS[problem.n_scores == 1], None
    tall = n_rows > max(_WARM_START_ROWS, _WARM_START_ROWS_PER_WEIGHT * size)
    if tall:
        enough_rows = max(_HESSIAN_ROWS, _HESSIAN_ROWS_PER_WEIGHT * size)
        sample = problem.sample(min(n_rows // 8, enough_rows))
        if start is None:
            start = minimise(sample, None, Stop(max_iter, 100 * tol), unit=unit).weights
        large = sample.rows.n_rows >= _HESSIAN_ROWS_PER_WEIGHT * size
        if direct and large and not problem.loss.is_quadratic:
            hessian = _sample_hessian(sample, start)
    far = start is None
    if start is None:
        start = np.zeros((problem.n_scores, problem.rows.width))

    def expand(weights: Array) -> Expansion:
        if hessian is None:
            return problem.expand(weights, with_hessian=direct)
        return replace(problem.expand(weights), _hessian=hessian)

    here = expand(start)
    enough, last_promise, diagonal = tol * unit * here.total_weight, np.inf, None
    if not direct:
        # With many weights, a gain that is tiny for each of them is not worth a pass over the rows.
        # Only those count that the rows can settle, or the fit to a wide table would stop early.
        mean_weight = unit * here.total_weight / problem.rows.n_units
        n_weights = min(size, problem.n_scores * n_rows)
        enough = max(enough, min(tol, 1e-6) * 1000 * n_weights * mean_weight)
    for n_iter in range(1, max_iter + 1):
        if not direct and n_iter % _FRESH_SCALING == 1:
            diagonal = here.diagonal
        step = here.step(_FAR_CG_ACCURACY if far else _CG_ACCURACY, diagonal)
        promise = -float(np.sum(step * here.gradient))
        far = far and promise > _NEAR * abs(here.loss)
        # Where promises fall fast, the next is foreseen, which spares the passes that show it.
        fall = promise / last_promise if n_iter > 1 else 1.0
        settled = promise / 2 * (max(fall, _STEEPEST) if fall < _STALE else 1) <= enough
        exact = direct and hessian is None and problem.loss.is_quadratic
        if exact or (settled and (direct or promise <= 1e-3 * enough)):
            return Solution(here.weights + step, here, n_iter, True)
        if promise > _STALE * last_promise:
            hessian = None
        elif tall and direct and promise < _NEAR * abs(here.loss):
            hessian = here.hessian
        length, last_promise = 1.0, promise
        while True:
            there = expand(here.weights + length * step)
            rise = there.value - here.value
            if rise <= -1e-4 * length * promise:
                break
            # The minimum of the parabola through what is known, kept within a safe range.
            length *= min(0.5, max(0.05, length * promise / (2 * (rise + length * promise))))
            hessian = None
            if length < 1e-20:
                return Solution(here.weights, here, n_iter, settled)
        here = there
        if settled:
            return Solution(here.weights, here, n_iter, True)
    return Solution(here.weights, here, max_iter, False)


def _sample_hessian(sample: Problem, weights: Array) -> Array | None:
    """Return a sample's Hessian if its two halves agree, as they do unless few rows bear on it."""
    index = np.arange(sample.rows.n_rows)
    tables = (sample.rows.table.select(index[half::2]) for half in (0, 1))
    halves = (replace(sample, rows=Rows(table, sample.rows.coordinates)) for table in tables)
    first, second = (half.expand(weights, with_hessian=True).hessian for half in halves)
    whole = first + second
    factor = upper_factor(whole + np.diag(np.tile(sample.penalty, sample.n_scores)))
    half = solve_triangular(factor, first - second, trans="T", check_finite=False)
    gap = np.linalg.norm(solve_triangular(factor, half.T, trans="T", check_finite=False), 2)
    return whole if gap < _AGREEMENT and np.diag(whole).all() else None
