"""The page that a reviewer is handed, and the same bounds as a data frame."""

import json
import re
import xml.etree.ElementTree as ET
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    CertifiedThresholdClassifier,
    PACBayesLogisticClassifier,
    certify,
    certify_metrics,
    holdout_certificate,
    read_certificate,
)

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(1200, 3)), columns=["age", "dose", "weight"])
Y = np.where(X.age + 0.3 * RNG.normal(size=len(X)) > 0, "ill", "well")
BY = list(zip(np.where(X.dose > 0, "F", "M"), np.where(X.weight > 2.6, 1, 0), strict=True))
SCALE = make_column_transformer((StandardScaler(), ["age"]), remainder="passthrough")
INNER = Pipeline([("prepare", SCALE), ("logisticregression", LogisticRegression(C=3))])
MODEL = FixedThresholdClassifier(CertifiedClassifier(INNER), threshold=0.312345678, pos_label="ill")
MODEL.fit(X, Y)
FULL = certify_metrics(
    MODEL,
    X,
    Y,
    ["precision", "accuracy_gain", "recall_gap"],
    require={"recall": 0.5},
    by=BY,
    against=DecisionTreeClassifier(max_depth=1),
    pos_label="ill",
)


def tree(certificate, title=None):
    """Parse a page strictly, so that a stray or unclosed tag is an error."""
    page = certificate.to_page(title)
    assert page.isascii() and page.startswith("<!DOCTYPE html>")
    page = re.sub(r"<!DOCTYPE html>|<meta [^>]*>|&ensp;", "", page)
    return ET.fromstring(page)


def words(element):
    return " ".join(" ".join(element.itertext()).split())


def test_the_parts_come_in_the_reviewers_order():
    page = tree(FULL, "Triage model")
    assert page.find("head/title").text == page.find("body/h1").text == "Triage model"
    assert [each.text for each in page.iter("h2")] == [
        *("Requirements", "The model", "Bounds", "Gains over the rival"),
        *("Gaps between subgroups", "Bounds by subgroup", "Confusion counts", "How to read them"),
        "Assumptions",
        "For the auditor",
    ]
    written = date.fromisoformat(re.search(r"\d{4}-\d\d-\d\d", words(page.find("body/p"))).group())
    assert 0 <= (date.today() - written).days <= 1


def test_it_runs_and_fetches_nothing():
    page = FULL.to_page()
    assert not re.search(r"<script|<link|<img|src=|href=|url\(|@import|http(?!-equiv)", page)


@pytest.mark.parametrize(
    ("require", "verdict", "marks"),
    [
        (None, "Nothing was required, so there is no verdict.", ""),
        ({"accuracy": 0.6}, "Required, and met: accuracy at least 0.6.", "✓"),
        ({"accuracy": 0.99}, "Required, and shown to fail: accuracy at least 0.99.", "✗"),
        ({"accuracy": 0.89}, "Required, and not shown: accuracy at least 0.89.", "?"),
        (
            {"f1": 0.6, "accuracy": 0.99},
            "Required, and shown to fail: accuracy at least 0.99.",
            "✓✗",
        ),
    ],
)
def test_the_verdict_comes_first(require, verdict, marks):
    page = tree(certify_metrics(MODEL, X, Y, "accuracy", require=require))
    assert page.find("body/div/strong").text == verdict
    assert "".join(each.text for each in page.iterfind(".//li/span")) == marks


def test_an_altered_certificate_gets_no_verdict():
    met = certify_metrics(MODEL, X, Y, "accuracy", require={"accuracy": 0.6})
    altered = replace(met, delta=0.001)
    assert tree(altered).find("body/div/strong").text == "Altered certificate."
    assert "✓" not in words(tree(altered))
    with pytest.warns(UserWarning, match="fails verify"):
        altered.to_frame()


