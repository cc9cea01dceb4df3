"""Any classifier, with a certified error rate."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from .._certificate.certificate import Certificate, risk_certificate
from .._core.assumptions import Assumptions
from .._core.cells import count_scores, place_knots
from .._core.fixed_model import FitRecord, FixedModel
from .._core.responses import Responses
from .._core.sides import Side
from .._metrics.classification import Classification
from .._nesting.layers import innermost
from .._rows.containers import own_rows
from .._rows.dataset import Dataset, table_of
from .._rows.labels import label_positions, plain_labels
from .._rows.reading.target import check_several_classes
from .._typing import Array
from .._warnings import anything_may_fail
from .base import ON_THE_FOLD, AnyModel, inner_has

_KNOT_ROWS = 2000  # of the fold: several for each knot
_SURE = 30.0  # log-odds, beyond which a probability is 0 or 1 for every purpose


class CertifiedClassifier(ClassifierMixin, AnyModel):
    """Any classifier, pipeline or search, with a certified error rate.

    The rows are dealt into sides. On each side, ``estimator`` is fitted on the fold and certified
    on the other rows, and the fit with the smallest bound ships. If the rows are i.i.d., then with
    probability at least 1 − ``delta``, the error rate of ``predict`` on new rows is at most
    ``generalisation_bound_``.

    Parameters
    ----------
    estimator : classifier
        Unfitted, and compatible with scikit-learn. Whatever it does in ``fit`` costs nothing:
        preprocessing, resampling, a search, early stopping, calibration or stacking.
    prior_fraction : float, default=2/3
        The share of the rows that each fit sees. There are about 1 / (1 − ``prior_fraction``)
        fits, at most five, and one if it certifies 100,000 rows. A larger share gives a better
        model, and leaves fewer rows to certify it.
    delta : float, default=0.05
        The probability that the certificate is false.
    random_state : int, RandomState, Generator or None, default=0
        Deals the rows into sides, and nothing else: the estimator keeps its own seed. Trying
        several and keeping the best bound is a search, which `certify` must charge for.
    assume_fixed : iterable of str, default=()
        The frozen or prefit parts that you vouch for: their fit owes nothing to these rows. A part
        is named as in ``set_params``, or by the end of that name.
    n_jobs : int or None, default=None
        The number of sides that joblib fits at once. It changes no result.
    verbose : int, default=0
        Whether to print progress.

    Attributes
    ----------
    estimator_ : estimator
        The fit that ships. It has seen its side's fold, and no other row.
    generalisation_bound_ : float
        The certified risk. ``generalization_bound_`` is the same.
    certificate_ : Certificate
        The bound with its terms, its assumptions and the cross-validated estimate.
    certified_rows_ : ndarray of bool of shape (n_samples,)
        Which rows of X are behind the bound. ``estimator_`` was fitted on the others.
    classes_ : ndarray of shape (n_classes,)
        The labels in y. One that the fold lacks is never predicted, and has probability 0.

    See Also
    --------
    CertifiedRegressor : The same for a regressor.
    holdout_certificate : For a model that is fitted already, on rows that it never saw.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skpacbayes import CertifiedClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> CertifiedClassifier(GaussianNB()).fit(X, y).generalisation_bound_ < 0.15
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        prior_fraction: float = 2 / 3,
        delta: float = 0.05,
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
        assume_fixed: Iterable[str] = (),
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.prior_fraction = prior_fraction
        self.delta = delta
        self.random_state = random_state
        self.assume_fixed = assume_fixed
        self.n_jobs = n_jobs
        self.verbose = verbose

    def predict(self, X: Any) -> Any:
        """Return ``estimator_.predict(X)``. This is the classifier that is certified."""
        return self._call("predict", X)

    @available_if(inner_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """Return each row's probability of each of ``classes_``."""
        return self._for_every_class(self._call("predict_proba", X), 0.0)

    @available_if(inner_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithm of `predict_proba`."""
        return self._for_every_class(self._call("predict_log_proba", X), -np.inf)

    @available_if(inner_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        """Return each row's score for each of ``classes_``, or for the second of two."""
        scores = self._call("decision_function", X)
        if np.ndim(scores) == 2 or self._positions() is None:
            shape = getattr(innermost(self.estimator_), "decision_function_shape", None)
            return self._for_every_class(scores, -np.inf, are_pairs=shape == "ovo")
        scores = self._for_every_class(np.column_stack([-scores, scores]), -np.inf)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def _positions(self) -> Array | None:
        """Return where the estimator's classes stand in ours, or None if they are the same."""
        labels = plain_labels(self.classes_)
        known = np.asarray(getattr(self.estimator_, "classes_", self.classes_))
        return None if plain_labels(known) == labels else label_positions(known, labels, -1)

    def _for_every_class(self, values: Any, absent: float, *, are_pairs: bool = False) -> Any:
        positions = self._positions()
        if positions is None:
            return values
        if are_pairs or np.shape(values)[1] != len(positions) or (positions < 0).any():
            raise ValueError(
                f"The estimator's columns are for the classes {self.estimator_.classes_}, or for "
                f"pairs of them, while y held {self.classes_}. Ask estimator_ itself."
            )
        every = np.full((len(values), len(self.classes_)), absent, dtype=np.asarray(values).dtype)
        every[:, positions] = values
        return every

    def _begin(self, data: Dataset) -> FitRecord:
        self.classes_ = check_several_classes(data.classes)
        return FitRecord(assumptions={})

    def _certify(self, fixed: FixedModel, fold_targets: Array) -> tuple[Certificate, Assumptions]:
        return risk_certificate(Classification(fixed), ON_THE_FOLD), {}

    def _counts(self, data: Dataset, side: Side) -> dict[str, Any]:
        """Count the certified rows between knots, on the response that a threshold reads first.

        The error rate needs no response, so one that fails leaves only a threshold without counts.
        """
        methods = [name for name in ("predict_proba", "decision_function") if hasattr(self, name)]
        if len(self.classes_) != 2 or not methods:
            return {}

        def limits(rows: Array, on_probability: bool) -> Array:
            responses = Responses(self, own_rows(data.X, rows), data.y[rows], may_overwrite=False)
            return responses.score_limits(on_probability=on_probability)

        certified = np.flatnonzero(side.mask)
        # Evenly from each class, so that a rare one places its knots too.
        members = (np.flatnonzero(~side.mask & (data.target == label)) for label in (0, 1))
        fold = np.concatenate([each[:: 1 + 2 * len(each) // _KNOT_ROWS] for each in members])
        scores = np.zeros((len(fold), 2))
        for on_probability in (name == "predict_proba" for name in methods):
            with anything_may_fail():
                scores = limits(fold, on_probability)
                break
        scores = np.clip(scores, -_SURE, _SURE) if on_probability else scores
        scores = np.nan_to_num(scores, posinf=_SURE, neginf=-_SURE).mean(axis=1)
        # A model that memorises its fold gives it scores unlike those of any new row.
        knots = place_knots(scores, data.target[fold], side.certified.n_units, also_fixed=True)
        found = None
        if data.groups is None:  # a group's loss does not follow from counts of rows
            with anything_may_fail():
                found = limits(certified, on_probability)
        if found is None:
            return {"knots": knots}
        copies = side.copies and side.copies.among(side.mask)
        scored = Side(table_of(found, data.target[certified]), side.mask[certified], copies=copies)
        return count_scores(scored, lambda rows: rows.X, knots) | {"on_probability": on_probability}
