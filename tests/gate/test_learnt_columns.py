"""Encoders and scalers that saw every row leave a linear fit as one that saw the fold alone."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from synthetic import Classifier, Regressor, may_be_vacuous

from skpacbayes import certify, certify_metrics, plot

pytestmark = may_be_vacuous
FOLD = np.arange(400) < 100


def table(n_rows=400, n_towns=12, seed=0):
    rng = np.random.default_rng(seed)
    town, size = rng.integers(n_towns, size=n_rows), rng.normal(size=n_rows)
    score = np.random.default_rng(1).normal(size=n_towns)[town] * 2 + size
    frame = pd.DataFrame({"town": [f"t{each}" for each in town], "size": 50 * size})
    return frame, score + rng.normal(size=n_rows) / 2


def pipeline_of(model, **options):
    encoder = OneHotEncoder(handle_unknown="ignore", **options)
    columns = make_column_transformer((encoder, ["town"]), (StandardScaler(), ["size"]))
    return Pipeline([("c", columns), ("s", StandardScaler(with_mean=False)), ("m", clone(model))])


@pytest.mark.parametrize(
    "model",
    [
        Classifier(),
        Classifier(split_prior=True),
        Classifier(predictor="mean", covariance="diag"),
        Regressor(),
        Regressor(split_prior=True),
        Regressor(target_range=(-20, 20)),
    ],
    ids=repr,
)
def test_categories_of_the_certified_rows_have_no_part(model):
    frame, score = table()
    y = score if isinstance(model, Regressor) else score > 0
    # They sort before, among and after the others, and would make the columns sparse.
    frame.loc[300:, "town"] = [f"{'atz'[row % 3]}{row}" for row in range(100)]
    pipeline = pipeline_of(model).fit(frame, y, m__prior_rows=FOLD)
    known = sorted(set(frame.town[FOLD]))
    declared = pipeline_of(model, categories=[known]).fit(frame, y, m__prior_rows=FOLD)
    for name in ("bound", "gibbs_bound", "kl"):
        found = getattr(pipeline[-1].certificate_, name)
        assert found == pytest.approx(getattr(certify(declared), name), rel=1e-3)
    np.testing.assert_allclose(pipeline.predict(frame), declared.predict(frame), atol=2e-3)
    posterior, is_new = (
        pipeline[-1].posterior_,
        ~np.isin(pipeline[0]["onehotencoder"].categories_[0], known),
    )
    for values in (
        posterior.mean,
        posterior.std,
        *posterior.sample(2),
        np.ravel(pipeline[-1].coef_),
    ):
        assert not values[: len(is_new)][is_new].any()
    assert np.allclose(np.diag(posterior.covariance()), posterior.std**2)
    metric = "mae" if isinstance(model, Regressor) else "accuracy"
    assert certify_metrics(pipeline, frame, y, metric, by=frame["size"] > 0).verify(pipeline)


@pytest.mark.parametrize("split_prior", [False, True])
def test_a_search_over_alpha_and_the_variance_is_free(split_prior):
    frame, score = table()
    grid = {"m__alpha": [0.8, 1], "m__prior_variance": [0.1, 1]}
    search = GridSearchCV(pipeline_of(Classifier(split_prior=split_prior)), grid, cv=2)
    own = search.fit(frame, score > 0).best_estimator_[-1].certificate_
    assert own.bound == certify(search).bound < 0.45 and "search" not in own.charges
    assert plot.CoefficientDisplay.from_estimator(search).ax_.has_data()


def test_each_feature_with_a_dropped_category_costs_one_bit():
    frame, score = table()
    certificate = certify(pipeline_of(Classifier(), drop="first").fit(frame, score > 0))
    assert certificate.charges["dropped categories"] == pytest.approx(math.log(2))
    first = FunctionTransformer(lambda rows: rows)
    doubted = make_pipeline(first, pipeline_of(Classifier(), drop="first")).fit(frame, score > 0)
    assert certify(doubted, assume_fixed=["functiontransformer"]).bound == certificate.bound


def test_the_fold_grows_until_it_has_met_the_categories():
    frame, score = table(6000, 200)
    train, test, y = frame[:3000], frame[3000:], score > 0
    pipeline = pipeline_of(Classifier()).fit(train, y[:3000])
    peer = pipeline_of(LogisticRegression()).fit(train, y[:3000])
    assert pipeline.score(test, y[3000:]) > peer.score(test, y[3000:]) - 0.02
    assert 1500 <= pipeline[-1].certificate_.n_samples < 2400
    few = pipeline_of(Classifier()).fit(*(each[:3000] for each in (table(6000)[0], y)))
    assert few[-1].certificate_.n_samples == 3000 - 219


def test_a_learnt_vocabulary():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    texts = [
        f"{'good' if label else 'poor'} w{rng.integers(500)} v{row}" for row, label in enumerate(y)
    ]
    assert (
        make_pipeline(CountVectorizer(), Classifier()).fit(texts, y)[-1].generalisation_bound_ < 0.2
    )
    pruned = make_pipeline(CountVectorizer(min_df=2), Classifier()).fit(texts, y)
    assert not hasattr(pruned[-1], "generalisation_bound_")
