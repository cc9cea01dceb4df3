"""Awkward scales, shapes and distributions."""

import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, QuantileRegressor
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from synthetic import Classifier, Regressor, assert_same_fit, both, make, may_be_vacuous, target

from skpacbayes import VacuousBoundWarning

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
splits = pytest.mark.parametrize("split_prior", [False, True])


def logistic():
    return make_pipeline(StandardScaler(), LogisticRegression())


@both
@splits
@pytest.mark.parametrize(
    ("scale", "offset"),
    [([1e-12, 1, 1e6, 1, 1], 0), (1, [1e9, 0, 0, -1e9, 0]), (1e-140, 0), (1e140, 0)],
)
def test_units_of_the_columns_do_not_matter(kind, split_prior, scale, offset):
    X, y = make(kind)
    moved = X * scale + offset
    plain = kind(split_prior=split_prior).fit(X, y)
    assert_same_fit(kind(split_prior=split_prior).fit(moved, y), moved, plain, X, tol=1e-3)


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e9, 0), (1, 1e9)])
def test_units_of_the_target_do_not_matter(scale, offset):
    X, y = make(Regressor)
    plain, moved = Regressor().fit(X, y), Regressor().fit(X, y * scale + offset)
    np.testing.assert_allclose((moved.predict(X) - offset) / scale, plain.predict(X), atol=1e-4)
    assert moved.generalisation_bound_ / scale == pytest.approx(
        plain.generalisation_bound_, rel=1e-4
    )


@both
@splits
def test_constant_column_gets_no_weight(kind, split_prior):
    X, y = make(kind)
    padded = np.column_stack([X, np.full(len(X), 0.1)])
    model, plain = (
        kind(split_prior=split_prior).fit(padded, y),
        kind(split_prior=split_prior).fit(X, y),
    )
    assert np.abs(model.coef_[..., -1]).max() < 1e-9
    assert model.generalisation_bound_ < 1.1 * plain.generalisation_bound_


@splits
def test_all_zero_features_fit_an_intercept(split_prior):
    rng, X = np.random.default_rng(0), np.zeros((400, 3))
    y = 5 + rng.normal(size=400)
    assert Regressor(split_prior=split_prior).fit(X, y).predict(X[:1]) == pytest.approx(5, abs=0.2)
    model = Classifier(split_prior=split_prior).fit(X, y > 4)
    fitted_on = y[~model.certified_rows_] if split_prior else y
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(np.mean(fitted_on > 4), abs=0.02)
    assert model.generalisation_bound_ < 0.26


@both
@splits
def test_collinear_columns(kind, split_prior):
    X, y = make(kind)
    wide = np.column_stack([X, X[:, 0], X[:, 1] + X[:, 2], X[:, 3] * (1 + 1e-13)])
    model, plain = (
        kind(split_prior=split_prior).fit(wide, y),
        kind(split_prior=split_prior).fit(X, y),
    )
    assert np.abs(model.coef_).max() < 2 * np.abs(plain.coef_).max()
    assert model.certificate_.gibbs_kl < plain.certificate_.gibbs_kl + 10


@both
def test_more_columns_than_rows(kind):
    X, y = make(kind, n=10, d=20)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", VacuousBoundWarning)
        model = kind(standardize=False, fit_intercept=False).fit(X, y)
    assert (model.generalisation_bound_ >= model.certificate_.constant_risk) == bool(caught)
    unseen = np.linalg.svd(X)[2][-1]
    posterior, prior = (
        unseen @ each.covariance() @ unseen for each in (model.posterior_, model.prior_)
    )
    assert posterior == pytest.approx(prior, rel=0.05)


@may_be_vacuous
def test_wide_informative_data_is_fitted_as_well_as_by_logistic_regression():
    gaps = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=2100)
        X = rng.normal(size=(2100, 200)) + 0.15 * (2 * y[:, None] - 1)
        ours, theirs = (
            model.fit(X[:100], y[:100]).score(X[100:], y[100:])
            for model in (Classifier(), logistic())
        )
        gaps.append(theirs - ours)
    assert np.mean(gaps) < 0.015


@may_be_vacuous
def test_cap_does_not_shrink_when_the_fit_interpolates():
    X, y = make(Regressor, n=2060, d=100)
    model = Regressor().fit(X[:60], y[:60])
    assert model.generalisation_bound_ >= np.abs(model.predict(X[60:]) - y[60:]).mean()


@may_be_vacuous
@both
@splits
def test_six_rows_fit_and_one_does_not(kind, split_prior):
    X, y = make(kind, n=6, d=2)
    certificate = kind(split_prior=split_prior).fit(X, y).certificate_
    assert certificate.n_samples == 3
    assert certificate.empirical_risk < certificate.bound < np.inf
    with pytest.raises(ValueError, match="1 sample"):
        kind().fit(X[:1], y[:1])


@may_be_vacuous
@pytest.mark.parametrize("objective", ["loss", "bound"])
@pytest.mark.parametrize("n", [8, 400])
def test_separable_classes(objective, n):
    y = np.arange(n) % 2
    X = np.random.default_rng(0).uniform(-0.3, 0.3, size=(n, 2)) + y[:, None]
    model = Classifier(objective=objective).fit(X, y)
    assert np.isfinite(model.posterior_.covariance()).all()
    assert model.predict_proba(X).min() > 1e-9
    assert model.certificate_.empirical_risk == 0 < model.generalisation_bound_


