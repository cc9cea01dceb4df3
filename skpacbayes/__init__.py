"""scikit-learn estimators that come with a certified risk."""

from . import bounds, exceptions, plot
from ._certificate.certificate import Certificate
from ._certificate.metrics import MetricsCertificate
from ._certificate.reading import read_certificate
from ._decisions.abstention import CertifiedSelectiveClassifier
from ._decisions.intervals import CertifiedIntervalRegressor
from ._decisions.sets import CertifiedSetClassifier
from ._decisions.threshold import CertifiedThresholdClassifier
from ._evaluate.certify import bound_scorer, certify, holdout_certificate
from ._evaluate.metrics import certify_metrics
from ._evaluate.predictions import certify_predictions
from ._evaluate.transfer import transfer_certificate
from ._linear.classifier import PACBayesLogisticClassifier
from ._linear.distribution import WeightDistribution
from ._linear.regressor import PACBayesLinearRegressor
from ._metrics.bounded_loss import BoundedLoss
from ._metrics.requirements import rows_needed
from ._monitor.monitor import RiskMonitor
from ._storage.released import names as _released_names
from ._version import __version__
from ._wrappers.classifier import CertifiedClassifier
from ._wrappers.pipeline import CertifiedPipeline, make_certified_pipeline
from ._wrappers.regressor import CertifiedRegressor
from .exceptions import UncertifiableError, VacuousBoundWarning

__all__ = [
    "BoundedLoss",
    "Certificate",
    "CertifiedClassifier",
    "CertifiedIntervalRegressor",
    "CertifiedPipeline",
    "CertifiedRegressor",
    "CertifiedSelectiveClassifier",
    "CertifiedSetClassifier",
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
    "certify_predictions",
    "exceptions",
    "holdout_certificate",
    "make_certified_pipeline",
    "plot",
    "read_certificate",
    "rows_needed",
    "transfer_certificate",
]

_released_names.restore_old_names()
