"""The evidence is what its formula says, and has a mean of at most 1."""

import itertools
import math

import mpmath
import numpy as np
import pytest
from scipy import stats

from skpacbayes._monitor.watches import _balanced_groups, _balanced_rows, _weighted
from skpacbayes._rows.table import UnitLosses
from skpacbayes.bounds._betting import N_STAKES, advance, log_evidence, log_growth, stakes


def evidence(batches, bound, ceiling=1.0):
    wealth, n_units, odds = np.full(N_STAKES, -np.inf), 0, stakes(bound, ceiling)
    for losses in batches:
        growth = log_growth(np.array(losses, dtype=float)[:, None], bound, odds)
        wealth, n_units = (
            advance(wealth, growth, n_units, n_units + len(losses)),
            n_units + len(losses),
        )
    return math.exp(log_evidence(wealth, n_units))


def test_the_evidence_is_the_sum_over_rates_and_starts():
    rng, bound = np.random.default_rng(0), 0.7
    batches = [np.minimum(rng.exponential(size=size), 3) for size in (5, 1, 40, 17)]
    left = [1 / mpmath.sqrt(1 + n / 100) for n in (0, 5, 6, 46, 63)]
    total = left[-1]
    for odds, start in itertools.product(stakes(bound, 3), range(4)):
        rate = mpmath.mpf(odds) / (1 + odds) / bound
        product = mpmath.fprod(1 + rate * (x - bound) for x in np.concatenate(batches[start:]))
        total += (left[start] - left[start + 1]) * product / N_STAKES
    assert evidence(batches, bound, 3) == pytest.approx(float(total), rel=1e-12)


@pytest.mark.parametrize(("error", "sign"), [(0.1, -1), (0.2, 0), (0.3, 1)])
def test_the_mean_evidence_is_one_exactly_at_the_bound(error, sign):
    sizes, mean = (3, 6, 2), 0.0
    for counts in itertools.product(*(range(size + 1) for size in sizes)):
        batches = [np.arange(size) < count for size, count in zip(sizes, counts, strict=True)]
        mean += stats.binom.pmf(counts, sizes, error).prod() * evidence(batches, 0.2)
    assert np.sign(round(mean - 1, 12)) == sign


def units(losses, numbers=None):
    return UnitLosses(np.array(losses, dtype=float), np.zeros(len(losses)), numbers).counted()


@pytest.mark.parametrize("errors", [(0.2, 0.2), (0.4, 0.0), (0.0, 0.4), (0.3, 0.1)])
def test_a_mean_over_classes_gains_nothing_however_the_errors_are_shared(errors):
    sizes, odds, mean, unweighted = (2, 7), stakes(0.2, 1), 0, 0
    for counts in itertools.product(*(range(size + 1) for size in sizes)):
        losses = [np.arange(size) < count for size, count in zip(sizes, counts, strict=True)]
        chance = stats.binom.pmf(counts, sizes, errors).prod()
        mean += chance * np.exp(log_growth(_balanced_rows([*map(units, losses)]), 0.2, odds))
        unweighted += chance * np.exp(log_growth(1.0 * np.concatenate(losses)[:, None], 0.2, odds))
    assert (mean <= 1 + 1e-12).all()
    assert mean[0] == pytest.approx(1, abs=1e-3)
    assert (unweighted > 1 + 1e-9).all() == (errors[1] > errors[0])


def test_a_mean_over_classes_gains_nothing_from_groups_whose_classes_err_together():
    # Each kind of group: its chance, and its loss in each class, or NaN if it lacks the class.
    kinds = [(0.2, 1, 1), (0.6, 0, 0), (0.1, 0, np.nan), (0.1, np.nan, 0)]
    bound, mean, as_independent = 0.2 / 0.9, 0, 0
    odds, numbers = stakes(bound, 1), np.arange(4)
    for groups in itertools.product(kinds, repeat=4):
        chances, *classes = np.array(groups).T
        table = _balanced_groups([units(each, numbers) for each in classes], numbers)
        mean += chances.prod() * np.exp(log_growth(table, bound, odds))
        as_independent += chances.prod() * np.exp(log_growth(table.reshape(-1, 1), bound, odds))
    assert (mean <= 1 + 1e-12).all()
    assert as_independent.max() > 2


@pytest.mark.parametrize("heavy_rows_err", [False, True])
def test_a_weighted_mean_gains_nothing_at_its_bound(heavy_rows_err):
    # Each kind of group: its chance, and its rows' weights and losses. NaN does not count.
    kinds = [
        (0.2, [1.0 if heavy_rows_err else 0.1], [1]),
        (0.5, [0.3, 0.9, 0.6], [0, np.nan, 0.2]),
        (0.3, [0.0, 0.5], [1, 0]),
    ]
    total = sum(p * np.mean(w * np.nan_to_num(x)) for p, w, x in kinds)
    bound = total / sum(p * np.mean(w * ~np.isnan(x)) for p, w, x in kinds)
    odds, mean, unweighted = stakes(bound, 1), 0, 0
    for groups in itertools.product(kinds, repeat=2):
        chances, weights, losses = zip(*groups, strict=True)
        numbers = np.repeat([0, 1], [*map(len, weights)])
        rows = UnitLosses(np.concatenate(losses) * 1.0, numbers, numbers)
        own = _weighted(rows, np.concatenate(weights))
        mean += np.prod(chances) * np.exp(log_growth(own.beside(bound), bound, odds))
        unweighted += np.prod(chances) * np.exp(log_growth(own.values, bound, odds))
    assert mean == pytest.approx(1, abs=1e-12)
    assert ((unweighted > 1) != heavy_rows_err).all()


@pytest.mark.parametrize(("bound", "ceiling"), [(1e-9, 1), (0.9999, 1), (1e-150, math.inf)])
def test_extreme_bounds_and_losses_stay_finite(bound, ceiling):
    odds = stakes(bound, ceiling)
    assert (np.diff(odds) > 0).all()
    assert np.isfinite(log_growth(np.array([[0], [min(ceiling, 1e300)]]), bound, odds)).all()
