"""The inequalities against mpmath, and against exact enumeration of small samples."""

import itertools
import math

import mpmath
import numpy as np
import pytest
from scipy.special import logsumexp, rel_entr
from scipy.stats import binom, multinomial

from skpacbayes import bounds

mp = mpmath.mp.clone()
mp.dps = 60


def log_binomial_cdf(errors, n, risk):
    risk = mp.mpf(risk)
    term = total = mp.binomial(n, errors) * risk**errors * (1 - risk) ** (n - errors)
    for k in range(errors, 0, -1):
        term *= k * (1 - risk) / ((n - k + 1) * risk)
        total += term
        if term < total * 1e-30:
            break
    return mp.log(total)


@pytest.mark.parametrize(
    ("errors", "n", "kl", "delta"),
    [
        (0, 1, 0, 0.05),
        (1, 2, 0, 0.05),
        (99, 100, 0, 0.05),
        (3, 50, 40, 1e-12),
        (400, 1000, 0, 0.4),
        (0, 10**6, 0, 0.05),
        (1, 10**6, 1e5, 1e-12),
        (300_000, 10**6, 0, 0.05),
        (300_000, 10**6, 1e5, 1e-12),
        (999_990, 10**6, 0, 0.05),
    ],
)
def test_binomial_tail_is_just_above_the_root(errors, n, kl, delta):
    upper = bounds.binomial_tail_bound(n_errors=errors, n_samples=n, kl=kl, delta=delta)
    level = mp.log(delta) - kl
    assert log_binomial_cdf(errors, n, upper) <= level
    assert log_binomial_cdf(errors, n, upper * (1 - 1e-7)) > level


@pytest.mark.parametrize("risk", [0, 1e-310, 1e-12, 0.1, 0.5, 0.999, 1 - 1e-12])
@pytest.mark.parametrize("budget", [1e-25, 1e-9, 0.02, 3, 1e5])
def test_kl_inverse_is_just_above_the_root(risk, budget):
    def divergence(p):
        q, p = mp.mpf(risk), mp.mpf(p)
        fall = q * mp.log(p / q) if q else 0
        return mp.inf if p == 1 else (1 - q) * mp.log((1 - q) / (1 - p)) - fall

    upper = bounds.kl_inverse(empirical_risk=risk, budget=budget)
    assert divergence(upper) >= budget > divergence(max(risk, upper * (1 - 1e-13)))


@pytest.mark.parametrize("risk", [0, 0.1, 1])
@pytest.mark.parametrize("rate", [1e-9, 0.3, 0.999])
@pytest.mark.parametrize(("n", "kl", "delta"), [(1, 0, 0.5), (10**6, 0, 0.05), (10**6, 1e5, 1e-12)])
def test_tight_bound_is_catonis_for_the_zero_one_loss(risk, rate, n, kl, delta):
    factor = -mp.log(1 - mp.mpf(rate))
    expected = (1 - mp.exp(-factor * risk - (kl - mp.log(delta)) / n)) / (1 - mp.exp(-factor))
    bound = bounds.tight_bound(
        empirical_log_loss=float(factor * risk), rate=rate, kl=kl, n_samples=n, delta=delta
    )
    assert bound == pytest.approx(float(expected), rel=1e-14, abs=0)


ZERO_ONE = {
    "binomial": lambda k, n, **rest: bounds.binomial_tail_bound(n_errors=k, n_samples=n, **rest),
    "tight": lambda k, n, **rest: bounds.tight_bound(
        empirical_log_loss=math.log(4) * k / n, rate=0.75, n_samples=n, **rest
    ),
    "seeger": lambda k, n, **rest: bounds.seeger_bound(empirical_risk=k / n, n_samples=n, **rest),
    "mcallester": lambda k, n, **rest: bounds.mcallester_bound(
        empirical_risk=k / n, n_samples=n, **rest
    ),
    "A.1": lambda k, n, **rest: bounds.bounded_loss_bound(
        empirical_risk=k / n, n_samples=n, alpha=0.8, **rest
    ),
    "C.1": lambda k, n, **rest: bounds.sub_gamma_bound(
        empirical_risk=k / n, n_samples=n, variance=0.25, scale=0, **rest
    ),
}


def worst_failure_rate(name, n, n_models, delta):
    """The exact chance that the best of some independent classifiers beats its bound."""
    counts = np.arange(n + 1)
    limits = np.array([ZERO_ONE[name](k, n, kl=math.log(n_models), delta=delta) for k in counts])
    # The failure rate peaks where the true risk is just above one of the possible bounds.
    risks = np.minimum(np.nextafter(limits, 2), 1)[:, None]
    failure = (binom.pmf(counts, n, risks) * (limits < risks)).sum(axis=1).max()
    return 1 - (1 - failure) ** n_models


@pytest.mark.parametrize("name", ZERO_ONE)
@pytest.mark.parametrize(("n", "n_models", "delta"), [(5, 1, 0.3), (40, 1, 0.05), (60, 20, 0.1)])
def test_exact_coverage(name, n, n_models, delta):
    assert worst_failure_rate(name, n, n_models, delta) <= delta


def test_binomial_tail_uses_all_of_delta():
    assert worst_failure_rate("binomial", 40, 1, 0.05) == pytest.approx(0.05)


