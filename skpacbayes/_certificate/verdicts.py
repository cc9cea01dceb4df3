"""What a report says of the requirements."""

import math
from collections.abc import Sequence

from .._core.claims import Claim
from .._metrics.figures import Figure
from .._metrics.requirements import Verdict, growth_needed, slack
from .._printing import exact, label_text, rounded
from .fields import MetricFields
from .figures import claim_text, title
from .report import Outcome, Section

# The worst comes first.
_OUTCOMES = _NOT_SHOWN, _MET = Outcome("not shown", "✗", "bad"), Outcome("met", "✓", "good")


def _outcome(verdict: Verdict) -> Outcome:
    return _MET if verdict.is_met else _NOT_SHOWN


def _by_outcome(terms: MetricFields) -> dict[Outcome, list[str]]:
    """Return the requirements in words, under each outcome that some have."""
    found: dict[Outcome, list[str]] = {}
    for verdict in sorted(terms._verdicts(), key=lambda each: _OUTCOMES.index(_outcome(each))):
        found.setdefault(_outcome(verdict), []).append(_requirement(verdict))
    return found


def verdict_words(terms: MetricFields) -> str:
    """Return what ends a certificate's repr."""
    return next((f"; requirements {outcome.words}" for outcome in _by_outcome(terms)), "")


def verdict_sentence(terms: MetricFields) -> str:
    """Return what ends a report's first paragraph."""
    found = _by_outcome(terms)
    met = found.pop(_MET, [])
    if unmet := [text for texts in found.values() for text in texts]:
        return f" It is not shown to meet what was required: {', '.join(unmet)}."
    if len(met) > 1:
        return " It meets every requirement."
    return " It meets the requirement." if met else ""


def verdict_lines(terms: MetricFields) -> tuple[str, ...]:
    """Return a page's verdict, which names what it is about and what it is not."""
    found = _by_outcome(terms)
    lines = [f"Required, and {outcome.words}: {'; '.join(found[outcome])}." for outcome in found]
    if lines and any(terms._level(each) is None for each in terms._each()):
        lines.append("Nothing was required of the other figures, so judge them for yourself.")
    return tuple(lines)


def verdict_section(terms: MetricFields) -> Section:
    verdicts = terms._verdicts()
    rows = tuple((_explained(terms, each),) for each in verdicts)
    return Section("Requirements", rows, outcomes=tuple(map(_outcome, verdicts)))


def _explained(terms: MetricFields, verdict: Verdict) -> str:
    figure, text = verdict.figure, f"{_requirement(verdict)}: {_outcome(verdict).words}"
    if verdict.n_bounds == 1:
        text += f". It is {claim_text(figure)}"
        if verdict.is_met and figure.estimate is not None:
            text += f", and its estimate is {rounded(figure.estimate)}"
        if any(e.metric == figure.metric and e.subgroup is not None for e in terms._each()):
            text += ". That was required overall, and not of each subgroup"
    else:
        text += f" by {verdict.n_unmet or 'all'} of its {verdict.n_bounds} bounds. "
        subgroup = figure.subgroup
        text += "Overall" if subgroup is None else f"In subgroup {terms._subgroup_text(subgroup)}"
        text += "" if figure.label is None else f", for class {label_text(figure.label)}"
        text += f", it is {claim_text(figure)}"
    if verdict.is_met:
        return f"{text}."
    size = terms.n_samples, terms._units
    return f"{text}. {shortfall(figure, terms._claims, verdict.level, terms.delta, *size)}"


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


def _requirement(verdict: Verdict) -> str:
    figure = verdict.figure if verdict.n_bounds == 1 else verdict.figure._replace(label=None)
    return f"{title(figure)} {figure.direction} {exact(verdict.level)}"
