"""The fit that both wrappers share: any learner on each fold, and the best-certified side."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, is_regressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if

from .._certificate.access import claims_of
from .._certificate.certificate import Certificate
from .._checks import check_number, check_verbose
from .._core.assumptions import Assumptions
from .._core.fixed_model import FitRecord, FixedModel
from .._core.responses import Responses
from .._core.sides import Side, SideFit, best_side, dealt_order, draw_seed, sides_with_folds
from .._gate.calls import InputShape, batch_doubt, like_its_fit, shape_at_fit, total_losses
from .._gate.estimator import (
    CertifiedEstimator,
    adopt_certificate,
    recorded_rows,
    unfitted_on_failure,
    verdict_on_bound,
    with_rows,
)
from .._gate.evidence import Evidence
from .._gate.surroundings import Surroundings
from .._gate.verdict import Remedies, explained, step_names
from .._printing import progress
from .._rows.columns import rowwise
from .._rows.containers import indexable, is_per_row, take_rows
from .._rows.dask.input import refuse_dask
from .._rows.dataset import Dataset, read_dataset
from .._rows.labels import plain_labels
from .._rows.passes import in_parallel
from .._rows.places import taken_from
from .._rows.sketch import as_numbers, as_target
from .._storage.labels import write_label
from .._storage.step_state import state_digest
from .._typing import Array, Column
from .._warnings import muted, warn
from ..exceptions import UncertifiableError, VacuousBoundWarning
from .behaviour import Probes, figures_of_fit, hashed_fit, probes_for
from .fit_parameters import FitParameters, check_same_groups, inner_groups
from .learner import (
    advise_on_categories,
    check_all_labelled,
    check_kind,
    check_splitters,
    fresh_learner,
    judge_learner,
)
from .references import remembers_on_disk

ON_THE_FOLD = "for a fit to the fold"
_VOUCHING = Remedies("assume_fixed={0}.")
_IN_MEMORY = (
    "The inner estimator is fitted in memory. For data on Dask, fit your model on some of the "
    "rows, and pass the others to holdout_certificate, which leaves them on the workers."
)
_OFFSETS = ("init_score", "base_margin", "baseline")  # of LightGBM, XGBoost and CatBoost
_DROPPED = (
    "The model was fitted on top of {}, which predict does not add back. The bound is for "
    "predictions without it, which may be poor. Give the offset as a feature, or for an exposure, "
    "fit y / exposure with sample_weight=exposure."
)


def inner_has(name: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), name)


class AroundEstimator(MetaEstimatorMixin):
    """One of ours that holds the user's ``estimator``, and fits a copy of it."""

    estimator: Any
    estimator_: Any

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing, which passes the metadata of `fit` on to the estimator's."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=mapping)


