"""A validator's questions: calibration, failure, local requirements, odds, medians, tolerances."""

import json
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from metric_cases import FIT, HELD, LABELS, SIDE, TARGET, THREE, X
from scipy.stats import beta, binom
from sklearn.calibration import calibration_curve
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import confusion_matrix, median_absolute_error
from sklearn.model_selection import FixedThresholdClassifier
from synthetic import Classifier, Regressor, may_be_vacuous

from benchmarks import margins
from skpacbayes import (
    BoundedLoss,
    CertifiedClassifier,
    CertifiedIntervalRegressor,
    CertifiedRegressor,
    RiskMonitor,
    UncertifiableError,
    certify_metrics,
    certify_predictions,
    read_certificate,
)
from skpacbayes.__main__ import main
from skpacbayes._certificate.access import lines_of, reliability_of
from skpacbayes.bounds._tight import signed_mean_bound

pytestmark = may_be_vacuous
Y, BY = LABELS[HELD], SIDE[HELD]
P = LogisticRegression(C=0.05).fit(X[FIT], LABELS[FIT]).predict_proba(X[HELD])[:, 1]
SAID, VALUES = 1 * (P > 0.5), X @ [2.0, -1.0, 0.5, 0.0]


def judged(metrics=(), **options):
    return certify_predictions(Y, SAID, metrics, y_score=P, **options)


def stored(found):
    assert read_certificate(found.to_json()) == found == pickle.loads(pickle.dumps(found))
    assert found.verify()
    return json.loads(found.to_json())


def test_the_ceiling_on_calibration_is_the_largest_over_all_signs():
    stake, bands = math.sqrt(12 * math.log(20) / 300), np.minimum((10 * P).astype(int), 9)
    signs = 2 * ((np.arange(1024)[:, None] >> np.arange(10)) & 1) - 1
    terms = signs[:, bands] * (Y - P)
    # A bet that uses the logarithm itself can only be tighter, and is so by little.
    growth = np.log1p(-stake * terms).mean(axis=1) - math.log(20) / 300
    exact = (-np.expm1(growth) / stake).max()
    assert exact <= judged("calibration_error").bound("ece") < exact + 0.015


def test_a_signed_mean_is_rarely_false_where_one_without_its_squares_is_not():
    def chance(squares):
        means = 2 * np.arange(201) / 200 - 1
        given = {"mean_square": squares, "n_samples": 200, "kl": 0, "delta": 0.1}
        false = [signed_mean_bound(mean=each, **given) < 0 for each in means]
        return binom.pmf(np.arange(201), 200, 0.5) @ false

    assert chance(1.0) <= 0.1 < chance(0.0)


def test_the_bands_are_scikit_learns_with_clopper_pearson_ranges():
    found = judged("calibration_error")
    bands, words = reliability_of(found)
    _, _, said, seen, low, high, sizes = np.array([band[:7] for band in bands]).T
    np.testing.assert_allclose([seen, said], calibration_curve(Y, P, n_bins=10))
    assert found.estimate("ece") == pytest.approx(np.abs(seen - said) @ sizes / 300)
    hits = np.round(seen * sizes)
    expected = np.nan_to_num(beta.ppf(0.05 / 20, hits, sizes - hits + 1))
    np.testing.assert_allclose(low, expected, atol=1e-9)
    expected = np.nan_to_num(beta.isf(0.05 / 20, hits + 1, sizes - hits), nan=1)
    np.testing.assert_allclose(high, expected)
    assert words == "class 1" and not found.charges
    assert found.with_delta(0.01) == judged("ece", delta=0.01)
    assert np.array_equal(np.array(stored(found)["confusion"])[:2, :2], confusion_matrix(Y, SAID))
    assert found.to_page().count('<circle cx="') == len(bands)


def test_many_classes_are_judged_by_their_top_label():
    model = LogisticRegression().fit(X[FIT], THREE[FIT])
    found = certify_metrics(model, X[HELD], THREE[HELD], "ece", held_out=True)
    right, sure = model.predict(X[HELD]) == THREE[HELD], model.predict_proba(X[HELD]).max(axis=1)
    assert found.estimate("ece") == pytest.approx(margins.calibration_error(right, sure))
    assert "How often the top label" in found.summary()


