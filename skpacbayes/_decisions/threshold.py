"""A classifier whose threshold is the best that certifies what is required of it."""

import copy
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn, Self

import numpy as np
from sklearn import get_config
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._certificate.metrics import MetricsCertificate, metrics_certificate
from .._checks import check_flag, check_number
from .._core.cells import Cell
from .._core.fixed_model import FixedModel, record_of
from .._gate.calls import fitted_on_copy, responses_on
from .._gate.estimator import (
    Gated,
    adopt_certificate,
    is_own_estimator,
    point_mass_advice,
    unfitted_on_failure,
)
from .._gate.fixed_models import (
    judge_held_out_rows,
    on_fitted_rows,
    predicts_numbers,
    read_for,
)
from .._gate.seen_thresholds import GRID, in_cell, remembered_rows
from .._gate.series import judge_series
from .._gate.surroundings import Surroundings
from .._gate.verdict import Remedies, Verdict, explained
from .._metrics.assumptions import metric_assumptions
from .._metrics.classification import MISSES, Classification
from .._metrics.metric import Metric
from .._metrics.names import check_metrics
from .._metrics.requirements import Requirements, read_requirements
from .._metrics.table import METRICS
from .._nesting.layers import innermost, join, layers
from .._nesting.own import OwnThreshold
from .._nesting.wrappers import Threshold
from .._rows.dask.input import is_dask
from .._rows.dataset import Dataset
from .._rows.labels import plain_labels
from .._storage.labels import write_label
from .._typing import Array
from .._warnings import muted, warn
from .._wrappers.base import inner_has
from .._wrappers.behaviour import figures_of_fit, hashed_fit, probes_for
from ..exceptions import UncertifiableError, VacuousBoundWarning
from .rule import predicted_positions
from .search import Requirement, Search, counterpart
from .tested import Tested, for_tests

_FREE_SHARE = 0.99  # of a bound's level, for a class that had no say. The rest is for when it had
_REMEDIES = Remedies(
    "put the whole pipeline inside CertifiedClassifier(..., assume_fixed={0}).",
    "Or fit the model first, set held_out=True, and pass rows that it never saw.",
)


