"""What a fit hands to its estimator, and the warnings that it calls for."""

from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._certificate.certificate import Certificate
from .._core.fixed_model import FitRecord
from .._core.sides import Side
from .._gate.estimator import verdict_on_bound
from .._rows.table import Chunk, Table
from .._typing import Array
from .._warnings import warn
from ..exceptions import VacuousBoundWarning
from .settings import Settings
from .trusted.blocks import Coordinates
from .trusted.decision import DecisionRule, linear_scores
from .trusted.gaussian import Gaussian

_SMALL_ALPHA = 0.5  # the paper's own choice for a bounded loss, so no slip from here up
_LARGE_ALPHA = 0.9  # from here up, the paper's moment term grows almost as fast as the rows
_LEAST_TRUST = 10  # m^α × the prior's variance, below which the weights shrink visibly
_FLAT = 0.1  # predictions that vary by this share of the targets' spread explain 1% of it
_IMBALANCED = 0.7  # the share of the commonest class from which guessing is hard to beat
_SAMPLE_ROWS = 2000  # enough to see whether the predictions vary

_UNCONVERGED = (
    "The solver stopped after {} iterations without converging. The certificate is still valid, "
    "but the model or its bound may improve with a larger max_iter."
)
_MEANING = (
    "Here alpha is not a penalty, as it is in Ridge, but an exponent: the m rows together weigh "
    "m**alpha against the prior"
)


@dataclass(frozen=True, eq=False, kw_only=True)
class FitResult:
    coef: Array  # (n_scores, n_features)
    intercept: Array  # (n_scores,)
    coordinates: Coordinates
    posterior: Gaussian
    priors: tuple[Gaussian, ...]  # one, or one for each half of the rows
    certificate: Certificate | None  # None if every row is in the fold
    side: Side  # whose certified rows are behind the bound
    n_fitted_rows: int  # the rows that the weights were fitted on
    alpha: float
    prior_variance: float
    n_iter: int
    converged: bool
    record: FitRecord  # what only the fit knows of it, with assumptions beyond those of any fit
    # Why the bound is vacuous, where the fit knows better than the general advice.
    vacuous_reason: str = ""
    halves: tuple[Array, ...] = ()  # the masks of rows that were certified apart


def warn_about_fit(
    result: FitResult, certificate: Certificate | None, table: Table, settings: Settings
) -> None:
    """Give at most one warning each about the solver, ``alpha`` and a bound that was issued."""
    if not result.converged:
        warn(_UNCONVERGED.format(result.n_iter), ConvergenceWarning)
    if result.certificate and (message := _about_alpha(result, result.certificate, settings)):
        warn(message, UserWarning)
    if certificate and (message := _about_bound(result, certificate, table, settings)):
        warn(message, VacuousBoundWarning)


def _about_alpha(result: FitResult, certificate: Certificate, settings: Settings) -> str | None:
    alpha, tight = settings.alpha, settings.bound == "tight"
    if alpha is None:
        return None
    if not tight and alpha >= _LARGE_ALPHA and verdict_on_bound(certificate):
        return (
            f'alpha={alpha:g} is too large for bound="{settings.bound}". {_MEANING}. This bound '
            "pays for that weight, which spoils it or shrinks the model to a constant. Try "
            'alpha="auto", or bound="tight".'
        )
    if 0 <= alpha < _SMALL_ALPHA and _underfits(alpha, result, certificate, settings):
        return (
            f"alpha={alpha:g} all but ignores the data, so the model is likely to underfit. "
            f'{_MEANING}, so a larger value trusts the data more. Try alpha="auto"'
            f"{' or alpha=1' if tight else ''}, and regularise with prior_variance."
        )
    return None


def _underfits(
    alpha: float, result: FitResult, certificate: Certificate, settings: Settings
) -> bool:
    if settings.split_prior and not settings.names_fold_fit:
        return False  # the model stays at the prior's centre, which is a good fit already
    weight = certificate.n_samples**alpha
    if settings.objective == "loss":
        # Only here does a wide prior make up for a small weight.
        weight *= result.prior_variance
    # The paper's regressors weigh the loss in the target's own units.
    in_units = settings.bound != "tight" and certificate.risk != "error rate"
    return bool(weight < _LEAST_TRUST * (certificate.constant_risk if in_units else 1))


def _about_bound(
    result: FitResult, certificate: Certificate, table: Table, settings: Settings
) -> str | None:
    if not (verdict := verdict_on_bound(certificate)):
        return None
    sentences, classifies = [verdict], certificate.risk == "error rate"
    if _is_constant(result, table.sample(_SAMPLE_ROWS).take(), classifies=classifies):
        sentences.append("The model is constant, or all but: its predictions ignore the features.")
        if settings.objective == "bound" and not settings.split_prior:
            sentences.append(
                'objective="bound" gives up the fit where that shrinks the bound, and '
                'objective="loss" does not.'
            )
    changes = [] if settings.bound == "tight" else ['bound="tight"']
    changes += [] if settings.split_prior else ["split_prior=True"]
    remedies = "More rows, or fewer and better features, may give a useful bound."
    if changes:
        remedies = f"More rows, fewer features or {' with '.join(changes)} may give a useful bound."
    sentences.append((certificate.is_vacuous and result.vacuous_reason) or remedies)
    if classifies and certificate.constant_risk <= 1 - _IMBALANCED:
        sentences.append(
            "The classes are imbalanced, so the error rate says little: see "
            "certificate_.class_bounds, and certify_metrics for recall, precision or ROC AUC."
        )
    return " ".join(sentences)


def _is_constant(result: FitResult, rows: Chunk, *, classifies: bool) -> bool:
    scores = linear_scores(rows.X, result.coef, result.intercept)
    if classifies:
        return len(np.unique(DecisionRule.labels(scores))) == 1
    # Medians, so that one gross target does not make a sound model look flat.
    errors, moves = (np.abs(each - np.median(each)) for each in (rows.y, scores[0]))
    return bool(errors.any() and moves.mean() <= _FLAT * np.median(errors[errors > 0]))
