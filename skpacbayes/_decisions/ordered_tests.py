"""Tests of many hypotheses in a fixed order, which share one chance of a false pass.

A single test must pass a false hypothesis with probability at most its level. The manual's page
"Why the requirements hold" has the proofs.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import logit

from .._typing import Array

# The weights of a grid's tests, by how many log-odds before the likeliest to pass they come.
_STARTS = {0: 0.4, 1: 0.15, 2: 0.1, 4: 0.05, -1: 0.1, -2: 0.05, -4: 0.05}
_SPREAD = 0.1  # over the whole grid, for scores that are far from calibrated


def walk_weights(scale: Array, chance: float, step: int) -> Array:
    """Return weights for a walk up or down rising log-odds, which gather around a probability."""
    weights = np.full(len(scale), _SPREAD / len(scale))
    places = np.searchsorted(scale[:-1], logit(chance) - step * np.array(list(_STARTS)))
    np.add.at(weights, places, list(_STARTS.values()))
    return weights


def nested_tests(passes: Callable[[int], bool], n_tests: int) -> int:
    """Return how many of the first tests pass, each at the whole level.

    Each hypothesis must imply all the earlier ones, and each pass must imply theirs. Then any of
    those that pass is false with probability at most the level. The list may depend on the rows,
    if it is drawn from a family of that kind that does not.
    """
    return bisect_left(range(n_tests), True, key=lambda position: not passes(position))


def fallback_tests(passes: Callable[[int, float], bool], weights: Iterable[float]) -> list[int]:
    """Return the positions of the tests that pass, under the fallback procedure (Wiens, 2003).

    Each is run at its weight's share of the level, plus the share of the one before if that
    passed. The hypotheses, their order and their weights must owe nothing to the rows, and the
    weights must sum to at most 1. Then any that passes is false with probability at most the level.
    """
    passed, share = [], 0.0
    for position, weight in enumerate(weights):
        share += weight
        if share and passes(position, share):
            passed.append(position)
        else:
            share = 0.0
    return passed
