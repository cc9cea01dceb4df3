"""The map and reduce over rows, and the sampling units."""

import numpy as np
import pandas as pd
import pytest
from algebra_cases import formats

from skpacbayes._rows import passes
from skpacbayes._rows.table import Groups, Table

RNG = np.random.default_rng(0)
X, Y, LABELS = RNG.random((2000, 3)), RNG.integers(3, size=2000), RNG.integers(300, size=2000)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(passes, "_CACHE_ENTRIES", 1)
    monkeypatch.setattr(passes, "COPY_ENTRIES", 1)


def row_sums(chunk):
    return chunk.X @ np.ones(3)


@formats
def test_a_selection_serves_its_own_rows_alone(container):
    table = Table(container(X), Y).select(np.arange(0, 2000, 2)).select(np.arange(100, 900))
    rows = np.arange(200, 1800, 2)
    assert len(table.parts()) > 1
    np.testing.assert_allclose(table.collect(row_sums), X[rows].sum(axis=1))
    total, counts = table.reduce(lambda chunk: (chunk.X.sum(), np.bincount(chunk.y)))
    assert total == pytest.approx(X[rows].sum())
    np.testing.assert_array_equal(counts, np.bincount(Y[rows]))
    assert table.reduce(lambda chunk: chunk.X.max(), max) == X[rows].max()
    assert np.isin(
        table.sample(50).take().X.sum(axis=1).round(9), row_sums(table.take()).round(9)
    ).all()


@pytest.mark.parametrize("kept", [300, 10])
def test_a_group_s_loss_is_the_mean_over_its_rows_in_any_blocks(kept):
    rows = np.flatnonzero(300 - kept <= LABELS)
    table = Table(X, Y, Groups.of(LABELS)).select(rows)
    frame = pd.DataFrame({"group": LABELS, "y": Y, "loss": X.sum(axis=1)}).iloc[rows]
    overall, (losses, classes) = table.reduce_units(
        row_sums, lambda units: (units.overall(), units.by_class(3))
    )
    assert table.n_units == frame.group.nunique()
    np.testing.assert_allclose(np.sort(overall), np.sort(frame.groupby("group").loss.mean()))
    assert table.reduce(lambda chunk: chunk.weight @ row_sums(chunk)) == pytest.approx(
        overall.sum()
    )
    for label in range(3):
        expected = frame[frame.y == label].groupby("group").loss.mean()
        np.testing.assert_allclose(np.sort(losses[classes == label]), np.sort(expected))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([7, 2, 7, 5]),
        np.array(["z", "a", "z", "m"]),
        [1, "1", 1, (1, 2)],
        np.array([0.5, -1, 0.5, 0]),
    ],
)
def test_groups_are_numbered_as_they_first_appear(labels):
    groups = Groups.of(labels)
    assert (groups.numbers.tolist(), groups.sizes.tolist()) == ([0, 1, 0, 2], [2, 1, 1])
    assert list(groups.labels) == [labels[0], labels[1], labels[3]]
