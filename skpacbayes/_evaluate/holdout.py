"""The certificate of any fitted model, from rows that it never saw."""

from dataclasses import replace
from typing import Any

from .._certificate.body import identified
from .._certificate.certificate import Certificate, risk_certificate
from .._checks import check_count, check_number
from .._core.assumptions import picked_by_hand
from .._gate.fixed_models import on_held_out_rows, read_for
from .._metrics.classification import Classification
from .._metrics.regression import Regression
from .._nesting.layers import shipped_by
from .certify import warn_if_vacuous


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
    """Certify any scikit-learn classifier or regressor on rows that it never saw.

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
    delta : float, default=0.05
        The probability that the certificate is false.
    target_range, loss_cap, n_candidates
        As for `certify_metrics`. The automatic cap sets a few rows aside to learn the errors'
        scale, so ``n_samples`` is a little smaller than the number of rows.
    groups : array-like of shape (n_samples,), default=None
        Each row's patient, customer or site. No group may have had a row in the model's fit. The
        risk is then about new groups, each of which counts equally.

    Returns
    -------
    Certificate
        The bound on the risk of ``fitted_model.predict``.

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