class AnyModel(AroundEstimator, CertifiedEstimator):
    prior_fraction: float
    delta: float
    assume_fixed: Iterable[str]
    n_jobs: int | None
    verbose: int
    _probes_: Probes
    _shape_: InputShape

    def fit(
        self, X: Any, y: Any, prior_rows: Any = None, groups: Any = None, **fit_params: Any
    ) -> Self:
        """Fit the estimator on each side's fold, and keep the fit with the smallest bound.

        It returns the wrapper, which a failure leaves unfitted. It raises `UncertifiableError` if
        the estimator or a fit parameter may carry something of the certified rows. It gives a
        `VacuousBoundWarning` if the bound is no better than guessing, and a ``UserWarning`` if the
        estimator is already fitted.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            One item a row, in any form that the estimator accepts. It is passed on as it is.
        y : array-like of shape (n_samples,)
            The targets, with no missing value.
        prior_rows : array-like of bool of shape (n_samples,), default=None
            The one fold, in place of the random sides and ``prior_fraction``. It must be chosen
            without looking at X or y.
        groups : array-like of shape (n_samples,), default=None
            Each row's patient, customer or site. Folds then hold whole groups, and the risk is
            about new groups, each of which counts equally. They reach the estimator too if it
            asks for them, as a search with ``GroupKFold`` does.
        **fit_params : dict
            For the estimator's ``fit``, addressed or routed as it takes them. Those with one entry
            a row, such as ``sample_weight``, are cut to the fold. Others, such as an evaluation
            set, must owe nothing to these rows, and are listed among the assumptions.
        """
        return self._fit(X, y, prior_rows, groups, fit_params, refuses=True)

    fit.__qualname__ = "fit"  # Python's errors about arguments quote it

    @available_if(inner_has("transform"))
    def transform(self, X: Any) -> Any:
        """Return ``estimator_.transform(X)``."""
        return self._call("transform", X)

    @available_if(inner_has("transform"))
    def fit_transform(self, X: Any, y: Any, **fit_params: Any) -> Any:
        """Call `fit`, and then `transform`."""
        return self.fit(X, y, **fit_params).transform(X)

    @available_if(inner_has("score_samples"))
    def score_samples(self, X: Any) -> Any:
        """Return ``estimator_.score_samples(X)``."""
        return self._call("score_samples", X)

    @available_if(inner_has("set_output"))
    def set_output(self, *, transform: str | None = None) -> Self:
        """Set the container that the estimator's ``transform`` returns."""
        for each in (self.estimator, getattr(self, "estimator_", self.estimator)):
            each.set_output(transform=transform)
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of features, if the estimator counts them."""
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        """The names of the features, if the estimator keeps them."""
        return np.asarray(self.estimator_.feature_names_in_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__") and not isinstance(self.estimator, type):
            inner = copy.deepcopy(get_tags(self.estimator))
            tags.input_tags, tags.transformer_tags = inner.input_tags, inner.transformer_tags
            tags.non_deterministic = inner.non_deterministic
            tags.target_tags.positive_only = inner.target_tags.positive_only
            for name in ("classifier_tags", "regressor_tags"):
                if getattr(tags, name) and getattr(inner, name):
                    setattr(tags, name, getattr(inner, name))
            if tags.classifier_tags:
                tags.classifier_tags.multi_label = False
        return tags

    @abstractmethod
    def _begin(self, data: Dataset) -> FitRecord:
        """Check the settings and the targets, and return a record with which it can predict."""

    @abstractmethod
    def _certify(self, fixed: FixedModel, fold_targets: Array) -> tuple[Certificate, Assumptions]:
        """Return the certificate of a fold's fit, and what it assumes beyond the usual."""

    def _counts(self, data: Dataset, side: Side) -> dict[str, Any]:
        """Return what a wrapper around this one needs of the certified rows."""
        return {}

    def _call(self, method: str, X: Any) -> Any:
        refuse_dask(X, f"Apply {method} to each chunk, with map_blocks or map_partitions.")
        X = like_its_fit(self, X)
        return getattr(self.estimator_, method)(X)

    def _fit(
        self, X: Any, y: Any, prior_rows: Any, groups: Any, given: dict[str, Any], *, refuses: bool
    ) -> Self:
        """Unless it ``refuses`` a part that brings a fit with it, that only raises a doubt."""
        with unfitted_on_failure(self):
            data = self._read(X, y, prior_rows, groups, given)
            around = Surroundings.of(self, has_groups="groups" in data.given)
            assumptions, doubts = judge_learner(self.estimator, given, self.assume_fixed, data)
            if doubts and refuses:
                vouched = step_names(self.assume_fixed)
                raise UncertifiableError(explained(doubts, _VOUCHING, vouched))
            around.doubts += [(name.removeprefix("estimator__"), text) for name, text in doubts]
            self._fit_sides(data, given, around, assumptions)
        if not hasattr(self, "certificate_"):
            return self
        progress(self.verbose, f"bound {self.generalisation_bound_:.6g}")
        offsets = [n for n in given if n.split("__")[-1] in _OFFSETS and given[n] is not None]
        if offsets:
            warn(_DROPPED.format(offsets[0]), UserWarning)
        elif not around.is_trial and (fault := verdict_on_bound(self.certificate_)):
            warn(f"{fault} More rows or a better model may give a useful one.", VacuousBoundWarning)
        return self

    def _read(self, X: Any, y: Any, prior_rows: Any, groups: Any, given: dict[str, Any]) -> Dataset:
        check_kind(self.estimator, get_tags(self).estimator_type)
        check_number("delta", self.delta, 0, 1)
        check_verbose(self.verbose)
        check_number("prior_fraction", self.prior_fraction, 0, 1)
        groupings = inner_groups(self.estimator, given)
        groups = next(iter(groupings.values()), None) if groups is None else groups
        for each in (X, y, prior_rows, groups, *given.values()):
            refuse_dask(each, _IN_MEMORY)
        check_splitters(self.estimator, has_groups=groups is not None)
        # Those with an index are named here so that it is compared with that of X.
        beside = {f"the fit's {key}": each for key, each in given.items() if hasattr(each, "iloc")}
        beside |= {"groups": groups, "prior_rows": prior_rows}
        data = read_dataset(self, indexable(X), y, numeric=is_regressor(self), **beside)
        check_same_groups(groupings, data)
        return data

    def _fit_sides(
        self, data: Dataset, given: dict[str, Any], around: Surroundings, assumptions: Assumptions
    ) -> None:
        X, groups = data.X, data.given.get("groups")
        evidence, seed = Evidence.of(self, data, *around.tables), draw_seed(self.random_state)
        # What one side left on disk would show the next its certified rows.
        crossed = not remembers_on_disk(self.estimator)
        dealt = sides_with_folds(data, float(self.prior_fraction), seed, crossed=crossed)
        sides = (replace(side, copies=evidence.copies) for side in dealt)
        self._record_, self._shape_ = self._begin(data), {}
        if groups is not None and not is_per_row(groups, len(data)):
            groups = data.groups and data.groups.numbers
        parameters = FitParameters.of(self, len(data), groups, given)
        assumptions |= parameters.assumptions(data) | evidence.assumptions
        run = partial(in_parallel, n_jobs=self.n_jobs)
        try:
            best = best_side(sides, partial(self._fit_side, data, parameters), run)
        except ValueError as error:
            advise_on_categories(error, self.estimator)
            raise
        self.estimator_, side, certificate, assumed, losses = best.fitted
        self._probes_ = probes_for(self, take_rows(X, np.flatnonzero(~side.mask)[:100]))
        rows, counts = recorded_rows(data, side, assumed | assumptions), self._counts(data, side)
        self._record_ = replace(self._record_, **rows, counts=counts, losses=losses)
        # Each side may have its own cap.
        estimate = best.estimate and min(best.estimate, claims_of(certificate).risk.ceiling)
        certificate = replace(certificate, estimated_risk=estimate)
        certificate = with_rows(certificate, data, side, seed=seed, n_fitted_rows=side.fold.n_rows)
        verdict = around.verdict(None).doubting(batch_doubt(self, X), *evidence.doubts(side.mask))
        self._shape_ = shape_at_fit(self.estimator_, X)
        adopt_certificate(self, certificate, verdict)

    @muted(VacuousBoundWarning)  # one of our estimators inside has a bound that nobody will read
    def _fit_side(
        self, data: Dataset, parameters: FitParameters, side: Side
    ) -> SideFit[tuple[Any, Side, Certificate, Assumptions, list[list[float]]]]:
        """The learner is handed the fold, and nothing of the other rows."""
        fold, rest = np.flatnonzero(~side.mask), np.flatnonzero(side.mask)
        name = f"side {side.hand[1] + 1 if side.hand else 1} of {side.n_sides}"
        progress(self.verbose, f"{name}: fitting on {len(fold):,} rows")
        if side.hand is not None:
            fold = dealt_order(fold, data.groups, side.hand[0].generator(0, side.hand[1]))
        model = copy.copy(self)
        model.estimator_ = parameters.fit(fresh_learner(self.estimator), data, fold)
        check_all_labelled(model.estimator_, data, fold)
        X, groups = take_rows(data.X, rest), data.groups and data.groups.numbers[rest]
        rows = read_dataset(model, X, data.y[rest], numeric=data.classes is None, groups=groups)
        fixed = FixedModel(
            data=rows,
            certified=np.ones(len(rest), dtype=bool),
            copies=side.copies.among(side.mask) if side.copies and side.clean else None,
            responses=Responses(model, rows.X, rows.y),
            charges=side.charges,
            delta=float(self.delta),
        )
        with taken_from(rest):
            certificate, assumed = model._certify(fixed, data.y[fold])
        estimate = certificate.empirical_risk
        if fixed.copies is not None:
            clean = replace(fixed, certified=fixed.copies.clean(fixed.certified), copies=None)
            estimate = max(estimate, model._certify(clean, data.y[fold])[0].empirical_risk)
        losses = total_losses(fixed.responses, rows.y, fixed.certified)
        fitted = model.estimator_, side, certificate, assumed, losses
        return SideFit(fitted, certificate.bound, estimate)

    def _hashed_state(self) -> dict[str, Any]:
        return {
            "class": [type(self).__name__, type(self.estimator_).__name__],
            "features": [str(name) for name in getattr(self, "feature_names_in_", ())],
            "classes": [write_label(each) for each in plain_labels(getattr(self, "classes_", ()))],
            "range": state_digest(self._record_.clips_to),
            "state": hashed_fit(self.estimator_, self._probes_),
        }

    def _behaviour(self) -> list[list[float]]:
        return figures_of_fit(self, self.estimator_, self._probes_)

    def _responses(self, X: Column, y: Column) -> Responses:
        return Responses(self, X, y)

    def _sketched(self, X: Column, y: Column) -> tuple[Column, Column]:
        names = [str(name) for name in getattr(self, "feature_names_in_", ())]
        return rowwise(partial(as_numbers, names=names), X), rowwise(as_target, y)
