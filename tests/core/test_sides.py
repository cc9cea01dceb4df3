"""How the units are dealt among the sides."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from synthetic import Regressor, make, may_be_vacuous

from skpacbayes import CertifiedRegressor
from skpacbayes._core.sides import Deal, side_sizes
from skpacbayes._linear.folds import small_fold_size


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


def test_one_side_is_dealt_once_it_certifies_enough():
    assert side_sizes(199_998, 0.5, crossed=True) == [99_999] * 2
    assert side_sizes(200_000, 0.5, crossed=True) == [100_000]


@may_be_vacuous
def test_the_fold_of_one_of_several_sides_may_be_given_back_at_any_size(monkeypatch):
    X, y = make(Regressor, 600)
    model = Regressor(split_prior=True, prior_fraction=0.66)
    fold = ~model.fit(X, y).certified_rows_
    monkeypatch.setattr("skpacbayes._core.sides.ENOUGH_FOR_ONE_SIDE", 100)
    assert model.fit(X, y).certificate_.n_samples == 204
    assert model.fit(X, y, prior_rows=fold).certificate_.n_samples == 200
    with pytest.raises(ValueError, match="disagree"):
        model.fit(X, y, prior_rows=np.arange(600) < 420)


@pytest.mark.slow
@pytest.mark.parametrize("model", [Regressor(split_prior=True), CertifiedRegressor(Ridge())])
def test_a_large_fit_pays_for_no_side(model):
    certificate = model.fit(*make(Regressor, 300_000)).certificate_
    assert certificate.n_samples >= 100_000 and not certificate.charges.get("side")


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.integers(2, 3000), st.floats(1e-6, 1 - 1e-6), st.integers(0, 2**31))
def test_sides_are_disjoint_and_leave_each_a_fold(n_units, fraction, seed):
    sizes = side_sizes(n_units, fraction, crossed=True)
    counts = np.bincount(Deal(n_units, sizes, seed).hands())
    assert counts[: len(sizes)].tolist() == sizes
    assert counts.sum() == n_units
    assert 1 <= min(sizes) <= max(sizes) < n_units


@may_be_vacuous
def test_sides_take_whole_groups():
    groups = np.random.default_rng(0).integers(39, size=300)
    model = Regressor(split_prior=True, prior_fraction=2 / 3).fit(*make(Regressor), groups=groups)
    rows = model.certified_rows_
    certified, fold = set(groups[rows]), set(groups[~rows])
    assert not certified & fold
    assert len(certified) == 13
