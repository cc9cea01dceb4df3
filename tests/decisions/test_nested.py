"""Intervals, sets and abstention."""

import copy
import pickle
from functools import cache
from typing import ClassVar

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sklearn
from pickled import private_names
from scipy import sparse
from scipy.stats import beta, binom
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from benchmarks.decision_worlds import WORLDS, false_shares
from skpacbayes import (
    BoundedLoss,
    CertifiedIntervalRegressor,
    CertifiedRegressor,
    CertifiedSelectiveClassifier,
    CertifiedSetClassifier,
    CertifiedThresholdClassifier,
    MetricsCertificate,
    PACBayesLinearRegressor,
    PACBayesLogisticClassifier,
    RiskMonitor,
    UncertifiableError,
    certify,
    certify_metrics,
    certify_predictions,
    holdout_certificate,
    make_certified_pipeline,
    transfer_certificate,
)
from skpacbayes._decisions.nested import _cell
from skpacbayes.plot import AbstentionDisplay, IntervalDisplay

pytestmark = pytest.mark.filterwarnings("ignore:.*empty set")

ROWS, LABELS = make_classification(
    2700, 4, n_informative=4, n_redundant=0, n_classes=3, n_clusters_per_class=1, random_state=3
)
TARGETS = ROWS[:, 0] + np.exp(ROWS[:, 1] / 2) * np.random.default_rng(0).normal(size=2700)
X, X_OTHER, X_NEW = np.split(ROWS, 3)
KINDS = {
    "intervals": (CertifiedIntervalRegressor(Ridge()), TARGETS, "predict_interval"),
    "sets": (CertifiedSetClassifier(GaussianNB()), LABELS, "predict_set"),
    "answered": (
        CertifiedSelectiveClassifier(GaussianNB(), {"error_rate": 0.15}),
        LABELS,
        "answers",
    ),
}
Y, Y_OTHER, Y_NEW = np.split(TARGETS, 3)
C, C_OTHER, C_NEW = np.split(LABELS, 3)
QUICK = "intervals, Cauchy noise", "sets, groups", "answers, groups"
each_kind = pytest.mark.parametrize("kind", KINDS)
each_way = pytest.mark.parametrize("held_out", [False, True])


@cache
def fitted(kind, held_out=False):
    model, (y, y_other, _) = clone(KINDS[kind][0]), np.split(KINDS[kind][1], 3)
    if held_out:
        model.set_params(estimator=model.estimator.fit(X_OTHER, y_other), held_out=True)
    return model.fit(X, y)


def decided(model, kind, rows):
    return getattr(model, KINDS[kind][2])(rows)


def covered(model, rows=X, y=Y):
    low, high = model.predict_interval(rows).T
    return (low <= y) & (y <= high)


def fewest_covered(size, level, coverage=0.9):
    return next(k for k in range(size + 1) if binom.sf(k - 1, size, coverage) <= level)


@pytest.mark.parametrize(("held_out", "level"), [(False, 0.045 / 3), (True, 0.045)])
def test_intervals_and_sets_are_the_order_statistic_and_pay_for_the_side(held_out, level):
    model = fitted("intervals", held_out)
    rows = model.certified_rows_
    assert rows.sum() == (600 if held_out else 300)
    assert covered(model)[rows].sum() == fewest_covered(rows.sum(), level)
    model = fitted("sets", held_out)
    hits = model.predict_set(X)[np.arange(900), C][getattr(model, "certified_rows_", slice(None))]
    assert hits.sum() == fewest_covered(len(hits), level)


def test_each_class_gets_its_own_order_statistic_at_a_share_of_the_level():
    two, inner = C % 2, GaussianNB().fit(X_OTHER, C_OTHER % 2)
    model = CertifiedSetClassifier(inner, per_class=True, held_out=True).fit(X, two)
    for label in 0, 1:
        hits = model.predict_set(X)[two == label, label]
        assert hits.sum() == fewest_covered(len(hits), 0.045 / 2)
    assert model.certificate_.bound("class_coverage") == {0: 0.9, 1: 0.9}


