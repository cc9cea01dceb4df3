"""Bounds on several metrics and subgroups, under one event."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._certificate.identity import identified
from .._checks import check_count, check_number
from .._compose.audit import _names
from .._compose.holdout import _is_regressor
from .._compose.structure import is_search
from .._compose.wrappers import threshold_text
from .._linear.dealing import check_enough_groups
from .._linear.parameters import auto_or_positive, check_cap_or_range, check_target_range
from .._rows.dask.pieces import count_marked
from .._rows.reading.lazy_input import check_range, read_groups, read_rows, read_target
from ..exceptions import VacuousBoundWarning
from .bounded_loss import BoundedLoss
from .classification import PointClassifier
from .gibbs import GibbsClassifier, GibbsRegressor
from .names import Metric, check_metrics
from .plans import Evidence
from .regression import PointRegressor
from .result import MetricsCertificate
from .shares import bounded
from .shipped import Shipped, on_fitted_rows, on_held_out_rows
from .subgroups import Subgroups, check_subgroups

_LISTED = "The metrics and their settings were listed before looking at the certified rows."
_SUBGROUPS = (
    "Each row's subgroup is a property of that row, by a rule that was fixed before looking at the "
    "certified rows."
)
_EVERY_SUBGROUP = "Every subgroup that can occur is among the given rows."
_EVERY_SUBGROUP_OR_WHOLE_GROUPS = (
    "No group can have rows in two subgroups, or else every subgroup that can occur is among the "
    "given rows."
)
_OWN_LOSS = "The loss {!r} lies in [0, {:.12g}] on every possible row, and treats each by itself."


def certify_metrics(
    model: Any,
    X: Any,
    y: Any,
    metrics: str | BoundedLoss | Iterable[str | BoundedLoss],
    *,
    pos_label: Any = None,
    by: Any = None,
    groups: Any = None,
    delta: float | None = None,
    held_out: bool = False,
    target_range: tuple[float, float] | None = None,
    loss_cap: float | str = "auto",
    n_candidates: int = 1,
    assume_fixed: Iterable[str] = (),
) -> MetricsCertificate:
    """Bound a fitted model's metrics on new rows, overall and by subgroup, all at once.

    With probability at least 1 − ``delta``, every bound of one call is true. Nothing is refitted.

    Parameters
    ----------
    model : estimator
        Whatever `certify` accepts, threshold and target wrappers included. With ``held_out``, any
        fitted scikit-learn classifier or regressor.
    X : array-like, sparse matrix, data frame or list
        The rows of the fit, unchanged and in the same order; or with ``held_out``, fresh rows.
        Those of a Dask array or data frame stay on the workers.
    y : array-like of shape (n_samples,)
        Their targets.
    metrics : str, BoundedLoss or a list of them
        For a classifier: "accuracy", "balanced_accuracy", "precision", "recall", "specificity",
        "f1", "roc_auc", "brier_score" and "log_loss". For a regressor: "mean_absolute_error",
        "mean_squared_error", "root_mean_squared_error" and "r2". List them before looking.
    pos_label : label, default=None
        The class that precision, recall, specificity, F1 and ROC AUC are about. None is
        ``classes_[1]``, or each class where there are more than two.
    by : array-like of shape (n_samples,), default=None
        Each row's subgroup, as a label of any type. Every metric is also bounded within each. A
        subgroup with no certified row, such as an empty category, gets the trivial bound.
    groups : array-like of shape (n_samples,), default=None
        Each row's patient, customer or site, as given to the fit. A metric is then taken within
        each group, and averaged over new groups. F1, ROC AUC and R² have no such meaning.
    delta : float, default=None
        The probability that any bound is false. None is the estimator's ``delta``, or 0.05 with
        ``held_out``.
    held_out : bool, default=False
        Whether no part of the model, a threshold included, was fitted or tuned on these rows.
    target_range : (float, float) or None, default=None
        For a regressor: limits that every possible target lies within, known in advance. Errors
        are capped at its width, which changes nothing for predictions within it.
    loss_cap : float or "auto", default="auto"
        For a regressor with no range: the cap on each absolute error, in the target's units.
        "auto" is the estimator's own cap or range. For a transformed target or held-out rows, it
        is at least the largest error seen.
    n_candidates : int, default=1
        The number of models, this one included, that were compared by hand on the same rows.
        All the thresholds on one of our classifiers count as one model, unless ``held_out``.
        That classifier with no wrapper is another.
    assume_fixed : iterable of str, default=()
        Steps that you vouch for, as in `certify`.

    Returns
    -------
    MetricsCertificate
        A floor for each score and a ceiling for each loss, with their estimates.

    Raises
    ------
    UncertifiableError
        If no true bound is known for this model, or the rows are not the ones that it needs.

    Warns
    -----
    VacuousBoundWarning
        If no bound says anything.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skpacbayes import PACBayesLogisticClassifier, certify_metrics
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = PACBayesLogisticClassifier(split_prior=True).fit(X, y)
    >>> certify_metrics(model, X, y, ["precision", "recall"]).bound("recall") > 0.9
    True
    """
    if not isinstance(held_out, bool | np.bool_):
        raise ValueError(f"held_out must be True or False; got {held_out!r}.")
    if held_out and _names(assume_fixed):
        raise ValueError("assume_fixed would be ignored: held-out rows need no step vouched for.")
    n_candidates = check_count("n_candidates", n_candidates)
    delta = None if delta is None else check_number("delta", delta, 0, 1)
    limits, cap = check_target_range(target_range), auto_or_positive("loss_cap", loss_cap)
    check_cap_or_range(cap, limits)
    numeric = _is_regressor(model)
    if not numeric and (limits is not None or cap is not None):
        raise ValueError("target_range and loss_cap have no meaning for a classifier.")
    if numeric and pos_label is not None:
        raise ValueError("pos_label has no meaning for a regressor.")
    X = read_rows(X)
    target = read_target(model, X, y, numeric=numeric)
    if not len(target):
        raise ValueError("X and y hold no rows, so there is nothing to certify with.")
    check_range(target, limits)
    units, subgroups = read_groups(groups, target), check_subgroups(by, target)
    check_enough_groups(units)
    asked = check_metrics(metrics, numeric=numeric, grouped=units is not None)

    if held_out:
        shipped = on_held_out_rows(model, X, target, units, n_candidates)
    else:
        shipped = on_fitted_rows(model, X, target, y, units, n_candidates, assume_fixed)
    delta = delta or shipped.delta
    evidence: Evidence
    if numeric:
        kind = PointRegressor if shipped.is_point_mass else GibbsRegressor
        evidence = kind(shipped, asked, cap, limits)
    elif shipped.is_point_mass:
        evidence = PointClassifier(shipped, asked, pos_label)
    else:
        evidence = GibbsClassifier(shipped, asked, pos_label, delta)

    certificate = _issue(shipped, evidence, asked, subgroups, delta, n_candidates)
    if all(map(certificate._is_trivial, certificate._each())):
        warnings.warn(
            "The bounds are vacuous: any model does as well. More rows, fewer metrics or "
            "split_prior=True may give useful ones.",
            VacuousBoundWarning,
            stacklevel=2,
        )
    return certificate


def _issue(
    shipped: Shipped,
    evidence: Evidence,
    metrics: list[Metric],
    subgroups: Subgroups | None,
    delta: float,
    n_candidates: int,
) -> MetricsCertificate:
    model, threshold = shipped.model, shipped.threshold
    while is_search(model):
        model = model.best_estimator_
    remarks = []
    if threshold is not None:
        remarks.append(
            f"The class {threshold_text(threshold, shipped.estimator)}. The bounds hold however "
            "that threshold was chosen."
        )
    groups, certified = shipped.groups, evidence.certified_rows
    assumptions = (
        *shipped.assumptions,
        *evidence.assumptions,
        *_assumptions(shipped, metrics, subgroups, n_candidates),
    )
    certificate = MetricsCertificate(
        **bounded(evidence, metrics, subgroups, delta, held_out=shipped.estimator is None),
        **shipped.provenance,
        delta=delta,
        loss_cap=evidence.loss_cap,
        target_range=evidence.target_range,
        n_samples=shipped.n_units(certified),
        assumptions=tuple(dict.fromkeys(assumptions)),
        _remarks=tuple(remarks),
        _grouped=groups is not None,
        _n_certified_rows=count_marked(certified),
    )
    return identified(certificate, model)


def _assumptions(
    shipped: Shipped, metrics: list[Metric], subgroups: Subgroups | None, n_candidates: int
) -> Iterator[str]:
    model = "The model" if shipped.threshold is None else "Apart from its threshold, the model"
    if n_candidates == 1:
        yield f"{model} was not picked from several by hand, with the help of the certified rows."
    else:
        yield f"{model} was picked by hand from at most {n_candidates}, all listed in advance."
    yield _LISTED
    for metric in metrics:
        if isinstance(metric, BoundedLoss):
            yield _OWN_LOSS.format(metric.name, metric.maximum)
    if subgroups is not None:
        yield _SUBGROUPS
        if subgroups.cut(shipped.groups):
            yield _EVERY_SUBGROUP
        elif shipped.groups is not None:
            yield _EVERY_SUBGROUP_OR_WHOLE_GROUPS  # the groups seen do not vouch for new ones
