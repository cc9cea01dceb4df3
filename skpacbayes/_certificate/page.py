"""A report as one whole HTML page, to be handed over or printed."""

import html
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from itertools import chain

from .._printing import one_line
from . import picture
from .report import Report, Section

_STYLE = """
@page{margin:16mm 14mm}
html{print-color-adjust:exact;-webkit-print-color-adjust:exact}
body{max-width:54em;margin:2em auto;padding:0 1em;background:#fff;color:#111;
font:15px/1.5 system-ui,sans-serif;overflow-wrap:anywhere}
h1{font-size:1.7em;line-height:1.2;margin:0}
h2{font-size:1.2em;margin:1.5em 0 .3em}
h3{font-size:1em;margin:1.3em 0 .2em}
h2,h3,.lead,.legend{break-after:avoid}
p,ul{margin:.5em 0}
tr,li,.statement{break-inside:avoid}
.date,.lead,.legend,th{color:#595959}
.legend,table,.audit{font-size:.92em}
.statement{font-size:1.15em;margin:1em 0;padding:.5em 1em;border-left:5px solid #2878c8;
background:#eef5fc}
.statement.bad{border-color:#c43020;background:#fcefed}
.statement.good{border-color:#1e7a3c;background:#edf7f0}
.verdicts{list-style:none;padding:0}
.verdicts li{margin:.3em 0;padding-left:1.6em;text-indent:-1.6em}
.verdicts span{display:inline-block;width:1.6em;text-indent:0;font-weight:700}
.pass{color:#1e7a3c}
.fail{color:#c43020}
.table{overflow-x:auto}
table{width:100%;border-collapse:collapse}
th,td{padding:.2em .8em .2em 0;border-bottom:1px solid #ddd;text-align:left;
overflow-wrap:break-word}
th{font-weight:400}
.pairs{table-layout:fixed}
.pairs td{vertical-align:top}
.pairs :is(td,th):first-child{width:30%}
tbody th{padding-top:.7em;color:#111;font-weight:700;break-after:avoid}
.bounds td:first-child{width:30%}
.figure{white-space:nowrap;font-variant-numeric:tabular-nums}
.bounds td:last-child{width:210px;padding-right:0}
.says-nothing{color:#8a8a8a}
.says-nothing svg{opacity:.4}
.audit{margin-top:2.5em;border-top:2px solid #111}
@media print{body{max-width:none;margin:0;padding:0;font-size:10pt}.table{overflow:visible}}
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_HOW_TO_CHECK = (
    "This page is not itself the record: the certificate's JSON is. The command “python -m "
    "skpacbayes verify FILE” checks that the JSON is whole, and computes every bound again from "
    "the terms below."
)


def as_page(report: Report, title: str, today: date) -> str:
    lines = report.lines
    spans = {
        name: picture.span(line for line in lines if line.metric == name)
        for name in {line.metric for line in lines}
    }
    sections = [replace(each, passes=()) if report.is_altered else each for each in report.sections]
    body = [
        _element("h1", title),
        _element("p", f"Page written on {today.isoformat()}, by skpacbayes", "date"),
        _statement(report),
        *(_element("p", text) for text in report.opening),
        *(_section(each, "h2", spans) for each in sections if each.rows),
        '<div class="audit">',
        _element("h2", "For the auditor"),
        _element("p", _HOW_TO_CHECK),
        *(_section(each, "h3", spans) for each in report.audit if each.rows),
        "</div>",
    ]
    page = "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            _element("title", title),
            f"<style>{_STYLE}{picture.STYLE}</style>\n</head>\n<body>",
            *body,
            "</body>\n</html>\n",
        ]
    )
    # In ASCII it reads the same however the file is saved and opened.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _statement(report: Report) -> str:
    first, *rest = report.verdict or ("Nothing was required, so there is no verdict.",)
    if report.is_altered:
        first, rest = "Altered certificate.", []
    kind = "bad" if report.warns else "good" if report.verdict else "plain"
    inner = "".join(_element("p", text) for text in (*rest, report.statement))
    return f'<div class="statement {kind}">{_element("strong", first)}{inner}</div>'


def _section(section: Section, heading: str, spans: dict[str, picture.Span]) -> str:
    parts = [_element(heading, section.title), *(_element("p", t, "lead") for t in section.lead)]
    if section.lines:
        parts.append(f'<p class="legend">{picture.legend(section.lines)}</p>')
        parts.append(_bounds(section, spans))
    elif section.header:
        rows = (f"<tr>{_cells('td', row)}</tr>" for row in section.rows)
        parts.append(_table("pairs" if len(section.header) == 2 else "terms", section.header, rows))
    elif section.is_prose:
        parts += [_element("p", text) for (text,) in section.rows]
    elif section.passes:
        marks = ['<span class="fail">✗</span>', '<span class="pass">✓</span>']
        verdicts = zip(section.rows, section.passes, strict=True)
        items = "".join(f"<li>{marks[met]}{_text(text)}</li>" for (text,), met in verdicts)
        parts.append(f'<ul class="verdicts">{items}</ul>')
    else:
        mark = "<em>Assumed:</em> " if section.is_assumed else ""
        parts.append(
            f"<ul>{''.join(f'<li>{mark}{_text(text)}</li>' for (text,) in section.rows)}</ul>"
        )
    return "\n".join(parts)


def _bounds(section: Section, spans: dict[str, picture.Span]) -> str:
    column = section.heading_column
    header = [name for i, name in enumerate(section.header) if i != column]
    gathered: dict[str, list[str]] = {}
    for row, line in zip(section.rows, section.lines, strict=True):
        heading = "" if column is None else f'<tr><th colspan="9">{_text(row[column])}</th></tr>'
        name, *figures = (text for i, text in enumerate(row) if i != column)
        kind = ' class="says-nothing"' if line.says_nothing else ""
        cells = _element("td", name) + _cells("td", figures, "figure")
        gathered.setdefault(heading, [heading]).append(
            f"<tr{kind}>{cells}<td>{picture.picture(line, spans[line.metric])}</td></tr>"
        )
    return _table("bounds", (*header, ""), chain(*gathered.values()))


def _table(kind: str, header: tuple[str, ...], rows: Iterable[str]) -> str:
    head = "" if header[1:] == ("value",) else f"<thead><tr>{_cells('th', header)}</tr></thead>"
    body = "\n".join(rows)
    return f'<div class="table"><table class="{kind}">{head}<tbody>\n{body}\n</tbody></table></div>'


def _cells(tag: str, texts: Iterable[str], kind: str = "") -> str:
    return "".join(_element(tag, text, kind) for text in texts)


def _element(tag: str, text: str, kind: str = "") -> str:
    attribute = f' class="{kind}"' if kind else ""
    return f"<{tag}{attribute}>{_text(text)}</{tag}>"


def _text(text: str) -> str:
    return html.escape(one_line(text))
