"""A CertifiedPipeline notices a step that changed since its fit, and nothing else."""

import copy
import pickle
import threading

import joblib
import numpy as np
import pytest
from released_pipelines import released_pipelines
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, KernelPCA
from sklearn.ensemble import RandomTreesEmbedding
from sklearn.impute import KNNImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsTransformer
from sklearn.preprocessing import FunctionTransformer, SplineTransformer
from synthetic import Classifier, make, may_be_vacuous

from skpacbayes import CertifiedPipeline, UncertifiableError, certify
from skpacbayes._storage.released import pipelines as released

X, y = make(Classifier, 120, 3)
TEXTS = [f"{'good' if label else 'bad'} w{i % 4} " + "x" * (i % 11) for i, label in enumerate(y)]
pytestmark = may_be_vacuous


class Step(TransformerMixin, BaseEstimator):
    def __sklearn_is_fitted__(self):
        return True


class Private(Step):
    """Keeps what it learnt in a private list, beside a cache, a log and a counter."""

    rounding = 0.0

    def fit(self, X, y=None):
        self._centre = np.mean(X, axis=0).tolist()
        self.last_, self._log, self.n_calls_, self._lazy = np.ones(1), [], 0, None
        return self

    def transform(self, X):
        self.last_, self.n_calls_ = np.array(X), self.n_calls_ + 1
        self._log.append(len(X))
        return (X - np.array(self._centre)) * (1 + self.rounding)

    def get_feature_names_out(self, input_features=None):
        self._lazy = self.extra_ = np.array(["a", "b", "c"])
        return self._lazy


class Slots:
    """Has no attribute to look at."""

    __slots__ = ("centre",)

    def __init__(self, centre):
        self.centre = centre


class Opaque(Step):
    def fit(self, X, y=None):
        self.model = Slots(np.mean(X, axis=0))
        return self

    def transform(self, X):
        return X - self.model.centre


class Words(Step):
    """Takes text, so it cannot be probed. Its cache is full once it has met the fold."""

    def fit(self, X, y=None):
        self._mean, self.cache_ = float(np.mean([len(text) for text in X])), {}
        return self

    def transform(self, X):
        first = [self.cache_.setdefault(text.split()[0], len(text.split()[0])) for text in X]
        return np.column_stack([first, [len(text) - self._mean for text in X]])


class Noisy(Private):
    def transform(self, X):
        return X + np.random.default_rng().normal(scale=0.01, size=X.shape)


class Locked(Private):
    def fit(self, X, y=None):
        self.lock = threading.Lock()  # which cannot be copied
        return super().fit(X)


def fitted(step, rows=X):
    return CertifiedPipeline([("step", step), ("model", Classifier())]).fit(rows, y)


def assert_withdrawn(pipeline):
    with pytest.raises(UncertifiableError, match="outside its own fit"):
        certify(pipeline)


@pytest.mark.parametrize(
    ("step", "rows"),
    [
        (SplineTransformer(), X),
        (SplineTransformer(), X / 1000 + 777),
        (KNNImputer(), X),
        (KernelPCA(2, kernel="rbf"), X),
        (KNeighborsTransformer(n_neighbors=2), X),
        (RandomTreesEmbedding(2, max_depth=1, random_state=0), X),
        (make_column_transformer((SplineTransformer(), [0]), (Opaque(), [1, 2, 0])), X),
        (Private(), X),
        (Opaque(), X),
        (Noisy(), X),
        (Words(), TEXTS),
    ],
    ids=lambda value: type(value).__name__,
)
def test_use_and_storage_keep_the_certificate_and_a_refit_withdraws_it(step, rows, tmp_path):
    pipeline = fitted(step, rows)
    bound = pipeline.generalisation_bound_
    pipeline.predict(["unheard of"] if rows is TEXTS else 3 * rows[:7])
    if isinstance(step, Private):
        step.get_feature_names_out()
    joblib.dump(pipeline, tmp_path / "model")
    with np.printoptions(legacy="1.13"):
        copies = [pickle.loads(pickle.dumps(pipeline)), joblib.load(tmp_path / "model")]
        for each in (pipeline, copy.deepcopy(pipeline), *copies):
            assert each.generalisation_bound_ == bound
    for each in copies:
        each[0].fit(rows, y)
        assert_withdrawn(each)


def test_a_step_that_cannot_be_copied_is_still_watched():
    pipeline = fitted(Locked())
    pipeline.predict(X)
    assert pipeline.certificate_.verify()
    pipeline[0].fit(X)
    assert_withdrawn(pipeline)


def test_rounding_errors_are_tolerated_and_a_change_of_behaviour_is_not(monkeypatch):
    pipeline = fitted(Private())
    monkeypatch.setattr(Private, "rounding", 3e-7)
    assert pipeline.certificate_.verify()
    monkeypatch.setattr(Private, "rounding", 1e-2)
    assert_withdrawn(pipeline)


def test_a_function_swapped_in_place_is_noticed():
    pipeline = fitted(FunctionTransformer(lambda X: X + 1))
    pipeline[0].func = lambda X: X - 1
    assert_withdrawn(pipeline)


def test_checking_leaves_a_steps_log_alone():
    pipeline = fitted(Private())
    log = list(pipeline[0]._log)
    certify(pipeline)
    assert pipeline[0]._log == log


def test_a_search_cannot_be_swapped_for_its_winner():
    search = GridSearchCV(Classifier(), {"split_prior": [False, True]}, cv=2)
    pipeline = CertifiedPipeline([("step", PCA()), ("model", search)]).fit(X, y)
    assert_withdrawn(pipeline.set_params(model=search.best_estimator_))


def test_a_pickle_holds_no_row():
    stored = pickle.dumps(fitted(Opaque()))
    assert not any(
        value.tobytes() in stored or value.byteswap().tobytes() in stored for value in X.flat
    )


@pytest.mark.parametrize("legacy", [False, "1.13"])
def test_released_pickles_stay_as_they_were(legacy):
    with np.printoptions(legacy=legacy):
        sound, bounds, withdrawn = released_pipelines()
    again = pickle.dumps((sound, withdrawn))
    assert b"FoldRecord" not in again
    for pipelines, others in ((sound, withdrawn), pickle.loads(again)):
        assert {name: certify(each).bound for name, each in pipelines.items()} == bounds
        for pipeline in others.values():
            assert_withdrawn(pipeline)
    refitted = sound.get("spline", sound["plain"])
    refitted[0].fit(X)
    assert_withdrawn(refitted)


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_one_way_of_printing_is_this_numpys(kind):
    with np.errstate(over="ignore"):
        values = [kind(m * 10.0**e) for e in range(-9, 20) for m in (0, 1, -1 / 3, np.nan, np.inf)]
    ways = [list(map(way, values)) for way in (released._recent, released._earlier)]
    assert list(map(str, values)) in ways
