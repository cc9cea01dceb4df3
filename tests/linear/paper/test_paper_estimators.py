"""The paper's modes as a user meets them: grids, priors, parameters, formats and errors."""

import itertools
import math

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV

from skpacbayes import PACBayesLinearRegressor, PACBayesLogisticClassifier, VacuousBoundWarning
from skpacbayes._core.sides import Dealer
from skpacbayes._linear.paper.grids import Envelope, classifier_grid, regressor_grid

N_ROWS = 500
# Twice the paper's figure often passes 1 on so few rows.
may_be_vacuous = pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")


def regressor(**params):
    declared = {"bound": "sbc", "feature_norm_bound": 1, "target_range": (-1, 1)}
    return PACBayesLinearRegressor(**{**declared, **params})


def classifier(**params):
    return PACBayesLogisticClassifier(bound="sbc", **params)


def data(make=regressor, n_rows=N_ROWS, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 5)) * (rng.random((n_rows, 5)) < 0.8)
    X[:, 1] += X[:, 0] + 0.1
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    y = X @ [0.6, -0.3, 0.3, 0, 0.1] + rng.uniform(-0.1, 0.1, n_rows)
    return (X, y) if make is regressor else (3 * X, (y > 0.1).astype(int))


both = pytest.mark.parametrize("make", [regressor, classifier])


@pytest.mark.parametrize("informed", [False, True])
@pytest.mark.parametrize(("n_samples", "dimension"), [(1, 1), (1000, 10), (10**6, 10_000)])
def test_grid_weights_sum_to_at_most_one(n_samples, dimension, informed):
    free = regressor(bound="softened", split_prior=informed)._settings()
    softened = regressor_grid(n_samples, dimension, Envelope(3, 50), free)
    for grid, n_axes in [(classifier_grid(n_samples, dimension, free), 2), (softened, 3)]:
        # A point's weight is a product over the axes, so each is summed by itself.
        for axis, reason in enumerate(["alpha", "prior variance", "softening threshold"][:n_axes]):
            points = [grid.point(*np.roll([rung, 0, 0], axis)) for rung in range(-300, 301)]
            assert 0.8 < math.fsum(math.exp(-point.charges[reason]) for point in points) <= 1


@may_be_vacuous
@both
def test_grids_owe_nothing_to_the_rows(make):
    """Whatever the data, "auto" lands on a point of one grid and pays that point's charge."""
    free = make()._settings()
    grid = classifier_grid(N_ROWS, 6, free)
    if make is regressor:
        grid = regressor_grid(N_ROWS, 6, Envelope(2**0.5, 1), free)
    points = [grid.point(*rungs) for rungs in itertools.product(range(-12, 13), repeat=2)]
    for seed, shrink in enumerate([1, 0.2]):
        X, y = data(make, seed=seed)
        model = make().fit(shrink * X, y)
        chosen = pytest.approx((model.alpha_, model.prior_variance_))
        (point,) = [point for point in points if (point.alpha, point.prior_variance) == chosen]
        assert dict(model.certificate_.charges) == pytest.approx(point.charges)


@may_be_vacuous
@both
@pytest.mark.parametrize("half", [0, 1])
def test_an_informed_prior_sees_only_the_other_rows(make, half, fixed_deal):
    X, y = data(make)
    prior_rows = np.arange(N_ROWS) < 100
    first = Dealer(3, bytes).deal("halves", 400, [200]).hands() == 0
    masks = [np.append(np.zeros(100, dtype=bool), mask) for mask in (first, ~first)]
    base = make(split_prior=True, random_state=3, alpha=0.5, prior_variance=0.1)

    def centre(changed=None, **params):
        X_new, y_new = X.copy(), y.copy()
        if changed is not None:
            X_new[changed], y_new[changed] = X[changed, ::-1] / 2, 0
        model = clone(base).set_params(**params).fit(X_new, y_new, prior_rows=prior_rows)
        return model.prior_[half].mean

    expected = centre()
    others = {"objective": "bound", "covariance": "diag", "tol": 0.1, "max_iter": 20, "alpha": 0.4}
    if make is classifier:
        others["class_weight"] = "balanced"
    np.testing.assert_array_equal(centre(masks[half], **others), expected)
    for changed in (masks[1 - half], prior_rows):
        assert np.linalg.norm(centre(changed) - expected) > 1e-3
    assert np.linalg.norm(centre(random_state=4) - expected) > 1e-3


