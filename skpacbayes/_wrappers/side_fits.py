"""A pipeline's sides: each has steps of its own, and the best-certified one ships."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._checks import check_number
from .._core.sides import Side, SideFit, best_side, sides_with_folds
from .._gate.route import follow
from .._nesting.layers import innermost
from .._rows.dataset import Dataset
from .._storage.step_state import state_digest
from .final_step import reissue
from .step_copies import UncopyableError, adopted, fresh

Steps: TypeAlias = list[tuple[str, Any]]


class FittedSteps(NamedTuple):
    steps: Steps
    side: Side
    features: Any
    before_transform: dict[str, str]


def pipeline_sides(data: Dataset, steps: Steps, estimator: Any, seed: int) -> Iterable[Side]:
    """Return the sides, from the parameters as they are before any search has run."""
    fraction = check_number("prior_fraction", estimator.prior_fraction, 0, 1)
    splits = isinstance(estimator.split_prior, bool | np.bool_) and estimator.split_prior
    crossed = bool(splits) and estimator.bound == "tight" and _can_copy(steps)
    return sides_with_folds(data, fraction, seed, crossed=crossed)


def fit_sides(
    steps: Steps, sides: Iterable[Side], fit: Callable[[Steps, Side], FittedSteps], seed: int
) -> tuple[FittedSteps, str | None]:
    """Return the best side's fit, in the given steps themselves where they allow.

    Where there are several sides, a hash of all their steps and features comes with it.
    """
    digests = []

    def fit_side(side: Side) -> SideFit[tuple[FittedSteps, Steps]]:
        copies = steps if side.n_sides == 1 else [(name, fresh(step)) for name, step in steps]
        fitted = fit(copies, side)
        route = follow(fitted.steps[-1][1])
        if side.n_sides > 1:
            inner = [step.transformer for step in route.steps]
            transformers = [step for _, step in fitted.steps[:-1]] + inner
            digests.append(
                state_digest([transformers, route.estimator.certificate_._data_fingerprint])
            )
        own = route.estimator.certificate_
        return SideFit((fitted, copies), own.bound, own.estimated_risk, own.risk)

    best = best_side(sides, fit_side)
    (fitted, copies), estimate = best.fitted, best.estimate
    own = innermost(fitted.steps[-1][1]).certificate_
    estimate = estimate and min(estimate, own._claim.ceiling)  # each side may have its own cap
    reissue(fitted.steps[-1][1], replace(own, estimated_risk=estimate, _seed=seed))
    # A cache or a warm start makes Pipeline fit a clone, and leave the user's own object alone.
    adopting = zip(steps, copies, fitted.steps, strict=True)
    steps = [
        (name, adopted(step, new) if new is copy else new)
        for (name, step), (_, copy), (_, new) in adopting
    ]
    return fitted._replace(steps=steps), state_digest(digests) if digests else None


def _can_copy(steps: Steps) -> bool:
    try:
        for _, step in steps:
            fresh(step)
    except UncopyableError:
        return False
    return True
