import json
import pickle
import re

import numpy as np
import pytest
from scipy.stats import beta, binom
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_breast_cancer, load_diabetes

from skpacbayes import (
    BoundedLoss,
    MetricsCertificate,
    PACBayesLinearRegressor,
    PACBayesLogisticClassifier,
    certify_metrics,
)
from skpacbayes._certificate.body import charged
from skpacbayes._metrics.requirements import rows_needed


class FirstColumn(ClassifierMixin, BaseEstimator):
    def __init__(self, n_classes=2):
        self.n_classes = n_classes
        self.classes_ = np.arange(n_classes)

    def predict(self, X):
        return X[:, 0].astype(int)


def judged(require, metrics=(), *, misses=(0, 5), size=100, **settings):
    """Certify ``size`` rows of each class, of which so many are taken for the next class."""
    y = np.repeat(np.arange(len(misses)), size)
    wrong = np.concatenate([np.arange(size) < count for count in misses])
    X = ((y + wrong) % len(misses))[:, None]
    model = FirstColumn(len(misses))
    return certify_metrics(model, X, y, metrics, require=require, held_out=True, **settings)


def test_a_verdict_follows_the_bound_and_not_the_estimate():
    floor = 1 - beta.ppf(0.95, 6, 95)
    assert judged({"recall": floor - 1e-6}).meets_requirements is True
    assert judged({"recall": floor + 1e-6}).meets_requirements is False


def test_nothing_is_said_to_be_met_where_nothing_was_required():
    names = ["recall", "precision", "accuracy", "f1", "specificity"]
    for metrics in (names, names[:1]):
        certificate = judged(None, metrics, by=np.arange(200) % 2)
        assert certificate.meets_requirements is None
        assert not re.search("meets|equire", certificate.summary() + repr(certificate))


def test_required_metrics_are_added_under_their_own_names():
    cost = BoundedLoss("cost", lambda y, p: 2.0 * (y != p), 2.0)
    certificate = judged({"Sensitivity": 0.8, cost: 0.06}, "accuracy")
    assert certificate.metrics == ("accuracy", "recall", "cost")
    assert json.loads(certificate.to_json())["verdicts"] == {"recall": True, "cost": False}
    assert any("requirements were listed" in text for text in certificate.assumptions)


def test_every_class_and_subgroup_must_meet_a_requirement():
    by = np.where(np.arange(200) % 100 < 30, "few", "many")
    assert judged({"recall": 0.8}).meets_requirements
    text = judged({"recall": 0.8}, by=by).summary()
    assert "not shown by 1 of its 3 bounds. In subgroup few" in text
    assert (
        "for class 2" in judged({"recall": 0.8}, misses=(0, 0, 30))._report().sections[0].rows[0][0]
    )
    assert judged({"recall": 0.8}, misses=(0, 0, 30), pos_label=1).meets_requirements


def test_an_estimate_that_falls_short_is_told_from_too_few_rows():
    assert "0.95, falls short, but that may be bad luck" in judged({"recall": 0.96}).summary()
    text = judged({"recall": 0.93}).summary()
    more = int(re.search(r"about ([\d,]+) more certified rows", text)[1].replace(",", ""))
    assert "(an estimate)" in text
    for share, is_enough in ((0.85, False), (1.15, True)):
        size = 20 * round(share * (200 + more) / 40)
        again = judged({"recall": 0.93}, misses=(0, size // 20), size=size)
        assert again.meets_requirements is is_enough


def test_levels_and_charges_judge_again():
    certificate = judged({"recall": 0.89})
    assert certificate.meets_requirements
    for other in (certificate.with_delta(0.001), charged(certificate, {"search": 4.0})):
        assert other.meets_requirements is False
        assert other.verify()


def test_verdicts_are_in_every_report_and_survive_storage():
    certificate = judged({"recall": 0.93, "accuracy": 0.9})
    for text in (certificate.summary(), certificate.to_markdown(), certificate.to_html()):
        assert "accuracy at least 0.9: met" in text
        assert "at least 0.93: not shown" in text
    assert "requirements not shown" in repr(certificate)
    stored = certificate.to_json()
    assert MetricsCertificate.from_json(stored) == pickle.loads(pickle.dumps(certificate))
    for old, new in (
        ('"meets_requirements": false', '"meets_requirements": true'),
        ("0.93\n", "0.5\n"),
    ):
        assert old in stored
        assert not MetricsCertificate.from_json(stored.replace(old, new)).verify()
    with pytest.raises(ValueError, match="distinct metrics that have a bound"):
        MetricsCertificate.from_json(
            json.dumps(json.loads(stored) | {"requirements": [{"metric": "f1", "required": 1}]})
        )


def test_requirements_on_a_regressor_and_on_a_posteriors_mean():
    X, y = load_diabetes(return_X_y=True)
    model = PACBayesLinearRegressor(split_prior=True).fit(X, y)
    certificate = certify_metrics(model, X, y, require={"mae": 80, "r2": 0.3})
    assert json.loads(certificate.to_json())["verdicts"] == {
        "mean_absolute_error": True,
        "r2": False,
    }
    assert "more certified rows" in certificate.summary()
    X, y = load_breast_cancer(return_X_y=True)
    model = PACBayesLogisticClassifier().fit(X, y)
    assert "is good enough" in certify_metrics(model, X, y, require={"recall": 0.95}).summary()


@pytest.mark.parametrize(
    ("require", "message"),
    [
        ({"recall": 90}, "not as 90"),
        ({"recall": -0.1}, "lies in"),
        ({"recall": "high"}, "required recall must be a number"),
        ({"recall": float("nan")}, "must be a number"),
        ({"recall": 0.9, "tpr": 0.8}, "two levels"),
        ({"recal": 0.9}, "Did you mean"),
        (["recall"], "must map each metric"),
        ({}, "empty"),
    ],
)
def test_bad_requirements_are_refused(require, message):
    with pytest.raises(ValueError, match=message):
        judged(require)


@pytest.mark.parametrize(
    ("expected", "required", "delta", "power"),
    [(0.95, 0.9, 0.05, 0.8), (0.02, 0.1, 0.01, 0.9), (1, 0.9, 0.05, 0.8), (0.7, 0.5, 0.2, 0.3)],
)
def test_rows_needed_is_past_the_last_tooth_of_the_power(expected, required, delta, power):
    rate, limit = sorted(
        (expected, required) if expected < required else (1 - expected, 1 - required)
    )

    def chance(n):
        errors = np.arange(n)
        return binom.pmf(errors, n, rate) @ (beta.ppf(1 - delta, errors + 1, n - errors) <= limit)

    needed = rows_needed(expected, required, delta=delta, power=power)
    assert chance(needed - 1) < power <= min(map(chance, range(needed, needed + 120)))


def test_rows_needed_finds_the_last_tooth_among_millions():
    sizes = rows_needed(0.5, 0.4995) + np.arange(-1, 3000)
    power = binom.cdf(binom.ppf(0.05, sizes, 0.5005) - 1, sizes, 0.5)
    assert power[0] < 0.8 <= power[1:].min()


@pytest.mark.parametrize("rates", [(0.9, 0.9), (0.90001, 0.9), (95, 90), (0.9, 1)])
def test_rows_needed_refuses_what_no_study_could_show(rates):
    with pytest.raises(ValueError, match=r"too close|must be a number"):
        rows_needed(*rates)
