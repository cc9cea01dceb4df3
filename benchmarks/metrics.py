"""Count false bounds on metrics whose true values are known, or certify a table's metrics.

python -m benchmarks.metrics [--repeats 100] [--jobs 2] [word ...]
python -m benchmarks.metrics --table adult.csv.gz

"Alone" certifies one metric in a call. "Jointly" certifies all of them, overall and in three
subgroups, and is false if any bound is. The control is that joint certificate with KL and every
charge set to 0. It must be false too often, or the simulation could not tell care from luck.
Where samples are whole groups, the control pays every charge, but takes the rows for independent.
"""

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import binom
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skpacbayes import PACBayesLinearRegressor as Regressor
from skpacbayes import PACBayesLogisticClassifier as Classifier
from skpacbayes import certify, certify_metrics

from .grouped_worlds import GroupedWorld, grouped_worlds
from .true_metrics import COST, DELTAS, ERRORS, Truth, subgroups
from .worlds import SIZE, World, worlds

RATES = ["accuracy", "balanced_accuracy", "recall", "specificity", "precision", "f1"]
SCORES = [*RATES, "roc_auc", "brier_score", "log_loss", COST]
# Each mode's model, and the metrics that it allows.
CLASSIFIERS = {
    "default": (Classifier(), SCORES),
    "split_prior": (Classifier(split_prior=True), SCORES),
    "tuned threshold": (Classifier(split_prior=True), SCORES),
    "mean": (Classifier(predictor="mean"), RATES),
    "held out": (DecisionTreeClassifier(max_depth=2, random_state=0), SCORES),
}
REGRESSORS = {
    "default": (Regressor(), ERRORS),
    "squared_error": (Regressor(loss="squared_error"), ERRORS),
    "split_prior": (Regressor(split_prior=True), [*ERRORS, COST]),
    "log target": (
        TransformedTargetRegressor(Regressor(split_prior=True), func=np.log, inverse_func=np.exp),
        [*ERRORS, COST],
    ),
    "held out": (DecisionTreeRegressor(max_depth=2, random_state=0), [*ERRORS, COST]),
}
GROUPED_MODES = {"groups": "default", "groups, split_prior": "split_prior"}


def metric_worlds() -> list[World]:
    known = {world.name: world for world in worlds()}
    rng, smooth = np.random.default_rng(1), known["Gaussian noise"]
    coarse = (smooth.X > 0.5).astype(float)
    rare = (coarse[:, 0] + coarse[:, 2] + rng.normal(size=SIZE) > 1.8).astype(int)
    names = ("noise labels, 40 × 50", "overlapping classes", "three classes", "Student-t noise")
    return [
        *(known[name] for name in (*names, "rare huge target", "noise target, 40 × 50")),
        World("tied scores, rare class", coarse, rare, 400),
        World("prices", smooth.X, np.exp(smooth.y / 2), 300),
        *grouped_worlds(),
    ]


def modes(world: World) -> list[str]:
    if isinstance(world, GroupedWorld):
        return list(GROUPED_MODES)
    if world.has_labels:
        return [
            m for m in CLASSIFIERS if world.y.max() == 1 or m not in ("tuned threshold", "mean")
        ]
    return [mode for mode in REGRESSORS if world.y.min() > 0 or mode != "log target"]


def trial(mode: str, world: World, seed: int, *, alone: bool) -> Iterator[tuple[str, Any]]:
    """Yield each kind of certificate of one sample, and whether it is false at each level."""
    rng = np.random.default_rng([seed, *world.name.encode()])
    model, metrics = (CLASSIFIERS if world.has_labels else REGRESSORS)[mode]
    X, y = world.sample(rng)
    options = {"delta": DELTAS[0], "held_out": mode == "held out", "groups": range(len(y))}
    if mode == "held out":
        model, (X, y) = clone(model).fit(X, y), world.sample(rng)
    else:
        model = clone(model).fit(X, y, groups=options["groups"])
    if mode == "tuned threshold":
        # The worst case: tuned on the certified rows, and on those alone.
        rows, tuner = model.certified_rows_, TunedThresholdClassifierCV(FrozenEstimator(model))
        model = tuner.set_params(cv="prefit", refit=False)
        try:
            model.fit(X[rows], y[rows])
        except ValueError:
            return  # scikit-learn tunes no threshold for a constant model
    truth = Truth(world, model)
    for metric in metrics if alone else ():
        found = certify_metrics(model, X, y, metric, **options)
        yield found.metrics[0], truth.refutes(found)
    joint = certify_metrics(model, X, y, metrics, by=subgroups(X), **options)
    yield "jointly", truth.refutes(joint)
    yield "control", truth.refutes(joint, uncharged=True)
    if mode in ("tuned threshold", "log target"):
        own = certify(model)
        risk = world.losses(model, own.loss_cap).mean()
        yield "certify", [risk > own.with_delta(delta).bound for delta in DELTAS]


