"""What a solver is asked for one side, and what it answers."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..._core.ladders import Ladder
from ..._printing import progress
from ..._typing import Array
from ..settings import Settings
from ..trusted.candidates import Candidate, FoldFit, Posterior
from ..trusted.gaussian import MAX_COVARIANCE_ENTRIES
from ..trusted.ladders import PENALTY_FACTOR, PENALTY_RUNGS
from ..trusted.losses import ErrorLoss
from ..trusted.prior import Prior
from .columns import Columns
from .mean import Fit, fit_logistic, has_class_hessians
from .regression_mean import fit_regression
from .rows import Rows, Weighting
from .scaling import Unseen, scale_unseen, weight_penalty

_EVEN_CLASSES = 1.1  # classes whose sizes are within this factor are balanced as they are
_SMALL_FOLD = 0.5  # of the certified units: from a larger fold, no other model pays for leaving it


class Proposal(NamedTuple):
    """A candidate, and what to report if it ships."""

    candidate: Candidate
    # The posterior to show beside a point mass. It is found for the winner alone.
    posterior: Callable[[], Posterior]
    alpha: float
    prior_variance: float
    n_iter: int
    converged: bool


@dataclass(frozen=True, eq=False)
class Request:
    prior: Prior
    settings: Settings
    fold_fit: Fit | None  # None unless the prior is informed
    class_weight: Array | None = None
    balanced: bool = False  # whether those weights are the "balanced" ones

    @cached_property
    def unseen(self) -> Unseen:
        return scale_unseen(self.prior)

    @cached_property
    def rows(self) -> Rows:
        """All the rows, in the coordinates of the Gaussians and of the lattice."""
        side = self.prior.side
        return Rows(side.table.marked(side.mask), self.unseen.prior.coordinates)

    @property
    def full_covariance(self) -> bool:
        return uses_full_covariance(self.settings.covariance, *self.prior.family.mean.shape)

    @property
    def named_fit(self) -> FoldFit:
        """The fold's fit whose penalty is nearest to the one that the parameters name."""
        settings, rung = self.settings, 0
        if settings.names_fold_fit:
            temperature = settings.temperature(self.prior.n_samples)
            trust = (settings.prior_variance or 1) * (temperature or 1)
            nearest = round(math.log(trust, PENALTY_FACTOR))
            rung = int(np.clip(nearest, PENALTY_RUNGS[0], PENALTY_RUNGS[-1]))
        weights = self.class_weight
        uneven = weights is not None and weights.max() > _EVEN_CLASSES * weights.min()
        return FoldFit(rung, self.balanced and uneven)

    @property
    def offers_fold_fit(self) -> bool:
        """Whether `named_fit` is a model that the parameters allow."""
        settings = self.settings
        free = settings.objective == "bound" and not settings.shapes_posterior
        is_listed = self.prior.informed and self.class_weight is None
        return settings.names_fold_fit or (free and is_listed)

    @property
    def needs_all_rows(self) -> bool:
        """Whether to look for a model that is fitted to the certified rows too."""
        settings = self.settings
        small_fold = self.prior.side.fold.n_units < _SMALL_FOLD * self.prior.n_samples
        return not settings.names_fold_fit or (settings.objective == "bound" and small_fold)

    @property
    def dear_variances(self) -> Ladder | None:
        """An informed prior's variances. With so little KL, their charge must steer a search."""
        return self.prior.variances if self.prior.informed else None

    @property
    def certified_curvature(self) -> Array:
        """The certified units' class Hessians or diagonals, by the informed prior's precision."""
        family, ratio = self.prior.family, self.prior.n_samples / self.prior.side.fold.n_units
        n_scores, width = family.mean.shape
        if not self.full_covariance:
            return ratio * np.tile(family.precision_diagonal(), (n_scores, 1))
        root = family.whiten(np.eye(width))
        return ratio * np.tile(root @ root.T, (n_scores, 1, 1))

    def fold_proposal(self, candidate: FoldFit, posterior: Callable[[], Posterior]) -> Proposal:
        assert self.fold_fit is not None
        alpha, variance = self.settings.alpha, self.settings.prior_variance or 1.0
        alpha = 1.0 if alpha is None else alpha
        return Proposal(candidate, posterior, alpha, variance, self.fold_fit.n_iter, True)

    def alpha(self, temperature: float) -> float:
        """Return the α to report: the user's, or else the one that gives this temperature."""
        alpha, m = self.settings.alpha, self.prior.n_samples
        if alpha is not None:
            return alpha
        # With one row, any α will do.
        return 1 + math.log(temperature) / math.log(m) if m > 1 else 1.0


def fit_all_rows(request: Request, loss: ErrorLoss | None = None) -> tuple[Fit, float]:
    """Return the penalised fit to all the rows, and its prior variance in the user's terms."""
    (prior, _, reach, _), rows, settings = request.unseen, request.rows, request.settings
    regression, fold_fit = loss is not None, request.fold_fit
    # The shared scale may not suit an unseen column, and the model should not suffer for that.
    fallback = np.ones(rows.coordinates.n_features)
    scale = prior.coordinates.scale[prior.unseen]
    fallback[prior.unseen] = np.where(reach > 0, reach / 2 / scale, 1) ** 2
    penalty = weight_penalty(
        rows, standardize=settings.standardize, regression=regression, fallback=fallback
    )

    temperature, variance = settings.temperature(prior.n_samples), settings.prior_variance
    if settings.objective == "bound":
        temperature = variance = None  # this fit is only where the search starts
    relative, on_fold = variance or 1.0, 1.0
    if fold_fit is not None and (temperature or variance):
        # The informed prior is the fold's own objective, flattened by the prior's variance.
        temperature, variance = temperature or fold_fit.temperature, relative * fold_fit.variance
        on_fold = fold_fit.temperature / relative / temperature
    elif temperature is not None:
        variance = relative  # tuning the variance would undo the choice of α
    if loss:
        solve = partial(fit_regression, rows, loss)
    else:
        solve = partial(fit_logistic, rows, len(prior.family.mean))
    weighting = Weighting(by_class=request.class_weight, on_fold=on_fold)
    fit = solve(penalty, weighting, settings.stop, temperature=temperature, variance=variance)
    progress(settings.verbose, f"posterior mean after {fit.n_iter} Newton steps")
    return fit, relative if prior.informed else fit.variance


def on_columns_in_use(
    propose: Callable[[Request], Iterator[Proposal]], request: Request
) -> Iterator[Proposal]:
    """Yield a solver's proposals, which it finds without the columns that no row uses."""
    prior = request.prior
    if request.full_covariance or (columns := Columns.in_use(prior.side.table)) is None:
        yield from propose(request)
        return
    narrow = columns.narrowed_prior(prior)
    for proposal in propose(replace(request, prior=narrow)):

        def posterior(find: Callable[[], Posterior] = proposal.posterior) -> Posterior:
            return columns.widened_posterior(find(), narrow, prior)

        candidate = columns.widened(proposal.candidate, narrow, prior)
        yield proposal._replace(candidate=candidate, posterior=posterior)


def uses_full_covariance(covariance: str, n_scores: int, width: int) -> bool:
    if covariance == "full" and n_scores * width**2 > MAX_COVARIANCE_ENTRIES:
        raise ValueError(
            f'covariance="full" needs {n_scores * width**2:,} numbers for {width:,} weights, and '
            f'the limit is {MAX_COVARIANCE_ENTRIES:,}. Use covariance="diag" or "auto".'
        )
    return covariance == "full" or (covariance == "auto" and has_class_hessians(n_scores, width))
