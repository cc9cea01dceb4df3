"""The steps of a fit under ``bound="tight"``: solvers propose, and the core certifies."""

import math
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from .._certificate.certificate import Certificate, issue, or_clean, risk_fields
from .._core.deal import Dealer
from .._core.guessing import constant_risk
from .._core.sides import Side, SideFit, best_side
from .._gate.steps import Excuse
from .._printing import progress
from .._typing import Array
from .fit_result import FitResult
from .fold_columns import FoldColumns, grown
from .settings import Settings
from .solvers.classifier import propose_classifier
from .solvers.estimate import fold_fit_risk
from .solvers.fold_prior import FoldFits, FoldLearner
from .solvers.proposal import Proposal, Request, uses_full_covariance
from .solvers.regressor import propose_regressor
from .trusted.candidates import Candidate, FoldFit, Posterior
from .trusted.classification import certify_classifier, classifier_gibbs_bound
from .trusted.evidence import CertifiedModel, GibbsBound
from .trusted.gaussian import GaussianFamily
from .trusted.ladders import PENALTY_FACTOR
from .trusted.losses import ErrorLoss
from .trusted.prior import Prior
from .trusted.regression import certify_regressor, regressor_gibbs_bound

_FARTHEST_RUNGS = -20, 20  # beyond them a penalty is all or nothing


class _Entry(NamedTuple):
    """A certified candidate, among which the smallest bound ships."""

    proposal: Proposal
    model: CertifiedModel
    request: Request


