"""Intervals and abstention on some rows, beside what is certified of them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._certificate.access import lines_of
from .._certificate.figures import claim_text
from .._certificate.metrics import MetricsCertificate
from .._gate.fixed_models import read_for
from .._printing import confidence, share_text
from .._rows.passes import spread_out
from ._drawing import BOUND, OBSERVED, PRICE, REFERENCE, Display, axes

_MOST_DRAWN = 300  # rows. More would merge into a band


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
