"""The figures of a certificate or a plot, and how δ is shared so that they hold together.

The other ends, the reliability bands and the threshold curve each have a δ of their own.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from .._core.calibration import EDGES, N_BANDS, band_of
from .._core.cells import THRESHOLD, cell_around
from .._core.claims import EVALUATIONS, Charges, Claim, choice_among
from .._core.fixed_model import FixedModel, Scope
from .._core.means import Mean
from .._nesting.wrappers import Threshold
from .._rows.columns import rowwise
from .._storage.claims import MAX_ROOT_ERRORS, check_effort
from .._storage.labels import stored_label
from .._typing import Array
from .classification import MISSES, WRONG_CALLS, Classification
from .comparisons import estimated_spread
from .formulas import FLOORS, FORMULA_NAMES, ONE_MINUS, at_best, combine
from .metric import Means, Metric, Recipe
from .table import METRICS

METRIC_SHARE, SUBGROUP_SHARE = "metrics", "subgroups"
MAX_BOUNDS = 2_000  # each takes a few milliseconds to verify
_JOINT_TAILS = 800  # the most that joint tests add to a verify: overall, and again in subgroups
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
    is_joint: bool = False  # whether its claims make one test, and do not hold each by itself
    beyond: tuple[float, bool] | None = None  # the arguments of `BoundedLoss.beyond`, if it is one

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

    def bound_at(self, own: Sequence[Claim], bounds: Sequence[float], delta: float) -> float:
        """Return the bound that follows from its own claims, and their bounds at a level."""
        joint = delta if self.is_joint else None
        return combine(self.formula, own, bounds, self.estimate, len(self.between), joint)

    def evaluated(self, claims: Sequence[Claim], bounds: Sequence[float], delta: float) -> "Figure":
        """Return the figure with the bound that follows from those of a certificate's claims."""
        own, values = [claims[i] for i in self.claims], [bounds[i] for i in self.claims]
        return self._replace(bound=self.bound_at(own, values, delta))

    def worst(self, claims: Sequence[Claim]) -> float:
        """Return the bound that holds with no rows at all."""
        own = [claims[i] for i in self.claims]
        return combine(self.formula, own, [each.ceiling for each in own], None, len(self.between))

    def says_nothing(self, claims: Sequence[Claim]) -> bool:
        worst = self.worst(claims)
        return self.bound <= worst if self.is_floor else self.bound >= worst


class Ledger:
    """A certificate's claims, and what each is about."""

    def __init__(self, claims: Sequence[Claim] = (), names: Sequence[str] = ()) -> None:
        self.claims, self.names = list(claims), list(names)
        self._places: dict[tuple[object, ...], int] = {}

    def place(self, mean: Mean, label: Any, scope: Scope, shares: Charges, use: str = "") -> int:
        """Return the position of the claim on a mean in a subgroup, with its share of δ."""
        if (key := (mean, scope, *shares.items())) not in self._places:
            self._places[key] = len(self.claims)
            self.claims.append(mean.bound(scope).charged(shares))
            self.names.append(use + mean.name + ("" if label is None else f", in {label}"))
        return self._places[key]


def check_figures_effort(figures: Sequence[Figure], claims: Sequence[Claim]) -> None:
    """Refuse what would be slow to verify. A joint test evaluates its claims many times."""
    joint = [claims[i] for figure in figures if figure.is_joint for i in figure.claims]
    check_effort([*claims, *joint * EVALUATIONS])


