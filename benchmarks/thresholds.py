"""Set `CertifiedThresholdClassifier` beside MAPIE, and count how often it misses a requirement.

python -m benchmarks.thresholds [data folder] [--only compare|simulate]
"""

import argparse
import warnings
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from mapie.risk_control import BinaryClassificationController
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import CertifiedThresholdClassifier, UncertifiableError

from .data_sets import BINARY, measured, parser, split
from .tables import print_header, print_row
from .threshold_worlds import WORLDS, false_counterparts, false_later_bounds, false_shares

REQUIRED = {"precision": 0.8, "recall": 0.9}
METHODS = {"MAPIE, Holm": "bonferroni_holm", "MAPIE, fixed sequence": "fixed_sequence"}
DELTA = 0.05
# Those that test a whole grid take longer, and their controls fail by a wide margin.
REPEATS = dict.fromkeys([*WORLDS, "counterpart"], 1000) | {"precision": 200, "later bounds": 200}
SIMULATIONS = {name: partial(false_shares, name) for name in WORLDS}
SIMULATIONS |= {"counterpart": false_counterparts, "later bounds": false_later_bounds}


def measure(metric: str, X: Any, y: Any, _: bool, seed: int) -> dict[str, float]:
    """Return the test specificity that a recall leaves, or the recall that a precision leaves."""
    warnings.simplefilter("ignore", UserWarning)  # that no threshold, or no useful one, passes
    labels, counts = np.unique(y, return_counts=True)
    y = (y == labels[counts.argmin()]).astype(int)
    train, test = split(len(y), seed)
    fit, held = np.split(train, [len(train) // 2])
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[fit], y[fit])
    label, required = int(metric == "precision"), REQUIRED[metric]

    def left(chosen: Any) -> float:
        return float(np.mean(chosen.predict(X[test])[y[test] == label] == label))

    ours = CertifiedThresholdClassifier(model, {metric: required}, held_out=True, delta=DELTA)
    try:
        figures = {"ours": left(ours.fit(X[held], y[held]))}
    except UncertifiableError:
        figures = {"ours": 0.0}
    for name, method in METHODS.items():
        rival = BinaryClassificationController(
            model.predict_proba, metric, required, 1 - DELTA, fwer_method=method
        )
        rival.calibrate(X[held], y[held])
        figures[name] = 0.0 if rival.best_predict_param is None else left(rival)
    return figures


def compare(options: argparse.Namespace) -> None:
    columns, means = ["ours", *METHODS], {}
    for metric, required in REQUIRED.items():
        print(name := f"{metric} ≥ {required}", end="\n\n")
        means[name] = measured(partial(measure, metric), options, columns, BINARY).mean()
    print_header("required", *columns)
    for name, figures in means.items():
        print_row(name, *(f"{figures[each]:.3f}" for each in columns))
    print()


def simulate(options: argparse.Namespace) -> None:
    print_header("world", "samples", f"false, at δ = {DELTA}", "its control")
    runs = (delayed(run)(REPEATS[name], DELTA) for name, run in SIMULATIONS.items())
    shares = Parallel(options.jobs, return_as="generator")(runs)
    for name, (ours, control) in zip(SIMULATIONS, shares, strict=True):
        print_row(name, f"{REPEATS[name]:,}", f"{ours:.3f}", f"{control:.3f}")


def main() -> None:
    parts, arguments = {"compare": compare, "simulate": simulate}, parser(__doc__, seeds=10)
    arguments.add_argument("--only", choices=parts)
    options = arguments.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](options)


if __name__ == "__main__":
    main()
