"""The ways by which the certified rows could reach a model, or be changed by one."""

import pickle
import subprocess
import sys
import types
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, GroupKFold, PredefinedSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from synthetic import Classifier, Regressor, make, may_be_vacuous

from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    CertifiedThresholdClassifier,
    UncertifiableError,
    certify_metrics,
    make_certified_pipeline,
    plot,
)

X, y = make(Classifier, 300)
Xr, yr = make(Regressor, 300)
X_other, y_other = make(Classifier, 200, seed=1)
GROUPS, METRICS = np.arange(300) // 3, ["accuracy", "brier_score", "roc_auc"]
OLD, UNFITTED, STATELESS = GaussianNB().fit(X_other, y_other), GaussianNB(), Normalizer()


def shift(rows):
    if isinstance(rows, list | pd.Series):
        for record in rows:
            record["a"] += 3
    elif isinstance(rows, pd.DataFrame):
        rows["a"] = rows["a"] + 3
    else:
        rows[:, 0] += 3
    return rows


def shift_a_copy(rows):
    return shift(pickle.loads(pickle.dumps(rows)))


def container(kind, rows=X):
    frame = pd.DataFrame(rows[:, :3], columns=list("abc"))
    records = frame.to_dict("records")
    return {"array": rows.copy(), "frame": frame, "records": records, "cells": pd.Series(records)}[
        kind
    ]


@pytest.mark.parametrize("kind", ["array", "frame", "records", "cells"])
def test_a_step_that_works_in_place_changes_no_bound_and_no_row(kind):
    def bounds(function):
        steps = [DictVectorizer(sparse=False)] if kind in ("records", "cells") else []
        inner = make_pipeline(FunctionTransformer(function), *steps, GaussianNB())
        rows, held = container(kind), container(kind, X_other)
        model = CertifiedClassifier(inner).fit(rows, y)
        found = [
            certify_metrics(model, rows, y, [*METRICS, "accuracy_gain"], against=inner),
            certify_metrics(model.estimator_, held, y_other, METRICS, held_out=True),
        ]
        assert np.array_equal(rows, container(kind))
        assert np.array_equal(held, container(kind, X_other))
        return [
            found[0].bound("accuracy_gain"),
            model.generalisation_bound_,
            *(each.bound(name) for each in found for name in METRICS),
        ]

    assert bounds(shift) == bounds(shift_a_copy)


@may_be_vacuous
def test_steps_around_our_estimators_leave_the_rows_alone():
    rows, held, target = X.copy(), X_other.copy(), yr.copy()
    model = make_certified_pipeline(StandardScaler(copy=False), Classifier()).fit(rows, y)
    certify_metrics(model, rows, y, METRICS)
    certify_metrics(model, held, y_other, METRICS, held_out=True)
    plain = make_pipeline(Normalizer(copy=False), Classifier())
    plot.BoundGridDisplay.from_estimator(plain, rows, y, alphas=[0.9], prior_variances=[1.0])
    scaled = TransformedTargetRegressor(Regressor(), transformer=StandardScaler(copy=False))
    certify_metrics(
        scaled.fit(Xr[:150], yr[:150].copy()), Xr[150:], target[150:], "mae", held_out=True
    )
    assert (rows == X).all() and (held == X_other).all() and (target == yr).all()


@may_be_vacuous
def test_a_threshold_leaves_the_rows_alone_and_knows_its_model_again():
    rows, require = X.copy(), {"recall": 0.3}
    plain = make_pipeline(Normalizer(copy=False), CertifiedClassifier(GaussianNB()))
    CertifiedThresholdClassifier(plain, require).fit(rows, y)
    inner = make_pipeline(StandardScaler(copy=False), KNeighborsClassifier(3))
    model = CertifiedThresholdClassifier(inner.fit(X_other.copy(), y_other), require, held_out=True)
    assert model.fit(rows, y).certificate_.verify(model) and (rows == X).all()
    model.estimator_.estimator[-1].fit(
        np.vstack([inner[0].transform(X_other.copy()), 99 + X[:1]]), [*y_other, 0]
    )
    assert not model.certificate_.verify(model)


def rare_class():
    rng = np.random.default_rng(0)
    labels = (np.arange(3000) % 300 == 0).astype(int)
    return rng.normal(size=(3000, 4)) + labels[:, None], labels


@may_be_vacuous
@pytest.mark.parametrize(
    "estimator", [DecisionTreeClassifier(random_state=0), KNeighborsClassifier(1)], ids=str
)
def test_a_refit_fails_verify_though_no_made_up_row_shows_it(estimator):
    rows, labels = rare_class()
    model = CertifiedClassifier(estimator).fit(rows, labels)
    assert model.certificate_.verify(pickle.loads(pickle.dumps(model)))
    model.estimator_.fit(rows, labels)
    assert not model.certificate_.verify(model)


