"""The prior's coordinates, and rows of X in them, with one interface for every storage format.

Weights have one row for each score, shape (n_scores, width). Scores and other per-row values
have shape (n_scores, n_rows), so that reductions over classes run along contiguous memory.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..._rows.passes import spread_out, take_rows, with_entries
from ..._typing import Array, Matrix

_FAR = 100  # centring a column implicitly cancels digits if it lies this many scales from zero
_OFF_ZERO = 2  # the same for squares. A column that is mostly zeros lies within 1
_AT_CENTRE = 0.01  # of the centre: an entry further from it loses about 4 digits of its square
_PROBE_ROWS = 256  # enough to tell a column that is all but constant
_TAME = 1e12  # its square takes little from the 10^±308 that float64 spans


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


class DenseBlock:
    """Rows Z that are in memory and converted. The other blocks have the same products."""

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
        """Return weights · (Z∘Z)ᵀ, for weights that are not negative."""
        return weights @ np.square(self._values).T

    def square_combine(self, values: Array) -> Array:
        return values @ np.square(self._values)

    def gram(self, values: Array) -> Array:
        """Return Zᵀ diag(values) Z, for one vector of values that are not negative."""
        weighted = self._values * np.sqrt(values)[:, None]
        return weighted.T @ weighted

    def take(self, index: Array | slice) -> "DenseBlock":
        return DenseBlock(self._values[index])

    def columns(self) -> Array:
        return np.ascontiguousarray(self._values.T)


class UnconvertedBlock:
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
        coordinates, (n_rows, n_features) = self._coordinates, self._X.shape
        if self._converted is not None or not _is_tame(coordinates.scale):
            return self.kept().gram(values)
        # The product is scaled in place of the rows, and so is a weight that they all share.
        rows, factor, roots = self._X - coordinates.centre, values[0], np.ones(n_rows)
        if (values != factor).any():
            factor, roots = 1.0, np.sqrt(values)
            rows *= roots[:, None]
        gram = np.empty((self.width, self.width))
        gram[:n_features, :n_features] = rows.T @ rows
        if coordinates.intercept:
            gram[-1] = gram[:, -1] = np.append(roots @ rows, roots @ roots)
        unit = np.append(1 / coordinates.scale, [1.0] * coordinates.intercept)
        return factor * gram * np.outer(unit, unit)

    def take(self, index: Array | slice) -> "UnconvertedBlock":
        return UnconvertedBlock(self._X[index], self._coordinates)

    def kept(self) -> DenseBlock:
        if self._converted is None:
            self._converted = DenseBlock.convert(self._X, self._coordinates)
        return self._converted


class SparseBlock:
    """Z = (entries − centre) · unit. Each column's centre is kept apart, so zeros stay zeros."""

    def __init__(self, entries: Matrix, centre: Array, unit: Array) -> None:
        self._entries, self._centre, self._unit = entries, centre, unit
        self.n_rows, self.width = entries.shape

    @classmethod
    def convert(cls, X: Matrix, coordinates: Coordinates) -> "SparseBlock":
        X, centre, scale = sparse.csr_array(X, dtype=float), coordinates.centre, coordinates.scale
        # Implicit centring could cancel the digits of a column that lies off zero, or that keeps
        # to its centre. Such a column is all but dense already, so it is centred outright.
        full = (np.abs(centre) > _OFF_ZERO * scale) | _keeps_to_centre(X, centre)
        if full.any():
            ones = sparse.csr_array(np.ones((X.shape[0], 1)))
            X = X - ones @ sparse.csr_array(np.where(full, centre, 0)[None])
        data, centre, unit = X.data, np.where(full, 0, centre), 1 / scale
        if not _is_tame(scale):
            data, centre, unit = data / scale[X.indices], centre / scale, np.ones(len(scale))
        entries = sparse.csr_array((data, X.indices, X.indptr), (X.shape[0], coordinates.width))
        ones = np.ones(int(coordinates.intercept))  # the intercept's column has no entries
        return cls(entries, np.append(centre, -ones), np.append(unit, ones))

    @cached_property
    def _squares(self) -> Matrix:
        return with_entries(self._entries, np.square(self._entries.data))

    def scores(self, weights: Array) -> Array:
        weights = weights * self._unit
        return np.ascontiguousarray((self._entries @ weights.T - weights @ self._centre).T)

    def combine(self, values: Array) -> Array:
        shifted = np.outer(values.sum(axis=1), self._centre)
        return ((self._entries.T @ values.T).T - shifted) * self._unit

    def square_scores(self, weights: Array) -> Array:
        weights, centre = weights * self._unit**2, self._centre
        squares = self._squares @ weights.T - self._entries @ (2 * centre * weights).T
        return np.maximum(squares + weights @ centre**2, 0).T

    def square_combine(self, values: Array) -> Array:
        centre, sums = self._centre, (self._entries.T @ values.T).T
        shifted = centre * (np.outer(values.sum(axis=1), centre) - 2 * sums)
        return ((self._squares.T @ values.T).T + shifted) * self._unit**2

    def gram(self, values: Array) -> Array:
        entries, centre = self._entries, self._centre
        gram = (entries.T @ entries.multiply(values[:, None]).tocsr()).toarray()
        cross = np.outer(entries.T @ values - values.sum() * centre / 2, centre)
        return (gram - cross - cross.T) * np.outer(self._unit, self._unit)

    def take(self, index: Array | slice) -> "SparseBlock":
        return SparseBlock(take_rows(self._entries, index), self._centre, self._unit)


Block = DenseBlock | UnconvertedBlock | SparseBlock


def _keeps_to_centre(X: Matrix, centre: Array) -> Array:
    """Mark the columns in which most rows store about the centre, as a column of ones does.

    The rows say nothing of such a column's weight, so its variance may dwarf all the others'.
    What is left when its terms cancel would then swamp the variance of a score.
    """
    probe = X[spread_out(X.shape[0], _PROBE_ROWS)]
    centres = centre[probe.indices]
    near = np.abs(probe.data - centres) < _AT_CENTRE * np.abs(centres)
    return 2 * np.bincount(probe.indices[near], minlength=X.shape[1]) > probe.shape[0]


def _is_tame(scale: Array) -> bool:
    """Say whether products may be scaled in place of the rows, with no fear for float64's range."""
    return bool(scale.min(initial=1) > 1 / _TAME and scale.max(initial=1) < _TAME)


def kept(block: Block) -> Block:
    """Return the form that suits many products."""
    return block.kept() if isinstance(block, UnconvertedBlock) else block


def to_block(X: Matrix, coordinates: Coordinates) -> Block:
    if sparse.issparse(X):
        return SparseBlock.convert(X, coordinates)
    far = (np.abs(coordinates.centre) > _FAR * coordinates.scale).any()
    if far or X.dtype != np.float64 or X.itemsize not in X.strides:
        return DenseBlock.convert(X, coordinates)
    return UnconvertedBlock(X, coordinates)
