"""holdout_certificate, against values computed another way."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB

from skpacbayes import (
    Certificate,
    PACBayesLinearRegressor,
    VacuousBoundWarning,
    holdout_certificate,
)
from skpacbayes._core.caps import pilot_side
from skpacbayes._core.sides import Dealer
from skpacbayes._rows.table import Table
from skpacbayes.bounds import dirichlet_tail_bound

X, y = load_iris(return_X_y=True)
NAMES = np.array(["setosa", "versicolor", "virginica"])[y]
NOISE = np.random.default_rng(0).normal(size=400)
PILOT = ~pilot_side(Table(NOISE[:, None], NOISE), Dealer(0, bytes)).mask


class Echo(RegressorMixin, BaseEstimator):
    """Predict whatever is given as X."""

    def predict(self, X):
        return X


def of_errors(errors, **options):
    return holdout_certificate(Echo(), errors, np.zeros(len(errors)), **options)


def assert_is_the_exact_tail(certificate, errors):
    """The certificate rounds each loss up onto a fine grid."""
    cap, nats = certificate.loss_cap, sum(certificate.charges.values())
    exact = dirichlet_tail_bound(np.minimum(errors, cap), maximum=cap, delta=0.05, kl=nats)
    assert exact <= certificate.bound <= 1.001 * exact


def test_a_classifier_gets_the_clopper_pearson_limit():
    model = GaussianNB().fit(X[::2], NAMES[::2])
    wrong = model.predict(X[1::2]) != NAMES[1::2]
    target = pd.Series(NAMES[1::2], dtype="category")
    certificate = holdout_certificate(model, X[1::2], target, delta=0.1, n_candidates=4)
    assert certificate.bound == pytest.approx(beta.isf(0.1 / 4, wrong.sum() + 1, (~wrong).sum()))
    assert certificate.gibbs_bound == certificate.bound
    assert (certificate.kl, certificate.n_samples, certificate.model) == (0, 75, "GaussianNB")
    for label, bound in certificate.class_bounds.items():
        errors = wrong[NAMES[1::2] == label].sum()
        assert bound == pytest.approx(beta.isf(0.1 / 4 / 3, errors + 1, 25 - errors))
    assert Certificate.from_json(certificate.to_json()).verify()


def test_a_label_that_the_model_never_saw_is_an_error():
    model = GaussianNB().fit(X[:100:2], y[:100:2])
    certificate = holdout_certificate(model, X[51::2], y[51::2])
    assert certificate.empirical_risk == 0.5
    expected = {0: 1, 1: 1 - 0.025 ** (1 / 25), 2: 1}
    assert dict(certificate.class_bounds) == pytest.approx(expected)
    with pytest.warns(VacuousBoundWarning):
        assert holdout_certificate(model, X[100:], y[100:]).bound == 1
    with pytest.raises(ValueError, match="in the form that the model was fitted on"):
        holdout_certificate(model, X, NAMES)


def test_a_declared_cap():
    certificate = of_errors(NOISE, loss_cap=1.5, n_candidates=3)
    assert (certificate.loss_cap, certificate.n_samples) == (1.5, 400)
    assert certificate.empirical_risk == pytest.approx(np.minimum(np.abs(NOISE), 1.5).mean())
    assert_is_the_exact_tail(certificate, np.abs(NOISE))
    assert certificate.charges["models compared by hand"] == pytest.approx(math.log(3))


def test_a_range_caps_the_error_unless_the_model_is_known_to_clip():
    # These predictions lie in the range, but new ones need not.
    inside = of_errors(NOISE, target_range=(-4, 5))
    assert (inside.risk, inside.loss_cap) == ("mean capped absolute error", 9)
    assert_is_the_exact_tail(inside, np.abs(NOISE))
    assert of_errors(NOISE, target_range=(-1, 1)).bound == of_errors(NOISE, loss_cap=2).bound
    model = PACBayesLinearRegressor(target_range=(0, 2)).fit(X[::2], y[::2])
    clipped = holdout_certificate(model, X[1::2], y[1::2], target_range=(0, 2))
    assert (clipped.risk, clipped.loss_cap) == ("mean absolute error", None)


def test_an_automatic_cap_is_certified_on_rows_outside_the_pilot(fixed_deal):
    certificate = of_errors(NOISE)
    assert certificate.n_samples == 400 - PILOT.sum() >= 380
    assert certificate.loss_cap >= np.abs(NOISE).max()
    assert_is_the_exact_tail(certificate, np.abs(NOISE[~PILOT]))
    assert certificate.bound < certificate.empirical_risk + 0.13


def test_the_ladder_of_caps_owes_nothing_to_the_certified_rows(fixed_deal):
    weights = {}
    for factor in np.geomspace(1e-3, 1e3, 100):
        certificate = of_errors(np.where(PILOT, NOISE, factor * NOISE))
        weights[certificate.loss_cap] = math.exp(-sum(certificate.charges.values()))
    assert len(weights) > 12
    assert sum(weights.values()) <= 1


@pytest.mark.parametrize("scale", [1e-100, 1e-9, 1e12, 1e100])
def test_the_bound_follows_the_targets_scale(scale):
    assert of_errors(scale * NOISE).bound / scale == pytest.approx(of_errors(NOISE).bound)


def test_the_automatic_cap_keeps_its_promise():
    rng = np.random.default_rng(0)
    certificates = [of_errors(rng.exponential(size=60), delta=0.3) for _ in range(150)]
    false = [each.bound < 1 - math.exp(-each.loss_cap) for each in certificates]
    assert np.mean(false) <= 0.3


@pytest.mark.parametrize("errors", [[0.0] * 50, [1.0], [1.0, 2.0], [1.0] * 49 + [1e30]])
@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
def test_degenerate_errors(errors):
    certificate = of_errors(np.array(errors))
    assert max(errors) <= certificate.loss_cap
    assert certificate.empirical_risk < certificate.bound <= certificate.loss_cap


@pytest.mark.parametrize(
    ("model", "data", "options", "message"),
    [
        (PCA(), (X, y), {}, "classifier or regressor"),
        (len, (X, y), {}, "classifier or regressor"),
        (GaussianNB().fit(X, y), (X, y), {"loss_cap": 1}, "no meaning"),
        (GaussianNB().fit(X, y), (X, X[:, 0]), {}, "continuous"),
        (GaussianNB().fit(X, y), (X, y[1:]), {}, "inconsistent"),
        (Echo(), (y, y), {"delta": 1}, "delta"),
        (Echo(), (y, y), {"n_candidates": 0}, "n_candidates"),
        (Echo(), (y, y), {"loss_cap": 1, "target_range": (0, 2)}, "one of the two"),
        (Echo(), (y, y), {"target_range": (0, 1)}, "row 100"),
        (Echo(), (X, y), {}, "one value for each"),
        (Echo(), ([1, np.nan], [1, 1]), {}, "row 1"),
        (Echo(), ([1, 1], [1, np.nan]), {}, "row 1"),
        (Echo(), ([], []), {}, "no rows|0 sample"),
    ],
)
def test_bad_input(model, data, options, message):
    with pytest.raises(ValueError, match=message):
        holdout_certificate(model, *data, **options)


def test_an_unfitted_model():
    with pytest.raises(NotFittedError):
        holdout_certificate(DummyRegressor(), X, y)
