"""Hold-outs and metrics on Dask give what they give in memory."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from chunked import GROUPS, OTHER, TARGETS, N, Wire, X, chunked, unknown
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from synthetic import Classifier, Regressor

from skpacbayes import (
    BoundedLoss,
    UncertifiableError,
    certify,
    certify_metrics,
    holdout_certificate,
    make_certified_pipeline,
)
from skpacbayes._rows import columns
from skpacbayes._storage import masks as certified_rows

Y, REAL, THREE = TARGETS["two"], TARGETS["real"], TARGETS["three"]
BY = np.where(X[:, 3] > 0, "north", "south")
COST = BoundedLoss("cost", lambda y, pred: 3 * (y > pred + 0.5) + 1 * (y < pred - 0.5), 3)


@pytest.fixture(autouse=True)
def scheduler(monkeypatch):
    monkeypatch.setattr(columns, "LOT_ROWS", 800)
    with dask.config.set(scheduler=Wire()):
        yield


@pytest.mark.parametrize("groups", [None, GROUPS], ids=["rows", "groups"])
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (make_pipeline(StandardScaler(), LogisticRegression()), np.array(list("abc"))[THREE]),
        (Ridge(), REAL),
    ],
    ids=["classifier", "regressor"],
)
def test_hold_outs(model, y, groups):
    model.fit(X[:200][y[:200] != y[0]], y[:200][y[:200] != y[0]])
    local = holdout_certificate(model, X, y, groups=groups)
    found = holdout_certificate(model, unknown(X), chunked(y, OTHER), groups=groups)
    for name in ("bound", "empirical_risk", "constant_risk", "n_samples", "loss_cap"):
        assert getattr(found, name) == pytest.approx(getattr(local, name))
    assert found.class_bounds == local.class_bounds
    assert found._data_fingerprint == local._data_fingerprint


@pytest.mark.parametrize(
    "model", [Classifier(), make_certified_pipeline(StandardScaler(), Classifier())]
)
def test_rows_of_the_fit_are_no_hold_out(model):
    model.fit(X[:1100], Y[:1100])
    assert holdout_certificate(model, chunked(X[1100:], 300), Y[1100:]).bound < 0.3
    with pytest.raises(UncertifiableError, match="not held out"):
        holdout_certificate(model, chunked(X), Y)


def assert_same_metrics(model, y, metrics, **given):
    local = certify_metrics(model, X, y, metrics, **given)
    given = {k: chunked(v, OTHER) if isinstance(v, np.ndarray) else v for k, v in given.items()}
    found = certify_metrics(model, chunked(X), chunked(y, OTHER), metrics, **given)
    assert (found.n_samples, found.assumptions) == (local.n_samples, local.assumptions)
    for one, other in zip(found._each(), local._each(), strict=True):
        assert (one.metric, one.label, one.subgroup) == (other.metric, other.label, other.subgroup)
        assert (one.estimate, one.guess) == pytest.approx((other.estimate, other.guess))
        # R² pairs the rows in another way where they fill more than one lot.
        assert one.bound == pytest.approx(other.bound, abs=0.03 if one.metric == "r2" else 1e-9)


def test_a_classifiers_metrics():
    model = Classifier(split_prior=True).fit(chunked(X, 800), Y)
    assert_same_metrics(model, Y, ["f1", "roc_auc", "log_loss", COST], by=BY)


def test_tied_scores_of_any_model():
    model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X[:200], THREE[:200])
    assert_same_metrics(model, THREE, ["roc_auc", "brier_score"], held_out=True)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["rows", "weights", "groups"])
def test_comparisons_and_weights(kind):
    model, rival = (LogisticRegression().fit(X[:n] + 0.01, Y[:n]) for n in (300, 20))
    given = {"groups": GROUPS} if kind == "groups" else {}
    if kind == "weights":
        given = {"sample_weight": GROUPS % 5, "max_weight": 4}
    metrics = ["precision_gain", "roc_auc_gain", "average_precision"]
    assert_same_metrics(model, Y, metrics, held_out=True, against=rival, **given)
    assert_same_metrics(model, Y, ["roc_auc_gap", "recall_ratio"], held_out=True, by=BY, **given)
    assert_same_metrics(Ridge().fit(X, REAL), REAL, ["r2", "mae"], held_out=True, **given)


def test_groups_find_the_certified_rows_again(monkeypatch):
    monkeypatch.setattr(certified_rows, "MOST_BITS", 0)
    model = Classifier(predictor="mean").fit(chunked(X, 800), Y, groups=GROUPS)
    assert_same_metrics(model, Y, ["accuracy"], groups=GROUPS, by=BY)
    with pytest.raises(UncertifiableError, match="same ones"):
        certify_metrics(model, chunked(X), Y, "accuracy", groups=np.roll(GROUPS, 1))


@pytest.mark.parametrize("held_out", [False, True])
def test_a_regressors_metrics(held_out):
    model = (Ridge() if held_out else Regressor(split_prior=True)).fit(X, REAL)
    assert_same_metrics(model, REAL, ["r2", "mean_absolute_error", COST], held_out=held_out)


def test_wrappers():
    threshold = FixedThresholdClassifier(Classifier(split_prior=True), threshold=0.3).fit(X, Y)
    assert_same_metrics(threshold, Y, ["recall"])
    inner = Regressor(split_prior=True)
    logged = TransformedTargetRegressor(inner, func=np.log, inverse_func=np.exp)
    assert_same_metrics(logged.fit(X, np.exp(REAL)), np.exp(REAL), ["mean_absolute_error"])


def test_declared_categories_of_a_frame():
    whole = pd.DataFrame(X, columns=list("abcd"))
    whole = whole.assign(y=Y, by=pd.Categorical(BY, ["west", "south", "north"]))
    model = Classifier().fit(whole[list("abcd")], Y)
    found, local = (
        certify_metrics(model, each[list("abcd")], each["y"], "accuracy", by=each["by"])
        for each in (dd.from_pandas(whole, npartitions=2), whole)
    )
    assert [each[:4] for each in found._each()] == [each[:4] for each in local._each()]
    assert found.bound("accuracy", "west") == 0


def test_errors_name_the_row():
    model = Classifier().fit(X, Y)
    late = np.arange(N) == 1234
    with pytest.raises(UncertifiableError, match="not the 1,500 rows"):
        certify_metrics(model, chunked(X), Y ^ late, "accuracy")
    with pytest.raises(ValueError, match="missing label in row 1234"):
        certify_metrics(model, chunked(X), Y, "accuracy", by=np.where(late, None, BY))
    other = LogisticRegression().fit(X, Y)
    with pytest.raises(ValueError, match="label 7 in row 1234"):
        certify_metrics(other, chunked(X), np.where(late, 7, Y), "recall", held_out=True)
    with pytest.raises(ValueError, match="in row 1234, outside"):
        certify_metrics(
            other,
            chunked(X),
            np.where(late, 7, Y),
            BoundedLoss("gap", lambda y, pred: abs(y - pred), 1),
            held_out=True,
        )


def test_a_learnt_step_is_refused():
    with pytest.raises(ValueError, match="fitted in memory"):
        make_certified_pipeline(StandardScaler(), Classifier()).fit(chunked(X), Y)


def test_a_search_hands_the_estimator_dask_data():
    search = GridSearchCV(Classifier(), {"alpha": [1.0]}, cv=2).fit(chunked(X, 800), Y)
    assert isinstance(search.best_estimator_._record_.certified_rows, dict)
    assert certify(search).bound < 0.3
