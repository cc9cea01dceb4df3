"""Checks of a classifier's labels."""

from datetime import date, timedelta

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from ..._typing import Array, Column
from ..dask.column import DaskColumn
from ..labels import label_family
from ..places import row_name

_MAX_CLASSES = 20_000  # even at one row for each, the scores of this many take 3 GB
_FIRST_LABELS = 1000  # if they mostly repeat, y is no column of identifiers
_NOT_CLASSES = "Check that y is not a column of IDs, and use a regressor for a continuous target."


def check_one_type(y: Array) -> None:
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
    if len(y) <= limit:
        return
    count = len(set(y) if y.dtype == object else np.unique(y))
    if count > limit:
        raise ValueError(
            f"y holds {count:,} different labels in {len(y):,} rows, and the limit is "
            f"{_MAX_CLASSES:,} classes. {_NOT_CLASSES}"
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
        return np.unique(y, return_inverse=True)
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
        if len(labels) > n_known + _MAX_CLASSES:
            raise ValueError(f"y holds more than {_MAX_CLASSES:,} different labels. {_NOT_CLASSES}")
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
