"""Bounds on metrics from columns of predictions, with no model at hand."""

from collections.abc import Iterable, Mapping, Sequence
from operator import and_, or_
from typing import Any

import numpy as np

from .._certificate.access import about_no_model
from .._certificate.metrics import MetricsCertificate
from .._checks import check_count, check_limits, check_number
from .._core.assumptions import sampling
from .._core.claims import choice_among
from .._core.fixed_model import BY_HAND, FixedModel
from .._core.responses import Predictions
from .._gate.evidence import judge_series
from .._metrics.bounded_loss import BoundedLoss
from .._metrics.classification import Classification
from .._metrics.formulas import GAIN
from .._metrics.metric import Means, Metric
from .._metrics.names import find_metric, listed_metrics
from .._metrics.regression import Regression
from .._metrics.table import OF_REGRESSORS
from .._rows.columns import rowwise, summed
from .._rows.dataset import Dataset, read_dataset
from .._rows.labels import distinct_labels, label_positions, plain_labels
from .._rows.reading import outcomes
from .._rows.reading.beside import check_max_weight
from .._rows.reading.target import check_range
from .._typing import Array, Column
from ..exceptions import UncertifiableError
from .metrics import Asked, warn_if_all_vacuous

_ASSUMED = {
    "unseen": "No part of the model was fitted or tuned on these rows or their groups, and each "
    "prediction is what it makes of that row by itself.",
    "copies": "No row is a copy of another, or of one that the model was fitted on. Predictions "
    "repeat by nature, so without the features this could not be checked.",
}
_OF_RIVAL = {
    "rival": "No part of the rival was fitted, tuned or chosen with these rows or their groups, "
    "and each of its predictions is what it makes of that row by itself."
}
_LONGEST_NAME = 200
_SCORED = {"probabilities", "scores"}


def certify_predictions(
    y_true: Any,
    y_pred: Any = None,
    metrics: str | BoundedLoss | Iterable[str | BoundedLoss] = (),
    *,
    y_score: Any = None,
    labels: Any = None,
    pos_label: Any = None,
    against: Any = None,
    against_score: Any = None,
    name: str | None = None,
    by: Any = None,
    groups: Any = None,
    delta: float = 0.05,
    target_range: tuple[float, float] | None = None,
    loss_cap: float | str = "auto",
    n_candidates: int = 1,
    require: Mapping[Any, float] | None = None,
    sample_weight: Any = None,
    max_weight: float | None = None,
) -> MetricsCertificate:
    """Bound any model's metrics on new rows, given what it predicted for rows that it never saw.

    It returns the `MetricsCertificate` of ``certify_metrics(held_out=True)``. With no features, it
    cannot tell whether rows are copies, or were in the model's fit: the certificate assumes not.
    It raises `UncertifiableError` for a dated series whose periods are not named in ``groups``.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels or targets. If it is on Dask, all the columns stay on the workers.
    y_pred : array-like of shape (n_samples,), default=None
        The predicted labels or values. Metrics of scores need none.
    metrics : str, BoundedLoss or a list of them, default=()
        As for `certify_metrics`. They say whether the predictions are labels or values. With
        only a `BoundedLoss`, floats are values, unless ``labels`` is given.
    y_score : array-like of shape (n_samples, n_classes) or (n_samples,), default=None
        Each class's score, or that of the second of two. Columns that are named after the classes
        may be in any order. The Brier score, the log loss and calibration need probabilities.
    labels : array-like of shape (n_classes,), default=None
        The classes, in the order of the scores' columns. None is those in ``y_true``, sorted.
    pos_label : label, default=None
        The class that a metric of one class is about. None is the second of two, or each of more.
    against, against_score : array-like, default=None
        The ``y_pred`` and ``y_score`` of the rival that each gain is over.
    name : str, default=None
        What the reports call the model.
    by, groups, sample_weight : array-like of shape (n_samples,), default=None
        Each row's subgroup, group and weight, as for `certify_metrics`.
    delta, target_range, loss_cap, n_candidates, require, max_weight
        As for `certify_metrics`.

    See Also
    --------
    certify_metrics : The same for a model that is at hand.

    Examples
    --------
    >>> from skpacbayes import certify_predictions
    >>> y_true, y_pred = ["cat", "dog"] * 100, ["cat", "dog"] * 90 + ["dog", "dog"] * 10
    >>> certify_predictions(y_true, y_pred, "accuracy").bound("accuracy") > 0.91
    True
    """
    if not (name is None or (isinstance(name, str) and 0 < len(name.strip()) <= _LONGEST_NAME)):
        raise ValueError(f"name must be text of at most {_LONGEST_NAME} characters; got {name!r}.")
    n_candidates = check_count("n_candidates", n_candidates)
    limits = check_limits(loss_cap, target_range)
    beside = {"groups": groups, "by": by, "sample_weight": sample_weight}
    rivals = {"against": against, "against_score": against_score}
    given = outcomes.lined_up(y_true, y_pred=y_pred, y_score=y_score, **rivals, **beside)
    listed = listed_metrics(metrics, require)
    numeric = _are_values(listed, given, has_classes=labels is not None)
    asked = Asked.of(listed, require, pos_label, numeric=numeric)
    if numeric and (labels is not None or given.keys() & {"y_score", "against_score"}):
        raise ValueError("labels, y_score and against_score have no meaning for a regressor.")
    if not numeric and any(limits):
        raise ValueError("target_range and loss_cap have no meaning for a classifier.")
    y = outcomes.read_vector(given, "y_true", numeric=numeric)
    check_range(y, limits[1])
    beside = {key: given.get(key) for key in beside}
    max_weight = check_max_weight(sample_weight, max_weight)
    data = read_dataset(None, y, given["y_true"], numeric=numeric, max_weight=max_weight, **beside)
    doubt, of_series = judge_series(data, *given.values())
    if doubt:
        raise UncertifiableError(doubt)
    asked.check_comparisons(data, has_rival=bool(given.keys() & rivals))
    reader = _Reader(given, data, labels, pos_label)
    fixed = FixedModel(
        data=data,
        certified=rowwise(lambda y: np.ones(len(y), dtype=bool), y),
        responses=reader.read("y_pred", "y_score", y_score, asked.metrics),
        charges=choice_among(BY_HAND, n_candidates),
        assumptions=sampling(data.groups) | _ASSUMED | of_series,
        is_held_out=True,
        delta=check_number("delta", delta, 0, 1),
    )
    means: Means = (
        Regression(fixed, *limits, capped=asked.needs_cap)
        if numeric
        else Classification(fixed, pos_label)
    )
    if gains := [each for each in asked.metrics if each.comparison == GAIN]:
        means.rival = reader.read("against", "against_score", against_score, gains)
    found = asked.certificate(means, n_candidates, _OF_RIVAL if gains else {}, [])
    warn_if_all_vacuous(found, "More rows or fewer metrics")
    return about_no_model(found, name or "model")


