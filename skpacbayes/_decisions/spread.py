"""How large a row's error is likely to be, learnt from errors on rows that are not certified."""

from dataclasses import replace
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from .._core.fixed_model import FixedModel, record_of
from .._core.sides import dealt_order, dealt_sides
from .._gate.estimator import is_linear
from .._gate.evidence import columns_read
from .._gate.seen_rows import transformed
from .._nesting.layers import innermost, layers, parts
from .._rows.containers import indexable, own_rows
from .._rows.sketch import as_numbers, column_names
from .._storage.step_state import is_ours, is_sklearn
from .._typing import Array, Matrix
from .._warnings import muted
from .._wrappers.fit_parameters import FitParameters
from .._wrappers.learner import fresh_learner
from ..exceptions import VacuousBoundWarning

Columns: TypeAlias = tuple[list[str], list[int] | slice]
_PARTS = 3  # of a fold, each predicted by a fit to the others; and of held-out rows, one teaching
_TREES, _LEAF, _MOST_TRIED, _MOST_DRAWN = 40, 5, 20, 3000  # features at a split; rows for a tree
_FLOAT32 = 1e30  # the trees' sums of features stay finite below it


def with_fold(fixed: FixedModel, fewest: int, fewest_left: int) -> FixedModel:
    """Deal some held-out units to teach a spread, if that makes enough and leaves enough."""
    size = fixed.data.table.n_units
    if not fixed.is_held_out or not fewest <= size // _PARTS <= size - fewest_left:
        return fixed
    (side,) = dealt_sides(fixed.data.table, [size - size // _PARTS], fixed.dealer, "spread")
    return replace(fixed, certified=side.mask, is_held_out=False)


def fold_errors(model: Any, fixed: FixedModel, params: Any, *, cross: bool) -> tuple[Array, ...]:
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


def columns_for(model: Any, X: Any) -> Columns:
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


def features(model: Any, X: Any, predictions: Array, columns: Columns) -> Matrix:
    """Return the rows as the model's last step gets them, and the predictions, as numbers."""
    names, places = columns
    numbers = as_numbers(reduce(transformed, _route(model)[0], X), names)[:, places]
    if not sparse.issparse(numbers):
        return np.clip(np.column_stack([numbers, predictions]), -_FLOAT32, _FLOAT32)
    table = sparse.hstack([sparse.csr_matrix(numbers), predictions[:, None]], format="csr")
    table.data = table.data.clip(-_FLOAT32, _FLOAT32)
    return table


def trees(table: Matrix) -> ExtraTreesRegressor:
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
