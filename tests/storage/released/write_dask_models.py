"""Write dask_models.pickle. Run it with the code of commit f442f45, and never again."""

import pickle
from pathlib import Path

import dask.array as da
import numpy as np

from skpacbayes import PACBayesLinearRegressor, PACBayesLogisticClassifier, certify_metrics

if __name__ == "__main__":
    rng = np.random.RandomState(0)
    X = rng.normal(size=(400, 2))
    target = X[:, 0] + rng.normal(size=400) / 2
    cases = {
        "classifier": (PACBayesLogisticClassifier(split_prior=True), target > 0, "recall"),
        "small fold": (PACBayesLogisticClassifier(random_state=5), target > 0, "recall"),
        "regressor": (PACBayesLinearRegressor(split_prior=True), target, "mean_absolute_error"),
    }
    stored = {}
    for name, (model, y, metric) in cases.items():
        model.fit(da.from_array(X, chunks=(150, 2)), y)
        bound = certify_metrics(model, X, y, [metric]).bound(metric)
        stored[name] = model, X, y, model.certified_rows_, metric, bound
    Path(__file__).with_name("dask_models.pickle").write_bytes(pickle.dumps(stored, protocol=4))
