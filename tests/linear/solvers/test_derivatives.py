"""The solvers' derivatives, against finite differences."""

import numpy as np
import pytest
from algebra_cases import (
    COORDINATES,
    ERRORS,
    FACTORS,
    MEAN,
    MEANS,
    PRIOR_MEAN,
    STDS,
    TARGETS,
    X,
    Y,
    Z,
    difference,
    formats,
    shapes,
)
from scipy.optimize import approx_fprime

from skpacbayes._linear.settings import Stop
from skpacbayes._linear.solvers import spread
from skpacbayes._linear.solvers.error_rate import bound_exponent, gibbs_cost, gibbs_errors_gradient
from skpacbayes._linear.solvers.newton import Problem
from skpacbayes._linear.solvers.regression_search import expected_gradient
from skpacbayes._linear.solvers.rows import Rows, Weighting
from skpacbayes._linear.solvers.training_losses import LogisticLoss, SmoothAbsoluteLoss, SquaredLoss
from skpacbayes._linear.trusted.blocks import to_block
from skpacbayes._linear.trusted.gaussian import GaussianFamily
from skpacbayes._linear.trusted.ladders import variance_ladder
from skpacbayes._linear.trusted.losses import expected_errors
from skpacbayes._rows.table import Groups, Table
from skpacbayes.bounds import kl_inverse


@formats
def test_hessian_matches_finite_differences(container):
    problem = Problem(
        Rows(Table(container(X), Y, Groups.of(np.arange(50) // 3)), COORDINATES),
        Weighting(2.0, np.array([1, 2, 0.5])),
        LogisticLoss(),
        np.zeros(4),
        3,
    )
    expected = approx_fprime(
        MEAN.ravel(), lambda w: problem.expand(w.reshape(3, 4)).gradient.ravel()
    )
    np.testing.assert_allclose(problem.expand(MEAN).hessian, expected, atol=1e-4)
    np.testing.assert_allclose(problem.expand(MEAN).diagonal.ravel(), np.diag(expected), atol=1e-4)
    np.testing.assert_allclose(
        problem.expand(MEAN).class_hessians[1], expected[4:8, 4:8], atol=1e-4
    )


@shapes
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("temperature", [None, 0.4])
@pytest.mark.parametrize("ladder", [None, variance_ladder(0.1, 12)])
def test_search_gradients_match_finite_differences(shape, full, temperature, ladder, monkeypatch):
    family, real, checked = GaussianFamily(PRIOR_MEAN, shape), spread.minimize, []
    axes = spread.Axes.of(family, np.array([Z.T @ Z] * 3) if full else FACTORS["diag"])
    search = spread.PosteriorSearch(axes, to_block(X, COORDINATES), ladder)

    def checking(objective, start, **options):
        objective(start)
        point = start + np.linspace(-0.2, 0.3, len(start))
        expected = approx_fprime(point, lambda each: objective(each)[0], 1e-7)
        np.testing.assert_allclose(objective(point)[1], expected, rtol=1e-3, atol=1e-4)
        checked.append(len(start))
        return real(objective, start, **options)

    monkeypatch.setattr(spread, "minimize", checking)
    cost = gibbs_cost(Y, np.full(50, 1 / 50), 500, 3.0, temperature)
    mean, variances, *_ = search.fit_all(
        cost, MEAN, search.fit_spread(cost, MEAN, 1.0), stop=Stop(max_iter=3, tol=1e-6)
    )
    assert checked == [2, 24]
    divergence = family.divergence(axes.gaussian(mean, variances))
    charge = np.log1p((np.log(divergence.best_variance / 0.1) / 1.5) ** 2) if ladder else 0
    assert search.summary(mean, variances)[2] == pytest.approx(
        divergence.at(divergence.best_variance) + charge
    )


@pytest.mark.parametrize("risk", [0, 1e-3, 0.2, 0.9])
@pytest.mark.parametrize("nats", [3, 300])
def test_bound_exponent_inverts_the_binary_divergence(risk, nats):
    expected = kl_inverse(empirical_risk=risk, budget=nats / 10_000)
    assert -np.expm1(-bound_exponent(risk, nats, 10_000)) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("error", ERRORS)
def test_polyline_derivatives(error):
    polyline = error.polyline(5, 0.9 / error.ceiling)
    value, by_mean, by_std = expected_gradient(polyline, TARGETS, MEANS, STDS)
    np.testing.assert_allclose(value, polyline.expected(TARGETS, MEANS, STDS), atol=1e-9)
    np.testing.assert_allclose(
        by_mean, difference(lambda m: polyline.expected(TARGETS, m, STDS), MEANS), atol=1e-6
    )
    np.testing.assert_allclose(
        by_std, difference(lambda s: polyline.expected(TARGETS, MEANS, s), STDS), atol=1e-6
    )


@pytest.mark.parametrize("n_scores", [1, 3])
def test_gibbs_error_derivatives(n_scores):
    rng = np.random.default_rng(0)
    mean, change = rng.normal(size=(2, n_scores, 20))
    variance, y = rng.uniform(0.2, 2, size=mean.shape), rng.integers(max(2, n_scores), size=20)
    value, by_mean, by_variance = gibbs_errors_gradient(mean, variance, y)
    np.testing.assert_allclose(value, expected_errors(y, mean, variance))
    np.testing.assert_allclose(
        (by_mean * change).sum(axis=0),
        difference(lambda t: expected_errors(y, mean + t * change, variance), 0),
        atol=1e-7,
    )
    np.testing.assert_allclose(
        (by_variance * change).sum(axis=0),
        difference(lambda t: expected_errors(y, mean, variance + t * change), 0),
        atol=1e-7,
    )


@pytest.mark.parametrize(
    ("loss", "n_scores"),
    [(LogisticLoss(), 1), (LogisticLoss(), 3), (SmoothAbsoluteLoss(0.3), 1), (SquaredLoss(), 1)],
)
def test_training_loss_derivatives(loss, n_scores):
    rng = np.random.default_rng(0)
    scores, change = rng.normal(size=(2, n_scores, 20))
    y, weight = rng.integers(max(2, n_scores), size=20), rng.uniform(0.5, 2, size=20)

    def at(t):
        return loss.loss_gradient_curvature(scores + t * change, y, weight)

    _, gradient, curvature = at(0)
    assert np.sum(gradient * change) == pytest.approx(difference(lambda t: at(t)[0], 0), rel=1e-6)
    np.testing.assert_allclose(
        curvature.apply(change), difference(lambda t: at(t)[1], 0), atol=1e-6
    )
