"""Bounds on several metrics and subgroups. δ is shared among them, so that all hold together."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from .._core.claims import Claim, choice_among
from .._core.fixed_model import Scope
from .._core.means import Mean
from .._rows.reading.labelled import Subgroups
from .._storage.claims import check_effort
from .._storage.labels import stored_label
from .._typing import Column
from .comparisons import spread
from .formulas import FLOORS, GAP, RATIO, combine
from .metric import Means, Metric

METRIC_SHARE, SUBGROUP_SHARE = "metrics", "subgroups"
MAX_BOUNDS = 2_000  # each takes a few milliseconds to verify
_ACROSS = (GAP, RATIO)
_FEWER = "Ask for fewer metrics or subgroups, or for one class with pos_label."


class Figure(NamedTuple):
    """One bound. A certificate keeps it as a plain tuple, which any release can unpickle."""

    metric: str
    label: Any  # the class that it is about, or None
    subgroup: Any  # None for all the rows
    bound: float
    estimate: float | None
    guess: float | None  # what guessing would score
    cap: float | None
    formula: str
    claims: tuple[int, ...]  # the formula's arguments, as positions in the certificate's claims
    comparison: str = ""  # "gain", "gap" or "ratio", which then ends the metric's name
    between: tuple[Any, ...] = ()  # the subgroups that a gap or a ratio compares
    max_weight: float | None = None  # if the metric is weighted

    @property
    def base(self) -> str:
        """The metric that is compared, or else the metric itself."""
        return self.metric.removesuffix(f"_{self.comparison}") if self.comparison else self.metric

    @property
    def is_floor(self) -> bool:
        return self.formula in FLOORS

    @property
    def direction(self) -> str:
        return "at least" if self.is_floor else "at most"

    def combined(self, own: Sequence[Claim], bounds: Sequence[float]) -> float:
        """Return the bound that follows from those of its own claims."""
        return combine(self.formula, own, bounds, self.estimate, len(self.between))

    def evaluated(self, claims: Sequence[Claim], bounds: Sequence[float]) -> "Figure":
        """Return the figure with the bound that follows from those of a certificate's claims."""
        own, values = [claims[i] for i in self.claims], [bounds[i] for i in self.claims]
        return self._replace(bound=self.combined(own, values))

    def worst(self, claims: Sequence[Claim]) -> float:
        """Return the bound that holds with no rows at all."""
        own = [claims[i] for i in self.claims]
        return self._replace(estimate=None).combined(own, [each.ceiling for each in own])

    def says_nothing(self, claims: Sequence[Claim]) -> bool:
        return (
            self.bound <= self.worst(claims) if self.is_floor else self.bound >= self.worst(claims)
        )


def bound_metrics(
    means: Means, metrics: Sequence[Metric], delta: float
) -> tuple[list[Figure], list[Claim], list[str]]:
    """Return the figures, the claims that they follow from, and what each claim is about."""
    asked = [
        (metric, position, means.recipe(metric, position))
        for metric in metrics
        for position in means.positions(metric)
    ]
    plain = [recipe for metric, _, recipe in asked if metric.comparison not in _ACROSS]
    across = [recipe for metric, _, recipe in asked if metric.comparison in _ACROSS]
    # A gap or a ratio can fail through one pair of subgroups only, so it pays for no others.
    # That pair differs from one to the next, so each pays for a mean that they share.
    used = [*dict.fromkeys(mean for each in plain for mean in each.means)]
    used += [mean for each in across for mean in each.means]
    total = math.fsum(mean.share for mean in used)
    scopes = [
        (label, Scope(means.fixed, means.table, members), n_shares)
        for label, members, n_shares in _scopes(means.fixed.data.subgroups)
    ]
    if (count := len(scopes) * max(len(used), len(asked))) > MAX_BOUNDS:
        raise ValueError(
            f"That makes {count:,} bounds, and a certificate holds at most {MAX_BOUNDS:,}. {_FEWER}"
        )
    claims: list[Claim] = []
    names: list[str] = []
    places: dict[tuple[Mean, Scope, int], int] = {}

    def place(mean: Mean, label: Any, scope: Scope, n_shares: int) -> int:
        if (mean, scope, n_shares) not in places:
            places[mean, scope, n_shares] = len(claims)
            shares = {METRIC_SHARE: math.log(total / mean.share)} if len(used) > 1 else {}
            claims.append(
                mean.bound(scope).charged(shares | choice_among(SUBGROUP_SHARE, n_shares))
            )
            names.append(mean.name + ("" if label is None else f", in {label}"))
        return places[mean, scope, n_shares]

    figures = []
    between: tuple[Any, ...]
    for (subgroup, scope, n_shares), (metric, position, recipe) in product(scopes, asked):
        if metric.comparison not in _ACROSS:
            parts, between = [(subgroup, scope, n_shares)], ()
            estimate = means.estimate(metric, scope.shown, position)
        elif subgroup is None and metric.base:
            parts = [(label, each, 1) for label, each, _ in scopes[1:]]
            between = tuple(label for label, _, _ in parts)
            values = (means.estimate(metric.base, each.shown, position) for _, each, _ in parts)
            estimate = spread(metric.comparison, [each for each in values if each is not None])
        else:
            continue
        figure = Figure(
            metric=metric.name,
            label=None if position is None else stored_label(means.labels[position]),
            subgroup=subgroup,
            bound=math.nan,
            estimate=_finite(estimate),
            guess=_finite(
                metric.guess(means, scope.shown, position) if scope.shown.n_rows else None
            ),
            cap=recipe.cap,
            formula=recipe.formula,
            claims=tuple(place(mean, *part) for part in parts for mean in recipe.means),
            comparison=metric.comparison,
            between=between,
            max_weight=means.fixed.data.max_weight,
        )
        figures.append(figure)
    try:
        check_effort(claims)
    except ValueError as error:
        raise ValueError(f"That certificate could not be stored: {error}. {_FEWER}") from None
    bounds = [claim.evaluate(delta) for claim in claims]
    return [figure.evaluated(claims, bounds) for figure in figures], claims, names


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _scopes(subgroups: Subgroups | None) -> Iterator[tuple[Any, Column | None, int]]:
    """Yield each subgroup's label and mask, and one over its share of δ.

    The subgroups' bounds hold given every row's subgroup, so their shares may depend on how many
    were seen. The overall bounds do not hold given that, so their share is a fixed half.
    """
    yield None, None, 1 if subgroups is None else 2
    if subgroups is not None:
        labels = [stored_label(label) for label in subgroups.labels]
        if len(set(labels)) < len(labels):
            raise ValueError("Two of the labels in by print alike. Use numbers or text as labels.")
        for number, label in enumerate(labels):
            yield label, subgroups.numbers == number, 2 * subgroups.n_seen
