"""Thresholds, intervals and abstention on some rows, beside what is certified of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from .._certificate.access import lines_of
from .._certificate.figures import claim_text
from .._certificate.metrics import MetricsCertificate
from .._checks import check_count, check_flag, check_number
from .._core.cells import place_knots
from .._gate.fixed_models import on_fitted_rows, on_held_out_rows, read_for
from .._metrics.figures import threshold_curve
from .._nesting.layers import layers
from .._nesting.wrappers import threshold_of
from .._printing import confidence, label_text, rounded, share_text
from .._rows.dask.input import refuse_dask
from .._rows.labels import plain_labels
from .._rows.passes import spread_out
from ..exceptions import UncertifiableError
from ._base import BOUND, OBSERVED, OTHER_BOUND, PRICE, REFERENCE, Display, axes, literal, pyplot

_FEW_DOTS = 100  # more than these merge into a thick line, unless they are drawn smaller
_IN_MEMORY = "The curve is worked out in memory, unlike certify_metrics at one threshold."
_MOST_DRAWN = 300  # rows. More would merge into a band


@dataclass(eq=False, repr=False, kw_only=True)
class ThresholdDisplay(Display):
    """Certified precision and recall against the threshold, beside their estimates.

    All the floors hold together, so you may pick any of ``thresholds`` after seeing them. The
    parameters are kept as attributes of the same names.

    Parameters
    ----------
    thresholds : array-like of shape (n_thresholds,)
        Rising probabilities, from each of which up ``pos_label`` is predicted.
    precision, recall : array-like of shape (n_thresholds,)
        The certified floors.
    precision_estimate, recall_estimate : array-like of shape (n_thresholds,)
        The metrics on the certified rows, with NaN where they are undefined.
    pos_label : label
        The class that all these are about.
    delta : float
        The probability that any floor is false.
    model_threshold : float, default=None
        A threshold to mark, as a probability of ``pos_label``.
    grouped : bool, default=False
        Whether the metrics are taken within groups, and averaged over them.
    """

    thresholds: ArrayLike
    precision: ArrayLike
    recall: ArrayLike
    precision_estimate: ArrayLike
    recall_estimate: ArrayLike
    pos_label: Any
    delta: float
    model_threshold: float | None = None
    grouped: bool = False

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        pos_label: Any = None,
        groups: Any = None,
        delta: float | None = None,
        n_candidates: int = 1,
        assume_fixed: Sequence[str] = (),
        ax: Any = None,
        held_out: bool = False,
    ) -> Self:
        """Certify a fitted classifier of two classes at every threshold. Nothing is refitted.

        ``X``, ``y``, ``groups``, ``delta``, ``n_candidates`` and ``held_out`` are as in
        `certify_metrics`. With ``held_out``, it may be any classifier with ``predict_proba``.

        Parameters
        ----------
        estimator : estimator
            A fitted classifier, or a pipeline, a search or a threshold wrapper around one. A
            wrapper's own threshold is marked.
        pos_label : label, default=None
            The class that precision, recall and the thresholds are about. None is ``classes_[1]``.
        """
        pyplot()
        refuse_dask(X, _IN_MEMORY)
        data, _, _ = read_for(estimator, X, y, "auto", None, groups=groups)
        n_candidates = check_count("n_candidates", n_candidates)
        if check_flag("held_out", held_out):
            fixed = on_held_out_rows(estimator, data, n_candidates)
            counts = {"knots": place_knots(np.empty(0), np.empty(0), data.table.n_units)}
        else:
            fixed, checked = on_fitted_rows(estimator, data, n_candidates, assume_fixed)
            counts = checked.route.record.counts or {}
        labels = plain_labels(getattr(fixed.scorer.model, "classes_", ()))
        if "knots" not in counts or len(labels) != 2:
            raise UncertifiableError('Thresholds need two classes, and predictor="rounded".')
        delta = check_number("delta", fixed.delta if delta is None else delta, 0, 1)
        curve = threshold_curve(fixed, counts["knots"], pos_label, delta)
        own = _own_threshold(estimator, labels.index(curve.pos_label))
        return cls(**curve._asdict(), model_threshold=own, grouped=groups is not None).plot(ax=ax)

    def _draw(self, ax: Any) -> Any:
        ax, at = axes(ax), self.thresholds
        size = 3 if np.size(at) <= _FEW_DOTS else 1.5
        for name, floor, estimate, colour, marker in (
            ("precision", self.precision, self.precision_estimate, BOUND, "o"),
            ("recall", self.recall, self.recall_estimate, OTHER_BOUND, "s"),
        ):
            label = f"{name}, at least"
            ax.plot(at, floor, marker=marker, ms=size, lw=1, color=colour, label=label)
            ax.plot(at, estimate, "--", lw=1, color=colour, label=f"{name}, estimate")
            ax.fill_between(at, floor, estimate, color=colour, alpha=0.1, lw=0)
        if self.model_threshold is not None:
            label = f"the model's threshold: {rounded(self.model_threshold)}"
            ax.axvline(self.model_threshold, color=REFERENCE, linestyle=":", label=label)
        ax.set(
            xlim=(-0.02, 1.02),
            ylim=(-0.02, 1.02),
            xlabel=f"threshold on the probability of class {literal(label_text(self.pos_label))}",
            ylabel=f"precision and recall on new {'groups' if self.grouped else 'rows'}",
            title=f"Floors that all hold together, at {confidence(self.delta)} confidence",
        )
        ax.grid(alpha=0.2)
        ax.legend(loc="best", fontsize="small", framealpha=0.9)
        return ax


def _own_threshold(model: Any, position: int) -> float | None:
    """Return the probability of the class at ``position`` where a wrapper's label changes."""
    wrapper = next((layer.model for layer in layers(model) if layer.kind == "threshold"), None)
    if wrapper is None:
        return None
    own = threshold_of(wrapper)
    value = own.value if own.on_probability else float(expit(own.value))
    return value if own.position == position else 1 - value