def test_the_answers_pass_the_exact_test_and_their_share_has_a_floor():
    model = fitted("answered", True)
    answered, charges = model.answers(X), model.certificate_.charges
    wrong = np.sum(model.predict(X)[answered] != C[answered])
    assert model.certificate_.estimate("answered_error") == pytest.approx(wrong / answered.sum())
    assert binom.cdf(wrong, answered.sum(), 0.15) < 0.1
    level = 0.05 * 0.1 / 2 * np.exp(-charges["setting"])
    floor = beta.ppf(level, answered.sum(), 901 - answered.sum())
    assert model.certificate_.bound("answer_rate") == pytest.approx(floor)
    same = copy.copy(model).set_params(require={"accuracy": 0.85}).fit(X, C)
    assert same.threshold_ == model.threshold_


def test_the_cells_weights_sum_to_at_most_one():
    grid = CertifiedIntervalRegressor._GRID
    points, gaps = (_cell(grid, each) for each in (grid[:-1], (grid[:-2] + grid[1:-1]) / 2))
    assert (points[0][0] == points[0][1]).all()
    assert (gaps[0][0] < gaps[0][1]).all()
    assert 0.99 < np.exp(-points[1]).sum() + np.exp(-gaps[1]).sum() <= 1


@each_way
def test_the_width_follows_the_noise_unless_there_is_no_spread(held_out):
    model = fitted("intervals", held_out)
    widths = np.diff(model.predict_interval(X_NEW)).ravel()
    assert np.corrcoef(widths, X_NEW[:, 1])[0, 1] > 0.7
    assert widths.mean() < model.certificate_.bound("interval_width")
    one = copy.copy(model).set_params(spread=None).fit(X, Y)
    assert np.diff(one.predict_interval(X_NEW)) == pytest.approx(2 * one.half_width_)


class Watched(LinearRegression):
    fits: ClassVar[list] = []

    def fit(self, X, y):
        self.fits.append(set(X[:, 0]))
        return super().fit(X, y)


