"""The entries of a `Certificate`'s JSON document.

Stored digests must stay right, so what is written for a released format may never change.
"""

from typing import Any, get_args

from .._checks import check_number
from .._storage.strict_json import read_number, typed, write_number
from .labels import read_label, write_label
from .reading import MAX_CLAIMS, check_effort, read_claim, read_list, read_optional
from .terms import Risk, Terms
from .writing import write_claim, write_numbers, write_optional

_FIGURES = (
    "bound",
    "delta",
    "empirical_risk",
    "constant_risk",
    "gibbs_bound",
    "empirical_gibbs_risk",
)


def write_terms(terms: Terms) -> dict[str, Any]:
    limits = terms.target_range
    classes = zip(terms._labels, terms._class_bounds, terms._class_claims, strict=True)
    entries = {
        "risk": terms.risk,
        "loss_cap": write_optional(terms.loss_cap),
        "target_range": None if limits is None else [write_number(end) for end in limits],
        **{name: write_number(getattr(terms, name)) for name in _FIGURES},
        "estimated_risk": write_optional(terms.estimated_risk),
        "is_vacuous": terms.is_vacuous,
        "n_samples": terms.n_samples,
        "kl": write_number(terms.kl),
        "gibbs_kl": write_number(terms.gibbs_kl),
        "charges": write_numbers(terms.charges.items()),
        "method": terms.method,
        "assumptions": list(terms.assumptions),
        "claim": write_claim(terms._claim),
        "gibbs_claim": write_claim(terms._gibbs_claim),
        "classes": [
            {**write_label(label), "bound": write_number(bound), "claim": write_claim(claim)}
            for label, bound, claim in classes
        ],
    }
    if terms._format_version == 1:
        # Format 1 compares the bound with its ceiling exactly, and has no estimate.
        entries["is_vacuous"] = bool(terms.bound >= terms._claim.ceiling)
        if terms.estimated_risk is None:
            del entries["estimated_risk"]
    return entries


def read_terms(document: dict[str, Any], version: int) -> dict[str, Any]:
    """Return the fields that `Terms` adds, or raise a ValueError that says what is wrong."""
    figures = {name: read_number(document[name], name) for name in _FIGURES}
    check_number("delta", figures["delta"], 0, 1)
    if document["risk"] not in get_args(Risk):
        raise ValueError(f'"risk" must be one of {get_args(Risk)}')
    classes = [typed(each, dict, "classes") for each in read_list(document, "classes", MAX_CLAIMS)]
    claims = [read_claim(document, "claim"), read_claim(document, "gibbs_claim")]
    claims += [read_claim(entry, "claim") for entry in classes]
    check_effort(claims)
    assumptions = typed(document["assumptions"], list, "assumptions")
    return {
        **figures,
        "estimated_risk": None if version == 1 else read_optional(document, "estimated_risk"),
        "risk": document["risk"],
        "loss_cap": read_optional(document, "loss_cap"),
        "target_range": read_range(document),
        "method": typed(document["method"], str, "method"),
        "assumptions": tuple(typed(text, str, "assumptions") for text in assumptions),
        "_claim": claims[0],
        "_gibbs_claim": claims[1],
        "_class_claims": tuple(claims[2:]),
        "_labels": tuple(map(read_label, classes)),
        "_class_bounds": tuple(_rate(entry["bound"]) for entry in classes),
    }


def read_range(document: dict[str, Any]) -> tuple[float, ...] | None:
    if document["target_range"] is None:
        return None
    ends = read_list(document, "target_range", 2)
    if len(ends) < 2:
        raise ValueError('"target_range" must have two ends')
    return tuple(read_number(end, "target_range") for end in ends)


def _rate(value: Any) -> float:
    return check_number("a class's bound", read_number(value, "bound"), 0, 1, closed="both")
