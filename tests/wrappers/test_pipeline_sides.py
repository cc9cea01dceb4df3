"""A CertifiedPipeline fits its steps for each side, keeps the winner's, and pays once."""

import pickle
import threading
import warnings

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import Normalizer, OneHotEncoder, StandardScaler
from synthetic import Classifier, Regressor, make

from skpacbayes import VacuousBoundWarning, certify, make_certified_pipeline

X, y = make(Classifier, 150, 3)


class Hoarder(TransformerMixin, BaseEstimator):
    """Keeps every row that it was ever fitted on, and draws an unseeded scale."""

    def fit(self, X, y=None):
        self.seen_ = np.r_[getattr(self, "seen_", []), X[:, 0]]
        self.scale_ = np.random.default_rng().uniform(1, 100, X.shape[1])
        return self

    def transform(self, X):
        return X * self.scale_


class Bare:
    """Has no get_params, so it cannot be cloned."""

    def fit(self, X, y=None):
        self.seen_ = X[:, 0]
        return self

    def transform(self, X):
        return X


class Slotted(Bare):
    __slots__ = ("seen_",)


def side_charges(certificate):
    claims = certificate._claim, certificate._gibbs_claim, *certificate._class_claims
    return [claim.charges.get("side") for claim in claims]


@pytest.mark.parametrize("groups", [None, np.arange(150) // 2])
@pytest.mark.parametrize(
    "model",
    [
        Classifier(split_prior=True),
        Classifier(split_prior=True, prior_fraction=2 / 3),
        Regressor(split_prior=True, prior_fraction=0.8, random_state=4),
    ],
)
def test_passthrough_steps_give_the_bare_estimators_model(model, groups):
    data = make(type(model), 150, 3)
    bare = clone(model).fit(*data, groups=groups)
    pipeline = make_certified_pipeline("passthrough", clone(model)).fit(*data, groups=groups)
    assert pipeline.certificate_.verify(pipeline)
    assert pipeline.certificate_.n_samples == bare.certificate_.n_samples
    given = bare.fit(*data, groups=groups, prior_rows=~pipeline.certified_rows_)
    np.testing.assert_allclose(pipeline.predict(data[0]), given.predict(data[0]), atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_the_users_steps_hold_the_winners_fit_and_nothing_else(seed):
    first, inner, branch = Hoarder(), Hoarder(), StandardScaler()
    model = Classifier(split_prior=True, prior_fraction=2 / 3, random_state=seed)
    steps = first, make_pipeline(inner, make_union(branch)), model
    pipeline = make_certified_pipeline(*steps)
    for _ in range(2):
        rows = pipeline.fit(X, y).certified_rows_
        assert all(step is own for (_, step), own in zip(pipeline.steps, steps, strict=True))
        assert sorted(first.seen_) == sorted(X[~rows, 0])
        assert len(inner.seen_) == branch.n_samples_seen_ == 100
        predicted = model.predict(branch.transform(inner.transform(first.transform(X[rows]))))
        assert pipeline.certificate_.empirical_risk == np.mean(predicted != y[rows])
    assert pickle.loads(pickle.dumps(pipeline)).certificate_ == pipeline.certificate_


@pytest.mark.parametrize("kind", [Bare, Slotted])
def test_steps_that_cannot_be_cloned(kind):
    pipeline = make_certified_pipeline(kind(), Classifier(split_prior=True)).fit(X, y)
    assert sorted(pipeline[0].seen_) == sorted(X[~pipeline.certified_rows_, 0])
    assert "side" in pipeline.certificate_.charges


def test_a_cache_and_a_prefitted_step(tmp_path):
    def fit(**options):
        select = SelectFromModel(LogisticRegression().fit(X, y), prefit=True, threshold=0)
        steps = select, PCA(2), Classifier(split_prior=True)
        pipeline = make_certified_pipeline(*steps, **options).fit(X, y)
        return certify(pipeline, assume_fixed=["selectfrommodel"])

    assert "side" in fit().charges
    steps = PCA(2), Classifier(split_prior=True)
    expected = make_certified_pipeline(*clone(steps)).fit(X, y).certificate_
    cached = make_certified_pipeline(*steps, memory=str(tmp_path))
    assert cached.fit(X, y).certificate_ == cached.fit(X, y).certificate_ == expected


SPLIT = Classifier(split_prior=True)


@pytest.mark.parametrize(
    "final",
    [
        GridSearchCV(SPLIT, {"alpha": [0.8, 1]}, cv=2),
        GridSearchCV(Pipeline([("m", SPLIT)]), {"m": [Classifier(), SPLIT]}, cv=2),
        make_pipeline(Normalizer(), SPLIT),
        make_certified_pipeline(Hoarder(), SPLIT),
    ],
)
def test_whatever_holds_the_estimator_the_side_alone_is_paid_for(final):
    final = clone(final)
    pipeline = make_certified_pipeline(PCA(), final).fit(X, y)
    assert side_charges(pipeline.certificate_) == pytest.approx([np.log(2)] * 4)
    assert set(pipeline.certificate_.charges) == {"side"}
    assert pipeline[-1] is final


def test_a_search_around_the_pipeline_and_a_given_fold():
    pipeline = Pipeline([("outer", make_certified_pipeline(PCA(), clone(SPLIT)))])
    grid = {"outer__pca__n_components": [2, 3]}
    certificate = certify(GridSearchCV(pipeline, grid, cv=2).fit(X, y))
    assert certificate.charges["side"] == certificate.charges["search"] == pytest.approx(np.log(2))
    given = pipeline[0].fit(X, y, prior_rows=np.arange(150) < 75)
    assert "side" not in given.certificate_.charges


def test_a_side_that_cannot_be_fitted_is_named():
    words = np.array([["a"], ["b"]] * 75)
    words[0] = "c"
    pipeline = make_certified_pipeline(OneHotEncoder(), clone(SPLIT))
    with pytest.raises(ValueError, match=r"(?s)side . of 2.*handle_unknown"):
        pipeline.fit(words, y)
    assert not hasattr(pipeline, "certified_rows_")


def test_only_the_winner_warns():
    pipeline = make_certified_pipeline(PCA(), Classifier(split_prior=True, predictor="mean"))
    with pytest.warns(VacuousBoundWarning) as caught:
        pipeline.fit(X[:8], [0, 1] * 4)
    assert len(caught) == 1
    assert caught[0].filename == __file__


def advice_of(fit, *data):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit(*data)
    assert all(each.filename == __file__ for each in caught)
    return [(each.category, str(each.message)) for each in caught]


@pytest.mark.parametrize("holder", [make_pipeline, make_certified_pipeline])
def test_a_nested_estimator_warns_once_at_the_users_line(holder):
    model = Classifier(split_prior=True, predictor="mean")
    pipeline = make_certified_pipeline(PCA(), holder(Normalizer(), model))
    assert [kind for kind, _ in advice_of(pipeline.fit, X[:8], [0, 1] * 4)] == [VacuousBoundWarning]


def test_a_side_holds_back_no_other_threads_warning():
    class Spawner(Hoarder):
        def fit(self, X, y=None):
            thread = threading.Thread(target=Classifier().fit, args=(X[:8], [0, 1] * 4))
            thread.start()
            thread.join()
            return super().fit(X, y)

    with pytest.warns(VacuousBoundWarning) as caught:
        make_certified_pipeline(Spawner(), clone(SPLIT)).fit(X, y)
    assert len(caught) == 2


def test_warnings_resume_after_a_side_has_failed():
    with pytest.raises(ValueError, match="n_components"):
        make_certified_pipeline(PCA(9), clone(SPLIT)).fit(X, y)
    assert advice_of(Classifier().fit, X[:8], [0, 1] * 4)
