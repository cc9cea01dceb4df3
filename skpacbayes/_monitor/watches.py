"""Which of a certificate's bounds can be watched, and each one's losses on a batch."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from .._certificate.access import claims_of, lines_of, origin_of
from .._certificate.certificate import Certificate
from .._certificate.figures import Line
from .._certificate.metrics import MetricsCertificate
from .._core.means import Mean
from .._core.responses import Decision
from .._metrics.bounded_loss import BoundedLoss
from .._metrics.decisions import DECISIONS, decision_kind
from .._metrics.figures import Figure
from .._metrics.formulas import F1, FORMULAS, GAIN, GAP, ONE_MINUS, RATIO, ROOT
from .._metrics.metric import Means, Metric
from .._metrics.names import as_list, find_metric
from .._metrics.table import OF_CLASSIFIERS, OF_REGRESSORS
from .._printing import prints_as_ceiling
from .._rows.table import UnitLosses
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
_NOT_GIVEN = "the certificate does not hold the function of this loss, so pass it in losses="
_NOT_BEGUN = "the release that started this monitor could not watch it"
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
    def needs(self) -> list[str]:
        """The optional arguments of ``update`` without which a batch says nothing of it."""
        return [*filter(None, [self.reads]), *([] if self.figure.subgroup is None else ["by"])]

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
        if not self.metric.over_classes:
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

    classes: Classes | None  # None for a regressor
    cap: float | None  # on a regressor's absolute errors, or a classifier's log losses
    clips_to: tuple[float, float] | None
    losses: tuple[BoundedLoss, ...]  # the user's own, as they were given again
    grouped: bool
    watches: tuple[Watch, ...] = ()
    unwatched: tuple[tuple[str, str], ...] = ()  # each bound, and why


def plan_for(
    certificate: AnyCertificate,
    tolerance: float,
    losses: Iterable[BoundedLoss],
    only: Collection[int] | None = None,
) -> Plan:
    """Sort a certificate's bounds. A stored monitor keeps ``only`` those that it began with."""
    lines, own, origin = lines_of(certificate), tuple(as_list(losses)), origin_of(certificate)
    names = {line.figure.base for line in lines}
    if odd := [each for each in own if not isinstance(each, BoundedLoss) or each.name not in names]:
        raise ValueError(f"losses must be BoundedLosses that it bounds; got {odd[0]!r}.")
    classes, cap, clips_to = _classes(origin.labels, lines), certificate.loss_cap, None
    if classes is not None:
        cap = next((e.figure.cap for e in lines if e.figure.cap and not e.figure.comparison), None)
    # The paper's bounds declare a range too, but neither clip nor cap.
    is_bounded = any(line.claims[0].ceiling < math.inf for line in lines)
    if cap is None and certificate.target_range and is_bounded:
        clips_to = certificate.target_range
        cap = clips_to[1] - clips_to[0]
    plan = Plan(classes, cap, clips_to, own, origin.grouped)
    watches: list[Watch] = []
    unwatched: list[tuple[str, str]] = []
    for number, line in enumerate(lines):
        if isinstance(found := _watch(plan, number, line, tolerance), str):
            unwatched.append((_title(line), found))
        elif len(watches) == MAX_WATCHED:
            unwatched.append((found.title, f"a monitor watches at most {MAX_WATCHED:,} bounds"))
        elif only is not None and number not in only:
            unwatched.append((found.title, _NOT_BEGUN))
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
    return plan._replace(watches=tuple(shared), unwatched=tuple(unwatched))


def _title(line: Line) -> str:
    return f"{line.title} in {line.subgroup}" if line.subgroup else line.title


