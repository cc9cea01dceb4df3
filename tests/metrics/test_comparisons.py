"""Gains, gaps, ratios and weights: against scikit-learn and fairlearn, for every kind of model."""

import json
import pickle
from functools import partial

import numpy as np
import pytest
from metric_cases import COST, GROUPS, LABELS, SIDE, TARGET, THREE, X
from scipy.stats import beta
from sklearn import metrics
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from synthetic import Classifier, Regressor, may_be_vacuous

from benchmarks.comparisons import LOSSES, reference, widths
from skpacbayes import (
    CertifiedClassifier,
    CertifiedPipeline,
    CertifiedRegressor,
    MetricsCertificate,
    UncertifiableError,
    bounds,
    certify_metrics,
)
from skpacbayes._metrics.table import METRICS, OF_CLASSIFIERS, OF_REGRESSORS
from skpacbayes.bounds._binomial import fisher_step
from skpacbayes.plot import MetricsDisplay

pytestmark = may_be_vacuous
slow = partial(pytest.param, marks=pytest.mark.slow)
WITHOUT_REFERENCE = "gini", "calibration_error", "median_absolute_error"  # see test_validation.py
FIT, HELD = slice(150), slice(150, None)
WEIGHTS = np.random.default_rng(1).choice([0, 0.5, 1.3, 4], size=600)
MODEL = LogisticRegression().fit(X[FIT], LABELS[FIT])
RIVAL = GaussianNB().fit(X[:20], LABELS[:20])
LINE = LinearRegression().fit(X[FIT], TARGET[FIT])
STUMP = DecisionTreeRegressor(max_depth=1).fit(X[FIT], TARGET[FIT])


def held_out(names, numeric=False, **options):
    model, y = (LINE, TARGET) if numeric else (MODEL, LABELS)
    return certify_metrics(model, X[HELD], y[HELD], names, held_out=True, **options)


def check_storage(found):
    again = MetricsCertificate.from_json(found.to_json())
    assert again == found == pickle.loads(pickle.dumps(found)) and again.verify()
    for strict, figure in zip(found.with_delta(1e-3)._each(), found._each(), strict=True):
        sign = 1 if figure.is_floor else -1
        assert sign * strict.bound <= sign * figure.bound
        assert figure.estimate is None or sign * figure.bound <= sign * figure.estimate


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize("kind", ["plain", slow("weights"), slow("groups and weights")])
def test_every_estimate_is_scikit_learns(kind, numeric):
    model, rival, y = (LINE, STUMP, TARGET[HELD]) if numeric else (MODEL, RIVAL, LABELS[HELD])
    rows, by, weights, options = X[HELD], SIDE[HELD], np.ones(450), {}
    if "weights" in kind:
        options = {"sample_weight": (weights := WEIGHTS[HELD]), "max_weight": 4}
    if "groups" in kind:
        groups = options["groups"] = np.sqrt(20 * np.arange(450)).astype(int)
        weights, by = weights / np.bincount(groups)[groups], np.where(groups % 2, "east", "west")
    names = [metric.name for metric in (OF_REGRESSORS if numeric else OF_CLASSIFIERS)]
    names = [name for name in names if name not in WITHOUT_REFERENCE]
    both = [name for name in names if not METRICS[name].one_sided]
    gains = held_out(names + [f"{n}_gain" for n in both], numeric, against=rival, **options)
    endings = [f"{name}_{ending}" for name in both for ending in ("gap", "ratio")]
    gaps = held_out(endings, numeric, by=by, **options)
    for name in names:
        own, other = (reference(name, each, rows, y, weights) for each in (model, rival))
        assert gains.estimate(name) == pytest.approx(own), name
        if name in both:
            gain = other - own if name in LOSSES else own - other
            assert gains.estimate(f"{name}_gain") == pytest.approx(gain), name
            masks = by == "east", by == "west"
            low, high = sorted(reference(name, model, rows[m], y[m], weights[m]) for m in masks)
            assert gaps.estimate(f"{name}_gap") == pytest.approx(high - low), name
            assert gaps.estimate(f"{name}_ratio") == pytest.approx(low / high), name
    if kind != "groups and weights":
        check_storage(gains)