def test_the_reliability_display_draws_each_range():
    pytest.importorskip("matplotlib").use("Agg")
    from matplotlib.pyplot import close

    from skpacbayes.plot import ReliabilityDisplay

    display = ReliabilityDisplay.from_certificate(found := judged("ece"))
    drawn = [(bar.get_y(), bar.get_y() + bar.get_height()) for bar in display.ax_.patches]
    np.testing.assert_allclose(drawn, [band[4:6] for band in reliability_of(found)[0]])
    close(display.figure_)
    for other, cause in (judged("accuracy"), "calibration"), (replace(found, delta=0.1), "verify"):
        with pytest.raises(ValueError, match=cause):
            ReliabilityDisplay.from_certificate(other)


def test_failure_is_shown_by_the_other_limit_at_the_whole_level_and_costs_nothing():
    hits, size = SAID[Y == 1].sum(), Y.sum()
    ceiling = beta.isf(0.05, hits + 1, size - hits)
    unshown, failed = (judged("f1", require={"recall": ceiling + e}) for e in (-1e-6, 1e-6))
    assert (unshown.fails_requirements, failed.fails_requirements) == (False, True)
    assert failed.meets_requirements is False and judged("f1").fails_requirements is None
    assert failed.bound("recall") == judged(["f1", "recall"]).bound("recall")
    assert not failed.with_delta(0.04).fails_requirements
    assert not judged(require={"recall": ceiling + 1e-6}, n_candidates=2).fails_requirements
    assert not judged(require={"recall": ceiling + 1e-6, "f1": 0.1}).fails_requirements
    assert "bad luck" in unshown.summary() and "unlikely to help" not in unshown.summary()


def test_a_failure_is_in_every_view(tmp_path, capsys):
    found = judged("accuracy", by=P > 0.4, require={"selection_rate_ratio": 0.8, "gini": 0.01})
    assert stored(found)["shown_to_fail"] == ["selection_rate_ratio"]
    frame = found.to_frame()
    assert frame.metric[frame.shown_to_fail.fillna(False)].tolist() == ["selection_rate_ratio"]
    assert frame.shown_to_fail[frame.metric == "accuracy"].isna().all()
    (path := tmp_path / "found.json").write_text(found.to_json())
    assert main(["verify", str(path)]) == 0
    assert "requirements shown to fail" in capsys.readouterr().out
    document = json.loads(found.to_json())
    document["other_ends"][0]["bound"] = 0.9
    assert not read_certificate(json.dumps(document)).verify()


@pytest.mark.parametrize(
    ("metric", "hopeless"),
    [
        *(("balanced_accuracy", 0.99), ("f1_macro", 0.99), ("gini", 0.999), ("brier_score", 0.01)),
        *(("ece", 0.001), ("accuracy_gain", 0.9), ("roc_auc_gain", 0.6)),
    ],
)
def test_each_kind_of_metric_can_fail_but_never_at_its_estimate(metric, hopeless):
    options = {"against": Y[::-1], "against_score": P[::-1]} if "gain" in metric else {}
    y, rows = np.tile(Y, 4), {key: np.tile(value, 4) for key, value in options.items()}
    rows |= {"y_true": y, "y_pred": np.tile(SAID, 4), "y_score": np.tile(P, 4)}
    found = certify_predictions(**rows, require={metric: hopeless})
    assert found.fails_requirements and stored(found)
    assert not certify_predictions(
        **rows, require={metric: found.estimate(metric)}
    ).fails_requirements


def test_failure_gives_an_unsure_row_its_best_label():
    model = FixedThresholdClassifier(CertifiedClassifier(LogisticRegression()), threshold=0.3)
    rival = DummyClassifier().fit(X[:9], LABELS[:9])
    require = {"accuracy": 0.5, "accuracy_gain": 0.0}
    found = certify_metrics(model.fit(X, LABELS), X, LABELS, require=require, against=rival)
    # With next to no level left to pay for, the two ends are still the unsure rows apart.
    for line in lines_of(found):
        ends = (*line.claims, *found._claims_of(line.other_end))
        worst, mirror = (
            each.each_part(lambda p: replace(p, kl=0.0, charges=())).evaluate(0.99) for each in ends
        )
        assert worst + mirror > line.claims[0].ceiling + 1 / 600
        assert ends[1].charges["threshold"] == ends[0].charges["threshold"] > 0


