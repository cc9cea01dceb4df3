"""Claims and other entries, from a JSON document that may be damaged.

Each function raises a ValueError that says what is wrong, or a KeyError for a missing entry.
"""

import math
from collections.abc import Iterable
from typing import Any

from .._checks import check_number
from .._core.claims import INEQUALITIES, Claim, Inequality
from .._storage.strict_json import read_number, typed
from .writing import FORMAT_VERSION

# These keep a forged file from making verify() slow. A binomial tail sums about 12√errors terms,
# and a Dirichlet tail takes a few milliseconds.
MAX_PARTS = 8
MAX_TERMS = 100
MAX_CLAIMS = 5_000
MAX_ROWS = 10**12
MAX_ROOT_ERRORS = 200_000
MAX_LEVELS = 4_096
MAX_TAILS = 2_000
_INTEGRALS = ("closed_form", "linear_sbc", "linear_softened_clip", "linear_softened_sqrt")


def read_version(document: dict[str, Any], kind: str) -> int:
    """Return the format's version, having checked that the document is of this kind."""
    version = typed(document["format_version"], int, "format_version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"its format_version is newer than {FORMAT_VERSION}, the last that this release "
            "reads. Upgrade skpacbayes"
        )
    found = typed(document["format"], str, "format")
    if version < 1 or not found.startswith("skpacbayes "):
        raise ValueError('its "format" or "format_version" was never written by skpacbayes')
    if found != kind:
        raise ValueError(f"its format is {found[:40]!r}, and this class reads {kind!r}")
    return version


def read_claim(parent: dict[str, Any], name: str) -> Claim:
    claim = typed(parent[name], dict, name)
    parts = (typed(part, dict, "parts") for part in read_list(claim, "parts", MAX_PARTS))
    return Claim(tuple(map(_inequality, parts)), read_number(claim["ceiling"], "ceiling"))


def check_effort(claims: Iterable[Claim]) -> None:
    """Refuse claims that would take more than some seconds to evaluate."""
    parts = [part for claim in claims for part in claim.parts]
    terms: list[tuple[str, Any]] = [term for part in parts for term in part.terms]
    errors = (abs(value) for name, value in terms if name == "n_errors")
    if len(parts) > MAX_CLAIMS + 2 * MAX_PARTS or sum(map(math.sqrt, errors)) > MAX_ROOT_ERRORS:
        raise ValueError("it counts too many classes or errors to be verified quickly")
    if sum(part.name in _INTEGRALS for part in parts) > 2 * MAX_PARTS:
        raise ValueError("it holds too many integrals to be verified quickly")
    if sum(part.name == "dirichlet_tail" for part in parts) > MAX_TAILS:
        raise ValueError("it holds too many histograms of losses to be verified quickly")


def read_list(parent: dict[str, Any], name: str, longest: int) -> list[Any]:
    items = typed(parent[name], list, name)
    if len(items) > longest:
        raise ValueError(f'"{name}" has more than {longest:,} entries')
    return items


def read_object(parent: dict[str, Any], name: str, longest: int = MAX_TERMS) -> dict[str, Any]:
    entries = typed(parent[name], dict, name)
    if len(entries) > longest:
        raise ValueError(f'"{name}" has more than {longest:,} entries')
    return entries


def read_count(value: Any, name: str, least: int = 0, most: int = MAX_ROWS) -> int:
    if not least <= typed(value, int, name) <= most:
        raise ValueError(f'"{name}" must be from {least} to {most:,}')
    return int(value)


def read_optional(parent: dict[str, Any], name: str) -> float | None:
    return None if parent[name] is None else read_number(parent[name], name)


def _inequality(part: dict[str, Any]) -> Inequality:
    name = typed(part["inequality"], str, "inequality")
    if name not in INEQUALITIES:
        raise ValueError(
            f"it uses the unknown inequality {name[:40]!r}, perhaps from a newer skpacbayes"
        )
    stored = read_object(part, "terms")
    terms = {term: _term(stored, term) for term in stored}
    if {"levels", "counts"} <= terms.keys() and len(terms["levels"]) != len(terms["counts"]):
        raise ValueError('"levels" and "counts" must have the same length')
    charges = read_object(part, "charges").items()
    return Inequality(
        name=name,
        n_samples=read_count(part["n_samples"], "n_samples", 1),
        terms=tuple(terms.items()),
        kl=_nats(part["kl"], "kl"),
        charges=tuple((reason, _nats(nats, "charges")) for reason, nats in charges),
        weight=read_number(part["weight"], "weight"),
    )


def _term(terms: dict[str, Any], name: str) -> Any:
    if name == "n_levels":
        return read_count(terms[name], name, 1, MAX_LEVELS)
    if name in ("levels", "counts"):
        return tuple(read_count(item, name) for item in read_list(terms, name, MAX_LEVELS + 1))
    number = read_number(terms[name], "terms")
    # The inequalities tell counts from other numbers.
    return terms[name] if type(terms[name]) is int else number


def _nats(value: Any, name: str) -> float:
    # With no negative one, a sum of these is never inf − inf.
    return check_number(name, read_number(value, name), 0, closed="both")
