"""Ordinary inputs that must not spoil the model, or make its bound misleading."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from synthetic import Classifier, Regressor, both, make, may_be_vacuous

from skpacbayes import UncertifiableError, bound_scorer

pytestmark = may_be_vacuous

MODES = [
    {},
    {"objective": "bound"},
    {"split_prior": True},
    {"split_prior": True, "objective": "loss"},
]
modes = pytest.mark.parametrize("mode", MODES, ids=str)

_rng = np.random.default_rng(0)
X = _rng.normal(size=(600, 3))
T = X @ [1, 2, 3] + _rng.laplace(size=600)
SUMS = _rng.dirichlet([1, 1, 1], 600).sum(axis=1)
W = _rng.normal(size=(2000, 10))
S = W.sum(axis=1)
LABELS, VALUES = S + _rng.logistic(size=2000) > 0, S + _rng.normal(size=2000)


@both
@modes
@pytest.mark.parametrize(
    "column",
    [
        SUMS,
        -3e7 * SUMS,
        np.cumsum(_rng.dirichlet([1] * 200, 600), axis=1)[:, -1],
        _rng.dirichlet([1] * 5, 600).astype(np.float32).sum(axis=1),
    ],
    ids=["ones", "large", "long sum", "float32"],
)
def test_a_column_that_is_constant_up_to_rounding_gets_no_weight(kind, mode, column):
    assert np.ptp(column) > 0
    y, features = T if kind is Regressor else T > 0, X.astype(column.dtype)
    for seed in range(1 + bool(mode.get("split_prior"))):
        model = kind(random_state=seed, **mode).fit(np.column_stack([features, column]), y)
        without = kind(random_state=seed, **mode).fit(features, y)
        assert model.score(np.column_stack([features, column]), y) > without.score(X, y) - 0.02
        assert abs(np.ravel(model.coef_)[-1]) * np.ptp(column) < 1e-6


@pytest.mark.parametrize("mode", [*MODES, {"objective": "bound", "predictor": "mean"}], ids=str)
@pytest.mark.parametrize("value", [9999, 1e9])
def test_a_gross_feature_leaves_the_probabilities_useful(mode, value):
    spoilt = W.copy()
    spoilt[S.argmin(), 0] = value
    peer = make_pipeline(StandardScaler(), LogisticRegression()).fit(spoilt, LABELS)
    ours, theirs = (
        log_loss(LABELS, model.predict_proba(spoilt))
        for model in (Classifier(**mode).fit(spoilt, LABELS), peer)
    )
    assert ours < 1.1 * theirs


@modes
@pytest.mark.parametrize("value", [300, 1e6])
def test_a_gross_target_spoils_only_the_bound(mode, value):
    spoilt = VALUES.copy()
    spoilt[7] = value
    model = Regressor(**mode).fit(W, spoilt)
    assert np.abs(model.predict(W) - VALUES).mean() < 0.9
    assert model.certificate_.loss_cap > 0.9 * value


@pytest.mark.parametrize(("loss", "sign"), [("absolute_error", 1), ("squared_error", -1)])
def test_a_target_piled_at_an_end_of_its_range_is_fitted_as_it_is_predicted(loss, sign):
    y, limits = sign * np.maximum(0, 1000 * (VALUES - 2)), sorted((0, sign * 2e4))
    default, tightest, split = (
        Regressor(target_range=limits, loss=loss, **mode).fit(W, y) for mode in MODES[:3]
    )
    power = 1 if loss == "absolute_error" else 2
    best = np.mean(np.abs(sign * np.maximum(0, 1000 * (S - 2)) - y) ** power)
    for model in (default, split):
        assert np.mean(np.abs(model.predict(W) - y) ** power) < 1.1 * best
    # A squared range is so wide that the best-certified model is a constant.
    assert power == 2 or default.generalisation_bound_ < 1.2 * tightest.generalisation_bound_


@pytest.mark.parametrize(
    "mode", [*MODES, {"predictor": "mean"}, {"bound": "sbc"}, {"fit_intercept": False}], ids=str
)
@pytest.mark.parametrize("weights", [[1, 0, 1], [0, 1, 1], [0, 1]], ids=str)
def test_a_class_of_weight_zero_is_never_predicted(mode, weights):
    y = np.digitize(T, [-2, 2] if len(weights) == 3 else [0])
    model = Classifier(class_weight=dict(enumerate(weights)), **mode).fit(X, y)
    predictions = model.predict(np.vstack([X, 30 * X, 1e6 * X]))
    assert set(predictions) == set(np.flatnonzero(weights))
    assert model.certificate_.class_bounds[weights.index(0)] == 1
    kept = y != weights.index(0)
    assert model.score(X[kept], y[kept]) > (0.75 if mode.get("fit_intercept", True) else 0.5)


@pytest.mark.slow
@pytest.mark.parametrize("mode", [*MODES, {"split_prior": True, "prior_fraction": 0.8}], ids=str)
@pytest.mark.parametrize(
    ("n_ids", "container"), [(150, np.asarray), (60, np.asarray), (90, sparse.csr_array)]
)
def test_categories_that_fix_the_target_leave_the_bound_above_the_error(mode, n_ids, container):
    for seed in range(2):
        rng = np.random.default_rng(seed)
        prices, ids = 5 * rng.normal(size=n_ids), rng.integers(n_ids, size=400)
        rows = container(np.eye(n_ids)[ids])
        model = Regressor(**mode).fit(rows, prices[ids])
        if not hasattr(model, "certificate_"):  # a join would give the very same table
            with pytest.raises(UncertifiableError, match="exact copies"):
                model.generalisation_bound_  # noqa: B018
            model.fit(rows, prices[ids], groups=range(400))
        error = np.abs(model.predict(container(np.eye(n_ids))) - prices).mean()
        assert error <= model.generalisation_bound_
        assert -bound_scorer(model) >= error


def test_a_noiseless_target_keeps_a_tiny_bound():
    for mode in MODES:
        assert Regressor(**mode).fit(W, S).generalisation_bound_ < 1e-5


@pytest.mark.parametrize("positives", [0.5, 0.1])
@pytest.mark.parametrize("n_rows", [30, 60, 200])
def test_a_small_default_fit_ranks_the_rows(n_rows, positives):
    for seed in range(6):
        features, score = make(Regressor, n=n_rows, d=3, seed=seed, noise=4)
        y = score > np.quantile(score, 1 - positives)
        scores = Classifier().fit(features, y).decision_function(features)
        peer = LogisticRegression().fit(features, y).decision_function(features)
        assert roc_auc_score(y, scores) > roc_auc_score(y, peer) - 0.05
        assert np.ptp(scores) > 0


def test_a_threshold_can_be_tuned_on_a_small_weak_fit():
    for seed in range(2):
        features, score = make(Regressor, n=60, d=2, seed=seed, noise=8)
        tuned = TunedThresholdClassifierCV(Classifier()).fit(features, score > 3)
        assert tuned.best_score_ >= 0.5
