"""The bound behind ROC AUC."""

import itertools
import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import binom

from skpacbayes.bounds import binomial_tail_bound, kl_inverse
from skpacbayes.bounds._binomial import pair_tail_bound


@pytest.mark.parametrize(("errors", "n"), [(0, 9), (0.3, 5), (7, 40), (12.6, 200), (700.2, 2000)])
@pytest.mark.parametrize("kl", [0, 30])
def test_against_the_plain_sum_and_the_classical_bounds(errors, n, kl):
    level, counts = 0.05 * math.exp(-kl), np.arange(n + 1)
    knees = counts[counts > errors][:200]
    hinges = np.maximum(knees[:, None] - counts, 0) / (knees[:, None] - errors)
    exact = brentq(
        lambda r: (hinges @ binom.pmf(counts, n, r)).min() / level - 1, errors / n, 1, xtol=1e-15
    )
    bound = pair_tail_bound(n_errors=errors, n_samples=n, kl=kl, delta=0.05)
    assert exact - 1e-14 <= bound <= exact + 1e-9
    assert bound <= kl_inverse(empirical_risk=errors / n, budget=-math.log(level) / n) + 1e-9
    assert bound >= binomial_tail_bound(n_errors=int(errors), n_samples=n, kl=kl) - 1e-9


def test_levels_below_the_smallest_float():
    bound = pair_tail_bound(n_errors=1e5, n_samples=10**6, kl=2000, delta=0.05)
    assert 0.119 < bound < kl_inverse(empirical_risk=0.1, budget=2003e-6)


@pytest.mark.parametrize("delta", [0.05, 0.5])
def test_exact_coverage_on_three_scores(delta):
    """Three positives and four negatives, over every sample of each of many laws."""
    loss = np.array([[0.5, 1, 1], [0, 0.5, 1], [0, 0, 0.5]])
    own, others = (np.array(list(itertools.product(range(3), repeat=n))) for n in (3, 4))
    shares = loss[own[:, None, :, None], others[None, :, None, :]].mean(axis=(2, 3))
    values, index = np.unique(shares, return_inverse=True)
    bounds = np.array(
        [pair_tail_bound(n_errors=3 * u, n_samples=3, kl=0, delta=delta) for u in values]
    )[index].reshape(shares.shape)
    worst = control = 0
    for p, q in np.random.default_rng(0).dirichlet([0.3] * 3, size=(400, 2)):
        chances, risk = np.outer(p[own].prod(axis=1), q[others].prod(axis=1)), p @ loss @ q
        worst = max(worst, chances[bounds < risk].sum())
        control = max(control, chances[shares < risk].sum())
    assert delta / 4 < worst <= delta < control
