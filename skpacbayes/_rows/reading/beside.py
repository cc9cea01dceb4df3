"""The columns beside X and y: ``groups``, ``by``, ``prior_rows`` and ``sample_weight``."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..._checks import check_number
from ..._typing import Array, Column
from ..columns import persisted, rowwise, summed
from ..containers import column_types, other_frame
from ..dask.column import DaskColumn
from ..dask.groups import DaskGroups
from ..labels import plain_label
from ..places import first_row, row_name
from ..units import Groups
from .missing import as_given, first_missing, is_missing, refuse_masked

MAX_SUBGROUPS = 1000
_REMEDIES = {
    "groups": "Give that row its group, or drop it.",
    "by": 'Give such rows a label, such as "unknown".',
}


@dataclass(frozen=True, eq=False)
class Subgroups:
    labels: tuple[Any, ...]  # with any that are declared, but have no row
    numbers: Column  # each row's position among them
    n_seen: int

    def cut(self, groups: Groups) -> bool:
        """Say whether some group has rows in two subgroups."""
        return groups.n_pairs(self.numbers, len(self.labels)) > groups.count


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


def read_subgroups(by: Column, y: Column) -> Subgroups:
    found = persisted(rowwise(_subgroups, by, y))
    seen = list(summed(lambda each: dict.fromkeys(each.labels), found, combine=_united))
    with suppress(TypeError):
        seen = sorted(seen)
    labels = _united(summed(_declared, by, combine=_united), dict.fromkeys(seen))
    places = {label: place for place, label in enumerate(labels)}
    numbers = rowwise(lambda each: np.array([*map(places.get, each.labels)])[each.numbers], found)
    return Subgroups(tuple(labels), numbers, len(seen))


def read_certified_rows(prior_rows: Column, y: Column) -> Column:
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


def read_weights(max_weight: float, given: Column, y: Column) -> Column:
    """Return each row's weight as a share of ``max_weight``."""
    weights = persisted(rowwise(partial(_shares, max_weight), given, y))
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
    return groups, by, read_weights(max_weight, given["sample_weight"], y) if max_weight else None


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
