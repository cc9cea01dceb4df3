"""CertifiedPipeline closes the leak, and otherwise behaves as a Pipeline."""

import copy
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_circles, make_classification
from sklearn.decomposition import PCA, KernelPCA, TruncatedSVD
from sklearn.ensemble import RandomTreesEmbedding
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectFromModel, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.utils import estimator_html_repr

from skpacbayes import (
    CertifiedClassifier,
    CertifiedPipeline,
    UncertifiableError,
    VacuousBoundWarning,
    certify,
    certify_metrics,
    make_certified_pipeline,
)
from skpacbayes import PACBayesLinearRegressor as Regressor
from skpacbayes import PACBayesLogisticClassifier as Classifier

X, y = make_classification(200, 4, n_redundant=0, class_sep=2, random_state=0)
FOLD = np.arange(200) % 4 == 0
MAY_BE_VACUOUS = pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")


class Spy(TransformerMixin, BaseEstimator):
    """Record the rows that each method sees."""

    def fit(self, X, y=None, tag=None):
        self.fitted_on_, self.y_, self.tag_, self.calls = X, y, tag, []
        return self

    def transform(self, X, shift=None):
        self.calls.append((X, shift))
        return X

    def fit_transform(self, X, y=None, tag=None, shift=None):
        return self.fit(X, y, tag).fitted_on_


def pca_pipeline(**options):
    return CertifiedPipeline([("pca", PCA(3)), ("model", Classifier())], **options)


def table():
    columns = {"a": np.where(np.arange(200) % 9, X[:, 0], np.nan), "b": X[:, 1], "c": X[:, 2]}
    return columns | {"word": np.where(X[:, 3] > 0, "up", "down").tolist()}


@MAY_BE_VACUOUS
def test_selecting_noise_features_is_refused_and_then_certified_truly():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(300, 20_000)), rng.integers(2, size=300)
    plain = make_pipeline(SelectKBest(k=60), Classifier(split_prior=True)).fit(noise, labels)
    assert certify(plain, assume_fixed=["selectkbest"]).bound < 0.5  # false: these are coin flips
    with pytest.raises(UncertifiableError, match=r"selectkbest.*CertifiedPipeline"):
        certify(plain)
    for split_prior in (False, True):
        pipeline = make_certified_pipeline(SelectKBest(k=60), Classifier(split_prior=split_prior))
        assert pipeline.fit(noise, labels).generalisation_bound_ >= 0.5


@MAY_BE_VACUOUS
def test_pca_leaks_without_seeing_the_target():
    rng = np.random.default_rng(0)
    target, noise = rng.choice([-1.0, 1.0], 600), rng.standard_normal((600, 20_000), np.float32)
    noise[:, 0] += 4 * target
    steps = PCA(1, svd_solver="arpack", random_state=0), Regressor(loss_cap=2.0)

    def test_error(model):
        return np.minimum(np.abs(model.predict(noise[300:]) - target[300:]), 2).mean()

    plain = make_pipeline(*steps).fit(noise[:300], target[:300])
    assert certify(plain, assume_fixed=["pca"]).bound < test_error(plain) - 0.1
    with pytest.raises(UncertifiableError, match="pca"):
        certify(plain)
    pipeline = make_certified_pipeline(*steps).fit(noise[:300], target[:300])
    assert pipeline.generalisation_bound_ >= max(0.5, test_error(pipeline))


def test_transformers_see_the_fold_and_the_estimator_certifies_the_rest():
    spy, model = Spy(), Classifier(prior_fraction=0.3, random_state=3, split_prior=True)
    pipeline = make_certified_pipeline(spy, None, "passthrough", model).fit(X, y)
    fold = np.isin(X[:, 0], spy.fitted_on_[:, 0])
    assert fold.sum() == 60
    np.testing.assert_array_equal(np.sort(spy.y_), np.sort(y[fold]))
    np.testing.assert_array_equal(spy.calls[0][0], X[~fold])
    assert pipeline.certificate_.empirical_risk == np.mean(pipeline.predict(X[~fold]) != y[~fold])
    assert pipeline.generalization_bound_ <= clone(model).fit(X, y).generalisation_bound_
    assert pipeline.certificate_ == certify(pipeline)
    assert pipeline.certificate_.model == "CertifiedPipeline"
    assert not any("prior_rows" in line for line in pipeline.certificate_.assumptions)