@pytest.mark.parametrize("bound", ["sbc", "closed_form"])
@pytest.mark.parametrize("objective", ["loss", "bound"])
def test_an_infeasible_variance_fits_and_reports_inf(bound, objective):
    X, y = data()
    model = regressor(bound=bound, objective=objective, alpha=1, prior_variance=1)
    with pytest.warns(VacuousBoundWarning, match=r"must be below .* = 0\.001, and is 1\."):
        model.fit(X, y)
    assert model.generalisation_bound_ == model.certificate_.gibbs_bound == math.inf
    assert model.certificate_.is_vacuous
    assert model.certificate_.n_samples == N_ROWS
    assert model.score(X, y) > 0.9


def test_feasibility_ends_at_the_limit_unless_the_loss_is_softened():
    X, y = data()
    below = regressor(alpha=0.5, prior_variance=0.49).fit(X, y)
    assert math.isfinite(below.generalisation_bound_)
    with pytest.warns(VacuousBoundWarning):
        regressor(alpha=0.5, prior_variance=0.5).fit(X, y)
    for model in (
        regressor(bound="softened", alpha=0.5, prior_variance=50),
        regressor(alpha=2),
        regressor(prior_variance=1e6),
    ):
        assert math.isfinite(model.fit(X, y).generalisation_bound_)


def test_grid_search_runs_through_infeasible_pairs():
    search = GridSearchCV(
        regressor(),
        {"alpha": [0.5, 1], "prior_variance": [0.05, 10]},
        scoring=lambda model, X, y: -min(model.generalisation_bound_, 1e6),
        cv=2,
        error_score="raise",
    )
    with pytest.warns(VacuousBoundWarning):
        search.fit(*data())
    assert search.best_params_ == {"alpha": 0.5, "prior_variance": 0.05}
    assert np.count_nonzero(search.cv_results_["mean_test_score"] == -1e6) == 3


@may_be_vacuous
@both
@pytest.mark.parametrize("objective", ["loss", "bound"])
def test_alpha_and_variance_shape_the_model(make, objective):
    X, y = data(make)

    def size(alpha, variance):
        model = make(alpha=alpha, prior_variance=variance, objective=objective).fit(X, y)
        return np.linalg.norm(model.posterior_.mean)

    assert 1.2 * size(0.4, 0.01) < min(size(0.7, 0.01), size(0.4, 0.1))


@may_be_vacuous
@pytest.mark.parametrize("split_prior", [False, True])
def test_the_loss_posterior_is_laplace_for_the_tempered_likelihood(split_prior):
    X, y = data(classifier)
    model = classifier(alpha=0.8, prior_variance=0.3, split_prior=split_prior, tol=1e-14).fit(X, y)
    centre = np.mean([prior.mean for prior in model.prior_], axis=0) if split_prior else 0
    Z, mean = np.column_stack([X, np.ones(N_ROWS)]), model.posterior_.mean
    weight, p = (N_ROWS / (1 + split_prior)) ** 0.8 / N_ROWS, expit(Z @ mean)
    np.testing.assert_allclose(weight * Z.T @ (y - p), (mean - centre) / 0.3, atol=1e-6)
    precision = weight * (Z.T * (p * (1 - p))) @ Z + np.eye(6) / 0.3
    np.testing.assert_allclose(model.posterior_.covariance() @ precision, np.eye(6), atol=1e-6)


@may_be_vacuous
@pytest.mark.parametrize(
    ("make", "params"),
    [(classifier, {}), (regressor, {}), (regressor, {"bound": "softened"})],
    ids=["classifier", "sbc", "softened"],
)
def test_the_bound_objective_is_tighter(make, params):
    X, y = data(make)
    for given in ({}, {"alpha": 0.6, "prior_variance": 0.05}):
        loss, bound = (
            make(objective=objective, **params, **given).fit(X, y).certificate_.gibbs_bound
            for objective in ("loss", "bound")
        )
        assert bound < loss


