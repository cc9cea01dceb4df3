"""A model is called as it would be by itself, and on rows that are shaped like those of its fit."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC
from sklearn.utils.validation import has_fit_parameter
from synthetic import may_be_vacuous

from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    UncertifiableError,
    VacuousBoundWarning,
    certify_metrics,
    holdout_certificate,
    make_certified_pipeline,
)
from skpacbayes._wrappers.references import has_learnt

RNG = np.random.default_rng(0)
X, X_other = RNG.normal(size=(2, 300, 4))
TARGET, TARGET_OTHER = (10 + 3 * each[:, 0] + RNG.normal(size=300) for each in (X, X_other))
y, y_other = (TARGET > 10) * 1, (TARGET_OTHER > 10) * 1
FRAME, GROUPS = pd.DataFrame(X, columns=list("abcd")), np.arange(300) // 3


class FirstColumn(ClassifierMixin, BaseEstimator):
    """Checks nothing of its input."""

    def fit(self, X, y):
        self.classes_, self.was_routed_ = np.unique(y), get_config()["enable_metadata_routing"]
        return self

    def predict(self, X, **params):
        return (np.asarray(X.toarray() if sparse.issparse(X) else X)[:, 0] > 0) * 1


@pytest.mark.parametrize("wrap", [CertifiedClassifier, make_certified_pipeline])
@pytest.mark.parametrize(
    "fitted, given, cause",
    [
        (FRAME, FRAME[list("dcba")], "Column 0 of X is 'd', where .* fitted on 'a'"),
        (FRAME, pl.from_pandas(FRAME[list("abdc")]), "Column 2 of X is 'd'"),
        (FRAME, FRAME[list("abc")], "now missing:\n- d"),
        (pd.DataFrame(X), pd.DataFrame(X)[[1, 0, 2, 3]], "Column 0 of X is '1'"),
        (X, np.hstack([X, X]), "8 features, but .* expecting 4"),
        (sparse.csr_array(X), X, "fitted on sparse rows"),
        (X, sparse.csr_array(X), "fitted on dense rows"),
    ],
)
def test_rows_of_another_shape_are_refused(wrap, fitted, given, cause):
    model = pickle.loads(pickle.dumps(wrap(FirstColumn()).fit(fitted, y)))
    assert model.score(fitted, y) > 0.8
    with pytest.raises(ValueError, match=cause):
        model.predict(given)
    if wrap is make_certified_pipeline:
        with pytest.raises(ValueError, match=cause):
            model.predict(given, option=1)


def test_rows_that_a_model_reads_alike_are_taken():
    picking = make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), FirstColumn())
    model = CertifiedClassifier(picking).fit(FRAME, y)
    np.testing.assert_array_equal(model.predict(FRAME[["b", "a"]]), X[:, 0] > 0)
    model = CertifiedClassifier(LogisticRegression()).fit(sparse.csr_array(X), y)
    np.testing.assert_array_equal(model.predict(X), model.predict(sparse.csr_array(X)))
    model = CertifiedClassifier(FirstColumn()).fit(pd.DataFrame(X), y)
    np.testing.assert_array_equal(model.predict(FRAME), model.predict(X))


@pytest.mark.parametrize("store", [pd.DataFrame, lambda rows: dd.from_pandas(rows, npartitions=2)])
def test_a_model_from_elsewhere_is_held_to_the_names_that_it_shows(store):
    other = pd.DataFrame(X_other, columns=list("abcd"))
    model = make_pipeline(FunctionTransformer(np.asarray), GaussianNB()).fit(other, y_other)
    assert holdout_certificate(model, store(FRAME), y).bound < 0.2
    with pytest.raises(ValueError, match="Column 0 of X is 'd'"):
        holdout_certificate(model, store(FRAME[list("dcba")]), y)


def test_a_wrapper_stored_without_the_record_is_held_to_those_names_too():
    model = CertifiedClassifier(make_pipeline(FunctionTransformer(np.asarray), GaussianNB()))
    expected = model.fit(FRAME, y).predict(FRAME)
    del model._shape_
    np.testing.assert_array_equal(model.predict(FRAME), expected)
    with pytest.raises(ValueError, match="Column 0 of X is 'd'"):
        model.predict(FRAME[list("dcba")])


class Plain(RegressorMixin, BaseEstimator):
    """Keeps its fit under a name of its own."""

    def __init__(self):
        self.seen = None

    def fit(self, X, y):
        self.seen = y
        return self

    def predict(self, X):
        return np.where(X[:, 1] > 99, np.nan, 10 + 3 * X[:, 0])


class HomeMade:
    """Remembers each row's target, in a table that is there from the start."""

    def __init__(self, default):
        self.default, self.table = default, {}

    def fit(self, X, y):
        self.table.update(zip(X[:, 0], y, strict=True))
        return self

    def transform(self, X):
        return np.array([[self.table.get(value, self.default)] for value in X[:, 0]])