class CertifiedThresholdClassifier(
    ClassifierMixin, MetaEstimatorMixin, OwnThreshold, Gated[MetricsCertificate]
):
    """A binary classifier with the best threshold that certifies every requirement.

    The probability that ``fit`` ships a threshold which misses a requirement on new rows, or that
    any other bound of its certificate is false, is at most ``delta``.

    Parameters
    ----------
    estimator : estimator
        A `PACBayesLogisticClassifier` or a `CertifiedClassifier`, or a pipeline or a search that
        ends in one. A clone is fitted. With ``held_out``, any fitted binary classifier that has
        ``predict_proba`` or ``decision_function``. A ``FrozenEstimator`` is never fitted again.
    require : dict
        The level that each metric must reach, such as ``{"recall": 0.9}``: a floor for a score, or
        a ceiling for a loss. Any metric of predicted labels in `certify_metrics` will do, and so
        will a `BoundedLoss`. List them before looking at the rows.
    maximise : str, BoundedLoss or None, default=None
        What to make as good as the requirements allow: a score high, or a loss low. None is
        specificity under requirements that favour a low threshold, such as recall; recall under
        those that favour a high one, such as precision; balanced accuracy under both kinds; and
        otherwise the first required metric.
    pos_label : label, default=None
        The class that the metrics and the threshold are about. None is ``classes_[1]``.
    held_out : bool, default=False
        Whether the estimator is already fitted, and never saw the rows that ``fit`` is given.
    delta : float, default=0.05
        The probability of a false certificate. The estimator's own ``delta`` plays no part.

    Attributes
    ----------
    threshold_ : float
        ``pos_label`` is predicted where its probability is at least this; or its score, if the
        estimator has no ``predict_proba``.
    certificate_ : MetricsCertificate
        The threshold, and bounds on the required metrics and on the one that was maximised.
    certified_rows_ : ndarray of bool of shape (n_samples,)
        The rows that the threshold was tested on. Absent with ``held_out``, where all of them are.
    estimator_ : estimator
        The fitted estimator. One that came fitted is held in a ``FrozenEstimator``.
    classes_ : ndarray of shape (2,)
        The labels.
    n_features_in_ : int
        The estimator's, if it has one.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The estimator's, if it has them.

    See Also
    --------
    certify_metrics : Judges requirements on a model as it is, and bounds more of its metrics.
    rows_needed : Estimates how many rows a requirement will take.

    References
    ----------
    B. L. Wiens, "A fixed sequence Bonferroni procedure for testing multiple endpoints",
    Pharmaceutical Statistics, 2003.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skpacbayes import CertifiedThresholdClassifier, PACBayesLogisticClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> inner = PACBayesLogisticClassifier(split_prior=True)
    >>> model = CertifiedThresholdClassifier(inner, {"recall": 0.9}, pos_label=0).fit(X, y)
    >>> model.certificate_.bound("recall")
    0.9
    """

    def __init__(
        self,
        estimator: Any,
        require: Mapping[Any, float],
        *,
        maximise: Any = None,
        pos_label: Any = None,
        held_out: bool = False,
        delta: float = 0.05,
    ) -> None:
        self.estimator = estimator
        self.require = require
        self.maximise = maximise
        self.pos_label = pos_label
        self.held_out = held_out
        self.delta = delta

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the estimator, unless it is frozen or the rows are held out, and set the threshold.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            The rows, in memory, in any form that the estimator accepts.
        y : array-like of shape (n_samples,)
            Their labels, of two classes.
        groups : array-like of shape (n_samples,), default=None
            Each row's patient, customer or site. A metric is then taken within each group, and
            averaged over new groups.

        Returns
        -------
        self

        Raises
        ------
        UncertifiableError
            If no threshold certifies the requirements. The message says how near the best came,
            and whether more rows would help.

        Warns
        -----
        VacuousBoundWarning
            If the threshold gives every certified row the same label.
        UserWarning
            If the scores are too close together for the thresholds that are tested.
        """
        with unfitted_on_failure(self):
            delta = check_number("delta", self.delta, 0, 1)
            required = read_requirements(self.require, _label_metrics)
            if not required:
                raise ValueError('require must name at least one metric, as in {"recall": 0.9}.')
            metrics = _label_metrics(list(self.require))
            aim = counterpart(metrics) if self.maximise is None else self.maximise
            reported, (goal,) = _label_metrics([*self.require, aim]), _label_metrics([aim])
            fixed, verdict = self._fix(X, y, groups)
            fixed = replace(fixed, delta=delta)
            self._held_out_rows_ = remembered_rows(fixed) if fixed.is_held_out else None
            self._set_classes(fixed)
            self._losses_ = [each.own_loss for each in metrics if each.own_loss]
            levels = [Requirement(each, dict(required)[each.name]) for each in metrics]
            try:
                unswayed = self._choose(fixed, levels, goal)
            except UncertifiableError:
                if not verdict.doubts:
                    raise
                raise UncertifiableError(explained(verdict.doubts)) from None
            adopt_certificate(self, self._certify(fixed, reported, required, unswayed), verdict)
        if verdict.doubts:
            warn(f"The threshold is not certified. {explained(verdict.doubts)}", UserWarning)
        return self

    def predict(self, X: Any) -> Array:
        """Predict ``pos_label`` where its probability or score is at least ``threshold_``.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            The rows, in any form that the estimator accepts.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        rule, model = self._threshold_rule(), self.estimator_
        output = model.predict_proba(X) if rule.on_probability else model.decision_function(X)
        return self.classes_[predicted_positions(rule, output)]

    @available_if(inner_has("predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """Return the estimator's probabilities, which the threshold does not change.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            The rows, in any form that the estimator accepts.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            A column for each of ``classes_``.
        """
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @available_if(inner_has("decision_function"))
    def decision_function(self, X: Any) -> Array:
        """Return the estimator's scores, which the threshold does not change.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            The rows, in any form that the estimator accepts.

        Returns
        -------
        ndarray of shape (n_samples,)
            The scores of ``classes_[1]``.
        """
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    @property
    def certified_rows_(self) -> Array:
        """The mask of the rows that the threshold was tested on, unless they were held out."""
        check_is_fitted(self)
        if self.held_out:
            raise AttributeError("With held_out=True, every row that fit was given is certified.")
        return np.asarray(innermost(self).certified_rows_)

    @property
    def generalisation_bound_(self) -> NoReturn:
        """Not available: a threshold is certified for what was required of it."""
        raise AttributeError(
            "A CertifiedThresholdClassifier has its bounds in certificate_. For its error rate, "
            'use certify_metrics(model, X, y, "accuracy"). The bound of estimator_ is not about '
            "this threshold."
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _threshold_rule(self) -> Threshold:
        check_is_fitted(self, "threshold_")
        if math.isnan(value := float(self.threshold_)):
            raise ValueError("threshold_ has been set to NaN. Set it to a number, or fit again.")
        return Threshold(value, self._on_probability_, self._position_)

    def _hashed_state(self) -> dict[str, Any]:
        """Return what identifies another library's model inside. One of ours speaks for itself."""
        return {
            "class": type(innermost(self.estimator_)).__name__,
            "classes": [write_label(each) for each in plain_labels(self.classes_)],
            "state": hashed_fit(self.estimator_, self._probes_),
        }

    def _behaviour(self) -> list[list[float]]:
        return figures_of_fit(self.estimator_, self.estimator_, self._probes_)

    def _fix(self, X: Any, y: Any, groups: Any) -> tuple[FixedModel, Verdict]:
        """Set ``estimator_``. Return it as a fixed model of these rows, and any doubts of it."""
        held_out, given = check_flag("held_out", self.held_out), self.estimator
        is_frozen = isinstance(given, FrozenEstimator)
        model = given.estimator if is_frozen else given
        _check_estimator(model, held_out=held_out)
        if is_dask(X):
            raise ValueError(
                "A threshold is chosen on rows in memory. Compute a random sample that the model "
                "never saw, and use held_out=True."
            )
        if not (held_out or is_frozen):
            self.estimator_ = model = clone(model)
            with muted(VacuousBoundWarning):  # its own bound is about another threshold
                params = {} if groups is None else {_groups_parameter(model): groups}
                fitted_on_copy(model, X, y, **params)
        else:
            # A later fit of the user's own object must not change what was certified.
            self.estimator_ = FrozenEstimator(model := copy.deepcopy(model))
        if not hasattr(model, "classes_"):
            raise NotFittedError(
                "The estimator must be fitted, and have classes_. Cloning forgets a fit, unless "
                "the estimator is inside a sklearn.frozen.FrozenEstimator."
            )
        if len(model.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported. The estimator has {len(model.classes_)} "
                "classes, and a threshold needs two."
            )
        data = read_for(model, X, y, "auto", None, groups=groups)[0]
        self._probes_ = None if record_of(innermost(model)) else probes_for(model, data.X)
        # An estimator that was fitted here has seen all that is around this fit.
        around = Surroundings()
        if held_out or is_frozen:
            around = Surroundings.of(self, has_groups=groups is not None)
        outer = around.verdict(None).doubting(judge_series(data, *around.tables)[0])
        if held_out:
            fixed, own = judge_held_out_rows(model, data, 1)
        else:
            fixed, own = self._on_fitted_rows(model, data)
        charges = {
            **fixed.charges,
            **{k: n + fixed.charges.get(k, 0) for k, n in outer.charges.items()},
        }
        return replace(fixed, charges=charges), Verdict((*outer.doubts, *own.doubts), outer.charges)

    def _on_fitted_rows(self, model: Any, data: Dataset) -> tuple[FixedModel, Verdict]:
        fixed, checked = on_fitted_rows(model, data, 1, (), _REMEDIES, is_lenient=True)
        if not checked.route.record.is_point_mass:
            raise UncertifiableError(
                "A threshold changes the predictions of a posterior's mean, which its bound does "
                f"not survive. {point_mass_advice(checked.route.estimator)}"
            )
        return fixed, checked.verdict

    def _set_classes(self, fixed: FixedModel) -> None:
        means = Classification(fixed, self.pos_label)
        self.classes_ = means.classes
        self._position_ = int(means.positions(METRICS["recall"])[0] or 0)
        self._on_probability_ = hasattr(self.estimator_, "predict_proba")
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))

    def _knots(self, fixed: FixedModel) -> Array:
        """Return scores that owe nothing to the certified rows: the fold's, if there is one."""
        record = None if fixed.is_held_out else record_of(innermost(self.estimator_))
        return record.counts["knots"] if record and record.counts else GRID

    def _choose(
        self, fixed: FixedModel, required: list[Requirement], goal: Metric
    ) -> tuple[int, Cell] | None:
        """Set ``threshold_``, and return any class that had no say in it, with its cell."""
        usual = 0.5 if self._on_probability_ else 0.0
        rule = Threshold(usual, self._on_probability_, self._position_)
        search = Search(for_tests(fixed), rule, required, self._knots(fixed))
        if not len(passing := search.passing()):
            raise UncertifiableError(search.nearest_miss())
        if remark := search.coarseness():
            warn(remark, UserWarning)
        best = search.best(passing, goal)
        unswayed = search.unswayed(best, goal)
        # A move depends on the rows of both classes, so it would give that one a say.
        self.threshold_ = best if unswayed else search.clear_of_ties(best, passing)
        return unswayed

    def _certify(
        self,
        fixed: FixedModel,
        metrics: list[Metric],
        required: Requirements,
        unswayed: tuple[int, Cell] | None,
    ) -> MetricsCertificate:
        tested = Tested.of(fixed, required)
        fixed = replace(
            in_cell(tested.leaving_room(fixed), self._threshold_rule(), self._knots(fixed)),
            responses=responses_on(self, fixed.data),
            inner=fixed.scorer,
        )
        means = Classification(fixed, self.classes_[self._position_])
        if unswayed and fixed.cell:
            position, cell = unswayed
            # With copies, each class has a say in which rows of the other are clean.
            paid = cell._replace(charge=-math.log(_FREE_SHARE))
            if fixed.copies is not None:
                paid = fixed.cell._replace(charge=fixed.cell.charge - math.log(1 - _FREE_SHARE))
            free = Classification(replace(fixed, cell=paid)).rate(MISSES, position)
            means.once((MISSES, position), lambda: free)
        if not np.ptp(np.asarray(means.predicted)[np.asarray(fixed.certified)]):
            warn(
                "The best threshold that meets the requirements gives every certified row the same "
                "label. More rows, a better model or lower requirements may give a useful one.",
                VacuousBoundWarning,
            )
        assumptions = metric_assumptions(fixed, metrics, 1)
        found = metrics_certificate(means, metrics, assumptions, (), required)
        return tested.joined(found)


