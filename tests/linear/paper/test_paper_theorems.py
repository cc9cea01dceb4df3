"""Each of the paper's modes against its theorem, recomputed without the library's functions."""

import math
import re

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from skpacbayes import PACBayesLinearRegressor, PACBayesLogisticClassifier
from skpacbayes._core.sides import Dealer

pytestmark = pytest.mark.usefixtures("fixed_deal")

N_ROWS, DELTA, NORM, RANGE = 601, 0.02, 2.0, (-1.0, 1.5)


def features():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((N_ROWS, 6)) * [1, 1, 1, 0.5, 0.3, 0.1]
    X[:, 1] += X[:, 0]
    return X / np.maximum(np.linalg.norm(X, axis=1, keepdims=True) / NORM, 1), rng


def design(X, model):
    return np.column_stack([X, np.ones(len(X))]) if model.fit_intercept else X


def parts(model, prior_rows):
    """Return each part's row numbers with its prior."""
    certified = np.arange(N_ROWS) if prior_rows is None else np.flatnonzero(~prior_rows)
    if not model.split_prior:
        return [(certified, model.prior_)]
    first = Dealer(0, bytes).deal("halves", len(certified), [len(certified) // 2]).hands() == 0
    return list(zip((certified[first], certified[~first]), model.prior_, strict=True))


def moments(distribution):
    mean = np.atleast_2d(distribution.mean)
    return mean, distribution.covariance().reshape(*mean.shape, -1)


def kl_divergence(posterior, prior):
    total = 0.0
    for mean, cov, centre, prior_cov in zip(*moments(posterior), *moments(prior), strict=True):
        precision, shift = np.linalg.inv(prior_cov), mean - centre
        total += np.trace(precision @ cov) + shift @ precision @ shift - len(mean)
        total -= np.linalg.slogdet(precision @ cov)[1]
    return total / 2


def grid_charge(model):
    """Return the charge for the grid, after checking that it covers every "auto" and no more."""
    charges = dict(model.certificate_.charges)
    if model.split_prior:
        assert charges.pop("two halves") == pytest.approx(math.log(2))
    automatic = {"alpha": model.alpha, "prior variance": model.prior_variance}
    if model.bound == "softened":
        automatic["softening threshold"] = model.loss_cap
    assert set(charges) == {name for name, value in automatic.items() if value == "auto"}
    assert all(nats > 0 for nats in charges.values())
    for name in ("alpha", "prior_variance"):
        assert getattr(model, name) in ("auto", getattr(model, f"{name}_"))
    return sum(charges.values())


def chi_mean(function, dimension, start=0.0, knee=None):
    density = stats.chi(dimension).pdf
    points = [knee] if knee is not None and start < knee < 30 else None
    return integrate.quad(lambda z: function(z) * density(z), start, start + 30, points=points)[0]


def regression_theorem(model, X, y, prior_rows, delta):
    Z, alpha, variance = design(X, model), model.alpha_, model.prior_variance_
    B, C, N = math.sqrt(NORM**2 + model.fit_intercept), 1.5, Z.shape[1]
    mean, cov = model.posterior_.mean, model.posterior_.covariance()
    std = np.sqrt(np.einsum("ij,jk,ik->i", Z, cov, Z))
    losses = stats.foldnorm.mean(np.abs(Z @ mean - y) / std, scale=std)
    cap, tail = math.inf, 0.0
    if model.bound == "softened":
        cap = float(re.search(r"s = ([^)]+)", model.certificate_.method)[1])
        assert model.loss_cap in ("auto", cap)
        a, b = B * np.linalg.norm(mean) + C, B * math.sqrt(np.linalg.eigvalsh(cov)[-1])
        tail = chi_mean(lambda z: a + b * z, N, start=max(cap - a, 0) / b)

    def soften(loss):
        if loss <= cap:
            return loss
        return cap if model.softening == "clip" else cap * (2 * math.sqrt(loss / cap) - 1)

    bounds, sizes = [], []
    for index, prior in parts(model, prior_rows):
        np.testing.assert_allclose(prior.covariance(), variance * np.eye(N))
        m, unit = len(index), len(index) ** (1 - 2 * alpha)
        if model.bound == "closed_form":
            t = variance * B**2 / unit
            f = (1 - t) / t
            log_moment = math.log(2) + C**2 * (1 + 1 / f) / (2 * unit)
            log_moment += N * (math.log(1 + C / math.sqrt(2 * f * unit)) - math.log(1 - t) / 2)
        else:
            a, b = B * np.linalg.norm(prior.mean) + C, B * math.sqrt(variance)

            def exponential(z, a=a, b=b, unit=unit):
                return math.exp(soften(a + b * z) ** 2 / (2 * unit))

            log_moment = math.log(chi_mean(exponential, N, knee=(cap - a) / b))
        level = delta / 2 if model.split_prior else delta
        nats = kl_divergence(model.posterior_, prior) + grid_charge(model) - math.log(level)
        risk = np.mean([soften(loss) for loss in losses[index]])
        bounds.append(risk + tail + (nats + log_moment) / m**alpha)
        sizes.append(m)
    return np.average(bounds, weights=sizes)


def gibbs_errors(model, X, y):
    Z, (mean, cov) = design(X, model), moments(model.posterior_)
    score, variance = Z @ mean.T, np.einsum("ij,cjk,ik->ic", Z, cov, Z)
    if len(mean) == 1:
        return stats.norm.cdf(np.where(y, -1, 1) * score[:, 0] / np.sqrt(variance[:, 0]))
    own = np.arange(len(y)), y
    wins = stats.norm.cdf(
        (score[own][:, None] - score) / np.sqrt(variance[own][:, None] + variance)
    )
    wins[own] = 1
    return 1 - wins.prod(axis=1)


def classification_theorem(model, X, y, prior_rows, delta):
    errors, alpha, bounds, sizes = gibbs_errors(model, X, y), model.alpha_, [], []
    for index, prior in parts(model, prior_rows):
        m, level = len(index), delta / 2 if model.split_prior else delta
        nats = kl_divergence(model.posterior_, prior) + grid_charge(model) - math.log(level)
        bounds.append(errors[index].mean() + nats / m**alpha + 1 / (2 * m ** (1 - alpha)))
        sizes.append(m)
    return np.average(bounds, weights=sizes)


VARIANTS = [
    pytest.param({}, False, id="auto"),
    pytest.param({"alpha": 0.5, "prior_variance": 0.05}, False, id="given"),
    pytest.param({"alpha": 0.55, "covariance": "diag", "fit_intercept": False}, True, id="alpha"),
    pytest.param({"prior_variance": 0.02, "objective": "bound"}, True, id="variance"),
]
REGRESSORS = [
    {"bound": "sbc"},
    {"bound": "sbc", "split_prior": True},
    {"bound": "closed_form"},
    {"bound": "softened"},
    {"bound": "softened", "split_prior": True},
    {"bound": "softened", "softening": "sqrt", "loss_cap": 2.5},
    {"bound": "softened", "loss_cap": 0.2},
]


@pytest.mark.parametrize(("params", "with_fold"), VARIANTS)
@pytest.mark.parametrize("mode", REGRESSORS, ids=lambda mode: "-".join(map(str, mode.values())))
def test_regressor_reports_its_theorem(mode, params, with_fold):
    X, rng = features()
    y = 0.2 + X @ [0.3, -0.2, 0.1, 0, 0.2, 0] + rng.uniform(-0.2, 0.2, N_ROWS)
    prior_rows = np.arange(N_ROWS) % 7 == 0 if with_fold else None
    model = PACBayesLinearRegressor(
        feature_norm_bound=NORM, target_range=RANGE, delta=DELTA, **mode, **params
    ).fit(X, y, prior_rows=prior_rows)

    certificate = model.certificate_
    for level in (DELTA, 1e-4):
        expected = regression_theorem(model, X, y, prior_rows, level)
        assert certificate.with_delta(level).gibbs_bound == pytest.approx(expected, rel=1e-6)
    assert model.generalisation_bound_ == certificate.gibbs_bound
    assert (certificate.risk, certificate.loss_cap) == ("mean absolute error", None)
    assert any("norm of at most 2," in line for line in certificate.assumptions)
    errors = np.abs(model.predict(X) - y)[~prior_rows if with_fold else ...]
    assert certificate.n_samples == len(errors)
    assert certificate.empirical_risk == pytest.approx(errors.mean())
    np.testing.assert_allclose(model.predict(X), design(X, model) @ model.posterior_.mean)


@pytest.mark.filterwarnings(
    "ignore::skpacbayes.VacuousBoundWarning"
)  # twice a small sample's bound
@pytest.mark.parametrize(
    ("params", "with_fold"),
    [
        pytest.param({}, False, id="auto"),
        pytest.param({"alpha": 0.8, "prior_variance": 1.0}, False, id="given"),
        pytest.param(
            {"alpha": 0.8, "covariance": "diag", "fit_intercept": False}, True, id="alpha"
        ),
        pytest.param({"class_weight": {0: 3}, "objective": "bound"}, True, id="weighted"),
    ],
)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("split_prior", [False, True])
def test_classifier_reports_its_proposition(split_prior, n_classes, params, with_fold):
    X, rng = features()
    y = np.argmax(X[:, :n_classes] + 0.1 * rng.standard_normal((N_ROWS, n_classes)), axis=1)
    prior_rows = np.arange(N_ROWS) % 7 == 0 if with_fold else None
    model = PACBayesLogisticClassifier(bound="sbc", split_prior=split_prior, delta=DELTA, **params)
    certificate = model.fit(X, y, prior_rows=prior_rows).certificate_

    for level in (DELTA, 1e-4):
        expected = classification_theorem(model, X, y, prior_rows, level)
        assert expected < 1
        assert certificate.with_delta(level).gibbs_bound == pytest.approx(expected, rel=1e-9)
    assert model.generalisation_bound_ == pytest.approx(min(1, 2 * certificate.gibbs_bound))
    scores = design(X, model) @ np.atleast_2d(model.posterior_.mean).T
    labels = scores[:, 0] > 0 if n_classes == 2 else scores.argmax(axis=1)
    np.testing.assert_array_equal(model.predict(X), labels)


@pytest.mark.parametrize("split_prior", [False, True])
def test_class_bounds_pay_for_the_prior_the_classes_and_the_halves(split_prior):
    X, _ = features()
    y = (X[:, 0] > 0.3).astype(int)
    model = PACBayesLogisticClassifier(bound="sbc", split_prior=split_prior).fit(X, y)
    errors, certificate = gibbs_errors(model, X, y), model.certificate_
    fixed = certificate.charges["prior variance"] + math.log(2 * (1 + split_prior) / model.delta)

    def catoni(index, nats):
        def bound(rate):
            return math.expm1(-rate * errors[index].mean() - nats / len(index)) / math.expm1(-rate)

        return optimize.minimize_scalar(bound, bounds=(1e-3, 10)).fun

    for label, reported in certificate.class_bounds.items():
        pieces = [
            (index[y[index] == label], kl_divergence(model.posterior_, prior) + fixed)
            for index, prior in parts(model, None)
        ]
        # The rate's own charge is between 1.5 and 5 nats.
        low, high = (
            2 * sum(len(index) * catoni(index, nats + fee) for index, nats in pieces)
            for fee in (1.5, 5)
        )
        assert low < reported * np.count_nonzero(y == label) < high
