"""Pictures of certificates, in the style of scikit-learn's Display classes.

Drawing needs matplotlib, which the ``plot`` extra installs.
"""

from ._coefficients import CoefficientDisplay
from ._curve import BoundCurveDisplay
from ._decisions import AbstentionDisplay, IntervalDisplay
from ._grid import BoundGridDisplay
from ._metrics import MetricsDisplay
from ._monitor import MonitorDisplay
from ._reliability import ReliabilityDisplay
from ._terms import BoundTermsDisplay
from ._thresholds import ThresholdDisplay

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
