"""What may reach the inner estimator, and what is refused."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFECV, SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from synthetic import Classifier, make, may_be_vacuous

from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    UncertifiableError,
    certify,
    certify_metrics,
)

X, y = make(Classifier, 600)
groups, weights = np.arange(600) // 4, 1 + np.abs(X[:, 0])
X_other, y_other = make(Classifier, 200, seed=1)
GRID = {"C": [0.1, 1]}


class Spy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None, groups=None, log=None, **others):
        self.seen_ = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups, **others}
        self.log_ = log
        if log is not None:
            log.append(len(y))
        self.model_ = LogisticRegression().fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)


def assumed(model, words):
    return any(words in text for text in certify(model).assumptions)


def test_parameters_beside_the_rows_are_cut_and_the_others_recorded():
    model = CertifiedClassifier(Spy())
    model.fit(X, y, groups=groups, sample_weight=list(weights), eval_set=[(X_other, y_other)])
    seen, fold = model.estimator_.seen_, ~model.certified_rows_
    order = np.argsort(X[:, 0])[np.searchsorted(np.sort(X[:, 0]), seen["X"][:, 0])]
    assert sorted(order) == list(np.flatnonzero(fold)) != list(order)
    assert np.count_nonzero(np.diff(seen["groups"])) == 99  # whole groups at a time
    for name, whole in {"X": X, "y": y, "sample_weight": weights, "groups": groups}.items():
        np.testing.assert_array_equal(seen[name], whole[order])
    assert len(seen["eval_set"][0][0]) == 200
    assert assumed(model, "eval_set owes nothing") and assumed(model, "Each row's sample_weight")
    assert not set(groups[fold]) & set(groups[~fold]) and model.certificate_.n_samples == 50


def test_a_frame_and_its_target_keep_their_index():
    frame = pd.DataFrame(X, index=np.arange(600)[::-1])
    seen = CertifiedClassifier(Spy()).fit(frame, pd.Series(y, frame.index)).estimator_.seen_
    assert seen["X"].index.equals(seen["y"].index)
    with pytest.raises(ValueError, match="sample_weight hold the same labels in another order"):
        CertifiedClassifier(Spy()).fit(frame, y, sample_weight=pd.Series(weights))


def test_no_side_sees_what_another_did_to_a_parameter():
    assert CertifiedClassifier(Spy()).fit(X, y, log=[]).estimator_.log_ == [400]


@pytest.mark.parametrize(
    "params",
    [
        {"eval_set": [(X, y)]},
        {"eval_set": [(X_other, y_other), (X[:150], y[:150])]},
        {"validation_data": (X[:150].tolist(), y[:150].tolist())},
        {"X_val": X[:150], "y_val": y[:150]},
        {"eval_X": (X_other, X[:150]), "eval_y": (y_other, y[:150])},
    ],
)
def test_an_evaluation_set_of_the_same_rows_is_refused(params):
    with pytest.raises(UncertifiableError, match="holds rows of X"):
        CertifiedClassifier(Spy()).fit(X, y, **params)


def grouped_search():
    return GridSearchCV(LogisticRegression(), GRID, cv=GroupKFold(2))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        grouped_search(),
        make_pipeline(StandardScaler(), grouped_search()),
        make_pipeline(RFECV(LogisticRegression(), cv=GroupKFold(2)), LogisticRegression()),
        CalibratedClassifierCV(LogisticRegression(), cv=GroupKFold(2)),
    ],
    ids=["plain", "search", "pipeline", "selector", "calibrated"],
)
def test_groups_reach_whatever_asks_for_them(estimator, routing):
    with config_context(enable_metadata_routing=routing):
        model = CertifiedClassifier(estimator).fit(X, y, groups=groups)
    assert model.certificate_.n_samples == 50 and assumed(model, "The groups are independent")
    found = certify_metrics(model, X, y, "accuracy", groups=groups).bound("accuracy")
    assert found == pytest.approx(1 - model.generalisation_bound_)


def test_groups_and_weights_go_together_with_no_routing():
    model = CertifiedClassifier(Pipeline([("scale", StandardScaler()), ("m", grouped_search())]))
    bound = model.fit(X, y, groups=groups, m__sample_weight=weights).generalisation_bound_
    assert (
        model.fit(X, y, m__groups=groups, m__sample_weight=weights).generalisation_bound_ == bound
    )


def test_metadata_is_routed_through_the_wrapper():
    with config_context(enable_metadata_routing=True):
        model = CertifiedClassifier(Spy().set_fit_request(sample_weight="w", groups=False))
        params = {"w": weights, "groups": groups}
        fitted = cross_validate(model, X, y, params=params, cv=GroupKFold(2), return_estimator=True)
        with pytest.raises(ValueError, match="sample_weight"):
            CertifiedClassifier(Spy()).fit(X, y, sample_weight=weights)
    first = fitted["estimator"][0]
    seen = first.estimator_.seen_
    np.testing.assert_array_equal(seen["sample_weight"], 1 + np.abs(seen["X"][:, 0]))
    assert seen["groups"] is None and first.certificate_.n_samples == 25


def prefitted():
    pca, linear = PCA(4).fit(X_other), LogisticRegression().fit(X_other, y_other)
    first = {
        "first": FrozenEstimator(pca),
        "estimator__first": SelectFromModel(linear, prefit=True, threshold=0),
        "func": FunctionTransformer(pca.transform),
    }
    found = {name: Pipeline([("first", step), ("m", SVC())]) for name, step in first.items()}
    searched = GridSearchCV(
        Pipeline([("first", "passthrough"), ("m", SVC())]), {"first": [FrozenEstimator(pca)]}, cv=2
    )
    return found | {"estimator": FrozenEstimator(linear), "FrozenEstimator": searched}


@may_be_vacuous
@pytest.mark.parametrize("name", prefitted())
def test_a_fit_from_elsewhere_must_be_vouched_for(name):
    model = CertifiedClassifier(prefitted()[name])
    with pytest.raises(UncertifiableError, match=f"assume_fixed=.*{name}"):
        model.fit(X, y)
    assert assumed(model.set_params(assume_fixed=[name]).fit(X, y), "vouched")
    with pytest.raises(ValueError, match="matches 0"):
        model.set_params(assume_fixed=["nothing"]).fit(X, y)


def test_a_fitted_estimator_warns_and_starts_afresh():
    warm = LogisticRegression(warm_start=True, max_iter=1000).fit(X, y)
    with pytest.warns(UserWarning, match="already fitted"):
        model = CertifiedClassifier(warm).fit(X, y)
    cold = CertifiedClassifier(LogisticRegression()).fit(X, y)
    np.testing.assert_array_equal(model.estimator_.coef_, cold.estimator_.coef_)


@pytest.mark.parametrize(
    "model, error, words",
    [
        (CertifiedClassifier(Ridge()), ValueError, "Use CertifiedRegressor"),
        (CertifiedRegressor(SVC()), ValueError, "Use CertifiedClassifier"),
        (CertifiedClassifier(KMeans()), ValueError, "must be a classifier"),
        (CertifiedClassifier(SVC), TypeError, "an instance"),
        (CertifiedClassifier(None), TypeError, "an instance"),
        (CertifiedClassifier(GridSearchCV(SVC(), GRID, refit=False)), ValueError, "refit=True"),
        (CertifiedClassifier(SVC(kernel="precomputed")), UncertifiableError, "pairwise"),
        (CertifiedClassifier(grouped_search()), UncertifiableError, "Pass groups="),
        (CertifiedClassifier(GridSearchCV(SVC(), GRID, cv=TimeSeriesSplit())), ValueError, "time"),
        (CertifiedClassifier(SVC(), prior_fraction=1), ValueError, "prior_fraction"),
        (CertifiedClassifier(SVC(), delta=5), ValueError, "delta"),
        (CertifiedClassifier(SVC(), verbose="yes"), ValueError, "verbose"),
        (CertifiedRegressor(Ridge(), loss="huber"), ValueError, "loss"),
        (
            CertifiedRegressor(Ridge(), loss_cap=1, target_range=(0, 1)),
            ValueError,
            "one of the two",
        ),
    ],
)
def test_what_cannot_be_certified_is_refused(model, error, words):
    with pytest.raises(error, match=words):
        model.fit(X, y)
    assert not hasattr(model, "estimator_")


def test_a_step_that_learnt_outside_the_wrapper_is_refused():
    with pytest.raises(UncertifiableError, match="make_certified_pipeline for make_pipeline"):
        certify(make_pipeline(PCA(3), CertifiedClassifier(SVC())).fit(X, y))


def test_a_failure_names_its_side_and_leaves_no_fit():
    model, rare = CertifiedClassifier(SVC()).fit(X, y), np.arange(600) == 0
    with pytest.raises(ValueError, match=r"side \d of 3"):
        model.fit(X, rare)
    assert not hasattr(model, "certificate_") and not hasattr(model, "estimator_")


@pytest.mark.parametrize("name", ["X", "y", "groups", "sample_weight"])
def test_dask_data_is_never_gathered(name):
    given = {"X": X, "y": y, "groups": groups, "sample_weight": weights}
    with pytest.raises(ValueError, match="holdout_certificate"):
        CertifiedClassifier(SVC()).fit(**given | {name: da.from_array(given[name])})
    with pytest.raises(ValueError, match="map_blocks"):
        CertifiedClassifier(SVC()).fit(X, y).predict(da.from_array(X))
