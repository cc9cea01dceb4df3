"""Which of a certificate's bounds can be watched, and each one's losses on a batch."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from .._certificate.access import claims_of, lines_of, origin_of
from .._certificate.certificate import Certificate
from .._certificate.figures import claim_text
from .._certificate.metrics import MetricsCertificate
from .._core.claims import Claim
from .._core.means import Mean
from .._core.responses import Decision
from .._metrics.bounded_loss import BoundedLoss
from .._metrics.decisions import DECISIONS, decision_kind
from .._metrics.figures import Figure
from .._metrics.formulas import F1, FORMULAS, GAIN, GAP, ONE_MINUS, RATIO, ROOT
from .._metrics.metric import Means, Metric, Recipe
from .._metrics.names import as_list, find_metric
from .._metrics.table import METRICS, OF_CLASSIFIERS, OF_REGRESSORS
from .._printing import prints_as_ceiling
from .._rows.units import UnitLosses
from .._storage.labels import stored_label
from .._typing import Array
from ..bounds._paper import PAPER_INEQUALITIES
from .batches import Batch, Classes

AnyCertificate: TypeAlias = Certificate | MetricsCertificate
MAX_WATCHED = 1_000  # each costs a pass over every batch, and a place in the stored state

# From a figure back to the mean loss that gives it.
_INVERSES: dict[str, Callable[[float], float]] = {
    "itself": float,
    ROOT: lambda root: root * root,
    ONE_MINUS: lambda score: 1 - score,
    F1: lambda f1: 2 * (1 - f1) / (2 - f1),
}
# Any other inequality may be about something else than a plain mean, or a weighted one.
_OF_PLAIN_MEANS = {"binomial_tail", "dirichlet_tail", "tight", *PAPER_INEQUALITIES}
_OF_WEIGHTED_MEANS = {"weighted_tail"}
_COMPARED = {
    GAIN: "it depends on the rival's predictions, which a batch does not hold",
    **dict.fromkeys((GAP, RATIO), "it compares subgroups, and is no mean over rows"),
}
_OF_RATIOS = "with weights it is a mean of ratios, and no mean over rows"
_UNKNOWN = "it is no plain mean of a loss that the monitor can compute from a batch"
_VACUOUS = "its bound says nothing, so no batch can refute it"


class Losses(NamedTuple):
    """One bound's losses on a batch, with a row for each unit that counts."""

    values: Array  # in columns, as `log_growth` takes them
    weights: Array  # above 0, and at most 1

    @classmethod
    def alike(cls, values: Array) -> "Losses":
        return cls(values, np.ones(len(values)))

    @property
    def mean(self) -> float:
        return float(self.weights / self.weights.sum() @ self.values.mean(axis=1))

    def beside(self, limit: float) -> Array:
        """Return losses whose plain mean exceeds a limit just when the weighted mean does."""
        weights = self.weights[:, None]
        return weights * self.values + (1 - weights) * limit


class Watch(NamedTuple):
    """One bound, as a limit on a mean loss."""

    number: int  # among the certificate's figures
    title: str
    figure: Figure  # with the formula that gives it from the mean loss, and moved by the tolerance
    metric: Metric
    reads: str  # the argument of ``update`` that it needs beside the predictions, or ""
    limit: float
    ceiling: float
    is_weighted: bool  # by the user's weights, or because its rows are pooled over groups
    share: float = 1.0  # of the chance of a false alarm

    @property
    def claim(self) -> str:
        return claim_text(self.figure)

    @property
    def needs(self) -> list[str]:
        """The optional arguments of ``update`` without which a batch says nothing of it."""
        return [*filter(None, [self.reads]), *([] if self.figure.subgroup is None else ["by"])]

    @property
    def is_over_classes(self) -> bool:
        return self.metric.over_classes

    def shown(self, mean_loss: float) -> float:
        return FORMULAS[self.figure.formula](mean_loss)

    def losses(self, batch: Batch, means: Means) -> Losses:
        figure, rows = self.figure, batch.members(self.figure.subgroup)
        if self.reads and (batch.scores if self.reads == "y_score" else batch.decision) is None:
            return Losses.alike(np.empty((0, 1)))
        position = None
        if figure.label is not None and batch.classes is not None:
            position = batch.classes.labels.index(figure.label)
        groups = None if batch.groups is None else batch.groups.numbers[rows]
        y, loss = batch.y_true[rows], self.metric.own_loss
        if loss:
            found = [means.once(loss.name, lambda: Mean(loss.name, loss.values(*batch.as_given)))]
        else:
            found = list(self.metric.recipe(means, position).means)
        each = [UnitLosses(1.0 * m.loss(m.column[rows], y), y, groups) for m in found]
        if self.is_weighted:
            return _weighted(each[0], 1.0 if batch.weights is None else batch.weights[rows])
        each = [own.counted() for own in each]
        if not self.is_over_classes:
            return Losses.alike(each[0].overall()[:, None])
        balanced = _balanced_rows(each) if groups is None else _balanced_groups(each, groups)
        return Losses.alike(balanced)