def bound_metrics(
    means: Means, metrics: Sequence[Metric], delta: float
) -> tuple[list[Figure], list[Claim], list[str]]:
    """Return the figures, the claims that they follow from, and what each claim is about."""
    asked = [
        (metric, position, means.recipe(metric, position))
        for metric in metrics
        for position in means.positions(metric)
    ]
    # A metric of independent samples is one test, and takes one share.
    joint = {i: recipe for i, (m, c, recipe) in enumerate(asked) if means.are_independent(m, c)}
    rest = [(m, recipe) for i, (m, _, recipe) in enumerate(asked) if i not in joint]
    # A gap or a ratio can fail through one pair of subgroups only, so it pays for no others.
    # That pair differs from one to the next, so each pays for a mean that they share.
    used = [*dict.fromkeys(mean for m, each in rest if not m.is_across for mean in each.means)]
    used += [mean for m, each in rest if m.is_across for mean in each.means]
    total = math.fsum(mean.share for mean in used) + len(joint)
    used += [mean for each in joint.values() for mean in each.means]
    scopes = list(scopes_of(means))
    if (count := len(scopes) * max(len(used), len(asked))) > MAX_BOUNDS:
        raise ValueError(
            f"That makes {count:,} bounds, and a certificate holds at most {MAX_BOUNDS:,}. {_FEWER}"
        )
    # The route of a bound on all the rows may not depend on the number of subgroups.
    of_whole = [recipe for i, recipe in joint.items() if not asked[i][0].is_across]
    whole_is_quick = _is_quick(means, of_whole)
    parts_are_quick = _is_quick(means, [*joint.values()] * (len(scopes) - 1))
    ledger, figures = Ledger(), []

    def place(mean: Mean, label: Any, scope: Scope, n_shares: int, split: int) -> int:
        nats = math.log(split * total / mean.share)
        shares = {METRIC_SHARE: nats} if nats else {}
        return ledger.place(mean, label, scope, shares | choice_among(SUBGROUP_SHARE, n_shares))

    cases = product(scopes, enumerate(asked))
    for (subgroup, scope, n_shares), (i, (metric, position, recipe)) in cases:
        if not metric.is_across:
            parts = [(subgroup, scope, n_shares)]
            estimate = means.estimate(metric, scope.shown, position)
        elif subgroup is None:
            parts = [(label, each, 1) for label, each, _ in scopes[1:]]
            shown = [each.shown for _, each, _ in parts]
            estimate = estimated_spread(means, metric, position, shown)
        else:
            continue
        is_quick = whole_is_quick if parts[0][0] is None else parts_are_quick
        split = len(recipe.means) if i in joint and not is_quick else 1
        guess = metric.guess(means, scope.shown, position) if scope.shown.n_rows else None
        figure = Figure(
            metric=metric.name,
            label=None if position is None else stored_label(means.labels[position]),
            subgroup=subgroup,
            bound=math.nan,
            estimate=_finite(estimate),
            guess=_finite(guess),
            cap=recipe.cap,
            formula=recipe.formula,
            claims=tuple(place(mean, *part, split) for part in parts for mean in recipe.means),
            comparison=metric.comparison,
            between=tuple(label for label, _, _ in parts if metric.is_across),
            max_weight=means.fixed.data.max_weight,
            is_joint=i in joint and is_quick,
            beyond=metric.own_loss.tolerance if metric.own_loss else None,
        )
        figures.append(figure)
    try:
        check_figures_effort(figures, claims := ledger.claims)
    except ValueError as error:
        raise ValueError(f"That certificate could not be stored: {error}. {_FEWER}") from None
    bounds = [claim.evaluate(delta) for claim in claims]
    return [figure.evaluated(claims, bounds, delta) for figure in figures], claims, ledger.names


def _is_quick(means: Means, recipes: Sequence[Recipe]) -> bool:
    """Say whether joint tests would be quick to verify, whatever the losses."""
    tails = EVALUATIONS * sum(len(recipe.means) for recipe in recipes)
    tails *= 1 if means.fixed.data.weights is None else 8
    return tails <= min(_JOINT_TAILS, MAX_ROOT_ERRORS / 4 / math.sqrt(means.table.n_rows))


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def scopes_of(means: Means) -> Iterator[tuple[Any, Scope, int]]:
    """Yield each subgroup's label and rows, and one over its share of δ.

    The subgroups' bounds hold given every row's subgroup, so their shares may depend on how many
    were seen. The overall bounds do not hold given that, so their share is a fixed half.
    """
    subgroups = means.fixed.data.subgroups
    yield None, Scope(means.fixed, means.table), 1 if subgroups is None else 2
    if subgroups is not None:
        labels = [stored_label(label) for label in subgroups.labels]
        if len(set(labels)) < len(labels):
            raise ValueError("Two of the labels in by print alike. Use numbers or text as labels.")
        for number, label in enumerate(labels):
            members = subgroups.numbers == number
            yield label, Scope(means.fixed, means.table, members), 2 * subgroups.n_seen


def other_ends(
    means: Means, metrics: Sequence[Metric], required: Sequence[Figure], ledger: Ledger
) -> list[Figure]:
    """Return the optimistic end of each figure that has one. They hold together."""
    named = {metric.name: metric for metric in metrics}
    positions = {stored_label(label): position for position, label in enumerate(means.labels)}
    mirrors = ((f, _mirror_image(means, named[f.metric], positions.get(f.label))) for f in required)
    found = [(f, recipe) for f, recipe in mirrors if recipe] if means.is_point_mass else []
    scopes = {label: scope for label, scope, _ in scopes_of(means)}
    # As for the other bounds, the share of the whole may not depend on the number of subgroups.
    counts = [
        sum(len(recipe.means) for f, recipe in found if (f.subgroup is None) == is_whole)
        for is_whole in (False, True)
    ]
    ends = []
    for figure, recipe in found:
        # Any pair of subgroups may be the one that shows a gap, so each is paid for.
        labels = figure.between or (figure.subgroup,)
        shares = choice_among(METRIC_SHARE, counts[figure.subgroup is None])
        shares |= choice_among(SUBGROUP_SHARE, len(labels) * sum(map(bool, counts)))
        claims = tuple(
            ledger.place(mean, label, scopes[label], shares, "for failure: ")
            for label in labels
            for mean in recipe.means
        )
        ends.append(figure._replace(formula=recipe.formula, claims=claims, is_joint=False))
    return ends


