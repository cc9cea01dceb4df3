"""The mean losses of a regressor that is a point mass."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np

from .._core.assumptions import within_range
from .._core.caps import Cap, absolute_errors, automatic_cap, pilot_side
from .._core.draws import Median, values_of
from .._core.fixed_model import FixedModel
from .._core.guessing import least_risk
from .._core.means import Mean
from .._core.pairs import Shortfall
from .._core.sides import Side
from .._printing import cap_text
from .._rows.columns import evaluated_now, rowwise, summed
from .._rows.table import Table
from .._typing import Array
from .bounded_loss import BoundedLoss, unchecked_losses
from .formulas import WITHIN_ESTIMATE
from .metric import Means, Recipe

_NAMES = {1: "absolute errors", 2: "squared errors"}
_CONSTANTS = np.linspace(0, 1, 21)  # the quantiles that are tried as a guess under a BoundedLoss


class Regression(Means):
    """With ``capped``, errors are to be bounded, and a cap is settled on."""

    def __init__(
        self,
        fixed: FixedModel,
        loss_cap: float | None = None,
        target_range: tuple[float, float] | None = None,
        *,
        capped: bool = True,
    ) -> None:
        super().__init__(fixed, fixed.data.y)
        self.errors = absolute_errors(fixed.responses.predictions, fixed.data.y)
        self.cap = self._choose_cap(loss_cap, target_range) if capped else Cap(math.inf)
        if not capped and (loss_cap or target_range):
            raise ValueError(
                "loss_cap and target_range would be ignored: a BoundedLoss has its own maximum, "
                "and a median needs none."
            )

    @property
    def loss_cap(self) -> float | None:
        return None if self.cap.target_range or self.cap.value == math.inf else self.cap.value

    def error(self, power: int) -> Mean:
        return self.once(power, lambda: self._capped(_NAMES[power], power, self.cap))

    def r2(self) -> Recipe:
        """A cap must flatter no error here, since the variance that it is set beside has none."""
        shortfall = Shortfall("pairs' shortfalls from the largest variance", self.errors)
        # Whether a second ladder is paid for may not depend on the errors.
        if self.cap.reaches_all or self.loss_cap is None:
            return Recipe(WITHIN_ESTIMATE, (self.error(2), shortfall), self.loss_cap)
        cap = self.cap.reaching(self.largest_error)
        squares = self._capped("squared errors under a cap that none exceeds", 2, cap)
        return Recipe(WITHIN_ESTIMATE, (squares, shortfall), cap.value)

    def median(self) -> Mean:
        return Median("absolute errors' median", self.errors, ceiling=math.inf)

    def least_median(self, rows: Table) -> float | None:
        """Return the best constant's: half the shortest stretch with half of the targets."""
        y, weight = self._sample(rows)
        y, weight = np.sort(y), weight[np.argsort(y)]
        ends = np.searchsorted(np.cumsum(weight), np.cumsum(weight) - weight + weight.sum() / 2)
        return float((np.append(y, np.inf)[ends] - y).min(initial=np.inf)) / 2

    def own(self, loss: BoundedLoss) -> Mean:
        predictions = rowwise(lambda each: each.astype(float), self.fixed.responses.predictions)
        losses = evaluated_now(rowwise(loss.values, self.fixed.data.y, predictions))
        return Mean(loss.name, losses, ceiling=loss.maximum)

    @property
    def largest_error(self) -> float:
        return float(summed(np.max, self.errors, combine=max))

    def r2_score(self, rows: Table, _: None = None) -> float | None:
        def total(table: Table, function: Callable[[Array], Array]) -> float:
            weighed = table.with_column(self.weights)
            return float(weighed.reduce(lambda c: (function(c.y) * c.weight * c.X[:, 0]).sum()))

        if not (weight := total(rows, np.ones_like)):
            return None
        centre = total(rows, np.positive) / weight
        scatter = total(rows, lambda y: np.square(y - centre))
        errors = rows.with_target(values_of(rows, self.errors))
        return 1 - total(errors, np.square) / scatter if scatter else None

    def guess(self, power: int, rows: Table) -> float:
        y, weight = self._sample(rows)
        return least_risk(y, weight, self.cap.loss(power)) if len(y) else math.nan

    def best_constant(self, loss: BoundedLoss, rows: Table) -> float | None:
        y, weight = self._sample(rows)
        if not len(y):
            return None
        constants = (*np.quantile(y, _CONSTANTS), np.average(y, weights=weight))
        with np.errstate(all="ignore"):
            totals = [unchecked_losses(loss, y, np.full(len(y), c)) @ weight for c in constants]
            return float(np.fmin.reduce(totals) / weight.sum())

    def _sample(self, rows: Table) -> tuple[Array, Array]:
        """Return the targets that weigh anything, and their weights: on Dask, a sample."""
        sample = rows.with_column(self.weights).shown_sample().take()
        weight = sample.weight * sample.X[:, 0]
        return sample.y[weight > 0], weight[weight > 0]

    def _joined_by(self, fixed: FixedModel) -> Self:
        other, cap = type(self)(fixed, capped=False), self.cap
        if not (cap.is_declared or cap.target_range) and cap.value < math.inf:
            self.cap = cap.reaching(other.largest_error)
        elif cap.target_range:
            # The rival may err by more than the range's width, however rarely, so that is a cap.
            self.cap = Cap(cap.value, is_declared=True)
        other.cap = self.cap
        return other

    def _capped(self, name: str, power: int, cap: Cap) -> Mean:
        def loss(errors: Array, _: Array) -> Array:
            return np.minimum(errors, cap.value) ** power

        return Mean(name, self.errors, loss, cap.value**power, cap.charges, is_fine=power == 2)

    def _choose_cap(self, given: float | None, limits: tuple[float, float] | None) -> Cap:
        fixed, own = self.fixed, self.fixed.cap
        if own and given is None and limits is None and not fixed.is_held_out:
            given, limits = (None, own.target_range) if own.target_range else (own.value, None)
        if limits is not None:
            self.assumptions = self.assumptions | within_range(limits)
            # Predictions within the range so far do not show that new ones will be.
            is_clipped = own is not None and own.target_range == limits
            return own if own and is_clipped else Cap(limits[1] - limits[0], is_declared=True)
        if own and given == own.value and not own.target_range:
            return own
        if given is not None:
            text = f"The cap, {cap_text(given)}, was not read off the certified rows."
            self.assumptions = self.assumptions | {"cap": text}
            return Cap(given, is_declared=True)
        rows = self.table
        side = pilot_side(rows, fixed.dealer) if fixed.is_held_out else Side(rows, fixed.certified)
        self.fixed = replace(fixed, certified=side.mask)
        return automatic_cap(self.errors, fixed.data.y, side)
