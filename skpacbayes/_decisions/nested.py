"""Intervals, sets and abstention: a nested family of decisions beside an unchanged prediction."""

import copy
import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from .._certificate.metrics import MetricsCertificate
from .._core.fixed_model import FixedModel
from .._core.responses import Decision
from .._gate.calls import like_its_fit
from .._gate.seen_rows import are_choosing_rows, chosen_on, with_choice_assumed
from .._metrics.classification import Classification
from .._metrics.decisions import DECISIONS, MAKERS
from .._metrics.metric import Means, Metric
from .._metrics.regression import Regression
from .._nesting.layers import layers
from .._printing import exact, label_text
from .._rows.columns import evaluated_now, rowwise
from .._rows.containers import own_copy
from .._storage.step_state import is_ours, state_digest
from .._typing import Array, Column
from ..exceptions import UncertifiableError
from .base import OnScores, TestedSetting
from .search import Requirement, Search, Tested, for_tests

# Logarithms of a width, or log-odds, that owe nothing to any row. Neighbours differ by 1.6%.
STEPS = 64
SCALE = np.arange(-300 * STEPS, 300 * STEPS + 1) / STEPS
# Relative: a row is let in by the setting that it needs, and still is in another batch of float32.
_ROUNDING, _MARGIN = 1e-9, 1e-4
_FEWEST_TIED = 5  # rows with the last score that is let in, from which on ties are kept clear of


class NestedDecision(TestedSetting):
    """Its setting lets more in as it rises, or as it falls if that is a threshold."""

    _KIND: ClassVar[str]
    _ATTRIBUTE: ClassVar[str]  # that holds the setting: one number, or one for each class
    _PRICE: ClassVar[Metric]  # what is bounded beside the requirement
    _GRID: ClassVar[Array]  # the settings at SCALE, between the two extreme ones
    _LOOSENS: ClassVar[int]  # 1 if a higher setting lets more in, or else −1

    def predict(self, X: Any) -> Any:
        """Return the estimator's predictions, which the setting does not change."""
        X = like_its_fit(self, X)
        return self.estimator_.predict(X)

    @abstractmethod
    def _choose(self, means: Means, scores: Array, required: Requirement) -> list[str]:
        """Set the setting, by tests on these means. Return what the report is to say of it."""

    @abstractmethod
    def _scores(self, X: Any) -> Array:
        """Return all that a decision needs to know of each row."""

    @abstractmethod
    def _decide(self, setting: Any, scores: Array) -> Array:
        """Return each row's decision."""

    @abstractmethod
    def _largest(self, setting: Any) -> float:
        """Return a limit on the size of any row's decision."""

    def _settle(self, fixed: FixedModel, required: list[Requirement], _: Any) -> MetricsCertificate:
        scores = np.asarray(self._read(fixed))
        remarks = self._choose(_means(for_tests(fixed)), scores, *required)
        tested = Tested.of(fixed, required, self._SETTING)
        fixed = self._at(tested.leaving_room(fixed), scores, vars(self)[self._ATTRIBUTE], pays=True)
        return tested.certificate(_means(fixed), [required[0].metric, self._PRICE], *remarks)

    def _read(self, fixed: FixedModel) -> Column:
        return evaluated_now(rowwise(lambda X: self._scores(own_copy(X)), fixed.data.X))

    def _at(self, fixed: FixedModel, scores: Column, setting: Any, *, pays: bool) -> FixedModel:
        """Return the model with its decisions. If it ``pays``, these rows chose the setting."""
        ends, nats = _cell(self._GRID, setting) if pays else ((setting, setting), np.zeros(1))
        shown = rowwise(partial(self._decide, setting), scores)
        at_ends = [rowwise(partial(self._decide, end), scores) if pays else shown for end in ends]
        responses = copy.copy(fixed.responses)
        responses.decision = Decision(self._KIND, shown, at_ends, nats, self._largest(ends[1]))
        fixed = replace(fixed, responses=responses)
        return with_choice_assumed(fixed, self._SETTING) if pays else fixed

    def _means_at(self, means: Means, scores: Array, setting: float) -> Means:
        return means.about(self._at(means.fixed, scores, setting, pays=False))

    def _least_covering(
        self, means: Means, scores: Array, needs: Array, required: Requirement, place: int = 0
    ) -> float:
        """Return the tightest setting that passes, given the one that each certified row needs."""
        search, sign = Search(partial(self._means_at, means, scores), place=place), self._LOOSENS
        needs, counts = np.unique(sign * needs, return_counts=True)
        values = sign * (needs + _ROUNDING * np.abs(needs))[::-1]
        if not (passed := len(search.nested([required], values, means.fixed.delta))):
            (claim,) = search.terms(required.metric, values[0] if len(values) else 0.0)[1]
            size = sum(e.n_samples for e in (claim.parts if claim.clean is None else claim.clean))
            raise UncertifiableError(_too_few(means, size, required, place))
        # Letting more in is always safe, and at a point of the grid no later bound loses the ties.
        value = float(values[passed - 1] * (1 + sign * _MARGIN))
        looser = float(_cell(self._GRID, value)[0][sign > 0])
        is_alike = passed == 1 or sign * looser < needs[1 - passed]
        return looser if is_alike and counts[-passed] >= _FEWEST_TIED else value

    def _hashed_state(self) -> dict[str, Any]:
        own = [type(self).__name__, np.asarray(vars(self)[self._ATTRIBUTE], dtype=float)]
        return super()._hashed_state() | {"setting": state_digest(own)}


