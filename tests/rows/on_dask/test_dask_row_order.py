"""Columns are matched by position, so rows whose order Dask does not fix are refused."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from chunked import GROUPS, TARGETS, X, chunked
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from synthetic import Classifier

from skpacbayes import certify_metrics, holdout_certificate

NAMES, Y = list("abcd"), TARGETS["two"]
WHOLE = pd.DataFrame(X, columns=NAMES).assign(y=Y, site=GROUPS)
FRAME = dd.from_pandas(WHOLE, npartitions=3)
SITES = dd.from_pandas(pd.DataFrame({"site": np.unique(GROUPS), "size": 1}), npartitions=2)


@pytest.fixture(autouse=True)
def scheduler():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("method", ["disk", "tasks", "p2p"])
@pytest.mark.parametrize(
    "step",
    [
        lambda **how: FRAME.merge(SITES, on="site", **how),
        lambda **how: FRAME.merge(SITES, on="site", broadcast=True, **how),
        lambda **how: FRAME.sort_values("site", **how),
        lambda **how: FRAME.repartition(npartitions=9).shuffle("site", max_branch=2, **how),
    ],
    ids=["merge", "broadcast", "sort", "staged"],
)
def test_a_shuffled_frame_is_refused(step, method):
    frame = step(shuffle_method=method)
    for features in (frame[NAMES], frame[NAMES].values):
        with pytest.raises(ValueError, match="X comes from a step that shuffles"):
            Classifier().fit(features, frame["y"])


def test_every_call_that_matches_columns_refuses_it():
    frame, model = FRAME.shuffle("site"), Classifier().fit(WHOLE[NAMES], Y)
    for call in (
        lambda: model.score(frame[NAMES], Y),
        lambda: holdout_certificate(model, frame[NAMES], Y),
        lambda: certify_metrics(model, frame[NAMES], Y, "accuracy", held_out=True),
        lambda: Classifier().fit(FRAME[NAMES], frame["y"]),
        lambda: Classifier().fit(FRAME[NAMES], Y, groups=frame["site"]),
    ):
        with pytest.raises(ValueError, match="comes from a step that shuffles"):
            call()
    assert len(model.predict(frame[NAMES]).compute()) == len(Y)


def test_a_persisted_join_is_the_fit_in_memory():
    frame = FRAME.merge(SITES, on="site").persist()
    found, local = (
        Classifier().fit(each[NAMES], each["y"], groups=each["site"])
        for each in (frame, frame.compute())
    )
    assert found.generalisation_bound_ == pytest.approx(local.generalisation_bound_, rel=1e-4)


def test_an_array_in_a_given_order_is_taken():
    order = np.random.default_rng(0).permutation(len(Y))
    model = Classifier().fit(X, Y)
    assert model.score(chunked(X, 800)[order], chunked(Y, 500)[order]) == model.score(X, Y)


def test_held_out_rows_that_move_between_passes_are_refused():
    moving = chunked(X).map_blocks(lambda rows: np.random.default_rng().permutation(rows))
    model = LogisticRegression().fit(X, Y)
    with pytest.raises(ValueError, match="came out differently"):
        holdout_certificate(model, moving, Y)
    with pytest.raises(ValueError, match="came out differently"):
        certify_metrics(model, moving, Y, "accuracy", held_out=True)


def test_held_out_rows_of_any_kind_are_watched():
    text = WHOLE[NAMES].assign(word=np.where(Y, "up", None))
    encode = make_column_transformer((OneHotEncoder(), ["word"]), remainder="passthrough")
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_pandas(text, npartitions=3)
    for model, local, remote in (
        (make_pipeline(encode, LogisticRegression()), text, frame),
        (LogisticRegression(), X, chunked(X).map_blocks(sparse.coo_matrix)),
    ):
        model.fit(local, Y)
        found, expected = (holdout_certificate(model, each, Y) for each in (remote, local))
        assert found.bound == expected.bound


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, wide = tmp_path_factory.mktemp("parquet"), WHOLE.assign(k=GROUPS % 5, e=0, f=0, g=0)
    dd.from_pandas(wide, npartitions=8).to_parquet(folder, write_index=False)
    return dd.read_parquet(folder)


LOOKUP = dd.from_pandas(pd.DataFrame({"k": range(5), "size": 1}), npartitions=1)
USED = [*NAMES, "y"]


@pytest.mark.parametrize("as_arrays", [False, True])
@pytest.mark.parametrize(
    ("step", "must_work"),
    [
        (lambda frame: frame, True),
        (lambda frame: LOOKUP.merge(frame, on="k").persist(), True),
        (lambda frame: frame.merge(LOOKUP, on="k"), "frames"),
        (lambda frame: frame[frame.a > -1].dropna(), "frames"),
        (lambda frame: frame.repartition(npartitions=3), True),
        (lambda frame: frame.groupby("site").max(), False),
        (lambda frame: frame.groupby("site").mean().round(), False),
        (lambda frame: LOOKUP.merge(frame, on="k"), False),
        (lambda frame: frame[USED].sample(frac=0.5, random_state=0), False),
        (lambda frame: frame[USED].random_split([0.5, 0.5], random_state=0)[0], False),
    ],
    ids=[
        "plain",
        "persisted",
        "merge",
        "filter",
        "fewer",
        "largest",
        "mean",
        "lookup merge",
        "sample",
        "split",
    ],
)
def test_files_give_the_computed_frames_result_or_a_refusal(files, step, must_work, as_arrays):
    frame, model = (
        step(files),
        Classifier().fit(WHOLE[NAMES].values if as_arrays else WHOLE[NAMES], Y),
    )
    remote, local = (
        [each[name].values if as_arrays else each[name] for name in (NAMES, "y")]
        for each in (frame, frame.compute())
    )
    np.testing.assert_array_equal(
        model.predict(remote[0]).compute(), model.predict(remote[0].compute())
    )
    try:
        score = model.score(*remote)
    except ValueError as error:
        assert "frame.persist()" in str(error)
        assert not must_work or (as_arrays and must_work == "frames")
    else:
        assert score == model.score(*local)


def test_arrays_of_an_aggregate_are_refused_whatever_its_tasks_are_called(files):
    frame = files.groupby("site").mean().map_partitions(lambda part: part, token="harmless")
    with pytest.raises(ValueError, match=r"shuffles or aggregates.*frame.persist"):
        Classifier().fit(frame[NAMES].values * 2, frame.y.values > 0.5)


def test_a_frame_that_dask_sorted_by_its_index_is_named():
    shuffled, model = WHOLE.sample(frac=1, random_state=0), Classifier().fit(WHOLE[NAMES], Y)
    features = dd.from_pandas(shuffled[NAMES], npartitions=3)
    for y in shuffled.y, dd.from_pandas(shuffled.y, npartitions=2, sort=False):
        with pytest.raises(ValueError, match="from_pandas sorts a frame by its index"):
            model.score(features, y)
