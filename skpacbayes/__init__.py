"""scikit-learn estimators that come with a certified risk."""

from . import bounds, exceptions
from ._certificate.result import Certificate
from ._estimators.classifier import PACBayesLogisticClassifier
from ._estimators.regressor import PACBayesLinearRegressor
from ._version import __version__
from .exceptions import UncertifiableError, VacuousBoundWarning

__all__ = [
    "Certificate",
    "PACBayesLinearRegressor",
    "PACBayesLogisticClassifier",
    "UncertifiableError",
    "VacuousBoundWarning",
    "__version__",
    "bounds",
    "exceptions",
]
