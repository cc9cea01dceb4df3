"""A pipeline whose steps never see the certified rows: a ``Pipeline``'s face on the fold fit."""

from importlib import import_module
from typing import Any, ClassVar, NoReturn, Self

from sklearn.base import BaseEstimator, is_regressor
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._certificate.certificate import Certificate
from .._gate.audit import Audit, audit
from .._gate.calls import like_its_fit
from .._gate.estimator import is_linear, is_own_estimator
from .._gate.verdict import WithheldError
from .._linear.settings import DEFAULT_PRIOR_FRACTION
from .._nesting.layers import OwnPipeline, final_estimator, layers, wrapper_of
from .._storage.pickling import Stored
from .._storage.released.pipelines import forget_stored_fit, open_fold_record
from .._storage.step_state import is_ours, is_sklearn
from .._typing import Array
from ..exceptions import UncertifiableError
from .base import AnyModel
from .classifier import CertifiedClassifier
from .learner import fresh_learner
from .regressor import CertifiedRegressor

# What the last step says of its certificate, if it is one of ours.
_SETTINGS = ("prior_fraction", "delta", "random_state", "loss", "target_range", "loss_cap")


def _shipping(name: str) -> Any:
    """Return a method that the fitted model answers: a resampler has no part in a prediction."""

    def method(self: "CertifiedPipeline", X: Any, *args: Any, **params: Any) -> Any:
        check_is_fitted(self)
        model = wrapper_of(self)
        if params or not model:
            model, X = self._plain(), like_its_fit(model, X) if model else X
        return getattr(model, name)(X, *args, **params)

    method.__name__, method.__doc__ = name, f"As ``Pipeline.{name}``."
    return available_if(lambda self: hasattr(self.steps[-1][1], name))(method)


