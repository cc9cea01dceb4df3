"""Newton's method for a penalised, weighted training loss."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import LinAlgError, cho_solve, cholesky, solve_triangular
from scipy.sparse.linalg import LinearOperator, cg

from ..._rows.passes import can_copy
from ..._typing import Array
from ..settings import Stop
from ..trusted.blocks import DenseBlock, kept
from .rows import Batch, Rows, Weighting, random_signs
from .training_losses import Curvature, Derivatives, SquaredLoss, TrainingLoss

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
        rows, derivatives = self.rows, self.derivatives(weights)
        fits = rows.table.may_be_copied and can_copy(16 * rows.n_rows * self.n_scores)
        keep = rows.is_kept or (fits and not with_hessian)
        known: dict[int, Curvature] = {}

        def terms(batch: Batch) -> tuple[float, Array, float, Array]:
            (loss, slope, curvature), weight = derivatives(batch)
            if keep:
                known[batch.start] = curvature
            hessian = _block_hessian(batch, curvature) if with_hessian else np.zeros(0)
            return loss, batch.block.combine(slope), weight, hessian

        loss, slope, weight, hessian = rows.total(terms, per_row=self.n_scores)
        found = hessian if with_hessian else None
        return Expansion(self, weights, loss, slope, weight, known, found)

    def derivatives(self, weights: Array) -> Callable[[Batch], tuple[Derivatives, float]]:
        """Return what gives a batch's derivatives and its total weight. It holds no table."""
        loss, weighting, weights = self.loss, self.weighting, self.origin + weights

        def at(batch: Batch) -> tuple[Derivatives, float]:
            weight, scores = weighting(batch), batch.block.scores(weights)
            return loss.loss_gradient_curvature(scores, batch.y, weight), float(weight.sum())

        return at


@dataclass(frozen=True)
class Expansion:
    """A problem's second-order expansion. Hessians are those of the loss, without the penalty."""

    problem: Problem
    weights: Array
    loss: float
    slope: Array  # of the loss
    total_weight: float
    _curvatures: dict[int, Curvature]  # of the batches, where they take little memory
    _hessian: Array | None

    @property
    def value(self) -> float:
        return self.loss + 0.5 * float(np.sum(self.problem.penalty * self.weights**2))

    @cached_property
    def gradient(self) -> Array:
        return self.slope + self.problem.penalty * self.weights

    def _total(self, function: Callable[[Batch, Curvature], Array]) -> Array:
        known, derivatives = self._curvatures, self.problem.derivatives(self.weights)

        def term(batch: Batch) -> Array:
            return function(batch, known.get(batch.start) or derivatives(batch)[0][2])

        return self.problem.rows.total(term, per_row=self.problem.n_scores)

    @cached_property
    def hessian(self) -> Array:
        """Shape (n_scores · width, n_scores · width)."""
        return self._total(_block_hessian) if self._hessian is None else self._hessian

    @cached_property
    def class_hessians(self) -> Array:
        """The diagonal blocks, of shape (n_scores, width, width)."""
        if self._hessian is None and "hessian" not in self.__dict__:
            return self._total(
                lambda batch, each: np.array([*map(batch.block.gram, each.diagonal)])
            )
        return np.einsum("kikj->kij", self.hessian.reshape(self.weights.shape * 2))

    @cached_property
    def diagonal(self) -> Array:
        """Shape (n_scores, width)."""
        if self._hessian is not None:
            return np.diag(self._hessian).reshape(self.weights.shape)
        squares = self._total(lambda batch, each: batch.block.square_combine(each.diagonal))
        return np.maximum(squares, 0)

    def curvature(self, *, full: bool) -> Array:
        return self.class_hessians if full else self.diagonal

    def probed_parameters(self) -> float:
        """Estimate tr (H + P)⁻¹ H for one score, from one fixed vector of random signs."""

        def signed(batch: Batch, curvature: Curvature) -> Array:
            signs = random_signs(batch.start, len(batch.y))
            return batch.block.combine(np.sqrt(curvature.direct) * signs)

        probe = self._total(signed)
        return float(np.sum(probe * self.solve(probe, accuracy=0.05)))

    def solve(self, target: Array, accuracy: float = 0, diagonal: Array | None = None) -> Array:
        """Return (H + P)⁻¹ target: exactly if the Hessian is at hand, or by conjugate gradients.

        Those are scaled by the Hessian's ``diagonal``, for which an earlier iterate's will do.
        """
        penalty, shape = self.problem.penalty, self.weights.shape
        if self._hessian is not None:
            hessian = self._hessian + np.diag(np.tile(penalty, shape[0]))
            factor = upper_factor(hessian), False
            return cho_solve(factor, target.ravel(), check_finite=False).reshape(shape)
        unit = 1 / np.sqrt((self.diagonal if diagonal is None else diagonal) + penalty)

        def product(vector: Array) -> Array:
            change = unit * vector.reshape(shape)
            curved = self._total(
                lambda batch, each: batch.block.combine(each.apply(batch.block.scores(change)))
            )
            return (unit * (penalty * change + curved)).ravel()

        operator = LinearOperator((unit.size, unit.size), product, dtype=float)
        solution, _ = cg(operator, (unit * target).ravel(), rtol=accuracy, maxiter=_CG_STEPS)
        return unit * solution.reshape(shape)


