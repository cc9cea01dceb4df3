"""Whether "held-out" rows share more with the fit's rows than chance can explain.

If both sets are i.i.d. from one distribution, then given all their rows together, the held-out
ones are a uniformly random subset. The manual's page on pipelines has the proof of each test.
"""

import math
from typing import Any

import numpy as np
from scipy.stats import binom

from .._rows.dask.pieces import Pieces
from .._rows.sketch import SAMPLE_SIZE, row_keys, sketch_rows
from .._typing import Array

# For each test. There are five, and a CertifiedPipeline has two sketches: 1e-6 in all.
LEVEL = 1e-7

_TILTS = np.geomspace(1e-3, 60, 120)[:, None]  # Chernoff's bound holds at each of them


def log_chance(sketch: dict[str, Any], X: Any, y: Any) -> float:
    """Return the log of the smallest p-value for the claim that these rows are fresh."""
    n_fit, n_held = sketch["n_rows"], len(y)
    if isinstance(X, Pieces):
        own = sketch_rows(X, y)
        keys = np.array(own["keys"], dtype=np.uint32)
        fitted, held = _counts(sketch, keys, own["counts"], complete=len(keys) < SAMPLE_SIZE)
    else:
        fitted, held = _counts(sketch, row_keys(X, y), None, complete=True)
    total, share = fitted + held, n_held / (n_fit + n_held)
    # Each row is taken to be held out by its own coin, given that the right number are.
    given_size = float(binom.logpmf(n_held, n_fit + n_held, share))

    sizes, repeats = np.unique(total[total > 1], return_counts=True)
    on_both_sides = -np.expm1(sizes * math.log1p(-share)) - share**sizes
    n_shared = int(np.count_nonzero((fitted > 0) & (held > 0)))
    chances = [_log_tail(on_both_sides, repeats, n_shared) - given_size]
    if n_fit == n_held and np.array_equal(fitted, held):
        chances.append(float(binom.logpmf(held, total, 0.5).sum()) - given_size)
        if sketch_rows(X, y)["digest"] == sketch["digest"]:
            chances.append(float(fitted @ np.log(fitted / n_fit)))
    return min(chances)


def _counts(
    sketch: dict[str, Any], keys: Array, repeats: Any, *, complete: bool
) -> tuple[Array, Array]:
    """Return how often each distinct row of a sample is among the fit's, and the held-out.

    Unless the held-out ``keys`` are ``complete``, they are the smallest, as a sketch's are.
    """
    known = np.array(sketch["keys"], dtype=np.uint32)
    distinct, index = np.unique(np.concatenate([known, keys]), return_inverse=True)
    fitted = np.zeros(len(distinct), dtype=np.int64)
    fitted[index[: len(known)]] = sketch["counts"]
    held = np.bincount(index[len(known) :], repeats, len(distinct)).astype(np.int64)
    # The smallest keys of both sets together are a sample that favours neither.
    size = len(distinct) if complete and len(known) < SAMPLE_SIZE else SAMPLE_SIZE
    return fitted[:size], held[:size]


def _log_tail(chances: Array, repeats: Array, n_events: int) -> float:
    """Bound the log of the chance that at least so many independent events happen."""
    moments = np.log1p(chances * np.expm1(_TILTS)) @ repeats
    return float(np.min(moments - _TILTS[:, 0] * n_events))
