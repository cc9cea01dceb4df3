"""The fits behind a picture."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone

from .._certificate.access import origin_of
from .._certificate.body import charged
from .._certificate.certificate import Certificate
from .._core.claims import choice_among
from .._core.fixed_model import SEARCH, record_of
from .._evaluate.certify import certify
from .._gate.calls import fitted_on_copy
from .._gate.estimator import is_linear
from .._gate.route import follow
from .._gate.searches import selection
from .._gate.splitters import ROUTING_LINE, is_routing, refuse_splitters, was_grouped
from .._nesting.layers import final_estimator
from .._rows.dask.input import refuse_dask
from .._rows.reading.beside import read_groups
from .._rows.threads import in_parallel
from .._rows.units import groups_digest
from .._storage.step_probe import responses
from .._storage.step_state import state_digest
from .._warnings import muted
from ..exceptions import VacuousBoundWarning

Refit = Callable[[Any], tuple[Any, Certificate]]  # `refit`, with all but the estimator given


def refit(
    estimator: Any, X: Any, y: Any, groups: Any, assume_fixed: Sequence[str]
) -> tuple[Any, Certificate]:
    """Fit a copy, and return it with a certificate that accounts for any pipeline or search."""
    params = {} if groups is None else {"groups": groups}
    # Only routing takes the groups through a search or a plain Pipeline to the estimator.
    routing = is_routing() or bool(params)
    # The picture shows which bounds are vacuous.
    with muted(VacuousBoundWarning), config_context(enable_metadata_routing=routing):
        model = fitted_on_copy(clone(estimator), X, y, **params)
        certificate = certify(model, assume_fixed=assume_fixed)
    if params and not was_grouped(model):
        raise ValueError(
            "The groups did not reach the final estimator, whose bound would count every row as "
            "independent. Call set_fit_request(groups=True) on it."
        )
    return model, certificate


def refit_to_compare(
    models: Sequence[Any], fit: Refit, n_jobs: int | None, n_others: int
) -> list[Certificate]:
    """Return certificates that hold together, for models that differ in free parameters alone.

    ``n_others`` is the number of ways in which the rows could have set their other parameters.
    """
    fits = in_parallel(lambda model: _with_event(*fit(model)), models, n_jobs)
    events = {index if event is None else event for index, (_, event) in enumerate(fits)}
    return [charged(each, choice_among(SEARCH, n_others * len(events))) for each, _ in fits]


def check_search_groups(search: Any, groups: Any, n_rows: int) -> None:
    """Refuse to draw a search's grid with other groups than its own estimator had."""
    refuse_dask(groups, "A search's groups are compared in memory.")
    given = None if groups is None else groups_digest(read_groups(groups, np.empty(n_rows)))
    if given != getattr(record_of(final_estimator(search)), "groups_digest", None):
        raise ValueError(
            "groups must be the groups that the search's estimator was fitted with, or None if it "
            f"had none. A search passes them on only after {ROUTING_LINE}."
        )


def other_choices(search: Any, names: Sequence[str]) -> int:
    """Return the number of a search's candidates that differ in more than these parameters."""
    refuse_splitters(search, has_groups=was_grouped(search))
    return selection(search, type(search).__name__, counted_apart=names).n_candidates


def _with_event(model: Any, certificate: Certificate) -> tuple[Certificate, str | None]:
    """Return a certificate, and a key that fits share only if one event covers them all."""
    route = follow(model)
    estimator, steps = route.estimator, route.steps
    is_free = is_linear(estimator) and estimator.bound == "tight"
    if not (is_free and isinstance(estimator.random_state, Integral)):
        return certificate, None
    # Many steps have a seed that they never use, and some are random without one.
    behaviour = responses(steps, estimator.n_features_in_)
    fingerprint = origin_of(route.certificate).data_fingerprint
    return certificate, state_digest([steps, behaviour, fingerprint])
