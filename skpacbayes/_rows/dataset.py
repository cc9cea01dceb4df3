"""The one way in for the user's data: matched up, checked, fingerprinted and digested once."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_consistent_length

from .._typing import Array, Column
from .columns import evaluated_now, of_first_chunk, persisted, rowwise, summed
from .containers import count_rows, indexable
from .copies import Copies, Seen, find_copies
from .dask.column import DaskColumn
from .dask.input import is_dask, watched
from .dask.table import DaskTable, layout_of
from .hashing import mix
from .passes import add_padded
from .reading.beside import NO_ROWS, Subgroups, matched, read_column, read_weights
from .reading.features import check_columns, check_features, watched_features
from .reading.target import check_target, sorted_classes
from .sketch import Sketch, as_numbers, as_target, sketch_rows
from .table import Chunk, Groups, Table, groups_digest

# These shape `unordered_digest`.
_CELLS_PER_NAT = 2.0  # of log((x − least) / (largest − x)), which resolves a heavy tail too
_LAST_CELL = 60  # on either side of the middle one. The extremes lie there
_N_CELLS = 2 * _LAST_CELL + 1
# Columns are read from the left, in growing batches, until the counts vary this much in bits.
_ENOUGH_VARIETY = 64
_FIRST_ENTRIES, _LEAST_COLUMNS, _MOST_COLUMNS = 2**17, 3, 256
_PER_ROW = 8  # numbers made of each row, so that a block's temporaries stay in the cache


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Rows as a model takes them, with all that lies beside them."""

    X: Column
    y: Column  # floats, or labels
    classes: Array | None  # the labels in y, in order. None for a regressor
    target: Column  # y, or each label's position in ``classes``
    given: Mapping[str, Column]  # y and the other columns, lined up but not converted
    groups: Groups | None = None
    subgroups: Subgroups | None = None
    outside_fold: Column | None = None  # the rows that ``prior_rows`` leaves to certify
    max_weight: float | None = None  # as declared, if the rows have weights
    weights: Column | None = None  # each row's, as a share of that
    is_numbers: bool = False  # whether X has been checked to be a matrix of finite numbers

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def numbers(self) -> Column:
        """X as a matrix whose rows are equal where those of X are."""
        return self.X if self.is_numbers else rowwise(as_numbers, self.X)

    @cached_property
    def table(self) -> Table:
        """The targets and the units, with the features if they are numbers."""
        if self.is_numbers:
            return table_of(self.X, self.target, self.groups)
        return target_table(self.target, self.groups)

    @property
    def sketch(self) -> Sketch:
        """What identifies these rows, in their order."""
        return self._hashed[0]

    def copies(self, seen: Seen | None = None, columns: list[int] | None = None) -> Copies | None:
        """Find the rows that seem to be copies. Named groups say what the draws are."""
        if "groups" in self.given or not self.fingerprint:
            return None
        X, hashes, has_classes = self.numbers, self._hashed[1], self.classes is not None
        if columns is not None:
            X, hashes = rowwise(itemgetter((slice(None), columns)), X), None
        return find_copies(X, self.target, hashes, has_classes=has_classes, seen=seen)

    @cached_property
    def _hashed(self) -> tuple[Sketch, Array | None]:
        target = self.target if self.is_numbers else rowwise(as_target, self.y)
        hashes = None if isinstance(self.X, DaskColumn) else np.empty(len(self), dtype=np.uint64)
        return sketch_rows(self.numbers, target, hashes), hashes

    @property
    def fingerprint(self) -> str | None:
        try:
            return str(self.sketch["digest"])
        except ValueError:
            return None  # another library's model may take a container whose rows cannot be read

    @property
    def groups_digest(self) -> str | None:
        """A hash of which rows belong together, or None if no groups were given."""
        return groups_digest(self.groups) if "groups" in self.given else None

    def digest(self) -> bytes:
        """Return what identifies these rows in any order, and so seeds their deal."""
        is_read = self.is_numbers or self.fingerprint
        X = self.numbers if is_read else rowwise(lambda y: np.empty((len(y), 0)), self.y)
        return unordered_digest(X, self.target, has_classes=self.classes is not None)


