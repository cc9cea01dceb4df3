"""Intervals that hold the target for a certified share of new rows.

Their widths follow a spread, which is learnt from errors on rows that are not certified.
"""

from dataclasses import replace
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from .._certificate.metrics import MetricsCertificate
from .._checks import check_number
from .._core.fixed_model import FixedModel, record_of
from .._core.sides import dealt_order, dealt_sides
from .._gate.calls import batch_doubt
from .._gate.estimator import is_linear
from .._gate.evidence import columns_read
from .._gate.seen_rows import transformed
from .._metrics.decisions import COVERAGE, WIDTH
from .._metrics.metric import Means
from .._nesting.layers import final_estimator, innermost, layers, parts
from .._printing import rounded
from .._rows.containers import indexable, own_copy, own_rows
from .._rows.sketch import as_numbers, column_names
from .._storage.step_state import is_ours, is_sklearn, state_digest
from .._typing import Array, Matrix
from .._warnings import muted
from .._wrappers.behaviour import figures_of_fit, hashed_fit, probes_for
from .._wrappers.fit_parameters import FitParameters
from .._wrappers.learner import check_kind, fresh_learner, judge_learner
from ..exceptions import UncertifiableError, VacuousBoundWarning
from .nested import SCALE, NestedDecision, units_needed
from .search import Requirement, for_tests

_FLOOR = 1 / 3  # of the mean error, since a guess near 0 is often too small. Stored models use it
_FEWEST_FOR_TREES = 100  # units. Fewer errors teach them more noise than shape
_FEWEST_FOR_OWN = 3  # units, for the user's own spread: one in each part of a fold
Columns: TypeAlias = tuple[list[str], list[int] | slice]
_PARTS = 3  # of a fold, each predicted by a fit to the others; and of held-out rows, one teaching
_TREES, _LEAF, _MOST_TRIED, _MOST_DRAWN = 40, 5, 20, 3000  # features at a split; rows for a tree
_FLOAT32 = 1e30  # the trees' sums of features stay finite below it


