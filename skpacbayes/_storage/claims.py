"""Claims as JSON, and as plain data for pickles."""

import math
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from .._core.claims import INEQUALITIES, Claim, Inequality
from .codecs import NUMBER, Codec, Entry, count, listed, named, one_of, record, within
from .pickling import as_dict
from .strict_json import read_number, write_number

# These keep a forged file from making verify() slow. A binomial tail sums about 12√errors terms,
# and a Dirichlet tail takes a few milliseconds.
MAX_PARTS = 8
MAX_TERMS = 100
MAX_CLAIMS = 5_000
MAX_ROOT_ERRORS = 200_000
MAX_LEVELS = 16_384
MAX_TAILS = 2_000
_INTEGRALS = ("closed_form", "linear_sbc", "linear_softened_clip", "linear_softened_sqrt")
# About how many Dirichlet tails take as long as each of these.
_TAILS = {"dirichlet_tail": 1, "centred_tail": 1, "weighted_tail": 8, "precision_steps": 8}
_COUNTS = listed(count(), MAX_LEVELS + 1)


def _write_term(value: Any) -> Any:
    if isinstance(value, tuple):
        return [item if type(item) is int else _write_term(item) for item in value]
    return int(value) if isinstance(value, Integral) else write_number(value)


def _read_term(value: Any, name: str) -> Any:
    if name == "n_levels":
        return count(1, MAX_LEVELS).read(value, name)
    if name.endswith(("levels", "counts")):
        return _COUNTS.read(value, name)
    number = read_number(value, "terms")
    is_count = type(value) is int or (name in ("n_errors", "dimension") and number.is_integer())
    return int(value) if is_count else number  # the inequalities tell counts from the rest


def _inequality(**fields: Any) -> Inequality:
    terms = dict(fields["terms"])
    for name in (name for name in terms if name.endswith("counts")):
        levels = name.removesuffix("counts") + "levels"
        if isinstance(terms.get(levels), tuple) and len(terms[levels]) != len(terms[name]):
            raise ValueError(f'"{levels[:40]}" and "{name[:40]}" must have the same length')
    return Inequality(**fields)


NATS = within(0)  # with no negative one, a sum of these is never inf − inf
_INEQUALITY = record(
    _inequality,
    Entry("inequality", one_of(INEQUALITIES), "name"),
    Entry("weight", NUMBER),
    Entry("n_samples", count(1)),
    Entry("kl", NATS),
    Entry("charges", named(NATS, MAX_TERMS)),
    Entry("terms", named(Codec(_write_term, _read_term), MAX_TERMS)),
)
_PARTS = listed(_INEQUALITY, MAX_PARTS)
CLAIM = record(
    Claim,
    Entry("ceiling", NUMBER),
    Entry("parts", _PARTS),
    Entry("parts_without_copies", _PARTS, "clean", unless=None),
)


def check_effort(claims: Iterable[Claim]) -> None:
    """Refuse claims that would take more than some seconds to evaluate."""
    claims = list(claims)
    _check_parts([part for claim in claims for part in claim.parts])
    _check_parts([part for claim in claims for part in claim.clean or ()])


def _check_parts(parts: list[Inequality]) -> None:
    terms: list[tuple[str, Any]] = [term for part in parts for term in part.terms]
    errors = [abs(value) for name, value in terms if name == "n_errors"]
    errors += [sum(value) for name, value in terms if name == "alarm_counts"]
    errors += [144 * part.n_samples for part in parts if part.name == "order_statistic"]  # 12 tails
    if len(parts) > MAX_CLAIMS + 2 * MAX_PARTS or sum(map(math.sqrt, errors)) > MAX_ROOT_ERRORS:
        raise ValueError("it counts too many classes or errors to be verified quickly")
    if sum(part.name in _INTEGRALS for part in parts) > 2 * MAX_PARTS:
        raise ValueError("it holds too many integrals to be verified quickly")
    if sum(_TAILS.get(part.name, 0) for part in parts) > MAX_TAILS:
        raise ValueError("it holds too many histograms of losses to be verified quickly")


def to_plain(value: Any) -> Any:
    """Replace each claim, at any depth of tuples, by a dict. No field holds a dict otherwise."""
    if isinstance(value, Claim):
        parts, clean = [*map(as_dict, value.parts)], value.clean and [*map(as_dict, value.clean)]
        return {"ceiling": value.ceiling, "parts": parts, "clean": clean}
    return tuple(map(to_plain, value)) if type(value) is tuple else value


def from_plain(value: Any) -> Any:
    if isinstance(value, dict):
        clean = value.get("clean")
        return Claim(
            tuple(Inequality(**part) for part in value["parts"]),
            value["ceiling"],
            clean and tuple(Inequality(**part) for part in clean),
        )
    return tuple(map(from_plain, value)) if type(value) is tuple else value
