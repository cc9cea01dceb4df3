"""Smooth stand-ins for a classifier's bounds, for the solvers to minimise."""

import math

import numpy as np
from scipy.special import ndtr

from ..._typing import Array
from ..trusted.ladders import MAX_TEMPERATURE
from ..trusted.losses import margins
from ..trusted.normal import density
from .spread import Cost

_RISKS = 1e-12, 1 - 1e-6  # the divergence's logarithms stay finite between these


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
