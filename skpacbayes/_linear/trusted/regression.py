"""The bounds of a regressor, rebuilt from a plain candidate. Claims are in the target's units."""

import math
from dataclasses import replace

import numpy as np

from ..._core.caps import CAP
from ..._core.claims import Claim, Inequality
from ..._core.ladders import cap_ladder
from ..._core.means import tail_claim, tally
from ..._rows.table import Chunk
from ..._typing import Array
from .blocks import to_block
from .candidates import Candidate, CertifiedModel, FoldFit, GibbsBound, Posterior
from .decision import linear_scores, rounding_error, score_errors
from .ladders import CEILING_FILL, LEAVING, STEP_WEIGHTS, rate_ladder, temperature_ladder
from .losses import STEPS, ErrorLoss
from .normal import clipped_mean
from .prior import Prior

N_CHORDS = 24


def certify_regressor(prior: Prior, candidate: Candidate, loss: ErrorLoss) -> CertifiedModel:
    """Return the model that a candidate stands for, with its bound on the declared ``loss``."""
    if isinstance(candidate, Posterior):
        gibbs, loss, risk = regressor_gibbs_bound(prior, candidate, loss)
        coef, intercept = gibbs.coordinates.coef_intercept(gibbs.posterior.mean)
        claim = gibbs.claim.charged(LEAVING if prior.informed else {})
        method = "tight bound for the posterior mean"
    elif isinstance(candidate, FoldFit):
        weights, largest, charges = prior.fold_fit(candidate, regression=True)
        if loss.cap == math.inf:
            ladder = cap_ladder(largest * prior.coordinates.target_scale)
            loss = replace(loss, cap=ladder.value(candidate.cap))
            charges[CAP] = ladder.charge(candidate.cap)
        coef, intercept = prior.coordinates.coef_intercept(weights)

        def losses(chunk: Chunk) -> Array:
            errors = loss.errors(chunk.y, linear_scores(chunk.X, coef, intercept)[0])
            errors += score_errors(chunk.X, coef, intercept, beside=errors.mean())
            return np.minimum(errors, loss.cap) ** loss.power

        counts, mean = tally(prior.certified, losses, loss.ceiling)
        claim, risk = tail_claim(counts, loss.ceiling, 0.0, charges), mean or 0.0
        gibbs, method = None, "exact tail of the fold's fit"
    else:
        raise TypeError("A regressor has no lattice.")
    return CertifiedModel(
        coef=coef,
        intercept=intercept,
        loss=loss,
        claim=claim,
        empirical_risk=risk,
        method=method,
        gibbs=gibbs,
    )


def rate_and_loss(
    prior: Prior, declared: ErrorLoss, step: int, rung: int
) -> tuple[float, ErrorLoss, dict[str, float]]:
    """Return a Gaussian's η and its Gibbs loss, in the prior's coordinates, with their charges."""
    loss, charges = declared.within(prior.coordinates), {}
    if loss.target_range is None:
        loss = replace(loss, step=STEPS[loss.power][step])
        charges["shape of the capped loss"] = -math.log(STEP_WEIGHTS[step])
    if declared.cap < math.inf:
        ladder = temperature_ladder(prior.n_samples)
        rate = -math.expm1(-ladder.value(rung)) / loss.ceiling
        return rate, loss, {"rate": ladder.charge(rung), **charges}
    ladder = rate_ladder(prior.n_samples, prior.errors, loss.power)
    rate = ladder.value(rung)
    cap = (CEILING_FILL / rate) ** (1 / loss.power) / loss.step.height
    return rate, replace(loss, cap=cap), {"rate and cap": ladder.charge(rung), **charges}


def regressor_gibbs_bound(
    prior: Prior, candidate: Posterior, declared: ErrorLoss, shipped: ErrorLoss | None = None
) -> tuple[GibbsBound, ErrorLoss, float]:
    """Return the Gibbs bound, the loss that it is about, and the empirical risk of the mean.

    Beside a ``shipped`` loss it is at that one's cap, which a higher cap covers.
    """
    prior, posterior = prior.scaled(candidate.unseen), prior.gaussian(candidate)
    coordinates, table = prior.coordinates, prior.certified
    rate, stepped, choice_charges = rate_and_loss(prior, declared, candidate.step, candidate.rate)
    if not 0 < rate * stepped.ceiling < 1 - 1e-9:
        raise ArithmeticError("The rate must be below one over the loss's ceiling.")
    covered = replace(declared, cap=stepped.cap * coordinates.target_scale)
    # What the user declared is reported as declared, not as it comes back from the fold's units.
    loss = shipped or (covered if declared.cap == math.inf else declared)
    if covered.cap < loss.cap and declared.cap == math.inf:
        raise ArithmeticError("The Gibbs bound must be about a cap no lower than the model's.")
    plain = loss.within(coordinates)
    log_loss = stepped.polyline(N_CHORDS, rate)

    def totals(chunk: Chunk) -> Array:
        (mean,), (variance,) = posterior.moments(to_block(chunk.X, coordinates))
        y, std = coordinates.target(chunk.y), np.sqrt(variance)
        predictions = clipped_mean(mean, std, *plain.target_range) if plain.target_range else mean
        terms = log_loss.expected(y, mean, std), plain.expected(y, mean, std, N_CHORDS)
        # By convexity, a group's term is at most the mean of its rows'.
        return np.array([*terms, plain.values(y, predictions)]) @ chunk.weight

    sums = table.reduce(totals, per_row=max(posterior.per_row, len(log_loss.knots)))
    unit = coordinates.target_scale**loss.power
    gibbs_risk, risk = np.minimum(loss.ceiling, unit * sums[1:] / table.n_units).tolist()
    kl, variance, charges = prior.complexity(posterior)
    part = Inequality.of(
        "tight",
        n_samples=table.n_units,
        kl=kl,
        charges={**charges, **choice_charges},
        empirical_log_loss=float(sums[0]) / table.n_units,
        rate=rate / unit,
    )
    # What float64 may add to the loss of `predict`.
    rounding = loss.sensitivity() * rounding_error(prior.side.table, coordinates, posterior.mean)
    claim = Claim((part,), loss.ceiling).with_rounding_error(rounding)
    return GibbsBound(claim, gibbs_risk, coordinates, posterior, variance), loss, risk
