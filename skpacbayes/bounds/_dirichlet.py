"""The exact tail for one predictor with any bounded loss: of its mean, or of a weighted mean."""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from .._checks import check_number, complexity
from .._typing import Array
from ._gamma_tail import tail_ratio
from ._rounding import ROUNDING

# Newton's method aims this far above the quantile, relatively, so as to land on its safe side.
_NUDGE = 1e-12
# It stops at a proved bound that is this close to the quantile, relatively.
_TOLERANCE = 1e-10
# It needs about four steps.
_MAX_STEPS = 12
# Its start is found on at most this many values, to save time.
_BLOCKS = 8192
_REST_SHARE = 0.05  # of a weighted mean's level, for the floor on the weight at the centre
_RISK_TOLERANCE = 1e-9  # of the largest loss: the exact tail is no more precise


def dirichlet_tail_bound(
    losses: ArrayLike,
    *,
    maximum: float,
    delta: float,
    kl: float = 0.0,
    counts: ArrayLike | None = None,
) -> float:
    """Bound one predictor's risk, for any loss in [0, K], by Gaffke's upper limit.

    Give each predictor h of a countable set a mass p(h) before seeing the m rows, with
    Σ p(h) ≤ 1. Let its losses ℓ₁, …, ℓₘ be independent and in [0, K], each of mean R(h), and let
    D be uniform on the simplex of m + 1 weights. With probability at least 1 − δ, for every h at
    once::

        R(h) ≤ inf {r : P(D₁ℓ₁ + … + Dₘℓₘ + Dₘ₊₁K > r) ≤ δ p(h)}

    where P is over D alone. For losses of 0 or 1 this is the Clopper–Pearson limit. The level
    may be far below the smallest float. The result is in (0, K], never below the right-hand side,
    and within 1e-9 of it, relatively. It rises with each loss, so losses may be rounded up.

    Parameters
    ----------
    losses : array-like of shape (n_losses,)
        The loss of h on each row, in any order.
    maximum : float
        K, fixed before seeing the rows. It is not the largest loss seen.
    kl : float, default=0.0
        log(1/p(h)): the KL divergence of a point mass. It is 0 for a hold-out set.
    counts : array-like of shape (n_losses,), default=None
        The number of rows that have each loss: whole numbers, which sum to m. None means one each.

    Examples
    --------
    >>> round(dirichlet_tail_bound([0, 0.1, 0.25, 0.7], maximum=1, delta=0.05), 4)
    0.6828
    >>> round(dirichlet_tail_bound([0, 1], counts=[221, 7], maximum=1, delta=0.05), 4)
    0.0569

    References
    ----------
    The bound is Gaffke's (2005); see Learned-Miller and Thomas, arXiv:1905.06208. Its proof is
    a preprint of July 2026: Vlassis and Thomas, arXiv:2607.08415. The manual's page "The exact
    tail" says how we know of these.
    """
    maximum = check_number("maximum", maximum, 0)
    nats = complexity(kl, delta)
    with np.errstate(under="ignore"):
        values, weights = _histogram(losses, counts, maximum)
        # The quantile is at least the least loss, and at least 1 − exp(−nats/m).
        if values[0] >= 1 - _NUDGE or nats > 40 * weights.sum():
            return maximum
        quantile = _quantile(values, weights, nats)
    # The quantile scales with the losses, so this covers the rounding of loss / maximum.
    return min(maximum, math.nextafter(quantile * (1 + ROUNDING) * maximum, math.inf))


def _quantile(values: Array, counts: Array, nats: float) -> float:
    """Bound from above the point that the weighted mean exceeds with chance exp(−nats)."""
    if nats >= math.log(2):
        return min(1.0, _search(values, counts, nats, 1))
    # Only the smaller tail can be computed to a small relative error, so mirror the losses.
    bound = _search(-values[::-1], counts[::-1], -math.log(-math.expm1(-nats)), -1)
    return bound if bound < math.inf else _quantile(values, counts, math.log(2))


