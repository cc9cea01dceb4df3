"""What a model remembers of its rows, so that it can recognise them in any container.

Pickles hold these sketches, so what is hashed, and how, may never change. The arithmetic is on
integers modulo 2⁶⁴, and so is the same on every platform and in any order. A zero adds nothing to
a row's hash, so dense and sparse rows agree. The hashes tell honest data apart, and are no defence
against forgery.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial, reduce
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from .._typing import Array, Column, Matrix
from .columns import starts, summed
from .containers import column_types, frame_columns, indexable, is_pandas, other_frame
from .dask.column import DaskColumn
from .hashing import mix
from .passes import map_blocks, take_rows

# Distinct rows to remember. A held-out set that holds 3% of the fit's rows meets about 30 of them.
SAMPLE_SIZE = 1024

_BLOCK_ROWS = 1 << 14  # rows whose hashes are held at once
_CACHED_ENTRIES = 1 << 16  # entries that stay in the processor's cache from pass to pass
Sketch: TypeAlias = dict[str, Any]  # as `sketch_rows` describes
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)

_MISSING = -1.2345678e-30  # NaN has many bit patterns, which differ between platforms


class _Stretch(NamedTuple):
    """The sketch of some rows. Joining is commutative and associative."""

    n_columns: int
    sums: Array  # of hashes of each exact row with its position
    samples: list[tuple[Array, Array]]  # keys and counts: with the targets, and without

    def joined(self, other: "_Stretch") -> "_Stretch":
        pooled = map(np.hstack, zip(self.samples, other.samples, strict=True))
        return _Stretch(self.n_columns, self.sums + other.sums, [_least(*each) for each in pooled])


def sketch_rows(X: Column, y: Column, hashes: Array | None = None) -> Sketch:
    """Return plain data that identifies these rows, and holds none of them.

    ``digest`` identifies the exact rows in their order. ``keys`` and ``counts`` are a sample of
    the distinct rows' `row_keys`, the same in any order, with the number of times each occurs.
    ``features`` is such a sample for targets of 0, by which rows with no labels are known.
    Rows in memory leave their `feature_hashes` in any array that is given for them.
    """
    whole = summed(partial(_stretch, hashes), X, y, starts(X), combine=_Stretch.joined)
    words = np.array([len(y), whole.n_columns, *whole.sums.tolist()], dtype="<u8")
    rows, features = (
        {"n_rows": len(y), "digest": "", "keys": keys.tolist(), "counts": counts.tolist()}
        for keys, counts in whole.samples
    )
    return rows | {"digest": hashlib.sha256(words.tobytes()).hexdigest(), "features": features}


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
    return _keys(feature_hashes(X) + _bits(y)[0])


def feature_hashes(X: Matrix) -> Array:
    """Return a 64-bit hash of each row, as it is in float32."""
    return np.concatenate([_hashes(X[part])[0] for part in _blocks(X.shape[0])])


def _stretch(hashes: Array | None, X: Matrix, y: Array, start: int) -> _Stretch:
    """Sketch consecutive rows, of which the first has the position ``start``."""
    # Once a block has filled a sample, no larger key can be in it. That spares most of the sorting.
    ceilings = [2**32 - 1] * 2

    def block(part: slice) -> _Stretch:
        (features, exact), (rounded_y, exact_y) = _hashes(take_rows(X, part)), _bits(y[part])
        if hashes is not None:
            hashes[part] = features
        exact = mix(exact + exact_y)
        places = np.arange(len(exact), dtype=np.uint64) + np.uint64(start + part.start + 1)
        first = mix(exact + mix(places))
        sums = np.array([first.sum(), mix(first ^ exact).sum()], dtype=np.uint64)
        samples = []
        for place, keys in enumerate([_keys(features + rounded_y), _keys(features)]):
            keys, counts = np.unique(keys[keys <= ceilings[place]], return_counts=True)
            if len(keys) >= SAMPLE_SIZE:
                ceilings[place] = keys[SAMPLE_SIZE - 1]
            samples.append((keys[:SAMPLE_SIZE], counts[:SAMPLE_SIZE]))
        return _Stretch(X.shape[1], sums, samples)

    return reduce(_Stretch.joined, map_blocks(block, _blocks(len(y))))


def _least(keys: Array, counts: Array) -> tuple[Array, Array]:
    """Return the smallest distinct keys, in order, and the number of rows with each."""
    keys, index = np.unique(keys, return_inverse=True)
    return keys[:SAMPLE_SIZE], np.bincount(index, counts)[:SAMPLE_SIZE].astype(np.int64)


def _keys(hashes: Array) -> Array:
    return (mix(hashes) >> np.uint64(32)).astype(np.uint32)


def _blocks(n_rows: int) -> list[slice]:
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, max(n_rows, 1), _BLOCK_ROWS)]


def _hashes(X: Matrix) -> list[Array]:
    """Return 64-bit hashes of each row: as it is in float32, and of its exact values."""
    return [mix(sums) for sums in (_sparse_sums(X) if sparse.issparse(X) else _dense_sums(X))]


def _dense_sums(X: Array) -> Iterable[Array]:
    multipliers = _multipliers(np.arange(X.shape[1]))
    sums = np.empty((2, len(X)), dtype=np.uint64)
    step = max(1, _CACHED_ENTRIES // max(1, X.shape[1]))
    for start in range(0, len(X), step):
        for total, bits in zip(sums, _bits(X[start : start + step]), strict=True):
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


def _bits(values: Array) -> tuple[Array, Array]:
    """Return an integer for each value in float32, and one for it in float64."""
    with np.errstate(over="ignore", under="ignore"):
        wide = np.add(values, 0.0).astype(float, copy=False)  # this makes −0 into 0
        rounded, exact = wide.astype(np.float32).view(np.uint32), wide.view(np.uint64)
    # A product loses its top bits, and those are all that tells small integers apart.
    exact ^= exact >> np.uint64(32)
    return rounded, exact


def _multipliers(columns: Array) -> Array:
    return mix((columns.astype(np.uint64) + np.uint64(1)) * _GOLDEN) | np.uint64(1)


def column_names(X: Any) -> list[str] | None:
    names = [name for name, _ in column_types(X) or ()] or getattr(X, "columns", None)
    is_named = names is not None and all(isinstance(name, str) for name in names)
    return [str(name) for name in names] if is_named else None  # type: ignore[union-attr]


def column_labels(X: Any) -> list[str]:
    """Return a frame's labels as text, whatever their types. Any other X has none."""
    labels = X.columns.tolist() if is_pandas(X) and X.ndim == 2 else column_names(X)
    return list(map(str, labels or ()))


