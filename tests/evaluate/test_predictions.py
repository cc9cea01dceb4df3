"""`certify_predictions` gives what a model on held-out rows does, from columns alone."""

import pickle

import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import beta
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeRegressor

from skpacbayes import (
    BoundedLoss,
    MetricsCertificate,
    RiskMonitor,
    UncertifiableError,
    certify_metrics,
    certify_predictions,
    holdout_certificate,
)
from skpacbayes._metrics.table import OF_CLASSIFIERS, OF_REGRESSORS

rng = np.random.default_rng(0)
FIT, X = rng.normal(size=(2, 600, 3))
SIGNAL = np.array([FIT, X]) @ [2, -1, 0.5] + rng.normal(size=(2, 600))
TARGETS = {
    "two": np.array(["no", "yes"])[1 * (SIGNAL > 0.5)],
    "three": np.digitize(SIGNAL, [-1, 1]),
    "values": SIGNAL,
}
BY = np.where(X[:, 2] > 0, "east", "west")
GROUPS = {"groups": np.arange(600) // 2}
WEIGHTS = {"sample_weight": 1 + np.arange(600) % 2, "max_weight": 2}
COST = BoundedLoss("cost", np.not_equal, 1)


def fitted(kind):
    models = LogisticRegression(), GaussianNB()
    if kind == "values":
        models = LinearRegression(), DecisionTreeRegressor(max_depth=2, random_state=0)
    return *(model.fit(FIT, TARGETS[kind][0]) for model in models), TARGETS[kind][1]


MODEL, RIVAL, Y = fitted("two")
PREDICTED, CHANCES = MODEL.predict(X), MODEL.predict_proba(X)


@pytest.mark.parametrize(
    ("kind", "beside"),
    [
        ("two", {}),
        ("values", {}),
        pytest.param("three", {"n_candidates": 3, "delta": 0.1}, marks=pytest.mark.slow),
        pytest.param("two", GROUPS | {"by": BY}, marks=pytest.mark.slow),
        pytest.param("two", WEIGHTS, marks=pytest.mark.slow),
        pytest.param("values", GROUPS | WEIGHTS, marks=pytest.mark.slow),
    ],
)
def test_every_metric_has_the_bound_that_the_model_gets(kind, beside):
    model, rival, y = fitted(kind)
    table = OF_REGRESSORS if kind == "values" else OF_CLASSIFIERS
    endings = ["_gain", "_gap"] if "by" in beside else ["_gain"]
    names = [COST, *(each.name for each in table)]
    names += [each.name + end for each in table if not each.one_sided for end in endings]
    columns = {"against": rival.predict(X)}
    if kind != "values":
        columns |= {"y_score": model.predict_proba(X), "against_score": rival.predict_proba(X)}
    found = certify_predictions(y, model.predict(X), names, **columns, **beside)
    expected = certify_metrics(model, X, y, names, against=rival, held_out=True, **beside)
    assert found._figures == expected._figures and len(found.metrics) == len(names)


def test_a_hold_out_has_the_same_bound():
    model, _, y = fitted("values")
    found = certify_predictions(y, model.predict(X), "mae")
    assert found.bound("mae") == holdout_certificate(model, X, y).bound


def test_recall_is_clopper_pearson():
    hits = PREDICTED[Y == "yes"] == "yes"
    found = certify_predictions(Y, PREDICTED, require={"recall": 0.5})
    assert found.bound("recall") == pytest.approx(beta.ppf(0.05, hits.sum(), (~hits).sum() + 1))
    assert found.meets_requirements


@pytest.mark.parametrize(
    ("column", "table"),
    [
        (np.ndarray.tolist, np.ndarray.tolist),
        (pd.Series, lambda each: pd.DataFrame(each, columns=["no", "yes"])[["yes", "no"]]),
        (lambda each: pd.Series(each).values, pd.DataFrame),
        (pl.Series, lambda each: pl.DataFrame({"yes": each[:, 1], "no": each[:, 0]})),
        (lambda each: dask.array.from_array(each, 250), lambda e: dask.array.from_array(e, 100)),
        (lambda each: dask.dataframe.from_pandas(pd.Series(each), 2), np.asarray),
    ],
    ids=["list", "pandas", "pandas array", "polars", "dask array", "dask series"],
)
def test_any_container_gives_the_result_of_arrays(column, table):
    def bounds(column, table):
        names, beside = ["recall", "auc", "brier"], {"by": column(BY), "y_score": table(CHANCES)}
        found = certify_predictions(column(Y), column(PREDICTED), names, **beside)
        return [found.bound(name, side) for name in names for side in (None, "east")]

    assert bounds(column, table) == pytest.approx(bounds(np.asarray, np.asarray))


@pytest.mark.slow
def test_values_on_dask_are_dealt_as_in_memory():
    model, _, y = fitted("values")
    columns = y, model.predict(X)
    found, expected = (
        certify_predictions(*each, ["rmse", "r2"], **GROUPS)
        for each in ([dask.array.from_array(each, 250) for each in columns], columns)
    )
    assert [*map(found.bound, found.metrics)] == pytest.approx(
        [*map(expected.bound, found.metrics)]
    )


def test_scores_that_are_no_probabilities_are_ranked():
    scores, shift = MODEL.decision_function(X), 10 * rng.normal(size=600)
    expected = certify_predictions(Y, metrics=["auc", "ap"], y_score=CHANCES[:, 1])
    for given in scores, np.column_stack([shift, shift + scores]):
        found = certify_predictions(Y, metrics=["auc", "ap"], y_score=given)
        assert found._figures[1] == expected._figures[1]
        assert found.estimate("auc") == expected.estimate("auc")
        # Scores in another form seed another deal of the blocks.
        assert found.bound("auc") == pytest.approx(expected.bound("auc"), abs=0.025)
    model, _, y = fitted("three")
    logits = model.decision_function(X)
    found = certify_predictions(y, metrics="auc", y_score=logits[:, ::-1], labels=[2, 1, 0])
    assert found.estimate("auc")[2] == pytest.approx(roc_auc_score(y == 2, logits[:, 2]))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"y_pred": PREDICTED[1:]}, "y_true has 600 rows, and y_pred has 599"),
        ({"y_true": dask.array.from_array(Y), "y_pred": Y[1:]}, "y_true and y_pred have incons"),
        ({"y_pred": 1 * (Y == "yes")}, r"y_pred has the label \d, and y_true has \['no', 'yes'\]"),
        ({"y_pred": np.char.title(Y), "labels": ["no", "yes"]}, "y_pred has the label '[NY]"),
        ({"y_pred": CHANCES[:, 1]}, "y_pred must hold a label"),
        ({"y_pred": [None, *Y[1:]]}, "y_pred .* missing value .* row 0"),
        ({"y_pred": None, "y_score": CHANCES}, "'recall' needs y_pred"),
        ({"y_true": []}, "y_true is empty"),
        ({"metrics": "rmse"}, "y_true must hold a number"),
        ({"metrics": ["recall", "rmse"]}, "'rmse' has no meaning for a classifier"),
        ({"metrics": ()}, "metrics is empty"),
        ({"metrics": "auc"}, "'roc_auc' needs y_score"),
        ({"metrics": "auc", "y_score": CHANCES[1:]}, "y_score has 599"),
        ({"metrics": "auc", "y_score": CHANCES[:, [0, 1, 1]]}, "each of the 2 classes"),
        ({"metrics": "auc", "y_score": CHANCES[:, 0]}, "y_score favours .* mixed up"),
        ({"metrics": "auc", "y_score": CHANCES * np.nan}, "y_score must hold finite"),
        ({"metrics": "ap", "y_score": CHANCES[:, 1], "pos_label": "no"}, "Pass both columns"),
        ({"metrics": "brier", "y_score": 2 * CHANCES}, "y_score must hold probabilities"),
        ({"metrics": "recall_gain"}, "needs against="),
        ({"metrics": "recall_gain", "against": Y[1:]}, "against has 599"),
        ({"metrics": "recall_gain", "against": np.char.upper(Y)}, "against has the label"),
        ({"metrics": "auc_gain", "y_score": CHANCES, "against": Y}, "needs against_score"),
        ({"against": Y}, "against would be ignored"),
        ({"by": BY[1:]}, "by must hold one label for each of the 600"),
        ({"labels": ["no", "no"]}, "each class once"),
        ({"loss_cap": 1}, "no meaning for a classifier"),
        ({"name": 3}, "name must be text"),
    ],
)
def test_columns_that_do_not_match_are_named(given, message):
    with pytest.raises(ValueError, match=message):
        certify_predictions(**{"y_true": Y, "y_pred": PREDICTED, "metrics": "recall"} | given)


