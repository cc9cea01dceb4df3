"""What certify charges for a search, and how bound_scorer ranks one."""

import math
from functools import partial

import joblib
import numpy as np
import pytest
from scipy.stats import randint, uniform
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    RandomizedSearchCV,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skpacbayes import CertifiedPipeline, UncertifiableError, bound_scorer, certify
from skpacbayes import PACBayesLinearRegressor as Regressor
from skpacbayes import PACBayesLogisticClassifier as Classifier

X, y = make_classification(160, 4, n_redundant=0, class_sep=2, random_state=0)
TARGET = np.tanh(X[:, 0] / 3)
ONE_SPLIT = [(np.arange(100), np.arange(100, 160))]


def grid(model, parameters, **options):
    return GridSearchCV(model, parameters, **{"cv": ONE_SPLIT, **options})


def count(search, **options):
    """Return the number of candidates that were charged for."""
    return pytest.approx(math.exp(certify(search, **options).charges.get("search", 0)))


def certified(final=None):
    return CertifiedPipeline([("pca", PCA(3)), ("model", final or Classifier())])


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"alpha": [0.7, 1], "prior_variance": [0.1, 1]}, 1),
        ([{"objective": ["bound"]}, {"class_weight": [{0: 2, 1: 1}], "covariance": ["diag"]}], 1),
        ([{"max_iter": [400]}, {"tol": [1e-4]}], 1),
        ({"alpha": [0.7, 1], "random_state": [0, 1, 2]}, 3),
        ([{"alpha": [1]}, {"split_prior": [False, True]}, {"predictor": ["mean"]}], 3),
        ({"delta": [0.01], "fit_intercept": [False, True]}, 2),
        ({"bound": ["sbc"], "alpha": [0.5, 0.7], "prior_variance": [1.0]}, 2),
        ({"bound": ["sbc", "tight"], "alpha": [0.5, 0.7]}, 4),
    ],
)
@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
def test_a_grid_pays_for_its_distinct_candidates(parameters, expected):
    search = grid(Classifier(), parameters).fit(X, y)
    own = clone(search.best_estimator_).fit(X, y).certificate_
    assert search.best_estimator_.generalisation_bound_ == certify(search).bound
    assert count(search) == expected
    assert certify(search).bound == pytest.approx(own.with_delta(own.delta / expected).bound)
    assert certify(search).verify(search)


def test_a_transformer_parameter_with_a_free_name_is_charged():
    parameters = {"pca__tol": [0.0, 0.1], "model__tol": [1e-5, 1e-6]}
    plain = grid(Pipeline(certified().steps), parameters).fit(X, y)
    assert count(plain, assume_fixed=["pca"]) == 2
    # On a fold, every parameter changes the one model that is certified.
    assert count(grid(certified(), parameters).fit(X, y)) == 4


def test_a_randomised_search_counts_what_it_drew():
    distributions = {"alpha": uniform(0.7, 0.3), "random_state": randint(0, 3)}
    search = RandomizedSearchCV(Classifier(), distributions, n_iter=5, cv=ONE_SPLIT, random_state=0)
    drawn = {params["random_state"] for params in search.fit(X, y).cv_results_["params"]}
    assert 1 < len(drawn) < 5
    assert count(search) == len(drawn)


def test_a_halving_search_pays_for_its_whole_first_round():
    options = {"cv": ONE_SPLIT, "factor": 2, "random_state": 0}
    seeds = {"random_state": [0, 1, 2, 3]}
    search = HalvingRandomSearchCV(Classifier(), seeds, n_candidates=4, min_resources=80, **options)
    assert count(search.fit(X, y)) == 4
    options |= {"resource": "pca__n_components", "min_resources": 2, "max_resources": 4}
    search = HalvingGridSearchCV(certified(), {"model__random_state": [0, 1, 2]}, **options)
    assert search.fit(X, y).n_resources_ == [2, 4]
    assert count(search) == 3


