"""Draw the four pictures of skpacbayes.plot, and save them in the current directory."""

import matplotlib
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.model_selection import GridSearchCV

from skpacbayes import PACBayesLinearRegressor, PACBayesLogisticClassifier
from skpacbayes.plot import (
    BoundCurveDisplay,
    BoundGridDisplay,
    BoundTermsDisplay,
    CoefficientDisplay,
)


def main() -> None:
    matplotlib.use("agg")
    regressor = PACBayesLinearRegressor().fit(*load_diabetes(return_X_y=True))
    data = load_breast_cancer()
    X, y = data.data, data.target_names[data.target]
    classifier = PACBayesLogisticClassifier().fit(X, y)
    grid = {"alpha": [0.5, 0.75, 1.0], "prior_variance": [0.01, 0.1, 1.0]}
    search = GridSearchCV(classifier, grid, cv=2).fit(X, y)

    displays = {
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
