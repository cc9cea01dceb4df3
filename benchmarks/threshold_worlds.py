"""Worlds in which every threshold's metrics are known, and a requirement is only just missed."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import beta, binom
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier

from skpacbayes import (
    CertifiedThresholdClassifier,
    PACBayesLogisticClassifier,
    UncertifiableError,
    VacuousBoundWarning,
    certify_metrics,
)


class GivenChance(ClassifierMixin, BaseEstimator):
    """Its probability of class 1 is the first column."""

    classes_ = np.array([0, 1])

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any) -> "GivenChance":
        return self

    def predict_proba(self, X: Any) -> Any:
        return np.column_stack([1 - X[:, 0], X[:, 0]])

    def predict(self, X: Any) -> Any:
        return (X[:, 0] > 0.5).astype(int)


class Trial(NamedTuple):
    X: Any
    y: Any
    groups: Any
    estimator: Any
    delta: float


@dataclass(frozen=True)
class World:
    scores: Any
    mass: Any  # of each score, in class 0 above class 1
    require: Mapping[str, float]
    n_units: int
    # A careless rival, which returns what it predicts for each score, or None if it ships nothing.
    control: Callable[["World", Trial], Any]
    copies: int = 1  # of each row, which make a group
    held_out: bool = True

    def draw(self, rng: np.random.Generator, delta: float) -> Trial:
        chances = np.ravel(self.mass) / np.sum(self.mass)
        cells = np.repeat(rng.choice(len(chances), self.n_units, p=chances), self.copies)
        y, places = np.divmod(cells, len(self.scores))
        X, estimator = np.asarray(self.scores)[places, None], GivenChance()
        groups = np.arange(len(y)) // self.copies  # named always, since other repeats are real
        if not self.held_out:
            estimator = PACBayesLogisticClassifier(split_prior=True).fit(X, y, groups=groups)
        return Trial(X, y, groups, FrozenEstimator(estimator), delta)

    def fit(self, trial: Trial) -> Any:
        model = CertifiedThresholdClassifier(
            trial.estimator, self.require, held_out=self.held_out, delta=trial.delta
        )
        try:
            return model.fit(trial.X, trial.y, trial.groups)
        except UncertifiableError:
            return None

    def called(self, model: Any) -> Any:
        return None if model is None else model.predict(np.asarray(self.scores)[:, None]) == 1

    def breaks(self, called: Any, floors: Mapping[str, float]) -> bool:
        (negatives, positives), (wrong, right) = np.sum(self.mass, 1), np.dot(self.mass, called)
        true = {
            "recall": right / positives,
            "specificity": 1 - wrong / negatives,
            "precision": right / (right + wrong) if right + wrong else 1.0,
        }
        true["balanced_accuracy"] = (true["recall"] + true["specificity"]) / 2
        return any(true[name] < floor for name, floor in floors.items())


def _by_estimate(world: World, trial: Trial) -> Any:
    return np.asarray(world.scores) >= np.quantile(
        trial.X[trial.y == 1], 1 - world.require["recall"]
    )


def _ignoring_ties(world: World, trial: Trial) -> Any:
    """The order statistic, with a rule that is the same only where no scores tie."""
    scores = np.sort(trial.X[trial.y == 1, 0])
    misses = int(binom.ppf(trial.delta, len(scores), 1 - world.require["recall"])) - 1
    return np.asarray(world.scores) > scores[misses]


def _each_at_whole_level(world: World, trial: Trial) -> Any:
    for threshold in world.scores:
        labels = trial.y[trial.X[:, 0] >= threshold]
        if binom.sf(labels.sum() - 1, len(labels), world.require["precision"]) <= trial.delta:
            return np.asarray(world.scores) >= threshold
    return None


def _ends_unpaid(world: World, trial: Trial) -> Any:
    return world.called(world.fit(trial._replace(delta=2 * trial.delta)))


def _side_unpaid(world: World, trial: Trial) -> Any:
    """Each side gets the whole level."""
    issued = trial.estimator.certificate_
    delta = trial.delta * math.exp(issued.charges["side"])
    return world.called(world.fit(trial._replace(delta=delta)))


def _groups_left_out(world: World, trial: Trial) -> Any:
    return world.called(world.fit(trial._replace(groups=range(len(trial.y)))))


_SMOOTH, _FEW = np.linspace(0.01, 0.99, 300), [0.1, 0.5, 0.9]
_CALIBRATED, _RECALL = [1 - _SMOOTH, _SMOOTH], {"recall": 0.8}
_FLAT = np.linspace(0.5, 0.99, 30)
_FLAT_MASS = np.outer([0.2001, 0.7999], 0.85 ** np.arange(30))
WORLDS = {
    "recall": World(_SMOOTH, _CALIBRATED, _RECALL, 1000, _by_estimate),
    "ties": World(_FEW, [[7, 2, 1], [1, 1.001, 7.999]], _RECALL, 1000, _ignoring_ties),
    "precision": World(_FLAT, _FLAT_MASS, {"precision": 0.8}, 1000, _each_at_whole_level),
    # Whichever label the middle score gets, one of the two requirements is missed.
    "opposed": World(
        _FEW,
        [[7.999, 2.001, 0], [0, 2.001, 7.999]],
        {"recall": 0.8, "specificity": 0.8},
        4000,
        _ends_unpaid,
    ),
    # Every error is a missed positive, so the side that ships is the one with the luckier recall.
    "sides": World(
        [0.1, 0.9], [[10, 0], [2.001, 7.999]], _RECALL, 4000, _side_unpaid, held_out=False
    ),
    "groups": World(_SMOOTH, _CALIBRATED, _RECALL, 200, _groups_left_out, copies=20),
}


def false_shares(name: str, repeats: int, delta: float) -> tuple[float, float]:
    """Return the share of samples in which any bound is false, and in which the control misses."""
    world, rng = WORLDS[name], np.random.default_rng([*name.encode()])
    ours = theirs = 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", VacuousBoundWarning)
        for _ in range(repeats):
            trial = world.draw(rng, delta)
            if (model := world.fit(trial)) is not None:
                floors = {m: model.certificate_.bound(m) for m in model.certificate_.metrics}
                ours += world.breaks(world.called(model), floors)
            if (called := world.control(world, trial)) is not None:
                theirs += world.breaks(called, world.require)
    return ours / repeats, theirs / repeats


def _noise(rng: np.random.Generator) -> tuple[Any, Any]:
    """A threshold t has specificity t, recall 1 − t, and accuracy a half."""
    return rng.random((400, 1)), rng.integers(2, size=400)


def false_counterparts(repeats: int, delta: float) -> tuple[float, float]:
    """Return how often the specificity that a recall leaves is false. Its level is δ/20.

    The control takes the same free bound at a threshold in which the negatives had a say.
    """
    rng, ours, theirs = np.random.default_rng(0), 0, 0
    for _ in range(repeats):
        X, y = _noise(rng)
        model = CertifiedThresholdClassifier(
            FrozenEstimator(GivenChance()), {"recall": 0.5}, held_out=True, delta=delta
        ).fit(X, y)
        ours += model.certificate_.bound("specificity") > model.threshold_
        scores = np.sort(X[y == 0, 0])
        ranks = np.arange(1, len(scores) + 1)
        best = np.argmax(ranks / len(scores) - np.mean(X[y == 1] < scores, axis=0))
        theirs += beta.ppf(delta / 20, ranks[best], len(scores) - best) > scores[best]
    return ours / repeats, theirs / repeats


def false_later_bounds(repeats: int, delta: float) -> tuple[float, float]:
    """Return how often `certify_metrics` is false on the rows that chose the threshold.

    The control is the same threshold, in a wrapper that does not know those rows.
    """
    rng, false, inner = np.random.default_rng(0), np.zeros(2), FrozenEstimator(GivenChance())
    for _ in range(repeats):
        X, y = _noise(rng)
        model = CertifiedThresholdClassifier(
            inner, {"recall": 0.1}, maximise="accuracy", held_out=True
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", VacuousBoundWarning)
            model.fit(X, y)
        for position, each in enumerate(
            [model, FixedThresholdClassifier(inner, threshold=model.threshold_).fit(X, y)]
        ):
            found = certify_metrics(each, X, y, "accuracy", held_out=True, delta=delta)
            false[position] += found.bound("accuracy") > 0.5
    return false[0] / repeats, false[1] / repeats