def test_the_new_bounds_read_copies_both_ways():
    model, rows = LogisticRegression().fit(X[FIT], LABELS[FIT]), np.r_[300:600, 300:400]
    names, require = ["balanced_accuracy", "ece"], {"gini": 0.5}
    every, real = (
        certify_metrics(
            model, X[rows], LABELS[rows], names, require=require, held_out=True, groups=g
        )
        for g in (None, range(400))
    )
    assert all(claim.clean is not None for claim in every._claims) and stored(every)
    assert every.bound("ece") > real.bound("ece")


def test_no_failure_is_claimed_without_a_bound_from_the_other_side():
    mean = Classifier(predictor="mean").fit(X, LABELS)
    for found in (
        certify_metrics(mean, X, LABELS, require={"accuracy": 0.999}),
        judged(require={"average_precision": 0.9999}),
        certify_predictions(TARGET, VALUES, require={"r2": 0.999}),
    ):
        assert found.meets_requirements is found.fails_requirements is False
        assert "itself falls short" in found.summary()


def test_a_requirement_may_be_about_the_whole_or_about_one_subgroup():
    plain = judged("accuracy", by=BY)
    whole, east = plain.bound("accuracy"), plain.bound("accuracy", "east")
    assert not judged(require={"accuracy": whole}, by=BY).meets_requirements
    require = {("accuracy", None): whole, ("accuracy", "east"): east, "accuracy": 0.1}
    found = judged(require=require, by=BY)
    assert found.meets_requirements and stored(found)["verdicts"] == {"accuracy": True}
    assert found.to_frame().required.tolist() == [whole, east, 0.1]
    found = judged(require=require | {("accuracy", "west"): 0.999}, by=BY)
    assert "0.999 in subgroup west: shown to fail" in found.summary()
    assert stored(found)["verdicts"] == {"accuracy": False}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"require": {("recall", "north"): 0.5}, "by": BY}, "no subgroup 'north'"),
        ({"require": {("recall", "east"): 0.5}}, "made without by"),
        ({"require": {("recall_gap", "east"): 0.5}, "by": BY}, "compares the subgroups"),
        ({"require": {("recall", None): 90}}, "not as 90"),
        ({"metrics": "equalized_odds_gap"}, "needs by="),
        ({"metrics": "calibration_error_gap", "by": BY}, "cannot be certified"),
        ({"metrics": ["accuracy", BoundedLoss.beyond(1)]}, "no meaning for a classifier"),
    ],
)
def test_what_has_no_meaning_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        judged(**options)


def test_equalized_odds_takes_the_worse_of_two_rates_at_the_whole_level():
    for ending, worse in ("gap", max), ("ratio", min):
        names = [f"{rate}_{ending}" for rate in ("recall", "false_positive_rate", "equalized_odds")]
        *each, both = (judged(name, by=BY).bound(name) for name in names)
        assert both == worse(each)


@pytest.mark.slow
def test_equalized_odds_is_fairlearns():
    fair = pytest.importorskip("fairlearn.metrics")
    for name in "equalized_odds_difference", "equalized_odds_ratio":
        expected = getattr(fair, name)(Y, SAID, sensitive_features=BY)
        assert judged(name, by=BY).estimate(name) == pytest.approx(expected)


def test_the_median_lies_between_two_order_statistics_whatever_the_outliers():
    y = TARGET + 1e9 * (np.arange(600) < 5)
    errors, rank = np.sort(np.abs(y - VALUES)), int(binom.ppf(0.95, 600, 0.5))
    found = certify_predictions(y, VALUES, require={"median_absolute_error": 0.1})
    (line,) = lines_of(found)
    assert errors[rank] <= line.figure.bound < 1.003 * errors[rank]
    assert errors[599 - rank] >= line.other_end.bound > 0.997 * errors[599 - rank]
    assert found.fails_requirements and stored(found)["loss_cap"] is None
    assert certify_predictions(y[:4], VALUES[:4], "medae").bound("medae") == math.inf
    assert certify_predictions(y, y, "medae").bound("medae") == 0
    weights = 1 + np.arange(600) % 3
    found = certify_predictions(y, VALUES, "medae", sample_weight=weights, max_weight=3)
    expected = median_absolute_error(y.repeat(weights), VALUES.repeat(weights))
    assert found.estimate("medae") == pytest.approx(expected)


