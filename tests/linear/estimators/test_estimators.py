"""What the estimators promise: their attributes, their parameters, and their certificates."""

import dataclasses
import math
import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.linear_model import LogisticRegression, QuantileRegressor
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from synthetic import Classifier, Regressor, assert_same_fit, both, make, outputs

FOLD_FIT_WEIGHT = 0.85
splits = pytest.mark.parametrize("split_prior", [False, True])


def with_ones(X):
    return np.column_stack([X, np.ones(len(X))])


def gaussian_kl(posterior, prior):
    precision, change = np.linalg.inv(prior.covariance()), posterior.mean - prior.mean
    ratio = precision @ posterior.covariance()
    return (
        np.trace(ratio) + change @ precision @ change - len(change) - np.linalg.slogdet(ratio)[1]
    ) / 2


def score_moments(model, X):
    X = with_ones(X)
    return X @ model.posterior_.mean, np.sqrt(
        np.einsum("ni,ij,nj->n", X, model.posterior_.covariance(), X)
    )


@pytest.mark.parametrize(("load", "limit"), [(load_breast_cancer, 0.17), (load_digits, 0.5)])
def test_classifier_is_as_accurate_as_logistic_regression(load, limit):
    X, X_test, y, y_test = train_test_split(*load(return_X_y=True), random_state=0)
    reference = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    # The fold moves a rounded model's accuracy on so few test rows by about a point.
    models = [Classifier(random_state=seed).fit(X, y) for seed in range(4)]
    scores = [model.score(X_test, y_test) for model in models]
    assert np.mean(scores) >= reference.score(X_test, y_test) - 0.012
    for model, score in zip(models, scores, strict=True):
        assert 1 - score < model.generalisation_bound_ < limit


def test_regressor_is_as_accurate_as_least_absolute_deviations():
    X, X_test, y, y_test = train_test_split(*load_diabetes(return_X_y=True), random_state=0)
    model, reference = Regressor().fit(X, y), QuantileRegressor(alpha=0).fit(X, y)
    ours, theirs = (np.abs(each.predict(X_test) - y_test).mean() for each in (model, reference))
    assert ours < 1.02 * theirs
    assert ours < model.generalisation_bound_ < 65


@pytest.mark.parametrize("n_classes", [2, 3])
def test_alpha_one_is_bayesian_logistic_regression(n_classes):
    X, y = make(Classifier, n_classes=n_classes)
    model = Classifier(
        alpha=1, prior_variance=0.3, standardize=False, fit_intercept=False, predictor="mean"
    ).fit(X, y)
    # A prior variance v is the default penalty on features multiplied by √v.
    reference = LogisticRegression(fit_intercept=False, tol=1e-10).fit(0.3**0.5 * X, y)
    np.testing.assert_allclose(model.coef_, 0.3**0.5 * reference.coef_, atol=1e-4)
    p = reference.predict_proba(0.3**0.5 * X)[:, -1]
    laplace = np.linalg.inv((X.T * p * (1 - p)) @ X + np.eye(5) / 0.3)
    np.testing.assert_allclose(
        model.posterior_.covariance().reshape(-1, 5, 5)[-1], laplace, atol=2e-4
    )


