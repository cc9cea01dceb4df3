"""A Gaussian as users see it: over the weights of their own features."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._checks import check_count
from .._rows.table import Table
from .._storage.pickling import as_dict, from_dict, read_state, write_state
from .._typing import Array, Matrix
from .trusted.blocks import Coordinates, to_block
from .trusted.gaussian import MAX_COVARIANCE_ENTRIES, Gaussian


class WeightDistribution:
    """A Gaussian over a linear model's weights: the type of ``posterior_`` and ``prior_``.

    The weights are those of the features as given, with the intercept last if there is one.
    With three classes or more, each class has its own independent Gaussian, and every array
    gains a class axis before the weights. The constructor is not public.
    """

    def __init__(self, gaussian: Gaussian, coordinates: Coordinates) -> None:
        self._gaussian, self._coordinates = gaussian, coordinates

    @property
    def mean(self) -> Array:
        """The mean, of shape (n_weights,) or (n_classes, n_weights)."""
        return self._squeeze(self._coordinates.to_user(self._gaussian.mean))

    @property
    def std(self) -> Array:
        """Each weight's standard deviation, in the shape of ``mean``."""
        coordinates, factor = self._coordinates, self._gaussian.factor
        if not self._gaussian.is_diagonal:
            return self._squeeze(np.hypot.reduce(self._user_factor(), axis=1))
        std = factor[:, : coordinates.n_features] / coordinates.scale
        if coordinates.intercept:
            parts = np.column_stack([std * coordinates.centre, factor[:, -1]])
            std = np.column_stack([std, np.linalg.norm(parts, axis=1)])
        return self._squeeze(std * coordinates.target_scale)

    def covariance(self) -> Array:
        """Return the covariance matrix, or one for each class.

        A ``"diag"`` posterior is diagonal on centred features, so the intercept that is shown
        here is still correlated with the other weights.
        """
        n_scores, width = self._gaussian.mean.shape
        if n_scores * width**2 > MAX_COVARIANCE_ENTRIES:
            raise ValueError(
                f"The covariance would have {n_scores * width**2:,} entries, and the limit is "
                f"{MAX_COVARIANCE_ENTRIES:,}. Use std or sample instead."
            )
        factor = self._user_factor()
        return self._squeeze(factor.transpose(0, 2, 1) @ factor)

    def sample(
        self,
        n: int = 1,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
    ) -> Array:
        """Return ``n`` draws, of shape (n, n_weights) or (n, n_classes, n_weights)."""
        gaussian = self._gaussian
        shape = (check_count("n", n), *gaussian.mean.shape)
        is_generator = isinstance(random_state, np.random.Generator)
        source: Any = random_state if is_generator else check_random_state(random_state)
        noise = source.standard_normal((*shape[:2], gaussian.factor.shape[-1]))
        if gaussian.is_diagonal:
            noise *= gaussian.factor
        else:
            noise = np.einsum("kij,nkj->nki", gaussian.factor, noise, optimize=True)
        draws = self._coordinates.to_user(gaussian.mean + noise)
        return draws[:, 0] if len(gaussian.mean) == 1 else draws

    def __repr__(self) -> str:
        kind = "diagonal" if self._gaussian.is_diagonal else "full"
        return f"<Gaussian over weights of shape {self.mean.shape}, {kind} covariance>"

    def __getstate__(self) -> dict[str, Any]:
        parts = {"_gaussian": self._gaussian, "_coordinates": self._coordinates}
        return write_state({**vars(self), **{name: as_dict(part) for name, part in parts.items()}})

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = read_state(state)
        state["_gaussian"] = from_dict(Gaussian, state["_gaussian"])
        state["_coordinates"] = from_dict(Coordinates, state["_coordinates"])
        vars(self).update(state)

    def _user_factor(self) -> Array:
        """Return each Fᵀ, mapped to the user's features."""
        factor = self._gaussian.factor
        if self._gaussian.is_diagonal:
            factor = factor[:, None] * np.eye(factor.shape[1])
        return self._coordinates.directions_to_user(factor.transpose(0, 2, 1))

    def _score_std(self, X: Matrix) -> Array:
        """Return the standard deviation of the first score of each row, in the target's units."""
        gaussian, coordinates = self._gaussian, self._coordinates
        variance = Table(X, np.zeros(X.shape[0])).collect(
            lambda chunk: gaussian.moments(to_block(chunk.X, coordinates))[1][0], gaussian.per_row
        )
        return np.sqrt(variance) * coordinates.target_scale

    @staticmethod
    def _squeeze(array: Array) -> Array:
        return array[0] if len(array) == 1 else array


def coordinates_of(posterior: WeightDistribution) -> Coordinates:
    return posterior._coordinates
