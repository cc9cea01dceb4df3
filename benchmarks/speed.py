"""Time `fit`, certificate included, as a ratio to scikit-learn's in the same run.

python -m benchmarks.speed [word ...]    runs the cases whose names contain every word
python -m benchmarks.speed --brief       runs the split, sparse and two-thread cases alone
python -m benchmarks.speed gate          runs the cost of the checks behind every bound
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import HuberRegressor, LogisticRegression, QuantileRegressor, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from skpacbayes import (
    BoundedLoss,
    CertifiedClassifier,
    PACBayesLinearRegressor,
    PACBayesLogisticClassifier,
    VacuousBoundWarning,
    certify_metrics,
)
from skpacbayes._gate.evidence import Evidence
from skpacbayes._gate.surroundings import Surroundings

from .large_data import categorical, correlated, hashed_text, many_classes, scattered, wide

Data = tuple[Any, Any]
Job = Callable[[Any, Any], object]
Measure = Callable[[], tuple[float, float]]

MODELS = {
    "classifier": PACBayesLogisticClassifier(),
    "split classifier": PACBayesLogisticClassifier(split_prior=True),
    "regressor": PACBayesLinearRegressor(),
    "split squared regressor": PACBayesLinearRegressor(split_prior=True, loss="squared_error"),
}
BRIEF = r"^split (classifier|squared regressor), 1|sparse|two threads"
TIGHT_MODES = [
    {},
    {"objective": "bound"},
    {"split_prior": True},
    {"split_prior": True, "prior_fraction": 0.8},
    {"split_prior": True, "objective": "loss"},
    {"split_prior": True, "objective": "bound"},
]

clock = time.perf_counter


def seconds(
    jobs: list[Callable[[], object]], timer: Callable[[], float] | None = None, rounds: int = 3
) -> list[float]:
    """Return each job's best time. The jobs take turns, so that they share any disturbance."""
    times: list[list[float]] = []
    timer = timer or clock
    # A round that takes long is steady enough by itself.
    while np.sum(times) < (15 if len(times) < rounds else 2) and len(times) < 30:
        times.append([])
        for job in jobs:
            start = timer()
            job()
            times[-1].append(timer() - start)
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


def rows_for(model: Any, n_rows: int, n_features: int = 50) -> Data:
    return correlated(n_rows, n_features, labels=isinstance(model, PACBayesLogisticClassifier))


def predict_ratio(ours: Any, peer: Any) -> tuple[float, float]:
    X, y = rows_for(ours, 1_000_000)
    mine, theirs = seconds(
        [partial(each.fit(X[:5000], y[:5000]).predict, X) for each in (ours, peer)]
    )
    return mine, theirs


def growth(ours: Any) -> tuple[float, float]:
    X, y = rows_for(ours, 1_000_000)
    large, small = seconds([partial(ours.fit, X[:n], y[:n]) for n in (1_000_000, 100_000)])
    return large, small


def with_groups(ours: Any) -> tuple[float, float]:
    X, y = rows_for(ours, 1_000_000)
    groups = np.random.default_rng(0).permutation(len(y)) % 100_000
    grouped, plain = seconds([partial(ours.fit, X, y, groups=each) for each in (groups, None)])
    return grouped, plain


def two_threads(ours: Any, n_rows: int) -> tuple[float, float]:
    X, y = rows_for(ours, 1_000_000)

    def fit(n_threads: int) -> None:
        with threadpool_limits(n_threads):
            ours.fit(X[:n_rows], y[:n_rows])

    two, one = seconds([partial(fit, 2), partial(fit, 1)])
    return two, one


@contextmanager
def other_cores_busy() -> Iterator[None]:
    """Keep every core but one busy, with processes that end when this one does."""
    code = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10**6))"
    others = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(joblib.cpu_count() - 1)]
    try:
        yield
    finally:
        for process in others:
            process.kill()
            process.wait()


def memory(ours: Any) -> tuple[float, float]:
    """Return the most gigabytes that any tight mode allocates beside a memory map, and X's."""
    X, y = rows_for(ours, 400_000)
    peaks = []
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(2):
        np.save(Path(folder) / "X.npy", X)
        for mode in TIGHT_MODES:
            tracemalloc.start()
            clone(ours).set_params(**mode).fit(np.load(Path(folder) / "X.npy", mmap_mode="r"), y)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    return max(peaks) / 1e9, X.nbytes / 1e9


