"""What any certificate tells its reader, before any layout. All text is plain, with no markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._core.sides import SIDE
from .._printing import exact, label_text, rounded, share_text, threshold_text
from .fields import Fields
from .figures import Band, Line, claim_text

ALTERED = "This certificate fails verify(): it is not as it was issued. Do not rely on it."
_MOST_FEATURES = 50  # that a report names
_NATS = (
    "A nat measures how much was chosen with the help of the certified rows: keeping the best of k "
    "costs ln k. The KL divergence is that cost for the model's weights, and a charge is that of "
    "any other choice. Each nat loosens a bound about as much as dividing delta by e."
)
_SIDES = (
    "A side is one way to deal the rows into a fold, which is fitted, and the rest, which are "
    "certified. The side with the smallest bound was kept, and that choice is paid for."
)


class Outcome(NamedTuple):
    """How a requirement fared."""

    words: str
    mark: str
    tone: str  # "good", "bad" or "open"


@dataclass(frozen=True)
class Section:
    """A table if there is a ``header``; or else a list, or paragraphs. With no rows, nothing."""

    title: str
    rows: tuple[tuple[str, ...], ...]
    header: tuple[str, ...] = ()
    is_prose: bool = False
    lead: tuple[str, ...] = ()  # paragraphs that come first, and explain its terms
    lines: tuple[Line, ...] = ()  # one for each row of a table of bounds
    outcomes: tuple[Outcome, ...] = ()  # one for each item of a list of verdicts
    bands: tuple[Band, ...] = ()  # one for each row of a table of reliability
    is_assumed: bool = False  # whether its items are taken on trust
    repeats_opening: bool = False  # if so, only HTML shows it, for the sake of its pictures


@dataclass(frozen=True, kw_only=True)
class Report:
    """The parts of a report, in their order."""

    statement: str
    opening: tuple[str, ...]  # paragraphs
    sections: tuple[Section, ...]  # for any reader
    audit: tuple[Section, ...]
    verdict: tuple[str, ...] = ()  # what HTML says of the requirements, before all else
    warns: bool = False  # whether the statement is bad news


def bounds_table(
    title: str, lines: Sequence[Line], units: str, lead: tuple[str, ...] = ()
) -> Section:
    """Return any bounds as a table. Where there are subgroups, they are its first column."""
    figures = [line.figure for line in lines]
    columns = {
        "subgroup": [line.subgroup for line in lines],
        "metric": [line.title for line in lines],
        "bound": [
            claim_text(line.figure) + (" (says nothing)" if line.says_nothing else "")
            for line in lines
        ],
        "estimate": [_or_none(figure.estimate) for figure in figures],
        "guessing": [_or_none(figure.guess) for figure in figures],
        units: [f"{line.n_samples:,}" for line in lines],
    }
    if not any(columns["subgroup"]):
        del columns["subgroup"]
    if all(figure.comparison for figure in figures):
        del columns["guessing"]  # it has no meaning for a comparison
    rows = tuple(zip(*columns.values(), strict=True))
    return Section(title, rows, tuple(columns), lead=lead, lines=tuple(lines))


def _or_none(value: float | None) -> str:
    return "none" if value is None else rounded(float(value))


def describe_rows(source: Fields, n_samples: int) -> str:
    """Say which rows the model was fitted and certified on. ``n_samples`` may count groups."""
    certified = counted(n_samples, source._units)
    if source._grouped and source._n_certified_rows is not None:
        certified += f" ({counted(source._n_certified_rows, 'rows')})"
    fitted, given = source._n_fitted_rows, source._n_rows
    if fitted is None or not given:
        text = f"The model was certified on {certified}."
    else:
        share = f"all {given:,} rows"
        if fitted != given:
            share = f"{fitted:,} of the {given:,} rows ({share_text(fitted, given)})"
        text = f"The model was fitted on {share}, and certified on {certified}."
    if source._grouped:
        text += " Each group counts equally, whatever its size, and the risk is about new groups."
    return text


def describe_copies(n_clean: int | None) -> tuple[str, ...]:
    if n_clean is None:
        return ()
    return (
        "Some rows are exact copies of others. So each bound is the worse of two: the bound on all "
        f"the certified rows, and that on the {counted(n_clean, 'clean ones')}. The clean rows "
        "are one of each, and none that has a copy among the rows that were set aside for fitting. "
        "An estimate from all the certified rows counts the copies, so it may flatter the model.",
    )


def model_section(source: Fields) -> Section:
    rows = []
    if source._n_features:
        shown = source._features[:_MOST_FEATURES]
        names = ", ".join(map(label_text, shown)) or "with no names"
        rest = source._n_features - len(shown)
        more = f" and {rest:,} more" if shown and rest > 0 else ""
        rows.append((counted(source._n_features, "features"), names + more))
    for number, step in enumerate(source._steps, 1):
        rows.append((f"step {number}" if len(source._steps) > 1 else "estimator", step))
    if source._threshold:
        rows.append(("threshold", threshold_text(*source._threshold)))
    return Section("The model", tuple(rows), ("part", "value"))


def assumptions_section(source: Fields) -> Section:
    lead = "The bounds rest on these being true. They are assumed, and were not checked."
    if not source._grouped:
        lead += " Rows are not independent if several come from one person, site or batch."
    rows = tuple((text,) for text in source.assumptions)
    return Section("Assumptions", rows, lead=(lead,), is_assumed=True)


def explain_costs(charges: Iterable[str]) -> tuple[str, ...]:
    """Explain the terms in a table of what the bounds pay for, given the reasons in it."""
    return (_NATS, _SIDES) if SIDE in charges else (_NATS,)


def note_section(source: Fields) -> Section:
    lines = (line for line in source._note.splitlines() if line.strip())
    return Section("Note", tuple((line,) for line in lines), is_prose=True)


def origin_sections(source: Fields) -> tuple[Section, ...]:
    parameters = tuple(
        (name, exact(value) if isinstance(value, float) else str(value))
        for name, value in source._parameters
    )
    known = {
        "rows given": source._n_rows,
        "rows fitted": source._n_fitted_rows,
        "rows certified": source._n_certified_rows,
        "threshold, in full": source._threshold and exact(source._threshold[2]),
        "seed": source._seed,
        "data fingerprint": source._data_fingerprint,
        "model fingerprint": source._fingerprint or "none",
        "issued with": ", ".join(" ".join(pair) for pair in source._versions),
    }
    record = tuple((name, str(value)) for name, value in known.items() if value is not None)
    return (
        Section(f"Parameters of the {source._estimator}", parameters, ("parameter", "value")),
        Section("Record", record, ("item", "value")),
    )


def counted(count: int, many: str) -> str:
    one = "batch" if many == "batches" else many.removesuffix("s")
    return f"{count:,} {one if count == 1 else many}"
