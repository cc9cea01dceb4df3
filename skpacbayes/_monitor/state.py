"""What a monitor remembers, and its JSON: the wealth behind its alarm, and a bounded history."""

import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._certificate.reading import read_certificate
from .._storage.claims import MAX_CLAIMS
from .._storage.codecs import (
    FLAG,
    LABEL,
    NUMBER,
    TEXT,
    Codec,
    Entry,
    count,
    listed,
    optional,
    read_entries,
    record,
    within,
    write_entries,
)
from .._storage.strict_json import MAX_SIZE, digest, parse, read_version, typed, write_document
from ..bounds._betting import N_STAKES, advance, log_evidence, log_growth, stakes
from .batches import Classes
from .watches import MAX_WATCHED, AnyCertificate, Losses, Watch

MAX_PERIODS = 120  # ten years of monthly batches
_MAX_POINTS = 12_000  # over all the bounds, which keeps the JSON within what can be read
_RECENT_UNITS = 500
_FORMAT, _VERSION = "skpacbayes monitor", 1


class Alarm(NamedTuple):
    """When a bound was refuted, and what the batches from the likely change until then showed."""

    batch: int
    onset: int
    n_units: int
    mean_loss: float


class Track(NamedTuple):
    """One bound's bets. The last four fields have an entry for each period of the history."""

    number: int
    log_wealth: tuple[float, ...] = (-math.inf,) * N_STAKES
    alarm: Alarm | None = None
    counts: tuple[int, ...] = ()  # of the units that counted
    weights: tuple[float, ...] = ()  # of those units, in all
    mean_losses: tuple[float, ...] = ()
    log_evidence: tuple[float, ...] = ()  # the most at the end of any of the period's batches

    def since(self, period: int) -> tuple[int, float]:
        """Return the number of units from one period on, and their mean loss."""
        return sum(self.counts[period:]), _pooled(self.weights[period:], self.mean_losses[period:])

    def recent(self) -> tuple[int, float]:
        """Return the same for the fewest latest periods that give a steady figure."""
        n_short = int((np.cumsum(self.counts[::-1]) < _RECENT_UNITS).sum())
        return self.since(-n_short - 1)


class State(NamedTuple):
    """A period is one batch, or several old ones that were pooled."""

    tracks: tuple[Track, ...]
    ends: tuple[int, ...] = ()  # the number of each period's last batch
    n_units: int = 0
    n_repeats: int = 0  # of batches that equalled the one before, perhaps by chance
    last_batch: str = ""  # its hashes, with a space between them

    @property
    def n_batches(self) -> int:
        return self.ends[-1] if self.ends else 0


def log_level(watch: Watch, false_alarm: float) -> float:
    """Return the log of the evidence that refutes a bound."""
    return -math.log(false_alarm) - math.log(watch.share)


def after_batch(
    state: State,
    watches: Sequence[Watch],
    losses: Sequence[Losses],
    size: int,
    false_alarm: float,
    is_suspect: bool,
) -> State:
    """Return the state after a batch of ``size`` units, given each watch's losses on it.

    No bet may win on a batch that ``is_suspect`` of having been counted before.
    """
    ends, n_units, tracks = (*state.ends, state.n_batches + 1), state.n_units + size, []
    for watch, track, own in zip(watches, state.tracks, losses, strict=True):
        odds = stakes(watch.limit, watch.ceiling)
        growth = log_growth(own.beside(watch.limit), watch.limit, odds)
        growth = np.minimum(growth, 0) if is_suspect else growth
        wealth = advance(np.array(track.log_wealth), growth, state.n_units, n_units)
        track = track._replace(
            log_wealth=tuple(wealth.tolist()),
            counts=(*track.counts, len(own.weights)),
            weights=(*track.weights, math.fsum(own.weights)),
            mean_losses=(*track.mean_losses, min(own.mean, watch.ceiling)),
            log_evidence=(*track.log_evidence, log_evidence(wealth, n_units)),
        )
        if track.alarm is None and track.log_evidence[-1] >= log_level(watch, false_alarm):
            first = _onset(track, watch.limit)
            alarm = Alarm(ends[-1], (0, *ends)[first] + 1, *track.since(first))
            track = track._replace(alarm=alarm)
        tracks.append(track)
    state = state._replace(tracks=tuple(tracks), ends=ends, n_units=n_units)
    return _shortened(state) if len(ends) > _most_periods(state) else state


def fullest(state: State) -> State:
    """Return a state that takes at least as much room in JSON as this one ever will."""
    count, number, n = 10**15, -1.2345678901234567e-100, _most_periods(state)
    alarm, numbers = Alarm(count, count, count, number), (number,) * n
    track = Track(count, (number,) * N_STAKES, alarm, (count,) * n, numbers, numbers, numbers)
    return State((track,) * len(state.tracks), (count,) * n, count, count, "#" * 300)


