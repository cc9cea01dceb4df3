"""How large a row's error is likely to be, learnt from errors on rows that are not certified."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor

from .._core.fixed_model import FixedModel, record_of
from .._core.sides import dealt_order, dealt_sides
from .._gate.estimator import is_linear
from .._gate.seen_rows import transformed
from .._nesting.layers import innermost, layers
from .._rows.containers import own_rows
from .._rows.raw import as_numbers
from .._typing import Array, Matrix
from .._warnings import muted
from .._wrappers.fit_parameters import FitParameters
from .._wrappers.learner import fresh_learner
from ..exceptions import VacuousBoundWarning

FEWEST_TAUGHT = 100  # units. Fewer errors teach the trees more noise than shape
_PARTS = 3  # of a fold, each predicted by a fit to the others; and of held-out rows, one teaching
_TREES, _LEAF, _MOST_TRIED, _MOST_DRAWN = 40, 5, 20, 3000  # features at a split; rows for a tree
_FLOAT32 = 1e30  # the trees' sums of features stay finite below it


def with_fold(fixed: FixedModel, fewest: int) -> FixedModel:
    """Deal some held-out units to teach a spread, if that makes at least ``fewest``."""
    size = fixed.data.table.n_units
    if not fixed.is_held_out or size // _PARTS < fewest:
        return fixed
    (side,) = dealt_sides(fixed.data.table, [size - size // _PARTS], fixed.dealer, "spread")
    return replace(fixed, certified=side.mask, is_held_out=False)


def fold_errors(
    model: Any, fixed: FixedModel, params: Any, *, was_fitted: bool
) -> tuple[Array, ...]:
    """Return the fold's rows in a dealt order, with predictions of them and their absolute errors.

    If the model ``was_fitted`` on them, each is predicted by a fit to other rows of the same fold.
    A linear model predicts them itself, since a refit would read parameters that are not charged.
    """
    data, last = fixed.data, innermost(model)
    order = fixed.dealer.deal("spread's order", 2, [1]).generator()
    fold = dealt_order(np.flatnonzero(~fixed.certified), data.groups, order)
    predictions = np.asarray(fixed.responses.predictions, dtype=float)[fold]
    if was_fitted and not is_linear(last):
        groups = None if data.groups is None else data.groups.numbers
        units = fold if groups is None else groups[fold]
        parts = np.cumsum(np.diff(units, prepend=-1) != 0) % (
            2 if len(fold) > _MOST_DRAWN else _PARTS
        )
        X = reduce(transformed, _steps(model), data.X)
        params = {name: each for name, each in params.items() if name != "prior_rows"}
        is_direct = all(layer.kind in ("fold", "end") for layer in layers(model))
        fit = FitParameters.of(last, len(data), groups, params if is_direct else {}).fit
        for part in np.unique(parts):
            with muted(VacuousBoundWarning):
                other = fit(fresh_learner(last.estimator), data, fold[parts != part], X)
            predictions[parts == part] = np.ravel(other.predict(own_rows(X, fold[parts == part])))
    return fold, predictions, np.abs(predictions - data.y[fold])


def features(model: Any, X: Any, predictions: Array, names: list[str]) -> Matrix:
    """Return the rows as the model's last step gets them, and the predictions, as numbers.

    The steps before a linear estimator may have seen the certified rows, so they are left out.
    """
    last = innermost(model)
    steps = [] if is_linear(last) else _steps(model)
    if record_of(last) and hasattr(last, "estimator_"):
        steps += _steps(last.estimator_)
    numbers = as_numbers(reduce(transformed, steps, X), names)
    if not sparse.issparse(numbers):
        return np.clip(np.column_stack([numbers, predictions]), -_FLOAT32, _FLOAT32)
    table = sparse.hstack([sparse.csr_matrix(numbers), predictions[:, None]], format="csr")
    return sparse.csr_matrix(
        (table.data.clip(-_FLOAT32, _FLOAT32), table.indices, table.indptr), table.shape
    )


def trees(table: Matrix) -> ExtraTreesRegressor:
    n_rows, n_features = table.shape
    sampling = {"bootstrap": True, "max_samples": _MOST_DRAWN} if n_rows > _MOST_DRAWN else {}
    tried = min(n_features, _MOST_TRIED)
    return ExtraTreesRegressor(
        _TREES, min_samples_leaf=_LEAF, max_features=tried, random_state=0, **sampling
    )


def _steps(model: Any) -> list[Any]:
    return [step for layer in layers(model) for _, step in layer.steps]
