"""LightGBM, XGBoost and imbalanced-learn inside the wrappers. They come with the `peers` extra."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier

from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    UncertifiableError,
    certify,
    certify_metrics,
)

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*eval_set.*deprecated")]


def table(n_rows, seed, *, labels):
    rng = np.random.default_rng(seed)
    size, town = rng.normal(size=n_rows), rng.integers(5, size=n_rows)
    target = size * (town % 2 - 0.5) * 4 + (town == 3) + 0.3 * rng.normal(size=n_rows)
    size[rng.random(n_rows) < 0.05] = np.nan
    frame = pd.DataFrame({"size": size, "town": pd.Categorical.from_codes(town, list("abcde"))})
    frame.loc[rng.random(n_rows) < 0.05, "town"] = np.nan
    return frame, (target > 0).astype(int) if labels else target


def lightgbm_model(labels, evaluation):
    lightgbm = pytest.importorskip("lightgbm")
    kind = lightgbm.LGBMClassifier if labels else lightgbm.LGBMRegressor
    stopping = lightgbm.early_stopping(5, verbose=False)
    model = kind(n_estimators=500, learning_rate=0.3, n_jobs=1, verbose=-1)
    return model, {"eval_set": [evaluation], "callbacks": [stopping]}, "best_iteration_"


def xgboost_model(labels, evaluation):
    xgboost = pytest.importorskip("xgboost")
    kind = xgboost.XGBClassifier if labels else xgboost.XGBRegressor
    model = kind(n_estimators=500, early_stopping_rounds=5, enable_categorical=True, n_jobs=1)
    return model, {"eval_set": [evaluation], "verbose": False}, "best_iteration"


@pytest.mark.parametrize("labels", [True, False], ids=["classifier", "regressor"])
@pytest.mark.parametrize("make", [lightgbm_model, xgboost_model])
def test_boosting_with_early_stopping_categories_and_gaps(make, labels):
    (X, y), (X_new, y_new) = table(3000, 0, labels=labels), table(20_000, 2, labels=labels)
    inner, params, stopped_at = make(labels, table(500, 1, labels=labels))
    weights = 1.0 + (X["town"] == "a")
    model = (CertifiedClassifier if labels else CertifiedRegressor)(inner)
    certificate = model.fit(X, y, sample_weight=weights, **params).certificate_
    assert 0 < getattr(model.estimator_, stopped_at) < 400
    fold = ~model.certified_rows_
    plain = clone(inner).fit(X[fold], y[fold], sample_weight=weights[fold], **params)
    np.testing.assert_array_equal(model.predict(X_new), plain.predict(X_new))
    risk = np.abs(model.predict(X_new) - y_new).mean()
    assert risk < certificate.bound < 1.4 * risk
    assert any("eval_set" in text for text in certificate.assumptions)
    assert certificate.verify(pickle.loads(pickle.dumps(model)))
    assert (
        certify_metrics(model, X, y, "roc_auc" if labels else "r2").estimate(
            "roc_auc" if labels else "r2"
        )
        > 0.7
    )
    model.estimator_ = clone(inner).fit(X, y, **params)
    assert not certificate.verify(model)
    with pytest.raises(UncertifiableError, match="holds rows of X"):
        model.fit(X, y, **params | {"eval_set": [(X[:500], y[:500])]})


@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
def test_oversampling_inside_cannot_flatter_the_bound():
    imblearn = pytest.importorskip("imblearn")
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 20)), (rng.random(1500) < 0.1).astype(int)
    steps = imblearn.over_sampling.SMOTE(random_state=0), SelectKBest(k=10), KNeighborsClassifier(1)
    model = CertifiedClassifier(imblearn.pipeline.make_pipeline(*steps)).fit(X, y)
    assert model.estimator_[-1].n_samples_fit_ > 1700
    true_recall = model.predict(rng.normal(size=(20_000, 20))).mean()  # the labels are noise
    assert certify_metrics(model, X, y, "recall").bound("recall") < true_recall
    assert 1 - model.certificate_.class_bounds[1] < true_recall
    assert certify(FixedThresholdClassifier(model, threshold=0.5).fit(X, y)).verify()
