"""What every bound has in common, and the errors for input outside its conditions."""

import inspect
import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skpacbayes import bounds

VALID = {
    "alpha": 0.5,
    "budget": 0.1,
    "centre_norm": 1.0,
    "counts": None,
    "delta": 0.05,
    "dimension": 6,
    "empirical_log_loss": 0.1,
    "empirical_risk": 0.1,
    "empirical_softened_risk": 0.1,
    "feature_norm_bound": 1.0,
    "kl": 1.0,
    "log_moment": 2.0,
    "loss_cap": 3.0,
    "losses": [1.0],
    "max_loss": 1.0,
    "maximum": 2.0,
    "n_errors": 1,
    "n_samples": 100,
    "order": 1,
    "posterior_variance": 0.1,
    "prior_variance": 1e-4,
    "rate": 0.5,
    "scale": 0.5,
    "softening": "clip",
    "tail_moment": 0.0,
    "target_bound": 1.0,
    "third_moment": 0.0,
    "variance": 0.25,
}
PARAMETERS = {name: inspect.signature(getattr(bounds, name)).parameters for name in bounds.__all__}
RISK_BOUNDS = [name for name in PARAMETERS if name.endswith("_bound")]


def call(name, **changes):
    """Call a function with those of the valid or changed arguments that it takes."""
    values = VALID | ({"max_loss": np.tanh} if name.startswith("gaussian") else {}) | changes
    if name.startswith("split"):
        values |= {key: (values[key],) * 2 for key in ("kl", "log_moment", "n_samples", "alpha")}
    return getattr(bounds, name)(**{key: values[key] for key in PARAMETERS[name]})


def bound_at(name, errors, n, **changes):
    risk = errors / n
    risks = {"empirical_risk": risk, "empirical_softened_risk": risk, "n_errors": errors}
    return call(name, n_samples=n, empirical_log_loss=risk * math.log(2), **risks, **changes)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.integers(1, 10**5),
    st.floats(0, 1),
    st.floats(0, 1e3),
    st.floats(1e-12, 0.99),
    st.floats(-1, 1),
    st.floats(0.01, 50),
)
def test_bounds_grow_with_kl_and_confidence_from_the_empirical_risk(
    n, share, kl, delta, alpha, extra
):
    errors = round(share * n)
    for name in RISK_BOUNDS:
        bound = bound_at(name, errors, n, kl=kl, delta=delta, alpha=alpha)
        assert errors / n <= bound, name
        assert bound <= bound_at(name, errors, n, kl=kl + extra, delta=delta, alpha=alpha), name
        assert bound <= bound_at(name, errors, n, kl=kl, delta=delta / (1 + extra), alpha=alpha)
    seeger, mcallester = (
        bound_at(name, errors, n, kl=kl, delta=delta)
        for name in ("seeger_bound", "mcallester_bound")
    )
    assert seeger <= mcallester + 1e-14


@pytest.mark.parametrize("name", RISK_BOUNDS)
def test_bounds_respond_to_kl_and_delta(name):
    assert call(name) < min(call(name, kl=2), call(name, delta=0.01))


@pytest.mark.parametrize("name", RISK_BOUNDS)
def test_edge_cases_are_never_nan(name):
    for n, risk, kl, delta, alpha in itertools.product(
        [1, 10**6], [0, 1], [0, 1e5, math.inf], [1e-12, 0.999], [-1000, 0.5, 1000]
    ):
        bound = bound_at(name, risk * n, n, kl=kl, delta=delta, alpha=alpha)
        assert type(bound) is float
        assert bound >= risk
        if alpha == 0.5 and kl < math.inf:
            assert bound < math.inf


@pytest.mark.parametrize("name", ["sbc_bound", "split_sbc_bound", "softened_bound"])
def test_an_infinite_moment_gives_an_infinite_bound(name):
    assert call(name, log_moment=math.inf) == math.inf


@pytest.mark.parametrize("name", PARAMETERS)
def test_every_argument_is_checked_and_named(name):
    for parameter, bad in itertools.product(PARAMETERS[name], [math.nan, -math.inf]):
        with pytest.raises(ValueError, match=parameter):
            call(name, **{parameter: bad})


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("sbc_bound", {"delta": 1}, r"delta must be a number in \(0, 1\)"),
        ("split_sbc_bound", {"delta": 1.5}, "delta"),
        ("sbc_bound", {"n_samples": 2.5}, "n_samples must be an integer"),
        ("sbc_bound", {"kl": -1}, "kl"),
        ("seeger_bound", {"empirical_risk": 1.1}, "empirical_risk"),
        ("bounded_loss_bound", {"empirical_risk": 1.1}, "empirical_risk"),
        ("binomial_tail_bound", {"n_errors": 101}, "at most n_samples"),
        ("optimal_alpha", {"n_samples": 1}, "at least 2"),
        ("sub_gamma_bound", {"scale": 1}, "scale"),
        ("closed_form_log_moment", {"dimension": 5}, "at least 6"),
        ("soften", {"softening": "log"}, '"clip" or "sqrt"'),
        ("softened_risk", {"losses": []}, "at least one row"),
        ("linear_log_moment", {"loss_cap": None, "softening": "sqrt"}, "needs a loss_cap"),
        ("gaussian_log_moment", {"max_loss": lambda r: 1 / (1 + r)}, "must not decrease"),
        ("gaussian_log_moment", {"max_loss": lambda r: r - 5}, "must not be negative"),
        ("gaussian_log_moment", {"max_loss": math.sqrt}, "numpy.vectorize"),
    ],
)
def test_conditions(name, changes, message):
    with pytest.raises(ValueError, match=message):
        call(name, **changes)


def test_halves_come_in_pairs():
    with pytest.raises(ValueError, match="n_samples must be a pair"):
        bounds.split_bounded_loss_bound(empirical_risk=0, kl=(0, 0), n_samples=10, alpha=(1, 1))


@pytest.mark.parametrize("name", bounds.__all__)
def test_help_explains_every_argument(name):
    text = getattr(bounds, name).__doc__
    assert [p for p in PARAMETERS[name] if f"`{p}`" not in text and f"{p} :" not in text] == []
