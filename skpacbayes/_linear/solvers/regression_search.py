"""The search for a regressor's Gaussian posterior, with the rate and the cap that suit it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ..._rows.passes import spread_out
from ..._rows.table import Table
from ..._typing import Array
from ..trusted.blocks import Block
from ..trusted.gaussian import Gaussian
from ..trusted.ladders import CEILING_FILL, MAX_TEMPERATURE, rate_ladder, temperature_ladder
from ..trusted.losses import STEPS, ErrorLoss
from ..trusted.normal import Polyline, clipped_mean, density, standardised
from ..trusted.regression import rate_and_loss
from .caps import RowErrors, errors_of, least_cap
from .proposal import Request
from .rows import Rows
from .spread import Axes, Cost, PosteriorSearch, Summary, laplace_posterior, search_size

_LADDER_NATS = 3  # about what the prior's variance is charged
_LAPLACE_ROWS = 4000  # enough to rank the rates
_BLUR, _HALVINGS = 0.005, 8  # the rise in the loss that averaging may cause, and how far to shrink
_SPREAD_ROUNDS, _SAME_RATE = 3, 0.25  # the rate and the spread take turns, until its log settles
_CAP_ROUNDS, _CAP_FALL, _WORTHWHILE = 8, 1.3, 0.998  # lower caps are tried while the bound falls
_CHORDS = 5  # enough to steer; the certificate uses more
_LARGE_SHARE = 8  # one part in so many of a sample is the largest errors
_FENCE, _FENCE_STIFFNESS = 0.97, 2000  # where in the cap errors are held back, and how hard


class Rate(NamedTuple):
    """A stepped loss and a rung of η, with what the core will make of them."""

    step: int
    rung: int
    value: float
    loss: ErrorLoss
    nats: float


def weighted_sample(table: Table, errors: RowErrors, size: int) -> tuple[Array, Array]:
    """Return rows and their weights that stand for all, the largest errors each for itself."""
    if table.n_rows <= size:
        return np.arange(table.n_rows), np.ones(table.n_rows)
    n_large = -(-size // _LARGE_SHARE)

    def largest(values: Array, rows: Array) -> tuple[Array, Array]:
        kept = np.argpartition(values, -min(n_large, len(values)))[-n_large:]
        return values[kept], rows[kept]

    _, large = table.reduce(
        lambda chunk: largest(errors(chunk), chunk.start + np.arange(len(chunk.y))),
        lambda a, b: largest(np.append(a[0], b[0]), np.append(a[1], b[1])),
    )
    index = np.union1d(large, spread_out(table.n_rows, size))
    is_large = np.isin(index, large)
    return index, np.where(is_large, 1, (table.n_rows - len(large)) / np.count_nonzero(~is_large))


def expected_gradient(
    polyline: Polyline, y: Array, mean: Array, std: Array
) -> tuple[Array, Array, Array]:
    """Return a polyline's expectations, and their derivatives in ``mean`` and ``std``."""
    residual, bends, jump = mean - y, polyline.bends, polyline.peak - polyline.values[-1]
    total = polyline.without_noise(y, residual)
    by_mean, by_std = np.zeros(len(y)), np.zeros(len(y))
    for sign, limit in zip((-1, 1), polyline.limits(y), strict=True):
        z = standardised(sign * residual - np.minimum(polyline.knots[:, None], limit), std)
        beyond, height = ndtr(z), density(z)
        total += std * (bends @ (height + z * (beyond - (z > 0)))) + jump * beyond[-1]
        edge = jump * height[-1] / np.maximum(std, 1e-100)
        by_mean += sign * (bends @ beyond + edge)
        by_std += bends @ height - edge * z[-1]
    return total, by_mean, by_std


