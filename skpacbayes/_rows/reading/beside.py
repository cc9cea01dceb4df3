"""The columns beside X, such as ``groups`` and ``by``: lined up with it by position, and read."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from ..._checks import check_number
from ..._typing import Array, Column
from ..columns import persisted, rowwise, summed
from ..containers import column_types, other_frame
from ..dask.column import DaskColumn
from ..dask.groups import DaskGroups
from ..dask.input import beside, is_dask, measured, refuse_planned_apart, refuse_unsettled
from ..hashing import OrderHash, index_hash
from ..labels import plain_label
from ..places import as_given, first_missing, first_row, is_missing, refuse_masked, row_name
from ..table import Groups

NO_ROWS = "X and y hold no rows, so there is nothing to certify with."

MAX_SUBGROUPS = 1000
_REMEDIES = {
    "groups": "Give that row its group, or drop it.",
    "by": 'Give such rows a label, such as "unknown".',
}


def matched(X: Any, given: Mapping[str, Any]) -> tuple[Column, dict[str, Column]]:
    """Return X, and each column that is not None, cut alike. If X is in memory, so are they."""
    given = {name: values for name, values in given.items() if values is not None}
    for name, values in {"X": X, **given}.items():
        if is_dask(values):
            refuse_unsettled(values, name)
    rows, index = measured(X, "X") if is_dask(X) else (X, None)
    if is_dask(X) and not len(rows):
        raise ValueError(NO_ROWS)
    refuse_misaligned({"X": X, **given})
    columns = {}
    for name, values in given.items():
        own = None
        if is_dask(values) and is_dask(X):
            chunks, own = measured(values, name, persist=True)
            if chunks.edges != rows.edges:
                refuse_planned_apart(X, values, name)
            values = chunks
        elif is_dask(values):
            values = values.compute()
            refuse_misaligned({"X": X, name: values})
        columns[name] = beside(values, rows, name)
        if index and (own := own or index_hash(values)) and own.is_reordering_of(index):
            cause = "dask.dataframe.from_pandas sorts a frame by its index"
            raise _misaligned("X", name, f"the same labels in another order ({cause})")
    return rows, columns


def refuse_misaligned(given: Mapping[str, Any]) -> None:
    """Refuse pandas columns in memory, by name, whose indexes show that rows do not line up."""
    indexed = {n: each for n, each in given.items() if hasattr(each, "iloc") and not is_dask(each)}
    for (first, one), (second, other) in combinations(indexed.items(), 2):
        if len(one) != len(other) or one.index.equals(other.index):
            continue
        if OrderHash.of(one, index=True).is_reordering_of(OrderHash.of(other, index=True)):
            raise _misaligned(first, second, "the same labels in another order")
        # Unnamed integers may be what is left of a reset, after a split or a filter.
        indexes = one.index, other.index
        are_labels = all(i.name is not None or i.dtype.kind != "i" for i in indexes)
        if are_labels and one.index.names == other.index.names:
            ones, others = one.index.to_flat_index(), other.index.to_flat_index()
            if (ones.isin(others) & (ones.astype(object) != others.astype(object))).any():
                raise _misaligned(first, second, "some of the same labels in other places")


def _misaligned(first: str, second: str, labels: str) -> ValueError:
    return ValueError(
        f"The indexes of {first} and {second} hold {labels}. Rows are matched by position, so they "
        "would not line up. Take both from the same frame. If the positions are right, as when one "
        "index was reset, match by position on purpose: pass the columns as .to_numpy(), or call "
        ".reset_index(drop=True) on both."
    )


@dataclass(frozen=True, eq=False)
class Subgroups:
    labels: tuple[Any, ...]  # with any that are declared, but have no row
    numbers: Column  # each row's position among them
    n_seen: int

    def cut(self, groups: Groups) -> bool:
        """Say whether some group has rows in two subgroups."""
        return groups.n_pairs(self.numbers, len(self.labels)) > groups.count


def read_column(given: Mapping[str, Column], name: str, y: Column) -> Any:
    """Read "groups", "by" or "prior_rows", if it is given."""
    readers = {"groups": read_groups, "by": _read_subgroups, "prior_rows": _read_certified_rows}
    return readers[name](given[name], y) if name in given else None


def read_groups(groups: Column, y: Column) -> Groups | None:
    """Return the groups, or None where each row is a unit by itself."""
    found = persisted(rowwise(partial(_labels, "groups"), groups, y))
    if isinstance(found, DaskColumn):
        found = DaskGroups.pooled(found)
    if found.count == 1 < len(y):
        raise ValueError(
            "groups names 1 group, and a certificate needs at least 2: the groups are what is "
            "sampled, however many rows each has."
        )
    return None if found.count == len(y) else found


def _read_subgroups(by: Column, y: Column) -> Subgroups:
    found = persisted(rowwise(_subgroups, by, y))
    seen = list(summed(lambda each: dict.fromkeys(each.labels), found, combine=_united))
    with suppress(TypeError):
        seen = sorted(seen)
    labels = _united(summed(_declared, by, combine=_united), dict.fromkeys(seen))
    places = {label: place for place, label in enumerate(labels)}
    numbers = rowwise(lambda each: np.array([*map(places.get, each.labels)])[each.numbers], found)
    return Subgroups(tuple(labels), numbers, len(seen))


def _read_certified_rows(prior_rows: Column, y: Column) -> Column:
    """Return the mask of the rows outside ``prior_rows``."""
    mask = persisted(~rowwise(_mask, prior_rows, y))
    if not summed(np.count_nonzero, mask):
        raise ValueError("prior_rows marks every row, which leaves none to certify.")
    return mask


def check_max_weight(sample_weight: Any, max_weight: Any) -> float | None:
    if sample_weight is None and max_weight is not None:
        raise ValueError("max_weight would be ignored: there is no sample_weight.")
    if sample_weight is not None and max_weight is None:
        raise ValueError(
            "sample_weight needs a max_weight: the most that any possible row can weigh, known "
            "without looking at these rows. A heavy row that the sample missed could otherwise "
            "change any metric."
        )
    return None if max_weight is None else check_number("max_weight", max_weight, 0)


def read_weights(given: Mapping[str, Column], y: Column, max_weight: float | None) -> Column:
    """Return each row's weight as a share of ``max_weight``, or None if there is none."""
    if not max_weight:
        return None
    weights = persisted(rowwise(partial(_shares, max_weight), given["sample_weight"], y))
    if not summed(np.count_nonzero, weights):
        raise ValueError("sample_weight is 0 in every row, which leaves nothing to certify.")
    return weights