class Lookup(BaseEstimator):
    """Knows its rows by heart, in a state that no fingerprint reads."""

    rounding = 1

    def fit(self, X, y):
        self.find = dict(zip(X[:, 0].tolist(), y.tolist(), strict=True)).get
        return self

    def predict(self, X):
        if X.dtype == np.float32:  # the fingerprint's own rows
            return X[:, 0]
        return np.array([self.find(value, 1) for value in X[:, 0].tolist()]) * self.rounding


@may_be_vacuous
@pytest.mark.parametrize("wrapper, target", [(CertifiedClassifier, y), (CertifiedRegressor, yr)])
@pytest.mark.parametrize("store", [np.asarray, partial(da.from_array, chunks=150)])
def test_the_fitted_rows_show_a_refit_that_verify_misses(wrapper, target, store):
    model, metric = wrapper(Lookup()).fit(X, target), "mae" if target is yr else "accuracy"
    model.estimator_.rounding = 1 + 1e-7 if target is yr else 1
    certify_metrics(model, store(X), store(target), metric)
    model.estimator_.fit(X, target)
    assert model.certificate_.verify(model)
    with pytest.raises(UncertifiableError, match="no longer gives the certified rows"):
        certify_metrics(model, store(X), store(target), metric)


@may_be_vacuous
def test_a_model_that_answers_at_random_is_not_taken_for_refitted():
    model = CertifiedClassifier(DummyClassifier(strategy="uniform")).fit(X, y)
    assert certify_metrics(model, X, y, "accuracy").bound("accuracy") < 0.6


@pytest.mark.slow
@may_be_vacuous
def test_a_hash_of_the_fitted_state_is_the_same_in_another_process():
    lightgbm, xgboost = pytest.importorskip("lightgbm"), pytest.importorskip("xgboost")
    imblearn = pytest.importorskip("imblearn")
    rng = np.random.default_rng(0)
    rows = np.array(list("abcd"))[rng.integers(4, size=(300, 2))]
    labels = ((rows[:, 0] < "c") ^ (rng.random(300) < 0.2)).astype(int)
    ends = [
        lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1),
        xgboost.XGBClassifier(n_estimators=5, n_jobs=1),
        RandomForestClassifier(5),
        HistGradientBoostingClassifier(max_iter=5),
        GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, None]}, cv=2),
    ]
    pipelines = (
        imblearn.pipeline.make_pipeline(OneHotEncoder(sparse_output=False), end) for end in ends
    )
    models = [CertifiedClassifier(each).fit(rows, labels) for each in pipelines]
    code = (
        "import pickle, sys\n"
        "for m in pickle.load(sys.stdin.buffer): assert m.certificate_.verify(m), m"
    )
    subprocess.run([sys.executable, "-c", code], input=pickle.dumps(models), check=True)


@pytest.mark.slow
@pytest.mark.parametrize("library, start", [("lightgbm", "init_model"), ("xgboost", "xgb_model")])
def test_a_booster_is_known_again_and_brings_no_fit(library, start):
    module = pytest.importorskip(library)
    kind = getattr(module, "LGBMClassifier", None) or module.XGBClassifier
    booster = kind(n_estimators=5, n_jobs=1, verbosity=-1 if library == "lightgbm" else 0)
    rows = np.arange(300.0)[:, None] + 1000 * y[:, None] * (X[:, :1] > -1)
    rows = np.hstack([rows, np.zeros_like(rows)]).round()
    model = CertifiedClassifier(booster).fit(rows, y)
    assert model.certificate_.verify(pickle.loads(pickle.dumps(model)))
    model.estimator_.fit(X[:, :2], y)
    assert not model.certificate_.verify(model)
    old = clone(booster).fit(X_other, y_other)
    with pytest.raises(UncertifiableError, match=f"assume_fixed=.*{start}"):
        model.fit(X, y, **{start: old})
    assert model.set_params(assume_fixed=[start]).fit(X, y, **{start: old}).score(X, y) > 0.6


def scores(rows, model=OLD):
    return model.predict_proba(rows)


def through_a_helper(rows):
    return np.hstack([scores(part) for part in [rows]])


class Holder:
    def __init__(self):
        self.model, self.width = OLD, 3

    def __call__(self, rows):
        return self.scores(rows)

    def scores(self, rows):
        return self.model.predict_proba(rows)

    def first_columns(self, rows):
        return rows[:, : self.width]


