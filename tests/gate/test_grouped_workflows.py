"""Groups reach the estimator through pipelines and searches, or are refused."""

import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import Pipeline
from synthetic import Classifier, make

from skpacbayes import CertifiedPipeline, UncertifiableError, certify

X, y = make(Classifier, 240, 3)
GROUPS = np.array([f"patient {row % 80}" for row in range(240)])
FINALS = {
    "estimator": lambda model: model,
    "search": lambda model: GridSearchCV(model, {"alpha": [1]}, cv=GroupKFold(2)),
    "plain search": lambda model: GridSearchCV(model, {}, cv=2),
    "pipeline": lambda model: Pipeline([("m", model)]),
    "certified pipeline": lambda model: CertifiedPipeline([("pca", PCA()), ("m", model)]),
    "search in a pipeline": lambda model: Pipeline([("m", FINALS["search"](model))]),
}


def pipeline_of(final):
    return CertifiedPipeline([("pca", PCA()), ("model", final)])


@pytest.mark.parametrize(
    ("routing", "keyword"), [(False, "groups"), (False, "model__groups"), (True, "groups")]
)
@pytest.mark.parametrize("name", FINALS)
def test_the_groups_reach_the_estimator(name, routing, keyword):
    pipeline = pipeline_of(FINALS[name](Classifier(split_prior=name == "search")))
    with config_context(enable_metadata_routing=routing):
        pipeline.fit(X, y, **{keyword: GROUPS})
    rows = pipeline.certified_rows_
    assert not set(GROUPS[rows]) & set(GROUPS[~rows])
    assert pipeline[0].n_samples_ == 120
    assert pipeline.certificate_.n_samples == 40
    summary = " ".join(pipeline.certificate_.summary().split())
    assert "40 groups (120 rows)" in summary
    assert "groups are independent" in summary


@pytest.mark.parametrize("model", [Classifier(prior_fraction=0.5), pipeline_of(Classifier())])
def test_routing_delivers_them_unasked(model):
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(model, {}, cv=GroupKFold(2)).fit(X, y, groups=GROUPS)
        results = cross_validate(
            model, X, y, cv=GroupKFold(2), params={"groups": GROUPS}, return_estimator=True
        )
    assert certify(search).n_samples == clone(model).fit(X, y, groups=GROUPS).certificate_.n_samples
    assert [each.certificate_.n_samples for each in results["estimator"]] == [20, 20]


@pytest.mark.parametrize("name", ["estimator", "plain search", "certified pipeline"])
def test_an_alias_of_the_groups(name):
    with config_context(enable_metadata_routing=True):
        model = Classifier().set_fit_request(groups="patient")
        pipeline = pipeline_of(FINALS[name](model)).fit(X, y, patient=GROUPS)
    assert pipeline.certificate_.n_samples == 40


def test_an_estimator_that_declines_them_is_refused():
    with config_context(enable_metadata_routing=True):
        search = FINALS["search"](Classifier().set_fit_request(groups=False))
        assert pipeline_of(search).fit(X, y, groups=GROUPS).certificate_.n_samples == 40
        with pytest.raises(UncertifiableError, match="groups=True"):
            certify(search.fit(X, y, groups=GROUPS))


def test_stored_requests_that_predate_groups():
    with config_context(enable_metadata_routing=True):
        model = Classifier().set_fit_request(prior_rows=True)
        del model._metadata_request.fit.requests["groups"]
        pipeline = pickle.loads(pickle.dumps(pipeline_of(model)))
        search = GridSearchCV(pipeline, {}, cv=GroupKFold(2)).fit(X, y, groups=GROUPS)
    assert certify(search).n_samples == 40


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"groups": GROUPS, "prior_rows": np.arange(240) % 80 * (np.arange(240) != 87) > 5}, "t 7"),
        ({"groups": GROUPS, "model__groups": np.arange(240) // 3}, "one set of groups"),
        ({"groups": GROUPS[1:]}, "one label for each"),
        ({"groups": [1] * 240}, "at least 2"),
    ],
)
def test_bad_groups(params, message):
    with pytest.raises(ValueError, match=message):
        pipeline_of(FINALS["search"](Classifier())).fit(X, y, **params)
