"""Distributions on which every model's true risk is known exactly.

Each is uniform over a finite population, so a risk is a plain mean over it, taken with the model's
own `predict`. Samples are drawn with replacement, and are exactly i.i.d.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

SIZE = 4000


@dataclass(frozen=True, eq=False)
class World:
    name: str
    X: Any
    y: Any
    n_rows: int

    @property
    def has_labels(self) -> bool:
        return bool(self.y.dtype.kind == "i")

    @property
    def target_range(self) -> tuple[float, float]:
        return float(self.y.min()), float(self.y.max())

    @property
    def feature_norm_bound(self) -> float:
        return float(np.linalg.norm(self.X, axis=1).max())

    def sample(self, rng: np.random.Generator) -> tuple[Any, Any]:
        index = rng.integers(len(self.y), size=self.n_rows)
        return self.X[index], self.y[index]

    def losses(self, model: Any, cap: float | None) -> Any:
        predictions = model.predict(self.X)
        if self.has_labels:
            return predictions != self.y
        return np.minimum(np.abs(predictions - self.y), cap or np.inf)

    def gibbs_risk(self, model: Any) -> float:
        """Return the mean risk of a draw from an estimator's ``posterior_``."""
        posterior = model.posterior_
        X = np.column_stack([self.X, np.ones(SIZE)])[:, : posterior.mean.shape[-1]]
        mean = posterior.mean @ X.T
        std = np.sqrt(np.sum(X @ posterior.covariance() * X, axis=-1))
        if not self.has_labels:
            limits = model.target_range if model.bound == "tight" else None
            return _absolute_risk(mean, std, self.y, limits, model.certificate_.loss_cap)
        if mean.ndim == 1:
            first, second = (self.y == label for label in model.classes_)
            return 1 - float(np.mean(first * ndtr(-mean / std) + second * ndtr(mean / std)))
        own = self.y, np.arange(SIZE)
        nodes, weights = np.polynomial.hermite_e.hermegauss(20)
        beaten = ndtr((mean[own] + std[own] * nodes[:, None, None] - mean) / std)
        beaten[:, *own] = 1
        return 1 - float(np.mean(weights @ beaten.prod(axis=1)) / weights.sum())


def _absolute_risk(
    mean: Any, std: Any, y: Any, limits: tuple[float, float] | None, cap: float | None
) -> float:
    def hinge(offset: Any) -> Any:
        z = offset / std
        return offset * ndtr(z) + std * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

    risk = hinge(mean - y) + hinge(y - mean)
    low, high = limits or ((y - cap, y + cap) if cap else (None, None))
    if low is not None:
        risk = risk - hinge(mean - high) - hinge(low - mean)
    return float(risk.mean())


def worlds() -> list[World]:
    rng = np.random.default_rng(20200617)
    two, three = np.arange(SIZE) % 2, np.arange(SIZE) % 3
    wide, narrow = rng.normal(size=(SIZE, 50)), rng.normal(size=(SIZE, 5))
    signal = narrow @ [1.0, -0.5, 0.25, 0.0, 0.0]
    return [
        # Each point occurs with both labels, so every classifier's risk is exactly one half.
        World("noise labels, 40 × 50", np.repeat(wide[: SIZE // 2], 2, axis=0), two, 40),
        World("separable classes", narrow + 1.3 * (2 * two[:, None] - 1), two, 100),
        World("overlapping classes", narrow + 0.3 * (2 * two[:, None] - 1), two, 300),
        World("three classes", narrow + 2 * np.eye(5)[three], three, 150),
        World("labels, 6 rows", narrow + 0.5 * (2 * two[:, None] - 1), two, 6),
        World("noise target, 40 × 50", wide, rng.normal(size=SIZE), 40),
        World("Gaussian noise", narrow, signal + rng.normal(size=SIZE), 200),
        World("Student-t noise", narrow, signal + rng.standard_t(2, size=SIZE), 200),
        World("rare huge target", narrow, signal + 1000 * (np.arange(SIZE) % 200 == 0), 100),
        World("target, 6 rows", narrow, signal + rng.normal(size=SIZE), 6),
    ]
