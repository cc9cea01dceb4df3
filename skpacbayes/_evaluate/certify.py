"""The certificate of a fitted model's own risk, from its fit or fresh rows, and a scorer by it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from .._certificate.body import identified
from .._certificate.certificate import Certificate, risk_certificate
from .._checks import check_count, check_number
from .._core.assumptions import picked_by_hand
from .._gate.audit import audit
from .._gate.fixed_models import on_held_out_rows, read_for
from .._gate.verdict import FOR_CERTIFY, Remedies
from .._metrics.classification import Classification
from .._metrics.regression import Regression
from .._nesting.layers import shipped_by
from .._warnings import warn
from ..exceptions import UncertifiableError, VacuousBoundWarning

# A search squares its scores for their spread, which infinity would turn into NaN.
_VACUOUS = 1e150
# A bound this near its cap allows nine errors in ten to be beyond the cap, and of any size.
_NEAR_CAP = 0.9
_BEHIND_INFORMATIVE = 1e100
_REMEDIES = Remedies(
    f"{FOR_CERTIFY.vouching}\nA search must vouch too, with "
    "scoring=functools.partial(bound_scorer, assume_fixed={0})."
)


def certify(fitted: Any, *, n_candidates: int = 1, assume_fixed: Iterable[str] = ()) -> Certificate:
    """Return the `Certificate` of the model that a fitted estimator, pipeline or search ships.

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


def holdout_certificate(
    fitted_model: Any,
    X: Any,
    y: Any,
    *,
    delta: float = 0.05,
    target_range: tuple[float, float] | None = None,
    loss_cap: float | str = "auto",
    n_candidates: int = 1,
    groups: Any = None,
) -> Certificate:
    """Return a `Certificate` for any classifier or regressor, from rows that it never saw.

    A classifier gets the exact binomial tail, and a regressor the exact tail for bounded losses.
    If one of this library's estimators was fitted on these rows, it raises `UncertifiableError`.

    Parameters
    ----------
    fitted_model : estimator
        A fitted classifier or regressor with one output. It may be a pipeline or a search.
    X : array-like, sparse matrix, data frame or list
        The held-out rows, in any form that the model accepts, on Dask too.
    y : array-like of shape (n_samples,)
        Their targets. A label that the model never saw counts as an error.
    delta, target_range, loss_cap, n_candidates
        As for `certify_metrics`. The automatic cap sets a few rows aside to learn the errors'
        scale, so ``n_samples`` is a little smaller than the number of rows.
    groups : array-like of shape (n_samples,), default=None
        Each row's patient, customer or site. No group may have had a row in the model's fit. The
        risk is then about new groups, each of which counts equally.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skpacbayes import holdout_certificate
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> holdout_certificate(GaussianNB().fit(X[::2], y[::2]), X[1::2], y[1::2]).bound < 0.15
    True
    """
    delta = check_number("delta", delta, 0, 1)
    n_candidates = check_count("n_candidates", n_candidates)
    data, cap, limits = read_for(fitted_model, X, y, loss_cap, target_range, groups=groups)
    fixed = replace(on_held_out_rows(fitted_model, data, n_candidates), delta=delta)
    means = Regression(fixed, cap, limits) if data.classes is None else Classification(fixed)
    certificate = risk_certificate(means, "on held-out rows")
    assumptions = tuple((means.assumptions | picked_by_hand(n_candidates)).values())
    warn_if_vacuous(certificate)
    return identified(replace(certificate, assumptions=assumptions), shipped_by(fitted_model))


def bound_scorer(
    estimator: Any, X: Any = None, y: Any = None, *, assume_fixed: Iterable[str] = ()
) -> float:
    """Score a fitted model by minus its bound: use it as ``scoring=bound_scorer``.

    The certificate is that of the rows which the model was fitted on, so a search ranks its
    candidates by their training folds, and never looks at the validation rows. The scores only
    rank: report ``certify(search)``, which pays for the choice. Bounds on different risks, such
    as two values of ``loss_cap``, do not compare, and the smaller cap tends to win. So a
    regressor's vacuous bound scores −1e150, and one above 0.9 of its cap scores −1e100 times that
    share. They rank last without spoiling the search's means.

    Parameters
    ----------
    estimator : estimator
        Any fitted model that `certify` accepts.
    X, y : ignored
        The validation rows, which scikit-learn passes to every scorer.
    assume_fixed : iterable of str, default=()
        As for `certify`. Set it with ``functools.partial``.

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
