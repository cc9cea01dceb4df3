"""What a certificate tells its reader, before any layout. All text is plain, with no markup."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Line:
    """One bound in figures, for a picture or a data frame."""

    metric: str
    label: Any = None
    subgroup: Any = None
    direction: str  # "at least" or "at most"
    bound: float
    estimate: float | None = None
    guessing: float | None = None
    n_samples: int
    cap: float | None = None
    says_nothing: bool
    worst: float  # the bound that holds for any model
    required: float | None = None

    @property
    def is_floor(self) -> bool:
        return self.direction == "at least"

    @property
    def met(self) -> bool | None:
        if self.required is None:
            return None
        return self.bound >= self.required if self.is_floor else self.bound <= self.required


@dataclass(frozen=True)
class Section:
    """A table if there is a ``header``; or else a list, or paragraphs. With no rows, nothing."""

    title: str
    rows: tuple[tuple[str, ...], ...]
    header: tuple[str, ...] = ()
    is_prose: bool = False
    lead: tuple[str, ...] = ()  # paragraphs that come first, and explain its terms
    lines: tuple[Line, ...] = ()  # one for each row of a table of bounds
    heading_column: int | None = None  # which a page may gather the rows under, to save width
    passes: tuple[bool, ...] = ()  # one for each item of a list of verdicts
    is_assumed: bool = False  # whether its items are taken on trust
    repeats_opening: bool = False  # if so, only a page shows it


@dataclass(frozen=True, kw_only=True)
class Report:
    """The parts of a report, in their order."""

    statement: str
    opening: tuple[str, ...]  # paragraphs
    sections: tuple[Section, ...]  # for any reader
    audit: tuple[Section, ...]
    verdict: tuple[str, ...] = ()  # what a page says of the requirements, before all else
    warns: bool = False  # whether the statement is bad news
    is_altered: bool = False

    @property
    def lines(self) -> list[Line]:
        return [line for section in self.sections for line in section.lines]
