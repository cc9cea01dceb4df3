"""The steps of a fit under ``bound="tight"``: solvers propose, and the core certifies."""

import math
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from typing import NamedTuple

import numpy as np

from .._certificate.certificate import Certificate, issue, or_clean, risk_fields
from .._core.fixed_model import FitRecord
from .._core.guessing import constant_risk
from .._core.sides import Dealer, Side, SideFit, best_side
from .._gate.steps import Excuse
from .._printing import progress
from .._rows.table import Chunk, Table
from .._typing import Array
from .fit_result import FitResult
from .folds import FoldColumns, grown
from .settings import Settings
from .solvers.classifier import propose_classifier
from .solvers.fold_prior import FoldFits, FoldLearner
from .solvers.proposal import Proposal, Request, on_columns_in_use, uses_full_covariance
from .solvers.regressor import propose_regressor
from .trusted.candidates import Candidate, CertifiedModel, FoldFit, GibbsBound, Posterior
from .trusted.classification import certify_classifier, classifier_gibbs_bound
from .trusted.decision import DecisionRule, linear_scores
from .trusted.gaussian import GaussianFamily
from .trusted.ladders import PENALTY_FACTOR
from .trusted.losses import ErrorLoss
from .trusted.prior import Prior
from .trusted.regression import certify_regressor, regressor_gibbs_bound

_FARTHEST_RUNGS = -20, 20  # beyond them a penalty is all or nothing


class _Entry(NamedTuple):
    """A certified candidate, among which the smallest bound ships."""

    proposal: Proposal
    models: list[CertifiedModel]  # one for each reading
    readings: list[Prior]  # of all the certified rows, and of the clean ones if there are copies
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
        (proposal, models, readings, request), columns = best.fitted
        prior, model, posterior = request.prior, models[0], cache(proposal.posterior)
        gibbs, *others = map(partial(self._gibbs_bound, posterior), readings, models)
        progress(self.settings.verbose, f"posterior at {gibbs.claim.kl:.1f} nats from the prior")
        certify = partial(self._certificate, prior.side, best.estimate)
        certificate = reduce(or_clean, map(certify, models, [gibbs, *others]))
        invariant = self._is_scaled and not request.unseen.any_strays
        fitted = prior.side.fold if isinstance(proposal.candidate, FoldFit) else prior.side.table
        record = FitRecord(
            assumptions={},
            is_point_mass=model.gibbs is None,
            calibration_charge=model.calibration_charge,
            affine_invariant=invariant,
            ignores_unseen=invariant and columns is not None,
            loss_step=getattr(proposal.candidate, "step", 0) if self.loss else 0,
        )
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
            record=record,
        )
        return result if columns is None else columns.widened(result)

    def run_on_fold(self, fold: Table) -> FitResult:
        """Fit all of a wrapper's fold. The wrapper certifies the model, so this does not."""
        settings, learner = self.settings, self._learner(informed=True)
        coordinates, family, *_, fits = learner(fold)
        assert isinstance(fits, FoldFits)
        auto = fits.fit
        temperature = settings.temperature(fold.n_units)
        # With split_prior, the parameters are relative to the automatic fit.
        trust = (settings.prior_variance or 1.0) * (temperature or 1.0)
        if settings.shapes_posterior and not settings.split_prior:
            trust /= auto.variance * (auto.temperature if temperature else 1.0)
        rung = float(np.clip(math.log(trust, PENALTY_FACTOR), *_FARTHEST_RUNGS))
        weights, _ = fits(rung, False, self.class_weight)
        coef, intercept = coordinates.coef_intercept(weights)
        usual_variance = 1.0 if settings.split_prior else auto.variance
        isotropic = GaussianFamily(np.zeros_like(weights), np.ones(coordinates.width))
        return FitResult(
            coef=coef,
            intercept=intercept,
            coordinates=coordinates,
            posterior=replace(family, mean=weights).member(1.0),
            priors=(isotropic.member(auto.variance * PENALTY_FACTOR**rung),),
            certificate=None,
            side=Side(fold, np.zeros(fold.n_rows, dtype=bool)),
            n_fitted_rows=fold.n_rows,
            alpha=1.0 if settings.alpha is None else settings.alpha,
            prior_variance=settings.prior_variance or usual_variance,
            n_iter=auto.n_iter,
            converged=True,
            record=FitRecord(assumptions={}),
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
        width = side.table.n_features + settings.fit_intercept
        uses_full_covariance(settings.covariance, self.n_scores, width)  # so it is refused early
        learner = self._learner(informed=settings.split_prior)
        prior = Prior.learn(side, self.n_scores, learner)
        n_fold, n_certified = side.fold.n_rows, side.certified.n_rows
        progress(settings.verbose, f"prior from {n_fold} rows; {n_certified} rows to certify")
        request = Request(prior, settings, learner.summary, self.class_weight, self.balanced)
        propose = partial(propose_regressor, loss=self.loss) if self.loss else propose_classifier
        readings = [prior] if side.clean is None else [prior, replace(prior, clean=side.clean)]
        entries = []
        for proposal in on_columns_in_use(propose, request):
            models = [self._certify(reading, proposal.candidate) for reading in readings]
            entries.append(_Entry(proposal, models, readings, request))
        bounds = [max(m.claim.evaluate(settings.delta) for m in each.models) for each in entries]
        best = entries[bounds.index(min(bounds))]
        return SideFit((best, columns), min(bounds), self._estimate(entries[0]))

    def _estimate(self, first: _Entry) -> float | None:
        """Return the risk of the fold's fit on the certified rows: a fold of a cross-validation."""
        request, prior = first.request, first.request.prior
        # No fit to the fold has class weights of the user's own, so none estimates their effect.
        if not prior.informed or (self.class_weight is not None and not self.balanced):
            return None
        if request.offers_fold_fit and isinstance(first.proposal.candidate, FoldFit):
            return max(model.empirical_risk for model in first.models)
        weights, loss = prior.fold_fit(request.named_fit)[0], self.loss
        rule = DecisionRule.of(prior.coordinates, weights, 1.0, tolerant=True)

        def total(chunk: Chunk) -> Array:
            if loss is None:
                return chunk.weight @ rule.may_err(chunk.X, chunk.y)
            (predictions,) = linear_scores(chunk.X, rule.coef, rule.intercept)
            return chunk.weight @ loss.values(chunk.y, predictions)

        tables = (each.certified for each in first.readings)
        return max(float(t.reduce(total, per_row=len(weights))) / t.n_units for t in tables)

    def _certify(self, prior: Prior, candidate: Candidate) -> CertifiedModel:
        if self.loss:
            return certify_regressor(prior, candidate, self.loss)
        settings = self.settings
        return certify_classifier(prior, candidate, str(settings.predictor), settings.delta)

    def _gibbs_bound(
        self, posterior: Callable[[], Posterior], prior: Prior, model: CertifiedModel
    ) -> GibbsBound:
        if model.gibbs:
            return model.gibbs
        if self.loss:
            return regressor_gibbs_bound(prior, posterior(), self.loss, model.loss)[0]
        return classifier_gibbs_bound(prior, posterior(), self.settings.delta)[0]

    def _certificate(
        self, side: Side, estimate: float | None, model: CertifiedModel, gibbs: GibbsBound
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