@splits
@pytest.mark.parametrize("covariance", ["full", "diag"])
@pytest.mark.parametrize("objective", ["loss", "bound"])
def test_classifier_certificate_follows_from_public_attributes(split_prior, covariance, objective):
    X, y = make(Classifier)
    fold = np.arange(300) < 100
    model = Classifier(split_prior=split_prior, covariance=covariance, objective=objective).fit(
        X, y, prior_rows=fold
    )
    certificate, errors = model.certificate_, np.sum(model.predict(X[~fold]) != y[~fold])
    assert (certificate.n_samples, certificate.empirical_risk) == (200, errors / 200)
    level = math.log(0.05) - certificate.kl - sum(certificate.charges.values())
    assert stats.binom.logcdf(errors, 200, certificate.bound) == pytest.approx(level)

    mean, std = score_moments(model, X[~fold])
    risk = stats.norm.cdf(-(2 * y[~fold] - 1) * mean / std).mean()
    assert certificate.empirical_gibbs_risk == pytest.approx(risk)
    assert certificate.gibbs_kl == pytest.approx(gaussian_kl(model.posterior_, model.prior_))
    # No rate can beat the inverse of the binary divergence, and the ladders cost a few nats.
    bound = certificate.gibbs_bound
    paid = (
        200 * stats.entropy([risk, 1 - risk], [bound, 1 - bound])
        - certificate.gibbs_kl
        + math.log(0.05)
    )
    assert 1.5 < paid < 8


@splits
@pytest.mark.parametrize("params", [{}, {"target_range": (-9, 11)}, {"loss_cap": 1.0}], ids=str)
def test_regressor_certificate_follows_from_public_attributes(split_prior, params):
    X, y = make(Regressor)
    fold = np.arange(300) < 100
    model = Regressor(split_prior=split_prior, objective="loss", **params).fit(
        X, y, prior_rows=fold
    )
    certificate, X, y = model.certificate_, X[~fold], y[~fold]
    cap, rate = certificate.loss_cap or 20, dict(certificate._claim.parts[0].terms)["rate"]
    assert certificate.empirical_risk == pytest.approx(
        np.minimum(np.abs(model.predict(X) - y), cap).mean()
    )
    assert certificate.kl == pytest.approx(gaussian_kl(model.posterior_, model.prior_))

    mean, std = score_moments(model, X)
    draws = mean + std * stats.norm.ppf((np.arange(4000) + 0.5) / 4000)[:, None]
    losses = np.abs(np.clip(draws, *params.get("target_range", (-np.inf, np.inf))) - y)
    assert certificate.empirical_gibbs_risk == pytest.approx(
        np.minimum(losses, cap).mean(), rel=1e-3
    )
    if certificate.loss_cap:
        weight = round(math.exp(-certificate.charges["shape of the capped loss"]), 6)
        edge, height = {0.7: (1, 3 - 2**0.5), 0.2: (0.5, 1.375), 0.1: (0.25, 39 / 32)}[weight]
        losses = np.where(losses <= edge * cap, losses, height * cap)
    nats = certificate.kl + sum(certificate.charges.values()) - math.log(0.05)
    expected = (1 - math.exp(np.log1p(-rate * losses).mean() - nats / 200)) / rate
    assert certificate.bound == pytest.approx(expected, rel=2e-3)


def test_informed_classifier_keeps_the_fold_s_fit_at_nearly_the_hold_out_bound():
    X, y = make(Classifier, n=1000)
    model = Classifier(split_prior=True).fit(X, y)
    errors = round(500 * model.certificate_.empirical_risk)
    assert model.generalisation_bound_ == pytest.approx(
        stats.beta.isf(FOLD_FIT_WEIGHT / 2 * 0.05, errors + 1, 500 - errors)
    )
    np.testing.assert_array_equal(model.predict(X), with_ones(X) @ model.prior_.mean > 0)


def test_informed_regressor_keeps_the_fold_s_fit():
    X, y = make(Regressor, n=1000)
    model = Regressor(split_prior=True).fit(X, y)
    np.testing.assert_allclose(model.predict(X), with_ones(X) @ model.prior_.mean)
    assert model.certificate_.kl == 0
    assert model.generalisation_bound_ < Regressor().fit(X, y).generalisation_bound_


def test_informed_classifier_is_never_worse_than_keeping_the_fold_s_fit():
    fold = np.arange(300) < 14
    for seed in range(12):
        X, y = make(Classifier, d=2, seed=seed, noise=0.2)
        model = Classifier(split_prior=True).fit(X, y, prior_rows=fold)
        errors = np.sum((with_ones(X[~fold]) @ model.prior_.mean > 0) != y[~fold])
        kept = stats.beta.isf(FOLD_FIT_WEIGHT * 0.05, errors + 1, 286 - errors)
        assert model.generalisation_bound_ <= kept * (1 + 1e-9)


