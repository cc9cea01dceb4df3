"""Rows in every format, against plain dense algebra."""

import numpy as np
from algebra_cases import COORDINATES, MEAN, X, Z, formats

from skpacbayes._linear.trusted.blocks import to_block


@formats
def test_block_products(container):
    block, values = to_block(container(X), COORDINATES), np.abs(MEAN @ Z.T)
    np.testing.assert_allclose(block.scores(MEAN), MEAN @ Z.T)
    np.testing.assert_allclose(block.combine(values), values @ Z)
    np.testing.assert_allclose(block.square_scores(MEAN**2), MEAN**2 @ (Z**2).T)
    np.testing.assert_allclose(block.square_combine(values), values @ Z**2)
    np.testing.assert_allclose(block.gram(values[0]), (Z.T * values[0]) @ Z)
