"""A pipeline whose transformers never see the certified rows."""

from contextlib import suppress
from typing import Any, NoReturn, Self

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .._certificate.certificate import Certificate
from .._core.deal import draw_seed
from .._core.sides import Side
from .._gate.audit import Audit, audit
from .._gate.estimator import forget_fit, is_linear
from .._gate.fitted_steps import remember
from .._gate.seen_rows import pipeline_sketches
from .._gate.splitters import is_routing
from .._nesting.layers import final_estimator
from .._rows.containers import indexable
from .._rows.dask.input import refuse_dask
from .._rows.dataset import read_dataset
from .._rows.reading.labelled import read_groups
from .._rows.units import groups_digest
from .._storage.pickling import Stored
from .._typing import Array
from ..exceptions import UncertifiableError
from .final_step import FinalStep, unreached_groups, warn_about_charges
from .fold_steps import Transformers
from .side_fits import FittedSteps, Steps, fit_sides, pipeline_sides
from .stand_ins import without_bound


class _NoCertificateError(UncertifiableError, AttributeError):
    """A refusal by an attribute, which ``hasattr`` must be able to take for its absence."""

    def __reduce__(self) -> tuple[Any, ...]:
        return UncertifiableError, self.args  # a pickle names public classes only


class CertifiedPipeline(Stored, Pipeline):
    """A ``Pipeline`` that fits its transformers on the prior fold alone.

    The fold is ``prior_fraction`` of the rows, drawn with ``random_state``; both are parameters
    of the final estimator. That estimator is fitted on every row, and certified on those outside
    the fold. With ``split_prior=True`` the fold also centres the prior, and the rows are dealt
    into the estimator's sides: the steps are fitted afresh on each side's fold, and the
    best-certified side ships.

    Parameters
    ----------
    steps : list of (str, estimator)
        Any transformers, and last one of this library's estimators or a search over one.
    transform_input : list of str or None
        As for ``Pipeline``, with its default.
    memory : str, joblib.Memory or None, default=None
        As for ``Pipeline``: where to cache the fitted transformers.
    verbose : bool, default=False
        As for ``Pipeline``: whether to print the time that each transformer takes to fit.

    Attributes
    ----------
    generalisation_bound_ : float
        The certified risk of ``predict``. ``generalization_bound_`` is the same.
    certificate_ : Certificate
        What ``certify(pipeline)`` returns. It pays for a search inside the pipeline, and cannot
        know of one around it. Where `certify` would refuse, as for a ``FunctionTransformer`` or a
        ``FrozenEstimator`` that needs ``assume_fixed``, reading it raises the same error.
    certified_rows_ : ndarray of bool of shape (n_samples,)
        The rows behind the bound. The transformers were fitted on the others.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.feature_selection import SelectKBest
    >>> from skpacbayes import CertifiedPipeline, PACBayesLogisticClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> steps = [("select", SelectKBest(k=5)), ("model", PACBayesLogisticClassifier())]
    >>> CertifiedPipeline(steps).fit(X, y).certificate_.n_samples
    285
    """

    _fits_on_fold = True
    _fitted_steps_: dict[str, Any]
    steps: list[tuple[str, Any]]

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit the transformers on the prior fold, and the final step on every row.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            One item a row, in any form that the first step accepts.
        y : array-like of shape (n_samples,)
            The targets.
        **params : dict
            Fit parameters, addressed or routed as for ``Pipeline``. Those with one entry a row
            are cut down to the rows that a step sees. ``prior_rows``, a boolean mask chosen
            without looking at X or y, replaces the random fold. ``groups`` names each row's
            patient, customer or site, as for the estimators, with or without metadata routing.

        Returns
        -------
        self
            The fitted pipeline. If the fit fails, the pipeline is left unfitted.
        """
        for stale in ("_fitted_steps_", "_sketches_"):
            if hasattr(self, stale):
                delattr(self, stale)
        self.steps = _check_steps(self.steps)
        name, final = self.steps[-1]
        try:
            self._fit_on_folds(X, y, params)
        except BaseException:
            # The transformers may have been refitted, so an earlier fit must not stay behind them.
            if is_linear(final):
                forget_fit(final)
            else:
                self.steps[-1] = name, clone(final, safe=False)
            raise
        # The estimator has warned about its own bound, but not about what a search adds to it.
        if not is_linear(final) and not self._fitted_steps_["certificate"].is_vacuous:
            with suppress(UncertifiableError):
                warn_about_charges(audit(self).bounds())
        return self

    @property
    def certificate_(self) -> Certificate:
        """The certificate of the whole pipeline."""
        return self._audit().issue()

    @property
    def generalisation_bound_(self) -> float:
        """The certified risk of ``predict``."""
        return self._audit().bounds().bound

    @property
    def generalization_bound_(self) -> float:
        """The same as ``generalisation_bound_``."""
        return self.generalisation_bound_

    @property
    def certified_rows_(self) -> Array:
        """The mask of the rows behind the bound."""
        check_is_fitted(self)
        mask: Array = final_estimator(self).certified_rows_
        return mask

    @property
    def set_callbacks(self) -> NoReturn:
        """Not available: the steps are fitted once for each side, outside ``Pipeline.fit``."""
        raise AttributeError(
            "A CertifiedPipeline takes no callbacks, since it fits its steps afresh on each side. "
            "Set them on the steps, or use verbose=True."
        )

    def __getitem__(self, ind: Any) -> Any:
        """Return a step, or a sub-pipeline: a plain one, if it lacks the final step."""
        part = super().__getitem__(ind)
        if isinstance(ind, slice) and len(self) - 1 not in range(len(self))[ind]:
            return Pipeline(part.steps, memory=self.memory, verbose=self.verbose)
        return part

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        old = self.__dict__.pop("_fold_record_", None)
        if old is not None and old.describes([step for _, step in self.steps]):
            with suppress(UncertifiableError, NotFittedError):
                fitted = remember(self.steps, None, drew_fold=old.drew_fold)
                if fitted["certificate"] is old.certificate:
                    self._fitted_steps_ = fitted

    def _sk_visual_block_(self) -> Any:
        # The diagram lists each step's fitted attributes. The final step's bound is not the
        # pipeline's if anything is refused, or a search is charged.
        name, final = self.steps[-1]
        return Pipeline([*self.steps[:-1], (name, without_bound(final))])._sk_visual_block_()

    def _get_fitted_attr_html(self, *args: Any, **kwargs: Any) -> Any:
        # The diagram would read every property twice, and each reading is an audit.
        shown = Pipeline(self.steps)
        with suppress(AttributeError):
            shown.generalisation_bound_ = self.generalisation_bound_
        return shown._get_fitted_attr_html(*args, **kwargs)

    def _audit(self) -> Audit:
        # Nothing is kept from the fit, so a certificate cannot outlive a change to the steps.
        check_is_fitted(self)
        try:
            return audit(self)
        except UncertifiableError as error:
            raise _NoCertificateError(str(error)) from None

    def _fit_on_folds(self, X: Any, y: Any, params: dict[str, Any]) -> None:
        final = FinalStep(*self.steps[-1])
        if get_tags(self).input_tags.pairwise:
            raise UncertifiableError(
                f"Step {self.steps[0][0]!r} takes precomputed pairwise values, whose columns are "
                "the certified rows themselves. Give it the features instead."
            )
        refuse_dask(
            X,
            "A CertifiedPipeline fits its steps in memory. On Dask, transform the data with steps "
            "that are fixed in advance, and fit the estimator itself.",
        )
        given = params.pop("prior_rows", None)
        groups = params.get("groups") if is_routing() else params.pop("groups", None)
        params, final_params = Transformers(self, self.steps).split_parameters(params)
        addressed = final.pop_fold(final_params)
        if given is not None and addressed is not None and not np.array_equal(given, addressed):
            raise ValueError(
                "Two different folds reached this pipeline. Pass prior_rows once, to the outermost "
                "CertifiedPipeline."
            )
        given = addressed if given is None else given
        groupings = final.take_groups(final_params)
        if groups is not None and not is_routing():
            groupings.append(groups)
        if groups is not None and not groupings:
            raise unreached_groups()
        labels, *others = groupings or [None]
        data = read_dataset(
            self,
            indexable(X),
            y,
            numeric=is_regressor(final.estimator),
            groups=labels,
            prior_rows=given,
        )
        if any(groups_digest(read_groups(each, data.y)) != data.groups_digest for each in others):
            raise ValueError(
                "Two different sets of groups reached this pipeline. Pass groups once."
            )
        X, y, seed = data.X, indexable(data.given["y"]), draw_seed(final.estimator.random_state)

        def fit(steps: Steps, side: Side) -> FittedSteps:
            transformers = Transformers(self, steps)
            features = transformers.fit_transform(X, y, ~side.mask, params)
            FinalStep(*steps[-1]).fit(features, y, ~side.mask, labels, final_params, side.n_sides)
            fitted = [*transformers.head.steps[:-1], steps[-1]]
            return FittedSteps(fitted, side, features, transformers.before_transform)

        sides = pipeline_sides(data, self.steps, final.estimator, seed)
        best, sides_digest = fit_sides(self.steps, sides, fit, seed)
        self.steps[:] = best.steps
        self._sketches_ = pipeline_sketches(data, best.features, best.side.mask)
        self._fitted_steps_ = remember(self.steps, best.before_transform, drew_fold=given is None)
        self._fitted_steps_["sides_digest"] = sides_digest


def make_certified_pipeline(
    *steps: Any, memory: Any = None, transform_input: list[str] | None = None, verbose: bool = False
) -> CertifiedPipeline:
    """Return a `CertifiedPipeline` whose steps are named after their types.

    Parameters
    ----------
    *steps : estimators
        Any transformers, and last one of this library's estimators or a search over one.
    memory : str, joblib.Memory or None, default=None
        As for ``make_pipeline``.
    transform_input : list of str or None, default=None
        As for ``make_pipeline``.
    verbose : bool, default=False
        As for ``make_pipeline``.

    Returns
    -------
    CertifiedPipeline
        The unfitted pipeline.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> from skpacbayes import PACBayesLinearRegressor, make_certified_pipeline
    >>> list(make_certified_pipeline(PCA(3), PACBayesLinearRegressor()).named_steps)
    ['pca', 'pacbayeslinearregressor']
    """
    named = make_pipeline(*steps).steps
    return CertifiedPipeline(named, transform_input=transform_input, memory=memory, verbose=verbose)


def _check_steps(steps: Any) -> list[tuple[str, Any]]:
    try:
        pairs = [(name, step) for name, step in steps]
    except (TypeError, ValueError):
        pairs = []
    if not pairs:
        raise ValueError(f"steps must be a non-empty list of (name, step) pairs; got {steps!r}.")
    return pairs