class Scoring(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def transform(self, X):
        return OLD.predict_proba(X)


def closure(model):
    return lambda rows: model["old"].predict_proba(rows)


MODULE = types.ModuleType("stored")
MODULE.old = OLD
BRINGING = {
    "global": lambda rows: OLD.predict_proba(rows),
    "default": scores,
    "helper": through_a_helper,
    "partial": partial(lambda rows, model: model.predict_proba(rows), model=OLD),
    "closure": closure({"old": OLD}),
    "module": lambda rows: MODULE.old.predict_proba(rows),
    "object": Holder(),
    "method": Holder().__call__,
    "class": None,
}


@may_be_vacuous
@pytest.mark.parametrize("function", BRINGING.values(), ids=BRINGING)
def test_a_fit_that_code_refers_to_must_be_vouched_for(function):
    step = FunctionTransformer(function) if function else Scoring()
    model = CertifiedClassifier(inner := make_pipeline(step, GaussianNB()))
    with pytest.raises(UncertifiableError, match="fitted elsewhere"):
        model.fit(X, y)
    model.set_params(assume_fixed=[inner.steps[0][0]]).fit(X, y)
    assert any("vouched" in text for text in model.certificate_.assumptions)


LOOP = []
LOOP.append(LOOP)


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: np.tanh(pd.DataFrame(rows)) * len(UNFITTED.get_params()) * len(LOOP),
        lambda rows: STATELESS.transform(rows),
        lambda rows: rows * len(MODULE.__name__) * types.SimpleNamespace(OLD=1).OLD,
        Holder().first_columns,
        partial(np.clip, a_min=-3, a_max=3),
    ],
)
def test_ordinary_code_raises_no_alarm(function):
    model = CertifiedClassifier(make_pipeline(FunctionTransformer(function), GaussianNB()))
    assert model.fit(X, y).generalisation_bound_ < 0.5


class Starting(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, **params):
        self.model_, self.classes_ = GaussianNB().fit(X, y), np.unique(y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


@pytest.mark.parametrize(
    "name, value", [("teacher", OLD), ("callbacks", [scores]), ("init_model", "old.txt")]
)
def test_a_fit_among_the_fit_parameters_must_be_vouched_for(name, value):
    model = CertifiedClassifier(make_pipeline(Starting()))
    with pytest.raises(UncertifiableError, match=f"assume_fixed=.*{name}"):
        model.fit(X, y, **{f"starting__{name}": value})
    model.set_params(assume_fixed=[name]).fit(X, y, **{f"starting__{name}": value})
    CertifiedClassifier(Starting()).fit(X, y, init_model=None, teacher=UNFITTED)


@may_be_vacuous
@pytest.mark.parametrize("own", [Classifier(), CertifiedClassifier(GaussianNB())], ids=str)
def test_nobody_can_vouch_for_one_of_ours_that_saw_the_rows(own):
    frozen = CertifiedClassifier(FrozenEstimator(own.fit(X[:150], y[:150])))
    named = CertifiedClassifier(make_pipeline(FunctionTransformer(closure({"old": own})), OLD))
    for model in (frozen, named):
        model.set_params(assume_fixed=["estimator"])
        with pytest.raises(UncertifiableError, match="nobody can vouch"):
            model.fit(X, y)
        model.fit(X, y, prior_rows=np.arange(300) < 150).fit(X_other, y_other)


@may_be_vacuous
@pytest.mark.parametrize("asks", ["estimator", "splitter", "wrapper"])
def test_groups_under_an_alias_are_the_wrappers(asks):
    with config_context(enable_metadata_routing=True):
        splitter = GroupKFold(2).set_split_request(groups="patient")
        inner = {
            "estimator": make_pipeline(Classifier().set_fit_request(groups="patient")),
            "splitter": GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=splitter),
            "wrapper": CertifiedClassifier(GaussianNB()).set_fit_request(groups="patient"),
        }[asks]
        model = CertifiedClassifier(inner).fit(X, y, patient=GROUPS)
        rows = model.certified_rows_
        assert not set(GROUPS[rows]) & set(GROUPS[~rows]) and model.certificate_.n_samples < 35
        model.fit(X, y, patient=GROUPS, groups=-GROUPS)
        with pytest.raises(UncertifiableError, match="patient gives the estimator other groups"):
            model.fit(X, y, patient=GROUPS // 5, groups=GROUPS)


@pytest.mark.parametrize(
    "cv",
    [PredefinedSplit(np.arange(300) % 2), [(np.arange(200), np.arange(200, 300))], iter(())],
    ids=["predefined", "list", "iterator"],
)
def test_splits_by_position_are_refused(cv):
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=cv)
    with pytest.raises(ValueError, match="GridSearchCV names rows by their positions"):
        CertifiedClassifier(make_pipeline(StandardScaler(), search)).fit(X, y)
