"""The tests that chose a setting, as one claim in every certificate of the same rows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from .._certificate.access import tests_of, with_tests
from .._certificate.metrics import MetricsCertificate, metrics_certificate
from .._core.claims import Charges, Claim, Inequality
from .._core.fixed_model import OTHER_BOUNDS, FixedModel
from .._gate.seen_thresholds import are_choosing_rows
from .._metrics.classification import Classification
from .._metrics.metric import Means, Metric, metric_assumptions
from .._metrics.requirements import REQUIRED_IN_ADVANCE, Requirements
from .._metrics.table import METRICS
from .._nesting.layers import is_own_setting, is_own_threshold, layers
from .._printing import confidence
from .search import Requirement

_TESTED_SHARE = 0.9  # of δ. The rest is for the other bounds in a report
_LOG_ERROR = 1e-9  # nats: far more than platforms differ by in a sum of logarithms


class Tested(NamedTuple):
    """That a setting misses none of some requirements, at a level δ or any higher one."""

    requirements: Requirements
    claim: Claim
    delta: float
    setting: str  # what was chosen, in words

    @classmethod
    def of(cls, fixed: FixedModel, required: Sequence[Requirement], setting: str) -> "Tested":
        paid = for_tests(fixed)
        part = Inequality.of(
            "ordered_tests",
            n_samples=fixed.data.table.where(fixed.certified).n_units,
            kl=fixed.kl,
            charges=paid.charges,
            nats=fixed.kl + math.fsum(paid.charges.values()) - math.log(paid.delta),
        )
        levels = tuple((metric.name, level) for metric, level in required)
        return cls(levels, Claim((part,), 1.0), fixed.delta, setting)

    def leaving_room(self, fixed: FixedModel) -> FixedModel:
        """Return the model, with the share of δ that the tests leave to its other bounds."""
        charges = {**fixed.charges, OTHER_BOUNDS: -math.log(1 - _TESTED_SHARE)}
        return replace(fixed, charges=charges, assumptions=fixed.assumptions | REQUIRED_IN_ADVANCE)

    def certificate(self, means: Means, metrics: list[Metric], *remarks: str) -> MetricsCertificate:
        assumptions = metric_assumptions(means.fixed, metrics, 1)
        found = metrics_certificate(means, metrics, assumptions, remarks, self.requirements)
        return self.joined(found)

    def joined(self, found: MetricsCertificate) -> MetricsCertificate:
        """Add the tests to a certificate whose bounds have left room for them."""
        remark = (
            f"The {self.setting} was chosen to meet its requirements with "
            f"{confidence(self.delta)} confidence, and the bounds allow for that choice."
        )
        return with_tests(found, self.requirements, self.claim, remark)


def for_tests(fixed: FixedModel) -> FixedModel:
    """Return the model, with the charges and the level at which its settings are tested."""
    return replace(fixed, charges=_test_charges(fixed), delta=fixed.delta * math.exp(-_LOG_ERROR))


def earlier_tests(
    model: Any, fixed: FixedModel, metrics: Sequence[Metric], pos_label: Any, delta: float | None
) -> Tested | None:
    """Return the tests that chose a model's setting, if they bear on a call about their rows."""
    chooser = next((each.model for each in layers(model) if is_own_setting(each.model)), None)
    decision = fixed.responses.decision
    is_paid = fixed.cell if is_own_threshold(chooser) else decision and decision.nats.any()
    if chooser is None or not is_paid or fixed.data.weights is not None:
        return None
    issued, data = chooser.certificate_, fixed.data
    if (tests := tests_of(issued)) is None or not issued.verify(chooser):
        return None
    # Another loss may go by the name of one that was tested.
    losses = None, *chooser._losses_
    asked = {each.name for each in metrics if not each.comparison and each.own_loss in losses}
    levels = tuple((name, level) for name, level in tests[0] if name in asked)
    rows = chooser._held_out_rows_
    are_same_rows = are_choosing_rows(rows, data) if rows else not fixed.is_held_out
    if is_own_threshold(chooser):
        (position,) = Classification(fixed, pos_label).positions(METRICS["recall"])
        levels = levels if position == chooser._threshold_rule().position else ()
    # A search around the model, or a comparison by hand, was not paid for by its tests.
    is_charged_alike = dict(tests[1].parts[0].charges) == _test_charges(fixed)
    if levels and are_same_rows and is_charged_alike and (delta or 1) >= issued.delta:
        return Tested(levels, tests[1], issued.delta, chooser._SETTING)
    return None


def _test_charges(fixed: FixedModel) -> Charges:
    return {**fixed.charges, **fixed.calibration, "requirements": -math.log(_TESTED_SHARE)}
