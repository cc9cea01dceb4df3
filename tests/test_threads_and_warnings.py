"""Use from threads leaves the process's warnings as they were."""

import re
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from synthetic import Classifier

import skpacbayes
from skpacbayes import CertifiedClassifier, VacuousBoundWarning, certify_metrics
from skpacbayes._warnings import anything_may_fail, muted, warn

X = np.random.default_rng(0).normal(size=(200, 3))
Y = (X[:, 0] > 0).astype(int)


class Sign(ClassifierMixin, BaseEstimator):
    """It calls none of scikit-learn's checks, which swap the filters themselves."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return (np.asarray(X)[:, 0] > 0).astype(int)


def test_no_source_file_swaps_the_filters():
    for path in Path(skpacbayes.__file__).parent.rglob("*.py"):
        assert not re.search(
            r"(catch_warnings|simplefilter|filterwarnings)\(", path.read_text("utf-8")
        )


@pytest.mark.parametrize("rows", [X, pd.DataFrame(X)], ids=["array", "frame"])
@pytest.mark.parametrize("make", [lambda: CertifiedClassifier(Sign()), Classifier])
def test_four_threads_leave_the_filters_as_they_were(make, rows):
    def work(_):
        model = make().fit(rows, Y)
        return certify_metrics(model, rows, Y, "accuracy").verify(model)

    work(0)  # an import may add a filter
    filters, before, interval = warnings.filters, list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(work, range(8)))
    finally:
        sys.setswitchinterval(interval)
    with warnings.catch_warnings(record=True) as seen:
        warnings.warn("still shown", stacklevel=1)
    assert len(seen) == 1
    # pandas swaps the filters itself whenever a frame is read, even by `np.asarray`.
    if not isinstance(rows, pd.DataFrame):
        assert warnings.filters is filters and filters == before


@pytest.mark.parametrize("quiet", [anything_may_fail, lambda: muted(VacuousBoundWarning)])
def test_silence_is_for_one_thread(quiet):
    with warnings.catch_warnings(record=True, action="always") as seen:
        with quiet(), ThreadPoolExecutor(1) as pool:
            warn("here", VacuousBoundWarning)
            pool.submit(warn, "there", VacuousBoundWarning).result()
        warn("after", VacuousBoundWarning)
    assert [str(each.message) for each in seen] == ["there", "after"]


def test_a_probe_goes_on_past_another_librarys_warning_whatever_the_filters():
    steps = []
    with warnings.catch_warnings(action="error"), anything_may_fail():
        warnings.warn("made-up rows", stacklevel=1)
        steps.append("went on")
    assert steps
