"""Every entry of the table of metrics, against scikit-learn."""

import numpy as np
import pytest
from scipy.stats import beta
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from synthetic import Classifier, Regressor, make, may_be_vacuous

from benchmarks.margins import calibration_error
from skpacbayes import CertifiedRegressor, MetricsCertificate, certify_metrics
from skpacbayes._metrics.table import METRICS, OF_CLASSIFIERS, OF_REGRESSORS

# From the true values, the predictions and the probabilities of class 1.
REFERENCES = {
    "accuracy": lambda y, p, s: metrics.accuracy_score(y, p),
    "balanced_accuracy": lambda y, p, s: metrics.balanced_accuracy_score(y, p),
    "precision": lambda y, p, s: metrics.precision_score(y, p),
    "recall": lambda y, p, s: metrics.recall_score(y, p),
    "specificity": lambda y, p, s: metrics.recall_score(y, p, pos_label=0),
    "false_positive_rate": lambda y, p, s: 1 - metrics.recall_score(y, p, pos_label=0),
    "selection_rate": lambda y, p, s: p.mean(),
    "negative_predictive_value": lambda y, p, s: metrics.precision_score(y, p, pos_label=0),
    "f1": lambda y, p, s: metrics.f1_score(y, p),
    "precision_macro": lambda y, p, s: metrics.precision_score(y, p, average="macro"),
    "recall_macro": lambda y, p, s: metrics.recall_score(y, p, average="macro"),
    "f1_macro": lambda y, p, s: metrics.f1_score(y, p, average="macro"),
    "average_precision": lambda y, p, s: metrics.average_precision_score(y, s),
    "roc_auc": lambda y, p, s: metrics.roc_auc_score(y, s),
    "gini": lambda y, p, s: 2 * metrics.roc_auc_score(y, s) - 1,
    "calibration_error": lambda y, p, s: calibration_error(y, s),
    "median_absolute_error": lambda y, p, s: metrics.median_absolute_error(y, p),
    "brier_score": lambda y, p, s: metrics.brier_score_loss(y, s),
    "log_loss": lambda y, p, s: metrics.log_loss(y, s),
    "mean_absolute_error": lambda y, p, s: metrics.mean_absolute_error(y, p),
    "mean_squared_error": lambda y, p, s: metrics.mean_squared_error(y, p),
    "root_mean_squared_error": lambda y, p, s: metrics.root_mean_squared_error(y, p),
    "r2": lambda y, p, s: metrics.r2_score(y, p),
}


def held_out(numeric):
    X, y = make(Regressor if numeric else Classifier, 600, noise=1.5)
    model = (LinearRegression() if numeric else LogisticRegression()).fit(X[:200], y[:200])
    return model, X[200:], y[200:]


@pytest.mark.parametrize("name", [each.name for each in (*OF_CLASSIFIERS, *OF_REGRESSORS)])
def test_the_estimate_is_scikit_learns_and_every_alias_finds_it(name):
    model, X, y = held_out(METRICS[name] in OF_REGRESSORS)
    scores = model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else None
    for spelling in (name, name.upper(), *METRICS[name].aliases):
        found = certify_metrics(model, X, y, spelling, held_out=True)
        assert found.metrics == (name,)
        expected = REFERENCES[name](y, model.predict(X), scores)
        sign = -1 if spelling.startswith("neg_") else 1
        assert found.estimate(spelling) == pytest.approx(sign * expected)


def test_the_negative_predictive_value_is_clopper_pearson_on_the_dismissed_rows():
    model, X, y = held_out(numeric=False)
    dismissed = y[model.predict(X) == 0]
    expected = beta.ppf(0.05, (dismissed == 0).sum(), dismissed.sum() + 1)
    assert certify_metrics(model, X, y, "npv", held_out=True).bound("npv") == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("name", "numeric", "suggestion"),
    [
        ("sensitivty", False, "sensitivity"),
        ("acuracy", False, "accuracy"),
        ("false_negative_rate_", False, None),
        ("f2", False, None),
        ("jaccard", False, None),
        ("f1_weighted", False, None),
        ("mape", True, None),
        ("max_error", True, None),
        ("mean_squared_log_error", True, None),
    ],
)
def test_only_a_slip_of_the_keys_gets_a_suggestion(name, numeric, suggestion):
    with pytest.raises(ValueError, match="Unknown metric") as caught:
        certify_metrics(*held_out(numeric), name, held_out=True)
    assert (f"Did you mean {suggestion!r}" if suggestion else "'. Choose from") in str(caught.value)


