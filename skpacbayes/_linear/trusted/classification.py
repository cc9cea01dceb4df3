"""The bounds of a classifier, rebuilt from a plain candidate."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr

from ..._core.claims import Claim, Inequality
from ..._core.means import ALL_CLASSES, ErrorCounts, tail_name
from ..._rows.table import Chunk, Table, UnitLosses
from ..._typing import Array
from .blocks import Coordinates, to_block
from .candidates import Candidate, CertifiedModel, FoldFit, GibbsBound, Posterior
from .decision import DecisionRule, rounding_error
from .gaussian import Gaussian
from .ladders import MAX_TEMPERATURE, temperature_ladder
from .lattice import Lattice
from .losses import expected_errors
from .prior import Prior


def certify_classifier(
    prior: Prior, candidate: Candidate, predictor: str, delta: float
) -> CertifiedModel:
    """Return the model that a candidate stands for, with its bounds."""
    # Point masses and posterior means each use up the whole of δ, so the user fixes which it is.
    if isinstance(candidate, Posterior) != (predictor == "mean"):
        raise TypeError(f'predictor="{predictor}" cannot ship a {type(candidate).__name__}.')
    if isinstance(candidate, Posterior):
        return _certify_mean(prior, candidate, delta)
    if isinstance(candidate, FoldFit):
        method, (weights, _, charges) = "the fold's fit", prior.fold_fit(candidate)
        rule = DecisionRule.of(prior.coordinates, weights, 1.0, tolerant=True)
        kl = calibration_charge = 0.0
    else:
        method, lattice = "a lattice point", Lattice(prior.scaled(candidate.unseen))
        k = lattice.point(candidate.k)
        weights = lattice.weights(k, lattice.step(candidate.step))
        ladder, rung = lattice.calibrations(weights), candidate.calibration
        factor, calibration_charge = ladder.value(rung), ladder.charge(rung)
        rule = DecisionRule.of(lattice.prior.coordinates, weights, factor, tolerant=True)
        rule, nats = lattice.leave_out(rule, candidate.left_out, factor / ladder.guess)
        kl, charges = lattice.cost(k, candidate.step)
        kl += nats
    errors = ErrorCounts.of(
        prior.certified, lambda chunk: rule.may_err(chunk.X, chunk.y), max(2, len(rule.coef))
    )
    claim, class_claims = errors.claims(kl, charges)
    return CertifiedModel(
        coef=rule.coef,
        intercept=rule.intercept,
        claim=claim,
        class_claims=class_claims,
        empirical_risk=errors.risk,
        method=f"{tail_name(claim)} of {method}",
        calibration_charge=calibration_charge,
    )


def gibbs_errors(table: Table, coordinates: Coordinates, posterior: Gaussian) -> Array:
    """Return the units' total probability of error, above their number.

    The first column is for all the rows, and then there is one for each class.
    """
    n_classes = max(2, len(posterior.mean))

    def errors(chunk: Chunk) -> Array:
        empty = False if coordinates.intercept else (chunk.X != 0).sum(axis=1) == 0
        return expected_errors(chunk.y, *posterior.moments(to_block(chunk.X, coordinates)), empty)

    def summarise(units: UnitLosses) -> Array:
        overall, (losses, labels) = units.overall(), units.by_class(n_classes)
        totals, counts = (np.bincount(labels, each, n_classes) for each in (losses, None))
        return np.array([[overall.sum(), *totals], [len(overall), *counts]])

    return table.reduce_units(errors, summarise, posterior.per_row)


def catoni_claim(
    total: float, n_samples: float, kl: float, charges: Mapping[str, float], delta: float
) -> Claim:
    """Return the tight bound for units with this total probability of error, at its best rate."""
    if not n_samples:
        return Claim((), 1.0)
    risk, ladder = float(total / n_samples), temperature_ladder(int(n_samples))
    rungs = ladder.rungs(1e-4 * ladder.guess, MAX_TEMPERATURE)
    temperatures = np.array([ladder.value(rung) for rung in rungs])
    fees = np.array([ladder.charge(rung) for rung in rungs])
    nats = kl + sum(charges.values()) - math.log(delta) + fees
    best = np.argmin(np.expm1(-temperatures * risk - nats / n_samples) / np.expm1(-temperatures))
    temperature, charges = float(temperatures[best]), {**charges, "rate": float(fees[best])}
    terms = {"empirical_log_loss": temperature * risk, "rate": -math.expm1(-temperature)}
    part = Inequality.of("tight", n_samples=int(n_samples), kl=kl, charges=charges, **terms)
    return Claim((part,), 1.0)


def gibbs_class_claims(
    errors: Array, kl: float, charges: Mapping[str, float], delta: float
) -> list[Claim]:
    """Bound each class's Gibbs risk, from what `gibbs_errors` returns."""
    charges = {**charges, ALL_CLASSES: math.log(errors.shape[1] - 1)}
    return [catoni_claim(total, count, kl, charges, delta) for total, count in errors.T[1:]]


def error_rate(table: Table, rule: DecisionRule) -> float:
    total = table.reduce(
        lambda chunk: chunk.weight @ rule.may_err(chunk.X, chunk.y), per_row=len(rule.coef)
    )
    return min(1.0, float(total) / table.n_units)


def classifier_gibbs_bound(
    prior: Prior, candidate: Posterior, delta: float
) -> tuple[GibbsBound, Array, Mapping[str, float]]:
    """Return the bound on the Gibbs risk, with its `gibbs_errors` and its charges."""
    prior, posterior = prior.scaled(candidate.unseen), prior.gaussian(candidate)
    if prior.coordinates.target_centre:
        raise ArithmeticError("A classifier's scores are certified as they are, with no centre.")
    kl, variance, charges = prior.complexity(posterior, scale_free=True)
    errors = gibbs_errors(prior.certified, prior.coordinates, posterior)
    total, count = errors[:, 0]
    claim = catoni_claim(total, count, kl, charges, delta)
    bound = GibbsBound(claim, float(total / count), prior.coordinates, posterior, variance)
    return bound, errors, charges


def _certify_mean(prior: Prior, candidate: Posterior, delta: float) -> CertifiedModel:
    gibbs, errors, charges = classifier_gibbs_bound(prior, candidate, delta)
    table, coordinates, posterior = prior.certified, gibbs.coordinates, gibbs.posterior
    rule = DecisionRule.of(coordinates, posterior.mean, candidate.calibration, tolerant=False)
    factor = _mean_factor(table, coordinates, posterior)
    class_claims = gibbs_class_claims(errors, gibbs.claim.kl, charges, delta)
    return CertifiedModel(
        coef=rule.coef,
        intercept=rule.intercept,
        claim=gibbs.claim.times(factor),
        class_claims=tuple(claim.times(factor) for claim in class_claims),
        empirical_risk=error_rate(table, rule),
        method="twice the tight bound on the Gibbs risk",
        gibbs=gibbs,
    )


def _mean_factor(table: Table, coordinates: Coordinates, posterior: Gaussian) -> float:
    """Return one over the least share of the draws that err where the mean's `predict` does.

    That share is a half, unless cancellation can move a score by a visible part of its spread.
    """
    if not coordinates.centre.any():
        return 2.0
    least = table.reduce(
        lambda chunk: posterior.moments(to_block(chunk.X, coordinates))[1].min(),
        min,
        posterior.per_row,
    )
    shift = 2 * rounding_error(table, coordinates, posterior.mean) / math.sqrt(least)
    return 2.0 if shift < 1e-9 else 1 / float(ndtr(-min(shift, 30)))