@both
def test_model_leaves_a_poor_fold_s_fit(kind):
    X, y = make(kind, n=2000)
    model = kind(split_prior=True, prior_fraction=0.002).fit(X, y)
    assert "leaving the fold's fit" in model.certificate_.charges
    assert model.score(X, y) > 0.88


@pytest.mark.parametrize("n_classes", [2, 3])
def test_mean_predictor_ships_the_mean_at_twice_the_gibbs_bound(n_classes):
    X, y = make(Classifier, n=1000, n_classes=n_classes)
    model = Classifier(predictor="mean").fit(X, y)
    np.testing.assert_allclose(model.decision_function(X), with_ones(X) @ model.posterior_.mean.T)
    assert model.generalisation_bound_ == 2 * model.certificate_.gibbs_bound


@both
@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_bound_objective_is_tighter(kind, covariance):
    X, y = make(kind, n=500, d=15, n_classes=3)
    loss, bound = (
        kind(objective=each, covariance=covariance).fit(X, y).certificate_
        for each in ("loss", "bound")
    )
    assert bound.bound < loss.bound
    assert bound.gibbs_bound < loss.gibbs_bound


def test_regressor_spread_and_range():
    X, y = make(Regressor)
    y = np.clip(y, -2, 2)
    model = Regressor(target_range=(-2, 2)).fit(X, y)
    prediction, std = model.predict(X, return_std=True)
    np.testing.assert_allclose(std, score_moments(model, X)[1])
    draws = model.posterior_.sample(20_000, random_state=0) @ with_ones(X).T
    np.testing.assert_allclose(prediction, np.clip(draws, -2, 2).mean(axis=0), atol=0.01)


def test_a_given_cap_is_exact_and_an_automatic_one_reaches_every_error():
    X, y = make(Regressor)
    assert Regressor(loss_cap=2.1).fit(X, y).certificate_.loss_cap == 2.1
    for params in ({}, {"objective": "bound"}, {"split_prior": True}):
        model = Regressor(**params).fit(X, y)
        assert model.certificate_.loss_cap >= np.abs(model.predict(X) - y).max()


@pytest.mark.parametrize("objective", ["loss", "bound"])
def test_class_weight_shapes_the_model_but_not_the_certified_error(objective):
    X, y = make(Classifier, n=600, noise=2)
    fold = np.arange(600) < 60
    model = Classifier(class_weight={1: 5}, objective=objective).fit(X, y, prior_rows=fold)
    assert model.predict(X).mean() > y.mean() + 0.15
    assert model.certificate_.empirical_risk == np.mean(model.predict(X[~fold]) != y[~fold])


@both
@splits
@pytest.mark.parametrize(
    "values", [{"alpha": [0.3, 1.0]}, {"prior_variance": [1e-3, 10.0]}], ids=str
)
def test_each_parameter_visibly_changes_the_model(kind, split_prior, values):
    X, y = make(kind)
    [(name, pair)] = values.items()
    first, second = (kind(split_prior=split_prior, **{name: value}).fit(X, y) for value in pair)
    assert np.abs(outputs(first, X) - outputs(second, X)).max() > 0.03
    assert [getattr(model, f"{name}_") for model in (first, second)] == pair


@both
def test_fitted_parameters_reproduce_the_mean(kind):
    X, y = make(kind)
    model = kind().fit(X, y)
    again = kind(alpha=model.alpha_, prior_variance=model.prior_variance_).fit(X, y)
    np.testing.assert_allclose(again.posterior_.mean, model.posterior_.mean, atol=0.01)


