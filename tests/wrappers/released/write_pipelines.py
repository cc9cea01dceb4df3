"""Write pipelines.pickle. Run it with the code of commit 3297f73, and never again."""

import pickle
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import Binarizer, SplineTransformer

from skpacbayes import CertifiedPipeline, PACBayesLogisticClassifier

if __name__ == "__main__":
    X = np.random.RandomState(0).normal(size=(200, 3))

    def fitted(step, rows=X):
        steps = [("step", step), ("model", PACBayesLogisticClassifier(split_prior=True))]
        return CertifiedPipeline(steps).fit(rows, X[:, 0] > 0)

    stored = {
        "plain": fitted(PCA(2)),
        "spline": fitted(SplineTransformer(3, 1)),
        "float32": fitted(PCA(2), (1e4 * X).astype(np.float32)),
    }
    with np.printoptions(legacy="1.13"):
        stored["printed as in 1.13"] = fitted(PCA(2))
    with np.printoptions(legacy="1.25"):
        stored["printed as in 1.25"] = fitted(PCA(2), (1e4 * X).astype(np.float32))
    withdrawn = {name: fitted(PCA(2)) for name in ("refitted", "replaced", "estimator refitted")}
    withdrawn["refitted"][0].fit(X)
    withdrawn["replaced"].set_params(step=Binarizer().fit(X))
    withdrawn["estimator refitted"][1].fit(X[:, :2], X[:, 0] > 0, prior_rows=np.arange(200) < 50)
    bounds = {name: pipeline[-1].generalisation_bound_ for name, pipeline in stored.items()}
    Path(__file__).with_name("pipelines.pickle").write_bytes(
        pickle.dumps((stored, bounds, withdrawn), protocol=4)
    )
