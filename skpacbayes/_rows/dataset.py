"""The one way in for the user's data: matched up, checked and fingerprinted once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length

from .._typing import Array, Column
from .columns import evaluated_now, rowwise
from .containers import count_rows, indexable
from .copies import Copies, Seen, find_copies
from .dask.column import DaskColumn
from .dask.input import is_dask
from .dask.order import watched
from .digest import unordered_digest
from .raw import as_numbers, as_target
from .reading.beside import (
    Subgroups,
    read_certified_rows,
    read_groups,
    read_subgroups,
    read_weights,
)
from .reading.features import as_features, check_columns, check_features, chunk_features
from .reading.matching import NO_ROWS, matched
from .reading.target import check_target, sorted_classes
from .sketch import Sketch, sketch_rows
from .table import Table
from .tables import table_of, target_table
from .units import Groups, groups_digest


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
        X = self.numbers if self.is_numbers or self.fingerprint else rowwise(_no_columns, self.y)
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
        X = _watched_features(model, X) if numbers_only else watched(X)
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

    def read(name: str, reader: Callable[[Column, Column], Any]) -> Any:
        return reader(given[name], y) if name in given else None

    return Dataset(
        X=X,
        y=y,
        classes=classes,
        target=target,
        given=given,
        groups=read("groups", read_groups),
        subgroups=read("by", read_subgroups),
        outside_fold=read("prior_rows", read_certified_rows),
        max_weight=max_weight,
        weights=max_weight and read("sample_weight", partial(read_weights, max_weight)),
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


def _watched_features(estimator: Any, rows: DaskColumn) -> DaskColumn:
    if len(rows) < 2:
        raise ValueError("X holds 1 sample, while a minimum of 2 is required.")
    return watched(rows, partial(chunk_features, estimator.n_features_in_)).map(as_features)


def _no_columns(y: Array) -> Array:
    return np.empty((len(y), 0))
