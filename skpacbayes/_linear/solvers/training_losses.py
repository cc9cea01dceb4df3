"""Smooth convex losses that shape the posterior. No certificate depends on them.

Scores have shape (n_scores, n_rows). Two classes have one score, that of the second class.
"""

from dataclasses import dataclass

import numpy as np

from ..._typing import Array


@dataclass(frozen=True)
class Curvature:
    """Each row's second derivative in its scores: diag(direct) − shared · sharedᵀ."""

    direct: Array
    shared: Array | None = None

    @property
    def diagonal(self) -> Array:
        return self.direct if self.shared is None else np.maximum(self.direct - self.shared**2, 0)

    def apply(self, change: Array) -> Array:
        if self.shared is None:
            return self.direct * change
        return self.direct * change - self.shared * (self.shared * change).sum(axis=0)


# The weighted sum of the losses, and each row's weighted derivatives.
Derivatives = tuple[float, Array, Curvature]


class LogisticLoss:
    """The negative log-likelihood of integer labels."""

    def loss_gradient_curvature(self, scores: Array, y: Array, weight: Array) -> Derivatives:
        if len(scores) == 1:
            sign = 2.0 * y - 1
            margin = sign * scores
            odds = np.exp(-np.abs(margin))
            likelier = 1 / (1 + odds)
            loss = (np.log1p(odds) - np.minimum(margin, 0))[0] @ weight
            wrong = np.where(margin > 0, odds, 1) * likelier
            return float(loss), -weight * sign * wrong, Curvature(weight * odds * likelier**2)
        own = y, np.arange(len(y))
        shifted = scores - scores.max(axis=0)
        probability = np.exp(shifted)
        total = probability.sum(axis=0)
        probability /= total
        loss = (np.log(total) - shifted[own]) @ weight
        direct = weight * probability
        gradient = direct.copy()
        gradient[own] -= weight
        return float(loss), gradient, Curvature(direct, np.sqrt(weight) * probability)


@dataclass(frozen=True)
class SmoothAbsoluteLoss:
    """√(r² + smoothing²), less a constant of each row that keeps an outlier from swamping sums."""

    smoothing: float

    def loss_gradient_curvature(self, scores: Array, y: Array, weight: Array) -> Derivatives:
        residual = scores - y
        length = np.hypot(residual, self.smoothing)
        loss = (scores * ((residual - y) / (length + np.hypot(y, self.smoothing))))[0] @ weight
        curvature = weight * (self.smoothing / length) ** 2 / length
        return float(loss), weight * residual / length, Curvature(curvature)


class SquaredLoss:
    """r², less the target's own square, which keeps an outlier from swamping sums."""

    def loss_gradient_curvature(self, scores: Array, y: Array, weight: Array) -> Derivatives:
        loss = (scores * (scores - 2 * y))[0] @ weight
        return float(loss), 2 * weight * (scores - y), Curvature(2 * weight[None])


@dataclass(frozen=True)
class ClippedLoss:
    """A regressor's loss of the score clipped to ``limits``, which is what it predicts.

    That is not convex, so a fit starts from the ``convex`` form, which clips a row's score only at
    the limit that its target lies on.
    """

    inner: SmoothAbsoluteLoss | SquaredLoss
    limits: tuple[float, float]
    convex: bool

    def loss_gradient_curvature(self, scores: Array, y: Array, weight: Array) -> Derivatives:
        low, high = self.limits
        clips = (y <= low, y >= high) if self.convex else (np.True_, np.True_)
        if isinstance(self.inner, SquaredLoss):
            ends = np.where(clips[0], low, -np.inf), np.where(clips[1], high, np.inf)
            clipped = np.clip(scores, *ends)
            loss, slope, curvature = self.inner.loss_gradient_curvature(clipped, y, weight)
            inside = clipped == scores
            return loss, slope * inside, Curvature(curvature.direct * inside)
        # |clip(s) − y| = |s − y| − (low − s)₊ − (s − high)₊, and each hinge is smoothed alike.
        loss, slope, curvature = self.inner.loss_gradient_curvature(scores, y, weight)
        direct = curvature.direct
        for sign, limit, applies in zip((-1, 1), self.limits, clips, strict=True):
            half = weight * applies / 2
            bend = self.inner.loss_gradient_curvature(scores, np.full(len(y), limit), half)
            loss -= bend[0] + sign * float(scores[0] @ half)
            slope, direct = slope - bend[1] - sign * half, direct - bend[2].direct
        return loss, slope, Curvature(np.maximum(direct, 0))


TrainingLoss = LogisticLoss | SmoothAbsoluteLoss | SquaredLoss | ClippedLoss
