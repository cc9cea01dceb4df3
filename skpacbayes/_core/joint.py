"""Claims about independent samples, taken as one test that pays for the model once."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..bounds._binomial import N_STEPS, fisher_step
from .claims import Claim

EVALUATIONS = N_STEPS + 2  # the most that a joint test makes of one claim
# Where one of two samples is so many times the other, the smaller has nearly all the margin, and
# this share of the level serves it better than Fisher's rule. Stored certificates rest on both.
_LOPSIDED, _SMALLER_SHARE = 8, 0.75

_step = lru_cache(64)(fisher_step)


def pair_bounds(first: Claim, second: Claim, delta: float) -> Iterator[tuple[float, float]]:
    """Yield pairs of bounds. With probability 1 − δ, one pair covers both means."""
    for (one, other), nats in _readings([first, second], delta):
        few, many = sorted([one.n_samples, other.n_samples])
        if many > _LOPSIDED * few:
            share = _SMALLER_SHARE if one.n_samples == few else 1 - _SMALLER_SHARE
            yield _at(one, nats - math.log(share)), _at(other, nats - math.log1p(-share))
        else:
            step = _step(2, nats)
            yield from zip(_steps(one, step), _steps(other, step)[::-1], strict=True)


def largest_total(claims: Sequence[Claim], delta: float) -> float:
    """Return a bound on the sum of the means."""
    if len(claims) == 2:
        return max(map(sum, pair_bounds(claims[0], claims[1], delta)))
    totals = []
    for own, nats in _readings(claims, delta):
        step, best = _step(len(own), nats), np.zeros(N_STEPS)  # the most that so many steps allow
        for bounds in (_steps(claim, step) for claim in own):
            best = np.array([max(best[j::-1] + bounds[: j + 1]) for j in range(N_STEPS)])
        totals.append(float(best[-1]))
    return max(totals)


def _readings(claims: Sequence[Claim], delta: float) -> Iterator[tuple[list[Claim], float]]:
    """Yield the claims on all the rows, and on any clean ones, with the nats of the one test."""
    readings = [[Claim(each.parts, each.ceiling) for each in claims]]
    if any(each.clean is not None for each in claims):
        readings.append([Claim(each.clean or (), each.ceiling) for each in claims])
    for own in readings:
        paid = max(each.kl + math.fsum(each.charges.values()) for each in own)
        yield own, paid - math.log(delta)


def _steps(claim: Claim, step: float) -> list[float]:
    return [_at(claim, j * step) for j in range(1, N_STEPS + 1)]


@lru_cache(2048)  # every report verifies its certificate
def _at(claim: Claim, nats: float) -> float:
    """Return a claim's bound at the level exp(−nats), whatever it had paid."""
    own = min(nats, 1.0)
    free = claim.each_part(lambda part: replace(part, kl=nats - own, charges=()))
    return free.evaluate(math.exp(-own))
