"""Set CertifiedClassifier and CertifiedRegressor beside the best models on a hold-out.

python -m benchmarks.any_model [data folder]

The folder is as for `benchmarks.tightness`. The hold-outs' figures are in rivals.csv. A ratio is
the geometric mean over the data sets. The last table sets a fit's time against its plain fits'.
"""

import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn import ensemble
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_limits

from skpacbayes import CertifiedClassifier, CertifiedRegressor, PACBayesLogisticClassifier

from .holdout import GRID
from .tightness import arguments, geometric_mean, load, split, test_error

RIVALS = pd.read_csv(Path(__file__).with_name("rivals.csv"), index_col="dataset")
FRACTIONS = {"½": 1 / 2, "⅔": 2 / 3}
SVM_ROWS = 9000  # from here up, a kernel machine is left out of the stack


def stack(regression: bool, n_rows: int, seed: int) -> Any:
    kind = "Regressor" if regression else "Classifier"
    linear, svm = (RidgeCV(), SVR(C=3)) if regression else (LogisticRegression(), SVC(C=3))
    svm = make_pipeline(StandardScaler(), svm)
    members = {
        "linear": make_pipeline(StandardScaler(), linear),
        "boosting": getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=seed),
        "trees": getattr(ensemble, f"ExtraTrees{kind}")(random_state=seed),
        "svm": TransformedTargetRegressor(svm, transformer=StandardScaler()) if regression else svm,
    }
    last = LinearRegression(positive=True) if regression else None
    chosen = [*members.items()][: 4 if n_rows < SVM_ROWS else 3]
    return getattr(ensemble, f"Stacking{kind}")(chosen, last, cv=3)


def measure(X: Any, y: Any, regression: bool, seed: int) -> dict[str, float]:
    """Return the figures of one 80/20 split."""
    warnings.simplefilter("ignore")  # on haberman no bound beats guessing, and lbfgs may stop early
    train, test = split(len(y), seed)
    wrapper = CertifiedRegressor if regression else CertifiedClassifier
    models = {
        name: wrapper(stack(regression, share * len(train), seed), prior_fraction=share)
        for name, share in FRACTIONS.items()
    }
    if not regression:
        search = GridSearchCV(PACBayesLogisticClassifier(random_state=seed), GRID, cv=3)
        models["search"] = CertifiedClassifier(search, prior_fraction=0.5)
        models["untuned"] = PACBayesLogisticClassifier(split_prior=True)
    figures = {}
    for name, model in models.items():
        figures[name] = (
            model.set_params(random_state=seed).fit(X[train], y[train]).certificate_.bound
        )
        figures[f"{name} error"] = test_error(model, X[test], y[test], regression)
    return figures


def time_ratio(estimator: Any, X: Any, y: Any, repeats: int = 5) -> float:
    """Return the processor time of a fit, over that of its three plain fits and predictions."""
    wrapper = CertifiedRegressor if y.dtype.kind == "f" else CertifiedClassifier

    def plain() -> None:
        for fold, rest in KFold(3, shuffle=True, random_state=0).split(X):
            clone(estimator).fit(X[fold], y[fold]).predict(X[rest])

    def seconds(function: Any) -> float:
        start = time.process_time()
        function()
        return time.process_time() - start

    pairs = [
        (seconds(lambda: wrapper(estimator).fit(X, y)), seconds(plain)) for _ in range(repeats)
    ]
    ours, theirs = np.min(pairs, axis=0)
    return float(ours / theirs)


@threadpool_limits.wrap(limits=1)  # threads that wait for each other would count as work
def print_times() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 20))
    target = X[:, 0] * X[:, 1] + np.sin(X[:, 2]) + X[:, 3] + 0.3 * rng.normal(size=len(X))
    labels = (target > 0).astype(int)
    print("\n| 100,000 × 20 | time ÷ the plain fits' |\n| --- | --- |")
    for estimator, y in (
        (ensemble.HistGradientBoostingClassifier(early_stopping=False), labels),
        (ensemble.HistGradientBoostingRegressor(early_stopping=False), target),
        (ensemble.ExtraTreesClassifier(10, random_state=0), labels),
        (LogisticRegression(), labels),
    ):
        print(f"| `{type(estimator).__name__}` | {time_ratio(estimator, X, y):.2f} |", flush=True)


def main() -> None:
    options, rows = arguments(__doc__), {}
    print(f"| data set | ½ | ⅔ | best of four | boosting | stack |\n|{' --- |' * 6}")
    for name, rival in RIVALS.iterrows():
        if (data := load(name, options.folder)) is None:
            continue
        n_seeds = 5 if len(data[1]) < 2000 else 2 if len(data[1]) < 8000 else 1
        runs = Parallel(options.jobs)(
            delayed(measure)(*data, rival.task == "regression", seed) for seed in range(n_seeds)
        )
        row = rows[name] = pd.DataFrame(runs).mean()
        cells = [*row[list(FRACTIONS)], *rival[["best", "boosting", "stack"]]]
        print(f"| {name} | {' | '.join(f'{each:.3g}' for each in cells)} |", flush=True)
    table = pd.DataFrame(rows).T
    print("\n| the stack's bound ÷ a 50% hold-out's of | at ½ | at ⅔ |\n| --- | --- | --- |")
    for rival in ("best", "boosting", "stack"):
        ratios = (geometric_mean(table[name] / RIVALS[rival][table.index]) for name in FRACTIONS)
        print(f"| {rival} | {' | '.join(f'{each:.3f}' for each in ratios)} |")
    erring = table[(table["½ error"] > 0) & (table["⅔ error"] > 0)]
    print(f"\nTest error at ⅔ ÷ at ½: {geometric_mean(erring['⅔ error'] / erring['½ error']):.3f}")
    searched = (table["search"] / table["untuned"]).dropna()
    print(f"A 3 × 3 search inside ÷ the untuned split bound: {geometric_mean(searched):.3f}")
    print_times()


if __name__ == "__main__":
    main()
