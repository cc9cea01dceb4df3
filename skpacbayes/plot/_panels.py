"""How the bounds of a `MetricsCertificate` are shared among axes, and what each is called."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .._certificate.figures import Line, cap_words, metric_words
from .._metrics.figures import Figure
from .._metrics.formulas import RATIO
from .._printing import label_text
from ._drawing import literal


class Panel(NamedTuple):
    title: str
    lines: list[Line]
    names: list[str]  # one for each line


def unit(line: Line) -> tuple[str, str]:
    """Return a key that two bounds share only if one axis can measure both."""
    figure, entry = line.figure, line.entry
    if figure.comparison == RATIO or (entry and (entry.of_labels or entry.of_one_class)):
        return "", figure.comparison
    return (entry and entry.unit) or figure.base, figure.comparison


def panels(lines: Sequence[Line], units: str, max_rows: int) -> list[Panel]:
    """Give a metric with several bounds its own panel, and put the rest together by unit."""
    counts = Counter(line.name for line in lines)
    together: dict[object, list[Line]] = {}
    for line in lines:
        alone = counts[line.name] == 1 and not line.between
        together.setdefault(unit(line) if alone else line.name, []).append(line)
    return [
        _of_one_metric(members, units, max_rows)
        if isinstance(key, str)
        else Panel("", members, [_metric_name(each.figure) for each in members])
        for key, members in together.items()
    ]


def _of_one_metric(lines: list[Line], units: str, max_rows: int) -> Panel:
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

    return Panel(heading, lines[:max_rows], _told_apart([*map(name, lines[:max_rows])]))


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
