"""Logistic regression with a certified error rate."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .._checks import check_number
from .._core.guessing import label_totals
from .._rows.dask.input import is_dask
from .._rows.dask.output import accuracy
from .._rows.dataset import Dataset
from .._rows.labels import plain_labels
from .._rows.reading.target import check_several_classes
from .._rows.table import Table
from .._typing import Array
from .base import LinearEstimator
from .settings import Settings, classifier_settings
from .tight_fit import TightFit
from .trusted.decision import DecisionRule, class_scores

_MOST_NAMED = 10


class PACBayesLogisticClassifier(ClassifierMixin, LinearEstimator):
    """Logistic regression with a certified error rate.

    If the rows are i.i.d., then with probability at least 1 − ``delta`` over the sample, the
    error rate of ``predict`` on new rows is at most ``generalisation_bound_``.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        The paper's exponent, in [0, 2]: the posterior weighs the mean training loss by m**alpha.
        A **larger** value trusts the data more, the opposite of scikit-learn's ``alpha``.
        At 1 it is Bayesian logistic regression. ``bound="sbc"`` allows [−2, 2].
    prior_variance : float or "auto", default="auto"
        The variance of the prior behind the posterior, in standardised units: a smaller value
        regularises more. With ``split_prior`` and ``objective="auto"``, this and ``alpha`` name
        one of the fold's fits, whose penalties are a factor 6 apart. Under ``bound="tight"``, a
        search over the two is free. The manual's page "Settings" has the details.
    delta : float, default=0.05
        The probability that the certificate is false.
    bound : {"tight", "sbc"}, default="tight"
        "sbc" is the paper's Proposition A.1, or A.2 with ``split_prior``. It pays for ``alpha`` and
        ``prior_variance`` where they are "auto". Its figure is ``certificate_.gibbs_bound``.
    objective : {"auto", "loss", "bound"}, default="auto"
        "loss" fits the model to all the rows for prediction, then certifies it. "bound" minimises
        the certificate itself, which may cost accuracy. "auto" is "loss" without ``split_prior``.
        With it, "auto" usually ships a fold's fit, unless ``predictor`` is "mean" or
        ``class_weight`` is a dict.
    split_prior : bool, default=False
        Whether to fit on a fold of the rows, and certify on the rest. The bound is usually much
        smaller, and the model a little less accurate. Under the paper's bounds, each random half
        of the rows is certified against a fit to the other.
    prior_fraction : float, default=0.5
        The share of the rows in the fold, with ``split_prior`` or in a `CertifiedPipeline`. A
        larger share gives a better model, and leaves fewer rows to certify it. From 0.5 up, the
        best of up to five folds ships, and the bound pays for that choice.
    standardize : bool or "auto", default="auto"
        Whether the prior takes scales from a fold of the rows. "auto" is so for ``bound="tight"``.
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    covariance : {"auto", "full", "diag"}, default="auto"
        The posterior's covariance. "auto" is "full" up to 500 weights.
    predictor : {"auto", "rounded", "mean"}, default="auto"
        "rounded" ships the posterior mean rounded to the precision that the data supports, and
        certifies that very model. "mean" ships the mean, at twice the Gibbs bound. "auto" is
        "rounded" for ``bound="tight"``.
    class_weight : dict, "balanced" or None, default=None
        Weights of the classes in the fit, keyed by the labels as they are in y. A class that is
        left out has weight 1. The certified error rate stays unweighted.
    max_iter : int, default=500
        The most iterations of each solver but a fold's. Stopping early leaves the bound valid.
    tol : float, default=1e-6
        The relative gain at which those solvers stop.
    random_state : int, RandomState, Generator or None, default=0
        Deals the rows into folds. An integer gives the same table the same deal. Keeping the best
        bound of several is a search, which `certify` must charge for.
    verbose : int, default=0
        Whether to print progress.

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
    classes_ : ndarray of shape (n_classes,)
        The labels.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The weights of the model that ``predict`` uses.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        Its intercepts.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skpacbayes import PACBayesLogisticClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> PACBayesLogisticClassifier().fit(X, y).generalisation_bound_ < 0.2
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
        predictor: str = "auto",
        class_weight: Mapping[Any, float] | str | None = None,
        max_iter: int = 500,
        tol: float = 1e-6,
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
        verbose: int = 0,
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
        self.predictor = predictor
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    def predict(self, X: Any) -> Array:
        """Return the label of each row of X. This is the classifier that is certified.

        On Dask data, this and the other predictions are lazy Dask arrays.
        """
        check_is_fitted(self)
        classes = self.classes_
        return self._of_scores(X, lambda scores: classes[DecisionRule.labels(scores)])

    def decision_function(self, X: Any) -> Array:
        """Return each row's scores, or for two classes the log-odds of ``classes_[1]``."""
        return self._of_scores(X, lambda scores: scores[0] if len(scores) == 1 else scores.T)

    def predict_proba(self, X: Any) -> Array:
        """Return each row's probability of each class. `certify_metrics` can bound their loss."""
        return self._of_scores(X, lambda scores: softmax(class_scores(scores), axis=0).T)

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`, without its underflow."""
        return self._of_scores(X, lambda scores: log_softmax(class_scores(scores), axis=0).T)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict` on these rows. On Dask, the workers count it."""
        if is_dask(X):
            return accuracy(self, X, y, sample_weight)
        return super().score(X, y, sample_weight)

    def _of_scores(self, X: Any, function: Callable[[Array], Array]) -> Array:
        check_is_fitted(self)
        rule = DecisionRule(self.coef_, self.intercept_, self._record_.is_point_mass)
        return self._respond(X, lambda X, largest: function(rule.scores(X, largest)))

    def _settings(self) -> Settings:
        return classifier_settings(self._parameters(PACBayesLogisticClassifier))

    def _check_data(self, data: Dataset, settings: Settings) -> None:
        self.classes_ = check_several_classes(data.classes)

    def _tight_fit(self, table: Table, settings: Settings) -> TightFit:
        n_classes, given = len(self.classes_), getattr(self, "class_weight", None)
        weights = None if given is None else _class_weights(given, self.classes_, table)
        n_scores = n_classes if n_classes > 2 else 1
        return TightFit(settings, n_scores, class_weight=weights, balanced=isinstance(given, str))


def _class_weights(given: object, classes: Array, table: Table) -> Array:
    """Return each class's weight, which is 1 for a class that is not named.

    A key that is no label is allowed only if every class is named, since a fold of a
    cross-validation may lack a class. Otherwise it is most likely a slip.
    """
    if isinstance(given, str) and given == "balanced":
        return table.n_units / len(classes) / label_totals(table)
    if not isinstance(given, Mapping):
        raise ValueError(f'class_weight must be None, "balanced" or a dict; got {given!r}.')
    labels = plain_labels(classes)
    positions = {label: position for position, label in enumerate(labels)}
    weights, unknown = np.full(len(labels), np.nan), {}
    for key, weight in given.items():
        weight = check_number(f"class_weight[{key!r}]", weight, 0, closed="left")
        position = _time_position(key, classes) if classes.dtype.kind in "Mm" else None
        position = positions.get(key) if position is None else position
        if position is None:
            unknown[key] = weight
        else:
            weights[position] = weight
    # scikit-learn lets the key 1 stand for the label "1".
    for index in np.flatnonzero(np.isnan(weights)).tolist():
        with suppress(TypeError, ValueError):
            weights[index] = unknown.pop(int(labels[index]), np.nan)
    if unknown and np.isnan(weights).any():
        shown = ", ".join(map(repr, labels[:_MOST_NAMED]))
        shown += ", ..." if len(labels) > _MOST_NAMED else ""
        raise ValueError(
            f"class_weight has the key {next(iter(unknown))!r}, which is not a label in y. The "
            f"labels are {shown}. Key the weights by those, in the same type."
        )
    weights = np.nan_to_num(weights, nan=1.0)
    if not weights.any():
        raise ValueError("class_weight must give at least one class a positive weight.")
    return weights


def _time_position(key: Any, classes: Array) -> int | None:
    """Equal times hash differently from one type or unit to the next, so compare them."""
    with suppress(TypeError, ValueError):
        # NumPy would drop the nanoseconds of a pandas time.
        time = classes.dtype.type(key.to_numpy() if hasattr(key, "to_numpy") else key)
        return next(map(int, np.flatnonzero(classes == time)), None)
    return None
