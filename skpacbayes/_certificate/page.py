"""A report as HTML: a part of a notebook or of a user's page, or a whole page to hand over."""

import html
from collections.abc import Iterable
from datetime import date
from itertools import chain

from .._printing import one_line
from . import picture
from .report import Report, Section

_SCOPE = "skpacbayes-certificate"
# Each rule is put within the scope, so none reaches the rest of a notebook. Colours are inherited
# or translucent, so that they suit a dark theme too.
_RULES = """\
{max-width:54em;margin:2em auto;padding:0 1em;text-align:left;overflow-wrap:anywhere}
{font:15px/1.5 system-ui,sans-serif;print-color-adjust:exact;-webkit-print-color-adjust:exact}
h1{font-size:1.7em;line-height:1.2;margin:0}
h2{font-size:1.2em;margin:1.5em 0 .3em}
h3{font-size:1em;margin:1.3em 0 .2em}
:is(h2,h3,.aside,tbody th){break-after:avoid}
:is(p,ul){margin:.5em 0}
:is(tr,li,.statement){break-inside:avoid}
:is(.aside,thead){opacity:.7}
:is(.key,table,.audit){font-size:.92em}
.statement{font-size:1.15em;margin:1em 0;padding:.5em 1em;border-left:5px solid rgb(var(--tone))}
.statement{background:rgba(var(--tone),.08)}
.plain{--tone:40,120,200}
.bad{--tone:196,48,32}
.open{--tone:179,89,0}
.reliability{display:flex;flex-wrap:wrap;gap:0 1.5em;align-items:center;break-inside:avoid}
.reliability .scroll{flex:1 1 24em}
.good{--tone:30,122,60}
.verdicts{list-style:none;padding:0}
.verdicts li{margin:.3em 0;padding-left:1.6em;text-indent:-1.6em}
.mark{display:inline-block;width:1.6em;text-indent:0;font-weight:700;color:rgb(var(--tone))}
.scroll{overflow-x:auto}
table{width:100%;margin:0;border-collapse:collapse;table-layout:auto;color:inherit}
:is(th,td){padding:.2em .8em .2em 0;border-bottom:1px solid #8884;text-align:left}
:is(th,td){overflow-wrap:break-word;font-weight:400}
tbody th{padding-top:.7em;font-weight:700}
.pairs{table-layout:fixed}
.pairs td{vertical-align:top}
:is(.pairs,.bounds) td:first-child{width:30%}
.pairs th:first-child{width:30%}
.number{white-space:nowrap;font-variant-numeric:tabular-nums}
.bounds td:last-child{width:210px;padding-right:0}
svg{display:inline-block;vertical-align:middle;max-width:none}
.says-nothing{opacity:.5}
.audit{margin-top:2.5em;border-top:2px solid}"""
_STYLE = "\n".join(f".{_SCOPE} {rule}" for rule in _RULES.splitlines())
_PAGE_STYLE = f"""
@page{{margin:16mm 14mm}}
body{{background:#fff;color:#111}}
@media print{{body.{_SCOPE}{{max-width:none;margin:0;padding:0;font-size:10pt}}
body.{_SCOPE} .scroll{{overflow:visible}}}}
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_HOW_TO_CHECK = (
    "This page is not itself the record: the certificate's JSON is. The command “python -m "
    "skpacbayes verify FILE” checks that the JSON is whole, and computes every bound again from "
    "the terms below."
)


def as_html(report: Report) -> str:
    # The other classes stop a notebook from typesetting whatever lies between two dollar signs.
    opening = f'<div class="{_SCOPE} tex2jax_ignore mathjax_ignore">'
    return _joined(opening, *_body(report), f"<style>{_STYLE}</style>", "</div>")


def as_page(report: Report, title: str, today: date) -> str:
    verdict = report.verdict or ("Nothing was required, so there is no verdict.",)
    return _joined(
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{html.escape(one_line(title))}</title>",
        f'<style>{_STYLE}{_PAGE_STYLE}</style>\n</head>\n<body class="{_SCOPE}">',
        _element("h1", title),
        _element("p", f"Page written on {today.isoformat()}, by skpacbayes", "aside"),
        *_body(report, verdict, _HOW_TO_CHECK),
        "</body>\n</html>",
    )


def _joined(*parts: str) -> str:
    # In ASCII it reads the same however the file is saved and opened.
    return "\n".join([*parts, ""]).encode("ascii", "xmlcharrefreplace").decode()


def _body(report: Report, verdict: tuple[str, ...] = (), *for_the_auditor: str) -> list[str]:
    spans = picture.spans(line for section in report.sections for line in section.lines)
    tone = "bad" if report.warns else "good" if report.verdict else "plain"
    verdict = verdict or report.verdict
    statement = _elements("strong", verdict[:1]) + _elements("p", (*verdict[1:], report.statement))
    return [
        f'<div class="statement {tone}">{statement}</div>',
        *(_element("p", text) for text in report.opening),
        *(_section(each, "h2", spans) for each in report.sections if each.rows),
        '<div class="audit">',
        _element("h2", "For the auditor") + _elements("p", for_the_auditor),
        *(_section(each, "h3", spans) for each in report.audit if each.rows),
        "</div>",
    ]


def _section(section: Section, heading: str, spans: dict[str, picture.Span]) -> str:
    if section.lines:
        body = f'<p class="aside key">{picture.legend(section.lines)}</p>{_bounds(section, spans)}'
    elif section.header:
        rows = (f"<tr>{_elements('td', row)}</tr>" for row in section.rows)
        body = _table("pairs" if len(section.header) == 2 else "terms", section.header, rows)
        if section.bands:
            body = f'<div class="reliability">{picture.reliability(section.bands)}{body}</div>'
    elif section.is_prose:
        body = _elements("p", chain(*section.rows))
    else:
        marks = [_element("span", each.mark, f"mark {each.tone}") for each in section.outcomes]
        marks = marks or ["Assumed: " if section.is_assumed else ""] * len(section.rows)
        pairs = zip(marks, section.rows, strict=True)
        items = "".join(f"<li>{mark}{_text(text)}</li>" for mark, (text,) in pairs)
        body = f'<ul class="{"verdicts" if section.outcomes else "items"}">{items}</ul>'
    return f"{_element(heading, section.title)}{_elements('p', section.lead, 'aside')}\n{body}"


def _bounds(section: Section, spans: dict[str, picture.Span]) -> str:
    """Draw each bound beside its row. To save width, subgroups are gathered under their metric."""
    is_gathered = bool(section.lines[0].subgroup)
    header, *rows = (
        (row[0], *row[2:]) if is_gathered else row for row in (section.header, *section.rows)
    )
    gathered: dict[str, list[str]] = {}
    for (name, *numbers), line in zip(rows, section.lines, strict=True):
        heading = f'<tr><th colspan="9">{_text(line.title)}</th></tr>' if is_gathered else ""
        kind = ' class="says-nothing"' if line.says_nothing else ""
        cells = _element("td", name) + _elements("td", numbers, "number")
        gathered.setdefault(heading, [heading]).append(
            f"<tr{kind}>{cells}<td>{picture.picture(line, spans[line.name])}</td></tr>"
        )
    return _table("bounds", (*header, ""), chain(*gathered.values()))


def _table(kind: str, header: tuple[str, ...], rows: Iterable[str]) -> str:
    head = "" if header[1:] == ("value",) else f"<thead><tr>{_elements('th', header)}</tr></thead>"
    body = "\n".join(["<tbody>", *rows, "</tbody>"])
    return f'<div class="scroll"><table class="{kind}">{head}{body}</table></div>'


def _elements(tag: str, texts: Iterable[str], kind: str = "") -> str:
    return "".join(_element(tag, text, kind) for text in texts)


def _element(tag: str, text: str, kind: str = "") -> str:
    attribute = f' class="{kind}"' if kind else ""
    return f"<{tag}{attribute}>{_text(text)}</{tag}>"


def _text(text: str) -> str:
    # JupyterLab looks for formulas whatever the class, but never across elements.
    return html.escape(one_line(text)).replace("$", "<span>$</span>")
