"""A side's priors, from its fold.

Nothing here is given a certified row, or a parameter that a search may vary for free.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from ..._rows.table import Table
from ..._typing import Array
from ..settings import Stop
from ..trusted.blocks import Coordinates
from ..trusted.gaussian import GaussianFamily
from ..trusted.ladders import PENALTY_FACTOR, ErrorGuess
from ..trusted.losses import ErrorLoss
from ..trusted.prior import FromFold
from .caps import largest
from .columns import Columns
from .mean import FOR_SHIPPING, Fit, class_curvature, fit_logistic, has_class_hessians
from .newton import minimise, upper_factor
from .regression_mean import fit_curvature, fit_regression
from .rows import Batch, Rows, Weighting, class_totals
from .scaling import centre_and_scale, column_reach, scaling_size, weight_penalty

_STOP = Stop(max_iter=100, tol=1e-6)  # fixed, since the user's own are free to search
_SMALLEST_ERROR = 1e-6  # of the target's scale: what a noiseless fit is expected to err by


@dataclass
class FoldLearner:
    """Makes one side's priors. Its fields are all that the user declared about them."""

    n_scores: int
    loss: ErrorLoss | None  # None for a classifier
    standardize: bool
    intercept: bool
    informed: bool
    summary: Fit | None = None  # rung 0 of the penalties: set by the call, for an informed prior

    def __call__(self, fold: Table) -> FromFold:
        """Return the isotropic prior of mean zero, or the one that the fold's fit informs."""
        if (columns := Columns.in_use(fold)) is None:
            return self._learn(fold)
        learnt = self._learn(fold.with_columns(np.flatnonzero(columns.kept)))
        variance = self.summary.variance if self.summary else 1.0
        return columns.widened_prior(learnt, variance, standardize=self.standardize)

    def _learn(self, fold: Table) -> FromFold:
        width = fold.n_features + self.intercept
        family = GaussianFamily(np.zeros((self.n_scores, width)), np.ones(width))
        if self.standardize:
            prior = self._standardised(fold, family)
        else:
            prior = FromFold(self._declared(fold.n_features), family, np.empty(0, dtype=np.intp))
        return self._informed(Rows(fold, prior.coordinates), prior) if self.informed else prior

    def _declared(self, n_features: int) -> Coordinates:
        coordinates = Coordinates.identity(n_features, self.intercept)
        if self.loss is None or self.loss.target_range is None:
            return coordinates
        low, high = self.loss.target_range
        centre = (low + high) / 2 if self.intercept else 0.0
        scale = max(high - centre, centre - low)
        return replace(coordinates, target_centre=centre, target_scale=scale)

    def _standardised(self, fold: Table, family: GaussianFamily) -> FromFold:
        """Whatever is constant on the fold is 0 there at any scale, so it is left at 1."""
        sample = fold if fold.is_sparse else fold.sample(scaling_size(fold.n_features))
        centre, scale = centre_and_scale(sample.take().X, self.intercept)
        if sample is not fold and (flat := np.flatnonzero(scale == 0)).size:
            scale[flat] = column_reach(fold, flat, centre[flat])[0] / 2
        coordinates = Coordinates(centre, np.where(scale == 0, 1, scale), self.intercept)
        prior = FromFold(coordinates, family, np.flatnonzero(scale == 0))
        if self.loss is None:
            return prior
        (middle,), (spread,) = centre_and_scale(sample.y[:, None], self.intercept)
        spread = spread or largest(lambda chunk: np.abs(chunk.y - middle), fold) / 2
        coordinates = replace(
            coordinates, target_centre=float(middle), target_scale=float(spread) or 1.0
        )
        return prior._replace(coordinates=coordinates, unseen_target=not spread)

    def _informed(self, rows: Rows, prior: FromFold) -> FromFold:
        """Centre the prior on the fold's fit, with that fit's precision."""
        robust = np.ones(rows.coordinates.n_features)  # the fold gave these very coordinates
        robust[prior.unseen] = 0
        penalty = weight_penalty(
            rows, standardize=self.standardize, regression=bool(self.loss), robust=robust
        )
        if self.loss is None:
            fit = fit_logistic(
                rows, self.n_scores, penalty, Weighting(), _STOP, tuning=FOR_SHIPPING
            )
            curvature = class_curvature(fit)
        else:
            fit = fit_regression(rows, self.loss, penalty, Weighting(), _STOP)
            # Errors below the floor are rounding, and would make the prior needlessly narrow.
            widen = min(1.0, fit.error_scale / _SMALLEST_ERROR) ** 2
            full = has_class_hessians(1, rows.width)
            curvature = widen * fit_curvature(fit, fit.error_scale, full=full)
        self.summary = fit
        if curvature.ndim == 2:
            shape = (curvature.mean(axis=0) + fit.problem.penalty) ** -0.5
        else:
            factor = upper_factor(curvature.mean(axis=0) + np.diag(fit.problem.penalty))
            shape = solve_triangular(factor, np.eye(len(factor)))
        fits = FoldFits(fit, prior.unseen, self.loss)
        return prior._replace(family=GaussianFamily(fits.mean, shape), errors=fits.errors, fit=fits)