class CertifiedIntervalRegressor(RegressorMixin, NestedDecision):
    """A regressor with an interval for each row, which holds the target often enough.

    With probability at least 1 − ``delta``, the intervals cover at least ``coverage`` of new rows,
    and the certificate's other bounds hold. That is over all the rows, and not for each.

    Parameters
    ----------
    estimator : estimator
        An unfitted regressor, which is put in a `CertifiedRegressor`; or one of ours, within whose
        ``target_range`` the intervals stay. With ``held_out``, any fitted regressor.
    coverage : float, default=0.9
        The share of new rows whose interval must hold their target.
    spread : "auto", regressor or None, default="auto"
        What makes the width follow the row. "auto" fits extra trees to errors on rows that are not
        certified, if there are 100: with ``held_out``, a third are set aside for that. A regressor
        is fitted in their place, on X. None gives every row the same width.
    held_out : bool, default=False
        Whether the estimator is already fitted, and never saw the rows that ``fit`` is given.
    delta : float, default=0.05
        The probability of a false certificate.

    Attributes
    ----------
    half_width_ : float
        How far an interval reaches on each side, for a row whose spread is 1. That is about the
        mean spread, and every row's if ``spread_`` is None.
    spread_ : estimator or None
        The fitted model of the errors.
    certificate_ : MetricsCertificate
        Bounds on "coverage", and on the mean "interval_width".
    estimator_ : estimator
        The fitted estimator.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from skpacbayes import CertifiedIntervalRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> CertifiedIntervalRegressor(Ridge(0.1)).fit(X, y).predict_interval(X).shape
    (442, 2)
    """

    spread_: Any
    _KIND, _SETTING, _ATTRIBUTE, _PRICE, _LOOSENS = "intervals", "width", "half_width_", WIDTH, 1
    _GRID = np.concatenate([[0.0], np.exp(SCALE), [np.inf]])

    def __init__(
        self,
        estimator: Any,
        coverage: float = 0.9,
        *,
        spread: Any = "auto",
        held_out: bool = False,
        delta: float = 0.05,
    ) -> None:
        self.estimator = estimator
        self.coverage = coverage
        self.spread = spread
        self.held_out = held_out
        self.delta = delta

    def predict_interval(self, X: Any) -> Array:
        """Return each row's lower and upper end, in an array of shape (n_samples, 2)."""
        check_is_fitted(self)
        return self._decide(self.half_width_, self._scores(X))

    def _scores(self, X: Any) -> Array:
        """Return each row's prediction and its spread."""
        predictions = np.ravel(self.predict(own_copy(X))).astype(float)
        spreads = np.ones(len(predictions))
        if self.spread_ is not None:
            guesses = np.ravel(self.spread_.predict(self._input(X, predictions))).astype(float)
            if np.isnan(guesses).any():
                raise ValueError("The spread's predict returned NaN.")
            spreads = (np.clip(guesses / self._unit_, 0, self._most_) + _FLOOR) / (1 + _FLOOR)
        return np.column_stack([predictions, spreads])

    def _input(self, X: Any, predictions: Array) -> Any:
        if not self._is_auto_:
            return own_copy(X)
        return _features(self.estimator_, X, predictions, self._columns_)

    def _decide(self, setting: Any, scores: Array) -> Array:
        ends = scores[:, :1] + np.outer(setting * scores[:, 1], [-1.0, 1.0])
        return ends if self._limits is None else np.clip(ends, *self._limits)

    def _largest(self, setting: Any) -> float:
        # Rounding moves each end by less than the half-width itself.
        return float(4.0001 * setting * self._most_) or 1.0

    @property
    def _limits(self) -> tuple[float, float] | None:
        return getattr(record_of(final_estimator(self.estimator_)), "clips_to", None)

    def _required(self) -> list[Requirement]:
        if isinstance(self.spread, str) and self.spread != "auto":
            raise ValueError(f'spread must be "auto", a regressor or None; got {self.spread!r}.')
        if not isinstance(self.spread, str | None):
            check_kind(self.spread, "regressor")
        return [Requirement(COVERAGE, check_number("coverage", self.coverage, 0, 1))]

    def _settle(
        self, fixed: FixedModel, required: list[Requirement], params: Any
    ) -> MetricsCertificate:
        self.spread_, self._unit_, self._most_ = None, 1.0, 1.0
        self._is_auto_ = isinstance(self.spread, str)
        # The trees need rows that can be read as numbers.
        if self.spread is not None and (fixed.data.fingerprint or not self._is_auto_):
            fixed = self._learn_spread(fixed, required[0].level, params)
        self._spread_probes_ = probes_for(self.spread_, fixed.data.X)
        return super()._settle(fixed, required, params)

    def _choose(self, means: Means, scores: Array, required: Requirement) -> list[str]:
        needs = (np.abs(means.target - scores[:, 0]) / scores[:, 1])[means.fixed.certified]
        self.half_width_ = self._least_covering(means, scores, needs, required)
        times = "" if self.spread_ is None else ", times a spread that was learnt from other rows"
        return [f"An interval is the prediction plus or minus {rounded(self.half_width_)}{times}."]

    def _learn_spread(self, fixed: FixedModel, coverage: float, params: Any) -> FixedModel:
        """Fit ``spread_``, if there are rows for it. Return the model on the rows that are left."""
        data, is_own_fit = fixed.data, not fixed.is_held_out
        fewest = _FEWEST_FOR_TREES if self._is_auto_ else _FEWEST_FOR_OWN
        fewest_left = units_needed(for_tests(fixed), coverage) if self._is_auto_ else 0
        fixed = _with_fold(fixed, fewest, fewest_left)
        if data.table.where(~fixed.certified).n_units < fewest:
            if self._is_auto_:
                return fixed
            raise ValueError("No rows are left to fit the spread on. Use split_prior=True.")
        if self._held_out_rows_:
            self._held_out_rows_["certified"] = fixed.certified
        if not self._is_auto_ and (doubts := judge_learner(self.spread, {}, (), data)[1]):
            raise UncertifiableError(f"The spread {doubts[0][1]}")
        fold, predictions, errors = _fold_errors(self.estimator_, fixed, params, cross=is_own_fit)
        self._columns_ = _columns_for(self.estimator_, data.X)
        if (mean := float(errors.mean())) > 0:
            table = self._input(own_rows(indexable(data.X), fold), predictions)
            self._unit_ = 1.0 if self._is_auto_ else mean
            self.spread_ = _trees(table) if self._is_auto_ else fresh_learner(self.spread)
            self.spread_.fit(own_copy(table), errors * (self._unit_ / mean))
            # No row's spread may exceed the fold's largest, so that a mean width has a bound.
            self._most_ = max(1.0, float(np.max(self.spread_.predict(table))) / self._unit_)
        if not self._is_auto_ and (doubt := batch_doubt(self.spread_, data.X)):
            raise UncertifiableError(f"The spread cannot be certified. {doubt}")
        return fixed

    def _hashed_state(self) -> dict[str, Any]:
        spread = hashed_fit(self.spread_, self._spread_probes_), self._unit_, self._most_
        return super()._hashed_state() | {"spread": state_digest([spread, self._limits])}

    def _behaviour(self) -> list[list[float]]:
        return super()._behaviour() + figures_of_fit(None, self.spread_, self._spread_probes_)


