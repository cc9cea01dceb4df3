"""Gaps and averages over classes, whose independent samples make one test."""

import json
import math
from itertools import product

import numpy as np
import pytest
from metric_cases import GROUPS, LABELS, SIDE, X
from scipy.optimize import brentq
from scipy.stats import beta, binom, nbinom
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from synthetic import Classifier, may_be_vacuous

from skpacbayes import CertifiedClassifier, certify_metrics, certify_predictions, read_certificate
from skpacbayes._core.claims import Claim, largest_total
from skpacbayes._core.means import error_rate_claim
from skpacbayes.bounds._binomial import fisher_step

pytestmark = may_be_vacuous


def claim(errors, size, kl=0.0):
    return error_rate_claim(np.array([size - errors, errors]), kl, {})


def step(n_tests, level):
    return brentq(lambda h: nbinom.sf(15, n_tests, -math.expm1(-h)) - level, 1e-3, 10, xtol=1e-14)


def joint_metrics(found):
    return {e["metric"] for e in json.loads(found.to_json())["metrics"] if e.get("joint")}


@pytest.mark.parametrize(("n_tests", "level"), [(2, 0.05), (2, 0.9), (3, 1e-12), (40, 0.01)])
def test_the_step_is_the_negative_binomials(n_tests, level):
    found = fisher_step(n_tests, -math.log(level))
    assert step(n_tests, level) <= found == pytest.approx(step(n_tests, level))


def test_the_total_is_the_largest_over_all_steps_and_pays_for_the_model_once():
    errors, sizes, h = np.array([3, 20, 9]), np.array([40, 90, 60]), step(3, 0.05 * math.exp(-7))
    limits = beta.isf(np.exp(-h * np.arange(1, 17))[:, None], errors + 1, sizes - errors)
    ways = (way for way in product(range(16), repeat=3) if sum(way) < 16)
    expected = max(limits[way, range(3)].sum() for way in ways)
    claims = [claim(*each, kl=7.0) for each in zip(errors, sizes, strict=True)]
    assert largest_total(claims, 0.05) == pytest.approx(expected)
    assert largest_total([claim(50, 10**6, kl=5000.0)] * 2, 0.05) < 0.006


def test_a_rare_class_takes_most_of_the_level():
    expected = beta.isf(0.75 * 0.05, 9, 12) + beta.isf(0.25 * 0.05, 11, 390)
    assert largest_total([claim(10, 400), claim(8, 20)], 0.05) == pytest.approx(expected)


def test_each_reading_of_copies_is_a_test_of_its_own():
    every, clean = [claim(30, 200), claim(2, 200)], [claim(5, 100), claim(20, 100)]
    both = list(map(Claim.or_clean, every, clean))
    assert largest_total(both, 0.05) == max(largest_total(each, 0.05) for each in (every, clean))


@pytest.mark.slow
def test_the_exact_chance_of_a_false_total_is_within_the_level_and_its_controls_is_not():
    n, delta, rates = 24, 0.2, np.linspace(0.05, 0.95, 19)
    claims = [claim(k, n) for k in range(n + 1)]
    totals = np.array([[largest_total([a, b], delta) for b in claims] for a in claims])
    chances = binom.pmf(np.arange(n + 1), n, rates[:, None])

    def worst(totals):
        each = product(zip(rates, chances, strict=True), repeat=2)
        return max(p @ (totals < r + s) @ q for (r, p), (s, q) in each)

    # The control multiplies the two p-values, and takes the product for one.
    limits = [beta.isf(delta**t, np.arange(n) + 1, n - np.arange(n)) for t in np.arange(1, 16) / 16]
    limits = np.column_stack([limits, np.ones(15)])
    assert (
        delta / 3 < worst(totals) <= delta < worst((limits[..., None] + limits[::-1, None]).max(0))
    )


def test_only_independent_samples_make_one_test():
    names = ["balanced_accuracy", "precision_macro", "f1_macro", "recall_gap", "precision_ratio"]
    names += ["roc_auc_gap", "balanced_accuracy_gap"]
    model = CertifiedClassifier(LogisticRegression())
    moved = FixedThresholdClassifier(model, threshold=0.3).fit(X, LABELS)
    by_labels = {"balanced_accuracy", "recall_gap"}
    found = certify_metrics(model.fit(X, LABELS), X, LABELS, names, by=SIDE)
    assert joint_metrics(found) == by_labels | {"precision_macro", "precision_ratio"}
    assert read_certificate(found.to_json()) == found
    # An unsure row counts against the precision of every class.
    assert joint_metrics(certify_metrics(moved, X, LABELS, names[:5], by=SIDE)) == by_labels
    grouped = certify_predictions(LABELS, LABELS, list(by_labels), by=SIDE, groups=GROUPS)
    mean = certify_metrics(Classifier(predictor="mean").fit(X, LABELS), X, LABELS, names[0])
    assert not joint_metrics(grouped) | joint_metrics(mean)


def test_many_subgroups_change_no_bound_on_all_the_rows():
    said, names = 1 * (X[:, 0] > 0), ["balanced_accuracy", "accuracy_gap"]
    few, many = (certify_predictions(LABELS, said, names, by=np.arange(600) % k) for k in (2, 30))
    assert few.bound(names[0]) == many.bound(names[0])
    assert joint_metrics(many) == {names[0]} and many.charges["metrics"] == math.log(4)


def test_a_file_with_too_many_joint_tests_is_refused():
    found = certify_predictions(LABELS, 1 * (X[:, 0] > 0), "balanced_accuracy")
    document = json.loads(found.to_json())
    document["metrics"] *= 200
    with pytest.raises(ValueError, match="verified quickly"):
        read_certificate(json.dumps(document))
