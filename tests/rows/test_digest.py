"""The deal follows the unordered table, and nothing that leaves a fit unchanged."""

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from synthetic import Classifier, Regressor, both, make, may_be_vacuous

from skpacbayes._rows.dataset import unordered_digest

pytestmark = may_be_vacuous

N = 300
FEATURES = {
    "Gaussian": lambda rng: rng.normal(size=(N, 3)),
    "counts": lambda rng: rng.poisson(1, size=(N, 3)).astype(float),
    "heavy tails": lambda rng: rng.lognormal(sigma=6, size=(N, 1)),
    "signed zeros": lambda rng: (0.4 - rng.exponential(size=(N, 3))).round(),
    "leading constants": lambda rng: np.c_[np.ones((N, 600)), rng.normal(size=N)],
}
features = pytest.mark.parametrize("name", FEATURES)
LABELS = np.arange(N) % 3 // 2


def digest(X, y=LABELS):
    return unordered_digest(X, y, has_classes=y.dtype.kind == "i")


def dealt(kind, X, y):
    return kind().fit(X, y).certified_rows_.tolist()


@features
@pytest.mark.parametrize("y", [LABELS, np.sqrt(np.arange(N))], ids=["labels", "target"])
def test_order_units_and_storage_change_nothing(name, y):
    rng = np.random.default_rng(0)
    X = FEATURES[name](rng)
    orders = [rng.permutation(N) for _ in range(8)]
    found = {digest(X[order], y[order]) for order in orders}
    found |= {digest(each, y) for each in (-X, X * 1e-7, 3 * X + 5, sparse.csr_array(X))}
    assert found == {digest(X, y)}


@features
def test_samples_with_the_same_labels_have_different_digests(name):
    assert len({digest(FEATURES[name](np.random.default_rng(seed))) for seed in range(40)}) == 40


def test_samples_with_the_same_features_have_different_digests():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, 1))
    assert len({digest(X, rng.permutation(LABELS)) for _ in range(40)}) == 40
    assert len({digest(np.ones((N, 1)), rng.normal(size=N)) for _ in range(40)}) == 40


def test_a_very_wide_sparse_table_is_read_as_far_as_its_entries():
    def table(seed):
        columns = 2**20 - 1 - np.random.default_rng(seed).integers(50, size=N)
        return sparse.csr_array((np.ones(N), (np.arange(N), columns)), shape=(N, 2**20))

    assert len({digest(table(seed)) for seed in range(5)}) == 5
    assert digest(-2 * table(0)[::-1], LABELS[::-1]) == digest(table(0))


@both
def test_a_fit_deals_alike_in_any_units_storage_or_chunks(kind):
    X, y = make(kind, n_classes=3)
    X[X < -0.5] = 0
    expected = dealt(kind, X, y)
    assert dealt(kind, X * [1e6, -1, 1, 0.3, 1] + [0, 2, -40, 0, 0], y) == expected
    assert dealt(kind, sparse.csc_array(X), y) == expected
    for chunks in [((1, 200, 0, 99), -1), (150, 2)]:
        assert dealt(kind, da.from_array(X, chunks=chunks), y) == expected
    assert dealt(kind, *make(kind, seed=1, n_classes=3)) != expected


def test_the_target_s_units_change_no_deal():
    X, y = make(Regressor)
    assert dealt(Regressor, X, 32 - 1.8 * y) == dealt(Regressor, X, y)


@pytest.mark.parametrize("labels", [["c", "a", "b"], [7, -1, 3]])
def test_the_labels_spelling_changes_no_deal(labels):
    X, y = make(Classifier, n_classes=3)
    assert dealt(Classifier, X, np.array(labels)[y]) == dealt(Classifier, X, y)
