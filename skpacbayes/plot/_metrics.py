"""A certificate of metrics: each bound beside its estimate, and the reliability plot."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._certificate.access import lines_of, origin_of, reliability_of
from .._certificate.figures import Line, bound_text, cap_words, metric_words
from .._certificate.metrics import MetricsCertificate
from .._certificate.report import ALTERED
from .._checks import check_count
from .._metrics.figures import Figure
from .._metrics.formulas import GAIN, RATIO
from .._printing import confidence, label_text
from ._base import (
    BOUND,
    OBSERVED,
    OTHER_BOUND,
    PRICE,
    REFERENCE,
    Display,
    axes,
    divided,
    literal,
)

_FLOOR, _CEILING, _ESTIMATE = "floor: at least this", "ceiling: at most this", "estimate"
# A triangle points to the side on which the true value lies.
_STYLES = {
    _FLOOR: {"marker": ">", "color": BOUND, "ms": 7},
    _CEILING: {"marker": "<", "color": OTHER_BOUND, "ms": 7},
    _ESTIMATE: {"marker": "o", "color": OBSERVED, "ms": 4, "zorder": 3},
}
# In inches: a row, a line of a title, a character of a name, and an axis with its figures.
_ROW, _LINE, _CHARACTER, _AXIS = 0.24, 0.2, 0.085, 3.3


class _Panel(NamedTuple):
    title: str
    lines: list[Line]
    names: list[str]  # one for each line


@dataclass(eq=False, repr=False)
class MetricsDisplay:
    """Each metric's bound beside its estimate, overall and for each class and subgroup.

    A triangle is a bound, and points to where the true value lies.

    Parameters
    ----------
    certificate : MetricsCertificate
        The certificate to draw, which may have been read from a file.

    Attributes
    ----------
    axes_ : list of matplotlib Axes
        One for each panel, in reading order.
    """

    certificate: MetricsCertificate

    @classmethod
    def from_certificate(
        cls, certificate: MetricsCertificate, *, max_rows: int = 20, ax: Any = None
    ) -> Self:
        """Draw what `certify_metrics` returned.

        ``max_rows`` is the most bounds to draw for one metric. Of more, the weakest are drawn.
        """
        return cls(certificate).plot(ax=ax, max_rows=max_rows)

    def plot(self, ax: Any = None, *, max_rows: int = 20) -> Self:
        """Draw as `BoundTermsDisplay.plot` does. ``max_rows`` is as in `from_certificate`."""
        certificate = self.certificate
        if not isinstance(certificate, MetricsCertificate):
            raise ValueError(
                "MetricsDisplay draws what certify_metrics returns; got a "
                f"{type(certificate).__name__}. BoundTermsDisplay draws a Certificate."
            )
        if not certificate.verify():
            raise ValueError(ALTERED)
        units = origin_of(certificate).units
        found = _panels(lines_of(certificate), units, check_count("max_rows", max_rows))
        self.axes_ = _lay_out(found, ax)
        first: dict[tuple[str, str], Any] = {}
        for panel, own in zip(found, self.axes_, strict=True):
            if (other := first.setdefault(_unit(panel.lines[0]), own)) is not own:
                own.sharex(other)
            _draw_panel(own, panel, units, bool(certificate.subgroups))
        self.ax_, self.figure_ = self.axes_[0], self.axes_[0].figure
        lines = {line.get_label(): line for own in self.axes_ for line in own.lines}
        handles = [lines[label] for label in _STYLES if label in lines]
        level = f"hold together, at {confidence(certificate.delta)} confidence"
        if ax is None:
            self.figure_.suptitle(f"Bounds on new {units} that all {level}")
            if handles:
                self.figure_.legend(
                    handles=handles, loc="outside lower center", ncols=3, frameon=False
                )
        else:
            # The figure is the user's, and a legend inside a panel would hide its few rows.
            self.axes_[-1].set_xlabel(f"▶ floor, ◀ ceiling, ● estimate\nall {level}", size="small")
        return self


def _unit(line: Line) -> tuple[str, str]:
    """Return a key that two bounds share only if one axis can measure both."""
    figure, entry = line.figure, line.entry
    if figure.comparison == RATIO or (entry and (entry.of_labels or entry.of_one_class)):
        return "", figure.comparison
    return (entry and entry.unit) or figure.base, figure.comparison


def _panels(lines: list[Line], units: str, max_rows: int) -> list[_Panel]:
    """Give a metric with several bounds its own panel, and put the rest together by unit."""
    counts = Counter(line.name for line in lines)
    together: dict[object, list[Line]] = {}
    for line in lines:
        alone = counts[line.name] == 1 and not line.between
        together.setdefault(_unit(line) if alone else line.name, []).append(line)
    return [
        _of_one_metric(members, units, max_rows)
        if isinstance(key, str)
        else _Panel("", members, [_metric_name(each.figure) for each in members])
        for key, members in together.items()
    ]


def _of_one_metric(lines: list[Line], units: str, max_rows: int) -> _Panel:
    first, labels = lines[0].figure, list(dict.fromkeys(line.label for line in lines))
    by_class, by_subgroup = len(labels) > 1, any(line.subgroup for line in lines)
    heading = _metric_name(first._replace(label=None) if by_class else first)
    if len(lines) > max_rows:
        heading += f"\nthe weakest {max_rows} of {len(lines):,} bounds"
        lines = sorted(lines, key=lambda line: line.figure.bound, reverse=not first.is_floor)
    else:
        lines = sorted(lines, key=lambda line: labels.index(line.label))

    def name(line: Line) -> str:
        if line.between and not by_class:
            return f"{len(line.between):,} subgroups"
        named = [f"class {literal(label_text(line.label))}"] if by_class else []
        subgroup = literal(line.subgroup) or f"all {units}"
        return ", ".join([*named, subgroup] if by_subgroup else named)

    return _Panel(heading, lines[:max_rows], _told_apart([*map(name, lines[:max_rows])]))


def _metric_name(figure: Figure) -> str:
    """Return the report's words, with a user's names shortened and the cap whole."""
    name = literal(metric_words(figure))
    if figure.label is not None:
        label = literal(label_text(figure.label))
        name += ("\n" if len(label) > len("for class") else " ") + f"for class {label}"
    return name if figure.cap is None else f"{name}\n{cap_words(figure)}"


def _told_apart(names: list[str]) -> list[str]:
    """Number the names that read the same, as long ones may once they are shortened."""
    return [
        name if names.count(name) == 1 else f"{name} ({names[:row].count(name) + 1})"
        for row, name in enumerate(names)
    ]


def _lay_out(found: list[_Panel], ax: Any) -> list[Any]:
    """Return an Axes for each panel. Panels with the same rows go side by side."""
    if ax is not None and len(found) == 1:
        return [ax]
    same_rows = all(panel.names == found[0].names for panel in found)
    n_columns = 1 if not same_rows or len(found) == 1 else 2 if len(found) in (2, 4) else 3
    rows = [found[start : start + n_columns] for start in range(0, len(found), n_columns)]
    heights = [_ROW * sum(1 + name.count("\n") for name in row[0].names) + 0.1 for row in rows]
    titles = sum(max(len(panel.title.splitlines()) for panel in row) for row in rows)
    longest = max(len(line) for panel in found for line in "\n".join(panel.names).split("\n"))
    width = max(7, _CHARACTER * longest + _AXIS * n_columns)
    height = 0.8 + sum(heights) + 0.4 * len(rows) + _LINE * titles
    grid = divided(ax, (width, height), (len(rows), n_columns), height_ratios=heights)
    made = [grid.figure.add_subplot(grid[divmod(i, n_columns)]) for i in range(len(found))]
    for index, own in enumerate(made):
        own.tick_params(labelleft=index % n_columns == 0)
    return made


def _draw_panel(ax: Any, panel: _Panel, units: str, has_subgroups: bool) -> None:
    rows, figures = np.arange(len(panel.lines)), [line.figure for line in panel.lines]
    trivial = np.array([line.says_nothing for line in panel.lines])
    bounds = np.where(trivial, np.nan, [figure.bound for figure in figures])
    estimates = np.array([figure.estimate for figure in figures], dtype=float)
    both = np.isfinite(bounds) & np.isfinite(estimates)
    ax.hlines(rows[both], bounds[both], estimates[both], PRICE, lw=3, zorder=1)
    kinds = np.array([_FLOOR if figure.is_floor else _CEILING for figure in figures])
    marks = ((kind, np.where(kinds == kind, bounds, np.nan)) for kind in (_FLOOR, _CEILING))
    for label, values in (_ESTIMATE, estimates), *marks:
        if np.isfinite(values).any():
            ax.plot(values, rows, linestyle="", label=label, **_STYLES[label])
    if figures[0].comparison == GAIN:
        ax.axvline(0, color=REFERENCE, lw=1, zorder=0)
    beside = {"xycoords": ax.get_yaxis_transform(), "textcoords": "offset points", "va": "center"}
    for row, line, kind in zip(rows, panel.lines, kinds, strict=True):
        colour = REFERENCE if trivial[row] else _STYLES[kind]["color"]
        ax.annotate(_note(line, units), (1, row), (4, 0), size="small", color=colour, **beside)
        if trivial[row]:
            ax.axhspan(row - 0.5, row + 0.5, color=REFERENCE, alpha=0.12, lw=0, zorder=0)
    ax.set_yticks(rows, panel.names)
    if has_subgroups:
        for tick, figure in zip(ax.yaxis.get_major_ticks(), figures, strict=False):
            tick.label1.set_fontweight("bold" if figure.subgroup is None else "normal")
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.set_title(panel.title, size="medium")
    ax.margins(x=0.08)
    ax.locator_params(axis="x", nbins=4)
    ax.ticklabel_format(axis="x", useOffset=False, scilimits=(-3, 5))
    ax.grid(alpha=0.2)
    ax.set_axisbelow(True)


def _note(line: Line, units: str) -> str:
    if not any(claim.n_samples for claim in line.claims):
        return f"no {units}"
    if line.says_nothing:
        return "says nothing"
    return f"{'≥' if line.figure.is_floor else '≤'} {bound_text(line.figure)}"


@dataclass(eq=False, repr=False)
class ReliabilityDisplay(Display):
    """The true share in each band of predicted probability. All the ranges hold together.

    A calibrated model lies on the diagonal. The ranges say nothing of differences within a band.

    Parameters
    ----------
    certificate : MetricsCertificate
        One that has "calibration_error", which may have been read from a file.
    """

    certificate: MetricsCertificate

    @classmethod
    def from_certificate(cls, certificate: MetricsCertificate, *, ax: Any = None) -> Self:
        """Draw what `certify_metrics` or `certify_predictions` returned, on any ``ax``."""
        return cls(certificate).plot(ax)

    def _draw(self, ax: Any) -> Any:
        found = self.certificate
        bands, words = reliability_of(found) if isinstance(found, MetricsCertificate) else ([], "")
        if not bands:
            raise ValueError('ReliabilityDisplay needs a certificate of "calibration_error".')
        if not found.verify():
            raise ValueError(ALTERED)
        ax = axes(ax)
        start, end, probability, frequency, low, high = np.array([band[:6] for band in bands]).T
        label = f"ranges that hold together, at {confidence(found.delta)} confidence"
        ax.bar((start + end) / 2, high - low, 0.9 * (end - start), low, color=PRICE, label=label)
        ax.plot([0, 1], [0, 1], color=REFERENCE, lw=1, label="calibrated")
        ax.plot(probability, frequency, "o", color=OBSERVED, label="observed")
        ax.set(xlabel=f"predicted probability of {literal(words)}", ylabel="true share")
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=3, fontsize="small")
        return ax
