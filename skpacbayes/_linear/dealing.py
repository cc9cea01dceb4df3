"""From an estimator's parameters and the arguments of its fit, to its sides."""

import math
from collections.abc import Iterator

from .._core.sides import Dealer, Side, dealt_sides, side_sizes, split_fold_size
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
    if needs_fold and not side.fold.n_rows:
        raise ValueError("prior_rows marks no row, but standardize and split_prior need a fold.")
    wanted = side.table.n_units - split_fold_size(side.table.n_units, fraction)
    # One of several sides may certify this much less, and a user may hand its fold back.
    agrees = 0 <= wanted - side.certified.n_units < 0.025 * wanted + 2
    if fraction != DEFAULT_PRIOR_FRACTION and not agrees:
        raise ValueError(
            "prior_fraction and prior_rows disagree on the fold's size. Set one of the two."
        )
    return side


def small_fold_size(n_units: int) -> int:
    """Return the number of units that are set aside to give centres and scales."""
    return min(max(20, int(min(n_units / 10, 4 * math.sqrt(n_units)))), n_units // 2)
