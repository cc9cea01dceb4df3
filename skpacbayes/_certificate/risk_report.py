"""What a `Certificate` says to a reader, apart from how it is laid out."""

from collections.abc import Iterator
from typing import Any

from .._core.claims import Claim
from .._printing import (
    cap_text,
    complement,
    confidence,
    exact,
    label_text,
    prints_as_ceiling,
    rounded,
    rounded_up,
)
from .fields import RiskFields
from .origin import assumptions_section, describe_rows, explain_costs, model_section
from .report import Line, Report, Section

_GIBBS = (
    "The fit also learns a posterior: a Gaussian spread of weights. The Gibbs risk is the mean "
    "risk of a model drawn from it. No such draw predicts, so this bound is only for comparison."
)


def describe(terms: RiskFields) -> Report:
    verdict, warns = _verdict(terms)
    estimate, rows = _estimate(terms), describe_rows(terms, terms.n_samples)
    header = ("term", "value")
    return Report(
        statement=_statement(terms),
        # Bad news comes straight after the claim.
        opening=(verdict, estimate, rows) if warns else (estimate, verdict, rows),
        sections=(
            model_section(terms),
            _bound(terms),
            _classes(terms),
            assumptions_section(terms),
        ),
        audit=(
            Section("Terms", tuple(_terms(terms)), header, lead=explain_costs(terms.charges)),
            _charges(terms),
            Section("Gibbs risk", tuple(_gibbs(terms)), header, lead=(_GIBBS,)),
        ),
        warns=warns,
    )


def headline(terms: RiskFields) -> str:
    """Return the certificate in a few words."""
    return (
        f"{terms.risk} <= {rounded_up(terms.bound)}{limits(terms)} "
        f"with {confidence(terms.delta)} confidence{', vacuous' if terms.is_vacuous else ''}"
    )


def limits(terms: RiskFields) -> str:
    """Return the cap and the range, without which a regressor's bound cannot be read."""
    parts = []
    if terms.loss_cap is not None:
        parts.append(f"loss cap {cap_text(terms.loss_cap)}{_before_squaring(terms)}")
    if terms.target_range is not None:
        low, high = terms.target_range
        parts.append(f"targets in [{exact(low)}, {exact(high)}]")
    return f" ({', '.join(parts)})" if parts else ""


def claim_inputs(claim: Claim) -> Iterator[tuple[str, str]]:
    """Yield the name and the printed value of each of the inequalities' own terms."""
    for number, part in enumerate(claim.parts, 1):
        suffix = f", part {number}" if len(claim.parts) > 1 else ""
        for name, value in part.terms:
            yield f"{part.name}: {name}{suffix}", _input(value)


def _input(value: Any) -> str:
    return f"a list of {len(value):,}, in the JSON" if isinstance(value, tuple) else rounded(value)


def _before_squaring(terms: RiskFields) -> str:
    return " before squaring" if "squared" in terms.risk else ""


def _statement(terms: RiskFields) -> str:
    scope = limits(terms)
    if "capped" in terms.risk and terms.loss_cap is not None:
        cap = cap_text(terms.loss_cap) + _before_squaring(terms)
        scope = f", where each error counts for no more than {cap}"
    return (
        f"With {confidence(terms.delta)} confidence, the {terms.risk} of this {terms.model} on "
        f"new {terms._units} is at most {rounded_up(terms.bound)}{scope}."
    )


def _estimate(terms: RiskFields) -> str:
    if terms.estimated_risk is not None:
        text = f"The estimate, by cross-validation, is {rounded(terms.estimated_risk)}."
        if terms.estimated_risk > terms.bound:
            text += " It is a mean over several fits, and the bound is about the one that did best."
        return text
    text = f"The estimate, from the certified {terms._units}, is {rounded(terms.empirical_risk)}."
    if terms._n_rows and terms._n_fitted_rows == terms._n_rows:
        text += " The model was fitted on them too, so that figure may flatter it."
    return text


def _verdict(terms: RiskFields) -> tuple[str, bool]:
    guess = f"Guessing the best constant every time would score {rounded(terms.constant_risk)}."
    if terms.is_vacuous:
        return f"The bound is vacuous: it holds for any model, and says nothing. {guess}", True
    if terms.bound >= terms.constant_risk:
        return (
            f"{guess} The bound is no better than that: it does not show that the model beats a "
            "constant."
        ), True
    return f"{guess} The bound is below that.", False


def _terms(terms: RiskFields) -> Iterator[tuple[str, str]]:
    yield "bound", rounded_up(terms.bound) + limits(terms)
    yield "method", terms.method
    yield f"certified {terms._units}", str(terms.n_samples)
    yield "empirical risk", rounded(terms.empirical_risk)
    yield "KL divergence (nats)", rounded(terms.kl)
    yield "delta", exact(terms.delta)
    yield from claim_inputs(terms._claim)


def _charges(terms: RiskFields) -> Section:
    rows = tuple((reason, rounded(nats)) for reason, nats in terms.charges.items())
    if not rows:
        return Section("Charges", (("No other choice is paid for.",),))
    return Section("Charges", rows, ("choice paid for", "nats"))


def _bound(terms: RiskFields) -> Section:
    estimate = terms.empirical_risk if terms.estimated_risk is None else terms.estimated_risk
    line = Line(
        metric=terms.risk.replace(" ", "_"),
        direction="at most",
        bound=terms.bound,
        estimate=estimate,
        guessing=terms.constant_risk,
        n_samples=terms.n_samples,
        cap=terms.loss_cap,
        says_nothing=terms.is_vacuous,
        worst=terms._claim.ceiling,
    )
    bound = f"at most {rounded_up(terms.bound)}" + (" (says nothing)" if terms.is_vacuous else "")
    figures = bound, rounded(estimate), rounded(terms.constant_risk), f"{terms.n_samples:,}"
    header = ("risk", "bound", "estimate", "guessing", terms._units)
    row = terms.risk + limits(terms), *figures
    return Section("Bound", (row,), header, lines=(line,), repeats_opening=True)


def _classes(terms: RiskFields) -> Section:
    lines = tuple(
        Line(
            metric="error_rate",
            label=label,
            direction="at most",
            bound=bound,
            n_samples=claim.n_samples,
            says_nothing=prints_as_ceiling(bound, 1.0),
            worst=1.0,
        )
        for label, claim, bound in zip(
            terms._labels, terms._class_claims, terms._class_bounds, strict=True
        )
    )
    return Section(
        "Class bounds",
        tuple(
            (label_text(e.label), str(e.n_samples), rounded_up(e.bound), complement(e.bound))
            for e in lines
        ),
        ("class", f"certified {terms._units}", "error rate at most", "recall at least"),
        lines=lines,
        lead=(
            f"These hold together with {confidence(terms.delta)} confidence, separately from the "
            "bound." + (" Each group that has the class counts equally." if terms._grouped else ""),
        ),
    )


def _gibbs(terms: RiskFields) -> Iterator[tuple[str, str]]:
    if terms._gibbs_claim == terms._claim:
        return
    bound = rounded_up(terms.gibbs_bound) + limits(terms)
    yield "separate bound for a draw from the posterior", bound
    yield "empirical Gibbs risk", rounded(terms.empirical_gibbs_risk)
    yield "KL divergence (nats)", rounded(terms.gibbs_kl)