def _watch(plan: Plan, number: int, line: Line, tolerance: float) -> Watch | str:
    """Return a bound's watch, or else why it has none."""
    figure, claims, losses = line.figure, line.claims, {each.name: each for each in plan.losses}
    if figure.comparison:
        return _COMPARED[figure.comparison]
    if (given := figure.beyond) is not None:  # the certificate holds all that this loss takes
        loss = BoundedLoss.beyond(given[0], relative=given[1])
        losses[figure.metric] = replace(loss, name=figure.metric)
    # A loss of the user's may bear one of the table's aliases.
    if (metric := find_metric(figure.metric, losses)) is None or metric.name != figure.metric:
        return _NOT_GIVEN if figure.formula == "itself" and figure.label is None else _UNKNOWN
    if metric.unwatched or metric.of_one_class != (figure.label is not None):
        return metric.unwatched or _UNKNOWN
    is_weighted = figure.max_weight is not None or (metric.is_pooled and plan.grouped)
    if is_weighted and metric.over_classes:
        return _OF_RATIOS
    expected = _OF_WEIGHTED_MEANS if is_weighted else _OF_PLAIN_MEANS
    if any(part.name not in expected for claim in claims for part in claim.parts):
        return _UNKNOWN
    formula, ceiling, reads = figure.formula, claims[0].ceiling, ""
    if metric.own_loss and metric.own_loss.maximum != ceiling:
        raise ValueError(f"{metric.name!r} was certified with maximum={ceiling:g}.")
    if not metric.own_loss:
        # The bound may have been proved by another route than the metric's own mean.
        example = _example(plan.classes, metric)
        own, means, _ = metric.recipe(example.means(plan.cap), 0 if metric.of_one_class else None)
        is_plain = all(type(mean) is Mean for mean in means) and own in _INVERSES
        is_namesake = figure.claims and formula == "itself" != own  # a loss of the user's
        if not is_plain or is_namesake or (len(means) > 1 and not metric.over_classes):
            return _UNKNOWN
        formula = own if figure.claims else formula  # a Certificate states the mean loss itself
        if metric.reads == "predictions":
            ceiling = means[0].ceiling
        else:
            reads = example.decision.kind if example.decision else "y_score"
    moved = figure.bound + (-tolerance if figure.is_floor else tolerance)
    stated, limit = _INVERSES[formula](figure.bound), _INVERSES[formula](moved)
    if _is_vacuous(stated, ceiling):
        return _VACUOUS
    if _is_vacuous(limit, ceiling):
        return "with this tolerance, " + _VACUOUS
    figure = figure._replace(bound=moved, formula=formula)
    return Watch(number, _title(line), figure, metric, reads, limit, ceiling, is_weighted)


def _is_vacuous(limit: float, ceiling: float) -> bool:
    return not 0 < limit < ceiling or prints_as_ceiling(limit, ceiling)


def _classes(known: Collection[object] | None, lines: list[Line]) -> Classes | None:
    """Return what a certificate tells of the classes, or None if it is a regressor's."""
    if any(line.entry in OF_REGRESSORS for line in lines):
        return None
    if known:
        return Classes(tuple(map(stored_label, known)), len(known))
    if not any(line.entry in OF_CLASSIFIERS for line in lines):
        return None
    # Metrics in format 2 list no classes, but may betray some or their number.
    labels = tuple(dict.fromkeys(e.figure.label for e in lines if e.figure.label is not None))
    if len(labels) > 1:
        return Classes(labels, len(labels))
    for metric, figure, claims in ((e.entry, e.figure, e.claims) for e in lines if e.entry):
        if metric.over_classes and figure.formula == ONE_MINUS:
            return Classes(labels, len(claims))
        if (
            (metric.is_symmetric and figure.label is None)
            or (metric.reads == "probabilities" and claims[0].ceiling == 1)
            or figure.formula == metric.from_rates
        ):
            return Classes(labels, 2)
    return Classes(labels)


def _example(classes: Classes | None, metric: Metric) -> Batch:
    """Return two rows, on which to ask the table what a metric is made of."""
    y, decision = np.arange(2), None
    if metric.reads == DECISIONS:
        kind = decision_kind(metric, numeric=classes is None)
        decision = Decision.fixed(kind, np.ones(2 if kind == "answered" else (2, 2), dtype=bool))
    if classes is None:
        return Batch(y.astype(float), y.astype(float), decision=decision)
    return Batch(y, y, Classes((0, 1), 2), np.full((2, 2), 0.5), decision=decision)
