"""What a report says of the requirements."""

import math
from collections.abc import Sequence

from .._core.claims import Claim
from .._metrics.figures import Figure
from .._metrics.requirements import Verdict, growth_needed, slack
from .._printing import confidence, exact, label_text, rounded
from .fields import MetricFields
from .figures import claim_text, title
from .report import Outcome, Section

# The worst comes first.
_OUTCOMES = _FAILS, _NOT_SHOWN, _MET = (
    Outcome("shown to fail", "✗", "bad"),
    Outcome("not shown", "?", "open"),
    Outcome("met", "✓", "good"),
)


def _outcome(verdict: Verdict) -> Outcome:
    return _MET if verdict.is_met else _FAILS if verdict.fails else _NOT_SHOWN


def _by_outcome(terms: MetricFields) -> dict[Outcome, list[str]]:
    """Return the requirements in words, under each outcome that some have."""
    found: dict[Outcome, list[str]] = {}
    for verdict in sorted(terms._verdicts(), key=lambda each: _OUTCOMES.index(_outcome(each))):
        found.setdefault(_outcome(verdict), []).append(_requirement(terms, verdict))
    return found


def verdict_words(terms: MetricFields) -> str:
    """Return what ends a certificate's repr."""
    return next((f"; requirements {outcome.words}" for outcome in _by_outcome(terms)), "")


def verdict_sentence(terms: MetricFields) -> str:
    """Return what ends a report's first paragraph."""
    found = _by_outcome(terms)
    met, openings = found.pop(_MET, []), {_FAILS: "shown to fail", _NOT_SHOWN: "not shown to meet"}
    if found:
        missed = (f"{openings[each]} what was required: {', '.join(found[each])}" for each in found)
        return "".join(f" It is {text}." for text in missed)
    if len(met) > 1:
        return " It meets every requirement."
    return " It meets the requirement." if met else ""


def verdict_lines(terms: MetricFields) -> tuple[str, ...]:
    """Return a page's verdict, which names what it is about and what it is not."""
    found = _by_outcome(terms)
    lines = [f"Required, and {outcome.words}: {'; '.join(found[outcome])}." for outcome in found]
    if lines and len(terms._levels()) < len(terms._figures):
        lines.append("Nothing was required of the other figures, so judge them for yourself.")
    return tuple(lines)


def verdict_section(terms: MetricFields) -> Section:
    verdicts = terms._verdicts()
    rows = tuple((_explained(terms, each),) for each in verdicts)
    level = confidence(terms.delta)
    text = f"A failure is shown by a bound from the other side, with {level} confidence of its own."
    lead = (text,) if terms.fails_requirements else ()
    return Section("Requirements", rows, lead=lead, outcomes=tuple(map(_outcome, verdicts)))


def _explained(terms: MetricFields, verdict: Verdict) -> str:
    figure, text = verdict.figure, f"{_requirement(terms, verdict)}: {_outcome(verdict).words}"
    shown = claim_text(verdict.other_end if verdict.fails and verdict.other_end else figure)
    is_alone = len(verdict.figures) == 1
    if figure.estimate is not None and (verdict.fails or (verdict.is_met and is_alone)):
        shown += f", and its estimate is {rounded(figure.estimate)}"
    if is_alone:
        text += f". It is {shown}"
        if not verdict.is_local and _has_subgroups(terms, figure):
            text += ". That was required overall, and not of each subgroup"
    else:
        counted = f" by {verdict.n_unmet or 'all'} of its {len(verdict.figures)} bounds"
        text += ". " if verdict.fails else f"{counted}. "
        subgroup = figure.subgroup
        text += "Overall" if subgroup is None else f"In subgroup {terms._subgroup_text(subgroup)}"
        text += "" if figure.label is None else f", for class {label_text(figure.label)}"
        text += f", it is {shown}"
    if verdict.is_met or verdict.fails:
        return f"{text}."
    given = terms._claims, verdict.level, terms.delta, terms.n_samples, terms._units
    return f"{text}. {shortfall(figure, *given, is_open=verdict.other_end is not None)}"


def shortfall(
    figure: Figure,
    claims: Sequence[Claim],
    level: float,
    delta: float,
    size: int,
    units: str,
    *,
    is_open: bool = False,
) -> str:
    """Say why a bound from ``size`` certified units misses a level, and whether more would help.

    It ``is_open`` if the bound from the other side does not settle it either.
    """
    if figure.estimate is None:
        return f"No certified {units} give it an estimate."
    opening = f"The estimate, {rounded(figure.estimate)},"
    room = slack(figure, figure.estimate, level)
    if not room:
        return f"{opening} has no room to spare, so more {units} are unlikely to help."
    if room < 0:
        # Each is about one standard error or more. The first is far more if the bound is loose.
        n_counted = claims[figure.claims[0]].n_samples or 1
        by_size = max(1.0, abs(figure.estimate)) / math.sqrt(n_counted)
        if is_open or -room < min(slack(figure, figure.estimate, figure.bound) / 2, by_size):
            return f"{opening} falls short, but that may be bad luck. More {units} would tell."
        return f"{opening} itself falls short, so more {units} are unlikely to help."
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


def _has_subgroups(terms: MetricFields, figure: Figure) -> bool:
    return any(e.metric == figure.metric and e.subgroup is not None for e in terms._each())


def _requirement(terms: MetricFields, verdict: Verdict) -> str:
    figure = verdict.figure._replace(label=None) if verdict.figures[1:] else verdict.figure
    text = f"{title(figure)} {figure.direction} {exact(verdict.level)}"
    if not (verdict.is_local and _has_subgroups(terms, figure)):
        return text
    place = figure.subgroup
    return text + (" overall" if place is None else f" in subgroup {terms._subgroup_text(place)}")
