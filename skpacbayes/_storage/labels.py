"""Class labels in JSON, with their types."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Any

import numpy as np

from .._rows.labels import plain_label
from .strict_json import write_number

# For each type: how to write a label, and how to read it. A subclass comes before its base.
_TYPES: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    bool: (bool, bool),
    int: (int, int),
    float: (write_number, float),
    str: (str.__str__, str),
    bytes: (bytes.hex, bytes.fromhex),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    date: (date.isoformat, date.fromisoformat),
}
_READERS = {kind.__name__: read for kind, (_, read) in _TYPES.items()}


def write_label(label: Any) -> dict[str, Any]:
    """Return a label and its type. One of any other type is stored as its text."""
    if isinstance(label, np.generic):
        label = label.item()
    for kind, (write, _) in _TYPES.items():
        if isinstance(label, kind):
            return {"label": write(label), "label_type": kind.__name__}
    return write_label(str(label))


def read_label(entry: dict[str, Any]) -> Any:
    label, kind = entry["label"], entry["label_type"]
    try:
        return _READERS[kind](label)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise ValueError('a "label" does not fit its "label_type"') from error


def stored_label(label: Any) -> Any:
    """Return a label as it comes back from JSON: itself, or its text."""
    return read_label(write_label(plain_label(label)))
