"""Bounds from binomial counts: an error rate, a mean over pairs, Fisher's rule, and precision."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, logsumexp

from .._checks import check_count, check_number, complexity
from .._typing import Array
from ._rounding import ROUNDING

_EPS = float(np.finfo(float).eps)
# Fisher's grid. Stored certificates rest on it. A finer one would gain two tests under 3%.
N_STEPS = 16
# Of a precision's δ: the recalls, the false alarms, the share of positives, and those that tie.
_RECALLS, _ALARMS, _POSITIVES, _TIES = 0.4, 0.4, 0.15, 0.05
_N_TILTS = 32
_HALVINGS = 44


def binomial_tail_bound(
    *, n_errors: int, n_samples: int, kl: float = 0.0, delta: float = 0.05
) -> float:
    """Bound one classifier's error rate by the Clopper–Pearson upper limit.

    Give each classifier h of a countable set a mass p(h) before seeing the m rows, with
    Σ p(h) ≤ 1. With probability at least 1 − δ, for every h at once::

        R(h) ≤ sup {r : P(Binomial(m, r) ≤ errors of h) ≥ δ p(h)}

    The tail is summed in log space, so the level may be far below the smallest float. The
    result is rounded up, and is never below the empirical error rate.

    ``n_errors`` counts the errors of h. ``kl`` is log(1/p(h)), the KL divergence of a point mass,
    and is 0 for a hold-out set. The bound is in (0, 1]. The manual's theory page has the proof.

    Examples
    --------
    >>> round(binomial_tail_bound(n_errors=7, n_samples=228), 4)
    0.0569
    """
    n = check_count("n_samples", n_samples)
    k = check_count("n_errors", n_errors, 0)
    if k > n:
        raise ValueError(f"n_errors must be at most n_samples = {n}; got {k}.")
    nats = complexity(kl, delta)
    if k == n or math.isinf(nats):
        return 1.0
    # Lowering the level by more than the sum's rounding error can only raise the limit.
    nats += 16 * _EPS * (math.lgamma(n + 1) + nats)

    first = max(0, k - 50 - int(12 * math.sqrt(k)))
    counts = np.arange(first, k + 1, dtype=float)
    log_choose = math.lgamma(n + 1) - gammaln(counts + 1) - gammaln(n - counts + 1)
    # For r ≥ k/n the terms grow with the count, so the first one kept bounds each one left out.
    log_choose[0] += math.log(first + 1)

    def excess(risk: float) -> float:
        terms = log_choose + counts * math.log(risk) + (n - counts) * math.log1p(-risk)
        top = terms.max()
        return float(top + math.log(np.exp(terms - top).sum()) + nats)

    return largest_risk(excess, k / n, 1 - _EPS)


def largest_risk(excess: Callable[[float], float], low: float, high: float) -> float:
    """Return where a falling ``excess`` reaches 0, rounded up, or 1 if that is beyond ``high``."""
    low = max(low, 1e-300)
    if low >= high or excess(high) > 0:
        return 1.0
    if excess(low) <= 0:
        return low
    root = brentq(excess, low, high, xtol=1e-300, rtol=1e-13, maxiter=1200)
    return min(1.0, float(root) * (1 + 4e-13))


def pair_tail_bound(*, n_errors: float, n_samples: int, kl: float, delta: float) -> float:
    """Bound the mean R of a loss in [0, 1] on pairs, from a two-sample U-statistic U.

    Let n = ``n_samples`` be the size of the smaller sample, and u = ``n_errors`` be n·U. With
    probability at least 1 − δ·exp(−kl), for B ~ Binomial(n, R) and every t > u::

        E (t − B)₊ / (t − u) > δ·exp(−kl)

    The result is the largest R that this allows, rounded up. It is never above Hoeffding's bound
    in kl form. The manual's page "Why the metrics' bounds hold" has the proof.
    """
    n = check_count("n_samples", n_samples)
    errors = check_number("n_errors", n_errors, 0, n, closed="both")
    nats = complexity(kl, delta)
    if errors == n or math.isinf(nats):
        return 1.0
    reach = 50 + int(12 * math.sqrt(errors))
    first = max(0, int(errors) - reach)
    counts = np.arange(first, min(n, int(errors) + reach), dtype=float)
    # Lowering the level by more than the sums' rounding error can only raise the limit.
    nats += ROUNDING * (math.lgamma(n + 1) + len(counts) * (nats + 1))
    log_choose = math.lgamma(n + 1) - gammaln(counts + 1) - gammaln(n - counts + 1)
    # For r ≥ u/n the first term kept bounds each one left out, and its hinge, up to this factor.
    log_choose[0] += 2 * math.log(first + 1)
    above = counts + 1 > errors
    log_gaps = np.log(counts[above] + 1 - errors)

    def excess(risk: float) -> float:
        terms = log_choose + counts * math.log(risk) + (n - counts) * math.log1p(-risk)
        # E (t − B)₊ is the sum of P(B ≤ k) over k < t.
        hinges = np.logaddexp.accumulate(np.logaddexp.accumulate(terms))
        return float(np.min(hinges[above] - log_gaps)) + nats

    return largest_risk(excess, errors / n, 1 - ROUNDING)


def fisher_step(n_tests: int, nats: float) -> float:
    """Return a step h at which independent tests pass `N_STEPS` steps with chance exp(−nats).

    A test passes j steps if its p-value is at most exp(−jh). That number is at most geometric, so
    the total is at most negative binomial. The manual's page "Why the metrics' bounds hold" has
    the proof.
    """
    n, stops = N_STEPS + n_tests - 1, np.arange(n_tests)
    log_choose = gammaln(n + 1) - gammaln(stops + 1) - gammaln(n - stops + 1)

    def excess(step: float) -> float:
        terms = log_choose + stops * math.log(-math.expm1(-step)) - (n - stops) * step
        return float(logsumexp(terms)) + nats

    low, high = 1e-6, (nats + n) / N_STEPS
    if math.isinf(nats) or excess(low) <= 0:
        return high
    return float(brentq(excess, low, high, xtol=1e-13)) * (1 + 1e-9) + 1e-12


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
