"""From an estimator's parameters and the arguments of its fit, to its sides."""

from collections.abc import Iterator
from typing import Any

from .._core.deal import Dealer
from .._core.sides import Side, dealt_sides, side_sizes, small_fold_size, split_fold_size
from .._rows.reading.lazy_input import read_certified_rows
from .._rows.table import Table
from .._rows.units import Groups
from .settings import DEFAULT_PRIOR_FRACTION, Settings


def check_enough_groups(groups: Groups | None) -> None:
    if groups is not None and groups.count < 2:
        raise ValueError(
            "groups names 1 group, and a certificate needs at least 2: the groups are what is "
            "sampled, however many rows each has."
        )


def estimator_sides(
    table: Table, prior_rows: Any, settings: Settings, dealer: Dealer, n_given: int
) -> Iterator[Side]:
    """Yield the sides one by one, so that those that lose need not stay in memory."""
    check_enough_groups(table.groups)
    n_units, fraction = table.n_units, settings.prior_fraction
    needs_fold = settings.bound == "tight" and (settings.split_prior or settings.standardize)
    if prior_rows is not None:
        yield _given_side(table, prior_rows, fraction, n_given, needs_fold=needs_fold)
        return
    if fraction != DEFAULT_PRIOR_FRACTION and not (needs_fold and settings.split_prior):
        raise ValueError(
            'prior_fraction would be ignored: it needs split_prior=True and bound="tight".'
        )
    if not needs_fold:
        yield from dealt_sides(table, [n_units], dealer)
        return
    sizes = (
        side_sizes(n_units, fraction, crossed=True)
        if settings.split_prior
        else [n_units - small_fold_size(n_units)]
    )
    yield from dealt_sides(table, sizes, dealer)


def _given_side(
    table: Table, prior_rows: Any, fraction: float, n_sides: int, *, needs_fold: bool
) -> Side:
    mask = read_certified_rows(prior_rows, table.target_column())
    side, n_units = Side(table, mask, n_sides), table.n_units
    if needs_fold and not side.fold.n_rows:
        raise ValueError("prior_rows marks no row, but standardize and split_prior need a fold.")
    sizes = [
        n_units - split_fold_size(n_units, fraction),
        *side_sizes(n_units, fraction, crossed=True),
    ]
    if fraction != DEFAULT_PRIOR_FRACTION and side.certified.n_units not in sizes:
        raise ValueError(
            "prior_fraction and prior_rows disagree on the fold's size. Set one of the two."
        )
    return side
