"""The ways to get a certificate that the simulation tries."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from sklearn import config_context, pipeline
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import check_random_state

from skpacbayes import (
    Certificate,
    PACBayesLinearRegressor,
    PACBayesLogisticClassifier,
    certify,
    holdout_certificate,
    make_certified_pipeline,
)
from skpacbayes._core.sides import Dealer
from skpacbayes._storage.released.deal import DealByRuns

from .worlds import Sample, World


class Certified(NamedTuple):
    model: Any
    certificate: Certificate
    # What a search compared. A control picks among them again, by its own careless bound.
    rivals: tuple["Certified", ...] = ()


@dataclass(frozen=True)
class Mode:
    """One fit of the world's estimator. A parameter set to ... is declared from the population."""

    params: dict[str, Any] = field(default_factory=dict)
    only: str = ""  # "classifier" or "regressor"

    @property
    def effort(self) -> int:
        """By how much the benchmark divides its number of samples."""
        return 4 if "bound" in self.params else 1  # the paper's bounds are slow, and loose

    def applies(self, world: World) -> bool:
        return self.only != ("regressor" if world.has_labels else "classifier")

    def with_params(self, **params: Any) -> "Mode":
        return replace(self, params={**self.params, **params})

    def declared(self, world: World) -> dict[str, Any]:
        items = self.params.items()
        return {name: getattr(world, name) if value is ... else value for name, value in items}

    def estimator(self, world: World, delta: float) -> Any:
        kind = PACBayesLogisticClassifier if world.has_labels else PACBayesLinearRegressor
        return kind(delta=delta, **self.declared(world))

    def run(self, world: World, delta: float, sample: Sample) -> Certified:
        model = self.estimator(world, delta).fit(sample.X, sample.y, groups=sample.units)
        return Certified(model, model.certificate_)


class Pipeline(Mode):
    """A `CertifiedPipeline` that selects features."""

    def applies(self, world: World) -> bool:
        return world.n_rows >= 10  # the F statistics need a fold of several rows

    def estimator(self, world: World, delta: float) -> Any:
        select = SelectKBest(f_classif if world.has_labels else f_regression, k=3)
        return make_certified_pipeline(select, super().estimator(world, delta))


@dataclass(frozen=True)
class Encoded(Mode):
    """A plain pipeline, whose encoder and scalers learn from every row."""

    encoder: dict[str, Any] = field(default_factory=dict)
    vouched: tuple[str, ...] = ()

    def merging(self) -> "Encoded":
        """Return the control, which gives rare categories one column and vouches for that.

        Certified rows then have that column set, and new rows with a new category do not.
        """
        return replace(self, encoder={"min_frequency": 2}, vouched=("columns",))

    def run(self, world: World, delta: float, sample: Sample) -> Certified:
        encoder = OneHotEncoder(handle_unknown="ignore", **self.encoder)
        steps = {
            "columns": make_column_transformer((encoder, [0]), (StandardScaler(), [1])),
            "scale": StandardScaler(with_mean=False),
            "model": self.estimator(world, delta),
        }
        model = pipeline.Pipeline([*steps.items()])
        model.fit(sample.X, sample.y, model__groups=sample.units)
        if self.vouched:
            return Certified(model, certify(model, assume_fixed=self.vouched))
        return Certified(model, model[-1].certificate_)


class HoldOut(Mode):
    """The whole sample is held out from a model that was fitted on other rows."""

    def run(self, world: World, delta: float, sample: Sample) -> Certified:
        model, options = _fixed_model(world), {**self.declared(world), "groups": sample.units}
        certificate = holdout_certificate(model, sample.X, sample.y, delta=delta, **options)
        return Certified(model, certificate)


class ByPosition(Mode):
    """A control for sorted rows: the deal of release 0.2, which reads positions alone."""

    def run(self, world: World, delta: float, sample: Sample) -> Certified:
        with patch.object(Dealer, "deal", _deal_by_runs):
            return super().run(world, delta, sample)


def _deal_by_runs(dealer: Dealer, purpose: str, n_units: int, sizes: Sequence[int]) -> DealByRuns:
    return DealByRuns(n_units, sizes, int(check_random_state(dealer.seed).randint(2**31 - 1)))


