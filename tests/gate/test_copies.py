"""A table with copies gets the worse of two bounds, or none."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import beta
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from synthetic import Classifier, Regressor, make, may_be_vacuous

from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    CertifiedThresholdClassifier,
    UncertifiableError,
    certify,
    certify_metrics,
    holdout_certificate,
    make_certified_pipeline,
    read_certificate,
)
from skpacbayes._rows import copies

pytestmark = may_be_vacuous
RNG = np.random.default_rng(0)
NOISE, COINS = RNG.normal(size=(900, 4)), RNG.integers(2, size=900)
AGAIN = np.r_[:900, :300]
BY_HEART = CertifiedClassifier(KNeighborsClassifier(1))


def clean_rows(originals, certified):
    """One row of each original that has no row in the fold."""
    first = np.isin(np.arange(len(originals)), np.unique(originals, return_index=True)[1])
    return first & ~np.isin(originals, originals[~certified])


def clopper_pearson(wrong, delta):
    return beta.isf(delta, wrong.sum() + 1, (~wrong).sum())


def texts(rows):
    return [
        " ".join(f"w{value:.1f}".replace(".", "").replace("-", "m") for value in row)
        for row in rows
    ]


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame, texts])
def test_the_bound_is_that_of_the_clean_rows_where_that_is_worse(container):
    X, y = container(NOISE[AGAIN]), COINS[AGAIN]
    steps = [CountVectorizer()] if container is texts else []
    model = CertifiedClassifier(make_pipeline(*steps, KNeighborsClassifier(1))).fit(X, y)
    wrong, rows = model.predict(X) != y, model.certified_rows_
    on_clean_rows = clopper_pearson(wrong[clean_rows(AGAIN, rows)], 0.05 / 3)
    assert clopper_pearson(wrong[rows], 0.05 / 3) < 0.5 < on_clean_rows
    assert model.generalisation_bound_ == pytest.approx(on_clean_rows)
    assert model.certificate_.estimated_risk > 0.45
    assert "copies" in model.certificate_.summary()
    assert certify_metrics(model, X, y, "accuracy").bound("accuracy") == pytest.approx(
        1 - on_clean_rows
    )
    assert clone(model).fit(X, y, groups=range(1200)).generalisation_bound_ < 0.5


def test_both_readings_are_stored_and_follow_delta():
    certificate = clone(BY_HEART).fit(NOISE[AGAIN], COINS[AGAIN]).certificate_
    for again in read_certificate(certificate.to_json()), pickle.loads(pickle.dumps(certificate)):
        assert again == certificate and again.verify()
        assert 0.5 < again.with_delta(0.1).bound < certificate.bound


def test_every_metric_and_a_threshold_allow_for_copies():
    X, y = NOISE[AGAIN], COINS[AGAIN]
    model = clone(BY_HEART).fit(X, y)
    names = ["recall", "precision", "roc_auc", "average_precision", "balanced_accuracy"]
    weights = {"sample_weight": 1 + (X[:, 1] > 0), "max_weight": 2}
    for options in {}, {"by": X[:, 0] > 0}, weights:
        found = certify_metrics(model, X, y, names, **options)
        assert max(found.bound(name) for name in names) < 0.5
    assert min(model.certificate_.class_bounds.values()) > 0.5
    wrapped = FixedThresholdClassifier(clone(BY_HEART)).fit(X, y)
    assert certify(wrapped).bound > 0.5
    chooser = CertifiedThresholdClassifier(BY_HEART, {"accuracy": 0.53})
    with pytest.raises(UncertifiableError, match="No threshold"):
        chooser.fit(X, y)
    assert chooser.fit(X, y, groups=range(1200)).certificate_.meets_requirements


def test_a_regressor_and_its_r2():
    X, y = NOISE[AGAIN, :3], NOISE[AGAIN, 3]
    model = CertifiedRegressor(KNeighborsRegressor(1)).fit(X, y)
    assert model.generalisation_bound_ > 2 / np.sqrt(np.pi)  # the mean distance of two draws
    assert certify_metrics(model, X, y, "r2").bound("r2") < -1


PAPER = {"target_range": (-30, 30), "feature_norm_bound": 30}


@pytest.mark.parametrize(
    "model",
    [
        Classifier(),
        Classifier(split_prior=True),
        Classifier(predictor="mean"),
        Classifier(bound="sbc", split_prior=True),
        Regressor(),
        Regressor(split_prior=True),
        Regressor(bound="sbc", **PAPER),
        TransformedTargetRegressor(Regressor(split_prior=True), func=np.log, inverse_func=np.exp),
    ],
    ids=repr,
)
def test_every_mode_of_the_linear_estimators_counts_each_row_once(model):
    X, y = make(Classifier if isinstance(model, Classifier) else Regressor, 200, 3)
    y = np.exp(y / 4) if isinstance(model, TransformedTargetRegressor) else y
    twice = np.r_[:200, :200]
    certificate = certify(clone(model).fit(X[twice], y[twice]))
    trusting = certify(clone(model).fit(X[twice], y[twice], groups=range(400)))
    assert certificate.bound > 1.02 * trusting.bound
    assert certificate.gibbs_bound > trusting.gibbs_bound
    assert read_certificate(certificate.to_json()).verify()


def test_the_metrics_of_a_posteriors_mean():
    X, y = (each[np.r_[:200, :200]] for each in make(Classifier, 200, 3))
    found = [
        certify_metrics(
            Classifier(predictor="mean").fit(X, y, **given), X, y, "f1", by=X[:, 2] > 0, **given
        )
        for given in ({}, {"groups": range(400)})
    ]
    assert all(found[0].bound("f1", each) < found[1].bound("f1", each) for each in (None, True))


@pytest.mark.parametrize("model", [BY_HEART, Classifier()], ids=repr)
def test_too_few_clean_rows_withhold_the_bound(model):
    X, y = np.tile(NOISE[:40], (50, 1)), np.tile(COINS[:40], 50)
    model = clone(model).fit(X, y)
    assert model.predict(X).shape == (2000,)
    for way in (lambda: model.certificate_, lambda: certify_metrics(model, X, y, "accuracy")):
        with pytest.raises(UncertifiableError, match=r"1,960 of.*drop_duplicates.*groups=range"):
            way()


@pytest.mark.parametrize(("kind", "cause"), [(COINS == 1, "target"), (NOISE[:, 2] > 0, "feature")])
def test_copies_that_follow_a_column_are_evened_out_or_withheld(kind, cause):
    mild, heavy = (np.r_[:900, np.repeat(np.flatnonzero(kind), n)[::2]] for n in (1, 4))
    with pytest.raises(UncertifiableError, match=f"depends on .*{cause}"):
        certify(clone(BY_HEART).fit(NOISE[heavy], COINS[heavy]))
    found = copies.find_copies(NOISE[mild], COINS[mild], None, has_classes=True)
    masks = np.random.default_rng(0).random((40, len(mild))) < 1 / 3
    assert (
        np.mean([kind[mild][clean_rows(mild, mask)].mean() for mask in masks]) < kind.mean() - 0.08
    )
    evened = np.mean([kind[mild][found.clean(mask)].mean() for mask in masks])
    assert evened == pytest.approx(kind.mean(), abs=0.03)


@pytest.mark.parametrize("is_one_hot", [False, True])
@pytest.mark.parametrize("noise", [0, 0.2])
@pytest.mark.parametrize(("n_columns", "n_levels"), [(1, 10), (1, 60), (3, 4), (6, 4), (3, 30)])
def test_repeats_that_chance_explains_change_nothing(n_columns, n_levels, noise, is_one_hot):
    rng = np.random.default_rng(0)
    X = rng.integers(n_levels, size=(2000, n_columns))
    y = (X.sum(axis=1) % 3 > 0) ^ (rng.random(2000) < noise)
    X = np.eye(n_levels)[X].reshape(2000, -1) if is_one_hot else X
    assert copies.find_copies(X, y.astype(int), None, has_classes=True) is None


def test_a_categorical_table_that_was_repeated_whole_is_noticed():
    X = np.random.default_rng(0).integers(4, size=(300, 3))
    assert not hasattr(
        Classifier().fit(np.tile(X, (9, 1)), np.tile(COINS[:300], 9)), "certificate_"
    )


def test_a_hold_out_counts_each_row_once():
    X, y = make(Classifier, 300, 3)
    model, held = KNeighborsClassifier().fit(X[:200], y[:200]), np.tile(np.r_[200:300], 9)
    once = holdout_certificate(model, X[200:], y[200:])
    assert holdout_certificate(model, X[held], y[held]).bound == pytest.approx(once.bound)


@pytest.mark.parametrize("size", [900, 4000])
def test_a_hold_out_leaves_out_the_copies_of_rows_that_our_model_saw(size):
    rng = np.random.default_rng(1)
    rows = rng.permutation(np.r_[:size, : size // 2])
    X, y = rng.normal(size=(size, 4))[rows], rng.integers(2, size=size)[rows]
    model = clone(BY_HEART).fit(X[:size], y[:size])
    assert holdout_certificate(model.estimator_, X[size:], y[size:], delta=0.001).bound < 0.46
    assert holdout_certificate(model, X[size:], y[size:], delta=0.001).bound > 0.5


def test_on_dask_the_same_or_withheld(monkeypatch):
    X, y = (each[np.r_[:300, :100]] for each in make(Classifier, 300, 3))
    lazy = da.from_array(X, chunks=(150, 3)), da.from_array(y, chunks=150)
    model, expected = (
        Classifier(split_prior=True).fit(*lazy),
        Classifier(split_prior=True).fit(X, y),
    )
    assert "copies" in model.certificate_.summary()
    assert model.generalisation_bound_ == pytest.approx(expected.generalisation_bound_)
    found = (certify_metrics(model, *rows, "roc_auc").bound("roc_auc") for rows in (lazy, (X, y)))
    assert next(found) == pytest.approx(next(found))
    monkeypatch.setattr(copies, "_MOST_FETCHED", 100)
    with pytest.raises(UncertifiableError, match="on Dask"):
        certify(model.fit(*lazy))


@pytest.mark.parametrize("rows", [np.r_[:60_000, :600], np.arange(60_000) % 41])
def test_a_large_table_is_judged_by_a_sample_and_then_whole(rows):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60_000, 3))[rows], rng.integers(2, size=60_000)[rows]
    found = copies.find_copies(X, y, None, has_classes=True)
    assert found.count == len(rows) - len(set(rows))


@pytest.mark.parametrize("container", [np.array, lambda X: pd.DataFrame(X).add_prefix("c")])
def test_rows_that_differ_only_in_a_dropped_column_are_copies(container):
    X, y = container(np.column_stack([np.arange(1200), NOISE[AGAIN]])), COINS[AGAIN]
    columns = make_column_transformer(("drop", [0]), remainder="passthrough")
    model = make_certified_pipeline(columns, KNeighborsClassifier(1)).fit(X, y)
    assert model.certificate_.empirical_risk < 0.4 and model.generalisation_bound_ > 0.5
    assert certify_metrics(model, X, y, "accuracy").bound("accuracy") < 0.5
