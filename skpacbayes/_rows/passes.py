"""The block-wise map and reduce that every pass over the rows goes through."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from .._typing import Array, Matrix
from .threads import threaded

T = TypeVar("T")

_CACHE_ENTRIES = 2**18  # a dense block stays in the processor's cache
COPY_ENTRIES = 2**22  # the most numbers that are held beside X at once
_THREADED_BLOCKS = 3  # fewer are not worth handing to threads


def slices(n_rows: int, width: int, *, large: bool = False) -> list[slice]:
    """Cut ``n_rows`` rows of ``width`` numbers into blocks that fit the cache, unless ``large``."""
    step = max(256, (COPY_ENTRIES if large else _CACHE_ENTRIES) // max(width, 1))
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def can_copy(n_entries: int) -> bool:
    return n_entries <= COPY_ENTRIES


def map_blocks(function: Callable[[Any], T], blocks: Sequence[Any]) -> Iterator[T]:
    """Yield what ``function`` makes of each block, in order."""
    return map(function, blocks) if len(blocks) < _THREADED_BLOCKS else threaded(function, blocks)


def add(first: Any, second: Any) -> Any:
    """Add up what two blocks gave: numbers, arrays, or tuples of them."""
    if isinstance(first, tuple):
        return tuple(add(a, b) for a, b in zip(first, second, strict=True))
    return first + second


def spread_out(n_rows: int, size: int) -> Array:
    """Return about ``size`` sorted row numbers that follow no period of the data."""
    if n_rows <= size:
        return np.arange(n_rows)
    golden = (np.sqrt(5) - 1) / 2
    rows = np.sort((np.arange(size) * golden % 1 * n_rows).astype(np.intp))
    return rows[np.diff(rows, prepend=-1) > 0]  # `np.unique` hashes integers, which is slower


def take_rows(X: Matrix, rows: Array | slice) -> Matrix:
    """Return ``X[rows]``, by the quickest way for its storage."""
    if not isinstance(rows, slice):
        # On any other layout, `take` would first copy the whole of X.
        contiguous = isinstance(X, np.ndarray) and X.flags.c_contiguous
        return X.take(rows, axis=0) if contiguous else X[rows]
    if not (sparse.issparse(X) and X.format == "csr"):
        return X[rows]
    first, stop, _ = rows.indices(X.shape[0])
    ends = X.indptr[first : stop + 1]
    entries = slice(ends[0], ends[-1])  # SciPy's own slicing tests the column of each
    shape = stop - first, X.shape[1]
    return type(X)((X.data[entries], X.indices[entries], ends - ends[0]), shape)


def with_entries(X: Matrix, data: Array) -> Matrix:
    """Return a CSR matrix with other stored values, and no copy of their places."""
    return sparse.csr_array((data, X.indices, X.indptr), X.shape)


def entry_bound(X: Matrix) -> float:
    """Return a quick upper bound on |X|. It is not finite if X holds NaN or infinity."""
    values = X.data if sparse.issparse(X) else X
    if values.dtype == np.float64 and (values.flags.c_contiguous or values.flags.f_contiguous):
        flat = values.ravel(order="K")
        with np.errstate(all="ignore"):
            total = float(flat @ flat)
        if 1e-280 < total < np.inf:
            return 2 * total**0.5
    return float(np.maximum(values.max(initial=0), -values.min(initial=0)))


def add_padded(one: Array, other: Array) -> Array:
    size = max(len(one), len(other))
    return np.pad(one, (0, size - len(one))) + np.pad(other, (0, size - len(other)))
