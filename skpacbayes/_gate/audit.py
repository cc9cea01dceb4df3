"""Checking a fitted model from end to end, and paying for each choice that was made on the way."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._certificate.access import with_origin
from .._certificate.body import charged, identified
from .._certificate.certificate import Certificate
from .._core.assumptions import GIVEN_FOLD, NO_LEAK, Assumptions, picked_by_hand, without
from .._core.claims import choice_among
from .._core.fixed_model import BY_HAND, SEARCH
from .._nesting.layers import is_certified_pipeline, join, shipped_by
from .._storage.released.pipelines import stored_sketches, stored_steps
from ..exceptions import UncertifiableError
from .estimator import verdict_of
from .route import Route, check_wrapper, follow, wrapped_certificate
from .searches import refuse_splitters, selection, was_grouped
from .steps import Inspection, brought_doubts, target_doubts
from .verdict import FOR_CERTIFY, Doubt, Remedies, Verdict, explained, vouch

_NOTHING_OUTSIDE = {
    "outside": "Nothing outside the model learnt from the certified rows: they were not "
    "transformed or filtered by their own statistics beforehand, no parameter or "
    "grid was derived from them, and the model has not been altered since its fit."
}
_DTYPES = {
    "types": "The columns' names and types, which make_column_selector reads, were known in "
    "advance."
}
_ROW_BY_ROW = {
    "row by row": "Each step that was fitted on the prior fold transforms every row by itself."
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
    verdict: Verdict  # of the estimator's fit

    def bounds(self) -> Certificate:
        """Return the figures for what the whole model predicts."""
        wrapper = self.route.wrapper
        return wrapped_certificate(self.own, wrapper, self.route.record) if wrapper else self.own

    def issue(self) -> Certificate:
        assumptions = tuple((self.assumptions | picked_by_hand(self.n_candidates)).values())
        model = shipped_by(self.route.layers[0].model)
        return identified(replace(self.bounds(), assumptions=assumptions), model)


def audit(
    fitted: Any,
    assume_fixed: Iterable[str] = (),
    n_candidates: int = 1,
    remedies: Remedies = FOR_CERTIFY,
    *,
    is_lenient: bool = False,
) -> Audit:
    """Check a model from end to end, and pay for every choice that was made on the way.

    If it ``is_lenient``, the caller answers for the doubts that only the estimator's fit could see.
    """
    route = follow(fitted, remedies)
    verdict, record = verdict_of(route.estimator), route.record
    searches = [layer for layer in route.layers if layer.kind == "search"]
    # A search's winner has parameters that the search's own estimator lacks.
    models = [fitted, *(search.model.best_estimator_ for search in searches)]
    refuse_splitters(models, has_groups=was_grouped(route.estimator))
    assumptions, n_searched = without(record.assumptions, *NO_LEAK), 1
    if wrapper := route.wrapper:
        # No bound in the user's units rests on the range of a transformed target.
        assumptions = without(assumptions, "range") | check_wrapper(route, wrapper)
    # A frozen model's own fit did not see what was around a setting's fit on the same rows.
    is_frozen = any(layer.kind == "frozen" for layer in route.layers)
    is_own_fit = not vars(fitted).get("_held_out_rows_")
    around = verdict_of(fitted) if is_frozen and is_own_fit else Verdict()
    known = () if is_lenient else around.doubts or verdict.doubts
    assumptions |= _check_steps(route, known, assume_fixed, remedies)
    for search in searches:
        choice = selection(search.model, search.label)
        # An inner search divides its outer candidate's share of δ, so the charges add up.
        n_searched *= choice.n_candidates
        assumptions |= _AMONG_RISKS if choice.among_risks else {}
    # The fit has paid for each search that it saw around it.
    unpaid = math.log(n_searched) - verdict.charges.get(SEARCH, 0.0)
    charges = ({SEARCH: unpaid} if unpaid > 0 else {}) | choice_among(BY_HAND, n_candidates)
    certificate = charged(charged(route.certificate, charges), around.charges)
    for layer in reversed(route.stored_pipelines):
        drew_fold = stored_steps(layer.model)["drew_fold"]
        assumptions = without(assumptions, *(GIVEN_FOLD if drew_fold else ())) | _ROW_BY_ROW
        # The estimator saw transformed rows, so its digest of them gives way to its pipeline's.
        if sketches := stored_sketches(layer.model):
            certificate = with_origin(certificate, data_fingerprint=sketches["rows"]["digest"])
    return Audit(route, certificate, assumptions | _NOTHING_OUTSIDE, n_candidates, verdict)


def _check_steps(
    route: Route, known: Sequence[Doubt], assume_fixed: Any, remedies: Remedies
) -> Assumptions:
    """Refuse whatever is doubted and nobody vouches for. Return what remains assumed."""
    plain = (each for each in route.layers if not is_certified_pipeline(each.model))
    inspection = Inspection([step for layer in plain for step in layer.steps])
    doubts, paths = inspection.doubts_for(route.record), inspection.paths
    for layer in route.layers:
        doubts += target_doubts(layer) if layer.kind == "target" else []
        if is_certified_pipeline(layer.model):
            steps = {join(layer.path, key): each for key, each in layer.model.get_params().items()}
            paths += [path for path, step in steps.items() if hasattr(step, "fit")]
            doubts += brought_doubts(steps) if layer.kind == "pipeline" else []
    vouched, left = vouch(assume_fixed, doubts + _beyond(known, doubts), paths)
    if left:
        raise UncertifiableError(explained(left, remedies, vouched))
    return (_DTYPES if inspection.selects_by_dtype else {}) | {
        f"step {path}": f"Step {path!r} owes nothing to the certified rows, and transforms every "
        "row by itself. The user vouched for that."
        for path in vouched
    }


def _beyond(known: Sequence[Doubt], found: list[Doubt]) -> list[Doubt]:
    """Return the fit's own doubts but for those found again, whose paths may start elsewhere."""
    left = list(known)
    for path, text in found:
        last = path.rpartition("__")[2]
        same = [each for each in left if (each[0].rpartition("__")[2], each[1]) == (last, text)]
        if same:
            left.remove(same[-1])
    return left
