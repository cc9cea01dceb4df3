"""Set `CertifiedThresholdClassifier` beside MAPIE, and count how often it misses a requirement.

python -m benchmarks.thresholds [data folder]

The folder is as for `benchmarks.tightness`. MAPIE is run if it is installed. Otherwise its figures
are those of version 1.6, in thresholds.csv.
"""

import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import CertifiedThresholdClassifier, UncertifiableError

from .threshold_worlds import WORLDS, false_counterparts, false_later_bounds, false_shares
from .tightness import arguments, load, split

STORED = pd.read_csv(Path(__file__).with_name("thresholds.csv"))
METHODS = {"mapie_holm": "bonferroni_holm", "mapie_fixed_sequence": "fixed_sequence"}
DELTA = 0.05
# Those that test a whole grid take longer, and their controls fail by a wide margin.
REPEATS = dict.fromkeys([*WORLDS, "counterpart"], 1000) | {"precision": 200, "later bounds": 200}
SIMULATIONS = {name: partial(false_shares, name) for name in WORLDS}
SIMULATIONS |= {"counterpart": false_counterparts, "later bounds": false_later_bounds}


def measure(X: Any, y: Any, metric: str, required: float, seed: int) -> dict[str, float]:
    """Return the test specificity that a recall leaves, or the recall that a precision leaves."""
    warnings.simplefilter("ignore", UserWarning)  # that no threshold, or no useful one, passes
    labels, counts = np.unique(y, return_counts=True)
    y = (y == labels[counts.argmin()]).astype(int)
    train, test = split(len(y), seed)
    fit, held = np.split(train, [len(train) // 2])
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[fit], y[fit])
    label = int(metric == "precision")

    def left(chosen: Any) -> float:
        return float(np.mean(chosen.predict(X[test])[y[test] == label] == label))

    ours = CertifiedThresholdClassifier(model, {metric: required}, held_out=True, delta=DELTA)
    try:
        figures = {"ours": left(ours.fit(X[held], y[held]))}
    except UncertifiableError:
        figures = {"ours": 0.0}
    for name, method in METHODS.items() if find_spec("mapie") else ():
        from mapie.risk_control import BinaryClassificationController

        rival = BinaryClassificationController(
            model.predict_proba, metric, required, 1 - DELTA, fwer_method=method
        )
        rival.calibrate(X[held], y[held])
        figures[name] = 0.0 if rival.best_predict_param is None else left(rival)
    return figures


def compare(folder: Path | None, jobs: int) -> None:
    print(f"| required | data set | ours | MAPIE, Holm | MAPIE, fixed sequence |\n|{' --- |' * 5}")
    for (metric, required), stored in STORED.groupby(["metric", "required"]):
        rows = {}
        for _, row in stored.iterrows():
            if (data := load(row.dataset, folder)) is not None:
                seeds = range(10 if len(data[1]) < 5000 else 3)
                runs = Parallel(jobs)(delayed(measure)(*data, metric, required, s) for s in seeds)
                rows[row.dataset] = {**row[list(METHODS)], **pd.DataFrame(runs).mean()}
        table = pd.DataFrame(rows).T[["ours", *METHODS]]
        table.loc["mean"] = table.mean()
        for name, figures in table.iterrows():
            cells = " | ".join(f"{figure:.4f}" for figure in figures)
            print(f"| {metric} ≥ {required} | {name} | {cells} |", flush=True)


def simulate(delta: float, jobs: int) -> None:
    print(f"\n| world | samples | false, at δ = {delta} | its control |\n|{' --- |' * 4}")
    runs = (delayed(run)(REPEATS[name], delta) for name, run in SIMULATIONS.items())
    shares = Parallel(jobs, return_as="generator")(runs)
    for name, (ours, control) in zip(SIMULATIONS, shares, strict=True):
        print(f"| {name} | {REPEATS[name]:,} | {ours:.3f} | {control:.3f} |", flush=True)


if __name__ == "__main__":
    options = arguments(__doc__)
    compare(options.folder, options.jobs)
    simulate(DELTA, options.jobs)
