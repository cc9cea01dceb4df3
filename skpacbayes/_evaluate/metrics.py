"""Bounds on several metrics and subgroups, under one event."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from .._certificate.body import identified
from .._certificate.metrics import MetricsCertificate, metrics_certificate
from .._checks import check_count, check_flag, check_number
from .._core.assumptions import Assumptions
from .._decisions.nested import with_decisions
from .._decisions.search import earlier_tests
from .._gate.fixed_models import on_fitted_rows, on_held_out_rows, read_for
from .._gate.verdict import step_names
from .._linear.metrics import GibbsClassification, GibbsRegression
from .._metrics.bounded_loss import BoundedLoss
from .._metrics.classification import Classification
from .._metrics.decisions import DECISIONS
from .._metrics.formulas import GAIN, GAP, RATIO
from .._metrics.metric import Means, Metric, metric_assumptions
from .._metrics.names import Required, check_metrics, listed_metrics, split_requirements
from .._metrics.regression import Regression
from .._metrics.requirements import REQUIRED_IN_ADVANCE
from .._nesting.layers import shipped_by
from .._rows.dataset import Dataset
from .._rows.reading.beside import check_max_weight
from .._warnings import warn
from ..exceptions import VacuousBoundWarning
from .rival import rival_of

_WITHIN_SUBGROUPS = (
    "In a subgroup, and so in a gap or a ratio, a group is made of its rows in that subgroup "
    "alone. Where a row is weighted by one over the size of its group, that size counts only those."
)


def certify_metrics(
    model: Any,
    X: Any,
    y: Any,
    metrics: str | BoundedLoss | Iterable[str | BoundedLoss] = (),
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
    require: Mapping[Any, float] | None = None,
    against: Any = None,
    sample_weight: Any = None,
    max_weight: float | None = None,
) -> MetricsCertificate:
    """Bound a fitted model's metrics on new rows, overall and by subgroup, all at once.

    It returns a `MetricsCertificate`: a floor for each score, a ceiling for each loss, and a
    verdict on each requirement. With probability at least 1 − ``delta``, all the bounds are true.
    Nothing is refitted. Where no true bound is known, it raises `UncertifiableError`.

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
    metrics : str, BoundedLoss or a list of them, default=()
        Names from the manual's page "Metrics", such as "recall", "roc_auc", "calibration_error" or
        "rmse". scikit-learn's scorer names and the usual synonyms work too. With ``against``,
        "accuracy_gain" and the like are floors on how much better the model is. With ``by``,
        "recall_gap" is a ceiling on the largest difference between subgroups, and "recall_ratio"
        a floor on the smallest value over the largest. List them before looking.
    pos_label : label, default=None
        The class that a metric of one class, such as recall, is about. None is ``classes_[1]``,
        or each class where there are more than two.
    by : array-like of shape (n_samples,), default=None
        Each row's subgroup, as a label of any type. Every metric is also bounded within each. A
        subgroup with no certified row, such as an empty category, gets the trivial bound.
    groups : array-like of shape (n_samples,), default=None
        Each row's patient, customer or site, as given to the fit. A metric is then taken within
        each group, and averaged over new groups. F1, R², the median error and the metrics of ranks
        and calibration pool the rows, each weighted by one over the size of its group.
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
    require : dict, default=None
        The level that each of some metrics must reach, such as ``{"recall": 0.9}``, in each class
        and subgroup. The key ``("recall", "north")`` is about one subgroup, and
        ``("recall", None)`` about all the rows together. They are added to ``metrics``, and each is
        met, not shown, or shown to fail. List them before looking.
    against : estimator, default=None
        The rival that each gain is over: a fitted model that never saw the certified rows, or an
        unfitted one, of which a clone is fitted on the model's own fold.
    sample_weight : array-like of shape (n_samples,), default=None
        Each row's weight, such as a survey weight or an exposure. Every metric is then weighted,
        as in scikit-learn. With ``groups``, a weight is divided by the size of its row's group.
    max_weight : float, default=None
        The most that any possible row can weigh, known in advance. ``sample_weight`` needs it.

    See Also
    --------
    certify : The certificate of a model's own risk, which needs no rows.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skpacbayes import PACBayesLogisticClassifier, certify_metrics
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = PACBayesLogisticClassifier(split_prior=True).fit(X, y)
    >>> certify_metrics(model, X, y, ["precision", "recall"]).bound("recall") > 0.9
    True
    """
    if check_flag("held_out", held_out) and step_names(assume_fixed):
        raise ValueError("assume_fixed would be ignored: held-out rows need no step vouched for.")
    n_candidates = check_count("n_candidates", n_candidates)
    delta = None if delta is None else check_number("delta", delta, 0, 1)
    max_weight = check_max_weight(sample_weight, max_weight)
    beside = {"groups": groups, "by": by, "sample_weight": sample_weight, "max_weight": max_weight}
    data, cap, limits = read_for(model, X, y, loss_cap, target_range, **beside)
    asked = Asked.of(metrics, require, pos_label, numeric=data.classes is None)
    asked.check_comparisons(data, has_rival=against is not None)
    gibbs, remarks = None, []
    if held_out:
        fixed = on_held_out_rows(model, data, n_candidates)
    else:
        fixed, checked = on_fitted_rows(model, data, n_candidates, assume_fixed)
        gibbs = None if checked.route.record.is_point_mass else checked.own
    fixed = with_decisions(model, fixed, asked.metrics)
    if tested := earlier_tests(model, fixed, asked.metrics, pos_label, delta):
        fixed = replace(tested.leaving_room(fixed), delta=tested.delta)
    elif fixed.cell:
        remarks.append("The bounds hold however the threshold was chosen.")
    fixed = replace(fixed, delta=delta or fixed.delta)
    means: Means
    if data.classes is None:
        kind = partial(GibbsRegression, fixed, gibbs) if gibbs else partial(Regression, fixed)
        means = kind(cap, limits, capped=asked.needs_cap)
    elif gibbs:
        means = GibbsClassification(fixed, gibbs, pos_label)
    else:
        means = Classification(fixed, pos_label)
    assumed: Assumptions = {}
    if against is not None and not gibbs:
        means.rival, remark, assumed = rival_of(fixed, against)
        remarks.append(remark)
    certificate = asked.certificate(means, n_candidates, assumed, remarks)
    certificate = tested.joined(certificate) if tested else certificate
    warn_if_all_vacuous(certificate, "More rows, fewer metrics or split_prior=True")
    return identified(certificate, shipped_by(model))


class Asked(NamedTuple):
    """What one call is to bound, whether it is given a model or its predictions."""

    metrics: list[Metric]
    required: Required

    @classmethod
    def of(cls, metrics: Any, require: Any, pos_label: Any, *, numeric: bool) -> "Asked":
        if numeric and pos_label is not None:
            raise ValueError("pos_label has no meaning for a regressor.")
        listed = listed_metrics(metrics, require)
        check = partial(check_metrics, numeric=numeric, beside=listed)
        required = split_requirements(require, check)
        return cls(check(listed), required)

    @property
    def needs_cap(self) -> bool:
        return not all(m.own_loss or m.is_uncapped or m.reads == DECISIONS for m in self.metrics)

    def check_comparisons(self, data: Dataset, *, has_rival: bool) -> None:
        n_subgroups = len(data.subgroups.labels) if data.subgroups else 0
        for name, comparison in ((each.name, each.comparison) for each in self.metrics):
            if comparison == GAIN and not has_rival:
                raise ValueError(f"{name!r} needs against=, the model that it is a gain over.")
            if comparison in (GAP, RATIO) and n_subgroups < 2:
                raise ValueError(
                    f"{name!r} compares subgroups, so it needs by=, with at least two labels."
                )
        if has_rival and all(metric.comparison != GAIN for metric in self.metrics):
            raise ValueError(
                'against would be ignored: no metric is a gain. Add "_gain" to a name, as in '
                f'"{"mean_absolute_error" if data.classes is None else "accuracy"}_gain".'
            )

    def certificate(
        self, means: Means, n_candidates: int, of_rival: Assumptions, remarks: list[str]
    ) -> MetricsCertificate:
        assumptions = metric_assumptions(means.fixed, self.metrics, n_candidates) | of_rival
        assumptions |= REQUIRED_IN_ADVANCE if any(self.required) else {}
        if means.fixed.data.groups is not None and means.fixed.data.subgroups is not None:
            remarks = [*remarks, _WITHIN_SUBGROUPS]
        return metrics_certificate(means, self.metrics, assumptions, (*remarks,), *self.required)


def warn_if_all_vacuous(certificate: MetricsCertificate, remedies: str) -> None:
    if certificate.is_vacuous:
        warn(
            f"The bounds are vacuous: any model does as well. {remedies} may give useful ones.",
            VacuousBoundWarning,
        )
