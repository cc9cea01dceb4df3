"""The columns that label the rows: ``groups``, ``by`` and ``prior_rows``."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..._typing import Array, Column
from ..columns import count_marked, persisted, rowwise, summed
from ..containers import column_types, other_frame
from ..dask.column import DaskColumn
from ..dask.groups import DaskGroups
from ..labels import plain_label
from ..places import row_name
from ..units import Groups
from .missing import is_missing, refuse_masked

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
    if not count_marked(mask):
        raise ValueError("prior_rows marks every row, which leaves none to certify.")
    return mask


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
        row = row_name(int(np.argmax(missing)))
        raise ValueError(f"{name} has a missing label in {row}. {_REMEDIES[name]}")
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
