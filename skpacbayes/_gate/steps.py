"""Which transformers a certificate can rest on. Whatever is not listed here is doubted."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Number
from types import MethodDescriptorType
from typing import Any, Literal, TypeAlias

import numpy as np
from sklearn import kernel_approximation, preprocessing, random_projection
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.feature_extraction import DictVectorizer, FeatureHasher, text
from sklearn.feature_selection import VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion

from .._core.fixed_model import FitRecord
from .._nesting.layers import (
    Layer,
    Step,
    by_path,
    has_parameters,
    is_pipeline,
    is_placeholder,
    is_prefitted,
    items,
    join,
)
from .._nesting.wrappers import target_function
from .._storage.step_state import is_sklearn
from .verdict import Doubt

_ON_FOLD = (
    "Fit it on the fold alone: write make_certified_pipeline for make_pipeline, or "
    "CertifiedPipeline for Pipeline."
)
_LEARNS = f"is not known to learn nothing from the certified rows. {_ON_FOLD}"
_PREFITTED = "was fitted elsewhere, perhaps on the certified rows."
_FUNCTION = (
    f"runs a function, which may hold or compute statistics of the certified rows. {_ON_FOLD}"
)
_SELECTOR = "has its columns picked by a function, which sees the certified rows. List them."
_NOT_LAST = (
    "learnt from the certified rows, and is free only where nothing but scalers and a one-hot "
    f"encoder lie between it and the estimator. {_ON_FOLD}"
)
_CLIPS = "clips at limits read off the certified rows. Set clip=False, or drop the scaler."
_NOT_INVARIANT = (
    "learnt from the certified rows, and this fit is not invariant to it: that takes one of the "
    f'two PACBayes estimators, with bound="tight", standardize and an intercept. {_ON_FOLD}'
)
_LIBRARIES = ("builtins", "math", "numpy", "scipy", "sklearn")

# scikit-learn calls these for the names of features, or to undo a transform.
_NEVER_ON_ROWS = ("feature_name_combiner", "feature_names_out", "inverse_func")


def _merges_none(encoder: Any) -> bool:
    return encoder.min_frequency is None and encoder.max_categories is None


def _has_declared_categories(encoder: Any) -> bool:
    return not isinstance(encoder.categories, str) and _merges_none(encoder)


def _keeps_every_word(vectoriser: Any) -> bool:
    limits = vectoriser.min_df, vectoriser.max_df, vectoriser.max_features
    return repr(limits) == "(1, 1.0, None)"  # the integer 1 and the share 1.0 differ


# These read nothing but the shape of X, and treat each row by itself.
_FIXED = (
    preprocessing.Binarizer,
    preprocessing.Normalizer,
    preprocessing.PolynomialFeatures,
    FeatureHasher,
    text.HashingVectorizer,
    kernel_approximation.AdditiveChi2Sampler,
    kernel_approximation.PolynomialCountSketch,
    kernel_approximation.SkewedChi2Sampler,
    random_projection.GaussianRandomProjection,
    random_projection.SparseRandomProjection,
)

# So do these, with the settings that the text describes.
_CATEGORIES = "declared categories, and neither min_frequency nor max_categories"
_FIXED_IF: dict[type, tuple[Callable[[Any], bool], str]] = {
    preprocessing.OneHotEncoder: (_has_declared_categories, _CATEGORIES),
    preprocessing.OrdinalEncoder: (_has_declared_categories, _CATEGORIES),
    preprocessing.SplineTransformer: (lambda s: not isinstance(s.knots, str), "declared knots"),
    kernel_approximation.RBFSampler: (lambda s: not isinstance(s.gamma, str), "a number as gamma"),
    text.CountVectorizer: (lambda s: s.vocabulary is not None, "a declared vocabulary"),
    text.TfidfTransformer: (lambda s: not s.use_idf, "use_idf=False"),
    text.TfidfVectorizer: (
        lambda s: s.vocabulary is not None and not s.use_idf,
        "a declared vocabulary and use_idf=False",
    ),
    MissingIndicator: (lambda s: s.features == "all", 'features="all"'),
    SimpleImputer: (
        lambda s: s.strategy == "constant" and s.keep_empty_features and not s.add_indicator,
        'strategy="constant", keep_empty_features=True and no indicator',
    ),
}

# All that these learn from the certified rows is to add columns that are constant on the fold.
_ADD_COLUMNS_IF: dict[type, Callable[[Any], bool]] = {
    preprocessing.OneHotEncoder: _merges_none,
    text.CountVectorizer: _keeps_every_word,
    DictVectorizer: lambda s: s.sort,
    MissingIndicator: lambda _: True,
    SimpleImputer: lambda s: s.strategy == "constant",
    VarianceThreshold: lambda s: s.threshold == 0,
}
_SCALERS = (
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


_TARGET_FUNCTION = (
    "changes the target with a function that may hold statistics of the certified rows. NumPy's "
    "log, log1p and sqrt, with exp, expm1 and square, are known not to."
)

# What a fit must be invariant to, for a step to be harmless: a field of `FitRecord`.
Excuse: TypeAlias = Literal["affine_invariant", "ignores_unseen"]


class Inspection:
    """What is known about the steps before an estimator, by their paths."""

    def __init__(self, steps: Sequence[Step] = ()) -> None:
        self.paths: list[str] = []
        self.selects_by_dtype = False
        self.n_dropped = 0  # features of which the certified rows may have picked a column to drop
        self._doubts: list[tuple[Doubt, Excuse | None]] = []
        self._sequence(steps, last=True)

    @property
    def excuses(self) -> set[Excuse]:
        return {excuse for _, excuse in self._doubts if excuse}

    def doubts_for(self, record: FitRecord | None) -> list[Doubt]:
        """Return what is wrong with the steps before this fit, in their order."""
        found = reversed(self._doubts)
        return [doubt for doubt, excuse in found if not (excuse and getattr(record, excuse, False))]

    def _sequence(self, steps: Sequence[Step], *, last: bool) -> bool:
        for step in reversed(steps):
            last = self._step(*step, last=last)
        return last

    def _step(self, path: str, transformer: Any, *, last: bool) -> bool:
        """Inspect a step, and return ``last`` for the step before it.

        ``last`` says that only scalers and one-hot encoders lie between a step and the estimator.
        """
        self.paths.append(path)
        kind = type(transformer)
        is_identity = kind is preprocessing.FunctionTransformer and transformer.func is None
        if is_placeholder(transformer) or is_identity:
            return last
        if is_pipeline(transformer):
            return self._sequence(by_path(path, transformer.steps), last=last)
        if kind in (ColumnTransformer, FeatureUnion):
            for branch in by_path(path, self._branches(path, transformer)):
                self._step(*branch, last=last)
            return False
        doubt, excuse = _doubt(transformer), None
        if name := own_function(transformer):
            doubt = f"{_FUNCTION} It is the parameter {name!r}."
        elif kind in _SCALERS:
            doubt, excuse = _scaler_doubt(transformer, last=last)
        elif doubt and kind in _ADD_COLUMNS_IF and _ADD_COLUMNS_IF[kind](transformer):
            doubt, excuse = (_NOT_INVARIANT, "ignores_unseen") if last else (_NOT_LAST, None)
            if isinstance(getattr(transformer, "drop", None), str):
                self.n_dropped += getattr(transformer, "n_features_in_", 0)
        if doubt:
            self._doubts.append(((path, f"({kind.__name__}) {doubt}"), excuse))
        is_columnwise = kind in _SCALERS or kind is preprocessing.OneHotEncoder
        return last and is_columnwise and excuse is not None

    def _branches(self, path: str, transformer: Any) -> list[Step]:
        if type(transformer) is FeatureUnion:
            return list(transformer.transformer_list)
        for name, _, columns in transformer.transformers:
            if type(columns) is make_column_selector:
                self.selects_by_dtype = True
            elif callable(columns):
                self._doubts.append(((join(path, name), _SELECTOR), None))
        # The fitted list holds the remainder too. A branch that gets no column is never fitted.
        branches = getattr(transformer, "transformers_", transformer.transformers)
        return [branch[:2] for branch in branches]


def target_doubts(wrapper: Layer) -> list[Doubt]:
    """Return what is wrong with a ``TransformedTargetRegressor`` whose transformer is fitted."""
    model, step = wrapper.model, wrapper.model.transformer_
    if target_function(model):
        return []
    if type(step) is preprocessing.FunctionTransformer:
        name = "func" if model.transformer is None else "transformer"
        return [(join(wrapper.path, name), _TARGET_FUNCTION)]
    text = (
        f"{type(model).__name__} changes the target with a {type(step).__name__}, which may have "
        "learnt from the certified rows. Give it a fixed func and inverse_func. The estimator "
        "scales its target by itself."
    )
    return [("", text)]


def brought_doubts(steps: Mapping[str, Any]) -> list[Doubt]:
    """Return the steps of a stored `CertifiedPipeline` that its fold could not confine."""
    brought = ((path, step) for path, step in steps.items() if _is_brought(step))
    return [(path, f"({type(step).__name__}) {_PREFITTED}") for path, step in brought]


def _is_brought(step: Any) -> bool:
    return isinstance(step, FrozenEstimator) or is_prefitted(step)


def _scaler_doubt(scaler: Any, *, last: bool) -> tuple[str, Excuse | None]:
    if getattr(scaler, "clip", False):
        return _CLIPS, None
    if not last:
        return _NOT_LAST, None
    scale = 1.0 if getattr(scaler, "scale_", None) is None else scaler.scale_
    return _NOT_INVARIANT, "affine_invariant" if np.all(np.isfinite(scale) & (scale > 0)) else None


def _doubt(transformer: Any) -> str | None:
    kind = type(transformer)
    if kind in _FIXED:
        return None
    if kind in _FIXED_IF:
        is_fixed, settings = _FIXED_IF[kind]
        if is_fixed(transformer):
            return None
        return f"learnt from the certified rows. {_ON_FOLD} Or use it with {settings}."
    if kind is preprocessing.FunctionTransformer:
        function = transformer.func
        is_elementwise = isinstance(function, np.ufunc) and function.signature is None
        return None if is_elementwise and not transformer.kw_args else _FUNCTION
    return _PREFITTED if _is_brought(transformer) else _LEARNS


def own_function(step: Any) -> str | None:
    """Return the name of a parameter, at any depth, whose function meets the certified rows."""
    if not has_parameters(step):
        return None
    for name, value in step.get_params(deep=False).items():
        if is_sklearn(step) and name in _NEVER_ON_ROWS:
            continue
        for item in items(value):
            if _is_own(item):
                return str(name)
            if inner := own_function(item):
                return inner
    return None


def _is_own(value: Any) -> bool:
    if not callable(value):
        return False
    if has_parameters(value):
        return not hasattr(value, "fit") and not is_sklearn(value)  # a kernel
    return not _is_fixed(value)


def _is_fixed(value: Any) -> bool:
    """Say whether this is a setting, or a library's function with only settings bound to it."""
    if value is None or isinstance(value, str | Number | re.Pattern):
        return True
    if type(value) is partial:
        return all(map(_is_fixed, [value.func, *value.args, *value.keywords.values()]))
    if isinstance(value, MethodDescriptorType):  # such as str.split
        return value.__objclass__.__module__.partition(".")[0] in _LIBRARIES
    if isinstance(getattr(value, "__self__", None), re.Pattern):
        return True
    # A wrapper, a closure or a bound method may carry a library's name, but is not found under it.
    homes = [getattr(value, "__module__", None) or "", "numpy", "scipy.special"]
    name = getattr(value, "__name__", "")
    return any(
        home.partition(".")[0] in _LIBRARIES and vars(sys.modules[home]).get(name) is value
        for home in homes
        if home in sys.modules
    )