def test_with_groups_the_metrics_that_are_no_means_pool_the_rows():
    groups = np.sqrt(20 * np.arange(450)).astype(int)
    weights = 1 / np.bincount(groups)[groups]
    for names, numeric in (["f1", "f1_macro", "roc_auc", "ap"], False), (["r2"], True):
        found = held_out(names, numeric, groups=groups)
        model, y = (LINE, TARGET) if numeric else (MODEL, LABELS)
        for name in found.metrics:
            expected = reference(name, model, X[HELD], y[HELD], weights)
            assert found.estimate(name) == pytest.approx(expected)
        assert "a random draw, with one row of each group" in found.summary()
        check_storage(found)


def test_copies_of_a_row_within_its_group_add_nothing():
    rows = np.arange(150, 600).repeat(3)
    for name in "roc_auc", "average_precision":
        found = certify_metrics(MODEL, X[rows], LABELS[rows], name, held_out=True, groups=rows)
        plain, by_deal = held_out(name), 0.02 if name == "roc_auc" else 1e-9
        assert found.bound(name) == pytest.approx(plain.bound(name), abs=by_deal)
        assert found._claims[0].n_samples == plain._claims[0].n_samples


def test_macro_averages_of_three_classes_are_scikit_learns():
    model, rival = (each.fit(X[FIT], THREE[FIT]) for each in (LogisticRegression(), GaussianNB()))
    names = ["precision_macro", "recall_macro", "f1_macro"]
    asked = [*names, "f1_macro_gain", "average_precision"]
    found = certify_metrics(model, X[HELD], THREE[HELD], asked, held_out=True, against=rival)
    scores = {name: metrics.get_scorer(name)(model, X[HELD], THREE[HELD]) for name in names}
    assert {name: found.estimate(name) for name in names} == pytest.approx(scores)
    theirs = metrics.get_scorer("f1_macro")(rival, X[HELD], THREE[HELD])
    assert found.estimate("f1_macro_gain") == pytest.approx(scores["f1_macro"] - theirs)
    for label, chances in zip(model.classes_, model.predict_proba(X[HELD]).T, strict=True):
        expected = metrics.average_precision_score(THREE[HELD] == label, chances)
        assert found.estimate("average_precision")[label] == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("weights", [None, WEIGHTS[HELD]])
def test_gaps_and_ratios_are_fairlearns(weights):
    fair = pytest.importorskip("fairlearn.metrics")
    by, y, labels = np.digitize(X[HELD, 1], [-0.5, 0.5]), LABELS[HELD], MODEL.predict(X[HELD])
    options = {} if weights is None else {"sample_weight": weights, "max_weight": 4}
    functions = {
        "accuracy": metrics.accuracy_score,
        "precision": metrics.precision_score,
        "selection_rate": fair.selection_rate,
        "true_positive_rate": fair.true_positive_rate,
        "false_positive_rate": fair.false_positive_rate,
    }
    frame = fair.MetricFrame(
        metrics=functions,
        y_true=y,
        y_pred=labels,
        sensitive_features=by,
        sample_params={name: {"sample_weight": weights} for name in functions},
    )
    for name in functions:
        found = held_out([f"{name}_gap", f"{name}_ratio"], by=by, **options)
        assert found.estimate(f"{name}_gap") == pytest.approx(frame.difference()[name])
        assert found.estimate(f"{name}_ratio") == pytest.approx(frame.ratio()[name])
    for name in "demographic_parity_difference", "equal_opportunity_ratio":
        expected = getattr(fair, name)(y, labels, sensitive_features=by, sample_weight=weights)
        assert held_out(name, by=by, **options).estimate(name) == pytest.approx(expected)


def test_a_gain_is_the_exact_tail_of_the_differences():
    own, other = (each.predict(X[HELD]) != LABELS[HELD] for each in (MODEL, RIVAL))
    expected = 1 - bounds.dirichlet_tail_bound(1.0 + own - other, maximum=2, delta=0.05)
    assert held_out("accuracy_gain", against=RIVAL).bound("accuracy_gain") == pytest.approx(
        expected
    )
    own, other = (
        np.minimum(abs(each.predict(X[HELD]) - TARGET[HELD]), 3) for each in (LINE, STUMP)
    )
    expected = 3 - bounds.dirichlet_tail_bound(3 + own - other, maximum=6, delta=0.05)
    found = held_out("mae_gain", True, against=STUMP, loss_cap=3)
    assert expected - 1e-3 < found.bound("mae_gain") <= expected


