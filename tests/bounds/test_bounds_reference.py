"""The paper's formulas against values computed at 40 digits with mpmath."""

import json
import math
from pathlib import Path

import pytest

from skpacbayes import bounds

VALUES = json.loads(Path(__file__).with_name("reference_values.json").read_text())


def each(family):
    return pytest.mark.parametrize("row", VALUES[family])


def close(expected):
    """Match to 1e-6, both absolutely and relatively."""
    return pytest.approx(expected, rel=0, abs=1e-6 * min(1, expected))


def linear(row):
    return {
        "feature_norm_bound": row["B"],
        "target_bound": row["C"],
        "prior_variance": row["prior_variance"],
        "dimension": row["N"],
        "n_samples": row["m"],
        "alpha": row["alpha"],
    }


def fit(row):
    return {name: row[name] for name in ("empirical_risk", "kl", "delta")}


@each("linear_regression")
def test_theorem_3_3(row):
    moment = bounds.linear_log_moment(**linear(row))
    assert row["log_moment"] <= moment == close(row["log_moment"])
    size = {"n_samples": row["m"], "alpha": row["alpha"]}
    assert bounds.sbc_bound(log_moment=moment, **size, **fit(row)) == close(row["theorem_3_3"])
    limit = bounds.prior_variance_limit(feature_norm_bound=row["B"], **size)
    assert row["prior_variance"] / limit == close(row["t"])


@each("linear_regression")
def test_theorem_5_1(row):
    if row["theorem_5_1"] is None:
        with pytest.raises(ValueError, match="dimension must be an integer of at least 6"):
            bounds.closed_form_bound(**linear(row), **fit(row))
    else:
        assert bounds.closed_form_bound(**linear(row), **fit(row)) == close(row["theorem_5_1"])


@each("softened_moment")
@pytest.mark.parametrize("softening", ["clip", "sqrt"])
def test_softened_moment(row, softening):
    expected = row[f"log_moment_{softening}"]
    arguments = linear(row) | {"loss_cap": row["s"], "softening": softening}
    assert expected <= bounds.linear_log_moment(**arguments) == close(expected)
    slope, offset = arguments.pop("feature_norm_bound"), arguments.pop("target_bound")
    general = bounds.gaussian_log_moment(max_loss=lambda norm: slope * norm + offset, **arguments)
    assert expected <= general <= expected + 1e-3


@each("bounded_loss")
def test_proposition_a_1_and_lemma_a_1(row):
    setting = {"n_samples": row["m"], "max_loss": row["C"]}
    bound = bounds.bounded_loss_bound(alpha=row["alpha"], **setting, **fit(row))
    assert bound == close(row["proposition_a_1"])
    alpha = bounds.optimal_alpha(kl=row["kl"], delta=row["delta"], **setting)
    assert alpha == close(row["lemma_a_1_alpha"])
    bound = bounds.bounded_loss_bound(alpha=alpha, **setting, **fit(row))
    assert bound == close(row["proposition_a_1_at_that_alpha"])


@each("informed_priors")
def test_proposition_a_2(row):
    bound = bounds.split_bounded_loss_bound(
        empirical_risk=row["empirical_risk"],
        kl=(row["kl_1"], row["kl_2"]),
        n_samples=(row["m"] // 2, row["m"] // 2),
        alpha=(row["alpha_1"], row["alpha_2"]),
        max_loss=row["C"],
        delta=row["delta"],
    )
    assert bound == close(row["proposition_a_2"])


@each("kl_inverse")
def test_kl_inverse(row):
    upper = bounds.kl_inverse(empirical_risk=row["empirical_risk"], budget=row["budget"])
    assert row["upper"] <= upper == close(row["upper"])


@each("binomial_tail")
def test_binomial_tail(row):
    upper = bounds.binomial_tail_bound(
        n_errors=row["errors"], n_samples=row["n"], delta=row["delta"]
    )
    assert row["upper"] <= upper == close(row["upper"])


@each("binomial_tail_tiny_level")
def test_binomial_tail_at_a_tiny_level(row):
    upper = bounds.binomial_tail_bound(
        n_errors=row["errors"], n_samples=row["n"], kl=-row["log_level"] - 1, delta=math.exp(-1)
    )
    assert row["upper"] <= upper == close(row["upper"])
