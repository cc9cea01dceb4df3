"""A new metric is one entry in the table, and nothing else."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import skpacbayes

ENTRY = '_rate("miss_rate", Rate("lost", failures=(FN,), successes=(TP,)), is_score=False),'
PROGRAM = """
import numpy as np
from sklearn.naive_bayes import GaussianNB
from skpacbayes import *

rng = np.random.default_rng(0)
X = rng.normal(size=(3000, 2))
y = 1 * (X[:, 0] + rng.normal(size=3000) > 0)
new, known = (
    CertifiedThresholdClassifier(CertifiedClassifier(GaussianNB()), require).fit(X, y)
    for require in ({"miss_rate": 0.125}, {"recall": 0.875})
)
assert new.threshold_ == known.threshold_ < 0.5
assert new.certificate_.metrics == ("miss_rate", "specificity")
assert "miss rate for class 1 at most 0.125" in new.certificate_.summary()
monitor = RiskMonitor(new.certificate_).update(y, new.predict(X - [0.5, 0]))
assert monitor.refuted == ("miss rate for class 1",)
mean = PACBayesLogisticClassifier(predictor="mean").fit(X, y)
found = certify_metrics(mean, X, y, ["miss_rate", "recall"])
assert found.bound("recall") == 1 - found.bound("miss_rate") > 0
"""


@pytest.mark.slow
def test_it_then_works_in_thresholds_reports_the_monitor_and_a_posteriors_mean(tmp_path):
    package = shutil.copytree(Path(skpacbayes.__file__).parent, tmp_path / "skpacbayes")
    table, start = package / "_metrics" / "table.py", "OF_CLASSIFIERS = (\n"
    table.write_text(table.read_text("utf-8").replace(start, start + ENTRY), "utf-8")
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stderr
