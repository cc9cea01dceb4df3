"""The best constant prediction, against brute force."""

import itertools

import numpy as np
import pytest

from skpacbayes._core.guessing import constant_risk, least_risk
from skpacbayes._linear.trusted.losses import ErrorLoss
from skpacbayes._rows.table import Groups, Table


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("cap", [0.01, 0.5, 3, 1e20])
@pytest.mark.parametrize("power", [1, 2])
def test_best_constant_matches_brute_force(power, cap, grouped):
    rng = np.random.default_rng(0)
    y = np.append(rng.lognormal(size=100), [-1e15, 1.0, 1.0])
    table = Table(y[:, None], y, Groups.of(rng.integers(30, size=len(y))) if grouped else None)
    # The best constant is a target, or the mean of a run of neighbouring targets.
    order = np.argsort(y)
    runs = (order[i:j] for i, j in itertools.combinations(range(len(y) + 1), 2))
    constants = np.array([np.average(y[run], weights=table.weight[run]) for run in runs])
    losses = np.minimum(np.abs(y - constants[:, None]), cap) ** power
    expected = np.average(losses, axis=1, weights=table.weight).min()
    assert constant_risk(table, ErrorLoss(power, cap)) == pytest.approx(expected)


def test_each_group_counts_equally_for_a_classifier():
    table = Table(np.zeros((6, 1)), np.array([0, 0, 0, 0, 1, 1]), Groups.of([1, 1, 1, 1, 2, 3]))
    assert constant_risk(table) == pytest.approx(1 / 3)


@pytest.mark.parametrize("seed", range(3))
def test_a_weight_lost_to_rounding_does_not_move_the_best_constant(seed):
    rng = np.random.default_rng(seed)
    y, weight = rng.normal(size=200), rng.random(200)
    light = rng.random(200) < 0.5
    weight[light], loss = 1e-15, ErrorLoss(2, 0.001)
    expected = least_risk(y[~light], weight[~light], loss)
    assert least_risk(y, weight, loss) == pytest.approx(expected)
