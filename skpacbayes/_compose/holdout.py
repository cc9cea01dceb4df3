"""The certificate of any fitted model, from rows that it never saw."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from .._certificate.result import IID, Certificate
from .._checks import check_count, check_number
from .._core.deal import Dealer
from .._linear.base import IID_GROUPS
from .._linear.dealing import check_enough_groups
from .._linear.parameters import auto_or_positive, check_cap_or_range, check_target_range
from .._linear.trusted.losses import ErrorLoss
from .._rows.containers import indexable, take_rows
from .._rows.dask.input import CHANGED
from .._rows.dask.pieces import Pieces, kept, rowwise
from .._rows.digest import unordered_digest
from .._rows.passes import spread_out
from .._rows.raw import as_numbers, as_target
from .._rows.reading.lazy_input import (
    WATCHED_ROWS,
    check_range,
    read_groups,
    read_rows,
    read_target,
)
from .._rows.sketch import row_keys, sketch_rows
from .._storage.fingerprint import final_estimator
from .._typing import Array
from .audit import finished, warn_if_vacuous
from .held_out_claims import classifier_certificate, regressor_certificate
from .seen_rows import refuse_seen_rows
from .splitters import grouped_splitter

_UNSEEN = (
    "No part of the model was fitted or tuned on the held-out rows, and it predicts every row by "
    "itself."
)
_NEW_GROUPS = "No held-out group had a row in the model's fit."
_OWN_GROUPS = (
    "The model was fitted on rows that come in groups, and no groups were given here: each "
    "held-out row is the only one of its group, and that group had no row in the fit."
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
    """Certify any scikit-learn classifier or regressor on rows that it never saw.

    A classifier gets the exact binomial tail, and a regressor the exact tail for bounded losses.
    The model is a point mass, so ``gibbs_bound`` equals ``bound``.

    Parameters
    ----------
    fitted_model : estimator
        A fitted classifier or regressor with one output. It may be a pipeline or a search.
    X : array-like, sparse matrix, data frame or list
        The held-out rows, in any form that the model accepts. Those of a Dask array or data frame
        stay on the workers, where the model predicts chunk by chunk.
    y : array-like of shape (n_samples,)
        Their targets. A label that the model never saw counts as an error.
    delta : float, default=0.05
        The probability that the certificate is false.
    target_range : (float, float) or None, default=None
        For a regressor: limits that every possible target lies within, known in advance. The
        risk is then the error capped at the range's width. That is the mean absolute error of a
        model whose predictions stay in the range, or are clipped to it.
    loss_cap : float or "auto", default="auto"
        For a regressor with no range: the cap on each absolute error. "auto" is at least the
        largest error seen. It sets a few rows aside to learn the errors' scale, so
        ``n_samples`` is a little smaller than the number of rows.
    n_candidates : int, default=1
        The number of models, this one included, that were compared on these rows. They must have
        been listed in advance. It costs log(``n_candidates``) nats.
    groups : array-like of shape (n_samples,), default=None
        Each row's patient, customer or site. No group may have had a row in the model's fit. The
        risk is then about new groups, each of which counts equally.

    Returns
    -------
    Certificate
        The bound on the risk of ``fitted_model.predict``.

    Raises
    ------
    UncertifiableError
        If one of this library's estimators in the model is found to have been fitted on these
        rows. Other libraries' models keep no such evidence.

    Warns
    -----
    VacuousBoundWarning
        If the bound is the largest value that the risk can take.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.model_selection import train_test_split
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skpacbayes import holdout_certificate
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_fit, X_held, y_fit, y_held = train_test_split(X, y, random_state=0)
    >>> holdout_certificate(GaussianNB().fit(X_fit, y_fit), X_held, y_held).bound < 0.15
    True
    """
    delta = check_number("delta", delta, 0, 1)
    n_candidates = check_count("n_candidates", n_candidates)
    limits, cap = check_target_range(target_range), auto_or_positive("loss_cap", loss_cap)
    check_cap_or_range(cap, limits)
    numeric = _is_regressor(fitted_model)
    if not numeric and (limits is not None or cap is not None):
        raise ValueError("target_range and loss_cap have no meaning for a classifier.")
    X = watched_rows(read_rows(X))
    y = read_target(fitted_model, X, y, numeric=numeric)
    if not len(y):
        raise ValueError("X and y hold no rows, so there is nothing to certify with.")
    check_range(y, limits)
    units = read_groups(groups, y)
    check_enough_groups(units)
    predictions = predictions_of(fitted_model, X, y)
    refuse_seen_rows(fitted_model, X, y, units)
    if limits is not None:
        cap = limits[1] - limits[0]
        # Held-out predictions within the range do not show that new ones will be.
        limits = limits if _clips_to(fitted_model, limits) else None
    if numeric:
        certificate = regressor_certificate(
            predictions,
            y,
            units,
            ErrorLoss.declared(1, cap, limits),
            delta,
            Dealer(0, partial(unordered_digest, rowwise(as_numbers, X), y, has_classes=False)),
        )
    else:
        certificate = classifier_certificate(fitted_model, predictions, y, units, delta)
    assumptions = (IID if units is None else IID_GROUPS, *certificate.assumptions, _UNSEEN)
    # Groups in the fit are no evidence against these rows, which may each be from a new group.
    if groups is not None:
        assumptions += (_NEW_GROUPS,)
    elif _shows_groups(fitted_model):
        assumptions += (_OWN_GROUPS,)
    certificate = finished(
        replace(certificate, assumptions=assumptions, _data_fingerprint=_digest(X, y)),
        fitted_model,
        n_candidates,
    )
    warn_if_vacuous(certificate)
    return certificate


def watched_rows(X: Any) -> Any:
    """Return rows of any kind. On Dask, every later pass checks that it sees the same ones."""
    if not isinstance(X, Pieces):
        return X

    def mark(chunk: Any) -> Array:
        rows = spread_out(chunk.shape[0], WATCHED_ROWS)
        return row_keys(as_numbers(take_rows(indexable(chunk), rows)), np.zeros(len(rows)))

    def unchanged(chunk: Any, first: Array) -> Any:
        if not np.array_equal(mark(chunk), first):
            raise ValueError(CHANGED)
        return chunk

    # Rows that move from pass to pass were not in this order when y and the groups were read.
    return X.map(unchanged, Pieces(X.map(mark).fetch()))


def predictions_of(model: Any, X: Any, y: Any) -> Any:
    """Return one prediction for each row, beside the rows."""

    def predict(X: Any, y: Array) -> Array:
        values = np.asarray(model.predict(X))
        if values.shape not in ((len(y),), (len(y), 1)):
            raise ValueError(
                f"The model must predict one value for each of the {len(y)} rows; got an array of "
                f"shape {values.shape}."
            )
        return values.ravel()

    return kept(rowwise(predict, X, y))


def _digest(X: Any, y: Any) -> str | None:
    try:
        return str(sketch_rows(rowwise(as_numbers, X), rowwise(as_target, y))["digest"])
    except ValueError:
        return None  # another library's model may take a container whose rows cannot be read


def _shows_groups(model: Any) -> bool:
    was_grouped = getattr(final_estimator(model), "_groups_digest_", None) is not None
    return was_grouped or grouped_splitter(model) is not None


def _clips_to(model: Any, limits: tuple[float, float]) -> bool:
    settings = getattr(final_estimator(model), "_settings_", None)
    return settings is not None and (settings.bound, settings.target_range) == ("tight", limits)


def _is_regressor(model: Any) -> bool:
    is_estimator = hasattr(model, "__sklearn_tags__") and not isinstance(model, type)
    if not (is_estimator and (is_classifier(model) or is_regressor(model))):
        raise ValueError(
            f"fitted_model must be a scikit-learn classifier or regressor; got {model!r}."
        )
    return bool(is_regressor(model))
