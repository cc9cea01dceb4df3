"""The public monitor."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._certificate.certificate import Certificate
from .._certificate.metrics import MetricsCertificate
from .._certificate.page import as_html
from .._certificate.report import ALTERED, counted
from .._certificate.views import as_text
from .._checks import check_number, check_size
from .._core.responses import Decision
from .._metrics.bounded_loss import BoundedLoss
from .._metrics.decisions import MAKERS
from .._rows.reading.beside import read_beside
from .._rows.reading.outcomes import lined_up, read_decisions, read_vector
from .._rows.reading.target import check_range
from .._storage.labels import stored_label
from .._storage.pickling import read_state, write_state
from .._storage.strict_json import check_contents
from .._warnings import warn
from . import report
from .batches import Batch, classifier_batch
from .state import Contents, State, Track, after_batch, fullest, read_contents, write_contents
from .watches import Watch, plan_for

_SELDOM_EQUAL = 20  # smaller batches of labels are equal too often for a warning to be of use


class RiskMonitor:
    """An alarm for a certificate that has stopped holding, to be checked after every batch.

    Give it labelled batches as they arrive. While the bounds hold, the probability that it ever
    raises an alarm is at most ``false_alarm``. It needs no model, and keeps no rows.

    Parameters
    ----------
    certificate : Certificate or MetricsCertificate
        The bounds to watch, which may have been read from a file. Some cannot be watched, such
        as ROC AUC, R², gains and gaps, and `summary` lists those. A ValueError says if none can,
        if it fails ``verify``, or if it is so large that the monitor could outgrow its file.
    false_alarm : float, default=0.05
        The probability of ever refuting a bound that is true. It is shared among the bounds.
    tolerance : float, default=0.0
        How far each bound is moved outwards, in its own units: with 0.02, a recall of at least
        0.9 is watched as one of at least 0.88.
    losses : iterable of BoundedLoss, default=()
        Your own losses that the certificate bounds, since it does not hold their functions. A
        `BoundedLoss.beyond` is watched without that.

    Attributes
    ----------
    alarm : bool
        Whether any bound has been refuted. Once True, it stays so.
    refuted : tuple of str
        The names of the bounds that have been refuted, the earliest first.
    n_batches : int
        The number of batches so far.
    certificate : Certificate or MetricsCertificate
        The certificate that is watched.

    See Also
    --------
    skpacbayes.plot.MonitorDisplay : Each batch against the bound, and the evidence so far.

    References
    ----------
    J. Ville, *Étude critique de la notion de collectif*, 1939.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skpacbayes import PACBayesLogisticClassifier, RiskMonitor
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = PACBayesLogisticClassifier().fit(X[::2], y[::2])
    >>> monitor = RiskMonitor(model.certificate_)
    >>> monitor.update(y[1::4], model.predict(X[1::4])).alarm
    False
    >>> monitor.update(y[3::4], model.predict(2 * X[3::4])).alarm  # the units have changed
    True
    """

    def __init__(
        self,
        certificate: Certificate | MetricsCertificate,
        *,
        false_alarm: float = 0.05,
        tolerance: float = 0.0,
        losses: Iterable[BoundedLoss] = (),
    ) -> None:
        if not isinstance(certificate, Certificate | MetricsCertificate):
            raise TypeError(
                "RiskMonitor takes a Certificate or a MetricsCertificate, such as "
                f"model.certificate_ or certify(model); got {type(certificate).__name__}."
            )
        false_alarm = check_number("false_alarm", false_alarm, 0, 1)
        tolerance = check_size("tolerance", tolerance)
        if not certificate.verify():
            raise ValueError(ALTERED)
        self._plan = plan = plan_for(certificate, tolerance, losses)
        if not plan.watches:
            reasons = " ".join(f"{title}: {why}." for title, why in plan.unwatched[:5])
            raise ValueError(f"This certificate has no bound that can be watched. {reasons}")
        state = State(tuple(Track(watch.number) for watch in plan.watches))
        self._contents = Contents(certificate, false_alarm, tolerance, plan.classes, state)
        self._lock = threading.Lock()
        write_contents(self._contents._replace(state=fullest(state)))  # or it may fail in a year

    @property
    def alarm(self) -> bool:
        return self._contents.alarm

    @property
    def refuted(self) -> tuple[str, ...]:
        return tuple(watch.title for watch, _ in report.refuted(self._contents, self._plan))

    @property
    def n_batches(self) -> int:
        return self._contents.state.n_batches

    @property
    def certificate(self) -> Certificate | MetricsCertificate:
        return self._contents.certificate

    def update(
        self,
        y_true: Any,
        y_pred: Any,
        *,
        y_score: Any = None,
        groups: Any = None,
        by: Any = None,
        sample_weight: Any = None,
        intervals: Any = None,
        sets: Any = None,
        answered: Any = None,
    ) -> Self:
        """Take one batch of new labelled rows, in any order, and judge the bounds at its end.

        Which rows are labelled, and in which batch, must not depend on whether the model was
        right about them. No row may be given twice. Calls from several threads take turns.

        It returns the monitor. A batch that is malformed, or is the last one over again, raises a
        ValueError and leaves the monitor as it was. It warns if some bounds lack an argument, or
        if the batch equals the last one, perhaps by chance.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,)
            The true labels or targets.
        y_pred : array-like of shape (n_samples,)
            What the certified model's ``predict`` returned.
        y_score : array-like of shape (n_samples, n_classes) or (n_samples,), default=None
            What its ``predict_proba`` returned, or with two classes the second column of that.
            The Brier score and the log loss need it.
        groups : array-like of shape (n_samples,), default=None
            Each row's patient, customer or site, if the certificate is about groups. All the rows
            of a group must be in one batch.
        by : array-like of shape (n_samples,), default=None
            Each row's subgroup, if the certificate has bounds for subgroups.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight, up to ``max_weight``, if the certificate's metrics are weighted.
        intervals, sets, answered : array-like, default=None
            What ``predict_interval``, ``predict_set`` or ``answers`` returned, if the certificate
            is about that.
        """
        beside = {"y_score": y_score, "groups": groups, "by": by, "sample_weight": sample_weight}
        beside |= {"intervals": intervals, "sets": sets, "answered": answered}
        with self._lock:
            contents, watches = self._contents, self._plan.watches
            false_alarm = contents.false_alarm
            batch = self._read(y_true=y_true, y_pred=y_pred, **beside)
            means = batch.means(self._plan.cap)
            losses = [watch.losses(batch, means) for watch in watches]
            state, is_suspect = _noting_repeats(contents.state, batch)
            state = after_batch(state, watches, losses, batch.n_units, false_alarm, is_suspect)
            is_complete = batch.classes is not None and batch.classes.is_complete
            # One assignment, so that an error or an interrupt before it leaves nothing half done.
            self._contents = contents._replace(
                state=state, classes=batch.classes if is_complete else contents.classes
            )
        return self

    def summary(self) -> str:
        """Return in plain words what the batches have shown, and what they have not.

        When a change began, and the estimate since then, are best guesses with no guarantee.
        """
        return as_text(report.describe(self._contents, self._plan))

    def to_json(self) -> str:
        """Return strict JSON in ASCII, from which `from_json` resumes exactly. It holds no row."""
        return write_contents(self._contents)

    @classmethod
    def from_json(cls, text: str | bytes, *, losses: Iterable[BoundedLoss] = ()) -> Self:
        """Return the monitor that `to_json` stored, which goes on as that would have.

        Parameters
        ----------
        text : str or bytes
            The contents of the file. Bytes may be UTF-8, UTF-16 or UTF-32. Text that was edited
            or damaged, or has a newer format than this release reads, raises a ValueError.
        losses : iterable of BoundedLoss, default=()
            Those that the monitor was started with.
        """
        check_contents(text)
        try:
            contents = read_contents(text)
            numbers = [track.number for track in contents.state.tracks]
            plan = plan_for(contents.certificate, contents.tolerance, losses, set(numbers))
            if numbers != [watch.number for watch in plan.watches]:
                raise ValueError(
                    "it watches a loss of your own that is not among losses=, or else a bound that "
                    "this release cannot. Pass that loss, or upgrade skpacbayes"
                )
        except (ValueError, OverflowError) as error:
            raise ValueError(f"Cannot read this monitor: {str(error).rstrip('.')}.") from error
        monitor = cls.__new__(cls)
        monitor._plan, monitor._contents, monitor._lock = plan, contents, threading.Lock()
        return monitor

    def __repr__(self) -> str:
        batches = counted(self.n_batches, "batches")
        return f"<{type(self).__name__}: {'ALARM' if self.alarm else 'no alarm'} after {batches}>"

    def _repr_html_(self) -> str:
        return as_html(report.describe(self._contents, self._plan))

    def __getstate__(self) -> dict[str, Any]:
        return write_state({"json": self.to_json(), "losses": self._plan.losses})

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = read_state(state)
        vars(self).update(vars(self.from_json(state["json"], losses=state.get("losses", ()))))

    def _read(self, **given: Any) -> Batch:
        certificate, plan, known = self.certificate, self._plan, self._contents.classes
        needed = {name for watch in plan.watches for name in watch.needs}
        subgroups: tuple[Any, ...] = getattr(certificate, "subgroups", ())
        if plan.grouped and given["groups"] is None:
            raise ValueError("This certificate is about new groups. Pass groups too.")
        max_weight = plan.watches[0].figure.max_weight
        if max_weight and given["sample_weight"] is None:
            raise ValueError("This certificate's metrics are weighted. Pass sample_weight too.")
        if not max_weight and given["sample_weight"] is not None:
            raise ValueError("sample_weight would be ignored: this certificate is not weighted.")
        if given["by"] is not None and not subgroups:
            raise ValueError("by would be ignored: this certificate has no subgroups.")
        if given["y_score"] is not None and known is None:
            raise ValueError("y_score has no meaning for a regressor.")
        if idle := [kind for kind in MAKERS if given[kind] is not None and kind not in needed]:
            raise ValueError(f"{idle[0]} would be ignored: no bound that is watched is about that.")
        if "y_score" not in needed:
            given["y_score"] = None  # a job may pass it whatever the certificate
        if given["y_pred"] is None:
            raise ValueError("y_pred is None. Pass what the model's predict returned.")
        given = lined_up(**given, in_memory=True)
        if known is not None:
            named = {watch.figure.label for watch in plan.watches} - {None}
            batch = classifier_batch(given, known, named)
        else:
            y, y_pred = (read_vector(given, name, numeric=True) for name in ("y_true", "y_pred"))
            check_range(y, certificate.target_range)
            clipped = y_pred if plan.clips_to is None else np.clip(y_pred, *plan.clips_to)
            batch = Batch(y, clipped, as_given=(y, y_pred))
        for kind in MAKERS.keys() & given.keys():
            decided = read_decisions(given, kind, known.size or 0 if known else 0)
            batch = replace(batch, decision=Decision.fixed(kind, decided))
        groups, by, weights = read_beside(given, batch.y_true, max_weight)
        if groups is not None and not plan.grouped and groups.largest > 1:
            raise ValueError(
                "This certificate is about independent rows, and says nothing of groups. "
                "Certify the model with groups, or pass one random row of each group."
            )
        if by is not None and (new := set(map(stored_label, by.labels)).difference(subgroups)):
            warn(
                f"by has the label {min(new, key=repr)!r}, which is not among the certificate's "
                f"subgroups, such as {subgroups[0]!r}. Its rows count only in the overall bounds.",
                UserWarning,
            )
        for name in sorted(needed.difference(given)):
            warn(f"Some bounds are not watched in this batch: they need {name}.", UserWarning)
        return replace(batch, groups=groups if plan.grouped else None, by=by, weights=weights)


def history_of(monitor: RiskMonitor) -> tuple[tuple[Watch, ...], State, float]:
    """Return what a monitor watches, what it has seen, and its chance of a false alarm."""
    return monitor._plan.watches, monitor._contents.state, monitor._contents.false_alarm


def _noting_repeats(state: State, batch: Batch) -> tuple[State, bool]:
    """Refuse the last batch over again, or else say whether this may be it."""
    hashes, earlier = batch.fingerprints(), state.last_batch.split()
    state = state._replace(last_batch=" ".join(each for each, _ in hashes))
    by_chance = [by_chance for each, by_chance in hashes if each in earlier]
    same = f"This batch is the same as batch {state.n_batches:,}, the last one, in some order."
    if not all(by_chance):
        raise ValueError(f"{same} Rows that count twice can raise a false alarm: it was left out.")
    # Where chance could repeat the labels, scores that differ show that it did.
    if not by_chance or (min(len(hashes), len(earlier)) > 2 and hashes[-1][0] not in earlier):
        return state, False
    if is_suspect := len(batch.y_true) >= _SELDOM_EQUAL:
        warn(
            f"{same} That may be chance, so it was counted, but adds no evidence against a bound.",
            UserWarning,
        )
    return state._replace(n_repeats=state.n_repeats + 1), is_suspect
