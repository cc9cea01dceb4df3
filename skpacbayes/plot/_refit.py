"""The fits behind a picture."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

from sklearn import config_context
from sklearn.base import clone

from .._certificate.access import origin_of
from .._certificate.body import charged
from .._certificate.certificate import Certificate
from .._core.claims import choice_among
from .._core.fixed_model import SEARCH
from .._evaluate.certify import certify
from .._gate.calls import fitted_on_copy
from .._gate.estimator import is_linear
from .._gate.route import follow
from .._gate.searches import is_routing, was_grouped
from .._rows.passes import in_parallel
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
