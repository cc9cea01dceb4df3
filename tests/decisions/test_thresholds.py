import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from scipy.stats import beta, binom
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_classifiers_classes, check_estimator

from benchmarks.threshold_worlds import (
    WORLDS,
    GivenChance,
    false_counterparts,
    false_later_bounds,
    false_shares,
)
from skpacbayes import (
    BoundedLoss,
    CertifiedClassifier,
    CertifiedThresholdClassifier,
    MetricsCertificate,
    PACBayesLogisticClassifier,
    UncertifiableError,
    VacuousBoundWarning,
    certify,
    certify_metrics,
    holdout_certificate,
    make_certified_pipeline,
)
from skpacbayes._certificate.body import charged
from skpacbayes._decisions.search import _SPREAD, _STARTS, fallback_tests
from skpacbayes._nesting.layers import innermost

ROWS, LABELS = make_classification(
    2400, 5, n_redundant=0, flip_y=0.03, class_sep=1.3, random_state=1
)
(X, X_HELD, X_NEW), (Y, Y_HELD, Y_NEW) = np.split(ROWS, 3), np.split(LABELS, 3)
LOGISTIC, RECALL = LogisticRegression().fit(X, Y), {"recall": 0.9}


def own(**settings):
    return PACBayesLogisticClassifier(split_prior=True, **settings)


def held(require=RECALL, model=LOGISTIC, X=X_HELD, y=Y_HELD, **settings):
    return CertifiedThresholdClassifier(model, require, held_out=True, **settings).fit(X, y)


def most_errors(n_rows, rate, level):
    return int(np.sum(binom.cdf(np.arange(n_rows), n_rows, rate) <= level)) - 1


def count(model, label, predicted, rows=slice(None), X=X_HELD, y=Y_HELD):
    return int(np.sum((y == label)[rows] & (model.predict(X) == predicted)[rows]))


@pytest.fixture(scope="module")
def fitted():
    return CertifiedThresholdClassifier(own(), RECALL).fit(X, Y)


def test_a_pass_hands_on_its_share_and_a_failure_loses_it():
    needed = [0.3, 0.5, 0.6, 0.1, 0.3, 0.5]
    weights = [0.5, 0, 0, 0, 0.3, 0.2]
    assert fallback_tests(lambda i, share: share >= needed[i], weights) == [0, 1, 4, 5]
    assert sum(_STARTS.values()) + _SPREAD <= 1 + 1e-15


@pytest.mark.parametrize("model", [LOGISTIC, RidgeClassifier().fit(X, Y)], ids=["chance", "score"])
@pytest.mark.parametrize("label", [0, 1])
def test_a_monotone_requirement_ships_the_order_statistic(model, label):
    chosen = held(model=model, pos_label=label)
    assert count(chosen, label, 1 - label) == most_errors(np.sum(label == Y_HELD), 0.1, 0.045)
    same = FixedThresholdClassifier(model, threshold=chosen.threshold_, pos_label=label)
    assert (same.predict(X_NEW) == chosen.predict(X_NEW)).all()
    chosen = held({"fpr": 0.1}, model, pos_label=label)
    assert count(chosen, 1 - label, label) == most_errors(np.sum(label != Y_HELD), 0.1, 0.045)


def test_requirements_at_one_end_are_free_and_opposed_ones_share():
    n_positives, n_negatives = np.sum(Y_HELD), np.sum(1 - Y_HELD)
    chosen = held({"specificity": 0.9, "selection_rate": 0.9})
    assert count(chosen, 0, 1) == most_errors(n_negatives, 0.1, 0.045)
    chosen = held({"recall": 0.8, "specificity": 0.5}, maximise="specificity")
    assert count(chosen, 1, 0) == most_errors(n_positives, 0.2, 0.0225)


