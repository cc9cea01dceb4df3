"""Certificates of models whose features are their own responses, and batches for them."""

import numpy as np

from skpacbayes import certify_metrics, holdout_certificate

WORDS = np.array(["no", "yes"])


class Classifier:
    def __init__(self, classes=WORDS):
        self.classes_ = np.asarray(classes)

    def predict(self, X):
        return self.classes_[X.argmax(axis=1)]

    def predict_proba(self, X):
        return X


class Regressor:
    _estimator_type = "regressor"

    def predict(self, X):
        return X[:, 0]


def labelled(seed, n=200, error=0.1, classes=WORDS):
    """Return the arguments of `update`, with classes that are not equally common."""
    rng, size = np.random.default_rng(seed), len(classes)
    y = np.maximum(rng.integers(size, size=n), rng.integers(size, size=n))
    predicted = (y + (rng.random(n) < error) * rng.integers(1, size, size=n)) % size
    scores = 0.4 * rng.dirichlet(np.ones(size), n) + 0.6 * np.eye(size)[predicted]
    classes = np.asarray(classes)
    return {"y_true": classes[y], "y_pred": classes[predicted], "y_score": scores}


def numeric(seed, n=200, scale=1.0):
    rng = np.random.default_rng(seed)
    y = rng.uniform(-2, 2, n)
    return {"y_true": y, "y_pred": y + rng.normal(scale=scale, size=n)}


def of_classifier(metrics=None, classes=WORDS, n=1000, **options):
    rows = labelled(1000, n, classes=classes)
    given = Classifier(classes), rows["y_score"], rows["y_true"]
    if metrics is None:
        return holdout_certificate(*given, **options)
    return certify_metrics(*given, metrics, held_out=True, **options)


def of_regressor(metrics=None, **options):
    rows = numeric(1000, 1000)
    given = Regressor(), rows["y_pred"][:, None], rows["y_true"]
    if metrics is None:
        return holdout_certificate(*given, **options)
    return certify_metrics(*given, metrics, held_out=True, **options)


def figures(monitor):
    """Return each watched bound's figure over all the batches, as the summary prints it."""
    table = monitor.summary().split("\nWatched\n")[1].split("\n\n")[0].splitlines()[2:]
    rows = [[cell.strip() for cell in line.split("  ") if cell] for line in table]
    return {row[0]: None if row[3] == "none" else float(row[3]) for row in rows}