def test_searches_over_steps_and_over_the_estimator():
    pipeline = Pipeline([("step", "passthrough"), ("model", Classifier())])
    models = [Classifier(alpha=1), Classifier(alpha=0.8), Classifier(random_state=1)]
    assert count(grid(pipeline, {"model": models}).fit(X, y)) == 2

    parameters = [{"step": [StandardScaler(), PCA(2)]}, {"model": [LogisticRegression()]}]
    assert count(grid(pipeline, parameters, refit=lambda _: 0).fit(X, y)) == 3
    for winner, message in [(1, "Step 'step'"), (2, "LogisticRegression")]:
        with pytest.raises(UncertifiableError, match=message):
            certify(grid(pipeline, parameters, refit=lambda _, i=winner: i).fit(X, y))


def test_steps_that_print_alike_are_told_apart():
    pipeline = Pipeline([("step", "passthrough"), ("model", Classifier())])
    steps = [FunctionTransformer(lambda X, i=i: X + i) for i in range(2)]
    steps += [FrozenEstimator(PCA().fit(X[i::2])) for i in range(2)]
    search = grid(pipeline, {"step": steps, "model__alpha": [0.9, 1]}).fit(X, y)
    assert count(search, assume_fixed=["step"]) == 4


def test_a_candidate_that_failed_still_counts():
    search = grid(certified(), {"pca__n_components": [3, 99]})
    with pytest.warns(FitFailedWarning), pytest.warns(UserWarning, match="non-finite"):
        search.fit(X, y)
    assert count(search) == 2


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_inside_a_certified_pipeline_is_free(routing):
    model = Classifier(prior_fraction=0.3)
    inner = grid(model, {"split_prior": [False, True]}, cv=2, error_score="raise")
    with config_context(enable_metadata_routing=routing):
        pipeline = certified(inner).fit(X, y)
    assert pipeline.certificate_.n_samples == 160 - pipeline["pca"].n_samples_ == 112
    assert "search" not in pipeline.certificate_.charges
    assert inner.best_estimator_.posterior_.mean.shape == (4,)
    assert model.prior_fraction == 0.3


def test_nested_searches_multiply():
    inner = grid(Classifier(), {"fit_intercept": [False, True]}, cv=2)
    pipeline = Pipeline([("step", FunctionTransformer()), ("model", inner)])
    outer = grid(pipeline, {"step__func": [None, np.tanh, np.arcsinh]}).fit(X, y)
    shipped = outer.best_estimator_[-1].best_estimator_
    assert count(outer) == count(outer.best_estimator_) == count(shipped) == 6
    inner = grid(certified(), {"pca__n_components": [3, 4]})
    assert count(Pipeline([("f", FunctionTransformer()), ("s", inner)]).fit(X, y)) == 2


def test_refused_searches():
    class Adaptive(GridSearchCV):
        pass

    with pytest.raises(UncertifiableError, match="earlier scores"):
        certify(Adaptive(Classifier(), {"alpha": [1]}, cv=ONE_SPLIT).fit(X, y))
    with pytest.raises(NotFittedError):
        certify(grid(Classifier(), {"alpha": [1]}))
    search = grid(Classifier(), {"alpha": [1]}).fit(X, y)
    with pytest.raises(UncertifiableError, match="refit=True"):
        certify(search.set_params(refit=False).fit(X, y))  # the earlier winner is still there


@pytest.mark.parametrize(
    ("model", "parameters"),
    [
        (Classifier(), {"delta": [0.05, 0.5]}),
        (certified(), {"model": [Classifier(), Classifier(delta=0.5)]}),
        (grid(Classifier(), {}, cv=2), {"param_grid": [{"delta": [0.05]}, {"delta": [0.5]}]}),
    ],
)
def test_a_search_over_delta_is_refused(model, parameters):
    with pytest.raises(UncertifiableError, match="delta"):
        certify(grid(model, parameters).fit(X, y))


def test_searches_that_change_the_risk():
    search = grid(Regressor(), {"loss_cap": [0.5, 2.0]}).fit(X, TARGET)
    assert count(search) == 2
    assert certify(search).loss_cap == search.best_params_["loss_cap"]
    assert any("different risks" in line for line in certify(search).assumptions)
    with pytest.raises(UncertifiableError, match="target_range"):
        certify(grid(Regressor(), {"target_range": [(-1, 1), (-2, 2)]}).fit(X, TARGET))
    same = {"target_range": [(-1, 1), np.array([-1, 1])]}
    assert certify(grid(Regressor(), same).fit(X, TARGET)).target_range == (-1, 1)