class Encoder(HomeMade, BaseEstimator):
    pass


class Holder(BaseEstimator):
    def __init__(self, start=Ridge):
        self.start, self.held = start, start()

    def fit(self, X, y):
        self.held = self.held.fit(X, y) if self.start is Ridge else self.held + y @ X
        return self


@pytest.mark.parametrize("kind", [HomeMade, Encoder])
def test_a_home_made_encoder_in_a_closure_is_a_fit_from_elsewhere(kind):
    encoder = kind(0.5).fit(X, y)
    step = FunctionTransformer(lambda rows: encoder.transform(rows))
    with pytest.raises(UncertifiableError, match="fitted elsewhere"):
        CertifiedClassifier(make_pipeline(step, GaussianNB())).fit(X, y)


def test_a_home_made_step_may_be_fitted_inside_again_and_again():
    class Shift:
        def fit(self, X, y):
            self.mean = X.mean(axis=0)
            return self

        def transform(self, X):
            return X - self.mean

    model = make_certified_pipeline(Shift(), GaussianNB())
    assert model.fit(X, y).generalisation_bound_ == model.fit(X, y).generalisation_bound_


@pytest.mark.parametrize(
    "make",
    [
        Plain,
        Holder,
        lambda: Holder(lambda: np.zeros(4)),
        lambda: Encoder(0.5),
        lambda: HomeMade(0.5),
        KNNImputer,
        GaussianProcessRegressor,
        lambda: make_pipeline(FrozenEstimator(Normalizer()), Ridge()),
    ],
)
def test_only_a_fit_counts_as_learning(make):
    assert not has_learnt(make()) and has_learnt(make().fit(X, TARGET))


def test_a_step_that_learns_nothing_has_learnt_nothing():
    for step in (Normalizer(), FunctionTransformer(), make_pipeline(Normalizer())):
        assert not has_learnt(step.set_output(transform="pandas").fit(FRAME))


def test_a_gaussian_process_is_fitted_only_if_it_was():
    model, rival = CertifiedRegressor(Ridge()).fit(X, TARGET), GaussianProcessRegressor(alpha=1)
    found = certify_metrics(
        model, X, TARGET, "mae_gain", against=rival.set_params(normalize_y=True)
    )
    assert found.estimate("mae_gain") < 1 and "own fold" in found.summary()
    with pytest.raises(ValueError, match="against is not fitted"):
        certify_metrics(model, X_other, TARGET_OTHER, "mae_gain", against=rival, held_out=True)
    step = FunctionTransformer(lambda rows: rival.predict(rows)[:, None])
    rival.fit(X, TARGET)
    with pytest.raises(UncertifiableError, match="fitted elsewhere"):
        CertifiedRegressor(make_pipeline(step, Ridge())).fit(X, TARGET)


