"""What each estimator around ours does to its bound: issued, charged or withheld."""

import gc
import inspect
import math
import pickle
import weakref

import numpy as np
import pytest
from sklearn import compose, ensemble, feature_selection, model_selection, multiclass, multioutput
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression, RANSACRegressor, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit, cross_validate
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.utils import all_estimators
from synthetic import Classifier, Regressor, make, may_be_vacuous

from skpacbayes import (
    CertifiedClassifier,
    CertifiedThresholdClassifier,
    UncertifiableError,
    bound_scorer,
    certify,
    certify_metrics,
    make_certified_pipeline,
    plot,
)
from skpacbayes._gate import surroundings

pytestmark = may_be_vacuous
X, y = make(Classifier, 120, 3)
TARGET = make(Regressor, 120, 3)[1]
C, R, SEEDS = Classifier(), Regressor(), {"random_state": [0, 1]}
ISSUED, CHARGED, WITHHELD = "issued", "charged", "withheld"
HALVING = {"cv": 2, "min_resources": 40, "factor": 2}


def outcome(estimator):
    try:
        return CHARGED if "search" in estimator.certificate_.charges else ISSUED
    except UncertifiableError:
        assert not hasattr(estimator, "generalisation_bound_")
        with pytest.raises(UncertifiableError):
            certify(estimator)
        return WITHHELD


def first(model):
    return model.estimators_[0]


def inner(model):
    return model.estimator_


def best(model):
    return model.best_estimator_


def last(model):
    return model[-1]


AROUND = [
    (make_pipeline(Normalizer(), StandardScaler(), C), last, ISSUED),
    (make_pipeline(SimpleImputer(), C), last, WITHHELD),
    (
        make_pipeline(LinearDiscriminantAnalysis(), CertifiedClassifier(LogisticRegression())),
        last,
        WITHHELD,
    ),
    (make_pipeline(PCA(), GridSearchCV(C, {}, cv=2)), lambda m: best(m[-1]), WITHHELD),
    (GridSearchCV(C, {"alpha": [0.8, 1]}, cv=2), best, ISSUED),
    (GridSearchCV(C, SEEDS, cv=2), best, CHARGED),
    (GridSearchCV(C, {"delta": [0.05, 0.5]}, cv=2), best, WITHHELD),
    (GridSearchCV(C, {}, cv=TimeSeriesSplit(2)), best, WITHHELD),
    (
        GridSearchCV(make_certified_pipeline(PCA(), C), {"pca__n_components": [1, 2]}, cv=2),
        best,
        CHARGED,
    ),
    (
        GridSearchCV(ensemble.VotingClassifier([("a", C)]), {"a__alpha": [0.8, 1]}, cv=2),
        lambda m: first(best(m)),
        CHARGED,
    ),
    (model_selection.RandomizedSearchCV(C, SEEDS, n_iter=2, cv=2), best, CHARGED),
    (model_selection.HalvingGridSearchCV(C, SEEDS, **HALVING), best, CHARGED),
    (model_selection.HalvingRandomSearchCV(C, SEEDS, n_candidates=2, **HALVING), best, CHARGED),
    (model_selection.FixedThresholdClassifier(C), inner, ISSUED),
    (model_selection.TunedThresholdClassifierCV(C, cv=2), inner, ISSUED),
    (model_selection.TunedThresholdClassifierCV(C, cv=0.5, refit=False), inner, WITHHELD),
    (compose.TransformedTargetRegressor(R), lambda m: m.regressor_, ISSUED),
    (
        compose.TransformedTargetRegressor(R, transformer=StandardScaler()),
        lambda m: m.regressor_,
        WITHHELD,
    ),
    (
        compose.ColumnTransformer([("a", feature_selection.SelectFromModel(C), [0, 1])]),
        lambda m: inner(m["a"]),
        WITHHELD,
    ),
    (FeatureUnion([("a", feature_selection.SelectFromModel(C))]), lambda m: inner(m["a"]), ISSUED),
    (feature_selection.SelectFromModel(C), inner, ISSUED),
    (
        make_pipeline(PCA(), feature_selection.SelectFromModel(C), LogisticRegression()),
        lambda m: inner(m[1]),
        WITHHELD,
    ),
    (feature_selection.RFE(C, step=2), inner, WITHHELD),
    (feature_selection.RFECV(C, step=2, cv=2), inner, WITHHELD),
    (ensemble.VotingClassifier([("a", C)]), first, ISSUED),
    (ensemble.VotingRegressor([("a", R)]), first, ISSUED),
    (ensemble.StackingClassifier([("a", C)], cv=2), first, ISSUED),
    (ensemble.StackingRegressor([("a", R)], cv=2), first, ISSUED),
    (
        ensemble.StackingClassifier([("a", LogisticRegression())], C, cv=2),
        lambda m: m.final_estimator_,
        WITHHELD,
    ),
    (ensemble.StackingRegressor([("a", Ridge())], R, cv=2), lambda m: m.final_estimator_, WITHHELD),
    (ensemble.BaggingClassifier(C, 1), first, WITHHELD),
    (ensemble.BaggingRegressor(R, 1), first, WITHHELD),
    (ensemble.AdaBoostRegressor(R, n_estimators=1), first, WITHHELD),
    (
        ensemble.GradientBoostingRegressor(init=clone(R), n_estimators=1),
        lambda m: m.init_,
        WITHHELD,
    ),
    (
        ensemble.GradientBoostingClassifier(init=clone(C), n_estimators=1),
        lambda m: m.init_,
        WITHHELD,
    ),
    (RANSACRegressor(R, min_samples=60, max_trials=1, random_state=0), inner, WITHHELD),
    (SelfTrainingClassifier(C), inner, WITHHELD),
    (CalibratedClassifierCV(C, cv=2), lambda m: m.calibrated_classifiers_[0].estimator, WITHHELD),
    (
        CalibratedClassifierCV(C, cv=2, ensemble=False),
        lambda m: m.calibrated_classifiers_[0].estimator,
        ISSUED,
    ),
    (multiclass.OneVsRestClassifier(C), first, ISSUED),
    (multiclass.OneVsOneClassifier(C), first, WITHHELD),
    (multiclass.OutputCodeClassifier(C, code_size=1, random_state=3), first, ISSUED),
    (multioutput.MultiOutputClassifier(C), first, ISSUED),
    (multioutput.MultiOutputRegressor(R), first, ISSUED),
    (multioutput.ClassifierChain(C), first, WITHHELD),
    (multioutput.RegressorChain(R), first, WITHHELD),
    (IterativeImputer(R, max_iter=1), lambda m: m.imputation_sequence_[0].estimator, WITHHELD),
    (CertifiedClassifier(C), inner, WITHHELD),
    (make_certified_pipeline(PCA(), C), last, WITHHELD),
    (CertifiedThresholdClassifier(C, {"recall": 0.3}), inner, ISSUED),
]
# These keep no fit of the estimator that they are given, or need weights, which ours do not take.
KEEP_NONE = {"SequentialFeatureSelector", "FrozenEstimator", "AdaBoostClassifier"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "find", "expected"), AROUND, ids=[type(each[0]).__name__ for each in AROUND]
)
def test_each_meta_estimator(model, find, expected):
    target = TARGET if is_regressor(model) else y
    if type(model).__module__ == "sklearn.multioutput":
        target = target[:, None]
    ours = find(pickle.loads(pickle.dumps(clone(model).fit(X, target))))
    assert outcome(ours) == expected
    assert ours.predict(np.zeros((2, ours.n_features_in_))).shape == (2,)


