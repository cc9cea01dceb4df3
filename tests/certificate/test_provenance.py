"""The parameters, the seed, the data's fingerprint and the note that a certificate holds."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import Normalizer

from skpacbayes import (
    Certificate,
    PACBayesLinearRegressor,
    certify,
    holdout_certificate,
    make_certified_pipeline,
)
from skpacbayes._certificate.description import plain_parameters

X = np.random.RandomState(0).uniform(-1, 1, (200, 2))
SCORE = X @ [1.0, -0.5]


class Remote(RegressorMixin, BaseEstimator):
    def __init__(self, key="hidden", depth=3, headers=("hidden",)):
        self.key, self.depth, self.headers = key, depth, headers

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, 0]


@pytest.fixture
def model():
    return PACBayesLinearRegressor(target_range=(-2, 2), random_state=7).fit(X, SCORE)


def stored(certificate):
    return json.loads(certificate.to_json())


def test_the_parameters_and_the_seed_are_those_of_the_fit(model):
    expected = {**model.get_params(), "target_range": "(-2, 2)"}
    del expected["verbose"]
    document = stored(certify(model.set_params(random_state=8, tol=1.0)))
    assert (document["parameters"], document["seed"]) == (expected, 7)
    assert "(-2, 2)" in model.certificate_.summary()


def test_equal_fits_have_equal_certificates(model):
    same = {"target_range": np.array([-2.0, 2.0]), "random_state": np.int64(7), "verbose": 1}
    assert PACBayesLinearRegressor(**same).fit(X, SCORE).certificate_ == model.certificate_


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        (np.random.RandomState(0), "<RandomState>"),
        (lambda distances: distances, "<function>"),
        ({"b": np.float32(2), np.str_("a"): [1, None]}, "{'a': (1, None), 'b': 2}"),
        ([[[1]]], "((<list>))"),
        (np.zeros(1000), "<ndarray>"),
        ("x" * 1000, "x" * 197 + "..."),
        (np.inf, "inf"),
        (np.True_, True),
        pytest.param(10**5000, "a very large integer", id="large"),
    ],
)
def test_any_value_is_short_and_plain(value, plain):
    found = dict(plain_parameters(KNeighborsRegressor(weights=value)))["weights"]
    assert (type(found), found) == (type(plain), plain)


def test_another_librarys_text_is_left_out():
    certificate = holdout_certificate(Remote(), X, SCORE)
    assert stored(certificate)["parameters"] == {"depth": 3}
    assert "hidden" not in certificate.to_json()


def test_the_data_fingerprint_is_that_of_the_rows_as_given(model):
    def of(certificate):
        return json.loads(certificate.to_json())["data_fingerprint"]

    other = PACBayesLinearRegressor(target_range=(-2, 2), random_state=7).fit(X[::-1], SCORE[::-1])
    assert of(model.certificate_) != of(other.certificate_)
    pipeline = make_certified_pipeline(Normalizer(), PACBayesLinearRegressor()).fit(X, SCORE)
    assert of(pipeline.certificate_) == of(model.certificate_)
    assert of(holdout_certificate(pipeline, -X, -SCORE)) != of(model.certificate_)


def test_a_note_is_sealed_replaced_and_removed(model):
    certificate = model.certificate_
    noted = certificate.with_note("First.").with_note("Second.\nZoë")
    loaded = Certificate.from_json(noted.with_delta(0.01).to_json())
    assert loaded.verify(model)
    assert "Note\n  Second.\n  Zoë\n" in loaded.summary()
    assert noted.with_note("") == certificate
    assert not Certificate.from_json(noted.to_json().replace("Second", "Third")).verify()
    assert not replace(certificate, bound=0.001).with_note("Mended?").verify()


def test_a_note_must_be_text_of_a_sensible_length(model):
    with pytest.raises(TypeError, match="must be a str; got NoneType"):
        model.certificate_.with_note(None)
    with pytest.raises(ValueError, match="Cut it to 100,000"):
        model.certificate_.with_note("x" * 100_001)
