"""Input that is easily misread, or refused for the wrong reason."""

import pickle
from datetime import date, timedelta
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler
from synthetic import Classifier, Regressor, both, make, may_be_vacuous

from skpacbayes import Certificate, certify, holdout_certificate, make_certified_pipeline
from skpacbayes._rows.reading.target import check_class_count

pytestmark = may_be_vacuous

N = 60
DAYS = np.datetime64("2020-01-01", "us") + np.arange(N).astype("m8[D]")
WORDS = np.array(["no", "yes"])[np.arange(N) % 2]


def arrow():
    return pytest.importorskip("pyarrow")


@cache
def fitted(kind):
    X, y = make(kind, n=N, d=1)
    return kind().fit(X, y), X, y


def with_gap(values, mark):
    return [mark if row == 17 else value for row, value in enumerate(values)]


@pytest.mark.parametrize(
    ("labels", "key"),
    [
        (["0", "1"], "1"),
        (["0", "1"], 1),
        (["01", "1"], "1"),
        (["1.5", "2.5"], "2.5"),
        ([False, True], True),
        ([-1.0, 2.0], 2.0),
        ([b"0", b"1"], b"1"),
        ([date(2020, 1, 1), date(2020, 1, 2)], date(2020, 1, 2)),
        (DAYS[:2], date(2020, 1, 2)),
        (DAYS[:2].astype("M8[ns]"), pd.Timestamp("2020-01-02")),
        (DAYS[:2].astype("M8[D]"), DAYS[1]),
        (DAYS[:2] - DAYS[0], timedelta(days=1)),
    ],
    ids=str,
)
def test_class_weight_follows_the_labels(labels, key):
    X, y = make(Classifier, n=N, noise=2)
    expected = Classifier(class_weight={0: 1, 1: 20}).fit(X, y)
    model = Classifier(class_weight={key: 20}).fit(X, np.array(labels)[y])
    np.testing.assert_array_equal(model.predict_proba(X), expected.predict_proba(X))
    np.testing.assert_array_equal(model.predict(X), np.array(labels)[expected.predict(X)])
    assert Certificate.from_json(model.certificate_.to_json()).verify(model)


def test_a_stray_key_is_refused_unless_every_class_is_named():
    X, _ = make(Classifier, n=N)
    with pytest.raises(ValueError, match=r"key 'Yes'.* labels are 'no', 'yes'"):
        Classifier(class_weight={"Yes": 2}).fit(X, WORDS)
    named, spare = (
        Classifier(class_weight={"no": 1, "yes": 9, **more}).fit(X, WORDS)
        for more in ({}, {"maybe": 3})
    )
    np.testing.assert_array_equal(named.intercept_, spare.intercept_)


@both
@pytest.mark.parametrize(
    ("frame", "column", "content"),
    [
        (pd.DataFrame, DAYS, "dates"),
        (pd.DataFrame, pd.DatetimeIndex(DAYS, tz="UTC"), "dates"),
        (pd.DataFrame, [date(2020, 1, 1)] * N, "dates"),
        (pd.DataFrame, DAYS - DAYS[0], "durations"),
        (pd.DataFrame, pd.period_range("2020", periods=N), "periods"),
        (pd.DataFrame, WORDS, "text"),
        (pd.DataFrame, with_gap(range(N), "?"), r"text, such as '\?' in row 17"),
        (pd.DataFrame, pd.Categorical(WORDS), "categories"),
        (pd.DataFrame, pd.cut(np.arange(N), 3), "categories"),
        (pl.DataFrame, WORDS, "text"),
        (pl.DataFrame, pl.Series(WORDS, dtype=pl.Categorical), "categories"),
        (lambda columns: arrow().table(columns), WORDS, "text"),
        (lambda columns: arrow().table(columns), pd.Series(WORDS, dtype="category"), "categories"),
    ],
)
def test_a_column_that_is_not_numbers_is_named(kind, frame, column, content):
    X, y = make(kind, n=N, d=2)
    model, bad = (
        kind().fit(frame({"a": X[:, 0], "b": X[:, 1]}), y),
        frame({"a": X[:, 0], "b": column}),
    )
    for call in (
        model.predict,
        lambda X: holdout_certificate(model, X, y),
        lambda X: clone(model).fit(X, y),
    ):
        with pytest.raises(ValueError, match=f"Column 'b' of X holds {content}.* Convert it"):
            call(bad)


@pytest.mark.parametrize(
    "X",
    [
        DAYS[:, None],
        pd.DataFrame({"text": np.arange(N).astype(str)}),
        pd.DataFrame({"code": pd.Categorical(range(N)), "one": np.ones(N)}),
        np.ma.masked_array(np.arange(N)[:, None], False),
    ],
)
def test_what_converts_to_numbers_is_fitted(X):
    np.testing.assert_allclose(Regressor().fit(X, range(N)).predict(X), range(N), atol=0.5)


@pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame, lambda columns: arrow().table(columns)]
)
@pytest.mark.parametrize("others", [{}, {"one": np.ones(N)}])
def test_dates_in_a_frame_are_refused_even_if_they_convert(frame, others):
    """They would convert in their own unit, and the next frame's may be another."""
    with pytest.raises(ValueError, match="Column 'day' of X holds dates"):
        Regressor().fit(frame({"day": DAYS, **others}), range(N))


