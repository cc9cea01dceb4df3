"""A report laid out as plain text, Markdown or HTML. What it holds is always shown as text."""

import html
import re
from collections.abc import Callable, Iterable

from .figures import one_line
from .report import Report, Section

# An underscore inside a word is no markup, and is left readable. Some marks act only at the start.
_MARKUP = re.compile(r"[\\`*\[\]|<>&$~{]|(?<![^\W_])_|_(?![^\W_])|^[#+]|^-(?!\d)")
_NUMBERED = re.compile(r"^(\d+)([.)] )")
# Not every dialect lets a backslash escape the other marks, but all of them read entities.
_TAKES_BACKSLASH = "\\`*_[]{#+-"


def as_text(report: Report) -> str:
    return "\n\n".join(_blocks(report, one_line, _text_section))


def as_markdown(report: Report) -> str:
    return "\n\n".join(_blocks(report, _markdown, _markdown_section)) + "\n"


def as_html(report: Report) -> str:
    body = "\n".join(_blocks(report, lambda text: _element("p", text), _html_section))
    # These classes stop a notebook from typesetting whatever lies between two dollar signs.
    return f'<div class="skpacbayes-certificate tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def _blocks(
    report: Report, paragraph: Callable[[str], str], section: Callable[[Section], str]
) -> list[str]:
    blocks = [paragraph(report.statement), *map(section, report.sections)]
    blocks.insert(1 if report.warns else len(blocks) - 1, paragraph(report.verdict))
    return blocks


def _text_section(section: Section) -> str:
    if not section.header:
        return "\n".join([section.title, *(f"  - {one_line(text)}" for (text,) in section.rows)])
    rows = [[one_line(cell) for cell in row] for row in (section.header, *section.rows)]
    if section.header[-1] == "value":
        del rows[0]
    widths = [min(48, max(map(len, column))) for column in zip(*rows, strict=True)]
    lines = ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([section.title, *lines])


def _markdown_section(section: Section) -> str:
    if section.header:
        rule = ("---",) * len(section.header)
        rows = [section.header, rule, *(map(_markdown, row) for row in section.rows)]
        lines = [f"| {' | '.join(row)} |" for row in rows]
    else:
        lines = [f"- {_markdown(text)}" for (text,) in section.rows]
    return "\n".join([f"**{section.title}**", "", *lines])


def _markdown(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        mark = match.group()
        return f"\\{mark}" if mark in _TAKES_BACKSLASH else f"&#{ord(mark)};"

    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(escape, one_line(text).strip()))


def _html_section(section: Section) -> str:
    title = f"<p>{_element('strong', section.title)}</p>"
    if not section.header:
        return f"{title}<ul>{''.join(_element('li', text) for (text,) in section.rows)}</ul>"
    body = "".join(_html_row("td", row) for row in section.rows)
    head = _html_row("th", section.header)
    return f"{title}<table><thead>{head}</thead><tbody>{body}</tbody></table>"


def _html_row(tag: str, cells: Iterable[str]) -> str:
    return (
        "<tr>"
        + "".join(_element(tag, cell, ' style="text-align:left"') for cell in cells)
        + "</tr>"
    )


def _element(tag: str, text: str, attributes: str = "") -> str:
    # JupyterLab looks for formulas whatever the class, but never across elements.
    content = html.escape(one_line(text)).replace("$", "<span>$</span>")
    return f"<{tag}{attributes}>{content}</{tag}>"
