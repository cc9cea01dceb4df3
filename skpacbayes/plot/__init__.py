"""Pictures of certificates, in the style of scikit-learn's Display classes.

Drawing needs matplotlib, which the ``plot`` extra installs.
"""

from ._coefficients import CoefficientDisplay
from ._curve import BoundCurveDisplay
from ._decisions import AbstentionDisplay, IntervalDisplay, ThresholdDisplay
from ._grid import BoundGridDisplay
from ._metrics import MetricsDisplay, ReliabilityDisplay
from ._monitor import MonitorDisplay
from ._terms import BoundTermsDisplay

__all__ = [
    "AbstentionDisplay",
    "BoundCurveDisplay",
    "BoundGridDisplay",
    "BoundTermsDisplay",
    "CoefficientDisplay",
    "IntervalDisplay",
    "MetricsDisplay",
    "MonitorDisplay",
    "ReliabilityDisplay",
    "ThresholdDisplay",
]
