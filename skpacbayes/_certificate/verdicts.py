"""What a report says of the requirements."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from .._core.claims import Claim
from .._metrics.figures import Figure
from .._metrics.requirements import Verdict, growth_needed, slack
from .._printing import exact, label_text, rounded
from .fields import MetricFields
from .report import Section

Words: TypeAlias = Callable[[Figure], str]


def verdict_words(terms: MetricFields) -> str:
    """Return what ends a certificate's repr."""
    endings = {None: "", True: "; requirements met", False: "; requirements not shown"}
    return endings[terms.meets_requirements]


def verdict_sentence(terms: MetricFields, title: Words) -> str:
    """Return what ends a report's first paragraph."""
    verdicts = terms._verdicts()
    unmet = [_requirement(each, title) for each in verdicts if not each.is_met]
    if unmet:
        return f" It is not shown to meet what was required: {', '.join(unmet)}."
    if len(verdicts) > 1:
        return " It meets every requirement."
    return " It meets the requirement." if verdicts else ""


def verdict_lines(terms: MetricFields, title: Words) -> tuple[str, ...]:
    """Return a page's verdict, which names what it is about and what it is not."""
    verdicts, lines = terms._verdicts(), []
    for opening, is_met in (("Required, and not shown", False), ("Required, and met", True)):
        if named := [_requirement(each, title) for each in verdicts if each.is_met == is_met]:
            lines.append(f"{opening}: {'; '.join(named)}.")
    if lines and any(terms._level(each) is None for each in terms._each()):
        lines.append("Nothing was required of the other figures, so judge them for yourself.")
    return tuple(lines)


def verdict_section(terms: MetricFields, title: Words, bound: Words) -> Section:
    def line(verdict: Verdict) -> str:
        figure, text = verdict.figure, "met" if verdict.is_met else "not shown"
        if verdict.n_bounds == 1:
            text += f". It is {bound(figure)}"
            is_given = verdict.is_met and figure.estimate is not None
            text += f", and its estimate is {rounded(figure.estimate or 0.0)}." if is_given else "."
            if any(e.metric == figure.metric and e.subgroup is not None for e in terms._each()):
                text += " That was required overall, and not of each subgroup."
        else:
            count = verdict.n_unmet or "all"
            text += f" by {count} of its {verdict.n_bounds} bounds. "
            text += f"{_place(figure)}, it is {bound(figure)}."
        if not verdict.is_met:
            size = terms.n_samples, terms._units
            text += " " + shortfall(figure, terms._claims, verdict.level, terms.delta, *size)
        return f"{_requirement(verdict, title)}: {text}"

    verdicts = terms._verdicts()
    rows, passes = tuple((line(each),) for each in verdicts), tuple(e.is_met for e in verdicts)
    return Section("Requirements", rows, passes=passes)


def shortfall(
    figure: Figure, claims: Sequence[Claim], level: float, delta: float, size: int, units: str
) -> str:
    """Say why a bound from ``size`` certified units misses a level, and whether more would help."""
    if figure.estimate is None:
        return f"No certified {units} give it an estimate."
    opening, room = (
        f"The estimate, {rounded(figure.estimate)},",
        slack(figure, figure.estimate, level),
    )
    if room <= 0:
        verb = "itself falls short" if room else "has no room to spare"
        text = f"{opening} {verb}, so more {units} are unlikely to help."
        # Half of the way to the bound is about one standard error.
        is_close = 0 < -room < slack(figure, figure.estimate, figure.bound) / 2
        return text + (" But it is close enough to be bad luck." if is_close else "")
    factor = growth_needed(figure, claims, level, delta)
    if factor is None:
        return (
            f"{opening} is good enough, but more {units} alone are unlikely to show it: part of "
            "the bound's margin, such as that for scores beside a threshold, would not shrink."
        )
    more = int(float(f"{math.ceil(size * max(factor - 1, 1e-9)):.2g}"))
    return (
        f"{opening} is good enough. If it holds, about {more:,} more certified {units} would show "
        "it (an estimate)."
    )


def _requirement(verdict: Verdict, title: Words) -> str:
    figure = verdict.figure if verdict.n_bounds == 1 else verdict.figure._replace(label=None)
    return f"{title(figure)} {figure.direction} {exact(verdict.level)}"


def _place(figure: Figure) -> str:
    rows = "Overall" if figure.subgroup is None else f"In subgroup {label_text(figure.subgroup)}"
    return rows if figure.label is None else f"{rows}, for class {label_text(figure.label)}"
