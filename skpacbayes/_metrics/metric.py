"""What a metric is: some mean losses, a formula of them, a guess, and what its bound assumes."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, Self, TypeAlias, TypeVar, cast

import numpy as np

from .._core.assumptions import Assumptions, picked_by_hand
from .._core.derived import with_weights
from .._core.fixed_model import FixedModel
from .._core.means import Mean
from .._core.responses import Predictions
from .._rows.columns import rowwise
from .._rows.dataset import target_table
from .._rows.table import Table
from .._typing import Column
from .bounded_loss import BoundedLoss
from .formulas import DRAWN, FLOORS, FORMULAS, GAP, ONE_MINUS, RATIO

End: TypeAlias = Literal["low", "high", "middle"]
T = TypeVar("T")


class Recipe(NamedTuple):
    """How a bound follows from means. No certified row may sway which means those are."""

    formula: str
    means: Sequence[Mean]
    cap: float | None = None

    @property
    def is_floor(self) -> bool:
        return self.formula in FLOORS


class Trend(NamedTuple):
    """How a metric of labels moves with a threshold. The defaults are safe for any."""

    best_at: End = "middle"
    counterpart: str = ""  # the metric that pays for it, and so is worth maximising
    # Whether neither the units that count nor the direction of any unit's loss ever changes.
    is_monotone: bool = False
    of_positives: bool | None = None  # if it is the error rate of one class: whether that one
    # From a level, to the probability at which a calibrated model's rows begin to count against it.
    turning: Callable[[float], float] = lambda _: 0.5


@dataclass(frozen=True, eq=False)
class Metric:
    """Each function takes a model's `Means` first, and the position of any class last."""

    name: str
    recipe: Callable[[Any, Any], Recipe]
    guess: Callable[[Any, Table, Any], float | None] = lambda *_: None
    # On some rows, where that is not the formula of the means on those rows.
    estimate: Callable[[Any, Table, Any], float | None] | None = None
    own_loss: BoundedLoss | None = None  # if it is the user's own
    words: str = ""  # for a report, if not the name with spaces
    counts: str = ""  # the rows that a report gives as being behind its bound, if not the obvious
    unit: str = ""  # metrics with the same one may share an axis, as all shares of rows do
    aliases: tuple[str, ...] = ()
    of_one_class: bool = False
    of_labels: bool = False  # whether it is a share of rows that follows from predicted labels
    guess_is_shuffled: bool = False  # or else guessing is the best constant
    reads: str = "predictions"  # or "probabilities", or "scores" if any ranking will do
    is_symmetric: bool = False  # whether it is the same for either of two classes
    over_classes: bool = False  # whether it averages rates, each row counting in exactly one
    trend: Trend = field(default_factory=Trend)
    from_rates: str = ""  # its formula of two classes' error rates and their shares, if it has one
    unwatched: str = ""  # why it is no mean over rows, which a monitor could watch
    of_pairs: bool = False  # if so, under groups or weights its bound rests on a draw of the rows
    is_pooled: bool = False  # whether its rows are pooled over any groups, each group weighing 1
    one_sided: str = ""  # why it has no gain, gap or ratio, if it has none
    is_uncapped: bool = False  # whether it is about a regressor's errors, and yet needs no cap
    base: "Metric | None" = None  # the metric that it compares, if it is a gain, a gap or a ratio
    second_base: "Metric | None" = None  # if it is the worse of two gaps, or of two ratios
    comparison: str = ""

    @property
    def is_across(self) -> bool:
        return self.comparison in (GAP, RATIO)


