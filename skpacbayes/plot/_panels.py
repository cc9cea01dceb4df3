"""How the bounds of a `MetricsCertificate` are shared among axes, and what each is called."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .._certificate.metrics_report import title
from .._metrics.figures import Figure
from .._metrics.formulas import RATIO
from .._metrics.table import METRICS
from .._printing import label_text
from ._drawing import literal

_SHARED_UNITS = {
    **dict.fromkeys(
        (*(name for name in METRICS if METRICS[name].of_labels), "roc_auc", "average_precision"),
        "accuracy",
    ),
    "root_mean_squared_error": "mean_absolute_error",
}


class Panel(NamedTuple):
    title: str
    figures: list[Figure]
    names: list[str]  # one for each figure


def unit(figure: Figure) -> str:
    """Return a key that two figures share only if one axis can measure both."""
    if figure.comparison == RATIO:
        return f" {RATIO}"
    return f"{_SHARED_UNITS.get(figure.base, figure.base)} {figure.comparison}"


def panels(figures: Sequence[Figure], units: str, max_rows: int) -> list[Panel]:
    """Give a metric with several bounds its own panel, and put the rest together by unit."""
    counts = Counter(figure.metric for figure in figures)
    together: dict[tuple[bool, str], list[Figure]] = {}
    for figure in figures:
        alone = counts[figure.metric] == 1 and not figure.between
        together.setdefault((alone, unit(figure) if alone else figure.metric), []).append(figure)
    return [
        Panel("", members, [_metric_name(each) for each in members])
        if alone
        else _of_one_metric(members, units, max_rows)
        for (alone, _), members in together.items()
    ]


def _of_one_metric(figures: list[Figure], units: str, max_rows: int) -> Panel:
    by_class = len({figure.label for figure in figures}) > 1
    by_subgroup = any(figure.subgroup is not None for figure in figures)
    heading = _metric_name(figures[0]._replace(label=None) if by_class else figures[0])
    if len(figures) > max_rows:
        heading += f"\nthe weakest {max_rows} of {len(figures):,} bounds"
        figures = sorted(figures, key=lambda each: each.bound * (1 if each.is_floor else -1))
        figures = figures[:max_rows]
    elif by_class:
        order = list(dict.fromkeys(figure.label for figure in figures))
        figures = sorted(figures, key=lambda each: order.index(each.label))

    def name(figure: Figure) -> str:
        subgroup = f"all {units}" if figure.subgroup is None else _label(figure.subgroup)
        named = [f"class {_label(figure.label)}"] if by_class else []
        if figure.between and not by_class:
            return f"{len(figure.between):,} subgroups"
        return ", ".join([*named, subgroup] if by_subgroup else named)

    return Panel(heading, figures, _told_apart([name(figure) for figure in figures]))


def _metric_name(figure: Figure) -> str:
    """Return the report's words, with a user's names shortened and the cap whole."""
    name = literal(title(figure._replace(label=None, cap=None)))
    if figure.label is not None:
        label = _label(figure.label)
        name += ("\n" if len(label) > len("for class") else " ") + f"for class {label}"
    cap = title(figure).removeprefix(title(figure._replace(cap=None))).strip()
    return f"{name}\n{cap}" if cap else name


def _label(label: object) -> str:
    return literal(label_text(label))


def _told_apart(names: list[str]) -> list[str]:
    """Number the names that read the same, as long ones may once they are shortened."""
    return [
        name if names.count(name) == 1 else f"{name} ({names[:row].count(name) + 1})"
        for row, name in enumerate(names)
    ]
