"""Set intervals, sets and abstention beside MAPIE, and count how often they are false.

python -m benchmarks.decisions FOLDER [truth | intervals | sets | abstention | speed ...]

The folder is as for `benchmarks.tightness`. It needs MAPIE. Times are of one processor.
"""

import math
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mapie.classification import SplitConformalClassifier
from mapie.regression import SplitConformalRegressor
from mapie.risk_control import BinaryClassificationController
from scipy.stats import beta, binom
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from skpacbayes import (
    CertifiedIntervalRegressor,
    CertifiedRegressor,
    CertifiedSelectiveClassifier,
    CertifiedSetClassifier,
    UncertifiableError,
)

from .decision_worlds import WORLDS, false_shares

DELTA, COVERAGE, ERROR, MOST_TRAINED = 0.05, 0.9, 0.05, 12_000
REGRESSION = "diabetes autompg concrete airfoil wine_red power_plant cpu_activity protein"


def distinct_rows(name: str, folder: Path) -> tuple[Any, Any]:
    if hasattr(datasets, f"load_{name}"):
        frame = getattr(datasets, f"load_{name}")(as_frame=True).frame.drop_duplicates()
    else:
        frame = pd.read_csv(folder / f"{name}.csv.gz", keep_default_na=False).drop_duplicates()
    y = frame.pop("target").to_numpy()
    return pd.get_dummies(frame).to_numpy(float), y


def over_splits(measure: Callable[..., dict[str, float]], name: str, folder: Path) -> pd.Series:
    X, y = distinct_rows(name, folder)
    runs = []
    for seed in range(5 if len(y) < 2500 else 1):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [int(0.8 * len(y))])
        runs.append(measure(X[train][:MOST_TRAINED], y[train][:MOST_TRAINED], X[test], y[test]))
    return pd.DataFrame(runs).mean()


def show(table: pd.DataFrame, corner: str = "data set") -> None:
    print(f"\n| {corner} | {' | '.join(table.columns)} |\n|{' --- |' * (table.shape[1] + 1)}")
    for name, row in table.iterrows():
        print(f"| {name} | {' | '.join(f'{each:.3f}' for each in row)} |", flush=True)


def timed(function: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return function(), time.process_time() - start


def thirds(size: int) -> list[Any]:
    return [np.arange(size) % 3 == part for part in range(3)]


def order_statistic(scores: Any) -> float:
    """Return the kth smallest, for the least k with P(Binomial(m, coverage) ≥ k) ≤ δ."""
    return float(np.sort(scores)[int(binom.isf(DELTA, len(scores), COVERAGE))])


def of_intervals(X: Any, y: Any, X_test: Any, y_test: Any) -> dict[str, float]:
    learner = partial(HistGradientBoostingRegressor, random_state=0)
    model, seconds = timed(lambda: CertifiedIntervalRegressor(learner()).fit(X, y))
    low, high = model.predict_interval(X_test).T
    is_inside, width = (low <= y_test) & (y_test <= high), np.mean(high - low)
    hardest, rivals = np.argsort(low - high)[: len(low) // 5], []
    for held in thirds(len(y)):
        fitted = learner().fit(X[~held], y[~held])
        mapie = SplitConformalRegressor(fitted, COVERAGE).conformalize(X[held], y[held])
        ends = mapie.predict_interval(X_test)[1][..., 0].T
        covered = ((ends[0] <= y_test) & (y_test <= ends[1]))[hardest].mean()
        one = 2 * order_statistic(np.abs(fitted.predict(X[held]) - y[held]))
        rivals.append((one, np.mean(ends[1] - ends[0]), covered))
    one, theirs, covered = np.mean(rivals, axis=0)
    return {
        "ours": width,
        "width ÷ hold-out's": one,
        "width ÷ MAPIE's": theirs,
        "coverage": is_inside.mean(),
        "hardest fifth": is_inside[hardest].mean(),
        "MAPIE's there": covered,
        "seconds": seconds,
        "fit ÷ wrapper's": timed(lambda: CertifiedRegressor(learner()).fit(X, y))[1],
    }


def intervals(folder: Path) -> None:
    table = pd.DataFrame({e: over_splits(of_intervals, e, folder) for e in REGRESSION.split()}).T
    table.iloc[:, 1:3] = table.iloc[:, 1:3].rdiv(table["ours"], axis=0)
    table["fit ÷ wrapper's"] = table["seconds"] / table["fit ÷ wrapper's"]
    table = table.drop(columns=["ours", "seconds"])
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    show(table)


def of_sets(X: Any, y: Any, X_test: Any, _: Any) -> dict[str, float]:
    learner, runs = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)), []
    wrapped = CertifiedSetClassifier(learner).fit(X, y).predict_set(X_test)
    for held in thirds(len(y)):
        learner.fit(X[~held], y[~held])
        true = learner.predict_proba(X[held])[y[held][:, None] == learner.classes_]
        ours = CertifiedSetClassifier(learner, held_out=True).fit(X[held], y[held])
        mapie = SplitConformalClassifier(learner, COVERAGE).conformalize(X[held], y[held])
        sets = {
            "ours, held out": ours.predict_set(X_test),
            "ours, wrapped": wrapped,
            "by hand": -learner.predict_proba(X_test) <= order_statistic(-true),
            "MAPIE": mapie.predict_set(X_test)[1],
        }
        runs.append({name: each.sum() / len(X_test) for name, each in sets.items()})
    return dict(pd.DataFrame(runs).mean())


