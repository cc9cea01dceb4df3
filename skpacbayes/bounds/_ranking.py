"""A floor on the average precision, from bands around each class's distribution of scores."""

import math

import numpy as np
from scipy.special import logsumexp

from .._checks import complexity
from .._typing import Array
from ._binomial import binomial_tail_bound
from ._rounding import ROUNDING

# Of δ: the recalls, the false alarms, the share of positives, and the positives that tie.
_RECALLS, _ALARMS, _POSITIVES, _TIES = 0.4, 0.4, 0.15, 0.05
_N_TILTS = 32
_HALVINGS = 44


def share_floors(counts: Array, n: int, nats: float) -> Array:
    """Bound the chance of each set in a nested family, from how many of n i.i.d. rows it holds.

    With probability at least 1 − exp(−nats), every set of the family, however many there are, has
    a chance above the p at which the mean over θ of (1 + θ/p)^count / (1 + θ)^n is exp(nats).
    """
    counts, index = np.unique(counts, return_inverse=True)
    tilts = np.geomspace(1 / n, 10, _N_TILTS)[:, None]
    nats += math.log(_N_TILTS) + ROUNDING * (nats + 50 * n)
    low, high = np.zeros(len(counts)), counts / n + math.ulp(1)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        logs = counts * np.log1p(tilts / middle) - n * np.log1p(tilts)
        is_too_low = logsumexp(logs, axis=0) >= nats
        low, high = np.where(is_too_low, middle, low), np.where(is_too_low, high, middle)
    floors: Array = low[index]
    return floors


def average_precision_bound(
    above: Array, tied: Array, alarms: Array, *, kl: float, delta: float
) -> float:
    """Return a floor on the mean, over positive rows, of the precision at each one's own score.

    Take falling thresholds, which may be read off the rows. Entry j counts rows that are below
    threshold j − 1: the positives ``above`` threshold j, the positives ``tied`` with it, and the
    negatives, or ``alarms``, that reach it. The last entry holds all that are left. The floor is
    true with probability at least 1 − δ·exp(−kl). The manual's page "Why the metrics' bounds hold"
    has the proof.
    """
    hits, alarms, nats = np.cumsum(above + tied), np.cumsum(alarms), complexity(kl, delta)
    n_own, n_others = int(hits[-1]), int(alarms[-1])
    if not n_own or math.isinf(nats):
        return 0.0
    negatives = binomial_tail_bound(
        n_errors=n_others, n_samples=n_own + n_others, kl=kl, delta=_POSITIVES * delta
    )
    if negatives == 1:
        return 0.0
    recalls = share_floors(hits, n_own, nats - math.log(_RECALLS))
    higher = 1 - share_floors(n_own - (hits - tied), n_own, nats - math.log(_TIES))
    rates = 1 - share_floors(n_others - alarms, max(n_others, 1), nats - math.log(_ALARMS))
    # At the recall x, between two floors, the precision is at least x / (x + odds).
    odds, starts = rates * negatives / (1 - negatives), np.append(0, recalls[:-1])
    # Beyond all that can score higher, a positive ties with the threshold, and has its recall.
    knees = np.clip(higher, starts, recalls)
    rising = knees - starts - odds * np.log1p((knees - starts) / (starts + odds))
    level = (recalls - knees) * recalls / (recalls + odds)
    return max(0.0, float((rising + level).sum()) - ROUNDING * len(hits))
