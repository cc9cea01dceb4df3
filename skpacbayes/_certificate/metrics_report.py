"""What a `MetricsCertificate` says to a reader, apart from how it is laid out."""

from collections.abc import Callable, Iterator
from functools import partial

from .._metrics.figures import Figure
from .._metrics.formulas import F1, GAIN, GAP, ONE_MINUS, RATIO
from .._metrics.metric import Metric
from .._metrics.table import METRICS
from .._printing import cap_text, confidence, exact, label_text, rounded, rounded_up
from .fields import MetricFields
from .origin import assumptions_section, describe_rows, explain_costs, model_section
from .report import Line, Report, Section
from .verdicts import verdict_lines, verdict_section, verdict_sentence, verdict_words

_MOST_IN_A_SENTENCE = 4
_TABLES = _OVERALL, _GAINS, _GAPS, _BY_SUBGROUP = (
    "Bounds",
    "Gains over the rival",
    "Gaps between subgroups",
    "Bounds by subgroup",
)
_COUNTS = {
    "roc_auc": "For ROC AUC, it counts the rarer class.",
    "roc_auc_gain": "For a gain in ROC AUC, it counts small sets of rows, each with both classes.",
    "f1_macro": "For macro F1, it is the fewest for any class.",
    "average_precision": "For average precision, it counts the rows of the class.",
}


