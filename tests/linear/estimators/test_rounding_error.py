"""Certificates stay true where float64 itself is the largest source of error."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import ndtr
from sklearn.compose import TransformedTargetRegressor
from synthetic import Classifier, Regressor, make, may_be_vacuous

from skpacbayes import certify, certify_metrics
from skpacbayes._linear.trusted.blocks import Coordinates
from skpacbayes._linear.trusted.decision import DecisionRule, rounding_error
from skpacbayes._rows.table import Table


@may_be_vacuous
@pytest.mark.parametrize("transformed", [False, True])
def test_metrics_of_a_noiseless_target_hold_however_the_score_is_summed(transformed):
    X = 1e9 + np.random.default_rng(0).normal(size=(3000, 6))
    scores = (X - 1e9) @ np.linspace(-0.3, 0.2, 6)
    model, inverse = Regressor(split_prior=True), np.exp if transformed else np.asarray
    if transformed:
        model = TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp)
    y = inverse(scores)
    inner = getattr(model.fit(X, y), "regressor_", model)
    found = certify_metrics(model, X, y, "mae").bound("mae")
    terms = np.column_stack([X * inner.coef_, np.full(len(X), inner.intercept_)])
    sums = [np.cumsum(np.roll(terms, shift, axis=1), axis=1)[:, -1] for shift in range(7)]
    worst = np.max([np.abs(inverse(each) - y) for each in sums], axis=0).mean()
    assert 0 < worst <= min(found, certify(model).bound)
    assert found < 1e-4


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_allowance_reaches_one_huge_row_wherever_it_lies(container):
    coordinates, weights = Coordinates.identity(2, intercept=True), np.array([[1.0, -1.0, 0.0]])
    for row in range(1, 50_000, 9973):
        X = np.ones((50_000, 2))
        X[row] = 1e7
        found = rounding_error(Table(container(X), np.zeros(len(X))), coordinates, weights)
        assert found == pytest.approx(6 * np.finfo(float).eps * 2e7, rel=1e-9, abs=0)


def test_columns_of_zero_weight_change_no_decision():
    X = np.column_stack([1 + np.arange(400) * 1e-15, np.ones(400)])
    wide, y = np.hstack([X, np.full((400, 50), 1e6)]), np.ones(400, dtype=int)
    narrow_rule = DecisionRule(np.array([[1.0, -1.0]]), np.zeros(1), True)
    wide_rule = DecisionRule(np.pad(narrow_rule.coef, ((0, 0), (0, 50))), np.zeros(1), True)
    assert 0 < narrow_rule.may_err(X, y).sum() < 400
    np.testing.assert_array_equal(narrow_rule.may_err(X, y), wide_rule.may_err(wide, y))
    np.testing.assert_array_equal(narrow_rule.scores(X, 2), wide_rule.scores(wide, 1e6))


@may_be_vacuous
@pytest.mark.parametrize("params", [{}, {"split_prior": True}, {"loss_cap": 1e-7}], ids=str)
@pytest.mark.parametrize("offset", [1.7e9, 1e12])
def test_regressor_pays_for_cancellation(offset, params):
    X = offset + np.random.default_rng(0).normal(size=(22_000, 2))
    y = (X - offset) @ [0.1, -0.3]
    model = Regressor(**params).fit(X[:2000], y[:2000])
    errors = np.minimum(np.abs(model.predict(X[2000:]) - y[2000:]), model.certificate_.loss_cap)
    assert 0 < errors.mean() <= model.generalisation_bound_ < 1e-13 * offset


@may_be_vacuous
def test_mean_classifier_pays_for_cancellation():
    steps = np.random.default_rng(0).integers(-3, 4, size=(12_000, 3)) / 2
    X, y = 4e15 + steps, steps @ [1, 1, -1] > 0
    model = Classifier(predictor="mean").fit(X[:2000], y[:2000])
    assert 0.02 < 1 - model.score(X[2000:], y[2000:]) <= model.generalisation_bound_


def test_gibbs_bound_survives_underflow():
    X, y = make(Classifier, n=2000)
    tiny = X * np.where(np.arange(2000) % 10 < 7, 1e-170, 1)[:, None]
    model = Classifier(fit_intercept=False, standardize=False, alpha=0.5).fit(tiny, y)
    std = np.sqrt(np.sum(X @ model.posterior_.covariance() * X, axis=1))
    risk = ndtr(-(2 * y - 1) * (X @ model.posterior_.mean) / std).mean()
    assert risk <= model.certificate_.empirical_gibbs_risk


def test_sparse_spread_does_not_depend_on_the_batch():
    X, y = make(Regressor)
    X[:, 0] += 1.7e9
    model, batch = Regressor(covariance="diag").fit(X, y), np.vstack([X[:5], np.zeros((5, 5))])
    expected = model.predict(batch, return_std=True)[1]
    np.testing.assert_allclose(model.predict(sparse.csr_array(batch), return_std=True)[1], expected)


@pytest.mark.parametrize("constant", [1.0, 0.3])
@pytest.mark.parametrize("split_prior", [False, True])
def test_gibbs_bound_survives_a_constant_sparse_column(split_prior, constant):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(30_000, 3)) * (rng.random((30_000, 3)) < 0.3)
    X[:, 2], y = constant, X[:, :2] @ [0.1, -0.5]
    model = Regressor(loss="squared_error", covariance="diag", split_prior=split_prior)
    certificate = model.fit(sparse.csr_array(X), y).certificate_
    predictions, std = model.predict(X, return_std=True)
    risk = np.mean((predictions - y) ** 2 + std**2)
    assert risk <= certificate.gibbs_bound
    assert certificate.empirical_gibbs_risk / risk == pytest.approx(1, abs=0.05)
