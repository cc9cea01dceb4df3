"""What the estimators around a fit do to its certificate. Whatever is not listed is doubted."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from .._core.claims import choice_among
from .._core.fixed_model import SEARCH, FitRecord, record_of
from .._nesting.layers import (
    Layer,
    is_certified_pipeline,
    is_own_setting,
    is_pipeline,
    is_search,
    join,
    layers,
)
from .._storage.step_state import is_ours
from ..exceptions import UncertifiableError
from .searches import selection
from .splitters import splitter_doubt
from .stack import Caller, callers
from .steps import Inspection, Step, target_doubts
from .verdict import Doubt, Verdict

# scikit-learn's meta-estimators that hand every row on as it is, at most recoding the labels, and
# what must be true of each for that.
_PASS_ROWS_ON: dict[str, Callable[[Any, Any], bool]] = {
    **dict.fromkeys(
        (
            *("FeatureUnion", "FixedThresholdClassifier", "MultiOutputClassifier"),
            *("MultiOutputRegressor", "OneVsRestClassifier", "OutputCodeClassifier"),
            *("SelectFromModel", "VotingClassifier", "VotingRegressor"),
        ),
        lambda *_: True,
    ),
    **dict.fromkeys(
        ("StackingClassifier", "StackingRegressor"),
        lambda outer, inner: inner is not getattr(outer, "final_estimator_", None),
    ),
    "CalibratedClassifierCV": lambda outer, _: outer.ensemble is False,
    "TunedThresholdClassifierCV": lambda outer, _: bool(outer.refit),
}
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
    "reach it, so it counted every row as independent. Add the line "
    "sklearn.set_config(enable_metadata_routing=True), and fit again."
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
        around.inspection = Inspection.of(around.steps)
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
        outer, name = caller.estimator, type(caller.estimator).__name__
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
            self.steps += [Step(join(path, key), step) for key, step in outer.steps[:place]]
            self.is_fold_fit = was_fold_fit and inner is outer.steps[-1][1]
            return join(path, outer.steps[place][0])
        elif _is_trial(outer, inner):
            self.n_candidates, self.is_trial = 1, True  # no choice has been made with it yet
        elif is_search(outer) and caller.results is not None:
            self.is_fold_fit = was_fold_fit
            self._choose(Layer(outer, "search", path), caller.results)
        elif (layer := layers(outer, path, fitted=False)[0]).kind == "target" and layer.is_known:
            self.doubts += target_doubts(layer)
            return join(path, "regressor")
        elif not _passes_rows_on(outer, inner):
            self.doubts.append((name, _UNKNOWN))
        return path

    def _choose(self, search: Layer, results: Any) -> None:
        try:
            self.n_candidates *= selection(search.model, search.label, results=results).n_candidates
        except UncertifiableError as error:
            self.doubts.append(("", str(error)))


def _is_trial(outer: Any, inner: Any) -> bool:
    return is_search(outer) and vars(outer).get("best_estimator_") is not inner


def _answered_for(found: list[Caller], estimator: Any) -> list[Caller]:
    """Within one of our wrappers, a search may rank its candidates by any figure at all."""
    nest = [each for each in found if each.estimator is not None]
    for place, (outer, inner) in reversed(
        [*enumerate(pairwise([*(e.estimator for e in nest), estimator]))]
    ):
        if _is_trial(outer, inner) and any(record_of(each.estimator) for each in nest[:place]):
            return nest[place + 1 :]
    return found


def _passes_rows_on(outer: Any, inner: Any) -> bool:
    kind = type(outer)
    if is_own_setting(outer):
        return is_ours(outer)
    passes = _PASS_ROWS_ON.get(kind.__name__) if kind.__module__.startswith("sklearn.") else None
    return passes is not None and passes(outer, inner)


def _has_groups(caller: Caller) -> bool:
    params = caller.arguments.get("params")
    routed = params.get("groups") if isinstance(params, dict) else None
    return caller.module.startswith(_VALIDATION) and not (
        caller.arguments.get("groups") is None and routed is None
    )