def takes_an_estimator(kind):
    names = {"estimator", "estimators", "regressor", "steps", "transformers", "transformer_list"}
    return bool(names & set(inspect.signature(kind).parameters))


def test_the_table_has_every_meta_estimator():
    listed = {type(model).__name__ for model, _, _ in AROUND} | KEEP_NONE
    assert {name for name, kind in all_estimators() if takes_an_estimator(kind)} <= listed


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_imbalanced_learns_meta_estimators():
    pytest.importorskip("imblearn")
    from imblearn import ensemble, over_sampling, pipeline, under_sampling
    from imblearn.utils.testing import all_estimators

    cases = [
        (pipeline.make_pipeline(StandardScaler(), C), last, ISSUED),
        (pipeline.make_pipeline(over_sampling.SMOTE(), C), last, WITHHELD),
        (pipeline.make_pipeline(under_sampling.RandomUnderSampler(), C), last, WITHHELD),
        (ensemble.BalancedBaggingClassifier(C, 1), lambda m: first(m)[-1], WITHHELD),
        (ensemble.EasyEnsembleClassifier(1, C), lambda m: first(m)[-1], WITHHELD),
        (make_certified_pipeline(over_sampling.SMOTE(), C), lambda m: m, ISSUED),
    ]
    for model, find, expected in cases:
        assert outcome(find(clone(model).fit(X, y))) == expected
    keep_none = {"RUSBoostClassifier", "InstanceHardnessThreshold", "ClusterCentroids"}
    listed = {type(model).__name__ for model, _, _ in cases} | keep_none
    assert {name for name, kind in all_estimators() if takes_an_estimator(kind)} <= listed


class Unknown(BaseEstimator):
    def fit(self, X, y):
        self.inner_ = Classifier().fit(X, y)
        return self


class Script:
    def run(self):
        return Classifier().fit(X, y)


def test_an_unknown_estimator_is_withheld_until_vouched_for_and_other_code_is_not():
    ours = Unknown().fit(X, y).inner_
    with pytest.raises(UncertifiableError, match=r"(?s)'Unknown'.*assume_fixed=\['Unknown'\]"):
        _ = ours.certificate_
    vouched = certify(ours, assume_fixed=["Unknown"])
    assert vouched.bound == Script().run().generalisation_bound_
    assert any("'Unknown'" in text for text in vouched.assumptions)
    assert outcome(ours.fit(X, y)) == ISSUED


def test_a_subclass_with_its_own_predict_is_withheld():
    class Contrary(Classifier):
        def predict(self, X):
            return 1 - super().predict(X)

    assert not hasattr(Contrary().fit(X, y), "generalisation_bound_")


