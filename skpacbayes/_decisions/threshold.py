"""A classifier whose threshold is the best that certifies what is required of it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._certificate.metrics import MetricsCertificate
from .._core.fixed_model import FixedModel, record_of
from .._gate.calls import responses_on
from .._gate.seen_rows import GRID, in_cell
from .._metrics.classification import MISSES, Classification
from .._metrics.metric import Metric
from .._metrics.names import check_metrics, read_requirements
from .._metrics.table import BOTH_WAYS, METRICS
from .._nesting.layers import OwnThreshold, innermost
from .._nesting.wrappers import Threshold
from .._typing import Array
from .._warnings import warn
from ..exceptions import UncertifiableError, VacuousBoundWarning
from .base import OnScores
from .search import Requirement, Tested, for_tests
from .threshold_search import ThresholdSearch, predicted_positions

_FREE_SHARE = 0.99  # of a bound's level, for a class that had no say. The rest is for when it had


class CertifiedThresholdClassifier(OnScores, OwnThreshold):
    """A binary classifier with the best threshold that certifies every requirement.

    The probability that ``fit`` ships a threshold which misses a requirement on new rows, or that
    any other bound of its certificate is false, is at most ``delta``.

    Parameters
    ----------
    estimator : estimator
        An unfitted binary classifier with ``predict_proba`` or ``decision_function``, which is put
        in a `CertifiedClassifier`; or one of ours, alone or in a pipeline or a search. With
        ``held_out``, any fitted one. A ``FrozenEstimator`` is never fitted again.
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

    def predict(self, X: Any) -> Array:
        """Predict ``pos_label`` where its probability or score is at least ``threshold_``."""
        rule = self._threshold_rule()
        output = self.predict_proba(X) if rule.on_probability else self.decision_function(X)
        return self.classes_[predicted_positions(rule, output)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _threshold_rule(self) -> Threshold:
        check_is_fitted(self, "threshold_")
        if math.isnan(value := float(self.threshold_)):
            raise ValueError("threshold_ has been set to NaN. Set it to a number, or fit again.")
        return Threshold(value, self._on_probability_, self._position_)

    def _required(self) -> list[Requirement]:
        if not (required := read_requirements(self.require, _label_metrics)):
            raise ValueError('require must name at least one metric, as in {"recall": 0.9}.')
        _label_metrics([*self.require, *filter(None, [self.maximise])])
        return [Requirement(m, dict(required)[m.name]) for m in _label_metrics([*self.require])]

    def _check_estimator(self, model: Any) -> None:
        super()._check_estimator(model)
        if not (hasattr(model, "predict_proba") or hasattr(model, "decision_function")):
            raise ValueError("A threshold needs predict_proba or decision_function.")

    def _settle(self, fixed: FixedModel, required: list[Requirement], _: Any) -> MetricsCertificate:
        if (size := len(self.estimator_.classes_)) != 2:
            raise ValueError(f"Only binary classification is supported; got {size} classes.")
        means = Classification(fixed, self.pos_label)
        self.classes_ = means.classes
        self._position_ = int(means.positions(METRICS["recall"])[0] or 0)
        self._on_probability_ = hasattr(self.estimator_, "predict_proba")
        # The knots owe nothing to the certified rows: they are the fold's, if there is one.
        record = None if fixed.is_held_out else record_of(innermost(self.estimator_))
        knots = record.counts["knots"] if record and record.counts else GRID
        usual = 0.5 if self._on_probability_ else 0.0
        rule = Threshold(usual, self._on_probability_, self._position_)
        search = ThresholdSearch(for_tests(fixed), rule, required, knots)
        aim = _counterpart(required) if self.maximise is None else self.maximise
        (goal,) = _label_metrics([aim])
        if not len(passing := search.passing()):
            raise UncertifiableError(search.nearest_miss())
        if remark := search.coarseness():
            warn(remark, UserWarning)
        best = search.best(passing, goal)
        unswayed = search.unswayed(best, goal)
        # A move depends on the rows of both classes, so it would give that one a say.
        self.threshold_ = best if unswayed else search.clear_of_ties(best, passing)
        tested = Tested.of(fixed, required, self._SETTING)
        fixed = replace(
            in_cell(tested.leaving_room(fixed), self._threshold_rule(), knots),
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
        return tested.certificate(means, _label_metrics([*self.require, aim]))


def _counterpart(required: list[Requirement]) -> Any:
    """Return what is worth maximising under some requirements."""
    found, first = {metric.trend.counterpart for metric, _ in required} - {""}, required[0].metric
    if len(found) == 1:
        return found.pop()
    return BOTH_WAYS if found else first.own_loss or first.name


def _label_metrics(given: list[Any]) -> list[Metric]:
    metrics = check_metrics(given, numeric=False)
    for metric in metrics:
        if metric.comparison or not (metric.of_labels or metric.own_loss):
            cause = f"No threshold changes {metric.name}"
            if metric.comparison:
                cause = f"{metric.name} needs subgroups or a rival"
            raise ValueError(f"{cause}. Judge it afterwards, with certify_metrics(..., require=).")
    return metrics
