"""Ordinary tables whose columns do not line up, or whose labels come in another form."""

import json
import warnings
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder
from synthetic import Classifier, Regressor, may_be_vacuous

from skpacbayes import (
    UncertifiableError,
    certify_metrics,
    holdout_certificate,
    make_certified_pipeline,
)
from skpacbayes.plot import ThresholdDisplay

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 3))
Y = X[:, 0] + RNG.normal(scale=0.5, size=600) > 0
MODEL = LogisticRegression().fit(-X, ~Y)
TABLE = pd.DataFrame(X).assign(y=Y, patient=np.arange(600) // 3, fold=np.arange(600) % 2 == 0)
CALLS = {
    "fit": lambda X, y, **given: Classifier().fit(X, y, **given),
    "pipeline": lambda X, y, **given: make_certified_pipeline(PCA(), Classifier()).fit(
        X, y, **given
    ),
    "hold-out": lambda X, y, **given: holdout_certificate(MODEL, X, y, **given),
    "metrics": lambda X, y, **given: certify_metrics(MODEL, X, y, "recall", held_out=True, **given),
}


class Says:
    """An object with nothing but ``predict``."""

    def __init__(self, predict, **attributes):
        vars(self).update(predict=predict, **attributes)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("gap", [np.nan, None, pd.NA, pd.NaT, (1, float("nan"))])
def test_a_key_of_two_columns_with_a_gap(call, gap):
    site = [gap if row == 7 else 1.0 for row in range(600)]
    with pytest.raises(ValueError, match="groups has a missing label in row 7"):
        CALLS[call](X, Y, groups=list(zip(site, TABLE.patient, strict=True)))


@may_be_vacuous
@pytest.mark.parametrize(
    ("call", "name", "column"),
    [
        *((call, "groups", "patient") for call in CALLS),
        *((call, "y", "y") for call in CALLS),
        ("metrics", "by", "fold"),
        ("fit", "prior_rows", "fold"),
    ],
)
def test_an_index_in_another_order_is_named(call, name, column):
    shuffled = TABLE.sample(frac=1, random_state=0)
    given = {"y": shuffled.y, name: TABLE[column]}
    with pytest.raises(ValueError, match=f"X and {name} hold the same labels.*to_numpy"):
        CALLS[call](shuffled[[0, 1, 2]], **given)
    CALLS[call](shuffled[[0, 1, 2]], **{name: each.to_numpy() for name, each in given.items()})


def test_weights_and_columns_beside_an_array_must_line_up_too():
    shuffled = TABLE.sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match="indexes of X and sample_weight"):
        CALLS["metrics"](shuffled[[0, 1, 2]], shuffled.y, sample_weight=TABLE.fold, max_weight=1)
    with pytest.raises(ValueError, match="indexes of y and groups"):
        Classifier().fit(shuffled[[0, 1, 2]].to_numpy(), shuffled.y, groups=TABLE.patient)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(np.arange(600), name="id"),
        pd.Index([f"row {row}" for row in range(600)]),
        pd.date_range("2020-01-01", periods=600),
        pd.MultiIndex.from_product([range(200), list("abc")]),
    ],
    ids=["named", "text", "dates", "levels"],
)
def test_labels_that_no_reset_gives_must_be_in_the_same_places(index):
    table = TABLE.set_axis(index)
    one, other = (table.sample(300, random_state=seed) for seed in (0, 1))
    with pytest.raises(ValueError, match="some of the same labels in other places"):
        holdout_certificate(MODEL, one[[0, 1, 2]], other.y)
    assert holdout_certificate(MODEL, one[[0, 1, 2]], one.y.reset_index(drop=True)).bound < 0.3


def test_an_index_that_was_reset_may_be_split_again():
    part = TABLE.sample(frac=0.8, random_state=0)
    rows, _, y, _ = train_test_split(part[[0, 1, 2]].reset_index(drop=True), part.y, random_state=0)
    assert holdout_certificate(MODEL, rows, y).bound < 0.3


def test_indexes_that_agree_or_are_unrelated_give_no_warning():
    part = TABLE.sample(frac=0.5, random_state=0)
    with warnings.catch_warnings(action="error"):
        Classifier().fit(part[[0, 1, 2]], part.y.reset_index(drop=True), groups=part.patient)


@may_be_vacuous
@pytest.mark.parametrize(("n_groups", "share"), [(30, 1), (4, 1), (60, 0.8)])
def test_a_grouped_fits_rows_are_not_held_out_in_any_order(n_groups, share):
    rows, y = RNG.normal(size=(3000, 5)), RNG.integers(2, size=3000)
    groups, order = np.arange(3000) % n_groups, RNG.permutation(3000)[: int(share * 3000)]
    model = Classifier().fit(rows, y, groups=groups)
    with pytest.raises(UncertifiableError, match="not held out"):
        certify_metrics(model, rows[order], y[order], "accuracy", held_out=True)


@pytest.mark.parametrize("rows", [X.round(6), X.astype(np.float32), X[::-1]])
def test_the_fits_rows_after_rounding_are_not_sent_to_held_out(rows):
    with pytest.raises(
        UncertifiableError, match=r"another order, or after rounding.*held_out=True is wrong"
    ):
        certify_metrics(Classifier().fit(X, Y), rows, Y, "accuracy")


@pytest.mark.parametrize("container", [np.asarray, lambda values: pd.DataFrame(values, copy=False)])
def test_the_same_values_in_another_memory_layout_are_the_fits_rows(container):
    wide = np.hstack([X, RNG.normal(size=(600, 40))])
    layouts = container(wide), container(np.asfortranarray(wide))
    for fitted, given in layouts, layouts[::-1]:
        model = make_pipeline(Normalizer(), Classifier(split_prior=True)).fit(fitted, Y)
        assert certify_metrics(model, given, Y, "recall") == certify_metrics(
            model, fitted, Y, "recall"
        )


