"""A metric's gain over another model, and its gap or its ratio between subgroups."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from .._core.derived import Contrast, GroupContrast, difference
from .._core.means import Mean
from .._core.pairs import Misranked, MisrankedMore
from .._rows.table import Table
from .._typing import Array, Column
from .formulas import GAIN, GAP, ODDS, RATIO, ROOT, across, gain_in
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


def estimated_spread(
    means: Means, metric: Metric, position: int | None, subgroups: Sequence[Table]
) -> float | None:
    """Return the gap or the ratio on some rows of each subgroup."""
    is_gap, found = metric.comparison == GAP, []
    for base in filter(None, (metric.base, metric.second_base)):
        each = (means.estimate(base, rows, position) for rows in subgroups)
        values = [value for value in each if value is not None]
        if len(values) > 1 and (is_gap or max(values)):
            found.append(max(values) - min(values) if is_gap else min(values) / max(values))
    return (max if is_gap else min)(found, default=None)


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
    by_group = means.fixed.data.groups is not None and not means.pools(base)

    def paired(one: Mean, theirs: Mean) -> list[Mean]:
        if counted := means.pair[0].counted(one):
            return [*_of_ratios(one, theirs, counted, means.target, by_group=by_group)]
        return [_of_losses(one, theirs, means.target)]

    pairs = zip(own.means, other.means, strict=True)
    found = [mean for both in pairs for mean in means.once(both, partial(paired, *both))]
    found += _rivals_ends(other.means[0]) if own.formula == ROOT else []
    of_ratios = means.pair[0].counted(own.means[0]) is not None
    return Recipe(gain_in(own.formula, of_ratios=of_ratios), found, own.cap)


def _of_losses(own: Mean, other: Mean, y: Column) -> Mean:
    """The same rows count for both models, so each has a difference of losses."""
    name = f"{own.name}, less the rival's"
    if isinstance(own, Misranked):
        return replace(MisrankedMore(**vars(own), other=other.column), name=name, ceiling=2.0)
    return difference(name, own, other, y)


def _of_ratios(
    own: Mean, other: Mean, counted: Mean, y: Column, *, by_group: bool
) -> Iterator[Mean]:
    """Each model's predictions say which rows count for it, so the rows that differ are counted."""

    def contrasted(name: str, mean: Mean, contrast: Contrast) -> Mean:
        if not by_group:
            return difference(name, mean, other, y, contrast)
        return GroupContrast(name, mean.column, own=mean, other=other, contrast=contrast)

    yield contrasted(f"{own.name}, less the rival's", own, _more_failures)
    yield contrasted(f"the rival's successes, less those behind {own.name}", own, _fewer_successes)
    yield from _rivals_ends(other)
    # A group counts if any of its rows does, and so is left out only if all of them are.
    for mean, contrast in (counted, _any_row), (counted.mirrored(), _every_row):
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
