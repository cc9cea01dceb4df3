"""A metric's gain over another model, and its gap or its ratio between subgroups."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from .._core.differences import Contrast, GroupContrast, difference
from .._core.means import Mean
from .._core.pairs import Misranked, MisrankedMore
from .._rows.table import Table
from .._typing import Array
from .formulas import (
    F1,
    GAIN,
    GAIN_IN_F1,
    GAIN_IN_RATES,
    GAIN_IN_ROOT,
    GAP,
    ODDS,
    RATIO,
    ROOT,
    across,
)
from .metric import Means, Metric, Recipe

COMPARISONS = (GAIN, GAP, RATIO)
_MINOR_SHARE = 0.05  # for a mean that only scales a difference, and so need not be known well


def compared(base: Metric, comparison: str) -> Metric:
    """Return the metric ``<base>_gain``, ``<base>_gap`` or ``<base>_ratio``."""
    is_gain = comparison == GAIN
    return replace(
        base,
        name=f"{base.name}_{comparison}",
        recipe=partial(_gain, base) if is_gain else partial(_both_ends, base, comparison),
        estimate=partial(_estimated_gain, base) if is_gain else None,
        guess=lambda *_: None,
        aliases=(),
        of_labels=False,
        base=base,
        comparison=comparison,
    )


def equalized_odds(recall: Metric, false_alarms: Metric, comparison: str) -> Metric:
    """Return the worse of the gaps in two rates, or of their ratios."""

    def recipe(means: Means, position: int | None) -> Recipe:
        each = (_both_ends(x, comparison, means, position).means for x in (recall, false_alarms))
        return Recipe(across(comparison, ODDS), [*chain(*zip(*each, strict=True))])

    name = f"equalized_odds_{comparison}"
    return replace(compared(recall, comparison), name=name, recipe=recipe, second_base=false_alarms)


def spread(comparison: str, values: list[float]) -> float | None:
    """Return the gap or the ratio of the subgroups' values."""
    if len(values) < 2:
        return None
    if comparison == GAP:
        return max(values) - min(values)
    return min(values) / max(values) if max(values) else None


def _both_ends(base: Metric, comparison: str, means: Means, position: int | None) -> Recipe:
    own = means.unweighted(base, position)
    mirrors = [means.once((mean, "mirrored"), mean.mirrored) for mean in own.means]
    return Recipe(across(comparison, own.formula), [*own.means, *mirrors], own.cap)


def _estimated_gain(base: Metric, means: Means, rows: Table, position: int | None) -> float | None:
    own, other = (each.estimate(base, rows, position) for each in means.pair)
    if own is None or other is None:
        return None
    return own - other if means.unweighted(base, position).is_floor else other - own


def _gain(base: Metric, means: Means, position: int | None) -> Recipe:
    own, other = (each.unweighted(base, position) for each in means.pair)
    means.assumptions = means.assumptions | means.pair[0].assumptions
    is_ratio = means.pair[0].counted(own.means[0]) is not None
    if is_ratio:
        formula = GAIN_IN_F1 if own.formula == F1 else GAIN_IN_RATES
        by_group = means.fixed.data.groups is not None and not means.pools(base)
        make = partial(_of_ratios, by_group=by_group)
    else:
        formula, make = GAIN, partial(_of_losses)

    def paired(one: Mean, theirs: Mean) -> list[Mean]:
        found: list[Mean] = means.once((one, theirs), lambda: [*make(means.pair[0], one, theirs)])
        return found

    found = [mean for both in zip(own.means, other.means, strict=True) for mean in paired(*both)]
    if own.formula == ROOT:
        formula, found = GAIN_IN_ROOT, [*found, *_rivals_ends(other.means[0])]
    return Recipe(formula, found, own.cap)


def _of_losses(means: Means, own: Mean, other: Mean) -> Iterator[Mean]:
    """The same rows count for both models, so each has a difference of losses."""
    name = f"{own.name}, less the rival's"
    if isinstance(own, Misranked):
        yield MisrankedMore(
            name,
            own.column,
            ceiling=2.0,
            charges=own.charges,
            other=other.column,
            position=own.position,
        )
    else:
        yield difference(name, own, other, means.target)


def _of_ratios(means: Means, own: Mean, other: Mean, *, by_group: bool) -> Iterator[Mean]:
    """Each model's predictions say which rows count for it, so the rows that differ are counted."""

    def contrasted(name: str, mean: Mean, contrast: Contrast) -> Mean:
        if not by_group:
            return difference(name, mean, other, means.target, contrast)
        return GroupContrast(
            name, mean.column, ceiling=2.0, own=mean, other=other, contrast=contrast
        )

    yield contrasted(f"{own.name}, less the rival's", own, _more_failures)
    yield contrasted(f"the rival's successes, less those behind {own.name}", own, _fewer_successes)
    yield from _rivals_ends(other)
    counted = means.counted(own)
    assert counted is not None
    ends: Any = (counted, _any_row), (counted.mirrored(), _every_row)
    for mean, contrast in ends:
        yield _minor(contrasted(mean.name, mean, contrast) if by_group else mean)


def _rivals_ends(other: Mean) -> list[Mean]:
    return [_minor(each, "the rival's ") for each in (other, other.mirrored())]


def _minor(mean: Mean, whose: str = "") -> Mean:
    return replace(mean, name=whose + mean.name, share=_MINOR_SHARE)


def _more_failures(own: Array, other: Array) -> Array:
    return np.subtract(np.nan_to_num(own), np.nan_to_num(other))


def _fewer_successes(own: Array, other: Array) -> Array:
    return _more_failures(1 - other, 1 - own)


def _any_row(rates: Array, _: Array) -> Array:
    return 1.0 * (rates > 0)


def _every_row(rates: Array, _: Array) -> Array:
    return 1.0 * (rates == 1)