def _search(values: Array, counts: Array, nats: float, sign: int) -> float:
    """Return sign × r, for an r whose tail is proved to be on the safe side of exp(−nats).

    The safe side is below for a sign of 1, and above for mirrored values, whose sign is −1.
    The result is infinite if no such r is found.
    """
    top, size = float(values[-1]), float(counts.sum())
    gap, r = _start(values, counts, nats)
    nats *= 1 + sign * ROUNDING

    best = math.inf
    if sign > 0:
        # At a fixed gap the moment is a constant × (top + gap − r)^size, which is easily inverted.
        log_moment, rounding, _ = _chernoff(values, counts, gap, r)
        best = r - (gap + (top - r)) * math.expm1(-max(0, log_moment + rounding + nats) / size)

    for _ in range(_MAX_STEPS):
        r += sign * _NUDGE * abs(r)
        if r >= top or best <= sign * r:
            break
        log_moment, rounding, slopes = _chernoff(values, counts, gap, r)
        ratio, error, moment = tail_ratio(slopes, counts)
        if not (error < ratio and moment > 0):
            break
        excess = log_moment + math.log(ratio + sign * error) + sign * rounding + nats
        step = excess * (gap + (top - r)) * ratio / ((size - 1) * moment)
        if sign * excess <= 0:
            best = sign * r
            if abs(step) <= _TOLERANCE * abs(r):
                break
        # A step in log(top − r) cannot pass the top, near which the tail is a power of top − r.
        r -= (top - r) * math.expm1(min(1, -step / (top - r)))
    return best


def _chernoff(values: Array, counts: Array, gap: float, r: float) -> tuple[float, float, Array]:
    """Return log M(s) at s = 1 / (top + gap − r), a bound on its rounding, and the slopes there."""
    offsets, distances = values - r, gap + (values[-1] - values)
    # On either side of r, this is the form of −log(1 − s·offset) in which nothing cancels.
    terms = counts * np.log1p(np.abs(offsets) / np.minimum(distances, gap + (values[-1] - r)))
    rounding = ROUNDING * (float(terms.sum()) + 4)
    return float(np.copysign(terms, offsets).sum()), rounding, offsets / distances


def _start(values: Array, counts: Array, nats: float) -> tuple[float, float]:
    """Guess the quantile r, and the gap that makes s its saddle point. No bound rests on them."""
    top = float(values[-1])
    if values.size > _BLOCKS:
        # Neighbours are pooled at their mean. The top stays alone, since the gap starts from it.
        firsts = np.linspace(0, values.size - 1, _BLOCKS).astype(int)
        totals, counts = np.add.reduceat(counts * values, firsts), np.add.reduceat(counts, firsts)
        values = np.append(np.minimum(totals / counts, top)[:-1], top)
    depths = top - values

    def saddle(gap: float) -> tuple[float, float]:
        """Return r and top − r, each to its own precision."""
        pulls = counts / (gap + depths)
        total = float(pulls.sum())
        return min(top, (float(pulls @ values) - 1) / total), (float(pulls @ depths) + 1) / total

    def excess(log_gap: float) -> float:
        gap = math.exp(log_gap)
        r, depth = saddle(gap)
        log_moment, _, slopes = _chernoff(values, counts, gap, r)
        log_tail = log_moment - math.log(2 * math.pi * (1 + counts @ slopes**2)) / 2
        # Floats cannot place r much nearer to the top than a nudge.
        return min(log_tail + nats, math.log(depth / (_NUDGE * abs(top) + 1e-40)))

    # These ends bracket the root for every level up to 1/2 and every count below 2⁵³.
    gap = math.exp(brentq(excess, -120, math.log(counts.sum()) + 5, xtol=0.01 / nats, disp=False))
    return gap, saddle(gap)[0]


