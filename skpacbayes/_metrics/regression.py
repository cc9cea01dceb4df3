"""The metrics of a regressor that is a point mass."""

import math
from functools import partial

import numpy as np

from .._certificate.figures import cap_text
from .._certificate.guessing import constant_risk, guessing_rows
from .._certificate.result import range_assumption
from .._compose.held_out_claims import automatic_cap, checked_errors, pilot_side
from .._compose.holdout import _clips_to
from .._compose.wrappers import CAP
from .._core.claims import Claim
from .._core.deal import Dealer
from .._core.sides import Side
from .._core.tails import histogram, tail_claim
from .._linear.trusted.losses import ErrorLoss
from .._rows.dask.groups import joined, n_buckets, split
from .._rows.dask.pieces import kept, rowwise, summed
from .._rows.digest import unordered_digest
from .._rows.hashing import mix
from .._rows.raw import as_numbers
from .._rows.table import Table
from .._typing import Array
from .bounded_loss import BoundedLoss
from .names import Metric
from .outputs import stacked
from .plans import Evidence, Mean, Plan
from .scope import RowLosses, Scope, loss_counts, mean_loss
from .shipped import Shipped

ABSOLUTE, SQUARED = Mean("absolute errors"), Mean("squared errors")
SHORTFALL = Mean("pairs' shortfalls from the largest variance")
POWER = {ABSOLUTE: 1, SQUARED: 2}
_OWN_LOSS = "own loss"
_ROUTES = {
    "mean_absolute_error": ("itself", (ABSOLUTE,)),
    "mean_squared_error": ("itself", (SQUARED,)),
    "root_mean_squared_error": ("square root", (SQUARED,)),
    "r2": ("r2", (SQUARED, SHORTFALL)),
}
_PAIRING_SEED = 0x7061697273
_LARGEST_TERM = 50  # times the pairs' mean. A higher ceiling would coarsen their histogram
_CONSTANTS = np.linspace(0, 1, 21)  # the quantiles that are tried as a guess under a BoundedLoss


class PointRegressor(Evidence):
    """The table's columns are the predictions, and each `BoundedLoss`."""

    def __init__(
        self,
        shipped: Shipped,
        metrics: list[Metric],
        loss_cap: float | None,
        target_range: tuple[float, float] | None,
    ) -> None:
        self.shipped, self.certified_rows = shipped, shipped.certified_rows
        self.own_losses = {each.name: each for each in metrics if isinstance(each, BoundedLoss)}
        predictions = rowwise(lambda values: values.astype(float), shipped.predictions())
        self.errors = checked_errors(predictions, shipped.y)
        own = (rowwise(loss.values, shipped.y, predictions) for loss in self.own_losses.values())
        self.table = stacked([predictions, *own], shipped.y, shipped)
        self.cap = math.inf
        self.cap_charges: dict[str, float] = {}
        if len(self.own_losses) < len(metrics):
            self._choose_cap(loss_cap, target_range)
        elif loss_cap is not None or target_range is not None:
            raise ValueError(
                "loss_cap and target_range would be ignored: a BoundedLoss has its own maximum."
            )

    def plans(self, metric: Metric) -> list[Plan]:
        if isinstance(metric, BoundedLoss):
            return [Plan(metric.name, "itself", (Mean(_OWN_LOSS, metric.name),))]
        return [Plan(metric, *_ROUTES[metric], cap=self.loss_cap)]

    def claim(self, mean: Mean, scope: Scope) -> Claim:
        if mean == SHORTFALL:
            return _shortfall_claim(scope.every_row, self.shipped.searches)
        kl, charges = self.shipped.cost()
        if mean in POWER:
            ceiling, charges = self.cap ** POWER[mean], charges | self.cap_charges
        else:
            ceiling = self.own_losses[mean.of].ceiling
        counts = loss_counts(scope.certified, self._losses(mean), ceiling)
        return tail_claim(counts, ceiling, kl, charges)

    def estimate_guess(self, plan: Plan, table: Table) -> tuple[float | None, float | None]:
        mean = plan.means[0]
        value = mean_loss(table, self._losses(mean)) or 0.0
        if mean not in POWER:
            return value, _best_constant(self.own_losses[mean.of], table)
        guess = constant_risk(table, ErrorLoss(POWER[mean], self.cap))
        if plan.metric == "r2":
            centre = table.reduce_targets(lambda y, _: y.sum()) / table.n_rows
            scatter = table.reduce_targets(lambda y, _: np.square(y - centre).sum())
            if not (variance := float(scatter) / table.n_rows):
                return None, None
            # A cap flatters a constant too.
            share = guess / (float(np.var(guessing_rows(table).y)) or variance)
            return 1 - value / variance, round(1 - share, 12) + 0.0
        is_root = plan.metric == "root_mean_squared_error"
        return (math.sqrt(value), math.sqrt(guess)) if is_root else (value, guess)

    def _losses(self, mean: Mean) -> RowLosses:
        if mean in POWER:
            loss = ErrorLoss(POWER[mean], self.cap)
            return lambda chunk: loss.values(chunk.y, chunk.X[:, 0])
        column = 1 + list(self.own_losses).index(mean.of)
        return lambda chunk: chunk.X[:, column]

    def _choose_cap(self, cap: float | None, limits: tuple[float, float] | None) -> None:
        shipped = self.shipped
        own = None if shipped.transform else shipped.certificate
        if own is not None and own.target_range and cap is None and limits is None:
            limits = own.target_range
        if limits is not None:
            self.cap, self.assumptions = limits[1] - limits[0], range_assumption(limits)
            # Predictions within the range so far do not show that new ones will be.
            inner = shipped.estimator if own else shipped.model
            is_clipped = not shipped.transform and _clips_to(inner, limits)
            self.target_range = limits if is_clipped else None
        elif own is not None and own.loss_cap is not None and cap in (None, own.loss_cap):
            self.cap = own.loss_cap
            self.cap_charges = {reason: n for reason, n in own.charges.items() if reason == CAP}
        elif cap is not None:
            self.cap = cap
            self.assumptions = (f"The cap, {cap_text(cap)}, was not read off the certified rows.",)
        else:
            is_held_out = shipped.certificate is None
            side = (
                pilot_side(
                    self.table,
                    Dealer(
                        0,
                        partial(
                            unordered_digest,
                            rowwise(as_numbers, shipped.X),
                            shipped.y,
                            has_classes=False,
                        ),
                    ),
                )
                if is_held_out
                else Side(self.table, self.certified_rows)
            )
            self.cap, self.cap_charges[CAP] = automatic_cap(self.errors, shipped.y, side)
            self.certified_rows = side.mask
        self.loss_cap = None if self.target_range else self.cap


