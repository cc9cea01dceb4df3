"""Every batch counts once, and a monitor that starts can always be saved."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from monitored import labelled, numeric, of_classifier, of_regressor

from skpacbayes import RiskMonitor
from skpacbayes._monitor import state
from skpacbayes._monitor.state import fullest, write_contents
from skpacbayes._storage import strict_json


def test_updates_from_four_threads_are_all_kept():
    monitor = RiskMonitor(of_regressor(loss_cap=5))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: monitor.update(**numeric(seed, 2000)), range(100)))
    assert "100 batches (200,000 rows)" in monitor.summary()


def limit_files(monkeypatch, size):
    """A lower limit stands for the hundreds of subgroups that reach the true one."""
    for module in state, strict_json:
        monkeypatch.setattr(module, "MAX_SIZE", size)


@pytest.mark.slow
def test_a_monitor_that_outgrows_its_layout_still_saves(monkeypatch):
    by = np.arange(1000) % 3
    monitor = RiskMonitor(of_regressor(["mae", "rmse"], by=by, loss_cap=4))
    for seed in range(130):
        monitor.update(**numeric(seed, 30), by=by[:30])
    limit_files(monkeypatch, len(monitor.to_json()) - 1)
    text, contents = monitor.to_json(), monitor._contents
    assert RiskMonitor.from_json(text).summary() == monitor.summary()
    assert len(text) < len(write_contents(contents._replace(state=fullest(contents.state))))


def test_a_monitor_that_could_outgrow_its_file_is_refused_at_the_start(monkeypatch):
    certificate = of_classifier()
    limit_files(monkeypatch, 2 * len(RiskMonitor(certificate).to_json()))
    with pytest.raises(ValueError, match=r"too large.*fewer metrics or subgroups"):
        RiskMonitor(certificate)


def shuffled(batch):
    order = np.random.default_rng(0).permutation(len(batch["y_true"]))
    return {name: values[order] for name, values in batch.items()}


def test_a_batch_in_another_order_is_refused_if_chance_cannot_explain_it():
    classes = np.arange(8)
    batch = labelled(0, 1000, classes=classes)
    monitor = RiskMonitor(of_classifier(classes=classes)).update(**batch)
    with pytest.raises(ValueError, match="same as batch 1"):
        RiskMonitor.from_json(monitor.to_json()).update(**shuffled(batch))


def test_one_that_chance_could_explain_is_noted_and_raises_no_alarm():
    certificate, batch = of_classifier("accuracy"), labelled(3, 200, error=0.17)
    monitor = RiskMonitor(certificate).update(**batch)
    for _ in range(9):
        with pytest.warns(UserWarning, match="same as batch .* adds no evidence"):
            monitor.update(**(batch := shuffled(batch)))
    assert not monitor.alarm and "9 batches equalled the one before" in monitor.summary()
    assert (
        RiskMonitor(certificate)
        .update(*(np.tile(batch[k], 10) for k in ("y_true", "y_pred")))
        .alarm
    )
