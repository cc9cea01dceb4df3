"""Rows of X in the prior's coordinates, with one interface for every storage format.

Weights have one row for each score, shape (n_scores, width). Scores and other per-row values
have shape (n_scores, n_rows), so that reductions over classes run along contiguous memory.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse

from ..._typing import Array, Matrix
from .coordinates import Coordinates

_FAR = 100  # centring a column implicitly cancels digits if it lies this many scales from zero


class Block(ABC):
    """Rows Z that are in memory and ready for products."""

    n_rows: int
    width: int

    @abstractmethod
    def scores(self, weights: Array) -> Array:
        """Return weights · Zᵀ."""

    @abstractmethod
    def combine(self, values: Array) -> Array:
        """Return values · Z."""

    @abstractmethod
    def square_scores(self, weights: Array) -> Array:
        """Return weights · (Z∘Z)ᵀ, for weights that are not negative."""

    @abstractmethod
    def square_combine(self, values: Array) -> Array:
        """Return values · (Z∘Z)."""

    @abstractmethod
    def gram(self, values: Array) -> Array:
        """Return Zᵀ diag(values) Z, for one vector of values that are not negative."""

    @abstractmethod
    def take(self, index: Array | slice) -> "Block":
        """Return some of the rows."""

    def kept(self) -> "Block":
        """Return the form that suits many products."""
        return self


class DenseBlock(Block):
    def __init__(self, values: Array) -> None:
        self._values = values
        self.n_rows, self.width = values.shape

    @classmethod
    def convert(cls, X: Array, coordinates: Coordinates) -> "DenseBlock":
        values = np.empty((X.shape[0], coordinates.width))
        features = values[:, : coordinates.n_features]
        np.subtract(X, coordinates.centre, out=features)
        features *= 1 / coordinates.scale
        values[:, coordinates.n_features :] = 1
        return cls(values)

    def scores(self, weights: Array) -> Array:
        return weights @ self._values.T

    def combine(self, values: Array) -> Array:
        return values @ self._values

    def square_scores(self, weights: Array) -> Array:
        return weights @ np.square(self._values).T

    def square_combine(self, values: Array) -> Array:
        return values @ np.square(self._values)

    def gram(self, values: Array) -> Array:
        weighted = self._values * np.sqrt(values)[:, None]
        return weighted.T @ weighted

    def take(self, index: Array | slice) -> "DenseBlock":
        return DenseBlock(self._values[index])

    def columns(self) -> Array:
        return np.ascontiguousarray(self._values.T)


class UnconvertedBlock(Block):
    """Dense rows as given. A product with them converts the weights instead, sparing a copy."""

    def __init__(self, X: Array, coordinates: Coordinates) -> None:
        self._X, self._coordinates = X, coordinates
        self._converted: DenseBlock | None = None
        self.n_rows, self.width = len(X), coordinates.width

    def scores(self, weights: Array) -> Array:
        coordinates = self._coordinates
        coef = weights[:, : coordinates.n_features] / coordinates.scale
        scores = coef @ self._X.T
        offset = weights[:, coordinates.n_features :].sum(axis=1) - coef @ coordinates.centre
        scores += offset[:, None]
        return scores

    def combine(self, values: Array) -> Array:
        coordinates, total = self._coordinates, values.sum(axis=1, keepdims=True)
        features = (values @ self._X - total * coordinates.centre) / coordinates.scale
        return np.hstack([features, total]) if coordinates.intercept else features

    def square_scores(self, weights: Array) -> Array:
        return self.kept().square_scores(weights)

    def square_combine(self, values: Array) -> Array:
        return self.kept().square_combine(values)

    def gram(self, values: Array) -> Array:
        return self.kept().gram(values)

    def take(self, index: Array | slice) -> "UnconvertedBlock":
        return UnconvertedBlock(self._X[index], self._coordinates)

    def kept(self) -> DenseBlock:
        if self._converted is None:
            self._converted = DenseBlock.convert(self._X, self._coordinates)
        return self._converted


class SparseBlock(Block):
    """Z = entries − shift, with the shift of each column kept apart so that zeros stay zeros."""

    def __init__(self, entries: Matrix, shift: Array) -> None:
        self._entries, self._shift = entries, shift
        self.n_rows, self.width = entries.shape

    @classmethod
    def convert(cls, X: Matrix, coordinates: Coordinates) -> "SparseBlock":
        X = sparse.csr_array(X, dtype=float)
        # Implicit centring could cancel the digits of a column that is seldom zero, or that lies
        # far from zero. Such a column is all but dense already, so it is centred outright.
        full = 2 * np.bincount(X.indices, minlength=X.shape[1]) > X.shape[0]
        full |= np.abs(coordinates.centre) > _FAR * coordinates.scale
        if full.any():
            ones = sparse.csr_array(np.ones((X.shape[0], 1)))
            X = X - ones @ sparse.csr_array(np.where(full, coordinates.centre, 0)[None])
        data = X.data / coordinates.scale[X.indices]
        entries = sparse.csr_array((data, X.indices, X.indptr), (X.shape[0], coordinates.width))
        shift = np.full(coordinates.width, -1.0)  # the intercept's column has no entries
        shift[: X.shape[1]] = np.where(full, 0, coordinates.centre / coordinates.scale)
        return cls(entries, shift)

    @cached_property
    def _squares(self) -> Matrix:
        """Z∘Z − shift², which has the zeros of the entries."""
        entries = self._entries
        data = entries.data * (entries.data - 2 * self._shift[entries.indices])
        return sparse.csr_array((data, entries.indices, entries.indptr), shape=entries.shape)

    def scores(self, weights: Array) -> Array:
        return np.ascontiguousarray((self._entries @ weights.T - weights @ self._shift).T)

    def combine(self, values: Array) -> Array:
        return (self._entries.T @ values.T).T - np.outer(values.sum(axis=1), self._shift)

    def square_scores(self, weights: Array) -> Array:
        return np.maximum(self._squares @ weights.T + weights @ self._shift**2, 0).T

    def square_combine(self, values: Array) -> Array:
        shifted = np.outer(values.sum(axis=1), self._shift**2)
        return (self._squares.T @ values.T).T + shifted

    def gram(self, values: Array) -> Array:
        entries, shift = self._entries, self._shift
        gram = (entries.T @ entries.multiply(values[:, None]).tocsr()).toarray()
        cross = np.outer(entries.T @ values - values.sum() * shift / 2, shift)
        return gram - cross - cross.T

    def take(self, index: Array | slice) -> "SparseBlock":
        return SparseBlock(self._entries[index], self._shift)


def to_block(X: Matrix, coordinates: Coordinates) -> Block:
    if sparse.issparse(X):
        return SparseBlock.convert(X, coordinates)
    far = (np.abs(coordinates.centre) > _FAR * coordinates.scale).any()
    if far or X.dtype != np.float64 or X.itemsize not in X.strides:
        return DenseBlock.convert(X, coordinates)
    return UnconvertedBlock(X, coordinates)
