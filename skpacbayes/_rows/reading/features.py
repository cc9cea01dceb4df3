"""X as numbers, for an estimator that takes nothing else, or which column is not numbers."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from ..._typing import Array, Column, Matrix
from ..containers import column_types, frame_columns, plain_numbers
from ..dask.column import DaskColumn
from ..dask.input import watched
from ..passes import entry_bound, slices
from ..places import as_given, missing_text, not_finite_text, refuse_masked, row_name

# float32 is kept, to be widened block by block rather than copied whole.
_CONVERSION = {"accept_sparse": "csr", "dtype": [float, np.float32], "ensure_all_finite": False}
_NOT_A_TIME = 2.0**63  # the size of the number that NaT is converted to
_MOST_NAMED = 5
_ENCODE = "with OneHotEncoder in a CertifiedPipeline for example"
_ADVICE = {
    "dates or times": "such as the days since a fixed date",
    "durations": "such as seconds",
    "periods": "such as the periods since a fixed one",
    "categories": _ENCODE,
    "text": _ENCODE,
}


def check_features(estimator: Any, X: Any, *, reset: bool, least: int = 1) -> tuple[Matrix, float]:
    """Return X as a float array or in CSR format, and a bound on its entries."""
    values = _as_matrix(estimator, X, reset=reset, least=least)
    largest = entry_bound(values)
    if not math.isfinite(largest):
        row, column = _first_not_finite(values)
        name = getattr(estimator, "feature_names_in_", range(values.shape[1]))[column]
        raise ValueError(
            f"X contains {not_finite_text(values[row, column])} in {row_name(row)}, column "
            f"{name!r}. Every value must be finite: impute missing values, or drop their rows."
        )
    if largest >= _NOT_A_TIME:
        _refuse_missing_entries(X)
    return values, largest


def _as_matrix(estimator: BaseEstimator, X: Any, *, reset: bool, least: int) -> Matrix:
    refuse_masked("X", X)
    if reset:
        _refuse_dated_columns(X)
    # scikit-learn's conversion swaps the process's warning filters, and reads column by column.
    if (plain := plain_numbers(X)) is not None and len(plain) >= least and plain.shape[1]:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return plain if plain.dtype == np.float32 else plain.astype(float, copy=False)
    try:
        X = validate_data(estimator, X, reset=reset, ensure_min_samples=least, **_CONVERSION)
    except (TypeError, ValueError) as error:
        # Columns other than the fit's are the first thing to put right.
        if "feature names" not in str(error):
            _refuse_missing_entries(X)
            _refuse_unreadable_columns(X)
        raise
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=float)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    return X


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
    X, largest = check_features(BaseEstimator(), chunk, reset=True)
    if X.shape[1] != n_features:
        raise ValueError(f"A chunk of X has {X.shape[1]} columns, and X declares {n_features}.")
    return X, largest


def watched_features(estimator: Any, rows: DaskColumn) -> DaskColumn:
    """Check each chunk for a fit, and return the chunks as numbers."""
    if len(rows) < 2:
        raise ValueError("X holds 1 sample, while a minimum of 2 is required.")
    rows = watched(rows, partial(chunk_features, estimator.n_features_in_))
    return rows.map(lambda chunk: _as_matrix(BaseEstimator(), chunk, reset=True, least=1))


def new_features(estimator: BaseEstimator, X: Column) -> Column:
    """Return rows that a fitted estimator is to predict, as numbers."""
    if isinstance(X, DaskColumn):
        return X.map(partial(chunk_features, estimator.n_features_in_)).map(itemgetter(0))
    return check_features(estimator, X, reset=False)[0]


def _refuse_missing_entries(X: Any) -> None:
    """This and the next look at X value by value, so they run only once something is amiss."""
    for name, _, values in _other_columns(X):
        if missing := missing_text(values):
            raise ValueError(
                f"X contains {missing}, column {name!r}. Impute missing values, or drop their rows."
            )


def _refuse_unreadable_columns(X: Any) -> None:
    contents = ((name, _content(kind, values)) for name, kind, values in _other_columns(X))
    found = [(name, content) for name, content in contents if content]
    if not found:
        return
    (name, (kind, example)), others = found[0], [repr(name) for name, _ in found[1:]]
    if len(others) > _MOST_NAMED:
        others[_MOST_NAMED:] = [f"and {len(others) - _MOST_NAMED} more"]
    raise ValueError(
        f"Column {name!r} of X holds {kind}{example}. Convert it to numbers, {_ADVICE[kind]}, "
        "or drop it."
        + (f" Other columns that are not numbers: {', '.join(others)}." if others else "")
    )


def _refuse_dated_columns(X: Any) -> None:
    """Refuse dates that a frame would give as numbers, in a unit that the next may not share."""
    kinds = {kind for _, kind in column_types(X) or ()}
    if any(str(kind).lower().startswith(("date", "time", "duration")) for kind in kinds):
        _refuse_missing_entries(X)
        _refuse_unreadable_columns(X)


def _other_columns(X: Any) -> Iterator[tuple[Any, Any, Array]]:
    """Yield the name, the type and the values of each column that is not numeric."""
    columns: Iterable[Array] = ()
    if (types := column_types(X)) is not None:
        columns = frame_columns(X, range(len(types)))
    else:
        with suppress(TypeError, ValueError):
            columns = array.T if (array := as_given(X)).ndim == 2 else ()
    for position, values in enumerate(columns):
        if values.dtype.kind not in "biufc":
            name, kind = types[position] if types else (position, None)
            yield name, kind, values


def _content(kind: Any, values: Array) -> tuple[str, str] | None:
    """Return what a column holds in place of numbers, and an example if it is text."""
    if values.dtype.kind in "Mm":
        return "dates or times" if values.dtype.kind == "M" else "durations", ""
    for row, value in enumerate(values):
        if _is_number(value) or missing_text(values[row : row + 1]):
            continue
        if str(kind).lower().startswith(("categor", "enum", "dictionary", "interval")):
            return "categories", ""
        if isinstance(value, str | bytes):
            start = values[row : row + 1].tolist()[0][:40]
            return "text", f", such as {start!r} in {row_name(row)}"
        if isinstance(value, date | time | np.datetime64):
            return "dates or times", ""
        if isinstance(value, timedelta | np.timedelta64):
            return "durations", ""
        return ("periods", "") if type(value).__name__ == "Period" else None
    return None


def _is_number(value: Any) -> bool:
    with suppress(TypeError, ValueError, OverflowError):
        float(value)
        return True
    return False
