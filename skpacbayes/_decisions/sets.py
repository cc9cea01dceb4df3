"""Sets of classes that hold the true one for a certified share of new rows."""

from typing import Any

import numpy as np

from .._checks import check_flag, check_number
from .._core.claims import choice_among
from .._core.means import ALL_CLASSES
from .._metrics.decisions import CLASS_COVERAGE, COVERAGE, SET_SIZE
from .._metrics.metric import Means
from .._printing import rounded, share_text
from .._typing import Array
from .._warnings import warn
from ..exceptions import VacuousBoundWarning
from .nested import OnProbabilities
from .search import Requirement


class CertifiedSetClassifier(OnProbabilities):
    """A classifier with a set of classes for each row, which holds the true one often enough.

    With probability at least 1 − ``delta``, the sets cover at least ``coverage`` of new rows, and
    the certificate's other bounds hold. That is over all the rows, and not for each.

    Parameters
    ----------
    estimator : estimator
        A classifier with ``predict_proba``, in any form that `CertifiedThresholdClassifier` takes.
    coverage : float, default=0.9
        The share of new rows whose set must hold their class.
    per_class : bool, default=False
        Whether that is required of the rows of each class, which then has its own threshold.
    held_out : bool, default=False
        Whether the estimator is already fitted, and never saw the rows that ``fit`` is given.
    delta : float, default=0.05
        The probability of a false certificate.

    Attributes
    ----------
    threshold_ : float or ndarray of shape (n_classes,)
        A class is in a row's set if its probability is at least this.
    certificate_ : MetricsCertificate
        Bounds on "coverage", or on each "class_coverage", and on the mean "set_size".
    estimator_ : estimator
        The fitted estimator.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> from skpacbayes import CertifiedSetClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> CertifiedSetClassifier(MultinomialNB(), 0.95).fit(X, y).predict_set(X).shape
    (1797, 10)
    """

    _KIND, _PRICE = "sets", SET_SIZE

    def __init__(
        self,
        estimator: Any,
        coverage: float = 0.9,
        *,
        per_class: bool = False,
        held_out: bool = False,
        delta: float = 0.05,
    ) -> None:
        self.estimator = estimator
        self.coverage = coverage
        self.per_class = per_class
        self.held_out = held_out
        self.delta = delta

    def predict_set(self, X: Any) -> Array:
        """Return whether each row's set holds each of ``classes_``. A set may be empty."""
        scores = self._scores(X)
        return self._decide(self.threshold_, scores)

    def _decide(self, setting: Any, scores: Array) -> Array:
        return np.greater_equal(scores, setting)

    def _required(self) -> list[Requirement]:
        metric = CLASS_COVERAGE if check_flag("per_class", self.per_class) else COVERAGE
        return [Requirement(metric, check_number("coverage", self.coverage, 0, 1))]

    def _choose(self, means: Means, scores: Array, required: Requirement) -> list[str]:
        positions, y, found = means.positions(required.metric), np.asarray(means.target), []
        means = means.about(means.fixed.charged(choice_among(ALL_CLASSES, len(positions))))
        certified = means.fixed.certified
        for position in positions:
            rows = certified & (y < len(means.labels) if position is None else y == position)
            needs = scores[rows, y[rows]]
            found.append(self._least_covering(means, scores, needs, required, position or 0))
        self.threshold_ = np.array(found) if self.per_class else found[0]
        least = "its own threshold" if self.per_class else rounded(found[0])
        remarks = [f"A set holds each class whose probability is at least {least}."]
        sizes = self._decide(self.threshold_, scores[certified]).sum(axis=1)
        if n_empty := int(np.sum(sizes == 0)):
            remarks.append(
                f"{share_text(n_empty, len(sizes))} of the certified rows get an empty set, since "
                "the model is unsure of every class. A higher coverage leaves fewer."
            )
            warn(remarks[-1], UserWarning)
        if sizes.min() == len(means.labels):
            warn(
                "Every set holds every class. Smoother probabilities, more rows or a lower "
                "coverage may give useful ones.",
                VacuousBoundWarning,
            )
        return remarks
