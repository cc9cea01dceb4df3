"""A report as plain text or Markdown, with nothing taken for markup; and its bounds as a frame."""

import re
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING

from .._printing import one_line
from .figures import TABLES, Line
from .report import Report, Section

_FOR_THE_AUDITOR = "The rest is for an auditor."

# An underscore inside a word is no markup, and is left readable. Some marks act only at the start.
# The last three would make a link of a bare address.
_MARKUP = re.compile(
    r"[\\`*\[\]|<>&$~{]|(?<![^\W_])_|_(?![^\W_])|^[#+]|^-(?!\d)|:(?=//)|(?<=www)\.|@"
)
_NUMBERED = re.compile(r"^(\d+)([.)](?: |$))")
# Not every dialect lets a backslash escape the other marks, but all of them read entities.
_TAKES_BACKSLASH = "\\`*_[]{#+-"
if TYPE_CHECKING:
    import pandas as pd

# Labels are objects, so that a missing one does not turn integers into floats.
_COLUMNS = {
    "metric": ("name", str),
    "class": ("label", object),
    "subgroup": ("figure.subgroup", object),
    "direction": ("figure.direction", str),
    "bound": ("figure.bound", float),
    "estimate": ("figure.estimate", float),
    "guessing": ("figure.guess", float),
    "n_samples": ("n_samples", int),
    "cap": ("figure.cap", float),
    "says_nothing": ("says_nothing", bool),
    "required": ("required", float),
    "met": ("met", "boolean"),
    "shown_to_fail": ("fails", "boolean"),
}


def as_text(report: Report) -> str:
    return _blocks(report, one_line, _text_section)


def as_markdown(report: Report) -> str:
    return _blocks(report, _markdown, _markdown_section) + "\n"


def _blocks(
    report: Report, paragraph: Callable[[str], str], section: Callable[[Section], str]
) -> str:
    blocks = [
        *map(paragraph, (report.statement, *report.opening)),
        *(section(each) for each in report.sections if each.rows and not each.repeats_opening),
        _FOR_THE_AUDITOR,
        *(section(each) for each in report.audit if each.rows),
    ]
    return "\n\n".join(blocks)


def _text_section(section: Section) -> str:
    title = "\n  ".join(map(one_line, (section.title, *section.lead)))
    if not section.header:
        mark = "" if section.is_prose else "- "
        return "\n".join([title, *(f"  {mark}{one_line(text)}" for (text,) in section.rows)])
    rows = [[one_line(cell) for cell in row] for row in (section.header, *section.rows)]
    if section.header[1:] == ("value",):
        del rows[0]
    widths = [min(64, max(map(len, column))) for column in zip(*rows, strict=True)]
    lines = ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([title, *lines])


def _markdown_section(section: Section) -> str:
    if section.header:
        header, *body = (map(_markdown, row) for row in (section.header, *section.rows))
        rows = [header, ("---",) * len(section.header), *body]
        text = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    elif section.is_prose:
        text = "\n>\n".join(f"> {_markdown(line)}" for (line,) in section.rows)
    else:
        text = "\n".join(f"- {_markdown(line)}" for (line,) in section.rows)
    return "\n\n".join([f"**{_markdown(section.title)}**", *map(_markdown, section.lead), text])


def _markdown(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        mark = match.group()
        return f"\\{mark}" if mark in _TAKES_BACKSLASH else f"&#{ord(mark)};"

    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(escape, one_line(text).strip(" ")))


def as_frame(lines: list[Line]) -> "pd.DataFrame":
    try:
        import pandas as pd
    except ImportError as error:
        raise ImportError("to_frame needs pandas: pip install pandas") from error
    lines = sorted(lines, key=lambda line: TABLES.index(line.table))
    columns = {
        name: pd.Series([*map(attrgetter(attribute), lines)], dtype=kind)
        for name, (attribute, kind) in _COLUMNS.items()
    }
    return pd.DataFrame(columns)
