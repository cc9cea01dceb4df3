"""Labels of any type as plain Python values, so that equal ones are found to be equal."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from numbers import Number
from operator import or_
from typing import Any

import numpy as np

from .._typing import Array, Column
from .columns import persisted, rowwise, summed

# Types within one family compare as users expect, as 1 and 2.0 do. A subclass precedes its base.
_FAMILIES = (
    str,
    bytes,
    (timedelta, np.timedelta64),
    (Number, np.bool_),
    (datetime, np.datetime64),
    date,
)


def label_family(kind: type) -> object:
    return next((family for family in _FAMILIES if issubclass(kind, family)), kind)


def plain_labels(labels: Any) -> list[Any]:
    """Return labels as Python objects. NumPy would give times in nanoseconds as integers."""
    labels = np.asarray(labels)
    if labels.dtype in ("datetime64[ns]", "timedelta64[ns]"):
        coarse = labels.astype(f"{labels.dtype.kind}8[us]")
        labels = coarse if (labels == coarse).all() else labels
    return labels.tolist()


def plain_label(label: Any) -> Any:
    """Return one value for a label, whichever library's type it has."""
    if type(label) is tuple:
        return tuple(map(plain_label, label))
    is_time = isinstance(label, datetime | timedelta) and not getattr(label, "tzinfo", None)
    if is_time and hasattr(label, "to_numpy"):
        label = label.to_numpy()
    return plain_labels([label])[0] if isinstance(label, np.generic) else label


def distinct_labels(values: Column) -> list[Any]:
    """Return the labels as they first appear."""
    return list(summed(lambda each: dict.fromkeys(plain_labels(each)), values, combine=or_))


def label_positions(values: Column, labels: Sequence[Any], default: int) -> Column:
    """Return each value's position among the labels."""
    known = {label: position for position, label in enumerate(labels)}

    def find(values: Array) -> Array:
        distinct: Array = values
        index: Array | slice = slice(None)
        if values.dtype.kind in "biuf":
            distinct, index = np.unique(values, return_inverse=True)
        found = [known.get(value, default) for value in plain_labels(distinct)]
        return np.array(found, np.intp)[index]

    return persisted(rowwise(find, values))


def model_target(model: Any, y: Column) -> Column:
    """Return the target as a model's fit holds it: numbers, or positions in ``classes_``."""
    return label_positions(y, plain_labels(model.classes_), -1) if hasattr(model, "classes_") else y
