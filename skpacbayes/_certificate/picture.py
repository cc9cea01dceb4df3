"""A bound drawn on its own small axis, as inline SVG that holds nothing but numbers."""

import math
from collections.abc import Iterable
from typing import TypeAlias

from .._metrics.formulas import GAIN
from .._printing import exact
from .figures import Band, Line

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


def spans(lines: Iterable[Line]) -> dict[str, Span]:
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


def picture(line: Line, ends: Span) -> str:
    """Draw the values that a bound allows as a band, with the marks of `legend`."""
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


def legend(lines: Iterable[Line]) -> str:
    """Say what each mark that is drawn for these bounds stands for."""
    drawn = {name for line in lines for name in _marked(line)}
    return " \N{EN SPACE} ".join(
        f"{_svg(shape, 16)} {'what the bound allows' if name == 'bound' else name}"
        for name, shape in _KEYS.items()
        if name in drawn
    )


def reliability(bands: Iterable[Band]) -> str:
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
