"""A fit on Dask is the fit in memory, whatever the chunks."""

import pickle
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from chunked import GROUPS, OTHER, TARGETS, N, Wire, X, chunked, unknown
from scipy import sparse
from sklearn.base import clone
from synthetic import may_be_vacuous

from skpacbayes import PACBayesLinearRegressor as Regressor
from skpacbayes import PACBayesLogisticClassifier as Classifier
from skpacbayes._rows import columns
from skpacbayes._rows.dask import table as dask_table
from skpacbayes._storage import masks as certified_rows

Y = TARGETS["two"]
FRAME = pd.DataFrame(X, columns=list("abcd"))


@pytest.fixture(autouse=True)
def scheduler(monkeypatch):
    monkeypatch.setattr(columns, "LOT_ROWS", 600)
    with dask.config.set(scheduler=Wire()):
        yield


def assert_same(model, local):
    np.testing.assert_array_equal(model.certified_rows_, local.certified_rows_)
    assert model.generalisation_bound_ == pytest.approx(local.generalisation_bound_, rel=1e-4)
    np.testing.assert_allclose(model.coef_, local.coef_, rtol=1e-4, atol=1e-7)
    assert model._record_.sketch == local._record_.sketch
    assert model._record_.groups_digest == local._record_.groups_digest
    assert model.certificate_.n_samples == local.certificate_.n_samples
    assert model.certificate_.constant_risk == pytest.approx(local.certificate_.constant_risk)
    model.certificate_.verify(model)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "target", "groups"),
    [
        (Classifier(), "two", None),
        (Classifier(split_prior=True, class_weight="balanced"), "three", GROUPS),
        (Classifier(objective="bound"), "two", GROUPS),
        (Classifier(predictor="mean", standardize=False), "three", None),
        (Regressor(), "real", GROUPS),
        (Regressor(split_prior=True), "real", None),
        (Regressor(split_prior=True, loss="squared_error", target_range=(-9, 9)), "real", GROUPS),
    ],
    ids=lambda value: repr(value) if hasattr(value, "fit") else "",
)
@may_be_vacuous
def test_chunks_change_nothing(model, target, groups):
    y, on_dask = TARGETS[target], None if groups is None else chunked(groups, 500)
    fitted = clone(model).fit(chunked(X, columns=3), chunked(y, OTHER), groups=on_dask)
    assert_same(fitted, clone(model).fit(X, y, groups=groups))


def test_large_samples_stay_on_the_workers(monkeypatch):
    for name in ("SAMPLE_ENTRIES", "_FETCHED_ENTRIES"):
        monkeypatch.setattr(dask_table, name, 100)
    y = TARGETS["real"]
    fitted = Regressor().fit(chunked(X), y, groups=GROUPS)
    assert_same(fitted, Regressor().fit(X, y, groups=GROUPS))


def test_frames_keep_their_names_and_labels():
    labels, names = np.array(["no", "yes"])[Y], [f"site {each}" for each in GROUPS]
    whole = FRAME.assign(label=labels, site=names, row=range(N))
    frame = dd.from_pandas(whole, npartitions=4)
    frame, whole = (each[~each["row"].between(375, 800)] for each in (frame, whole))
    fits = [
        Classifier().fit(each[list("abcd")], each["label"], groups=each["site"])
        for each in (frame, whole)
    ]
    assert_same(*fits)
    assert fits[0].feature_names_in_.tolist() == list("abcd")
    assert fits[0].classes_.tolist() == ["no", "yes"]


def test_unknown_lengths_and_a_given_fold():
    fold, model = np.arange(N) % 3 == 0, Classifier(split_prior=True)
    fitted = clone(model).fit(unknown(X.astype("f4")), unknown(Y), prior_rows=fold)
    assert_same(fitted, clone(model).fit(X.astype("f4"), Y, prior_rows=fold))


def test_sparse_chunks():
    values = X * (np.abs(X) > 0.5)
    fitted = Classifier().fit(chunked(values, OTHER, 2).map_blocks(sparse.csr_matrix), Y.tolist())
    assert_same(fitted, Classifier().fit(sparse.csr_matrix(values), Y))


def test_threads_need_no_set_up_and_report_their_passes(capsys):
    with dask.config.set(scheduler=None):
        fitted = Classifier(verbose=1).fit(chunked(X), Y)
    assert "pass 3 over the chunks of X" in capsys.readouterr().out
    assert_same(fitted, Classifier().fit(X, Y))


@pytest.mark.slow
def test_the_model_keeps_the_deal_and_opens_without_dask(tmp_path):
    fitted = Classifier().fit(chunked(X), Y)
    assert isinstance(fitted._record_.certified_rows, dict)
    (tmp_path / "model").write_bytes(pickle.dumps(fitted))
    program = (
        "import pickle, sys; sys.modules['dask'] = None\n"
        "model = pickle.load(open(sys.argv[1], 'rb'))\n"
        "print(model.certified_rows_.sum(), model.predict([[9, 50, 1, 0]])[0])"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, tmp_path / "model"], capture_output=True, text=True
    )
    assert done.stdout.split() == [str(fitted.certificate_.n_samples), "1"], done.stderr
    fitted._record_.certified_rows["uniform deal"]["seed"] += 1
    with pytest.raises(AttributeError, match="shuffles differently"):
        _ = fitted.certified_rows_