def _shortfall_claim(table: Table, charges: dict[str, float]) -> Claim:
    """Bound the variance from below, as a ceiling less the mean shortfall of pairs of rows from it.

    The exact tail's lower limit does not depend on the ceiling, and falls if a term is cut down
    to it. So the ceiling may be read off the rows.
    """
    y = table.target_column()
    if not table.is_local:
        size = n_buckets(table.n_rows)
        # The rows are scattered into lots by their positions alone, and paired within each.
        parcels = y.map(lambda y, start: split(_lots(start, len(y), size), size, y), y.starts)
        y = parcels.transposed(size).map(lambda arrived: joined(arrived)[0])
    terms = kept(rowwise(_pair_terms, y))
    total, n_pairs = summed(lambda each: (float(each.sum()), len(each)), terms)
    largest = summed(lambda each: float(each.max(initial=0)), terms, combine=max)
    ceiling = min(largest, _LARGEST_TERM * (total / n_pairs)) if n_pairs else 0.0
    if not ceiling > 1e-290:
        return Claim((), 1.0)
    counts = summed(lambda each: histogram(ceiling - np.minimum(each, ceiling), ceiling)[0], terms)
    return tail_claim(counts, ceiling, 0.0, charges)


def _lots(start: int, n_rows: int, n_lots: int) -> Array:
    hashes = mix(np.arange(start, start + n_rows, dtype=np.uint64))
    return (hashes % np.uint64(n_lots)).astype(np.intp)


def _pair_terms(y: Array) -> Array:
    # Neighbours in a sorted file would make poor pairs.
    y, n_pairs = np.random.default_rng(_PAIRING_SEED).permutation(y), len(y) // 2
    return np.square(np.minimum(np.abs(y[:n_pairs] - y[n_pairs : 2 * n_pairs]), 1e140)) / 2


def _best_constant(loss: BoundedLoss, table: Table) -> float:
    y = guessing_rows(table).y
    constants = (*np.quantile(y, _CONSTANTS), y.mean())

    def totals(y: Array, weight: Array) -> Array:
        return np.array([loss._unchecked(y, np.full(len(y), c)) @ weight for c in constants])

    with np.errstate(all="ignore"):
        return float(np.fmin.reduce(table.reduce_targets(totals))) / table.n_units