@dataclass(frozen=True, eq=False)
class Sample:
    """Certified rows that stand for all of them."""

    block: Block
    y: Array
    weight: Array
    n_samples: int
    nats: float  # what the bound pays besides KL and the rate

    def bound(self, rate: Rate, mean: Array, variance: Array, kl: float) -> float:
        polyline = rate.loss.polyline(2 * _CHORDS, rate.value)
        total = float(polyline.expected(self.y, mean[0], np.sqrt(variance[0])) @ self.weight)
        return -math.expm1(-(total + kl + self.nats + rate.nats) / self.n_samples) / rate.value

    def cost(
        self, rate: Rate, *, fence: float | None = None, temperature: float | None = None
    ) -> Cost:
        """Return the bound's exponent in nats, with errors past a ``fence`` held back.

        With a ``temperature`` λ, it is λ · Σ loss + KL instead.
        """
        polyline = rate.loss.polyline(_CHORDS, 0.0 if temperature else rate.value)
        weight = self.weight * (temperature or 1)
        origin: list[float] = []

        def cost(mean: Array, variance: Array, kl: float) -> tuple[float, Array, Array, float]:
            std = np.sqrt(variance[0])
            losses, by_mean, by_std = expected_gradient(polyline, self.y, mean[0], std)
            if fence is not None:
                residual = (mean[0] - self.y) / fence
                over = residual - np.clip(residual, -_FENCE, _FENCE)
                losses = losses + _FENCE_STIFFNESS * over**2
                by_mean = by_mean + 2 * _FENCE_STIFFNESS * over / fence
            value = float(losses @ weight) + kl
            # Measured from the start, so that a relative tolerance applies to the gain.
            if not origin:
                origin.append(value - kl - self.nats)
            by_variance = weight * by_std / np.maximum(2 * std, 1e-100)
            return value - origin[0], (weight * by_mean)[None], by_variance[None], 1.0

        return cost


class Found(NamedTuple):
    posterior: Gaussian
    rate: Rate
    bound: float  # about what the core will certify, in the prior's coordinates
    n_iter: int = 0
    settled: bool = True


