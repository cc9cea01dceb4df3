"""Rows in every format, against plain dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
from algebra_cases import COORDINATES, MEAN, X, Z, formats

from skpacbayes._linear.trusted.blocks import Coordinates, to_block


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


@formats
@pytest.mark.parametrize("constant", [1.0, 0.3, -1e-3])
def test_a_constant_column_takes_no_digits_from_the_others(container, constant):
    rows = np.column_stack([X[:, 0], np.full(len(X), constant)])
    block = to_block(container(rows), Coordinates(np.array([0, constant]), np.full(2, 0.5), True))
    variances = block.square_scores(np.array([[1e-30, 1.0, 1e-30]]))
    np.testing.assert_allclose(variances[0], 1e-30 * (4 * X[:, 0] ** 2 + 1))
    assert not block.gram(np.abs(Z[:, 0]))[1].any()
