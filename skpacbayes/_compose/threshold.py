"""A classifier whose threshold is the best that certifies what is required of it."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._certificate.body import identified
from .._certificate.estimator import is_own_estimator, unfitted_on_failure
from .._certificate.metrics import MetricsCertificate, metrics_certificate
from .._checks import check_flag, check_number
from .._core.claims import Claim, Inequality
from .._core.fixed_model import FixedModel, record_of
from .._core.responses import Responses
from .._linear.advice import point_mass_advice
from .._metrics.classification import Classification
from .._metrics.metric import Metric
from .._metrics.names import check_metrics
from .._metrics.requirements import REQUIRED_IN_ADVANCE, Requirements, read_requirements
from .._metrics.table import METRICS
from .._nesting.layers import innermost, join, layers
from .._nesting.wrappers import Threshold
from .._printing import exact
from .._rows.dask.input import is_dask
from .._storage.pickling import Stored
from .._typing import Array
from .._warnings import warn
from ..exceptions import UncertifiableError, VacuousBoundWarning
from .fixing import on_fitted_rows, on_held_out_rows, predicts_numbers, read_for
from .metrics import _assumptions
from .threshold_rule import GRID, in_cell, predicted_positions
from .threshold_search import Requirement, Search, counterpart
from .wrappers import threshold_text

_TESTED_SHARE = 0.9  # of δ. The rest is for the other bounds in the report
_LOG_ERROR = 1e-9  # nats: far more than platforms differ by in a sum of logarithms


def _estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class CertifiedThresholdClassifier(Stored, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A binary classifier with the best threshold that certifies every requirement.

    The probability that ``fit`` ships a threshold which misses a requirement on new rows, or that
    any other bound of its certificate is false, is at most ``delta``.

    Parameters
    ----------
    estimator : estimator
        One of this library's classifiers, or a pipeline or a search that ends in one. A clone is
        fitted, and must ship one fixed model, as with ``split_prior=True``. With ``held_out``, any
        fitted binary classifier that has ``predict_proba`` or ``decision_function``. A
        ``FrozenEstimator`` is never fitted again.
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
        Bounds on the required metrics, and on the one that was maximised.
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

    # A certificate that ignored the groups would be false, so routing delivers them unasked.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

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
        """
        with unfitted_on_failure(self):
            delta = check_number("delta", self.delta, 0, 1)
            check = partial(_check_label_metrics, grouped=groups is not None)
            required = read_requirements(self.require, check)
            if not required:
                raise ValueError('require must name at least one metric, as in {"recall": 0.9}.')
            metrics = check(list(self.require))
            aim = counterpart(metrics) if self.maximise is None else self.maximise
            reported, (goal,) = check([*self.require, aim]), check([aim])
            fixed = replace(self._fix(X, y, groups), delta=delta)
            self._set_classes(fixed)
            tests = self._choose(
                fixed, list(map(Requirement, metrics, dict(required).values())), goal
            )
            self.certificate_ = self._certify(fixed, reported, required, tests)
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

    @available_if(_estimator_has("predict_proba"))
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

    @available_if(_estimator_has("decision_function"))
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _threshold_rule(self) -> Threshold:
        check_is_fitted(self, "threshold_")
        return Threshold(float(self.threshold_), self._on_probability_, self._position_)

    def _fix(self, X: Any, y: Any, groups: Any) -> FixedModel:
        """Set ``estimator_``, and return it as a fixed model of these rows."""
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
            model.fit(X, y, **({} if groups is None else {_groups_parameter(model): groups}))
        elif is_frozen:
            self.estimator_ = given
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
        if held_out:
            self._held_out_rows_ = data.sketch if data.fingerprint else None
            return on_held_out_rows(model, data, 1)
        fixed, checked = on_fitted_rows(model, data, 1, ())
        if not checked.route.record.is_point_mass:
            raise UncertifiableError(
                "A threshold changes the predictions of a posterior's mean, which its bound does "
                f"not survive. {point_mass_advice(checked.route.estimator)}"
            )
        return fixed

    def _set_classes(self, fixed: FixedModel) -> None:
        means = Classification(fixed, self.pos_label)
        self.classes_ = means.classes
        self._position_ = int(means.positions(METRICS["recall"])[0] or 0)
        self._on_probability_ = hasattr(self.estimator_, "predict_proba")
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))

    def _choose(self, fixed: FixedModel, required: list[Requirement], goal: Metric) -> Claim:
        """Set ``threshold_``, and return the claim that it misses no requirement."""
        charges = {**fixed.charges, **fixed.calibration, "requirements": -math.log(_TESTED_SHARE)}
        tested = replace(fixed, charges=charges, delta=fixed.delta * math.exp(-_LOG_ERROR))
        usual = Threshold(
            0.5 if self._on_probability_ else 0.0, self._on_probability_, self._position_
        )
        search, size = (
            Search(tested, usual, required),
            fixed.data.table.where(fixed.certified).n_units,
        )
        if not len(passing := search.passing()):
            units = "rows" if fixed.data.groups is None else "groups"
            raise UncertifiableError(
                f"No threshold certifies what is required, on {size:,} {units}. "
                f"{search.nearest_miss(units, size)}"
            )
        self.threshold_ = search.best(passing, goal)
        nats = fixed.kl + math.fsum(charges.values()) - math.log(tested.delta)
        part = Inequality.of(
            "ordered_tests", n_samples=size, kl=fixed.kl, charges=charges, nats=nats
        )
        return Claim((part,), 1.0)

    def _certify(
        self, fixed: FixedModel, metrics: list[Metric], required: Requirements, tests: Claim
    ) -> MetricsCertificate:
        record = None if fixed.is_held_out else record_of(innermost(self.estimator_))
        knots = record.counts["knots"] if record and record.counts else GRID
        fixed = replace(
            in_cell(fixed, self._threshold_rule(), knots),
            responses=Responses(self, fixed.data.X, fixed.data.y),
            inner=fixed.scorer,
            charges={**fixed.charges, "other bounds": -math.log(1 - _TESTED_SHARE)},
        )
        means = Classification(fixed, self.classes_[self._position_])
        if not np.ptp(np.asarray(means.predicted)[np.asarray(fixed.certified)]):
            warn(
                "The best threshold that meets the requirements gives every certified row the same "
                "label. More rows, a better model or lower requirements may give a useful one.",
                VacuousBoundWarning,
            )
        assumptions = _assumptions(fixed, metrics, 1) | REQUIRED_IN_ADVANCE
        remark = (
            f"The class {threshold_text(self)}. That threshold was chosen by tests of the "
            f"requirements, which count at a delta of {exact(fixed.delta)} or more."
        )
        found = metrics_certificate(means, metrics, assumptions, (remark,), required)
        found = replace(
            found,
            _claims=(*found._claims, tests),
            _claim_names=(*found._claim_names, "a missed requirement"),
            _tests=len(found._claims),
        )
        return identified(found.with_delta(fixed.delta), self)


def _check_label_metrics(given: list[Any], *, grouped: bool) -> list[Metric]:
    metrics = check_metrics(given, numeric=False, grouped=grouped)
    for metric in metrics:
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