def _with_fold(fixed: FixedModel, fewest: int, fewest_left: int) -> FixedModel:
    """Deal some held-out units to teach a spread, if that makes enough and leaves enough."""
    size = fixed.data.table.n_units
    if not fixed.is_held_out or not fewest <= size // _PARTS <= size - fewest_left:
        return fixed
    (side,) = dealt_sides(fixed.data.table, [size - size // _PARTS], fixed.dealer, "spread")
    return replace(fixed, certified=side.mask, is_held_out=False)


def _fold_errors(model: Any, fixed: FixedModel, params: Any, *, cross: bool) -> tuple[Array, ...]:
    """Return the fold's rows in a dealt order, with predictions of them and their absolute errors.

    To ``cross`` is to predict each by a fit to other rows of the same fold. A linear model predicts
    them itself, since a refit would read parameters that are not charged.
    """
    data, last = fixed.data, innermost(model)
    order = fixed.dealer.deal("spread's order", 2, [1]).generator()
    fold = dealt_order(np.flatnonzero(~fixed.certified), data.groups, order)
    predictions = np.asarray(fixed.responses.predictions, dtype=float)[fold]
    if cross and not is_linear(last):
        groups = None if data.groups is None else data.groups.numbers
        units = fold if groups is None else groups[fold]
        n_parts = 2 if len(fold) > _MOST_DRAWN else _PARTS
        hands = np.cumsum(np.diff(units, prepend=-1) != 0) % n_parts
        X = indexable(reduce(transformed, _steps(model), data.X))
        params = {name: each for name, each in params.items() if name != "prior_rows"}
        is_direct = all(layer.kind in ("fold", "end") for layer in layers(model))
        fit = FitParameters.of(last, len(data), groups, params if is_direct else {}).fit
        for part in np.unique(hands):
            with muted(VacuousBoundWarning):
                other = fit(fresh_learner(last.estimator), data, fold[hands != part], X)
            predictions[hands == part] = np.ravel(other.predict(own_rows(X, fold[hands == part])))
    return fold, predictions, np.abs(predictions - data.y[fold])


def _columns_for(model: Any, X: Any) -> Columns:
    """Return the columns that the model is known not to drop, by name or else by position.

    One that it drops, such as an order's number, may be quite different on new rows.
    """
    reader, kept = _route(model)[1], None
    first, *later = _steps(reader) or [None]
    if type(first) is ColumnTransformer:
        reader, kept = later, columns_read(make_pipeline(first, None), X)
    if any(map(_may_drop_columns, parts(reader))):
        return [], []
    if kept and (names := column_names(X)):
        return [names[place] for place in kept], slice(None)
    return [str(name) for name in getattr(model, "feature_names_in_", ())], kept or slice(None)


def _may_drop_columns(part: Any) -> bool:
    is_foreign = hasattr(part, "transform") and not (is_sklearn(part) or is_ours(part))
    return is_foreign or isinstance(part, ColumnTransformer | FunctionTransformer)


def _features(model: Any, X: Any, predictions: Array, columns: Columns) -> Matrix:
    """Return the rows as the model's last step gets them, and the predictions, as numbers."""
    names, places = columns
    numbers = as_numbers(reduce(transformed, _route(model)[0], X), names)[:, places]
    if not sparse.issparse(numbers):
        return np.clip(np.column_stack([numbers, predictions]), -_FLOAT32, _FLOAT32)
    table = sparse.hstack([sparse.csr_matrix(numbers), predictions[:, None]], format="csr")
    table.data = table.data.clip(-_FLOAT32, _FLOAT32)
    return table


def _trees(table: Matrix) -> ExtraTreesRegressor:
    found = ExtraTreesRegressor(_TREES, min_samples_leaf=_LEAF, random_state=0)
    if table.shape[0] > _MOST_DRAWN:
        found.set_params(bootstrap=True, max_samples=_MOST_DRAWN)
    return found.set_params(max_features=min(table.shape[1], _MOST_TRIED))


def _route(model: Any) -> tuple[list[Any], Any]:
    """Return the steps that a spread may read through, and what takes the rows after them."""
    last = innermost(model)
    if is_linear(last):
        return [], model  # its steps may have seen the certified rows
    learner = last.estimator_ if record_of(last) else last
    return _steps(model) + _steps(learner), innermost(learner)


def _steps(model: Any) -> list[Any]:
    return [step for layer in layers(model) for _, step in layer.steps]
