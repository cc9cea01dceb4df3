"""The weighted tail and the floor on average precision, against values found another way."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.stats import beta, binom

from skpacbayes.bounds._binomial import average_precision_bound, share_floors
from skpacbayes.bounds._dirichlet import weighted_tail_bound


def weighted_tail(weights, losses, centre, delta, maximum=1.0, kl=0.0):
    masses = weights * (losses - centre) / np.where(losses > centre, maximum - centre, centre)
    ones, rests = np.ones(len(weights), dtype=int), np.maximum(weights - np.abs(masses), 0)
    options = {"centre": centre, "maximum": maximum, "kl": kl, "delta": delta}
    return weighted_tail_bound(masses, ones, np.where(rests < 1e-12, 0, rests), ones, **options)


def simulated_quantile(weights, losses, delta, maximum=1.0):
    draws = np.random.default_rng(0).standard_exponential((40_000, len(weights) + 1))
    ratios = draws @ np.append(weights * losses, maximum) / (draws @ np.append(weights, 1))
    return np.quantile(ratios, 1 - delta)


@pytest.mark.parametrize("centre", [0.05, 0.2])
def test_with_losses_at_the_ends_it_is_the_quantile_of_the_ratio(centre):
    rng = np.random.default_rng(1)
    weights, losses = rng.uniform(size=60), 3.0 * (rng.random(60) < 0.2)
    expected = simulated_quantile(weights, losses, 0.1, maximum=3)
    assert weighted_tail(weights, losses, centre, 0.1, 3) == pytest.approx(expected, rel=0.01)


def test_with_any_losses_it_is_a_little_above_that_quantile():
    rng = np.random.default_rng(2)
    weights, losses = rng.uniform(size=80), rng.beta(2, 5, size=80)
    expected = simulated_quantile(weights, losses, 0.1)
    found = weighted_tail(weights, losses, np.average(losses, weights=weights), 0.1)
    assert expected < found < 1.06 * expected
    assert all(weighted_tail(weights, losses, c, 0.1) > expected for c in (0.01, 0.5, 0.99))


def test_with_full_weights_it_is_clopper_pearson_at_any_level():
    losses = 1.0 * (np.arange(200) < 17)
    expected = beta.isf(0.05 * np.exp(-30), 18, 183)
    assert weighted_tail(np.ones(200), losses, 0.085, 0.05, kl=30) == pytest.approx(expected)


def test_the_weighted_tail_holds_on_every_sample_from_three_points():
    weights, losses, n = np.array([0.1, 0.1, 1]), np.array([0, 0.5, 1]), 6
    samples = [(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)]
    rows = [np.repeat(np.arange(3), each) for each in samples]
    found = np.array([weighted_tail(weights[each], losses[each], 0.1, 0.2) for each in rows])
    # The control takes the largest weight in each sample for the largest possible.
    shares = [weights[each] / weights[each].max() for each in rows]
    control = [
        weighted_tail(w, losses[each], 0.1, 0.2) for w, each in zip(shares, rows, strict=True)
    ]
    first, second, _ = np.transpose(samples)
    worst = np.zeros(2)
    for p in np.random.default_rng(0).dirichlet([1, 1, 1], size=500):
        chances = binom.pmf(first, n, p[0]) * binom.pmf(second, n - first, p[1] / (1 - p[0]))
        risk = np.average(losses, weights=p * weights)
        worst = np.maximum(worst, (np.array([found, control]) < risk) @ chances)
    assert 0.1 < worst[0] <= 0.2 < worst[1]


def test_a_floor_of_the_band_is_where_the_mixture_meets_the_level():
    tilts = np.geomspace(1 / 50, 10, 32)

    def excess(p, count):
        return np.mean((1 + tilts / p) ** count / (1 + tilts) ** 50) - 20

    expected = [0, *(brentq(excess, 1e-4, count / 50, args=count) for count in (3, 25, 50))]
    found = share_floors(np.array([0, 3, 25, 50]), 50, np.log(20))
    assert found == pytest.approx(expected, abs=1e-9)


def test_the_band_holds_at_every_threshold_where_one_limit_for_each_fails():
    counts, points = np.arange(1, 201), np.sort(np.random.default_rng(0).random((4000, 200)))
    band, each = share_floors(counts, 200, np.log(10)), beta.ppf(0.1, counts, 201 - counts)
    assert 0.02 < (points < band).any(axis=1).mean() <= 0.1
    assert (points < each).any(axis=1).mean() > 0.5


def test_average_precision_is_the_integral_of_the_floor_on_precision():
    above, tied, alarms = np.array([[30, 20, 0, 5], [1, 150, 10, 0], [2, 40, 100, 400]])
    hits = np.cumsum(above + tied)
    recalls = share_floors(hits, 216, -np.log(0.4 * 0.05))
    higher = 1 - share_floors(216 - hits + tied, 216, -np.log(0.05 * 0.05))
    rates = 1 - share_floors(542 - np.cumsum(alarms), 542, -np.log(0.4 * 0.05))
    share = beta.ppf(0.15 * 0.05, 216, 543)

    def precision(u):
        step = np.searchsorted(recalls, u)
        recall = recalls[step] if u > higher[step] else u
        return share * recall / (share * recall + (1 - share) * rates[step])

    expected = quad(precision, 0, recalls[-1], points=[*recalls[:-1], *higher[:2]], limit=200)[0]
    assert average_precision_bound(above, tied, alarms, kl=0, delta=0.05) == pytest.approx(expected)
