"""The model keeps up with scikit-learn's where the penalty is hard to choose."""

import numpy as np
import pytest
from synthetic import Classifier, Regressor, make, may_be_vacuous

from benchmarks.sweep import LIMIT, MODES, Family, errors
from skpacbayes._linear.solvers.mean import unevenness, unit_worth
from skpacbayes._linear.solvers.rows import Rows
from skpacbayes._linear.trusted.blocks import Coordinates
from skpacbayes._rows.table import Groups, Table

pytestmark = may_be_vacuous

INDEPENDENT = Family(30, group_size=50)
UNEQUAL = Family(40, group_size=20, unequal=True)
NEAR_COPIES = Family(30, group_size=10, shared=(0.99, 0.99))
CASES = {
    "a fold about square": ("split regressor", Family(150), 1.1, 0.03),
    "a square table": ("regressor", Family(100), 1, 0.03),
    "square, by conjugate gradients": ("split regressor", Family(600, density=0.03), 1.1, 0.03),
    "square and squared": ("split squared regressor", Family(600, density=0.03), 1, 0.03),
    "most rows matched by rare columns": ("regressor", Family(300, density=0.007), 1.02, 0.1),
    "a regressor on few groups": ("split regressor", INDEPENDENT, 14, 0.03),
    "a regressor on few groups of near-copies": ("squared regressor", NEAR_COPIES, 2, 0.03),
    "a classifier on groups": ("split classifier", INDEPENDENT, 50, 0.03),
    "a rounded classifier on groups": ("classifier", INDEPENDENT, 50, 0.03),
    "a classifier on unequal groups": ("classifier", UNEQUAL, 100, 0.03),
    "a classifier on near-copies": ("classifier", NEAR_COPIES, 100, 0.03),
    "a wide classifier": ("classifier", Family(600, density=0.03), 10, 0.03),
}


def ratio(mode, family, shape, noise):
    ours, peer = np.sum([errors(MODES[mode], family, shape, noise, seed) for seed in (0, 1)], 0)
    return ours / peer


@pytest.mark.parametrize("case", CASES)
def test_the_test_error_is_near_scikit_learn_s(case):
    assert ratio(*CASES[case]) < LIMIT


def test_noisy_near_copies_are_not_taken_for_independent_rows():
    """scikit-learn takes them so, and overfits."""
    assert ratio("split squared regressor", NEAR_COPIES, 12, 2.0) < 0.8


@pytest.mark.parametrize("kind", [Regressor, Classifier])
@pytest.mark.parametrize(("spread", "worth"), [(0, 1), (1e-3, 1), (1e3, 8)])
def test_a_group_is_worth_from_one_row_to_all_of_them(kind, spread, worth):
    (X, y), numbers = make(kind, 200), np.repeat(np.arange(200), 8)
    X = X[numbers] + spread * np.random.default_rng(1).normal(size=(1600, 5))
    table = Table(X / X.std(), y[numbers], Groups.of(numbers))
    rows = Rows(table, Coordinates.identity(5, True))
    assert unit_worth(rows, regression=kind is Regressor) == pytest.approx(worth, rel=0.05)


@pytest.mark.parametrize(
    ("sizes", "expected"), [([1, 1, 1], 1), ([7, 7, 7], 1), ([1, 4], 25 / 16), ([1, 1, 900], 3)]
)
def test_unevenness_is_kish_s_up_to_a_limit(sizes, expected):
    numbers = np.repeat(np.arange(len(sizes)), sizes)
    table = Table(np.ones((len(numbers), 1)), numbers % 2, Groups.of(numbers))
    assert unevenness(Rows(table, Coordinates.identity(1, True))) == expected