def sets(folder: Path) -> None:
    names = "digits", "segment", "satimage", "spambase", "adult"
    table = pd.DataFrame({name: over_splits(of_sets, name, folder) for name in names}).T
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    show(table)


class GivenProbabilities:
    """A fitted model whose rows are its own probabilities, so that no draw predicts again."""

    def __init__(self, n_classes: int) -> None:
        self.classes_ = np.arange(n_classes)

    def predict_proba(self, X: Any) -> Any:
        return X

    def predict(self, X: Any) -> Any:
        return X.argmax(axis=1)


def binary_search(sure: Any, is_wrong: Any) -> float:
    """Geifman and El-Yaniv's search, which keeps the lowest threshold that passed."""
    values, n_tests, best = np.sort(sure), math.ceil(math.log2(len(sure))), math.inf
    low, high = 0, len(sure) - 1
    for _ in range(n_tests):
        middle = math.ceil((low + high) / 2)
        wrong = is_wrong[sure >= values[middle]]
        if beta.isf(DELTA / n_tests, wrong.sum() + 1, len(wrong) - wrong.sum()) < ERROR:
            high, best = middle, values[middle]
        else:
            low = middle
    return best


def thresholds(chances: Any, y: Any) -> dict[str, float]:
    sure, is_right = chances.max(axis=1), chances.argmax(axis=1) == y
    inner = GivenProbabilities(chances.shape[1])
    model = CertifiedSelectiveClassifier(inner, {"error_rate": ERROR}, held_out=True)
    try:
        ours = model.fit(chances, y, groups=range(len(y))).threshold_
    except UncertifiableError:
        ours = math.inf
    mapie = BinaryClassificationController(
        lambda X: np.column_stack([1 - X[:, 0], X[:, 0]]), "precision", 1 - ERROR, 1 - DELTA
    )
    mapie.calibrate(sure[:, None], is_right.astype(int))
    theirs = math.inf if mapie.best_predict_param is None else mapie.best_predict_param
    return {"ours": ours, "MAPIE": theirs, "binary search": binary_search(sure, ~is_right)}


def abstention(folder: Path) -> None:
    rows = {}
    for name in "adult", "spambase", "satimage":
        (X, y), rng = distinct_rows(name, folder), np.random.default_rng(0)
        y = np.unique(y, return_inverse=True)[1]
        fit, rest = np.split(rng.permutation(len(y)), [1500])
        chances = HistGradientBoostingClassifier().fit(X[fit], y[fit]).predict_proba(X[rest])
        for size in 500, 2000:
            draws = (rng.choice(len(rest), size, replace=False) for _ in range(40))
            found = pd.DataFrame([thresholds(chances[each], y[rest][each]) for each in draws])
            shares = (chances.max(axis=1)[:, None, None] >= found.to_numpy()).mean(axis=(0, 1))
            rows[size, name] = pd.Series(shares, found.columns)
    for size in 500, 2000:
        table = pd.DataFrame(rows)[size].T
        table.loc["mean"] = table.mean()
        show(table, f"from {size:,} rows")


def speed(folder: Path) -> None:
    X, y = distinct_rows("satimage", folder)
    new, rows = np.tile(X, (10, 1)), {}
    logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    boosted = HistGradientBoostingClassifier(max_iter=10)
    for name, learner in {"logistic regression": logistic, "boosted trees": boosted}.items():
        of_sets = CertifiedSetClassifier(learner).fit(X, y)
        selective = CertifiedSelectiveClassifier(learner, {"error_rate": ERROR}).fit(X, y)
        calls = of_sets.estimator_.estimator_.predict_proba, of_sets.predict_set, selective.answers
        times = np.min([[timed(partial(f, new))[1] for f in calls] for _ in range(9)], axis=0)
        rows[name] = dict(zip(("predict_set", "answers"), times[1:] / times[0], strict=True))
    show(pd.DataFrame(rows).T, "time ÷ predict_proba's")


def truth(_: Path) -> None:
    rows = {name: false_shares(name, 300, DELTA) for name in WORLDS}
    show(pd.DataFrame(rows, ["false", "the control misses", "shipped"]).T, "world")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # that some sets are empty, or nothing passes
    parts = {each.__name__: each for each in (truth, intervals, sets, abstention, speed)}
    with threadpool_limits(1):
        for part in sys.argv[2:] or parts:
            parts[part](Path(sys.argv[1]))
