"""Checks of the data, with messages that name the row at fault."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from ..._typing import Array, Matrix
from ..dask.tasks import row_name
from ..passes import entry_bound, slices
from ..units import Groups
from .classes import check_class_count, check_one_type
from .columns import refuse_dated_columns, refuse_missing_entries, refuse_unreadable_columns
from .missing import MARKS, as_given, first_missing, refuse_masked
from .missing import is_missing as _is_missing

_NOT_A_TIME = 2.0**63  # the size of the number that NaT is converted to


def check_features(estimator: BaseEstimator, X: Any, *, reset: bool) -> tuple[Matrix, float]:
    """Return X as a float array or in CSR format, and a bound on its entries."""
    values = numeric_features(estimator, X, reset=reset, least=2 if reset else 1)
    return values, finite_features(estimator, values, X)


def numeric_features(estimator: BaseEstimator, X: Any, *, reset: bool, least: int) -> Matrix:
    refuse_masked("X", X)
    if reset:
        refuse_dated_columns(X)
    given = X
    try:
        # float32 is kept, to be widened block by block rather than copied whole.
        X = validate_data(
            estimator,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
            ensure_min_samples=least,
        )
    except (TypeError, ValueError) as error:
        # Columns other than the fit's are the first thing to put right.
        if "feature names" not in str(error):
            refuse_missing_entries(given)
            refuse_unreadable_columns(given)
        raise
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=float)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    return X


def finite_features(estimator: BaseEstimator, X: Matrix, given: Any) -> float:
    largest = entry_bound(X)
    if not math.isfinite(largest):
        row, column = _first_not_finite(X)
        name = getattr(estimator, "feature_names_in_", range(X.shape[1]))[column]
        raise ValueError(
            f"X contains {_describe(X[row, column])} in {row_name(row)}, column {name!r}. Every "
            "value must be finite: impute missing values, or drop their rows."
        )
    if largest >= _NOT_A_TIME:
        refuse_missing_entries(given)
    return largest


def check_target(estimator: BaseEstimator, X: Matrix, y: Any, *, numeric: bool) -> Array:
    """Return y as a vector with no missing value, in float64 if it must be ``numeric``."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    refuse_masked("y", y)
    # NumPy keeps a nullable column's integers and booleans, which scikit-learn would make floats.
    given, y = y, column_or_1d(y if sparse.issparse(y) else as_given(y), warn=True)
    check_consistent_length(X, y)
    if (row := first_missing(y)) is not None:
        raise ValueError(f"y contains a missing value ({MARKS}) in {row_name(row)}. Drop that row.")
    if y.dtype == object:
        if not numeric:
            check_one_type(y)
        if isinstance(given, list | tuple) or not any(isinstance(value, str) for value in y):
            y = np.array(y.tolist())
    if numeric:
        try:
            y = y.astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"y must be numeric for a regressor: {error}") from error
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        row = int(np.argmin(np.isfinite(y)))
        raise ValueError(
            f"y contains {_describe(y[row])} in {row_name(row)}. Every target must be finite."
        )
    if not numeric:
        check_class_count(y, len(getattr(estimator, "classes_", ())))
    return y


def check_within_range(y: Array, target_range: tuple[float, float] | None) -> None:
    if target_range is None:
        return
    outside = (y < target_range[0]) | (y > target_range[1])
    if outside.any():
        row = int(np.argmax(outside))
        raise ValueError(
            f"The target in {row_name(row)} is {y[row]:g}, outside target_range={target_range}. "
            "Declare a range that every possible target lies in, without reading it off the data."
        )


def check_within_norm(X: Matrix, limit: float | None) -> None:
    if limit is None:
        return
    # In units of the limit, a square can overflow only in a row that is far outside.
    with np.errstate(over="ignore", under="ignore"):
        if sparse.issparse(X):
            squares = (X / limit).power(2).sum(axis=1)
        else:
            blocks = (X[part].astype(float) / limit for part in slices(*X.shape))
            squares = np.concatenate([np.square(block).sum(axis=1) for block in blocks])
    # Rows that were scaled to the limit pass it by a rounding error.
    outside = squares > 1 + 1e-12
    if outside.any():
        row = int(np.argmax(outside))
        values = X[[row]].data if sparse.issparse(X) else X[row]
        raise ValueError(
            f"The features in {row_name(row)} have the norm {math.hypot(*values):.13g}, above "
            f"feature_norm_bound={limit:.13g}. Declare a limit that every possible row obeys, "
            "without reading it off the data."
            + " Rows scaled in float32 need a limit larger by a millionth."
            * int(squares[row] < 1.000002)
        )


def check_prior_rows(prior_rows: Any, n_rows: int) -> Array:
    mask = check_mask(prior_rows, n_rows)
    if mask.all():
        raise ValueError("prior_rows marks every row, which leaves none to certify.")
    return mask.copy()


def check_mask(prior_rows: Any, n_rows: int) -> Array:
    mask = np.asarray(prior_rows)
    if mask.dtype != bool or mask.shape != (n_rows,):
        raise ValueError(
            f"prior_rows must be a boolean mask with one entry for each of the {n_rows} rows; got "
            f"an array of dtype {mask.dtype} and shape {mask.shape}."
        )
    return mask


def check_groups(groups: Any, n_rows: int) -> Groups | None:
    """Return the groups, or None where each row is a unit by itself."""
    found = None if groups is None else group_labels(groups, n_rows)
    return None if found is None or found.count == n_rows else found


def group_labels(groups: Any, n_rows: int) -> Groups:
    labels = list(groups) if isinstance(groups, list | tuple) else np.asarray(groups)
    if isinstance(labels, np.ndarray) and labels.shape[1:] == (1,):
        labels = labels[:, 0]
    shape = (len(labels),) if isinstance(labels, list) else labels.shape
    if shape != (n_rows,):
        got = f"shape {shape}" if shape else f"a {type(groups).__name__}"
        raise ValueError(f"groups must hold one label for each of the {n_rows} rows; got {got}.")
    try:
        found = Groups.of(labels)
    except TypeError as error:
        raise ValueError(f"groups must hold one hashable label for each row: {error}.") from error
    distinct = found.labels
    missing = (
        distinct != distinct
        if isinstance(distinct, np.ndarray)
        else np.array([*map(_is_missing, distinct)], bool)
    )
    if np.ma.is_masked(groups) or missing.any():
        row = int(
            np.argmax(
                np.ma.getmaskarray(groups) if np.ma.is_masked(groups) else missing[found.numbers]
            )
        )
        raise ValueError(
            f"groups has a missing label in {row_name(row)}. Give that row its group, or drop it."
        )
    return found


def _first_not_finite(X: Matrix) -> tuple[int, int]:
    if sparse.issparse(X):
        position = np.argmin(np.isfinite(X.data))
        return int(np.searchsorted(X.indptr, position, side="right")) - 1, int(X.indices[position])
    return divmod(int(np.argmin(np.isfinite(X))), X.shape[1])


def _describe(value: float) -> str:
    return "NaN (a missing value)" if np.isnan(value) else "infinity"
