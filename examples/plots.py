"""Draw the pictures of skpacbayes.plot, and save them in the current directory."""

import matplotlib
import numpy as np
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV

from skpacbayes import PACBayesLinearRegressor, PACBayesLogisticClassifier, certify_metrics
from skpacbayes.plot import (
    BoundCurveDisplay,
    BoundGridDisplay,
    BoundTermsDisplay,
    CoefficientDisplay,
    MetricsDisplay,
    ReliabilityDisplay,
    ThresholdDisplay,
)


def main() -> None:
    matplotlib.use("agg")
    regressor = PACBayesLinearRegressor().fit(*load_diabetes(return_X_y=True))
    data = load_breast_cancer()
    X, y = data.data, data.target_names[data.target]
    classifier = PACBayesLogisticClassifier().fit(X, y)
    grid = {"alpha": [0.5, 0.75, 1.0], "prior_variance": [0.1, 1.0, 10.0]}
    search = GridSearchCV(classifier, grid, cv=2).fit(X, y)

    model = PACBayesLogisticClassifier(split_prior=True).fit(X, y)
    metrics = ["accuracy", "precision", "recall", "log_loss"]
    found = certify_metrics(model, X, y, metrics, by=np.where(X[:, 1] > 19, "coarse", "fine"))
    curve = ThresholdDisplay.from_estimator(model, X, y)
    precise = curve.precision >= 0.8
    best = curve.thresholds[precise][curve.recall[precise].argmax()]
    moved = FixedThresholdClassifier(FrozenEstimator(model), threshold=best).fit(X, y)

    displays = {
        "metrics": MetricsDisplay.from_certificate(found),
        "reliability": ReliabilityDisplay.from_certificate(certify_metrics(model, X, y, "ece")),
        "thresholds": ThresholdDisplay.from_estimator(moved, X, y),
        "terms": BoundTermsDisplay.from_estimator(regressor),
        "curve": BoundCurveDisplay.from_estimator(classifier, X, y, n_repeats=2),
        "grid": BoundGridDisplay.from_search(search, X, y),
        "coefficients": CoefficientDisplay.from_estimator(
            classifier, feature_names=data.feature_names, max_features=10
        ),
    }
    for name, display in displays.items():
        display.figure_.savefig(f"plot_{name}.png", dpi=90)
        print(f"Saved plot_{name}.png")


if __name__ == "__main__":
    main()
