"""Claims as plain data, for pickles."""

from typing import Any

from .._core.claims import Claim, Inequality
from .._storage.pickling import as_dict


def to_plain(value: Any) -> Any:
    """Replace each claim, at any depth of tuples, by a dict. No field holds a dict otherwise."""
    if isinstance(value, Claim):
        return {"ceiling": value.ceiling, "parts": [as_dict(part) for part in value.parts]}
    return tuple(map(to_plain, value)) if type(value) is tuple else value


def from_plain(value: Any) -> Any:
    if isinstance(value, dict):
        return Claim(tuple(Inequality(**part) for part in value["parts"]), value["ceiling"])
    return tuple(map(from_plain, value)) if type(value) is tuple else value
