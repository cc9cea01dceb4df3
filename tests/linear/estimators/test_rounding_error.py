"""Certificates stay true where float64 itself is the largest source of error."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import ndtr
from synthetic import Classifier, Regressor, make, may_be_vacuous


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