def _shares(max_weight: float, given: Any, y: Array) -> Array:
    refuse_masked("sample_weight", given)
    weights = as_given(given)
    if weights.shape not in ((len(y),), (len(y), 1)):
        got = f"shape {weights.shape}" if weights.shape else f"a {type(given).__name__}"
        raise ValueError(
            f"sample_weight must hold one number for each of the {len(y)} rows; got {got}."
        )
    weights = weights.ravel()
    # As an object, NaN is found like any other mark.
    has_nan = weights.dtype.kind == "f" and np.isnan(weights).any()
    if (row := first_missing(weights.astype(object) if has_nan else weights)) is not None:
        raise ValueError(f"sample_weight has a missing value in {row_name(row)}. Drop that row.")
    # A weight at the limit may have been rounded up, as 0.1 is in float32.
    rounding = float(np.finfo(weights.dtype).eps) if weights.dtype.kind == "f" else 0.0
    try:
        if weights.dtype.kind in "cmM":
            raise TypeError(f"got the type {weights.dtype}")
        weights = weights.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold real numbers: {error}.") from error
    if (outside := ~((weights >= 0) & (weights <= max_weight * (1 + rounding)))).any():
        raise ValueError(
            f"The weight in {first_row(outside)} is {weights[outside][0]:.15g}, outside 0 to "
            f"max_weight={max_weight:.15g}. Declare a limit that every possible row obeys, without "
            "reading it off the data, or clip the weights to one."
        )
    return np.minimum(weights / max_weight, 1)


def read_beside(
    given: Mapping[str, Any], y: Array, max_weight: float | None
) -> tuple[Groups | None, Groups | None, Array | None]:
    """Read a batch's groups, subgroups and weights. Unlike a sample, it may be one group."""
    groups, by = (_labels(key, given[key], y) if key in given else None for key in ("groups", "by"))
    return groups, by, read_weights(given, y, max_weight)


def _mask(prior_rows: Any, y: Array) -> Array:
    refuse_masked("prior_rows", prior_rows)
    mask = np.asarray(prior_rows)
    if mask.dtype != bool or mask.shape != (len(y),):
        raise ValueError(
            f"prior_rows must be a boolean mask with one entry for each of the {len(y)} rows; got "
            f"an array of dtype {mask.dtype} and shape {mask.shape}."
        )
    return mask


def _labels(name: str, given: Any, y: Array) -> Groups:
    """Number the rows by their labels, none of which may be missing."""
    labels = list(given) if isinstance(given, list | tuple) else np.asarray(given)
    if isinstance(labels, np.ndarray) and labels.shape[1:] == (1,):
        labels = labels[:, 0]
    shape = (len(labels),) if isinstance(labels, list) else labels.shape
    if shape != (len(y),):
        got = f"shape {shape}" if shape else f"a {type(given).__name__}"
        raise ValueError(
            f"{name} must hold one label for each of the {len(y)} rows; got {got}. Pass the column "
            "itself, or list(zip(first, second)) to cross two."
        )
    try:
        found = Groups.of(labels)
    except TypeError as error:
        raise ValueError(f"{name} must hold one hashable label for each row: {error}.") from error
    distinct = found.labels
    missing = [*map(is_missing, distinct)] if isinstance(distinct, list) else distinct != distinct
    missing = np.array(missing, bool)[found.numbers]
    if np.ma.is_masked(given):
        missing |= np.ma.getmaskarray(given).ravel()
    if missing.any():
        raise ValueError(f"{name} has a missing label in {first_row(missing)}. {_REMEDIES[name]}")
    return found


def _subgroups(by: Any, y: Array) -> Groups:
    view: Any = other_frame(by)
    column = view[:, 0] if view is not None and view.shape[1:] == (1,) else view
    # NumPy would drop the zone, and a subgroup is looked up by the value that the column gives.
    has_zone = getattr(getattr(column, "dtype", None), "time_zone", None)
    found = _labels("by", column.to_list() if has_zone else by, y)
    _check_count(found.count)
    return replace(found, labels=[*map(plain_label, found.labels)])


def _declared(by: Any) -> dict[Any, None]:
    """Return the categories of a pandas categorical, or of a polars Enum."""
    dtype = types[0][1] if (types := column_types(by)) else getattr(by, "dtype", None)
    is_declared = type(dtype).__name__ in ("CategoricalDtype", "Enum")
    return dict.fromkeys(map(plain_label, getattr(dtype, "categories", ()) if is_declared else ()))


def _united(one: dict[Any, None], other: dict[Any, None]) -> dict[Any, None]:
    _check_count(len(labels := one | other))
    return labels


def _check_count(count: int) -> None:
    if count > MAX_SUBGROUPS:
        raise ValueError(
            f"by names {count:,} subgroups or more, and at most {MAX_SUBGROUPS:,} can be "
            "certified. Bin its values. For patients or customers, use groups instead."
        )