def test_auto_is_as_accurate_as_scikit_learn_and_its_bounds_cover_fresh_rows():
    (X, y), (X_new, y_new) = data(), data(n_rows=5000, seed=1)
    model = regressor().fit(X, y)
    ours, theirs = (
        np.abs(each.predict(X_new) - y_new).mean() for each in (model, LinearRegression().fit(X, y))
    )
    assert ours < min(1.03 * theirs, model.generalisation_bound_)

    (X, y), (X_new, y_new) = data(classifier), data(classifier, n_rows=5000, seed=1)
    model = classifier().fit(X, y)
    assert model.score(X_new, y_new) > LogisticRegression().fit(X, y).score(X_new, y_new) - 0.01
    assert 1 - model.score(X_new, y_new) < model.generalisation_bound_ < 1


@may_be_vacuous
@pytest.mark.parametrize("objective", ["loss", "bound"])
def test_class_weight_shifts_the_predictions(objective):
    X, y = data(classifier)
    plain, weighted = (
        classifier(objective=objective, class_weight=weight).fit(X, y).predict(X).mean()
        for weight in (None, {1: 8})
    )
    assert weighted > plain + 0.03


@both
@pytest.mark.parametrize("params", [{}, {"covariance": "diag"}, {"split_prior": True}], ids=str)
def test_sparse_input_gives_the_same_fit(make, params):
    X, y = data(make)
    dense, thin = (make(**params).fit(each, y) for each in (X, sparse.csr_matrix(X)))
    np.testing.assert_allclose(thin.coef_, dense.coef_, atol=1e-3)
    assert thin.generalisation_bound_ == pytest.approx(dense.generalisation_bound_, rel=1e-4)
    off_diagonal = dense.posterior_.covariance()[0, 1]
    assert (off_diagonal == 0) == ("covariance" in params)


def test_the_targets_unit_only_rescales_the_bound():
    X, y = data()
    small = regressor().fit(X, y)
    large = regressor(target_range=(-1e4, 1e4)).fit(X, 1e4 * y)
    assert large.generalisation_bound_ == pytest.approx(1e4 * small.generalisation_bound_, rel=1e-4)
    assert large.alpha_ < 0
    again = clone(large).set_params(alpha=large.alpha_, prior_variance=large.prior_variance_)
    assert math.isfinite(again.fit(X, 1e4 * y).generalisation_bound_)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"feature_norm_bound": None}, "Declare feature_norm_bound, a limit B"),
        ({"target_range": None}, "Declare target_range"),
        ({"feature_norm_bound": None, "target_range": None}, "every possible row, and target_r"),
        ({"target_range": (-0.1, 0.1)}, r"target in row \d+ is"),
        ({"bound": "closed_form", "fit_intercept": False}, "at least 6 weights.*got 5"),
        ({"bound": "closed_form", "split_prior": True}, "needs a prior with mean zero"),
        ({"loss_cap": 2}, "would ignore loss_cap"),
        ({"bound": "closed_form", "loss_cap": 2}, "would ignore loss_cap"),
        ({"softening": "sqrt"}, 'applies to bound="softened"'),
        ({"standardize": True}, "features as given"),
        ({"split_prior": True, "prior_fraction": 0.3}, "prior_fraction would be ignored"),
    ],
)
def test_meaningless_parameters_are_refused(params, message):
    with pytest.raises(ValueError, match=message):
        regressor(**params).fit(*data())


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("factor", [1.000001, 1e200])
def test_a_row_outside_the_norm_is_named(convert, factor):
    X, y = data()
    X[17] *= factor
    with pytest.raises(ValueError, match=r"row 17 have the norm 1(\.000001|e\+200), above"):
        regressor().fit(convert(X), y)


@both
def test_halves_need_two_rows(make):
    with pytest.raises(ValueError, match="needs at least 2"):
        make(split_prior=True).fit(*data(make), prior_rows=np.arange(N_ROWS) > 0)
