"""A regressor's penalised fit, and the temperature and the variance that "auto" stands for."""

import math
from dataclasses import replace

import numpy as np

from ..._typing import Array
from ..settings import Stop
from ..trusted.losses import ErrorLoss
from .mean import (
    TUNING_ROWS,
    Fit,
    effective_parameters,
    evident_variance,
    has_class_hessians,
    unit_worth,
)
from .newton import Problem, Solution, least_squares, minimise
from .rows import Batch, Rows, Weighting
from .training_losses import ClippedLoss, SmoothAbsoluteLoss, SquaredLoss

_SMOOTHING = 0.25  # of the errors' scale: less gains no accuracy, and slows Newton's method
_SMALLEST_ERROR = 1e-10  # of the target's scale: below it lies rounding error
_LARGEST_FALL = 30  # of the errors' scale in one stage, so that each starts near its minimum
# A fit with a weight for every row can interpolate noise, so its errors reveal no scale. It takes
# noise of this share of the target's scale, or that of this ridge penalty, whichever is less.
_HIDDEN_NOISE, _LEAST_RIDGE = 0.1, 0.5
_FINE = 1e-4  # of the target's scale: smaller errors may be those of the normal equations
_SCALE_ROWS = 4000  # they give the errors' scale to within a few per cent
_OTHERS = 0.75  # so discounted, that median is the smaller where all rows lose noise alike
_ANY = -np.inf, np.inf
_BITES = 0.02  # a range matters to the fit once this share of the targets or scores reach its ends
_STAGES = 60  # enough to follow a noiseless target all the way down
_SETTLED = 0.2  # a smaller change in the logs of the scales moves no prediction


def error_curvature(
    rows: Rows,
    weights: Array,
    weighting: Weighting,
    scale: float,
    *,
    full: bool,
    limits: tuple[float, float] = _ANY,
) -> Array:
    """Return the curvature of the absolute loss, smoothed over the errors' own scale.

    The Newton Hessian rests on the few rows with the smallest errors, and is too noisy for this.
    """

    def curvature(batch: Batch) -> Array:
        block, (scores,) = batch.block, batch.block.scores(weights)
        inside = (limits[0] - scale < scores) & (scores < limits[1] + scale)
        values = inside * weighting(batch) / np.hypot(scores - batch.y, scale)
        return block.gram(values)[None] if full else block.square_combine(values[None])

    total = rows.total(curvature)
    return total if full else np.maximum(total, 0)


def fit_curvature(fit: Solution, error_scale: float, *, full: bool) -> Array:
    """Return the curvature of a regressor's weighted training loss, or its diagonal."""
    rows, weighting, loss = fit.problem.rows, fit.problem.weighting, fit.problem.loss
    inner, limits = (loss.inner, loss.limits) if isinstance(loss, ClippedLoss) else (loss, _ANY)
    if not isinstance(inner, SmoothAbsoluteLoss):
        return fit.expansion.curvature(full=full)
    scale = max(error_scale, inner.smoothing)
    return error_curvature(rows, fit.weights, weighting, scale, full=full, limits=limits)


def _smoothing(fitted: float) -> float:
    """The more of the noise a fit can absorb, the less a sharp loss gains over a quadratic one."""
    return _SMOOTHING + 2 * fitted


def _error_scale(residual: Array, weight: Array, power: int, fitted: float) -> float:
    """Estimate the noise's mean size, or its standard deviation, if a ``fitted`` share is gone."""
    if power == 2:
        scale = math.sqrt(residual**2 @ weight / weight.sum() / (1 - fitted))
    else:
        # A fit may take some of every row's noise. Or it takes all of it from some rows, as from
        # those of rare categories, and the median is that of the others.
        median, others = np.quantile(np.abs(residual), [0.5, (1 + fitted) / 2])
        scale = float(max(median / math.sqrt(1 - fitted), _OTHERS * others)) / math.log(2)
    return max(scale, _SMALLEST_ERROR)


