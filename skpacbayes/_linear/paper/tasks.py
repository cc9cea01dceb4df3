"""What the searches of the paper's bounds need to know about each kind of target.

Weights are those of the features as given. A ``trust`` is the theorem's m^α.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import erf

from ..._typing import Array
from ..settings import Stop
from ..solvers.error_rate import gibbs_errors_gradient
from ..solvers.mean import fit_logistic
from ..solvers.newton import Problem, Solution, minimise
from ..solvers.regression_mean import error_curvature, fit_regression
from ..solvers.rows import Rows, Weighting
from ..solvers.scaling import centre_and_scale, weight_penalty
from ..solvers.training_losses import LogisticLoss
from ..trusted.coordinates import Coordinates
from ..trusted.losses import ErrorLoss
from ..trusted.normal import density


@dataclass(frozen=True, eq=False)
class ClassifierTask:
    rows: Rows
    n_scores: int
    weighting: Weighting
    gibbs_loss_gradient = staticmethod(gibbs_errors_gradient)

    def predictive_mean(self, stop: Stop) -> Solution:
        """Return the weights that are fitted for prediction, with no regard to any bound."""
        penalty = weight_penalty(self.rows, standardize=False, regression=False)
        return fit_logistic(self.rows, self.n_scores, penalty, self.weighting, stop)

    def mode(self, centre: Array, variance: float, trust: float, stop: Stop) -> Solution:
        """Return the mode of N(centre, variance · I) × exp(−trust · mean training loss)."""
        problem = replace(self._problem(trust, variance), origin=centre)
        solution = minimise(problem, None, stop)
        return replace(solution, weights=centre + solution.weights)

    def curvature(self, weights: Array, trust: float, *, full: bool) -> Array:
        """Return the mean training loss's class Hessians, or their diagonals."""
        return self._problem(1.0, 1.0).expand(weights).curvature(full=full)

    def _problem(self, trust: float, variance: float) -> Problem:
        weighting = self.weighting.times(trust / self.rows.n_units)
        penalty = np.full(self.rows.width, 1 / variance)
        return Problem(self.rows, weighting, LogisticLoss(), penalty, self.n_scores)


@dataclass(frozen=True, eq=False)
class RegressorTask:
    rows: Rows

    def predictive_mean(self, stop: Stop) -> Solution:
        """Fit in standardised coordinates, so that no feature's unit harms the model."""
        intercept, sample = self.rows.coordinates.intercept, self.rows.table.sample(10_000).take()
        centre, scale = centre_and_scale(sample.X, intercept)
        (middle,), (spread,) = centre_and_scale(sample.y[:, None], intercept)
        scale = np.where(scale > 0, scale, 1)
        coordinates = Coordinates(centre, scale, intercept, float(middle), float(spread) or 1.0)
        rows = Rows(self.rows.table, coordinates)
        penalty = weight_penalty(rows, standardize=False, regression=True)
        fit = fit_regression(rows, ErrorLoss(), penalty, Weighting(), stop)
        return replace(fit, weights=coordinates.to_user(fit.weights))

    def mode(self, centre: Array, variance: float, trust: float, stop: Stop) -> Solution:
        table = self.rows.table
        residual = -self.rows.residuals(centre)
        unit = float(np.abs(residual).mean()) or 1.0
        rows = Rows(table.with_target(residual / unit), self.rows.coordinates)
        solve = partial(fit_regression, rows, ErrorLoss(), np.ones(rows.width), Weighting(), stop)
        fit = solve(temperature=trust * unit / table.n_units, variance=variance / unit**2)
        return replace(fit, weights=centre + unit * fit.weights)

    def curvature(self, weights: Array, trust: float, *, full: bool) -> Array:
        residual, n_units = self.rows.residuals(weights), self.rows.n_units
        # Even where the mean makes no error, the posterior's draws err by about width / trust.
        scale = max(float(np.median(np.abs(residual))), min(self.rows.width, n_units) / trust)
        return error_curvature(self.rows, weights, Weighting(1 / n_units), scale, full=full)

    @staticmethod
    def gibbs_loss_gradient(mean: Array, variance: Array, y: Array) -> tuple[Array, Array, Array]:
        """Return each row's certified loss under a Gaussian, and its derivatives in the moments."""
        residual, std = mean - y, np.maximum(np.sqrt(variance), 1e-150)
        z = np.clip(residual, -40 * std, 40 * std) / std
        by_mean, height = erf(z / math.sqrt(2)), density(z)
        return (residual * by_mean + 2 * std * height)[0], by_mean, height / std


Task = ClassifierTask | RegressorTask
