"""holdout_certificate counts groups, and takes no repeat within or between them for a leak."""

import numpy as np
import pytest
from scipy.stats import beta
from sklearn.dummy import DummyClassifier, DummyRegressor
from synthetic import Classifier, make, may_be_vacuous

from skpacbayes import UncertifiableError, holdout_certificate
from skpacbayes.bounds import dirichlet_tail_bound

pytestmark = may_be_vacuous
X, y = make(Classifier, 400, 3)


def test_copies_within_a_group_count_once():
    model, rows = DummyClassifier().fit(X, y), np.repeat(np.arange(50), np.arange(50) % 7 + 1)
    certificate = holdout_certificate(model, X[rows], y[rows], groups=rows)
    errors = np.sum(model.predict(X[:50]) != y[:50])
    assert certificate.bound == pytest.approx(beta.isf(0.05, errors + 1, 50 - errors))
    assert f"50 groups ({len(rows)} rows)" in " ".join(certificate.summary().split())


def test_a_regressors_groups_count_equally():
    groups, target = np.repeat(np.arange(80), [1, 9] * 40), X[:, 0]
    model = DummyRegressor(strategy="constant", constant=0).fit(X, target)
    certificate = holdout_certificate(model, X, target, groups=groups, loss_cap=2)
    means = np.bincount(groups, np.minimum(np.abs(target), 2)) / np.bincount(groups)
    assert certificate.empirical_risk == pytest.approx(means.mean())
    exact = dirichlet_tail_bound(means, maximum=2, delta=0.05)
    assert exact <= certificate.bound <= 1.01 * exact


def test_one_row_of_each_new_group_is_accepted_on_the_record():
    model = Classifier().fit(X[:200], y[:200], groups=np.arange(200) // 4)
    first, second = (holdout_certificate(model, X[start:], y[start:]) for start in (200, 201))
    assert any("only one of its group" in line for line in first.assumptions)
    digests = {each._data_fingerprint for each in (first, second, model.certificate_)}
    assert len(digests - {None}) == 3


@pytest.mark.parametrize("noise", [0, 0.01])
def test_new_groups_pass_and_the_fits_own_do_not(noise):
    groups = np.repeat(np.arange(400), 4)
    rows = X[groups] + noise * np.random.default_rng(0).normal(size=(1600, 3))
    model = Classifier().fit(rows[:800], y[groups[:800]], groups=groups[:800])
    held = holdout_certificate(model, rows[800:], y[groups[800:]], groups=groups[800:])
    assert held.n_samples == 200
    with pytest.raises(UncertifiableError, match="not held out"):
        holdout_certificate(model, rows[:800], y[groups[:800]], groups=groups[:800])


def test_two_groups_that_agree_by_chance_are_one_coincidence():
    # A row is a patient's profile and the visit's number, and two patients share a profile.
    groups = np.repeat(np.arange(20), 40)
    profile = np.where(groups == 19, 0, groups)
    rows, labels = np.column_stack([profile, np.arange(800) % 40]), profile % 2
    model = Classifier().fit(rows[:400], labels[:400], groups=groups[:400])
    assert holdout_certificate(model, rows[400:], labels[400:], groups=groups[400:]).n_samples == 10
    with pytest.raises(UncertifiableError, match="not held out"):
        holdout_certificate(Classifier().fit(rows[:400], labels[:400]), rows[400:], labels[400:])