def grouped_trial(mode: str, world: World, seed: int, *, alone: bool) -> Iterator[tuple[str, Any]]:
    """Do as `trial` does, for a sample of whole groups."""
    X, y, groups = world.draw(np.random.default_rng([seed, *world.name.encode()]))
    model, metrics = (CLASSIFIERS if world.has_labels else REGRESSORS)[GROUPED_MODES[mode]]
    metrics = [metric for metric in metrics if metric not in ("f1", "roc_auc", "r2")]
    for kind, given in ("jointly", groups), ("control", range(len(y))):
        fitted = clone(model).fit(X, y, groups=given)
        truth, options = Truth(world, fitted), {"delta": DELTAS[0], "groups": given}
        for metric in metrics if alone and given is groups else ():
            found = certify_metrics(fitted, X, y, metric, **options)
            yield found.metrics[0], truth.refutes(found)
        joint = certify_metrics(fitted, X, y, metrics, by=subgroups(X), **options)
        yield kind, truth.refutes(joint)


def tally(mode: str, world: World, repeats: int, *, alone: bool = True) -> dict[float, Counter]:
    counts: dict[float, Counter] = {delta: Counter() for delta in DELTAS}
    run = grouped_trial if mode in GROUPED_MODES else trial
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        for seed in range(repeats):
            for kind, verdicts in run(mode, world, seed, alone=alone):
                for delta, is_false in zip(DELTAS, verdicts, strict=True):
                    counts[delta].update({(kind, "issued"): 1, (kind, "false"): int(is_false)})
    return counts


def kinds(counts: Counter) -> list[str]:
    return [kind for kind, what in counts if what == "issued" and kind != "control"]


def exceeds(counts: Counter, kind: str, delta: float) -> bool:
    """Say whether so many are false that a share of δ would give as many once in 10,000 runs."""
    return bool(binom.sf(counts[kind, "false"] - 1, counts[kind, "issued"], delta) < 1e-4)


def simulate(repeats: int, jobs: int, words: list[str]) -> int:
    cells = [
        (mode, world)
        for world in metric_worlds()
        for mode in modes(world)
        if all(word in f"{mode} {world.name}" for word in words)
    ]
    results = Parallel(jobs)(delayed(tally)(*cell, repeats) for cell in cells)
    pooled: dict[tuple[float, str], Counter] = {}
    failed = False
    for delta, ((mode, world), levels) in product(DELTAS, zip(cells, results, strict=True)):
        counts = levels[delta]
        name = f"{'classifier' if world.has_labels else 'regressor'}, {mode}"
        pooled.setdefault((delta, name), Counter()).update(counts)
        for kind in kinds(counts):
            if exceeds(counts, kind, delta):
                failed = True
                print(f"FALSE TOO OFTEN: {kind}; {mode}; {world.name}; delta {delta}")
    print("| δ | model | samples | worst metric alone | jointly | control |\n" + "| --- " * 6 + "|")
    for (delta, name), counts in pooled.items():
        total = counts["jointly", "issued"]
        alone = max(counts[kind, "false"] for kind in kinds(counts) if kind != "jointly")
        shares = (
            n / total for n in (alone, counts["jointly", "false"], counts["control", "false"])
        )
        print(f"| {delta} | {name} | {total} | " + " | ".join(f"{s:.3f}" for s in shares) + " |")
    for delta in DELTAS:
        counts = sum((each for (level, _), each in pooled.items() if level == delta), Counter())
        if not exceeds(counts, "control", delta):
            failed = True
            print(f"The control did not fail at delta {delta}. Use more repeats.")
    return int(failed)


def certify_table(path: str) -> int:
    """Print how far each bound lies from its estimate, over five fits to 80% of a table."""
    import pandas as pd

    table = pd.read_csv(path, keep_default_na=False).drop_duplicates()
    y, X = table.pop("target").to_numpy(), pd.get_dummies(table).to_numpy(dtype=float)
    metrics, figures = [*RATES, "roc_auc", "brier_score"], []
    for seed in range(5):
        rows = np.random.default_rng(seed).permutation(len(y))[: int(0.8 * len(y))]
        model = Classifier(split_prior=True, random_state=seed).fit(X[rows], y[rows])
        found = certify_metrics(model, X[rows], y[rows], metrics)
        figures.append([(found.estimate(name), found.bound(name)) for name in metrics])
    print("| metric | estimate | bound | largest gap |\n" + "| --- " * 4 + "|")
    for name, (estimates, bounds) in zip(metrics, np.transpose(figures, (1, 2, 0)), strict=True):
        gap = np.abs(estimates - bounds).max()
        print(f"| `{name}` | {estimates.mean():.3f} | {bounds.mean():.3f} | {gap:.4f} |")
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="run the modes and worlds that hold all of these")
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--table", help="a CSV file with two labels in its column 'target'")
    given = parser.parse_args()
    sys.exit(
        certify_table(given.table)
        if given.table
        else simulate(given.repeats, given.jobs, given.words)
    )
