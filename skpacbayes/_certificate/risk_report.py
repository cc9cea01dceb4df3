"""What a `Certificate` says to a reader, apart from how it is laid out."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from .._core.claims import Claim
from .._printing import complement, confidence, exact, label_text, rounded, rounded_up
from . import report
from .fields import RISKS, RiskFields
from .figures import BAD_TERMS, Line, limits, loss_cap_text, readings, risk_lines
from .report import Report, Section

_GIBBS = (
    "The fit also learns a posterior: a Gaussian spread of weights. The Gibbs risk is the mean "
    "risk of a model drawn from it. No such draw predicts, so this bound is only for comparison."
)


def describe(terms: RiskFields) -> Report:
    (verdict, warns), (whole, *classes) = _verdict(terms), risk_lines(terms)
    estimate, rows = _estimate(terms), report.describe_rows(terms, terms.n_samples)
    header, clean = ("term", "value"), readings(terms._claim)[1:]
    copies = report.describe_copies(clean[0].n_samples if clean else None)
    # Bad news comes straight after the claim.
    opening = (*((verdict, estimate) if warns else (estimate, verdict)), rows, *copies)
    transfer, costs = _transfer(terms), report.explain_costs(terms.charges)
    return Report(
        statement=_statement(terms),
        opening=(verdict,) if transfer else opening,
        sections=(
            *filter(None, [transfer]),
            report.model_section(terms),
            replace(report.bounds_table("Bound", [whole], terms._units), repeats_opening=True),
            _classes(terms, classes),
            report.assumptions_section(terms),
        ),
        audit=(
            Section("Terms", tuple(_terms(terms)), header, lead=costs),
            _charges(terms),
            *(Section("Terms without copies", tuple(_clean(c)), header) for c in clean),
            Section("Gibbs risk", tuple(_gibbs(terms)), header, lead=(_GIBBS,)),
        ),
        warns=warns,
    )


def headline(terms: RiskFields) -> str:
    return (
        f"{terms.risk} <= {rounded_up(terms.bound)}{limits(terms)} "
        f"with {confidence(terms.delta)} confidence{', vacuous' if terms.is_vacuous else ''}"
    )


def _inputs(claim: Claim) -> Iterator[tuple[str, str]]:
    """Yield the name and the printed value of each of the inequalities' own terms."""
    for number, part in enumerate(claim.parts, 1):
        suffix = f", part {number}" if len(claim.parts) > 1 else ""
        for name, value in part.terms:
            is_list = isinstance(value, tuple)
            text = f"a list of {len(value):,}, in the JSON" if is_list else rounded(value)
            yield f"{part.name}: {name}{suffix}", text


def _statement(terms: RiskFields) -> str:
    scope = limits(terms)
    if RISKS[terms.risk].is_capped and terms.loss_cap is not None:
        scope = f", where each error counts for no more than {loss_cap_text(terms)}"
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
        weak = "The bound is no better than that: it does not show that the model beats a constant."
        return f"{guess} {weak}", True
    return f"{guess} The bound is below that.", False


def _terms(terms: RiskFields) -> Iterator[tuple[str, str]]:
    yield "bound", rounded_up(terms.bound) + limits(terms)
    yield from _each_reading(terms, terms._claim)
    yield "method", terms.method
    yield f"certified {terms._units}", str(terms.n_samples)
    yield "empirical risk", rounded(terms.empirical_risk)
    yield "KL divergence (nats)", rounded(terms.kl)
    yield "delta", exact(terms.delta)
    yield from _inputs(terms._claim)


def _each_reading(terms: RiskFields, claim: Claim) -> Iterator[tuple[str, str]]:
    """Yield the two bounds of which a claim gives the worse, if it has two."""
    if claim.clean is not None:
        names = "on all the certified rows", "on the clean rows"
        for name, reading in zip(names, readings(claim), strict=True):
            with suppress(*BAD_TERMS):  # a damaged certificate is shown too, under a warning
                yield name, rounded_up(reading.evaluate(terms.delta)) + limits(terms)


def _clean(claim: Claim) -> Iterator[tuple[str, str]]:
    yield "clean rows", str(claim.n_samples)
    yield "KL divergence (nats)", rounded(claim.kl)
    yield from ((f"{reason} (nats)", rounded(nats)) for reason, nats in claim.charges.items())
    yield from _inputs(claim)


def _charges(terms: RiskFields) -> Section:
    rows = tuple((reason, rounded(nats)) for reason, nats in terms.charges.items())
    if not rows:
        return Section("Charges", (("No other choice is paid for.",),))
    return Section("Charges", rows, ("choice paid for", "nats"))


def _classes(terms: RiskFields, lines: list[Line]) -> Section:
    figures = ((line.label, line.n_samples, line.figure.bound) for line in lines)
    rows = tuple((label_text(c), str(n), rounded_up(top), complement(top)) for c, n, top in figures)
    header = "class", f"certified {terms._units}", "error rate at most", "recall at least"
    level = confidence(terms.delta)
    lead = f"These hold together with {level} confidence, separately from the bound."
    if terms._grouped:
        lead += " Each group that has the class counts equally."
    return Section("Class bounds", rows, header, lead=(lead,), lines=tuple(lines))


def _gibbs(terms: RiskFields) -> Iterator[tuple[str, str]]:
    if terms._gibbs_claim == terms._claim:
        return
    bound = rounded_up(terms.gibbs_bound) + limits(terms)
    yield "separate bound for a draw from the posterior", bound
    yield from _each_reading(terms, terms._gibbs_claim)
    yield "empirical Gibbs risk", rounded(terms.empirical_gibbs_risk)
    yield "KL divergence (nats)", rounded(terms.gibbs_kl)


def _transfer(terms: RiskFields) -> Section | None:
    if len(claims := terms._claim.by_table()) < 2:
        return None
    is_squared, rows = RISKS[terms.risk].power == 2, []
    names = "the certified model's risk", "the mean difference between the two models"
    for name, claim, kind in zip(names, claims, ("", "un"), strict=True):
        bound = claim.evaluate(terms.delta) / (claim.parts[0].weight if is_squared else 1)
        rows.append((name, rounded_up(bound), f"{claim.n_samples:,} {kind}labelled {terms._units}"))
    total = "the square of the sum of their roots" if is_squared else "their sum"
    lead = (
        f"This model was not tested against labels. Its bound has two terms, and is {total}. One "
        "is the bound of a model that was tested, and the other is on how much the two differ."
    )
    return Section("The two terms", tuple(rows), ("term", "at most", "from"), lead=(lead,))
