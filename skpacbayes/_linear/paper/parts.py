"""The certified rows of the paper's bounds, whole or in halves, and their priors' centres."""

import numpy as np

from ..._core.deal import Dealer
from ..._core.sides import Side
from ..._typing import Array
from ..settings import Settings, Stop
from ..solvers.rows import Rows, Weighting
from ..trusted.coordinates import Coordinates
from .tasks import ClassifierTask, RegressorTask
from .theorems import Part


def parts_of(
    side: Side, n_scores: int | None, settings: Settings, dealer: Dealer
) -> tuple[Part, ...]:
    """Return the rows outside the fold, under a prior with mean zero, or else their two halves.

    ``n_scores`` is None for a regressor.
    """
    if settings.split_prior:
        return _halves(side, n_scores, settings.fit_intercept, dealer)
    centre = np.zeros((n_scores or 1, side.table.n_features + settings.fit_intercept))
    return (Part(side.certified, centre, side.clean),)


def _halves(side: Side, n_scores: int | None, intercept: bool, dealer: Dealer) -> tuple[Part, ...]:
    """Return random halves of the certified units, each centred on a fit to all other rows."""
    n_units, groups = side.certified.n_units, side.table.groups
    if n_units < 2:
        raise ValueError(
            f"split_prior=True cuts the {'groups' if groups else 'rows'} outside prior_rows in "
            "two, so it needs at least 2."
        )
    hands = dealer.deal("halves", n_units, [n_units // 2]).hands()
    if groups is not None:
        hands = hands[np.unique(groups.numbers[side.mask], return_inverse=True)[1]]
    first = side.mask.copy()
    first[side.mask] = hands == 0
    sides = (Side(side.table, mask, copies=side.copies) for mask in (first, side.mask & ~first))
    return tuple(
        Part(half.certified, _centre(half, n_scores, intercept), half.clean, half.mask)
        for half in sides
    )


def _centre(half: Side, n_scores: int | None, intercept: bool) -> Array:
    """Fit a prior's centre. It is given no row of its own half, and no weight or solver setting."""
    rows = Rows(half.fold, Coordinates.identity(half.fold.n_features, intercept))
    task = RegressorTask(rows) if n_scores is None else ClassifierTask(rows, n_scores, Weighting())
    return task.predictive_mean(Stop(max_iter=100, tol=1e-7)).weights