def test_a_given_fold_has_no_part_in_a_bound_about_no_model():
    """Earlier rows vary more here, which would flatter R². Their positives would, precision."""
    earlier = np.arange(600) < 300
    rows = X * np.where(earlier, 3, 1)[:, None]
    y = TARGET + (rows - X) @ [2.0, -1.0, 0.5, 0.0]
    model = CertifiedRegressor(Ridge()).fit(rows, y, prior_rows=earlier)
    (line,) = lines_of(certify_metrics(model, rows, y, "r2"))
    variance = line.claims[1]
    assert variance.n_samples == 150
    assert variance.ceiling - variance.evaluate(0.05) < y[~earlier].var()
    model = Classifier(predictor="mean", split_prior=True).fit(X, LABELS, prior_rows=earlier)
    (line,) = lines_of(certify_metrics(model, X, LABELS, "precision"))
    assert line.claims[-1].n_samples == 300


def test_the_variance_too_leaves_room_for_the_tests_that_chose_a_width():
    model = CertifiedIntervalRegressor(Ridge(), spread=None).fit(X, TARGET)
    found = certify_metrics(model, X, TARGET, ["coverage", "r2"])
    shared = ("metrics", "other bounds", "requirements")
    nats = [sum(claim.charges.get(each, 0) for each in shared) for claim in found._claims]
    assert len(nats) == 4 and np.exp(np.negative(nats)).sum() == pytest.approx(1)


def test_a_posteriors_mean_has_no_bound_on_its_median():
    model = Regressor(bound="sbc", target_range=(-20, 20), feature_norm_bound=1).fit(X / 10, TARGET)
    with pytest.raises(UncertifiableError, match="posterior's mean"):
        certify_metrics(model, X / 10, TARGET, "median_absolute_error")


@pytest.mark.parametrize(("tolerance", "relative"), [(5, False), (0.05, True)])
def test_the_share_beyond_a_tolerance_can_be_made_again_from_its_file(tolerance, relative):
    y, said = np.full(100, 100, dtype=np.uint8), np.repeat(np.uint8([94, 95, 106]), [4, 93, 3])
    loss = BoundedLoss.beyond(tolerance, relative=relative)
    found = read_certificate(certify_predictions(y, said, loss).to_json())
    assert found.bound(loss) == pytest.approx(beta.isf(0.05, 8, 93))
    assert lines_of(found)[0].figure.beyond == (tolerance, relative)
    other = certify_predictions(1.0 * y, said, replace(loss, func=np.less))
    assert lines_of(other)[0].figure.beyond is None


def test_a_monitor_watches_a_joint_balanced_accuracy_beside_the_new_metrics():
    found = judged(["balanced_accuracy", "gini", "ece"], require={"balanced_accuracy": 0.5})
    assert RiskMonitor(found).update(Y, 1 - SAID).refuted == ("balanced accuracy",)


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["roc_auc", "median_absolute_error", "balanced_accuracy"])
def test_groups_with_ties_hold_where_their_rows_alone_do_not(metric):
    named, control = (
        margins.false_counts(metric, d, 60, 0.1, n=100) for d in ("groups", "control")
    )
    limit = binom.isf(0.01, 60, 0.1)
    assert max(named.values()) <= limit and control.total() > named.total() + 3


@pytest.mark.slow
def test_the_margins_are_near_the_normal_approximations():
    gap = margins.Case("accuracy_gap", margins.alike_subgroups)
    assert margins.margin(gap, 500, 10) < 1.3 * margins.Z * math.sqrt(2 * 0.16 / 500)
    balanced = margins.Case("balanced_accuracy", margins.scored)
    assert margins.margin(balanced, 500, 10) < 1.35 * margins.Z * math.sqrt(0.16 / 1000)
    assert np.mean(margins.calibrated_ceiling(10_000, 10)) < 0.022
