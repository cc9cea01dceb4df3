"""Requirements on metrics: reading them, and judging them by the bounds."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeGuard

from .._checks import check_number
from .._core.claims import Claim, Inequality
from .._storage.labels import stored_label
from .figures import Figure
from .metric import Metric
from .names import as_list, is_negated

Requirements: TypeAlias = tuple[tuple[str, float], ...]  # each metric's name, and its level
# Likewise, with the one subgroup that each is about between them. None stands for all the rows.
LocalRequirements: TypeAlias = tuple[tuple[str, Any, float], ...]
Required: TypeAlias = tuple[Requirements, LocalRequirements]
REQUIRED_IN_ADVANCE = {
    "required": "The requirements were listed before looking at the certified rows."
}
_MOST_ROWS = 10**8  # beyond which an estimate of the rows needed helps nobody


def read_requirements(require: Any, check: Callable[[Any], list[Metric]]) -> Requirements:
    """Return each required metric's own name and level. ``check`` finds the metrics of names."""
    if require is None:
        return ()
    if not isinstance(require, Mapping):
        raise ValueError(
            f'require must map each metric to its level, as in {{"recall": 0.9}}; got {require!r}.'
        )
    levels: dict[str, float] = {}
    for key, given in require.items():
        name = check([key])[0].name
        level = check_number(f"The required {name}", given)
        if is_negated(key):
            level = 0.0 - check_number(f"The required {key}", given, high=0, closed="right")
        if levels.setdefault(name, level) != level:
            raise ValueError(f"require gives {name} two levels, under two of its names.")
    return tuple(levels.items())


def listed_metrics(metrics: Any, require: Any) -> list[Any]:
    """Return some metrics and those that ``require`` names, as they were given."""
    keys = require if isinstance(require, Mapping) else ()
    return as_list(metrics) + [key[0] if _is_local(key) else key for key in keys]


def split_requirements(require: Any, check: Callable[[Any], list[Metric]]) -> Required:
    """Return `read_requirements`, and apart from them those under a key (metric, subgroup)."""
    places: dict[Any, dict[Any, Any]] = {}
    if isinstance(require, Mapping):
        for metric, label in filter(_is_local, require):
            place = places.setdefault(None if label is None else stored_label(label), {})
            place[metric] = require[metric, label]
        require = {key: level for key, level in require.items() if not _is_local(key)}
    return read_requirements(require, check), tuple(
        (name, label, level)
        for label, levels in places.items()
        for name, level in read_requirements(levels, check)
    )


def _is_local(key: Any) -> bool:
    return isinstance(key, tuple) and len(key) == 2


def check_level(figure: Figure, claims: Sequence[Claim], level: float) -> None:
    """Refuse a level that the metric cannot take, such as a percentage."""
    worst = figure.worst(claims)
    if figure.is_floor:
        low, high = worst, max(1.0, -worst) if math.isfinite(worst) else 1.0
    else:
        low, high = 0.0, worst
    # A cap may have been read off the rows, so the user could not have known it.
    if figure.cap is None and not low <= level <= high:
        raise ValueError(
            f"{figure.metric} lies in [{low:g}, {high:g}], so it cannot be required to be "
            f"{figure.direction} {level:g}. Write a share as 0.9, and not as 90."
        )


def slack(figure: Figure, value: float | None, level: float) -> float:
    """Return how far a value of a figure's metric lies on the good side of a level."""
    if value is None:
        return -math.inf
    return value - level if figure.is_floor else level - value


def at_least_as_required(figure: Figure, level: float | None) -> Figure:
    """Return the figure with the better of its bound and a level that is known to be met."""
    if level is None or slack(figure, figure.bound, level) >= 0:
        return figure
    return figure._replace(bound=level)


class Verdict(NamedTuple):
    """A requirement is met if every bound that it is about meets it, and fails if any one does."""

    level: float
    figures: list[Figure]
    n_unmet: int
    figure: Figure  # the one that is furthest from being shown, or else the nearest to failing
    other_end: Figure | None  # of that one, if it has any
    is_local: bool  # whether it names a subgroup, or all the rows together

    @classmethod
    def of(
        cls, own: list[Figure], level: float, ends: Mapping[Any, Figure], *, is_local: bool = False
    ) -> "Verdict":
        def distance(figure: Figure) -> tuple[int, float]:
            room, short = slack(figure, figure.estimate, level), -slack(figure, figure.bound, level)
            if short <= 0:
                return 0, short
            if shows_failure(end := ends.get(figure[:3]), level):
                return 4, slack(end, end.bound, level)
            if figure.estimate is None:
                return 2, 0.0
            return (1, short / room) if room > 0 else (3, -room)

        n_unmet = sum(not slack(figure, figure.bound, level) >= 0 for figure in own)
        worst = max(own, key=distance)
        return cls(level, own, n_unmet, worst, ends.get(worst[:3]), is_local)

    @property
    def is_met(self) -> bool:
        return not self.n_unmet

    @property
    def fails(self) -> bool:
        return not self.is_met and shows_failure(self.other_end, self.level)


def shows_failure(other_end: Figure | None, level: float) -> TypeGuard[Figure]:
    """Say whether even a metric's optimistic end misses a level."""
    return other_end is not None and slack(other_end, other_end.bound, level) > 0


def growth_needed(
    figure: Figure, claims: Sequence[Claim], level: float, delta: float
) -> float | None:
    """Estimate by what factor the rows must grow for a bound to meet a level, if any would do.

    It supposes that further rows repeat these, and that the model and its charges stay the same.
    """
    own = [claims[i] for i in figure.claims]
    size = max(1, *(claim.n_samples for claim in own))
    factor, before = 1, slack(figure, figure.bound, level)
    while (factor := 2 * factor) * size <= _MOST_ROWS:
        grown = [claim.each_part(partial(_repeated, factor=factor)) for claim in own]
        try:
            bound = figure.bound_at(grown, [claim.evaluate(delta) for claim in grown], delta)
        except (ValueError, TypeError, LookupError, ArithmeticError, RuntimeError):
            return None  # terms that are tied to the number of rows, or damaged
        after = slack(figure, bound, level)
        if after >= 0:
            # Between two sizes, a bound is nearly linear in one over the root of the size.
            back = after / (after - before) if after > before else 0.0
            return factor / (1 + back * (math.sqrt(2) - 1)) ** 2
        before = after
    return None


def _repeated(part: Inequality, factor: int) -> Inequality:
    terms = dict(part.terms)
    if "n_errors" in terms:
        terms["n_errors"] *= factor
    for name in [name for name in terms if name.endswith("counts")]:
        terms[name] = tuple(factor * count for count in terms[name])
    return replace(part, n_samples=factor * part.n_samples, terms=tuple(terms.items()))
