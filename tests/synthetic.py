"""Seeded data for the tests."""

import numpy as np
import pytest

from skpacbayes import PACBayesLinearRegressor, PACBayesLogisticClassifier

Regressor, Classifier = PACBayesLinearRegressor, PACBayesLogisticClassifier

both = pytest.mark.parametrize("kind", [Regressor, Classifier], ids=["regressor", "classifier"])
may_be_vacuous = pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")


def make(kind, n=300, d=5, *, seed=0, noise=0.5, n_classes=2):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, target(kind, X, rng, noise=noise, n_classes=n_classes)


def target(kind, X, rng, *, noise=0.5, n_classes=2):
    n_scores = n_classes if n_classes > 2 else 1
    weights = rng.normal(size=(X.shape[1], n_scores))
    scores = 2 * X @ weights / np.linalg.norm(weights, axis=0)
    scores += noise * rng.normal(size=scores.shape)
    if kind is Regressor:
        return scores[:, 0]
    return scores.argmax(axis=1) if n_classes > 2 else (scores[:, 0] > 0).astype(int)


def outputs(model, X):
    """Return the model's real-valued outputs."""
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


def assert_same_fit(first, X_first, second, X_second, tol=1e-5):
    np.testing.assert_allclose(outputs(first, X_first), outputs(second, X_second), atol=tol)
    for name in ("bound", "gibbs_bound"):
        expected = getattr(second.certificate_, name)
        assert getattr(first.certificate_, name) == pytest.approx(expected, rel=tol)
