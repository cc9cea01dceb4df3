"""Set `split_prior=True` beside a hold-out of each size, and measure what a search costs.

python -m benchmarks.holdout [data folder]
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import (
    PACBayesLinearRegressor,
    PACBayesLogisticClassifier,
    VacuousBoundWarning,
    holdout_certificate,
)

from .data_sets import REGRESSION, geometric_mean, mean_error, measured, parser, split
from .tables import print_header, print_row

FRACTIONS = {"½": 2, "⅔": 3, "0.8": 5}  # and the blocks, of which one is held out
GRID = {"alpha": [0.6, 0.8, 1], "prior_variance": [0.1, 1, 10]}


def measure(X: Any, y: Any, regression: bool, seed: int) -> dict[str, float]:
    """Return the figures of one 80/20 split."""
    warnings.simplefilter("ignore", VacuousBoundWarning)  # on haberman, no bound beats guessing
    train, test = split(len(y), seed)
    kind = PACBayesLinearRegressor if regression else PACBayesLogisticClassifier

    def rival(rows: Any) -> Any:
        logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        return (kind(random_state=seed) if regression else logistic).fit(X[rows], y[rows])

    def record(name: str, model: Any) -> None:
        figures[name] = model.generalisation_bound_
        figures[f"{name} error"] = mean_error(model, X[test], y[test], regression)

    figures = {"all rows error": mean_error(rival(train), X[test], y[test], regression)}
    for name, blocks in FRACTIONS.items():
        model = kind(split_prior=True, prior_fraction=1 - 1 / blocks, random_state=seed)
        record(name, model.fit(X[train], y[train]))
        bounds = [
            holdout_certificate(rival(train[~np.isin(train, held)]), X[held], y[held]).bound
            for held in np.array_split(train, blocks)
        ]
        figures[f"hold-out at {name}"] = float(np.mean(bounds))
    model = kind(split_prior=True, random_state=seed)
    search = GridSearchCV(
        model, GRID, cv=3, scoring="neg_mean_absolute_error" if regression else None
    )
    record("searched", search.fit(X[train], y[train]).best_estimator_)
    if not regression:
        record("balanced", model.set_params(class_weight="balanced").fit(X[train], y[train]))
    return figures


def summary(table: pd.DataFrame, regression: bool) -> dict[str, str]:
    lines = {}

    def ratio(name: str, ours: str, theirs: str) -> None:
        ratios = table[ours] / table[theirs]
        lines[name] = f"{geometric_mean(ratios):.3f} ({(ratios > 1).sum()} of {len(ratios)})"

    def excess(name: str, *models: str) -> None:
        ours, theirs = (table[f"{each} error"] for each in models)
        change = geometric_mean(ours / theirs) - 1 if regression else (ours - theirs).mean()
        lines[name] = f"{change:+.2%}" if regression else f"{change:+.4f}"

    for name in FRACTIONS:
        ratio(f"bound at {name} ÷ the hold-out's", name, f"hold-out at {name}")
        excess(f"test error at {name}, against all rows", name, "all rows")
    ratio("bound after a search ÷ before", "searched", "½")
    excess("test error after a search, against before", "searched", "½")
    if not regression:
        ratio("bound with balanced classes ÷ without", "balanced", "½")
    return lines


def main() -> None:
    columns = [each for name in FRACTIONS for each in (name, f"hold-out at {name}")]
    table = measured(measure, parser(__doc__).parse_args(), [*columns, "searched"])
    results = [summary(table[table.index.isin(REGRESSION) == each], each) for each in (False, True)]
    print_header("measure", "classifiers", "regressors")
    for name, cells in pd.DataFrame(results).fillna("").items():
        print_row(name, *cells)


if __name__ == "__main__":
    main()
