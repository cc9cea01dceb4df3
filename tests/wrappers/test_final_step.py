"""A CertifiedPipeline fits its final step in place, alters none of it, and displays it truly."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer
from sklearn.utils import estimator_html_repr
from synthetic import Classifier, make

from skpacbayes import certify, make_certified_pipeline

X, y = make(Classifier, 200, 3)
FOLD = np.arange(200) % 10 < 3
WRAPPERS = {
    "search": lambda model: GridSearchCV(model, {"alpha": [1]}, cv=2),
    "pipeline": lambda model: make_pipeline(Normalizer(), model),
    "certified pipeline": lambda model: make_certified_pipeline(PCA(), model),
    "search in a pipeline": lambda model: make_pipeline(GridSearchCV(model, {}, cv=2)),
    "pipeline in a search": lambda model: GridSearchCV(
        Pipeline([("m", model)]), {"m__split_prior": [True]}, cv=2
    ),
}


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("name", WRAPPERS)
def test_the_users_estimator_is_never_altered(name, routing, monkeypatch):
    model, seen, fit = Classifier(prior_fraction=0.3), [], Classifier.fit

    def watched(self, X, y, prior_rows=None):
        seen.append(model.get_params())
        return fit(self, X, y, prior_rows)

    final, params = WRAPPERS[name](model), model.get_params()
    final_params = final.get_params()
    monkeypatch.setattr(Classifier, "fit", watched)
    with config_context(enable_metadata_routing=routing):
        requests = repr(model.get_metadata_routing())
        pipeline = make_certified_pipeline(PCA(), final).fit(X, y)
        assert repr(model.get_metadata_routing()) == requests
    assert seen == [params] * len(seen) != []
    assert final.get_params() == final_params
    assert pipeline[-1] is final
    np.testing.assert_array_equal(final.predict(pipeline[0].transform(X)), pipeline.predict(X))
    assert hasattr(model, "coef_") == (name in ("pipeline", "certified pipeline"))
    assert certify(pipeline).n_samples == 140


@pytest.mark.parametrize("name", WRAPPERS)
def test_an_alias_of_the_fold_is_kept_and_obeyed(name):
    with config_context(enable_metadata_routing=True):
        model = Classifier().set_fit_request(prior_rows="early")
        pipeline = make_certified_pipeline(PCA(), WRAPPERS[name](model)).fit(X, y, early=FOLD)
        assert model.get_metadata_routing().fit.requests["prior_rows"] == "early"
    assert pipeline[0].n_samples_ == 60
    assert pipeline.certificate_.n_samples == 140


def test_the_html_view_shows_no_bound_but_the_pipelines_own():
    def shows(model, estimator):
        return f"{estimator.generalisation_bound_:.4g}" in estimator_html_repr(model)

    sound = make_certified_pipeline(PCA(), Classifier()).fit(X, y)
    if not shows(sound[-1], sound[-1]):
        pytest.skip("This scikit-learn shows no fitted attribute.")
    assert shows(sound, sound[-1])
    sound[0].fit(X)
    refused = make_certified_pipeline(FunctionTransformer(np.tanh), Classifier()).fit(X, y)
    for pipeline in (sound, refused):
        for model in (pipeline, Pipeline([("inner", pipeline)])):
            assert not shows(model, pipeline[-1])
            assert "Certificate" not in estimator_html_repr(model)
    search = GridSearchCV(Classifier(), {"split_prior": [False, True]}, cv=2)
    charged = make_certified_pipeline(PCA(), search).fit(X, y)
    assert shows(charged, charged)
    assert not shows(charged, search.best_estimator_)


def test_the_html_view_costs_no_more_than_one_audit():
    calls = []

    class Counted(PCA):
        def transform(self, X):
            calls.append(len(X))
            return super().transform(X)

    pipeline = make_certified_pipeline(Counted(), Classifier()).fit(X, y)
    calls.clear()
    assert pipeline.generalisation_bound_ and (one_audit := len(calls))
    estimator_html_repr(pipeline)
    assert len(calls) <= 2 * one_audit