def _mirror_image(means: Means, metric: Metric, position: int | None) -> Recipe | None:
    own = means.unweighted(metric, position)
    if at_best(own.formula) not in FORMULA_NAMES:
        return None
    # A gap has both ends of each subgroup already.
    mirrors = own.means if metric.is_across else [mean.mirrored() for mean in own.means]
    return Recipe(at_best(own.formula), [means.weighed(metric, mean) for mean in mirrors])


def reliability(means: Classification, metric: Metric, ledger: Ledger) -> list[Figure]:
    """Return a floor and a ceiling on how often it comes about, in each band. They hold together.

    A figure's ``label`` is the number of its band, and its ``guess`` the mean probability there.
    """
    scope, (chances, outcomes) = Scope(means.fixed, means.table), means.forecasts
    shares, figures = choice_among("ends of the bands", 2 * N_BANDS), []
    for band in range(N_BANDS):
        name = f"outcomes at probabilities of {EDGES[band]:.1f} to {EDGES[band + 1]:.1f}"
        seen, said = (rowwise(partial(_within, band), chances, x) for x in (outcomes, chances))
        rate = Mean(name, seen, charges=means.fixed.calibration, is_rate=True)
        estimate = means.weighed(metric, rate).estimate(scope.shown)
        guess = means.weighed(metric, replace(rate, column=said)).estimate(scope.shown)
        for formula, mean in (ONE_MINUS, rate.mirrored()), ("itself", rate):
            claims = (ledger.place(means.weighed(metric, mean), None, scope, shares),)
            figures.append(
                Figure(metric.name, band, None, math.nan, estimate, guess, None, formula, claims)
            )
    return figures


def _within(band: int, chances: Array, values: Array) -> Array:
    return np.where(band_of(chances) == band, values, np.nan)


class ThresholdCurve(NamedTuple):
    """One entry for each cell. All the floors hold together, with probability 1 − ``delta``."""

    thresholds: Array  # rising: each cell's middle, as a probability of ``pos_label``
    precision: Array
    recall: Array
    precision_estimate: Array  # NaN where no row is predicted to be ``pos_label``
    recall_estimate: Array
    pos_label: Any
    delta: float


def threshold_curve(
    fixed: FixedModel, knots: Array, pos_label: Any, delta: float
) -> ThresholdCurve:
    """Return what `certify_metrics` gives for precision and recall, at each cell's threshold.

    A threshold that the model has already is left aside.
    """
    means = Classification(fixed, pos_label)
    (position,) = means.positions(METRICS["recall"])
    assert position is not None
    scope, limits = Scope(fixed, means.table), fixed.scorer.score_limits(on_probability=True)
    chances = fixed.scorer.probabilities[:, position]
    rates = [means.rate(rate, position) for rate in (WRONG_CALLS, MISSES)]

    def figures(threshold: float) -> Iterator[tuple[float, float]]:
        # A probability that has rounded to 0 or 1 stands for many scores, and spans their cells.
        cell = cell_around(knots, *Threshold(threshold, True, position).log_odds())
        at_threshold: dict[str, Any] = {
            "column": cell.sure_labels(*limits.T),
            "observed": np.where(chances >= threshold, position, 1 - position),
            "charges": {**fixed.calibration, THRESHOLD: cell.charge, METRIC_SHARE: math.log(2)},
        }
        for mean in (replace(rate, **at_threshold) for rate in rates):
            loss = mean.estimate(scope.certified)
            yield 1 - mean.bound(scope).evaluate(delta), math.nan if loss is None else 1 - loss

    ends = np.concatenate([knots[:1] - 1, knots, knots[-1:] + 1])
    thresholds = np.unique(expit((1 if position else -1) * (ends[1:] + ends[:-1]) / 2))
    floors, estimates = np.array([list(figures(each)) for each in thresholds]).T
    (precision, recall), label = floors, means.labels[position]
    return ThresholdCurve(thresholds, precision, recall, estimates[0], estimates[1], label, delta)
