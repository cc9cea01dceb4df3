"""Rows in every format, against plain dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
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


@formats
@pytest.mark.parametrize("unit", [1e-170, 1e-11, 1.0, 1e11, 1e170])
@pytest.mark.parametrize("shared_weight", [False, True])
def test_products_are_the_same_in_any_unit(container, unit, shared_weight):
    scaled = replace(COORDINATES, centre=unit * COORDINATES.centre, scale=unit * COORDINATES.scale)
    values = np.full((1, len(X)), 3.0) if shared_weight else np.abs(MEAN[:1] @ Z.T)
    block = to_block(container(X * unit), scaled)
    np.testing.assert_allclose(block.gram(values[0]), (Z.T * values[0]) @ Z, atol=1e-9)
    np.testing.assert_allclose(block.scores(MEAN), MEAN @ Z.T)
    np.testing.assert_allclose(block.square_scores(MEAN**2), MEAN**2 @ (Z**2).T)
    np.testing.assert_allclose(block.square_combine(values), values @ Z**2)