def test_pairing_leaves_next_to_no_doubt_between_a_model_and_itself():
    names = ["accuracy_gain", "precision_gain", "f1_gain", "roc_auc_gain", "brier_score_gain"]
    for name in names:
        found = held_out(name, against=MODEL)
        assert found.estimate(name) == 0 and -0.04 < found.bound(name) < 0


def test_a_gap_takes_two_clopper_pearson_limits_however_many_subgroups_there_are():
    by, right = np.digitize(X[HELD, 3], [-1, 0, 1]), MODEL.predict(X[HELD]) == LABELS[HELD]
    hits, sizes = np.bincount(by, right), np.bincount(by)
    levels = np.exp(-fisher_step(2, np.log(20)) * np.arange(1, 17))[:, None]
    low = np.minimum(beta.ppf(levels, hits, sizes - hits + 1), hits / sizes).T
    high = np.maximum(beta.isf(levels[::-1], hits + 1, sizes - hits), hits / sizes).T
    pairs = [(i, j) for i in range(4) for j in range(4) if i != j]
    gap, ratio = (held_out(name, by=by) for name in ("accuracy_gap", "accuracy_ratio"))
    assert gap.bound("accuracy_gap") == pytest.approx(max(max(high[i] - low[j]) for i, j in pairs))
    assert ratio.bound("accuracy_ratio") == pytest.approx(
        min(min(low[i] / high[j]) for i, j in pairs)
    )
    both = held_out(["accuracy_gap", "accuracy_ratio"], by=by, delta=0.1)
    assert both.bound("accuracy_gap") == pytest.approx(gap.bound("accuracy_gap"))
    check_storage(both)


def test_a_subgroup_with_no_row_that_counts_allows_any_gap():
    by = np.where((LABELS[HELD] == 0) & (X[HELD, 3] > 1), "no positives", SIDE[HELD])
    found = held_out(["recall_gap", "recall_ratio"], by=by)
    assert found.bound("recall_ratio") == 0 and found.bound("recall_gap") > 0.85
    assert found.estimate("recall_gap") < 0.2 and "allows it any value" in found.summary()


def test_equal_weights_at_the_limit_change_nothing_and_nor_does_their_scale():
    names, weights = ["precision", "roc_auc", "average_precision"], WEIGHTS[HELD]
    plain, equal = held_out(names), held_out(names, sample_weight=[7] * 450, max_weight=7)
    small, large = (held_out(names, sample_weight=k * weights, max_weight=4 * k) for k in (1, 64))
    for name in names:
        assert equal.bound(name) == pytest.approx(plain.bound(name))
        assert small.bound(name) == large.bound(name) < plain.bound(name)


def test_guessing_is_weighted():
    found = held_out(["mae", "mse"], True, sample_weight=WEIGHTS[HELD], max_weight=4, loss_cap=99)
    for figure, strategy in zip(found._each(), ("median", "mean"), strict=True):
        constant = DummyRegressor(strategy=strategy).fit(X[HELD], TARGET[HELD], WEIGHTS[HELD])
        expected = reference(figure.metric, constant, X[HELD], TARGET[HELD], WEIGHTS[HELD])
        assert figure.guess == pytest.approx(expected)


def test_a_loss_of_your_own_has_a_gain_and_a_gap():
    found = held_out([COST, "cost_gain", "cost_gap"], against=RIVAL, by=SIDE[HELD])
    own, other = (COST.values(LABELS[HELD], each.predict(X[HELD])) for each in (MODEL, RIVAL))
    assert found.estimate("cost_gain") == pytest.approx(np.mean(other - own))
    east, west = (found.estimate(COST, side) for side in ("east", "west"))
    assert found.estimate("cost_gap") == pytest.approx(abs(east - west))
    check_storage(found)


def test_requirements_on_comparisons_get_a_verdict():
    options = {"against": DummyClassifier().fit(X[FIT], LABELS[FIT]), "by": SIDE[HELD]}
    met = held_out([], require={"accuracy_gain": 0, "recall_gap": 0.5}, **options)
    assert met.meets_requirements and met.with_delta(1e-12).meets_requirements is False
    unmet = held_out([], require={"accuracy_gain": -0.1, "accuracy_ratio": 0.92}, **options)
    assert unmet.meets_requirements is False and "more certified rows would" in unmet.summary()
    with pytest.raises(ValueError, match="not as 90"):
        held_out([], require={"selection_rate_ratio": 80}, by=SIDE[HELD])


