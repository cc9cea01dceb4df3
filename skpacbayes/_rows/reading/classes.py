"""Checks of a classifier's labels, and of the weights that are keyed by them."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from numbers import Number
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from ..._certificate.labels import plain_labels
from ..._checks import check_number
from ..._typing import Array
from ..dask.pieces import Pieces
from ..dask.tasks import row_name

# Types within one family compare as users expect, as 1 and 2.0 do. A subclass precedes its base.
_FAMILIES = (
    str,
    bytes,
    (timedelta, np.timedelta64),
    (Number, np.bool_),
    (datetime, np.datetime64),
    date,
)
_MAX_CLASSES = 20_000  # even at one row for each, the scores of this many take 3 GB
_MOST_NAMED = 10
_NOT_CLASSES = "Check that y is not a column of IDs, and use a regressor for a continuous target."


def check_one_type(y: Array) -> None:
    """Refuse an array of objects whose labels cannot be sorted together."""
    if len({_family(kind) for kind in set(map(type, y))}) > 1:
        first = _family(type(y[0]))
        row = next(row for row, label in enumerate(y) if _family(type(label)) != first)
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
    if not isinstance(y[0], bytes | date | timedelta):
        check_classification_targets(y)


def encoded(y: Any) -> tuple[Array, Any]:
    """Return the sorted classes, and each row's position among them."""
    if not isinstance(y, Pieces):
        check_discrete(y)
        return np.unique(y, return_inverse=True)
    classes = _pooled_classes(y)
    return classes, y.map(lambda y: np.searchsorted(classes, y)).persist()


def model_classes(model: Any, y: Any) -> Array:
    """Return a fitted model's classes, or else the target's, having checked that it has some."""
    known = getattr(model, "classes_", None)
    if isinstance(y, Pieces):
        found = _pooled_classes(y, 0 if known is None else len(known))
        return found if known is None else np.asarray(known)
    check_discrete(y)
    return np.unique(y) if known is None else np.asarray(known)


def _pooled_classes(y: Pieces, n_known: int = 0) -> Array:
    """Return the sorted labels of all the chunks, if together they pass the checks above."""

    def merge(one: tuple[Array, Array], other: tuple[Array, Array]) -> tuple[Array, Array]:
        first, second = (labels[:1].tolist()[0] for labels, _ in (one, other))
        if _family(type(first)) != _family(type(second)):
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


def weights_by_label(given: Mapping[Any, Any], classes: Array) -> Array:
    """Return each class's weight, which is 1 for a class that is not named.

    A key that is no label is allowed only if every class is named, since a fold of a
    cross-validation may lack a class. Otherwise it is most likely a slip.
    """
    labels = plain_labels(classes)
    positions = {label: position for position, label in enumerate(labels)}
    weights, unknown = np.full(len(labels), np.nan), {}
    for key, weight in given.items():
        weight = check_number(f"class_weight[{key!r}]", weight, 0, closed="left")
        position = _time_position(key, classes) if classes.dtype.kind in "Mm" else None
        position = positions.get(key) if position is None else position
        if position is None:
            unknown[key] = weight
        else:
            weights[position] = weight
    # scikit-learn lets the key 1 stand for the label "1".
    for index in np.flatnonzero(np.isnan(weights)).tolist():
        with suppress(TypeError, ValueError):
            weights[index] = unknown.pop(int(labels[index]), np.nan)
    if unknown and np.isnan(weights).any():
        shown = ", ".join(
            [*map(repr, labels[:_MOST_NAMED]), *["..."] * (len(labels) > _MOST_NAMED)]
        )
        raise ValueError(
            f"class_weight has the key {next(iter(unknown))!r}, which is not a label in y. The "
            f"labels are {shown}. Key the weights by those, in the same type."
        )
    weights = np.nan_to_num(weights, nan=1.0)
    if not weights.any():
        raise ValueError("class_weight must give at least one class a positive weight.")
    return weights


def _family(kind: type) -> Any:
    return next((family for family in _FAMILIES if issubclass(kind, family)), kind)


def _time_position(key: Any, classes: Array) -> int | None:
    """Equal times hash differently from one type or unit to the next, so compare them."""
    with suppress(TypeError, ValueError):
        # NumPy would drop the nanoseconds of a pandas time.
        time = classes.dtype.type(key.to_numpy() if hasattr(key, "to_numpy") else key)
        return next(map(int, np.flatnonzero(classes == time)), None)
    return None
