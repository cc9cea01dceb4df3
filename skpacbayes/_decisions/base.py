"""The fit that every estimator with a tested setting shares: a fixed model, and then the tests."""

import copy
from abc import abstractmethod
from dataclasses import replace
from typing import Any, NoReturn, Self

import numpy as np
from sklearn import get_config
from sklearn.base import ClassifierMixin, clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._certificate.metrics import MetricsCertificate
from .._checks import check_flag, check_number
from .._core.fixed_model import FixedModel, record_of
from .._gate.calls import fitted_on_copy, like_its_fit, shape_at_fit
from .._gate.estimator import (
    CertifiedEstimator,
    Gated,
    adopt_certificate,
    point_mass_advice,
    unfitted_on_failure,
)
from .._gate.evidence import judge_series
from .._gate.fixed_models import judge_held_out_rows, on_fitted_rows, predicts_numbers, read_for
from .._gate.seen_rows import remembered_rows
from .._gate.surroundings import Surroundings
from .._gate.verdict import Remedies, Verdict, explained
from .._nesting.layers import OwnSetting, innermost, is_certified_pipeline, join, layers
from .._rows.dask.input import refuse_dask
from .._rows.labels import plain_labels
from .._storage.labels import write_label
from .._typing import Array
from .._warnings import muted, warn
from .._wrappers.base import AroundEstimator, inner_has
from .._wrappers.behaviour import figures_of_fit, hashed_fit, probes_for
from .._wrappers.classifier import CertifiedClassifier
from .._wrappers.regressor import CertifiedRegressor
from ..exceptions import UncertifiableError, VacuousBoundWarning
from .search import Requirement

_HOLDING_OUT = "Or fit the model first, set held_out=True, and pass rows that it never saw."