@dataclass(eq=False, repr=False, kw_only=True)
class IntervalDisplay(Display):
    """Each row's interval and target, in the order of the intervals' widths.

    Parameters
    ----------
    y, predictions : array-like of shape (n_samples,)
        The targets, and what the model predicted.
    intervals : array-like of shape (n_samples, 2)
        The ends of each interval.
    certificate : MetricsCertificate
        The model's, which the title quotes.
    """

    y: ArrayLike
    predictions: ArrayLike
    intervals: ArrayLike
    certificate: MetricsCertificate

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, y: Any, *, ax: Any = None) -> Self:
        """Draw a fitted `CertifiedIntervalRegressor` on rows that it never saw, on any ``ax``."""
        y = read_for(estimator, X, y, "auto", None)[0].y
        given = {"intervals": estimator.predict_interval(X), "predictions": estimator.predict(X)}
        return cls(y=y, **given, certificate=estimator.certificate_).plot(ax=ax)

    def _draw(self, ax: Any) -> Any:
        ax, y, (low, high) = axes(ax), np.ravel(self.y), np.transpose(self.intervals)
        centre, is_inside = np.ravel(self.predictions), (low <= y) & (y <= high)
        rows = np.argsort((high - low).round(9), kind="stable")[spread_out(len(y), _MOST_DRAWN)]
        at = np.linspace(0, 100, len(rows))
        ax.vlines(at, (low - centre)[rows], (high - centre)[rows], color=PRICE, label="interval")
        for marked, name, colour in (is_inside, "inside", BOUND), (~is_inside, "outside", OBSERVED):
            label, own = f"{name}: {share_text(int(marked.sum()), len(y))}", marked[rows]
            ax.plot(at[own], (y - centre)[rows][own], ".", color=colour, label=label)
        ax.set(xlabel="rows, by the width of their interval (%)", ylabel="target less prediction")
        return _finished(ax, self.certificate)


@dataclass(eq=False, repr=False, kw_only=True)
class AbstentionDisplay(Display):
    """The error rate of the answers against the share of rows answered, surest first.

    Parameters
    ----------
    confidences, is_wrong : array-like of shape (n_samples,)
        Each row's largest probability, and whether its prediction is wrong.
    threshold : float
        The least confidence that the model answers at.
    certificate : MetricsCertificate
        The model's, whose bounds are shaded. The curve itself is only an estimate.
    """

    confidences: ArrayLike
    is_wrong: ArrayLike
    threshold: float
    certificate: MetricsCertificate

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, y: Any, *, ax: Any = None) -> Self:
        """Draw a fitted `CertifiedSelectiveClassifier` on rows that it never saw, on any ``ax``."""
        return cls(
            is_wrong=estimator.predict(X) != read_for(estimator, X, y, "auto", None)[0].y,
            confidences=np.max(estimator.predict_proba(X), axis=1),
            threshold=estimator.threshold_,
            certificate=estimator.certificate_,
        ).plot(ax=ax)

    def _draw(self, ax: Any) -> Any:
        ax, (error, share) = axes(ax), (line.figure for line in lines_of(self.certificate))
        levels, ranks = np.unique(-np.asarray(self.confidences, float), return_inverse=True)
        counts = np.bincount(ranks).cumsum()
        curve = counts / counts[-1], np.bincount(ranks, np.ravel(self.is_wrong)).cumsum() / counts
        top = 1 - error.bound if error.is_floor else error.bound
        ax.fill_between([share.bound, 1], 0, top, color=PRICE, alpha=0.5, lw=0, label="certified")
        ax.plot(*curve, color=REFERENCE, label="at each threshold, on these rows")
        own = (each[-levels >= self.threshold][-1:] for each in curve)
        ax.plot(*own, "o", color=OBSERVED, label="at the model's threshold")
        ax.set(xlim=(0, 1), xlabel="share of rows answered", ylabel="error rate of the answers")
        return _finished(ax, self.certificate)


def _finished(ax: Any, certificate: MetricsCertificate) -> Any:
    claims = ", ".join(f"{e.title} {claim_text(e.figure)}" for e in lines_of(certificate))
    ax.set_title(f"With {confidence(certificate.delta)} confidence:\n{claims}", fontsize="medium")
    ax.legend(loc="upper left", fontsize="small", framealpha=0.9)
    return ax