def thresholded(model):
    return FixedThresholdClassifier(model, threshold=0.4)


@pytest.mark.parametrize("groups", [None, slow(GROUPS)], ids=["rows", "groups"])
@pytest.mark.parametrize(
    "model",
    [
        Classifier(split_prior=True),
        CertifiedClassifier(DecisionTreeClassifier(max_depth=3, random_state=0)),
        CertifiedPipeline([("scale", StandardScaler()), ("model", Classifier(split_prior=True))]),
        thresholded(CertifiedClassifier(LogisticRegression())),
        Regressor(split_prior=True),
        CertifiedRegressor(LinearRegression()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_unfitted_rival_is_fitted_on_the_models_own_fold(model, groups):
    numeric = "Regressor" in type(model).__name__
    y, rival = (TARGET, clone(STUMP)) if numeric else (LABELS, GaussianNB())
    name = "root_mean_squared_error" if numeric else "f1"
    own = clone(getattr(model, "estimator", None) if hasattr(model, "threshold") else model)
    own.fit(X, y, groups=groups)
    model = thresholded(FrozenEstimator(own)).fit(X, y) if hasattr(model, "threshold") else own
    asked, rows = [f"{name}_gain", f"{name}_gap"], own.certified_rows_
    options, weights = {"by": GROUPS % 2}, np.ones(600) if groups is None else WEIGHTS
    if groups is not None:
        options |= {"groups": groups, "sample_weight": weights, "max_weight": 4}
    found = certify_metrics(model, X, y, asked, against=rival, **options)
    by_hand = clone(rival).fit(X[~rows], y[~rows])
    ours, theirs = (reference(name, m, X[rows], y[rows], weights[rows]) for m in (model, by_hand))
    assert found.estimate(asked[0]) == pytest.approx(theirs - ours if numeric else ours - theirs)
    assert found.verify(model) and not hasattr(rival, "n_features_in_")
    assert f"own fold of {np.sum(~rows)} rows" in found.summary()
    assert all(claim.charges["side"] > 0 for claim in found._claims)


def test_a_rival_gets_the_groups_that_it_asks_for():
    model = CertifiedClassifier(GaussianNB()).fit(X, LABELS, groups=GROUPS)
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=GroupKFold(2))
    assert certify_metrics(
        model, X, LABELS, "accuracy_gain", against=search, groups=GROUPS
    ).verify()


def test_a_gain_in_the_units_of_a_transformed_target():
    y, inner = np.exp(TARGET / 4), Regressor(split_prior=True)
    model = TransformedTargetRegressor(inner, func=np.log, inverse_func=np.exp).fit(X, y)
    found = certify_metrics(model, X, y, ["mae", "mae_gain"], against=DummyRegressor())
    rows = model.regressor_.certified_rows_
    theirs = np.abs(y[rows] - y[~rows].mean()).mean()
    assert found.estimate("mae_gain") == pytest.approx(theirs - found.estimate("mae"))
    assert found.bound("mae_gain") > 0 and "the cap that its metric names" in found.summary()


@pytest.mark.parametrize("size", [40, 300])
@pytest.mark.parametrize(
    "rival",
    [
        Classifier(),
        CertifiedClassifier(GaussianNB(), random_state=5),
        make_pipeline(StandardScaler(), Classifier()),
    ],
    ids=["linear", "any model", "pipeline"],
)
@pytest.mark.parametrize("coarse", [False, True])
def test_one_of_ours_that_saw_the_certified_rows_is_refused(rival, size, coarse):
    rows, y = (1.0 * (X[:size, :2] > 0) if coarse else X[:size]), LABELS[:size]
    model = CertifiedClassifier(LogisticRegression()).fit(rows, y)
    with pytest.raises(UncertifiableError, match=r"against was fitted on some.*clone\(rival\)"):
        certify_metrics(model, rows, y, "accuracy_gain", against=clone(rival).fit(rows, y))


def test_one_of_ours_that_saw_only_the_fold_is_accepted_on_the_record():
    model = CertifiedClassifier(GaussianNB()).fit(X, LABELS)
    rival = Classifier().fit(X[~model.certified_rows_], LABELS[~model.certified_rows_])
    found = certify_metrics(model, X, LABELS, "accuracy_gain", against=rival)
    assert any("No part of the rival, PACBayes" in text for text in found.assumptions)


def test_a_model_that_was_fitted_on_all_the_rows_has_no_fair_fold():
    model = Classifier().fit(X, LABELS)
    assert certify_metrics(model, X, LABELS, "accuracy_gain", against=RIVAL).verify(model)
    with (
        pytest.warns(UserWarning, match="weakened rival")
        if not model.certified_rows_.all()
        else pytest.raises(ValueError, match="no fold")
    ):
        certify_metrics(model, X, LABELS, "accuracy_gain", against=GaussianNB())


ONES = np.ones(450)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("accuracy_gain", {}, "needs against="),
        ("accuracy", {"against": RIVAL}, "against would be ignored"),
        ("accuracy_gain", {"against": GaussianNB()}, "no fold to fit it on"),
        ("accuracy_gain", {"against": LINE}, "must be one too"),
        ("accuracy_gain", {"against": LABELS[HELD]}, "not a model that can be compared"),
        ("accuracy_gain", {"against": GaussianNB().fit(X, LABELS.astype(str))}, "code the labels"),
        ("accuracy_gain", {"against": GaussianNB().fit(X, 2 * LABELS - 1)}, "code the labels"),
        ("brier_gain", {"against": RidgeClassifier().fit(X, LABELS)}, "the rival does not have"),
        ("auc_gain", {"against": GaussianNB().fit(X, LABELS + (TARGET > 3))}, "rival's classes"),
        ("recall_gap", {}, "needs by="),
        ("recall_ratio", {"by": ONES}, "at least two labels"),
        ("average_precision_gap", {"by": SIDE[HELD]}, "no ceiling. Use roc_auc_gap"),
        ("mae_gain", {"against": RIVAL}, "no meaning for a classifier"),
        ("accuracy", {"sample_weight": ONES}, "needs a max_weight"),
        ("accuracy", {"max_weight": 1}, "would be ignored"),
        ("accuracy", {"sample_weight": 2 * ONES, "max_weight": 1}, "row 0 is 2, outside"),
        ("accuracy", {"sample_weight": -ONES, "max_weight": 1}, "row 0 is -1, outside"),
        ("accuracy", {"sample_weight": ONES * np.nan, "max_weight": 1}, "missing value"),
        ("accuracy", {"sample_weight": 0 * ONES, "max_weight": 1}, "0 in every row"),
        ("accuracy", {"sample_weight": ONES[1:], "max_weight": 1}, "450"),
        ("accuracy", {"sample_weight": SIDE[HELD], "max_weight": 1}, "real numbers"),
        ("accuracy", {"sample_weight": ONES, "max_weight": np.inf}, "max_weight"),
    ],
)
def test_a_call_with_no_meaning_says_why(name, options, message):
    with pytest.raises(ValueError, match=message):
        held_out(name, **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("accuracy_gain", {"against": RIVAL}),
        ("recall_gap", {"by": SIDE}),
        ("accuracy", {"sample_weight": WEIGHTS, "max_weight": 4}),
    ],
)
def test_a_posteriors_mean_is_refused_with_the_remedy(name, options):
    with pytest.raises(ValueError, match="rounded"):
        certify_metrics(Classifier(predictor="mean").fit(X, LABELS), X, LABELS, name, **options)


