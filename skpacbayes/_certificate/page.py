"""A report as HTML, for a notebook or as a whole page. Its pictures are inline SVG of numbers."""

import html
import math
from collections.abc import Iterable
from datetime import date
from itertools import chain
from typing import TypeAlias

from .._metrics.formulas import GAIN
from .._printing import exact, one_line
from .figures import Band, Line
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
Span: TypeAlias = tuple[float, float]
_WIDTH, _LEFT, _RIGHT = 210, 30, 180  # the axis runs between the two labels of its ends
_MARKS = {
    "bound": '<path class="bound" d="M{0} 3v14" stroke="#1c64aa" stroke-width="2.5"/>',
    "guessing": '<path class="guessing" d="M{0} 6l4 4l-4 4l-4-4z" fill="#fff" stroke="#595959"/>',
    "estimate": '<circle class="estimate" cx="{0}" cy="10" r="3.5" fill="#111" stroke="#fff"/>',
    "required": '<path class="required" d="M{0} 6l-4-6h8z" fill="#b35900"/>',
}
_ALLOWED = '<rect class="allowed" x="{0}" y="6" width="{1}" height="8" fill="#9cc3e8"/>'
_KEYS = {
    "bound": _ALLOWED.format(1, 12) + _MARKS["bound"].format(13),
    "estimate": _MARKS["estimate"].format(8),
    "guessing": _MARKS["guessing"].format(8),
    "required": f'<g transform="translate(0 7)">{_MARKS["required"].format(8)}</g>',
}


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
    spans = _spans(line for section in report.sections for line in section.lines)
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


def _section(section: Section, heading: str, spans: dict[str, Span]) -> str:
    if section.lines:
        body = f'<p class="aside key">{_legend(section.lines)}</p>{_bounds(section, spans)}'
    elif section.header:
        rows = (f"<tr>{_elements('td', row)}</tr>" for row in section.rows)
        body = _table("pairs" if len(section.header) == 2 else "terms", section.header, rows)
        if section.bands:
            body = f'<div class="reliability">{_reliability(section.bands)}{body}</div>'
    elif section.is_prose:
        body = _elements("p", chain(*section.rows))
    else:
        marks = [_element("span", each.mark, f"mark {each.tone}") for each in section.outcomes]
        marks = marks or ["Assumed: " if section.is_assumed else ""] * len(section.rows)
        pairs = zip(marks, section.rows, strict=True)
        items = "".join(f"<li>{mark}{_text(text)}</li>" for mark, (text,) in pairs)
        body = f'<ul class="{"verdicts" if section.outcomes else "items"}">{items}</ul>'
    return f"{_element(heading, section.title)}{_elements('p', section.lead, 'aside')}\n{body}"


def _bounds(section: Section, spans: dict[str, Span]) -> str:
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
            f"<tr{kind}>{cells}<td>{_picture(line, spans[line.name])}</td></tr>"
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


def _spans(lines: Iterable[Line]) -> dict[str, Span]:
    """Return round ends for each metric's axis, which takes in 0 and all that is marked."""
    marked: dict[str, list[float]] = {}
    for line in lines:
        values = marked.setdefault(line.name, [0.0])
        values += _marked(line).values()
        if line.figure.is_floor and line.worst == 0:
            values.append(1.0)  # a score's whole range
        elif line.figure.comparison == GAIN:  # "no better" goes in the middle
            values += [-value for value in _marked(line).values()]
    return {
        name: (-_round_above(-min(values)), _round_above(max(values))) if any(values) else (0, 1)
        for name, values in marked.items()
    }


def _picture(line: Line, ends: Span) -> str:
    """Draw the values that a bound allows as a band, with the marks of `_legend`."""
    low, high = ends

    def place(value: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (value / 2 - low / 2) / (high / 2 - low / 2), 1)

    marks = _marked(line)
    track = f"M{_LEFT} 10H{_RIGHT}m0-3v6M{_LEFT} 7v6M{place(0)} 5v10"
    shapes = [
        f'<path class="track" d="{track}" stroke="#bbb"/>',
        f'<text x="{_LEFT - 6}" y="13" text-anchor="end">{_end(low)}</text>',
        f'<text x="{_RIGHT + 6}" y="13">{_end(high)}</text>',
    ]
    if "bound" in marks:
        edge = place(marks["bound"])
        end: float = _RIGHT if line.figure.is_floor else _LEFT
        if line.fails and line.other_end:
            end = place(min(max(line.other_end.bound, low), high))
        left, right = sorted([edge, end])
        shapes.append(_ALLOWED.format(left, round(right - left, 1)))
    shapes += [_MARKS[name].format(place(marks[name])) for name in _MARKS if name in marks]
    return _svg("".join(shapes), _WIDTH)


def _legend(lines: Iterable[Line]) -> str:
    """Say what each mark that is drawn for these bounds stands for."""
    drawn = {name for line in lines for name in _marked(line)}
    return " \N{EN SPACE} ".join(
        f"{_svg(shape, 16)} {'what the bound allows' if name == 'bound' else name}"
        for name, shape in _KEYS.items()
        if name in drawn
    )


def _reliability(bands: Iterable[Band]) -> str:
    """Draw each band's range against its probabilities. A calibrated model is on the diagonal."""

    def place(x: float, y: float) -> tuple[float, float]:
        return round(35 + 200 * min(max(x, 0), 1), 1), round(210 - 200 * min(max(y, 0), 1), 1)

    shapes = []
    for band in bands:
        (left, top), (right, bottom) = place(band.start, band.high), place(band.end, band.low)
        outline = f"M{left + 1} {top}H{right - 1}V{bottom}H{left + 1}z"
        shapes += [
            f'<path class="allowed" d="{outline}" fill="#9cc3e8"/>',
            '<circle cx="{}" cy="{}" r="3" fill="#111" stroke="#fff"/>'.format(
                *place(band.probability, band.frequency)
            ),
        ]
    shapes.append('<path d="M35 210L235 10H35V210H235V10" fill="none" stroke="#888"/>')
    for tick in 0, 0.5, 1:
        x, y = place(tick, tick)
        shapes.append(f'<text x="{x}" y="222">{tick}</text><text x="25" y="{y + 3}">{tick}</text>')
    shapes.append('<text x="135" y="236">predicted probability</text>')
    shapes.append('<text transform="translate(10 110) rotate(-90)">true share</text>')
    return _svg(f'<g text-anchor="middle" font-size="11">{"".join(shapes)}</g>', 245, 240)


def _marked(line: Line) -> dict[str, float]:
    figure = line.figure
    values = dict(
        zip(_KEYS, (figure.bound, figure.estimate, figure.guess, line.required), strict=True)
    )
    if line.says_nothing:
        del values["bound"]
    return {name: v for name, v in values.items() if v is not None and abs(v) < 1e300}


def _round_above(value: float) -> float:
    if value < 1e-300:
        return 0.0 if value <= 0 else 1e-300
    power = math.floor(math.log10(value))
    return next(end for step in (1, 2, 5, 10) if (end := float(f"{step}e{power}")) >= value)


def _end(value: float) -> str:
    text = exact(value + 0.0)
    return text if len(text) <= 5 else f"{value:.0e}".replace("e+0", "e").replace("e-0", "e-")


def _svg(shapes: str, width: int, height: int = 20) -> str:
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    return f'<svg {size} font-size="9" fill="#777" aria-hidden="true">{shapes}</svg>'