@pytest.mark.parametrize(
    ("given", "match"),
    [({"groups": GROUPS}, "from the groups"), ({"prior_rows": np.arange(N) < 99}, "outside prior")],
)
def test_no_large_mask_is_kept(monkeypatch, given, match):
    monkeypatch.setattr(certified_rows, "MOST_BITS", N - 1)
    fitted = Classifier().fit(chunked(X, 800), Y, **given)
    with pytest.raises(AttributeError, match=match):
        _ = fitted.certified_rows_


def spoilt(values, value, row=1234):
    values = values.astype(type(value) if isinstance(value, float) else object)
    values[(row, 2)[: values.ndim]] = values[(1400, 1)[: values.ndim]] = value
    return values


@pytest.mark.parametrize(
    ("model", "features", "y", "given"),
    [
        (Classifier(), spoilt(X, np.nan), Y, {}),
        (Classifier(), spoilt(X, "text"), Y, {}),
        (Classifier(), X, spoilt(Y, None), {}),
        (Classifier(), X, np.zeros(N, int), {}),
        (Classifier(), X, TARGETS["real"], {}),
        (Regressor(), X, spoilt(Y, np.inf), {}),
        (Regressor(target_range=(0, 1)), X, spoilt(Y, 2.0), {}),
        (Regressor(), X, Y, {"groups": spoilt(GROUPS, np.nan)}),
        (Regressor(), X, Y, {"groups": np.zeros(N)}),
        (Regressor(), X, Y, {"groups": GROUPS, "prior_rows": np.arange(N) > 1000}),
        (Regressor(), X, Y, {"prior_rows": np.ones(N, bool)}),
        (Regressor(), X, Y, {"prior_rows": np.zeros(N, bool)}),
    ],
    ids=lambda value: "",
)
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_bad_values_get_the_message_that_they_get_in_memory(model, features, y, given):
    with pytest.raises(ValueError) as local:
        clone(model).fit(features, y, **given)
    with pytest.raises(ValueError) as remote:
        model.fit(chunked(features), chunked(y, OTHER), **given)
    assert str(remote.value) == str(local.value)
    assert not hasattr(model, "n_features_in_")


def test_a_frame_names_its_bad_column():
    frame = dd.from_pandas(pd.DataFrame(spoilt(X, np.nan), columns=list("abcd")), npartitions=3)
    with pytest.raises(ValueError, match="row 1234, column 'c'"):
        Classifier().fit(frame, Y)


@pytest.mark.parametrize(
    ("model", "features", "y", "match"),
    [
        (Classifier(bound="sbc"), chunked(X), Y, "would gather"),
        (Classifier(), chunked(X), Y[1:], "1500 and 1499"),
        (Classifier(), chunked(X), chunked(Y)[chunked(Y) > 0], "inconsistent numbers"),
        (Classifier(), chunked(X[:, 0]), Y, "two dimensions"),
        (Classifier(), chunked(X)[:0], Y[:0], "no rows"),
        (Classifier(), chunked(X), None, "requires y"),
        (Classifier(), chunked(X), [0] * 701 + ["a"] * 799, "mixes labels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(model, features, y, match):
    with pytest.raises(ValueError, match=match):
        model.fit(features, y)


def test_rows_that_move_between_passes_are_refused():
    moving = chunked(X).map_blocks(lambda rows: np.random.default_rng().permutation(rows))
    with pytest.raises(ValueError, match="came out differently"):
        Classifier().fit(moving, Y)


def test_predictions_are_lazy_and_belong_to_the_fit_that_made_them():
    y, wire = np.array(list("abc"))[TARGETS["three"]], Wire()
    model = Classifier().fit(X, y)
    methods = ("predict", "predict_proba", "predict_log_proba", "decision_function")
    expected = [getattr(model, name)(X) for name in methods]
    with dask.config.set(scheduler=wire):
        lazy = [getattr(model, name)(chunked(X, columns=3)) for name in methods]
    assert not wire.sizes
    model.fit(X, Y)
    for found, values in zip(lazy, expected, strict=True):
        assert (found.shape, found.dtype) == (values.shape, values.dtype)
        assert found.compute() == pytest.approx(values)


def test_predictions_follow_a_frame():
    model = Regressor(target_range=(-9, 9)).fit(FRAME, TARGETS["real"])
    frame = dd.from_pandas(FRAME, npartitions=3)
    mean, std = model.predict(frame, return_std=True)
    assert isinstance(std, da.Array)
    np.testing.assert_allclose(dask.compute(mean, std), model.predict(FRAME, return_std=True))
    assert frame.assign(mean=mean)["mean"].compute().to_numpy() == pytest.approx(mean.compute())
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("dcba")])
    with pytest.raises(ValueError, match="row 234 of chunk 2, column 'c'"):
        model.predict(frame.mask(frame == X[1234, 2])).compute()


@pytest.mark.parametrize(("model", "target"), [(Classifier(), "three"), (Regressor(), "real")])
def test_scores(model, target):
    y, weight = TARGETS[target] + 10**6, np.arange(N) % 5
    model.fit(X, y)
    assert model.score(unknown(X), chunked(y, OTHER)) == pytest.approx(model.score(X, y))
    assert model.score(chunked(X), y, weight) == pytest.approx(model.score(X, y, weight))
