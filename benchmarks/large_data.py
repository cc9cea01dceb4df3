"""Synthetic data for the timings."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

Data = tuple[Any, Any]


@lru_cache(maxsize=2)
def correlated(n_rows: int, n_features: int, *, labels: bool) -> Data:
    """Return Gaussian features with correlations 0.7^|i − j|, and a noisy linear target."""
    rng = np.random.default_rng(0)
    gaps = np.abs(np.subtract.outer(np.arange(n_features), np.arange(n_features)))
    X = rng.normal(size=(n_rows, n_features)) @ np.linalg.cholesky(0.7**gaps).T
    return X, noisy_target(X, rng, labels=labels)


def categorical(n_rows: int, n_features: int) -> Data:
    """Return independent rows of columns with two to five levels. Many repeat, by chance."""
    rng = np.random.default_rng(0)
    X = rng.integers(2 + np.arange(n_features) % 4, size=(n_rows, n_features)).astype(float)
    return X, noisy_target(X - X.mean(axis=0), rng, labels=True)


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


def hashed_text() -> Data:
    """Return 2,000 rows of 30 words each, from a Zipf law hashed to 2²⁰ columns, in 5 classes."""
    rng = np.random.default_rng(0)
    positions = np.repeat(np.arange(2000), 30), rng.zipf(1.3, 60_000) % 2**20 * 7919 % 2**20
    X = sparse.csr_matrix((np.ones(60_000), positions), (2000, 2**20))
    return X, (X @ rng.normal(size=(2**20, 5))).argmax(axis=1)


def many_classes() -> Data:
    rng = np.random.default_rng(0)
    y = rng.integers(300, size=6000)
    return 1.5 * rng.normal(size=(300, 20))[y] + rng.normal(size=(6000, 20)), y


def wide() -> Data:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 5000))
    return X, noisy_target(X, rng, labels=True)
