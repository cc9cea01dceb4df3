"""Weights sum to at most 1, and nothing that a bound treats as fixed sees the certified rows."""

import itertools
import math

import numpy as np
import pytest
from scipy import integrate, sparse, stats
from synthetic import Classifier, Regressor, both, make, may_be_vacuous

from skpacbayes._core.ladders import cap_ladder
from skpacbayes._core.sides import Side
from skpacbayes._gate.searches import FREE_PARAMETERS
from skpacbayes._linear.trusted import ladders
from skpacbayes._linear.trusted.blocks import Coordinates
from skpacbayes._linear.trusted.candidates import FoldFit
from skpacbayes._linear.trusted.gaussian import GaussianFamily
from skpacbayes._linear.trusted.lattice import Lattice, code_length
from skpacbayes._linear.trusted.losses import ErrorLoss
from skpacbayes._linear.trusted.prior import FromFold, Prior
from skpacbayes._linear.trusted.regression import rate_and_loss
from skpacbayes._rows.table import Table

LADDERS = [
    ladders.temperature_ladder(1000),
    ladders.variance_ladder(1.0, 3),
    ladders.variance_ladder(1.0, 50_000),
    ladders.rate_ladder(1000, ladders.ErrorGuess(), 1),
    ladders.rate_ladder(1000, ladders.ErrorGuess(), 2),
    cap_ladder(3.0),
    cap_ladder(3.0, rough=True),
    ladders.calibration_ladder(1.0),
    ladders.UNSEEN_SCALES,
    ladders.LATTICE_STEPS,
]
FOLD_FITS = [
    FoldFit(rung, balanced) for rung in ladders.PENALTY_RUNGS for balanced in (False, True)
]


def plain_prior(n_scores, intercept, *, informed=False):
    side = Side(Table(np.zeros((500, 1)), np.zeros(500)), np.ones(500, dtype=bool))
    family = GaussianFamily(np.zeros((n_scores, 1 + intercept)), np.ones(1 + intercept))
    fit = (lambda *_: (family.mean, 1.0)) if informed else None
    learnt = FromFold(Coordinates.identity(1, intercept), family, np.empty(0), fit=fit)
    return Prior.learn(side, n_scores, lambda fold: learnt)


def mass(charges, kl=0.0):
    return math.exp(-kl - sum(charges.values()))


def grid(limit, shape):
    points = itertools.product(range(-limit, limit + 1), repeat=math.prod(shape))
    return np.array(list(points), dtype=float).reshape(-1, *shape)


@pytest.mark.parametrize("ladder", LADDERS)
def test_ladder_weights_sum_to_one(ladder):
    total = math.fsum(math.exp(-ladder.charge(rung)) for rung in range(-5000, 5001))
    outside = 2 * stats.cauchy.sf(5000.5 * ladder.step, scale=ladder.width)
    assert total + outside == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("declared", [(None, None), (None, (-1, 2)), (0.7, None)])
def test_rates_and_stepped_losses_weigh_at_most_one(power, declared):
    loss, prior = ErrorLoss.declared(power, *declared), plain_prior(1, True)
    steps = range(1 if loss.target_range else 3)
    choices = [rate_and_loss(prior, loss, step, rung) for step in steps for rung in range(-60, 6)]
    assert 0.6 < sum(mass(charges) for _, _, charges in choices) <= 1
    assert all(0 < rate * each.ceiling < 1 for rate, each, _ in choices)


@pytest.mark.parametrize(
    ("shape", "limit", "intercept"),
    [((1, 1), 2000, False), ((1, 3), 20, False), ((1, 3), 20, True)],
)
def test_lattice_masses_sum_to_at_most_one(shape, limit, intercept):
    assert 0.8 < np.exp(-code_length(grid(limit, shape), intercept)).sum() <= 1


def test_multiclass_masses_sum_to_at_most_one_over_distinct_classifiers():
    k = grid(3, (3, 2))
    assert 0.4 < np.exp(-code_length(k[k[:, 0, -1] == 0], True)).sum() <= 1
    # Points that differ by one intercept for all classes share a mass, so they must be one model.
    lattice = Lattice(plain_prior(3, True))
    np.testing.assert_array_equal(
        lattice.weights(k[::97], 1.0), lattice.weights(k[::97] + np.array([0, 5]), 1.0)
    )