def held_out_metrics(n_classes: int, metrics: list[Any]) -> Callable[[], object]:
    """Return the job of certifying a quick model's metrics on 20,000 rows."""
    y = np.arange(40_000) % n_classes
    X = np.random.default_rng(0).normal(size=(len(y), 2)) + y[:, None]
    model = GaussianNB().fit(X[:20_000], y[:20_000])
    return partial(certify_metrics, model, X[20_000:], y[20_000:], metrics, held_out=True)


def more_classes() -> tuple[float, float]:
    many, few = seconds([held_out_metrics(n, ["roc_auc"]) for n in (200, 20)])
    return many, few


def more_losses() -> tuple[float, float]:
    losses = [BoundedLoss(f"loss {i}", np.not_equal, 1) for i in range(1000)]
    many, few = seconds([held_out_metrics(2, losses[:n]) for n in (1000, 100)])
    return many, few


def wrapper_ratio(estimator: Any) -> tuple[float, float]:
    X, y = correlated(100_000, 20, labels=True)

    def plain() -> None:
        for fold, rest in KFold(3, shuffle=True, random_state=0).split(X):
            clone(estimator).fit(X[fold], y[fold]).predict(X[rest])

    ours, theirs = seconds([partial(CertifiedClassifier(estimator).fit, X, y), plain])
    return ours, theirs


@contextmanager
def no_gate() -> Iterator[None]:
    """Leave out the looks at the estimators around a fit, at its rows, and at a model's batches."""
    with (
        patch.object(Surroundings, "of", lambda *_, **__: Surroundings()),
        patch.object(Evidence, "of", lambda *_, **__: Evidence(None, {}, ())),
        patch("skpacbayes._wrappers.base.batch_doubt", lambda *_: None),
    ):
        yield


def gate_ratio(data: Callable[[], Data], job: Job) -> tuple[float, float]:
    """A few percent show only in processor time, on one thread, and over more rounds."""
    X, y = data()

    def run(context: Callable[[], Any]) -> None:
        with context():
            job(X, y)

    with threadpool_limits(1):
        on, off = seconds([partial(run, nullcontext), partial(run, no_gate)], time.process_time, 15)
    return on, off


def gate_cases() -> dict[tuple[str, str], Measure]:
    models = {name: MODELS[name] for name in ("classifier", "split classifier")}
    tables = {
        "1,000,000 × 20": partial(correlated, 1_000_000, 20, labels=True),
        "categorical 1,000,000 × 12": partial(categorical, 1_000_000, 12),
    }
    fitted = models | {"wrapped `LogisticRegression`": CertifiedClassifier(LogisticRegression())}
    jobs = {
        f"{name}, {shape}": (data, model.fit)
        for shape, data in tables.items()
        for name, model in fitted.items()
    }
    for name, model in models.items():
        jobs[f"5-fold CV of a scaler and {name}, 1,000 × 20"] = (
            partial(correlated, 1000, 20, labels=True),
            partial(cross_val_score, make_pipeline(StandardScaler(), model)),
        )
    return {
        (f"with the gate: {name}", "itself without"): partial(gate_ratio, *job)
        for name, job in jobs.items()
    }


