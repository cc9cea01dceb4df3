"""Evidence against a bound on a mean loss, which may be looked at after every batch.

While the bound holds, the evidence is a supermartingale that starts at 1 and is never negative.
By Ville's inequality it ever reaches 1/α with probability at most α. The manual's page "Why the
monitor's alarm holds" has the proof. A stored monitor holds wealth that these constants gave, so
changing one needs a new format.
"""

import math

import numpy as np

from .._typing import Array

N_STAKES = 10
_BOLDEST = 4.0  # a unit with no loss then costs four fifths of the bet
_MOST_TIMID = 0.01  # it gains once the mean is over the bound by 0.005 standard deviations
_UNCAPPED_ODDS = 0.01  # stands for bound / (ceiling − bound) where a loss has no ceiling
_EARLY_UNITS = 100  # half of the capital is staked within three times as many units
_LARGEST_RATIO = 1e100  # of a loss to its bound. Cutting one down only lowers the evidence


def stakes(bound: float, ceiling: float) -> Array:
    """Return the odds s of the bets. A loss ℓ multiplies each by (1 + s·ℓ/bound) / (1 + s)."""
    odds = bound / (ceiling - bound) if ceiling < math.inf else _UNCAPPED_ODDS
    return np.geomspace(min(_MOST_TIMID * math.sqrt(odds), odds, 1.0), _BOLDEST, N_STAKES)


def log_growth(losses: Array, bound: float, odds: Array) -> Array:
    """Return the log of what one batch multiplies each bet by, whatever the order of its units.

    ``losses`` has a row for each unit, and none is negative. The factor has a mean of at most 1
    if the losses within each column are independent, and the mean of all their expectations is at
    most ``bound``. The columns may depend on each other in any way.
    """
    cut = np.minimum(losses, _LARGEST_RATIO * bound)
    ratios, counts = np.unique(cut / bound, return_counts=True)
    gains = np.array([(np.log1p(each * ratios) * counts).sum() for each in odds])
    return (gains - losses.size * np.log1p(odds)) / losses.shape[1]


def reserve(n_units: float) -> float:
    """Return the share of the capital that is kept for later starts, after so many units."""
    return 1 / math.sqrt(1 + n_units / _EARLY_UNITS)


def advance(log_wealth: Array, growth: Array, n_before: int, n_after: int) -> Array:
    """Return the log of each bet's wealth after a batch, which starts with a stake of its own."""
    fresh = reserve(n_before) - reserve(n_after)
    return np.logaddexp(log_wealth, math.log(fresh)) + growth


def log_evidence(log_wealth: Array, n_units: int) -> float:
    """Return the log of the whole capital: the bets' mean wealth, and what is yet to be staked."""
    staked = np.logaddexp.reduce(log_wealth) - math.log(len(log_wealth))
    return float(np.logaddexp(staked, math.log(reserve(n_units))))
