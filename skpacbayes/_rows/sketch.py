"""What a model remembers of its rows, so that it can recognise them.

Pickles hold these sketches, so what is hashed, and how, may never change. The arithmetic is on
integers modulo 2⁶⁴, and so is the same on every platform and in any order. A zero adds nothing to
a row's hash, so dense and sparse rows agree. The hashes tell honest data apart, and are no defence
against forgery.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from .._typing import Array, Column, Matrix
from .dask.column import DaskColumn
from .hashing import mix
from .passes import map_blocks, take_rows

# Distinct rows to remember. A held-out set that holds 3% of the fit's rows meets about 30 of them.
SAMPLE_SIZE = 1024

_BLOCK_ROWS = 1 << 14  # rows whose hashes are held at once
_CACHED_ENTRIES = 1 << 16  # entries that stay in the processor's cache from pass to pass
Sketch: TypeAlias = dict[str, Any]  # as `sketch_rows` describes
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class PartialSketch:
    """The sketch of some rows. Merging is commutative and associative."""

    n_rows: int
    sums: Array  # of hashes of each exact row with its position
    keys: Array  # the smallest distinct keys, in order
    counts: Array  # the number of rows with each


def sketch_rows(X: Column, y: Column, hashes: Array | None = None) -> Sketch:
    """Return plain data that identifies these rows, and holds none of them.

    ``digest`` identifies the exact rows in their order. ``keys`` and ``counts`` are a sample of
    the distinct rows' `row_keys`, the same in any order, with the number of times each occurs.
    Rows in memory leave their `feature_hashes` in any array that is given for them.
    """
    if not isinstance(X, DaskColumn):
        return finish(*_sketch_stretch(X, y, 0, hashes))
    stretches = X.map(_sketch_stretch, y, X.starts)
    return finish(*stretches.reduce(lambda one, other: (merge(one[0], other[0]), one[1])))


def shared_counts(sketch: Sketch, X: Column, y: Column) -> tuple[Array, Array]:
    """Return how often each distinct row of a sample is among a sketch's rows, and among these."""
    known, size = np.array(sketch["keys"], dtype=np.uint32), SAMPLE_SIZE
    if isinstance(X, DaskColumn):
        own = sketch_rows(X, y)
        keys, repeats = np.array(own["keys"], dtype=np.uint32), own["counts"]
    else:
        keys, repeats = row_keys(X, y), None
    distinct, index = np.unique(np.concatenate([known, keys]), return_inverse=True)
    before = np.bincount(index[: len(known)], sketch["counts"], len(distinct)).astype(np.int64)
    now = np.bincount(index[len(known) :], repeats, len(distinct)).astype(np.int64)
    # The smallest keys of both sets together are a sample that favours neither.
    if len(known) < size and (repeats is None or len(keys) < size):
        size = len(distinct)
    return before[:size], now[:size]


def row_keys(X: Matrix, y: Array) -> Array:
    """Return a 32-bit hash of each row and its target, as they are in float32."""
    return np.concatenate([_hashes(X[part], y[part])[0] for part in _blocks(len(y))])


def feature_hashes(X: Matrix) -> Array:
    """Return a 64-bit hash of each row, as it is in float32."""
    blocks = (X[part] for part in _blocks(X.shape[0]))
    return np.concatenate([_hashes(each, np.zeros(each.shape[0]))[2] for each in blocks])


def sketch_block(X: Matrix, y: Array, start: int, hashes: Array | None = None) -> PartialSketch:
    """Sketch consecutive rows, of which the first has the position ``start``."""
    keys, exact, features = _hashes(X, y)
    if hashes is not None:
        hashes[start : start + len(y)] = features
    first = mix(exact + mix(np.arange(start + 1, start + len(y) + 1, dtype=np.uint64)))
    sums = np.array([first.sum(), mix(first ^ exact).sum()], dtype=np.uint64)
    keys, counts = np.unique(keys, return_counts=True)
    return PartialSketch(len(y), sums, keys[:SAMPLE_SIZE], counts[:SAMPLE_SIZE])