def fit_cases() -> dict[tuple[str, str], Measure]:
    classifier, split, regressor, squared = MODELS.values()
    validated, once = "`LogisticRegression`, fit and 5-fold CV", "`LogisticRegression`"
    unscaled, lbfgs = [LogisticRegression().fit], logistic()[:1]
    digits, sparse_rows = (
        partial(load_digits, return_X_y=True),
        partial(scattered, 100_000, 50_000, 50),
    )
    quantile, huber, ridge = (
        [standardised(peer)] for peer in (QuantileRegressor(alpha=0), HuberRegressor(), Ridge())
    )
    fits: dict[tuple[str, str], tuple[Any, ...]] = {
        ("classifier, 1,000 × 20", validated): (
            partial(rows_for, classifier, 1000, 20),
            classifier,
            logistic(validate=True),
        ),
        ("classifier, digits", validated): (digits, classifier, logistic(validate=True)),
        ("regressor, 1,000 × 20", "`QuantileRegressor`"): (
            partial(rows_for, regressor, 1000, 20),
            regressor,
            quantile,
        ),
        ("regressor, 100,000 × 50", "`HuberRegressor`"): (
            partial(rows_for, regressor, 100_000),
            regressor,
            huber,
        ),
    }
    for n_rows in (100_000, 1_000_000):
        for name in ("classifier", "split classifier"):
            fits[f"{name}, {n_rows:,} × 50", once] = (
                partial(rows_for, split, n_rows),
                MODELS[name],
                logistic(),
            )
        fits[f"split squared regressor, {n_rows:,} × 50", "`Ridge`"] = (
            partial(rows_for, squared, n_rows),
            squared,
            ridge,
        )
    tightest = PACBayesLogisticClassifier(objective="bound")
    fits |= {
        ("classifier, sparse 100,000 × 50,000", f"{once}, unscaled"): (
            sparse_rows,
            classifier,
            unscaled,
        ),
        ("classifier, wide 10,000 × 5,000", f"{once}, lbfgs"): (wide, classifier, lbfgs),
        ("split classifier, hashed 2,000 × 2²⁰", f"{once}, unscaled"): (
            hashed_text,
            split,
            unscaled,
        ),
        ("split classifier, 300 classes", f"{once}, lbfgs"): (many_classes, split, lbfgs),
        ('classifier, `objective="bound"`, 300 classes', f"{once}, lbfgs"): (
            many_classes,
            tightest,
            lbfgs,
        ),
    }
    return {key: partial(fit_ratio, *case) for key, case in fits.items()}


def cases() -> dict[tuple[str, str], Measure]:
    found = fit_cases() | gate_cases()
    for inner in HistGradientBoostingClassifier(early_stopping=False), LogisticRegression():
        work = f"wrapper around `{type(inner).__name__}`, 100,000 × 20"
        found[work, "three plain fits and predictions"] = partial(wrapper_ratio, inner)
    for name, peer in (("classifier", LogisticRegression()), ("regressor", Ridge())):
        found[f"{name} `predict`, 1,000,000 × 50", f"`{type(peer).__name__}`"] = partial(
            predict_ratio, MODELS[name], peer
        )
        found[f"{name} peak memory (GB), 400,000 × 50", "the size of X"] = partial(
            memory, MODELS[name]
        )
    found["`roc_auc` of 200 classes, 20,000 rows", "itself with 20"] = more_classes
    found["1,000 `BoundedLoss`es, 20,000 rows", "itself with 100"] = more_losses
    for name, ours in MODELS.items():
        found[f"{name} growth, 1,000,000 × 50", "itself on 100,000 rows"] = partial(growth, ours)
        found[f"{name} in 100,000 groups, 1,000,000 × 50", "itself without groups"] = partial(
            with_groups, ours
        )
        for n_rows in (1000, 10_000, 100_000, 1_000_000):
            found[f"{name} on two threads, {n_rows:,} × 50", "itself on one"] = partial(
                two_threads, ours, n_rows
            )
        for n_rows in (100_000, 1_000_000):
            found[f"{name} on two threads, one core busy, {n_rows:,} × 50", "itself on one"] = (
                partial(other_cores_busy()(two_threads), ours, n_rows)
            )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--threads", type=int, default=1, help="for BLAS and OpenMP (default: 1)")
    parser.add_argument("--brief", action="store_true", help="about two minutes")
    parser.add_argument("--cpu", action="store_true", help="use CPU time, on a machine in use")
    arguments = parser.parse_args()
    if arguments.cpu:
        global clock
        clock = time.process_time
    threadpool_limits(arguments.threads)
    warnings.simplefilter("ignore", VacuousBoundWarning)
    print("| work | peer | ours (s) | peer (s) | ratio |\n| --- | --- | --- | --- | --- |")
    for (work, peer), measure in cases().items():
        if arguments.brief and not re.search(BRIEF, work):
            continue
        if arguments.cpu and "two threads" in work:
            continue  # what a second thread saves is not CPU time
        if all(word in work for word in arguments.words):
            mine, theirs = measure()
            print(
                f"| {work} | {peer} | {mine:.3f} | {theirs:.3f} | {mine / theirs:.2f} |", flush=True
            )


if __name__ == "__main__":
    main()
