"""A scorer that ranks models by their certificates."""

from collections.abc import Iterable
from typing import Any

from ..exceptions import UncertifiableError
from .audit import audit

# A search squares its scores for their spread, which infinity would turn into NaN.
_WORST_BOUND = 1e150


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
        Minus the bound, so that greater is better. An infinite bound scores −1e150, and so
        ranks last without spoiling the search's means.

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
        return -min(audit(estimator, assume_fixed).bound, _WORST_BOUND)
    except UncertifiableError as error:
        raise UncertifiableError(
            f"bound_scorer cannot rank this model. {error}\nA search must vouch too, with "
            "scoring=functools.partial(bound_scorer, assume_fixed=[...])."
        ) from None