def fit_regression(
    rows: Rows,
    loss: ErrorLoss,
    penalty: Array,
    weighting: Weighting,
    stop: Stop,
    *,
    temperature: float | None = None,
    variance: float | None = None,
) -> Fit:
    """Fit penalised least squares, or smoothed least absolute deviations.

    The smoothing follows the errors down, so a noiseless target is fitted exactly. A
    ``temperature`` of None is that of a Gaussian or a Laplace likelihood at the errors' scale. A
    ``variance`` of None is tuned. Where a declared range bites, the clipped prediction is fitted.
    """
    n_features, full = rows.coordinates.n_features, has_class_hessians(1, rows.width)
    whole = Problem(rows, weighting, SquaredLoss(), penalty)
    sample = whole.sample(max(TUNING_ROWS // 2, 50 * rows.width))
    power, limits = loss.power, loss.within(rows.coordinates).target_range
    by_gram = power == 2 and full
    probe = sample.rows.sample(_SCALE_ROWS if by_gram else TUNING_ROWS)
    y, weight = rows.coordinates.target(probe.table.y), probe.table.weight
    piled = limits is not None and np.mean((y <= limits[0]) | (y >= limits[1])) > _BITES
    clipping = "convex" if piled else None

    worth = unit_worth(rows, regression=True)
    n_worth = worth * rows.n_units

    def trust(scale: float, fitted: float) -> float:
        if power == 2:
            return temperature or worth / (2 * scale**2)
        # Smoothed beyond the errors' scale, the loss is quadratic, and must curve as a Gaussian's.
        return temperature or worth * max(1, _smoothing(fitted)) / scale

    def staged(problem: Problem, scale: float, fitted: float, variance: float) -> Problem:
        smooth = SmoothAbsoluteLoss(_smoothing(fitted) * scale)
        inner = smooth if power == 1 else SquaredLoss()
        return replace(
            problem,
            weighting=problem.weighting.times(trust(scale, fitted)),
            loss=ClippedLoss(inner, limits, clipping == "convex") if limits and clipping else inner,
            penalty=penalty / variance,
        )

    scale = _error_scale(y, weight, power, 0)
    if scale == _SMALLEST_ERROR:
        scale = max(rows.total(lambda batch: float(np.abs(batch.y).sum())) / rows.n_rows, scale)
    floor = _HIDDEN_NOISE * scale if rows.width >= n_worth else _SMALLEST_ERROR
    tuned = variance or max(scale, 1.0) ** 2 * min(1.0, 10 / rows.width)
    least, fitted = 1e-2 * tuned, min(rows.width / n_worth, 0.5)
    weights, n_iter = np.zeros((1, rows.width)), 0
    squares = whole.expand(weights, with_hessian=True) if by_gram and not piled else None
    fine = _FINE * scale

    def solve(problem: Problem, tol: float) -> Solution:
        if squares and not clipping:
            stage = staged(whole, scale, fitted, tuned)
            return least_squares(squares, stage, weights if scale < fine else None)
        stage = staged(problem, scale, fitted, tuned)
        return minimise(stage, weights, stop._replace(tol=tol), unit=scale**power)

    for _ in range(_STAGES):
        solution = solve(sample, 1e-3)
        weights, n_iter = solution.weights, n_iter + solution.n_iter
        before = np.array([scale, math.sqrt(tuned)])
        if full:
            (shares,) = effective_parameters(solution, fit_curvature(solution, scale, full=True))
            count, total = float(shares[:n_features].sum()), float(shares.sum())
        else:
            count = total = solution.expansion.probed_parameters()
        if variance is None:
            tuned = max(least, evident_variance(weights, count, penalty, tuned, n_features))
        fitted = min(total, n_worth - 0.5) / n_worth
        residual = probe.residuals(weights)
        # A row whose score is clipped says nothing about the noise.
        inside = np.clip(residual + y, *(limits or _ANY)) == residual + y
        used = inside if clipping and np.count_nonzero(inside) > rows.width else slice(None)
        scale = max(
            _error_scale(residual[used], weight[used], power, fitted),
            scale / _LARGEST_FALL,
            min(floor, math.sqrt(_LEAST_RIDGE * tuned)),
        )
        change = np.abs(np.log(before / [scale, math.sqrt(tuned)])).max()
        # The nearer a fit is to interpolating, the smaller the steps by which the scales arrive.
        settled = change < _SETTLED * (1 - fitted**2 / 2)
        is_final = clipping == "whole" or inside.mean() > 1 - _BITES
        if not solution.converged or (settled and is_final):
            break
        if settled:
            clipping = "whole"
    solution = solve(whole, stop.tol)
    solution = replace(solution, n_iter=min(stop.max_iter, n_iter + solution.n_iter))
    temperature = trust(scale, fitted)
    return Fit(**vars(solution), temperature=temperature, variance=tuned, error_scale=scale)
