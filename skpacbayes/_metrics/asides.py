"""Statements of their own, each with the whole of δ: failure, and a reliability plot's bands."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._core.calibration import EDGES, N_BANDS, band_of
from .._core.claims import choice_among
from .._core.fixed_model import Scope
from .._core.means import Mean
from .._rows.columns import rowwise
from .._storage.labels import stored_label
from .._typing import Array
from .classification import Classification
from .figures import METRIC_SHARE, SUBGROUP_SHARE, Figure, Ledger, scopes_of
from .formulas import FORMULA_NAMES, ONE_MINUS, at_best
from .metric import Means, Metric, Recipe


def other_ends(
    means: Means, metrics: Sequence[Metric], required: Sequence[Figure], ledger: Ledger
) -> list[Figure]:
    """Return the optimistic end of each figure that has one. They hold together."""
    named = {metric.name: metric for metric in metrics}
    positions = {stored_label(label): position for position, label in enumerate(means.labels)}
    mirrors = ((f, _mirror_image(means, named[f.metric], positions.get(f.label))) for f in required)
    found = [(f, recipe) for f, recipe in mirrors if recipe] if means.is_point_mass else []
    scopes = {label: scope for label, scope, _ in scopes_of(means)}
    # As for the other bounds, the share of the whole may not depend on the number of subgroups.
    counts = [
        sum(len(recipe.means) for f, recipe in found if (f.subgroup is None) == is_whole)
        for is_whole in (False, True)
    ]
    ends = []
    for figure, recipe in found:
        # Any pair of subgroups may be the one that shows a gap, so each is paid for.
        labels = figure.between or (figure.subgroup,)
        shares = choice_among(METRIC_SHARE, counts[figure.subgroup is None])
        shares |= choice_among(SUBGROUP_SHARE, len(labels) * sum(map(bool, counts)))
        claims = tuple(
            ledger.place(mean, label, scopes[label], shares, "for failure: ")
            for label in labels
            for mean in recipe.means
        )
        ends.append(figure._replace(formula=recipe.formula, claims=claims, is_joint=False))
    return ends


def _mirror_image(means: Means, metric: Metric, position: int | None) -> Recipe | None:
    own = means.unweighted(metric, position)
    if at_best(own.formula) not in FORMULA_NAMES:
        return None
    # A gap has both ends of each subgroup already.
    mirrors = own.means if metric.is_across else [mean.mirrored() for mean in own.means]
    return Recipe(at_best(own.formula), [means.weighed(metric, mean) for mean in mirrors])


def reliability(means: Classification, metric: Metric, ledger: Ledger) -> list[Figure]:
    """Return a floor and a ceiling on how often it comes about, in each band. They hold together.

    A figure's ``label`` is the number of its band, and its ``guess`` the mean probability there.
    """
    scope, (chances, outcomes) = Scope(means.fixed, means.table), means.forecasts
    shares, figures = choice_among("ends of the bands", 2 * N_BANDS), []
    for band in range(N_BANDS):
        name = f"outcomes at probabilities of {EDGES[band]:.1f} to {EDGES[band + 1]:.1f}"
        seen, said = (rowwise(partial(_within, band), chances, x) for x in (outcomes, chances))
        rate = Mean(name, seen, charges=means.fixed.calibration, is_rate=True)
        estimate, guess = (
            means.weighed(metric, mean).estimate(scope.shown)
            for mean in (rate, replace(rate, column=said))
        )
        for formula, mean in (ONE_MINUS, rate.mirrored()), ("itself", rate):
            claims = (ledger.place(means.weighed(metric, mean), None, scope, shares),)
            figures.append(
                Figure(metric.name, band, None, math.nan, estimate, guess, None, formula, claims)
            )
    return figures


def _within(band: int, chances: Array, values: Array) -> Array:
    return np.where(band_of(chances) == band, values, np.nan)
