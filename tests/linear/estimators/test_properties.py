"""Any shape, dtype, scale and setting gives a sound certificate or a clear refusal."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from synthetic import Classifier, Regressor, may_be_vacuous, outputs

may_stop_early = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
quick = settings(max_examples=120, derandomize=True, deadline=None, database=None)

SHARED = {
    "alpha": st.just("auto") | st.floats(0, 2),
    "prior_variance": st.just("auto") | st.integers(-8, 8).map(lambda power: 10.0**power),
    "delta": st.sampled_from([1e-12, 0.05, 0.5, 0.99]),
    "objective": st.sampled_from(["auto", "loss", "bound"]),
    "split_prior": st.booleans(),
    "standardize": st.booleans(),
    "fit_intercept": st.booleans(),
    "covariance": st.sampled_from(["full", "diag"]),
    "max_iter": st.sampled_from([1, 50]),
}


@st.composite
def features(draw):
    n, d = draw(st.sampled_from([2, 3, 6, 20, 90])), draw(st.sampled_from([1, 2, 5, 25]))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    makers = [
        lambda: rng.normal(size=n),
        lambda: rng.standard_cauchy(n),
        lambda: rng.random(n) < 0.1,
        lambda: np.full(n, 0.1),
        lambda: np.zeros(n),
        lambda: np.arange(n) % 3,
    ]
    X = np.column_stack([makers[rng.integers(len(makers))]() for _ in range(d)]).astype(float)
    signal = X.sum(axis=1) + draw(st.sampled_from([0, 1])) * rng.normal(size=n)
    X = X * 10.0 ** (draw(st.sampled_from([0, 3, 9])) * rng.uniform(-1, 1, d)) + draw(
        st.sampled_from([0, 1e6])
    )
    X = X.astype(draw(st.sampled_from([np.float64, np.float32, np.int64])))
    return draw(st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_array]))(X), signal


def check(model, X, y):
    certificate = model.fit(X, y).certificate_
    assert certificate.empirical_risk <= certificate.bound < np.inf
    assert certificate.empirical_gibbs_risk <= certificate.gibbs_bound * (1 + 1e-12) < np.inf
    assert np.isfinite(outputs(model, X)).all()
    assert np.isfinite(model.posterior_.std).all()


@may_be_vacuous
@may_stop_early
@quick
@given(
    features(),
    st.sampled_from([2, 3, 5]),
    st.fixed_dictionaries(
        {},
        optional={
            **SHARED,
            "predictor": st.sampled_from(["rounded", "mean"]),
            "class_weight": st.sampled_from(["balanced", {0: 100.0}, {0: 0.0}]),
        },
    ),
)
def test_classifier(data, n_classes, params):
    X, signal = data
    check(Classifier(**params), X, np.argsort(np.argsort(signal)) * n_classes // len(signal))


@may_be_vacuous
@may_stop_early
@quick
@given(
    features(),
    st.sampled_from([1e-9, 1.0, 1e9]),
    st.sampled_from([None, "range", 1e-6, 1.0, 1e6]),
    st.fixed_dictionaries({}, optional=SHARED),
)
def test_regressor(data, scale, limit, params):
    X, signal = data
    if limit == "range":
        signal, params = np.clip(signal, -1, 3), {**params, "target_range": (-scale, 3 * scale)}
    elif limit is not None:
        params = {**params, "loss_cap": limit * scale}
    check(Regressor(**params), X, signal * scale)
