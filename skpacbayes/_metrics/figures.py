"""The data of a `MetricsCertificate`, and its entries in JSON.

Stored digests must stay right, so what is written for a released format may never change.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from .._certificate.labels import read_label, write_label
from .._certificate.provenance import Provenance
from .._certificate.reading import (
    MAX_CLAIMS,
    check_effort,
    read_claim,
    read_count,
    read_list,
    read_optional,
)
from .._certificate.terms_json import read_range
from .._certificate.writing import write_claim, write_optional
from .._checks import check_number
from .._core.claims import Claim
from .._storage.strict_json import read_number, typed, write_number
from .formulas import FLOORS, FORMULAS, combine


class Figure(NamedTuple):
    """One bound. A certificate keeps it as a plain tuple, which any release can unpickle."""

    metric: str
    label: Any  # the class that it is about, or None
    subgroup: Any  # None for all the rows
    bound: float
    estimate: float | None
    guess: float | None  # what guessing would score
    cap: float | None
    formula: str
    claims: tuple[int, ...]  # the formula's arguments, as positions in the certificate's claims

    @property
    def is_floor(self) -> bool:
        return self.formula in FLOORS


@dataclass(frozen=True, kw_only=True, repr=False)
class MetricTerms(Provenance):
    """The docstring of `MetricsCertificate` describes the public fields."""

    delta: float
    loss_cap: float | None = None
    target_range: tuple[float, float] | None = None
    n_samples: int
    assumptions: tuple[str, ...] = ()
    _remarks: tuple[str, ...] = ()  # what a reader must know of the model, such as its threshold
    _figures: tuple[tuple[Any, ...], ...]
    _claims: tuple[Claim, ...]
    _claim_names: tuple[str, ...]

    def _each(self) -> list[Figure]:
        return [Figure(*figure) for figure in self._figures]

    def _claims_of(self, figure: Figure) -> list[Claim]:
        return [self._claims[position] for position in figure.claims]

    def _is_trivial(self, figure: Figure) -> bool:
        claims = self._claims_of(figure)
        return figure.bound == combine(figure.formula, claims, [each.ceiling for each in claims])


def write_terms(terms: MetricTerms) -> dict[str, Any]:
    limits = terms.target_range
    return {
        "delta": write_number(terms.delta),
        "loss_cap": write_optional(terms.loss_cap),
        "target_range": None if limits is None else [write_number(end) for end in limits],
        "n_samples": terms.n_samples,
        "metrics": [_write_figure(figure) for figure in terms._each()],
        "remarks": list(terms._remarks),
        "assumptions": list(terms.assumptions),
        "claims": [
            {"of": name, "claim": write_claim(claim)}
            for name, claim in zip(terms._claim_names, terms._claims, strict=True)
        ],
    }


def read_terms(document: dict[str, Any]) -> dict[str, Any]:
    """Return the fields that `MetricTerms` adds, or raise a ValueError that says what is wrong."""
    entries = [typed(each, dict, "claims") for each in read_list(document, "claims", MAX_CLAIMS)]
    claims = tuple(read_claim(entry, "claim") for entry in entries)
    check_effort(claims)
    figures = [typed(each, dict, "metrics") for each in read_list(document, "metrics", MAX_CLAIMS)]
    if not figures:
        raise ValueError('"metrics" is empty')
    return {
        "delta": check_number("delta", read_number(document["delta"], "delta"), 0, 1),
        "loss_cap": read_optional(document, "loss_cap"),
        "target_range": read_range(document),
        "n_samples": read_count(document["n_samples"], "n_samples"),
        "assumptions": _texts(document, "assumptions"),
        "_remarks": _texts(document, "remarks"),
        "_figures": tuple(tuple(_read_figure(entry, claims)) for entry in figures),
        "_claims": claims,
        "_claim_names": tuple(typed(entry["of"], str, "of") for entry in entries),
    }


def _write_figure(figure: Figure) -> dict[str, Any]:
    return {
        "metric": figure.metric,
        "class": None if figure.label is None else write_label(figure.label),
        "subgroup": None if figure.subgroup is None else write_label(figure.subgroup),
        "direction": "at least" if figure.is_floor else "at most",
        "bound": write_number(figure.bound),
        "estimate": write_optional(figure.estimate),
        "guessing": write_optional(figure.guess),
        "cap": write_optional(figure.cap),
        "formula": figure.formula,
        "claims": list(figure.claims),
    }


def _read_figure(entry: dict[str, Any], claims: tuple[Claim, ...]) -> Figure:
    formula = typed(entry["formula"], str, "formula")
    if formula not in FORMULAS:
        raise ValueError(
            f"it uses the unknown formula {formula[:40]!r}, perhaps from a newer skpacbayes"
        )
    label, subgroup = (
        None if entry[name] is None else read_label(typed(entry[name], dict, name))
        for name in ("class", "subgroup")
    )
    listed = read_list(entry, "claims", MAX_CLAIMS)
    positions = tuple(read_count(each, "claims", 0, len(claims) - 1) for each in listed)
    try:
        own = [claims[position] for position in positions]
        combine(formula, own, [claim.ceiling for claim in own])
    except (TypeError, IndexError, ArithmeticError) as error:
        raise ValueError(f'"claims" do not fit the formula {formula!r}') from error
    if not positions:
        raise ValueError('a metric has no "claims"')
    return Figure(
        metric=typed(entry["metric"], str, "metric"),
        label=label,
        subgroup=subgroup,
        bound=read_number(entry["bound"], "bound"),
        estimate=read_optional(entry, "estimate"),
        guess=read_optional(entry, "guessing"),
        cap=read_optional(entry, "cap"),
        formula=formula,
        claims=positions,
    )


def _texts(document: dict[str, Any], name: str) -> tuple[str, ...]:
    return tuple(typed(text, str, name) for text in typed(document[name], list, name))
