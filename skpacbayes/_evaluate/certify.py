"""The certificate of whatever a fitted pipeline or search ships."""

from collections.abc import Iterable
from typing import Any

from .._certificate.certificate import Certificate
from .._checks import check_count
from .._gate.audit import audit
from .._warnings import warn
from ..exceptions import VacuousBoundWarning


def certify(fitted: Any, *, n_candidates: int = 1, assume_fixed: Iterable[str] = ()) -> Certificate:
    """Return the certificate of the model that a fitted estimator, pipeline or search ships.

    Every selection is charged, and nothing is refitted. Whatever is not known to be safe raises
    `UncertifiableError`, whose message names the step and the fix.

    Parameters
    ----------
    fitted : estimator
        One of this library's estimators, or any nesting of ``Pipeline``, `CertifiedPipeline` and
        scikit-learn's grid, randomised and halving searches that ends in one. One
        ``FixedThresholdClassifier``, ``TunedThresholdClassifierCV`` or
        ``TransformedTargetRegressor`` may be among them.
    n_candidates : int, default=1
        The number of models, this one included, that were compared by hand on the same rows.
        They must have been listed in advance. It costs log(``n_candidates``) nats.
    assume_fixed : iterable of str, default=()
        Steps that you vouch for: they owe nothing to the certified rows, and transform each row
        by itself. A nested step is named as in ``set_params``, such as ``"columns__log"``.
        The certificate lists them among its assumptions.

    Returns
    -------
    Certificate
        The bound on the risk of ``fitted.predict``.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skpacbayes import PACBayesLogisticClassifier, certify
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> search = GridSearchCV(PACBayesLogisticClassifier(), {"split_prior": [False, True]}, cv=2)
    >>> round(certify(search.fit(X, y)).charges["search"], 3)
    0.693
    """
    n_candidates = check_count("n_candidates", n_candidates)
    certificate = audit(fitted, assume_fixed, n_candidates).issue()
    warn_if_vacuous(certificate)
    return certificate


def warn_if_vacuous(certificate: Certificate) -> None:
    if certificate.is_vacuous:
        warn(
            f"The bound, {certificate.bound:.4g}, is vacuous: no risk can be larger. More rows or "
            "fewer candidates may give a useful one.",
            VacuousBoundWarning,
        )
