"""Count false certificates on distributions whose true risk is known.

python -m benchmarks.guarantee [--repeats 100] [--jobs 2] [word ...]

The control is the same certificate with KL and every charge set to 0. It must be false too often,
or the simulation could not tell a true certificate from a careless one.
"""

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import binom
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.model_selection import GridSearchCV

from skpacbayes import (
    Certificate,
    PACBayesLinearRegressor,
    PACBayesLogisticClassifier,
    VacuousBoundWarning,
    bound_scorer,
    certify,
    holdout_certificate,
    make_certified_pipeline,
)

from .worlds import World, worlds

DELTAS = (0.05, 0.5)
CLAIMS = ("bound", "gibbs_bound", "class_bounds")
# From a world, a level and a sample, to the model and its certificate, if the mode applies.
Mode = Callable[[World, float, Any, Any], tuple[Any, Certificate] | None]


def estimator(world: World, delta: float, **params: Any) -> Any:
    """Return the world's estimator. A parameter set to ... is declared from the population."""
    kind = PACBayesLogisticClassifier if world.has_labels else PACBayesLinearRegressor
    return kind(
        delta=delta,
        **{name: getattr(world, name) if value is ... else value for name, value in params.items()},
    )


def plain(only: str = "", **params: Any) -> Mode:
    def run(world: World, delta: float, X: Any, y: Any) -> tuple[Any, Certificate] | None:
        if only == ("regressor" if world.has_labels else "classifier"):
            return None
        model = estimator(world, delta, **params).fit(X, y)
        return model, model.certificate_

    return run


def search(grid: dict[str, Any]) -> Mode:
    def run(world: World, delta: float, X: Any, y: Any) -> tuple[Any, Certificate]:
        # Ranking by the final certificate itself is the selection that flatters a bound most.
        everything = np.arange(len(y))
        model = GridSearchCV(
            estimator(world, delta), grid, scoring=bound_scorer, cv=[(everything, everything)]
        )
        return model.fit(X, y).best_estimator_, certify(model)

    return run


def pipeline(world: World, delta: float, X: Any, y: Any) -> tuple[Any, Certificate] | None:
    if world.n_rows < 10:
        return None  # the F statistics need more rows than such a fold has
    select = SelectKBest(f_classif if world.has_labels else f_regression, k=3)
    model = make_certified_pipeline(select, estimator(world, delta)).fit(X, y)
    return model, model.certificate_


def holdout(world: World, delta: float, X: Any, y: Any) -> tuple[Any, Certificate]:
    model = estimator(world, delta).fit(
        *replace(world, n_rows=60).sample(np.random.default_rng(1234))
    )
    return Opaque(model), holdout_certificate(model, X, y, delta=delta)