def _weighted(rows: UnitLosses, weights: Array | float) -> Losses:
    """A row's weight is divided by the size of its group, as it was in the certificate."""
    weights = np.where(np.isnan(rows.losses), 0.0, weights)
    own, totals = (
        UnitLosses(values, rows.y, rows.numbers).overall()
        for values in (weights, weights * np.nan_to_num(rows.losses))
    )
    return Losses((totals[own > 0] / own[own > 0])[:, None], own[own > 0])


def _balanced_rows(classes: list[UnitLosses]) -> Array:
    """Weight each class's rows alike. A batch that lacks a class does not count."""
    sizes = [len(each.losses) for each in classes]
    if not all(sizes):
        return np.empty((0, 1))
    weighted = [each.losses * (sum(sizes) / len(sizes) / len(each.losses)) for each in classes]
    return np.concatenate(weighted)[:, None]


def _balanced_groups(classes: list[UnitLosses], groups: Array) -> Array:
    """Give each class a column, since one group's losses in two classes depend on each other."""
    table = np.zeros((len(np.unique(groups)), len(classes)))
    for column, each in enumerate(classes):
        if len(losses := each.overall()):
            table[: len(losses), column] = losses * (len(table) / len(losses))
    return table


class Plan(NamedTuple):
    """All that a monitor takes from its certificate."""

    watches: tuple[Watch, ...]
    unwatched: tuple[tuple[str, str], ...]  # each bound, and why
    classes: Classes | None  # None for a regressor
    cap: float | None = None  # on a regressor's absolute errors, or a classifier's log losses
    clips_to: tuple[float, float] | None = None
    losses: tuple[BoundedLoss, ...] = ()  # the user's own, as they were given again


def plan_for(
    certificate: AnyCertificate,
    tolerance: float,
    losses: Iterable[BoundedLoss],
    only: Collection[int] | None = None,
) -> Plan:
    """Sort a certificate's bounds. A stored monitor keeps ``only`` those that it began with."""
    stated = list(_stated(certificate))
    watches: list[Watch] = []
    unwatched: list[tuple[str, str]] = []
    classes, cap, clips_to = _classes(certificate, stated), certificate.loss_cap, None
    if classes is not None:
        cap = next((f.cap for _, f, _ in stated if f.cap and not f.comparison), None)
    # The paper's bounds declare a range too, but neither clip nor cap.
    is_bounded = any(claims[0].ceiling < math.inf for _, _, claims in stated)
    if cap is None and certificate.target_range and is_bounded:
        clips_to = certificate.target_range
        cap = clips_to[1] - clips_to[0]
    own, names = tuple(as_list(losses)), {figure.base for _, figure, _ in stated}
    if odd := [each for each in own if not isinstance(each, BoundedLoss) or each.name not in names]:
        raise ValueError(
            f"losses must be BoundedLosses that the certificate bounds; got {odd[0]!r}."
        )
    grouped = origin_of(certificate).grouped
    for number, (title, figure, claims) in enumerate(stated):
        metric = find_metric(figure.metric, {each.name: each for each in own})
        # A loss of the user's may bear one of the table's aliases.
        metric = metric if metric and metric.name == figure.metric else None
        example = _example(classes, metric)
        found = _watch(number, title, figure, claims, metric, example, cap, tolerance, grouped)
        if isinstance(found, str):
            unwatched.append((title, found))
        elif len(watches) == MAX_WATCHED:
            unwatched.append((title, f"a monitor watches at most {MAX_WATCHED:,} bounds"))
        elif only is not None and number not in only:
            unwatched.append((title, "the release that started this monitor could not watch it"))
        else:
            watches.append(found)
    if isinstance(certificate, Certificate) and (both := claims_of(certificate)).gibbs != both.risk:
        unwatched.append(("Gibbs risk", "it is about a random model, and not about predict"))
    is_risk = isinstance(certificate, Certificate)
    is_part = [(w.figure.label if is_risk else w.figure.subgroup) is not None for w in watches]
    # The whole takes as much as all of its classes or subgroups, however many those are.
    shared = (
        watch._replace(share=1 / (len(set(is_part)) * is_part.count(kind)))
        for watch, kind in zip(watches, is_part, strict=True)
    )
    return Plan(tuple(shared), tuple(unwatched), classes, cap, clips_to, own)


_Stated: TypeAlias = tuple[str, Figure, list[Claim]]


