"""The metrics of an interval, a set of classes, or the choice of which rows to answer."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from .._core.cells import UNSURE
from .._core.means import Mean
from .._core.responses import Decision
from .._rows.columns import rowwise
from .._typing import Array, Column
from .classification import Classification
from .formulas import ONE_MINUS
from .metric import Means, Metric, Recipe

DECISIONS = "decisions"  # what these metrics read
MAKERS = {
    "intervals": "CertifiedIntervalRegressor",
    "sets": "CertifiedSetClassifier",
    "answered": "CertifiedSelectiveClassifier",
}


def _decision(means: Means, *kinds: str) -> Decision:
    found = means.fixed.responses.decision
    if found is None or found.kind not in kinds:
        makers = " or a ".join(MAKERS[kind] for kind in kinds)
        raise ValueError(f"That metric needs a {makers} as the model, with nothing around it.")
    return found


def _mean(
    means: Means,
    name: str,
    decision: Decision,
    loss: Callable[..., Array],
    *beside: Column,
    ceiling: float = 1.0,
    setting: int | slice = slice(None),
    is_unsure: Column | None = None,
) -> Mean:
    """Take each row at the worse end of the setting's cell. NaN marks one that does not count."""

    def make() -> Mean:
        shown = rowwise(loss, decision.shown, *beside)
        ends = [rowwise(loss, each, *beside) for each in decision.cell_ends]
        nats = float(np.sum(decision.nats[setting]))
        charges = {**means.fixed.calibration, **({"setting": nats} if nats else {})}
        is_rate = ceiling == 1
        ends += [] if is_unsure is None else [is_unsure]
        worst, best = (rowwise(partial(_extreme, end), *ends) for end in (ceiling, 0.0))
        mean = Mean(name, worst, ceiling=ceiling, charges=charges, is_rate=is_rate, observed=shown)
        return replace(mean, at_best=partial(replace, mean, column=best))

    return means.once(name, make)


def _extreme(end: float, one: Array, other: Array, is_unsure: Array | bool = False) -> Array:
    """A row that may count, but need not or has an unsure label, gets that end of the range."""
    losses = (np.maximum if end else np.minimum)(one, other)
    is_open = (np.isnan(one) != np.isnan(other)) | (is_unsure & ~np.isnan(losses))
    return np.where(is_open, end, losses)


def _outside(intervals: Array, y: Array) -> Array:
    return 1.0 - ((intervals[:, 0] <= y) & (y <= intervals[:, 1]))


def _left_out(sets: Array, y: Array, only: int | None = None) -> Array:
    """A label that the model lacks is in no set."""
    size = sets.shape[1]
    losses = 1.0 - (sets[np.arange(len(y)), np.minimum(y, size - 1)] & (y < size))
    return losses if only is None else np.where(y == only, losses, np.nan)


def _coverage(means: Means, _: None) -> Recipe:
    decision = _decision(means, "intervals", "sets")
    loss = _left_out if decision.kind == "sets" else _outside
    return Recipe(ONE_MINUS, [_mean(means, "uncovered rows", decision, loss, means.target)])


def _class_coverage(means: Means, position: int) -> Recipe:
    decision, loss = _decision(means, "sets"), partial(_left_out, only=position)
    name, own = f"uncovered rows of class {means.labels[position]}", position % len(decision.nats)
    return Recipe(ONE_MINUS, [_mean(means, name, decision, loss, means.target, setting=own)])


def _size(kind: str, name: str, size: Callable[[Array], Array], means: Means, _: None) -> Recipe:
    decision = _decision(means, kind)
    return Recipe("itself", [_mean(means, name, decision, size, ceiling=decision.largest)])


def _answer_rate(means: Means, _: None) -> Recipe:
    decision = _decision(means, "answered")
    return Recipe(ONE_MINUS, [_mean(means, "abstentions", decision, lambda each: 1.0 - each)])


def _answered(formula: str, means: Classification, _: None) -> Recipe:
    def wrong(answered: Array, predicted: Array, y: Array) -> Array:
        return np.where(answered, predicted != y, np.nan)

    given = _decision(means, "answered"), wrong, means.predicted, means.target
    return Recipe(formula, [_mean(means, "wrong answers", *given, is_unsure=means.sure == UNSURE)])


_entry = partial(Metric, reads=DECISIONS)
_OF_ANSWERS = (
    ANSWER_RATE := _entry("answer_rate", _answer_rate, words="share answered"),
    _entry("answered_accuracy", partial(_answered, ONE_MINUS), words="accuracy when answering"),
    _entry("answered_error", partial(_answered, "itself"), words="error rate when answering"),
)
OF_DECISIONS = (
    COVERAGE := _entry("coverage", _coverage),
    CLASS_COVERAGE := _entry(
        "class_coverage", _class_coverage, of_one_class=True, words="coverage"
    ),
    WIDTH := _entry(
        "interval_width",
        partial(_size, "intervals", "widths", lambda ends: ends[:, 1] - ends[:, 0]),
        words="mean width",
        unit="the target's",
        unwatched="a width needs no labels, and a batch may hold any",
    ),
    SET_SIZE := _entry(
        "set_size",
        partial(_size, "sets", "sizes of the sets", lambda sets: sets.sum(axis=1, dtype=float)),
        words="mean set size",
        unit="classes",
    ),
    *_OF_ANSWERS,
)


def decision_kind(metric: Metric, *, numeric: bool) -> str:
    return "intervals" if numeric else "answered" if metric in _OF_ANSWERS else "sets"
