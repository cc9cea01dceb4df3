"""The certificate of whatever a fitted pipeline or search ships."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from .._certificate.identity import identified
from .._certificate.result import Certificate, charged
from .._checks import check_count
from .._linear.base import GIVEN_FOLD, NO_LEAK
from ..exceptions import UncertifiableError, VacuousBoundWarning
from .fitted_steps import describes
from .route import Route, follow
from .searches import selection
from .splitters import refuse_groups, refuse_time_order
from .steps import Inspection
from .structure import is_search
from .wrappers import check_wrapper, wrapped_certificate

SEARCH, BY_HAND = "search", "models compared by hand"

_NOTHING_OUTSIDE = (
    "Nothing outside the model learnt from the certified rows: they were not transformed or "
    "filtered by their own statistics beforehand, no parameter or grid was derived from them, "
    "and the model has not been altered since its fit."
)
_ROW_BY_ROW = "Each step that was fitted on the prior fold transforms every row by itself."
_DTYPES = "The columns' names and types, which make_column_selector reads, were known in advance."
_AMONG_RISKS = (
    "The search chose among different risks. The bound is about the risk and cap named here, "
    "and says nothing of a larger cap."
)


def certify(fitted: Any, *, n_candidates: int = 1, assume_fixed: Iterable[str] = ()) -> Certificate:
    """Return the certificate of the model that a fitted estimator, pipeline or search ships.

    Every selection is charged, and nothing is refitted. Whatever is not known to be safe is
    refused.

    Parameters
    ----------
    fitted : estimator
        One of this library's estimators, or any nesting of ``Pipeline``, `CertifiedPipeline` and
        scikit-learn's grid, randomised and halving searches that ends in one. Pass a search
        itself: its ``best_estimator_`` does not know that it was chosen. One
        ``FixedThresholdClassifier``, ``TunedThresholdClassifierCV`` or
        ``TransformedTargetRegressor`` may be among them.
    n_candidates : int, default=1
        The number of models, this one included, that were compared by hand on the same rows.
        They must have been listed in advance. It costs log(``n_candidates``) nats.
    assume_fixed : iterable of str, default=()
        Steps that you vouch for: they owe nothing to the certified rows, and transform each row
        by itself. A nested step is named as in ``set_params``, such as ``"columns__log"``.
        The certificate lists them among its assumptions.

    Returns
    -------
    Certificate
        The bound on the risk of ``fitted.predict``.

    Raises
    ------
    UncertifiableError
        If no true certificate is known. The message names the step and the fix.

    Warns
    -----
    VacuousBoundWarning
        If the bound is the largest value that the risk can take.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skpacbayes import PACBayesLogisticClassifier, certify
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> search = GridSearchCV(PACBayesLogisticClassifier(), {"split_prior": [False, True]}, cv=2)
    >>> round(certify(search.fit(X, y)).charges["search"], 3)
    0.693
    """
    n_candidates = check_count("n_candidates", n_candidates)
    certificate = finished(audit(fitted, assume_fixed), fitted, n_candidates)
    warn_if_vacuous(certificate)
    return certificate


def audit(fitted: Any, assume_fixed: Iterable[str] = ()) -> Certificate:
    """Return the certificate of what a model predicts, with all of it checked and charged."""
    route, certificate = audit_route(fitted, assume_fixed)
    if route.wrapper is None:
        return certificate
    return wrapped_certificate(certificate, route.wrapper, route.estimator)


def audit_route(fitted: Any, assume_fixed: Iterable[str]) -> tuple[Route, Certificate]:
    """Check the whole route, and return the estimator's own bounds with every search charged."""
    route, vouched = follow(fitted), _names(assume_fixed)
    # A search's winner has parameters that the search's own estimator lacks.
    models = [fitted, *(search.best_estimator_ for _, search in route.searches)]
    refuse_time_order(models)
    refuse_groups(models, route.estimator)
    certificate = route.estimator.certificate_
    checked = {NO_LEAK, GIVEN_FOLD} if _check_folds(route) else {NO_LEAK}
    assumptions = [line for line in certificate.assumptions if line not in checked]
    if route.wrapper is not None:
        assumed, vouched = check_wrapper(
            route.wrapper, route.wrapper_path, route.estimator, vouched
        )
        assumptions += assumed
    assumptions += _check_steps(route, vouched)
    ships_tight = route.estimator._settings_.bound == "tight"
    for name, search in route.searches:
        choice = selection(search, name, ships_tight=ships_tight)
        # An inner search divides its outer candidate's share of δ, so the charges add up.
        certificate = _pay(certificate, SEARCH, choice.n_candidates)
        assumptions += [_AMONG_RISKS] * choice.among_risks
    assumptions.append(_NOTHING_OUTSIDE)
    return route, replace(certificate, assumptions=tuple(dict.fromkeys(assumptions)))


