"""Other models inside the wrappers, for the simulation: ones that learn their fold by heart."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn import neighbors, tree
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.pipeline import make_pipeline

from skpacbayes import CertifiedClassifier, CertifiedRegressor

from .modes import Certified, Mode
from .worlds import Sample, World


class Oversampled(BaseEstimator):
    """Fits on ten jittered copies of each row, which would leak across any later split."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any) -> "Oversampled":
        noise = 0.01 * np.random.default_rng(0).normal(size=(10 * len(y), X.shape[1]))
        self.estimator_ = clone(self.estimator).fit(X.repeat(10, axis=0) + noise, y.repeat(10))
        return self

    def predict(self, X: Any) -> Any:
        return self.estimator_.predict(X)


class HillClimbing(Oversampled):
    """An adaptive search for the columns that validate best, each step from the last."""

    def fit(self, X: Any, y: Any) -> "HillClimbing":
        rng, best, half = np.random.default_rng(0), -np.inf, len(y) // 2
        self.columns_ = np.arange(3)
        for step in range(8):
            columns = np.where(np.arange(3) == step % 3, rng.integers(X.shape[1]), self.columns_)
            model = clone(self.estimator).fit(X[:half, columns], y[:half])
            if not (score := model.score(X[half:, columns], y[half:])) <= best:
                best, self.columns_, self.estimator_ = score, columns, model
        return self

    def predict(self, X: Any) -> Any:
        return self.estimator_.predict(X[:, self.columns_])


class FirstMet(BaseEstimator):
    """Numbers the sites of the first column as it first meets them."""

    def fit(self, X: Any, y: Any) -> "FirstMet":
        self.numbers_ = {site: number for number, site in enumerate(dict.fromkeys(X[:, 0]))}
        return self

    def transform(self, X: Any) -> Any:
        return np.array([[self.numbers_.get(site, -1)] for site in X[:, 0]])


def _nearest(labels: bool) -> Any:
    return (neighbors.KNeighborsClassifier if labels else neighbors.KNeighborsRegressor)(1)


def _tree(labels: bool) -> Any:
    return (tree.DecisionTreeClassifier if labels else tree.DecisionTreeRegressor)(random_state=0)


def _selection(labels: bool) -> Any:
    return make_pipeline(SelectKBest(f_classif if labels else f_regression, k=3), _tree(labels))


@dataclass(frozen=True, repr=False)
class AnyModel(Mode):
    learner: Callable[[bool], Any] = _tree

    def __repr__(self) -> str:
        return f"{self.learner.__name__} {self.params}"  # it seeds the samples

    def applies(self, world: World) -> bool:
        return super().applies(world) and world.n_rows >= 10

    def estimator(self, world: World, delta: float) -> Any:
        kind = CertifiedClassifier if world.has_labels else CertifiedRegressor
        return kind(self.learner(world.has_labels), delta=delta, **self.declared(world))


class InTableOrder(AnyModel):
    """A control for sorted rows: the learner gets its fold in the order of the table."""

    def run(self, world: World, delta: float, sample: Sample) -> Certified:
        with patch("skpacbayes._wrappers.base.dealt_order", lambda rows, *_: rows):
            return super().run(world, delta, sample)


def _first_met(labels: bool) -> Any:
    return make_pipeline(FirstMet(), _tree(labels).set_params(max_depth=1))


def _oversampling(labels: bool) -> Any:
    return Oversampled(_nearest(labels))


def _climbing(labels: bool) -> Any:
    return HillClimbing(_tree(labels))


FIRST_MET, IN_TABLE_ORDER = AnyModel(learner=_first_met), InTableOrder(learner=_first_met)
LEARNERS = {
    "one nearest neighbour": AnyModel(learner=_nearest),
    "a deep tree": AnyModel(),
    "a deep tree, 5 sides": AnyModel({"prior_fraction": 0.8}),
    "a deep tree, squared error": AnyModel({"loss": "squared_error"}, "regressor"),
    "a deep tree, target_range": AnyModel({"target_range": ...}, "regressor"),
    "feature selection": AnyModel(learner=_selection),
    "oversampling": AnyModel(learner=_oversampling),
    "an adaptive search": AnyModel(learner=_climbing),
}
