"""Fits on a local cluster of two worker processes: the figures of the manual's page on Dask.

    python -m benchmarks.dask_cluster [chunks] [memory] [solvers] [rival] [loss] [passes]

With no name, every part runs. "solvers" and "rival" need dask-ml. --rows sets the size. With
--reuse, the workers keep the memory that they free, which Dask otherwise tells them not to.
"""

import argparse
import logging
import multiprocessing
import os
import pickle
import statistics
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import dask
import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster, get_client, wait
from scipy.special import expit, ndtr

from skpacbayes import PACBayesLinearRegressor, PACBayesLogisticClassifier
from skpacbayes._rows.dask.column import DaskColumn

N_FEATURES, CHUNK_ROWS, GROUP_ROWS = 50, 125_000, 5
WEIGHTS = np.random.default_rng(0).normal(size=N_FEATURES) * 3 / N_FEATURES**0.5
MODELS: dict[str, Callable[[], Any]] = {
    "classifier": PACBayesLogisticClassifier,
    "classifier, split_prior": partial(PACBayesLogisticClassifier, split_prior=True),
    "classifier, groups": PACBayesLogisticClassifier,
    "regressor": PACBayesLinearRegressor,
    "regressor, split_prior": partial(PACBayesLinearRegressor, split_prior=True),
}


@contextmanager
def connected() -> Iterator[Client]:
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )
    with cluster, Client(cluster) as client:
        yield client