def _are_values(listed: list[Any], given: Mapping[str, Column], *, has_classes: bool) -> bool:
    named = (find_metric(each) for each in listed if isinstance(each, str))
    if metric := next(filter(None, named), None):
        return (metric.base or metric) in OF_REGRESSORS
    if any(isinstance(each, BoundedLoss) and each.tolerance for each in listed):
        return True
    columns = (given[name] for name in ("y_true", "y_pred") if name in given)
    return not (has_classes or "y_score" in given) and any(
        summed(lambda each: np.asarray(each).dtype.kind == "f", column, combine=or_)
        for column in columns
    )


class _Reader:
    """Holds the model's columns, and the rival's, to the same rows and classes."""

    def __init__(
        self, given: Mapping[str, Column], data: Dataset, labels: Any, pos_label: Any
    ) -> None:
        self.given, self.numeric, self.pos_label = given, data.classes is None, pos_label
        if labels is not None:
            labels = outcomes.as_vector("labels", labels, numeric=False)
        self.declared, known = labels, data.classes if labels is None else labels
        self.classes = [] if known is None else plain_labels(known)
        if len(set(self.classes)) < len(self.classes):
            listed = outcomes.some(self.classes)
            raise ValueError(f"labels must list each class once; got {listed}.")

    def read(
        self, of_labels: str, of_scores: str, frame: Any, metrics: Sequence[Metric]
    ) -> Predictions:
        """Read two arguments, by name. The scores came as ``frame``, which may name its columns."""
        for metric in metrics:
            needed = of_scores if metric.reads in _SCORED else of_labels
            if needed not in self.given:
                raise ValueError(f"{metric.name!r} needs {needed}=.")
        columns, called = {}, None
        if of_labels in self.given:
            predicted = outcomes.read_vector(self.given, of_labels, numeric=self.numeric)
            called = None if self.numeric else self._positions(of_labels, predicted)
            columns["predictions"] = predicted
        if kinds := {metric.reads for metric in metrics} & _SCORED:
            are_chances = "probabilities" in kinds
            scores = outcomes.read_scores(self.given, of_scores, are_probabilities=are_chances)
            is_vector, is_binary = summed(np.ndim, scores, combine=max) == 1, len(self.classes) == 2
            if is_vector and is_binary and self.pos_label == self.classes[0]:
                raise outcomes.single_score(of_scores, self.classes)
            header = list(getattr(frame, "columns", ()))
            each = outcomes.by_class(of_scores, scores, header, self.classes, called)
            if are_chances:
                columns["probabilities"] = each
            if not is_binary:
                columns["class_scores"] = each
            elif is_vector or summed(_add_up_to_one, each, combine=and_):
                columns["scores"] = rowwise(lambda each: each[:, 1], each)
            else:  # such as a network's two logits, of which neither says anything alone
                columns["scores"] = rowwise(lambda each: each[:, 1] - each[:, 0], each)
        return Predictions(self.declared, **columns)

    def _positions(self, name: str, predicted: Column) -> Column:
        """A prediction may be no class only if the classes are declared, and all are predicted."""
        seen, known = distinct_labels(predicted), set(self.classes)
        foreign = [label for label in seen if label not in known]
        if foreign and (self.declared is None or not known <= set(seen)):
            source = "y_true" if self.declared is None else "labels"
            raise ValueError(
                f"{name} has the label {foreign[0]!r}, and {source} has "
                f"{outcomes.some(self.classes)}. Write both in the same form, or list every class "
                "in labels=."
            )
        return label_positions(predicted, self.classes, len(self.classes))


def _add_up_to_one(scores: Array) -> bool:
    return bool(np.allclose(scores.sum(axis=1), 1, atol=0.01))
