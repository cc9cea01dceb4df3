"""A scorer that ranks models by their certificates."""

from collections.abc import Iterable
from typing import Any

from .._certificate.certificate import Certificate
from .._gate.audit import audit
from .._gate.verdict import FOR_CERTIFY, Remedies
from ..exceptions import UncertifiableError

# A search squares its scores for their spread, which infinity would turn into NaN.
_VACUOUS = 1e150
# A bound this near its cap allows nine errors in ten to be beyond the cap, and of any size.
_NEAR_CAP = 0.9
_BEHIND_INFORMATIVE = 1e100
_REMEDIES = Remedies(
    f"{FOR_CERTIFY.vouching}\nA search must vouch too, with "
    "scoring=functools.partial(bound_scorer, assume_fixed={0})."
)


def bound_scorer(
    estimator: Any, X: Any = None, y: Any = None, *, assume_fixed: Iterable[str] = ()
) -> float:
    """Score a fitted model by its certificate: use it as ``scoring=bound_scorer``.

    The certificate is that of the rows which the model was fitted on, so a search ranks its
    candidates by their training folds, and never looks at the validation rows. The scores only
    rank: report ``certify(search)``, which pays for the choice. Bounds on different risks, such
    as two values of ``loss_cap``, do not compare, and the smaller cap tends to win.

    Parameters
    ----------
    estimator : estimator
        Any fitted model that `certify` accepts.
    X, y : ignored
        The validation rows, which scikit-learn passes to every scorer.
    assume_fixed : iterable of str, default=()
        As for `certify`. Set it with ``functools.partial``.

    Returns
    -------
    float
        Minus the bound, so that greater is better. A regressor's bound may be small only because
        its cap is, so a vacuous one scores −1e150, and one above 0.9 of its cap scores −1e100
        times that share. They rank last without spoiling the search's means.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skpacbayes import PACBayesLogisticClassifier, bound_scorer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = PACBayesLogisticClassifier().fit(X, y)
    >>> bound_scorer(model, X, y) == -model.generalisation_bound_
    True
    """
    try:
        return -_rank(audit(estimator, assume_fixed, remedies=_REMEDIES).bounds())
    except UncertifiableError as error:
        raise UncertifiableError(f"bound_scorer cannot rank this model. {error}") from None


def _rank(certificate: Certificate) -> float:
    bound, cap = certificate.bound, certificate.loss_cap
    if certificate.risk == "error rate":
        return min(bound, _VACUOUS)  # every classifier has the same ceiling
    if certificate.is_vacuous:
        return _VACUOUS
    if cap is not None and bound > _NEAR_CAP * cap:
        return _BEHIND_INFORMATIVE * bound / cap
    return min(bound, _NEAR_CAP * _BEHIND_INFORMATIVE)
