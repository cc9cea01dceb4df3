"""Thresholds and transformed targets, in `certify` and `certify_metrics`."""

import pickle

import numpy as np
import pytest
from metric_cases import COST, GROUPS, LABELS, OF_LABELS, PRICES, X
from scipy.special import expit
from scipy.stats import beta
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import mean_absolute_error, precision_score
from sklearn.model_selection import FixedThresholdClassifier as Fixed
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.model_selection import TunedThresholdClassifierCV as Tuned
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import PACBayesLinearRegressor as Regressor
from skpacbayes import PACBayesLogisticClassifier as Classifier
from skpacbayes import UncertifiableError, certify, certify_metrics, make_certified_pipeline
from skpacbayes._core.cells import cell_around, right_and_wrong
from skpacbayes._gate.route import follow
from skpacbayes._gate.searches import selection
from skpacbayes.bounds import binomial_tail_bound, dirichlet_tail_bound
from skpacbayes.plot import ThresholdDisplay

Y = LABELS + 1  # so that scikit-learn's pos_label=1 is the first class
SPLIT = Classifier(split_prior=True)
FITTED = Classifier(split_prior=True).fit(X, Y)
MAE = "mean_absolute_error"


def transformed(regressor, func=np.log, inverse=np.exp):
    return TransformedTargetRegressor(regressor, func=func, inverse_func=inverse)


@pytest.mark.parametrize(
    "model",
    [
        Fixed(Classifier()),
        Fixed(FrozenEstimator(FITTED), threshold=0.8),
        Fixed(SPLIT, threshold=0.8, pos_label=1),
        Fixed(SPLIT, threshold=1.5, pos_label=1, response_method="decision_function"),
        Fixed(make_certified_pipeline(PCA(3), SPLIT), threshold=0.3),
        Fixed(GridSearchCV(Classifier(), {"split_prior": [False, True]}, cv=2), threshold=0.3),
        Tuned(SPLIT, scoring="recall", thresholds=[0.1, 0.2], cv=2),
        Tuned(FITTED, cv="prefit", refit=False),
        make_pipeline(StandardScaler(), Tuned(Classifier(), cv=2)),
    ],
)
def test_a_threshold_is_certified_with_or_without_the_rows(model):
    found = certify(pickle.loads(pickle.dumps(model.fit(X, Y))))
    rows = follow(model).estimator.certified_rows_
    errors = np.count_nonzero(model.predict(X[rows]) != Y[rows])
    counted = dict(found._claim.parts[0].terms)["n_errors"]
    assert errors <= counted <= errors + 0.08 * rows.sum()
    nats = found.kl + sum(found.charges.values())
    assert found.charges["threshold"] > 2
    assert found.bound == pytest.approx(
        binomial_tail_bound(n_errors=counted, n_samples=rows.sum(), kl=nats)
    )
    assert found.verify(model)
    assert 1 - certify_metrics(model, X, Y, "accuracy").bound("accuracy") == pytest.approx(
        found.bound
    )
    both = certify_metrics(model, X, Y, ["recall", "specificity"])
    assert 1 - both.bound("recall") == pytest.approx(found.class_bounds[2])
    precision = certify_metrics(model, X, Y, ["precision", COST]).estimate("precision")
    assert precision == pytest.approx(precision_score(Y[rows], model.predict(X[rows]), pos_label=2))


def test_verify_knows_the_threshold():
    model = Fixed(FrozenEstimator(FITTED), threshold=0.8).fit(X, Y)
    found = certify(model)
    assert not found.verify(FITTED)
    assert not found.verify(model.set_params(threshold=0.7))
    assert not found.verify(model.set_params(threshold=0.8, pos_label=1))
    assert found.verify(model.set_params(pos_label=2))


@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
def test_tied_scores_count_against_a_threshold_only_at_the_tie():
    coarse = (X[:, :2] > 0).astype(float)
    inner = Classifier(split_prior=True).fit(coarse, Y)
    rows, atoms = inner.certified_rows_, np.unique(inner.predict_proba(coarse)[:, 1].round(15))

    def extra_errors(threshold):
        model = Fixed(FrozenEstimator(inner), threshold=threshold).fit(coarse, Y)
        errors = np.count_nonzero(model.predict(coarse[rows]) != Y[rows])
        return dict(certify(model)._claim.parts[0].terms)["n_errors"] - errors

    assert [extra_errors(each) for each in (atoms[1:] + atoms[:-1]) / 2] == [0] * 3
    assert extra_errors(atoms[1]) > 0
    assert all(extra_errors(each) >= 0 for each in (-1, 0, 1e-320, 1 - 1e-16, 1, 2, *atoms))


def test_the_cells_weights_sum_to_at_most_one():
    knots = np.arange(12.0)
    points = np.arange(-1, 24) / 2
    cells = {cell_around(knots, low, high) for low in points for high in points[points >= low]}
    assert len(cells) == 13 * 14 / 2
    assert 0.9 < sum(np.exp(-cell.charge) for cell in cells) <= 1


