"""Distributions on which every model's true risk is known exactly.

Each is uniform over a finite population, so a risk is a plain mean over it, taken with the model's
own `predict`. Samples are drawn with replacement, and are exactly i.i.d. Their repeats are
real draws, and `groups=range(n)` says so: a bound that allowed for copies would be larger, and
would hide a fault in the inequality.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .gibbs import gibbs_losses

SIZE = 4000


class Sample(NamedTuple):
    X: Any
    y: Any
    groups: Any = None

    @property
    def units(self) -> Any:
        """What to pass as ``groups``."""
        return range(len(self.y)) if self.groups is None else self.groups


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

    def draw(self, rng: np.random.Generator) -> Sample:
        """Return a sample as it reaches `fit`: in its order, and with its groups."""
        return Sample(*self.sample(rng))

    def losses(self, model: Any, cap: float | None, power: int = 1) -> Any:
        """Return the loss of `predict` on each row of the population."""
        predictions = model.predict(self.X)
        if self.has_labels:
            return predictions != self.y
        return np.minimum(np.abs(predictions - self.y), cap or np.inf) ** power

    def risk(self, losses: Any, among: Any = slice(None)) -> float:
        """Return the risk from the rows' losses, or the risk ``among`` a mask of the rows."""
        return float(losses[among].mean())

    def gibbs_risk(self, model: Any, cap: float | None) -> float:
        """Return the mean risk of a draw from an estimator's ``posterior_``."""
        return self.risk(gibbs_losses(model, self.X, self.y, cap))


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


def coin_flips() -> World:
    """Return a world where every classifier's risk is a half, so that any choice is all luck.

    Its features are correlated on many scales. Each penalty then brings new directions into the
    fit, and the rungs of the ladder make very different predictions.
    """
    rng = np.random.default_rng(20200618)
    rotation = np.linalg.qr(rng.normal(size=(32, 32)))[0]
    X = rng.normal(size=(500, 32)) / np.arange(1, 33) ** 2 @ rotation
    return World("coin flips", np.repeat(X, 2, axis=0), np.arange(1000) % 2, 500)


def rare_categories() -> list[World]:
    """Return labels and a target that follow a category, of which a sample meets only some.

    Half of the rows share 20 categories, a tenth share 100, and each of the rest has its own.
    Those last have high outcomes, so it matters what a model does with a category that is new.
    """
    rng, position = np.random.default_rng(20200623), np.arange(SIZE)
    category = np.r_[position[:2000] % 20, 20 + position[:400] % 100, 120 + position[:1600]]
    effect = np.where(category < 120, rng.normal(size=SIZE)[category] - 3, 2.0)
    size = rng.normal(size=SIZE)
    # In no order, so that a rare category may be the first, and be dropped.
    X = np.column_stack([rng.permutation(SIZE)[category], 50 * size])
    target = effect + 0.5 * size + 0.5 * rng.normal(size=SIZE)
    return [
        World("rare categories, labels", X, (target > 0).astype(int), 600),
        World("rare categories, target", X, target, 600),
    ]