class TestedSetting(AroundEstimator, OwnSetting, Gated[MetricsCertificate]):
    held_out: bool
    delta: float
    classes_: Array
    _SETTING = "threshold"  # what it chooses, for a message

    def fit(self, X: Any, y: Any, groups: Any = None, **fit_params: Any) -> Self:
        """Fit the estimator, unless it is frozen or the rows are held out, and choose the setting.

        If none certifies what is required, an `UncertifiableError` says whether more rows would
        help. A `VacuousBoundWarning` says if every certified row gets the same label, or a set of
        every class. It also warns of empty sets, and of scores too close for the tested thresholds.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            The rows, in memory, in any form that the estimator accepts.
        y : array-like of shape (n_samples,)
            Their targets.
        groups : array-like of shape (n_samples,), default=None
            Each row's patient, customer or site. A metric is then taken within each group, and
            averaged over new groups.
        **fit_params : dict
            For the estimator's ``fit``, as in `CertifiedClassifier`. They shape the model alone:
            what is certified is unweighted.
        """
        with unfitted_on_failure(self):
            delta = check_number("delta", self.delta, 0, 1)
            required = self._required()
            fixed, verdict = self._fix(X, y, groups, fit_params)
            self._held_out_rows_ = remembered_rows(fixed) if fixed.is_held_out else None
            self._losses_ = [metric.own_loss for metric, _ in required if metric.own_loss]
            for name in ("n_features_in_", "feature_names_in_"):
                if hasattr(self.estimator_, name):
                    setattr(self, name, getattr(self.estimator_, name))
            try:
                found = self._settle(replace(fixed, delta=delta), required, fit_params)
            except UncertifiableError:
                if not verdict.doubts:
                    raise
                raise UncertifiableError(explained(verdict.doubts)) from None
            adopt_certificate(self, found, verdict)
        if verdict.doubts:
            warn(f"The {self._SETTING} is not certified. {explained(verdict.doubts)}", UserWarning)
        return self

    @property
    def certified_rows_(self) -> Array:
        """The mask of the rows that the setting was tested on, unless all were."""
        check_is_fitted(self)
        if (rows := self._held_out_rows_) is None:
            return np.asarray(innermost(self).certified_rows_)
        if "certified" not in rows:
            raise AttributeError("With held_out=True, every row that fit was given is certified.")
        return np.array(rows["certified"])

    @property
    def generalisation_bound_(self) -> NoReturn:
        """Not available: the setting is certified for what was required of it."""
        raise AttributeError(
            f"A {type(self).__name__} has its bounds in certificate_. For the error of predict, "
            f"use certify_metrics. The bound of estimator_ is not about this {self._SETTING}."
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    @abstractmethod
    def _required(self) -> list[Requirement]:
        """Check the parameters, and return what is to be tested."""

    @abstractmethod
    def _settle(
        self, fixed: FixedModel, required: list[Requirement], params: Any, /
    ) -> MetricsCertificate:
        """Choose the setting, and return its certificate. The estimator's fit had ``params``."""

    def _check_estimator(self, model: Any) -> None:
        if predicts_numbers(model) != is_regressor(self):
            kind = get_tags(self).estimator_type
            raise ValueError(f"A {type(self).__name__} needs a {kind}; got {type(model).__name__}.")
        if any(layer.kind in ("threshold", "setting") for layer in layers(model)):
            raise ValueError("The estimator has a threshold of its own. Pass the model inside it.")

    def _hashed_state(self) -> dict[str, Any]:
        """Return what identifies the model inside."""
        return {
            "class": type(innermost(self.estimator_)).__name__,
            "classes": [write_label(each) for each in plain_labels(getattr(self, "classes_", ()))],
            "state": hashed_fit(self.estimator_, self._probes_),
        }

    def _behaviour(self) -> list[list[float]]:
        return figures_of_fit(self.estimator_, self.estimator_, self._probes_)

    def _fix(self, X: Any, y: Any, groups: Any, params: Any) -> tuple[FixedModel, Verdict]:
        """Set ``estimator_``. Return it as a fixed model of these rows, and any doubts of it."""
        held_out, given = check_flag("held_out", self.held_out), self.estimator
        is_frozen = isinstance(given, FrozenEstimator)
        model = given.estimator if is_frozen else given
        wrapper = CertifiedRegressor if is_regressor(self) else CertifiedClassifier
        is_plain = not any(
            isinstance(each.model, CertifiedEstimator) or is_certified_pipeline(each.model)
            for each in layers(model)
        )
        self._check_estimator(model)
        refuse_dask(X, "Compute a random sample that the model never saw, and pass it in memory.")
        # An estimator that is fitted here sees all that is around this fit.
        around = Surroundings()
        if held_out or is_frozen:
            if params:
                raise ValueError(f"{', '.join(params)} would be ignored: nothing is fitted here.")
            around = Surroundings.of(self, has_groups=groups is not None)
            # A later fit of the user's own object must not change what was certified.
            self.estimator_ = FrozenEstimator(model := copy.deepcopy(model))
            if not (hasattr(model, "classes_") or is_regressor(self)):
                raise NotFittedError(
                    "The estimator must be fitted, and have classes_. Cloning forgets a fit, "
                    "unless the estimator is inside a sklearn.frozen.FrozenEstimator."
                )
        else:
            self.estimator_ = model = wrapper(model) if is_plain else clone(model)
            with muted(VacuousBoundWarning):  # its own bound is about something else
                grouping = {} if groups is None else {_groups_parameter(model): groups}
                fitted_on_copy(model, X, y, **grouping, **params)
        data = read_for(model, X, y, "auto", None, groups=groups)[0]
        self._probes_, self._shape_ = probes_for(model, data.X), shape_at_fit(model, X)
        outer = around.verdict(None).doubting(judge_series(data, *around.tables)[0])
        if held_out:
            fixed, own = judge_held_out_rows(model, data, 1)
        else:
            vouching = f"put the whole pipeline inside {wrapper.__name__}(..., assume_fixed={{0}})."
            remedies = Remedies(vouching, _HOLDING_OUT)
            fixed, checked = on_fitted_rows(model, data, 1, (), remedies, is_lenient=True)
            own, record = checked.verdict, record_of(checked.route.estimator)
            if not (record and record.is_point_mass):
                raise UncertifiableError(
                    f"The bound of a posterior's mean says nothing of a {self._SETTING} on it. "
                    + point_mass_advice(checked.route.estimator)
                )
        return fixed.charged(outer.charges), Verdict((*outer.doubts, *own.doubts), outer.charges)


class OnScores(ClassifierMixin, TestedSetting):
    @available_if(inner_has("predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """Return the estimator's probability of each of ``classes_``, which nothing changes."""
        X = like_its_fit(self, X)
        return self.estimator_.predict_proba(X)

    @available_if(inner_has("decision_function"))
    def decision_function(self, X: Any) -> Array:
        """Return the estimator's scores, which nothing changes."""
        X = like_its_fit(self, X)
        return self.estimator_.decision_function(X)


def _groups_parameter(model: Any) -> str:
    """Without routing, scikit-learn's own pipeline wants a parameter addressed to its step."""
    if get_config()["enable_metadata_routing"]:
        return "groups"
    return join(next(e.path for e in layers(model) if type(e.model) is not Pipeline), "groups")
