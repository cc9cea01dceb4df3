"""The mean loss of a draw from ``posterior_``, computed from public attributes alone."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtr
from sklearn.pipeline import Pipeline


def gibbs_losses(model: Any, X: Any, y: Any, cap: float | None = None) -> Any:
    """Return that mean for each row. The cap is by default that of the model's certificate."""
    if type(model) is Pipeline:
        model, X = model[-1], model[:-1].transform(X)
        X = X.toarray() if sparse.issparse(X) else X
    posterior = model.posterior_
    X = np.column_stack([X, np.ones(len(y))])[:, : posterior.mean.shape[-1]]
    mean = posterior.mean @ X.T
    std = np.sqrt(np.sum(X @ posterior.covariance() * X, axis=-1))
    if hasattr(model, "classes_"):
        return _error_rates(mean, std, y, model.classes_)
    cap = cap or model.certificate_.loss_cap
    if model.bound == "tight" and model.target_range:
        limits = model.target_range[0] - y, model.target_range[1] - y
    else:
        limits = (-cap, cap) if cap else None
    moment = _squared_errors if model.loss == "squared_error" else _absolute_errors
    return moment(mean - y, std, limits)


def _error_rates(mean: Any, std: Any, y: Any, classes: Any) -> Any:
    if mean.ndim == 1:
        first, second = (y == label for label in classes)
        return 1 - first * ndtr(-mean / std) - second * ndtr(mean / std)
    own = y, np.arange(len(y))
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    beaten = ndtr((mean[own] + std[own] * nodes[:, None, None] - mean) / std)
    beaten[:, *own] = 1
    return 1 - weights @ beaten.prod(axis=1) / weights.sum()


def _absolute_errors(mean: Any, std: Any, limits: tuple[Any, Any] | None) -> Any:
    """Return the mean size of a normal error that is clipped to limits on either side of 0."""

    def hinge(offset: Any) -> Any:
        return offset * ndtr(offset / std) + std * _density(offset / std)

    size = hinge(mean) + hinge(-mean)
    return size if limits is None else size - hinge(mean - limits[1]) - hinge(limits[0] - mean)


def _squared_errors(mean: Any, std: Any, limits: tuple[Any, Any]) -> Any:
    low, high = limits
    start, stop = (low - mean) / std, (high - mean) / std
    inside = (mean**2 + std**2) * (ndtr(stop) - ndtr(start))
    inside += std * ((mean + low) * _density(start) - (mean + high) * _density(stop))
    return low**2 * ndtr(start) + inside + high**2 * ndtr(-stop)


def _density(z: Any) -> Any:
    return np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
