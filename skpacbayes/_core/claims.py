"""A bound as data: which inequality, with which terms. It can be evaluated at any δ.

Claims about independent samples can also be taken as one test, which pays for the model once.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self, TypeAlias

import numpy as np

from .._typing import Array
from ..bounds._binomial import (
    N_STEPS,
    average_precision_bound,
    binomial_tail_bound,
    fisher_step,
    pair_tail_bound,
)
from ..bounds._dirichlet import dirichlet_tail_bound, weighted_tail_bound
from ..bounds._paper import PAPER_INEQUALITIES
from ..bounds._tight import signed_mean_bound, tight_bound

Pairs: TypeAlias = tuple[tuple[str, Any], ...]
Charges: TypeAlias = Mapping[str, float]  # from each choice that is paid for, to its nats
# The charges for the shares of δ of a transfer's terms. The second is on rows of its own.
FIRST_MODEL, DIFFERENCE = "the first model's share", "the difference's share"
EVALUATIONS = N_STEPS + 2  # the most that a joint test makes of one claim
# Where one of two samples is so many times the other, the smaller has nearly all the margin, and
# this share of the level serves it better than Fisher's rule. Stored certificates rest on both.
_LOPSIDED, _SMALLER_SHARE = 8, 0.75

_step = lru_cache(64)(fisher_step)


def choice_among(reason: str, count: int) -> dict[str, float]:
    """Return the charge for picking one of so many equally weighted things."""
    return {reason: math.log(count)} if count > 1 else {}


def _exact_tail(*, levels: Any, n_levels: int, n_samples: int, **terms: Any) -> float:
    """Return the exact tail of a histogram of the losses maximum · (level / n_levels)²."""
    if sum(terms["counts"]) != n_samples:
        raise ValueError("The histogram's counts must add up to n_samples.")
    losses = terms["maximum"] * (np.asarray(levels) / n_levels) ** 2
    # At a level above a half the tail can fall below the mean, and no report should show that.
    mean = float(losses @ (np.asarray(terms["counts"]) / n_samples))
    return max(mean, dirichlet_tail_bound(losses, **terms))


def _masses(terms: dict[str, Any]) -> tuple[Array, Array]:
    """Take a histogram of the masses ±(level / n_levels)² out of some terms."""
    levels = np.array([*terms.pop("levels"), *(-level for level in terms.pop("low_levels"))])
    counts = np.array([*terms.pop("counts"), *terms.pop("low_counts")])
    if counts.sum() != terms.pop("n_samples") or np.abs(levels).max() > terms["n_levels"]:
        raise ValueError("The histogram must hold n_samples units, within its levels.")
    return np.sign(levels) * (levels / terms.pop("n_levels")) ** 2, counts


def _centred_tail(*, centre: float, **terms: Any) -> float:
    """Return the exact tail of losses that lie some share of the way from a centre to an end."""
    (masses, counts), top = _masses(terms), terms["maximum"]
    losses = np.clip(centre + masses * np.where(masses > 0, top - centre, centre), 0, top)
    mean = float(losses @ (counts / counts.sum()))
    return max(mean, dirichlet_tail_bound(losses, counts=counts, **terms))


def _weighted_tail(*, rest_levels: Any, rest_counts: Any, **terms: Any) -> float:
    if sum(rest_counts) != terms["n_samples"]:
        raise ValueError("The histogram's counts must add up to n_samples.")
    rests = (np.array(rest_levels) / terms["n_levels"]) ** 2
    masses, counts = _masses(terms)
    return weighted_tail_bound(masses, counts, rests, np.array(rest_counts), **terms)


def _precision_steps(
    *, above_counts: Any, tied_counts: Any, alarm_counts: Any, n_samples: int, **terms: Any
) -> float:
    """Bound one minus the average precision. ``n_samples`` counts the positives."""
    above, tied, alarms = np.array([above_counts, tied_counts, alarm_counts])
    if above.sum() + tied.sum() != n_samples:
        raise ValueError("The positives must add up to n_samples.")
    return 1 - average_precision_bound(above, tied, alarms, **terms)


def _order_statistic(
    *, levels: Any, counts: Any, n_levels: int, scale: float, **terms: Any
) -> float:
    """Bound the median of the values scale · (level / n_levels)². Any others are larger."""
    order = slice(None, None, 1 if scale > 0 else -1)
    above = (terms["n_samples"] - np.cumsum(counts[order], dtype=int)).tolist()
    first = bisect_left(above, True, key=lambda k: binomial_tail_bound(n_errors=k, **terms) <= 0.5)
    return float(scale * (levels[order][first] / n_levels) ** 2) if above[first:] else math.inf


def _ordered_tests(*, nats: float, n_samples: int, kl: float, delta: float) -> float:
    """Bound whether a threshold that passed tests at the level exp(−nats) misses a requirement.

    It does not, at that level or a higher one. At a lower one nothing is known.
    """
    return 0.0 if kl - math.log(delta) <= nats else 1.0


# Stored certificates refer to these names, so none may be removed or change its meaning.
# Each function takes kl, n_samples and delta by keyword, besides its own terms.
INEQUALITIES: dict[str, Callable[..., float]] = {
    "binomial_tail": binomial_tail_bound,
    "centred_tail": _centred_tail,
    "dirichlet_tail": _exact_tail,
    "order_statistic": _order_statistic,
    "ordered_tests": _ordered_tests,
    "pair_tail": pair_tail_bound,
    "precision_steps": _precision_steps,
    "signed_mean": lambda *, offset, **terms: offset + signed_mean_bound(**terms),
    "tight": tight_bound,
    "weighted_tail": _weighted_tail,
    **PAPER_INEQUALITIES,
}


@dataclass(frozen=True, eq=False)
class Inequality:
    """One use of an inequality, multiplied by ``weight``.

    A charge of c nats evaluates it at level δ·exp(−c), which is the same as adding c to KL.
    """

    name: str
    n_samples: int
    terms: Pairs
    kl: float
    charges: Pairs
    weight: float = 1.0

    @classmethod
    def of(cls, name: str, *, n_samples: int, kl: float, charges: Charges, **terms: Any) -> Self:
        return cls(name, int(n_samples), tuple(terms.items()), float(kl), tuple(charges.items()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Inequality) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    @property
    def _content(self) -> tuple[object, ...]:
        """All but the order of the terms and the charges, which JSON need not keep."""
        pairs = frozenset(self.terms), frozenset(self.charges)
        return self.name, self.n_samples, self.kl, self.weight, *pairs

    def evaluate(self, delta: float) -> float:
        kl = self.kl + math.fsum(nats for _, nats in self.charges)
        terms = dict(self.terms)
        rounding = terms.pop("rounding_error", 0.0)  # what that may add to the loss of `predict`
        bound = INEQUALITIES[self.name](n_samples=self.n_samples, kl=kl, delta=delta, **terms)
        return float(self.weight * (bound + rounding))

    def charged(self, charges: Charges) -> "Inequality":
        own = dict(self.charges)
        own |= {reason: own.get(reason, 0.0) + nats for reason, nats in charges.items()}
        return replace(self, charges=tuple(own.items()))


@dataclass(frozen=True)
class Claim:
    """The sum of some inequalities, clipped to the largest value that the risk can take.

    Where there are several parts, each is charged for its share of δ. With none, nothing is
    known, and the bound is the ceiling. Where some rows may be copies, ``clean`` has the same
    parts for the clean rows alone, and the larger sum is the bound.
    """

    parts: tuple[Inequality, ...]
    ceiling: float
    clean: tuple[Inequality, ...] | None = None

    @classmethod
    def of(
        cls, name: str, ceiling: float, size: int, kl: float, charges: Charges, /, **terms: Any
    ) -> "Claim":
        """Return the claim of one inequality on so many units."""
        part = Inequality.of(name, n_samples=size, kl=kl, charges=charges, **terms)
        return cls((part,) if size else (), ceiling)

    def evaluate(self, delta: float) -> float:
        if len(tables := self.by_table()) > 1:
            return min(self.ceiling, math.fsum(each.evaluate(delta) for each in tables))
        readings = [self.parts] if self.clean is None else [self.parts, self.clean]
        if not all(readings):
            return self.ceiling
        sums = (math.fsum(part.evaluate(delta) for part in parts) for parts in readings)
        return min(self.ceiling, max(sums))

    def by_table(self) -> list["Claim"]:
        """Return the claim on each set of rows. One set's repeats may be copies, and not both."""

        def among(parts: tuple[Inequality, ...], kind: bool) -> tuple[Inequality, ...]:
            return tuple(part for part in parts if (DIFFERENCE in dict(part.charges)) == kind)

        if not (among(self.parts, False) and among(self.parts, True)):
            return [self]
        return [
            Claim(among(self.parts, kind), math.inf, self.clean and among(self.clean, kind))
            for kind in (False, True)
        ]

    def or_clean(self, other: "Claim") -> "Claim":
        """Return the claim that also holds if repeats are copies, given that of the clean rows."""
        if other.parts and other.ceiling != self.ceiling:
            raise ArithmeticError("Both readings of the rows must be about the same loss.")
        return replace(self, clean=other.parts)

    def each_part(self, change: Callable[[Inequality], Inequality]) -> "Claim":
        clean = self.clean and tuple(map(change, self.clean))
        return replace(self, parts=tuple(map(change, self.parts)), clean=clean)

    def with_rounding_error(self, error: float) -> "Claim":
        return self.each_part(lambda p: replace(p, terms=(*p.terms, ("rounding_error", error))))

    def charged(self, charges: Charges) -> "Claim":
        return self.each_part(lambda part: part.charged(charges))

    def times(self, factor: float) -> "Claim":
        return self.each_part(lambda part: replace(part, weight=factor * part.weight))

    @property
    def n_samples(self) -> int:
        return sum(part.n_samples for part in self.parts)

    @property
    def kl(self) -> float:
        return math.fsum(part.n_samples / self.n_samples * part.kl for part in self.parts)

    @property
    def charges(self) -> dict[str, float]:
        found: dict[str, float] = {}
        for part in self.parts:
            for reason, nats in part.charges:
                found[reason] = found.get(reason, 0.0) + part.n_samples / self.n_samples * nats
        return found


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
