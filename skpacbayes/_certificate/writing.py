"""Claims as JSON, the text of a document, and its digest.

Stored digests must stay right, so what is written for a released format may never change.
"""

import hashlib
import json
import re
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from .._core.claims import Claim
from .._storage.strict_json import canonical, write_number

FORMAT_VERSION = 2

# JSON strings hold no line break, so this never matches inside one.
_LIST_OF_INTEGERS = re.compile(r"\[\n(?: *+\d++,?\n)++ *+\]")


def digest(document: Any) -> str:
    return hashlib.sha256(canonical(document)).hexdigest()


def write_document(document: dict[str, Any]) -> str:
    """Return strict JSON in ASCII, with each list of integers on one line."""
    text = json.dumps(document, indent=2, allow_nan=False) + "\n"
    if document["format_version"] == 1:
        return text
    return _LIST_OF_INTEGERS.sub(lambda match: json.dumps(json.loads(match.group())), text)


def write_claim(claim: Claim) -> dict[str, Any]:
    parts = [
        {
            "inequality": part.name,
            "weight": write_number(part.weight),
            "n_samples": part.n_samples,
            "kl": write_number(part.kl),
            "charges": write_numbers(part.charges),
            "terms": {name: _term(value) for name, value in part.terms},
        }
        for part in claim.parts
    ]
    return {"ceiling": write_number(claim.ceiling), "parts": parts}


def write_numbers(pairs: Iterable[tuple[str, float]]) -> dict[str, float | str]:
    return {name: write_number(value) for name, value in pairs}


def write_optional(value: float | None) -> float | str | None:
    return None if value is None else write_number(value)


def _term(value: Any) -> Any:
    if isinstance(value, tuple):
        return [item if type(item) is int else _term(item) for item in value]
    return int(value) if isinstance(value, Integral) else write_number(value)
