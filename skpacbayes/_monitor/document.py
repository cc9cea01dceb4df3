"""A monitor as JSON: its settings, its state and its certificate, under one digest."""

import json
from typing import NamedTuple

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
from ..bounds._betting import N_STAKES
from .batches import Classes
from .state import MAX_PERIODS, Alarm, State, Track
from .watches import MAX_WATCHED, AnyCertificate

_FORMAT, _VERSION = "skpacbayes monitor", 1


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


def write(contents: Contents) -> str:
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


def read(text: str | bytes | bytearray) -> Contents:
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
