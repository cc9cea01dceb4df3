"""The change of coordinates between the user's features and the prior's."""

from dataclasses import dataclass

import numpy as np

from ..._typing import Array


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Features z = (x − centre) / scale, then a 1 if there is an intercept.

    A score s in these coordinates stands for ``target_centre + target_scale * s``.
    """

    centre: Array
    scale: Array
    intercept: bool
    target_centre: float = 0.0
    target_scale: float = 1.0

    @classmethod
    def identity(cls, n_features: int, intercept: bool) -> "Coordinates":
        return cls(np.zeros(n_features), np.ones(n_features), intercept)

    @property
    def n_features(self) -> int:
        return len(self.centre)

    @property
    def width(self) -> int:
        return self.n_features + self.intercept

    def target(self, y: Array) -> Array:
        return (y - self.target_centre) / self.target_scale

    def directions_to_user(self, weights: Array) -> Array:
        """Map differences of weights, along the last axis, to the user's features."""
        coef = weights[..., : self.n_features] / self.scale
        if self.intercept:
            coef = np.concatenate([coef, weights[..., -1:] - (coef @ self.centre)[..., None]], -1)
        return coef * self.target_scale

    def to_user(self, weights: Array) -> Array:
        """Map weights, along the last axis, to the user's features with the intercept last."""
        mapped = self.directions_to_user(weights)
        if self.intercept:
            mapped[..., -1] += self.target_centre
        return mapped

    def coef_intercept(self, weights: Array) -> tuple[Array, Array]:
        mapped = self.to_user(weights)
        if self.intercept:
            return mapped[..., :-1].copy(), mapped[..., -1].copy()
        return mapped, np.zeros(mapped.shape[:-1])
