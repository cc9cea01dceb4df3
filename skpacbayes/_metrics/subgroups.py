"""The subgroups that ``by`` names."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._certificate.labels import plain_labels, read_label, write_label
from .._rows.containers import library
from .._rows.dask.groups import DaskGroups
from .._rows.dask.input import aligned, is_dask
from .._rows.dask.pieces import Pieces, kept, rowwise, summed
from .._rows.dask.tasks import row_name
from .._rows.reading.missing import is_missing
from .._rows.units import Groups
from .._typing import Array

MAX_SUBGROUPS = 1000


@dataclass(frozen=True, eq=False)
class Subgroups:
    labels: tuple[Any, ...]  # with any that are declared, but have no row
    numbers: Any  # each row's position among them
    n_seen: int

    def cut(self, groups: Groups | None) -> bool:
        """Say whether some group has rows in two subgroups."""
        if groups is None:
            return False
        size = len(self.labels)

        def n_pairs(subgroups: Array, groups: Array) -> int:
            return len(np.unique(groups * size + subgroups))

        if not isinstance(groups, DaskGroups):
            return n_pairs(self.numbers, groups.numbers) > groups.count
        columns = self.numbers.map(lambda *both: both, groups.numbers)
        return bool(groups.meet(columns, n_pairs).reduce() > groups.count)


def stored_label(label: Any) -> Any:
    """Return a label as it comes back from JSON: itself, or its text."""
    return read_label(write_label(_plain(label)))


def _plain(label: Any) -> Any:
    # A tuple is kept as its text, in which NumPy's scalars would spell out their types.
    if type(label) is tuple:
        return tuple(map(_plain, label))
    return plain_labels([label])[0] if isinstance(label, np.generic) else label


def check_subgroups(by: Any, y: Any) -> Subgroups | None:
    if by is None:
        return None
    if library(by) in ("pandas", "polars") and getattr(by, "shape", ())[1:] == (1,):
        by = by[by.columns[0]]
    chunks = aligned(by, y, "by") if isinstance(y, Pieces) else by
    found = kept(rowwise(_labelled, chunks, y))
    seen = list(summed(lambda each: dict.fromkeys(each.labels), found, combine=_united))
    # Dask knows a column's categories only chunk by chunk.
    source = chunks if is_dask(by) else by
    declared = list(summed(lambda each: dict.fromkeys(_declared(each)), source, combine=_united))
    _check_count(len(declared))
    if len({stored_label(label) for label in seen}) < len(seen):
        raise ValueError("Two of the labels in by print alike. Use numbers or text as labels.")
    ordered = seen
    with suppress(TypeError):
        ordered = sorted(seen)
    labels = dict.fromkeys(stored_label(label) for label in [*declared, *ordered])
    positions = {label: position for position, label in enumerate(labels)}
    places = {label: positions[stored_label(label)] for label in seen}
    numbers = rowwise(lambda each: np.array([*map(places.get, each.labels)])[each.numbers], found)
    return Subgroups(tuple(labels), numbers, len(seen))


def _labelled(by: Any, y: Array) -> Groups:
    values = _values(by, len(y))
    try:
        found = Groups.of(values)
    except TypeError as error:
        raise ValueError(f"by must hold one hashable label for each row: {error}.") from error
    seen = found.labels if isinstance(found.labels, list) else plain_labels(found.labels)
    crossed = (label if isinstance(label, tuple) else (label,) for label in seen)
    missing = np.array([any(map(is_missing, parts)) for parts in crossed], bool)[found.numbers]
    if np.ma.is_masked(by) or missing.any():
        row = int(np.argmax(np.ma.getmaskarray(by) if np.ma.is_masked(by) else missing))
        raise ValueError(
            f'by has a missing label in {row_name(row)}. Give such rows a label, such as "unknown".'
        )
    _check_count(len(seen))
    return replace(found, labels=seen)


def _united(one: dict[Any, None], other: dict[Any, None]) -> dict[Any, None]:
    _check_count(len(labels := one | other))
    return labels


def _check_count(count: int) -> None:
    if count > MAX_SUBGROUPS:
        raise ValueError(
            f"by names {count:,} subgroups or more, and at most {MAX_SUBGROUPS:,} can be "
            "certified. Bin its values. For patients or customers, use groups instead."
        )


def _values(by: Any, n_rows: int) -> list[Any] | Array:
    values = list(by) if isinstance(by, list | tuple) else np.asarray(by)
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    shape = (len(values),) if isinstance(values, list) else values.shape
    if shape != (n_rows,):
        got = f"shape {shape}" if shape else f"a {type(by).__name__}"
        raise ValueError(
            f"by must hold one label for each of the {n_rows} rows; got {got}. Pass the column "
            "itself, or list(zip(first, second)) to cross two."
        )
    return values


def _declared(by: Any) -> list[Any]:
    """Return the categories of a pandas categorical, or of a polars Enum."""
    dtype = getattr(by, "dtype", None)
    is_declared = type(dtype).__name__ in ("CategoricalDtype", "Enum")
    return list(getattr(dtype, "categories", ())) if is_declared else []
