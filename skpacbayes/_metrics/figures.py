"""Bounds on several metrics and subgroups. δ is shared among them, so that all hold together."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._core.claims import Claim, choice_among
from .._core.fixed_model import Scope
from .._rows.reading.labelled import Subgroups
from .._rows.table import Table
from .._storage.labels import stored_label
from .._typing import Column
from .formulas import FLOORS, FORMULAS, combine
from .metric import Means, Metric

METRIC_SHARE, SUBGROUP_SHARE = "metrics", "subgroups"
MAX_BOUNDS = 2_000  # each takes a few milliseconds to verify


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

    @property
    def is_floor(self) -> bool:
        return self.formula in FLOORS

    @property
    def direction(self) -> str:
        return "at least" if self.is_floor else "at most"

    def evaluated(self, claims: Sequence[Claim], bounds: Sequence[float]) -> "Figure":
        """Return the figure with the bound that follows from those of a certificate's claims."""
        own, values = [claims[i] for i in self.claims], [bounds[i] for i in self.claims]
        return self._replace(bound=combine(self.formula, own, values, self.estimate))

    def says_nothing(self, claims: Sequence[Claim]) -> bool:
        own = [claims[i] for i in self.claims]
        return self.bound == combine(
            self.formula, own, [each.ceiling for each in own], self.estimate
        )


def bound_metrics(
    means: Means, metrics: Sequence[Metric], delta: float
) -> tuple[list[Figure], list[Claim], list[str]]:
    """Return the figures, the claims that they follow from, and what each claim is about."""
    asked = [(metric, position) for metric in metrics for position in means.positions(metric)]
    recipes = [means.recipe(metric, position) for metric, position in asked]
    used = {mean: i for i, mean in enumerate(dict.fromkeys(m for r in recipes for m in r.means))}
    subgroups = means.fixed.data.subgroups
    n_scopes = 1 + len(subgroups.labels if subgroups else ())
    if (count := n_scopes * max(len(used), len(recipes))) > MAX_BOUNDS:
        raise ValueError(
            f"That makes {count:,} bounds, and a certificate holds at most {MAX_BOUNDS:,}. Ask for "
            "fewer metrics or subgroups, or for one class with pos_label."
        )
    figures: list[Figure] = []
    claims: list[Claim] = []
    names: list[str] = []
    for subgroup, members, n_shares in _scopes(subgroups):
        scope = Scope(means.fixed, means.table, members)
        for (metric, position), recipe in zip(asked, recipes, strict=True):
            estimate, guess = _shown(metric, means, scope.shown, position)
            figure = Figure(
                metric=metric.name,
                label=None if position is None else stored_label(means.labels[position]),
                subgroup=subgroup,
                bound=math.nan,
                estimate=estimate,
                guess=guess,
                cap=recipe.cap,
                formula=recipe.formula,
                claims=tuple(len(claims) + used[mean] for mean in recipe.means),
            )
            figures.append(figure)
        shares = choice_among(METRIC_SHARE, len(used)) | choice_among(SUBGROUP_SHARE, n_shares)
        claims += [mean.claim(scope).charged(shares) for mean in used]
        names += [mean.name + ("" if subgroup is None else f", in {subgroup}") for mean in used]
    bounds = [claim.evaluate(delta) for claim in claims]
    return [figure.evaluated(claims, bounds) for figure in figures], claims, names


def _shown(metric: Metric, means: Means, rows: Table, position: int | None) -> list[float | None]:
    """Return a metric on some rows, and what guessing would score."""
    if not rows.n_rows:
        return [None, None]
    if metric.estimate is None:
        recipe = metric.recipe(means, position)
        found = [value for mean in recipe.means if (value := mean.estimate(rows)) is not None]
        estimate = FORMULAS[recipe.formula](*found) if found else None
    else:
        estimate = metric.estimate(means, rows)
    values = estimate, metric.guess(means, rows, position)
    return [float(each) if each is not None and math.isfinite(each) else None for each in values]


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