def as_numbers(X: Any, names: Sequence[str] | None = None) -> Matrix:
    """Return a matrix whose rows are equal where those of X are.

    A frame's columns are taken in the order of ``names``, if it has them all.
    """
    X = indexable(X)
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=float, copy=True)
        X.sum_duplicates()
        X.data = _column(X.data)
        return X
    if (types := column_types(X)) is not None:
        numbers, own = _frame_numbers(X, [kind for _, kind in types]), [name for name, _ in types]
        if names and list(names) != own and set(names) <= set(own):
            places = {name: place for place, name in reversed(list(enumerate(own)))}
            return numbers[:, [places[name] for name in names]]
        return numbers
    table = _table(X)
    if table.dtype.kind in "biuf" and not np.isnan(table.min(initial=0)):
        return table
    return _column(table.ravel("F")).reshape(table.shape, order="F")


def as_target(y: Any) -> Array:
    return np.asarray(as_numbers(y)[:, 0], dtype=float)


def _frame_numbers(X: Any, types: list[Any]) -> Array:
    """Read all the columns of each plain numeric type at once, and the rest one by one."""
    numbers = np.empty((len(X), len(types)), order="F")
    by_type: dict[Any, list[int]] = {}
    for position, kind in enumerate(types):
        by_type.setdefault(kind if isinstance(kind, np.dtype) else str(kind), []).append(position)
    view: Any = other_frame(X)
    for positions in by_type.values():
        kind = types[positions[0]]
        if isinstance(kind, np.dtype) and kind.kind in "biuf" and is_pandas(X):
            numbers[:, positions] = X.take(positions, axis=1).to_numpy()
        elif view is not None and re.fullmatch("(Float|U?Int)(8|16|32|64)", str(kind)):
            numbers[:, positions] = view[:, positions].to_numpy()
        else:
            for position, values in zip(positions, frame_columns(X, positions), strict=True):
                numbers[:, position] = _column(values)
    numbers[np.isnan(numbers)] = _MISSING
    return numbers


def _table(X: Any) -> Array:
    if isinstance(X, list | tuple):
        try:
            table = np.asarray(X if np.asarray(X[0]).dtype.kind in "biuf" else None)
            if table.dtype.kind not in "biuf":
                table = np.array(X, dtype=object)  # so that numbers beside text stay numbers
        except ValueError:
            table = np.fromiter(X, dtype=object)
    else:
        table = np.asarray(X)
    return table.reshape(len(table), -1)


def _column(values: Array) -> Array:
    if values.dtype.kind in "mM":
        values = values.astype(f"{values.dtype.kind}8[us]").astype(np.int64)
    if values.dtype.kind not in "biuf":
        of_text = cache(_number)  # a column of text mostly repeats a few words
        found = (of_text(v) if isinstance(v, str) else _number(v) for v in values.tolist())
        values = np.fromiter(found, float, len(values))
    return np.where(np.isnan(values), _MISSING, values.astype(float))


def _number(value: Any) -> float:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return np.nan
    if isinstance(value, Real | np.bool_) and not (isinstance(value, int) and abs(value) > 1e300):
        return float(value)
    text = _text(value).encode(errors="surrogatepass")
    return float(int.from_bytes(hashlib.blake2b(text, digest_size=6).digest(), "little"))


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        return str(sorted((_text(key), _text(item)) for key, item in value.items()))
    if isinstance(value, set | frozenset):
        return str(sorted(map(_text, value)))
    if isinstance(value, list | tuple | np.ndarray):
        return str([_text(item) for item in (value.flat if hasattr(value, "flat") else value)])
    if isinstance(value, Real | np.bool_):
        return repr(value if type(value) is int and abs(value) > 2**53 else float(value))
    return re.sub("0x[0-9A-Fa-f]+", "", str(value))  # a new object may be at an old address
