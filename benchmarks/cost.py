"""What a certificate costs, against one plain fit of the same model on all the rows.

    python -m benchmarks.cost [CASE ...]

Each figure is the least processor time of a few fits on one thread, which other work on the
machine hardly moves.
"""

import argparse
import math
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone, is_regressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from skpacbayes import CertifiedClassifier, PACBayesLinearRegressor
from skpacbayes.exceptions import VacuousBoundWarning


class Case(NamedTuple):
    plain: Callable[[], Any]
    certified: Callable[[Any], Any]  # given the plain model
    shape: tuple[int, int]
    is_frame: bool = False


def lightgbm() -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=1, verbose=-1)


def logistic() -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression())


def split_regressor(_: Any) -> Any:
    return PACBayesLinearRegressor(loss="squared_error", split_prior=True)


CASES = {
    "lightgbm": Case(lightgbm, CertifiedClassifier, (1_000_000, 20)),
    "logistic": Case(logistic, CertifiedClassifier, (1_000_000, 20)),
    "wide": Case(LogisticRegression, CertifiedClassifier, (500, 3000), is_frame=True),
    "ridge": Case(Ridge, split_regressor, (1_000_000, 50)),
}


def sample(case: Case, numeric: bool) -> tuple[Any, np.ndarray]:
    """Return Gaussian features, with a noisy linear target or its sign."""
    generator = np.random.default_rng(0)
    X = generator.normal(size=case.shape)
    y = X[:, :20] @ generator.normal(size=20) / math.sqrt(20) + 0.5 * generator.normal(size=len(X))
    return pd.DataFrame(X).add_prefix("x") if case.is_frame else X, y if numeric else (y > 0) * 1


def measure(case: Case, repeats: int) -> tuple[float, float, float]:
    """Return the seconds of the plain fit and of the certified one, and the bound."""
    plain = case.plain()
    X, y = sample(case, is_regressor(plain))
    least = [math.inf, math.inf]
    for _ in range(repeats):
        for place, model in enumerate([clone(plain), case.certified(plain)]):
            start = time.process_time()
            model.fit(X, y)
            least[place] = min(least[place], time.process_time() - start)
    return least[0], least[1], model.generalisation_bound_


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore", VacuousBoundWarning)
    print("| case | rows × columns | plain, s | certified, s | ratio | bound |")
    print("| --- " * 6 + "|")
    for name in options.cases or CASES:
        case = CASES[name]
        with threadpool_limits(1):
            plain, certified, bound = measure(case, options.repeats)
        print(
            f"| {name} | {case.shape[0]:,} × {case.shape[1]:,} | {plain:.3f} | {certified:.3f} "
            f"| {certified / plain:.2f} | {bound:.5f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
