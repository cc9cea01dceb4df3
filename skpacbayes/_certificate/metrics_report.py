"""What a `MetricsCertificate` says to a reader, apart from how it is laid out."""

from collections.abc import Iterator

from .._metrics.figures import Figure
from .._metrics.formulas import ONE_MINUS
from .._metrics.table import METRICS
from .._printing import cap_text, confidence, exact, label_text, rounded, rounded_up
from .fields import MetricFields
from .origin import describe_rows
from .verdicts import verdict_section, verdict_sentence, verdict_words
from .views import Report, Section

_MOST_IN_A_SENTENCE = 4


def describe(terms: MetricFields) -> Report:
    figures = terms._each()
    overall = [figure for figure in figures if figure.subgroup is None]
    warns = all(figure.says_nothing(terms._claims) for figure in overall)
    header = ("metric", "bound", "estimate", "guessing", terms._units)
    by_subgroup = tuple(
        (label_text(figure.subgroup), *_row(terms, figure))
        for figure in figures
        if figure.subgroup is not None
    )
    return Report(
        statement=_statement(terms, overall)
        + (" That is vacuous: any model does as well." if warns else "")
        + verdict_sentence(terms, title),
        opening=(describe_rows(terms, terms.n_samples), *terms._remarks),
        sections=(
            verdict_section(terms, title, _claim),
            Section("Bounds", tuple(_row(terms, figure) for figure in overall), header),
            Section("Bounds by subgroup", by_subgroup, ("subgroup", *header)),
            Section("How to read them", tuple((text,) for text in _legend(terms, overall))),
            Section("Assumptions", tuple((text,) for text in terms.assumptions)),
        ),
        audit=(
            Section(
                f"Inequalities, at delta = {exact(terms.delta)}",
                tuple(_inequalities(terms)),
                ("mean of", "inequality", terms._units, "KL (nats)", "charges (nats)"),
            ),
        ),
        warns=warns or terms.meets_requirements is False,
    )


def headline(terms: MetricFields) -> str:
    figures = terms._each()
    shown = [figure for figure in figures if figure.subgroup is None][:_MOST_IN_A_SENTENCE]
    claims = ", ".join(
        f"{title(figure)} {'>=' if figure.is_floor else '<='} {bound_text(figure)}"
        for figure in shown
    )
    more = f" and {len(figures) - len(shown)} more" if len(figures) > len(shown) else ""
    return f"{claims}{more} with {confidence(terms.delta)} confidence{verdict_words(terms)}"


def title(figure: Figure) -> str:
    """Return a metric in words, with its class and its cap."""
    text = figure.metric
    if text in METRICS:
        text = METRICS[text].words or text.replace("_", " ")
    if figure.label is not None:
        text += f" for class {label_text(figure.label)}"
    if figure.cap is not None:
        things = "losses" if figure.metric == "log_loss" else "errors"
        text += f" ({things} capped at {cap_text(figure.cap)})"
    return text


def bound_text(figure: Figure) -> str:
    if not figure.is_floor:
        return rounded_up(figure.bound)
    return exact(0.0 - float(rounded_up(-figure.bound)))


def _claim(figure: Figure) -> str:
    return f"{figure.direction} {bound_text(figure)}"


def _statement(terms: MetricFields, overall: list[Figure]) -> str:
    opening = f"With {confidence(terms.delta)} confidence, this {terms.model}"
    n_bounds = len(terms._figures)
    if len(overall) > _MOST_IN_A_SENTENCE:
        return f"{opening} is within all {n_bounds} bounds below at once, on new {terms._units}."
    *first, last = (f"{title(figure)} {_claim(figure)}" for figure in overall)
    listed = f"{', '.join(first)} and {last}" if first else last
    rest = ", and is within every subgroup's bound below" if n_bounds > len(overall) else ""
    return f"{opening} has {listed} on new {terms._units}{rest}."


def _row(terms: MetricFields, figure: Figure) -> tuple[str, ...]:
    estimate, guess = (
        "none" if value is None else rounded(float(value))
        for value in (figure.estimate, figure.guess)
    )
    claims = terms._claims_of(figure)
    counts = [claim.n_samples for claim in claims]
    count = sum(counts) if figure.formula == ONE_MINUS else counts[0]
    bound = _claim(figure) + (" (says nothing)" if figure.says_nothing(terms._claims) else "")
    return title(figure), bound, estimate, guess, f"{count:,}"


def _legend(terms: MetricFields, overall: list[Figure]) -> Iterator[str]:
    names = {figure.metric for figure in overall}
    text = f"Each estimate is the metric on the certified {terms._units}."
    if terms._n_rows and terms._n_fitted_rows == terms._n_rows:
        text += " The model was fitted on them too, so that figure may flatter it."
    elif terms._n_fitted_rows is not None:
        text += " They helped to choose the model, so that figure may flatter it a little."
    yield text
    yield "Guessing is the best constant prediction on the same rows." + (
        " For a rate such as precision or recall, it is the model's own predictions, shuffled."
        if any(METRICS[name].guess_is_shuffled for name in names & METRICS.keys())
        else ""
    )
    yield f"The last column counts the {terms._units} behind each bound." + (
        " For ROC AUC, it counts the rarer class." if "roc_auc" in names else ""
    )
    balanced = (figure for figure in terms._each() if figure.metric == "balanced_accuracy")
    if any(not claim.n_samples for figure in balanced for claim in terms._claims_of(figure)):
        yield (
            "Where a class has no certified row, the bound on balanced accuracy takes its recall "
            "to be 0. The estimate and guessing leave that class out."
        )
    if terms._grouped:
        yield "A metric is taken within each group, and averaged over the groups that have it."
    if terms.loss_cap is not None:
        yield (
            f"Each error counts for no more than {cap_text(terms.loss_cap)}, before any squaring. "
            "The bounds say nothing of how far a larger error goes."
        )
    weak = [title(figure) for figure in overall if not _beats_guessing(figure)]
    if weak:
        yield f"These bounds do not show that the model beats guessing: {', '.join(weak)}."


def _beats_guessing(figure: Figure) -> bool:
    if figure.guess is None:
        return True
    return figure.bound > figure.guess if figure.is_floor else figure.bound < figure.guess


def _inequalities(terms: MetricFields) -> Iterator[tuple[str, ...]]:
    for name, claim in zip(terms._claim_names, terms._claims, strict=True):
        for part in claim.parts:
            charges = ", ".join(f"{reason} {rounded(nats)}" for reason, nats in part.charges)
            yield name, part.name, f"{part.n_samples:,}", rounded(part.kl), charges or "none"
