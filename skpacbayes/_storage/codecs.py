"""How each kind of value is written to JSON, and read from a document that may be damaged.

Stored digests must stay right, so what is written for a released format may never change. A reader
raises a ValueError that says what is wrong, or a KeyError for a missing entry.
"""

import math
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any, NamedTuple

from .._checks import check_number
from .labels import read_label, write_label
from .strict_json import read_number, typed, write_number

MAX_ROWS = 10**12


class Codec(NamedTuple):
    write: Callable[[Any], Any]
    read: Callable[[Any, str], Any]  # of a value, and the key that it has


class Entry(NamedTuple):
    """One key of a JSON object, and the attribute that it holds. Several are zipped together."""

    key: str
    codec: Codec
    attribute: str | tuple[str, ...] = ""  # if it is not named as the key is
    since: int = 1  # the first format that has it
    is_derived: bool = False  # if so, it is there for people, and is not read
    unless: object = ...  # a default, for which the key is left out

    def value(self, source: object) -> Any:
        if isinstance(self.attribute, tuple):
            return list(zip(*(getattr(source, name) for name in self.attribute), strict=True))
        return getattr(source, self.attribute or self.key)


def write_entries(entries: Iterable[Entry], source: object) -> dict[str, Any]:
    values = ((entry, entry.value(source)) for entry in entries)
    return {e.key: e.codec.write(value) for e, value in values if value != e.unless}


def read_entries(entries: Iterable[Entry], document: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes that a JSON object gives."""
    found: dict[str, Any] = {}
    for key, codec, attribute, _, is_derived, unless in entries:
        if is_derived or (unless is not ... and key not in document):
            continue
        value = codec.read(document[key], key)
        if isinstance(attribute, tuple):
            found |= {name: tuple(row[i] for row in value) for i, name in enumerate(attribute)}
        else:
            found[attribute or key] = value
    return found


def record(kind: Callable[..., Any], *entries: Entry) -> Codec:
    return Codec(
        partial(write_entries, entries),
        lambda value, key: kind(**read_entries(entries, typed(value, dict, key))),
    )


def row(**codecs: Codec) -> Codec:
    """Return the codec of a tuple, which is a JSON object with these keys."""
    return Codec(
        lambda items: {k: codecs[k].write(item) for k, item in zip(codecs, items, strict=True)},
        lambda value, key: tuple(codecs[k].read(typed(value, dict, key)[k], k) for k in codecs),
    )


def labelled(**codecs: Codec) -> Codec:
    """Return `row` for a tuple that starts with a label."""
    rest = row(**codecs)
    return Codec(
        lambda items: LABEL.write(items[0]) | rest.write(items[1:]),
        lambda value, key: (LABEL.read(value, key), *rest.read(value, key)),
    )


def optional(codec: Codec) -> Codec:
    return Codec(
        lambda value: None if value is None else codec.write(value),
        lambda value, key: None if value is None else codec.read(value, key),
    )


def listed(codec: Codec, longest: int, shortest: int = 0) -> Codec:
    def read(items: Any, key: str) -> tuple[Any, ...]:
        if len(_at_most(longest, typed(items, list, key), key)) < shortest:
            raise ValueError(f'"{key}" is empty' if not items else f'"{key}" is too short')
        return tuple(codec.read(item, key) for item in items)

    return Codec(lambda items: [codec.write(item) for item in items], read)


def named(codec: Codec, longest: int, *, sort: bool = False) -> Codec:
    """Return the codec of pairs of a name and a value, which are a JSON object."""

    def read(value: Any, key: str) -> tuple[tuple[str, Any], ...]:
        names = _at_most(longest, typed(value, dict, key), key)
        ordered = sorted(names) if sort else names
        return tuple((name, codec.read(value[name], name)) for name in ordered)

    return Codec(
        lambda pairs: {name: codec.write(item) for name, item in dict(pairs).items()}, read
    )


def count(least: int = 0, most: int = MAX_ROWS) -> Codec:
    def read(value: Any, key: str) -> int:
        if not least <= typed(value, int, key) <= most:
            raise ValueError(f'"{key}" must be from {least} to {most:,}')
        return int(value)

    return Codec(int, read)


def within(low: float, high: float = math.inf, closed: str = "both") -> Codec:
    def read(value: Any, key: str) -> float:
        return check_number(key[:40], read_number(value, key), low, high, closed=closed)

    return Codec(write_number, read)


def one_of(names: Collection[str]) -> Codec:
    def read(value: Any, key: str) -> str:
        if typed(value, str, key) not in names:
            raise ValueError(
                f"it uses the unknown {key} {value[:40]!r}, perhaps from a newer skpacbayes"
            )
        return str(value)

    return Codec(str, read)


def _at_most(longest: int, items: Any, key: str) -> Any:
    if len(items) > longest:
        raise ValueError(f'"{key}" has more than {longest:,} entries')
    return items


def _of_type(kinds: type | tuple[type, ...], words: str, value: Any, key: str) -> Any:
    if not isinstance(value, kinds):
        raise ValueError(f'"{key[:40]}" must be {words}')
    return value


TEXT = Codec(lambda text: text, partial(_of_type, str, "a string"))
FLAG = Codec(bool, partial(_of_type, bool, "true or false"))
SCALAR = Codec(
    lambda value: value, partial(_of_type, (str, int, float, type(None)), "no list and no object")
)
NUMBER = Codec(write_number, read_number)
LABEL = Codec(write_label, lambda value, key: read_label(typed(value, dict, key)))
