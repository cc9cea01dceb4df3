"""Linear regression with a certified absolute or squared error."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._core.caps import POWERS
from .._rows.dask.input import is_dask
from .._rows.dask.output import r2
from .._rows.dataset import Dataset
from .._rows.reading.features import check_within_norm
from .._rows.reading.target import check_range
from .._rows.table import Table
from .._typing import Array, Matrix
from .base import LinearEstimator
from .settings import Settings, regressor_settings
from .tight_fit import TightFit
from .trusted.decision import linear_scores
from .trusted.losses import ErrorLoss
from .trusted.normal import clipped_mean


class PACBayesLinearRegressor(RegressorMixin, LinearEstimator):
    """Least absolute deviations, or ridge regression, with a certified error.

    If the rows are i.i.d., then with probability at least 1 − ``delta`` over the sample, the risk
    of ``predict`` on new rows is at most ``generalisation_bound_``, in the target's units. With a
    ``target_range`` the risk is the mean absolute error. Without, no finite bound on that exists,
    and the risk is the mean of min(absolute error, ``certificate_.loss_cap``). With
    ``loss="squared_error"``, each of those errors is squared, and so are the bound's units.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        The paper's exponent, in [0, 2]: the posterior weighs the mean training loss by m**alpha.
        A **larger** value trusts the data more, the opposite of scikit-learn's ``alpha``.
        The loss is measured in units of the target's scale. The paper's bounds use the
        target's own units, and allow [−2, 2].
    prior_variance : float or "auto", default="auto"
        The variance of the prior behind the posterior, in standardised units: a smaller value
        regularises more. With ``split_prior`` and ``objective="auto"``, this and ``alpha`` name
        one of the fold's fits, whose penalties are a factor 6 apart. Under ``bound="tight"``, a
        search over the two is free. The manual's page "Settings" has the details.
    delta : float, default=0.05
        The probability that the certificate is false.
    bound : {"tight", "sbc", "closed_form", "softened"}, default="tight"
        The last three are the paper's Theorems 3.3, 5.1 and 4.1. They need ``target_range`` and
        ``feature_norm_bound``, and certify the mean absolute error of the linear mean. They pay
        for each of ``alpha``, ``prior_variance`` and ``loss_cap`` that is "auto".
    objective : {"auto", "loss", "bound"}, default="auto"
        "loss" fits the model to all the rows for prediction, then certifies it. "bound" minimises
        the certificate itself, which may cost accuracy. "auto" is "loss" without ``split_prior``.
        With it, "auto" usually ships a fold's fit.
    split_prior : bool, default=False
        Whether to fit on a fold and certify on the rest, as in `PACBayesLogisticClassifier`. The
        bound is usually much smaller, and the model a little less accurate.
    prior_fraction : float, default=0.5
        The share of the rows in that fold, or in a `CertifiedPipeline`'s, as in the classifier.
    standardize : bool or "auto", default="auto"
        Whether the prior takes scales from a fold of the rows. "auto" is so for ``bound="tight"``.
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    covariance : {"auto", "full", "diag"}, default="auto"
        The posterior's covariance. "auto" is "full" up to 500 weights.
    target_range : (float, float) or None, default=None
        Limits that every possible target lies within, known in advance and not read off the data.
        Under ``bound="tight"``, predictions stay within them.
    feature_norm_bound : float or None, default=None
        For the paper's bounds: a limit B on the Euclidean norm of every possible row, known
        in advance. It leaves out the intercept's column of ones.
    loss_cap : float or "auto", default="auto"
        The cap on each absolute error, when there is no ``target_range``. "auto" is at least the
        largest error seen. For ``bound="softened"`` it is the threshold s, and the certified
        error is not capped.
    softening : {"clip", "sqrt"}, default="clip"
        The softening function of ``bound="softened"``.
    max_iter : int, default=500
        The most iterations of each solver but a fold's. Stopping early leaves the bound valid.
    tol : float, default=1e-6
        The relative gain at which those solvers stop.
    random_state : int, RandomState, Generator or None, default=0
        Deals the rows into folds. An integer gives the same table the same deal. Keeping the best
        bound of several is a search, which `certify` must charge for.
    verbose : int, default=0
        Whether to print progress.
    loss : {"absolute_error", "squared_error"}, default="absolute_error"
        What is fitted and what is certified. "squared_error" is ridge regression with a certified
        mean squared error, and needs ``bound="tight"``. Errors are capped, and then squared.

    Attributes
    ----------
    generalisation_bound_ : float
        The certified risk. ``generalization_bound_`` is the same. Where an earlier step, a
        search or the rows themselves would make it false, reading it raises an error that says so.
    certificate_ : Certificate
        The bound with its terms, charges and assumptions.
    certified_rows_ : ndarray of bool of shape (n_samples,)
        Which rows of X are behind the bound. The others are the fold of the side that shipped.
    posterior_, prior_ : WeightDistribution
        Gaussians over the weights of the features as given, with the intercept last. ``prior_``
        is the one behind ``certificate_.gibbs_bound``, or a pair for the paper's split priors.
    alpha_, prior_variance_ : float
        The values that shaped the posterior.
    n_iter_ : int
        The iterations of the solver that placed the posterior mean.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of str
        The names of the features, if X had them.
    coef_ : ndarray of shape (n_features,)
        The model's weights: the posterior's mean, or a fold's fit.
    intercept_ : float
        Its intercept.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skpacbayes import PACBayesLinearRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> PACBayesLinearRegressor().fit(X, y).generalisation_bound_ < 70
    True
    """

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        prior_variance: float | str = "auto",
        delta: float = 0.05,
        bound: str = "tight",
        objective: str = "auto",
        split_prior: bool = False,
        prior_fraction: float = 0.5,
        standardize: bool | str = "auto",
        fit_intercept: bool = True,
        covariance: str = "auto",
        target_range: tuple[float, float] | None = None,
        feature_norm_bound: float | None = None,
        loss_cap: float | str = "auto",
        softening: str = "clip",
        max_iter: int = 500,
        tol: float = 1e-6,
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
        verbose: int = 0,
        loss: str = "absolute_error",
    ) -> None:
        self.alpha = alpha
        self.prior_variance = prior_variance
        self.delta = delta
        self.bound = bound
        self.objective = objective
        self.split_prior = split_prior
        self.prior_fraction = prior_fraction
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.covariance = covariance
        self.target_range = target_range
        self.feature_norm_bound = feature_norm_bound
        self.loss_cap = loss_cap
        self.softening = softening
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose
        self.loss = loss

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Predict the target. This is the predictor that is certified.

        With a ``target_range`` and ``bound="tight"`` it stays within the range: a fold's fit is
        clipped, and any other model gives the posterior mean of the clipped prediction. Both differ
        from ``X @ coef_ + intercept_`` near the ends of the range.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features. For Dask data, the results are lazy Dask arrays.
        return_std : bool, default=False
            Whether to return a pair: the predictions, and the linear prediction's standard
            deviation under the posterior, each of shape (n_samples,). That leaves out the target's
            noise, so it gives no prediction interval.
        """
        check_is_fitted(self)
        coef, intercept, posterior = self.coef_[None], np.array([self.intercept_]), self.posterior_
        limits = self._record_.clips_to
        averaged = limits is not None and not self._record_.is_point_mass

        def respond(X: Matrix, _: float) -> Array:
            prediction = linear_scores(X, coef, intercept)[0]
            if return_std or averaged:
                std = posterior._score_std(X)
            if limits is not None and averaged:
                prediction = clipped_mean(prediction, std, *limits)
            elif limits is not None:
                prediction = np.clip(prediction, *limits)
            return np.array([prediction, std]).T if return_std else prediction

        found = self._respond(X, respond)
        return (found[:, 0], found[:, 1]) if return_std else found

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of `predict` on these rows. On Dask, the workers add it up."""
        return r2(self, X, y, sample_weight) if is_dask(X) else super().score(X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn's accuracy check takes alpha for a penalty and sets it to 0.01, which here
        # means "all but ignore the data". The test suite has accuracy tests of its own.
        tags.regressor_tags.poor_score = True
        return tags

    def _settings(self) -> Settings:
        return regressor_settings(self._parameters(PACBayesLinearRegressor))

    def _check_data(self, data: Dataset, settings: Settings) -> None:
        check_range(data.y, settings.target_range)
        check_within_norm(data.X, settings.feature_norm_bound)

    def _tight_fit(self, table: Table, settings: Settings) -> TightFit:
        loss = ErrorLoss.declared(POWERS[settings.loss], settings.loss_cap, settings.target_range)
        return TightFit(settings, loss=loss)
