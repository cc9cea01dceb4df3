"""What a model of all the rows gets by `transfer_certificate`, and how often that is false.

python -m benchmarks.transfer [data folder]

Each classification set of over 1,000 rows, but mushroom,
gives at most 12,000 training rows, and half of them have their labels hidden.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    PACBayesLogisticClassifier,
    transfer_certificate,
)

from .data_sets import geometric_mean, mean_error, measured, parser, split
from .tables import print_header, print_row

SETS = ("banknote", "krvskp", "spambase", "adult", "digits", "segment", "satimage")
Predict = Callable[[Any], Any]


def _truth(X: Any) -> Any:
    return X[:, 0] + X[:, 1]


def _spiteful(first: Any, X: Any, y: Any) -> Predict:
    """Differ only where the first model is right, which makes the triangle inequality exact."""

    def predict(rows: Any) -> Any:
        own = first.predict(rows)
        return np.where((own == (_truth(rows) > 0)) & (rows[:, 2] > 1), ~own, own)

    return predict


# The risk, and from the first model and its rows to the one that ships.
OTHERS: dict[str, tuple[str, Callable[[Any, Any, Any], Predict]]] = {
    "refit": ("error rate", lambda first, X, y: clone(first.estimator).fit(X, y).predict),
    "coarsened": (
        "error rate",
        lambda first, *_: lambda rows: first.predict(3 * np.round(rows / 3)),
    ),
    "disagrees where the first is right": ("error rate", _spiteful),
    **{
        f"twice the first's {loss.replace('_', ' ')}": (
            loss,
            lambda first, *_: lambda rows: 2 * first.predict(rows) - _truth(rows),
        )
        for loss in ("absolute_error", "squared_error")
    },
}


def false_shares(name: str, repeats: int, delta: float) -> tuple[float, float]:
    """Return how often the certificate is false, and how often the first model's would be."""
    (risk, ship), rng = OTHERS[name], np.random.default_rng(0)
    population, false = rng.normal(size=(40_000, 3)), []
    for _ in range(repeats):
        X, unlabelled = rng.normal(size=(2, 600, 3))
        if risk == "error rate":
            y, truth = _truth(X) > 0, _truth(population) > 0
            first = CertifiedClassifier(_first_column(LogisticRegression()), delta=delta)
        else:
            y, truth = _truth(X), _truth(population)
            first = CertifiedRegressor(_first_column(LinearRegression()), loss=risk, delta=delta)
        predict = ship(first.fit(X, y), X, y)
        certificate = transfer_certificate(first, predict, unlabelled)
        errors = np.abs(1.0 * predict(population) - truth)
        loss = np.minimum(errors, certificate.loss_cap or 1) ** (1 + (risk == "squared_error"))
        false.append(loss.mean() > np.array([certificate.bound, first.generalisation_bound_]))
    ours, control = np.mean(false, axis=0)
    return float(ours), float(control)


def _first_column(model: Any) -> Any:
    return make_pipeline(make_column_transformer(("passthrough", [0])), model)


def measure(X: Any, y: Any, regression: bool, seed: int) -> dict[str, float]:
    warnings.simplefilter("ignore", UserWarning)
    train, test = split(len(y), seed)
    labelled, hidden = np.array_split(train[:12_000], 2)
    trees, figures = HistGradientBoostingClassifier(random_state=seed), {}
    for name, (first, refit) in {
        "linear": (
            PACBayesLogisticClassifier(split_prior=True, random_state=seed),
            PACBayesLogisticClassifier(random_state=seed),
        ),
        "trees": (CertifiedClassifier(trees, random_state=seed), trees),
    }.items():
        for model in first, refit:
            model.fit(X[labelled], y[labelled])
        figures |= {
            f"{name} split": first.generalisation_bound_,
            f"{name} own": getattr(refit, "generalisation_bound_", np.nan),
            f"{name} transfer": transfer_certificate(first, refit, X[hidden]).bound,
            f"{name} split error": mean_error(first, X[test], y[test], regression),
            f"{name} refit error": mean_error(refit, X[test], y[test], regression),
        }
    return figures


def main() -> None:
    kinds = "split", "transfer", "split error", "refit error"
    columns = ["linear own", *(f"{name} {kind}" for name in ("linear", "trees") for kind in kinds)]
    table = measured(measure, parser(__doc__).parse_args(), columns, SETS).dropna(axis=1)
    ratios = ("transfer", "own"), ("transfer", "split"), ("refit error", "split error")
    for name in "linear", "trees":
        for top, bottom in ratios:
            if f"{name} {bottom}" in table:
                ratio = geometric_mean(table[f"{name} {top}"] / table[f"{name} {bottom}"])
                print(f"{name} {top} ÷ {bottom}: {ratio:.3f}")
    print()
    print_header("the model that ships", "δ", "false", "the first bound alone")
    for name in OTHERS:
        for delta in 0.05, 0.5:
            ours, control = false_shares(name, 200, delta)
            print_row(name, delta, f"{ours:.3f}", f"{control:.3f}")


if __name__ == "__main__":
    main()
