"""JSON that is safe to read from a stranger, and that means the same to every reader."""

import hashlib
import json
import math
import re
from itertools import accumulate
from typing import Any, NoReturn, TypeVar

MAX_SIZE = 4_000_000
_MAX_DEPTH = 12
_MAX_CONTAINERS = 50_000
# The closing quote is optional, so that a string which never ends is scanned once.
_ALL_BUT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++')
# JSON strings hold no line break, so this never matches inside one.
_LIST_OF_INTEGERS = re.compile(r"\[\n(?: *+\d++,?\n)++ *+\]")
# jq and JavaScript hold every number as a float. They lose the end of a larger integer than the
# first of these, and write a float below the second as an integer, with digits of their own.
_LARGEST_EXACT, _LARGEST_SPELT = 2**53, 10**22
_LONG_LABEL = re.compile(r'"label": (-?\d{16,})(?=,\n *"label_type": "int")')
_KINDS = {dict: "an object", list: "a list", str: "a string", int: "an integer"}

T = TypeVar("T")


def check_contents(text: object) -> None:
    if not isinstance(text, str | bytes | bytearray):
        wanted = "from_json takes text or bytes, such as Path(name).read_bytes()"
        raise TypeError(f"{wanted}; got {type(text).__name__}.")


def parse(source: str | bytes | bytearray) -> Any:
    if len(source) > MAX_SIZE:
        raise ValueError(f"it is too large, at over {MAX_SIZE:,} characters")
    try:
        text = source if isinstance(source, str) else source.decode(json.detect_encoding(source))
    except UnicodeDecodeError as error:
        raise ValueError(f"it is no text in Unicode ({error})") from error
    text = text.removeprefix("\ufeff")
    if not text.strip():
        raise ValueError("it is empty")
    if text.lower().endswith(".json"):
        raise ValueError("it needs the file's contents, and not its name")
    if not text.lstrip().startswith("{"):
        raise ValueError("it is no JSON object, as it does not start with {")
    brackets = _ALL_BUT_BRACKETS.sub("", text)
    steps = (1 if bracket in "[{" else -1 for bracket in brackets)
    if any(depth > _MAX_DEPTH for depth in accumulate(steps)):
        raise ValueError("it is nested too deeply")
    if len(brackets) > 2 * _MAX_CONTAINERS:
        raise ValueError(f"it is too large, at over {_MAX_CONTAINERS:,} lists and objects")
    try:
        document = json.loads(
            text, parse_constant=_refuse, parse_float=_finite, object_pairs_hook=_without_repeats
        )
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON ({error})") from error
    return _as_written(document)


def _as_written(value: Any) -> Any:
    """Undo the spellings of a large number: a label's as text, and a float's as an integer."""
    if isinstance(value, list):
        return [*map(_as_written, value)]
    if not isinstance(value, dict):
        is_float = isinstance(value, int) and _LARGEST_EXACT < abs(value) < _LARGEST_SPELT
        return float(value) if is_float else value
    found = {key: _as_written(item) for key, item in value.items()}
    if value.get("label_type") == "int" and re.fullmatch(r"-?\d{16,}", str(value.get("label"))):
        found["label"] = int(value["label"])
    return found


def typed(value: Any, kind: type[T], name: str) -> T:
    if kind is int and isinstance(value, float) and value.is_integer():
        value = int(value)  # some tools write every number with a point
    if not isinstance(value, kind) or isinstance(value, bool):
        raise ValueError(f'"{name[:40]}" must be {_KINDS[kind]}')
    return value


def write_number(value: float) -> float | str:
    """JSON has no infinity, so it is spelt as a string."""
    if isinstance(value, int):
        return value
    return float(value) if math.isfinite(value) else str(float(value))


def read_number(value: Any, name: str) -> float:
    if value in ("inf", "-inf") or (type(value) in (int, float) and abs(value) < 2**1024 - 2**970):
        return float(value)
    raise ValueError(f'"{name[:40]}" must be a number')


def canonical(value: Any) -> bytes:
    """Return bytes that depend on neither layout, the order of keys, nor 1.0 against 1."""
    return json.dumps(_whole(value), sort_keys=True, separators=(",", ":")).encode()


def _whole(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return [item if type(item) is int else _whole(item) for item in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**63
    return int(value) if is_whole else value


def _refuse(token: str) -> NoReturn:
    raise ValueError(f"it holds {token[:40]}, which is not a finite number")


def _finite(token: str) -> float:
    number = float(token)
    return number if math.isfinite(number) else _refuse(token)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key would show a person one figure, and give the program another."""
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f"it repeats the key {key[:40]!r}")
        result[key] = value
    return result


def digest(document: Any) -> str:
    return hashlib.sha256(canonical(document)).hexdigest()


def write_document(document: dict[str, Any], *, quotes_long_labels: bool = True) -> str:
    """Return strict JSON in ASCII, with each list of integers on one line."""
    text = json.dumps(document, indent=2, allow_nan=False) + "\n"
    if quotes_long_labels:
        text = _LONG_LABEL.sub(r'"label": "\1"', text)
    if document["format_version"] == 1:
        return text
    return _LIST_OF_INTEGERS.sub(lambda match: json.dumps(json.loads(match.group())), text)


def read_version(document: dict[str, Any], kind: str, newest: int) -> int:
    """Return the format's version, having checked that the document is of this kind."""
    version = typed(document["format_version"], int, "format_version")
    if version > newest:
        raise ValueError(
            f"its format_version is newer than {newest}, the last that this release "
            "reads. Upgrade skpacbayes"
        )
    found = typed(document["format"], str, "format")
    if version < 1 or not found.startswith("skpacbayes "):
        raise ValueError('its "format" or "format_version" was never written by skpacbayes')
    if found != kind:
        raise ValueError(f"its format is {found[:40]!r}, and this class reads {kind!r}")
    return version
