"""What a metric is: some mean losses, a formula of them, and what guessing would score."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._core.fixed_model import FixedModel
from .._core.means import Mean
from .._rows.table import Table
from .._rows.tables import target_table
from .._typing import Column
from .bounded_loss import BoundedLoss


class Recipe(NamedTuple):
    """How a bound follows from means. No certified row may sway which means those are."""

    formula: str
    means: Sequence[Mean]
    cap: float | None = None


@dataclass(frozen=True, eq=False)
class Metric:
    """Each function takes a model's `Means` first, and the position of any class last."""

    name: str
    recipe: Callable[[Any, Any], Recipe]
    guess: Callable[[Any, Table, Any], float | None]
    # On some rows, where that is not the formula of the means on those rows.
    estimate: Callable[[Any, Table], float | None] | None = None
    own_loss: BoundedLoss | None = None  # if it is the user's own
    words: str = ""  # for a report, if not the name with spaces
    aliases: tuple[str, ...] = ()
    of_one_class: bool = False
    of_labels: bool = False  # whether it is a share of rows that follows from predicted labels
    guess_is_shuffled: bool = False  # or else guessing is the best constant
    for_groups: bool = True  # whether it has a meaning where each group counts equally


class Means:
    """The mean losses of one fixed model. Each is made once, so that metrics share it."""

    labels: tuple[Any, ...] = ()

    def __init__(self, fixed: FixedModel, target: Column) -> None:
        self.fixed, self.table = fixed, target_table(target, fixed.data.groups)
        self.assumptions = fixed.assumptions
        self._made: dict[Hashable, Any] = {}

    def positions(self, metric: Metric) -> Sequence[int | None]:
        """Return the classes that a metric is bounded for, or None for the model as a whole."""
        return [None]

    def recipe(self, metric: Metric, position: int | None) -> Recipe:
        return metric.recipe(self, position)

    def once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]