def merge(one: PartialSketch, other: PartialSketch) -> PartialSketch:
    keys, index = np.unique(np.concatenate([one.keys, other.keys]), return_inverse=True)
    counts = np.bincount(index, np.concatenate([one.counts, other.counts])).astype(np.int64)
    return PartialSketch(
        one.n_rows + other.n_rows, one.sums + other.sums, keys[:SAMPLE_SIZE], counts[:SAMPLE_SIZE]
    )


def finish(whole: PartialSketch, n_columns: int) -> Sketch:
    words = np.array([whole.n_rows, n_columns, *whole.sums.tolist()], dtype="<u8")
    return {
        "n_rows": whole.n_rows,
        "digest": hashlib.sha256(words.tobytes()).hexdigest(),
        "keys": whole.keys.tolist(),
        "counts": whole.counts.tolist(),
    }


def _sketch_stretch(
    X: Matrix, y: Array, start: int, hashes: Array | None = None
) -> tuple[PartialSketch, int]:
    def sketch(part: slice) -> PartialSketch:
        return sketch_block(take_rows(X, part), y[part], start + part.start, hashes)

    return reduce(merge, map_blocks(sketch, _blocks(len(y)))), X.shape[1]


def _blocks(n_rows: int) -> list[slice]:
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, max(n_rows, 1), _BLOCK_ROWS)]


def _hashes(X: Matrix, y: Array) -> tuple[Array, Array, Array]:
    """Return each row's key, and 64-bit hashes of its exact values and of its features."""
    with np.errstate(over="ignore", under="ignore"):
        rounded, exact = _sparse_sums(X) if sparse.issparse(X) else _dense_sums(X)
        rounded_y, exact_y = _bits(y)
    features = mix(rounded)
    keys = mix(features + rounded_y) >> np.uint64(32)
    return keys.astype(np.uint32), mix(mix(exact) + exact_y), features


def _dense_sums(X: Array) -> Iterable[Array]:
    multipliers = _multipliers(np.arange(X.shape[1]))
    sums = np.empty((2, len(X)), dtype=np.uint64)
    step = max(1, _CACHED_ENTRIES // max(1, X.shape[1]))
    space = np.empty((2, min(step, len(X)), X.shape[1]))
    for start in range(0, len(X), step):
        part = X[start : start + step]
        for total, bits in zip(sums, _bits(part, space[:, : len(part)]), strict=True):
            np.einsum("ij,j->i", bits, multipliers, out=total[start : start + step])
    return sums


def _sparse_sums(X: Matrix) -> Iterable[Array]:
    if X.shape[1] < X.nnz:
        multipliers, columns = _multipliers(np.arange(X.shape[1])), X.indices
    else:
        multipliers, columns = _multipliers(X.indices), np.arange(len(X.indices))
    bits = np.empty((2, len(X.data)), dtype=np.uint64)
    for start in range(0, len(X.data), _CACHED_ENTRIES):
        part = slice(start, start + _CACHED_ENTRIES)
        bits[0, part], bits[1, part] = _bits(X.data[part])
    shape = X.shape[0], len(multipliers)
    return [sparse.csr_array((each, columns, X.indptr), shape) @ multipliers for each in bits]


def _bits(values: Array, space: Array | None = None) -> tuple[Array, Array]:
    """Return an integer for each value in float32, and one for it in float64."""
    space = np.empty((2, *values.shape)) if space is None else space
    wide = np.add(values, 0.0, out=space[0])  # this makes −0 into 0
    rounded, exact = wide.astype(np.float32).view(np.uint32), wide.view(np.uint64)
    # A product loses its top bits, and those are all that tells small integers apart.
    exact ^= np.right_shift(exact, np.uint64(32), out=space[1].view(np.uint64))
    return rounded, exact


def _multipliers(columns: Array) -> Array:
    return mix((columns.astype(np.uint64) + np.uint64(1)) * _GOLDEN) | np.uint64(1)