class CertifiedPipeline(Stored, OwnPipeline):
    """A ``Pipeline`` with a certified risk, whatever its steps learn.

    It does what `CertifiedClassifier` or `CertifiedRegressor` does around a plain ``Pipeline``. If
    the last step is one of this library's estimators, or a search over one, its ``prior_fraction``,
    ``delta``, ``random_state``, ``loss``, ``target_range`` and ``loss_cap`` apply.

    Parameters
    ----------
    steps : list of (str, estimator)
        Any transformers and resamplers, and last any classifier or regressor.
    transform_input : list of str or None
        As for ``Pipeline``, with its default.
    memory : str, joblib.Memory or None, default=None
        As for ``Pipeline``: where to cache the fitted transformers.
    verbose : bool, default=False
        As for ``Pipeline``: whether to print the time that each step takes to fit.

    Attributes
    ----------
    generalisation_bound_ : float
        The certified risk of ``predict``. ``generalization_bound_`` is the same.
    certificate_ : Certificate
        What ``certify(pipeline)`` returns. Where that would refuse, as for a ``FrozenEstimator``
        that needs ``assume_fixed``, reading it raises the same error.
    certified_rows_ : ndarray of bool of shape (n_samples,)
        The rows behind the bound. The steps were fitted on the others.

    See Also
    --------
    make_certified_pipeline : Names the steps for you.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.feature_selection import SelectKBest
    >>> from skpacbayes import CertifiedPipeline, PACBayesLogisticClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> steps = [("select", SelectKBest(k=5)), ("model", PACBayesLogisticClassifier())]
    >>> CertifiedPipeline(steps).fit(X, y).certificate_.n_samples in (284, 285)
    True
    """

    # A certificate that ignored the groups would be false, so routing delivers them unasked.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True, "prior_rows": True}

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit every step on each side's fold, and keep the fit with the smallest bound.

        It returns the pipeline, which a failure leaves unfitted.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            One item a row, in any form that the first step accepts.
        y : array-like of shape (n_samples,)
            The targets.
        **params : dict
            Fit parameters, addressed or routed as for ``Pipeline``. Those with one entry a row
            are cut down to the fold. ``prior_rows`` and ``groups`` are as for
            `CertifiedClassifier`, with or without metadata routing.
        """
        forget_stored_fit(self)
        self.steps = _check_steps(self.steps)
        folds = [params.pop(key) for key in [*params] if key.split("__")[-1] == "prior_rows"]
        try:
            if len(folds) > 1:
                raise ValueError("Two folds reached this pipeline. Pass prior_rows once.")
            self._wrapper_ = wrapper = self._new_wrapper()
            groups, last = params.pop("groups", None), f"{self.steps[-1][0]}__groups"
            groups = params.pop(last, None) if groups is None else groups
            wrapper._fit(X, y, next(iter(folds), None), groups, params, refuses=False)
        except BaseException:
            self.__dict__.pop("_wrapper_", None)
            name, step = self.steps[-1]
            self.steps[-1] = name, fresh_learner(step) if hasattr(step, "get_params") else step
            raise
        self.steps[:] = _adopted_steps(self.steps, wrapper.estimator_.steps)
        wrapper.estimator_.steps = list(self.steps)
        return self

    predict, score = _shipping("predict"), _shipping("score")
    predict_proba, predict_log_proba = _shipping("predict_proba"), _shipping("predict_log_proba")
    decision_function, transform = _shipping("decision_function"), _shipping("transform")

    @available_if(lambda self: hasattr(self, "transform"))
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Call `fit`, and then `transform`."""
        return self.fit(X, y, **params).transform(X)

    @property
    def classes_(self) -> Any:
        """The labels in y. One that the fold lacks is never predicted."""
        return (wrapper_of(self) or self.steps[-1][1]).classes_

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
        return final_estimator(self).certified_rows_

    @property
    def set_callbacks(self) -> NoReturn:
        """Not available: the steps are fitted once for each side, outside ``Pipeline.fit``."""
        raise AttributeError(
            "A CertifiedPipeline takes no callbacks, since it fits its steps afresh on each side. "
            "Set them on the steps, or use verbose=True."
        )

    def get_metadata_routing(self) -> MetadataRouter:
        """Return a ``Pipeline``'s routing, with a request of its own for the groups."""
        router = super().get_metadata_routing()
        return router.add_self_request(BaseEstimator.get_metadata_routing(self))

    def __getitem__(self, ind: Any) -> Any:
        """Return a step, or a sub-pipeline: a plain one, if it lacks the final step."""
        part = super().__getitem__(ind)
        is_head = isinstance(ind, slice) and len(self) - 1 not in range(len(self))[ind]
        return part._plain() if is_head else part

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        open_fold_record(self)

    def _audit(self) -> Audit:
        # Nothing is kept from the fit, so a certificate cannot outlive a change to the steps.
        check_is_fitted(self)
        try:
            return audit(self)
        except UncertifiableError as error:
            raise WithheldError(str(error)) from None

    def _plain(self) -> Pipeline:
        resamples = any(hasattr(step, "fit_resample") for _, step in self.steps)
        kind = import_module("imblearn.pipeline").Pipeline if resamples else Pipeline
        return kind(**self.get_params(deep=False))

    def _new_wrapper(self) -> AnyModel:
        learner = fresh_learner(self._plain())
        last = layers(learner, fitted=False)[-1].model
        if not hasattr(type(last), "predict") and not hasattr(last, "predict"):
            raise ValueError(f"The steps must end in a classifier or a regressor; got {last!r}.")
        settings = last.get_params(deep=False) if is_own_estimator(last) else {}
        if is_linear(last):
            last.prior_fraction = DEFAULT_PRIOR_FRACTION  # it has done its work for the wrapper
        kind = CertifiedRegressor if is_regressor(self) else CertifiedClassifier
        return kind(learner, **{k: settings[k] for k in _SETTINGS if k in settings})


def make_certified_pipeline(
    *steps: Any, memory: Any = None, transform_input: list[str] | None = None, verbose: bool = False
) -> CertifiedPipeline:
    """Return an unfitted `CertifiedPipeline` whose steps are named after their types.

    Parameters
    ----------
    *steps : estimators
        Any transformers and resamplers, and last any classifier or regressor.
    memory, transform_input, verbose
        As for ``make_pipeline``.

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


def _adopted_steps(own: list[tuple[str, Any]], fitted: list[tuple[str, Any]]) -> Any:
    """Leave the fit in the user's own objects, as a ``Pipeline`` does, where its state can move."""
    return [(name, _adopted(step, new)) for (name, step), (_, new) in zip(own, fitted, strict=True)]


def _adopted(step: Any, fitted: Any) -> Any:
    # A larger instance keeps state outside its dictionary, in slots or in compiled code.
    is_plain = hasattr(step, "__dict__") and type(step).__basicsize__ <= BaseEstimator.__basicsize__
    if step is fitted or type(step) is not type(fitted) or not is_plain:
        return fitted
    state = dict(vars(fitted))
    # Other libraries' steps may learn inside their parameters, so theirs come from the copy.
    if is_sklearn(step) or is_ours(step):
        own = {*step.get_params(deep=False), "_metadata_request"} - {"steps", "transformer_list"}
        state |= {name: value for name, value in vars(step).items() if name in own}
    if isinstance(step, Pipeline | FeatureUnion):
        name = "steps" if isinstance(step, Pipeline) else "transformer_list"
        state[name] = _adopted_steps(getattr(step, name), state[name])
    vars(step).clear()
    vars(step).update(state)
    return step
