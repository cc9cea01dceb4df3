"""The block-wise map and reduce that every pass over the rows goes through, and its threads.

BLAS gains little on blocks that fit the cache, and its sums depend on its number of threads. So
during a fit it gets one, and the blocks get as many as it was allowed. Whatever limits BLAS, such
as ``threadpoolctl``, ``OMP_NUM_THREADS`` or a joblib worker, thereby limits the fit.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

import joblib
import numpy as np
import threadpoolctl
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from .._typing import Array, Matrix

T = TypeVar("T")

_CACHE_ENTRIES = 2**18  # a dense block stays in the processor's cache
COPY_ENTRIES = 2**22  # the most numbers that are held beside X at once
_THREADED_BLOCKS = 3  # fewer are not worth handing to threads
_MOST_THREADS = 8  # beyond this, threads only queue for the interpreter and for memory

_pool: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("pool", default=None)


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


@dataclass
class _Hold:
    """BLAS held to one thread. Where that limit is the whole process's, fits share the hold."""

    allowed: int  # the threads that blocks may have in its place
    release: Callable[[], None]
    users: int = 0


class _Fits:
    """The fits that are going on in this process."""

    def __init__(self) -> None:
        self.lock, self.count = threading.Lock(), 0
        self.hold: _Hold | None = None  # the latest


_fits = _Fits()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=partial(_Fits.__init__, _fits))  # no fit goes on in a child


@cache
def _libraries() -> tuple[threadpoolctl.ThreadpoolController, int]:
    return threadpoolctl.ThreadpoolController(), joblib.cpu_count()


def _blas_threads() -> list[int]:
    """Return the limit of each BLAS, as this thread sees it."""
    return [each.num_threads for each in _libraries()[0].select(user_api="blas").lib_controllers]


def _blas_is_held() -> bool:
    return max(_blas_threads(), default=1) == 1


def _let_any_thread_set_limits() -> None:
    """From version 3.8, threadpoolctl heeds only the thread that set a limit, until it lets go."""
    controller = getattr(threadpoolctl, "OpenBLASController", None)
    getattr(controller, "clear_controlling_thread", lambda: None)()


def _hold_blas() -> _Hold:
    controller, n_cores = _libraries()
    # With no BLAS in sight, the limit on OpenMP is the user's word.
    found = _blas_threads() or [each["num_threads"] for each in controller.info()]
    limiter = controller.select(user_api="blas").limit(limits=1)
    _let_any_thread_set_limits()
    if not _blas_is_held():
        # Another thread's limit is in force, so BLAS keeps its threads and blocks get none.
        return _Hold(1, lambda: None)
    return _Hold(min(n_cores, _MOST_THREADS, *found), limiter.restore_original_limits)


def _start_thread() -> None:
    """Some builds of BLAS have a limit for each thread, which a new one does not inherit."""
    if not _blas_is_held():
        _hold_blas()


@contextmanager
def block_threads() -> Iterator[None]:
    """Within this, `map_blocks` uses the threads that BLAS would have had."""
    with _fits.lock:
        hold = _fits.hold
        if not (hold and hold.users and _blas_is_held()):
            hold = _fits.hold = _hold_blas()
        hold.users += 1
        _fits.count += 1
    pool = ThreadPoolExecutor(hold.allowed, "skpacbayes", _start_thread)  # it starts none unasked
    token = _pool.set((pool, hold.allowed))
    try:
        yield
    finally:
        _pool.reset(token)
        pool.shutdown(cancel_futures=True)
        with _fits.lock:
            _fits.count -= 1
            hold.users -= 1
            if not hold.users:
                hold.release()
                _let_any_thread_set_limits()


def in_parallel(function: Callable[[Any], T], items: Iterable[Any], n_jobs: int | None) -> list[T]:
    """Run whole fits through joblib, under the caller's scikit-learn settings."""
    uses_threads = getattr(joblib.parallel.get_active_backend()[0], "uses_threads", False)
    if joblib.effective_n_jobs(n_jobs) > 1 and not uses_threads:
        return list(Parallel(n_jobs)(map(delayed(function), items)))
    # scikit-learn's wrapper empties and refills the warning filters, which here are the user's.
    configured = config_context(**get_config())(function)
    return list(joblib.Parallel(n_jobs)(map(joblib.delayed(configured), items)))


def threaded(function: Callable[[Any], T], blocks: Iterable[Any]) -> Iterator[T]:
    """Yield the results in the blocks' order, holding only a few at a time."""
    # Each fit's own thread counts against the limit, so fits that run side by side get no more.
    if (current := _pool.get()) is None or current[1] < 2 * _fits.count:
        yield from map(function, blocks)
        return
    (pool, allowed), errors = current, np.geterr()

    def run(block: Any) -> T:
        with np.errstate(**errors):  # each thread has its own, and an overflow must still raise
            return function(block)

    waiting: deque[Future[T]] = deque()
    for block in blocks:
        try:
            waiting.append(pool.submit(run, block))
        except RuntimeError:  # no new work is taken once the main thread has ended
            waiting.append(Future())
            waiting[-1].set_result(function(block))
        # Alone, a fit queues blocks ahead. Beside others, it keeps to its share of the threads.
        most = 2 * allowed + 1 if _fits.count == 1 else max(1, allowed // _fits.count)
        while len(waiting) >= most:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