def _label_metrics(given: list[Any]) -> list[Metric]:
    metrics = check_metrics(given, numeric=False)
    for metric in metrics:
        if metric.comparison:
            raise ValueError(
                f"A threshold cannot be chosen for {metric.name}, which needs subgroups or a "
                "rival. Judge it afterwards, with certify_metrics(..., require=)."
            )
        if not (metric.of_labels or metric.own_loss):
            raise ValueError(
                f"No threshold changes {metric.name}. Judge it with certify_metrics(..., require=)."
            )
    return metrics


def _check_estimator(model: Any, *, held_out: bool) -> None:
    if predicts_numbers(model):
        raise ValueError(f"A threshold needs a classifier; got {type(model).__name__}.")
    if any(layer.kind == "threshold" for layer in layers(model)):
        raise ValueError("The estimator has a threshold of its own. Pass the model inside it.")
    if not (hasattr(model, "predict_proba") or hasattr(model, "decision_function")):
        raise ValueError("A threshold needs an estimator with predict_proba or decision_function.")
    if not (held_out or is_own_estimator(innermost(model))):
        raise UncertifiableError(
            f"{type(innermost(model)).__name__} keeps no rows aside to certify. Put it inside a "
            "CertifiedClassifier. Or fit it first, set held_out=True, and pass rows that it never "
            "saw."
        )


def _groups_parameter(model: Any) -> str:
    """Without routing, scikit-learn's own pipeline wants a parameter addressed to its step."""
    if get_config()["enable_metadata_routing"]:
        return "groups"
    return join(next(e.path for e in layers(model) if type(e.model) is not Pipeline), "groups")
