"""The paper's theorems as certificates, from a given posterior and a given point of the grid.

Weights are those of the features as given, and every prior is isotropic.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._certificate.certificate import Certificate, issue
from ..._core.claims import Claim, Inequality, choice_among
from ..._core.guessing import constant_risk
from ..._rows.table import Chunk, Table, UnitLosses
from ..._typing import Array
from ...bounds import prior_variance_limit, softened_risk
from ..settings import Settings
from ..trusted.blocks import Coordinates, to_block
from ..trusted.classification import error_rate, gibbs_class_claims, gibbs_errors
from ..trusted.decision import DecisionRule
from ..trusted.gaussian import Gaussian, GaussianFamily
from ..trusted.losses import ErrorLoss
from ..trusted.normal import OVERSHOOT_ERROR, hinge_excess
from .grids import ALPHA, Envelope, GridPoint


@dataclass(frozen=True, eq=False)
class Part:
    """Certified rows, and the centre of their prior. The centre owes nothing to these rows."""

    table: Table
    centre: Array
    clean: Table | None = None  # those rows, if repeats are copies
    mask: Array | None = None

    @property
    def n_samples(self) -> int:
        return self.table.n_units

    @property
    def family(self) -> GaussianFamily:
        return GaussianFamily(self.centre, np.ones(self.centre.shape[1]))


@dataclass(frozen=True, eq=False)
class Theorem:
    """One of the paper's bounds, on all the certified rows or on each of two halves."""

    settings: Settings
    certified: Table
    parts: tuple[Part, ...]
    envelope: Envelope | None = None  # None for the 0-1 loss, whose K is 1

    @property
    def coordinates(self) -> Coordinates:
        return Coordinates.identity(self.certified.n_features, self.settings.fit_intercept)

    @property
    def shares(self) -> list[float]:
        total = sum(part.n_samples for part in self.parts)
        return [part.n_samples / total for part in self.parts]

    def trust(self, alpha: float) -> float:
        """Return m^α, or what takes its place when the bounds of two halves are averaged."""
        pairs = zip(self.shares, self.parts, strict=True)
        return 1 / sum(share * float(part.n_samples) ** -alpha for share, part in pairs)

    def on_clean_rows(self) -> "Theorem | None":
        """Return the theorem that holds if repeats are copies, unless there are none."""
        clean = tuple(Part(part.clean, part.centre) for part in self.parts if part.clean)
        return replace(self, parts=clean) if clean else None

    def variance_limit(self, alpha: float) -> float:
        """Return the prior variance from which a moment that is not softened is infinite."""
        if self.envelope is None:
            return math.inf
        norm = self.envelope.feature_norm_bound
        return min(
            prior_variance_limit(feature_norm_bound=norm, n_samples=part.n_samples, alpha=alpha)
            for part in self.parts
        )

    def inequality(self, point: GridPoint, posterior: Gaussian, risks: Sequence[float]) -> Claim:
        """Return the unclipped bound on the Gibbs risk, given each part's empirical term."""
        # A choice that the halves share is charged to both.
        charges, parts = point.charges | choice_among("two halves", len(self.parts)), []
        for part, share, risk in zip(self.parts, self.shares, risks, strict=True):
            name, terms = self._terms(point, part, posterior)
            kl = part.family.divergence(posterior).at(point.prior_variance)
            terms = {"empirical_risk": float(risk), "alpha": point.alpha, **terms}
            whole = Inequality.of(name, n_samples=part.n_samples, kl=kl, charges=charges, **terms)
            parts.append(replace(whole, weight=share))
        return Claim(tuple(parts), math.inf)

    def _terms(
        self, point: GridPoint, part: Part, posterior: Gaussian
    ) -> tuple[str, dict[str, float]]:
        if self.envelope is None:
            return "bounded_loss", {}
        terms = self.envelope._asdict()
        terms |= {"prior_variance": point.prior_variance, "dimension": posterior.mean.size}
        if self.settings.bound == "closed_form":
            if part.centre.any():
                raise ArithmeticError("Theorem 5.1 needs a prior with mean zero.")
            return "closed_form", terms
        terms["prior_norm"] = float(np.linalg.norm(part.centre))
        if point.loss_cap is None:
            return "linear_sbc", terms
        terms["loss_cap"] = point.loss_cap
        terms["posterior_norm"] = float(np.linalg.norm(posterior.mean))
        terms["posterior_variance"] = largest_variance(posterior)
        return f"linear_softened_{self.settings.softening}", terms


