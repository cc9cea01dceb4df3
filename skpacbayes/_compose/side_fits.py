"""A pipeline's sides: each has steps of its own, and the best-certified one ships."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from .._certificate.result import Certificate
from .._checks import check_number
from .._core.deal import Dealer, draw_seed
from .._core.sides import Side, dealt_sides, side_sizes
from .._linear.advice import held_warnings, warn
from .._linear.dealing import check_enough_groups
from .._rows.containers import count_rows
from .._rows.dask.table import column_table
from .._rows.digest import unordered_digest
from .._rows.raw import as_numbers, as_target
from .._rows.reading.validation import check_groups, check_prior_rows
from .._rows.table import Table
from .._rows.units import Groups, groups_digest
from .._storage.step_state import state_digest
from .._typing import Array
from .copies import UncopyableError, adopted, fresh
from .final_step import reissue
from .route import follow

Steps = list[tuple[str, Any]]


@dataclass(frozen=True, eq=False)
class SideFit:
    steps: Steps
    fold: Array
    features: Any
    before_transform: dict[str, str]
    # Where there are several sides: a hash of all their steps and features, which fix the priors.
    sides_digest: str | None = None

    @property
    def certificate(self) -> Certificate:
        certificate: Certificate = follow(self.steps[-1][1]).estimator.certificate_
        return certificate


def one_grouping(given: Sequence[Any], n_rows: int) -> Groups | None:
    """Check the groups, which may have been passed under several names."""
    found = [check_groups(groups, n_rows) for groups in given]
    if len({groups_digest(groups) for groups in found}) > 1:
        raise ValueError("Two different sets of groups reached this pipeline. Pass groups once.")
    return found[0] if found else None


def folds(
    X: Any, y: Any, prior_rows: Any, groups: Groups | None, steps: Steps, estimator: Any
) -> list[Array]:
    """Return each side's fold, from the parameters as they are before any search has run."""
    if (n_rows := count_rows(X)) < 2:
        raise ValueError(
            f"Found {n_rows} sample(s), but a CertifiedPipeline needs one row for its "
            "transformers and another to certify."
        )
    check_enough_groups(groups)
    if prior_rows is not None:
        fold = check_prior_rows(prior_rows, n_rows)
        if not fold.any():
            raise ValueError(
                "prior_rows marks no row, which leaves none to fit the transformers on."
            )
        Side(Table(np.empty((n_rows, 0)), np.zeros(n_rows), groups), ~fold)  # refuses a cut group
        return [fold]
    fraction = check_number("prior_fraction", estimator.prior_fraction, 0, 1)
    n_units = n_rows if groups is None else len(groups.sizes)
    splits = isinstance(estimator.split_prior, bool | np.bool_) and estimator.split_prior
    crossed = bool(splits) and estimator.bound == "tight" and _can_copy(steps)
    sizes = side_sizes(n_units, fraction, crossed=crossed)
    has_classes, target = is_classifier(estimator), as_target(y)
    target = Groups.of(target).numbers if has_classes else target
    dealer = Dealer(
        draw_seed(estimator.random_state),
        partial(unordered_digest, as_numbers(X), target, has_classes=has_classes),
    )
    return [~side.mask for side in dealt_sides(column_table(target, target, groups), sizes, dealer)]


def fit_sides(steps: Steps, folds: list[Array], fit: Callable[[Steps, Array], SideFit]) -> SideFit:
    """Return the best-certified side's fit, in the given steps themselves where they allow."""
    if len(folds) == 1:
        return fit(steps, folds[0])
    certificates: list[Certificate] = []
    digests: list[str] = []
    for number, fold in enumerate(folds, 1):
        copies = [(name, fresh(step)) for name, step in steps]
        try:
            with held_warnings() as held:
                side = fit(copies, fold)
        except Exception as error:
            error.add_note(
                f"This was on side {number} of {len(folds)}. With split_prior=True the steps are "
                "fitted on each side's fold, and must work on all of them."
            )
            raise
        certificates.append(side.certificate)
        digests.append(_digest(side.steps))
        if all(certificates[-1].bound < other.bound for other in certificates[:-1]):
            best, best_copies, best_warnings = side, copies, held
    reissue(
        best.steps[-1][1],
        replace(best.certificate, estimated_risk=_mean_estimate(certificates, best.certificate)),
    )
    for message, category in best_warnings:
        warn(message, category)
    # A cache or a warm start makes Pipeline fit a clone, and leave the user's own object alone.
    own = [
        (name, adopted(step, fitted) if fitted is copy else fitted)
        for (name, step), (_, copy), (_, fitted) in zip(steps, best_copies, best.steps, strict=True)
    ]
    return replace(best, steps=own, sides_digest=state_digest(digests))


def _digest(steps: Steps) -> str:
    *transformers, final = (step for _, step in steps)
    route = follow(final)
    transformers += [step.transformer for step in route.steps]
    return state_digest([transformers, route.estimator._sketch_["digest"]])


def _mean_estimate(certificates: list[Certificate], best: Certificate) -> float | None:
    """Return None unless each side, whose search may have its own winner, estimates this risk."""
    estimates = [
        each.estimated_risk
        for each in certificates
        if each.estimated_risk is not None and each.risk == best.risk
    ]
    if len(estimates) < len(certificates):
        return None
    return min(fmean(estimates), best._claim.ceiling)


def _can_copy(steps: Steps) -> bool:
    try:
        for _, step in steps:
            fresh(step)
    except UncopyableError:
        return False
    return True
