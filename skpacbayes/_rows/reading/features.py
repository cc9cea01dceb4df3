"""X as numbers, for an estimator that takes nothing else."""

import math
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from ..._typing import Column, Matrix
from ..containers import plain_numbers
from ..dask.column import DaskColumn
from ..passes import entry_bound, slices
from ..places import row_name
from .missing import not_finite_text, refuse_masked
from .unreadable import refuse_dated_columns, refuse_missing_entries, refuse_unreadable_columns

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
    # scikit-learn's conversion swaps the process's warning filters, and reads column by column.
    if (plain := plain_numbers(X)) is not None and len(plain) >= least and plain.shape[1]:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return plain if plain.dtype == np.float32 else plain.astype(float, copy=False)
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
            f"X contains {not_finite_text(X[row, column])} in {row_name(row)}, column {name!r}. "
            "Every value must be finite: impute missing values, or drop their rows."
        )
    if largest >= _NOT_A_TIME:
        refuse_missing_entries(given)
    return largest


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
        hint = " Rows scaled in float32 need a limit larger by a millionth."
        raise ValueError(
            f"The features in {row_name(row)} have the norm {math.hypot(*values):.13g}, above "
            f"feature_norm_bound={limit:.13g}. Declare a limit that every possible row obeys, "
            "without reading it off the data." + (hint if squares[row] < 1.000002 else "")
        )


def _first_not_finite(X: Matrix) -> tuple[int, int]:
    if sparse.issparse(X):
        position = np.argmin(np.isfinite(X.data))
        return int(np.searchsorted(X.indptr, position, side="right")) - 1, int(X.indices[position])
    return divmod(int(np.argmin(np.isfinite(X))), X.shape[1])


def check_columns(estimator: BaseEstimator, X: Any, *, reset: bool) -> None:
    """Record or check the names and the number of a Dask collection's columns."""
    if getattr(X, "ndim", None) != 2:
        raise ValueError(
            "X must be a Dask array or data frame of two dimensions, with one column for each "
            f"feature; got {X!r}."
        )
    if hasattr(X, "columns"):
        import pandas

        template = pandas.DataFrame(columns=X.columns)
    elif np.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of columns. Call X.compute_chunk_sizes() first.")
    else:
        template = np.empty((0, X.shape[1]))
    validate_data(estimator, template, reset=reset, skip_check_array=True)


def chunk_features(n_features: int, chunk: Any) -> tuple[Matrix, float]:
    """Return what `check_features` does, for a chunk that may be empty."""
    if not chunk.shape[0]:
        return np.empty((0, n_features)), 0.0
    reader = BaseEstimator()  # it takes the names of the columns, for messages
    X = numeric_features(reader, chunk, reset=True, least=1)
    if X.shape[1] != n_features:
        raise ValueError(f"A chunk of X has {X.shape[1]} columns, and X declares {n_features}.")
    return X, finite_features(reader, X, chunk)


def as_features(chunk: Any) -> Matrix:
    """Return a chunk that has passed `chunk_features` as numbers again."""
    if type(chunk) is np.ndarray and chunk.dtype in (np.float64, np.float32):
        return chunk
    return numeric_features(BaseEstimator(), chunk, reset=True, least=1)


def new_features(estimator: BaseEstimator, X: Column) -> Column:
    """Return rows that a fitted estimator is to predict, as numbers."""
    if isinstance(X, DaskColumn):
        return X.map(partial(chunk_features, estimator.n_features_in_)).map(itemgetter(0))
    return check_features(estimator, X, reset=False)[0]
