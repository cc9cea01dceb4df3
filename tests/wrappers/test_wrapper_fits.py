"""What the wrappers fit, what they certify, and what they offer afterwards."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from synthetic import Classifier, Regressor, make, may_be_vacuous

from skpacbayes import (
    Certificate,
    CertifiedClassifier,
    CertifiedRegressor,
    UncertifiableError,
    VacuousBoundWarning,
    certify,
    certify_metrics,
    holdout_certificate,
    plot,
)
from skpacbayes.bounds import dirichlet_tail_bound

X, y = make(Classifier, 900)
Xr, yr = make(Regressor, 900)


def forest():
    return RandomForestClassifier(10, random_state=0)


@pytest.fixture(scope="module")
def model():
    return CertifiedClassifier(forest()).fit(X, y)


def clopper_pearson(errors, n, delta):
    return stats.beta.isf(delta, errors + 1, n - errors)


def test_the_model_is_a_plain_fit_to_the_fold_and_pays_for_its_side(model):
    rows = model.certified_rows_
    orders = []
    noting = FunctionTransformer(lambda rows: orders.append(rows[:, 0]) or rows)
    CertifiedClassifier(make_pipeline(noting, forest())).fit(X, y)
    order = next(each for each in orders if set(each) == set(X[~rows, 0]))
    fold = np.argsort(X[:, 0])[np.searchsorted(np.sort(X[:, 0]), order)]
    plain = forest().fit(X[fold], y[fold])
    np.testing.assert_array_equal(model.predict_proba(X), plain.predict_proba(X))
    wrong = plain.predict(X) != y
    assert rows.sum() == 300 == model.certificate_.n_samples
    assert model.generalisation_bound_ == pytest.approx(
        clopper_pearson(wrong[rows].sum(), 300, 0.05 / 3)
    )
    for label, bound in model.certificate_.class_bounds.items():
        own = rows & (y == label)
        assert bound == pytest.approx(clopper_pearson(wrong[own].sum(), own.sum(), 0.05 / 6))


def test_the_best_side_ships_and_the_estimate_is_the_mean_of_all():
    folds = []

    def note(rows):
        folds.append(np.isin(X[:, 0], rows[:, 0]))
        return rows

    class Noting(DecisionTreeClassifier):
        def fit(self, X, y):
            return super().fit(note(X), y)

    model = CertifiedClassifier(Noting(random_state=0)).fit(X, y)
    assert (np.sum(folds, axis=0) == 2).all()
    tree = DecisionTreeClassifier(random_state=0)
    errors = [1 - tree.fit(X[fold], y[fold]).score(X[~fold], y[~fold]) for fold in folds]
    assert model.certificate_.empirical_risk == pytest.approx(min(errors))
    assert model.certificate_.estimated_risk == pytest.approx(np.mean(errors))


def test_a_given_fold_is_the_only_side():
    fold = np.arange(900) < 500
    model = CertifiedClassifier(forest()).fit(X, y, prior_rows=fold)
    held = holdout_certificate(forest().fit(X[fold], y[fold]), X[~fold], y[~fold])
    assert model.generalisation_bound_ == held.bound
    assert any("prior_rows" in text for text in model.certificate_.assumptions)


@pytest.mark.parametrize("loss, power", [("absolute_error", 1), ("squared_error", 2)])
@pytest.mark.parametrize("limits", [{}, {"loss_cap": 1.5}, {"target_range": (-9, 9)}], ids=str)
def test_a_regressor_gets_the_exact_tail_of_its_capped_errors(loss, power, limits):
    model = CertifiedRegressor(DecisionTreeRegressor(random_state=0), loss=loss, **limits)
    certificate = model.fit(Xr, yr).certificate_
    errors = np.abs(model.predict(Xr) - yr)[model.certified_rows_]
    cap = certificate.loss_cap or 18
    assert cap == limits.get("loss_cap", cap) and ("loss_cap" in limits or cap >= errors.max())
    assert ("cap" in certificate.charges) == (not limits)
    delta = 0.05 * np.exp(-sum(certificate.charges.values()))
    expected = dirichlet_tail_bound(
        np.minimum(errors, cap) ** power, maximum=cap**power, delta=delta
    )
    assert expected * 0.999 <= certificate.bound <= expected * 1.03
    metric = f"mean_{loss}"
    assert certify_metrics(model, Xr, yr, metric).bound(metric) == pytest.approx(certificate.bound)


def test_predictions_are_clipped_to_a_declared_range():
    target = np.clip(yr, -2, 2)
    model = CertifiedRegressor(Ridge(), target_range=(-2, 2)).fit(Xr, target)
    assert np.abs(model.predict(5 * Xr)).max() == 2
    assert model.certificate_.risk == "mean absolute error"
    with pytest.raises(ValueError, match="outside target_range"):
        clone(model).fit(Xr, yr)


@may_be_vacuous
@pytest.mark.parametrize("scale", [0.0, 1e-30, 1e30])
def test_a_cap_is_found_on_any_scale(scale):
    certificate = CertifiedRegressor(Ridge()).fit(Xr, scale * yr).certificate_
    plain = CertifiedRegressor(Ridge()).fit(Xr, yr).certificate_
    assert certificate.bound == pytest.approx(scale * plain.bound, rel=1e-6, abs=1e-5 * (not scale))


def tables():
    rng = np.random.default_rng(0)
    colour = np.where(y ^ (rng.random(900) < 0.1), "red", "blue")
    frame = pd.DataFrame({"size": np.where(X[:, 0] > 1.5, np.nan, X[:, 0]), "colour": colour})
    frame["count"] = pd.array(np.where(X[:, 1] > 2, None, 3), dtype="Int64")
    words = rng.integers(40, size=(900, 6))
    texts = [f"{c} " + " ".join(f"w{w}" for w in ws) for c, ws in zip(colour, words, strict=True)]
    encode = make_column_transformer((OneHotEncoder(), ["colour"]))
    boosting, linear = HistGradientBoostingClassifier(max_iter=10), LogisticRegression()
    dated = frame.assign(day=pd.date_range("2020-01-01", periods=900, tz="UTC"))
    return {
        "categories": (boosting, frame.astype({"colour": "category"}).set_axis(np.arange(900) % 7)),
        "text column": (make_pipeline(encode, linear), dated),
        "polars": (make_pipeline(encode, linear), pl.DataFrame({"colour": colour, "x": X[:, 0]})),
        "texts": (make_pipeline(TfidfVectorizer(), linear), texts),
        "series": (make_pipeline(TfidfVectorizer(), linear), pd.Series(texts)),
        "records": (make_pipeline(DictVectorizer(), linear), [{"c": c, "n": 1} for c in colour]),
        "sparse": (linear, sparse.coo_array(X * (np.abs(X) > 0.3))),
        "lists": (linear, X.tolist()),
        "one column": (linear, X[:, :1] + 3 * y[:, None]),
    }


@pytest.mark.parametrize("name", tables())
def test_any_table_reaches_the_estimator_and_is_known_again(name):
    estimator, rows = tables()[name]
    labels = pd.Series(np.array(["no", "yes"])[y], dtype="category")
    with warnings.catch_warnings(action="error"):
        model = CertifiedClassifier(estimator).fit(rows, labels)
    certificate = Certificate.from_json(model.certificate_.to_json())
    assert certificate.bound < 0.25 and certificate.verify(pickle.loads(pickle.dumps(model)))
    assert not certificate.verify(clone(model).set_params(random_state=1).fit(rows, labels))
    found = certify_metrics(model, rows, labels, "accuracy").bound("accuracy")
    assert found == pytest.approx(1 - certificate.bound)
    if name not in ("records", "polars"):  # two distinct rows are no evidence
        with pytest.raises(UncertifiableError, match="not held out"):
            holdout_certificate(model, rows, labels)


def test_a_changed_model_fails_verify_and_is_refused():
    model = CertifiedRegressor(Ridge()).fit(Xr, 1e-9 * yr)
    assert model.certificate_.verify(model)
    model.estimator_.coef_[0] *= 1.01
    assert not model.certificate_.verify(model)
    with pytest.raises(UncertifiableError, match="changed since its fit"):
        certify(model)


@may_be_vacuous
def test_a_model_that_answers_at_random_is_known_by_its_state():
    model = CertifiedClassifier(DummyClassifier(strategy="stratified")).fit(X, y)
    assert model.certificate_.verify(model)
    model.estimator_.class_prior_ = np.array([0.1, 0.9])
    assert not model.certificate_.verify(model)


@pytest.mark.parametrize("estimator", [LogisticRegression(), SVC()], ids=["linear", "svm"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_class_that_the_fold_lacks_keeps_its_column(estimator, n_classes):
    rows, labels = make(Classifier, 300, n_classes=n_classes)
    labels = 2 * labels
    labels[-1] = 1
    model = CertifiedClassifier(estimator).fit(rows, labels, prior_rows=np.arange(300) < 200)
    scores = model.decision_function(rows)
    assert scores.shape == (300, n_classes + 1) and model.certificate_.class_bounds[1] == 1
    assert (model.classes_[scores.argmax(axis=1)] == model.predict(rows)).mean() > 0.98
    if hasattr(model, "predict_proba"):
        chances = model.predict_proba(rows)
        assert not chances[:, 1].any() and np.allclose(chances.sum(axis=1), 1)


def test_methods_follow_the_estimator():
    assert not hasattr(CertifiedClassifier(LinearSVC()), "predict_proba")
    assert not hasattr(CertifiedClassifier(forest()), "decision_function")
    assert not hasattr(CertifiedClassifier(forest()), "transform")
    stack = CertifiedClassifier(StackingClassifier([("tree", DecisionTreeClassifier())], cv=2))
    assert stack.fit(X, y).predict_proba(X).shape == (900, 2)


@pytest.mark.parametrize(
    "estimator, threshold",
    [(forest(), 0.3), (forest(), 0.35), (KNeighborsClassifier(1), 0.5), (LinearSVC(), 0.2)],
)
def test_a_threshold_is_certified_with_or_without_the_rows(estimator, threshold):
    model = FixedThresholdClassifier(CertifiedClassifier(estimator), threshold=threshold).fit(X, y)
    certificate, rows = certify(model), model.estimator_.certified_rows_
    errors = (model.predict(X) != y)[rows].sum()
    assert clopper_pearson(errors, 300, 0.05 / 3) < certificate.bound < errors / 300 + 0.17
    assert certify_metrics(model, X, y, "accuracy").bound("accuracy") == pytest.approx(
        1 - certificate.bound
    )


def test_counts_of_one_response_say_nothing_of_the_other():
    inner = CertifiedClassifier(HistGradientBoostingClassifier(max_iter=10))
    model = FixedThresholdClassifier(inner, threshold=0.3, response_method="decision_function")
    with pytest.raises(UncertifiableError, match="without the rows"):
        certify(model.fit(X, y))
    assert 0.7 < certify_metrics(model, X, y, "accuracy").bound("accuracy") < model.score(X, y)


def test_a_transformed_target_is_free_inside_and_certified_outside():
    target = np.exp(yr / 4)
    inside = CertifiedRegressor(
        TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp)
    )
    outside = TransformedTargetRegressor(
        CertifiedRegressor(Ridge()), func=np.log, inverse_func=np.exp
    )
    found = certify_metrics(outside.fit(Xr, target), Xr, target, "mae").bound("mae")
    assert found == pytest.approx(inside.fit(Xr, target).generalisation_bound_, rel=0.25)


def test_a_search_is_free_inside_and_charged_outside():
    grid = {"max_depth": [2, 4, 6]}
    inside = CertifiedClassifier(GridSearchCV(DecisionTreeClassifier(), grid, cv=2)).fit(X, y)
    assert set(certify(inside).charges) == {"side"}
    outside = GridSearchCV(
        CertifiedClassifier(DecisionTreeClassifier()), {"estimator__max_depth": [2, 4, 6]}, cv=2
    )
    assert certify(outside.fit(X, y)).charges["search"] == pytest.approx(np.log(3))
    with pytest.raises(UncertifiableError, match="delta"):
        certify(outside.set_params(param_grid={"delta": [0.05, 0.5]}).fit(X, y))


def test_our_own_estimators_keep_their_inner_bound_to_themselves():
    rows, labels = make(Classifier, 150, 30, noise=0.1)
    with pytest.warns(VacuousBoundWarning):
        Classifier().fit(rows[:100], labels[:100])
    with warnings.catch_warnings(action="error"):
        CertifiedClassifier(GridSearchCV(Classifier(), {"alpha": [0.9, 1]}, cv=2)).fit(rows, labels)


def test_a_bound_that_shows_nothing_warns_once():
    with pytest.warns(VacuousBoundWarning, match="no better than guessing") as caught:
        CertifiedClassifier(forest()).fit(X, np.roll(y, 1))
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_sides_in_parallel_give_the_same_certificate(model, backend):
    with parallel_config(backend):
        assert clone(model).set_params(n_jobs=2).fit(X, y).certificate_ == model.certificate_


@pytest.mark.slow
def test_sides_on_a_cluster_give_the_same_certificate(model):
    from dask.distributed import Client

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(host="127.0.0.1", **options), parallel_config("dask"):
        assert clone(model).set_params(n_jobs=2).fit(X, y).certificate_ == model.certificate_


def test_verbose_names_each_side(capsys):
    CertifiedClassifier(forest(), verbose=True).fit(X, y)
    printed = capsys.readouterr().out
    assert all(f"side {side} of 3: fitting" in printed for side in (1, 2, 3))
    assert "bound 0." in printed


def test_the_plots_that_apply(model):
    curve = plot.ThresholdDisplay.from_estimator(model, X, y)
    assert (curve.recall <= np.nan_to_num(curve.recall_estimate, nan=1)).all()
    assert plot.BoundTermsDisplay.from_estimator(model).ax_.patches
    assert plot.BoundCurveDisplay.from_estimator(model, X, y, train_sizes=[0.5, 1.0]).ax_.lines
    with pytest.raises(ValueError, match="no posterior"):
        plot.CoefficientDisplay.from_estimator(model)
