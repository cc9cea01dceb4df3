"""Every deal is as likely as any other, and a seed repeats it."""

import re
from collections import Counter

import numpy as np
import pytest
from scipy import stats
from sklearn.model_selection import KFold
from sklearn.utils import shuffle
from synthetic import Classifier, assert_same_fit, both, make

from skpacbayes._core import sides as module
from skpacbayes._core.sides import Deal, Dealer, draw_seed


@pytest.mark.parametrize("block", [2, 3, 8])
def test_every_arrangement_is_as_likely(block, monkeypatch):
    monkeypatch.setattr(module, "_BLOCK", block)
    counts = Counter(tuple(Deal(5, [2, 1], seed).hands()) for seed in range(900))
    assert {tuple(sorted(hands)) for hands in counts} == {(0, 0, 1, 2, 2)}
    assert len(counts) == 30
    assert stats.chisquare(list(counts.values())).pvalue > 1e-3


@pytest.mark.parametrize(("start", "stop"), [(0, 16), (32, 40), (10, 30)])
def test_a_stretch_holds_a_hypergeometric_share_of_each_hand(start, stop, monkeypatch):
    monkeypatch.setattr(module, "_BLOCK", 16)
    sizes = [10, 18, 12]
    hands = np.array([Deal(40, sizes[:2], seed).hands(start, stop) for seed in range(600)])
    values = np.arange(41)
    for hand, size in enumerate(sizes):
        found = np.mean((hands == hand).sum(axis=1)[:, None] <= values, axis=0)
        expected = stats.hypergeom(40, size, stop - start).cdf(values)
        assert np.abs(found - expected).max() < stats.kstwo(600).isf(0.01)


@pytest.mark.parametrize("block", [8, 1000, 2**18])
def test_any_stretch_is_dealt_as_it_is_in_the_whole(block, monkeypatch):
    monkeypatch.setattr(module, "_BLOCK", block)
    whole = Deal(2003, [667, 667], 7).hands()
    for start, stop in [(0, 0), (1, 2), (8, 16), (100, 1990), (2002, 2003), (2003, 2003)]:
        np.testing.assert_array_equal(
            Deal(2003, [667, 667], 7).hands(start, stop), whole[start:stop]
        )
    units = np.array([1500, 3, 3, 999])
    np.testing.assert_array_equal(Deal(2003, [667, 667], 7).hands_of(units), whole[units])


def test_billions_of_units_are_dealt():
    n_units, sizes = 5 * 10**9, [3 * 10**9, 10**9]
    deal = Deal(n_units, sizes, 0)
    shares = np.bincount(deal.hands(n_units - 300_000)) / 300_000
    np.testing.assert_allclose(shares, [0.6, 0.2, 0.2], atol=0.004)
    assert deal._counts.sum(axis=1).tolist() == [*sizes, 10**9]
    assert deal._counts[0, :-1].std() == pytest.approx(np.sqrt(2**18 * 0.6 * 0.4), rel=0.03)


def test_another_seed_table_purpose_or_shuffle_is_unrelated():
    def half(seed=0, digest=b"table", purpose="sides"):
        return Dealer(seed, lambda: digest).deal(purpose, 4000, [2000]).hands() == 0

    rows = np.arange(4000)
    others = [
        half(seed=1),
        half(digest=b"other"),
        half(purpose="pilot"),
        shuffle(rows, random_state=0) < 2000,
        np.random.default_rng(0).permutation(4000) < 2000,
        np.isin(rows, next(KFold(2, shuffle=True, random_state=0).split(rows))[0]),
    ]
    assert max(abs(np.mean(half() == other) - 0.5) for other in others) < 0.03


@both
def test_the_same_table_gives_the_same_result(kind):
    X, y = make(kind)
    first, second = (kind(split_prior=True).fit(X.copy(), y.copy()) for _ in range(2))
    np.testing.assert_array_equal(first.certified_rows_, second.certified_rows_)
    assert_same_fit(first, X, second, X, tol=0)


def test_no_seed_is_fresh_whatever_numpy_s_state_and_the_certificate_repeats_it():
    X, y = make(Classifier)
    state, models = np.random.get_state(), []  # noqa: NPY002
    for _ in range(2):
        np.random.seed(0)  # noqa: NPY002
        models.append(Classifier(random_state=None).fit(X, y))
    np.random.set_state(state)  # noqa: NPY002
    assert (models[0].certified_rows_ != models[1].certified_rows_).any()
    seed = int(re.search(r'"seed": ?(\d+)', models[0].certificate_.to_json())[1])
    again = Classifier(random_state=seed).fit(X, y)
    np.testing.assert_array_equal(again.certified_rows_, models[0].certified_rows_)


@pytest.mark.parametrize("source", [np.random.default_rng, np.random.RandomState])
def test_a_generator_gives_a_seed_that_stands_for_it(source):
    seed = draw_seed(source(1))
    assert seed == draw_seed(source(1)) == draw_seed(seed) != draw_seed(source(2))
