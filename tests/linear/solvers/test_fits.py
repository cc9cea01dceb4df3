"""The solvers reach what plainer methods reach, by each of their routes."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, QuantileRegressor, Ridge
from synthetic import Classifier, Regressor, both, make, may_be_vacuous, outputs
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from skpacbayes._linear.settings import Stop
from skpacbayes._linear.solvers import columns, newton
from skpacbayes._linear.solvers.lattice_points import Quadratic, Rounder
from skpacbayes._linear.solvers.regression_mean import fit_regression
from skpacbayes._linear.solvers.rows import Rows, Weighting
from skpacbayes._linear.solvers.training_losses import LogisticLoss
from skpacbayes._linear.trusted.blocks import Coordinates
from skpacbayes._linear.trusted.losses import ErrorLoss
from skpacbayes._rows import passes
from skpacbayes._rows.passes import threaded
from skpacbayes._rows.table import Table


def plain_rows(X, y):
    return Rows(Table(X, y), Coordinates.identity(X.shape[1], False))


@pytest.mark.parametrize(
    ("n", "d", "n_classes"),
    [(300, 5, 2), (300, 5, 3), (300, 450, 2), (300, 60, 3), (30_000, 4, 2)],
    ids=["direct", "classes", "by CG", "classes by CG", "by a sample's Hessian"],
)
def test_newton_matches_scikit_learn(n, d, n_classes):
    X, y = make(Classifier, n=n, d=d, n_classes=n_classes)
    n_scores = n_classes if n_classes > 2 else 1
    problem = newton.Problem(plain_rows(X, y), Weighting(), LogisticLoss(), np.ones(d), n_scores)
    solution = newton.minimise(problem, None, stop=Stop(max_iter=100, tol=1e-13))
    expected = LogisticRegression(fit_intercept=False, tol=1e-10, max_iter=1000).fit(X, y).coef_
    assert solution.converged
    np.testing.assert_allclose(solution.weights, expected, atol=1e-3)


def test_a_sample_s_hessian_is_not_used_where_it_misses_a_rare_column():
    X, y = make(Classifier, n=30_000, d=4)
    X[:, 3] *= 50 * (np.arange(30_000) % 3001 == 7)
    problem = newton.Problem(plain_rows(X, y), Weighting(), LogisticLoss(), np.ones(4))
    solution = newton.minimise(problem, None, stop=Stop(max_iter=30, tol=1e-12))
    assert solution.converged
    assert np.abs(problem.expand(solution.weights).gradient).max() < 1e-2


@pytest.mark.parametrize("d", [5, 450])
def test_the_squared_loss_is_ridge(d):
    X, y = make(Regressor, d=d)
    fit = fit_regression(
        plain_rows(X, y),
        ErrorLoss(2),
        np.ones(d),
        Weighting(),
        temperature=0.5,
        variance=0.1,
        stop=Stop(max_iter=100, tol=1e-13),
    )
    np.testing.assert_allclose(
        fit.weights[0], Ridge(10, fit_intercept=False).fit(X, y).coef_, atol=1e-4
    )


def test_the_absolute_loss_is_all_but_least_absolute_deviations():
    X, y = make(Regressor, n=400)
    y[::20] += 30
    fit = fit_regression(
        plain_rows(X, y), ErrorLoss(), np.ones(5), Weighting(), stop=Stop(max_iter=100, tol=1e-9)
    )
    best = QuantileRegressor(alpha=0, fit_intercept=False).fit(X, y)
    assert np.abs(X @ fit.weights[0] - y).mean() < 1.001 * np.abs(best.predict(X) - y).mean()


def test_rounding_makes_up_for_each_coordinate_with_the_others():
    rng = np.random.default_rng(0)
    hessian = 0.95 ** np.abs(np.subtract.outer(range(12), range(12)))
    quadratic = Quadratic(5 * rng.normal(size=12), hessian[None])
    (point,) = Rounder(quadratic, np.zeros(12, dtype=bool)).round(np.ones(1), np.zeros(1))
    assert np.array_equal(point, point.round())
    ours, nearest = quadratic.at(np.array([point, quadratic.centre.round()]))
    assert ours < nearest


@both
@may_be_vacuous
@pytest.mark.parametrize(
    "mode", [{}, {"split_prior": True}, {"split_prior": True, "alpha": 0.5}], ids=str
)
def test_empty_columns_are_left_out_of_the_solvers(kind, mode, monkeypatch):
    dense, y = make(kind, n=400, d=6, n_classes=3)
    X = sparse.hstack(
        [sparse.csr_array((400, 3000)), dense * (dense > -1), sparse.csr_array((400, 9))]
    ).tocsr()
    narrow = kind(**mode).fit(X, y)
    monkeypatch.setattr(columns.Columns, "in_use", lambda table: None)
    whole = kind(**mode).fit(X, y)
    assert not narrow.coef_[..., :3000].any()
    assert narrow.score(X, y) > whole.score(X, y) - 0.02
    assert narrow.certificate_.bound < 1.1 * whole.certificate_.bound
    assert narrow.certificate_.gibbs_bound < 1.1 * whole.certificate_.gibbs_bound


@pytest.fixture
def many_blocks(monkeypatch):
    monkeypatch.setattr(passes, "_CACHE_ENTRIES", 1)
    controller, _ = passes._libraries()
    monkeypatch.setattr(passes, "_libraries", lambda: (controller, 4))


@both
@pytest.mark.usefixtures("many_blocks")
@pytest.mark.parametrize("split_prior", [False, True])
def test_the_result_does_not_depend_on_the_number_of_threads(kind, split_prior):
    X, y = make(kind, n=3000)
    fits = []
    for limit in (1, 3):
        with threadpool_limits(limit):
            fits.append(kind(split_prior=split_prior).fit(X, y))
    assert fits[0].certificate_ == fits[1].certificate_
    np.testing.assert_array_equal(outputs(fits[0], X), outputs(fits[1], X))


@pytest.mark.usefixtures("many_blocks")
@pytest.mark.parametrize("limit", [1, 2])
def test_blocks_get_the_threads_that_blas_was_allowed(limit):
    table, meeting = (
        Table(np.ones((256 * 8, 1)), np.ones(256 * 8)),
        threading.Barrier(limit, timeout=20),
    )

    def blas():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    def thread(chunk):
        meeting.wait()
        return {threading.get_ident()}

    with threadpool_limits(limit):
        with passes.block_threads():
            assert blas() == {1}
            assert len(table.reduce(thread, set.union)) == limit
            with np.errstate(over="raise"), pytest.raises(FloatingPointError):
                table.reduce(lambda chunk: chunk.X * 1e308 * 10)
        assert blas() == {limit}


@both
@pytest.mark.usefixtures("many_blocks")
@pytest.mark.parametrize("split_prior", [False, True])
def test_no_pass_over_blocks_wakes_blas(kind, split_prior, monkeypatch):
    """Each of its many small products would start BLAS's threads, which then spin."""
    (X, y), held = make(kind, n=3000), set()

    def spy(function, blocks):
        held.add(max(passes._blas_threads()) == 1)
        return threaded(function, blocks)

    monkeypatch.setattr(passes, "threaded", spy)
    with threadpool_limits(2):
        kind(split_prior=split_prior).fit(X, y)
    assert held == {True}


