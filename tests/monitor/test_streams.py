"""Quick runs of benchmarks/monitor.py."""

from functools import partial

import numpy as np
import pytest

from benchmarks import monitor as benchmark

pytestmark = pytest.mark.slow


def test_few_streams_at_the_bound_raise_an_alarm_but_fresh_tests_do():
    sizes = [50] * 10 + [500] * 10
    ours, afresh = np.array([benchmark.alarm_rates(w, sizes, 25) for w in benchmark.worlds()]).T
    assert ours.mean() <= benchmark.FALSE_ALARM
    assert ours.max() < 3 * benchmark.FALSE_ALARM < afresh.min()


@pytest.mark.parametrize(("n_quiet", "n_streams", "share"), [(0, 11, 0.8), (5000, 3, 0.4)])
def test_an_alarm_comes_sooner_than_that_of_mapie(n_quiet, n_streams, share):
    pytest.importorskip("mapie", "1.6")
    ours, theirs = (
        np.median(benchmark.rows_to_alarm(alarms, n_quiet, n_streams))
        for alarms in (
            partial(benchmark.our_alarms, benchmark.certificates()["one bound"]),
            partial(benchmark.mapie_alarms, benchmark.FALSE_ALARM, n_quiet),
        )
    )
    assert ours <= share * theirs < share * benchmark.HORIZON
