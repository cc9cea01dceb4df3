"""True targets beside what a model predicted for them, with no X."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._typing import Array, Column
from ..columns import evaluated_now, rowwise, summed
from ..dask.input import is_dask
from ..labels import plain_label
from ..places import first_row, refuse_masked, row_name
from .beside import matched, refuse_misaligned
from .target import check_discrete, check_target

# In probability. With three classes or more, a model such as SVC may overrule a narrow lead.
_ROUNDING, _NARROW_LEAD = 1e-6, 0.2
_PROBABILITIES = "probabilities from 0 to 1 for these metrics"


def lined_up(y_true: Any, *, in_memory: bool = False, **beside: Any) -> dict[str, Column]:
    """Return y_true and each column that is not None, cut alike if y_true is on Dask."""
    if is_dask(y_true) and not in_memory:
        try:
            y_true, beside = matched(y_true, beside)
        except ValueError as error:
            raise ValueError(str(error).replace("X and ", "y_true and ")) from error
    given = {"y_true": y_true} | {name: each for name, each in beside.items() if each is not None}
    given = {name: each.compute() if is_dask(each) else each for name, each in given.items()}
    refuse_misaligned(given)
    return given


def read_vector(given: Mapping[str, Column], name: str, *, numeric: bool) -> Column:
    """Read labels or numbers, one for each row of y_true."""
    return _as_long(given, name, rowwise(partial(as_vector, name, numeric=numeric), given[name]))


def read_scores(given: Mapping[str, Column], name: str, *, are_probabilities: bool) -> Column:
    """Read a vector of scores, or a column of them for each class."""
    return _as_long(given, name, rowwise(partial(_scores, name, are_probabilities), given[name]))


def read_decisions(given: Mapping[str, Column], name: str, n_classes: int) -> Array:
    """Read "intervals", "sets" or "answered", as our estimators return them."""
    values, n_rows = np.asarray(given[name]), len(given["y_true"])
    shape = {"intervals": (n_rows, 2), "sets": (n_rows, n_classes), "answered": (n_rows,)}[name]
    if values.shape != shape or values.dtype.kind not in "biuf":
        raise ValueError(f"{name} must have the shape {shape}; got {values.dtype}, {values.shape}.")
    if name == "intervals":
        is_valid, rule = values[:, 0] <= values[:, 1], "a lower and then an upper end"
    else:
        is_valid, rule = np.isin(values, (0, 1)), "True or False"
    if not is_valid.all():
        raise ValueError(f"{name} must hold {rule}, unlike {first_row(~is_valid)}.")
    return values.astype(float if name == "intervals" else bool)


def by_class(
    name: str, scores: Column, header: Sequence[Any], labels: Sequence[Any], called: Column | None
) -> Column:
    """Return a column for each label, in order, given the position of each ``called`` label.

    A vector is the score of the second of two, and one minus it is the first's.
    """
    shape, places = summed(np.shape, scores, combine=max), _named_columns(header, labels)
    if (shape[1:] or (2,)) != (len(labels),):
        raise ValueError(
            f"{name} must have a column for each of the {len(labels)} classes, {some(labels)}, as "
            f"predict_proba returns it; got {(*shape, 1)[1]}."
        )
    if len(places) == len(labels):
        return rowwise(lambda each: each[:, [places[i] for i in range(len(places))]], scores)
    if len(shape) == 1:
        if 0 in places:
            raise single_score(name, labels)
        scores = rowwise(lambda each: np.column_stack([1 - each, each]), scores)
    if called is not None:
        _check_order(name, scores, called, labels)
    return scores


def single_score(name: str, labels: Sequence[Any]) -> ValueError:
    return ValueError(
        f"A single {name} could be the score of {labels[0]!r}, which is named as the positive "
        f"class or by the column, or of {labels[1]!r}. Pass both columns, as predict_proba does."
    )


def some(labels: Sequence[Any]) -> str:
    return repr(list(labels[:20])) + (f" and {len(labels) - 20:,} more" if labels[20:] else "")


def _as_long(given: Mapping[str, Column], name: str, values: Column) -> Column:
    values, n_rows = evaluated_now(values), len(given["y_true"])
    if len(values) != n_rows:
        raise ValueError(f"y_true has {n_rows:,} rows, and {name} has {len(values):,}.")
    return values


def _named_columns(names: Sequence[Any], labels: Sequence[Any]) -> dict[int, int]:
    """Map each class to the column that bears its name, or nothing unless all names are classes."""
    # A CSV file gives its header as text.
    places = {key: place for place, label in enumerate(labels) for key in (str(label), label)}
    found = [places.get(name, places.get(str(name), -1)) for name in map(plain_label, names)]
    # A frame's default names, 0, 1, 2, say nothing of the classes.
    is_default = all(str(name) == str(place) for place, name in enumerate(names))
    if -1 in found or (is_default and found != list(range(len(labels)))):
        return {}
    return {place: column for column, place in enumerate(found)}


def _check_order(name: str, scores: Column, called: Column, labels: Sequence[Any]) -> None:
    """Refuse columns that run against the predictions, as they do under no threshold or argmax."""
    size = len(labels)
    counts = summed(partial(np.bincount, minlength=size + 1), called)[:size]
    if len(seen := np.flatnonzero(counts)) < 2:
        return

    def totals(scores: Array, called: Array) -> Array:
        return np.array([np.bincount(called, scores[:, each], size + 1)[seen] for each in seen])

    means = summed(totals, scores, called) / counts[seen]
    leads = means.diagonal() - means
    leads = leads + leads.T
    if leads.min() < -(_ROUNDING if size == 2 else _NARROW_LEAD):
        one, other = (labels[seen[each]] for each in divmod(int(leads.argmin()), len(seen)))
        raise ValueError(
            f"{name} favours {other!r} more in the rows predicted as {one!r} than in those "
            f"predicted as {other!r}, so its columns seem to be mixed up. Pass all of "
            f"predict_proba, in the order {some(labels)}. If the model really is so, pass a data "
            "frame whose columns are named after the classes."
        )


def as_vector(name: str, values: Any, *, numeric: bool) -> Array:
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


def _scores(name: str, are_probabilities: bool, given: Any) -> Array:
    refuse_masked(name, given)
    try:
        # Single precision is kept, since it says where scikit-learn clips a log loss.
        values = np.asarray(given, dtype=None if np.asarray(given).dtype.kind == "f" else float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, as predict_proba returns: {error}.") from error
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(f"{name} must have a row for each row; got the shape {values.shape}.")
    is_valid = abs(values - 0.5) <= 0.500001 if are_probabilities else np.isfinite(values)
    if not is_valid.all():
        row = int(np.nonzero(~is_valid)[0][0])
        kind = _PROBABILITIES if are_probabilities else "finite numbers"
        raise ValueError(f"{name} must hold {kind}; got {values[row]} in {row_name(row)}.")
    values = values[:, 0] if values.shape[1:] == (1,) else values
    return np.clip(values, 0, 1) if are_probabilities else values