@dataclass(frozen=True, eq=False)
class TightFit:
    settings: Settings
    n_scores: int = 1
    loss: ErrorLoss | None = None  # None for a classifier
    class_weight: Array | None = None
    balanced: bool = False  # whether those weights are the "balanced" ones

    # What a fit must be invariant to, for the steps that saw every row before it.
    excuses: Set[Excuse] = frozenset()

    @property
    def _is_scaled(self) -> bool:
        return self.settings.standardize and self.settings.fit_intercept

    def run(self, sides: Iterable[Side], dealer: Dealer) -> FitResult:
        if self.excuses and self._is_scaled and not self.settings.split_prior:
            sides = [replace(grown(s, dealer), copies=s.copies) if s.hand else s for s in sides]
        best = best_side(sides, self._fit_side)
        (proposal, model, request), columns = best.fitted
        prior = request.prior
        posterior = cache(proposal.posterior)
        gibbs = model.gibbs or self._gibbs_bound(prior, posterior, model)
        progress(self.settings.verbose, f"posterior at {gibbs.claim.kl:.1f} nats from the prior")
        certificate = self._certificate(prior.side, model, gibbs, best.estimate)
        if (clean := _on_clean_rows(prior)) is not None:
            again = self._certify(clean, proposal.candidate)
            also = again.gibbs or self._gibbs_bound(clean, posterior, again)
            certificate = or_clean(certificate, self._certificate(prior.side, again, also, None))
        invariant = self._is_scaled and not request.unseen.any_strays
        fitted = prior.side.fold if isinstance(proposal.candidate, FoldFit) else prior.side.table
        result = FitResult(
            coef=model.coef,
            intercept=model.intercept,
            coordinates=gibbs.coordinates,
            posterior=gibbs.posterior,
            priors=(prior.family.member(gibbs.prior_variance),),
            certificate=certificate,
            side=prior.side,
            n_fitted_rows=fitted.n_rows,
            alpha=proposal.alpha,
            prior_variance=proposal.prior_variance,
            n_iter=proposal.n_iter,
            converged=proposal.converged,
            affine_invariant=invariant,
            ignores_unseen=invariant and columns is not None,
            point_mass=model.gibbs is None,
            calibration_charge=model.calibration_charge,
            loss_step=getattr(proposal.candidate, "step", 0) if self.loss else 0,
        )
        return result if columns is None else columns.widened(result)

    def run_on_fold(self, side: Side) -> FitResult:
        """Fit all of a wrapper's fold. The wrapper certifies the model, so this does not."""
        settings, learner = self.settings, self._learner(informed=True)
        coordinates, family, *_, fits = learner(side.table)
        assert learner.summary is not None and isinstance(fits, FoldFits)
        auto_temperature, auto_variance, n_iter = learner.summary
        temperature = settings.temperature(side.table.n_units)
        # With split_prior, the parameters are relative to the automatic fit.
        trust = (settings.prior_variance or 1.0) * (temperature or 1.0)
        if settings.shapes_posterior and not settings.split_prior:
            trust /= auto_variance * (auto_temperature if temperature else 1.0)
        rung = float(np.clip(math.log(trust, PENALTY_FACTOR), *_FARTHEST_RUNGS))
        weights, _ = fits(rung, False, self.class_weight)
        coef, intercept = coordinates.coef_intercept(weights)
        isotropic = GaussianFamily(np.zeros_like(weights), np.ones(coordinates.width))
        return FitResult(
            coef=coef,
            intercept=intercept,
            coordinates=coordinates,
            posterior=replace(family, mean=weights).member(1.0),
            priors=(isotropic.member(auto_variance * PENALTY_FACTOR**rung),),
            certificate=None,
            side=side,
            n_fitted_rows=side.table.n_rows,
            alpha=1.0 if settings.alpha is None else settings.alpha,
            prior_variance=settings.prior_variance
            or (1.0 if settings.split_prior else auto_variance),
            n_iter=n_iter,
            converged=True,
            point_mass=True,
        )

    def _learner(self, *, informed: bool) -> FoldLearner:
        settings = self.settings
        return FoldLearner(
            self.n_scores, self.loss, settings.standardize, settings.fit_intercept, informed
        )

    def _fit_side(self, side: Side) -> SideFit[tuple[_Entry, FoldColumns | None]]:
        settings, columns = self.settings, None
        if self.excuses and self._is_scaled:
            columns = FoldColumns.of(side, is_encoded="ignores_unseen" in self.excuses)
            side = side if columns is None else columns.side
        uses_full_covariance(
            settings.covariance, self.n_scores, side.table.n_features + settings.fit_intercept
        )
        learner = self._learner(informed=settings.split_prior)
        prior = Prior.learn(side, self.n_scores, learner)
        progress(
            settings.verbose,
            f"prior from {side.fold.n_rows} rows; {side.certified.n_rows} rows to certify",
        )
        request = Request(prior, settings, learner.summary, self.class_weight, self.balanced)
        proposals = (
            propose_regressor(request, self.loss) if self.loss else propose_classifier(request)
        )
        entries = [
            _Entry(each, self._certify(prior, each.candidate), request) for each in proposals
        ]
        bounds = [entry.model.claim.evaluate(settings.delta) for entry in entries]
        estimate = self._estimate(entries)
        if (clean := _on_clean_rows(prior)) is not None:
            again = [
                each._replace(
                    model=self._certify(clean, each.proposal.candidate),
                    request=replace(request, prior=clean),
                )
                for each in entries
            ]
            others = (entry.model.claim.evaluate(settings.delta) for entry in again)
            bounds = list(map(max, bounds, others))
            estimate = None if estimate is None else max(estimate, self._estimate(again) or 0.0)
        return SideFit((entries[bounds.index(min(bounds))], columns), min(bounds), estimate)

    def _estimate(self, entries: list[_Entry]) -> float | None:
        request = entries[0].request
        # No fit to the fold has class weights of the user's own, so none estimates their effect.
        if not request.prior.informed or (self.class_weight is not None and not self.balanced):
            return None
        for proposal, model, _ in entries:
            if request.offers_fold_fit and isinstance(proposal.candidate, FoldFit):
                return model.empirical_risk
        return fold_fit_risk(request, self.loss)

    def _certify(self, prior: Prior, candidate: Candidate) -> CertifiedModel:
        if self.loss:
            return certify_regressor(prior, candidate, self.loss)
        return certify_classifier(
            prior, candidate, str(self.settings.predictor), self.settings.delta
        )

    def _gibbs_bound(
        self, prior: Prior, posterior: Callable[[], Posterior], model: CertifiedModel
    ) -> GibbsBound:
        if self.loss and isinstance(model.loss, ErrorLoss):
            return regressor_gibbs_bound(prior, posterior(), self.loss, model.loss)
        return classifier_gibbs_bound(prior, posterior(), self.settings.delta)

    def _certificate(
        self, side: Side, model: CertifiedModel, gibbs: GibbsBound, estimate: float | None
    ) -> Certificate:
        return issue(
            model.claim,
            gibbs.claim,
            self.settings.delta,
            **risk_fields(model.loss),
            method=model.method,
            empirical_risk=model.empirical_risk,
            empirical_gibbs_risk=gibbs.empirical_risk,
            estimated_risk=estimate,
            constant_risk=constant_risk(side.certified, model.loss),
            _class_claims=model.class_claims,
        )


def _on_clean_rows(prior: Prior) -> Prior | None:
    return None if prior.side.clean is None else replace(prior, clean=prior.side.clean)