@pytest.mark.slow
def test_the_widths_are_near_those_of_the_normal_approximations():
    rows, y = make_classification(21_000, 6, weights=[0.75], flip_y=0.1, random_state=0)
    model, rival = (LogisticRegression().fit(rows[:n], y[:n]) for n in (1000, 30))
    # The margin of a gain in ROC AUC varies with the deal, and one row fewer gives another.
    found = [[*widths(model, rival, rows[start:], y[start:])] for start in range(1000, 1005)]
    (accuracy, _, precision), auc = found[0], np.mean([each[1][1:] for each in found], axis=0)
    assert 1 < accuracy[1] / accuracy[2] < 1.1 and 1 < auc[0] / auc[1] < 2.5
    assert 0 < precision[1] < 0.06


@pytest.mark.parametrize("kind", ["list", "column", "Int64", "category", "object", "polars"])
def test_weights_may_come_in_any_container(kind):
    pd, whole = pytest.importorskip("pandas"), np.ceil(WEIGHTS[HELD]).astype(int)
    given = {"list": whole.tolist(), "column": whole[:, None]}.get(kind)
    if kind == "polars":
        given = pytest.importorskip("polars").Series(whole)
    elif given is None:
        given = pd.Series(whole, dtype=kind)
    expected = held_out("accuracy", sample_weight=whole, max_weight=4)
    assert held_out("accuracy", sample_weight=given, max_weight=4) == expected


