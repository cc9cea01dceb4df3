"""What a fitted model makes of each row, checked, beside the rows."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logit

from .._rows.columns import evaluated_now, rowwise
from .._rows.containers import own_copy
from .._typing import Array, Column


class Responses:
    """A model's own methods are taken at their word: each is a function of the row.

    Each gets its own copy of the rows, unless it is known that none ``may_overwrite`` them.
    """

    def __init__(self, model: Any, X: Column, y: Column, *, may_overwrite: bool = True) -> None:
        self.model, self.X, self.y, self.may_overwrite = model, X, y, may_overwrite

    @cached_property
    def predictions(self) -> Column:
        return self._respond("predict", _one_each)

    @cached_property
    def probabilities(self) -> Column:
        if not hasattr(self.model, "predict_proba"):
            raise ValueError("That needs predict_proba, which this model does not have.")
        return self._respond("predict_proba", _probabilities)

    @cached_property
    def binary_scores(self) -> Column:
        """The scores that scikit-learn's "roc_auc" scorer ranks."""
        if hasattr(self.model, "decision_function"):
            return self._respond("decision_function", _scores)
        return rowwise(lambda values: values[:, 1], self.probabilities)

    def sure_labels(self, predicted: Column) -> Column:
        """Return the positions of the predicted classes, or `UNSURE` where rounding decides."""
        return predicted

    def score_limits(self, *, on_probability: bool) -> Column:
        """Return the least and the most that a threshold may take the second class's score for."""
        if on_probability:
            return rowwise(_log_odds, self.probabilities)
        return rowwise(_either_side, self.binary_scores)

    def _respond(self, method: str, check: Callable[[Array, int], Array]) -> Column:
        model, may_overwrite = self.model, self.may_overwrite

        def respond(X: Any, y: Array) -> Array:
            rows = own_copy(X) if may_overwrite else X
            return check(np.asarray(getattr(model, method)(rows)), len(y))

        return evaluated_now(rowwise(respond, self.X, self.y))


def _one_each(values: Array, n_rows: int) -> Array:
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"The model must predict one value for each of the {n_rows} rows; got an array of "
            f"shape {values.shape}."
        )
    return values.ravel()


def _probabilities(values: Array, n_rows: int) -> Array:
    if values.ndim != 2 or len(values) != n_rows or not (abs(values - 0.5) <= 0.500001).all():
        raise ValueError(
            "predict_proba must give each row its classes' probabilities, from 0 to 1."
        )
    return np.clip(values, 0, 1) if values.dtype.kind == "f" else values.astype(float)


def _scores(values: Array, n_rows: int) -> Array:
    if values.size != n_rows or np.isnan(values).any():
        raise ValueError("decision_function must give each row one score, which is not NaN.")
    return values.ravel() if values.dtype.kind == "f" else values.ravel().astype(float)


def _either_side(values: Array) -> Array:
    """A threshold is compared with a response in the response's own precision."""
    return np.sort(values[:, None] * (1 + np.finfo(values.dtype).eps * np.array([-2.0, 2.0])))


def _log_odds(probabilities: Array) -> Array:
    """A threshold may read either class's column."""
    first, second = (logit(np.minimum(_either_side(each), 1)) for each in probabilities.T[:2])
    ends = np.hstack([-first, second])
    return np.column_stack([ends.min(axis=1), ends.max(axis=1)])