def test_the_spread_and_its_errors_come_from_the_fold_alone_in_whole_groups():
    Watched.fits.clear()
    model = CertifiedIntervalRegressor(Watched(), spread=Watched()).fit(X, Y, np.arange(900) // 3)
    fold, (*parts, spread) = set(X[~model.certified_rows_, 0]), Watched.fits[3:]
    assert spread == fold
    assert [len(part) for part in parts] == pytest.approx([400] * 3, abs=3)
    assert all(part < fold for part in parts)
    assert all(np.isin(X[:, 0], [*part]).reshape(-1, 3).std(axis=1).max() == 0 for part in parts)
    assert "on new groups" in model.certificate_.summary()


def test_a_model_that_knows_its_fold_still_gets_a_spread_and_keeps_its_range():
    inner = CertifiedRegressor(DecisionTreeRegressor(random_state=0), target_range=(-3, 3))
    ends = CertifiedIntervalRegressor(inner).fit(X, Y.clip(-3, 3)).predict_interval(X_NEW)
    assert (ends.min(), ends.max()) == (-3, 3)
    assert np.diff(ends)[(np.abs(ends) < 3).all(axis=1)].std() > 0.1


def test_a_spread_that_brings_a_fit_is_refused():
    with pytest.raises(UncertifiableError, match="fitted elsewhere"):
        CertifiedIntervalRegressor(Ridge(), spread=FrozenEstimator(Ridge().fit(X, Y))).fit(X, Y)


@each_kind
@each_way
def test_storage_keeps_the_setting_and_no_row_and_verify_notices_a_change(kind, held_out):
    model = fitted(kind, held_out)
    stored, data = MetricsCertificate.from_json(model.certificate_.to_json()), pickle.dumps(model)
    assert not private_names(data)
    assert not any(value.tobytes() in data for value in (*X[:40, 0], *Y[:40]))
    loaded = pickle.loads(data)
    assert stored.meets_requirements
    assert stored.verify(loaded)
    assert type(model).__name__ in stored.to_page()
    assert (decided(loaded, kind, X_NEW) == decided(model, kind, X_NEW)).all()
    if kind == "intervals":
        loaded.spread_.estimators_.pop()
        assert not stored.verify(loaded)
        loaded = pickle.loads(data)
    name = "half_width_" if kind == "intervals" else "threshold_"
    setattr(loaded, name, getattr(loaded, name) * 1.0001)
    assert not stored.verify(loaded)


@each_kind
@each_way
def test_the_choosing_rows_are_known_again_and_fresh_ones_pay_nothing(kind, held_out):
    model, (y, _, y_new) = fitted(kind, held_out), np.split(KINDS[kind][1], 3)
    own = model.certificate_
    name = own.metrics[0]
    asked = [*own.metrics, f"{name}_gap"]
    again = certify_metrics(model, X, y, asked, by=X[:, 1] > 0, held_out=held_out)
    assert (again.bound(name), again.estimate(name)) == (own.bound(name), own.estimate(name))
    assert again.charges["setting"] > 5
    assert again.bound(f"{name}_gap") > abs(
        again.estimate(name, True) - again.estimate(name, False)
    )
    fresh = certify_metrics(model, X_NEW, y_new, name, held_out=True)
    assert not fresh.charges
    assert not holdout_certificate(model, X_NEW, y_new).charges.get("setting")
    part = model, X[:500], y[:500], name
    if held_out and kind != "intervals":
        assert set(certify_metrics(*part, held_out=True).charges) == {"setting"}
    else:
        with pytest.raises(UncertifiableError, match="not held out"):
            certify_metrics(*part, held_out=True)


def test_fresh_coverage_is_clopper_pearson_and_predict_keeps_its_own_certificate():
    model = fitted("intervals")
    hits = covered(model, X_NEW, Y_NEW).sum()
    found = certify_metrics(model, X_NEW, Y_NEW, "coverage", held_out=True)
    assert found.bound("coverage") == pytest.approx(beta.ppf(0.05, hits, 901 - hits))
    assert certify(model).bound == model.estimator_.generalisation_bound_


def test_tied_scores_stay_covered_in_later_bounds():
    inner = KNeighborsClassifier(5).fit(X_OTHER, C_OTHER)
    model = CertifiedSetClassifier(inner, 0.9, held_out=True).fit(X, C)
    assert 0.1 < model.threshold_ < 0.9
    found = certify_metrics(model, X[::-1], C[::-1], "coverage", held_out=True)
    assert found.bound("coverage") > found.estimate("coverage") - 0.04


@pytest.mark.slow
@each_kind
def test_a_learnt_step_outside_withholds_and_a_search_is_charged(kind):
    model, y = KINDS[kind][0], KINDS[kind][1][:900]
    with pytest.warns(UserWarning, match="is not certified"):
        pipeline = make_pipeline(PCA(), clone(model)).fit(X, y)
    assert not hasattr(pipeline[-1], "certificate_")
    grid = {"estimator__alpha" if kind == "intervals" else "estimator__var_smoothing": [1e-9, 1e-8]}
    quick = clone(model).set_params(**({"spread": None} if kind == "intervals" else {}))
    best = GridSearchCV(quick, grid, cv=[(np.arange(800), np.arange(800, 900))]).fit(X, y)
    assert best.best_estimator_.certificate_.charges["search"] == pytest.approx(np.log(2))


def test_copies_get_the_worse_reading_and_a_series_is_withheld():
    rows, y = np.vstack([X, X[:450]]), np.append(Y, Y[:450])
    model = CertifiedIntervalRegressor(DecisionTreeRegressor(random_state=0), spread=None)
    naive = clone(model).fit(rows, y, groups=range(len(y)))
    assert "exact copies" in model.fit(rows, y).certificate_.summary()
    assert model.half_width_ > 1.1 * naive.half_width_
    frame = pd.DataFrame(X, index=pd.date_range("2020", periods=900))
    with pytest.warns(UserWarning, match="is not certified"):
        assert not hasattr(model.fit(frame, np.cumsum(Y - Y.mean())), "certificate_")


def test_a_subclass_with_its_own_sets_gets_no_certificate():
    class Narrow(CertifiedSetClassifier):
        def predict_set(self, X):
            return ~super().predict_set(X)

    inner = GaussianNB().fit(X_OTHER, C_OTHER)
    assert not hasattr(Narrow(inner, held_out=True).fit(X, C), "certificate_")


@pytest.mark.parametrize(
    "model",
    [
        CertifiedIntervalRegressor(PACBayesLinearRegressor(split_prior=True)),
        CertifiedIntervalRegressor(make_certified_pipeline(StandardScaler(), Ridge())),
        CertifiedSetClassifier(PACBayesLogisticClassifier(split_prior=True)),
        CertifiedSelectiveClassifier(
            PACBayesLogisticClassifier(split_prior=True), {"accuracy": 0.8}
        ),
    ],
    ids=["linear", "pipeline", "sets", "answers"],
)
def test_one_of_ours_is_taken_as_it_is_fitted_or_not(model):
    y = Y if isinstance(model, CertifiedIntervalRegressor) else C
    model = clone(model).fit(sparse.csr_array(X) if y is C else X, y)
    assert type(model.estimator_) is type(model.estimator)
    frozen = clone(model).set_params(estimator=FrozenEstimator(model.estimator_))
    name = frozen.fit(sparse.csr_array(X) if y is C else X, y).certificate_.metrics[1]
    assert frozen.certificate_.bound(name) == model.certificate_.bound(name)
    assert certify_metrics(frozen, X, y, name).charges["setting"] > 5


def test_a_spread_reads_only_the_columns_that_the_model_does():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "k": np.array(list("xyz"))[C], "id": Y})
    reader = make_column_transformer((OneHotEncoder(), ["k"]), ("passthrough", ["a", "b"]))
    model = CertifiedIntervalRegressor(make_pipeline(reader, Ridge())).fit(frame, Y)
    assert (model.predict_interval(frame.assign(id=0.0)) == model.predict_interval(frame)).all()