def _most_periods(state: State) -> int:
    return min(MAX_PERIODS, _MAX_POINTS // len(state.tracks))


def _onset(track: Track, limit: float) -> int:
    """Return the period from which the losses lie the most standard errors above their limit."""
    weights = np.array(track.weights[::-1]) / sum(track.weights)
    excess = np.cumsum(weights * (np.array(track.mean_losses[::-1]) - limit))
    return len(weights) - 1 - int(np.argmax(excess / np.sqrt(np.cumsum(weights) + 1e-300)))


def _shortened(state: State) -> State:
    """Pool the two neighbouring periods that are shortest for their age, but never the last."""
    edges = np.array((0, *state.ends))
    first = int(np.argmin((edges[2:-1] - edges[:-3]) / (edges[-1] - edges[2:-1])))
    pair = slice(first, first + 2)

    def spliced(values: tuple[Any, ...], pooled: Any) -> tuple[Any, ...]:
        return *values[:first], pooled, *values[first + 2 :]

    def pool(track: Track) -> Track:
        mean_loss = _pooled(track.weights[pair], track.mean_losses[pair])
        return track._replace(
            counts=spliced(track.counts, sum(track.counts[pair])),
            weights=spliced(track.weights, sum(track.weights[pair])),
            mean_losses=spliced(track.mean_losses, mean_loss),
            log_evidence=spliced(track.log_evidence, max(track.log_evidence[pair])),
        )

    ends = spliced(state.ends, state.ends[first + 1])
    return state._replace(tracks=tuple(map(pool, state.tracks)), ends=ends)


def _pooled(weights: Sequence[float], means: Sequence[float]) -> float:
    total = math.fsum(weights)
    return math.fsum(w / total * x for w, x in zip(weights, means, strict=True) if w)


class Contents(NamedTuple):
    """All of a monitor that does not follow from the rest."""

    certificate: AnyCertificate
    false_alarm: float
    tolerance: float
    classes: Classes | None
    state: State

    @property
    def alarm(self) -> bool:
        return any(track.alarm for track in self.state.tracks)


_ALARM = record(
    Alarm,
    Entry("batch", count(1)),
    Entry("onset", count(1)),
    Entry("n_units", count()),
    Entry("mean_loss", within(0)),
)
_TRACK = record(
    Track,
    Entry("number", count()),
    Entry("alarm", optional(_ALARM)),
    Entry("log_wealth", listed(NUMBER, N_STAKES, N_STAKES)),
    Entry("counts", listed(count(), MAX_PERIODS)),
    Entry("weights", listed(within(0), MAX_PERIODS)),
    Entry("mean_losses", listed(within(0), MAX_PERIODS)),
    Entry("log_evidence", listed(NUMBER, MAX_PERIODS)),
)
_STATE = record(
    State,
    Entry("n_units", count()),
    Entry("n_repeats", count()),
    Entry("last_batch", TEXT),
    Entry("period_ends", listed(count(1), MAX_PERIODS), "ends"),
    Entry("bounds", listed(_TRACK, MAX_WATCHED, 1), "tracks"),
)
_CLASSES = record(
    Classes, Entry("labels", listed(LABEL, 10 * MAX_CLAIMS)), Entry("size", optional(count(1)))
)
_CERTIFICATE = Codec(
    lambda each: parse(each.to_json()),
    lambda value, key: read_certificate(json.dumps(typed(value, dict, key)).encode()),
)
_ENTRIES = (
    Entry("alarm", FLAG, is_derived=True),
    Entry("false_alarm", within(0, 1, "neither")),
    Entry("tolerance", within(0, closed="left")),
    Entry("classes", optional(_CLASSES)),
    Entry("state", _STATE),
    Entry("certificate", _CERTIFICATE),
)


def write_contents(contents: Contents) -> str:
    document = {"format": _FORMAT, "format_version": _VERSION, **write_entries(_ENTRIES, contents)}
    document["digest"] = digest(document)
    if len(text := write_document(document)) > MAX_SIZE:
        text = json.dumps(document, separators=(",", ":"), allow_nan=False)
    try:
        parse(text)
    except ValueError as error:
        raise ValueError(
            f"This monitor could not be read back: {error}. Certify fewer metrics or subgroups."
        ) from error
    return text


def read_contents(text: str | bytes | bytearray) -> Contents:
    """Raise a ValueError that ends the sentence "Cannot read this monitor: …"."""
    document = parse(text)
    try:
        # A certificate's version may be higher, and is no reason to upgrade.
        if str(document["format"]).endswith("certificate"):
            raise ValueError("it is a certificate. Read it as one, and pass that to RiskMonitor")
        read_version(document, _FORMAT, _VERSION)
        if document.pop("digest") != digest(document):
            raise ValueError(
                "it was edited or damaged after it was saved, as its digest shows. Use an "
                "unedited copy, or start a new monitor from the certificate"
            )
        contents = Contents(**read_entries(_ENTRIES, document))
    except KeyError as error:
        raise ValueError(f'"{error.args[0]}" is missing') from error
    ends, tracks = contents.state.ends, contents.state.tracks
    lengths = {len(history) for track in tracks for history in track[-4:]}
    if lengths != {len(ends)} or list(ends) != sorted(set(ends)):
        raise ValueError("the parts of its history do not fit each other")
    if not contents.certificate.verify():
        raise ValueError("its certificate fails verify()")
    return contents