def test_a_column_that_the_pipeline_drops_may_change_its_type():
    frame = pd.DataFrame(X, columns=list("abc")).assign(id=np.arange(600), site=np.arange(600) % 7)
    steps = make_column_transformer((Normalizer(), list("abc")), (OneHotEncoder(), ["site"]))
    model, again = (
        make_pipeline(steps, Classifier()).fit(frame, Y),
        frame.astype({"id": str}),
    )
    assert certify_metrics(model, again, Y, "recall") == certify_metrics(model, frame, Y, "recall")
    other = Y ^ (np.arange(600) == np.argmin(model[-1].certified_rows_))
    for rows, y in (again.assign(a=-frame.a), Y), (again, other):
        with pytest.raises(UncertifiableError, match="not the 600 rows"):
            certify_metrics(model, rows, y, "recall")


@pytest.mark.parametrize(
    "call", [holdout_certificate, lambda *given: certify_metrics(*given, "accuracy", held_out=True)]
)
def test_labels_in_another_form_are_an_error(call):
    for change in (lambda labels: labels.astype(str)), (lambda labels: 0.3 + 0.4 * labels):
        model = Says(lambda X, change=change: change(MODEL.predict(X)), classes_=MODEL.classes_)
        with pytest.raises(ValueError, match=r"predicts labels such as .* none of its classes"):
            call(model, X, Y)
    with pytest.raises(ValueError, match=r"y has labels such as 'False', but the model's classes"):
        call(MODEL, X, Y.astype(str))


DAYS = pd.Series(pd.to_timedelta([30, 90] * 300, unit="D"))
DATES = pd.Series(pd.to_datetime(["2020-01-01", "2021-06-01"] * 300))


@pytest.mark.parametrize(
    "by",
    [
        *(
            column.dt.as_unit(unit).astype(kind)
            for column in (DAYS, DATES)
            for unit in ("s", "ns")
            for kind in ("category", object)
        ),
        DATES.dt.tz_localize("UTC").astype("category"),
        DATES.dt.to_period("M").astype("category"),
        pd.cut(pd.Series([1, 9] * 300), 2),
        DAYS.dt.as_unit("ns").to_numpy(),
        pl.Series([timedelta(30), timedelta(90)] * 300),
    ],
    ids=lambda by: str(by.dtype),
)
def test_each_subgroup_is_there_once_and_is_found_by_its_value(by):
    found = certify_metrics(MODEL, X, Y, "accuracy", held_out=True, by=by)
    assert len(found.subgroups) == 2
    for value in by[0], np.asarray(by)[0], found.subgroups[0]:
        assert found.estimate("accuracy", value) == pytest.approx(MODEL.score(X[::2], Y[::2]))


def test_any_object_with_predict_gets_a_bound_or_is_told_what_to_add():
    with pytest.raises(ValueError, match=r"classes_ attribute.*_estimator_type"):
        holdout_certificate(Says(MODEL.predict), X, Y)
    plain = Says(MODEL.predict, classes_=[False, True])
    assert holdout_certificate(plain, X, Y).bound == holdout_certificate(MODEL, X, Y).bound
    echo = Says(lambda X: X[:, 0], _estimator_type="regressor")
    assert holdout_certificate(echo, X, X[:, 0] + 0.1, loss_cap=1).bound < 0.11


def test_an_outlier_detector_is_a_classifier_of_plus_and_minus_one():
    forest, y = (
        IsolationForest(n_estimators=5, random_state=0).fit(-X),
        np.where(abs(X).max(1) > 2, -1, 1),
    )
    assert holdout_certificate(forest, X, y).empirical_risk == pytest.approx(
        np.mean(forest.predict(X) != y)
    )
    with pytest.raises(ValueError, match=r"classes are \[-1, 1\]"):
        holdout_certificate(forest, X, (y < 0).astype(int))


def test_a_certificate_saved_with_sorted_keys_is_equal():
    model = Regressor(split_prior=True).fit(X, X[:, 0] + Y)
    for certificate in model.certificate_, certify_metrics(model, X, X[:, 0] + Y, ["mae", "r2"]):
        text = json.dumps(json.loads(certificate.to_json()), sort_keys=True)
        loaded = type(certificate).from_json(text)
        assert (loaded, hash(loaded)) == (certificate, hash(certificate))


def test_thresholds_of_another_librarys_model_on_held_out_rows():
    curve = ThresholdDisplay.from_estimator(MODEL, X, Y, held_out=True)
    called = MODEL.predict_proba(X)[:, 1] >= curve.thresholds[:, None]
    np.testing.assert_allclose(curve.recall_estimate, called[:, Y].mean(axis=1))
    assert (curve.recall <= curve.recall_estimate).all()
    assert np.max(curve.recall_estimate - curve.recall) < 0.2


def test_a_certified_pipeline_refuses_callbacks():
    with pytest.raises(AttributeError, match="takes no callbacks"):
        make_certified_pipeline(PCA(), Classifier()).set_callbacks()


@pytest.mark.parametrize("random_state", [None, np.random.RandomState(1), np.random.default_rng(1)])
@pytest.mark.parametrize("steps", [(), (PCA(),)])
def test_the_recorded_seed_repeats_the_fit(random_state, steps):
    def fit(random_state):
        model = Classifier(split_prior=True, random_state=random_state)
        return (make_certified_pipeline(*steps, model) if steps else model).fit(X, Y)

    first = fit(random_state)
    again = fit(json.loads(first.certificate_.to_json())["seed"])
    assert np.array_equal(first.certified_rows_, again.certified_rows_)
