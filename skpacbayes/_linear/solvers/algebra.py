"""Matrices that are positive definite on paper, but may not be after rounding."""

import numpy as np
from scipy.linalg import LinAlgError, cholesky

from ..._typing import Array


def upper_factor(matrix: Array) -> Array:
    """Return the upper triangular R with RᵀR = matrix, its diagonal raised if need be."""
    return _repair(matrix)[1]


def definite(matrix: Array) -> Array:
    """Return the matrix with its diagonal raised just enough to make it safely definite."""
    return _repair(matrix)[0]


def _repair(matrix: Array) -> tuple[Array, Array]:
    diagonal = np.abs(np.diag(matrix)) + 1e-290
    for ridge in 10.0 ** np.arange(-12, 13, 2):
        raised = (matrix + matrix.T) / 2
        np.fill_diagonal(raised, diagonal * (1 + ridge))
        try:
            return raised, cholesky(raised, check_finite=False)
        except LinAlgError:
            continue
    raise LinAlgError("The matrix is far from positive definite.")
