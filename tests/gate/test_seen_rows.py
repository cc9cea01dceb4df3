"""holdout_certificate refuses the rows of the fit, and no honest ones."""

import itertools
import math
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from released_pipelines import released_pipelines
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from synthetic import Classifier, Regressor, make, may_be_vacuous

from skpacbayes import UncertifiableError, holdout_certificate, make_certified_pipeline
from skpacbayes._gate import seen_rows
from skpacbayes._rows.sketch import sketch_rows

X, TARGET = make(Regressor, 600, 3)
y = np.where(TARGET > 0, "yes", "no")
FIT, FRESH = slice(300), slice(300, None)
pytestmark = may_be_vacuous


def assert_refused(model, rows, target):
    with pytest.raises(UncertifiableError, match="not held out"):
        holdout_certificate(model, rows, target)


@pytest.fixture(scope="module")
def classifier():
    return pickle.loads(pickle.dumps(Classifier().fit(X[FIT], y[FIT])))


@pytest.mark.parametrize(
    "index",
    [
        np.arange(300),
        np.arange(300)[::-1],
        np.arange(8),
        np.arange(260, 600),
        np.random.default_rng(0).integers(300, size=300),
    ],
    ids=["all", "shuffled", "few", "mixed", "resampled"],
)
@pytest.mark.parametrize(
    "container", [np.ndarray.tolist, pd.DataFrame, sparse.coo_matrix, np.float32]
)
def test_rows_of_the_fit_are_refused(classifier, index, container):
    assert_refused(classifier, container(X[index]), list(y[index]))


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (Regressor(), TARGET),
        (GridSearchCV(Classifier(), {}, cv=2), y),
        (FixedThresholdClassifier(Classifier(), threshold=0.7), y),
        (CalibratedClassifierCV(Classifier(), cv=2), y),
        (VotingClassifier([("a", make_certified_pipeline(PCA(), Classifier()))]), y),
        (TransformedTargetRegressor(Regressor(), transformer=StandardScaler()), TARGET),
        (make_pipeline(StandardScaler(), "passthrough", PCA(2), Classifier()), y),
        (GridSearchCV(make_certified_pipeline(PCA(2), Regressor()), {}, cv=2), TARGET),
    ],
)
def test_an_estimator_is_found_inside_a_model(model, target):
    model.fit(X[FIT], target[FIT])
    for each in (model, FrozenEstimator(model)):
        assert_refused(each, X[:300:2], target[:300:2])
        assert holdout_certificate(each, X[FRESH], target[FRESH]).verify()


def test_a_certified_pipeline_knows_the_raw_rows_of_its_fold():
    polars = pytest.importorskip("polars")
    table = {
        "word": [f"w{i % 9}" for i in range(600)],
        "a": np.where(np.arange(600) % 7, X[:, 0], np.nan),
        "id": np.arange(600),
    }
    frame, fold = pd.DataFrame(table), np.arange(300) < 150
    columns = make_column_transformer((TargetEncoder(), ["word"]), (SimpleImputer(), ["a"]))
    model = make_certified_pipeline(columns, Regressor())
    model.fit(frame[FIT], TARGET[FIT], prior_rows=fold)
    for rows in (
        frame,
        frame[["id", "a", "word"]].astype({"word": "category", "a": "float32"}),
        polars.DataFrame(table),
    ):
        assert_refused(model, rows[:150], TARGET[:150])
    assert holdout_certificate(model, frame[FRESH], TARGET[FRESH]).verify()
    model = make_certified_pipeline(make_column_transformer((SimpleImputer(), ["a"])), Regressor())
    assert_refused(model.fit(frame[FIT], TARGET[FIT]), frame[FIT].assign(id=0), TARGET[FIT])


def test_text_and_dictionaries():
    texts = [f"{label} word{i}" for i, label in enumerate(y)]
    for step, rows in [
        (TfidfVectorizer(), texts),
        (DictVectorizer(), [{"a": a, "b": b} for a, b, _ in X]),
    ]:
        model = make_certified_pipeline(step, Classifier())
        model.fit(rows[FIT], y[FIT], prior_rows=np.arange(300) < 150)
        assert_refused(model, pd.Series(rows[:150]), y[:150])
        assert holdout_certificate(model, rows[FRESH], y[FRESH]).verify()


def test_a_model_stored_without_a_sketch_still_certifies(classifier):
    stored = pickle.loads(pickle.dumps(classifier))
    stored._record_ = replace(stored._record_, sketch=None)
    expected = holdout_certificate(classifier, X[FRESH], y[FRESH])
    assert holdout_certificate(stored, X[FRESH], y[FRESH]).bound == expected.bound


def test_a_released_pickle_knows_its_whole_table():
    sound, _, _ = released_pipelines()
    rows, fresh = np.random.RandomState(0).normal(size=(2, 200, 3))
    for pipeline in (sound[name] for name in ("plain", "spline") if name in sound):
        assert_refused(pipeline, rows, rows[:, 0] > 0)
        assert_refused(pipeline[-1], sparse.csr_array(pipeline[0].transform(rows)), rows[:, 0] > 0)
        assert holdout_certificate(pipeline, fresh, fresh[:, 0] > 0).verify()


def chance(fitted, held):
    sketch = sketch_rows(fitted[:, None], np.zeros(len(fitted)))
    return math.exp(seen_rows.log_chance(sketch, held[:, None], np.zeros(len(held))))


def test_a_sample_of_many_rows_is_enough():
    rows = np.random.default_rng(0).normal(size=120_000)
    assert chance(rows[:100_000], rows[:1000]) < seen_rows.LEVEL
    assert chance(rows[:100_000], rows[95_000:]) < seen_rows.LEVEL


def test_a_copy_of_discrete_rows_is_refused_where_chance_cannot_explain_it():
    rng = np.random.default_rng(0)
    two, many = rng.integers(2, size=100), rng.integers(16, size=1000)
    assert chance(two, two) < seen_rows.LEVEL
    assert chance(many, many[::-1]) < seen_rows.LEVEL
    assert chance(two, two[::-1]) > 0.05
    assert chance(np.ones(100), np.ones(100)) >= 1


def test_the_chance_bounds_an_exact_enumeration():
    pool = np.array([0, 0, 1, 1, 2, 2, 2, *range(3, 16)])
    for size in (2, 3):
        subsets = [list(subset) for subset in itertools.combinations(range(20), size)]
        chances = np.array([chance(np.delete(pool, held), pool[held]) for held in subsets])
        assert chances.min() < 1
        assert all(np.mean(chances <= level) <= level for level in np.unique(chances))


def test_honest_rows_are_not_refused_however_often_they_repeat():
    rng, chances, n_overlapping = np.random.default_rng(0), [], 0
    sizes = [(30, 1), (30, 30), (30, 5000), (3000, 5), (3000, 3000)]
    for (n_fit, n_held), width, _ in itertools.product(sizes, [2, 30, 1000, 100_000], range(10)):
        for rows in (
            rng.integers(width, size=n_fit + n_held),
            rng.geometric(1 / width, size=n_fit + n_held),
            rng.zipf(1.3, size=n_fit + n_held) % width,
        ):
            chances.append(chance(rows[:n_fit], rows[n_fit:]))
            n_overlapping += np.isin(rows[n_fit:], rows[:n_fit]).any()
    assert min(chances) > 1e-3
    assert n_overlapping > len(chances) / 2  # refusing any overlap would fail
