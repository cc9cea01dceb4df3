"""Gaussians and decisions, against plain dense algebra."""

import numpy as np
import pytest
from algebra_cases import COORDINATES, MEAN, PRIOR_MEAN, X, Z, covariance, factors, shapes

from skpacbayes._linear.distribution import WeightDistribution
from skpacbayes._linear.trusted.blocks import to_block
from skpacbayes._linear.trusted.decision import DecisionRule
from skpacbayes._linear.trusted.gaussian import Gaussian, GaussianFamily


@factors
@shapes
def test_divergence_matches_the_textbook_formula(factor, shape):
    precision, expected = np.linalg.inv(0.3 * covariance(shape)), 0
    for change, each in zip(MEAN - PRIOR_MEAN, factor, strict=True):
        ratio = precision @ covariance(each)
        expected += (
            np.trace(ratio) + change @ precision @ change - 4 - np.log(np.linalg.det(ratio))
        ) / 2
    divergence = GaussianFamily(PRIOR_MEAN, shape).divergence(Gaussian(MEAN, factor))
    assert divergence.at(0.3) == pytest.approx(expected)
    best = divergence.best_variance
    assert divergence.at(best) < min(divergence.at(0.99 * best), divergence.at(1.01 * best))


@factors
def test_distribution_describes_the_same_scores_on_raw_features(factor):
    gaussian, raw = Gaussian(MEAN, factor), np.column_stack([X, np.ones(50)])
    shown = WeightDistribution(gaussian, COORDINATES)
    mean, variance = gaussian.moments(to_block(X, COORDINATES))
    np.testing.assert_allclose(variance, [np.diag(Z @ covariance(each) @ Z.T) for each in factor])
    np.testing.assert_allclose(shown.mean @ raw.T, 4 + 3 * mean)
    np.testing.assert_allclose(
        np.einsum("ni,kij,nj->kn", raw, shown.covariance(), raw), 9 * variance
    )
    np.testing.assert_allclose(shown.std**2, np.einsum("kii->ki", shown.covariance()))
    draws = shown.sample(20_000, random_state=0)
    assert np.abs((draws.mean(axis=0) - shown.mean) / shown.std).max() < 0.04
    error = np.cov(draws[:, 1].T) - shown.covariance()[1]
    assert np.abs(error / np.outer(shown.std[1], shown.std[1])).max() < 0.05


@pytest.mark.parametrize("n_scores", [1, 3])
def test_rows_counted_as_safe_are_predicted_right_at_any_scale(n_scores):
    rng = np.random.default_rng(0)
    rows = 0.1 * rng.integers(4, size=(4000, 6))
    # Near-ties on both sides of every threshold, beside the exact ones.
    rows[2000:, 0] += rng.uniform(-2e-13, 2e-13, size=2000)
    coef, y = (
        rng.choice([-2.0, -1, 1, 2], size=(n_scores, 6)),
        rng.integers(max(2, n_scores), size=4000),
    )
    unsafe = DecisionRule(coef, np.zeros(n_scores), True).may_err(rows, y)
    for scale in (1.0, 0.3, 1 / 7, 1e9 / 3):
        rule = DecisionRule(scale * coef, np.zeros(n_scores), True)
        wrong = rule.labels(rule.scores(rows, 1.0)) != y
        assert not (wrong & ~unsafe).any()
        np.testing.assert_array_equal(wrong[:2000], unsafe[:2000])
    assert (unsafe & ~wrong).any()
