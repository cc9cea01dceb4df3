"""True targets beside what a model predicted for them, with no X."""

from typing import Any, NamedTuple

import numpy as np

from ..._typing import Array
from ..dask.input import is_dask
from ..places import row_name
from ..units import Groups
from .classes import check_discrete
from .labelled import _labels
from .matching import refuse_misaligned
from .missing import refuse_masked
from .target import check_target
from .weights import read_weights


class Outcomes(NamedTuple):
    """Columns in memory, of one length, with nothing missing."""

    y_true: Array
    y_pred: Array
    y_score: Array | None  # probabilities: a vector, or a column for each class
    score_names: list[Any]  # of those columns, if they came in a data frame
    groups: Groups | None
    by: Groups | None
    weights: Array | None  # as shares of the largest that a row may have


def read_outcomes(*, numeric: bool, max_weight: float | None, **given: Any) -> Outcomes:
    """Read the arguments of a monitor's ``update``."""
    given = {name: each.compute() if is_dask(each) else each for name, each in given.items()}
    y_true, y_pred = (_vector(name, given[name], numeric) for name in ("y_true", "y_pred"))
    scores = None if given["y_score"] is None else _probabilities(given["y_score"])
    for name, values in ("y_pred", y_pred), ("y_score", scores):
        if values is not None and len(values) != len(y_true):
            raise ValueError(f"y_true has {len(y_true):,} rows, and {name} has {len(values):,}.")
    groups, by = (
        None if given[name] is None else _labels(name, given[name], y_true)
        for name in ("groups", "by")
    )
    weights = read_weights(max_weight, given["sample_weight"], y_true) if max_weight else None
    refuse_misaligned(given)
    names = list(getattr(given["y_score"], "columns", ()))
    return Outcomes(y_true, y_pred, scores, names, groups, by, weights)


def _vector(name: str, values: Any, numeric: bool) -> Array:
    """Read numbers or labels as a fit reads y."""
    shape = (len(values),) if isinstance(values, list | tuple) else getattr(values, "shape", ())
    if shape[:1] == (0,):
        raise ValueError(f"{name} is empty.")
    try:
        vector = check_target(values, numeric=numeric)
        if not numeric and vector.dtype.kind == "f" and (vector != np.round(vector)).any():
            check_discrete(vector)
    except (ValueError, TypeError) as error:
        kind = "a number" if numeric else "a label"
        raise ValueError(f"{name} must hold {kind} for each row. {error}") from error
    return vector


def _probabilities(given: Any) -> Array:
    refuse_masked("y_score", given)
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y_score must hold what predict_proba returns: {error}.") from error
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(f"y_score must have a row for each row; got the shape {values.shape}.")
    inside = (abs(values - 0.5) <= 0.500001).reshape(len(values), -1).all(axis=1)
    if not inside.all():
        row = int(np.argmin(inside))
        raise ValueError(
            f"y_score must hold probabilities from 0 to 1, as predict_proba returns them; got "
            f"{values[row]} in {row_name(row)}."
        )
    return np.clip(values[:, 0] if values.shape[1:] == (1,) else values, 0, 1)
