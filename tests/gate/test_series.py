"""A dated series is withheld, unless its periods are named. Dates alone are no evidence."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import all_estimators
from synthetic import Classifier, Regressor, make, may_be_vacuous

from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    UncertifiableError,
    certify,
    certify_metrics,
    holdout_certificate,
    make_certified_pipeline,
)

pytestmark = may_be_vacuous
RNG = np.random.default_rng(0)
DAYS = pd.date_range("2020-01-01", periods=400)
WALK = np.cumsum(RNG.normal(size=401))
X, y = pd.DataFrame({"last": WALK[:-1]}), WALK[1:]
PICK = make_column_transformer((StandardScaler(), ["last"]))
DATED = {
    "index": X.set_index(DAYS),
    "periods": X.set_index(DAYS.to_period("D")),
    "zoned index": X.set_index(DAYS.tz_localize("UTC")),
    "index of text": X.set_index(DAYS.strftime("%Y-%m-%d")),
    "two levels": X.set_index([np.zeros(400), DAYS]),
    "column": X.assign(day=DAYS),
    "latest first": X.assign(day=DAYS[::-1]),
    "date objects": X.assign(day=DAYS.date),
    "text": X.assign(day=DAYS.strftime("%Y-%m-%d %H:%M")),
    "day first": X.assign(day=DAYS.strftime("%d/%m/%Y")),
    "month first": X.assign(day=DAYS.strftime("%m/%d/%Y")),
    "one run for each shop": X.assign(day=np.tile(DAYS[:100], 4)),
    "short years": X.assign(day=DAYS.strftime("%m/%d/%y")),
    "months by name": X.assign(day=DAYS.strftime("%b %d, %Y")),
    "quarters": X.assign(day=pd.period_range("1900", periods=400, freq="Q")),
    "gaps": X.assign(day=pd.Series(DAYS.strftime("%Y-%m-%d")).where(np.arange(400) % 8 > 0)),
    "a few years for each shop": X.assign(day=np.tile(DAYS[:4], 100)),
    "polars": pl.from_pandas(X.assign(day=DAYS)),
    "polars dates": pl.from_pandas(X.assign(day=DAYS)).cast({"day": pl.Date}),
}


def assert_withheld(model):
    with pytest.raises(UncertifiableError, match=r"series in time.*prior_rows=.*groups=periods"):
        certify(model)


@pytest.mark.parametrize("name", DATED)
def test_a_series_is_withheld(name):
    assert_withheld(CertifiedRegressor(make_pipeline(PICK, Ridge())).fit(DATED[name], y))
    # The estimator itself never sees the dates here.
    assert_withheld(make_pipeline(PICK, Regressor()).fit(DATED[name], y)[-1])


def test_wherever_the_rows_come_in():
    frame, order = DATED["index"], RNG.permutation(400)
    assert_withheld(Regressor().fit(X.to_numpy(), pd.Series(y, DAYS)))
    assert_withheld(Regressor().fit(frame.iloc[order], y[order]))
    assert_withheld(make_pipeline(PICK, Regressor()).fit(DATED["column"].iloc[order], y[order]))
    assert_withheld(Classifier().fit(frame, y > np.median(y)))
    assert_withheld(make_certified_pipeline(StandardScaler(), Regressor()).fit(frame, y))
    assert_withheld(Regressor().fit(frame, y, prior_rows=np.arange(400) < 200))
    lazy = dd.from_pandas(frame.assign(y=y), npartitions=2)
    assert_withheld(Regressor().fit(lazy[["last"]], lazy["y"]))
    with pytest.raises(UncertifiableError, match="series in time"):
        holdout_certificate(Ridge().fit(frame[:200], y[:200]), frame[200:], y[200:])


def test_a_series_that_shows_only_across_chunks():
    level = np.repeat(np.cumsum(RNG.normal(size=12)), 30) + RNG.normal(size=360) / 10
    frame = pd.DataFrame({"x": RNG.normal(size=360), "y": level}, np.repeat(DAYS[:12], 30))
    daily = dd.from_pandas(frame, chunksize=30)
    assert_withheld(Regressor(split_prior=True).fit(daily[["x"]], daily["y"]))
    assert Regressor(split_prior=True).fit(daily[["x"]], daily["x"] * 2).generalisation_bound_


def test_a_panel_that_is_sorted_by_date():
    walks = np.cumsum(RNG.normal(size=(81, 5)), axis=0) + np.array([0, 40, 10, 30, 20])
    frame = pd.DataFrame({"last": walks[:-1].ravel()}, np.repeat(DAYS[:80], 5))
    assert_withheld(Regressor().fit(frame, walks[1:].ravel()))


def test_the_out_of_time_route_says_what_it_assumes():
    weeks = np.arange(400) // 7
    model = CertifiedRegressor(Ridge()).fit(DATED["index"], y, prior_rows=weeks < 30, groups=weeks)
    assert "Later periods are taken to be like" in " ".join(model.certificate_.summary().split())


def test_dates_alone_and_sorting_alone_are_no_evidence():
    for model in Classifier(), Regressor():
        rows, target = make(type(model), 400, 3)
        expected = clone(model).fit(rows, target).generalisation_bound_
        assert model.fit(pd.DataFrame(rows, DAYS), target).generalisation_bound_ == expected
    assert Regressor().fit(X, y).certificate_.verify()
    rows, labels = make(Classifier, 400, 3)
    born = pd.DataFrame({"last": rows[:, 0], "odd": ["2020-01-01", *[[1]] * 399]})
    born["day"] = DAYS[(rows[:, 0] + rows[:, 1]).argsort().argsort() // 40]
    order = labels.argsort()  # a date of birth tells of the target, in a table sorted by that
    model = make_pipeline(PICK, Classifier()).fit(born.iloc[order], labels[order])
    assert model[-1].certificate_.verify()


@pytest.mark.parametrize("last", [LogisticRegression(), DecisionTreeClassifier(random_state=0)])
@pytest.mark.parametrize(
    "function", [lambda X: X - X.mean(axis=0), lambda X: X.argsort(0).argsort(0) / len(X)]
)
def test_a_step_that_mixes_its_rows_is_withheld(function, last):
    rows, labels = make(Classifier, 300, 3)
    pipeline = make_pipeline(FunctionTransformer(function), clone(last))
    with pytest.raises(UncertifiableError, match="which other rows"):
        _ = CertifiedClassifier(pipeline).fit(rows, labels).generalisation_bound_
    with pytest.raises(UncertifiableError, match="which other rows"):
        holdout_certificate(pipeline.fit(rows[:150], labels[:150]), rows[150:], labels[150:])
    with pytest.raises(UncertifiableError, match="which other rows"):
        holdout_certificate(pipeline, da.from_array(rows[150:]), labels[150:])
    plain, given = clone(last).fit(rows[:150], labels[:150]), (rows[150:], labels[150:])
    with pytest.raises(UncertifiableError, match=r"against .* which other rows"):
        certify_metrics(plain, *given, "accuracy_gain", against=pipeline, held_out=True)


def test_a_mean_over_the_rows_of_each_site_is_withheld():
    rng = np.random.default_rng(0)
    site, effects = rng.integers(150, size=3000), rng.normal(size=150)
    frame = pd.DataFrame({"site": site, "x": effects[site] + 3 * rng.normal(size=3000)})
    step = FunctionTransformer(lambda rows: rows.groupby("site").transform("mean"))
    model = CertifiedClassifier(make_pipeline(step, LogisticRegression()))
    with pytest.raises(UncertifiableError, match="which other rows"):
        _ = model.fit(frame, effects[site] > 0).generalisation_bound_


@pytest.mark.parametrize("centres", [False, True])
def test_random_answers_neither_show_nor_hide_that_rows_are_mixed(centres):
    (rows, labels), rng = make(Classifier, 300, 3), np.random.default_rng(0)
    step = FunctionTransformer(lambda X: X - centres * X.mean(0) + rng.normal(0, 0.01, X.shape))
    model = CertifiedClassifier(make_pipeline(step, LogisticRegression())).fit(rows, labels)
    assert hasattr(model, "generalisation_bound_") != centres


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_models_that_are_not_tried_go_row_by_row():
    rows, labels = make(Classifier, 80, 3)
    rows, n_compared = np.abs(rows), 0
    methods = "transform", "decision_function", "predict_proba", "predict"
    for name, kind in all_estimators():
        if kind.__module__.startswith("sklearn.decomposition"):
            continue
        try:
            model = kind().fit(rows, labels)
            method = next(getattr(model, each) for each in methods if hasattr(model, each))
            together, apart = (method(1.1 * rows[:size]) for size in (80, 8))
        except Exception:  # it needs arguments or other input, or it answers for no new row
            continue
        assert abs(1.0 * together[:8] - apart).sum() < 1e-5, name
        n_compared += 1
    assert n_compared > 100