@MAY_BE_VACUOUS
def test_a_target_encoder_is_cross_fitted_on_the_fold_and_blind_elsewhere(monkeypatch):
    seen, fit = [], Regressor.fit
    monkeypatch.setattr(Regressor, "fit", lambda *a, **k: seen.append(a[1]) or fit(*a, **k))
    codes, target = (np.arange(200) % 21)[:, None], X[:, 0]
    pipeline = make_certified_pipeline(TargetEncoder(), Regressor())
    encoded = pipeline.fit(codes, target, prior_rows=FOLD)[0].transform(codes)
    assert seen[0].shape == (50, 1) and not np.allclose(seen[0], encoded[FOLD])
    pipeline.fit(codes, np.where(FOLD, target, -target), prior_rows=FOLD)
    np.testing.assert_array_equal(pipeline[0].transform(codes), encoded)


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames(library, output):
    pytest.importorskip("polars")
    if library != output != "default":
        pytest.importorskip("pyarrow")  # converts between the two

    def fit(frame, target, output):
        columns = make_column_transformer(
            (SimpleImputer(), ["a", "b", "c"]), (OneHotEncoder(sparse_output=False), ["word"])
        )
        pipeline = make_certified_pipeline(columns, Classifier()).set_output(transform=output)
        return pipeline.fit(frame, target)

    module = pytest.importorskip(library)
    frame, target = module.DataFrame(table()), module.Series(y)
    if library == "pandas":
        frame.index = target.index = np.arange(200)[::-1] // 2
    pipeline, expected = fit(frame, target, output), fit(pd.DataFrame(table()), list(y), "default")
    assert pipeline.generalisation_bound_ == pytest.approx(expected.generalisation_bound_)
    np.testing.assert_array_equal(pipeline.predict(frame), expected.predict(pd.DataFrame(table())))
    assert list(pipeline.feature_names_in_) == list(table())
    if output != "default":
        assert list(pipeline[-1].feature_names_in_) == list(pipeline[:-1].get_feature_names_out())


@pytest.mark.parametrize("container", [list, np.array, pd.Series, iter])
def test_text(container):
    texts = [f"{'good fine' if label else 'bad poor'} word{i % 7}" for i, label in enumerate(y)]
    pipeline = make_certified_pipeline(TfidfVectorizer(), Classifier(split_prior=True))
    assert pipeline.fit(container(texts), y).generalisation_bound_ < 0.1
    assert list(pipeline.predict(["good fine", "bad poor"])) == [1, 0]


@pytest.mark.parametrize("step", [MaxAbsScaler(), TruncatedSVD(3, random_state=0)])
@pytest.mark.parametrize("container", [sparse.coo_matrix, sparse.csc_array, np.ndarray.tolist])
def test_other_containers_give_the_dense_result(step, container):
    pipeline = make_certified_pipeline(step, Classifier())
    expected = clone(pipeline).fit(X, y).generalisation_bound_
    assert clone(pipeline).fit(container(X), y).generalisation_bound_ == pytest.approx(expected)


def test_a_non_linear_model_is_certified():
    points, labels = make_circles(400, noise=0.08, factor=0.4, random_state=0)
    features = Nystroem(gamma=2, n_components=12, random_state=0)
    pipeline = make_certified_pipeline(features, Classifier(split_prior=True))
    assert pipeline.fit(points, labels).generalisation_bound_ < 0.1


@pytest.mark.parametrize(
    ("encoder", "fix"),
    [(OneHotEncoder(), '__handle_unknown="ignore"'), (OrdinalEncoder(), "__unknown_value=-1")],
)
def test_an_unseen_category_says_what_to_set(encoder, fix):
    words = np.array([["a"], ["b"]] * 100)
    words[1] = "c"
    pipeline = CertifiedPipeline([("encode", encoder), ("model", Classifier())])
    with pytest.raises(ValueError, match=f"(?s)'c'.*a fold.*encode{fix}"):
        pipeline.fit(words, y, prior_rows=FOLD)


def test_fit_parameters_without_routing():
    pipeline = CertifiedPipeline([("spy", Spy()), ("model", Classifier())])
    pipeline.fit(X, y, spy__tag=np.arange(200), model__prior_rows=FOLD)
    np.testing.assert_array_equal(pipeline["spy"].tag_, np.flatnonzero(FOLD))
    assert any("prior_rows" in line for line in pipeline.certificate_.assumptions)
    assert pipeline.fit(X, y, spy__tag="whole")["spy"].tag_ == "whole"
    with pytest.raises(ValueError, match="does not accept the tag"):
        pipeline.fit(X, y, tag=1)


