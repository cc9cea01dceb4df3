"""What a certificate tells its reader, before any layout. All text is plain, with no markup."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._printing import rounded
from .figures import Band, Line, claim_text

ALTERED = "This certificate fails verify(): it is not as it was issued. Do not rely on it."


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