def _stated(certificate: AnyCertificate) -> Iterator[_Stated]:
    """Yield each bound's title, with its figure and its claims."""
    for line in lines_of(certificate):
        where = f" in {line.subgroup}" if line.subgroup else ""
        yield line.title + where, line.figure, list(line.claims)


def _watch(
    number: int,
    title: str,
    figure: Figure,
    claims: list[Claim],
    metric: Metric | None,
    example: Batch,
    cap: float | None,
    tolerance: float,
    grouped: bool,
) -> Watch | str:
    """Return a figure's watch, or else why it has none."""
    if figure.comparison:
        return _COMPARED[figure.comparison]
    if figure.formula == "itself" and figure.label is None and metric is None:
        return "the certificate does not hold the function of this loss, so pass it in losses="
    if metric is not None and metric.unwatched:
        return metric.unwatched
    if metric is None or metric.of_one_class != (figure.label is not None):
        return _UNKNOWN
    is_weighted = figure.max_weight is not None or (metric.is_pooled and grouped)
    if is_weighted and metric.over_classes:
        return _OF_RATIOS
    expected = _OF_WEIGHTED_MEANS if is_weighted else _OF_PLAIN_MEANS
    if any(part.name not in expected for claim in claims for part in claim.parts):
        return _UNKNOWN
    if loss := metric.own_loss:
        if loss.maximum != claims[0].ceiling:
            raise ValueError(f"{loss.name!r} was certified with maximum={claims[0].ceiling:g}.")
        formula, means, _ = Recipe("itself", [Mean(loss.name, np.empty(0))])
    else:
        formula, means, _ = metric.recipe(example.means(cap), 0 if metric.of_one_class else None)
    is_plain = all(type(mean) is Mean for mean in means) and formula in _INVERSES
    if not is_plain or (len(means) > 1 and not metric.over_classes):
        return _UNKNOWN
    if not figure.claims:  # a Certificate states the mean loss itself
        formula = figure.formula
    elif figure.formula == "itself" != formula:  # a loss of the user's that bears its name
        return _UNKNOWN
    reads = "" if metric.reads == "predictions" else "y_score"
    reads = example.decision.kind if example.decision else reads
    ceiling = claims[0].ceiling if reads or loss else means[0].ceiling
    moved = figure.bound + (-tolerance if figure.is_floor else tolerance)
    stated, limit = _INVERSES[formula](figure.bound), _INVERSES[formula](moved)
    if _is_vacuous(stated, ceiling):
        return _VACUOUS
    if _is_vacuous(limit, ceiling):
        return "with this tolerance, " + _VACUOUS
    figure = figure._replace(bound=moved, formula=formula)
    return Watch(number, title, figure, metric, reads, limit, ceiling, is_weighted)


def _is_vacuous(limit: float, ceiling: float) -> bool:
    return not 0 < limit < ceiling or prints_as_ceiling(limit, ceiling)


def _classes(certificate: AnyCertificate, stated: list[_Stated]) -> Classes | None:
    """Return what a certificate tells of the classes, or None if it is a regressor's."""
    of_regressors = {metric.name for metric in OF_REGRESSORS}
    if any(figure.base in of_regressors for _, figure, _ in stated):
        return None
    if known := origin_of(certificate).labels:
        return Classes(tuple(map(stored_label, known)), len(known))
    if not any(METRICS.get(figure.base) in OF_CLASSIFIERS for _, figure, _ in stated):
        return None
    # Metrics in format 2 list no classes, but may betray some or their number.
    labels = tuple(dict.fromkeys(f.label for _, f, _ in stated if f.label is not None))
    if len(labels) > 1:
        return Classes(labels, len(labels))
    for _, figure, claims in stated:
        if (metric := METRICS.get(figure.metric)) is None:
            continue
        if metric.over_classes and figure.formula == ONE_MINUS:
            return Classes(labels, len(claims))
        if (
            (metric.is_symmetric and figure.label is None)
            or (metric.reads == "probabilities" and claims[0].ceiling == 1)
            or figure.formula == metric.from_rates
        ):
            return Classes(labels, 2)
    return Classes(labels)


def _example(classes: Classes | None, metric: Metric | None) -> Batch:
    """Return two rows, on which to ask the table what a metric is made of."""
    y, decision = np.arange(2), None
    if metric and metric.reads == DECISIONS:
        kind = decision_kind(metric, numeric=classes is None)
        decision = Decision.fixed(kind, np.ones(2 if kind == "answered" else (2, 2), dtype=bool))
    if classes is None:
        return Batch(y.astype(float), y.astype(float), decision=decision)
    return Batch(y, y, Classes((0, 1), 2), np.full((2, 2), 0.5), decision=decision)
