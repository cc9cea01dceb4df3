"""The sketch of a fit's rows: what changes it, and what does not."""

import json
import pickle
import struct
import tracemalloc
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse

from skpacbayes._rows.dask.column import DaskColumn
from skpacbayes._rows.sketch import SAMPLE_SIZE, row_keys, sketch_rows

RNG = np.random.default_rng(0)
X = RNG.integers(-3, 4, (20_000, 5)) * RNG.integers(2, size=(20_000, 1)) / 4
y = RNG.integers(3, size=20_000)


def test_the_container_does_not_matter():
    expected = sketch_rows(X, y)
    for same in (
        np.asfortranarray(X),
        X.astype(np.float32),
        X.astype(">f8"),
        np.where(X == 0, -0.0, X),
        sparse.csr_array(X),
    ):
        assert sketch_rows(same, y.astype(float)) == expected


def test_rows_may_be_cut_into_chunks_anywhere():
    cuts = [0, 1, 700, 19_999, 20_000]
    rows, targets = (
        DaskColumn([each[a:b] for a, b in pairwise(cuts)], np.diff(cuts).tolist())
        for each in (X, y)
    )
    assert sketch_rows(rows, targets) == sketch_rows(X, y)


def test_rows_without_labels_are_known_by_the_sample_for_targets_of_zero():
    found, expected = sketch_rows(X, y)["features"], sketch_rows(X, 0 * y)
    assert (found["keys"], found["counts"]) == (expected["keys"], expected["counts"])


def test_the_sample_is_the_smallest_keys_with_their_counts_in_any_order():
    order = RNG.permutation(len(y))
    sketch = sketch_rows(X[order], y[order])
    expected = sorted(Counter(row_keys(X, y).tolist()).items())
    assert len(expected) == len(np.unique(np.column_stack([X, y]), axis=0)) > SAMPLE_SIZE
    assert list(zip(sketch["keys"], sketch["counts"], strict=True)) == expected[:SAMPLE_SIZE]


def test_the_digest_knows_the_exact_rows_in_their_order():
    rows, target = np.array([[1.0, -1.0], [-1.0, 1.0], [1e-300, 1e-300]]), np.array([0.0, 0, 1])
    variants = [
        (rows, target),
        (rows[[1, 0, 2]], target),
        (rows, target[::-1]),
        (rows * [[1], [1], [-1]], target),
        (np.nextafter(rows, 2), target),
        (rows, np.nextafter(target, 2)),
        (np.column_stack([rows, np.zeros(3)]), target),
        (rows[:2], target[:2]),
    ]
    assert len({sketch_rows(*variant)["digest"] for variant in variants}) == len(variants)


def test_rows_of_signs_get_distinct_keys():
    signs = 1.0 - 2 * (np.arange(4096)[:, None] >> np.arange(12) & 1)
    assert len(set(row_keys(signs, np.zeros(4096)))) == 4096


def test_a_key_equals_one_from_python_integers():
    def mix(value):
        for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
            value %= 2**64
            value = (value ^ value >> shift) * factor % 2**64
        return value ^ value >> 31

    def bits(value):
        return int.from_bytes(struct.pack("<f", value), "little")

    row = [0.1, 0.0, -7.0]
    total = sum(bits(v) * (mix(j * 0x9E3779B97F4A7C15) | 1) for j, v in enumerate(row, 1))
    assert row_keys(np.array([row]), np.array([2.5]))[0] == mix(mix(total) + bits(2.5)) >> 32


def test_the_digest_never_changes():
    sketch = sketch_rows(np.array([[0.1, 0.0], [-7.0, 1e200]]), np.array([0, 1]))
    assert sketch["digest"] == "1f08a234f317d0cbb9c6663f3c1f8daf59c9897c9b8aa2d4846936c3292eec5c"


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_sketch_is_small_plain_data_made_in_little_memory(container):
    rows = container(RNG.normal(size=(200_000, 10)))
    target = np.zeros(200_000)
    tracemalloc.start()
    sketch = sketch_rows(rows, target)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6
    assert json.loads(json.dumps(sketch)) == sketch
    features = sketch.pop("features")
    assert max(len(pickle.dumps(each)) for each in (sketch, features)) < 8000