@pytest.mark.parametrize(
    "estimator",
    [
        own(),
        PACBayesLogisticClassifier(predictor="rounded"),
        make_certified_pipeline(StandardScaler(), own()),
        GridSearchCV(own(), {"prior_fraction": [0.3, 0.5]}, cv=2),
        CertifiedClassifier(RidgeClassifier()),
    ],
    ids=["split", "rounded", "pipeline", "search", "any model"],
)
def test_the_tests_pay_every_charge_of_the_model(estimator):
    model = CertifiedThresholdClassifier(estimator, {"recall": 0.7}).fit(X, Y)
    inner = getattr(model.estimator_, "best_estimator_", model.estimator_)
    inner = innermost(inner)
    issued, rows = certify(model.estimator_), inner.certified_rows_
    nats = issued.kl + sum(issued.charges.values()) + inner._record_.calibration_charge
    assert nats > 0.5
    allowed = most_errors(Y[rows].sum(), 0.3, 0.045 * np.exp(-nats))
    assert count(model, 1, 0, rows, X, Y) == allowed
    assert model.certificate_.verify(model)


@pytest.mark.parametrize(
    ("require", "goal"),
    [
        ({"ppv": 0.9}, "recall"),
        ({"npv": 0.9}, "specificity"),
        ({"recall": 0.8, "precision": 0.8}, "balanced_accuracy"),
        ({"f1": 0.8}, "f1"),
        ({"balanced_accuracy": 0.8, "selection_rate": 0.5}, "recall"),
    ],
)
def test_the_report_meets_the_requirements_and_bounds_the_counterpart(require, goal):
    model = held(require)
    certificate = model.certificate_
    assert certificate.meets_requirements
    assert certificate.metrics[-1] == goal
    fresh = certify_metrics(model, X_HELD, Y_HELD, certificate.metrics, held_out=True)
    assert certificate.estimate(goal) == fresh.estimate(goal)
    assert certificate.charges["other bounds"] == pytest.approx(np.log(10))


def test_a_cost_is_minimised_among_the_thresholds_that_pass():
    cost = BoundedLoss("cost", lambda y, p: 20.0 * (y > p) + (y < p), 20)
    cheap, usual = held(maximise=cost), held()
    costs = [cost.values(Y_HELD, each.predict(X_HELD)).mean() for each in (cheap, usual)]
    assert cheap.certificate_.estimate("cost") == pytest.approx(costs[0])
    assert costs[0] < costs[1]


def test_a_required_loss_does_not_vouch_for_another_of_its_name():
    misses, errors = (BoundedLoss("cost", each, 1) for each in (np.greater, np.not_equal))
    model = held({misses: 0.03}, maximise="specificity")
    same, other = (
        certify_metrics(model, X_HELD, Y_HELD, each, held_out=True) for each in (misses, errors)
    )
    assert same.bound("cost") == 0.03 < other.estimate("cost") < other.bound("cost")


def test_tied_scores_go_together_and_float32_does_not_round_the_threshold():
    scores = np.repeat([0.1, 0.3, 0.3, 0.8], [100, 50, 20, 80]).astype(np.float32)[:, None]
    y = np.repeat([0, 1], [150, 100])
    model = held(RECALL, GivenChance(), scores, y)
    assert model.predict(scores).sum() == 150
    model.threshold_ = float(np.nextafter(float(scores[100, 0]), 1))
    assert model.predict(scores).sum() == 80


def test_a_threshold_that_calls_every_row_is_said_to():
    y = np.tile([0, 1], 100)
    with pytest.warns(VacuousBoundWarning, match="same label"):
        model = held(RECALL, GivenChance(), np.zeros((200, 1)), y)
    assert model.certificate_.meets_requirements


def test_a_failure_says_how_near_it_came_and_leaves_no_fit():
    model = held()
    with pytest.raises(
        UncertifiableError, match=r"(?s)on 30 certified rows.*more certified rows would"
    ):
        model.fit(X_HELD[:30], Y_HELD[:30])
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.raises(UncertifiableError, match=r"0\.99 is required.*itself falls short"):
        held({"recall": 0.99, "precision": 0.99})


def test_the_tests_count_only_at_their_own_level_or_a_higher_one(fitted):
    certificate = fitted.certificate_
    assert certificate.bound("recall") == certificate.with_delta(0.1).bound("recall") == 0.9
    for stricter in (certificate.with_delta(0.049), charged(certificate, {"search": 0.01})):
        assert stricter.bound("recall") < 0.9
        assert stricter.meets_requirements is False
        assert stricter.verify(fitted)
    assert certificate.with_delta(0.01).with_delta(0.05) == certificate


