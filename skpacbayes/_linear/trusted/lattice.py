"""The countable set of classifiers that ``predictor="rounded"`` ships from, and their masses."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln

from ..._core.ladders import Ladder
from ..._typing import Array
from .decision import DecisionRule
from .gaussian import frozen
from .ladders import LATTICE_STEPS, LEAVING, LEFT_OUT_SHARE, calibration_ladder
from .prior import Prior

_NEVER = 1e4  # a score this far behind has the probability 0


def code_length(k: Array, intercept: bool) -> Array:
    """Return log(1/p(k)) for integer arrays of shape (..., n_scores, width).

    Of the D feature weights, each is non-zero with a probability that is itself uniform. Signs
    are fair, and magnitudes are geometric with a uniform parameter. Integrating both out gives,
    for s non-zero weights whose magnitudes sum to T::

        B(s + 1, D − s + 1) · 2⁻ˢ · B(s + 1, T − s + 1)

    Given those weights, each intercept has a rounded Cauchy law that widens with their norm.
    With several scores, only the differences from the first intercept change a label or count.
    """
    features = np.abs(k[..., :-1] if intercept else k)
    count, total = np.count_nonzero(features, axis=(-2, -1)), features.sum(axis=(-2, -1))
    length = feature_length(count, total, features.shape[-2] * features.shape[-1])
    if intercept:
        length = length + intercept_length(k[..., -1], np.square(features).sum(axis=(-2, -1)))
    return length


def feature_length(count: Array, total: Array, size: int) -> Array:
    signs, support = count * math.log(2), betaln(count + 1, size - count + 1)
    return signs - support - betaln(count + 1, total - count + 1)


def intercept_length(intercepts: Array, square_norm: Array) -> Array:
    n_scores = intercepts.shape[-1]
    if n_scores > 1:
        intercepts = intercepts[..., 1:] - intercepts[..., :1]
        square_norm = 2 * square_norm / n_scores
    unit = 1 / (0.35 * np.sqrt(np.maximum(square_norm, 1)))[..., None]
    return -np.log(np.arctan2(unit, 1 + unit**2 * (intercepts**2 - 0.25)) / np.pi).sum(axis=-1)


@dataclass(frozen=True, eq=False)
class Lattice:
    """The classifiers (the prior's mean) + Δ · L k, for integer arrays k.

    Under a zero-mean prior Δ changes no label, so it is 1. Under an informed prior it is a rung of
    a ladder, and the points share what the fold's own fits leave.
    """

    prior: Prior

    def step(self, rung: int) -> float:
        return LATTICE_STEPS.value(rung) if self.prior.informed else 1.0

    def weights(self, k: Array, step: Array | float) -> Array:
        n_scores = k.shape[-2]
        if n_scores > 1:
            # Adding one vector to every class changes no label. Centring in integers makes all
            # such k give the very same floats.
            k = (n_scores * k - k.sum(axis=-2, keepdims=True)) / n_scores
        return self.prior.family.mean + step * self.prior.family.colour(k)

    def point(self, k: Array) -> Array:
        """Return a solver's k in the one form that has a mass: with a first intercept of 0."""
        k = frozen(k, shape=self.prior.family.mean.shape).copy()
        if not np.array_equal(k, np.round(k)):
            raise ArithmeticError("A lattice point must be an array of integers.")
        if len(k) > 1 and self.prior.coordinates.intercept:
            k[:, -1] -= k[0, -1].copy()
        return k

    def leave_out(
        self, rule: DecisionRule, classes: tuple[int, ...], unit: float
    ) -> tuple[DecisionRule, float]:
        """Return the rule that never predicts these classes, and log(1/its share of the mass).

        They copy another class's weights, with an intercept far below. Each number of classes has
        an equal part of the share, and each set of that many an equal part of that.
        """
        n_classes = max(2, len(rule.coef))
        kept = sorted(set(range(n_classes)) - set(classes))
        if not classes:
            return rule, -math.log1p(-LEFT_OUT_SHARE)
        if not kept or len(kept) + len(classes) != n_classes:
            raise ValueError("A rule must keep some of the classes, and leave out the others.")
        coef, intercept, gap = rule.coef.copy(), rule.intercept.copy(), _NEVER * unit
        if n_classes == 2:
            coef[:], intercept[:] = 0, gap if kept[0] else -gap
        else:
            coef[[*classes]], intercept[[*classes]] = coef[kept[0]], intercept[kept[0]] - gap
        n_parts = (n_classes - 1) * math.comb(n_classes, len(classes))
        nats = math.log(n_parts) - math.log(LEFT_OUT_SHARE)
        return DecisionRule(coef, intercept, tolerant=True), nats

    def calibrations(self, weights: Array) -> Ladder:
        """Return the factors that the point with these weights may ship with."""
        size = float(np.linalg.norm(weights))
        return calibration_ladder(1.0 if self.prior.informed or not size else 3 / size)

    def cost(self, k: Array, rung: int) -> tuple[float, dict[str, float]]:
        """Return log(1/p(k)), and the charges for the other choices behind this classifier."""
        prior, charges = self.prior, self.prior.charges
        if prior.informed:
            charges |= {**LEAVING, "lattice step": LATTICE_STEPS.charge(rung)}
        elif not (
            k[:, prior.unseen].any() or prior.family.mean.any() or prior.family.shape.ndim > 1
        ):
            # A classifier that ignores the unseen columns is the same at each of their scales.
            charges = prior.side.charges
        return float(code_length(k, prior.coordinates.intercept)), charges
