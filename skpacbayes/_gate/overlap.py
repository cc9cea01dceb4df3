"""Whether "held-out" rows share more with the fit's rows than chance can explain.

If both sets are i.i.d. from one distribution, then given all their rows together, the held-out
ones are a uniformly random subset. The manual's page on pipelines has the proof of each test.
"""

import math

import numpy as np
from scipy.stats import binom

from .._rows.sketch import Sketch, shared_counts, sketch_rows
from .._typing import Array, Column

# For each test. There are five, and a CertifiedPipeline has two sketches: 1e-6 in all.
LEVEL = 1e-7

_TILTS = np.geomspace(1e-3, 60, 120)[:, None]  # Chernoff's bound holds at each of them


def overlaps(sketch: Sketch, X: Column, y: Column, group_size: float) -> bool:
    return log_chance(sketch, X, y, group_size) <= math.log(LEVEL)


def log_chance(sketch: Sketch, X: Column, y: Column, group_size: float = 1) -> float:
    """Return the log of the smallest p-value for the claim that these rows are fresh."""
    n_fit, n_held = sketch["n_rows"], len(y)
    fitted, held = shared_counts(sketch, X, y)
    total, share = fitted + held, n_held / (n_fit + n_held)
    # Each row is taken to be held out by its own coin, given that the right number are.
    given_size = float(binom.logpmf(n_held, n_fit + n_held, share))

    sizes, repeats = np.unique(total[total > 1], return_counts=True)
    on_both_sides = -np.expm1(sizes * math.log1p(-share)) - share**sizes
    n_shared = int(np.count_nonzero((fitted > 0) & (held > 0)))
    # Two groups that agree by chance agree in each of their sampled rows, which is one coincidence.
    sampled = min(group_size, 1 + group_size * total.sum() / (n_fit + n_held))
    chances = [(_log_tail(on_both_sides, repeats, n_shared) - given_size) / sampled]
    if n_fit == n_held and np.array_equal(fitted, held):
        chances.append(float(binom.logpmf(held, total, 0.5).sum()) - given_size)
        if sketch_rows(X, y)["digest"] == sketch["digest"]:
            chances.append(float(fitted @ np.log(fitted / n_fit)))
    return min(chances)


def _log_tail(chances: Array, repeats: Array, n_events: int) -> float:
    """Bound the log of the chance that at least so many independent events happen."""
    moments = np.log1p(chances * np.expm1(_TILTS)) @ repeats
    return float(np.min(moments - _TILTS[:, 0] * n_events))