@pytest.mark.parametrize("kind", ["own", "foreign"])
def test_storage_keeps_the_rule_and_verify_notices_another(fitted, kind):
    model = fitted if kind == "own" else held()
    stored = MetricsCertificate.from_json(model.certificate_.to_json())
    loaded = pickle.loads(pickle.dumps(model))
    assert stored == loaded.certificate_ == model.certificate_
    assert json.loads(stored.to_json())["threshold"]["at_least"] == model.threshold_
    assert repr(model.threshold_) in stored.to_page()
    assert stored.verify(loaded.set_params(pos_label=0))
    assert (loaded.predict(X_NEW) == model.predict(X_NEW)).all()
    assert not stored.verify(loaded.estimator_)
    moved = copy.deepcopy(loaded)
    moved.threshold_ += 1e-9
    assert not stored.verify(moved)
    loaded.estimator_.coef_[0, 0] += 1
    assert not stored.verify(loaded)


def test_later_bounds_on_the_same_rows_pay_for_the_threshold(fitted):
    same = FixedThresholdClassifier(fitted.estimator_, threshold=fitted.threshold_)
    ours, theirs = (certify_metrics(each, X, Y, "f1", by=X[:, 0] > 0) for each in (fitted, same))
    assert ours.bound("f1", True) == theirs.bound("f1", True)
    assert certify(fitted).bound == certify(same).bound
    with pytest.raises(UncertifiableError, match="not held out"):
        certify_metrics(fitted, X, Y, "f1", held_out=True)


