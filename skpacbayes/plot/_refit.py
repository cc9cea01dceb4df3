"""The fits behind a picture."""

import warnings
from collections.abc import Sequence
from typing import Any

from sklearn.base import clone

from .._certificate.result import Certificate
from .._workflow.audit import certify
from ..exceptions import VacuousBoundWarning


def refit(estimator: Any, X: Any, y: Any, assume_fixed: Sequence[str]) -> tuple[Any, Certificate]:
    """Fit a copy, and return it with a certificate that accounts for any pipeline or search."""
    with warnings.catch_warnings():
        # The picture shows which bounds are vacuous.
        warnings.simplefilter("ignore", VacuousBoundWarning)
        model = clone(estimator).fit(X, y)
        return model, certify(model, assume_fixed=assume_fixed)
