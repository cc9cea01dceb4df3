"""Intervals that hold the target for a certified share of new rows."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .._certificate.metrics import MetricsCertificate
from .._checks import check_number
from .._core.fixed_model import FixedModel, record_of
from .._gate.calls import batch_doubt
from .._metrics.decisions import COVERAGE, WIDTH
from .._metrics.metric import Means
from .._nesting.layers import final_estimator
from .._printing import rounded
from .._rows.containers import indexable, own_copy, own_rows
from .._storage.step_state import state_digest
from .._typing import Array
from .._wrappers.behaviour import figures_of_fit, hashed_fit, probes_for
from .._wrappers.learner import check_kind, fresh_learner, judge_learner
from ..exceptions import UncertifiableError
from .nested import SCALE, NestedDecision, units_needed
from .search import Requirement, for_tests
from .spread import columns_for, features, fold_errors, trees, with_fold

_FLOOR = 1 / 3  # of the mean error, since a guess near 0 is often too small. Stored models use it
_FEWEST_FOR_TREES = 100  # units. Fewer errors teach them more noise than shape
_FEWEST_FOR_OWN = 3  # units, for the user's own spread: one in each part of a fold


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
        return features(self.estimator_, X, predictions, self._columns_)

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
        fixed = with_fold(fixed, fewest, fewest_left)
        if data.table.where(~fixed.certified).n_units < fewest:
            if self._is_auto_:
                return fixed
            raise ValueError("No rows are left to fit the spread on. Use split_prior=True.")
        if self._held_out_rows_:
            self._held_out_rows_["certified"] = fixed.certified
        if not self._is_auto_ and (doubts := judge_learner(self.spread, {}, (), data)[1]):
            raise UncertifiableError(f"The spread {doubts[0][1]}")
        fold, predictions, errors = fold_errors(self.estimator_, fixed, params, cross=is_own_fit)
        self._columns_ = columns_for(self.estimator_, data.X)
        if (mean := float(errors.mean())) > 0:
            table = self._input(own_rows(indexable(data.X), fold), predictions)
            self._unit_ = 1.0 if self._is_auto_ else mean
            self.spread_ = trees(table) if self._is_auto_ else fresh_learner(self.spread)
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