def test_bound_scorer_ranks_by_the_training_fold():
    search = grid(Classifier(), {"predictor": ["mean", "rounded"]}, scoring=bound_scorer).fit(X, y)
    bounds = [
        Classifier(**params).fit(X[:100], y[:100]).generalisation_bound_
        for params in search.cv_results_["params"]
    ]
    assert list(-search.cv_results_["mean_test_score"]) == bounds
    assert search.best_index_ == np.argmin(bounds)


@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
def test_bound_scorer_ranks_an_infinite_bound_last():
    model = Regressor(bound="sbc", alpha=0.5, target_range=(-1, 1), feature_norm_bound=20)
    assert model.set_params(prior_variance=1.0).fit(X, TARGET).generalisation_bound_ == math.inf
    search = grid(model, {"prior_variance": [1.0, 1e-4]}, scoring=bound_scorer, cv=2)
    assert search.fit(X, TARGET).best_index_ == 1
    assert np.isfinite(search.cv_results_["std_test_score"]).all()


@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
def test_bound_scorer_does_not_reward_a_cap_that_the_bound_all_but_reaches():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(4000, 1))
    target, caps = features[:, 0] + rng.normal(size=4000), [1e-9, 0.1, 0.2, 5.0]
    models = [Regressor(loss_cap=cap, split_prior=True).fit(features, target) for cap in caps]
    shares = np.array([model.generalisation_bound_ for model in models]) / caps
    scores = np.array([bound_scorer(model) for model in models])
    vacuous, informative = shares >= 1, shares <= 0.9
    near = ~vacuous & ~informative
    assert scores[vacuous].max() < scores[near].min() <= scores[near].max() < scores[-1]
    assert scores[-1] == -models[-1].generalisation_bound_ < -0.5
    search = grid(Regressor(), {"loss_cap": [1e-9, 5.0]}, scoring=bound_scorer, cv=2)
    assert search.fit(features, target).best_params_ == {"loss_cap": 5.0}
    assert np.isfinite(search.cv_results_["std_test_score"]).all()


def test_bound_scorer_does_not_reward_a_leak():
    pipeline = Pipeline([("pca", PCA()), ("model", Classifier())]).fit(X, y)
    with pytest.raises(UncertifiableError, match="pca"):
        bound_scorer(pipeline, X, y)
    scorer = partial(bound_scorer, assume_fixed=["pca"])
    assert scorer(pipeline, X, y) == -certify(pipeline, assume_fixed=["pca"]).bound


def spread_search(n_jobs):
    parameters = {"pca__n_components": [2, 4], "model__split_prior": [False, True]}
    search = grid(certified(), parameters, scoring=bound_scorer, n_jobs=n_jobs, error_score="raise")
    return certify(search.fit(X, y)), list(search.cv_results_["mean_test_score"])


def test_worker_processes_give_the_same_certificate():
    (certificate, scores), (serial, serial_scores) = spread_search(2), spread_search(None)
    assert certificate == serial
    assert scores == pytest.approx(serial_scores)


@pytest.mark.slow
def test_dask_gives_the_same_certificate():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            # Even with no dashboard, the scheduler serves HTTP on every interface unless told.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        certificate, scores = spread_search(2)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    serial, serial_scores = spread_search(None)
    assert sum(executed.values()) > 0
    assert certificate == serial
    assert scores == pytest.approx(serial_scores)


def test_metadata_requests_and_output_settings_leave_a_free_search_free():
    alphas = {"model__alpha": [0.8, 1]}
    with config_context(enable_metadata_routing=True):
        model = Classifier().set_fit_request(prior_rows=True)
        outer = grid(
            Pipeline([("scale", StandardScaler()), ("model", model)]).set_output(
                transform="pandas"
            ),
            alphas,
        ).fit(X, y)
        inner = certified(grid(Classifier(), {"alpha": [0.8, 1]}, cv=2)).fit(X, y)
    assert count(outer) == 1
    assert count(inner) == 1
