"""What a classifier's solvers minimise: smooth stand-ins for its bounds, and its scores' loss."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ..._typing import Array
from ..trusted.ladders import MAX_TEMPERATURE
from ..trusted.losses import margins
from ..trusted.normal import density
from .rows import Batch, Rows, Weighting
from .spread import Cost

_RISKS = 1e-12, 1 - 1e-6  # the divergence's logarithms stay finite between these
_SAMPLE_SCORES = 200_000  # they place one factor to well within a rung of its ladder
_USUAL, _OUTLYING = 0.9, 4.0  # a lead beyond this multiple of this quantile is an outlier's


def bound_exponent(risk: Array | float, nats: Array | float, n_samples: int) -> Array:
    """Return x = −log(1 − b), where b is Catoni's bound at its best rate: kl(risk, b) = nats/m.

    Unlike b, it does not flatten out as the bound becomes vacuous.
    """
    risk = np.clip(risk, *_RISKS)
    total = nats / n_samples - risk * np.log(risk) - (1 - risk) * np.log1p(-risk)
    # The divergence is convex in x, so Newton's method falls to the root from above.
    x = total / (1 - risk)
    for _ in range(10):
        bound = -np.expm1(-x)
        step = ((1 - risk) * x - risk * np.log(bound) - total) / (1 - risk / bound)
        x = x - step
        if (step < 1e-5 * (bound - risk)).all():
            break
    return x


def gibbs_errors_gradient(mean: Array, variance: Array, y: Array) -> tuple[Array, Array, Array]:
    """Return each row's probability of error, and its derivatives in each mean and variance."""
    margin, spread = margins(y, mean, variance, variance.max(axis=0) == 0)
    spread = np.maximum(spread, 1e-100)
    if len(mean) == 1:
        slope = density(margin) / spread
        return ndtr(-margin[0]), (1.0 - 2 * y) * slope, slope * margin / (2 * spread)
    beats = ndtr(margin)
    right = beats.prod(axis=0)
    by_mean = right / np.maximum(beats, 1e-300) * density(margin) / spread
    by_variance = by_mean * margin / (2 * spread)
    own = y, np.arange(len(y))
    by_mean[own], by_variance[own] = -by_mean.sum(axis=0), by_variance.sum(axis=0)
    return 1 - right, by_mean, by_variance


def gibbs_cost(
    y: Array, share: Array, n_samples: int, nats: float, temperature: float | None
) -> Cost:
    """Return the Gibbs bound on rows with these ``share``s of the risk, in about nats.

    With a ``temperature`` λ it is m·λ·risk + KL. Without, it is a rising function of the bound at
    its best λ, scaled to grow by one for each nat where the search starts.
    """
    unit: float | None = None

    def cost(mean: Array, variance: Array, kl: float) -> tuple[float, Array, Array, float]:
        nonlocal unit
        errors, by_mean, by_variance = gibbs_errors_gradient(mean, variance, y)
        risk = min(max(float(errors @ share), _RISKS[0]), _RISKS[1])
        if temperature is None:
            exponent = float(bound_exponent(risk, kl + nats, n_samples))
            bound = -math.expm1(-exponent)
            slope = 1 / (1 - risk / bound) / n_samples
            unit = unit or 1 / slope
            best = exponent + math.log(bound * (1 - risk) / risk)
            value, by_kl = unit * exponent, unit * slope
        else:
            best = temperature
            value, by_kl = n_samples * temperature * risk + kl + nats, 1.0
        by_risk = by_kl * n_samples * best * share
        return value, by_mean * by_risk, by_variance * by_risk, by_kl

    return cost


def best_temperature(risk: float, nats: float, n_samples: int) -> float:
    """Return the λ at which Catoni's bound is smallest."""
    risk = min(max(risk, _RISKS[0]), _RISKS[1])
    exponent = float(bound_exponent(risk, nats, n_samples))
    best = exponent + math.log(-math.expm1(-exponent) * (1 - risk) / risk)
    return min(max(best, _RISKS[0]), MAX_TEMPERATURE)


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