class Opaque(BaseEstimator):
    """A model whose posterior is not what the certificate is about."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def predict(self, X: Any) -> Any:
        return self.model.predict(X)


_DECLARED = {"target_range": ..., "feature_norm_bound": ...}
MODES: dict[str, Mode] = {
    "default": plain(),
    "objective=bound": plain(objective="bound"),
    "split_prior": plain(split_prior=True),
    "split_prior, objective=loss": plain(split_prior=True, objective="loss"),
    "alpha and prior_variance given": plain(alpha=1.2, prior_variance=10.0),
    "diag, raw features, no intercept": plain(
        covariance="diag", standardize=False, fit_intercept=False
    ),
    "predictor=mean": plain("classifier", predictor="mean", objective="bound"),
    "class_weight": plain("classifier", class_weight={0: 4.0}),
    "target_range": plain("regressor", target_range=...),
    "target_range, split_prior": plain("regressor", target_range=..., split_prior=True),
    "loss_cap": plain("regressor", loss_cap=1.0, objective="bound"),
    "Proposition A.1": plain("classifier", bound="sbc", objective="bound"),
    "Proposition A.2": plain("classifier", bound="sbc", split_prior=True),
    "Theorem 3.3": plain("regressor", bound="sbc", objective="bound", **_DECLARED),
    "Theorem 3.3, split_prior": plain("regressor", bound="sbc", split_prior=True, **_DECLARED),
    "Theorem 5.1": plain("regressor", bound="closed_form", **_DECLARED),
    "Theorem 4.1": plain("regressor", bound="softened", **_DECLARED),
    "certified pipeline": pipeline,
    "hold-out": holdout,
    "search over 10 seeds": search({"random_state": list(range(10)), "split_prior": [True]}),
    "search over 100 candidates": search(
        {
            "alpha": np.linspace(0.4, 1.3, 10).tolist(),
            "prior_variance": np.geomspace(0.01, 100, 10).tolist(),
        }
    ),
}
# A search is many fits, so it is repeated less.
FITS = {"search over 10 seeds": 4, "search over 100 candidates": 10}


def without_complexity(certificate: Certificate) -> float:
    claim = certificate._claim
    parts = tuple(replace(part, kl=0.0, charges=()) for part in claim.parts)
    return replace(claim, parts=parts).evaluate(certificate.delta)


def tally(mode: str, world: World, delta: float, repeats: int) -> Counter[tuple[str, str]]:
    """Count, for each claim, the certificates that were "issued" and those that were "false"."""
    counts: Counter[tuple[str, str]] = Counter()
    rng = np.random.default_rng([*f"{mode} {world.name} {delta}".encode()])
    for _ in range(repeats):
        X, y = world.sample(rng)
        if world.has_labels and len(set(y)) == 1:
            continue  # the classifier refuses, and issues nothing
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", VacuousBoundWarning)
            warnings.simplefilter("ignore", ConvergenceWarning)
            result = MODES[mode](world, delta, X, y)
        if result is None:
            break
        model, certificate = result
        losses = world.losses(model, certificate.loss_cap)
        slack = 1 + 1e-9  # a mean of losses at the cap may round to just above it
        false = {
            "bound": losses.mean() > slack * certificate.bound,
            "control": losses.mean() > slack * without_complexity(certificate),
        }
        if hasattr(model, "posterior_"):
            false["gibbs_bound"] = world.gibbs_risk(model) > slack * certificate.gibbs_bound
        if certificate.class_bounds is not None:
            false["class_bounds"] = any(
                losses[world.y == label].mean() > bound
                for label, bound in certificate.class_bounds.items()
            )
        for claim, is_false in false.items():
            counts.update({(claim, "issued"): 1, (claim, "false"): int(is_false)})
    return counts


def exceeds(counts: Counter[tuple[str, str]], claim: str, delta: float) -> bool:
    """Say whether a true certificate would be false this often less than once in 10,000 runs."""
    return bool(binom.sf(counts[claim, "false"] - 1, counts[claim, "issued"], delta) < 1e-4)


def largest_share(cells: list[Counter[tuple[str, str]]], claim: str) -> str:
    shares = [
        each[claim, "false"] / each[claim, "issued"] for each in cells if each[claim, "issued"]
    ]
    return f"{max(shares):.2f}" if shares else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run the modes whose names contain every word")
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    print(f"| mode | δ | samples | {' | '.join(CLAIMS)} | control |\n|{' --- |' * 7}")
    failures, control_fails = [], set()
    for mode in MODES:
        for delta in DELTAS if all(word in mode for word in arguments.words) else ():
            repeats = max(1, arguments.repeats // FITS.get(mode, 1))
            cells = Parallel(arguments.jobs)(
                delayed(tally)(mode, world, delta, repeats) for world in worlds()
            )
            pooled = sum(cells, Counter())
            failures += [
                (mode, delta, claim)
                for claim in CLAIMS
                if any(exceeds(each, claim, delta) for each in [*cells, pooled])
            ]
            if any(exceeds(each, "control", delta) for each in cells):
                control_fails.add(delta)
            shares = [largest_share(cells, claim) for claim in (*CLAIMS, "control")]
            print(
                f"| {mode} | {delta} | {pooled['bound', 'issued']} | {' | '.join(shares)} |",
                flush=True,
            )
    print("\nEach figure is the largest share of false certificates on any one distribution.")
    print(
        f"False too often: {failures or 'none'}. The control fails at δ in {sorted(control_fails)}."
    )
    sys.exit(bool(failures) or (not arguments.words and control_fails != set(DELTAS)))


if __name__ == "__main__":
    main()