def test_one_pos_label_serves_a_loop_over_metrics():
    model, X, y = held_out(numeric=False)
    plain = certify_metrics(model, X, y, ["accuracy"], held_out=True)
    assert certify_metrics(model, X, y, ["accuracy"], held_out=True, pos_label=True) == plain
    with pytest.raises(ValueError, match="not among the classes"):
        certify_metrics(model, X, y, ["accuracy"], held_out=True, pos_label="yes")


def test_another_level_is_what_a_fresh_call_gives():
    model, X, y = held_out(numeric=False)
    options = {"held_out": True, "by": X[:, 0] > 0, "n_candidates": 3}
    loose, strict = (
        certify_metrics(model, X, y, ["f1", "roc_auc"], delta=delta, **options)
        for delta in (0.2, 0.01)
    )
    assert loose.with_delta(0.01) == strict
    assert MetricsCertificate.from_json(loose.with_delta(0.01).to_json()).verify()
    assert (loose.kl, loose.is_vacuous) == (0, False)
    paid = {"models compared by hand": 3, "metrics": 2, "subgroups": 4}
    assert dict(loose.charges) == pytest.approx({key: np.log(n) for key, n in paid.items()})


@may_be_vacuous
@pytest.mark.parametrize("limits", [{"loss_cap": 2}, {"loss_cap": 0.01}, {}])
@pytest.mark.parametrize("model", [DummyRegressor(), LinearRegression()], ids=str)
def test_no_cap_flatters_r2(model, limits):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    y = np.exp(X[:, 0] + 0.3 * rng.normal(size=4000))
    model.fit(X[:1000], y[:1000])
    found = certify_metrics(model, X[1000:], y[1000:], ["r2", "mse"], held_out=True, **limits)
    assert found.estimate("r2") == pytest.approx(model.score(X[1000:], y[1000:]))
    assert -np.inf < found.bound("r2") < found.estimate("r2") - 0.05
    assert found._each()[0].guess == 0
    assert found.with_delta(0.99).bound("r2") <= found.estimate("r2")


@may_be_vacuous
@pytest.mark.parametrize("split_prior", [False, True])
def test_nor_does_an_estimators_own_cap(split_prior):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 2)), rng.lognormal(size=3000)
    model = Regressor(loss_cap=2, split_prior=split_prior).fit(X, y)
    found, rows = certify_metrics(model, X, y, "r2"), model.certified_rows_
    assert found.bound("r2") < found.estimate("r2") == pytest.approx(model.score(X[rows], y[rows]))
    assert MetricsCertificate.from_json(found.to_json()).verify()


@may_be_vacuous
@pytest.mark.parametrize("outlier", [0, 30])
def test_the_cap_of_r2_reaches_an_outlier_in_the_fold_and_is_paid_for(outlier):
    model, rng = CertifiedRegressor(LinearRegression()), np.random.default_rng(0)
    X = rng.normal(size=(900, 1))
    y = X[:, 0] + rng.uniform(-0.5, 0.5, size=900) + outlier * (np.arange(900) == 0)
    own = model.fit(X, y, prior_rows=np.arange(900) < 450).certificate_
    found = certify_metrics(model, X, y, "r2")
    assert found.bound("r2") < model.score(X, y)
    assert found.bound("r2") > 0.8 or outlier
    # The first rung of the second ladder weighs 0.77, and is paid for even where it is enough.
    assert found.charges["cap"] > own.charges["cap"] + 0.26


def test_r2_holds_on_rows_that_are_sorted_by_their_target():
    model, rng = LinearRegression().fit([[0], [1]], [0, 1]), np.random.default_rng(0)
    false = 0
    for _ in range(60):
        y = np.sort(rng.uniform(size=908))
        X = (y + rng.choice([-0.3, 0.3], size=908))[:, None]
        false += certify_metrics(model, X, y, "r2", held_out=True).bound("r2") > 1 - 0.09 * 12
    assert false <= 6
