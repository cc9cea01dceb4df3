"""From a raw table of made-up support tickets, to a page for the reviewer and a monitor."""

from pathlib import Path

import pandas as pd
from sklearn import compose, ensemble, feature_extraction, pipeline, preprocessing, tree

import skpacbayes as spb

table = pd.read_csv(Path(__file__).with_name("tickets.csv"))
labels = table.pop("escalated")
X, y, X_later, y_later = table[:4500], labels[:4500], table[4500:], labels[4500:]
words = feature_extraction.text.CountVectorizer(max_features=30), "message"
kinds = preprocessing.OneHotEncoder(handle_unknown="ignore"), ["channel", "region"]
prepare = compose.make_column_transformer(words, kinds, remainder="passthrough", sparse_threshold=0)
boost = pipeline.make_pipeline(prepare, ensemble.HistGradientBoostingClassifier(max_iter=40))
champion = pipeline.make_pipeline(prepare, tree.DecisionTreeClassifier(max_depth=2))

model = spb.CertifiedThresholdClassifier(spb.CertifiedClassifier(boost), {"recall": 0.8}).fit(X, y)
metrics = ["recall", "precision", "roc_auc_gain", "recall_gap"]
certificate = spb.certify_metrics(model, X, y, metrics, against=champion, by=X["region"])
Path("tickets.html").write_text(certificate.to_page("Which tickets will be escalated?"))
print(certificate)

monitor = spb.RiskMonitor(model.certificate_)
monitor.update(y_later, model.predict(X_later))
print(monitor)