def upper_factor(matrix: Array) -> Array:
    """Return the upper triangular R with RᵀR = matrix, raising a diagonal that rounding spoilt."""
    diagonal = np.abs(np.diag(matrix)) + 1e-290
    for ridge in 10.0 ** np.arange(-12, 13, 2):
        raised = (matrix + matrix.T) / 2
        np.fill_diagonal(raised, diagonal * (1 + ridge))
        with suppress(LinAlgError):
            return cholesky(raised, check_finite=False)
    raise LinAlgError("The matrix is far from positive definite.")


def _block_hessian(batch: Batch, curvature: Curvature) -> Array:
    block = batch.block
    if curvature.shared is None:
        return block.gram(curvature.direct[0])
    shared, width = curvature.shared, block.width
    n_scores = len(shared)
    hessian = np.empty((n_scores, width, n_scores, width))
    if isinstance(block := kept(block), DenseBlock):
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

    @property
    def problem(self) -> Problem:
        return self.expansion.problem


def least_squares(known: Expansion, problem: Problem, refine_from: Array | None) -> Solution:
    """Solve a quadratic problem by the Gram product of another penalty and factor of its weights.

    A pass at ``refine_from`` wins back what rounding took from the minimiser.
    """
    ratio = problem.weighting.factor / known.problem.weighting.factor
    terms = ratio * known.loss, ratio * known.slope, ratio * known.total_weight
    here = Expansion(problem, known.weights, *terms, {}, ratio * known.hessian)
    if refine_from is not None:
        here = replace(problem.expand(refine_from), _hessian=here.hessian)
    return Solution(here.weights - here.solve(here.gradient), here, 1, True)


def minimise(problem: Problem, start: Array | None, stop: Stop, *, unit: float = 1.0) -> Solution:
    """Take Newton steps until one promises a gain below ``tol`` for each unit of row weight.

    Gains are measured in ``unit``, the usual size of a row's loss.
    """
    max_iter, tol = stop
    n_rows, size = problem.rows.n_rows, problem.n_scores * problem.rows.width
    direct, hessian = size <= _DIRECT_WEIGHTS[problem.n_scores == 1], None
    is_quadratic = isinstance(problem.loss, SquaredLoss)  # then one exact step ends the fit
    tall = n_rows > max(_WARM_START_ROWS, _WARM_START_ROWS_PER_WEIGHT * size)
    if tall:
        enough_rows = max(_HESSIAN_ROWS, _HESSIAN_ROWS_PER_WEIGHT * size)
        sample = problem.sample(min(n_rows // 8, enough_rows))
        if start is None:
            start = minimise(sample, None, Stop(max_iter, 100 * tol), unit=unit).weights
        large = sample.rows.n_rows >= _HESSIAN_ROWS_PER_WEIGHT * size
        if direct and large and not is_quadratic:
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
        step = here.solve(-here.gradient, _FAR_CG_ACCURACY if far else _CG_ACCURACY, diagonal)
        promise = -float(np.sum(step * here.gradient))
        far = far and promise > _NEAR * abs(here.loss)
        # Where promises fall fast, the next is foreseen, which spares the passes that show it.
        fall = promise / last_promise if n_iter > 1 else 1.0
        settled = promise / 2 * (max(fall, _STEEPEST) if fall < _STALE else 1) <= enough
        exact = direct and hessian is None and is_quadratic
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