@both
@pytest.mark.parametrize(("split_prior", "in_pipeline"), [(False, True), (True, False)])
def test_grid_search_refits_a_valid_certificate(kind, split_prior, in_pipeline):
    X, y = make(kind, n=5300)
    model, prefix = kind(split_prior=split_prior), f"{kind.__name__.lower()}__" * in_pipeline
    grid = {f"{prefix}alpha": [0.3, 1.0], f"{prefix}prior_variance": [0.01, 1.0]}
    search = GridSearchCV(
        make_pipeline(StandardScaler(), model) if in_pipeline else model, grid, cv=3, n_jobs=2
    )
    search.fit(X[:300], y[:300])
    best = search.best_estimator_[-1] if in_pipeline else search.best_estimator_
    assert np.abs(search.predict(X[300:]) - y[300:]).mean() < best.generalisation_bound_
    assert best.generalisation_bound_ == pytest.approx(
        clone(best).fit(X[:300], y[:300]).generalisation_bound_
    )


@both
def test_pickle_seed_and_immutability(kind):
    X, y = make(kind)
    model = kind().fit(X, y)
    assert_same_fit(pickle.loads(pickle.dumps(model)), X, model, X, tol=0)
    assert model.generalization_bound_ == model.generalisation_bound_ == model.certificate_.bound
    assert kind(random_state=1).fit(X, y).certificate_.gibbs_bound != model.certificate_.gibbs_bound
    fold = np.arange(300) < 30
    first, second = (kind(random_state=seed).fit(X, y, prior_rows=fold) for seed in (1, 2))
    assert_same_fit(first, X, second, X, tol=0)
    assert any("prior_rows" in each for each in first.certificate_.assumptions)
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.certificate_.bound = 0
    with pytest.raises(TypeError):
        model.certificate_.charges["rate"] = 0


@both
def test_verbose_reports_progress(kind, capsys):
    X, y = make(kind)
    kind().fit(X, y)
    assert capsys.readouterr().out == ""
    model = kind(verbose=True).fit(X, y)
    assert f"bound {model.generalisation_bound_:.6g}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("kind", "params", "message"),
    [
        (Regressor, {"alpha": 10}, "alpha.*exponent, not a penalty"),
        (Regressor, {"prior_variance": 0}, "prior_variance"),
        (Regressor, {"delta": 1}, r"delta.*\(0, 1\)"),
        (Regressor, {"delta": float("nan")}, "delta"),
        (Regressor, {"bound": "kl"}, "bound must be one of"),
        (Regressor, {"split_prior": "yes"}, "split_prior"),
        (Regressor, {"prior_fraction": 0.3}, "prior_fraction would be ignored"),
        (Regressor, {"max_iter": 0}, "max_iter"),
        (Regressor, {"random_state": "seed"}, "random_state"),
        (Regressor, {"target_range": (1, 1)}, "target_range"),
        (Regressor, {"target_range": (0, np.inf)}, "target_range"),
        (Regressor, {"target_range": (-50, 50), "loss_cap": 1}, "loss_cap has no meaning"),
        (Regressor, {"feature_norm_bound": 3}, "feature_norm_bound"),
        (Regressor, {"softening": "sqrt"}, "softening"),
        (Classifier, {"bound": "softened"}, "bound must be one of"),
        (Classifier, {"predictor": "gibbs"}, "predictor"),
        (Classifier, {"class_weight": "auto"}, "class_weight"),
        (Classifier, {"class_weight": {0: -1}}, "class_weight"),
    ],
)
def test_bad_parameters_are_named(kind, params, message):
    with pytest.raises(ValueError, match=message):
        kind(**params).fit(*make(kind, n=30))


@pytest.mark.parametrize(
    "mask", [np.arange(5), np.ones(30, bool), np.zeros(30, bool), np.ones(29, bool)]
)
def test_bad_prior_rows(mask):
    with pytest.raises(ValueError, match="prior_rows"):
        Regressor().fit(*make(Regressor, n=30), prior_rows=mask)