def test_the_cells_owe_nothing_to_the_certified_rows():
    fold = np.arange(600) < 300
    other = np.where(fold[:, None], X, X[::-1] * 1.01)
    knots = [
        Classifier(split_prior=True).fit(rows, y, prior_rows=fold)._record_.counts["knots"]
        for rows, y in [(X, Y), (other, np.where(fold, Y, Y[::-1]))]
    ]
    np.testing.assert_array_equal(*knots)


@pytest.mark.parametrize(("label", "groups"), [(2, None), (1, GROUPS)])
def test_the_curve_is_certify_metrics_at_each_threshold(label, groups):
    inner = Classifier().fit(X, Y, groups=groups)
    curve = ThresholdDisplay.from_estimator(inner, X, Y, pos_label=label, groups=groups)
    assert (np.diff(curve.thresholds) > 0).all()
    for place in 3, 15, 24:
        model = Fixed(FrozenEstimator(inner), threshold=curve.thresholds[place], pos_label=label)
        found = certify_metrics(
            model.fit(X, Y), X, Y, OF_LABELS[2:4], pos_label=label, groups=groups
        )
        for name in "precision", "recall":
            assert getattr(curve, name)[place] == pytest.approx(found.bound(name))
            assert getattr(curve, f"{name}_estimate")[place] == pytest.approx(found.estimate(name))


@pytest.mark.parametrize(
    ("pair", "kind", "options", "groups"),
    [
        ((np.log, np.exp), float, {}, None),
        ((np.log1p, np.expm1), np.float32, {"loss": "squared_error"}, None),
        ((np.log, np.exp), np.uint8, {"target_range": (0, 6)}, None),
        ((np.sqrt, np.square), float, {}, GROUPS),
    ],
)
def test_a_transformed_target_is_certified_in_the_users_units(pair, kind, options, groups):
    model, y = transformed(Regressor(split_prior=True, **options), *pair), PRICES.astype(kind)
    found = certify(model.set_params(check_inverse=False).fit(X, y, groups=groups))
    rows, power = model.regressor_.certified_rows_, 1 + ("loss" in options)
    losses = np.abs(model.predict(X[rows]) - y[rows]) ** power
    assert losses.max() <= found.loss_cap**power
    losses = losses.reshape(-1, 1 if groups is None else 3).mean(axis=1)
    exact = dirichlet_tail_bound(
        losses, maximum=found.loss_cap**power, delta=0.05, kl=sum(found.charges.values())
    )
    assert exact <= found.bound <= exact * (1.1 if kind is np.uint8 else 1.002)
    assert found.verify(model)
    assert found.target_range is None
    metrics = certify_metrics(model, X, y, MAE, groups=groups)
    assert metrics.estimate(MAE) == pytest.approx(
        mean_absolute_error(y[rows], model.predict(X[rows]))
    )
    assert metrics.bound(MAE) > metrics.estimate(MAE)


@pytest.mark.parametrize("pair", [(np.log, np.exp), (np.sqrt, np.square)])
def test_a_transformed_target_pays_for_sums_that_cancel(pair):
    rows = np.random.default_rng(0).uniform(size=(1000, 8))
    y, far = pair[1](3 + rows @ np.linspace(0.1, 0.2, 8)), rows + 1e12
    model = transformed(Regressor(split_prior=True), *pair).fit(far, y)
    inner = model.regressor_
    terms = (far * inner.coef_).T
    errors = [np.abs(pair[1](sum(each, inner.intercept_)) - y) for each in (terms, terms[::-1])]
    assert np.max(errors, axis=0)[inner.certified_rows_].mean() < certify(model).empirical_risk


def test_a_function_of_ones_own_needs_vouching_and_rows():
    inner = make_certified_pipeline(PCA(4), Regressor(split_prior=True))
    model = transformed(inner, np.cbrt, lambda z: z**3).fit(X, PRICES)
    with pytest.raises(UncertifiableError, match=r"assume_fixed=\['func'\]"):
        certify_metrics(model, X, PRICES, MAE)
    with pytest.raises(UncertifiableError, match=r"without the rows\. Use certify_metrics"):
        certify(model, assume_fixed=["func"])
    found = certify_metrics(model, X, PRICES, MAE, assume_fixed=["func"])
    assert found.estimate(MAE) < found.bound(MAE) < 8
    assert "vouched" in found.summary()
    assert found.verify(model)
    with pytest.raises(UncertifiableError, match="not the 600 rows"):
        certify_metrics(model, X, np.cbrt(PRICES), MAE, assume_fixed=["func"])