def test_an_answer_that_is_no_declared_class_is_wrong():
    answers = np.where(np.arange(600) % 4, Y, "?")
    found = certify_predictions(Y, answers, "accuracy", labels=["no", "yes"])
    assert found.estimate("accuracy") == 0.75


def test_the_certificate_has_its_page_its_json_and_its_monitor():
    found = certify_predictions(
        Y, PREDICTED, ["f1", "log_loss"], y_score=CHANCES, name="triage net"
    )
    assert "this triage net has F1" in found.summary() and "None" not in found.summary()
    assert "Certificate for a triage net" in found.to_page()
    assert any("No row is a copy" in each for each in found.assumptions)
    assert (
        MetricsCertificate.from_json(found.to_json()) == found == pickle.loads(pickle.dumps(found))
    )
    assert found.verify()
    monitor = RiskMonitor(found)
    assert not monitor.update(Y, PREDICTED, y_score=CHANCES).alarm
    assert len(monitor.update(Y[::-1], PREDICTED, y_score=CHANCES).refuted) == 2


def test_a_dated_series_is_withheld_unless_its_periods_are_named():
    y = pd.Series(SIGNAL[1].cumsum(), pd.date_range("2020", periods=600))
    with pytest.raises(UncertifiableError, match="series in time"):
        certify_predictions(y, y + X[:, 0], "mae")
    found = certify_predictions(y, y + X[:, 0], "mae", groups=np.arange(600) // 7)
    assert any("Later periods" in each for each in found.assumptions)


def test_a_rival_is_right_on_a_class_that_the_model_lacks():
    _, rival, y = fitted("three")
    lacking = LogisticRegression().fit(FIT, np.minimum(TARGETS["three"][0], 1))
    predicted, theirs = lacking.predict(X), rival.predict(X)
    for found in (
        certify_metrics(lacking, X, y, "accuracy_gain", against=rival, held_out=True),
        certify_predictions(y, predicted, "accuracy_gain", against=theirs, labels=[0, 1]),
    ):
        gain = np.mean(predicted == y) - np.mean(theirs == y)
        assert found.bound("accuracy_gain") < found.estimate("accuracy_gain") == pytest.approx(gain)


class Reordered:
    def __init__(self, model, order):
        self.classes_, self.predict = model.classes_[order], model.predict
        self.predict_proba = lambda X: model.predict_proba(X)[:, order]


@pytest.mark.parametrize(("kind", "order"), [("two", [1, 0]), ("three", [1, 2, 0])])
def test_a_rival_with_its_classes_in_another_order_is_matched_by_class(kind, order):
    (model, rival, y), names = fitted(kind), ["auc_gain", "brier_gain", "log_loss_gain"]
    found, expected = (
        certify_metrics(model, X, y, names, against=each, held_out=True)
        for each in (Reordered(rival, order), rival)
    )
    assert [each.bound for each in found._each()] == pytest.approx(
        [e.bound for e in expected._each()]
    )


def test_a_loss_is_required_by_its_name():
    miss = BoundedLoss("miss", np.not_equal, 1)
    found = certify_metrics(MODEL, X, Y, miss, require={"miss": 0.2}, held_out=True)
    assert found.metrics == ("miss",) and found.meets_requirements


@pytest.mark.parametrize(("beside", "count"), [({}, 38), (GROUPS, 19)])
def test_a_label_that_the_model_never_saw_shows_its_count(beside, count):
    found = holdout_certificate(MODEL, X, ["maybe"] * 38 + [*Y[38:]], **beside)
    assert found.to_frame().iloc[-1][["class", "bound", "n_samples"]].tolist() == [
        "maybe",
        1,
        count,
    ]
    assert found.verify()
