"""The errors and the logistic loss of several classifiers at once, each at its best scale."""

from dataclasses import dataclass

import numpy as np

from ..._typing import Array
from .rows import Batch, Rows, Weighting

_SAMPLE_SCORES = 200_000  # they place one factor to well within a rung of its ladder
_USUAL, _OUTLYING = 0.9, 4.0  # a lead beyond this multiple of this quantile is an outlier's


@dataclass(frozen=True, eq=False)
class Leads:
    """How far each class's score lies above the true class's, for a stack of classifiers.

    Of two classes, only the wrong one is kept.
    """

    values: Array  # (n_models, n_scores, n_rows)
    top: Array  # (n_models, n_rows): the largest lead, or 0 if the true class is ahead

    @classmethod
    def of(cls, batch: Batch, weights: Array) -> "Leads":
        block, y = batch.block, batch.y
        scores = block.scores(weights.reshape(-1, block.width)).reshape(*weights.shape[:2], -1)
        if scores.shape[1] == 1:
            scores *= 1.0 - 2 * y
        else:
            scores -= scores[:, y, np.arange(len(y))][:, None]
        return cls(scores, np.maximum(scores.max(axis=1), 0))

    def without_outliers(self) -> "Leads":
        """Shrink the rows whose leads dwarf the others'. One gross value would set the scale."""
        size = np.abs(self.values).max(axis=1)
        limit = _OUTLYING * np.quantile(size, _USUAL, axis=1, method="lower", keepdims=True)
        shrink = np.divide(limit, size, out=np.ones_like(size), where=(size > limit) & (limit > 0))
        return Leads(self.values * shrink[:, None], self.top * shrink)

    def wrong(self) -> Array:
        """Mark the errors. A tie counts as one, which is all but exact."""
        return (self.values >= 0).sum(axis=1) > (self.values.shape[1] > 1)

    def _odds(self, scale: Array) -> tuple[Array, Array]:
        odds = np.exp((self.values - self.top[:, None]) * scale[:, None, None])
        if odds.shape[1] == 1:
            return odds, odds[:, 0] + np.exp(-self.top * scale[:, None])
        return odds, odds.sum(axis=1)

    def loss(self, scale: Array, row_weight: Array) -> Array:
        return np.log(self._odds(scale)[1]) @ row_weight + scale * (self.top @ row_weight)

    def best_scale(
        self,
        scale: Array,
        row_weight: Array,
        n_steps: int,
        *,
        ridge: Array | float = 0.0,
        tilt: Array | float = 0.0,
    ) -> Array:
        """Improve ``scale`` on loss + ½ ridge · scale² + tilt · scale, by guarded Newton steps."""
        for _ in range(n_steps):
            odds, total = self._odds(scale)
            odds *= self.values
            mean = odds.sum(axis=1) / total
            variance = np.einsum("nki,nki->ni", odds, self.values) / total - mean**2
            slope = mean @ row_weight + ridge * scale + tilt
            least = 1e-300 + 1e-3 * np.abs(slope) / scale
            step = slope / np.maximum(variance @ row_weight + ridge, least)
            scale = np.clip(scale - step, scale / 3, scale * 3)
        return scale


def calibrate(rows: Rows, weighting: Weighting, weights: Array) -> float:
    """Return the factor that best turns one classifier's scores into probabilities.

    Labels are smoothed by one row's worth of doubt, so separable classes give a finite factor.
    """
    batch = rows.sample(_SAMPLE_SCORES // max(4, len(weights))).whole
    leads, row_weight = Leads.of(batch, weights[None]).without_outliers(), weighting(batch)
    size = float(np.abs(leads.values).mean())
    if size == 0:
        return 1.0
    doubt = 1 / (rows.n_units + 2)
    tilt = -doubt * float(leads.values[0].sum(axis=0) @ row_weight) / max(1, len(weights) - 1)
    (scale,) = leads.best_scale(np.array([2 / size]), row_weight, 12, tilt=tilt)
    return max(float(scale), 1e-3 / size)
