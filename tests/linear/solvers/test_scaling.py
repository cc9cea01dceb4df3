"""Centres and scales."""

import numpy as np

from skpacbayes._linear.solvers.scaling import centre_and_scale


def test_scales_are_robust():
    normal = np.random.default_rng(0).normal(size=400)
    columns = [normal, np.append(normal[1:], 1e12), np.arange(400) == 7, np.full(400, 0.1)]
    centre, scale = centre_and_scale(np.column_stack(columns), True)
    np.testing.assert_allclose(centre, [0, 0, 1 / 400, 0.1], atol=0.05)
    np.testing.assert_allclose(scale[:2], 1, atol=0.05)
    assert scale[2:].tolist() == [0.5, 0]