def test_fit_parameters_with_routing():
    rows, expected = np.arange(200), pca_pipeline().fit(X, y).generalisation_bound_
    with config_context(enable_metadata_routing=True):
        assert pca_pipeline().fit(X, y).generalisation_bound_ == expected
        spy = Spy().set_fit_request(tag="label")
        model = Classifier().set_fit_request(prior_rows=True)
        pipeline = make_certified_pipeline(spy, model)
        pipeline.fit(X, y, label=rows, prior_rows=FOLD)
        np.testing.assert_array_equal(spy.tag_, rows[FOLD])
        search = GridSearchCV(pipeline, {}, cv=2, error_score="raise").fit(X, y, prior_rows=FOLD)
        assert certify(search).n_samples == 150
        with pytest.raises(TypeError, match="unknown"):
            pipeline.fit(X, y, unknown=rows)


def test_memory_caches_the_folds_fit(tmp_path):
    def fit(**params):
        return pca_pipeline(memory=str(tmp_path)).set_params(**params).fit(X, y)

    def entries():
        return len(list(tmp_path.rglob("output.pkl")))

    assert fit().certificate_ == pca_pipeline().fit(X, y).certificate_
    cached = entries()
    assert fit(model__alpha=1)["pca"].n_samples_ == 100
    assert entries() == cached > 0
    fit(model__random_state=1)
    assert entries() > cached


def test_copies_and_slices(tmp_path):
    pipeline = pca_pipeline().fit(X, y)
    joblib.dump(pipeline, tmp_path / "model")
    copies = pickle.loads(pickle.dumps(pipeline)), joblib.load(tmp_path / "model")
    for other in (*copies, copy.deepcopy(pipeline)):
        assert other.certificate_ == pipeline.certificate_
    assert not hasattr(clone(pipeline), "certificate_")
    assert type(pipeline[:-1]) is Pipeline
    assert type(pipeline[1:]) is CertifiedPipeline
    features = pipeline[:-1].transform(X)
    np.testing.assert_array_equal(pipeline[1:].predict(features), pipeline.predict(X))
    assert "CertifiedPipeline" in estimator_html_repr(pipeline)


@pytest.mark.parametrize(
    "change",
    [
        lambda pipeline: pipeline[:-1].fit_transform(X, y),
        lambda pipeline: pipeline[-1].fit(pipeline[0].transform(X), y, prior_rows=FOLD),
        lambda pipeline: pipeline.set_params(pca=PCA(3).fit(X)),
        lambda pipeline: pipeline.steps.insert(0, ("function", FunctionTransformer())),
        lambda pipeline: Pipeline(pipeline.steps).fit(X, y),
    ],
)
def test_a_change_to_the_steps_withdraws_the_certificate(change):
    pipeline = pca_pipeline().fit(X, y)
    change(pipeline)
    assert not hasattr(pipeline, "generalisation_bound_")
    with pytest.raises(UncertifiableError, match="outside its own fit"):
        certify(pipeline)


def test_fitted_parts_do_not_make_a_certified_pipeline():
    with pytest.raises(UncertifiableError, match="outside its own fit"):
        certify(CertifiedPipeline(make_pipeline(PCA(3), Classifier()).fit(X, y).steps))


@pytest.mark.parametrize("final", [Classifier(), GridSearchCV(Classifier(), {}, cv=2)])
def test_a_failed_fit_leaves_nothing_behind(final):
    pipeline = make_certified_pipeline(PCA(3), final).fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        pipeline.fit(np.where(X > 3, np.nan, X), y)
    assert not hasattr(pipeline, "certificate_")
    for model in (pipeline, pipeline[-1]):
        with pytest.raises(NotFittedError):
            certify(model)


@pytest.mark.parametrize(
    "step",
    [
        FunctionTransformer(PCA().fit(X).transform),
        FrozenEstimator(PCA().fit(X)),
        SelectFromModel(LogisticRegression().fit(X, y), prefit=True),
        SelectFromModel(FrozenEstimator(LogisticRegression().fit(X, y))),
        make_column_transformer((FrozenEstimator(PCA().fit(X)), [0, 1, 2, 3])),
    ],
)
def test_a_step_that_the_fold_cannot_confine_needs_vouching_for(step):
    pipeline = CertifiedPipeline([("step", step), ("model", Classifier())]).fit(X, y)
    assert not hasattr(pipeline, "certificate_")
    with pytest.raises(UncertifiableError, match="assume_fixed"):
        _ = pipeline.generalisation_bound_
    assert certify(pipeline, assume_fixed=["step"]).verify(pipeline)