@pytest.mark.parametrize("kind", ["linear", "ensemble"])
def test_a_spread_ignores_a_dropped_column_that_numbers_the_rows(kind):
    order = np.argsort(-np.abs(Y - X[:, 0]))
    frame, new = (pd.DataFrame(each, columns=list("abcd")) for each in (X[order], X_NEW))
    last = PACBayesLinearRegressor(split_prior=True) if kind == "linear" else Ridge()
    inner = make_pipeline(make_column_transformer(("passthrough", list("abcd"))), last)
    model = CertifiedIntervalRegressor(
        inner if kind == "linear" else VotingRegressor([("a", inner)])
    )
    model.fit(frame.assign(id=np.arange(900)), Y[order])
    assert covered(model, new.assign(id=900 + np.arange(900)), Y_NEW).mean() > 0.88


def test_a_tied_float32_row_stays_covered_when_its_prediction_is_rounded_otherwise():
    rows, y = np.zeros((400, 1), np.float32), np.repeat([1, 2, 2.001], [340, 50, 10])
    inner = LinearRegression().fit(rows, np.zeros(400, np.float32))
    model = CertifiedIntervalRegressor(inner, spread=None, held_out=True)
    model.fit(rows, y, groups=range(400)).estimator_.estimator.intercept_ -= np.float32(1e-6)
    assert covered(model, rows, y).sum() == 390


class RoundedBelowZero(GaussianNB):
    def predict_proba(self, X):
        second = np.full(len(X), np.nextafter(1, 2))
        return np.column_stack([1 - second, second])


@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
@pytest.mark.parametrize("per_class", [False, True])
def test_a_class_whose_probability_is_rounded_below_zero_is_covered(per_class):
    inner = RoundedBelowZero().fit(X_OTHER, C_OTHER % 2)
    model = CertifiedSetClassifier(inner, per_class=per_class, held_out=True).fit(X, C % 2)
    assert model.predict_set(X_NEW)[np.arange(900), C_NEW % 2].mean() >= 0.9