def data(n_rows: int) -> dict[str, Any]:
    """Return Gaussian features, a noisy linear target, its sign, and groups in no order."""
    rng = da.random.default_rng(0)
    X = rng.standard_normal((n_rows, N_FEATURES), chunks=(CHUNK_ROWS, -1))
    noise = rng.logistic(size=n_rows, chunks=CHUNK_ROWS)
    target = X.map_blocks(lambda rows: rows @ WEIGHTS, drop_axis=1, dtype=float) + noise
    groups = rng.integers(n_rows // GROUP_ROWS, size=n_rows, chunks=CHUNK_ROWS)
    arrays = {"X": X, "regressor": target, "classifier": (target > 0).astype(int), "groups": groups}
    arrays = {name: array.persist() for name, array in arrays.items()}
    wait(list(arrays.values()))
    return arrays


def true_error(model: Any) -> float:
    """Return a linear classifier's error rate on new rows, by integrating over their log-odds."""
    coef, size = np.ravel(model.coef_), np.linalg.norm(WEIGHTS)
    along, z = coef @ WEIGHTS / size, np.linspace(-9, 9, 400_001)
    says_one = ndtr((along * z + np.ravel(model.intercept_)) / np.sqrt(coef @ coef - along**2))
    wrong = says_one * expit(-size * z) + (1 - says_one) * expit(size * z)
    return float(np.average(wrong, weights=np.exp(-(z**2) / 2)))


def fit(name: str, arrays: dict[str, Any]) -> Any:
    groups = arrays["groups"] if "groups" in name else None
    return MODELS[name]().fit(arrays["X"], arrays[name.partition(",")[0]], groups=groups)


@connected()
def chunks(n_rows: int) -> None:
    n_rows //= 10
    local = {name: array.compute() for name, array in data(n_rows).items()}
    cuts = np.diff([0, 0, *np.sort(np.random.default_rng(0).integers(n_rows, size=9)), n_rows])
    uneven = {name: da.from_array(each, n_rows // 7).persist() for name, each in local.items()}
    uneven["X"] = da.from_array(local["X"], (tuple(cuts), 30)).persist()
    unknown = {
        name: each.map_blocks(np.asarray, chunks=((np.nan,) * each.numblocks[0], *each.chunks[1:]))
        for name, each in uneven.items()
    }
    print(f"\n{n_rows:,} rows | same certified rows | largest relative gap in the bound")
    for name in MODELS:
        expected, found = fit(name, local), [fit(name, each) for each in (uneven, unknown)]
        same = all(np.array_equal(each.certified_rows_, expected.certified_rows_) for each in found)
        gaps = [each.generalisation_bound_ / expected.generalisation_bound_ - 1 for each in found]
        print(f"{name} | {same} | {np.abs(gaps).max():.1e}")


def peak(address: str, name: str, n_rows: int) -> float:
    """Return how far a fit raises this process's resident memory, in MB."""
    with Client(address):
        arrays, process, done = data(n_rows), psutil.Process(), threading.Event()
        sizes = [process.memory_info().rss]

        def watch() -> None:
            while not done.wait(0.002):
                sizes.append(process.memory_info().rss)

        (watcher := threading.Thread(target=watch)).start()
        try:
            fit(name, arrays)
        finally:
            done.set()
            watcher.join()
    return (max(sizes) - sizes[0]) / 1e6


@connected()
def memory(n_rows: int) -> None:
    sizes = n_rows, 2 * n_rows
    print(
        "\nclient's peak, MB |", " | ".join(f"{n:,} rows ({n * 400 / 1e6:.0f} MB)" for n in sizes)
    )
    os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)  # Dask set it here for the workers
    # A new client for each fit, since memory that an earlier one freed would hide the peak.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for name in MODELS:
            peaks = (
                pool.submit(peak, get_client().scheduler.address, name, n).result() for n in sizes
            )
            print(name, *(f"{each:.0f}" for each in peaks), sep=" | ")


@connected()
def solvers(n_rows: int) -> None:
    from dask_ml.linear_model import LogisticRegression

    arrays = data(n_rows // 8)
    print(f"\ndask-ml's solver | seconds on {n_rows // 8:,} rows")
    for solver in ("lbfgs", "lbfgs", "newton", "admm"):  # the first fit pays for the imports
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            LogisticRegression(solver=solver).fit(arrays["X"], arrays["classifier"])
        print(f"{solver} | {time.perf_counter() - start:.1f}")


@connected()
def rival(n_rows: int, rounds: int, names: list[str]) -> None:
    from dask_ml.linear_model import LogisticRegression

    arrays = data(n_rows)
    makers = {name: MODELS[name] for name in ("classifier", "classifier, split_prior")}
    makers |= {f"dask-ml, {name}": partial(LogisticRegression, solver=name) for name in names}
    times: dict[str, list[float]] = {name: [] for name in makers}
    models = {}
    for _round in range(rounds):  # in turns, so that other work on the machine slows all alike
        for name, make in makers.items():
            start = time.perf_counter()
            with warnings.catch_warnings(action="ignore"):
                models[name] = make().fit(arrays["X"], arrays["classifier"])
            times[name].append(time.perf_counter() - start)
            print(f"{name}: {times[name][-1]:.1f} s", file=sys.stderr)
    print(f"\n{n_rows:,} rows | median seconds | each round | true error rate | bound")
    for name, model in models.items():
        error = true_error(model)
        each = ", ".join(f"{seconds:.1f}" for seconds in times[name])
        bound = getattr(model, "generalisation_bound_", np.nan)
        print(f"{name} | {statistics.median(times[name]):.1f} | {each} | {error:.4f} | {bound:.4f}")


@contextmanager
def passes_noted(note: Callable[[str, bool, int], None]) -> Iterator[None]:
    """Note each round trip's kind, whether it read X, and the bytes that reached the client."""

    def noting(kind: str) -> Any:
        original = getattr(DaskColumn, kind)

        def method(pieces: DaskColumn, *arguments: Any) -> Any:
            result = original(pieces, *arguments)
            note(
                kind, pieces._reads_features, 0 if kind == "persist" else len(pickle.dumps(result))
            )
            return result

        return patch.object(DaskColumn, kind, method)

    with noting("reduce"), noting("fetch"), noting("persist"):
        yield


def loss(n_rows: int) -> None:
    print("\nworker killed | at round trip | same certificate, weights and certified rows")
    for name in ("classifier, groups", "regressor, split_prior"):
        lose_worker(name, n_rows // 2)


@connected()
def lose_worker(name: str, n_rows: int) -> None:
    arrays = data(n_rows)
    trips: list[Any] = []
    with passes_noted(lambda *trip, trips=trips: trips.append(trip)):
        expected = fit(name, arrays)
    victim, half = psutil.Process(next(iter(get_client().run(os.getpid).values()))), len(trips) // 2
    left = [None] * half

    def kill_midway(*_: Any, left: list[None] = left, victim: Any = victim) -> None:
        if len(left) == 1:
            threading.Timer(0.02, victim.kill).start()  # so that it dies within the next pass
        del left[:1]

    with passes_noted(kill_midway):
        found = fit(name, arrays)
    assert not victim.is_running()
    same = (
        found.generalisation_bound_ == expected.generalisation_bound_
        and found.certificate_.gibbs_bound == expected.certificate_.gibbs_bound
        and np.array_equal(found.coef_, expected.coef_)
        and np.array_equal(found.certified_rows_, expected.certified_rows_)
    )
    print(f"{name} | {half} of {len(trips)} | {same}")


@connected()
def passes(n_rows: int) -> None:
    print(
        "\nmodel | rows | passes over X | other round trips | kB from a chunk: median, most | "
        "MB of samples | seconds | core-hours at a billion rows"
    )
    arrays = data(n_rows)
    for name in MODELS:
        trips: list[Any] = []
        start = time.perf_counter()
        with passes_noted(lambda *trip, trips=trips: trips.append(trip)):
            fit(name, arrays)
        seconds, n_passes = time.perf_counter() - start, sum(reads for _, reads, _ in trips)
        sums = [n / 1e3 for kind, _, n in trips if kind == "reduce"]
        samples = sum(n for kind, _, n in trips if kind == "fetch") / 1e6
        print(
            f"{name} | {n_rows:,} | {n_passes} | {len(trips) - n_passes} | "
            f"{statistics.median(sums):.1f}, {max(sums):.0f} | {samples:.0f} | {seconds:.1f} | "
            f"{2 * seconds * 1e9 / n_rows / 3600:.1f}"
        )


def main() -> None:
    parts: dict[str, Any] = {
        part.__name__: part for part in (chunks, memory, solvers, rival, loss, passes)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--rounds", type=int, default=3, help="of the comparison with dask-ml")
    parser.add_argument("--solvers", nargs="+", default=["newton", "lbfgs"], help="dask-ml's")
    parser.add_argument("--reuse", action="store_true")
    arguments = parser.parse_args()
    parts["rival"] = partial(rival, rounds=arguments.rounds, names=arguments.solvers)
    if arguments.reuse:
        dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
    for name in arguments.parts:
        parts[name](arguments.rows)


if __name__ == "__main__":
    main()