class OnProbabilities(OnScores, NestedDecision):
    _ATTRIBUTE, _LOOSENS = "threshold_", -1
    _GRID = np.concatenate([[0.0], expit(SCALE), [1.0]])
    threshold_: Any

    def _scores(self, X: Any) -> Array:
        # In float32 the threshold would be rounded, to one that was never tested. And one that
        # is moved towards 0 lets more in only if no probability was rounded below 0.
        return np.clip(np.asarray(self.predict_proba(X), dtype=float), 0, 1)

    def _largest(self, setting: Any) -> float:
        return float(len(self.classes_))

    def _check_estimator(self, model: Any) -> None:
        super()._check_estimator(model)
        if not hasattr(model, "predict_proba"):
            raise ValueError(
                f"A {type(self).__name__} needs an estimator with predict_proba. "
                "CalibratedClassifierCV gives one to any classifier."
            )

    def _settle(self, fixed: FixedModel, required: list[Requirement], _: Any) -> MetricsCertificate:
        self.classes_ = Classification(fixed).classes
        if fixed.scorer.probabilities.shape[1] != (size := len(self.classes_)):
            raise ValueError(f"predict_proba must give each row {size} probabilities.")
        return super()._settle(fixed, required, None)


def _means(fixed: FixedModel) -> Means:
    return Regression(fixed, capped=False) if fixed.data.classes is None else Classification(fixed)


def with_decisions(model: Any, fixed: FixedModel, metrics: Sequence[Metric]) -> FixedModel:
    """Add a model's decisions if any metric reads them, and pay if these rows chose its setting."""
    if not (asked := [each.name for each in metrics if each.reads == DECISIONS]):
        return fixed
    own = next(each.model for each in layers(model) if each.kind not in ("frozen", "search"))
    if not (isinstance(own, NestedDecision) and is_ours(own)):
        makers = " or a ".join(MAKERS.values())
        raise ValueError(f"{asked[0]} needs a {makers} as the model. Put any pipeline inside it.")
    pays = not fixed.is_held_out or chosen_on(own, fixed.data) is not None
    if pays and "certified" in (rows := own._held_out_rows_ or {}):
        if not are_choosing_rows(rows, fixed.data):
            raise UncertifiableError(
                "These rows are not held out: the intervals' spread was learnt from some of them. "
                "Pass other rows, or all those of the fit, in order and with the same groups."
            )
        fixed = replace(fixed, certified=rows["certified"], is_held_out=False)
    return own._at(fixed, own._read(fixed), vars(own)[own._ATTRIBUTE], pays=pays)


def _cell(grid: Array, setting: Any) -> tuple[tuple[Any, Any], Array]:
    """Return the points of a grid on either side of a setting, or at it, and the charge for them.

    The point at j steps from 0, and the gap above it, each weigh c / 4(|j| + c)(|j| + c + 1) for
    c = STEPS, with |j| taken as −1 − j below 0. That sums to less than 1.
    """
    below = np.clip(np.searchsorted(grid, setting, "right") - 1, 0, len(grid) - 2)
    steps = np.abs(below - len(grid) // 2 + 0.5) - 0.5 + STEPS
    ends = grid[below], grid[below + (grid[below] < setting)]
    return ends, np.log(np.ravel(4 * steps * (steps + 1) / STEPS))


def units_needed(fixed: FixedModel, level: float, share: float = 1.0) -> int:
    """Return the fewest units that certify a rate of successes, if not one of them fails."""
    nats = fixed.kl + sum(fixed.charges.values()) - math.log(share * fixed.delta)
    return math.ceil(nats / -math.log(level))


def _too_few(means: Means, size: int, required: Requirement, place: int) -> str:
    fixed, (metric, level) = means.fixed, required
    needed, units = units_needed(fixed, level), "rows" if fixed.data.groups is None else "groups"
    whose = f" of class {label_text(means.labels[place])}" if metric.of_one_class else ""
    text = f"A coverage of {exact(level)} takes at least {needed:,} certified {units}{whose}"
    if size >= needed:
        return f"{text}. Of these {size:,}, too many have a target that the model cannot predict."
    total = math.ceil(fixed.data.table.n_units * needed / max(size, 1))
    return f"{text}, and there are {size:,}. Pass about {total:,} {units} to fit, or ask for less."