def largest_variance(posterior: Gaussian) -> float:
    """Return the largest eigenvalue of a regressor's covariance, rounded up."""
    (factor,) = posterior.factor
    std = np.abs(factor).max() if posterior.is_diagonal else np.linalg.norm(factor, 2)
    return float(std**2) * (1 + 1e-12)


def certify_paper_regressor(theorem: Theorem, point: GridPoint, posterior: Gaussian) -> Certificate:
    """Return the certificate of the posterior mean, which Jensen's inequality covers."""
    settings, certified, coordinates = theorem.settings, theorem.certified, theorem.coordinates
    cap = point.loss_cap

    def expected(chunk: Chunk) -> Array:
        (mean,), (variance,) = posterior.moments(to_block(chunk.X, coordinates))
        residual, std = mean - chunk.y, np.sqrt(variance)
        # E|residual + std·Z|, rounded up.
        return np.abs(residual) + 2 * (hinge_excess(residual, std) + OVERSHOOT_ERROR * std)

    def totals(units: UnitLosses) -> Array:
        losses = units.overall()
        if cap is None:
            return np.full(2, losses.sum())
        # ψ is concave, so softening each unit's expected loss can only overstate the ψ-risk.
        softened = softened_risk(losses=losses, loss_cap=cap, softening=settings.softening)
        return np.array([losses.sum(), softened * len(losses)])

    def errors(chunk: Chunk) -> float:
        (predictions,) = to_block(chunk.X, coordinates).scores(posterior.mean)
        return chunk.weight @ np.abs(predictions - chunk.y)

    sums = [part.table.reduce_units(expected, totals, posterior.per_row) for part in theorem.parts]
    risks = [total / part.n_samples for (_, total), part in zip(sums, theorem.parts, strict=True)]
    claim = theorem.inequality(point, posterior, risks)
    method = "Theorem 5.1" if settings.bound == "closed_form" else "Theorem 3.3"
    if cap is not None:
        method = f'Theorem 4.1 ("{settings.softening}" softening from s = {cap:.12g})'
    if len(theorem.parts) > 1:
        method += " on two halves"
    return issue(
        claim,
        claim,
        settings.delta,
        risk="mean absolute error",
        target_range=settings.target_range,
        method=f"{method} for the posterior mean",
        empirical_risk=float(certified.reduce(errors)) / certified.n_units,
        empirical_gibbs_risk=float(sum(total for total, _ in sums)) / certified.n_units,
        constant_risk=constant_risk(certified, ErrorLoss()),
    )


def certify_paper_classifier(
    theorem: Theorem, point: GridPoint, posterior: Gaussian, scale: float
) -> tuple[DecisionRule, Certificate]:
    """Return the posterior mean, times a ``scale`` that changes no label, and its certificate."""
    certified, coordinates, delta = theorem.certified, theorem.coordinates, theorem.settings.delta
    rule = DecisionRule.of(coordinates, posterior.mean, scale, tolerant=False)
    errors = [gibbs_errors(part.table, coordinates, posterior) for part in theorem.parts]
    risks = [each[0, 0] / each[1, 0] for each in errors]
    gibbs_claim = replace(theorem.inequality(point, posterior, risks), ceiling=1.0)
    return rule, issue(
        # Where the mean errs, at least half of the draws err too.
        gibbs_claim.times(2),
        gibbs_claim,
        delta,
        risk="error rate",
        method=f"twice Proposition A.{len(theorem.parts)} on the Gibbs risk",
        empirical_risk=error_rate(certified, rule),
        empirical_gibbs_risk=float(np.dot(risks, theorem.shares)),
        constant_risk=constant_risk(certified),
        _class_claims=_class_claims(gibbs_claim, errors, delta),
    )


def _class_claims(gibbs_claim: Claim, errors: Sequence[Array], delta: float) -> tuple[Claim, ...]:
    """Bound each class's error rate by the tight inequality, averaged over the parts.

    It has a rate of its own, and a classifier's priors do not depend on α, so α is not charged.
    """
    certified = np.maximum(np.sum(errors, axis=0)[1, 1:], 1)
    pieces: list[list[Inequality]] = [[] for _ in certified]
    for each, used in zip(errors, gibbs_claim.parts, strict=True):
        charges = {reason: nats for reason, nats in used.charges if reason != ALPHA}
        for label, claim in enumerate(gibbs_class_claims(each, used.kl, charges, delta)):
            pieces[label] += claim.times(2 * (claim.n_samples / int(certified[label]))).parts
    return tuple(Claim(tuple(each), 1.0) for each in pieces)
