"""A CertifiedPipeline fits its final step in place, alters none of it, and displays it truly."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils import estimator_html_repr
from synthetic import Classifier, Regressor, make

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

    def watched(self, X, y):
        seen.append(model.get_params())
        return fit(self, X, y)

    final, params = WRAPPERS[name](model), model.get_params()
    final_params = final.get_params()
    monkeypatch.setattr(Classifier, "fit", watched)
    with config_context(enable_metadata_routing=routing):
        requests = repr(model.get_metadata_routing())
        pipeline = make_certified_pipeline(PCA(), final).fit(X, y)
        assert repr(model.get_metadata_routing()) == requests
    assert seen == [params] * len(seen) != []
    assert repr(final.get_params()) == repr(final_params)
    assert pipeline[-1] is final
    np.testing.assert_array_equal(final.predict(pipeline[0].transform(X)), pipeline.predict(X))
    assert hasattr(model, "coef_") == (name in ("pipeline", "certified pipeline"))
    assert certify(pipeline).n_samples == 140


def test_the_html_view_shows_no_bound_that_is_withheld():
    plain = Classifier().fit(PCA().fit_transform(X), y)
    shown = f"{plain.generalisation_bound_:.4g}"
    if shown not in estimator_html_repr(plain):
        pytest.skip("This scikit-learn shows no fitted attribute.")
    assert shown not in estimator_html_repr(make_pipeline(PCA(), Classifier()).fit(X, y))
    pipeline = make_certified_pipeline(PCA(), Classifier()).fit(X, y)
    shown = f"{pipeline.generalisation_bound_:.4g}"
    assert shown in estimator_html_repr(pipeline)
    pipeline[0].fit(X)
    assert shown not in estimator_html_repr(pipeline)


@pytest.mark.parametrize("kind", [Classifier, Regressor])
@pytest.mark.parametrize("split_prior", [False, True])
def test_a_linear_last_step_fits_its_whole_fold_and_heeds_its_parameters(kind, split_prior):
    X, y = make(kind, 200, 3)

    def last(**params):
        model = kind(split_prior=split_prior, **params)
        return make_certified_pipeline("passthrough", model).fit(X, y, prior_rows=FOLD)[-1]

    usual, alone = last(), kind(split_prior=True).fit(X, y, prior_rows=FOLD)
    np.testing.assert_allclose(usual.posterior_.mean[:-1], np.ravel(usual.coef_))
    np.testing.assert_allclose(usual.coef_, alone.prior_.mean[:-1].reshape(usual.coef_.shape))
    assert usual.posterior_.std.all() and not hasattr(usual, "generalisation_bound_")
    for params in ({"prior_variance": 1e-4}, {"alpha": 0.0}):
        assert np.linalg.norm(last(**params).coef_) < 0.9 * np.linalg.norm(usual.coef_)