def test_a_gap_that_lost_a_subgroup_in_storage_is_refused():
    document = json.loads(held_out("recall_gap", by=GROUPS[HELD] % 3).to_json())
    del document["metrics"][0]["between"][0]
    with pytest.raises(ValueError, match="do not fit the formula"):
        MetricsCertificate.from_json(json.dumps(document))


def test_gains_and_gaps_are_drawn_on_axes_of_their_own():
    plt = pytest.importorskip("matplotlib.pyplot")
    found = held_out(["recall", "recall_gain", "recall_gap"], against=RIVAL, by=SIDE[HELD])
    display = MetricsDisplay.from_certificate(found)
    plt.close(display.figure_)
    for ax, name in zip(display.axes_, found.metrics, strict=True):
        assert ax.get_title().startswith(name.replace("_", " "))
        assert found.bound(name) in np.concatenate([line.get_xdata() for line in ax.lines])
    assert len({ax.get_xlim() for ax in display.axes_}) == 3


def test_a_rivals_third_class_is_no_false_positive():
    rival = GaussianNB().fit(X[FIT], np.where(TARGET < -1, 2, LABELS)[FIT])
    found = held_out(["balanced_accuracy_gain", "fpr_gain"], against=rival)
    own, theirs = (np.mean(m.predict(X[HELD])[LABELS[HELD] == 0] == 1) for m in (MODEL, rival))
    assert found.bound("fpr_gain") < found.estimate("fpr_gain") == pytest.approx(theirs - own)
    alone = held_out("balanced_accuracy_gain", against=rival, delta=0.05 * 2 / 3)
    assert found.bound("balanced_accuracy_gain") == pytest.approx(alone.bound(*alone.metrics))


def test_a_rival_in_single_precision_does_not_cut_the_models_log_loss():
    model = DecisionTreeClassifier(random_state=0).fit(X[FIT], LABELS[FIT])
    rival = LogisticRegression().fit(X[FIT].astype("f4"), LABELS[FIT])
    rows, y = X[HELD].astype("f4"), LABELS[HELD]
    assert rival.predict_proba(rows).dtype == "f4"
    found = certify_metrics(model, rows, y, "log_loss_gain", held_out=True, against=rival)
    own, theirs = (metrics.log_loss(y, each.predict_proba(rows)) for each in (model, rival))
    assert found.estimate("log_loss_gain") == pytest.approx(theirs - own)
    assert found.bound("log_loss_gain") < theirs - own


def test_a_range_that_may_cut_the_rivals_errors_is_named_as_a_cap():
    model = CertifiedRegressor(LinearRegression(), target_range=(-12, 12)).fit(X, TARGET)
    for constant in 0, 100:
        rival = DummyRegressor(strategy="constant", constant=constant)
        found = certify_metrics(model, X, TARGET, "mae_gain", against=rival)
        assert "capped at 24" in str(found)


def test_a_gain_survives_two_roundings_of_the_caps_square():
    caps = np.random.default_rng(0).uniform(1, 100, 50_000).tolist()
    cap = max(caps, key=lambda each: each * each > each**2)
    model, rival = (DummyRegressor().fit([[0]], [value]) for value in (0, 1000))
    rows, y = np.zeros((200, 1)), np.zeros(200)
    found = certify_metrics(model, rows, y, "mse_gain", held_out=True, against=rival, loss_cap=cap)
    assert 0.9 * cap**2 < found.bound("mse_gain") < cap**2


@pytest.mark.parametrize("is_weighted", [False, True])
def test_an_estimate_of_zero_is_exact(is_weighted):
    wrong = LogisticRegression(C=1e6).fit([[-1], [1]], [1, 0])
    rng, names = np.random.default_rng(0), ["accuracy", "recall", "f1", "roc_auc"]
    for size in range(50, 62):
        rows = rng.choice([-1, 1], (size, 1)) * rng.uniform(1, 2, (size, 1))
        weights = {"sample_weight": rng.random(size), "max_weight": 1} if is_weighted else {}
        found = certify_metrics(wrong, rows, 1 * (rows[:, 0] > 0), names, held_out=True, **weights)
        assert [found.estimate(name) for name in names] == [0] * 4
