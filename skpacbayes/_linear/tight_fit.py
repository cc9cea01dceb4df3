"""The steps of a fit under ``bound="tight"``: solvers propose, and the core certifies."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from .._certificate.certificate import Certificate, issue, risk_fields
from .._core.guessing import constant_risk
from .._core.sides import Side, SideFit, best_side
from .._printing import progress
from .._typing import Array
from .fit_result import FitResult
from .settings import Settings
from .solvers.classifier import propose_classifier
from .solvers.estimate import fold_fit_risk
from .solvers.fold_prior import FoldLearner
from .solvers.proposal import Proposal, Request, uses_full_covariance
from .solvers.regressor import propose_regressor
from .trusted.candidates import Candidate, FoldFit
from .trusted.classification import certify_classifier, classifier_gibbs_bound
from .trusted.evidence import CertifiedModel, GibbsBound
from .trusted.losses import ErrorLoss
from .trusted.prior import Prior
from .trusted.regression import certify_regressor, regressor_gibbs_bound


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

    def run(self, sides: Iterable[Side]) -> FitResult:
        best = best_side(sides, self._fit_side)
        proposal, model, request = best.fitted
        prior = request.prior
        gibbs = model.gibbs or self._gibbs_bound(prior, proposal, model)
        progress(self.settings.verbose, f"posterior at {gibbs.claim.kl:.1f} nats from the prior")
        scaled = self.settings.standardize and self.settings.fit_intercept
        fitted = prior.side.fold if isinstance(proposal.candidate, FoldFit) else prior.side.table
        return FitResult(
            coef=model.coef,
            intercept=model.intercept,
            coordinates=gibbs.coordinates,
            posterior=gibbs.posterior,
            priors=(prior.family.member(gibbs.prior_variance),),
            certificate=self._certificate(prior.side, model, gibbs, best.estimate),
            side=prior.side,
            n_fitted_rows=fitted.n_rows,
            alpha=proposal.alpha,
            prior_variance=proposal.prior_variance,
            n_iter=proposal.n_iter,
            converged=proposal.converged,
            affine_invariant=scaled and not request.unseen.any_strays,
            point_mass=model.gibbs is None,
            calibration_charge=model.calibration_charge,
            loss_step=getattr(proposal.candidate, "step", 0) if self.loss else 0,
        )

    def _fit_side(self, side: Side) -> SideFit[_Entry]:
        settings = self.settings
        uses_full_covariance(
            settings.covariance, self.n_scores, side.table.n_features + settings.fit_intercept
        )
        learner = FoldLearner(
            self.n_scores,
            self.loss,
            settings.standardize,
            settings.fit_intercept,
            settings.split_prior,
        )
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
        return SideFit(entries[bounds.index(min(bounds))], min(bounds), self._estimate(entries))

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

    def _gibbs_bound(self, prior: Prior, proposal: Proposal, model: CertifiedModel) -> GibbsBound:
        if self.loss and isinstance(model.loss, ErrorLoss):
            return regressor_gibbs_bound(prior, proposal.posterior(), self.loss, model.loss)
        return classifier_gibbs_bound(prior, proposal.posterior(), self.settings.delta)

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