@pytest.mark.parametrize("certificate", [FULL, certify(MODEL)])
def test_the_model_is_in_the_users_words(certificate):
    text = words(tree(read_certificate(certificate.to_json())))
    assert (
        "3 features age, dose, weight step 1 prepare: ColumnTransformer(remainder=passthrough) of "
        "StandardScaler step 2 LogisticRegression(C=3) threshold 'ill' is predicted where its "
        "probability is at least 0.3123 (rounded)"
    ) in text
    reader, auditor = text.split("For the auditor")
    assert "0.312345678" in auditor and "0.312345678" not in reader
    assert json.loads(certificate.to_json())["threshold"]["at_least"] == 0.312345678


def test_a_threshold_near_one_is_not_shown_as_one():
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.9999712345)
    certificate = holdout_certificate(model.fit(X[:600], Y[:600]), X[600:], Y[600:])
    assert "at least 0.99997123 (rounded)" in certificate.summary()


def test_searches_and_target_transforms_are_named():
    search = GridSearchCV(Ridge(), {"alpha": [2.0]}, cv=2)
    inner = TransformedTargetRegressor(search, func=np.log, inverse_func=np.exp)
    summary = CertifiedRegressor(inner).fit(X.to_numpy(), np.exp(X.age)).certificate_.summary()
    assert re.search(
        r"3 features +with no names\n.*Ridge\(alpha=2.0\), tuned by GridSearchCV\n.*by log,",
        summary,
    )


def test_features_are_the_inputs_and_never_a_later_steps():
    texts, model = (
        ["a b", "c d"] * 50,
        make_pipeline(CountVectorizer(analyzer="char"), LogisticRegression()),
    )
    stored = json.loads(CertifiedClassifier(model).fit(texts, [0, 1] * 50).certificate_.to_json())
    assert (stored["features"], stored["n_features"]) == ([], None)


def test_a_wide_table_is_named_in_part():
    wide = pd.DataFrame(RNG.normal(size=(120, 1500))).add_prefix("gene ")
    model = LogisticRegression().fit(wide[:60], Y[:60])
    certificate = holdout_certificate(model, wide[60:], Y[60:120])
    assert "gene 49 and 1,450 more" in read_certificate(certificate.to_json()).summary()


def test_terms_of_art_are_explained_before_they_are_used():
    text = words(tree(PACBayesLogisticClassifier(split_prior=True).fit(X, Y).certificate_))
    for explanation, use in [
        ("A nat measures", "(nats)"),
        ("A side is", "side 0.6931"),
        ("The Gibbs risk is", "empirical Gibbs risk"),
    ]:
        assert text.index(explanation) < text.index(use)


def test_an_assumption_reads_as_one():
    items = {words(each) for each in tree(FULL).iter("li")}
    assert {f"Assumed: {text}" for text in FULL.assumptions} <= items


def test_bounds_that_say_nothing_are_greyed():
    rows = [row for row in tree(FULL).iter("tr") if row.find("td/svg") is not None]
    grey = [row.get("class") == "says-nothing" for row in rows]
    assert grey == ["(says nothing)" in words(row) for row in rows]
    assert 0 < sum(grey) == FULL.to_frame().says_nothing.sum() < len(rows) == len(FULL.to_frame())


def test_the_picture_puts_each_mark_at_its_value():
    certificate = certify_metrics(MODEL, X, Y, "accuracy", require={"accuracy": 0.6})
    drawn = {each.get("class"): each for each in tree(certificate).find(".//td/svg")}
    left, right = map(float, re.match(r"M(\d+) 10H(\d+)", drawn["track"].get("d")).groups())
    places = {
        certificate.bound("accuracy"): drawn["allowed"].get("x"),
        certificate.estimate("accuracy"): drawn["estimate"].get("cx"),
        0.6: drawn["required"].get("d")[1:].split()[0],
    }
    for value, place in places.items():
        assert (float(place) - left) / (right - left) == pytest.approx(value, abs=1e-3)


def test_crossed_subgroups_are_readable_and_keep_their_labels():
    stored = read_certificate(FULL.to_json())
    assert "F / 0" in words(tree(stored)) and "('F'" not in words(tree(stored))
    assert stored.bound("recall", ("F", 0)) == FULL.bound("recall", ("F", 0))


