"""A monitor's batches beside their bound, and the evidence beside the alarm's level."""

import math
import textwrap
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._certificate.access import origin_of
from .._certificate.figures import claim_text
from .._checks import check_count
from .._monitor.monitor import RiskMonitor, history_of
from .._monitor.state import Track, log_level
from .._monitor.watches import Watch
from .._printing import one_line
from ._base import BOUND, OBSERVED, OTHER_BOUND, REFERENCE, divided

_HEADROOM = 2.0  # evidence is drawn up to this power of the alarm's level, so the rise stays clear
_TITLE_WIDTH = 48


@dataclass(eq=False, repr=False)
class MonitorDisplay:
    """Each batch's figure against its bound, and the evidence against the alarm's level.

    A batch may fall beyond its bound by chance. Old batches are pooled, and drawn as bars.

    Parameters
    ----------
    monitor : RiskMonitor
        The monitor to draw, which may have been read from a file.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes, of shape (n_bounds, 2)
        For each bound, its figures and its evidence.
    """

    monitor: RiskMonitor

    @classmethod
    def from_monitor(cls, monitor: RiskMonitor, *, max_bounds: int = 4, ax: Any = None) -> Self:
        """Draw a monitor as it stands, after at least one batch.

        ``max_bounds`` is the most bounds to draw. If there are more, the refuted ones come first,
        and then those that are nearest to an alarm.
        """
        return cls(monitor).plot(ax=ax, max_bounds=max_bounds)

    def plot(self, ax: Any = None, *, max_bounds: int = 4) -> Self:
        """Draw as `BoundTermsDisplay.plot` does. ``max_bounds`` is as in `from_monitor`."""
        monitor = self.monitor
        if not isinstance(monitor, RiskMonitor):
            raise ValueError(f"MonitorDisplay draws a RiskMonitor; got a {type(monitor).__name__}.")
        if not monitor.n_batches:
            raise ValueError("This monitor has had no batch yet. Call update first.")
        watches, state, false_alarm = history_of(monitor)

        def urgency(pair: tuple[Watch, Track]) -> tuple[float, float]:
            watch, track = pair
            short = log_level(watch, false_alarm) - track.log_evidence[-1]
            return track.alarm.batch if track.alarm else math.inf, short

        every = sorted(zip(watches, state.tracks, strict=True), key=urgency)
        shown = sorted(every[: check_count("max_bounds", max_bounds)], key=lambda p: p[0].number)
        grid = divided(ax, (9, 1.3 + 2.1 * len(shown)), (len(shown), 2))
        self.axes_ = grid.subplots(sharex=True, squeeze=False)
        self.ax_, self.figure_ = self.axes_[0, 0], self.axes_[0, 0].figure
        edges = np.array((0, *state.ends))
        for (left, right), (watch, track) in zip(self.axes_, shown, strict=True):
            _draw_figures(left, watch, track, edges)
            _draw_evidence(right, track, edges, log_level(watch, false_alarm))
        for own in self.axes_.flat:
            own.set_xlim(0, 1.02 * edges[-1] + 0.5)
            own.locator_params(axis="x", integer=True, nbins=6)
            own.grid(alpha=0.2)
            own.set_axisbelow(True)
        for own in self.axes_[-1]:
            own.set_xlabel("batch")
        found = (zip(*own.get_legend_handles_labels(), strict=True) for own in self.axes_.flat)
        handles = {label: handle for each in found for handle, label in each}
        if ax is None:
            alarm = every[0][1].alarm
            title = f"Alarm at batch {alarm.batch:,}" if alarm else "No alarm so far"
            rest = f" ({len(shown)} of {len(every):,} bounds)" if every[len(shown) :] else ""
            self.figure_.suptitle(f"{title}, on new {origin_of(monitor.certificate).units}{rest}")
            self.figure_.legend(
                handles.values(), handles, loc="outside lower center", ncols=4, frameon=False
            )
        else:
            self.axes_[0, 1].legend(handles.values(), handles, fontsize="x-small")
        return self


def _draw_figures(ax: Any, watch: Watch, track: Track, edges: Any) -> None:
    values = np.where(track.counts, [watch.shown(mean) for mean in track.mean_losses], np.nan)
    first, last = edges[:-1] + 1, edges[1:]
    single = first == last
    ax.plot(last[single], values[single], "o", color=OBSERVED, ms=4, label="one batch")
    if not single.all():
        pooled = values[~single], first[~single] - 0.5, last[~single] + 0.5
        ax.hlines(*pooled, OBSERVED, lw=2.5, label="several batches")
    ax.axhline(watch.figure.bound, color=BOUND, label="bound")
    if track.alarm:
        span = track.alarm.onset - 0.5, track.alarm.batch + 0.5
        ax.axvspan(*span, color=OTHER_BOUND, alpha=0.1, lw=0, label="likely change, until alarm")
    title = f"{one_line(watch.title)}: {claim_text(watch.figure)}"
    lines = textwrap.fill(title, _TITLE_WIDTH, max_lines=3, placeholder="…")
    ax.set_title(lines.replace("$", r"\$"), size="medium")


def _draw_evidence(ax: Any, track: Track, edges: Any, level: float) -> None:
    top = min(_HEADROOM * max(level, 1), 700)
    logs = np.array((0, *track.log_evidence))
    ax.plot(edges, np.exp(np.minimum(logs, min(top + 5, 705))), color=REFERENCE, label="evidence")
    ax.axhline(math.exp(min(level, top)), color=OTHER_BOUND, ls="--", label="alarm level")
    ax.set_yscale("log")
    ax.set_ylim(math.exp(logs.min() - 0.5), math.exp(top))
    title = "evidence: not refuted" if any(track.counts) else "evidence: no data"
    if track.alarm:
        ax.axvline(track.alarm.batch, color=OTHER_BOUND, lw=1, label="alarm")
        title = f"evidence: refuted at batch {track.alarm.batch:,}"
    ax.set_title(title, size="medium")