def test_a_search_sees_through_a_wrapper():
    free = GridSearchCV(Fixed(Classifier()), {"estimator__alpha": [0.8, 1]}, cv=2).fit(X, Y)
    assert "search" not in certify(free).charges
    levels = GridSearchCV(Fixed(Classifier()), {"estimator__delta": [0.1, 0.5]}, cv=2).fit(X, Y)
    with pytest.raises(UncertifiableError, match="values of delta"):
        certify(levels)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Fixed(Classifier(predictor="mean")), 'predictor="rounded"'),
        (Fixed(Fixed(Classifier())), "inside another wrapper"),
        (Fixed(make_pipeline(PCA(2), Classifier())), "'estimator__pca'"),
        (Tuned(Classifier(), cv=0.3, refit=False), "refit=False"),
        (Tuned(Classifier(), cv=TimeSeriesSplit(2)), "ordered in time"),
        (make_pipeline(StandardScaler(), Fixed(FrozenEstimator(FITTED))), "fitted apart"),
        (transformed(Regressor()), "split_prior=True"),
        (
            TransformedTargetRegressor(Regressor(split_prior=True), transformer=StandardScaler()),
            "may have learnt",
        ),
    ],
)
def test_refusals(model, message):
    y = PRICES if isinstance(model, TransformedTargetRegressor) else Y
    model.fit(X, y)
    with pytest.raises(UncertifiableError, match=message):
        certify(model)
    with pytest.raises(UncertifiableError, match=message):
        certify_metrics(model, X, y, COST)


def test_a_threshold_on_groups_needs_the_rows():
    model = Fixed(FrozenEstimator(Classifier().fit(X, Y, groups=GROUPS))).fit(X, Y)
    with pytest.raises(UncertifiableError, match=r"certify_metrics\(model, X, y"):
        certify(model)


@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
def test_a_threshold_picked_on_the_certified_rows_must_pay_for_its_cell():
    """Beyond the fold, labels are coin flips. Every precision is a half, and the best is luck."""
    rng, false, control, fold = np.random.default_rng(0), 0, 0, np.arange(1500) < 500
    for _ in range(20):
        rows = rng.normal(size=(1500, 1))
        y = (rng.normal(size=1500) < fold * rows[:, 0]).astype(int)
        model = Classifier(split_prior=True, alpha=1).fit(rows, y, prior_rows=fold)
        knots, counts = (model._record_.counts[key] for key in ("knots", "counts"))
        scores = (knots[1:] + knots[:-1]) / 2
        tallies = (right_and_wrong(counts, cell_around(knots, each, each)) for each in scores)
        floors = [1 - beta.ppf(0.5, each[0, 1] + 1, each[1, 0] + 1e-9) for each in tallies]
        moved = Fixed(FrozenEstimator(model), threshold=expit(scores[np.argmax(floors)]))
        found = certify_metrics(moved.fit(rows, y), rows, y, "precision", delta=0.5)
        false += found.bound("precision") > 0.5
        control += max(floors) > 0.5
    assert false <= 10 < 15 <= control


def test_the_curve_allows_for_probabilities_that_round_to_0_or_1():
    rows = X[:, :1] * np.where(np.arange(600) % 30, 1, 1000)[:, None]
    y = (rows[:, 0] > 0).astype(int)
    inner = Classifier(split_prior=True).fit(rows, y)
    curve = ThresholdDisplay.from_estimator(inner, rows, y)
    assert curve.thresholds[[0, -1]].tolist() == [0, 1]
    assert (np.diff(curve.thresholds) > 0).all()
    for place in 0, -1:
        model = Fixed(FrozenEstimator(inner), threshold=curve.thresholds[place]).fit(rows, y)
        found = certify_metrics(model, rows, y, ["precision", "recall"])
        assert curve.precision[place] == pytest.approx(found.bound("precision"))
        assert curve.precision_estimate[place] == pytest.approx(found.estimate("precision"))
    assert curve.precision[0] < y.mean()  # a threshold of 0 calls every row positive


def test_a_search_over_the_threshold_is_free():
    model = make_pipeline(StandardScaler(), Fixed(Classifier()))
    grid = {"fixedthresholdclassifier__threshold": [0.3, 0.5, 0.7]}
    search = GridSearchCV(model, grid, cv=2).fit(X, Y)
    assert certify(search).bound == certify(search.best_estimator_).bound
    assert "threshold" in certify(search).charges
    assert search.estimator[-1].threshold == "auto" != search.best_estimator_[-1].threshold
    grid = {"threshold": [0.3, 0.7], "estimator__split_prior": [False, True]}
    search = GridSearchCV(Fixed(Classifier()), grid, cv=2).fit(X, Y)
    assert certify(search).charges["search"] == pytest.approx(np.log(2))


def test_a_search_pays_for_a_threshold_in_an_earlier_step_and_for_having_none():
    def count(model, grid):
        search = GridSearchCV(model, grid, cv=2).fit(X, Y)
        return selection(search, "search").n_candidates

    votes = VotingClassifier([("one", Fixed(GaussianNB()))])
    grid = {"votingclassifier__one__threshold": [0.3, 0.7]}
    assert count(make_pipeline(votes, Classifier()), grid) == 2
    finals = [Classifier(), Fixed(Classifier(), threshold=0.3), Fixed(Classifier(), threshold=0.7)]
    assert count(Pipeline([("final", Classifier())]), {"final": finals}) == 2