def finished(certificate: Certificate, fitted: Any, n_candidates: int = 1) -> Certificate:
    """Pay for the models compared by hand, and mark the certificate with the one that ships."""
    compared = (
        "The model was not picked from several by hand, with the help of the certified rows."
        if n_candidates == 1
        else f"The model was picked by hand from at most {n_candidates}, all listed in advance."
    )
    certificate = _pay(certificate, BY_HAND, n_candidates)
    while is_search(fitted):
        fitted = fitted.best_estimator_
    return identified(
        replace(certificate, assumptions=(*certificate.assumptions, compared)), fitted
    )


def warn_if_vacuous(certificate: Certificate) -> None:
    if certificate.is_vacuous:
        warnings.warn(
            f"The bound, {certificate.bound:.4g}, is vacuous: no risk can be larger. More rows or "
            "fewer candidates may give a useful one.",
            VacuousBoundWarning,
            stacklevel=3,
        )


def _pay(certificate: Certificate, reason: str, n_candidates: int) -> Certificate:
    return charged(certificate, reason, math.log(n_candidates)) if n_candidates > 1 else certificate


def _check_folds(route: Route) -> bool:
    """Check that each CertifiedPipeline is as it was fitted. Return whether one drew the fold."""
    certificate, drew_fold = route.estimator.certificate_, []
    for name, pipeline in route.certified_pipelines:
        fitted = getattr(pipeline, "_fitted_steps_", None)
        if fitted is None or not describes(fitted, pipeline.steps):
            raise UncertifiableError(
                f"{name} holds steps that were fitted or replaced outside its own fit, so they "
                "may have seen the certified rows. Call fit on the whole pipeline."
            )
        if GIVEN_FOLD not in certificate.assumptions:
            raise UncertifiableError(
                f"{name} could not pass its fold to the estimator. Do not refuse prior_rows in "
                "set_fit_request."
            )
        drew_fold.append(fitted["drew_fold"])
    return any(drew_fold[:1])


def _check_steps(route: Route, assume_fixed: Iterable[str]) -> list[str]:
    """Refuse any doubted step that nobody vouches for. Return what remains assumed."""
    inspection = Inspection.of(route.steps, affine_invariant=route.estimator._affine_invariant_)
    vouched = [_resolve(name, inspection.paths) for name in _names(assume_fixed)]
    doubts = [
        (path, doubt)
        for path, doubt in reversed(inspection.doubts)
        if not any(path == name or path.startswith(f"{name}__") for name in vouched)
    ]
    if doubts:
        paths = list(dict.fromkeys([*vouched, *(path for path, _ in doubts)]))
        raise UncertifiableError(
            "".join(f"Step {path!r} {doubt}\n" for path, doubt in doubts)
            + "Only if a step owes nothing to these rows, and transforms each row by itself, "
            f"vouch for it: certify(model, assume_fixed={paths})."
        )
    return [
        *[_ROW_BY_ROW] * any(step.on_fold for step in route.steps),
        *[_DTYPES] * inspection.selects_by_dtype,
        *(
            f"Step {path!r} owes nothing to the certified rows, and transforms every row by "
            "itself. The user vouched for that."
            for path in vouched
        ),
    ]


def _names(assume_fixed: Any) -> list[str]:
    is_many = isinstance(assume_fixed, Iterable) and not isinstance(assume_fixed, str)
    names = list(assume_fixed) if is_many else [assume_fixed]
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"assume_fixed must hold the names of steps; got {assume_fixed!r}.")
    return names


def _resolve(name: str, paths: list[str]) -> str:
    matches = [name] if name in paths else [path for path in paths if path.endswith(f"__{name}")]
    if len(matches) != 1:
        raise ValueError(
            f"assume_fixed names {name!r}, which matches {len(matches)} of the steps before the "
            f"estimator. Name one of {sorted(paths)}."
        )
    return matches[0]
