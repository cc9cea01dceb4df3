"""scikit-learn estimators that come with a certified risk."""

from . import bounds, exceptions, plot
from ._certificate.certificate import Certificate
from ._certificate.metrics import MetricsCertificate
from ._certificate.reading import read_certificate
from ._compose.any_model.classifier import CertifiedClassifier
from ._compose.any_model.regressor import CertifiedRegressor
from ._compose.audit import certify
from ._compose.holdout import holdout_certificate
from ._compose.metrics import certify_metrics
from ._compose.monitor.monitor import RiskMonitor
from ._compose.pipeline import CertifiedPipeline, make_certified_pipeline
from ._compose.scoring import bound_scorer
from ._compose.thresholds.classifier import CertifiedThresholdClassifier
from ._linear.classifier import PACBayesLogisticClassifier
from ._linear.distribution import WeightDistribution
from ._linear.regressor import PACBayesLinearRegressor
from ._metrics.bounded_loss import BoundedLoss
from ._metrics.planning import rows_needed
from ._storage.released import names as _released_names
from ._version import __version__
from .exceptions import UncertifiableError, VacuousBoundWarning

__all__ = [
    "BoundedLoss",
    "Certificate",
    "CertifiedClassifier",
    "CertifiedPipeline",
    "CertifiedRegressor",
    "CertifiedThresholdClassifier",
    "MetricsCertificate",
    "PACBayesLinearRegressor",
    "PACBayesLogisticClassifier",
    "RiskMonitor",
    "UncertifiableError",
    "VacuousBoundWarning",
    "WeightDistribution",
    "__version__",
    "bound_scorer",
    "bounds",
    "certify",
    "certify_metrics",
    "exceptions",
    "holdout_certificate",
    "make_certified_pipeline",
    "plot",
    "read_certificate",
    "rows_needed",
]

_released_names.restore_old_names()