def test_what_was_around_a_choice_on_held_out_rows_bears_on_every_later_bound():
    first, second = (FrozenEstimator(GaussianNB().fit(X_OTHER[:n], C_OTHER[:n])) for n in (50, 900))
    model, split = (
        CertifiedSetClassifier(first, held_out=True),
        [(np.arange(800), np.arange(800, 900))],
    )
    search = GridSearchCV(model, {"estimator": [first, second]}, cv=split).fit(X, C)
    assert holdout_certificate(search, X, C).charges["search"] == pytest.approx(np.log(2))
    assert not holdout_certificate(search, X_NEW, C_NEW).charges
    with pytest.warns(UserWarning, match="is not certified"):
        pipeline = make_pipeline(StandardScaler(), clone(model)).fit(X, C)
    with pytest.raises(UncertifiableError, match="learnt from the certified rows"):
        holdout_certificate(pipeline, X, C)
    model.fit(X, C, groups=(groups := np.arange(900) // 3))
    with pytest.raises(UncertifiableError, match="Pass groups= too"):
        certify_metrics(model, X, C, "coverage", held_out=True)
    assert holdout_certificate(model, X, C, groups=groups).n_samples == 300


def test_a_search_among_frozen_models_is_paid_for_by_its_winner():
    frozen = [FrozenEstimator(fitted(kind).estimator_) for kind in ("sets", "answered")]
    model, split = CertifiedSetClassifier(frozen[0]), [(np.arange(900), np.arange(900))]
    best = GridSearchCV(model, {"estimator": frozen}, cv=split).fit(X, C).best_estimator_
    later = certify_metrics(best, X, C, "coverage")
    assert later.bound("coverage") == 0.9
    assert certify(best).charges["search"] == later.charges["search"] == pytest.approx(np.log(2))


@pytest.mark.parametrize("numeric", [False, True])
def test_rows_that_chose_a_setting_are_no_unlabelled_rows_for_a_transfer(numeric):
    kind = "intervals" if numeric else "sets"
    certified, (_, y_other, _) = fitted(kind).estimator_, np.split(KINDS[kind][1], 3)
    inner = FrozenEstimator(certified)
    model = clone(KINDS[kind][0]).set_params(estimator=inner, held_out=True).fit(X_OTHER, y_other)
    for pair in (certified, model), (model, certified):
        with pytest.raises(UncertifiableError, match="fitted on some or all"):
            transfer_certificate(*pair, X_OTHER[300::-1])
        assert transfer_certificate(*pair, X_NEW).bound > certified.generalisation_bound_


@pytest.mark.parametrize("routing", [False, True])
def test_fit_parameters_reach_a_plain_estimator(routing):
    two, weights = C == 0, 1 + 9.0 * (C == 0)
    with sklearn.config_context(enable_metadata_routing=routing):
        inner, ridge = (
            each.set_fit_request(sample_weight=True) if routing else each
            for each in (LogisticRegression(), Ridge())
        )
        model = CertifiedThresholdClassifier(inner, {"recall": 0.8})
        plain = model.fit(X, two).threshold_
        assert model.fit(X, two, sample_weight=weights).threshold_ > plain + 0.1
        intervals = CertifiedIntervalRegressor(ridge).fit(X, Y, sample_weight=weights)
    assert "sample_weight" in " ".join(intervals.certificate_.assumptions)
    with pytest.raises(ValueError, match="sample_weight would be ignored"):
        copy.copy(fitted("sets", True)).fit(X, C, sample_weight=weights)


def test_too_few_rows_are_told_how_many_it_takes():
    model = CertifiedIntervalRegressor(Ridge().fit(X_OTHER, Y_OTHER), held_out=True)
    with pytest.raises(UncertifiableError, match=r"at least 30 certified rows, and there are 29\."):
        model.fit(X[:29], Y[:29])
    assert covered(model.fit(X[:30], Y[:30]))[:30].all()
    with pytest.raises(UncertifiableError, match="Pass about 309 rows"):
        model.set_params(coverage=0.99).fit(X[:250], Y[:250])
    assert model.fit(X[:309], Y[:309]).spread_ is None  # a spread would leave too few
    with pytest.raises(UncertifiableError, match=r"certified rows of class 0.*Pass about"):
        CertifiedSetClassifier(GaussianNB(), 0.99, per_class=True).fit(X, C)
    with pytest.raises(UncertifiableError, match=r"takes at least [\d,]+ answered rows"):
        CertifiedSelectiveClassifier(GaussianNB(), {"accuracy": 0.999}).fit(X, C)


def test_empty_or_full_sets_do_not_ship_in_silence():
    with pytest.warns(UserWarning, match="get an empty set"):
        model = CertifiedSetClassifier(GaussianNB(), 0.5).fit(X, C)
    assert "empty set" in model.certificate_.summary()
    with pytest.warns(UserWarning, match="Every set holds every class"):
        CertifiedSetClassifier(KNeighborsClassifier(1), 0.95).fit(X, C)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (CertifiedIntervalRegressor(Ridge(), 90), "coverage must be"),
        (CertifiedIntervalRegressor(Ridge(), spread="wide"), "spread must be"),
        (CertifiedIntervalRegressor(GaussianNB()), "needs a regressor"),
        (CertifiedIntervalRegressor(Ridge(), held_out=True), "not fitted"),
        (CertifiedIntervalRegressor(PACBayesLinearRegressor()), "split_prior=True"),
        (CertifiedSetClassifier(RidgeClassifier()), "needs an estimator with predict_proba"),
        (CertifiedSelectiveClassifier(GaussianNB(), {"recall": 0.9}), "one level"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, C)


def test_a_metric_of_decisions_needs_the_estimator_that_makes_them():
    for model in fitted("answered"), GaussianNB().fit(X, C):
        with pytest.raises(ValueError, match="CertifiedSetClassifier"):
            certify_metrics(model, X_NEW, C_NEW, "set_size", held_out=True)
    with pytest.raises(ValueError, match="CertifiedSetClassifier"):
        certify_predictions(C, C_NEW, "coverage")


@each_kind
def test_the_monitor_is_quiet_until_the_promise_is_broken(kind):
    model, y = fitted(kind), KINDS[kind][1][1800:]
    monitor, given = RiskMonitor(model.certificate_), {kind: decided(model, kind, X_NEW)}
    assert not monitor.update(y, model.predict(X_NEW), **given).alarm
    monitor = RiskMonitor.from_json(monitor.to_json())
    (title,) = monitor.update(y[::-1], model.predict(X_NEW), **given).refuted
    assert title in ("coverage", "error rate when answering")
    with pytest.raises(ValueError, match="must have the shape"):
        monitor.update(y[1:], model.predict(X_NEW[1:]), **given)
    with pytest.warns(UserWarning, match=f"they need {kind}"):
        monitor.update(y[1:], model.predict(X_NEW[1:]))


@pytest.mark.parametrize("numeric", [False, True])
def test_the_monitor_watches_a_loss_that_is_given_again(numeric):
    y = LABELS * 1.0 if numeric else np.array(["b", "a", "c"])[LABELS]
    model = (DecisionTreeRegressor(random_state=0) if numeric else GaussianNB()).fit(X, y[:900])
    loss = BoundedLoss("dice", np.not_equal if numeric else is_missed_c, 1)
    found = certify_metrics(model, X_OTHER, y[900:1800], loss, held_out=True)
    with pytest.raises(ValueError, match="pass it in losses="):
        RiskMonitor(found)
    with pytest.raises(ValueError, match="maximum=1"):
        RiskMonitor(found, losses=[BoundedLoss("dice", np.not_equal, 2)])
    monitor = RiskMonitor(found, losses=[loss]).update(y[1800:], model.predict(X_NEW))
    assert not monitor.alarm
    with pytest.raises(ValueError, match="not among losses="):
        RiskMonitor.from_json(monitor.to_json())
    resumed = RiskMonitor.from_json(monitor.to_json(), losses=[loss])
    for each in resumed, pickle.loads(pickle.dumps(monitor)):
        assert each.update(y[:900], model.predict(X_NEW)).refuted == ("dice",)


def is_missed_c(y, predictions):
    return (y == "c") & (predictions != "c")


def test_the_pictures_show_the_rows_and_the_certified_figures():
    model = fitted("intervals")
    ax = IntervalDisplay.from_estimator(model, X_NEW[:200], Y_NEW[:200]).ax_
    assert len(ax.lines[1].get_xdata()) == np.sum(~covered(model, X_NEW, Y_NEW)[:200])
    assert "coverage at least 0.9" in ax.get_title()
    model = fitted("answered")
    ax, answered = AbstentionDisplay.from_estimator(model, X_NEW, C_NEW).ax_, model.answers(X_NEW)
    error = np.mean((model.predict(X_NEW) != C_NEW)[answered])
    assert ax.lines[1].get_xydata()[0] == pytest.approx([answered.mean(), error])
    plt.close("all")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "model",
    [  # Their tables have too few rows to certify much.
        CertifiedIntervalRegressor(Ridge(), 0.01),
        CertifiedSetClassifier(LogisticRegression(), 0.01),
        CertifiedSelectiveClassifier(LogisticRegression(), {"accuracy": 1e-9}),
    ],
    ids=KINDS,
)
def test_scikit_learns_checks_pass(model):
    results = check_estimator(model, on_fail=None, on_skip=None)
    assert {e["check_name"]: e["exception"] for e in results if e["status"] == "failed"} == {}


@pytest.mark.slow
@pytest.mark.parametrize("world", [name for name in WORLDS if name in QUICK])
def test_no_bound_is_false_more_than_delta_of_the_time_and_the_control_misses(world):
    ours, control, shipped = false_shares(world, 20, 0.05)
    assert ours <= binom.isf(0.01, 20, 0.05) / 20 < control <= shipped
