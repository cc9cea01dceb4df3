"""A classifier's ``class_weight``, keyed by labels of any type."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from .._checks import check_number
from .._rows.labels import plain_labels
from .._typing import Array

_MOST_NAMED = 10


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
        shown = ", ".join(map(repr, labels[:_MOST_NAMED]))
        shown += ", ..." if len(labels) > _MOST_NAMED else ""
        raise ValueError(
            f"class_weight has the key {next(iter(unknown))!r}, which is not a label in y. The "
            f"labels are {shown}. Key the weights by those, in the same type."
        )
    weights = np.nan_to_num(weights, nan=1.0)
    if not weights.any():
        raise ValueError("class_weight must give at least one class a positive weight.")
    return weights


def _time_position(key: Any, classes: Array) -> int | None:
    """Equal times hash differently from one type or unit to the next, so compare them."""
    with suppress(TypeError, ValueError):
        # NumPy would drop the nanoseconds of a pandas time.
        time = classes.dtype.type(key.to_numpy() if hasattr(key, "to_numpy") else key)
        return next(map(int, np.flatnonzero(classes == time)), None)
    return None
