"""How the units are dealt among the sides."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import KFold
from sklearn.utils import shuffle

from skpacbayes._core.deal import Deal, draw_seed
from skpacbayes._core.sides import deal, deal_masks, side_sizes
from skpacbayes._linear.dealing import small_fold_size
from skpacbayes._rows.units import Groups


def test_small_fold_sizes():
    assert [small_fold_size(n) for n in (2, 6, 100, 1000, 10**6)] == [1, 3, 20, 100, 4000]


@pytest.mark.parametrize(
    ("fraction", "sizes"),
    [
        (0.3, [420]),
        (0.49, [306]),
        (0.5, [300] * 2),
        (0.6, [240] * 2),
        (0.66, [200] * 3),
        (2 / 3, [200] * 3),
        (0.75, [150] * 4),
        (0.8, [120] * 5),
        (0.95, [30] * 5),
    ],
)
def test_number_and_size_of_the_sides(fraction, sizes):
    assert side_sizes(600, fraction, crossed=True) == sizes


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.integers(2, 3000), st.floats(1e-6, 1 - 1e-6), st.integers(0, 2**31))
def test_sides_are_disjoint_and_leave_each_a_fold(n_units, fraction, seed):
    sizes = side_sizes(n_units, fraction, crossed=True)
    masks = np.array(deal_masks(n_units, sizes, seed, None))
    assert masks.sum(axis=1).tolist() == sizes
    assert masks.sum(axis=0).max() == 1
    assert 1 <= min(sizes) <= max(sizes) < n_units


def test_sides_take_whole_groups():
    groups = Groups.of(np.random.default_rng(0).integers(40, size=500))
    for mask in deal_masks(40, [13, 13], 0, groups):
        assert not groups.cut_by(mask).size
        assert len(set(groups.numbers[mask])) == 13


def test_every_position_is_as_likely_to_be_certified():
    shares = np.mean([deal(203, [68, 68], seed) == 1 for seed in range(1500)], axis=0)
    assert np.abs(shares - 68 / 203).max() < 0.045


def test_sorted_rows_are_shared_out_far_more_evenly_than_by_chance():
    lengths = np.arange(1, 4001)
    chance = np.sqrt(lengths * (4001 - lengths) / 4000) / 2
    excesses = [np.cumsum(deal(4000, [2000], seed) == 0) - lengths / 2 for seed in range(40)]
    # A plain shuffle gives 1 at every position.
    variances = np.mean(np.square(excesses / chance), axis=0)[40:-40]
    assert variances.mean() < 0.12
    assert variances.max() < 0.35


def test_any_stretch_is_dealt_as_it_is_in_the_whole():
    whole = Deal(5003, [1667, 1667], 7)
    for start, stop in [
        (0, 5003),
        (0, 0),
        (1, 2),
        (8, 16),
        (100, 4990),
        (5002, 5003),
        (5003, 5003),
    ]:
        np.testing.assert_array_equal(whole.hands(start, stop), whole.hands()[start:stop])


def test_neighbours_are_parted_about_as_often_as_by_chance():
    """Else a file sorted by a rare category would put one of each pair in the fold."""
    parted = [np.mean(np.diff(deal(4000, [2000], seed)) != 0) for seed in range(50)]
    assert np.mean(parted) < 0.51


def test_a_deal_is_unrelated_to_a_shuffle_with_the_same_seed():
    rows = np.arange(4000)
    for seed in range(10):
        hand = deal(4000, [2000], draw_seed(seed)) == 0
        second_fold = next(KFold(2, shuffle=True, random_state=seed).split(rows))[0]
        halves = [
            shuffle(rows, random_state=seed) < 2000,
            np.random.default_rng(seed).permutation(4000) < 2000,
            np.isin(rows, second_fold),
        ]
        assert max(abs(np.mean(hand == half) - 0.5) for half in halves) < 0.03
