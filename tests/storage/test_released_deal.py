"""A model that an earlier release fitted on Dask holds its deal, and no mask."""

import pickle
from pathlib import Path

import dask.array as da
import numpy as np
import pytest

from skpacbayes import certify_metrics

STORED = Path(__file__).with_name("released") / "dask_models.pickle"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["classifier", "small fold", "regressor"])
def test_it_keeps_its_certified_rows_and_its_metrics(name):
    model, X, y, rows, metric, bound = pickle.loads(STORED.read_bytes())[name]
    for each in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(each.certified_rows_, rows)
    for table in (X, da.from_array(X, chunks=(250, 2))):
        assert certify_metrics(model, table, y, [metric]).bound(metric) == pytest.approx(bound)
