"""Bounds and estimates, against values that are computed another way."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from metric_cases import (
    COST,
    FIT,
    GROUPS,
    HELD,
    LABELS,
    OF_CLASSIFIERS,
    OF_LABELS,
    OF_REGRESSORS,
    SIDE,
    TARGET,
    THREE,
    X,
)
from scipy.stats import beta
from sklearn import metrics as sk
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from skpacbayes import (
    BoundedLoss,
    certify,
    certify_metrics,
    holdout_certificate,
    make_certified_pipeline,
)
from skpacbayes import PACBayesLinearRegressor as Regressor
from skpacbayes import PACBayesLogisticClassifier as Classifier
from skpacbayes._rows.sketch import sketch_rows
from skpacbayes.bounds import dirichlet_tail_bound

LOGISTIC = LogisticRegression().fit(X[FIT], LABELS[FIT])
RIDGE = Ridge().fit(X[FIT], TARGET[FIT])


def clopper_pearson(successes, level):
    return beta.ppf(level, successes.sum(), len(successes) - successes.sum() + 1)


def held_out(model, y, metrics, **options):
    return certify_metrics(model, X[HELD], y[HELD], metrics, held_out=True, **options)


@pytest.mark.parametrize("label", [0, 1])
def test_held_out_rates_are_clopper_pearson(label):
    own, called = LABELS[HELD] == label, LOGISTIC.predict(X[HELD]) == label
    jaccard = clopper_pearson((own & called)[own | called], 0.1)
    expected = {
        "precision": clopper_pearson(own[called], 0.1),
        "recall": clopper_pearson(called[own], 0.1),
        "specificity": clopper_pearson(~called[~own], 0.1),
        "f1": 2 * jaccard / (1 + jaccard),
    }
    for name, floor in expected.items():
        bound = held_out(LOGISTIC, LABELS, name, pos_label=label, delta=0.1).bound(name)
        assert floor - 1e-9 < bound <= floor


def test_shares_of_delta():
    own, called = LABELS[HELD] == 1, LOGISTIC.predict(X[HELD]) == 1
    by = pd.Categorical(SIDE[HELD], ["east", "north", "west"])
    found = held_out(LOGISTIC, LABELS, ["recall", "specificity", "balanced_accuracy"], by=by)
    # Balanced accuracy is one test, and the empty category takes no share.
    assert found.bound("recall") == pytest.approx(clopper_pearson(called[own], 0.05 / 3 / 2))
    east = called[own & (by == "east")]
    assert found.bound("recall", "east") == pytest.approx(clopper_pearson(east, 0.05 / 3 / 4))
    alone = held_out(LOGISTIC, LABELS, "balanced_accuracy", delta=0.05 / 3 / 2)
    assert found.bound("balanced_accuracy") == pytest.approx(alone.bound("balanced_accuracy"))
    assert found.bound("recall", "north") == 0
    assert math.isnan(found.estimate("recall", "north"))


@pytest.mark.parametrize("options", [{}, {"split_prior": True}])
def test_binary_estimates_equal_scikit_learns(options):
    model = Classifier(**options).fit(X, LABELS)
    found = certify_metrics(model, X, LABELS, [*OF_CLASSIFIERS, COST], by=SIDE)
    for subgroup, members in (None, True), ("west", SIDE == "west"):
        rows = model.certified_rows_ & members
        y, labels, chances = LABELS[rows], model.predict(X[rows]), model.predict_proba(X[rows])
        expected = {
            "accuracy": sk.accuracy_score(y, labels),
            "balanced_accuracy": sk.balanced_accuracy_score(y, labels),
            "precision": sk.precision_score(y, labels),
            "recall": sk.recall_score(y, labels),
            "specificity": sk.recall_score(y, labels, pos_label=0),
            "f1": sk.f1_score(y, labels),
            "roc_auc": sk.roc_auc_score(y, model.decision_function(X[rows])),
            "brier_score": sk.brier_score_loss(y, chances[:, 1]),
            "log_loss": sk.log_loss(y, chances),
            "cost": COST.func(y, labels).mean(),
        }
        for name, value in expected.items():
            assert found.estimate(name, subgroup) == pytest.approx(value, rel=1e-12)
            is_loss = name in ("brier_score", "log_loss", "cost")
            assert (found.bound(name, subgroup) > value) == is_loss


def test_three_classes_give_a_figure_for_each():
    model = LogisticRegression().fit(X[FIT], THREE[FIT])
    found = held_out(model, THREE, OF_CLASSIFIERS)
    y, labels, chances = THREE[HELD], model.predict(X[HELD]), model.predict_proba(X[HELD])
    tables = sk.multilabel_confusion_matrix(y, labels)
    expected = {
        "precision": sk.precision_score(y, labels, average=None),
        "recall": sk.recall_score(y, labels, average=None),
        "f1": sk.f1_score(y, labels, average=None),
        "specificity": tables[:, 0, 0] / tables[:, 0].sum(axis=1),
        "roc_auc": sk.roc_auc_score(y, chances, multi_class="ovr", average=None),
    }
    for name, values in expected.items():
        assert found.estimate(name) == pytest.approx(dict(zip(model.classes_, values, strict=True)))
    squares = np.square(chances - (y[:, None] == model.classes_)).sum(axis=1)
    assert found.estimate("brier_score") == pytest.approx(squares.mean())
    assert held_out(model, THREE, "recall", pos_label="top").bound("recall") == pytest.approx(
        clopper_pearson(labels[y == "top"] == "top", 0.05)
    )


def test_regression_estimates_equal_scikit_learns():
    ours = Regressor(split_prior=True).fit(X, TARGET)
    cases = [
        (held_out(RIDGE, TARGET, OF_REGRESSORS), RIDGE, HELD),
        (certify_metrics(ours, X, TARGET, OF_REGRESSORS), ours, ours.certified_rows_),
    ]
    for found, model, rows in cases:
        for name in OF_REGRESSORS:
            score = sk.r2_score if name == "r2" else getattr(sk, name)
            assert found.estimate(name) == pytest.approx(
                score(TARGET[rows], model.predict(X[rows]))
            )
        assert found.bound(OF_REGRESSORS[2]) ** 2 == pytest.approx(found.bound(OF_REGRESSORS[1]))
        assert 0.6 < found.bound("r2") < found.estimate("r2")


def test_losses_get_the_exact_tail():
    errors = np.abs(RIDGE.predict(X[HELD]) - TARGET[HELD])
    late = BoundedLoss("late", lambda y, pred: np.clip(y - pred, 0, 2), 2)
    found = held_out(RIDGE, TARGET, ["mean_squared_error", late], loss_cap=1.5)
    cases = [
        ("mean_squared_error", np.minimum(errors, 1.5) ** 2, 2.25),
        (late, late.func(TARGET[HELD], RIDGE.predict(X[HELD])), 2),
    ]
    for metric, losses, maximum in cases:
        exact = dirichlet_tail_bound(losses, maximum=maximum, delta=0.025)
        assert exact <= found.bound(metric) <= exact * 1.001
    assert "errors capped at 1.5" in found.summary()
    assert "capped at 1.5" in repr(found)


@pytest.mark.parametrize("groups", [None, GROUPS])
@pytest.mark.parametrize(
    "model",
    [
        Classifier(),
        Classifier(split_prior=True),
        Classifier(predictor="mean"),
        Classifier(bound="sbc", alpha=0.5, prior_variance=1.0),
        Regressor(),
        Regressor(split_prior=True),
        Regressor(loss="squared_error", target_range=(-12, 12)),
        Regressor(loss="squared_error", split_prior=True, loss_cap=3),
    ],
    ids=repr,
)
def test_the_fitted_metric_alone_is_the_certificate(model, groups):
    if isinstance(model, Classifier):
        found = certify_metrics(
            model.fit(X, LABELS, groups=groups), X, LABELS, "accuracy", groups=groups
        )
        assert 1 - found.bound("accuracy") == pytest.approx(model.generalisation_bound_)
    else:
        name = f"mean_{model.loss}"
        found = certify_metrics(model.fit(X, TARGET, groups=groups), X, TARGET, name, groups=groups)
        assert found.bound(name) == pytest.approx(model.generalisation_bound_)
        assert found.loss_cap == model.certificate_.loss_cap
    assert found.n_samples == model.certificate_.n_samples


@pytest.mark.parametrize(
    ("model", "y", "name"),
    [
        (Classifier(predictor="mean"), LABELS, "recall"),
        (Regressor(), TARGET, "mean_absolute_error"),
        (Regressor(loss_cap=2), TARGET, "mean_absolute_error"),
        (Regressor(loss="squared_error", target_range=(-12, 12)), TARGET, "mean_squared_error"),
    ],
)
def test_a_subgroup_of_every_row_rebuilds_the_gibbs_bound(model, y, name):
    found = certify_metrics(model.fit(X, y), X, y, name, by=["all"] * len(y))
    assert found.bound(name, "all") == pytest.approx(found.bound(name), rel=1e-3)


def test_what_follows_from_a_gibbs_bound():
    absolute, squared = (
        certify_metrics(Regressor(loss=loss).fit(X, TARGET), X, TARGET, OF_REGRESSORS)
        for loss in ("absolute_error", "squared_error")
    )
    mae, mse, rmse, _ = OF_REGRESSORS
    assert absolute.bound(mse) == pytest.approx(absolute.bound(mae) * absolute.loss_cap)
    assert squared.bound(mae) == squared.bound(rmse)
    rates = certify_metrics(Classifier(predictor="mean").fit(X, LABELS), X, LABELS, OF_LABELS)
    share = clopper_pearson(LABELS == 1, 0.05 / 4)
    hits, alarms = share * rates.bound("recall"), (1 - share) * (1 - rates.bound("specificity"))
    assert rates.bound("precision") == pytest.approx(hits / (hits + alarms))
    assert rates.bound("f1") == pytest.approx(2 * hits / (hits + share + alarms))


def test_only_metrics_of_scores_pay_for_the_calibration():
    model = Classifier().fit(X, LABELS)
    found = certify_metrics(model, X, LABELS, ["precision", COST, "roc_auc", "brier_score"])
    paid = [claim.charges.get("calibration", 0) for claim in found._claims]
    assert paid == pytest.approx([0, 0, *[model._record_.calibration_charge] * 2])
    assert paid[-1] > 4


def test_a_label_that_rounding_could_change_counts_against_us():
    model = Classifier().fit(X, LABELS)
    # These rows lie between τ/4 and 2τ from the boundary, where the calibration factor decides.
    coef, rows = model.coef_[0], np.flatnonzero(model.certified_rows_)[:40]
    near = X.copy()
    near[rows] -= np.outer(model.decision_function(X[rows]), coef) / (coef @ coef)
    size = np.abs(near[rows]) @ np.abs(coef) + abs(model.intercept_[0])
    near[rows] += np.outer(0.6 * 48 * np.finfo(float).eps * size, coef) / (coef @ coef)
    model._record_ = replace(model._record_, sketch=sketch_rows(near, LABELS))
    assert not model.predict(near[rows]).any()
    (claim,) = certify_metrics(model, near, LABELS, "precision")._claims
    alarms = model.certified_rows_ & (LABELS == 0) & (model.predict(near) == 1)
    expected = alarms.sum() + np.count_nonzero(LABELS[rows] == 0)
    assert dict(claim.parts[0].terms)["n_errors"] == expected


def test_groups_count_equally():
    groups = np.sqrt(np.arange(300)).astype(int)
    frame = pd.DataFrame({"g": groups, "y": LABELS[HELD], "called": LOGISTIC.predict(X[HELD])})
    each = frame[frame.called == 1].groupby("g").y.mean()
    found = held_out(LOGISTIC, LABELS, "precision", groups=groups)
    assert found.estimate("precision") == pytest.approx(each.mean())
    exact = 1 - dirichlet_tail_bound(1 - each, maximum=1, delta=0.05)
    assert exact - 1e-3 < found.bound("precision") <= exact
    cut = held_out(LOGISTIC, LABELS, "accuracy", groups=groups, by=SIDE[HELD])
    whole = held_out(LOGISTIC, LABELS, "accuracy", groups=groups, by=groups % 2)
    assert set(cut.assumptions) - set(whole.assumptions) == {
        "Every subgroup that can occur is among the given rows."
    }


def test_held_out_rows_agree_with_holdout_certificate():
    for options in {}, {"target_range": (-12, 12)}, {"n_candidates": 7, "groups": GROUPS[HELD]}:
        expected = holdout_certificate(RIDGE, X[HELD], TARGET[HELD], **options)
        found = held_out(RIDGE, TARGET, "mean_absolute_error", **options)
        assert found.bound("mean_absolute_error") == pytest.approx(expected.bound)
        assert found.loss_cap == expected.loss_cap


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), Classifier()),
        make_certified_pipeline(PCA(3), Classifier(split_prior=True)),
        make_certified_pipeline(TargetEncoder(), Classifier()),
        GridSearchCV(Classifier(), {"split_prior": [False, True]}, cv=2),
    ],
    ids=["scaler", "pca", "encoder", "search"],
)
def test_pipelines_and_searches_pay_as_in_certify(model):
    rounded = X.round()
    found = certify_metrics(model.fit(rounded, LABELS), rounded, LABELS, "accuracy", n_candidates=3)
    assert 1 - found.bound("accuracy") == pytest.approx(certify(model, n_candidates=3).bound)
    assert found.verify(model)


def test_the_log_losss_caps_do_not_follow_the_sizes_of_certified_groups():
    caps = [
        certify_metrics(LOGISTIC, X[rows], LABELS[rows], "log_loss", groups=rows, held_out=True)
        ._each()[0]
        .cap
        for rows in (np.repeat(np.arange(300, 600), size) for size in (2, 5))
    ]
    assert caps[0] == caps[1]
