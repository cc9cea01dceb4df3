"""What `certify_metrics` accepts, and what it refuses."""

import copy
import datetime
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from metric_cases import COST, GROUPS, LABELS, SIDE, TARGET, THREE, X
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline

from skpacbayes import (
    BoundedLoss,
    MetricsCertificate,
    UncertifiableError,
    VacuousBoundWarning,
    certify_metrics,
)
from skpacbayes import PACBayesLinearRegressor as Regressor
from skpacbayes import PACBayesLogisticClassifier as Classifier

CLASSIFIER = Classifier(split_prior=True).fit(X, LABELS)
REGRESSOR = Regressor().fit(X, TARGET)
EAST = SIDE == "east"
DAY = datetime.date(2020, 1, 1)


@pytest.mark.parametrize(
    ("by", "label"),
    [
        (SIDE.tolist(), "east"),
        (EAST, np.True_),
        (pd.Series(SIDE, index=np.arange(600)[::-1], dtype="category"), "east"),
        (pd.DataFrame({"side": SIDE}), "east"),
        (pd.cut(X[:, 3], [-9, 0, 9]), pd.Interval(0, 9)),
        (pd.Series(pd.to_datetime(EAST * 1, unit="D")), pd.Timestamp("1970-01-02")),
        (pl.Series(SIDE), "east"),
        (pl.Series(SIDE, dtype=pl.Enum(["west", "north", "east"])), "east"),
        ([DAY if east else 3 for east in EAST], DAY),
        ([(side, 1) for side in SIDE.tolist()], ("east", 1)),
    ],
)
def test_subgroups_of_any_type(by, label):
    expected = certify_metrics(CLASSIFIER, X, LABELS, "recall", by=SIDE).bound("recall", "east")
    found = certify_metrics(CLASSIFIER, X, LABELS, "recall", by=by)
    assert MetricsCertificate.from_json(found.to_json()).bound("recall", label) == expected
    if "north" in str(getattr(by, "dtype", "")):
        assert found.subgroups == ("west", "north", "east")


def test_a_subgroup_inside_the_fold_gets_the_trivial_bound():
    for model, y in (CLASSIFIER, LABELS), (REGRESSOR, TARGET):
        trivial = {"f1": 0, "roc_auc": 0, "brier_score": 1, "cost": 5}
        if model is REGRESSOR:
            trivial = {"mean_absolute_error": model.certificate_.loss_cap}
        metrics = [COST if name == "cost" else name for name in trivial]
        found = certify_metrics(model, X, y, metrics, by=model.certified_rows_)
        assert {name: found.bound(name, False) for name in trivial} == trivial


