"""Worlds in which the true coverage of intervals and sets, and the error of answers, are known."""

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import softmax
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from skpacbayes import (
    CertifiedIntervalRegressor,
    CertifiedSelectiveClassifier,
    CertifiedSetClassifier,
    UncertifiableError,
)

COVERAGE, ERROR = 0.9, 0.15
_NEW_ROWS = 10_000  # each with the exact law of its target, so the truth is known to about 0.002


class World(NamedTuple):
    kind: str
    model: Any
    held_out: bool = False
    freedom: float = 30.0  # of Student's noise
    is_rounded: bool = False  # the features and a regressor's target, so that scores tie
    group_size: int = 1  # rows with the same features but for a jitter, and the same target
    n_units: int = 450
    per_class: bool = False


BY_HEART = KNeighborsClassifier(25, weights="distance")
WORLDS = {
    "intervals, a model that knows its fold": World("intervals", KNeighborsRegressor(1)),
    "intervals, Cauchy noise": World("intervals", LinearRegression(), True, freedom=1.0),
    "intervals, ties": World("intervals", DecisionTreeRegressor(), True, is_rounded=True),
    "intervals, groups": World("intervals", DecisionTreeRegressor(random_state=0), group_size=4),
    "sets, a model that knows its fold": World("sets", BY_HEART),
    "sets, ties": World("sets", KNeighborsClassifier(60), True, is_rounded=True),
    "sets, groups": World("sets", LogisticRegression(), True, group_size=4),
    "sets, each class": World("sets", LogisticRegression(), True, per_class=True),
    "answers, a model that knows its fold": World("answers", BY_HEART, n_units=1200),
    "answers, ties": World("answers", KNeighborsClassifier(60), True, is_rounded=True),
    "answers, groups": World("answers", LogisticRegression(), True, group_size=4),
}


def _chances(X: Any) -> Any:
    return softmax(2.0 * np.column_stack([X, -X.sum(axis=1)]), axis=1)


def _law(world: World, X: Any) -> Any:
    return stats.t(world.freedom, 3 * X[:, 0], 2 * np.exp(X[:, 1] / 2))


def draw(world: World, rng: np.random.Generator, n_units: int, size: int = 1) -> tuple[Any, Any]:
    X = rng.normal(size=(n_units, 2))
    X = (2 * X).round() / 2 if world.is_rounded else X
    if world.kind == "intervals":
        y = _law(world, X).rvs(random_state=rng)
        y = y.round() if world.is_rounded else y
    else:
        y = (rng.random((n_units, 1)) > _chances(X).cumsum(axis=1)[:, :2]).sum(axis=1)
    X, y = np.repeat(X, size, axis=0), np.repeat(y, size)
    return X + 1e-4 * (size > 1) * rng.normal(size=X.shape), y


def _conformal(scores: Any) -> float:
    return float(np.sort(scores)[math.ceil(COVERAGE * (len(scores) + 1)) - 1])


def _intervals(world: World, model: Any, X: Any, y: Any, new: Any) -> tuple[dict[str, Any], bool]:
    def coverage(low: Any, high: Any) -> float:
        if world.is_rounded:
            low, high = np.ceil(low) - 0.5, np.floor(high) + 0.5
        return float(np.mean(_law(world, new).cdf(high) - _law(world, new).cdf(low)))

    ends, centre = model.predict_interval(new).T, model.predict(new)
    half = _conformal(np.abs(y - model.predict(X)))
    truth = {"coverage": coverage(*ends), "interval_width": np.mean(ends[1] - ends[0])}
    return truth, coverage(centre - half, centre + half) < COVERAGE


def _sets(world: World, model: Any, X: Any, y: Any, new: Any) -> tuple[dict[str, Any], bool]:
    chances, scores = _chances(new), model.predict_proba(new)

    def coverage(sets: Any) -> Any:
        covered = chances * sets
        return covered.sum(0) / chances.sum(0) if world.per_class else covered.sum(1).mean()

    needs, sets = -model.predict_proba(X)[np.arange(len(y)), y], scores >= model.threshold_
    least = [_conformal(needs[y == c] if world.per_class else needs) for c in range(3)]
    name = "class_coverage" if world.per_class else "coverage"
    truth = {name: coverage(sets), "set_size": sets.sum(axis=1).mean()}
    return truth, bool(np.any(coverage(-scores <= least) < COVERAGE))


def _answers(world: World, model: Any, X: Any, y: Any, new: Any) -> tuple[dict[str, Any], bool]:
    """The control answers as many of the certified rows as are wrong seldom enough."""
    scores, own = model.predict_proba(new), model.predict_proba(X).max(axis=1)
    wrong, sure = 1 - _chances(new)[np.arange(len(new)), scores.argmax(1)], scores.max(axis=1)
    is_wrong, answered = model.predict(X) != y, sure >= model.threshold_
    least = next(each for each in np.unique(own) if is_wrong[own >= each].mean() <= ERROR)
    truth = {"answered_error": wrong[answered].mean(), "answer_rate": answered.mean()}
    return truth, wrong[sure >= least].mean() > ERROR


_KINDS: dict[str, tuple[Any, Any, Callable[..., tuple[dict[str, Any], bool]]]] = {
    "intervals": (CertifiedIntervalRegressor, COVERAGE, _intervals),
    "sets": (CertifiedSetClassifier, COVERAGE, _sets),
    "answers": (CertifiedSelectiveClassifier, {"error_rate": ERROR}, _answers),
}


def false_shares(name: str, repeats: int, delta: float) -> tuple[float, float, float]:
    """Return how often any bound is false, how often the control misses, and how often it ships."""
    world, rng = WORLDS[name], np.random.default_rng(0)
    (kind, level, judge), size, counts = _KINDS[world.kind], world.group_size, np.zeros(3)
    groups = np.arange(world.n_units * size) // size
    for _ in range(repeats):
        inner = clone(world.model).fit(*draw(world, rng, 400)) if world.held_out else world.model
        model = kind(inner, level, held_out=world.held_out, delta=delta)
        model.set_params(**({"per_class": True} if world.per_class else {}))
        X, y = draw(world, rng, world.n_units, size)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # that some sets are empty
            try:
                model.fit(X, y, groups)
            except UncertifiableError:
                continue
        rows = getattr(model, "certified_rows_", slice(None))
        truth, is_missed = judge(world, model, X[rows], y[rows], draw(world, rng, _NEW_ROWS)[0])
        table = model.certificate_.to_frame()
        room = np.concatenate([np.ravel(each) for each in truth.values()]) - table["bound"]
        is_false = (np.where(table["direction"] == "at least", room, -room) < 0).any()
        counts += is_false, is_missed, True
    ours, control, shipped = counts / repeats
    return ours, control, shipped