def test_code_length_matches_the_mixture_that_defines_it():
    k = np.array([[0.0, 3, -1, 0, 0, 7]])
    pattern = integrate.quad(lambda p: stats.bernoulli.pmf(k != 0, p).prod(), 0, 1)[0]
    sizes = integrate.quad(lambda p: stats.geom.pmf([3, 1, 7], p).prod(), 0, 1)[0]
    assert code_length(k, False) == pytest.approx(-math.log(pattern * sizes / 8))


def test_the_fold_s_fits_and_the_other_models_together_weigh_at_most_one():
    prior = plain_prior(1, False, informed=True)
    fits = sum(mass(prior.fold_fit(which)[2]) for which in FOLD_FITS)
    costs = (Lattice(prior).cost(k, rung) for k in grid(40, (1, 1)) for rung in range(-30, 31))
    points = sum(mass(charges, kl) for kl, charges in costs)
    assert 0.8 * mass(ladders.LEAVING) < points <= mass(ladders.LEAVING)
    assert 0.99 < fits + mass(ladders.LEAVING) <= 1
    unbalanced = [prior.fold_fit(which, regression=True) for which in FOLD_FITS[::2]]
    assert 0.99 < sum(mass(charges) for *_, charges in unbalanced) + mass(ladders.LEAVING) <= 1
    with pytest.raises(ValueError, match="no such fit"):
        prior.fold_fit(FoldFit(0, True), regression=True)


@pytest.fixture
def priors_of(monkeypatch):
    """Return a function that fits, and lists all that each side's certificate treats as fixed."""
    priors, learn = [], Prior.learn
    monkeypatch.setattr(Prior, "learn", lambda *given: priors.append(learn(*given)) or priors[-1])

    def fixed(prior, balanced):
        named = [FoldFit(), FoldFit(-2), FoldFit(1, balanced)] if prior.informed else []
        return {
            "certified": prior.side.mask,
            "coordinates": vars(prior.coordinates),
            "family": vars(prior.family),
            "others": (prior.unseen, prior.unseen_target, tuple(prior.errors), prior.charges),
            "fits": [prior.fold_fit(which) for which in named],
        }

    def fit(model, X, y, **params):
        priors.clear()
        model.fit(X, y, **params)
        return [fixed(prior, isinstance(model, Classifier)) for prior in priors]

    return fit


@both
@may_be_vacuous
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(("fraction", "n_sides"), [(None, 1), (0.5, 2), (2 / 3, 3), (0.8, 5)])
def test_a_side_s_priors_ignore_its_certified_rows(
    kind, fraction, n_sides, grouped, container, priors_of, fixed_deal
):
    X, y = make(kind, n_classes=3)
    model = kind(split_prior=True, prior_fraction=fraction) if fraction else kind()
    groups = np.random.default_rng(0).integers(100, size=300) if grouped else None
    before = priors_of(model, container(X), y, groups=groups)
    assert len(before) == n_sides
    other_X, other_y = make(kind, seed=1, n_classes=3)
    for side in {0, n_sides - 1}:
        certified, new_X, new_y = before[side]["certified"], X.copy(), y.copy()
        new_X[certified], new_y[certified] = 50 * other_X[certified] + 3, other_y[certified]
        after = priors_of(model, container(new_X), new_y, groups=groups)
        np.testing.assert_equal(after[side], before[side])
    new_X[~certified] += 1
    with pytest.raises(AssertionError):
        np.testing.assert_equal(priors_of(model, new_X, new_y, groups=groups)[side], before[side])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("split_prior", [False, True])
@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_prior_ignores_what_a_search_gets_for_free(kind, split_prior, priors_of):
    X, y = make(kind)
    before = priors_of(kind(split_prior=split_prior), X, y)
    # A flag needs no entry: it is turned over.
    others = {
        "alpha": 0.7,
        "prior_variance": 0.1,
        "objective": "loss",
        "covariance": "diag",
        "class_weight": "balanced",
        "max_iter": 1,
        "tol": 0.1,
        "verbose": 1,
        "delta": 0.3,
    }
    defaults = kind(split_prior=split_prior).get_params()
    for name in defaults.keys() & {*FREE_PARAMETERS, "delta"}:
        value = not defaults[name] if isinstance(defaults[name], bool) else others[name]
        assert value != defaults[name]
        model = kind(**{**defaults, name: value})
        np.testing.assert_equal(priors_of(model, X, y), before, err_msg=name)
