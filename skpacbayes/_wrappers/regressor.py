"""Any regressor, with a certified mean error."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .._certificate.certificate import Certificate, risk_certificate
from .._checks import check_limits, check_option
from .._core.assumptions import Assumptions
from .._core.caps import POWERS, Cap, absolute_errors, caps_from_targets
from .._core.fixed_model import FitRecord, FixedModel
from .._metrics.regression import Regression
from .._rows.dataset import Dataset
from .._rows.reading.target import check_range
from .._typing import Array
from .base import ON_THE_FOLD, AnyModel


class CertifiedRegressor(RegressorMixin, AnyModel):
    """Any regressor, pipeline or search, with a certified mean absolute or squared error.

    It is fitted as `CertifiedClassifier` is. If the rows are i.i.d., then with probability at least
    1 − ``delta``, the mean error of ``predict`` on new rows is at most ``generalisation_bound_``.
    Without a ``target_range``, each error counts up to a cap.

    Parameters
    ----------
    estimator : regressor
        Unfitted, and compatible with scikit-learn. Whatever it does in ``fit`` costs nothing:
        preprocessing, a transformed target, a search, early stopping or stacking.
    loss : {"absolute_error", "squared_error"}, default="absolute_error"
        The error that is certified. The estimator keeps its own training loss.
    target_range : (float, float) or None, default=None
        Limits that every possible target lies within, known in advance. Predictions are clipped
        to them, and the plain mean error is certified.
    loss_cap : float or "auto", default="auto"
        With no range: the cap on each absolute error, in the target's units. "auto" is at least
        the largest error on the certified rows.
    prior_fraction : float, default=2/3
        The share of the rows that each fit sees, as for `CertifiedClassifier`.
    delta : float, default=0.05
        The probability that the certificate is false.
    random_state : int, RandomState, Generator or None, default=0
        Deals the rows into sides. Trying several and keeping the best bound is a search.
    assume_fixed : iterable of str, default=()
        The frozen or prefit parts whose fit owes nothing to these rows, named as in ``set_params``.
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

    See Also
    --------
    CertifiedClassifier : The same for a classifier.
    holdout_certificate : For a model that is fitted already, on rows that it never saw.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from skpacbayes import CertifiedRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> CertifiedRegressor(KNeighborsRegressor(15)).fit(X, y).generalisation_bound_ < 60
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        loss: str = "absolute_error",
        target_range: tuple[float, float] | None = None,
        loss_cap: float | str = "auto",
        prior_fraction: float = 2 / 3,
        delta: float = 0.05,
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
        assume_fixed: Iterable[str] = (),
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.loss = loss
        self.target_range = target_range
        self.loss_cap = loss_cap
        self.prior_fraction = prior_fraction
        self.delta = delta
        self.random_state = random_state
        self.assume_fixed = assume_fixed
        self.n_jobs = n_jobs
        self.verbose = verbose

    def predict(self, X: Any) -> Any:
        """Return ``estimator_.predict(X)``, clipped to any range. This is what is certified."""
        predictions, limits = self._call("predict", X), self._record_.clips_to
        # In float32 an end of the range may round to a value beyond it.
        return predictions if limits is None else np.clip(np.asarray(predictions, float), *limits)

    def _begin(self, data: Dataset) -> FitRecord:
        loss = check_option("loss", self.loss, tuple(POWERS))
        cap, limits = check_limits(self.loss_cap, self.target_range)
        check_range(data.y, limits)
        return FitRecord(assumptions={}, loss=loss, has_declared_cap=bool(cap), clips_to=limits)

    def _certify(self, fixed: FixedModel, fold_targets: Array) -> tuple[Certificate, Assumptions]:
        cap, limits = check_limits(self.loss_cap, self.target_range)
        caps: Iterable[Cap | None] = [limits and Cap(limits[1] - limits[0], target_range=limits)]
        if cap is None and limits is None:
            errors = absolute_errors(fixed.responses.predictions, fixed.data.y)
            caps = caps_from_targets(fold_targets, float(errors.max()))
        options = [Regression(replace(fixed, cap=each), cap, limits) for each in caps]
        found = [risk_certificate(means, ON_THE_FOLD, POWERS[self.loss]) for means in options]
        return min(found, key=lambda each: each.bound), options[0].assumptions
