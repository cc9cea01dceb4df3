"""Time `fit`, certificate included, as a ratio to scikit-learn's in the same run.

python -m benchmarks.speed [word ...]    runs the cases whose names contain every word
"""

import argparse
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.linear_model import HuberRegressor, LogisticRegression, QuantileRegressor, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from skpacbayes import PACBayesLinearRegressor, PACBayesLogisticClassifier, VacuousBoundWarning

Data = tuple[Any, Any]
Job = Callable[[Any, Any], object]


def correlated(n_rows: int, n_features: int, *, labels: bool) -> Data:
    """Return Gaussian features with correlations 0.7^|i − j|, and a noisy linear target."""
    rng = np.random.default_rng(0)
    gaps = np.abs(np.subtract.outer(np.arange(n_features), np.arange(n_features)))
    X = rng.normal(size=(n_rows, n_features)) @ np.linalg.cholesky(0.7**gaps).T
    return X, noisy_target(X, rng, labels=labels)


def scattered(n_rows: int, n_features: int, per_row: int) -> Data:
    rng = np.random.default_rng(0)
    positions = (
        np.repeat(np.arange(n_rows), per_row),
        rng.integers(n_features, size=n_rows * per_row),
    )
    X = sparse.csr_matrix((rng.normal(size=n_rows * per_row), positions), (n_rows, n_features))
    return X, noisy_target(X, rng, labels=True)


def noisy_target(X: Any, rng: np.random.Generator, *, labels: bool) -> Any:
    score = X @ rng.normal(size=X.shape[1])
    y = 3 * score / score.std() + rng.logistic(size=len(score))
    return (y > 0).astype(int) if labels else y


def seconds(jobs: list[Callable[[], object]]) -> list[float]:
    """Return each job's best time. The jobs take turns, so that they share any disturbance."""
    times: list[list[float]] = []
    while len(times) < 3 or (len(times) < 30 and np.sum(times) < 3):
        times.append([])
        for job in jobs:
            start = time.perf_counter()
            job()
            times[-1].append(time.perf_counter() - start)
    return np.min(times, axis=0).tolist()


def standardised(model: Any, *, validate: bool = False) -> Job:
    def job(X: Any, y: Any) -> None:
        pipeline = make_pipeline(StandardScaler(), model).fit(X, y)
        if validate:
            cross_val_score(pipeline, X, y, cv=5)

    return job


def logistic(*, validate: bool = False) -> list[Job]:
    solvers = ("lbfgs", "newton-cholesky")
    return [standardised(LogisticRegression(solver=each), validate=validate) for each in solvers]


def fit_ratio(data: Callable[[], Data], ours: Any, peers: list[Job]) -> tuple[float, float]:
    X, y = data()
    mine, *theirs = seconds([partial(job, X, y) for job in (ours.fit, *peers)])
    return mine, min(theirs)


def predict_ratio(ours: Any, peer: Any, *, labels: bool) -> tuple[float, float]:
    X, y = correlated(1_000_000, 50, labels=labels)
    mine, theirs = seconds(
        [partial(each.fit(X[:5000], y[:5000]).predict, X) for each in (ours, peer)]
    )
    return mine, theirs


def growth(ours: Any, *, labels: bool) -> tuple[float, float]:
    X, y = correlated(1_000_000, 50, labels=labels)
    large, small = seconds([partial(ours.fit, X[:n], y[:n]) for n in (1_000_000, 100_000)])
    return large, small


def memory(ours: Any, *, labels: bool) -> tuple[float, float]:
    """Return the gigabytes that a fit on a read-only memory map allocates, and those of X."""
    X, y = correlated(1_000_000, 50, labels=labels)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder) / "X.npy", X)
        tracemalloc.start()
        ours.fit(np.load(Path(folder) / "X.npy", mmap_mode="r"), y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak / 1e9, X.nbytes / 1e9


def cases() -> dict[tuple[str, str], Callable[[], tuple[float, float]]]:
    classifier, regressor = PACBayesLogisticClassifier(), PACBayesLinearRegressor()
    classes, values = (
        partial(partial, correlated, labels=True),
        partial(partial, correlated, labels=False),
    )
    validated, once = "`LogisticRegression`, fit and 5-fold CV", "`LogisticRegression`"
    fits = {
        ("classifier, 1,000 × 20", validated): (
            classes(1000, 20),
            classifier,
            logistic(validate=True),
        ),
        ("classifier, digits", validated): (
            partial(load_digits, return_X_y=True),
            classifier,
            logistic(validate=True),
        ),
        ("classifier, 100,000 × 50", once): (classes(100_000, 50), classifier, logistic()),
        ("classifier, 1,000,000 × 50", once): (classes(1_000_000, 50), classifier, logistic()),
        ("classifier, sparse 100,000 × 50,000", f"{once}, unscaled"): (
            partial(scattered, 100_000, 50_000, 50),
            classifier,
            [LogisticRegression().fit],
        ),
        ("regressor, 1,000 × 20", "`QuantileRegressor`"): (
            values(1000, 20),
            regressor,
            [standardised(QuantileRegressor(alpha=0))],
        ),
        ("regressor, 100,000 × 50", "`HuberRegressor`"): (
            values(100_000, 50),
            regressor,
            [standardised(HuberRegressor())],
        ),
        ("regressor, 100,000 × 50", "`Ridge`"): (
            values(100_000, 50),
            regressor,
            [standardised(Ridge())],
        ),
    }
    found: dict[tuple[str, str], Callable[[], tuple[float, float]]] = {
        key: partial(fit_ratio, *case) for key, case in fits.items()
    }
    for name, ours, peer in (
        ("classifier", classifier, LogisticRegression()),
        ("regressor", regressor, Ridge()),
    ):
        labels = name == "classifier"
        found[f"{name} `predict`, 1,000,000 × 50", f"`{type(peer).__name__}`"] = partial(
            predict_ratio, ours, peer, labels=labels
        )
        found[f"{name} growth, 1,000,000 × 50", "itself on 100,000 rows"] = partial(
            growth, ours, labels=labels
        )
        found[f"{name} peak memory (GB), 1,000,000 × 50", "the size of X"] = partial(
            memory, ours, labels=labels
        )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--threads", type=int, default=1, help="for BLAS and OpenMP (default: 1)")
    arguments = parser.parse_args()
    threadpool_limits(arguments.threads)
    warnings.simplefilter("ignore", VacuousBoundWarning)
    print("| work | peer | ours (s) | peer (s) | ratio |\n| --- | --- | --- | --- | --- |")
    for (work, peer), measure in cases().items():
        if all(word in work for word in arguments.words):
            mine, theirs = measure()
            print(
                f"| {work} | {peer} | {mine:.3f} | {theirs:.3f} | {mine / theirs:.2f} |", flush=True
            )


if __name__ == "__main__":
    main()
