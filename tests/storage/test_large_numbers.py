"""A file survives the tools that hold every number as a float, such as jq and JavaScript."""

import json
import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor

from skpacbayes import RiskMonitor, certify_metrics, holdout_certificate, read_certificate
from skpacbayes._certificate.body import amended

X = np.arange(200)[:, None]
LABELS = np.where(X[:, 0] % 5, 2**62 + 1, -(2**53) - 1)
CLASSIFIER = DummyClassifier().fit(X, LABELS)


def resaved(text):
    """Write each number as JavaScript does: a float's shortest digits, in full below 1e21."""

    def spelt(token):
        number = float(token)
        is_in_full = number.is_integer() and abs(number) < 1e21
        return int(Decimal(repr(number))) if is_in_full else number

    return json.dumps(json.loads(text, parse_int=spelt, parse_float=spelt))


@pytest.mark.parametrize("scale", [1e16, 3e17, 4e19, 1e23])
def test_a_large_bound_verifies(scale):
    y = np.random.default_rng(0).uniform(0, scale, 200)
    certificate = holdout_certificate(DummyRegressor().fit(X, y), X, y, loss_cap=scale / 1.1)
    again = read_certificate(resaved(certificate.to_json()))
    assert again.verify() and again == certificate
    monitor = RiskMonitor(certificate).update(y, y[::-1])
    assert RiskMonitor.from_json(resaved(monitor.to_json())).summary() == monitor.summary()
    edited = json.loads(certificate.to_json()) | {"bound": int(certificate.bound * (1 - 1e-12))}
    assert not read_certificate(json.dumps(edited)).verify()


def test_a_large_label_keeps_every_digit():
    for certificate in (
        holdout_certificate(CLASSIFIER, X, LABELS),
        certify_metrics(CLASSIFIER, X, LABELS, "accuracy", by=LABELS[::-1], held_out=True),
    ):
        again = read_certificate(resaved(certificate.to_json()))
        assert again.verify() and again == certificate
        monitor = RiskMonitor(certificate)
        assert RiskMonitor.from_json(resaved(monitor.to_json())).certificate == certificate
        assert not read_certificate(certificate.to_json().replace("905", "904")).verify()


def test_an_earlier_format_keeps_its_large_labels_as_numbers():
    old = amended(holdout_certificate(CLASSIFIER, X, LABELS), _format_version=3)
    assert re.search(rf'"label": {2**62 + 1},', old.to_json())
    again = read_certificate(old.to_json())
    assert again.verify() and set(again.class_bounds) == set(LABELS.tolist())


def test_counts_that_are_written_with_a_point_verify():
    paths = sorted(Path(__file__).parents[1].glob("fixtures/0.3.0/*.json"))
    texts = [text for path in paths if '"digest"' in (text := path.read_text())]
    assert len(texts) > 10
    for text in texts:
        assert read_certificate(json.dumps(json.loads(text, parse_int=float))).verify()
