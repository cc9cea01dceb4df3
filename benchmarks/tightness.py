"""Measure bounds and test errors on public data sets, beside scikit-learn's and a hold-out's.

python -m benchmarks.tightness [data folder]
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, QuantileRegressor
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import (
    PACBayesLinearRegressor,
    PACBayesLogisticClassifier,
    VacuousBoundWarning,
    holdout_certificate,
)

from .data_sets import (
    BINARY,
    MULTICLASS,
    REGRESSION,
    geometric_mean,
    mean_error,
    measured,
    parser,
    split,
)
from .tables import print_header, print_row

MODES = {"default": {}, "tightest": {"objective": "bound"}, "split": {"split_prior": True}}
# The kl bound in the plot data of Wu and Seldin's split-kl code (YiShanAngWu/Split-KL-R, commit
# 331d273). It is on the Gibbs risk, and its rows are their own: we did not drop copies from them.
PUBLISHED = {
    "haberman": 0.41,
    "wisconsin": 0.137,
    "tictactoe": 0.13,
    "banknote": 0.099,
    "krvskp": 0.091,
    "spambase": 0.275,
    "mushroom": 0.015,
    "adult": 0.195,
}


def measure(X: Any, y: Any, regression: bool, seed: int) -> dict[str, float]:
    """Return the figures of one 80/20 split."""
    warnings.simplefilter("ignore", VacuousBoundWarning)  # on haberman, no bound beats guessing
    train, test = split(len(y), seed)
    figures = {}

    def baseline(rows: Any) -> Any:
        model = (
            QuantileRegressor(alpha=0, solver="highs-ipm")
            if regression
            else LogisticRegression(max_iter=1000)
        )
        return make_pipeline(StandardScaler(), model).fit(X[rows], y[rows])

    def record(name: str, model: Any) -> None:
        figures[f"{name} error"] = mean_error(model, X[test], y[test], regression)
        if not regression:
            figures[f"{name} log-loss"] = log_loss(
                y[test], model.predict_proba(X[test]), labels=model.classes_
            )

    record("baseline", baseline(train))
    fitted, held = np.split(train, [len(train) // 2])
    figures["hold-out"] = holdout_certificate(baseline(fitted), X[held], y[held]).bound
    for mode, params in MODES.items():
        kind = PACBayesLinearRegressor if regression else PACBayesLogisticClassifier
        model = kind(random_state=seed, **params).fit(X[train], y[train])
        figures[mode] = model.generalisation_bound_
        figures[f"{mode} Gibbs"] = model.certificate_.gibbs_bound
        record(mode, model)
    return figures


def summary(table: pd.DataFrame, regression: bool) -> dict[str, str]:
    lines = {}
    for mode in MODES:
        lines[f"{mode} bound ÷ the hold-out's"] = (
            f"{geometric_mean(table[mode] / table['hold-out']):.2f}"
        )
    for mode in MODES:
        ours, theirs = table[f"{mode} error"], table["baseline error"]
        lines[f"{mode} test error, against the baseline's"] = (
            f"{geometric_mean(ours / theirs) - 1:+.2%}"
            if regression
            else f"{(ours - theirs).mean():+.4f}"
        )
    if not regression:
        # Both log-losses are all but 0 on mushroom, so their ratio means nothing.
        priced = table.drop(index="mushroom", errors="ignore")
        ratio = geometric_mean(priced["default log-loss"] / priced["baseline log-loss"])
        lines["default log-loss ÷ the baseline's"] = f"{ratio:.2f}"
    return lines


def main() -> None:
    columns = ["baseline error", *(f"{mode}{end}" for mode in MODES for end in ("", " error"))]
    table = measured(measure, parser(__doc__).parse_args(), [*columns, "hold-out"])
    tasks = {"two classes": BINARY, "more classes": MULTICLASS, "regressors": REGRESSION}
    results = [summary(table.filter(each, axis=0), each is REGRESSION) for each in tasks.values()]
    print_header("measure", *tasks)
    for name, cells in pd.DataFrame(results).fillna("").items():
        print_row(name, *cells)
    print()
    print_header("data set", "tightest", "its Gibbs bound", "published")
    for name, row in table.filter(PUBLISHED, axis=0).iterrows():
        print_row(name, f"{row['tightest']:.3g}", f"{row['tightest Gibbs']:.3g}", PUBLISHED[name])


if __name__ == "__main__":
    main()
