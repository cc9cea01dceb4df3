"""A linear classifier's decisions, made so that rounding error cannot change them.

Integer weights on discrete features tie exactly, and rounding error would break such ties
differently from one batch or storage format to the next. So each row has a tolerance τ, eight
times the largest rounding error of a difference of scores. Scores within τ of the best are tied,
and the first such class wins.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..._rows.passes import entry_bound, slices, with_entries
from ..._rows.table import Table
from ..._typing import Array, Matrix
from .blocks import Coordinates

_EPS = float(np.finfo(float).eps)
_NEGLIGIBLE = 2e-9  # of an error: far below any digit of a bound that is shown


def linear_scores(X: Matrix, coef: Array, intercept: Array) -> Array:
    """Return the scores in float64, with shape (n_scores, n_rows)."""
    if sparse.issparse(X):
        scores = (X @ coef.T).T
    elif X.dtype == np.float64:
        scores = coef @ X.T
    else:
        scores = np.hstack([coef @ X[part].astype(float).T for part in slices(*X.shape)])
    scores += intercept[:, None]
    return scores


def score_errors(
    X: Matrix, coef: Array, intercept: Array, centre: Array | float = 0.0, beside: float = 0.0
) -> Array:
    """Bound how far each row's computed score lies from that of the model with this ``centre``.

    Features far from zero make X·coef and the intercept large, and their sum cancels. That may
    happen once in `predict`, and once in the scores that are certified. One quick bound serves
    for all the rows if it is negligible ``beside`` a typical error of the model.
    """
    size = np.abs(coef).max(axis=0)
    offset = np.sum(np.abs(centre) * size) + np.abs(intercept).max()
    unit = (np.count_nonzero(size) + 4) * _EPS
    if beside and (quick := unit * (size.sum() * entry_bound(X) + offset)) < _NEGLIGIBLE * beside:
        return np.full(X.shape[0], quick)
    return unit * (sizes_of_terms(X, size) + offset)


def rounding_error(table: Table, coordinates: Coordinates, weights: Array) -> float:
    """Return the largest of `score_errors` over every row of a table."""
    model = *coordinates.coef_intercept(weights), coordinates.centre
    return float(table.reduce(lambda chunk: score_errors(chunk.X, *model).max(), max))


def sizes_of_terms(X: Matrix, size: Array) -> Array:
    if sparse.issparse(X):
        return np.asarray(with_entries(X, np.abs(X.data)) @ size)
    return np.concatenate([np.abs(X[part]) @ size for part in slices(*X.shape)])


def class_scores(scores: Array) -> Array:
    """Return one score for each class: of two classes, the first scores 0."""
    if scores.shape[-2] > 1:
        return scores
    return np.concatenate([np.zeros_like(scores), scores], axis=-2)


@dataclass(frozen=True, eq=False)
class DecisionRule:
    coef: Array
    intercept: Array
    tolerant: bool

    @classmethod
    def of(
        cls, coordinates: Coordinates, weights: Array, factor: float, *, tolerant: bool
    ) -> "DecisionRule":
        """Return the rule of these weights, times a ``factor`` that must change no label."""
        if not 1e-100 < factor < 1e100:
            raise ArithmeticError(f"The calibration factor must be positive; got {factor}.")
        coef, intercept = coordinates.coef_intercept(weights)
        return cls(factor * coef, factor * intercept, tolerant)

    def scores(self, X: Matrix, largest_entry: float) -> Array:
        """Return the scores with ties made exact, given a bound on the entries of X."""
        scores = linear_scores(X, self.coef, self.intercept)
        close = self._close_calls(scores, largest_entry)
        if close.size:
            near, tolerance = scores[:, close], self._tolerance(X, close)
            if len(scores) == 1:
                scores[:, close] = np.where(np.abs(near) <= tolerance, 0, near)
            else:
                best = near.max(axis=0)
                scores[:, close] = np.where(near >= best - tolerance, best, near)
        return scores

    @staticmethod
    def labels(scores: Array) -> Array:
        return (scores[0] > 0).astype(np.intp) if len(scores) == 1 else scores.argmax(axis=0)

    def may_err(self, X: Matrix, y: Array) -> Array:
        """Mark every row that this rule, at any scale and with any rounding, might get wrong.

        A row is safe if its class beats each earlier class by more than 2τ, and trails no later
        class by more than τ/4.
        """
        scores = linear_scores(X, self.coef, self.intercept)
        wrong = self.labels(scores) != y
        close = self._close_calls(scores, entry_bound(X))
        if close.size:
            near, own = class_scores(scores[:, close]), y[close]
            tolerance = self._tolerance(X, close)
            margin = near[own, np.arange(len(own))] - near
            earlier = np.arange(len(near))[:, None] < own
            safe = np.where(earlier, margin > 2 * tolerance, margin >= -tolerance / 4)
            wrong[close] = ~safe.all(axis=0)
        return wrong

    @property
    def _unit(self) -> float:
        """A weight of zero adds an exact zero, so its column has no part in the tolerance."""
        return 8 * (int(self.coef.any(axis=0).sum()) + 2) * _EPS

    def _tolerance(self, X: Matrix, index: Array) -> Array:
        size = np.abs(self.coef).max(axis=0)
        parts = slices(len(index), X.shape[1])
        total = np.concatenate([abs(X[index[part]]) @ size for part in parts])
        return self._unit * (total + np.abs(self.intercept).max())

    def _close_calls(self, scores: Array, largest_entry: float) -> Array:
        """Return the rows whose two best scores might lie within 2τ."""
        if not self.tolerant:
            return np.empty(0, dtype=np.intp)
        size = np.abs(self.coef).max(axis=0).sum() * largest_entry + np.abs(self.intercept).max()
        reach = 4 * self._unit * size
        if len(scores) == 1:
            return np.flatnonzero(np.abs(scores[0]) <= reach)
        return np.flatnonzero((scores >= scores.max(axis=0) - reach).sum(axis=0) > 1)