def describe(terms: MetricFields) -> Report:
    figures = terms._each_named()
    overall = [figure for figure in figures if figure.subgroup is None]
    warns = all(figure.says_nothing(terms._claims) for figure in overall)
    reasons = {reason for claim in terms._claims for reason in claim.charges}
    return Report(
        statement=_statement(terms, overall)
        + (" That is vacuous: any model does as well." if warns else "")
        + verdict_sentence(terms, title),
        opening=(*_cautions(figures), describe_rows(terms, terms.n_samples), *terms._remarks),
        verdict=verdict_lines(terms, title),
        sections=(
            verdict_section(terms, title, _claim),
            model_section(terms),
            *_tables(terms),
            Section("How to read them", tuple((text,) for text in _legend(terms, overall))),
            assumptions_section(terms),
        ),
        audit=(
            Section(
                f"Inequalities, at delta = {exact(terms.delta)}",
                tuple(_inequalities(terms)),
                ("mean of", "inequality", terms._units, "KL (nats)", "charges (nats)"),
                lead=explain_costs(reasons),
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
    text = figure.base
    if text in METRICS:
        text = METRICS[text].words or text.replace("_", " ")
    if figure.max_weight is not None:
        text = f"weighted {text}"
    if figure.comparison:
        text += f" {figure.comparison}"
    if figure.label is not None:
        text += f" for class {label_text(figure.label)}"
    if figure.cap is not None:
        things = "losses" if figure.base == "log_loss" else "errors"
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


def _cautions(figures: list[Figure]) -> Iterator[str]:
    """Yield what a reader might take to be shown, and is not."""
    overall = [each for each in figures if each.subgroup is None]
    if unshown := [title(e) for e in overall if e.comparison == GAIN and e.bound <= 0]:
        yield f"These do not show that the model is better than its rival: {', '.join(unshown)}."
    if weak := [title(each) for each in overall if not _beats_guessing(each)]:
        yield f"These bounds do not show that the model beats guessing: {', '.join(weak)}."


def _tables(terms: MetricFields) -> Iterator[Section]:
    header = ("metric", "bound", "estimate", "guessing", terms._units)
    tables: dict[str, list[tuple[tuple[str, ...], Line]]] = {name: [] for name in _TABLES}
    for stored, figure in zip(terms._each(), terms._each_named(), strict=True):
        row = _row(terms, figure)
        if figure.subgroup is None:
            name = _GAINS if figure.comparison == GAIN else _GAPS if figure.between else _OVERALL
        else:
            name, row = _BY_SUBGROUP, (label_text(figure.subgroup), *row)
        tables[name].append((row, _line(terms, stored)))
    for name, entries in tables.items():
        rows, lines = tuple(row for row, _ in entries), tuple(line for _, line in entries)
        section = partial(Section, name, lines=lines, lead=tuple(_leads(terms, name)))
        if name == _BY_SUBGROUP:
            yield section(rows, ("subgroup", *header), heading_column=1)
        elif name == _OVERALL:
            yield section(rows, header)
        else:  # guessing has no meaning for a comparison
            first, *rest = ((*row[:3], row[4]) for row in (header, *rows))
            yield section(tuple(rest), first)


def _line(terms: MetricFields, figure: Figure) -> Line:
    return Line(
        metric=figure.metric,
        label=figure.label,
        subgroup=figure.subgroup,
        direction=figure.direction,
        bound=figure.bound,
        estimate=figure.estimate,
        guessing=figure.guess,
        n_samples=_count(terms, figure),
        cap=figure.cap,
        says_nothing=figure.says_nothing(terms._claims),
        worst=figure.worst(terms._claims),
        required=terms._level(figure),
    )


def _row(terms: MetricFields, figure: Figure) -> tuple[str, ...]:
    estimate, guess = (
        "none" if value is None else rounded(float(value))
        for value in (figure.estimate, figure.guess)
    )
    bound = _claim(figure) + (" (says nothing)" if figure.says_nothing(terms._claims) else "")
    return title(figure), bound, estimate, guess, f"{_count(terms, figure):,}"


def _count(terms: MetricFields, figure: Figure) -> int:
    """Return the number of units behind a bound."""
    counts = [claim.n_samples for claim in terms._claims_of(figure)]
    if figure.base == "f1_macro" and figure.comparison != GAIN:
        return min(counts)
    if figure.between:
        size = len(counts) // len(figure.between)
        return min(sum(counts[i : i + size // 2]) for i in range(0, len(counts), size))
    total = sum(counts) if figure.formula in (ONE_MINUS, F1, GAIN) else counts[0]
    return min(total, terms.n_samples)


def _legend(terms: MetricFields, overall: list[Figure]) -> Iterator[str]:
    names = {figure.metric for figure in overall}
    text = f"Each estimate is the metric on the certified {terms._units}."
    if terms._n_rows and terms._n_fitted_rows == terms._n_rows:
        text += " The model was fitted on them too, so that figure may flatter it."
    elif terms._n_fitted_rows is not None:
        text += " They helped to choose the model, so that figure may flatter it a little."
    yield text
    if not all(figure.comparison for figure in overall):
        yield "Guessing is the best constant prediction on the same rows." + (
            " For a rate such as precision or recall, it is the model's own predictions, shuffled."
            if any(METRICS[name].guess_is_shuffled for name in names & METRICS.keys())
            else ""
        )
    notes = [note for name, note in _COUNTS.items() if name in names]
    if any(figure.between for figure in overall):
        notes.append("For a gap or a ratio, it is the fewest in any subgroup.")
    yield " ".join([f'The column "{terms._units}" counts those behind each bound.', *notes])
    balanced = (figure for figure in terms._each() if figure.metric == "balanced_accuracy")
    if any(not claim.n_samples for figure in balanced for claim in terms._claims_of(figure)):
        yield (
            "Where a class has no certified row, the bound on balanced accuracy takes its recall "
            "to be 0. The estimate and guessing leave that class out."
        )
    if overall and overall[0].max_weight is not None:
        yield "Each row counts in proportion to its weight" + (
            ", divided by the number of rows in its group." if terms._grouped else "."
        )
    elif terms._grouped:
        pooled = _named(overall, lambda metric: metric.is_pooled or metric.of_pairs)
        yield "A metric is taken within each group, and averaged over the groups that have it." + (
            f" These pool all the rows, each weighted by one over the size of its group: {pooled}."
            if pooled
            else ""
        )
    steps = ["one row of each group"] if terms._grouped else []
    if overall and overall[0].max_weight is not None:
        steps.append("each row kept with the chance weight / max_weight")
    if steps and (drawn := _named(overall, lambda metric: metric.of_pairs)):
        yield f"These bounds rest on a random draw, with {', and '.join(steps)}: {drawn}."
    if terms.loss_cap is not None:
        is_one = all(figure.cap in (None, terms.loss_cap) for figure in overall)
        cap = cap_text(terms.loss_cap) if is_one else "the cap that its metric names"
        yield (
            f"Each error counts for no more than {cap}, before any squaring. "
            "The bounds say nothing of how far a larger error goes."
        )


def _named(figures: list[Figure], is_chosen: Callable[[Metric], bool]) -> str:
    metrics = (METRICS[name] for name in dict.fromkeys(f.base for f in figures) if name in METRICS)
    return ", ".join(m.words or m.name.replace("_", " ") for m in metrics if is_chosen(m))


def _leads(terms: MetricFields, name: str) -> Iterator[str]:
    """Yield what explains one of the tables."""
    figures = terms._each_named()
    kinds = {figure.comparison for figure in figures}
    across = [figure for figure in figures if figure.between]
    if name == _GAINS:
        yield (
            "A gain is how much higher a score is than the rival's, or how much lower a loss is. "
            "A floor above 0 shows that the model is the better one on that metric."
        )
        if terms._threshold:
            yield (
                "Each model uses its own threshold. Moving one trades recall against precision, so "
                "a gain in either alone may come from that. ROC AUC depends on no threshold."
            )
    elif name == _GAPS and across:
        if GAP in kinds:
            yield "A gap is a metric's largest value in any subgroup, less its smallest."
        if RATIO in kinds:
            yield "A ratio is a metric's smallest value in any subgroup, over its largest."
        yield f"The subgroups are {', '.join(map(label_text, across[0].between))}."
        if any(not claim.n_samples for figure in across for claim in terms._claims_of(figure)):
            yield (
                "Where a subgroup has no certified row that counts, a gap or a ratio allows it any "
                "value. The estimate leaves it out."
            )
    elif name == _BY_SUBGROUP:
        within = [figure for figure in figures if figure.subgroup is not None]
        if n_weak := sum(not _beats_guessing(figure) for figure in within):
            yield f"Bounds here that are no better than guessing: {n_weak:,} of {len(within):,}."


def _beats_guessing(figure: Figure) -> bool:
    if figure.guess is None:
        return True
    return figure.bound > figure.guess if figure.is_floor else figure.bound < figure.guess


def _inequalities(terms: MetricFields) -> Iterator[tuple[str, ...]]:
    readable = dict(terms._subgroup_names)
    for name, claim in zip(terms._claim_names, terms._claims, strict=True):
        if stored := next((text for text in readable if name.endswith(text)), None):
            name = name.removesuffix(stored) + readable[stored]
        for part in claim.parts:
            charges = ", ".join(f"{reason} {rounded(nats)}" for reason, nats in part.charges)
            yield name, part.name, f"{part.n_samples:,}", rounded(part.kl), charges or "none"
