"""What a monitor says to a reader."""

import math
from collections.abc import Iterator

from .._certificate.access import headline_of, origin_of
from .._certificate.figures import claim_text
from .._certificate.report import Report, Section, counted
from .._printing import exact, rounded
from .state import Alarm, Contents, Track, log_level
from .watches import Plan, Watch

_MOST_TOLD = 5  # refuted bounds that get a paragraph. The table has them all
_EVIDENCE = "The evidence against a bound starts at 1, and grows while the data is worse than it."


def describe(contents: Contents, plan: Plan) -> Report:
    certificate, state = contents.certificate, contents.state
    units = origin_of(certificate).units
    pairs = list(zip(plan.watches, state.tracks, strict=True))
    alarms = refuted(contents, plan)
    seen = f"{counted(state.n_batches, 'batches')} ({counted(state.n_units, units)})"
    chance = f"{100 * contents.false_alarm:.12g}%"
    if alarms:
        statement = (
            f"ALARM: the certificate of this {certificate.model} was refuted at batch "
            f"{alarms[0][1].batch:,}. The monitor has seen {seen}."
        )
        opening = [_refutation(*each, units) for each in alarms[:_MOST_TOLD]]
        opening.append(
            f"The chance of ever refuting a true bound is at most {chance}. So the data has "
            "probably changed, or the certificate never held for it. Stop quoting the certificate."
        )
    else:
        statement = f"No alarm for this {certificate.model} after {seen}."
        opening = [
            "That does not show that the certificate still holds: a small or recent change takes "
            f"more {units} to see. It shows only that these batches have not refuted it.",
            f"While its bounds hold, the chance of ever raising an alarm is at most {chance}.",
        ]
    header = ("metric", "bound", "recent", "overall", units, "evidence", "alarm at", "status")
    rows = tuple(_row(*each, contents.false_alarm) for each in pairs)
    record = (
        ("certificate", headline_of(certificate)),
        ("its digest", origin_of(certificate).digest),
        ("false_alarm", exact(contents.false_alarm)),
        ("tolerance", exact(contents.tolerance)),
    )
    return Report(
        statement=statement,
        opening=tuple(opening),
        sections=(
            Section("Watched", rows, header, lead=(_EVIDENCE,)),
            Section("Not watched", tuple((f"{title}: {why}.",) for title, why in plan.unwatched)),
            Section("Notes", tuple((text,) for text in _notes(contents, pairs))),
        ),
        audit=(Section("Record", record, ("item", "value")),),
        warns=bool(alarms),
    )


def refuted(contents: Contents, plan: Plan) -> list[tuple[Watch, Alarm]]:
    """Return the bounds that were refuted, the earliest first."""
    pairs = zip(plan.watches, contents.state.tracks, strict=True)
    found = [(watch, track.alarm) for watch, track in pairs if track.alarm]
    return sorted(found, key=lambda each: each[1].batch)


def _refutation(watch: Watch, alarm: Alarm, units: str) -> str:
    estimate = rounded(watch.shown(alarm.mean_loss))
    return (
        f"The {watch.title} was to be {claim_text(watch.figure)}, and batch {alarm.batch:,} "
        f"refuted that. The change began at about batch {alarm.onset:,}. From then until the "
        f"alarm, the estimate was {estimate}, on {counted(alarm.n_units, units)}."
    )


def _row(watch: Watch, track: Track, false_alarm: float) -> tuple[str, ...]:
    n_units = sum(track.counts)
    recent, overall = (
        rounded(watch.shown(mean)) if n_units else "none"
        for _, mean in (track.recent(), track.since(0))
    )
    status = "not refuted" if n_units else "no data"
    if track.alarm:
        status = f"refuted at batch {track.alarm.batch:,}"
    evidence = _power(track.log_evidence[-1] if track.log_evidence else 0.0)
    level = _power(log_level(watch, false_alarm))
    claim = claim_text(watch.figure)
    return watch.title, claim, recent, overall, f"{n_units:,}", evidence, level, status


def _power(log: float) -> str:
    return exact(float(f"{math.exp(log):.3g}")) if log < math.log(1e6) else "over 1e6"


def _notes(contents: Contents, pairs: list[tuple[Watch, Track]]) -> Iterator[str]:
    state = contents.state
    if contents.tolerance:
        yield f"Each bound is the certificate's, moved outwards by {exact(contents.tolerance)}."
    idle = [watch for watch, track in pairs if state.ends and not track.counts[-1]]
    for name in dict.fromkeys(name for watch in idle for name in watch.needs):
        yield f"Some bounds had no data in the last batch. They need {name}, and a row that counts."
    if any(watch.metric.over_classes for watch, _ in pairs):
        yield (
            "In a mean over the classes, one that a batch lacks counts as faultless. Small batches "
            "therefore flatter the figure, and can hide a change."
            if origin_of(contents.certificate).grouped
            else "A mean over the classes counts only the batches that hold every class."
        )
    if state.n_repeats:
        yield (
            f"{counted(state.n_repeats, 'batches')} equalled the one before. Such batches "
            "of labels can be equal by chance, so all were counted."
        )