@pytest.mark.parametrize("rate", [0.05, 0.2, 0.33])
def test_exact_coverage_of_the_tight_bound_for_a_graded_loss(rate):
    n, delta, losses = 12, 0.2, np.array([0, 1, 3])
    counts = np.array([(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)])
    limits = np.array(
        [
            bounds.tight_bound(empirical_log_loss=value, rate=rate, kl=0, n_samples=n, delta=delta)
            for value in counts @ -np.log1p(-rate * losses) / n
        ]
    )
    laws = np.random.default_rng(0).dirichlet(np.ones(3), 60)
    failures = [multinomial.pmf(counts, n, law) @ (limits < law @ losses) for law in laws]
    assert 0 < max(failures) <= delta


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 6, 7, 8, 100])
def test_seegers_bound_pays_for_its_exact_moment(n):
    q = np.arange(n + 1) / n

    def divergence(q, p):
        return rel_entr(q, p) + rel_entr(1 - q, 1 - p)

    log_moment = logsumexp(binom.logpmf(np.arange(n + 1), n, 0.3) + n * divergence(q, 0.3))
    upper = bounds.seeger_bound(empirical_risk=0.2, kl=0, n_samples=n, delta=0.5)
    paid = n * divergence(0.2, upper) - math.log(2)
    assert paid == pytest.approx(math.log(2 * math.sqrt(n)))
    assert log_moment <= paid + 1e-12


@pytest.mark.parametrize("n", [1, 7, 200])
@pytest.mark.parametrize("alpha", [-1, 0, 0.5, 1, 1.5])
def test_theorems_3_2_and_d_1_bound_the_exact_moments(n, alpha):
    counts = np.arange(n + 1)
    for max_loss, p in itertools.product([0.1, 1, 5], [0.01, 0.5, 0.9]):
        log_mass, gaps = binom.logpmf(counts, n, p), max_loss * (p - counts / n)
        setting = {"max_loss": max_loss, "n_samples": n, "alpha": alpha}
        assert logsumexp(log_mass + n**alpha * gaps) <= bounds.log_gap_moment(**setting)
        assert logsumexp(log_mass + n**alpha * gaps**2) <= bounds.log_squared_gap_moment(**setting)


@pytest.mark.parametrize(
    ("max_loss", "n", "alpha"), [(1, 100, 0.5), (1e-6, 10, 0), (3, 50, 0.5), (70, 10**6, 1)]
)
def test_theorem_d_1_is_the_papers_formula(max_loss, n, alpha):
    k, m = mp.mpf(max_loss), mp.mpf(n)
    expected = 1 + 2 * (mp.exp(m**alpha * k**2 - m / 2) - 1) / (1 - m ** (1 - alpha) / (2 * k**2))
    moment = bounds.log_squared_gap_moment(max_loss=max_loss, n_samples=n, alpha=alpha)
    assert moment == pytest.approx(float(mp.log(expected)), rel=1e-12, abs=0)


def test_theorem_d_1_at_its_removable_singularity():
    moment = bounds.log_squared_gap_moment(max_loss=2, n_samples=8, alpha=0)
    assert moment == pytest.approx(math.log(9))


@pytest.mark.parametrize(("kl", "scale", "failure"), [(0, 0, 0.47), (math.log(10_000), 0.5, 0.40)])
def test_theorem_c_1_is_false_under_the_printed_condition(kl, scale, failure):
    """The manual's counterexamples: a fair coin's loss, with the variance that they allow."""
    n = 10_000
    gap = bounds.sub_gamma_bound(
        empirical_risk=0, kl=kl, variance=1 / (4 * n), scale=scale, n_samples=n
    )
    assert binom.cdf(n * (0.5 - gap), n, 0.5) == pytest.approx(failure, abs=0.01)


def test_unequal_halves_are_weighted_by_size():
    halves = {"kl": (1, 2), "n_samples": (100, 400), "alpha": (0.5, 1), "delta": 0.1}
    nats = math.log(20)
    expected = 0.3 + 0.2 * (1 + nats + 3) / 10 + 0.8 * (2 + nats + 4) / 400
    bound = bounds.split_sbc_bound(empirical_risk=0.3, log_moment=(3, 4), **halves)
    assert bound == pytest.approx(expected)
    expected = 0.3 + 0.2 * ((1 + nats) / 10 + 9 / 20) + 0.8 * ((2 + nats) / 400 + 9 / 2)
    bound = bounds.split_bounded_loss_bound(empirical_risk=0.3, max_loss=3, **halves)
    assert bound == pytest.approx(expected)


def test_theorems_4_1_e_1_and_c_1_by_hand():
    fit = {"kl": 5, "n_samples": 256, "delta": math.exp(-1)}
    softened = fit | {"empirical_softened_risk": 1, "log_moment": 2, "alpha": 0.25}
    assert bounds.softened_bound(tail_moment=0.5, **softened) == pytest.approx(3.5)
    assert bounds.third_moment_bound(third_moment=8, loss_cap=4, **softened) == pytest.approx(3.5)
    bound = bounds.sub_gamma_bound(empirical_risk=1, variance=3, scale=0.25, **fit)
    assert bound == pytest.approx(3 + 6 / 256)


@pytest.mark.parametrize(
    ("softening", "expected"), [("clip", [0, 1, 4, 4, 4]), ("sqrt", [0, 1, 4, 8, 36])]
)
def test_softening(softening, expected):
    arguments = {"losses": [0, 1, 4, 9, 100], "loss_cap": 4, "softening": softening}
    assert bounds.soften(**arguments).tolist() == expected
    assert bounds.softened_risk(**arguments) == pytest.approx(np.mean(expected))
