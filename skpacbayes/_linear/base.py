"""What the two estimators share: the frame of a fit, and the fitted attributes."""

import inspect
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils import Tags

from .._core.assumptions import within_range
from .._core.responses import Responses
from .._core.sides import Dealer, draw_seed
from .._gate.estimator import (
    CertifiedEstimator,
    adopt_certificate,
    adopt_verdict,
    recorded_rows,
    unfitted_on_failure,
    with_rows,
)
from .._gate.evidence import Evidence
from .._gate.surroundings import Surroundings
from .._printing import progress
from .._rows.dask.column import reported_passes
from .._rows.dask.input import is_dask, refuse_dask
from .._rows.dask.output import Response, lazy_response
from .._rows.dataset import Dataset, read_dataset
from .._rows.labels import model_target, plain_labels
from .._rows.passes import block_threads
from .._rows.reading.features import check_features, new_features
from .._rows.table import Table
from .._storage.fingerprint import array_hash
from .._storage.labels import write_label
from .._storage.released.estimators import gather_record
from .._typing import Column
from .distribution import WeightDistribution
from .fit_result import FitResult, warn_about_fit
from .folds import estimator_sides
from .metrics import LinearResponses, wrapper_counts
from .paper.fit import fit_paper
from .settings import Settings
from .tight_fit import TightFit