@pytest.mark.parametrize("held_out", [False, True])
def test_a_later_report_on_the_same_rows_keeps_the_requirement(held_out):
    model = held(delta=0.1) if held_out else CertifiedThresholdClassifier(own(), RECALL, delta=0.1)
    rows = (X_HELD, Y_HELD) if held_out else (X, Y)
    model = model if held_out else model.fit(*rows)

    def later(model=model, metrics="recall", **settings):
        return certify_metrics(model, *rows, metrics, held_out=held_out, **settings)

    metrics = ["recall", "recall_gap", "accuracy_gain", "roc_auc", "average_precision"]
    found = later(
        metrics=metrics, by=rows[0][:, 0] > 0, against=LogisticRegression().fit(X_NEW, Y_NEW)
    )
    assert (found.bound("recall"), found.delta) == (0.9, 0.1)
    assert max(found.bound("recall", each) for each in found.subgroups) < 0.9
    assert all("other bounds" in each.charges for each in found._claims[:-1] if each.parts)
    assert MetricsCertificate.from_json(found.to_json()).verify(model)
    assert later(require=RECALL).meets_requirements
    assert not later(require={"recall": 0.91}).meets_requirements
    moved = copy.deepcopy(model)
    moved.threshold_ += 1e-9
    untested = [
        later(moved),
        later(delta=0.09),
        later(n_candidates=2),
        later(pos_label=0),
        later(metrics="f1"),
        later(sample_weight=np.ones(800), max_weight=1),
    ]
    if held_out:
        untested.append(later(groups=np.arange(800) // 2))
        untested.append(certify_metrics(model, X_HELD[1:], Y_HELD[1:], "recall", held_out=True))
    assert not any("requirements" in each.charges for each in untested)


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("metric", ["recall", "specificity"])
def test_the_class_that_had_no_say_pays_for_no_threshold(metric, label):
    model, goal = held({metric: 0.9}, pos_label=label), ({"recall", "specificity"} - {metric}).pop()
    other = label if goal == "recall" else 1 - label
    right, wrong = count(model, other, other), count(model, other, 1 - other)
    assert model.certificate_.bound(goal) == pytest.approx(
        beta.ppf(0.0025 * 0.99, right, wrong + 1)
    )
    X_other = np.where((other == Y_HELD)[:, None], X_NEW, X_HELD)
    again = held({metric: 0.9}, X=X_other, pos_label=label)
    assert again.threshold_ == pytest.approx(model.threshold_, abs=1e-6)
    swayed = held({metric: 0.9, "selection_rate": 0.99}, maximise=goal, pos_label=label)
    assert all(each.charges["threshold"] > 6 for each in swayed.certificate_._claims[:-1])


def test_a_tree_keeps_its_ties_apart_in_the_report():
    model = CertifiedThresholdClassifier(
        CertifiedClassifier(DecisionTreeClassifier(random_state=0)), {"recall": 0.7}
    ).fit(X, Y)
    assert (model.predict(X_NEW) == model.estimator_.predict(X_NEW)).all()
    assert model.certificate_.bound("specificity") > 0.7


def test_bunched_scores_get_the_folds_knots_or_else_advice():
    flat, require = RidgeClassifier(alpha=1e6), {"precision": 0.8}
    model = CertifiedThresholdClassifier(CertifiedClassifier(flat), require, pos_label=0).fit(X, Y)
    assert model.certificate_.bound("recall") > 0.6
    with pytest.raises(UncertifiableError, match="Calibrate the model"):
        held(require, flat.fit(X[:500], Y[:500]))


def test_held_out_rows_that_chose_the_threshold_are_known_again():
    model = held()
    for rows in (slice(None), slice(None, None, -1), slice(200)):
        given = model, X_HELD[rows], Y_HELD[rows]
        assert certify_metrics(*given, "f1", held_out=True).charges["threshold"] > 6
        assert holdout_certificate(*given).charges["threshold"] > 6
    assert not certify_metrics(model, X_NEW, Y_NEW, "recall", held_out=True).charges
    with pytest.raises(UncertifiableError, match="chose its threshold on them"):
        holdout_certificate(make_pipeline(FunctionTransformer(), model), X_HELD, Y_HELD)
    with pytest.raises(UncertifiableError, match="against had its threshold chosen"):
        certify_metrics(LOGISTIC, X_HELD, Y_HELD, "accuracy_gain", against=model, held_out=True)


def test_held_out_rows_are_known_in_a_changed_frame_and_after_rounding():
    fit, rows, new = (pd.DataFrame(each, columns=list("abcde")) for each in (X, X_HELD, X_NEW))
    reader = make_column_transformer(("passthrough", list("abcd")))
    model = held(model=make_pipeline(reader, LogisticRegression()).fit(fit, Y), X=rows)
    for changed in (
        rows.assign(f=1.0)[:200],
        rows.iloc[:200, ::-1],
        rows.assign(e=0),
        rows.round(5),
    ):
        found = holdout_certificate(model, changed, Y_HELD[: len(changed)])
        assert found.charges["threshold"] > 6
    assert not holdout_certificate(model, new.assign(f=1.0), Y_NEW).charges


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("require", [{"precision": 0.7}, {"recall": 0.7, "selection_rate": 0.7}])
def test_a_threshold_keeps_clear_of_a_trees_ties(require, label):
    tree = DecisionTreeClassifier(random_state=0).fit(X, Y)
    model = held(require, tree, maximise="recall", pos_label=label)
    assert (model.predict(X_HELD) == tree.predict(X_HELD)).all()
    found = holdout_certificate(model, X_HELD, Y_HELD)
    assert found.bound < 1 - tree.score(X_HELD, Y_HELD) + 0.07


def test_a_threshold_that_is_no_number_is_refused():
    model = held()
    model.threshold_ = np.nan
    with pytest.raises(ValueError, match="NaN"):
        holdout_certificate(model, X_HELD, Y_HELD)
    assert not model.certificate_.verify(model)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("wrap", [clone, make_pipeline, make_certified_pipeline])
def test_groups_reach_the_estimator_and_are_counted(wrap, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        model = CertifiedThresholdClassifier(wrap(own()), {"recall": 0.8})
        model.fit(X, Y, groups=np.arange(len(Y)) // 4)
    assert model.certificate_.n_samples == 100
    assert "on new groups" in model.certificate_.summary()


def test_frames_sparse_rows_and_text_labels_give_the_same_threshold(fitted):
    frame, words = pd.DataFrame(X, columns=list("abcde")), np.array(["no", "yes"])[Y]
    for rows in (sparse.csr_array(X), frame):
        model = clone(fitted).fit(rows, words)
        assert model.threshold_ == pytest.approx(fitted.threshold_, rel=1e-4)
    assert list(model.feature_names_in_) == list("abcde")
    assert ((model.predict(frame) == "yes") == fitted.predict(X)).all()


def test_a_fitted_estimator_is_never_refitted_or_shared(fitted):
    frozen = CertifiedThresholdClassifier(FrozenEstimator(fitted.estimator_), RECALL)
    assert clone(frozen).fit(X, Y).threshold_ == fitted.threshold_
    with pytest.raises(UncertifiableError, match="not held out"):
        frozen.set_params(held_out=True).fit(X, Y)
    inner = copy.deepcopy(LOGISTIC)
    model = held(model=inner)
    inner.fit(X, 1 - Y)
    assert model.score(X_NEW, Y_NEW) > 0.8


@pytest.mark.parametrize(
    ("estimator", "settings", "message"),
    [
        (PACBayesLogisticClassifier(predictor="mean"), {}, "posterior's mean"),
        (LogisticRegression(), {"held_out": True}, "must be fitted"),
        (LinearRegression(), {}, "needs a classifier"),
        (FixedThresholdClassifier(own()), {}, "threshold of its own"),
        (LogisticRegression().fit(X, np.arange(800) % 3), {"held_out": True}, "Only binary"),
        (own(), {"require": {}}, "at least one"),
        (own(), {"require": {"recall": 90}}, "not as 90"),
        (own(), {"require": {"auc": 0.9}}, "No threshold changes roc_auc"),
        (own(), {"require": {"recall_gap": 0.1}}, "needs subgroups or a rival"),
        (
            make_pipeline(FunctionTransformer(np.cumsum, kw_args={"axis": 0}), own()),
            {},
            "inside CertifiedC",
        ),
        (own(), {"maximise": "brier"}, "No threshold changes"),
        (own(), {"pos_label": "yes"}, "not among the classes"),
        (own(), {"delta": 5}, "delta must be"),
    ],
)
def test_what_cannot_be_certified_is_refused(estimator, settings, message):
    with pytest.raises(ValueError, match=message):
        CertifiedThresholdClassifier(estimator, **{"require": RECALL, **settings}).fit(X, Y)


def test_dask_rows_are_refused_with_a_remedy():
    array = pytest.importorskip("dask.array")
    with pytest.raises(ValueError, match="in memory"):
        CertifiedThresholdClassifier(own(), RECALL).fit(array.from_array(X), Y)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
def test_scikit_learns_checks_pass_but_for_the_one_that_forbids_a_threshold():
    # Its tables have too few rows to certify anything, so nothing much is required.
    model = CertifiedThresholdClassifier(own(), {"selection_rate": 1.0})
    results = check_estimator(model, on_fail=None, on_skip=None)
    failed = {each["check_name"] for each in results if each["status"] == "failed"}
    # The first wants predict to be the likeliest class, and the second wants both to be predicted.
    assert failed == {"check_classifiers_train", "check_classifiers_classes"}
    check_classifiers_classes("threshold", model.set_params(maximise="accuracy"))


@pytest.mark.slow
@pytest.mark.parametrize("world", WORLDS)
def test_a_requirement_is_missed_at_most_delta_of_the_time_and_the_control_fails(world):
    only_doubles = world in ("opposed", "sides")  # the level, which takes many samples to show
    repeats, delta = (50, 0.4) if only_doubles else (12, 0.1)
    ours, control = false_shares(world, repeats, delta)
    assert ours <= binom.isf(0.01, repeats, delta) / repeats
    assert control > max(delta, ours + 0.1)


@pytest.mark.slow
def test_the_other_bounds_are_true_and_their_controls_fail():
    ours, control = false_counterparts(30, 0.8)
    assert ours <= binom.isf(0.01, 30, 0.8 / 20) / 30 < control
    ours, control = false_later_bounds(6, 0.3)
    assert ours <= 0.3 < control