@both
@pytest.mark.parametrize(
    "build",
    [
        lambda: np.array(with_gap(DAYS, np.datetime64("NaT", "D")))[:, None],
        lambda: pd.to_timedelta(with_gap(DAYS - DAYS[0], pd.NaT)).to_numpy()[:, None],
        lambda: pd.DataFrame(with_gap(DAYS, pd.NaT)),
        lambda: pd.DataFrame(pd.DatetimeIndex(with_gap(DAYS, pd.NaT), tz="UTC")),
        lambda: np.ma.masked_equal(np.arange(N)[:, None], 17),
        lambda: list(np.ma.masked_equal(np.arange(N)[:, None], 17)),
        *(
            lambda mark=mark: [[value] for value in with_gap(range(N), mark)]
            for mark in (None, pd.NA, pd.NaT, Decimal("NaN"), Decimal("sNaN"))
        ),
        lambda: pl.DataFrame({"a": with_gap(range(N), None)}),
        lambda: pl.DataFrame({"a": with_gap(DAYS.tolist(), None)}),
        lambda: arrow().table({"a": with_gap(DAYS.tolist(), None)}),
        lambda: arrow().table({"a": with_gap([True] * N, None)}),
        lambda: arrow().table({"a": arrow().array(with_gap(range(N), None)).dictionary_encode()}),
    ],
)
@pytest.mark.filterwarnings("ignore:X has feature names")
def test_a_missing_feature_is_located(kind, build):
    model, _, y = fitted(kind)
    for call in (
        model.predict,
        lambda X: holdout_certificate(model, X, y),
        lambda X: clone(model).fit(X, y),
    ):
        with pytest.raises(ValueError, match=r"missing value.* row 17"):
            call(build())


@pytest.mark.parametrize("frame", [pl.DataFrame, lambda columns: arrow().table(columns)])
@pytest.mark.parametrize("other", [np.arange(N), np.ones(N)])
def test_a_missing_date_beside_numbers_is_located(frame, other):
    with pytest.raises(ValueError, match=r"missing value.* row 17, column 'b'"):
        Regressor().fit(frame({"a": other, "b": with_gap(DAYS.tolist(), None)}), range(N))


@both
@pytest.mark.parametrize(
    "build",
    [
        lambda: np.array(with_gap(DAYS, np.datetime64("NaT", "D"))),
        lambda: np.ma.masked_equal(np.arange(N), 17),
        *(
            lambda mark=mark: with_gap(WORDS.tolist(), mark)
            for mark in (None, np.nan, pd.NA, pd.NaT, np.ma.masked)
        ),
        lambda: with_gap(map(Decimal, range(N)), Decimal("NaN")),
        lambda: with_gap(map(Decimal, range(N)), Decimal("sNaN")),
        lambda: pd.Categorical(with_gap(WORDS, None)),
        lambda: pl.Series(with_gap(WORDS.tolist(), None)),
        lambda: pl.Series(with_gap([True] * N, None)),
        lambda: arrow().array(with_gap(WORDS.tolist(), None)).dictionary_encode(),
        lambda: arrow().chunked_array([with_gap(WORDS.tolist(), None)]).dictionary_encode(),
    ],
)
def test_a_missing_target_is_located(kind, build):
    model, X, _ = fitted(kind)
    for call in (lambda y: holdout_certificate(model, X, y), lambda y: clone(model).fit(X, y)):
        with pytest.raises(ValueError, match=r"missing value.* row 17"):
            call(build())


@pytest.mark.parametrize("container", [list, tuple, pd.Series, lambda y: np.array(y, dtype=object)])
@pytest.mark.parametrize(("usual", "odd"), [(1, "a"), ("a", 1.0), ("a", b"a"), (True, "no")])
def test_labels_of_two_types_are_refused(container, usual, odd):
    X, y = make(Classifier, n=N)
    model, mixed = Classifier().fit(X, y), container(with_gap([usual] * N, odd))
    pipeline = make_certified_pipeline(StandardScaler(), Classifier())
    for call in (lambda X, y: holdout_certificate(model, X, y), model.fit, pipeline.fit):
        with pytest.raises(
            ValueError, match=f"{type(usual).__name__} .* {type(odd).__name__} .*17"
        ):
            call(X, mixed)


def test_numbers_of_several_types_are_one_kind_of_label():
    X, y = make(Classifier, n=N)
    labels = pd.Series(with_gap(y.tolist(), 1.0), dtype=object)
    assert Classifier().fit(X, labels).classes_.tolist() == [0, 1]


@pytest.mark.parametrize("dtype", [int, str, object])
def test_identifiers_are_refused_as_labels(dtype):
    X, y = make(Classifier, n=50_000, d=1)
    model = Classifier().fit(X[:N], y[:N])
    for call in (lambda X, y: holdout_certificate(model, X, y), model.fit):
        with pytest.raises(ValueError, match=r"50,000 different labels.* limit is 20,000 classes"):
            call(X, np.arange(50_000).astype(dtype))


def test_many_real_classes_are_not_taken_for_identifiers():
    check_class_count(np.arange(40_000) // 2, 0)
    check_class_count(np.arange(30_000), 30_000)
    with pytest.raises(ValueError, match="limit"):
        check_class_count(np.arange(20_001), 0)


@both
def test_a_generator_is_a_random_state(kind):
    X, y = make(kind)
    model = kind(split_prior=True, random_state=np.random.default_rng(0))
    twin = clone(model).fit(X, y)
    np.testing.assert_array_equal(model.fit(X, y).certified_rows_, twin.certified_rows_)
    stored = pickle.loads(pickle.dumps(model))
    assert certify(stored).bound == model.generalisation_bound_
    text = model.certificate_.to_json()
    assert "<Generator>" in text
    assert Certificate.from_json(text).verify(stored)
    assert (model.fit(X, y).certified_rows_ != twin.certified_rows_).any()

    first, again, other = (model.posterior_.sample(3, np.random.default_rng(s)) for s in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).all()

    pipeline = make_certified_pipeline(StandardScaler(), model).fit(X, y)
    assert certify(pipeline).bound < certify(pipeline).constant_risk