def test_the_rows_may_come_in_another_container():
    expected = certify_metrics(CLASSIFIER, X, LABELS, "f1").bound("f1")
    assert (
        certify_metrics(CLASSIFIER, sparse.csr_array(X), list(LABELS), "f1").bound("f1") == expected
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"metrics": "precison"}, "Did you mean 'precision'"),
        ({"metrics": "r2"}, "no meaning for a classifier"),
        ({"metrics": []}, "is empty"),
        ({"metrics": [len]}, "a name or a BoundedLoss"),
        ({"metrics": BoundedLoss("f1", np.not_equal, 1)}, "Rename"),
        ({"metrics": BoundedLoss("cost", COST.func, 4)}, r"is 5 in row \d+, outside 0 to max"),
        ({"metrics": BoundedLoss("cost", lambda y, p: np.mean(y != p), 1)}, "not their mean"),
        ({"X": X[::-1], "y": LABELS[::-1]}, "not the 600 rows"),
        ({"X": X[1:], "y": LABELS[1:]}, "not the 600 rows"),
        ({"y": 1 - LABELS}, "not the 600 rows"),
        ({"held_out": True}, "not held out"),
        ({"held_out": "yes"}, "True or False"),
        ({"held_out": True, "assume_fixed": ["step"]}, "would be ignored"),
        ({"assume_fixed": ["step"]}, "matches 0"),
        ({"pos_label": 2}, "not among the classes"),
        ({"loss_cap": 1}, "no meaning for a classifier"),
        ({"delta": 1}, "delta"),
        ({"by": "side"}, "Pass the column itself"),
        ({"by": [None, *SIDE[1:]]}, "missing label in row 0"),
        ({"by": np.where(EAST, np.nan, 1)}, "missing label"),
        ({"by": np.arange(600), "metrics": ["f1", "recall", "precision", COST]}, "at most 2,000"),
        ({"groups": GROUPS}, "fitted without groups"),
        ({"model": LogisticRegression().fit(X, LABELS)}, "held_out=True"),
        ({"model": make_pipeline(PCA(2), Classifier()).fit(X, LABELS)}, "CertifiedPipeline"),
        ({"model": Classifier().fit(X, LABELS, groups=GROUPS)}, "groups=groups"),
        ({"model": Classifier(predictor="mean").fit(X, LABELS), "metrics": COST}, "rounded"),
        ({"model": Classifier(bound="sbc").fit(X, LABELS), "by": SIDE}, 'bound="tight"'),
        ({"model": LogisticRegression().fit(X, THREE), "held_out": True}, "model's classes"),
        (
            {"model": RidgeClassifier().fit(X, LABELS), "held_out": True, "metrics": "log_loss"},
            "needs predict_proba",
        ),
    ],
)
def test_refusals_for_a_classifier(change, message):
    with pytest.raises(ValueError, match=message):
        certify_metrics(**{"model": CLASSIFIER, "X": X, "y": LABELS, "metrics": "recall", **change})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"metrics": "recall"}, "no meaning for a regressor"),
        ({"pos_label": 1}, "no meaning for a regressor"),
        ({"metrics": COST}, "split_prior=True"),
        ({"metrics": COST, "loss_cap": 1}, "would be ignored"),
        ({"loss_cap": 100}, "beyond its own cap.*split_prior=True"),
        ({"target_range": (0, 1)}, "outside target_range"),
        ({"target_range": (-12, 12), "loss_cap": 1}, "Set one of the two"),
    ],
)
def test_refusals_for_a_regressor(change, message):
    with pytest.raises(ValueError, match=message):
        certify_metrics(**{"model": REGRESSOR, "X": X, "y": TARGET, "metrics": "r2", **change})


@pytest.mark.parametrize("bad", [("", len, 1), ("cost", 3, 1), ("cost", len, 0)])
def test_a_bounded_loss_checks_its_arguments(bad):
    with pytest.raises(ValueError, match=r"name|func|maximum"):
        BoundedLoss(*bad)


def test_a_model_from_an_earlier_release_must_be_refitted():
    old = copy.deepcopy(CLASSIFIER)
    old._record_ = replace(old._record_, sketch=None, certified_rows=None)
    with pytest.raises(UncertifiableError, match="Refit"):
        certify_metrics(old, X, LABELS, "recall")


def test_vacuous_bounds_warn():
    model = LogisticRegression().fit(X, 1 - LABELS)
    with pytest.warns(VacuousBoundWarning):
        found = certify_metrics(model, X[:1], 1 - model.predict(X[:1]), "accuracy", held_out=True)
    assert "vacuous" in found.summary()


@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
def test_the_advice_for_a_posteriors_mean_works_with_a_small_fold():
    rows, y = X, TARGET
    model = Regressor(split_prior=True, prior_fraction=0.01).fit(rows, y)
    loss = BoundedLoss("far", lambda y, pred: abs(y - pred) > 3, 1)
    with pytest.raises(UncertifiableError, match='objective="auto", prior_variance=1'):
        certify_metrics(model, rows, y, loss)
    model.set_params(objective="auto", prior_variance=1).fit(rows, y)
    assert certify_metrics(model, rows, y, loss).verify(model)