@pytest.mark.skipif(
    not has_fit_parameter(HistGradientBoostingClassifier(), "X_val"), reason="from scikit-learn 1.7"
)
def test_an_evaluation_set_as_long_as_x_is_checked_and_kept_whole():
    model = CertifiedClassifier(HistGradientBoostingClassifier(early_stopping=True, max_iter=3))
    with pytest.raises(UncertifiableError, match="X_val holds rows of X"):
        model.fit(X, y, X_val=X[::-1], y_val=y[::-1])
    inner = model.fit(X, y, X_val=X_other, y_val=y_other).estimator_
    chances = inner.predict_proba(X_other)[np.arange(300), y_other]
    assert inner.validation_score_[-1] == pytest.approx(np.log(chances).mean())


@pytest.mark.parametrize("inner", [SelfTrainingClassifier(GaussianNB()), LabelSpreading()])
def test_rows_without_a_label_are_refused(inner):
    with pytest.raises(ValueError, match="−1 in y for a row with no label"):
        CertifiedClassifier(inner).fit(X, np.where(np.arange(300) % 3, y, -1))
    assert CertifiedClassifier(GaussianNB()).fit(X, 2 * y - 1).generalisation_bound_ < 0.25


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize("store", [np.asarray, pd.DataFrame])
def test_y_keeps_its_shape_and_precision(store):
    target = store(TARGET[:, None].astype(np.float32))
    seen = CertifiedRegressor(Plain()).fit(X, target).estimator_.seen
    assert type(seen) is type(target) and seen.shape == (200, 1)
    assert np.asarray(seen).dtype == np.float32


@may_be_vacuous
def test_groups_reach_a_search_with_routing_left_off():
    search = GridSearchCV(FirstColumn(), {}, cv=GroupKFold(2))
    for inner in (search, make_pipeline(StandardScaler(), search)):
        fitted = CertifiedClassifier(inner).fit(X, y, groups=GROUPS).estimator_
        assert not (fitted if inner is search else fitted[-1]).best_estimator_.was_routed_
    search = GridSearchCV(AdaBoostClassifier(), {"n_estimators": [2]}, cv=GroupKFold(2))
    assert CertifiedClassifier(search).fit(X, y, groups=GROUPS).estimator_.best_score_ > 0.8


@pytest.mark.parametrize("routing", [False, True])
def test_a_model_whose_routing_is_broken_takes_groups(routing):
    with config_context(enable_metadata_routing=routing):
        assert CertifiedRegressor(RidgeCV()).fit(X, TARGET, groups=GROUPS).score(X, TARGET) > 0.8


def test_set_output_reaches_the_estimator():
    model = make_pipeline(Normalizer(), CertifiedClassifier(LinearDiscriminantAnalysis()))
    assert isinstance(model.set_output(transform="pandas").fit(X, y).transform(X), pd.DataFrame)
    assert isinstance(model.set_output(transform="default").transform(X), np.ndarray)


def test_pairs_of_classes_never_pass_for_classes():
    labels = np.append(np.digitize(X[:-1, 0], [-0.5, 0.5]), 3)
    model = CertifiedClassifier(SVC(decision_function_shape="ovo"))
    model.fit(X, labels, prior_rows=np.arange(300) < 200)
    with pytest.raises(ValueError, match="pairs of them"):
        model.decision_function(X)


def test_a_prediction_that_is_no_number_names_the_users_row():
    rows = X.copy()
    rows[234, 1] = 100
    with pytest.raises(ValueError, match="in row 234"):
        CertifiedRegressor(Plain()).fit(rows, TARGET)


def test_a_search_warns_of_a_useless_bound_for_its_winner_alone():
    search = GridSearchCV(CertifiedClassifier(GaussianNB()), {"random_state": [0, 1]}, cv=2)
    with pytest.warns(VacuousBoundWarning) as seen:
        search.fit(X, y_other)
    assert len(seen) == 1
