"""A classifier that answers only where it is certified to be right often enough."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy.special import expit

from .._checks import check_number
from .._core.fixed_model import FixedModel
from .._core.sides import dealt_sides
from .._metrics.classification import Classification
from .._metrics.decisions import ANSWER_RATE
from .._metrics.metric import Means
from .._metrics.table import METRICS
from .._printing import rounded
from .._typing import Array
from ..exceptions import UncertifiableError
from .nested import SCALE, OnProbabilities, units_needed
from .search import Requirement, Search, walk_weights

_TESTED = SCALE[(SCALE >= -8) & (SCALE <= 24)][::4]  # log-odds, a sixteenth apart
# A pilot's quantiles say where walks start, however the model is calibrated. These start so many,
# with this much of the weight, from where so many times the fewest units that could pass are in.
_STARTS, _PILOTED, _FIRST, _FEWEST_PILOTED = 3, 0.95, 2, 200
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

    _KIND, _PRICE = "answered", ANSWER_RATE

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

    def _required(self) -> list[Requirement]:
        given = self.require if isinstance(self.require, Mapping) else {}
        if len(given) != 1 or not given.keys() <= _NAMES.keys():
            raise ValueError(
                'require must be one level for the answered rows, such as {"accuracy": 0.98} or '
                f'{{"error_rate": 0.02}}; got {self.require!r}.'
            )
        ((key, level),) = given.items()
        level = check_number(f"The required {key}", level, 0, 1)
        return [Requirement(METRICS[_NAMES[key]], level)]

    def _choose(self, means: Means, scores: Array, required: Requirement) -> list[str]:
        limit = required.level if required.metric.name == _ERROR else 1 - required.level
        confidences, values, delta = scores.max(axis=1), expit(_TESTED)[::-1], means.fixed.delta
        tested, weights = _planned(means.fixed, confidences, limit)
        means = means.about(tested)
        assert isinstance(means, Classification)
        _ = means.sure, means.predicted  # once, for all the tests
        n_unanswered = np.sort(confidences[tested.certified]).searchsorted
        search = Search(partial(self._means_at, means, scores), n_unanswered)
        if not len(passed := search.fallback([required], values, weights, delta)):
            tests = [(t, {required: delta * w}) for t, w in zip(values, weights, strict=True)]
            raise UncertifiableError(
                f"{search.miss(*max(tests, key=lambda test: search.nearness(*test)))}\nThat level "
                f"takes at least {units_needed(tested, 1 - limit, weights.max()):,} answered "
                f"{'rows' if tested.data.groups is None else 'groups'}, even if none is wrong."
            )
        self.threshold_ = float(passed[-1])
        return [f"A row is answered if its largest probability is at least {rounded(passed[-1])}."]


def _planned(fixed: FixedModel, confidences: Array, limit: float) -> tuple[FixedModel, Array]:
    """Return the model on the rows that the tests may use, and their weights, highest first."""
    weights, table = walk_weights(_TESTED, 1 - limit, -1), fixed.data.table
    size = table.where(fixed.certified).n_units
    n_left = int(table.n_units * (1 - size**-0.5)) or 1
    (side,) = dealt_sides(table, [n_left], fixed.dealer, "pilot")
    if size < _FEWEST_PILOTED or not (pilot := fixed.certified & ~side.mask).any():
        return fixed, weights[::-1]
    first = min(1.0, _FIRST * units_needed(fixed, 1 - limit) / size)
    starts = np.quantile(confidences[pilot], 1 - np.geomspace(first, 1, _STARTS + 1)[:-1])
    weights *= 1 - _PILOTED
    np.add.at(weights, np.searchsorted(expit(_TESTED[1:]), starts, "right"), _PILOTED / _STARTS)
    return replace(fixed, certified=fixed.certified & side.mask), weights[::-1]