@dataclass(frozen=True)
class Search(Mode):
    """A grid search that ranks by the final bound, which is the choice that flatters it most."""

    grid: dict[str, list[Any]] = field(default_factory=dict)
    through_certify: bool = True  # or else the winner's own certificate is read

    @property
    def effort(self) -> int:
        return max(1, len(ParameterGrid(self.grid)) // 2)

    def run(self, world: World, delta: float, sample: Sample) -> Certified:
        rivals = []

        def score(model: Any, X: Any, y: Any) -> float:
            rivals.append(Certified(model, model.certificate_))
            return -model.generalisation_bound_

        everything = np.arange(len(sample.y))
        search = GridSearchCV(
            self.estimator(world, delta),
            self.grid,
            scoring=score,
            cv=[(everything, everything)],
            error_score="raise",
        )
        with config_context(enable_metadata_routing=True):
            model = search.fit(sample.X, sample.y, groups=sample.units).best_estimator_
        certificate = certify(search) if self.through_certify else model.certificate_
        return Certified(model, certificate, tuple(rivals))


@lru_cache(maxsize=1)
def _fixed_model(world: World) -> Any:
    X, y = replace(world, n_rows=60).sample(np.random.default_rng(1234))
    if world.has_labels:
        # One row of each class, since a small sample may miss a rare one.
        first = np.unique(world.y, return_index=True)[1]
        return LogisticRegression().fit(np.r_[X, world.X[first]], np.r_[y, world.y[first]])
    return Ridge().fit(X, y)


_SPLIT, _SQUARED = {"split_prior": True}, {"loss": "squared_error"}
_DECLARED = {"target_range": ..., "feature_norm_bound": ...}
# Below a half there is one side, so no side's charge hides what a search fails to pay.
_ONE_SIDE = {**_SPLIT, "prior_fraction": 0.4}

SIDES = {
    "split_prior, 2 sides": Mode(_SPLIT),
    "split_prior, 3 sides": Mode({**_SPLIT, "prior_fraction": 2 / 3}),
    "split_prior, 5 sides": Mode({**_SPLIT, "prior_fraction": 0.8}),
}
FITS = {
    "default": Mode(),
    "objective=bound": Mode({"objective": "bound"}),
    **SIDES,
    "split_prior, objective=loss": Mode({**_SPLIT, "objective": "loss"}),
    "alpha and prior_variance given": Mode({"alpha": 1.2, "prior_variance": 10.0}),
    "diag, raw features, no intercept": Mode(
        {"covariance": "diag", "standardize": False, "fit_intercept": False}
    ),
    "predictor=mean": Mode({"predictor": "mean", "objective": "bound"}, "classifier"),
    "class_weight": Mode({"class_weight": {0: 4.0}}, "classifier"),
    "balanced, split_prior": Mode({**_SPLIT, "class_weight": "balanced"}, "classifier"),
    "target_range": Mode({"target_range": ...}, "regressor"),
    "target_range, split_prior": Mode({**_SPLIT, "target_range": ...}, "regressor"),
    "loss_cap": Mode({"loss_cap": 1.0, "objective": "bound"}, "regressor"),
    "squared error": Mode(_SQUARED, "regressor"),
    "squared error, objective=bound": Mode({**_SQUARED, "objective": "bound"}, "regressor"),
    "squared error, split_prior": Mode({**_SQUARED, **_SPLIT}, "regressor"),
    "squared error, target_range": Mode({**_SQUARED, "target_range": ...}, "regressor"),
    "squared error, loss_cap": Mode({**_SQUARED, "loss_cap": 1.5}, "regressor"),
    "certified pipeline": Pipeline(),
    "certified pipeline, split_prior": Pipeline(_SPLIT),
}
HOLD_OUTS = {
    "hold-out": HoldOut(),
    "hold-out, target_range": HoldOut({"target_range": ...}, "regressor"),
    "hold-out, loss_cap": HoldOut({"loss_cap": 1.5}, "regressor"),
}
PAPER = {
    "Proposition A.1": Mode({"bound": "sbc", "objective": "bound"}, "classifier"),
    "Proposition A.2": Mode({"bound": "sbc", **_SPLIT}, "classifier"),
    "Theorem 3.3": Mode({"bound": "sbc", "objective": "bound", **_DECLARED}, "regressor"),
    "Theorem 3.3, split_prior": Mode({"bound": "sbc", **_SPLIT, **_DECLARED}, "regressor"),
    "Theorem 5.1": Mode({"bound": "closed_form", **_DECLARED}, "regressor"),
    "Theorem 4.1": Mode({"bound": "softened", **_DECLARED}, "regressor"),
}
ENCODED = {
    "one-hot": Encoded(),
    "one-hot, split_prior": Encoded(_SPLIT),
    'one-hot, drop="first"': Encoded(encoder={"drop": "first"}),
    'one-hot, drop="first", split_prior': Encoded(_SPLIT, encoder={"drop": "first"}),
}
_POSTERIORS = {"alpha": [0.6, 1.0, 1.3], "prior_variance": [0.01, 100.0]}
SEARCHES = {
    # With an intercept, most seeds' fits to noise would be the same constant.
    "search over 10 seeds": Search(
        {**_ONE_SIDE, "fit_intercept": False}, grid={"random_state": list(range(10))}
    ),
    "search over 6 posteriors": Search(grid=_POSTERIORS),
    "search over 6 posteriors, split_prior, no certify": Search(
        _SPLIT, grid=_POSTERIORS, through_certify=False
    ),
    "search over 6 rungs, one side, no certify": Search(
        _ONE_SIDE,
        grid={"prior_variance": [4.0**rung for rung in (-9, -1, 0, 2, 5, 8)]},
        through_certify=False,
    ),
}
MODES = {**FITS, **HOLD_OUTS, **PAPER, **SEARCHES}