@splits
@pytest.mark.parametrize("n_classes", [2, 3])
def test_class_missing_from_the_fold(split_prior, n_classes):
    X, y = make(Classifier, n=100)
    y = y * (n_classes - 2)
    y[-1] = n_classes - 1
    model = Classifier(split_prior=split_prior).fit(X, y, prior_rows=np.arange(100) < 50)
    assert model.classes_.tolist() == list(range(n_classes))
    assert model.predict_proba(X).shape == (100, n_classes)
    assert model.score(X, y) > 0.85


@pytest.mark.parametrize("offset", [-6.3, -3.3])
def test_rare_positives_are_ranked_and_priced_as_by_logistic_regression(offset):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(43_000, 10))
    y = X @ np.linspace(-1, 1, 10) + offset + rng.logistic(size=len(X)) > 0
    ours, theirs = (
        m.fit(X[:3000], y[:3000]).predict_proba(X[3000:])[:, 1] for m in (Classifier(), logistic())
    )
    assert roc_auc_score(y[3000:], ours) > roc_auc_score(y[3000:], theirs) - 0.01
    assert log_loss(y[3000:], ours) < 1.05 * log_loss(y[3000:], theirs)


@may_be_vacuous
@splits
@pytest.mark.parametrize("trouble", ["noise", "features", "outlier in the fold", "outlier outside"])
def test_heavy_tails_spoil_only_the_bound(trouble, split_prior):
    rng = np.random.default_rng(0)
    X = rng.standard_t(1.5, size=(2600, 4)) if trouble == "features" else rng.normal(size=(2600, 4))
    truth = X @ [1, -2, 0.5, 3]
    y = truth + (rng.standard_cauchy(2600) if trouble == "noise" else rng.normal(size=2600))
    if trouble.startswith("outlier"):
        y[0 if "fold" in trouble else 599] = 1e12
    fold = np.arange(600) < (300 if split_prior else 60)
    model = Regressor(split_prior=split_prior).fit(X[:600], y[:600], prior_rows=fold)
    reference = QuantileRegressor(alpha=0).fit(X[:600], np.clip(y[:600], -1e5, 1e5))
    ours, theirs = (np.median(np.abs(m.predict(X[600:]) - y[600:])) for m in (model, reference))
    assert ours < 1.04 * theirs
    assert model.certificate_.loss_cap >= np.abs(model.predict(X[:600]) - y[:600]).max()


@both
def test_gross_outlier_in_a_feature(kind):
    X, y = make(kind, n=2500)
    spoilt = X[:500].copy()
    spoilt[[0, 499], [0, 1]] = 1e4
    y[[0, 499]] = y[np.argmax(X[:, 0])], y[np.argmax(X[:, 1])]
    reference = logistic() if kind is Classifier else QuantileRegressor(alpha=0)
    ours, theirs = (m.fit(spoilt, y[:500]).score(X[500:], y[500:]) for m in (kind(), reference))
    assert ours > theirs - 0.02


@both
@splits
def test_sorted_rows_do_as_well_as_shuffled_ones(kind, split_prior):
    X, y = make(kind, n=1000)
    order = np.argsort(y)
    shuffled, ordered = (
        kind(split_prior=split_prior).fit(X, y),
        kind(split_prior=split_prior).fit(X[order], y[order]),
    )
    assert ordered.score(X, y) > shuffled.score(X, y) - 0.015
    assert ordered.generalisation_bound_ < 1.25 * shuffled.generalisation_bound_


@splits
@pytest.mark.parametrize("weights", [[0, 0, 0], [1, -2, 30]], ids=["constant", "noiseless"])
def test_exact_targets(weights, split_prior):
    X = np.random.default_rng(0).normal(size=(400, 3))
    y = X @ weights + 7.3
    model = Regressor(split_prior=split_prior).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-7)
    assert 0 < model.generalisation_bound_ < 1e-3


@pytest.mark.parametrize("limits", [(10, 400), (-5, 1)])
def test_asymmetric_range(limits):
    X, y = make(Regressor)
    low, high = limits
    y = np.clip(low + (high - low) * (y + 3) / 5, low, high)
    model = Regressor(target_range=limits).fit(X, y)
    predictions = model.predict(10 * X)
    assert (predictions.min(), predictions.max()) == pytest.approx(limits)
    assert model.certificate_.loss_cap is None
    assert model.generalisation_bound_ < 0.2 * (high - low)
    with pytest.warns(VacuousBoundWarning):
        assert (
            Regressor(target_range=limits, delta=1e-9).fit(X[:6], y[:6]).generalisation_bound_
            == high - low
        )


@both
def test_tiny_delta(kind):
    X, y = make(kind, n=1000)
    assert (
        kind().fit(X, y).generalisation_bound_
        < kind(delta=1e-12).fit(X, y).generalisation_bound_
        < 1
    )


@both
@pytest.mark.parametrize("objective", ["loss", "bound"])
def test_early_stop_warns_and_still_certifies(kind, objective):
    X, y = make(kind, n=5300)
    with pytest.warns(ConvergenceWarning, match="still valid"):
        model = kind(max_iter=1, objective=objective).fit(X[:300], y[:300])
    assert np.abs(model.predict(X[300:]) - y[300:]).mean() <= model.generalisation_bound_


@both
def test_columns_unseen_on_the_fold_are_used_on_any_scale(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    X[:60, :2] = 0
    y = target(kind, X, rng, noise=0.1)
    X *= [1e-6, 1e3, 1]
    model = kind().fit(X, y, prior_rows=np.arange(600) < 60)
    assert model.score(X, y) > 0.96
    assert "scale of columns constant on the fold" in model.certificate_.charges
