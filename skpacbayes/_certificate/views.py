"""A report laid out as plain text, Markdown or HTML. What it holds is always shown as text."""

import html
import re
from collections.abc import Callable, Iterable

from .._printing import one_line
from .report import Report, Section

ALTERED = "This certificate fails verify(): it is not as it was issued. Do not rely on it."
_FOR_THE_AUDITOR = "The rest is for an auditor."

# An underscore inside a word is no markup, and is left readable. Some marks act only at the start.
# The last three would make a link of a bare address.
_MARKUP = re.compile(
    r"[\\`*\[\]|<>&$~{]|(?<![^\W_])_|_(?![^\W_])|^[#+]|^-(?!\d)|:(?=//)|(?<=www)\.|@"
)
_NUMBERED = re.compile(r"^(\d+)([.)](?: |$))")
# Not every dialect lets a backslash escape the other marks, but all of them read entities.
_TAKES_BACKSLASH = "\\`*_[]{#+-"

# Styles are inline, so that they cannot reach the rest of a notebook. Colours are translucent, so
# that they suit a dark theme too.
_RULE = "1px solid rgba(128,128,128,.35)"
_PAGE = (
    "max-width:52em;margin:1.5em auto;padding:0 1em;line-height:1.5;text-align:left;"
    "font-family:system-ui,sans-serif;overflow-wrap:break-word"
)
_STATEMENT = (
    "font-size:1.2em;padding:.7em 1em;border-left:4px solid rgb({0});background:rgba({0},.1)"
)
_BLUE, _RED = "40,120,200", "210,60,40"
_TITLE = "margin:1.4em 0 .3em;font-weight:600"
_DIVIDER = f"margin-top:2.2em;padding-top:.8em;border-top:{_RULE};opacity:.75"
_TABLE = "width:100%;margin:0;border-collapse:collapse;font:inherit;font-size:.92em;color:inherit"
_CELL = f"text-align:left;vertical-align:top;padding:.2em 1em .2em 0;border-bottom:{_RULE}"


def as_text(report: Report) -> str:
    return "\n\n".join(_blocks(report, lambda text, _: one_line(text), _text_section))


def as_markdown(report: Report) -> str:
    return "\n\n".join(_blocks(report, lambda text, _: _markdown(text), _markdown_section)) + "\n"


def as_html(report: Report) -> str:
    body = "\n".join(_blocks(report, lambda text, style: _element("p", text, style), _html_section))
    # These classes stop a notebook from typesetting whatever lies between two dollar signs.
    classes = "skpacbayes-certificate tex2jax_ignore mathjax_ignore"
    page = f'<div class="{classes}" style="{_PAGE}">\n{body}\n</div>\n'
    # In ASCII it reads the same however the file is saved and opened.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _blocks(
    report: Report, paragraph: Callable[[str, str], str], section: Callable[[Section], str]
) -> list[str]:
    return [
        paragraph(report.statement, _STATEMENT.format(_RED if report.warns else _BLUE)),
        *(paragraph(text, "") for text in report.opening),
        *(section(each) for each in report.sections if each.rows and not each.repeats_opening),
        paragraph(_FOR_THE_AUDITOR, _DIVIDER),
        *(section(each) for each in report.audit if each.rows),
    ]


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

    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(escape, one_line(text).strip()))


def _html_section(section: Section) -> str:
    title = _element("p", section.title, _TITLE)
    title += "".join(_element("p", text, "margin:.3em 0;opacity:.75") for text in section.lead)
    if section.is_prose:
        return title + "".join(_element("p", text, "margin:.3em 0") for (text,) in section.rows)
    if not section.header:
        items = "".join(_element("li", text) for (text,) in section.rows)
        return f'{title}<ul style="margin:0">{items}</ul>'
    # Tables of names and values line up with each other, and a fingerprint may break anywhere.
    table = _TABLE + (";table-layout:fixed" if len(section.header) == 2 else "")
    body = "".join(_html_row("td", row) for row in section.rows)
    head = _html_row("th", section.header)
    return f'{title}<table style="{table}"><thead>{head}</thead><tbody>{body}</tbody></table>'


def _html_row(tag: str, cells: Iterable[str]) -> str:
    style = _CELL + (";font-weight:400;opacity:.7" if tag == "th" else "")
    return f"<tr>{''.join(_element(tag, cell, style) for cell in cells)}</tr>"


def _element(tag: str, text: str, style: str = "") -> str:
    # JupyterLab looks for formulas whatever the class, but never across elements.
    content = html.escape(one_line(text)).replace("$", "<span>$</span>")
    attribute = f' style="{style}"' if style else ""
    return f"<{tag}{attribute}>{content}</{tag}>"