def read_dataset(
    model: Any,
    X: Any,
    y: Any,
    *,
    numeric: bool,
    numbers_only: bool = False,
    max_weight: float | None = None,
    **beside: Any,
) -> Dataset:
    """Read X, y and the columns ``beside`` them: groups, by, prior_rows and any others.

    With ``numbers_only``, X must be numeric, and the ``model`` records its columns for a fit.
    With a ``max_weight``, the column sample_weight gives the rows their weights.
    """
    if numbers_only and is_dask(X):
        check_columns(model, X, reset=True)
    X, given = matched(X, {"y": y, **beside})
    if isinstance(X, DaskColumn):
        X = watched_features(model, X) if numbers_only else watched(X)
    elif numbers_only:
        X = check_features(model, X, reset=True, least=2)[0]
    if y is None:
        name = type(model).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    n_known = len(getattr(model, "classes_", ()))
    y = evaluated_now(rowwise(partial(check_target, numeric=numeric, n_known=n_known), given["y"]))
    if not isinstance(X, DaskColumn):
        check_consistent_length(X, y)
    if not len(y):
        raise ValueError(NO_ROWS)
    classes, target = (None, y) if numeric else sorted_classes(y, n_known)
    return Dataset(
        X=X,
        y=y,
        classes=classes,
        target=target,
        given=given,
        groups=read_column(given, "groups", y),
        subgroups=read_column(given, "by", y),
        outside_fold=read_column(given, "prior_rows", y),
        max_weight=max_weight,
        weights=read_weights(given, y, max_weight),
        is_numbers=numbers_only,
    )


def read_unlabelled(X: Any, groups: Any) -> Dataset:
    X = X if is_dask(X) else indexable(X)
    size = len(matched(X, {})[0]) if is_dask(X) else count_rows(X)
    return read_dataset(None, X, np.broadcast_to(0.0, size), numeric=True, groups=groups)


def with_targets(data: Dataset, y: Column, *, numeric: bool) -> Dataset:
    y = rowwise(lambda each: check_target(each, numeric=numeric), y)
    classes, target = (None, y) if numeric else sorted_classes(y)
    return replace(data, y=y, classes=classes, target=target)


def table_of(X: Column, y: Column, groups: Groups | None = None) -> Table:
    if not isinstance(X, DaskColumn):
        return Table(X, y, groups)
    return DaskTable(X, y, groups, _layout=of_first_chunk(layout_of, X))


def target_table(y: Column, groups: Groups | None = None) -> Table:
    """Return a table with no feature."""
    return (DaskTable if isinstance(y, DaskColumn) else Table)(None, y, groups).targets()