@pytest.mark.parametrize("text", ["<script>alert(1)</script>", "</title>&amp;", '"é {0} 患者'])
def test_users_text_stays_text(text):
    table, labels = X.rename(columns={"age": text}), np.where(Y == "ill", text, "!")
    model = CertifiedClassifier(
        Pipeline([(text, StandardScaler()), ("last", LogisticRegression())])
    )
    certificate = certify_metrics(model.fit(table, labels), table, labels, "recall", by=labels)
    page = tree(certificate.with_note(text), text)
    assert page.find("body/h1").text == text and page.find(".//script") is None
    for shown in (f"{text}, dose", f"{text}: StandardScaler", f"class {text}", f"Note {text}"):
        assert shown in words(page)


def test_the_title_must_be_text():
    with pytest.raises(TypeError, match="title must be a str"):
        FULL.to_page(Path("page.html"))


def test_the_frame_has_every_bound_in_full():
    frame = FULL.to_frame()
    for row in frame.itertuples():
        assert row.bound == FULL.bound(row.metric, row.subgroup)
        np.testing.assert_equal(row.estimate, FULL.estimate(row.metric, row.subgroup))
    assert set(frame.metric) == set(FULL.metrics)
    assert frame.met.dropna().all() == FULL.meets_requirements
    assert set(frame.metric[frame.required.notna()]) == {"recall"}


def test_a_certificates_frame_has_its_risk_and_its_classes():
    certificate = PACBayesLogisticClassifier().fit(X, (Y == "ill").astype(int)).certificate_
    frame = certificate.to_frame()
    assert [*map(repr, frame["class"])] == ["None", "0", "1"]
    assert list(frame.bound) == [certificate.bound, *certificate.class_bounds.values()]


def test_a_thresholds_own_requirement_gets_its_verdict_beside_subgroups():
    model = CertifiedThresholdClassifier(CertifiedClassifier(INNER), {"recall": 0.9}).fit(X, Y)
    certificate = certify_metrics(model, X, Y, ["recall", "recall_gap"], by=X.dose > 1)
    assert certificate.meets_requirements and certificate.bound("recall", True) < 0.9
    assert "required overall, and not of each subgroup" in words(tree(certificate))
    assert certificate.to_frame().met.count() == 1
    strict = certify_metrics(model, X, Y, require={"recall": 0.9}, by=X.dose > 1)
    assert strict.meets_requirements is False


def test_a_met_requirement_is_no_approval_of_the_rest():
    rival, wanted = LogisticRegression(), {"accuracy": 0.6}
    certificate = certify_metrics(MODEL, X, Y, "accuracy_gain", against=rival, require=wanted)
    top = words(tree(certificate)).split("The model was fitted")[0]
    assert "Nothing was required of the other figures" in top
    assert "do not show that the model is better than its rival: accuracy gain" in top
    assert "Each model uses its own threshold" in words(tree(certificate))


def test_a_declared_cap_cannot_meet_a_requirement_or_hide_errors_unannounced():
    y = X.age + RNG.normal(size=len(X))
    model = CertifiedRegressor(Ridge()).fit(X, y)
    for require in {"mae": 0.5}, {"mse": 0.3}:
        with pytest.raises(ValueError, match="any model has mean"):
            certify_metrics(model, X, y, require=require, loss_cap=0.5)
    for cap, is_exceeded in (1, True), (10, False), ("auto", False):
        summary = certify_metrics(model, X, y, require={"mae": 0.9}, loss_cap=cap).summary()
        assert ("Some errors exceed the cap" in summary) == is_exceeded


def test_a_threshold_has_its_certified_rows_and_no_bound_of_another_model():
    model = CertifiedThresholdClassifier(CertifiedClassifier(INNER), {"recall": 0.9}).fit(X, Y)
    assert model.certified_rows_.sum() == model.certificate_.n_samples
    with pytest.raises(AttributeError, match="bounds in certificate_"):
        _ = model.generalisation_bound_
