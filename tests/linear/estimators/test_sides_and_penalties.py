"""What split_prior=True ships: the best side, and the fold's fit that the parameters name."""

import math

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from synthetic import Classifier, Regressor, both, make, may_be_vacuous, outputs

from skpacbayes import certify


def risk(model, X, y):
    errors = np.abs(model.predict(X) - y)
    return np.mean(errors > 0 if isinstance(model, Classifier) else errors)


@both
@pytest.mark.parametrize("params", [{}, {"alpha": 0.6}, {"objective": "loss"}], ids=str)
def test_the_better_of_two_sides_ships_and_every_bound_pays_for_it(kind, params):
    X, y = make(kind, n=400, noise=1)
    model = kind(split_prior=True, **params).fit(X, y)
    rows, certificate = model.certified_rows_, model.certificate_
    alone = [
        kind(split_prior=True, delta=0.025, **params).fit(X, y, prior_rows=fold)
        for fold in (~rows, rows)
    ]
    assert certificate.charges["side"] == math.log(2)
    assert certificate.n_samples == rows.sum() == 200
    assert certificate.bound == pytest.approx(
        min(each.certificate_.bound for each in alone), rel=2e-3
    )
    # The two solvers stop at slightly different Gaussians, far closer than the side's charge.
    paid, unpaid = (alone[0].certificate_.with_delta(each).gibbs_bound for each in (0.025, 0.05))
    assert certificate.gibbs_bound == pytest.approx(paid, rel=4e-3)
    assert abs(certificate.gibbs_bound - paid) < (paid - unpaid) / 4
    assert certificate.class_bounds is None or dict(certificate.class_bounds) == pytest.approx(
        dict(alone[0].certificate_.class_bounds)
    )
    assert certificate.empirical_risk == pytest.approx(risk(model, X[rows], y[rows]))


@both
def test_the_estimate_is_cross_validation(kind):
    X, y = make(kind, noise=1)
    model = kind(split_prior=True).fit(X, y)
    risks = [
        risk(clone(model).fit(X, y, prior_rows=~rows), X[rows], y[rows])
        for rows in (model.certified_rows_, ~model.certified_rows_)
    ]
    assert model.certificate_.estimated_risk == pytest.approx(np.mean(risks))
    assert kind().fit(X, y).certificate_.estimated_risk is None


@both
@pytest.mark.parametrize(("fraction", "n_sides"), [(0.4, 1), (2 / 3, 3), (0.8, 5), (0.9, 5)])
def test_the_fraction_sets_the_sides(kind, fraction, n_sides):
    model = kind(split_prior=True, prior_fraction=fraction).fit(*make(kind))
    assert model.certified_rows_.sum() == round(300 * (1 - fraction))
    assert model.certificate_.charges.get("side", 0) == math.log(n_sides)


@both
@may_be_vacuous
def test_parameters_name_a_fit_that_never_saw_the_certified_rows(kind):
    X, y = make(kind, noise=1)
    fold = np.arange(300) < 150
    other_X, other_y = make(kind, seed=1)
    other_X[fold], other_y[fold] = X[fold], y[fold]
    sizes = []
    for variance in (1e-3, 0.1, 1, 10):
        model = kind(split_prior=True, prior_variance=variance)
        first, second = (
            clone(model).fit(*data, prior_rows=fold) for data in ((X, y), (other_X, other_y))
        )
        np.testing.assert_array_equal(outputs(first, X), outputs(second, X))
        assert first.certificate_.kl == 0
        sizes.append(np.linalg.norm(first.coef_))
    assert np.all(np.diff(sizes) > 0)
    automatic = kind(split_prior=True).fit(X, y, prior_rows=fold)
    assert np.linalg.norm(automatic.coef_) == sizes[2]


@both
def test_a_search_is_free_and_cheap(kind):
    X, y = make(kind, n=600, noise=1)
    grid = {"alpha": [0.6, 1], "prior_variance": [0.1, 10]}
    search = GridSearchCV(kind(split_prior=True), grid, cv=2).fit(X, y)
    assert certify(search).bound == search.best_estimator_.generalisation_bound_
    assert certify(search).bound < 1.25 * kind(split_prior=True).fit(X, y).generalisation_bound_


def test_balanced_classes_are_one_of_the_fold_s_fits():
    X, score = make(Regressor, n=2000, noise=1.5)
    y = score > 2.5
    ratios = []
    for seed in range(3):
        model = Classifier(split_prior=True, random_state=seed)
        plain = model.fit(X, y).certificate_
        balanced = model.set_params(class_weight="balanced").fit(X, y).certificate_
        ratios.append(balanced.class_bounds[True] / plain.class_bounds[True])
        assert balanced.kl == 0
        assert sum(balanced.charges.values()) < 5
    assert np.mean(ratios) < 0.6
    even = Classifier(split_prior=True, class_weight="balanced").fit(X, score > np.median(score))
    assert "balanced classes" not in even.certificate_.charges


@pytest.mark.parametrize(
    "params", [{}, {"split_prior": True}, {"target_range": (-12, 12)}, {"loss_cap": 2.0}], ids=str
)
@pytest.mark.parametrize("d", [5, 60])
@may_be_vacuous
def test_the_squared_loss_is_as_accurate_as_ridge_and_certified(params, d):
    X, y = make(Regressor, n=8000, d=d, noise=0)
    y += np.random.default_rng(1).exponential(0.7, len(y))  # skewed, so a median would do worse
    model = Regressor(loss="squared_error", **params).fit(X[:2000], y[:2000])
    fitted = np.flatnonzero(~model.certified_rows_) if model.split_prior else slice(2000)
    errors = np.abs(model.predict(X[2000:]) - y[2000:])
    peer = Ridge().fit(X[fitted], y[fitted]).predict(X[2000:]) - y[2000:]
    assert np.mean(errors**2) < 1.005 * np.mean(peer**2)
    certificate = model.certificate_
    assert certificate.risk.endswith("squared error")
    assert np.mean(np.minimum(errors, certificate.loss_cap or np.inf) ** 2) < certificate.bound
    assert certificate.verify(model)


@both
def test_a_subclass_with_fewer_parameters_fits(kind):
    class Narrow(kind):
        def __init__(self, delta=0.1):
            super().__init__(delta=delta, split_prior=True)

    class Bare(kind):
        def __init__(self, delta=0.1):
            self.delta = delta

    X, y = make(kind)
    for subclass, params in ((Narrow, {"split_prior": True}), (Bare, {})):
        expected = kind(delta=0.1, **params).fit(X, y).generalisation_bound_
        assert clone(subclass()).fit(X, y).generalisation_bound_ == expected
