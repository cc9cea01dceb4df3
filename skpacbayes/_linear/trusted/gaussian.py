"""Gaussians over weights in the prior's coordinates, and the KL divergence between them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from ..._typing import Array
from .blocks import Block

MAX_COVARIANCE_ENTRIES = 50_000_000


def frozen(values: Array, dtype: type = float, shape: tuple[int, ...] | None = None) -> Array:
    """Return a read-only copy of an array from a solver, which must be finite and of this shape."""
    copy: Array = np.array(values, dtype=dtype)
    if not np.isfinite(copy).all() or shape not in (None, copy.shape):
        raise ArithmeticError(f"Expected finite numbers of shape {shape or copy.shape}.")
    copy.flags.writeable = False
    return copy


@dataclass(frozen=True, eq=False)
class Gaussian:
    """Independent Gaussians, one for each score, with covariances F Fᵀ.

    ``mean`` has shape (n_scores, width). ``factor`` holds each F, with shape
    (n_scores, width, rank), or their diagonals, with shape (n_scores, width).
    """

    mean: Array
    factor: Array

    @property
    def is_diagonal(self) -> bool:
        return self.factor.ndim == 2

    def moments(self, block: Block) -> tuple[Array, Array]:
        """Return the mean and the variance of each score of each row."""
        if self.is_diagonal:
            variance = block.square_scores(self.factor**2)
        else:
            projections = (block.scores(factor.T) for factor in self.factor)
            variance = np.array([np.einsum("ji,ji->i", each, each) for each in projections])
        return block.scores(self.mean), variance

    @property
    def per_row(self) -> int:
        """How many numbers `moments` makes of each row."""
        return len(self.mean) if self.is_diagonal else max(self.mean.shape)


@dataclass(frozen=True)
class Divergence:
    """KL(Q‖P) as a function of the variance v that scales the prior's covariance."""

    dimension: int
    spread: float  # E_Q ‖L⁻¹(h − the prior's mean)‖²
    log_ratio: float  # log det(L Lᵀ) − log det(Q's covariance)

    @property
    def best_variance(self) -> float:
        return self.spread / self.dimension

    def at(self, variance: float) -> float:
        scale = self.dimension * (math.log(variance) - 1)
        kl = (self.spread / variance + scale + self.log_ratio) / 2
        return math.inf if math.isnan(kl) else max(0.0, kl)


@dataclass(frozen=True, eq=False)
class GaussianFamily:
    """The priors N(mean, v · L Lᵀ), for every v > 0. All scores share L.

    ``shape`` is L: an upper triangular matrix, or a vector if L is diagonal.
    """

    mean: Array
    shape: Array

    @property
    def is_diagonal(self) -> bool:
        return self.shape.ndim == 1

    def member(self, variance: float) -> Gaussian:
        factor = math.sqrt(variance) * self.shape
        return Gaussian(self.mean, np.broadcast_to(factor, (len(self.mean), *factor.shape)))

    def colour(self, vectors: Array) -> Array:
        """Apply L along the last axis."""
        return vectors * self.shape if self.is_diagonal else vectors @ self.shape.T

    def whiten(self, vectors: Array, *, transpose: bool = False) -> Array:
        """Apply L⁻¹, or its transpose, to each row of a matrix."""
        if self.is_diagonal:
            return vectors / self.shape
        return solve_triangular(self.shape, vectors.T, trans=int(transpose), check_finite=False).T

    def precision_diagonal(self) -> Array:
        if self.is_diagonal:
            return self.shape**-2.0
        return np.sum(self.whiten(np.eye(len(self.shape))) ** 2, axis=1)

    def divergence(self, posterior: Gaussian) -> Divergence:
        spread = np.sum(self.whiten(posterior.mean - self.mean) ** 2)
        if posterior.is_diagonal:
            spread += np.sum(posterior.factor**2 * self.precision_diagonal())
            log_det = np.log(np.abs(posterior.factor)).sum()
        else:
            spread += sum(np.sum(self.whiten(factor.T) ** 2) for factor in posterior.factor)
            log_det = np.linalg.slogdet(posterior.factor)[1].sum()
        diagonal = self.shape if self.is_diagonal else np.diag(self.shape)
        log_ratio = 2 * (len(self.mean) * np.log(np.abs(diagonal)).sum() - log_det)
        return Divergence(self.mean.size, float(spread), float(log_ratio))