@pytest.mark.parametrize("last", [make_pipeline(PCA(), Classifier()), LogisticRegression()])
def test_any_last_step_gives_the_wrappers_certificate(last):
    pipeline = make_certified_pipeline(StandardScaler(), last).fit(X, y)
    fraction = 2 / 3 if isinstance(last, LogisticRegression) else 0.5
    wrapper = CertifiedClassifier(clone(Pipeline(pipeline.steps)), prior_fraction=fraction).fit(
        X, y
    )
    assert pipeline.generalisation_bound_ == wrapper.generalisation_bound_
    np.testing.assert_array_equal(pipeline.predict_proba(X), wrapper.predict_proba(X))
    assert certify_metrics(pipeline, X, y, "accuracy").verify(pipeline)


@MAY_BE_VACUOUS
def test_a_warm_start_is_forgotten():
    trees = RandomTreesEmbedding(2, max_depth=1, warm_start=True, random_state=0).fit(X)
    pipeline = make_certified_pipeline(trees, Classifier()).fit(X, y)
    assert pipeline[0].estimators_[0].tree_.n_node_samples[0] == 100


def test_a_vacuous_bound_warns():
    pipeline = make_certified_pipeline(StandardScaler(), Classifier(predictor="mean"))
    with pytest.warns(VacuousBoundWarning):
        pipeline.fit(X[:12], [0, 1] * 6)


@pytest.mark.parametrize(
    ("steps", "data", "params", "message"),
    [
        ([], (X, y), {}, "non-empty"),
        ([PCA(), StandardScaler()], (X, y), {}, "must end in"),
        ([KernelPCA(kernel="precomputed"), Classifier()], (X @ X.T, y), {}, "pairwise"),
        ([PCA(), Classifier()], (X, None), {}, "requires y"),
        ([PCA(), Classifier()], (X, y[1:]), {}, "inconsistent"),
        ([PCA(), Classifier()], (X[:1], y[:1]), {}, "1 sample"),
        ([PCA(), Classifier()], ("text", y), {}, "one item a row"),
        ([PCA(), Classifier(prior_fraction=2)], (X, y), {}, "prior_fraction"),
        ([PCA(), Classifier()], (X, y), {"prior_rows": np.zeros(200, bool)}, "marks no row"),
        ([FunctionTransformer(lambda X: X[1:]), Classifier()], (X, y), {}, "inconsistent numbers"),
    ],
)
def test_bad_input(steps, data, params, message):
    with pytest.raises(ValueError, match=message):
        make_certified_pipeline(*steps).fit(*data, **params)


@pytest.mark.parametrize("change", ["vocabulary", "parameter"])
def test_a_step_changed_in_place_withdraws_the_certificate(change):
    texts, labels = ["good film", "bad film"] * 100, [1, 0] * 100
    pipeline = make_certified_pipeline(TfidfVectorizer(use_idf=False), Classifier()).fit(
        texts, labels
    )
    pipeline.predict(texts)
    assert pickle.loads(pickle.dumps(pipeline)).generalisation_bound_ < 0.2
    if change == "vocabulary":
        pipeline[0].fit(["good film", "worse film"])
    else:
        pipeline[0].set_params(lowercase=False)
    with pytest.raises(UncertifiableError, match="outside its own fit"):
        certify(pipeline)


def test_nested_pipelines_refuse_two_different_folds():
    features, labels = make_classification(200, random_state=0)
    inner = Pipeline([("inner", make_certified_pipeline(PCA(3), Classifier()))])
    outer = CertifiedPipeline([("select", SelectKBest(k=5)), ("rest", inner)])
    with pytest.raises(ValueError, match="Two folds"):
        outer.fit(features, labels, prior_rows=FOLD, rest__inner__prior_rows=np.arange(200) < 100)


def test_routed_inner_search_over_whole_estimators():
    features, labels = make_classification(200, random_state=0)
    grid = {"model": [Classifier(), Classifier(predictor="mean")]}
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(Pipeline([("model", Classifier())]), grid, cv=2)
        pipeline = make_certified_pipeline(PCA(3), search).fit(features, labels)
    assert pipeline.certificate_.n_samples == 100
    assert set(pipeline.certificate_.charges) == {"side"}
