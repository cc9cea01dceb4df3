"""verify(model): which models a certificate recognises."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, SplineTransformer

from skpacbayes import (
    Certificate,
    PACBayesLinearRegressor,
    PACBayesLogisticClassifier,
    UncertifiableError,
    certify,
    holdout_certificate,
    make_certified_pipeline,
)

X = pd.DataFrame(np.random.RandomState(0).uniform(-1, 1, (200, 2)), columns=["a", "b"])
SCORE = X.to_numpy() @ [1.0, -0.5]
LABELS = np.where(SCORE > 0, "yes", "no")


@pytest.fixture(scope="module")
def classifier():
    return PACBayesLogisticClassifier().fit(X, LABELS)


@pytest.fixture(scope="module")
def regressor():
    return PACBayesLinearRegressor(target_range=(-2, 2)).fit(X, SCORE)


def test_the_same_model_is_recognised(classifier, regressor):
    for model in classifier, regressor:
        certificate, twin = model.certificate_, pickle.loads(pickle.dumps(model))
        twin.coef_ = np.asfortranarray(twin.coef_).astype(">f8")
        assert certificate.verify(twin)
        assert certificate.with_delta(0.2).verify(FrozenEstimator(model))


def test_other_models_are_not(classifier, regressor):
    others = [
        regressor,
        clone(classifier),
        clone(classifier).fit(X[:150], LABELS[:150]),
        LogisticRegression().fit(X, LABELS),
        FixedThresholdClassifier(FrozenEstimator(classifier), threshold=0.9).fit(X, LABELS),
        "a model",
    ]
    assert [classifier.certificate_.verify(other) for other in others] == [False] * len(others)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("coef_", lambda value: np.nextafter(value, np.inf)),
        ("intercept_", lambda value: value + 1e-9),
        ("classes_", lambda value: value[::-1]),
        ("feature_names_in_", lambda value: value[::-1]),
        ("_record_", lambda value: replace(value, is_point_mass=not value.is_point_mass)),
    ],
)
def test_all_that_decides_a_label_is_covered(classifier, name, change):
    model = copy.deepcopy(classifier)
    setattr(model, name, change(getattr(model, name)))
    assert not classifier.certificate_.verify(model)


@pytest.mark.parametrize("part", ["range", "factor", "centre", "scale"])
def test_the_range_and_the_spread_are_covered(regressor, part):
    model = copy.deepcopy(regressor)
    if part == "range":
        model._record_ = replace(model._record_, clips_to=(-1, 1))
    else:
        owner = model.posterior_._gaussian if part == "factor" else model.posterior_._coordinates
        getattr(owner, part)[...] *= 0.02 if part == "scale" else 50
    assert not np.array_equal(model.predict(2 * X), regressor.predict(2 * X))
    assert not regressor.certificate_.verify(model)


@pytest.mark.parametrize("build", [make_pipeline, make_certified_pipeline])
def test_pipelines_and_searches(build, classifier):
    pipeline = build(Normalizer(), PACBayesLogisticClassifier())
    grid = {"pacbayeslogisticclassifier__split_prior": [False, True]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(X, LABELS)
    certificate = Certificate.from_json(certify(search).to_json())
    assert certificate.verify(search)
    assert certificate.verify(search.best_estimator_)
    assert not certificate.verify(clone(search))
    assert not certificate.verify(classifier)


class Centre(TransformerMixin, BaseEstimator):
    rounding = 0.0

    def fit(self, X, y=None):
        self._centre, self.cache_ = np.asarray(X).mean(axis=0).tolist(), {}
        return self

    def transform(self, X):
        self.cache_[len(X)] = np.asarray(X)
        return (np.asarray(X) - self._centre) * (1 + self.rounding)


class Lengths(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.mean_ = np.array([np.mean([len(text) for text in X])])
        return self

    def transform(self, X):
        return np.array([[len(text.strip())] for text in X]) - self.mean_


@pytest.mark.parametrize("build", [make_pipeline, make_certified_pipeline])
@pytest.mark.parametrize(
    ("step", "rows"), [(SplineTransformer(), X), (Centre(), X), (Lengths(), list(LABELS))]
)
def test_a_pipelines_steps_are_checked(build, step, rows, monkeypatch):
    pipeline = build(clone(step), PACBayesLogisticClassifier()).fit(rows, LABELS)
    stored = certify(pipeline, assume_fixed=[pipeline.steps[0][0]]).to_json()
    certificate = Certificate.from_json(stored)
    pipeline.predict(rows[:9])
    monkeypatch.setattr(Centre, "rounding", 3e-7)
    with np.printoptions(legacy="1.13"):
        assert certificate.verify(pickle.loads(pickle.dumps(pipeline)))
    assert not certificate.verify(pipeline[-1])
    assert not certificate.verify(make_pipeline(Normalizer(), pipeline))
    pipeline[0].fit(rows[:15])
    assert not certificate.verify(pipeline)


def test_certify_endorses_no_change_made_since_the_fit(classifier):
    flattering = replace(classifier.certificate_, empirical_risk=0.5)
    for name, value in [("coef_", -classifier.coef_), ("_certificate_", flattering)]:
        model = copy.deepcopy(classifier)
        setattr(model, name, value)
        with pytest.raises(UncertifiableError, match="changed since its fit"):
            certify(model)


def test_a_foreign_model_is_never_said_to_match():
    model = LogisticRegression().fit(X[:100], LABELS[:100])
    certificate = holdout_certificate(model, X[100:], LABELS[100:])
    loaded = Certificate.from_json(certificate.to_json())
    assert loaded == certificate
    assert loaded.verify()
    with pytest.raises(ValueError, match="no fingerprint of its LogisticRegression"):
        loaded.verify(model)