class LinearEstimator(CertifiedEstimator):
    _PLAIN: ClassVar[dict[str, type]] = {**CertifiedEstimator._PLAIN, "_settings_": Settings}
    _IS_LINEAR = True

    coef_: Any
    intercept_: Any

    def fit(self, X: Any, y: Any, prior_rows: Any = None, groups: Any = None) -> Self:
        """Fit the model, certify its risk, and return it. If that fails, it is left unfitted.

        A `VacuousBoundWarning` says what to try if the bound is no better than guessing. A
        ``UserWarning`` says if ``alpha`` underfits, or is too large for the paper's bounds. After a
        ``ConvergenceWarning``, from a solver that stops at ``max_iter``, the bound is still valid.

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
        """
        around = Surroundings.of(self, has_groups=groups is not None)
        with unfitted_on_failure(self):
            settings = self._settings()
            if settings.bound != "tight":
                refuse_dask(X, f'bound="{settings.bound}" runs in memory, unlike bound="tight".')
            with reported_passes(partial(progress, settings.verbose)), block_threads():
                data = read_dataset(
                    self,
                    X,
                    y,
                    numeric=is_regressor(self),
                    numbers_only=True,
                    groups=groups,
                    prior_rows=prior_rows,
                )
                self._check_data(data, settings)
                dealer = Dealer(draw_seed(getattr(self, "random_state", 0)), cache(data.digest))
                # These two settings shape the model by its own bound, which needs rows of its own.
                needs_bound = settings.bound != "tight" or vars(self).get("objective") == "bound"
                if around.is_fold_fit and not needs_bound:
                    with _within_float64():
                        result = self._tight_fit(data.table, settings).run_on_fold(data.table)
                    self._adopt(result, data, settings, sketch=data.sketch)
                    adopt_verdict(self, around.verdict(self._record_))
                    return self
                result = self._fit_and_certify(data, settings, dealer, around, X)
        if hasattr(self, "certificate_"):
            progress(settings.verbose, f"bound {self.generalisation_bound_:.6g}")
        shown = None if around.is_trial else getattr(self, "certificate_", None)
        warn_about_fit(result, shown, data.table, settings)
        return self

    # Python's errors about arguments quote this name, and users know no LinearEstimator.
    fit.__qualname__ = "fit"

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        gather_record(self.__dict__)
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
    def _check_data(self, data: Dataset, settings: Settings) -> None: ...

    @abstractmethod
    def _tight_fit(self, table: Table, settings: Settings) -> TightFit: ...

    def _respond(self, X: Any, response: Response) -> Any:
        """Return a response to each row, lazily on Dask. It must hold no estimator."""
        if is_dask(X):
            return lazy_response(self, X, response)
        return response(*check_features(self, X, reset=False))

    def _parameters(self, owner: type) -> dict[str, Any]:
        """Return every parameter of one of our classes. A subclass may expose only some."""
        parameters = inspect.signature(owner).parameters
        return {name: getattr(self, name, each.default) for name, each in parameters.items()}

    def _fit_and_certify(
        self, data: Dataset, settings: Settings, dealer: Dealer, around: Surroundings, X: Any
    ) -> FitResult:
        evidence = Evidence.of(self, data, X, *around.tables)
        dealt = estimator_sides(data, settings, dealer)
        sides = (replace(side, copies=evidence.copies) for side in dealt)
        with _within_float64():
            fit = self._tight_fit(data.table, settings)
            if settings.bound == "tight":
                result = replace(fit, excuses=around.inspection.excuses).run(sides, dealer)
            else:
                result = fit_paper(next(sides), fit.n_scores, fit.class_weight, settings, dealer)
        assert result.certificate is not None
        assumed = within_range(settings.target_range) | result.record.assumptions
        self._adopt(
            result,
            data,
            settings,
            **recorded_rows(data, result.side, assumed | evidence.assumptions),
            counts=wrapper_counts(result, settings),
        )
        certificate = with_rows(
            result.certificate,
            data,
            result.side,
            seed=dealer.seed,
            labels=() if data.classes is None else tuple(plain_labels(data.classes)),
            n_fitted_rows=result.n_fitted_rows,
        )
        verdict = around.verdict(self._record_)
        for mask in result.halves or [result.side.mask]:
            verdict = verdict.doubting(*evidence.doubts(mask))
        adopt_certificate(self, certificate, verdict)
        return result

    def _adopt(self, result: FitResult, data: Dataset, settings: Settings, **record: Any) -> None:
        self.coef_, self.intercept_ = result.coef, result.intercept
        if data.classes is None:
            self.coef_, self.intercept_ = result.coef[0], float(result.intercept[0])
        priors = tuple(WeightDistribution(prior, result.coordinates) for prior in result.priors)
        self.posterior_ = WeightDistribution(result.posterior, result.coordinates)
        self.prior_ = priors[0] if len(priors) == 1 else priors
        self.alpha_, self.prior_variance_ = result.alpha, result.prior_variance
        self.n_iter_, self._settings_ = result.n_iter, settings
        self._record_ = replace(
            result.record,
            **record,
            loss=settings.loss,
            has_declared_cap=settings.loss_cap is not None,
            clips_to=settings.target_range if settings.bound == "tight" else None,
        )

    def _hashed_state(self) -> dict[str, Any]:
        state: dict[str, Any] = {
            "class": type(self).__name__,
            "coef": array_hash(self.coef_),
            "intercept": array_hash(self.intercept_),
            "point_mass": bool(self._record_.is_point_mass),
            "features": [str(name) for name in getattr(self, "feature_names_in_", ())],
            "classes": [write_label(label) for label in getattr(self, "classes_", ())],
        }
        if self._record_.clips_to is not None:
            # Such a regressor averages its clipped prediction over the posterior.
            gaussian, coordinates = self.posterior_._gaussian, self.posterior_._coordinates
            scales = coordinates.centre, coordinates.scale, coordinates.target_scale
            state["range"] = array_hash(self._record_.clips_to)
            state["spread"] = [array_hash(values) for values in (gaussian.factor, *scales)]
        return state

    def _for_point_mass(self) -> list[str]:
        settings = self._settings_
        changes = [] if settings.bound == "tight" else ['bound="tight"']
        if settings.predictor is not None:
            return [*changes, 'predictor="rounded"']
        # Against a small fold a model of all the rows may win, unless a parameter names a fit.
        named = ["prior_variance=1"] if settings.split_prior else []
        return [*changes, "split_prior=True", 'objective="auto"', *named]

    def _responses(self, X: Column, y: Column) -> Responses:
        return LinearResponses(self, X, y, may_overwrite=False)

    def _sketched(self, X: Column, y: Column) -> tuple[Column, Column]:
        return new_features(self, X), model_target(self, y)


@contextmanager
def _within_float64() -> Iterator[None]:
    """Refuse, rather than certify with numbers that have overflowed."""
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise", under="ignore"):
            yield
    except (ArithmeticError, np.linalg.LinAlgError) as error:
        raise ValueError(
            "The data or the parameters span too many orders of magnitude to be fitted and "
            "certified in float64. Look for values in X or y that dwarf the rest of their column."
        ) from error
