"""What the two estimators share: the frame of a fit, and the fitted attributes."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._certificate.identity import identified
from .._certificate.result import IID, Certificate
from .._core.deal import Dealer, draw_seed
from .._core.sides import Side
from .._rows.dask.input import is_dask, refuse_dask
from .._rows.dask.pieces import reported_passes
from .._rows.dask.table import table_of
from .._rows.digest import unordered_digest
from .._rows.reading.lazy_input import read_features, read_groups
from .._rows.reading.validation import check_features
from .._rows.sketch import sketch_rows
from .._rows.table import Table
from .._rows.threads import block_threads
from .._rows.units import groups_digest
from .._storage.pickling import Stored
from .._typing import Array, Matrix
from .advice import warn_about_fit
from .certified_rows import recalled, remembered
from .dealing import estimator_sides
from .distribution import WeightDistribution
from .fit_result import FitResult
from .lazy_output import Response, lazy_response
from .settings import Settings
from .wrapper_counts import wrapper_counts

IID_GROUPS = (
    "The groups are independent draws from the distribution of groups that the model will meet. "
    "The rows within a group may depend on each other in any way."
)
GIVEN_FOLD = "prior_rows was chosen without looking at X or y."
NO_LEAK = (
    "No step before the estimator learnt from the certified rows, and no choice among models was "
    "made with them, beyond what is charged."
)


class CertifiedEstimator(Stored, BaseEstimator, ABC):
    # A certificate that ignored the groups would be false, so routing delivers them unasked.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    _PLAIN: ClassVar[dict[str, type]] = {"_settings_": Settings}

    random_state: Any
    certificate_: Certificate

    def fit(self, X: Any, y: Any, prior_rows: Any = None, groups: Any = None) -> Self:
        """Fit the model, and certify its risk.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features, as numbers on any scale, with no missing value. The rows of a Dask array
            or data frame stay on the workers.
        y : array-like of shape (n_samples,)
            The targets, with no missing value. A classifier's labels are of any one type. There may
            be up to 20,000 classes, though a certificate's JSON is read only up to 5,000.
        prior_rows : array-like of bool of shape (n_samples,), default=None
            The rows of the prior fold, in place of a random one. They are never certified, and
            must be chosen without looking at X or y.
        groups : array-like of shape (n_samples,), default=None
            Each row's patient, customer or site, as a label of any type. The groups must be
            i.i.d., and their rows need not be. The risk is then about new groups, each of which
            counts equally, in the fit and in the certificate.

        Returns
        -------
        self
            The fitted estimator. If the fit fails, the estimator is left unfitted.

        Warns
        -----
        VacuousBoundWarning
            If the bound is no better than guessing. The message says whether the model is
            constant too, and what to try.
        UserWarning
            If ``alpha`` is so small that the model underfits, or too large for the paper's bounds.
        ConvergenceWarning
            If a solver stops at ``max_iter``. The certificate stays valid.
        """
        self._fit_and_certify(X, y, prior_rows, groups)
        return self

    # Python's errors about arguments quote this name, and users know no CertifiedEstimator.
    fit.__qualname__ = "fit"

    def _fit_and_certify(
        self, X: Any, y: Any, prior_rows: Any = None, groups: Any = None, n_sides: int = 1
    ) -> None:
        """Fit. ``prior_rows`` may be one of ``n_sides`` folds that a pipeline chooses among."""
        self._forget()
        try:
            settings = self._settings()
            if settings.bound != "tight":
                refuse_dask(X, f'bound="{settings.bound}" runs in memory, unlike bound="tight".')
            with reported_passes(settings.report):
                X = read_features(self, X, reset=True)
                y = self._check_target(X, y, settings)
                table = table_of(X, y, read_groups(groups, y))
                dealer = Dealer(
                    draw_seed(getattr(self, "random_state", 0)),
                    partial(unordered_digest, X, y, has_classes=is_classifier(self)),
                )
                sides = estimator_sides(table, prior_rows, settings, dealer, n_sides)
                with block_threads():
                    self._sketch_ = sketch_rows(X, y)
                    result = self._fit_within_float64(sides, settings, dealer)
                self._groups_digest_ = None if groups is None else groups_digest(table.groups)
                self._adopt(result, table, settings, given_fold=prior_rows is not None)
        except BaseException:
            self._forget()
            raise
        settings.report(f"bound {self.generalisation_bound_:.6g}")
        warn_about_fit(result, self.certificate_, table, settings)

    @property
    def generalization_bound_(self) -> float:
        """The same as ``generalisation_bound_``."""
        check_is_fitted(self)
        return self.generalisation_bound_

    @property
    def certified_rows_(self) -> Array:
        """The mask of the rows behind the bound."""
        check_is_fitted(self)
        if not hasattr(self, "_certified_rows_"):
            raise AttributeError(
                "This model was stored by a release that did not keep certified_rows_. Refit it."
            )
        return recalled(self._certified_rows_, self._sketch_["n_rows"])

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        # Requests that were stored before fit took groups would keep them from arriving.
        stored = vars(self).get("_metadata_request")
        if stored is not None and "groups" not in stored.fit.requests:
            stored.fit.add_request(param="groups", alias=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _settings(self) -> Settings: ...

    @abstractmethod
    def _check_target(self, X: Any, y: Any, settings: Settings) -> Any: ...

    @abstractmethod
    def _fit(self, sides: Iterator[Side], settings: Settings, dealer: Dealer) -> FitResult: ...

    @abstractmethod
    def _adopt_model(self, result: FitResult, settings: Settings) -> Certificate:
        """Store the model, and return its certificate with what only the estimator knows."""

    def _check_new_features(self, X: Any) -> tuple[Matrix, float]:
        check_is_fitted(self)
        return check_features(self, X, reset=False)

    def _respond(self, X: Any, response: Response) -> Any:
        """Return a response to each row, lazily on Dask. It must hold no estimator."""
        if is_dask(X):
            return lazy_response(self, X, response)
        return response(*self._check_new_features(X))

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_") and not name.endswith("__")]:
            delattr(self, name)

    def _parameters(self, owner: type) -> dict[str, Any]:
        """Return every parameter of one of our classes. A subclass may expose only some."""
        parameters = inspect.signature(owner).parameters
        return {name: getattr(self, name, each.default) for name, each in parameters.items()}

    def _fit_within_float64(
        self, sides: Iterator[Side], settings: Settings, dealer: Dealer
    ) -> FitResult:
        """Fit, and refuse rather than certify with numbers that have overflowed."""
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise", under="ignore"):
                return self._fit(sides, settings, dealer)
        except (ArithmeticError, np.linalg.LinAlgError) as error:
            raise ValueError(
                "The data or the parameters span too many orders of magnitude to be fitted and "
                "certified in float64. Look for values in X or y that dwarf the rest of "
                "their column."
            ) from error

    def _adopt(
        self, result: FitResult, table: Table, settings: Settings, *, given_fold: bool
    ) -> None:
        priors = tuple(WeightDistribution(prior, result.coordinates) for prior in result.priors)
        self.posterior_ = WeightDistribution(result.posterior, result.coordinates)
        self.prior_ = priors[0] if len(priors) == 1 else priors
        self.alpha_, self.prior_variance_ = result.alpha, result.prior_variance
        self.n_iter_ = result.n_iter
        self._settings_, self._point_mass_ = settings, result.point_mass
        self._affine_invariant_ = result.affine_invariant
        self._calibration_charge_ = result.calibration_charge
        self._wrapper_counts_ = wrapper_counts(table, result, settings)
        self._certified_rows_ = remembered(result.side)
        certificate, grouped = self._adopt_model(result, settings), table.groups is not None
        sampling = IID_GROUPS if grouped else IID
        certificate = replace(
            certificate,
            assumptions=(sampling, *certificate.assumptions, NO_LEAK, *[GIVEN_FOLD] * given_fold),
            _grouped=grouped,
            _n_rows=table.n_rows,
            _n_fitted_rows=result.n_fitted_rows,
            _n_certified_rows=result.side.certified.n_rows,
        )
        self.certificate_ = identified(certificate, self)
        self.generalisation_bound_ = self.certificate_.bound