def _histogram(losses: ArrayLike, counts: ArrayLike | None, maximum: float) -> tuple[Array, Array]:
    """Return the distinct losses over ``maximum``, rising, and their counts, with one more at 1."""
    values = _vector("losses", losses)
    _require(values >= 0, "losses", values, "must not be negative or NaN")
    rule = f"must be at most maximum = {maximum!r}, so cap them or declare a larger maximum"
    _require(values <= maximum, "losses", values, rule)
    values = np.append(values / maximum, 1.0)
    if counts is None:
        values, repeats = np.unique(values, return_counts=True)
        return values, repeats.astype(float)

    weights = _vector("counts", counts)
    if weights.size != values.size - 1:
        raise ValueError(
            f"counts must have one entry for each of the {values.size - 1} losses; "
            f"got {weights.size}."
        )
    whole = (weights >= 0) & (weights < 2**53) & (weights == np.floor(weights))
    _require(whole, "counts", weights, "must be whole numbers of rows, from 0 to 2**53 - 1")
    if not 0 < weights.sum() < 2**53:
        raise ValueError(f"counts must sum to between 1 and 2**53 - 1; got {weights.sum():g}.")
    values, positions = np.unique(values, return_inverse=True)
    totals = np.bincount(positions, np.append(weights, 1.0)).astype(float)
    return values[totals > 0], totals[totals > 0]


def _vector(name: str, given: ArrayLike) -> Array:
    try:
        array = np.asarray(given)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"got the type {array.dtype}")
        array = array.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a 1-D array of real numbers; {error}.") from error
    if array.ndim != 1 or array.size == 0:
        raise ValueError(f"{name} must be a 1-D array that is not empty; got shape {array.shape}.")
    return array


def _require(holds: ArrayLike, name: str, array: Array, rule: str) -> None:
    if not np.all(holds):
        position = int(np.argmin(holds))
        raise ValueError(f"{name} {rule}; {name}[{position}] is {float(array[position])!r}.")


def weighted_tail_bound(
    masses: Array,
    counts: Array,
    rests: Array,
    rest_counts: Array,
    *,
    centre: float,
    maximum: float,
    kl: float,
    delta: float,
) -> float:
    """Bound R = E[wℓ] / E[w], for i.i.d. weights w in [0, 1] and losses ℓ in [0, K].

    With probability at least 1 − δ·exp(−kl), R is at most the 1 − δ·exp(−kl) quantile of::

        (D₀K + Σ Dᵢwᵢℓᵢ) / (D₀ + Σ Dᵢwᵢ)

    for D uniform on the simplex. The result is at least that quantile, and at least ``centre``.

    Each row's weight is given in two parts that have its weighted loss: a mass at the loss K, or at
    0 if it is written as negative, and a rest at the loss ``centre``, which may be any. Masses
    may be rounded up, and rests down. Where no row has a rest, as with losses of 0 or K, the result
    is the quantile. The manual's page "Why the metrics' bounds hold" has the proof.
    """
    maximum = check_number("maximum", maximum, 0)
    centre = check_number("centre", centre, 0, maximum, closed="both") / maximum
    if math.isinf(complexity(kl, delta)):
        return maximum
    rest = 0.0
    if rests.any():
        rare = _REST_SHARE * delta
        rest = 1 - dirichlet_tail_bound(1 - rests, counts=rest_counts, maximum=1, kl=kl, delta=rare)
        delta -= rare

    @cache
    def excess(risk: float) -> float:
        """Return a quantile of Σ Dᵢwᵢ(ℓᵢ − risk), or more. It falls as the risk rises."""
        losses = np.clip(risk + masses * np.where(masses > 0, 1 - risk, risk), 0, 1)
        tail = dirichlet_tail_bound(losses, counts=counts, maximum=1, kl=kl, delta=delta)
        return tail - risk - (risk - centre) * rest

    top = 1 - _RISK_TOLERANCE
    if centre >= top or excess(top) >= 0:
        return maximum
    risk, step = centre, _RISK_TOLERANCE
    if excess(centre) > 0:
        risk = brentq(excess, centre, top, xtol=1e-300, rtol=_RISK_TOLERANCE, disp=False)
    # Only a risk that is proved to be beyond the quantile is returned.
    while risk < 1 and excess(risk) > 0:
        risk, step = risk * (1 + step) + math.ulp(0), 4 * step
    return min(maximum, math.nextafter(risk * maximum, math.inf))