def unordered_digest(X: Column, y: Column, *, has_classes: bool) -> bytes:
    """Return a hash of rows of numbers, and their targets or the numbers of their classes.

    Each column's range is cut into cells, and the rows in each are counted with their targets. Only
    least values, largest values and sums of integers go in, so the rows' order, their storage and
    their chunks change nothing, not even by rounding. Nor, but for rounding, does an affine map of
    a column or of the target. Nor does the spelling of the labels.
    """
    parts, keys = _class_keys(y) if has_classes else _target_keys(y)
    n_features = table_of(X, y).n_features
    start, width, variety = 0, max(_LEAST_COLUMNS, _FIRST_ENTRIES // len(y)), 0.0
    while start < n_features and variety < _ENOUGH_VARIETY:
        batch = persisted(rowwise(itemgetter((slice(None), slice(start, start + width))), X))
        tallies = _tallies(table_of(batch, keys))
        parts += sorted(map(_either_way_round, tallies))
        # A count of c varies by about √c from one sample to the next. A column's largest follows.
        variety += np.log2(1 + np.sort(tallies[:, 0])[:, :-1]).sum() / 2
        start, width = start + width, 4 * width
    return hashlib.sha256(b"".join(parts)).digest()


def _class_keys(y: Column) -> tuple[list[bytes], Column]:
    """Return the classes' sizes, and a small number for each row that stands for its class's."""
    sizes = summed(np.bincount, y, combine=add_padded)
    return [np.sort(sizes[sizes > 0]).astype("<i8").tobytes()], rowwise(_key(sizes).take, y)


def _target_keys(y: Column) -> tuple[list[bytes], Column]:
    """Return the targets' own counts, and a small number for each row that stands for its cell."""
    table = target_table(y).with_column(y)
    (low,), (high,) = _limits(table)
    keys = _key(np.abs(np.arange(_N_CELLS) - _LAST_CELL))
    cells = persisted(table.column(lambda chunk: _cells(chunk.y, low, high), _PER_ROW))
    counts = summed(partial(np.bincount, minlength=_N_CELLS), cells)
    return [_either_way_round(counts)], rowwise(keys.take, cells)


def _key(integers: Array) -> Array:
    """Return hashes of 16 bits, of which float64 holds any sum exactly."""
    return (mix(integers.astype(np.uint64) + np.uint64(1)) >> np.uint64(48)).astype(float)


def _tallies(table: Table) -> Array:
    """Return, for each column that varies, the rows in each cell and the sum of their keys."""
    low, high = _limits(table)
    varying = np.flatnonzero(low < high)[:_MOST_COLUMNS]
    low, high, offsets = low[varying], high[varying], _N_CELLS * np.arange(len(varying))

    def count(places: Array, keys: Array) -> Array:
        each = [np.bincount(places, weights, _N_CELLS * len(varying)) for weights in (None, keys)]
        return np.reshape(each, (2, -1, _N_CELLS)).transpose(1, 0, 2)

    def dense(chunk: Chunk) -> Array:
        places = _cells(chunk.X.T[varying], low[:, None], high[:, None]) + offsets[:, None]
        return count(places.ravel(), np.tile(chunk.y, len(varying)))

    def stored_entries(chunk: Chunk) -> Array:
        X = chunk.X[:, varying].tocoo()
        found = count(_cells(X.data, low[X.col], high[X.col]) + offsets[X.col], chunk.y[X.row])
        zeros = [len(chunk.y), chunk.y.sum()] - found.sum(axis=2)
        found[np.arange(len(varying)), :, _cells(np.clip(0, low, high), low, high)] += zeros
        return found

    if not len(varying):
        return np.empty((0, 2, _N_CELLS))
    return table.reduce(stored_entries if table.is_sparse else dense, per_row=_PER_ROW)


def _limits(table: Table) -> tuple[Array, Array]:
    extent: Array = table.reduce(_extent, np.minimum, _PER_ROW)
    # The rows' order decides the sign of a largest value of 0, and it would reach the cells.
    return extent[0], 0.0 - extent[1]


def _extent(chunk: Chunk) -> Array:
    """Return each column's least value, and minus its largest."""
    if sparse.issparse(chunk.X):
        low, high = (end(axis=0).toarray().ravel() for end in (chunk.X.min, chunk.X.max))
    else:
        columns = np.ascontiguousarray(chunk.X.T)
        low, high = columns.min(axis=1), columns.max(axis=1)
    return np.array([low, high], dtype=float) * [[1], [-1]]


def _cells(values: Array, low: Array, high: Array) -> Array:
    """Return each value's cell. No edge is a ratio of integers, where discrete values lie."""
    with np.errstate(all="ignore"):
        odds = np.divide(
            np.subtract(values, low, dtype=float), np.subtract(high, values, dtype=float)
        )
        places = _CELLS_PER_NAT * np.log(odds.astype(np.float32)) + (_LAST_CELL + 0.5)
        return np.fmin(np.fmax(places, 0), _N_CELLS - 1).astype(np.intp)


def _either_way_round(tally: Array) -> bytes:
    """Return the same bytes for a column and for minus that column."""
    return min(each.astype("<i8").tobytes() for each in (tally, tally[..., ::-1]))
