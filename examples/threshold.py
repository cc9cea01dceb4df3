"""Ship the threshold with the best recall, of those whose precision is certified at 0.8."""

from sklearn.datasets import make_classification

from skpacbayes import CertifiedThresholdClassifier, PACBayesLogisticClassifier

X, y = make_classification(10_000, n_clusters_per_class=1, weights=[0.85], random_state=1)
inner = PACBayesLogisticClassifier(split_prior=True)
model = CertifiedThresholdClassifier(inner, require={"precision": 0.8}).fit(X, y)

print(f"Best threshold: {model.threshold_:.3f}")
print(model.certificate_.summary().split("\n\nHow to read")[0])
