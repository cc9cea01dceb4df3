"""What the estimators around a fit do to its certificate. Whatever is not listed is doubted."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from .._core.claims import choice_among
from .._core.fixed_model import SEARCH, FitRecord, record_of
from .._nesting.layers import (
    Step,
    by_path,
    is_certified_pipeline,
    is_own_setting,
    is_pipeline,
    is_search,
    join,
    layers,
)
from .._storage.step_state import is_ours, is_sklearn
from ..exceptions import UncertifiableError
from .searches import ROUTING_LINE, selection, splitter_doubt
from .stack import Caller, callers
from .steps import Inspection, target_doubts
from .verdict import Doubt, Verdict

# scikit-learn's meta-estimators that always hand every row on as it is, at most recoding labels.
_PASS_ROWS_ON = (
    *("FeatureUnion", "FixedThresholdClassifier", "MultiOutputClassifier", "MultiOutputRegressor"),
    *("OneVsRestClassifier", "OutputCodeClassifier", "SelectFromModel"),
    *("VotingClassifier", "VotingRegressor"),
)
_VALIDATION = "sklearn.model_selection."
_INSIDE = "Put the whole model inside a CertifiedClassifier or a CertifiedRegressor"
_UNKNOWN = (
    "fitted this estimator, and may have picked, repeated or changed its rows, or chosen it among "
    f"others, with the help of the certified rows. {_INSIDE}."
)
_ELSEWHERE = (
    "fitted this estimator in another process or thread, from which nothing shows what was done to "
    f"its rows before. {_INSIDE}, or leave that meta-estimator's n_jobs unset."
)
_IN_WRAPPER = (
    "This estimator was fitted inside a CertifiedPipeline, CertifiedClassifier or "
    "CertifiedRegressor, on a fold that was chosen among several, and has no bound of its own. "
    "Read generalisation_bound_ or certificate_ of that whole model."
)
_LOST_GROUPS = (
    "groups= was given to the search or the cross-validation around this estimator, but did not "
    f"reach it, so it counted every row as independent. Add the line {ROUTING_LINE}, and fit again."
)


@dataclass
class Surroundings:
    """It refers to the user's own objects, so it lives no longer than the fit."""

    steps: list[Step] = field(default_factory=list)  # that the rows went through first
    doubts: list[Doubt] = field(default_factory=list)
    n_candidates: int = 1
    tables: list[Any] = field(default_factory=list)  # the rows, as each outer fit was given them
    # Whether it is the model that one of our wrappers ships, so that its rows are a fold already.
    is_fold_fit: bool = False
    is_trial: bool = False  # of a search, which scores it and throws it away
    inspection: Inspection = field(default_factory=Inspection)

    @classmethod
    def of(cls, estimator: Any, *, has_groups: bool) -> "Surroundings":
        """Look around a fit that is running."""
        around, found = cls(), _answered_for(callers(estimator), estimator)
        if not found:
            return around
        outermost = found[0]
        # A worker has none of its caller's frames. Cross-validation is the same there as anywhere.
        if outermost.estimator is None and not outermost.module.startswith(_VALIDATION):
            around.doubts.append((outermost.module, _ELSEWHERE))
        nest, path = [each for each in found if each.estimator is not None], ""
        for caller, inner in pairwise([*nest, Caller(estimator, "", {}, None)]):
            path = around._enter(caller, inner.estimator, path)
        around.inspection = Inspection(around.steps)
        around.tables = [each.arguments["X"] for each in found if "X" in each.arguments]
        splitters = [(each.estimator, each.arguments.get("cv")) for each in found]
        if doubt := splitter_doubt(splitters, has_groups=has_groups):
            around.doubts.append(("", doubt))
        elif not has_groups and any(map(_has_groups, found)):
            around.doubts.append(("", _LOST_GROUPS))
        return around

    def verdict(self, record: FitRecord | None) -> Verdict:
        """Judge the fit, given the record that says to which steps it is invariant."""
        doubts = (*self.doubts, *self.inspection.doubts_for(record))
        bits = self.inspection.n_dropped
        encoder = {"dropped categories": bits * math.log(2)} if bits else {}
        return Verdict(doubts, choice_among(SEARCH, self.n_candidates) | encoder)

    def _enter(self, caller: Caller, inner: Any, path: str) -> str:
        """Take in what one estimator does before it fits the next. Return the path of that one."""
        outer, layer = caller.estimator, layers(caller.estimator, path, fitted=False)[0]
        was_fold_fit, self.is_fold_fit = self.is_fold_fit, False
        if is_certified_pipeline(outer):
            return path  # what it fits is its wrapper
        if record_of(outer) is not None:
            self.is_fold_fit = True
            self.doubts.append(("", _IN_WRAPPER))
        elif is_pipeline(outer):
            places = [i for i, (_, step) in enumerate(outer.steps) if step is inner]
            # With memory, a step before the last is fitted as a clone.
            place = places[0] if places else len(outer.steps) - 1
            self.steps += by_path(path, outer.steps[:place])
            self.is_fold_fit = was_fold_fit and inner is outer.steps[-1][1]
            return join(path, outer.steps[place][0])
        elif _is_trial(outer, inner):
            self.n_candidates, self.is_trial = 1, True  # no choice has been made with it yet
        elif is_search(outer) and (results := caller.results) is not None:
            self.is_fold_fit = was_fold_fit
            try:
                self.n_candidates *= selection(outer, layer.label, results=results).n_candidates
            except UncertifiableError as error:
                self.doubts.append(("", str(error)))
        elif layer.kind == "target" and layer.is_known:
            self.doubts += target_doubts(layer)
            return join(path, "regressor")
        elif not _passes_rows_on(outer, inner):
            self.doubts.append((type(outer).__name__, _UNKNOWN))
        return path


def _is_trial(outer: Any, inner: Any) -> bool:
    return is_search(outer) and vars(outer).get("best_estimator_") is not inner


def _answered_for(found: list[Caller], estimator: Any) -> list[Caller]:
    """Within one of our wrappers, a search may rank its candidates by any figure at all."""
    nest = [each for each in found if each.estimator is not None]
    models = [*(each.estimator for each in nest), estimator]
    for place in reversed(range(len(nest))):
        if _is_trial(models[place], models[place + 1]) and any(map(record_of, models[:place])):
            return nest[place + 1 :]
    return found


def _passes_rows_on(outer: Any, inner: Any) -> bool:
    name = type(outer).__name__ if is_sklearn(outer) else None
    if name in ("StackingClassifier", "StackingRegressor"):
        return inner is not getattr(outer, "final_estimator_", None)
    if name == "CalibratedClassifierCV":
        return outer.ensemble is False
    if name == "TunedThresholdClassifierCV":
        return bool(outer.refit)
    return name in _PASS_ROWS_ON or (is_own_setting(outer) and is_ours(outer))


def _has_groups(caller: Caller) -> bool:
    params = caller.arguments.get("params")
    routed = params.get("groups") if isinstance(params, dict) else None
    is_given = caller.arguments.get("groups") is not None or routed is not None
    return is_given and caller.module.startswith(_VALIDATION)