class ErrorSearch:
    """Finds posteriors near ``mean``. An automatic cap reaches their errors, and ``floor``."""

    def __init__(
        self, request: Request, loss: ErrorLoss, mean: Array, floor: float, *, reached: bool = False
    ) -> None:
        """With ``reached``, the ``floor`` is known to reach the errors of ``mean`` already."""
        self._request, self._prior, self._loss = request, request.unseen.prior, loss
        self._mean, self._floor = mean, floor
        self._least = floor if reached else self._least_cap(mean)

    def laplace(self, curvature: Array, penalty: Array) -> Found:
        """Return the Laplace posterior of a fit."""
        family, sample = self._prior.family, self._sample(_LAPLACE_ROWS)
        posterior = laplace_posterior(family, self._mean, curvature, penalty)
        divergence = family.divergence(posterior)
        moments, kl = posterior.moments(sample.block), divergence.at(divergence.best_variance)
        return Found(posterior, *self._choose(sample, (*moments, kl), self._least))

    def around(self, axes: Axes, *, rough: bool = False) -> Found:
        """Return the posterior with the given mean and the best spread, or a ``rough`` one."""
        size = search_size(axes, self._request.rows, free_mean=False)
        sample, mean = self._sample(size // (8 if rough else 2)), self._mean
        search = PosteriorSearch(axes, sample.block, self._request.dear_variances)
        variances, rate, bound = self._spread(search, sample)
        if self._loss.target_range and not rough:
            variances *= _harmless_share(rate.loss, sample, *search.moments(mean, variances))
            rate, bound = self._choose(sample, search.summary(mean, variances), self._least)
        if (unseen := axes.curvature <= 1e-12 * axes.curvature.max()).any():
            # No row bears on these axes, so the prior's own variance is best for them.
            complexity = self._prior.complexity(axes.gaussian(mean, variances))
            variances[unseen] = complexity.prior_variance
        return Found(axes.gaussian(mean, variances), rate, bound)

    def tightest(self, axes: Axes) -> Found:
        """Return the posterior with the best bound.

        An automatic cap must reach the largest error, so pulling that error in may pay. Each round
        tries a lower cap, for as long as the bound falls.
        """
        settings, prior, mean = self._request.settings, self._prior, self._mean
        temperature = settings.temperature(prior.n_samples)
        sample = self._sample(search_size(axes, self._request.rows, free_mean=True) // 4)
        ladder = self._request.dear_variances
        search = PosteriorSearch(axes, sample.block, settings.prior_variance or ladder)
        variances, rate, _ = self._spread(search, sample)
        best: Found | None = None
        for _ in range(_CAP_ROUNDS):
            fence = rate.loss.cap if self._loss.cap == math.inf and temperature is None else None
            cost = sample.cost(rate, fence=fence, temperature=temperature)
            mean, variances, n_iter, settled = search.fit_all(cost, mean, variances, settings.stop)
            summary = search.summary(mean, variances)
            rate, bound = self._choose(sample, summary, self._least_cap(mean))
            previous = math.inf if best is None else best.bound
            if best is None or bound < previous:
                best = Found(axes.gaussian(mean, variances), rate, bound, n_iter, settled)
            if bound > _WORTHWHILE * previous or temperature is not None:
                break
            if fence is not None:
                lower = max(self._floor, rate.loss.cap / _CAP_FALL)
                rate, _ = self._choose(sample, summary, lower)
        assert best is not None
        return best

    def _least_cap(self, mean: Array) -> float:
        if self._loss.cap < math.inf:
            return 0.0
        return max(self._floor, least_cap(self._prior, mean, self._loss))

    def _sample(self, size: int) -> Sample:
        prior, table = self._prior, self._prior.side.certified
        index, weight = weighted_sample(table, errors_of(prior, self._mean, self._loss), size)
        batch = Rows(table.select(index), prior.coordinates).whole
        nats = _LADDER_NATS - math.log(self._request.settings.delta)
        return Sample(batch.block, batch.y, weight * batch.weight, prior.n_samples, nats)

    def _spread(self, search: PosteriorSearch, sample: Sample) -> tuple[Array, Rate, float]:
        mean = self._mean
        variances, kl = np.zeros_like(mean), min(1.5 * mean.size, self._prior.n_samples / 2)
        rate, bound = self._choose(sample, (*search.moments(mean, variances), kl), self._least)
        for _ in range(_SPREAD_ROUNDS):
            variances, before = search.fit_spread(sample.cost(rate), mean, rate.value), rate
            rate, bound = self._choose(sample, search.summary(mean, variances), self._least)
            if abs(math.log(rate.value / before.value)) < _SAME_RATE and rate.step == before.step:
                break
        return variances, rate, bound

    def _choose(self, sample: Sample, summary: Summary, least: float) -> tuple[Rate, float]:
        """Return the best rate of each stepped loss, while they improve, and the best of those."""
        found: list[tuple[Rate, float]] = []
        for step in range(1 if self._loss.target_range else len(STEPS[self._loss.power])):

            @cache
            def at(rung: int, step: int = step) -> tuple[Rate, float]:
                value, loss, charges = rate_and_loss(self._prior, self._loss, step, rung)
                rate = Rate(step, rung, value, loss, sum(charges.values()))
                return rate, sample.bound(rate, *summary)

            found.append(at(_bisect(self._rungs(step, least), lambda rung: at(rung)[1])))
            if len(found) > 1 and found[-1][1] > found[-2][1]:
                break
        return min(found, key=lambda pair: pair[1])

    def _rungs(self, step: int, least: float) -> range:
        m, power = self._prior.n_samples, self._loss.power
        if self._loss.cap < math.inf:
            ladder = temperature_ladder(m)
            return ladder.rungs(ladder.guess / 100, MAX_TEMPERATURE)
        highest = CEILING_FILL / (STEPS[power][step].height * least) ** power
        # No error exceeds the least cap, so a rate smaller by √m is never of use.
        ladder = rate_ladder(m, self._prior.errors, power)
        return ladder.rungs(highest / (2 + math.sqrt(m)), highest)


def _harmless_share(loss: ErrorLoss, sample: Sample, mean: Array, variance: Array) -> float:
    """Return the share of a variance at which averaging over the posterior costs no accuracy.

    With a range, `predict` averages the clipped prediction, and a wide posterior blurs the ends.
    """
    assert loss.target_range is not None
    allowed, share = (1 + _BLUR) * (loss.values(sample.y, mean[0]) @ sample.weight), 1.0
    for _ in range(_HALVINGS):
        blurred = clipped_mean(mean[0], np.sqrt(share * variance[0]), *loss.target_range)
        if loss.values(sample.y, blurred) @ sample.weight <= allowed:
            break
        share /= 2
    return share


def _bisect(rungs: Sequence[int], value: Callable[[int], float]) -> int:
    """Return where a value that falls and then rises is least."""
    low, high = 0, len(rungs) - 1
    middle = high - 1  # the largest rate is often best, as the cap holds it down
    while low < high:
        falls = value(rungs[middle + 1]) <= value(rungs[middle])
        low, high = (middle + 1, high) if falls else (low, middle)
        middle = (low + high) // 2
    return rungs[low]
