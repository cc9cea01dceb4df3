"""A bound that holds on two readings of repeated rows, as a reader is shown it."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import beta
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier

from skpacbayes import CertifiedClassifier, certify_metrics, holdout_certificate, read_certificate
from skpacbayes._certificate.body import amended, charged, sealed
from skpacbayes._certificate.certificate import or_clean
from skpacbayes._printing import rounded_up
from skpacbayes.plot import BoundTermsDisplay

MODEL = DummyClassifier().fit([[0]] * 3, [0, 0, 1])


def rows(n_errors, size):
    return np.arange(size)[:, None], (np.arange(size) < n_errors).astype(int)


def tail(n_errors, size, delta=0.05):
    return beta.isf(delta, n_errors + 1, size - n_errors)


def both(n_clean_errors):
    """Return the certificate of 40 errors in 400 rows, of which 250 are clean."""
    each = (holdout_certificate(MODEL, *rows(*n)) for n in ((40, 400), (n_clean_errors, 250)))
    return read_certificate(sealed(or_clean(*each)).to_json())


@pytest.mark.parametrize("n_clean_errors", [10, 38])
def test_a_report_gives_both_bounds_and_the_terms_of_each(n_clean_errors):
    certificate, bounds = both(n_clean_errors), (tail(40, 400), tail(n_clean_errors, 250))
    assert certificate.verify() and certificate.bound == pytest.approx(max(bounds))
    for view in ("summary", "to_markdown", "to_html", "to_page"):
        top = getattr(certificate, view)().split("Class bounds")[0]
        assert "exact copies" in top and "the 250 clean ones" in top
    whole, clean = certificate.summary().split("Terms without copies")
    shown = re.findall(r"\n  (?:bound|on all the certified rows|on the clean rows) +(\S+)", whole)
    assert shown == [*map(rounded_up, (max(bounds), *bounds))]
    assert re.search(r"n_errors +40\n", whole) and re.search(
        rf"n_errors +{n_clean_errors}\n", clean
    )


def test_nothing_is_said_of_copies_where_there_are_none():
    for certify in (
        holdout_certificate,
        lambda *data: certify_metrics(*data, "accuracy", held_out=True),
    ):
        assert not re.search("copies|clean", certify(MODEL, *rows(40, 400)).summary())


@pytest.mark.parametrize("n_clean_errors", [10, 38])
def test_the_steps_add_up_to_the_worse_bound(n_clean_errors):
    pytest.importorskip("matplotlib").use("agg")
    certificate = charged(both(n_clean_errors), {"search": np.log(2)})
    display = BoundTermsDisplay(certificate).plot()
    pytest.importorskip("matplotlib.pyplot").close(display.figure_)
    names, values = zip(*display.steps_, strict=True)
    paid = tail(40, 400, 0.025)
    last = max(paid, tail(n_clean_errors, 250, 0.025))
    assert values == pytest.approx((0.1, tail(40, 400), paid, last))
    assert names[-1] == "copies: 250 clean rows" and values[-1] == certificate.bound


def test_metrics_list_the_inequalities_of_both_readings():
    whole, clean = (
        certify_metrics(MODEL, *rows(*n), "accuracy", held_out=True) for n in ((40, 400), (38, 250))
    )
    claims = (whole._claims[0].or_clean(clean._claims[0]),)
    found = amended(whole, _claims=claims, _n_clean_rows=250).with_delta(0.05)
    text = read_certificate(found.to_json()).summary()
    assert "the 250 clean ones" in text.split("\nBounds\n")[0]
    assert re.findall(r"(, without copies)? +binomial_tail +(\d+)", text) == [
        ("", "400"),
        (", without copies", "250"),
    ]


def test_the_clean_rows_of_a_fit_are_counted():
    distinct = np.random.default_rng(0).normal(size=(600, 3))
    source = np.r_[:600, :200]
    X, y = distinct[source], distinct[source, 0] > 0
    model = CertifiedClassifier(KNeighborsClassifier(1)).fit(X, y)
    clean = set(source[model.certified_rows_]) - set(source[~model.certified_rows_])
    for certificate in model.certificate_, certify_metrics(model, X, y, "recall"):
        assert f"the {len(clean)} clean ones" in read_certificate(certificate.to_json()).summary()


def test_a_damaged_reading_is_shown_under_a_warning():
    certificate = both(38)
    claim = certificate._claim.each_part(lambda part: replace(part, terms=()))
    assert "fails verify()" in replace(certificate, _claim=claim).summary()
