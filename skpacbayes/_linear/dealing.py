"""From an estimator's parameters and the arguments of its fit, to its sides."""

import math
from collections.abc import Iterator

from .._core.deal import Dealer
from .._core.sides import Side, dealt_sides, side_sizes, split_fold_size
from .._rows.dataset import Dataset
from .settings import DEFAULT_PRIOR_FRACTION, Settings


def estimator_sides(data: Dataset, settings: Settings, dealer: Dealer) -> Iterator[Side]:
    """Yield the sides one by one, so that those that lose need not stay in memory."""
    n_units, fraction = data.table.n_units, settings.prior_fraction
    needs_fold = settings.bound == "tight" and (settings.split_prior or settings.standardize)
    if data.outside_fold is not None:
        return iter([_given_side(Side(data.table, data.outside_fold), fraction, needs_fold)])
    if needs_fold and settings.split_prior:
        return dealt_sides(data.table, side_sizes(n_units, fraction, crossed=True), dealer)
    if fraction != DEFAULT_PRIOR_FRACTION:
        raise ValueError(
            'prior_fraction would be ignored: it needs split_prior=True and bound="tight".'
        )
    return dealt_sides(
        data.table, [n_units - (small_fold_size(n_units) if needs_fold else 0)], dealer
    )


def _given_side(side: Side, fraction: float, needs_fold: bool) -> Side:
    n_units = side.table.n_units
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


def small_fold_size(n_units: int) -> int:
    """Return the number of units that are set aside to give centres and scales."""
    return min(max(20, int(min(n_units / 10, 4 * math.sqrt(n_units)))), n_units // 2)
