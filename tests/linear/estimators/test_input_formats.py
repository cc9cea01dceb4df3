"""Containers, dtypes and labels, and input that must be refused."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from synthetic import (
    Classifier,
    Regressor,
    assert_same_fit,
    both,
    make,
    may_be_vacuous,
    outputs,
    target,
)

from skpacbayes._rows import passes


@pytest.mark.parametrize(
    "convert",
    [
        lambda y: np.array(["no", "yes"])[y],
        lambda y: y.astype(bool),
        lambda y: pd.Categorical.from_codes(y, ["no", "yes"]),
        lambda y: pd.Series(y, dtype="Int64"),
        lambda y: pd.Series(y, dtype="boolean"),
        lambda y: pd.Series(y, dtype=object),
        lambda y: pd.Series(np.array(["no", "yes"])[y], dtype="string"),
        lambda y: pl.Series(np.array(["no", "yes"])[y]),
        lambda y: pl.Series(np.array(["no", "yes"])[y], dtype=pl.Categorical),
    ],
)
def test_labels_come_back_as_given(convert):
    X, y = make(Classifier)
    expected = list(convert(Classifier().fit(X, y).predict(X)))
    predicted = Classifier().fit(X, convert(y)).predict(X).tolist()
    assert predicted == expected
    assert type(predicted[0]) is type(np.asarray(expected).tolist()[0])


@both
@pytest.mark.parametrize(
    "frame", [pd.DataFrame, lambda columns: pd.DataFrame(columns).convert_dtypes(), pl.DataFrame]
)
def test_frames(kind, frame):
    X, y = make(kind, d=3)
    columns = {"a": X[:, 0], "b": np.round(10 * X[:, 1]).astype(int), "c": X[:, 2] > 0}
    plain = np.column_stack(list(columns.values()))
    model = kind().fit(frame(columns), y)
    assert_same_fit(model, frame(columns), kind().fit(plain, y), plain)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame(dict(reversed(columns.items()))))


@both
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.int64])
def test_narrow_dtypes_are_computed_in_float64(kind, dtype):
    X, y = make(kind)
    X, y = (20 * X).astype(dtype), (y if kind is Classifier else 10 * y).astype(dtype)
    model, wide = kind().fit(X, y), kind().fit(X.astype(float), y.astype(float))
    assert_same_fit(model, X, wide, X.astype(float), tol=1e-12)
    assert outputs(model, X).dtype == np.float64


@pytest.mark.parametrize(("kind", "n_classes"), [(Regressor, 2), (Classifier, 2), (Classifier, 3)])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"covariance": "diag"},
        {"split_prior": True},
        {"fit_intercept": False},
        {"standardize": False},
    ],
    ids=str,
)
def test_sparse_input_gives_the_dense_result(kind, n_classes, params):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 8)) * (rng.random((400, 8)) < np.linspace(0.03, 1, 8))
    X[:, 2] = X[:, 2] != 0
    y = target(kind, X, rng, n_classes=n_classes)
    if not params:
        X[:, -1] += 1e7
    dense = kind(**params).fit(X, y)
    for container in (sparse.csr_matrix, sparse.csc_array):
        assert_same_fit(kind(**params).fit(container(X), y), container(X), dense, X, tol=1e-4)


@may_be_vacuous
@both
@pytest.mark.parametrize("split_prior", [False, True])
def test_wide_sparse_input_is_never_densified(kind, split_prior):
    rng = np.random.default_rng(0)
    n, d = 3000, 20_000
    columns = np.column_stack([rng.integers(10, size=n), rng.integers(10, d, size=(n, 4))]).ravel()
    X = sparse.csr_array((np.ones(5 * n), (np.repeat(np.arange(n), 5), columns)), shape=(n, d))
    y = columns[::5] % 2
    tracemalloc.start()
    model = kind(split_prior=split_prior).fit(X[:2500], y[:2500])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2500 * d * 8 / 3
    assert model.score(X[2500:], y[2500:]) > 0.95


@both
def test_streaming_a_read_only_memmap_gives_the_same_fit(kind, tmp_path, monkeypatch):
    X, y = make(kind, n=1000)
    whole = kind().fit(X, y)
    np.save(tmp_path / "X.npy", X)
    monkeypatch.setattr(passes, "COPY_ENTRIES", 100)
    monkeypatch.setattr(passes, "_CACHE_ENTRIES", 100)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_same_fit(kind().fit(mapped, y), mapped, whole, X)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_tied_rows_get_one_prediction_however_they_come(n_classes):
    rng = np.random.default_rng(0)
    X = 0.1 * rng.integers(2, size=(400, 12))
    votes = X.reshape(400, n_classes, -1).sum(axis=2)
    y = (votes + 0.01 * rng.normal(size=votes.shape)).argmax(axis=1)
    model = Classifier(standardize=False, fit_intercept=False, objective="bound").fit(X, y)
    probabilities = np.sort(model.predict_proba(X))
    assert np.mean(probabilities[:, -1] == probabilities[:, -2]) > 0.05
    batch = model.predict(X)
    np.testing.assert_array_equal(batch, model.predict(sparse.csr_array(X)))
    np.testing.assert_array_equal(batch, model.predict(np.asfortranarray(X)))
    np.testing.assert_array_equal(batch, [model.predict(row[None])[0] for row in X])
    assert model.certificate_.empirical_risk == np.mean(batch != y)


@both
@pytest.mark.parametrize(
    ("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")]
)
@pytest.mark.parametrize("container", [np.asarray, np.float32, sparse.csr_array, pd.DataFrame])
def test_values_that_are_not_finite_are_located(kind, value, word, container):
    X, y = make(kind, n=100)
    model = kind().fit(X, y)
    X[17, 3] = value
    for call in (lambda: model.predict(container(X)), lambda: model.fit(container(X), y)):
        with pytest.raises(ValueError, match=f"{word}.* row 17, column 3"):
            call()


@both
@pytest.mark.parametrize("dtype", ["Float64", object])
def test_pandas_missing_values_are_located(kind, dtype):
    X, y = make(kind, n=100)
    frame, series = pd.DataFrame(X, dtype=dtype), pd.Series(y, dtype=dtype)
    frame.iloc[17, 3] = series.iloc[17] = pd.NA
    for arguments in ((frame, y), (X, series)):
        with pytest.raises(ValueError, match="row 17"):
            kind().fit(*arguments)


@both
def test_failed_refit_leaves_nothing_behind(kind):
    X, y = make(kind)
    model = kind().fit(X, y)
    with pytest.raises(ValueError, match="row 0"):
        model.fit(X, np.append(np.nan, y[1:]))
    assert vars(model) == vars(kind())
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_target_outside_the_range_is_located():
    X, y = make(Regressor)
    y[41] = 99
    with pytest.raises(ValueError, match=r"row 41 is 99, outside target_range"):
        Regressor(target_range=(-20, 20)).fit(X, y)


@both
def test_full_covariance_is_refused_on_very_wide_data(kind):
    X = sparse.eye_array(10, 50_000, format="csr")
    with pytest.raises(ValueError, match=r'limit is 50,000,000.*"diag"'):
        kind(covariance="full").fit(X, np.arange(10) % 2)


@both
def test_numbers_beyond_float64_are_refused(kind):
    X, y = make(kind)
    X[-1] = 1e300
    with pytest.raises(ValueError, match="orders of magnitude"):
        kind().fit(X, y, prior_rows=np.arange(300) < 30)