class Means:
    """The mean losses of one fixed model. Each is made once, so that metrics share it."""

    labels: tuple[Any, ...] = ()
    unknown: Sequence[Any] = ()  # the labels in y that are none of those
    rival: Predictions | None = None  # what gains are measured against
    is_point_mass = True

    def __init__(self, fixed: FixedModel, target: Column) -> None:
        self.fixed, self.table = fixed, target_table(target, fixed.data.groups)
        self.target, self.assumptions = target, fixed.assumptions
        self._made: dict[Hashable, Any] = {}

    def about(self, fixed: FixedModel) -> Self:
        """Return the means of a model with the same rows and predictions."""
        other = copy(self)
        other.fixed, other._made = fixed, {}
        return other

    def positions(self, metric: Metric) -> Sequence[int | None]:
        """Return the classes that a metric is bounded for, or None for the model as a whole."""
        return [None]

    def recipe(self, metric: Metric, position: int | None) -> Recipe:
        """Return the recipe of a metric's bound, which need not be that of its estimate."""
        return self.weighted(metric, position)

    def unweighted(self, metric: Metric, position: int | None) -> Recipe:
        return self.once((metric.name, position), lambda: metric.recipe(self, position))

    def weighted(self, metric: Metric, position: int | None) -> Recipe:
        recipe = self.unweighted(metric, position)
        each = [self.weighed(metric, mean) for mean in recipe.means]
        # A draw of the rows, or of the pairs, may well do better than they all do.
        is_drawn = metric.of_pairs and recipe.formula == ONE_MINUS
        return recipe._replace(means=each, formula=DRAWN if is_drawn else recipe.formula)

    def weighed(self, metric: Metric, mean: Mean) -> Mean:
        """Return one of a metric's means, with any weights."""
        if self.pools(metric):
            mean = self.once((mean, "weighted"), partial(with_weights, mean, self.weights))
        return mean

    def are_independent(self, metric: Metric, position: int | None) -> bool:
        """Say whether a bound rests on samples that share no unit, and that no choice has swayed.

        Those are the classes of an average, or the two subgroups that make a gap.
        """
        if not self.is_point_mass or self.fixed.data.groups is not None or metric.of_pairs:
            return False
        own = self.unweighted(metric.base or metric, position).means
        is_apart = len(own) == 1 if metric.is_across else metric.over_classes and not metric.base
        # An unsure label must not change which rows count.
        is_sure = type(self.fixed.scorer).sure_labels is Predictions.sure_labels
        return is_apart and ((is_sure and not self.fixed.cell) or not any(map(self.counted, own)))

    def pools(self, metric: Metric) -> bool:
        """Say whether a metric's means are ratios of weighted sums."""
        data = self.fixed.data
        return data.weights is not None or (metric.is_pooled and data.groups is not None)

    @cached_property
    def weights(self) -> Column:
        given = self.fixed.data.weights
        return rowwise(lambda y: np.ones(len(y)), self.target) if given is None else given

    def estimate(self, metric: Metric, rows: Table, position: int | None) -> float | None:
        """Return a metric on some rows, or None where they leave it undefined."""
        if not rows.n_rows:
            return None
        if metric.estimate is not None:
            return metric.estimate(self, rows, position)
        recipe = self.weighted(metric, position)
        found = [value for mean in recipe.means if (value := mean.estimate(rows)) is not None]
        return FORMULAS[recipe.formula](*found) if found else None

    def counted(self, mean: Mean) -> Mean | None:
        """Return the share of the rows that count in a mean, if the predictions sway it."""
        return None

    @cached_property
    def pair(self) -> tuple[Self, Self]:
        """The model's means and the rival's, under the same caps."""
        assert self.rival is not None
        own, data, rows = self.about(self.fixed), self.fixed.data, self.fixed.certified
        return own, own._joined_by(FixedModel(data=data, certified=rows, responses=self.rival))

    def _joined_by(self, fixed: FixedModel) -> Self:
        """Return a rival's means, and raise any automatic cap to reach its losses too."""
        raise NotImplementedError

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._made:
            self._made[key] = make()
        return cast(T, self._made[key])


def metric_assumptions(fixed: FixedModel, metrics: list[Metric], n_candidates: int) -> Assumptions:
    model = "The model" if fixed.cell is None else "Apart from its threshold, the model"
    found = picked_by_hand(n_candidates, model) | {
        "listed": "The metrics and their settings were listed before looking at the certified rows."
    }
    for loss in filter(None, (metric.own_loss for metric in metrics)):
        found[f"loss {loss.name}"] = (
            f"The loss {loss.name!r} lies in [0, {loss.maximum:.12g}] on every possible row, and "
            "treats each by itself."
        )
    if fixed.data.max_weight is not None:
        found["weights"] = (
            "Each row's weight is a property of that row, and no possible row weighs more than "
            f"{fixed.data.max_weight:.12g}, a limit that was not read off the data."
        )
    if (subgroups := fixed.data.subgroups) is not None:
        found["subgroups"] = (
            "Each row's subgroup is a property of that row, by a rule that was fixed before "
            "looking at the certified rows."
        )
        if (groups := fixed.data.groups) is not None:
            # The groups that were seen do not vouch for new ones.
            either = "No group can have rows in two subgroups, or else every"
            every = "Every" if subgroups.cut(groups) else either
            found["every subgroup"] = f"{every} subgroup that can occur is among the given rows."
    return found