@pytest.mark.usefixtures("many_blocks")
@pytest.mark.parametrize("limit", [1, 2])
def test_with_no_blas_in_sight_blocks_keep_to_the_limit_on_openmp(limit, monkeypatch):
    openmp = ThreadpoolController().select(user_api="openmp")
    if not openmp.info():
        pytest.skip("scikit-learn was built without OpenMP")
    monkeypatch.setattr(passes, "_libraries", lambda: (openmp, 4))
    with threadpool_limits(limit), passes.block_threads():
        assert len(threads_at_work()[1]) <= limit


def test_fits_in_several_threads_give_blas_its_threads_back():
    X, y = make(Classifier)
    with threadpool_limits(2), ThreadPoolExecutor(2) as pool:
        bounds = {
            model.generalisation_bound_
            for model in pool.map(lambda _: Classifier().fit(X, y), range(4))
        }
        assert {
            each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"
        } == {2}
    assert len(bounds) == 1


@pytest.mark.usefixtures("many_blocks")
def test_blocks_run_in_the_caller_s_thread_once_the_pool_takes_no_work():
    with threadpool_limits(2), passes.block_threads():
        passes._pool.get()[0].shutdown()
        assert Table(np.ones((2000, 1)), np.ones(2000)).reduce(lambda chunk: len(chunk.y)) == 2000


def threads_at_work():
    """Return the most threads of a BLAS, and how many threads take blocks."""
    table = Table(np.ones((256 * 8, 1)), np.ones(256 * 8))
    blas = max(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")
    return blas, table.reduce(lambda chunk: {threading.current_thread()}, set.union)


@pytest.mark.usefixtures("many_blocks")
def test_a_fit_in_a_worker_thread_keeps_to_the_main_thread_s_limit():
    def fit():
        with passes.block_threads():
            blas, workers = threads_at_work()
            return blas == 1 or workers == {threading.current_thread()}

    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        assert pool.submit(fit).result()
        assert threads_at_work()[0] == 2


@pytest.mark.usefixtures("many_blocks")
def test_fits_side_by_side_share_the_limit():
    meeting = threading.Barrier(2, timeout=20)

    def other_fit():
        with passes.block_threads():
            meeting.wait()
            meeting.wait()

    with threadpool_limits(2), ThreadPoolExecutor(1) as pool, passes.block_threads():
        pool.submit(other_fit)
        meeting.wait()
        found = threads_at_work()
        meeting.wait()
    assert found == (1, {threading.current_thread()})
