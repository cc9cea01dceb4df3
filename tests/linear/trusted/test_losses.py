"""Closed forms against quadrature."""

import itertools
import math

import numpy as np
import pytest
from algebra_cases import ERRORS, MEANS, STDS, TARGETS
from scipy import integrate, stats

from skpacbayes._linear.trusted.losses import STEPS, ErrorLoss, expected_errors
from skpacbayes._linear.trusted.normal import clipped_mean


def gaussian_mean(function, mean, std, kinks):
    points = np.unique(np.clip([-12, 0, 12, *((np.array(kinks) - mean) / std)], -12, 12))
    return sum(
        integrate.quad(
            lambda z: function(mean + std * z) * math.exp(-z * z / 2), a, b, epsabs=1e-13
        )[0]
        for a, b in itertools.pairwise(points)
    ) / math.sqrt(2 * math.pi)


def loss_of(error, prediction, y):
    if error.target_range is not None:
        return abs(min(max(prediction, -1), 3) - y) ** error.power
    within = abs(prediction - y) <= error.step.edge * error.cap
    return abs(prediction - y) ** error.power if within else error.ceiling


def by_quadrature(error, transform):
    return np.array(
        [
            gaussian_mean(
                lambda p, y=y: transform(loss_of(error, p, y)),
                m,
                s,
                [y, y - error.step.edge * error.cap, y + error.step.edge * error.cap, -1, 3],
            )
            for m, s, y in zip(MEANS, STDS, TARGETS, strict=True)
        ]
    )


@pytest.mark.parametrize("error", ERRORS)
def test_expected_loss_matches_quadrature(error):
    actual, exact = error.polyline(24).expected(TARGETS, MEANS, STDS), by_quadrature(error, float)
    assert np.all(exact <= actual + 1e-12)
    # The absolute error is its own chord.
    np.testing.assert_allclose(actual, exact, atol=1e-9, rtol=4e-3 * (error.power - 1))


@pytest.mark.parametrize("error", [ErrorLoss(2, 2.0), ErrorLoss(2, 4.0, (-1.0, 3.0))])
def test_a_mean_square_is_exact_far_from_the_limits_and_rounded_up_near_them(error):
    mean, std = np.array([0.5, 0.5, 1.9, 2.9, 9.0]), np.array([0.01, 1, 0.1, 0.1, 0.1])
    exact = np.array(
        [
            gaussian_mean(lambda p: loss_of(error, p, 0), m, s, [-2, -1, 0, 2, 3])
            for m, s in zip(mean, std, strict=True)
        ]
    )
    actual = error.expected(np.zeros(5), mean, std, 24)
    assert actual[0] == pytest.approx(exact[0], abs=1e-10)
    assert np.all((exact - 1e-10 <= actual) & (actual <= 1.004 * exact))


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("fill", [0.01, 0.95])
def test_chords_lie_just_above_the_log_loss(error, fill):
    rate = fill / error.ceiling
    exact = by_quadrature(error, lambda loss: -math.log1p(-rate * loss))
    actual = error.polyline(24, rate).expected(TARGETS, MEANS, STDS)
    assert np.all(exact <= actual + 1e-14)
    np.testing.assert_allclose(actual, exact, rtol=4e-3 * error.power)


@pytest.mark.parametrize("error", ERRORS)
def test_no_noise_and_gross_outliers(error):
    mean = np.array([0.2, -1.0, 1e17, -1e17, 0.0])
    expected = [loss_of(error, each, 0) for each in mean[:4]]
    actual = error.polyline(24).expected(np.zeros(5), mean, np.array([0, 0, 1, 1, 1e17]))
    np.testing.assert_allclose(actual[:4], expected, atol=1e-9, rtol=1e-2 * (error.power - 1))
    assert actual[4] == error.ceiling


@pytest.mark.parametrize("step", STEPS[1])
def test_stepped_loss_covers_the_capped_error(step):
    residual, width = np.meshgrid(np.linspace(0, 3, 301), np.geomspace(1e-3, 30, 400))
    residual, width = residual.ravel(), width.ravel()

    def primitive(t):
        inner = np.minimum(np.abs(t), step.edge)
        return np.sign(t) * (inner**2 / 2 + step.height * (np.abs(t) - inner))

    uniform = (primitive(residual + width) - primitive(residual - width)) / (2 * width)
    assert np.min(uniform - np.minimum(residual, 1)) > -1e-12
    # No lower height would do for uniform noise.
    assert np.min(uniform[residual == 1]) < 1.002
    gaussian = ErrorLoss(1, 1, step=step).polyline(1).expected(0 * width, residual, width)
    assert np.min(gaussian - np.minimum(residual, 1)) > -1e-12


@pytest.mark.parametrize("step", [*STEPS[2], None])
def test_stepped_square_covers_the_capped_square_and_a_plain_cap_does_not(step):
    residual, std = (
        each.ravel() for each in np.meshgrid(np.linspace(0, 3, 151), np.geomspace(1e-3, 30, 200))
    )
    edge, height = step or (1, 1)
    low, high = (-edge - residual) / std, (edge - residual) / std
    inside, pdf = stats.norm.cdf(high) - stats.norm.cdf(low), stats.norm.pdf
    squares = (residual**2 + std**2) * inside + std * (
        (residual - edge) * pdf(low) - (residual + edge) * pdf(high)
    )
    margin = np.min(squares + height**2 * (1 - inside) - np.minimum(residual, 1) ** 2)
    assert margin > -1e-9 if step else margin < -0.1


def test_clipped_mean_matches_quadrature():
    expected = [
        gaussian_mean(lambda p: min(max(p, -1), 3), m, s, [-1, 3])
        for m, s in zip(MEANS, STDS, strict=True)
    ]
    np.testing.assert_allclose(clipped_mean(MEANS, STDS, -1, 3), expected, atol=1e-9)


def test_binary_gibbs_error_is_exact():
    y = np.arange(6) % 2
    below = stats.norm.cdf(0, MEANS, STDS)
    np.testing.assert_allclose(
        expected_errors(y, MEANS[None], STDS[None] ** 2),
        np.where(y, below, 1 - below),
        atol=1e-15,
    )


def test_multiclass_gibbs_error_is_an_upper_bound():
    rng = np.random.default_rng(0)
    mean, std, y = (
        2 * rng.normal(size=(4, 40)),
        rng.uniform(0.6, 1.5, size=(4, 40)),
        rng.integers(4, size=40),
    )
    nodes, weights = np.polynomial.hermite_e.hermegauss(120)
    exact = []
    for i, label in enumerate(y):
        others = np.arange(4) != label
        own = mean[label, i] + std[label, i] * nodes[:, None]
        exact.append(
            1
            - weights
            @ stats.norm.cdf(own, mean[others, i], std[others, i]).prod(axis=1)
            / weights.sum()
        )
    excess = expected_errors(y, mean, std**2) - exact
    assert excess.min() > -1e-9
    assert excess.max() < 0.15


@pytest.mark.parametrize("n_scores", [1, 3])
def test_row_of_zeros_goes_to_the_first_class(n_scores):
    zeros = np.zeros((n_scores, 2))
    assert expected_errors(np.array([0, 1]), zeros, zeros, True).tolist() == [0, 1]
    # Any other row with such moments has lost them to underflow.
    assert expected_errors(np.array([0, 1]), zeros, zeros).tolist() == [1, 1]
