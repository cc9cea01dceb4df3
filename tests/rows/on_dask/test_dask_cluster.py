"""A cluster that loses a worker gives the fit that memory gives."""

import numpy as np
import pytest
from chunked import GROUPS, TARGETS, X, chunked
from distributed import Client
from synthetic import Classifier

from skpacbayes._rows.dask.column import DaskColumn


def test_a_lost_worker_changes_nothing(monkeypatch):
    y, reduce, passes = TARGETS["two"], DaskColumn.reduce, []
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    options["scheduler_kwargs"] = {"dashboard": False}
    with Client(processes=False, protocol="tcp", host="127.0.0.1", **options) as client:

        def losing(*arguments):
            passes.append(arguments)
            if len(passes) == 8:
                # It goes without handing over the targets and the masks that it holds.
                held = client.has_what()
                lost = max(held, key=lambda worker: len(held[worker]))
                assert held[lost]
                client.sync(client.cluster.scheduler.remove_worker, lost, stimulus_id="test")
            return reduce(*arguments)

        monkeypatch.setattr(DaskColumn, "reduce", losing)
        model = Classifier(split_prior=True).fit(chunked(X, 750).persist(), y, groups=GROUPS)
        assert len(client.nthreads()) == 1
    local = Classifier(split_prior=True).fit(X, y, groups=GROUPS)
    np.testing.assert_array_equal(model.certified_rows_, local.certified_rows_)
    assert model.generalisation_bound_ == pytest.approx(local.generalisation_bound_)
    assert model.predict(X) == pytest.approx(local.predict(X))
