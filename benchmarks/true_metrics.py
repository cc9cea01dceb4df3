"""The exact values of a model's metrics in one of the worlds."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import rankdata

from skpacbayes import BoundedLoss, MetricsCertificate

from .worlds import World

DELTAS = (0.05, 0.5)
COST = BoundedLoss("cost", lambda y, guess: np.clip(y - guess, 0, 1) * 4 + (y < guess), 5)
ERRORS = ["mean_absolute_error", "mean_squared_error", "root_mean_squared_error", "r2"]


def subgroups(X: Any) -> Any:
    return (X[:, 1] > 0).astype(int) + (X[:, 3] > 0.9)


class Truth:
    """A model's metrics on the whole population, by their definitions."""

    def __init__(self, world: World, model: Any) -> None:
        self.world = world
        self.y, self.guess, self.by = world.y, model.predict(world.X), subgroups(world.X)
        if world.has_labels:
            self.chances = self.scores = model.predict_proba(world.X)
            if self.chances.shape[1] == 2 and hasattr(model, "decision_function"):
                self.scores = np.outer(model.decision_function(world.X), [-1, 1])

    def value(self, metric: str, label: Any, subgroup: Any, cap: float | None) -> float:
        rows = self.by == (self.by if subgroup is None else subgroup)
        y, guess = self.y, self.guess

        def mean(losses: Any, among: Any = True) -> float:
            """Return a mean over the rows that count, in which any groups count equally."""
            return self.world.risk(1.0 * losses, rows & among) if (rows & among).any() else 0.0

        if metric == "cost":
            return mean(COST.func(y, guess))
        if metric in ERRORS:
            errors = np.minimum(np.abs(y - guess), cap or np.inf)
            square = mean(errors**2)
            r2 = 1 - square / y[rows].var()
            return (mean(errors), square, square**0.5, r2)[ERRORS.index(metric)]
        label, chances = 1 if label is None else label, self.chances
        own, called, truth = y == label, guess == label, np.eye(chances.shape[1])[y]
        values = {
            "accuracy": lambda: mean(y == guess),
            "balanced_accuracy": lambda: np.mean(
                [mean(guess == c, y == c) for c in np.unique(y[rows])]
            ),
            "recall": lambda: mean(called, own),
            "specificity": lambda: mean(~called, ~own),
            "precision": lambda: mean(own, called),
            "f1": lambda: 2 * mean(called & own) / (mean(own) + mean(called)),
            "roc_auc": lambda: (
                (rankdata(self.scores[rows, label])[own[rows]].mean() - (own[rows].sum() + 1) / 2)
                / np.sum(~own[rows])
            ),
            "brier_score": lambda: (
                mean(np.square(chances - truth).sum(1)) / (2 if truth.shape[1] == 2 else 1)
            ),
            "log_loss": lambda: mean(-np.log(np.maximum(chances[truth == 1], np.exp(-cap)))),
        }
        return float(values[metric]())

    def refutes(self, found: MetricsCertificate, *, uncharged: bool = False) -> Any:
        """Say, for each of the levels, whether any of the certificate's bounds is false there."""
        claims, is_false = found._claims, np.zeros(len(DELTAS), dtype=bool)
        if uncharged:
            claims = tuple(
                replace(claim, parts=tuple(replace(p, kl=0.0, charges=()) for p in claim.parts))
                for claim in claims
            )
        levels = np.array([[claim.evaluate(delta) for claim in claims] for delta in DELTAS])
        for figure in found._each():
            own, each = found._claims_of(figure), levels[:, figure.claims]
            bounds = np.array([figure.bound_at(own, *at) for at in zip(each, DELTAS, strict=True)])
            bounds[0] = bounds[0] if uncharged else figure.bound
            value = self.value(figure.metric, figure.label, figure.subgroup, figure.cap)
            is_false |= (bounds - value if figure.is_floor else value - bounds) > 1e-12
        return is_false
