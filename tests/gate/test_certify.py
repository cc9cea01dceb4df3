"""What certify accepts and refuses among steps and wrappers."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.datasets import make_classification, make_regression
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    PolynomialFeatures,
    RobustScaler,
    SplineTransformer,
    StandardScaler,
)
from sklearn.random_projection import GaussianRandomProjection

from skpacbayes import (
    Certificate,
    PACBayesLinearRegressor,
    PACBayesLogisticClassifier,
    UncertifiableError,
    VacuousBoundWarning,
    certify,
    make_certified_pipeline,
)
from skpacbayes._gate import steps as known_steps

X, y = make_classification(200, 4, n_redundant=0, class_sep=2, random_state=0)
X = np.column_stack([X * [1, 50, 0.01, 3] + [0, 100, 0, -7], np.arange(200) % 3])
TARGET = X[:, 0] + X[:, 3] + make_regression(200, 1, random_state=0)[0][:, 0]


class OwnNormalizer(Normalizer):
    pass


class OwnPipeline(Pipeline):
    pass


class OwnClassifier(PACBayesLogisticClassifier):
    pass


def fitted(*steps, data=X, **params):
    named = [(f"s{i}", step) for i, step in enumerate(steps)]
    return clone(Pipeline([*named, ("model", PACBayesLogisticClassifier(**params))])).fit(data, y)


def columns(transformer, selected=(0, 1), **params):
    selected = selected if callable(selected) else list(selected)
    return ColumnTransformer([("a", transformer, selected)], **params)


def encoder(**params):
    return columns(OneHotEncoder(**params), [4], remainder="passthrough")


ACCEPTED = {
    "nothing": ["passthrough", None],
    "fixed steps": [Normalizer(), PolynomialFeatures(), FunctionTransformer()],
    "random features": [
        RBFSampler(gamma=1e-4, n_components=5, random_state=0),
        GaussianRandomProjection(3, random_state=0),
    ],
    "constant imputer": [SimpleImputer(strategy="constant", keep_empty_features=True)],
    "declared categories": [encoder(categories=[[0, 1, 2]])],
    "learnt categories": [encoder(), MaxAbsScaler()],
    "gaps as a category": [
        columns(make_pipeline(SimpleImputer(strategy="constant"), OneHotEncoder()), [4])
    ],
    "a dropped category": [encoder(drop="first")],
    "indicator": [SimpleImputer(strategy="constant", add_indicator=True)],
    "an elementwise function": [FunctionTransformer(np.arcsinh)],
    "two scalers": [MinMaxScaler(), "passthrough", StandardScaler()],
    "nested scaler": [make_pipeline(Normalizer(), RobustScaler())],
    "scalers in columns": [
        columns(StandardScaler(), remainder=MaxAbsScaler(), transformer_weights={"a": 2})
    ],
    "scaler with no column": [columns(StandardScaler(), [], remainder="passthrough")],
    "union": [FeatureUnion([("a", StandardScaler()), ("b", Normalizer()), ("c", "drop")])],
}

REFUSED = {
    "unsupervised": ([PCA(2)], "s0"),
    "supervised": ([Normalizer(), SelectKBest(k=2)], "s1"),
    "subclass": ([OwnNormalizer()], "s0"),
    "pipeline subclass": ([OwnPipeline([("n", Normalizer())])], "s0"),
    "mean imputer": ([SimpleImputer()], "s0"),
    "indicator not last": (
        [SimpleImputer(strategy="constant", add_indicator=True), Normalizer()],
        "s0",
    ),
    "learnt gamma": ([RBFSampler(gamma="scale", n_components=5, random_state=0)], "s0"),
    "learnt categories not last": ([encoder(), Normalizer()], "s0__a"),
    "rare categories merged": ([encoder(min_frequency=2)], "s0__a"),
    "grouped categories": ([encoder(categories=[[0, 1, 2]], min_frequency=2)], "s0__a"),
    "remainder": ([columns("passthrough", remainder=PCA(1))], "s0__remainder"),
    "callable columns": ([columns("passthrough", lambda X: [int(X.std(0).argmin())])], "s0__a"),
    "union": ([FeatureUnion([("a", Normalizer()), ("b", PCA(1))])], "s0__b"),
    "nested": ([columns(make_pipeline(PCA(1), Normalizer()))], "s0__a__pca"),
    "scaler not last": ([StandardScaler(), Normalizer()], "s0"),
    "scaler before columns": ([StandardScaler(), columns(Normalizer())], "s0"),
    "scaler in columns not last": ([columns(StandardScaler()), PolynomialFeatures()], "s0__a"),
    "clipping scaler": ([MinMaxScaler(clip=True)], "s0"),
    "frozen": ([FrozenEstimator(PCA(2).fit(X))], "s0"),
    "function": ([FunctionTransformer(lambda X: X - X.mean(axis=0))], "s0"),
    "a function of many rows": ([FunctionTransformer(np.sort, kw_args={"axis": 0})], "s0"),
}


@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
@pytest.mark.parametrize("name", ACCEPTED)
def test_steps_that_learn_nothing_are_free(name):
    pipeline = fitted(*ACCEPTED[name])
    certificate = certify(pipeline)
    assert certificate.bound == pipeline[-1].generalisation_bound_
    assert certificate.model == "Pipeline"
    assert certificate.verify(pipeline)


@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
@pytest.mark.parametrize("name", REFUSED)
def test_other_steps_are_refused_by_name_until_vouched_for(name):
    steps, path = REFUSED[name]
    pipeline = fitted(*steps)
    with pytest.raises(UncertifiableError, match=f"Step '{path}' "):
        certify(pipeline)
    with pytest.raises(UncertifiableError, match=f"Step '{path}' "):
        _ = pipeline[-1].generalisation_bound_
    assert any(f"'{path}'" in line for line in certify(pipeline, assume_fixed=[path]).assumptions)


@pytest.mark.parametrize(
    "step",
    [
        *(kind() for kind in known_steps._FIXED if "Hash" not in kind.__name__),
        RBFSampler(),
        SplineTransformer(knots=np.tile([[0.0], [1], [9]], 3)),
        MissingIndicator(features="all"),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_listed_step_gives_the_same_features_whatever_it_was_fitted_on(step):
    wanted = {"random_state": 0, "n_components": 2}
    step.set_params(**{key: wanted[key] for key in wanted if key in step.get_params()})
    first, second, new = np.random.default_rng(0).random((3, 20, 3)) * [[[1]], [[9]], [[3]]]
    features = clone(step).fit(first).transform(new)
    np.testing.assert_allclose(features, clone(step).fit(second).transform(new))
    np.testing.assert_allclose(features[:1], clone(step).fit(first).transform(new[:1]))


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()])
@pytest.mark.parametrize("split_prior", [False, True])
@pytest.mark.parametrize("kind", [PACBayesLogisticClassifier, PACBayesLinearRegressor])
def test_a_scaler_changes_neither_predictions_nor_bound(scaler, split_prior, kind):
    target = y if kind is PACBayesLogisticClassifier else TARGET
    bare = kind(split_prior=split_prior).fit(X, target)
    scaled = make_pipeline(scaler, kind(split_prior=split_prior)).fit(X, target)
    new = X + np.random.default_rng(0).normal(size=X.shape) * X.std(axis=0)
    np.testing.assert_allclose(scaled.predict(new), bare.predict(new), atol=1e-4)
    assert certify(scaled).bound == pytest.approx(bare.generalisation_bound_, rel=1e-4)


@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
@pytest.mark.parametrize("params", [{"standardize": False}, {"fit_intercept": False}])
def test_a_scaler_is_refused_where_the_fit_is_not_invariant(params):
    pipeline = fitted(StandardScaler(), **params)
    pipeline.set_params(model__standardize=True, model__fit_intercept=True)  # too late
    with pytest.raises(UncertifiableError, match=r"not invariant.*CertifiedPipeline"):
        certify(pipeline)


def test_behind_a_scaler_a_column_that_is_constant_on_the_fold_has_no_part():
    fold = np.arange(200) < 50
    pipeline = Pipeline([("s", StandardScaler()), ("m", PACBayesLogisticClassifier())])
    pipeline.fit(np.column_stack([X, np.arange(200) > 190]), y, m__prior_rows=fold)
    without = PACBayesLogisticClassifier().fit(X, y, prior_rows=fold)
    assert certify(pipeline).bound == pytest.approx(without.generalisation_bound_)
    assert pipeline[-1].coef_[0, -1] == pipeline[-1].posterior_.std[-2] == 0


def test_selection_by_dtype_is_accepted_as_an_assumption():
    step = columns(StandardScaler(), make_column_selector(dtype_include="number"))
    certificate = certify(fitted(step, data=pd.DataFrame(X, columns=list("abcde"))))
    assert any("make_column_selector" in line for line in certificate.assumptions)


def test_a_certified_pipeline_does_not_cover_the_steps_before_it():
    inner = make_certified_pipeline(PCA(4), PACBayesLogisticClassifier())
    with pytest.raises(UncertifiableError, match="Step 'standardscaler'"):
        certify(make_pipeline(StandardScaler(), inner).fit(X, y))
    outer = make_pipeline(FunctionTransformer(), inner).fit(X, y)
    assert certify(outer).bound == inner.generalisation_bound_


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (CalibratedClassifierCV(PACBayesLogisticClassifier()), "changes the predictions"),
        (BaggingClassifier(PACBayesLogisticClassifier()), "no wrapper"),
        (OneVsRestClassifier(PACBayesLogisticClassifier()), "no wrapper"),
        (FrozenEstimator(PACBayesLogisticClassifier()), "hides how"),
        (OwnPipeline([("model", PACBayesLogisticClassifier())]), "resample"),
        (OwnClassifier(), "subclass"),
        (LogisticRegression(), "holdout_certificate"),
        ("passthrough", "must end in"),
    ],
)
def test_wrappers_and_strangers_are_refused(model, message):
    with pytest.raises(UncertifiableError, match=message):
        certify(model)
    with pytest.raises(UncertifiableError, match=f"Step 'last'.*{message}"):
        certify(Pipeline([("last", model)]), assume_fixed=["last"])


def test_models_compared_by_hand_divide_delta():
    model = PACBayesLogisticClassifier().fit(X, y)
    own, certificate = model.certificate_, certify(model, n_candidates=7)
    errors, nats = round(own.empirical_risk * own.n_samples), own.kl + sum(own.charges.values())
    expected = beta.isf(0.05 / 7 * math.exp(-nats), errors + 1, own.n_samples - errors)
    assert certificate.bound == pytest.approx(expected, rel=1e-6)
    assert certificate.gibbs_bound > own.gibbs_bound
    assert certificate.class_bounds[0] > own.class_bounds[0]
    assert Certificate.from_json(certificate.to_json()).verify(model)
    assert model.certificate_ is own
    with pytest.warns(VacuousBoundWarning):
        certify(model, n_candidates=10**4000)


def test_an_altered_model_or_certificate_is_not_sealed_afresh():
    model = PACBayesLogisticClassifier().fit(X, y)
    model.coef_ = -model.coef_
    with pytest.raises(UncertifiableError, match="changed since its fit"):
        certify(model)
    model.coef_, model._certificate_ = -model.coef_, replace(model.certificate_, bound=0.01)
    with pytest.raises(UncertifiableError, match="changed since its fit"):
        certify(model)


def test_names_in_assume_fixed():
    pipeline = fitted(columns(FunctionTransformer(lambda X: X), remainder=PCA(2)))
    with pytest.raises(UncertifiableError, match="Step 's0__remainder'"):
        certify(pipeline, assume_fixed="a")
    assert certify(pipeline, assume_fixed=["s0"]).verify(pipeline)
    for wrong in (["s"], ["model"], [PCA()], None):
        with pytest.raises(ValueError, match="assume_fixed"):
            certify(pipeline, assume_fixed=wrong)


def test_bad_input():
    with pytest.raises(NotFittedError):
        certify(make_pipeline(StandardScaler(), PACBayesLogisticClassifier()))
    for wrong in (0, 1.5, True):
        with pytest.raises(ValueError, match="n_candidates"):
            certify(PACBayesLogisticClassifier(), n_candidates=wrong)
