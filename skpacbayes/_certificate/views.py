"""A report laid out as plain text or Markdown. What it holds is always shown as text."""

import re
from collections.abc import Callable

from .._printing import one_line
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
