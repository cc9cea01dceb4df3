"""Each bound is watched as the certificate states it, or is listed with the reason why not."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from monitored import (
    WORDS,
    Classifier,
    Regressor,
    figures,
    labelled,
    numeric,
    of_classifier,
    of_regressor,
)
from sklearn import metrics
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

from skpacbayes import (
    BoundedLoss,
    Certificate,
    CertifiedClassifier,
    CertifiedRegressor,
    CertifiedThresholdClassifier,
    PACBayesLinearRegressor,
    PACBayesLogisticClassifier,
    RiskMonitor,
    certify_metrics,
    read_certificate,
)
from skpacbayes._certificate.body import amended
from skpacbayes._metrics.table import OF_CLASSIFIERS

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = sorted(path for path in FIXTURES.glob("0.[12].*/*.json") if path.stem != "expected")
near = partial(pytest.approx, rel=1e-3)  # the summary prints four digits
THREE = np.array(["a", "b", "c"])


def limits(monitor):
    return [watch.limit for watch in monitor._plan.watches]


def test_figures_are_those_of_scikit_learn():
    names = ["accuracy", "balanced_accuracy", "precision", "recall", "specificity", "f1", "brier"]
    batch = labelled(0, error=0.3)
    y, predicted, scores = batch.values()
    assert figures(RiskMonitor(of_classifier(names)).update(**batch)) == {
        "accuracy": near(metrics.accuracy_score(y, predicted)),
        "balanced accuracy": near(metrics.balanced_accuracy_score(y, predicted)),
        "precision for class yes": near(metrics.precision_score(y, predicted, pos_label="yes")),
        "recall for class yes": near(metrics.recall_score(y, predicted, pos_label="yes")),
        "specificity for class yes": near(metrics.recall_score(y, predicted, pos_label="no")),
        "F1 for class yes": near(metrics.f1_score(y, predicted, pos_label="yes")),
        "Brier score": near(metrics.brier_score_loss(y, scores[:, 1], pos_label="yes")),
    }


def check_against_estimates(certificate, **rows):
    """On the certified rows, the monitor's figures are the certificate's own estimates."""
    monitor = RiskMonitor(certificate).update(**rows)
    watches, stated = monitor._plan.watches, certificate._each()
    for watch, track in zip(watches, monitor._contents.state.tracks, strict=True):
        assert watch.shown(track.mean_losses[0]) == pytest.approx(stated[watch.number].estimate)
        assert watch.shown(watch.limit) == pytest.approx(stated[watch.number].bound)
    assert len(watches) + len(monitor._plan.unwatched) == len(stated)
    assert sum(watch.share for watch in watches) == pytest.approx(1)
    assert not monitor.alarm and "no plain mean" not in monitor.summary()
    return {watch.figure.metric for watch in watches}


def beside_rows(kind):
    rng = np.random.default_rng(0)
    beside = {"by": rng.choice(["east", "west"], 1000)}
    if "groups" in kind:
        beside["groups"] = rng.integers(300, size=1000)
    if "weights" in kind:
        beside["sample_weight"] = rng.integers(4, size=1000)
    return beside, {"max_weight": 3 if "weights" in kind else None}


@pytest.mark.parametrize(
    ("classes", "kind"),
    [
        (WORDS, "rows"),
        (WORDS, "groups"),
        (WORDS, "weights"),
        pytest.param(THREE, "rows", marks=pytest.mark.slow),
        pytest.param(THREE, "groups", marks=pytest.mark.slow),
        pytest.param(THREE, "groups and weights", marks=pytest.mark.slow),
    ],
)
def test_every_entry_of_the_table_is_watched_as_it_was_certified_or_else_listed(classes, kind):
    beside, limit = beside_rows(kind)
    names = [metric.name for metric in OF_CLASSIFIERS if kind == "rows" or not metric.of_pairs]
    certificate = of_classifier(names, classes, **beside, **limit)
    watched = check_against_estimates(
        certificate, **labelled(1000, 1000, classes=classes), **beside
    )
    listed = {"roc_auc", "gini", "average_precision", "calibration_error", "f1_macro"}
    if "weights" in kind:
        listed |= {"balanced_accuracy", "precision_macro", "recall_macro"}
    assert watched == set(names) - listed


@pytest.mark.parametrize("kind", ["rows", "groups and weights"])
def test_a_regressor_is_watched_as_it_was_certified(kind):
    beside, limit = beside_rows(kind)
    certificate = of_regressor(["mae", "mse", "rmse"], loss_cap=5, **beside, **limit)
    assert len(check_against_estimates(certificate, **numeric(1000, 1000), **beside)) == 3


def test_ranks_are_not_watched_under_weights_either():
    weights = {"sample_weight": np.resize([1, 2], 200), "max_weight": 2}
    monitor = RiskMonitor(of_classifier(["accuracy", "auc", "ap"], n=200, **weights))
    assert [*figures(monitor)] == ["weighted accuracy"]
    assert "weighted average precision for class yes: it depends on the ranks" in monitor.summary()


def test_a_weighted_figure_follows_the_heavy_rows():
    certificate = of_classifier("accuracy", sample_weight=np.full(1000, 10), max_weight=10)
    good, bad = labelled(0, 3000, error=0.02), labelled(1, 3000, error=0.5)
    batch = {name: np.concatenate([good[name], bad[name]]) for name in good}
    right = batch["y_true"] == batch["y_pred"]
    weights = np.repeat([10, 1], 3000)
    monitor = RiskMonitor(certificate).update(**batch, sample_weight=weights)
    assert not monitor.alarm and right.mean() < 0.75
    monitor.update(**bad, sample_weight=np.full(3000, 5))
    overall = np.average([*right, *right[3000:]], weights=[*weights, *np.full(3000, 5)])
    assert monitor.alarm and figures(monitor) == {"weighted accuracy": near(overall)}


def test_comparisons_are_listed_and_never_taken_for_their_metric():
    names = ["accuracy", "accuracy_gain", "recall_gap", "selection_rate_ratio"]
    beside = beside_rows("rows")[0]
    certificate = of_classifier(names, against=Classifier(), **beside)
    assert check_against_estimates(certificate, **labelled(1000, 1000), **beside) == {"accuracy"}
    text = RiskMonitor(certificate).summary()
    assert "accuracy gain: it depends on the rival's" in text
    assert text.count("it compares subgroups") == 2
    with pytest.raises(ValueError, match=r"no bound that can be watched.*rival"):
        RiskMonitor(of_regressor("mae_gain", against=Regressor(), loss_cap=5))


@pytest.mark.parametrize(
    "model",
    [
        PACBayesLogisticClassifier(split_prior=True),
        CertifiedClassifier(GaussianNB()),
        CertifiedThresholdClassifier(CertifiedClassifier(GaussianNB()), {"recall": 0.9}),
        PACBayesLinearRegressor(),
        CertifiedRegressor(LinearRegression()),
        CertifiedRegressor(LinearRegression(), loss="squared_error", target_range=(-2, 2)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_estimator_is_watched_through_its_own_predictions(model):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, size=(3000, 2))
    y = X[:, 0] + rng.uniform(-0.3, 0.3, 3000)
    y = WORDS[1 * (y > 0)] if is_classifier(model) else y
    monitor = RiskMonitor(model.fit(X[:1000], y[:1000]).certificate_)
    assert not monitor.update(y[1000:2000], model.predict(X[1000:2000])).alarm
    monitor = RiskMonitor.from_json(monitor.to_json())
    assert monitor.update(y[2000:], model.predict(X[2000:] - 0.5)).alarm
    if isinstance(model, CertifiedThresholdClassifier):
        assert "recall for class yes was to be at least 0.9" in monitor.summary()


def test_a_label_that_the_certified_rows_had_and_the_model_lacks_is_an_error_of_the_model():
    y, _, scores = labelled(0, 1000).values()
    certificate = certify_metrics(Classifier(), scores, ["?", *y[1:]], "accuracy", held_out=True)
    assert figures(RiskMonitor(certificate).update(["?", "no"], ["no", "no"])) == {"accuracy": 0.5}


@pytest.mark.parametrize(
    "name", ["accuracy", "balanced_accuracy", "ppv", "f1", "brier", "log_loss"]
)
def test_a_worse_model_refutes_a_floor_and_a_ceiling_alike(name):
    monitor = RiskMonitor(of_classifier(name))
    assert not monitor.update(**labelled(0, 1000)).alarm
    assert monitor.update(**labelled(1, 1000, error=0.4)).alarm


def test_log_loss_keeps_the_cap_of_the_certificate():
    certificate = of_classifier("log_loss")
    monitor = RiskMonitor(certificate).update(WORDS, WORDS[::-1], y_score=[1.0, 0.0])
    assert [*figures(monitor).values()] == [near(certificate._each()[0].cap)]


def test_errors_are_capped_before_squaring():
    batch = numeric(0, scale=3)
    errors = np.minimum(abs(batch["y_true"] - batch["y_pred"]), 2)
    monitor = RiskMonitor(of_regressor(["mae", "mse", "rmse"], loss_cap=2)).update(**batch)
    squared = np.mean(errors**2)
    assert [*figures(monitor).values()] == near([errors.mean(), squared, squared**0.5])
    assert len(monitor.refuted) == 3


@pytest.mark.parametrize(
    ("name", "error"), [("ranged_regressor", 3), ("ranged_squared", 9), ("paper_regressor", 51)]
)
def test_predictions_are_clipped_only_where_the_certified_ones_were(name, error):
    certificate = Certificate.from_json((FIXTURES / "0.2.0" / f"{name}.json").read_bytes())
    assert [*figures(RiskMonitor(certificate).update([-1], [50])).values()] == [error]


@pytest.mark.filterwarnings("ignore:Some bounds are not watched")
@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_released_certificate_is_watched(path):
    certificate = read_certificate(path)
    monitor = RiskMonitor.from_json(RiskMonitor(certificate).to_json())
    assert monitor.certificate == certificate
    labels = getattr(certificate, "class_bounds", WORDS)
    y = np.resize([-2.0, 2.0] if labels is None else list(labels), 600)
    groups = np.arange(600) // 2 if certificate._grouped else None
    assert not monitor.update(y, y, groups=groups).alarm
    assert monitor.update(y, np.roll(y, 1), groups=groups).alarm


def test_a_posterior_mean_is_held_to_its_figures_and_not_to_their_routes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 2))
    y = X[:, 0] + 0.1 * rng.normal(size=1500)
    model = PACBayesLogisticClassifier(predictor="mean").fit(X, y > 0)
    certificate = certify_metrics(model, X, y > 0, ["precision", "f1"])
    assert certificate._each()[0].formula == "precision from rates"
    precision, f1 = certificate.bound("precision"), certificate.bound("f1")
    assert limits(RiskMonitor(certificate)) == pytest.approx([1 - precision, 1 - f1 / (2 - f1)])
    model = PACBayesLinearRegressor(loss="squared_error").fit(X, y)
    certificate = certify_metrics(model, X, y, ["mae", "rmse"])
    expected = [certificate.bound("mae"), certificate.bound("rmse") ** 2]
    assert limits(RiskMonitor(certificate)) == pytest.approx(expected)


def test_balanced_accuracy_is_not_refuted_by_one_class_while_the_mean_holds():
    monitor = RiskMonitor(of_classifier(["balanced_accuracy", "recall"]))
    y = np.repeat(WORDS, [500, 9500])
    predicted = np.repeat(WORDS, [2400, 7600])  # the recalls are 1 and 0.8
    assert monitor.update(y, predicted).refuted == ("recall for class yes",)


def test_a_batch_that_lacks_a_class_does_not_count_towards_balanced_accuracy():
    monitor = RiskMonitor(of_classifier("balanced_accuracy")).update(["no"] * 99, ["yes"] * 99)
    assert figures(monitor) == {"balanced accuracy": None}
    assert "only the batches that hold every class" in monitor.summary()


def test_the_summary_says_that_groups_which_lack_a_class_flatter_balanced_accuracy():
    monitor = RiskMonitor(of_classifier("balanced_accuracy", groups=np.arange(1000) // 2))
    monitor.update(["no"], ["yes"], groups=[1])
    assert figures(monitor) == {"balanced accuracy": 0.5} and "flatter" in monitor.summary()


def test_groups_count_equally_and_a_class_counts_the_groups_that_hold_it():
    monitor = RiskMonitor(of_classifier(groups=np.arange(1000) // 2))
    monitor.update(["no"] * 4 + ["yes"], ["yes"] * 5, groups=list("aaabb"))
    assert [*figures(monitor).values()] == [0.75, 1, 0]
    assert monitor.update(["no"] * 500, ["yes"] * 500, groups=["c"] * 500).n_batches == 2
    assert not monitor.alarm


def test_one_subgroup_can_be_refuted_alone():
    monitor = RiskMonitor(of_classifier("accuracy", by=np.resize(["east", "west"], 1000)))
    good, bad = labelled(0, 3000, error=0.02), labelled(1, 200, error=0.5)
    batch = {name: np.concatenate([good[name], bad[name]]) for name in good}
    monitor.update(**batch, by=np.repeat(["east", "west"], [3000, 200]))
    assert monitor.refuted == ("accuracy in west",)
    with pytest.warns(UserWarning, match="by has the label 'West'"):
        monitor.update(**bad, by=["West"] * 200)
    assert "They need by, and a row that counts" in monitor.summary()


def test_bounds_that_lack_their_column_are_named_and_the_rest_go_on():
    monitor, batch = RiskMonitor(of_classifier(["accuracy", "brier"])), labelled(0)
    with pytest.warns(UserWarning, match="they need y_score"):
        monitor.update(batch["y_true"], batch["y_pred"])
    assert figures(monitor) == {"accuracy": near(0.9, abs=0.05), "Brier score": None}
    assert "They need y_score" in monitor.summary()


def test_what_cannot_be_watched_is_listed_and_takes_no_share():
    cost = BoundedLoss("cost", lambda y, predicted: y != predicted, 1)
    monitor = RiskMonitor(of_classifier(["recall", "roc_auc", cost]), false_alarm=0.01)
    assert "ROC AUC: it compares pairs" in monitor.summary()
    assert "cost: the certificate does not hold the function" in monitor.summary()
    assert monitor.summary().count("  100  ") == 1
    with pytest.raises(ValueError, match=r"no bound that can be watched. R2.*variance"):
        RiskMonitor(of_regressor("r2"))
    with pytest.raises(ValueError, match="with this tolerance, its bound says nothing"):
        RiskMonitor(of_classifier(), tolerance=1)
    with pytest.warns(UserWarning, match="vacuous"), pytest.raises(ValueError, match="says noth"):
        RiskMonitor(of_regressor(loss_cap=1e-9))


@pytest.mark.parametrize("loss", [BoundedLoss.beyond(2), BoundedLoss.beyond(3, relative=True)])
def test_errors_beyond_a_tolerance_are_watched_from_the_file_alone(loss):
    certificate = read_certificate(of_regressor([loss]).to_json())
    assert check_against_estimates(certificate, **numeric(1000, 1000)) == {loss.name}
    monitor = RiskMonitor.from_json(RiskMonitor(certificate).update(**numeric(0, 1000)).to_json())
    assert not monitor.alarm
    assert monitor.update(**numeric(1, 1000, scale=2)).alarm


@pytest.mark.parametrize("name", ["recall", "accuracy", "a_later_metric"])
def test_a_loss_that_only_bears_the_name_of_a_metric_is_not_watched(name):
    certificate = of_classifier(["f1", BoundedLoss("cost", np.not_equal, 1)])
    first, second = certificate._figures
    monitor = RiskMonitor(amended(certificate, _figures=(first, (name, *second[1:]))))
    assert [*figures(monitor)] == ["F1 for class yes"]


def test_tolerance_moves_each_bound_outwards_in_its_own_units():
    certificate = of_classifier(["f1", "brier"])
    f1, brier = certificate.bound("f1") - 0.1, certificate.bound("brier") + 0.1
    assert limits(RiskMonitor(certificate, tolerance=0.1)) == pytest.approx(
        [1 - f1 / (2 - f1), brier]
    )
    certificate, batch = of_regressor("rmse", loss_cap=5), numeric(0, 2000, scale=1.3)
    assert RiskMonitor(certificate).update(**batch).alarm
    assert not RiskMonitor(certificate, tolerance=0.4).update(**batch).alarm


def test_only_a_sound_certificate_is_watched():
    with pytest.raises(ValueError, match=r"fails verify\(\)"):
        RiskMonitor(replace(of_classifier(), bound=0.5))
    with pytest.raises(TypeError, match=r"model\.certificate_"):
        RiskMonitor(PACBayesLogisticClassifier())
