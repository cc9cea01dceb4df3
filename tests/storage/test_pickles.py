"""Pickles hold public names and plain data, and survive a class that gains parameters."""

import copy
import inspect
import pickle
import re
from importlib import import_module

import joblib
import numpy as np
import pytest
from pickled import private_names
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV

import skpacbayes
from skpacbayes import PACBayesLinearRegressor, PACBayesLogisticClassifier
from skpacbayes._storage import pickling as _pickling
from skpacbayes._storage.released.names import OLD_NAMES

X = np.random.RandomState(0).uniform(-1, 1, (200, 2))
SCORE = X @ [1.0, -0.5]
PUBLIC_MODULES = skpacbayes, skpacbayes.bounds, skpacbayes.plot


class Labelled(PACBayesLinearRegressor):
    def __init__(self, delta=0.05, label="none"):
        super().__init__(delta=delta)
        self.label = label


class WithOwnState(PACBayesLinearRegressor):
    def __getstate__(self):
        state = super().__getstate__()
        del state["connection"]
        return state


@pytest.fixture(scope="module")
def model():
    return PACBayesLinearRegressor(target_range=(-2, 2)).fit(X, SCORE)


def same(copied, model):
    return (
        vars(copied).keys() == vars(model).keys()
        and copied._settings_ == model._settings_
        and copied.certificate_ == model.certificate_
        and model.certificate_.verify(copied)
        and np.array_equal(copied.predict(X, return_std=True), model.predict(X, return_std=True))
        and np.array_equal(copied.prior_.covariance(), model.prior_.covariance())
    )


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_protocol(model, protocol):
    data = pickle.dumps(model, protocol)
    assert private_names(data) == set()
    assert same(pickle.loads(data), model)


@pytest.mark.parametrize("protocol", [2, 5])
def test_a_private_name_would_be_seen(model, protocol):
    assert private_names(pickle.dumps(model._settings_, protocol))


@pytest.mark.parametrize("parameters", [{}, {"split_prior": True}, {"bound": "sbc"}])
def test_a_classifier_names_nothing_private(parameters):
    model = PACBayesLogisticClassifier(**parameters).fit(X, SCORE > 0)
    assert private_names(pickle.dumps(model)) == set()


def test_a_searched_pipeline_names_nothing_private():
    pipeline = skpacbayes.make_certified_pipeline(PCA(), PACBayesLinearRegressor(split_prior=True))
    search = GridSearchCV(
        pipeline, {"pca__n_components": [2]}, scoring=skpacbayes.bound_scorer, cv=2
    )
    assert private_names(pickle.dumps(search.fit(X, SCORE))) == set()


def test_copies_and_memory_maps(model, tmp_path):
    joblib.dump(model, tmp_path / "model")
    for copied in copy.copy(model), copy.deepcopy(model), joblib.load(tmp_path / "model", "r"):
        assert same(copied, model)
    assert not np.shares_memory(
        copy.deepcopy(model).posterior_._gaussian.mean, model.posterior_._gaussian.mean
    )


def test_public_classes_and_functions_can_be_pickled_and_show_their_source():
    values = [getattr(module, name) for module in PUBLIC_MODULES for name in module.__all__]
    values = list(filter(callable, values))
    assert pickle.loads(pickle.dumps(values)) == values
    for value in values:
        assert re.search(rf"^(class|def) {value.__name__}\b", inspect.getsource(value), re.M)


def test_no_old_name_has_taken_another_meaning():
    for old, new, names in OLD_NAMES:
        for name in names.split():
            found = pickle.loads(f"cskpacbayes{old}\n{name}\n.".encode())
            assert found is getattr(import_module(new, "skpacbayes"), name)


@pytest.mark.parametrize("part", [None, "certificate_", "posterior_"])
def test_a_newer_format_is_refused(model, part, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_pickling, "PICKLE_FORMAT", _pickling.PICKLE_FORMAT + 1)
        data = pickle.dumps(getattr(model, part) if part else clone(model))
    with pytest.raises(ValueError, match=r"has format \d.*Upgrade skpacbayes"):
        pickle.loads(data)


def test_missing_parameters_get_their_defaults():
    model = Labelled(delta=0.1, label="mine")
    del model.label, model.tol
    loaded = pickle.loads(pickle.dumps(model))
    assert (loaded.delta, loaded.label, loaded.tol) == (0.1, "none", PACBayesLinearRegressor().tol)


def test_a_subclass_may_have_its_own_state():
    model = WithOwnState()
    model.connection, model.owner = lambda: None, "me"
    loaded = pickle.loads(pickle.dumps(model.fit(X, SCORE)))
    assert (type(loaded), loaded.owner) == (WithOwnState, "me")
    assert hasattr(model, "connection")
    assert not hasattr(loaded, "connection")
    assert loaded.certificate_.verify(loaded)
