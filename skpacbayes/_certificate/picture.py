"""A bound drawn on its own small axis, as inline SVG that holds nothing but numbers."""

import math
from collections.abc import Iterable
from typing import TypeAlias

from .._metrics.formulas import GAIN
from .._printing import exact
from .report import Line

Span: TypeAlias = tuple[float, float]
_WIDTH, _LEFT, _RIGHT = 210, 30, 180  # the axis runs between the two labels of its ends
STYLE = """
svg{display:inline-block;vertical-align:middle;font-size:9px}
svg text{fill:#595959}
.track{stroke:#bbb;stroke-width:1}
.allowed{fill:#9cc3e8}
.bound{stroke:#14508c;stroke-width:2.5}
.estimate{fill:#111;stroke:#fff;stroke-width:1}
.guessing{fill:#fff;stroke:#595959;stroke-width:1.2}
.required{fill:#b35900}
"""
_MARKS = {
    "bound": '<path class="bound" d="M{0} 3v14"/>',
    "guessing": '<path class="guessing" d="M{0} 6l4 4l-4 4l-4-4z"/>',
    "estimate": '<circle class="estimate" cx="{0}" cy="10" r="3.5"/>',
    "required": '<path class="required" d="M{0} 6l-4-6h8z"/>',
}
_ALLOWED = '<rect class="allowed" x="{0}" y="6" width="{1}" height="8"/>'


def span(lines: Iterable[Line]) -> Span:
    """Return round ends for an axis that takes in 0 and all that is marked for these bounds."""
    values = [0.0]
    for line in lines:
        values += _marked(line).values()
        if line.is_floor and line.worst == 0:
            values.append(1.0)  # a score's whole range
        elif line.metric.endswith(GAIN):
            values += [
                -value for value in _marked(line).values()
            ]  # so that "no better" is in the middle
    low, high = min(values), max(values)
    return (-_round_above(-low), _round_above(high)) if high > low else (0.0, 1.0)


def picture(line: Line, ends: Span) -> str:
    """Draw the values that a bound allows as a band, with the marks of `legend`."""
    low, high = ends

    def place(value: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (value / 2 - low / 2) / (high / 2 - low / 2), 1)

    marks = _marked(line)
    shapes = [
        f'<path class="track" d="M{_LEFT} 10H{_RIGHT}m0-3v6M{_LEFT} 7v6M{place(0)} 5v10"/>',
        f'<text x="{_LEFT - 6}" y="13" text-anchor="end">{_end(low)}</text>',
        f'<text x="{_RIGHT + 6}" y="13">{_end(high)}</text>',
    ]
    if "bound" in marks:
        edge = place(line.bound)
        left, right = (edge, _RIGHT) if line.is_floor else (_LEFT, edge)
        shapes.append(_ALLOWED.format(left, round(right - left, 1)))
    shapes += [_MARKS[name].format(place(marks[name])) for name in _MARKS if name in marks]
    return _svg("".join(shapes), _WIDTH)


def legend(lines: Iterable[Line]) -> str:
    """Say what each mark that is drawn for these bounds stands for."""
    drawn = {name for line in lines for name in _marked(line)}
    keys = {
        "bound": (_ALLOWED.format(1, 12) + _MARKS["bound"].format(13), "what the bound allows"),
        "estimate": (_MARKS["estimate"].format(8), "estimate"),
        "guessing": (_MARKS["guessing"].format(8), "guessing"),
        "required": (
            f'<g transform="translate(0 7)">{_MARKS["required"].format(8)}</g>',
            "required",
        ),
    }
    return " &ensp; ".join(
        f"{_svg(keys[name][0], 16)} {keys[name][1]}" for name in keys if name in drawn
    )


def _marked(line: Line) -> dict[str, float]:
    values = {name: getattr(line, name) for name in _MARKS}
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


def _svg(shapes: str, width: int) -> str:
    size = f'width="{width}" height="20" viewBox="0 0 {width} 20"'
    return f'<svg {size} aria-hidden="true">{shapes}</svg>'
