"""Checks of the target: a regressor's numbers, or a classifier's labels."""

from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from ..._typing import Array, Column
from ..columns import checked
from ..dask.column import DaskColumn
from ..labels import label_family
from ..places import first_row, row_name
from .missing import MARKS, as_given, first_missing, not_finite_text, refuse_masked

_MAX_CLASSES = 20_000  # even at one row for each, the scores of this many take 3 GB
_FIRST_LABELS = 1000  # if they mostly repeat, y is no column of identifiers


def check_target(y: Any, *, numeric: bool, n_known: int = 0) -> Array:
    """Return y as a vector with no missing value, in float64 if it must be ``numeric``."""
    refuse_masked("y", y)
    # NumPy keeps a nullable column's integers and booleans, which scikit-learn would make floats.
    given, y = y, y if sparse.issparse(y) else as_given(y)
    if sparse.issparse(y) or y.ndim != 1 or y.dtype.kind == "c":
        y = column_or_1d(y, warn=True)  # only where needed: it swaps the process's warning filters
    y = np.ascontiguousarray(y)
    if (row := first_missing(y)) is not None:
        raise ValueError(f"y contains a missing value ({MARKS}) in {row_name(row)}. Drop that row.")
    if y.dtype == object:
        if not numeric:
            _check_one_type(y)
        if isinstance(given, list | tuple) or not any(isinstance(value, str) for value in y):
            y = np.array(y.tolist())
    if numeric:
        try:
            y = y.astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"y must be numeric for a regressor: {error}") from error
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        row = int(np.argmin(np.isfinite(y)))
        raise ValueError(
            f"y contains {not_finite_text(y[row])} in {row_name(row)}. Every target must be finite."
        )
    if not numeric:
        check_class_count(y, n_known)
    return y


def check_range(y: Column, target_range: tuple[float, float] | None) -> None:
    def check(low: float, high: float, y: Array) -> None:
        if (outside := (y < low) | (y > high)).any():
            raise ValueError(
                f"The target in {first_row(outside)} is {y[outside][0]:g}, outside "
                f"target_range={target_range}. Declare a range that every possible target lies in, "
                "without reading it off the data."
            )

    if target_range is not None:
        checked(partial(check, *target_range), y)


def _check_one_type(y: Array) -> None:
    """Refuse an array of objects whose labels cannot be sorted together."""
    if len({label_family(kind) for kind in set(map(type, y))}) > 1:
        first = label_family(type(y[0]))
        row = next(row for row, label in enumerate(y) if label_family(type(label)) != first)
        raise ValueError(
            f"y mixes labels of type {type(y[0]).__name__} ({y[0]!r} in {row_name(0)}) and "
            f"{type(y[row]).__name__} ({y[row]!r} in {row_name(row)}). Convert them all to one "
            "type."
        )


def check_class_count(y: Array, n_known: int) -> None:
    """Refuse labels that look like identifiers, beyond the ``n_known`` that a model has already."""
    limit = n_known + _MAX_CLASSES
    if len(y) > limit and (count := len(set(y) if y.dtype == object else np.unique(y))) > limit:
        raise ValueError(
            f"y holds at least {count:,} different labels, and the limit is {_MAX_CLASSES:,} "
            "classes. Check that y is not a column of IDs, and use a regressor for a continuous "
            "target."
        )


def check_discrete(y: Array) -> None:
    """Refuse a continuous target. Bytes and times, which scikit-learn refuses, are labels too."""
    # scikit-learn swaps the process's warning filters, so it is asked only where it may object.
    is_whole = y.dtype.kind == "f" and float(abs(y).max()) < 2**53 and (y == np.round(y)).all()
    is_label = is_whole or y.dtype.kind in "biu" or isinstance(y[0], str)
    if is_label and 2 * len(set(y[:_FIRST_LABELS].tolist())) <= len(y[:_FIRST_LABELS]):
        return
    if not isinstance(y[0], bytes | date | timedelta):
        check_classification_targets(y)


def sorted_classes(y: Column, n_known: int = 0) -> tuple[Array, Column]:
    """Return the classes, and each row's position among them. A model may know some already."""
    if not isinstance(y, DaskColumn):
        check_discrete(y)
        return (classes := np.unique(y)), np.searchsorted(classes, y)
    classes = _pooled_classes(y, n_known)
    return classes, y.map(lambda y: np.searchsorted(classes, y)).persist()


def _pooled_classes(y: DaskColumn, n_known: int) -> Array:
    """Return the sorted labels of all the chunks, if together they pass the checks above."""

    def merge(one: tuple[Array, Array], other: tuple[Array, Array]) -> tuple[Array, Array]:
        first, second = (labels[:1].tolist()[0] for labels, _ in (one, other))
        if label_family(type(first)) != label_family(type(second)):
            raise ValueError(
                f"y mixes labels of type {type(first).__name__} ({first!r}) and, in a later chunk, "
                f"{type(second).__name__} ({second!r}). Convert them all to one type."
            )
        labels, index = np.unique(np.concatenate([one[0], other[0]]), return_inverse=True)
        check_class_count(labels, n_known)
        return labels, np.bincount(index, np.concatenate([one[1], other[1]])).astype(np.int64)

    classes, counts = y.map(lambda y: np.unique(y, return_counts=True)).reduce(merge)
    # scikit-learn warns where most labels are distinct, which a few of each are enough to tell.
    check_discrete(np.repeat(classes, np.minimum(counts, 3)))
    return classes


def check_several_classes(classes: Array | None) -> Array:
    assert classes is not None
    if len(classes) < 2:
        raise ValueError(
            f"y holds only one class, {classes.tolist()[0]!r}; a classifier needs at least 2."
        )
    return classes
