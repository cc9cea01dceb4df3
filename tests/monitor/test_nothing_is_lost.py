"""Every batch counts once, and a monitor that starts can always be saved."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from monitored import labelled, numeric, of_classifier, of_regressor

from skpacbayes import RiskMonitor, certify_predictions
from skpacbayes._monitor import document
from skpacbayes._monitor.state import fullest
from skpacbayes._storage import strict_json


def test_updates_from_four_threads_are_all_kept():
    monitor = RiskMonitor(of_regressor(loss_cap=5))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: monitor.update(**numeric(seed, 2000)), range(100)))
    assert "100 batches (200,000 rows)" in monitor.summary()


@pytest.mark.slow
def test_a_monitor_of_450_subgroups_saves_with_its_history_full():
    rows, by = numeric(0, 450 * 150), np.arange(450 * 150) % 450
    monitor = RiskMonitor(certify_predictions(*rows.values(), ["mae", "rmse"], by=by, loss_cap=4))
    for seed in range(1, 15):
        monitor.update(**numeric(seed, 900), by=by[:900])
    assert len(monitor._contents.state.ends) < monitor.n_batches
    text = monitor.to_json()
    assert "\n" not in text and document.read(text) == monitor._contents


def test_a_monitor_that_could_outgrow_its_file_is_refused_at_the_start(monkeypatch):
    certificate = of_classifier()
    contents = RiskMonitor(certificate)._contents
    assert len(document.write(contents)) < 20_000
    assert len(document.write(contents._replace(state=fullest(contents.state)))) > 20_000
    for module in document, strict_json:
        monkeypatch.setattr(module, "MAX_SIZE", 20_000)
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
