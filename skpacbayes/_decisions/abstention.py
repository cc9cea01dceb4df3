"""A classifier that answers only where it is certified to be right often enough."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from scipy.special import expit

from .._certificate.metrics import MetricsCertificate
from .._checks import check_number
from .._core.claims import Claim
from .._core.fixed_model import FixedModel
from .._core.sides import dealt_sides
from .._metrics.decisions import ANSWER_RATE
from .._metrics.metric import Metric
from .._metrics.requirements import Requirements
from .._metrics.table import METRICS
from .._printing import rounded, rounded_up
from .._typing import Array
from ..exceptions import UncertifiableError
from .nested import SCALE, OnProbabilities, units_behind, units_needed
from .ordered_tests import fallback_tests, walk_weights

_TESTED = SCALE[(SCALE >= -8) & (SCALE <= 24)][::4]  # log-odds, a sixteenth apart
# A pilot's quantiles say where walks start, however the model is calibrated. These start so many,
# with this much of the weight, from where so many times the fewest units that could pass are in.
_STARTS, _PILOTED, _FIRST, _FEWEST_PILOTED = 5, 0.8, 1.5, 200
_ACCURACY, _ERROR = "answered_accuracy", "answered_error"
_NAMES = {"accuracy": _ACCURACY, "error_rate": _ERROR, _ACCURACY: _ACCURACY, _ERROR: _ERROR}


class CertifiedSelectiveClassifier(OnProbabilities):
    """A classifier that answers as many rows as it can, and passes the others on.

    With probability at least 1 − ``delta``, its answers meet the requirement on new rows, and it
    answers at least the share of them that its certificate states.

    Parameters
    ----------
    estimator : estimator
        A classifier with ``predict_proba``, in any form that `CertifiedThresholdClassifier` takes.
        It may have any number of classes.
    require : dict
        What the answered rows must meet: ``{"accuracy": 0.98}``, or ``{"error_rate": 0.02}``.
    held_out : bool, default=False
        Whether the estimator is already fitted, and never saw the rows that ``fit`` is given.
    delta : float, default=0.05
        The probability of a false certificate.

    Attributes
    ----------
    threshold_ : float
        A row is answered if its largest probability is at least this.
    certificate_ : MetricsCertificate
        Bounds on "answered_accuracy" or "answered_error", and on the "answer_rate".
    estimator_ : estimator
        The fitted estimator.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> from skpacbayes import CertifiedSelectiveClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = CertifiedSelectiveClassifier(MultinomialNB(), {"error_rate": 0.1}).fit(X, y)
    >>> model.certificate_.bound("answer_rate") > 0.7
    True
    """

    _KIND = "answered"

    def __init__(
        self,
        estimator: Any,
        require: Mapping[str, float],
        *,
        held_out: bool = False,
        delta: float = 0.05,
    ) -> None:
        self.estimator = estimator
        self.require = require
        self.held_out = held_out
        self.delta = delta

    def answers(self, X: Any) -> Array:
        """Return whether each row is answered. Only there is `predict` certified."""
        scores = self._scores(X)
        return self._decide(self.threshold_, scores)

    def _decide(self, setting: Any, scores: Array) -> Array:
        return reduce(np.maximum, scores.T) >= setting  # NumPy is slow along a short axis

    def _asked(self) -> tuple[list[Metric], Requirements]:
        given = self.require if isinstance(self.require, Mapping) else {}
        if len(given) != 1 or not given.keys() <= _NAMES.keys():
            raise ValueError(
                'require must be one level for the answered rows, such as {"accuracy": 0.98} or '
                f'{{"error_rate": 0.02}}; got {self.require!r}.'
            )
        ((key, level),) = given.items()
        level = check_number(f"The required {key}", level, 0, 1)
        return [METRICS[_NAMES[key]]], ((_NAMES[key], level),)

    def _settle(
        self, fixed: FixedModel, metrics: Sequence[Metric], required: Requirements, params: Any
    ) -> MetricsCertificate:
        (means, scores), ((name, level),) = self._begin(fixed), required
        limit, delta = level if name == _ERROR else 1 - level, means.fixed.delta
        confidences, values = scores.max(axis=1), expit(_TESTED)[::-1]
        tested, weights = _planned(means.fixed, confidences, limit)
        means = means.about(tested)
        # Thresholds that leave as many rows unanswered have the same bound.
        sizes = np.searchsorted(np.sort(confidences[tested.certified]), values)
        _ = means.sure, means.predicted  # once, for all the tests
        known: dict[int, Claim] = {}

        def bound(position: int, share: float) -> float:
            if (size := sizes[position]) not in known:
                known[size] = self._claim(means, scores, metrics[0], None, values[position])
            return known[size].evaluate(delta * share)

        if not (passed := fallback_tests(lambda *test: bound(*test) <= limit, weights)):
            least, best = min((bound(*test), test[0]) for test in enumerate(weights))
            units = "rows" if fixed.data.groups is None else "groups"
            raise UncertifiableError(
                f"No threshold certifies an error rate of {limit:.12g}. The best bound is "
                f"{rounded_up(least)}, on the {units_behind(known[sizes[best]]):,} certified "
                f"{units} that are answered from {rounded(values[best])} up. It takes at least "
                f"{units_needed(means.fixed, 1 - limit, weights.max()):,} answered {units} with no "
                "error, and more with some. Use more rows or a better model, or ask for less."
            )
        self.threshold_ = float(values[passed[-1]])
        remark = (
            f"A row is answered if its largest probability is at least {rounded(self.threshold_)}."
        )
        return self._certify(fixed, scores, [*metrics, ANSWER_RATE], required, remark)


def _planned(fixed: FixedModel, confidences: Array, limit: float) -> tuple[FixedModel, Array]:
    """Return the model on the rows that the tests may use, and their weights, highest first."""
    weights, table = walk_weights(_TESTED, 1 - limit, -1), fixed.data.table
    size = table.where(fixed.certified).n_units
    (side,) = dealt_sides(
        table, [int(table.n_units * (1 - size**-0.5)) or 1], fixed.dealer, "pilot"
    )
    if size < _FEWEST_PILOTED or not (pilot := fixed.certified & ~side.mask).any():
        return fixed, weights[::-1]
    first = min(1.0, _FIRST * units_needed(fixed, 1 - limit) / size)
    starts = np.quantile(confidences[pilot], 1 - np.geomspace(first, 1, _STARTS + 1)[:-1])
    weights *= 1 - _PILOTED
    np.add.at(weights, np.searchsorted(expit(_TESTED[1:]), starts, "right"), _PILOTED / _STARTS)
    return replace(fixed, certified=fixed.certified & side.mask), weights[::-1]
