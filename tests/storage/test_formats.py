"""What format 2 adds to a certificate's JSON, and what format 1 keeps."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import beta

from skpacbayes import Certificate
from skpacbayes._certificate.body import amended, charged, sealed
from skpacbayes._certificate.certificate import issue
from skpacbayes._core.claims import Claim, Inequality
from skpacbayes._storage.strict_json import digest

OLD_TEXT = (Path(__file__).parents[1] / "fixtures/0.1.0/classifier.json").read_text()
LATER_FIELDS = {
    "estimated_risk": 0.25,
    "_n_rows": 400,
    "_n_fitted_rows": 200,
    "_n_certified_rows": 200,
    "_grouped": True,
    "_data_fingerprint": "abc",
    "_seed": 0,
    "_estimator": "Model",
    "_parameters": (("alpha", "auto"), ("delta", 0.05), ("limit", None), ("split", True)),
    "_note": "[\n  1,\n  2\n]",
}


@pytest.fixture
def old():
    return Certificate.from_json(OLD_TEXT)


@pytest.fixture
def histogram():
    """Return a certificate of 90 losses of 0 and 10 of 4."""
    terms = {"maximum": 4.0, "n_levels": np.int64(64), "levels": (0, 64), "counts": (90, 10)}
    claim = Claim((Inequality.of("dirichlet_tail", n_samples=100, kl=0, charges={}, **terms),), 4.0)
    risks = {"empirical_risk": 0.4, "empirical_gibbs_risk": 0.4, "constant_risk": 2.0}
    names = {"risk": "mean capped squared error", "loss_cap": 2.0, "method": "exact tail"}
    return sealed(issue(claim, claim, 0.05, **risks, **names, **LATER_FIELDS))


def resealed(document):
    del document["digest"]
    return json.dumps({**document, "digest": digest(document)})


def test_format_2_round_trip(histogram):
    text = histogram.to_json()
    assert '"levels": [0, 64],\n' in text
    assert '"counts": [90, 10]\n' in text
    for loaded in Certificate.from_json(text), pickle.loads(pickle.dumps(histogram)):
        assert (loaded, hash(loaded), loaded.to_json()) == (histogram, hash(histogram), text)
        assert loaded.verify()
        assert loaded.with_delta(0.01).bound == pytest.approx(4 * beta.isf(0.01, 11, 90), rel=1e-4)
    assert "a list of 2, in the JSON" in histogram.summary()


@pytest.mark.parametrize(
    ("term", "value", "message"),
    [
        ("levels", [0], "same length"),
        ("levels", [0] * 16386, "more than 16,385"),
        ("levels", 3, "must be a list"),
        ("counts", [90, 10.5], "must be an integer"),
        ("counts", [110, -10], "must be from 0"),
        ("n_levels", 16385, "from 1 to 16,384"),
        ("maximum", [4], "must be a number"),
    ],
)
def test_damaged_histograms(histogram, term, value, message):
    document = json.loads(histogram.to_json())
    document["claim"]["parts"][0]["terms"][term] = value
    with pytest.raises(ValueError, match=message):
        Certificate.from_json(resealed(document))


def test_histograms_that_would_make_verify_slow_are_refused(histogram):
    document = json.loads(histogram.to_json())
    entry = {"label": 0, "label_type": "int", "bound": 1, "claim": document["claim"]}
    with pytest.raises(ValueError, match="too many histograms"):
        Certificate.from_json(json.dumps({**document, "classes": [entry] * 2000}))


@pytest.mark.parametrize("term", ["maximum", "n_levels", "levels", "counts", "n_errors"])
def test_a_missing_term_is_a_clear_error(histogram, term):
    document = json.loads(OLD_TEXT if term == "n_errors" else histogram.to_json())
    del document["claim"]["parts"][0]["terms"][term]
    loaded = Certificate.from_json(resealed(document))
    assert not loaded.verify()
    with pytest.raises(ValueError, match=f"a term is missing.*{term}"):
        loaded.with_delta(0.01)


@pytest.mark.parametrize("name", LATER_FIELDS)
def test_the_digest_covers_each_later_field_in_both_formats(old, histogram, name):
    for altered in (
        replace(old, **{name: LATER_FIELDS[name]}),
        replace(histogram, **{name: getattr(old, name)}),
    ):
        assert not altered.verify()
        assert not Certificate.from_json(altered.to_json()).verify()


def test_format_1_stays_format_1_until_it_gets_a_note(old):
    assert old.estimated_risk is None
    assert old.with_delta(0.01).with_delta(0.05).to_json().count('"format_version": 1') == 1
    noted = Certificate.from_json(old.with_note("Checked.").to_json())
    assert noted.verify()
    assert (noted.bound, json.loads(noted.to_json())["format_version"]) == (old.bound, 4)


def test_format_1_keeps_its_own_rule_for_a_vacuous_bound(old):
    nearly = charged(old, {"search": 3200})
    assert 0.9999 < nearly.bound < 1
    document = json.loads(nearly.to_json())
    assert document["is_vacuous"] is False
    loaded = Certificate.from_json(resealed(document))
    assert loaded.verify()
    assert loaded.is_vacuous
    assert json.loads(amended(loaded, _format_version=2).to_json())["is_vacuous"] is True


def test_another_kind_of_certificate_is_named():
    with pytest.raises(ValueError, match="its format is 'skpacbayes other'"):
        Certificate.from_json(OLD_TEXT.replace("skpacbayes certificate", "skpacbayes other"))
