"""A fit that gives a poor model or an empty bound says so, once, and a sound one is silent."""

import warnings
from itertools import product

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from synthetic import Classifier, Regressor, both, make

from skpacbayes import VacuousBoundWarning
from skpacbayes._certificate.body import amended

PAPER = {Classifier: {}, Regressor: {"target_range": (-20, 20), "feature_norm_bound": 8}}


def messages(model, X, y, category):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    ours = [each for each in caught if each.category is category]
    assert all(each.filename == __file__ for each in ours)
    return [str(each.message) for each in ours]


@both
@pytest.mark.parametrize(
    "params", [{}, {"split_prior": True}, {"objective": "bound"}, {"bound": "sbc"}], ids=str
)
def test_alpha_taken_for_a_penalty(kind, params):
    model = kind(alpha=0.01, **params, **(PAPER[kind] if "bound" in params else {}))
    (message,) = messages(model, *make(kind), UserWarning)
    assert all(part in message for part in ("alpha=0.01", "exponent", 'alpha="auto"'))


@both
@pytest.mark.parametrize(
    "params", [{"prior_variance": 1000}, {"split_prior": True, "objective": "loss"}], ids=str
)
def test_a_small_alpha_that_does_no_harm(kind, params):
    X, y = make(kind)
    model = kind(alpha=0.01, **params)
    assert not messages(model, X, y, UserWarning)
    assert model.score(X, y) > 0.85


@both
def test_alpha_too_large_for_the_papers_bound(kind):
    (message,) = messages(kind(alpha=1, bound="sbc", **PAPER[kind]), *make(kind), UserWarning)
    assert all(part in message for part in ("too large", "exponent", 'alpha="auto"'))


@both
@pytest.mark.parametrize("split_prior", [False, True])
def test_sound_fits_are_silent(kind, split_prior):
    X, y = make(kind)
    assert not messages(kind(split_prior=split_prior), X, y, VacuousBoundWarning)
    for alpha, variance in product((0.6, 0.8, 1), (0.1, 1, 10)):
        model = kind(alpha=alpha, prior_variance=variance, split_prior=split_prior)
        assert not messages(model, X, y, UserWarning)


@both
@pytest.mark.parametrize("split_prior", [False, True])
def test_a_bound_no_better_than_guessing(kind, split_prior):
    model = kind(split_prior=split_prior)
    X, y = make(kind, n=200, d=100, noise=100 if split_prior else 0.5)
    (message,) = messages(model, X, y, VacuousBoundWarning)
    assert not model.certificate_.is_vacuous
    assert "no better than guessing" in message
    assert ("split_prior=True" in message) != split_prior
    assert "class_bounds" not in message
    assert split_prior or "model is constant" not in message


def test_imbalanced_classes_are_pointed_to_other_metrics():
    X, score = make(Regressor, noise=2)
    (message,) = messages(Classifier(), X, score > 4.5, VacuousBoundWarning)
    assert "class_bounds" in message
    assert "certify_metrics" in message


def test_a_constant_model_says_so():
    X, y = make(Regressor, n=60, d=100, noise=3)
    model = Regressor(objective="bound")
    (message,) = messages(model, X, y, VacuousBoundWarning)
    assert model.predict(X).std() < 0.05 * y.std()
    assert "model is constant" in message
    assert 'objective="loss"' in message


def test_a_classifier_with_nothing_to_go_on_says_so_through_a_pipeline():
    model = make_pipeline(Classifier())
    (message,) = messages(model, np.ones((90, 2)), np.arange(90) % 3 == 0, VacuousBoundWarning)
    assert "model is constant" in message


def test_one_gross_target_does_not_make_a_model_look_constant():
    X, y = make(Regressor)
    y[::100] = 1e6
    (message,) = messages(Regressor(), X, y, VacuousBoundWarning)
    assert "model is constant" not in message


def test_a_bound_that_prints_as_its_ceiling_is_vacuous():
    X, y = make(Classifier, n=12, d=1, noise=0)
    model = Classifier(delta=1e-30, split_prior=True)
    (message,) = messages(model, X, y, VacuousBoundWarning)
    assert 0.9999 < model.generalisation_bound_ < 1
    assert model.certificate_.is_vacuous
    assert message.startswith("The bound, 1, is vacuous")
    assert not amended(model.certificate_, bound=0.9998).is_vacuous
