"""Checking a fitted model from end to end, and paying for each choice that was made on the way."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from .._certificate.body import amended, charged, identified
from .._certificate.certificate import Certificate
from .._core.assumptions import GIVEN_FOLD, NO_LEAK, Assumptions, picked_by_hand, without
from .._core.claims import choice_among
from .._core.fixed_model import BY_HAND, SEARCH
from .._nesting.layers import shipped_by
from ..exceptions import UncertifiableError
from .estimator import is_linear
from .fitted_steps import describes
from .route import FOR_CERTIFY, Remedies, Route, follow
from .searches import selection
from .splitters import refuse_groups, refuse_time_order
from .steps import Inspection
from .wrapped import check_wrapper, wrapped_certificate

_NOTHING_OUTSIDE = {
    "outside": "Nothing outside the model learnt from the certified rows: they were not "
    "transformed or filtered by their own statistics beforehand, no parameter or "
    "grid was derived from them, and the model has not been altered since its fit."
}
_ROW_BY_ROW = {
    "row by row": "Each step that was fitted on the prior fold transforms every row by itself."
}
_DTYPES = {
    "types": "The columns' names and types, which make_column_selector reads, were known in "
    "advance."
}
_AMONG_RISKS = {
    "among risks": "The search chose among different risks. The bound is about the risk and cap "
    "named here, and says nothing of a larger cap."
}


@dataclass(frozen=True)
class Audit:
    """A model whose every layer has been checked."""

    route: Route
    own: Certificate  # the estimator's, with every search paid for
    assumptions: Assumptions
    n_candidates: int

    def bounds(self) -> Certificate:
        """Return the figures for what the whole model predicts."""
        wrapper = self.route.wrapper
        return (
            self.own
            if wrapper is None
            else wrapped_certificate(self.own, wrapper, self.route.record)
        )

    def issue(self) -> Certificate:
        assumptions = tuple((self.assumptions | picked_by_hand(self.n_candidates)).values())
        model = shipped_by(self.route.layers[0].model)
        return identified(replace(self.bounds(), assumptions=assumptions), model)


def audit(
    fitted: Any,
    assume_fixed: Iterable[str] = (),
    n_candidates: int = 1,
    remedies: Remedies = FOR_CERTIFY,
) -> Audit:
    """Check a model from end to end, and pay for every choice that was made on the way."""
    route, vouched = follow(fitted, remedies), step_names(assume_fixed)
    # A search's winner has parameters that the search's own estimator lacks.
    models = [fitted, *(search.model.best_estimator_ for search in route.searches)]
    refuse_time_order(models)
    refuse_groups(models, route.estimator)
    assumptions = without(
        route.record.assumptions, *NO_LEAK, *(GIVEN_FOLD if _check_folds(route) else ())
    )
    if wrapper := route.wrapper:
        assumed, vouched = check_wrapper(route, wrapper, vouched)
        # No bound in the user's units rests on the range of a transformed target.
        assumptions = without(assumptions, "range") | assumed
    assumptions |= _check_steps(route, vouched, remedies)
    certificate = route.estimator.certificate_
    ships_tight = is_linear(route.estimator) and route.estimator._settings_.bound == "tight"
    for search in route.searches:
        choice = selection(search.model, search.label, ships_tight=ships_tight)
        # An inner search divides its outer candidate's share of δ, so the charges add up.
        certificate = charged(certificate, choice_among(SEARCH, choice.n_candidates))
        assumptions |= _AMONG_RISKS if choice.among_risks else {}
    certificate = charged(certificate, choice_among(BY_HAND, n_candidates))
    # The estimator saw transformed rows, so its digest of them gives way to its pipeline's.
    for layer in reversed(route.certified_pipelines):
        if sketches := getattr(layer.model, "_sketches_", None):
            certificate = amended(certificate, _data_fingerprint=sketches["rows"]["digest"])
    return Audit(route, certificate, assumptions | _NOTHING_OUTSIDE, n_candidates)


def _check_folds(route: Route) -> bool:
    """Check that each CertifiedPipeline is as it was fitted. Return whether one drew the fold."""
    drew_fold = []
    for layer in route.certified_pipelines:
        name, pipeline = layer.label, layer.model
        fitted = getattr(pipeline, "_fitted_steps_", None)
        if fitted is None or not describes(fitted, pipeline.steps):
            raise UncertifiableError(
                f"{name} holds steps that were fitted or replaced outside its own fit, so they "
                "may have seen the certified rows. Call fit on the whole pipeline."
            )
        if not GIVEN_FOLD.keys() <= route.record.assumptions.keys():
            raise UncertifiableError(
                f"{name} could not pass its fold to the estimator. Do not refuse prior_rows in "
                "set_fit_request."
            )
        drew_fold.append(fitted["drew_fold"])
    return any(drew_fold[:1])


def _check_steps(route: Route, names: list[str], remedies: Remedies) -> Assumptions:
    """Refuse any doubted step that nobody vouches for. Return what remains assumed."""
    inspection = Inspection.of(route.steps, affine_invariant=route.record.affine_invariant)
    vouched = [resolve_step(name, inspection.paths) for name in names]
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
            f"vouch for it: {remedies.vouching.format(paths)}"
        )
    assumptions = dict(_ROW_BY_ROW) if any(step.on_fold for step in route.steps) else {}
    assumptions |= _DTYPES if inspection.selects_by_dtype else {}
    return assumptions | {
        f"step {path}": f"Step {path!r} owes nothing to the certified rows, and transforms every "
        "row by itself. The user vouched for that."
        for path in vouched
    }


def step_names(assume_fixed: Any) -> list[str]:
    is_many = isinstance(assume_fixed, Iterable) and not isinstance(assume_fixed, str)
    names = list(assume_fixed) if is_many else [assume_fixed]
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"assume_fixed must hold the names of steps; got {assume_fixed!r}.")
    return names


def resolve_step(name: str, paths: list[str]) -> str:
    matches = [name] if name in paths else [path for path in paths if path.endswith(f"__{name}")]
    if len(matches) != 1:
        raise ValueError(
            f"assume_fixed names {name!r}, which matches {len(matches)} of the model's steps. "
            f"Name one of {sorted(paths)}."
        )
    return matches[0]
