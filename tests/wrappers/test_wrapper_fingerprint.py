"""A stored wrapper holds no value from the rows, and still knows its model from any other."""

import logging
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from synthetic import may_be_vacuous

from skpacbayes import CertifiedClassifier, CertifiedThresholdClassifier

pytestmark = may_be_vacuous

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3))
Y = (X[:, 0] + RNG.normal(scale=0.3, size=400) > 0).astype(int)
MAILS = [f"person{row}@example.org" for row in range(400)]
IDS = 7_000_000_000 + 1013 * np.arange(400)
COLUMNS = {"a": X[:, 0], "b": X[:, 1], "mail": MAILS, "id": IDS}
TEXTS = [f"{mail} {'up' if x > 0 else 'down'}" for mail, x in zip(MAILS, X[:, 0], strict=True)]
KEEP = make_column_transformer(("passthrough", ["a", "b"]))
TABLES = {
    "array": ([], X),
    "sparse": ([], sparse.csr_array(X)),
    "function": ([FunctionTransformer(np.tanh)], X),
    "pandas": ([KEEP], pd.DataFrame(COLUMNS)),
    "categories": ([KEEP], pd.DataFrame(COLUMNS).astype({"mail": "category"})),
    "polars": ([KEEP], pl.DataFrame(COLUMNS)),
    "texts": ([HashingVectorizer(n_features=16)], TEXTS),
    "records": ([FeatureHasher(16)], pd.DataFrame(COLUMNS).drop(columns="id").to_dict("records")),
}


def copy_of(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("is_threshold", [False, True])
@pytest.mark.parametrize("name", TABLES)
def test_a_pickle_holds_no_value_from_a_row(name, is_threshold):
    steps, rows = TABLES[name]
    inner = clone(make_pipeline(*steps, LogisticRegression()))
    if is_threshold:
        model = CertifiedThresholdClassifier(inner.fit(rows, Y), {"recall": 0.5}, held_out=True)
    else:
        model = CertifiedClassifier(inner)
    stored = pickle.dumps(model.fit(rows, Y))
    numbers = [*X.ravel(), *X.ravel().astype(">f8").view("<f8"), *IDS]  # in arrays, and alone
    assert b"person" not in stored and not any(each.tobytes() in stored for each in numbers)
    assert len(stored) < len(pickle.dumps(model.estimator_)) + 30_000
    assert model.certificate_.verify(pickle.loads(stored))


class Words(ClassifierMixin, BaseEstimator):
    """It takes no numbers, names its fit as it likes, and keeps a counter, a cache and a log."""

    def fit(self, X, y):
        self.table = {text.split()[1]: int(label) for text, label in zip(X, y, strict=True)}
        self.classes_, self.calls, self.cache = np.unique(y), 0, {}
        self.log = logging.getLogger("words")
        return self

    def predict(self, X):
        self.calls += 1
        return np.array([self.cache.setdefault(text, self.table[text.split()[1]]) for text in X])


def inner_models():
    yield "words", Words(), TEXTS
    yield "forest", RandomForestClassifier(3, random_state=0), X
    yield "boosting", HistGradientBoostingClassifier(max_iter=3), X
    yield "stages", GradientBoostingClassifier(n_estimators=3, random_state=0), X
    yield "neighbours", KNeighborsClassifier(), sparse.csr_array(X)
    yield "search", GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2), X
    yield "nested", CertifiedClassifier(LogisticRegression()), X


def assert_known_until_refitted(inner, rows):
    model = CertifiedClassifier(inner).fit(rows, Y)
    certificate, fold = model.certificate_, np.flatnonzero(~model.certified_rows_)
    assert CertifiedClassifier(inner).fit(rows, Y).certificate_ == certificate
    model.predict(rows)
    assert certificate.verify(model) and certificate.verify(copy_of(model))
    kept = copy_of(model)
    rows = (
        [rows[row] for row in fold] if isinstance(rows, list) else getattr(rows, "iloc", rows)[fold]
    )
    model.estimator_.fit(rows, 1 - Y[fold])
    assert not certificate.verify(model)
    return kept


@pytest.mark.parametrize("case", inner_models(), ids=lambda case: case[0])
def test_a_model_is_known_until_it_is_refitted(case):
    assert_known_until_refitted(*case[1:])


def test_one_changed_leaf_is_noticed():
    model = CertifiedClassifier(HistGradientBoostingClassifier(max_iter=3)).fit(X, Y)
    model.estimator_._predictors[-1][0].nodes["value"][-1] += 1e-3
    assert not model.certificate_.verify(model)


@pytest.mark.slow
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_booster_on_categories_is_known_until_it_is_refitted(library):
    module, skops = pytest.importorskip(library), pytest.importorskip("skops.io")
    columns = {"x": 1.7e9 + 1e4 * X[:, 1], "kind": np.where(X[:, 0] > 0, "up", "down")}
    if library == "xgboost":
        inner = module.XGBClassifier(n_estimators=5, n_jobs=1, enable_categorical=True)
        rows = pl.DataFrame(columns).cast({"kind": pl.Enum(["up", "down"])})
    else:
        inner = module.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)
        rows = pd.DataFrame(columns).astype({"kind": "category"})
    model = assert_known_until_refitted(inner, rows)
    model.estimator_.set_params(n_jobs=2)
    stored = skops.dumps(model)
    loaded = skops.loads(stored, trusted=skops.get_untrusted_types(data=stored))
    assert model.certificate_.verify(loaded)
