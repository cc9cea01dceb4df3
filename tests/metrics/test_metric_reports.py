"""A `MetricsCertificate` as text, JSON and a pickle."""

import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from metric_cases import COST, LABELS, OF_CLASSIFIERS, OF_REGRESSORS, SIDE, TARGET, X
from pickled import private_names

from skpacbayes import BoundedLoss, Certificate, MetricsCertificate, certify_metrics
from skpacbayes import PACBayesLinearRegressor as Regressor
from skpacbayes import PACBayesLogisticClassifier as Classifier

MODEL = Classifier(split_prior=True).fit(X, LABELS)
FOUND = certify_metrics(MODEL, X, LABELS, [*OF_CLASSIFIERS, COST], by=SIDE)
# The subgroup of one row has no variance, and so an R² of at least −∞.
REGRESSION = certify_metrics(
    Regressor(split_prior=True).fit(X, TARGET), X, TARGET, OF_REGRESSORS, by=np.arange(600) == 0
)


@pytest.mark.parametrize("found", [FOUND, REGRESSION.with_note("Checked on Friday")])
def test_it_is_stored_whole(found):
    stored = pickle.dumps(found)
    assert private_names(stored) == set()
    for again in pickle.loads(stored), MetricsCertificate.from_json(found.to_json()):
        assert again == found
        assert again.verify()
    with pytest.raises(ValueError, match="its format is"):
        Certificate.from_json(found.to_json())


def test_verify_knows_the_model_and_the_terms():
    assert FOUND.verify(MODEL)
    assert not FOUND.verify(Classifier().fit(X, LABELS))
    first, *rest = FOUND._each()
    raised = replace(FOUND, _figures=(tuple(first._replace(bound=first.bound + 1e-4)), *rest))
    assert FOUND._follows_from_terms()
    assert not raised._follows_from_terms()
    assert "fails verify()" in raised.summary()


@pytest.mark.parametrize(
    ("key", "value"), [("bound", 0.99), ("direction", "at most"), ("estimate", 1), ("claims", [1])]
)
def test_an_edited_file_fails(key, value):
    document = json.loads(FOUND.to_json())
    document["metrics"][0][key] = value
    assert not MetricsCertificate.from_json(json.dumps(document)).verify()


@pytest.mark.parametrize(
    ("key", "value"), [("claims", [999]), ("claims", []), ("formula", "r2"), ("formula", "new")]
)
def test_a_damaged_file_is_an_error(key, value):
    document = json.loads(FOUND.to_json())
    document["metrics"][0][key] = value
    with pytest.raises(ValueError, match="Cannot read"):
        MetricsCertificate.from_json(json.dumps(document))


@pytest.mark.parametrize("found", [FOUND, REGRESSION])
def test_printing_never_strengthens_a_claim(found):
    table = found.summary().split("\nBounds\n")[1].split("How to read")[0]
    printed = re.findall(r"at (least|most) (\S+)", table)
    for (side, text), figure in zip(printed, found._each(), strict=True):
        assert float(text) == pytest.approx(figure.bound, rel=1e-3)
        assert float(text) <= figure.bound if side == "least" else float(text) >= figure.bound


def test_the_summary_opens_in_plain_words():
    opening = certify_metrics(MODEL, X, LABELS, "accuracy").summary().split("Assumptions")[0]
    majority = 1 - LABELS[MODEL.certified_rows_].mean()
    for part in "has accuracy at least", "300 of the 600 rows (50%)", f"{majority:.4g}":
        assert part in opening
    assert "nats" not in opening


def test_users_text_stays_text():
    loss = BoundedLoss("<b>cost</b>|", COST.func, 5)
    found = certify_metrics(MODEL, X, LABELS, loss, by=np.where(X[:, 0] > 0, "<i>\n", "[a](b)"))
    for page in found.to_html(), found.to_markdown():
        assert "<b>" not in page
        assert "<i>" not in page
    assert "[a](b)" not in found.to_markdown()


def test_asking_for_what_was_not_certified():
    with pytest.raises(ValueError, match="'r2' was not certified"):
        FOUND.bound("r2")
    with pytest.raises(ValueError, match="no subgroup 'north'"):
        FOUND.estimate("f1", "north")
