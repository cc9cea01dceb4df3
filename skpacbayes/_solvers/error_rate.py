"""Smooth stand-ins for a classifier's bounds, for the solvers to minimise."""

import math

import numpy as np

from .._losses.zero_one import gibbs_errors_gradient
from .._typing import Array
from .spread import Cost


def approximate_bound(risk: Array, nats: Array, n_samples: int) -> Array:
    """Return the upper inverse of the binary kl at ``nats / n_samples``, for ranking only."""
    risk, budget = np.clip(risk, 1e-12, 1 - 1e-6), nats / n_samples
    # In x = −log(1 − bound) the divergence is convex, so Newton's method falls from above.
    entropy = -risk * np.log(risk) - (1 - risk) * np.log1p(-risk)
    x = (budget + entropy) / (1 - risk)
    for _ in range(8):
        bound = -np.expm1(-x)
        x = x - ((1 - risk) * x - risk * np.log(bound) - entropy - budget) / (1 - risk / bound)
    return -np.expm1(-x)


def best_temperature(risk: float, nats: float, n_samples: int) -> float:
    """Return the λ at which Catoni's bound is smallest."""
    risk = min(max(risk, 1e-9), 1 - 1e-6)
    bound = min(float(approximate_bound(np.asarray(risk), np.asarray(nats), n_samples)), 1 - 1e-9)
    return max(1e-6, math.log(bound * (1 - risk) / (risk * (1 - bound))))


def gibbs_cost(
    y: Array, share: Array, n_samples: int, nats: float, temperature: float | None
) -> Cost:
    """Return the Gibbs bound on rows with these ``share``s of the risk, in about nats.

    With a ``temperature`` λ it is m·λ·risk + KL. Without, it is a rising function of Catoni's
    bound at its best λ.
    """
    unit: list[float] = []

    def cost(mean: Array, variance: Array, kl: float) -> tuple[float, Array, Array, float]:
        errors, by_mean, by_variance = gibbs_errors_gradient(mean, variance, y)
        risk = float(errors @ share)
        best = temperature or best_temperature(risk, kl + nats, n_samples)
        value, by_kl = n_samples * best * risk + kl + nats, 1.0
        if temperature is None:
            # The log-odds of the bound keep a slope where the bound itself flattens towards 1.
            exponent = value / n_samples
            log_odds = math.log(-math.expm1(-exponent)) + exponent
            log_odds -= math.log(max(-math.expm1(exponent - best), 1e-12))
            slope = (
                1 / -math.expm1(-exponent) + 1 / max(math.expm1(best - exponent), 1e-12)
            ) / n_samples
            if not unit:
                unit.append(1 / slope)
            value, by_kl = unit[0] * log_odds, unit[0] * slope
        by_risk = by_kl * n_samples * best * share
        return value, by_mean * by_risk, by_variance * by_risk, by_kl

    return cost
