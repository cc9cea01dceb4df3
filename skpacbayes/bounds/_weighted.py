"""The exact tail of a weighted mean, E[wℓ] / E[w]."""

import math
from functools import cache

import numpy as np
from scipy.optimize import brentq

from .._checks import check_number, complexity
from .._typing import Array
from ._dirichlet import dirichlet_tail_bound

_REST_SHARE = 0.05  # of the level, for the floor on the weight that lies at the centre
_TOLERANCE = 1e-9  # of the largest loss: the exact tail is no more precise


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

    top = 1 - _TOLERANCE
    if centre >= top or excess(top) >= 0:
        return maximum
    risk, step = centre, _TOLERANCE
    if excess(centre) > 0:
        risk = brentq(excess, centre, top, xtol=1e-300, rtol=_TOLERANCE, disp=False)
    # Only a risk that is proved to be beyond the quantile is returned.
    while risk < 1 and excess(risk) > 0:
        risk, step = risk * (1 + step) + math.ulp(0), 4 * step
    return min(maximum, math.nextafter(risk * maximum, math.inf))
