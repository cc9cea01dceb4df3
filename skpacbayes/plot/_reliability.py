"""How often a predicted probability comes about, with ranges that hold together."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._certificate.access import reliability_of
from .._certificate.metrics import MetricsCertificate
from .._certificate.report import ALTERED
from .._printing import confidence
from ._drawing import OBSERVED, PRICE, REFERENCE, Display, axes, literal


@dataclass(eq=False, repr=False)
class ReliabilityDisplay(Display):
    """The true share in each band of predicted probability. All the ranges hold together.

    A calibrated model lies on the diagonal. The ranges say nothing of differences within a band.

    Parameters
    ----------
    certificate : MetricsCertificate
        One that has "calibration_error", which may have been read from a file.
    """

    certificate: MetricsCertificate

    @classmethod
    def from_certificate(cls, certificate: MetricsCertificate, *, ax: Any = None) -> Self:
        """Draw what `certify_metrics` or `certify_predictions` returned, on any ``ax``."""
        return cls(certificate).plot(ax)

    def _draw(self, ax: Any) -> Any:
        found = self.certificate
        bands, words = reliability_of(found) if isinstance(found, MetricsCertificate) else ([], "")
        if not bands:
            raise ValueError('ReliabilityDisplay needs a certificate of "calibration_error".')
        if not found.verify():
            raise ValueError(ALTERED)
        ax = axes(ax)
        start, end, probability, frequency, low, high = np.array([band[:6] for band in bands]).T
        label = f"ranges that hold together, at {confidence(found.delta)} confidence"
        ax.bar((start + end) / 2, high - low, 0.9 * (end - start), low, color=PRICE, label=label)
        ax.plot([0, 1], [0, 1], color=REFERENCE, lw=1, label="calibrated")
        ax.plot(probability, frequency, "o", color=OBSERVED, label="observed")
        ax.set(xlabel=f"predicted probability of {literal(words)}", ylabel="true share")
        ax.legend(frameon=False)
        return ax
