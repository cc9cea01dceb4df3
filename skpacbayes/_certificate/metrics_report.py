"""What a `MetricsCertificate` says to a reader, apart from how it is laid out."""

from collections.abc import Callable, Iterator

from .._metrics.formulas import GAIN, GAP, ONE_MINUS, RATIO
from .._metrics.metric import Metric
from .._printing import cap_text, confidence, exact, label_text, rounded
from . import report
from .fields import MetricFields
from .figures import (
    BY_SUBGROUP,
    GAINS,
    GAPS,
    TABLES,
    Line,
    bands,
    bound_text,
    claim_text,
    entry_words,
    forecast_words,
    metric_lines,
    readings,
    title,
)
from .report import Report, Section
from .verdicts import verdict_lines, verdict_section, verdict_sentence, verdict_words

_MOST_IN_A_SENTENCE = 4


def describe(terms: MetricFields) -> Report:
    lines = metric_lines(terms)
    overall = [line for line in lines if not line.subgroup]
    warns = all(line.says_nothing for line in overall)
    vacuous = " That is vacuous: any model does as well." if warns else ""
    return Report(
        statement=_statement(terms, overall) + vacuous + verdict_sentence(terms),
        opening=(
            *_cautions(overall),
            report.describe_rows(terms, terms.n_samples),
            *report.describe_copies(terms._n_clean_rows),
            *terms._remarks,
        ),
        verdict=verdict_lines(terms),
        sections=(
            verdict_section(terms),
            report.model_section(terms),
            *_tables(terms, lines),
            _reliability(terms),
            _confusion(terms),
            Section("How to read them", tuple((text,) for text in _legend(terms, lines))),
            report.assumptions_section(terms),
        ),
        audit=(_audit(terms, lines),),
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


def _statement(terms: MetricFields, overall: list[Line]) -> str:
    opening = f"With {confidence(terms.delta)} confidence, this {terms.model}"
    n_bounds = len(terms._figures)
    if len(overall) > _MOST_IN_A_SENTENCE:
        return f"{opening} is within all {n_bounds} bounds below at once, on new {terms._units}."
    *first, last = (f"{line.title} {claim_text(line.figure)}" for line in overall)
    listed = f"{', '.join(first)} and {last}" if first else last
    rest = ", and is within every subgroup's bound below" if n_bounds > len(overall) else ""
    return f"{opening} has {listed} on new {terms._units}{rest}."


def _reliability(terms: MetricFields) -> Section:
    found, rows = bands(terms), []
    for b in found:
        means = rounded(b.probability), rounded(b.frequency)
        rows.append((f"{b.start:.1f} to {b.end:.1f}", *means, b.words, f"{b.n_samples:,}"))
    lead = (
        f"How often {forecast_words(terms)} is the true one, in each band of its probability. The "
        f"ranges hold together, with {confidence(terms.delta)} confidence of their own. Neither "
        "they nor the calibration error say anything of differences within a band."
    )
    header = "band", "mean probability", "observed", "true share", terms._units
    return Section("Reliability", tuple(rows), header, lead=(lead,), bands=tuple(found))


def _confusion(terms: MetricFields) -> Section:
    counts = terms._confusion
    names = [*map(label_text, terms._labels[: max(len(counts) - 1, 0)]), "another"]
    shown = [i for i in range(len(names)) if i < len(names) - 1 or any(row[-1] for row in counts)]
    rows = (
        (name, *(f"{n:,}" for n in row[: len(shown)]))
        for name, row in zip(names, counts, strict=False)
        if any(row)
    )
    header = "true class", *(f"predicted {names[i]}" for i in shown)
    lead = ("The certified rows, each counted once. These counts carry no guarantee.",)
    return Section("Confusion counts", tuple(rows), header, lead=lead, repeats_opening=True)


def _tables(terms: MetricFields, lines: list[Line]) -> Iterator[Section]:
    for name in TABLES:
        if own := [line for line in lines if line.table == name]:
            yield report.bounds_table(name, own, terms._units, tuple(_leads(terms, name, own)))


def _audit(terms: MetricFields, lines: list[Line]) -> Section:
    lead = report.explain_costs(reason for claim in terms._claims for reason in claim.charges)
    if joint := dict.fromkeys(line.title for line in lines if line.figure.is_joint):
        lead += (
            "Each of these combines its inequalities into one test, which pays their KL and "
            f"charges once: {', '.join(joint)}.",
        )
    heading = f"Inequalities, at delta = {exact(terms.delta)}"
    header = "mean of", "inequality", terms._units, "KL (nats)", "charges (nats)"
    return Section(heading, tuple(_inequalities(terms)), header, lead=lead)


def _cautions(overall: list[Line]) -> Iterator[str]:
    """Yield what a reader might take to be shown, and is not."""
    if unshown := [e.title for e in overall if e.table == GAINS and e.figure.bound <= 0]:
        yield f"These do not show that the model is better than its rival: {', '.join(unshown)}."
    if weak := [line.title for line in overall if not line.beats_guessing]:
        yield f"These bounds do not show that the model beats guessing: {', '.join(weak)}."


def _legend(terms: MetricFields, lines: list[Line]) -> Iterator[str]:
    plain = [line for line in lines if not line.figure.comparison]
    text = f"Each estimate is the metric on the certified {terms._units}."
    if terms._n_rows and terms._n_fitted_rows == terms._n_rows:
        text += " The model was fitted on them too, so that figure may flatter it."
    elif terms._n_fitted_rows is not None:
        text += " They helped to choose the model, so that figure may flatter it a little."
    yield text
    if plain:
        yield "Guessing is the best constant prediction on the same rows." + (
            " For a rate such as precision or recall, it is the model's own predictions, shuffled."
            if _named(plain, lambda entry: entry.guess_is_shuffled)
            else ""
        )
    notes = dict.fromkeys(filter(None, map(_what_is_counted, lines)))
    yield " ".join([f'The column "{terms._units}" counts those behind each bound.', *notes])
    averaged = [e for e in plain if e.figure.formula == ONE_MINUS and len(e.claims) > 1]
    if short := _named([line for line in averaged if _lacks_rows(line)], lambda _: True):
        yield (
            f"Where no certified row counts for a class, the bound on {short} gives that class a "
            "score of 0. The estimate and guessing leave out a class that is absent."
        )
    is_weighted = lines[0].figure.max_weight is not None
    if is_weighted:
        yield "Each row counts in proportion to its weight" + (
            ", divided by the number of rows in its group." if terms._grouped else "."
        )
    elif terms._grouped:
        pooled = _named(lines, lambda metric: metric.is_pooled or metric.of_pairs)
        yield "A metric is taken within each group, and averaged over the groups that have it." + (
            f" These pool all the rows, each weighted by one over the size of its group: {pooled}."
            if pooled
            else ""
        )
    steps = ["one row of each group"] if terms._grouped else []
    if is_weighted:
        steps.append("each row kept with the chance weight / max_weight")
    if steps and (drawn := _named(lines, lambda metric: metric.of_pairs)):
        yield f"These bounds rest on a random draw, with {', and '.join(steps)}: {drawn}."
    if terms.loss_cap is not None:
        is_one = all(line.figure.cap in (None, terms.loss_cap) for line in lines)
        cap = cap_text(terms.loss_cap) if is_one else "the cap that its metric names"
        yield (
            f"Each error counts for no more than {cap}, before any squaring. "
            "The bounds say nothing of how far a larger error goes."
        )


def _what_is_counted(line: Line) -> str:
    if line.between:
        return "For a gap or a ratio, it is the fewest in any subgroup."
    if (entry := line.entry) is None:
        return ""
    words = entry_words(entry)
    if line.figure.comparison == GAIN:
        sets = f"For a gain in {words}, it counts small sets of rows, each with both classes."
        return sets if entry.of_pairs else ""
    return entry.counts and f"For {words}, it counts {entry.counts}."


def _lacks_rows(line: Line) -> bool:
    return not all(claim.n_samples for claim in line.claims)


def _named(lines: list[Line], is_chosen: Callable[[Metric], bool]) -> str:
    entries = dict.fromkeys(line.entry for line in lines)
    return ", ".join(entry_words(entry) for entry in entries if entry and is_chosen(entry))


def _leads(terms: MetricFields, name: str, lines: list[Line]) -> Iterator[str]:
    """Yield what explains one of the tables."""
    kinds = {line.figure.comparison for line in lines}
    if name == GAINS:
        yield (
            "A gain is how much higher a score is than the rival's, or how much lower a loss is. "
            "A floor above 0 shows that the model is the better one on that metric."
        )
        if terms._threshold:
            yield (
                "Each model uses its own threshold. Moving one trades recall against precision, so "
                "a gain in either alone may come from that. ROC AUC depends on no threshold."
            )
    elif name == GAPS:
        if GAP in kinds:
            yield "A gap is a metric's largest value in any subgroup, less its smallest."
        if RATIO in kinds:
            yield "A ratio is a metric's smallest value in any subgroup, over its largest."
        yield f"The subgroups are {', '.join(lines[0].between)}."
        if any(map(_lacks_rows, lines)):
            yield (
                "Where a subgroup has no certified row that counts, a gap or a ratio allows it any "
                "value. The estimate leaves it out."
            )
    elif name == BY_SUBGROUP and (n_weak := sum(not line.beats_guessing for line in lines)):
        yield f"Bounds here that are no better than guessing: {n_weak:,} of {len(lines):,}."


def _inequalities(terms: MetricFields) -> Iterator[tuple[str, ...]]:
    readable = dict(terms._subgroup_names)
    for name, claim in zip(terms._claim_names, terms._claims, strict=True):
        if stored := next((text for text in readable if name.endswith(text)), None):
            name = name.removesuffix(stored) + readable[stored]
        distinct = readings(claim)[: 1 if claim.clean == claim.parts else 2]
        for of, reading in zip((name, f"{name}, without copies"), distinct, strict=False):
            if claim.parts and not reading.parts:
                yield of, "none", "0", "none", "none"
            for part in reading.parts:
                charges = ", ".join(f"{reason} {rounded(nats)}" for reason, nats in part.charges)
                yield of, part.name, f"{part.n_samples:,}", rounded(part.kl), charges or "none"