class FoldFits:
    """The fold's fit at each rung of the penalties, made when it is asked for."""

    def __init__(self, fit: Fit, unseen: Array, loss: ErrorLoss | None) -> None:
        self.fit, self._unseen, self._loss = fit, unseen, loss
        self.mean = self._without_unseen(fit.weights)
        self.errors, self._largest = self._expected_errors(self.mean)

    def __call__(
        self, rung: float, balanced: bool, by_class: Array | None = None
    ) -> tuple[Array, float]:
        if not (rung or balanced) and by_class is None:
            return self.mean, self._largest
        problem, fit = self.fit.problem, self.fit
        penalty, weighting = problem.penalty.copy(), replace(problem.weighting, by_class=by_class)
        penalty[: problem.rows.coordinates.n_features] /= PENALTY_FACTOR**rung
        if balanced:
            totals = class_totals(problem.rows.table, Weighting(), problem.n_scores)
            share = totals.sum() / np.count_nonzero(totals)
            weighting = replace(weighting, by_class=share / np.where(totals > 0, totals, share))
        unit = fit.error_scale**self._loss.power if self._loss else 1.0
        problem = replace(problem, penalty=penalty, weighting=weighting)
        solution = minimise(problem, fit.weights, _STOP, unit=unit)
        weights = self._without_unseen(solution.weights)
        return weights, self._expected_errors(weights)[1]

    def _without_unseen(self, weights: Array) -> Array:
        weights = weights.copy()
        weights[:, self._unseen] = 0
        return weights

    def _expected_errors(self, weights: Array) -> tuple[ErrorGuess, float]:
        """Return what to expect of a regressor's errors on new rows, and of the largest."""
        if self._loss is None:
            return ErrorGuess(), 1.0
        rows = self.fit.problem.rows

        def moments(batch: Batch) -> tuple[Array, Array]:
            errors = np.abs(batch.block.scores(weights)[0] - batch.y)
            sums = np.array([errors.sum(), errors @ errors])
            return sums, np.array([errors.max(), np.abs(batch.y).max()])

        sums, (worst, reach) = rows.total(
            moments, lambda a, b: (a[0] + b[0], np.maximum(a[1], b[1]))
        )
        mean, square = sums / rows.n_rows
        if rows.n_units <= 2 * rows.width or not reach:
            # The fit may have interpolated the fold, so its errors there say nothing.
            return ErrorGuess(), max(float(worst), float(reach)) or 1.0
        worst = max(float(worst) / (1 - rows.width / rows.n_units), _SMALLEST_ERROR)
        return ErrorGuess(float(mean), max(float(square - mean**2), 0) ** 0.5, 1.1 * worst), worst
