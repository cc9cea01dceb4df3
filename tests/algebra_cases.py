"""Small rows, Gaussians and priors, with their plain dense counterparts."""

import numpy as np
import pytest
from scipy import sparse

from skpacbayes._linear.trusted.blocks import Coordinates
from skpacbayes._linear.trusted.losses import STEPS, ErrorLoss

RNG = np.random.default_rng(0)
X = RNG.normal(size=(50, 3)) * (RNG.random((50, 3)) < [0.2, 0.4, 0.9])
Y = RNG.integers(3, size=50)
COORDINATES = Coordinates(np.array([0.1, -0.2, 3.0]), np.array([0.5, 2.0, 1.5]), True, 4.0, 3.0)
Z = np.column_stack([(X - COORDINATES.centre) / COORDINATES.scale, np.ones(50)])
MEAN, PRIOR_MEAN = RNG.normal(size=(2, 3, 4))
FACTORS = {"full": RNG.normal(size=(3, 4, 4)), "diag": RNG.uniform(0.5, 2, size=(3, 4))}
SHAPES = {"full": np.triu(RNG.uniform(0.5, 2, size=(4, 4))), "diag": RNG.uniform(0.5, 2, size=4)}

formats = pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
factors = pytest.mark.parametrize("factor", FACTORS.values(), ids=FACTORS)
shapes = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)

MEANS = np.array([0.1, -0.7, 1.9, 2.6, -9.0, 0.5])
STDS = np.array([0.3, 1.0, 0.05, 0.7, 2.0, 30.0])
TARGETS = np.array([0.0, -1.0, 0.4, 3.0, 1.0, 2.2])
ERRORS = [
    loss
    for power in (1, 2)
    for loss in (
        ErrorLoss(power, 1.5),
        *(ErrorLoss(power, 1.5, step=step) for step in STEPS[power]),
        ErrorLoss.declared(power, None, (-1, 3)),
    )
]


def covariance(factor):
    return np.diag(factor**2) if factor.ndim == 1 else factor @ factor.T


def difference(function, point, step=1e-6):
    return (function(point + step) - function(point - step)) / (2 * step)
