"""Which transformers a certificate can rest on. Whatever is not listed here is doubted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn import kernel_approximation, preprocessing, random_projection
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.feature_extraction import FeatureHasher, text
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion

from .._nesting.layers import is_pipeline, is_placeholder, is_prefitted, join, parts
from .functions import own_function

_ON_FOLD = (
    "Fit it on the prior fold alone: as a step of a CertifiedPipeline, or of a Pipeline inside a "
    "CertifiedClassifier or a CertifiedRegressor."
)
_LEARNS = f"is not known to learn nothing from the certified rows. {_ON_FOLD}"
_PREFITTED = "was fitted elsewhere, perhaps on the certified rows."
_FUNCTION = "runs a function, which may hold or compute statistics of the certified rows."
_SELECTOR = "has its columns picked by a function, which sees the certified rows. List them."
_NOT_LAST = (
    "learnt from the certified rows, and a scaler is free only just before the estimator. "
    f"{_ON_FOLD}"
)
_CLIPS = "clips at limits read off the certified rows. Set clip=False, or drop the scaler."
_NOT_INVARIANT = (
    "learnt from the certified rows, and this fit is not invariant to it: that takes "
    'bound="tight", standardize, an intercept, and no column that is constant on the prior fold '
    "but not overall. Drop the scaler, or use a CertifiedPipeline."
)


def _has_declared_categories(encoder: Any) -> bool:
    grouped = encoder.min_frequency is not None or encoder.max_categories is not None
    return not isinstance(encoder.categories, str) and not grouped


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

_SCALERS = (
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


@dataclass(frozen=True)
class Step:
    path: str  # its name, after those of the steps around it, as in set_params
    transformer: Any
    on_fold: bool  # whether it was fitted on the prior fold alone


@dataclass
class Inspection:
    """What is known about the steps before an estimator, by their paths."""

    affine_invariant: bool
    paths: list[str] = field(default_factory=list)
    doubts: list[tuple[str, str]] = field(default_factory=list)
    selects_by_dtype: bool = False

    @classmethod
    def of(cls, steps: Sequence[Step], *, affine_invariant: bool) -> "Inspection":
        inspection = cls(affine_invariant)
        inspection._sequence(steps, last=True)
        return inspection

    def _sequence(self, steps: Sequence[Step], *, last: bool) -> bool:
        for step in reversed(steps):
            last = self._step(step, last=last)
        return last

    def _step(self, step: Step, *, last: bool) -> bool:
        """Inspect a step, and return ``last`` for the step before it.

        ``last`` says that only per-feature affine maps lie between a step and the estimator.
        """
        self.paths.append(step.path)
        transformer = step.transformer
        if is_placeholder(transformer):
            return last
        if is_pipeline(transformer):
            return self._sequence(_inner(step, transformer.steps), last=last)
        if type(transformer) in (ColumnTransformer, FeatureUnion):
            for branch in self._branches(step):
                self._step(branch, last=last)
            return False
        is_scaler = type(transformer) in _SCALERS and not step.on_fold
        if is_scaler:
            doubt = self._scaler_doubt(transformer, last=last)
        elif step.on_fold:
            doubt = next(filter(None, map(_outside_knowledge, parts(transformer))), None)
        else:
            doubt = _doubt(transformer)
        if not doubt and (name := own_function(transformer, on_fold=step.on_fold)):
            doubt = f"{_FUNCTION} It is the parameter {name!r}."
        if doubt:
            self.doubts.append((step.path, f"({type(transformer).__name__}) {doubt}"))
        return last and is_scaler and not getattr(transformer, "clip", False)

    def _branches(self, step: Step) -> list[Step]:
        transformer = step.transformer
        if type(transformer) is FeatureUnion:
            return _inner(step, transformer.transformer_list)
        for name, _, columns in transformer.transformers:
            if type(columns) is make_column_selector:
                self.selects_by_dtype |= not step.on_fold
            elif callable(columns) and not step.on_fold:
                self.doubts.append((join(step.path, name), _SELECTOR))
        # The fitted list holds the remainder too. A branch that gets no column is never fitted.
        branches = getattr(transformer, "transformers_", transformer.transformers)
        return _inner(step, [branch[:2] for branch in branches])

    def _scaler_doubt(self, scaler: Any, *, last: bool) -> str | None:
        if getattr(scaler, "clip", False):
            return _CLIPS
        if not last:
            return _NOT_LAST
        scale = 1.0 if getattr(scaler, "scale_", None) is None else scaler.scale_
        invertible = np.all(np.isfinite(scale) & (scale > 0))
        return None if self.affine_invariant and invertible else _NOT_INVARIANT


def _inner(step: Step, named: Sequence[Any]) -> list[Step]:
    return [Step(join(step.path, name), inner, step.on_fold) for name, inner in named]


def _outside_knowledge(part: Any) -> str | None:
    """Return how a step may know the certified rows, even if its ``fit`` never saw them."""
    if isinstance(part, FrozenEstimator):
        return _PREFITTED
    if isinstance(part, preprocessing.FunctionTransformer):
        return None if part.func is None else _FUNCTION
    return _PREFITTED if is_prefitted(part) else None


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
        return _outside_knowledge(transformer)
    return _outside_knowledge(transformer) or _LEARNS
