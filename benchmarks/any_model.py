"""Set CertifiedClassifier and CertifiedRegressor beside the best models on a hold-out.

python -m benchmarks.any_model [data folder]

Both sides fit on half of the training rows. A ratio is the geometric mean over the data sets.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    PACBayesLinearRegressor,
    PACBayesLogisticClassifier,
    holdout_certificate,
)

from .data_sets import geometric_mean, measured, parser, split
from .tables import print_header, print_row

FAMILIES = ["linear", "boosting", "trees", "svm"]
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


def hold_outs(X: Any, y: Any, regression: bool, seed: int, fit: Any, held: Any) -> dict[str, float]:
    """Return the bounds of the stack and of each family. The stack has fitted three of those."""
    whole = stack(regression, len(fit), seed).fit(X[fit], y[fit])
    linear = (PACBayesLinearRegressor if regression else PACBayesLogisticClassifier)(
        random_state=seed
    )
    models = {**whole.named_estimators_, "linear": linear.fit(X[fit], y[fit]), "stack": whole}
    return {
        name: holdout_certificate(each, X[held], y[held]).bound for name, each in models.items()
    }


def measure(X: Any, y: Any, regression: bool, seed: int) -> dict[str, float]:
    """Return the figures of one 80/20 split."""
    warnings.simplefilter("ignore")  # on haberman no bound beats guessing, and lbfgs may stop early
    train, _ = split(len(y), seed)
    halves = np.array_split(train, 2)
    rivals = [hold_outs(X, y, regression, seed, *each) for each in (halves, halves[::-1])]
    ours = (CertifiedRegressor if regression else CertifiedClassifier)(
        stack(regression, len(train) // 2, seed), prior_fraction=0.5, random_state=seed
    )
    return {"ours": ours.fit(X[train], y[train]).certificate_.bound, **pd.DataFrame(rivals).mean()}


def main() -> None:
    table = measured(measure, parser(__doc__).parse_args(), ["ours", "stack", *FAMILIES])
    rivals = {
        "the same stack": table["stack"],
        "the best of the four, in hindsight": table[FAMILIES].min(axis=1),
        "boosted trees": table["boosting"],
    }
    print_header("our bound on the stack ÷ a hold-out's on", "ratio", "above 1")
    for name, bounds in rivals.items():
        ratios = table["ours"] / bounds
        print_row(name, f"{geometric_mean(ratios):.3f}", f"{(ratios > 1).sum()} of {len(ratios)}")


if __name__ == "__main__":
    main()
