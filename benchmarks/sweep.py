"""Set each mode's test error beside scikit-learn's, over synthetic families.

python -m benchmarks.sweep [word ...]    runs the cells whose names contain every word
"""

import argparse
import itertools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from skpacbayes import PACBayesLinearRegressor, PACBayesLogisticClassifier

MODES = {
    "classifier": PACBayesLogisticClassifier(),
    "split classifier": PACBayesLogisticClassifier(split_prior=True),
    "regressor": PACBayesLinearRegressor(),
    "split regressor": PACBayesLinearRegressor(split_prior=True),
    "squared regressor": PACBayesLinearRegressor(loss="squared_error"),
    "split squared regressor": PACBayesLinearRegressor(split_prior=True, loss="squared_error"),
}
NOISES = {"strong": 0.03, "middling": 0.4, "weak": 2.0}  # as multiples of the signal's spread
SHAPES = (0.5, 1, 1.1, 2, 10, 100)  # rows in the fit, for each feature
LIMIT = 1.2
_TEST_ROWS = 4000
_MOST_ENTRIES = 3_600_000
_SEEDS, _MORE_SEEDS = 2, 8  # the second, for a cell that comes near the limit


@dataclass(frozen=True)
class Family:
    """Rows whose target is a linear score plus noise, or the class that this names."""

    n_features: int
    correlation: float = 0.0  # between neighbouring features
    heavy: bool = False  # log-normal features, and Student's noise with 3 degrees of freedom
    density: float = 1.0
    binary: bool = False  # sparse entries are all 1
    n_relevant: int | None = None  # features that bear on the target, if not all
    n_classes: int = 2
    positives: float = 0.5  # the share of two classes' scores above the boundary
    group_size: int = 1
    unequal: bool = False  # groups' sizes are log-normal, with that mean
    # The shares of the features' variance, and of the noise's, that a group's rows have in common.
    shared: tuple[float, float] = (0.0, 0.0)

    @property
    def n_scores(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    def features(self, rng: np.random.Generator, n_rows: int) -> Any:
        if self.density < 1:
            shape = n_rows, self.n_features
            X = sparse.random_array(shape, density=self.density, format="csr", random_state=rng)
            X.data = rng.lognormal(size=X.nnz) if self.heavy else rng.normal(size=X.nnz)
            return X.sign() ** 2 if self.binary else X
        X = rng.normal(size=(self.n_features, n_rows))
        for j in range(1, self.n_features if self.correlation else 0):
            X[j] = self.correlation * X[j - 1] + (1 - self.correlation**2) ** 0.5 * X[j]
        return np.ascontiguousarray(np.exp(X.T) if self.heavy else X.T)

    def draw(self, rng: np.random.Generator, n_rows: int, group_size: int) -> tuple[Any, Any, Any]:
        """Return features, noise of variance 1, and each row's group."""

        def noise(size: int) -> Any:
            shape = size, self.n_scores
            return rng.standard_t(3, shape) / 3**0.5 if self.heavy else rng.normal(size=shape)

        X, errors, groups = self.features(rng, n_rows), noise(n_rows), np.arange(n_rows)
        if group_size > 1:
            groups //= group_size
            if self.unequal:
                ends = np.cumsum(rng.lognormal(size=groups[-1] + 1))
                groups = np.searchsorted(ends / ends[-1] * n_rows, np.arange(n_rows))
            (a, b), n_groups = self.shared, groups[-1] + 1
            X = (1 - a) ** 0.5 * X + a**0.5 * self.features(rng, n_groups)[groups]
            errors = (1 - b) ** 0.5 * errors + b**0.5 * noise(n_groups)[groups]
        return X, errors, groups


FAMILIES = {
    "Gaussian, 30": Family(30),
    "Gaussian, 150": Family(150),
    "Gaussian, 600": Family(600),
    "correlated, 60": Family(60, correlation=0.9),
    "heavy tails, 60": Family(60, heavy=True),
    "four classes, 30": Family(30, n_classes=4),
    "a rare class, 30": Family(30, positives=0.1),
    "all but collinear, 80": Family(80, correlation=0.999),
    "three relevant, 80": Family(80, n_relevant=3),
    "indicators, 80": Family(80, density=0.1, binary=True),
    "sparse, 100": Family(100, density=0.1),
    "sparse, 1,000": Family(1000, density=0.02),
    "rare columns, 400": Family(400, density=0.006),
    "sparse heavy tails, 600": Family(600, density=0.03, heavy=True),
    "groups of independent rows, 40": Family(40, group_size=50),
    "unequal groups of independent rows, 40": Family(40, group_size=20, unequal=True),
    "four classes in groups, 20": Family(20, n_classes=4, group_size=20),
    "groups with an effect, 40": Family(40, group_size=20, shared=(0.0, 0.5)),
    "groups half alike, 40": Family(40, group_size=20, shared=(0.5, 0.5)),
    "groups of near-copies, 40": Family(40, group_size=10, shared=(0.99, 0.99)),
}


@lru_cache(maxsize=_MORE_SEEDS)
def test_rows(family: Family, seed: int) -> tuple[Any, Any, Any]:
    return family.draw(np.random.default_rng([seed, 1]), _TEST_ROWS, 1)


def errors(model: Any, family: Family, shape: float, noise: float, seed: int) -> list[float]:
    """Return our test error, and that of the peer when it is fitted on the same rows."""
    rng, labels, n_scores = np.random.default_rng(seed), is_classifier(model), family.n_scores
    n_rows = round(shape * family.n_features) * (2 if model.split_prior else 1)
    X, training_noise, groups = family.draw(rng, n_rows, family.group_size)
    X_test, test_noise, _ = test_rows(family, seed)
    weights = rng.normal(size=(family.n_features, n_scores))
    weights[family.n_relevant or family.n_features :] = 0
    signal = X_test @ weights
    boundary = np.quantile(signal, 1 - family.positives, axis=0)

    def target(rows: Any, row_noise: Any) -> Any:
        scores = (rows @ weights - boundary) / signal.std() + noise * row_noise
        if not labels:
            return scores[:, 0]
        return scores.argmax(axis=1) if n_scores > 1 else (scores[:, 0] > 0).astype(int)

    y, y_test = target(X, training_noise), target(X_test, test_noise)
    ours = clone(model).fit(X, y, groups=groups if family.group_size > 1 else None)
    rows = np.flatnonzero(~ours.certified_rows_) if model.split_prior else np.arange(n_rows)
    peer = make_pipeline(
        StandardScaler(with_mean=family.density == 1), LogisticRegression() if labels else Ridge()
    ).fit(X[rows], y[rows])

    def error(predictions: Any) -> float:
        if labels:
            return float(np.mean(predictions != y_test))
        power = 2 if model.loss == "squared_error" else 1
        return float(np.mean(np.abs(predictions - y_test) ** power) ** (1 / power))

    return [error(each.predict(X_test)) for each in (ours, peer)]


def ratio(model: Any, family: Family, shape: float, noise: float) -> tuple[float, float]:
    """Return the ratio of the mean errors, and its standard error."""
    runs = []
    for seed in range(_MORE_SEEDS):
        runs.append(errors(model, family, shape, noise, seed))
        ours, peer = np.array(runs).T
        if len(runs) >= _SEEDS and ours.mean() < (1 + LIMIT) / 2 * peer.mean():
            break
    value = ours.mean() / peer.mean()
    return value, np.std(ours - value * peer, ddof=1) / len(runs) ** 0.5 / peer.mean()


def cells() -> Iterator[tuple[str, str, str, float]]:
    for name, mode, signal, shape in itertools.product(FAMILIES, MODES, NOISES, SHAPES):
        family = FAMILIES[name]
        n_rows = shape * family.n_features
        about_classes = family.n_classes > 2 or family.positives != 0.5
        if about_classes and not is_classifier(MODES[mode]):
            continue
        entries = n_rows * family.n_features * family.density
        enough = n_rows >= 8 * family.group_size and n_rows * family.positives >= 6
        if enough and entries <= _MOST_ENTRIES:
            yield mode, name, signal, shape


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--all", action="store_true", help="print every cell")
    arguments = parser.parse_args()
    threadpool_limits(1)
    warnings.simplefilter("ignore", UserWarning)  # many cells are too small for a useful bound
    found: dict[str, list[tuple[float, str]]] = {}
    for mode, name, signal, shape in cells():
        cell = f"{name} features; {signal} signal; {shape:g} rows a feature"
        if all(word in f"mode {mode}; {cell}" for word in arguments.words):
            value, error = ratio(MODES[mode], FAMILIES[name], shape, NOISES[signal])
            found.setdefault(mode, []).append((value, f"{value:.2f} ± {error:.2f}: {cell}"))
            if arguments.all or value > LIMIT:
                print(f"{mode}: {found[mode][-1][1]}", flush=True)
    print(f"\n| mode | cells | geometric mean | above {LIMIT} | worst |\n|{' --- |' * 5}")
    for mode, results in found.items():
        values = np.array([value for value, _ in results])
        mean, above = np.exp(np.log(values).mean()), np.sum(values > LIMIT)
        print(f"| {mode} | {len(values)} | {mean:.2f} | {above} | {max(results)[1]} |")


if __name__ == "__main__":
    main()
