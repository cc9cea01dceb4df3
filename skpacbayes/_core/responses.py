"""What a model makes of each row, as plain columns. No mean looks beyond them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit
from sklearn.base import is_outlier_detector

from .._rows.columns import evaluated_now, rowwise
from .._rows.containers import own_copy
from .._rows.dataset import Dataset, unordered_digest
from .._typing import Array, Column


class Decision(NamedTuple):
    """What a setting makes of each row beside its prediction."""

    kind: str  # "intervals", "sets" or "answered"
    shown: Column
    cell_ends: Sequence[Column]  # the same at either end of the settings that a bound must cover
    nats: Array  # the charge for that cell, or for each class's
    largest: float  # the most that a width or a size can be

    @classmethod
    def fixed(cls, kind: str, shown: Column, largest: float = 1.0) -> "Decision":
        """Return the decisions of a setting that owes nothing to these rows."""
        return cls(kind, shown, (shown, shown), np.zeros(1), largest)


class Predictions:
    """Columns beside the targets, by kind. Another kind of prediction is another column.

    The kinds are "predictions", which are labels or values, and "probabilities". Rows may also be
    ranked by "scores", for the second of two classes, or by "class_scores", for each of more.
    """

    model: Any = None  # if one is at hand, for the gate to look into
    classes: Any = None  # in the order of the columns, if they are known apart from y
    decision: Decision | None = None
    finds_outliers = False  # if so, no other label can occur

    def __init__(self, classes: Any = None, **columns: Column) -> None:
        self.classes, self._columns = classes, columns

    def has(self, kind: str) -> bool:
        return kind in self._columns

    def column(self, kind: str) -> Column:
        return self._columns[kind]

    @cached_property
    def predictions(self) -> Column:
        return self.column("predictions")

    @property
    def probabilities(self) -> Column:
        return self.column("probabilities")

    @cached_property
    def binary_scores(self) -> Column:
        """The scores that scikit-learn's "roc_auc" scorer ranks."""
        if self.has("scores"):
            return self.column("scores")
        return rowwise(lambda values: values[:, 1], self.probabilities)

    def digest(self, data: Dataset) -> bytes:
        """Return what seeds a deal of held-out rows, whether or not their features are known."""
        kinds = () if data.classes is None else ("probabilities", "class_scores", "scores")
        column = self.column(next(filter(self.has, kinds), "predictions"))
        last = rowwise(lambda each: each.reshape(len(each), -1)[:, -1:].astype(float), column)
        return unordered_digest(last, data.target, has_classes=data.classes is not None)

    def sure_labels(self, predicted: Column) -> Column:
        """Return the positions of the predicted classes, or `UNSURE` where rounding decides."""
        return predicted

    def score_limits(self, *, on_probability: bool) -> Column:
        """Return the least and the most that a threshold may take the second class's score for."""
        if on_probability:
            return rowwise(_log_odds, self.probabilities)
        return rowwise(_either_side, self.binary_scores)


class Responses(Predictions):
    """A model's columns, made when first read. Each of its methods is taken to go row by row.

    Each gets its own copy of the rows, unless it is known that none ``may_overwrite`` them.
    """

    def __init__(self, model: Any, X: Column, y: Column, *, may_overwrite: bool = True) -> None:
        self.model, self.X, self.y, self.may_overwrite = model, X, y, may_overwrite
        self.finds_outliers = hasattr(model, "__sklearn_tags__") and is_outlier_detector(model)
        super().__init__([-1, 1] if self.finds_outliers else getattr(model, "classes_", None))

    def has(self, kind: str) -> bool:
        return kind in _METHODS and hasattr(self.model, _METHODS[kind][0])

    def column(self, kind: str) -> Column:
        model, may_overwrite, (method, check) = self.model, self.may_overwrite, _METHODS[kind]

        def respond(X: Any, y: Array) -> Array:
            rows = own_copy(X) if may_overwrite else X
            return check(np.asarray(getattr(model, method)(rows)), len(y))

        if not self.has(kind):
            raise ValueError(f"That needs {method}, which this model does not have.")
        if kind not in self._columns:
            self._columns[kind] = evaluated_now(rowwise(respond, self.X, self.y))
        return self._columns[kind]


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


_METHODS: dict[str, tuple[str, Callable[[Array, int], Array]]] = {
    "predictions": ("predict", _one_each),
    "probabilities": ("predict_proba", _probabilities),
    "scores": ("decision_function", _scores),
}


def _either_side(values: Array) -> Array:
    """A threshold is compared with a response in the response's own precision."""
    return (values * (1 + np.outer([-2.0, 2.0], np.sign(values)) * np.finfo(values.dtype).eps)).T


def _log_odds(probabilities: Array) -> Array:
    """A threshold may read either class's column."""
    first, second = (logit(np.minimum(_either_side(each), 1)) for each in probabilities.T[:2])
    lower, upper = np.minimum(-first[:, 1], second[:, 0]), np.maximum(-first[:, 0], second[:, 1])
    return np.column_stack([lower, upper])