def coin_flips(n_rows, n_columns):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, n_columns)), rng.integers(2, size=n_rows)


@pytest.mark.parametrize(
    ("steps", "shape"),
    [
        ((LinearDiscriminantAnalysis(), C), (600, 200)),
        ((feature_selection.SelectKBest(k=60), Classifier(split_prior=True)), (300, 5000)),
    ],
)
def test_coin_flips_get_no_number_and_without_the_gate_a_false_one(steps, shape, monkeypatch):
    rows, coins = coin_flips(*shape)
    pipeline = clone(make_pipeline(*steps)).fit(rows, coins)
    ways = (
        lambda: pipeline[-1].generalisation_bound_,
        lambda: certify(pipeline),
        lambda: certify(make_pipeline(pipeline[-1])),
        lambda: certify_metrics(pipeline, rows, coins, "accuracy"),
        lambda: certify_metrics(pipeline[-1], pipeline[0].transform(rows), coins, "accuracy"),
        lambda: plot.BoundTermsDisplay.from_estimator(pipeline[-1]),
    )
    for way in ways:
        with pytest.raises(UncertifiableError, match="make_certified_pipeline"):
            way()
    assert clone(make_certified_pipeline(*steps)).fit(rows, coins).generalisation_bound_ > 0.5
    monkeypatch.setattr(surroundings, "callers", lambda _: [])
    assert pipeline.fit(rows, coins)[-1].generalisation_bound_ < 0.4


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["threads", "processes"])
def test_workers_hide_nothing(backend):
    from joblib import parallel_config

    voting = ensemble.VotingClassifier([("a", C), ("b", C)], n_jobs=2)
    with parallel_config(prefer=backend):
        assert outcome(first(make_pipeline(PCA(), voting).fit(X, y)[-1])) == WITHHELD
        assert outcome(first(ensemble.BaggingClassifier(C, 2, n_jobs=2).fit(X, y))) == WITHHELD
        assert outcome(best(GridSearchCV(C, SEEDS, cv=2, n_jobs=2).fit(X, y))) == CHARGED
        assert outcome(inner(CertifiedClassifier(C, n_jobs=2).fit(X, y))) == WITHHELD
        for step, expected in (StandardScaler(), ISSUED), (PCA(), WITHHELD):
            found = cross_validate(
                make_pipeline(step, C), X, y, cv=2, n_jobs=2, return_estimator=True
            )
            assert outcome(found["estimator"][0][-1]) == expected


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize("cv", [GroupKFold(2), 2])
def test_groups_that_reach_the_splitter_alone_withhold_the_bound(cv):
    groups = np.arange(120) // 3
    found = cross_validate(C, X, y, groups=groups, cv=cv, return_estimator=True)["estimator"][0]
    for ours in found, best(GridSearchCV(C, {}, cv=cv).fit(X, y, groups=groups)):
        with pytest.raises(UncertifiableError, match="enable_metadata_routing"):
            _ = ours.generalisation_bound_


def test_a_threshold_is_behind_the_same_gate():
    rows, labels = make(Classifier, 700, 3)
    frozen = FrozenEstimator(LogisticRegression().fit(rows[600:], labels[600:]))
    rows, labels = rows[:600], labels[:600]
    for chooser in (
        CertifiedThresholdClassifier(Classifier(split_prior=True), {"recall": 0.5}),
        CertifiedThresholdClassifier(frozen, {"recall": 0.5}, held_out=True),
    ):
        with pytest.warns(UserWarning, match="not certified"):
            pipeline = make_pipeline(SimpleImputer(), chooser).fit(rows, labels)
        assert pipeline.score(rows, labels) > 0.6 and not hasattr(chooser, "certificate_")
        alone = clone(chooser).fit(rows, labels).certificate_
        search = GridSearchCV(chooser, {"pos_label": [0, 1]}, cv=2).fit(rows, labels)
        assert "search" not in alone.charges
        assert best(search).certificate_.charges["search"] == pytest.approx(math.log(2))


def test_nothing_of_the_surroundings_is_kept():
    pipeline = make_pipeline(PCA(), Classifier()).fit(X, y)
    ours, others = pipeline[-1], [weakref.ref(pipeline), weakref.ref(pipeline[0])]
    del pipeline
    gc.collect()
    assert outcome(ours) == WITHHELD and [each() for each in others] == [None, None]


def test_a_withheld_fit_prints_no_bound(capsys):
    make_pipeline(PCA(), Classifier(verbose=1)).fit(X, y)
    assert "bound" not in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_a_search_ranks_by_no_false_bound_outside_our_wrappers():
    search = GridSearchCV(C, {"alpha": [0.8, 1]}, scoring=bound_scorer, cv=2)
    with pytest.warns(UserWarning, match="(?s)Scoring failed.*'pca'"):
        assert np.isnan(make_pipeline(PCA(), clone(search)).fit(X, y)[-1].best_score_)
    assert make_pipeline(StandardScaler(), clone(search)).fit(X, y)[-1].best_score_ < 0
    assert make_certified_pipeline(PCA(), clone(search)).fit(X, y)[-1].best_score_ < 0
