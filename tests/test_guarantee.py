"""Quick runs of the simulations in benchmarks/guarantee.py and copies.py."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from synthetic import Regressor, may_be_vacuous

from benchmarks import copies
from benchmarks.copied_worlds import COPIED, REAL_REPEATS
from benchmarks.gibbs import gibbs_losses
from benchmarks.grouped_worlds import GroupedWorld, few_large_groups, grouped_worlds
from benchmarks.guarantee import BY_POSITION, CHOICES, DEALT, TWO_SIDES
from benchmarks.learners import FIRST_MET, IN_TABLE_ORDER, LEARNERS
from benchmarks.modes import ENCODED, FITS, HOLD_OUTS, MODES, PAPER, SEARCHES
from benchmarks.sorted_worlds import ranked_sites, reshuffled, sorted_worlds
from benchmarks.tally import DELTAS, NO_GROUPS, can_exceed, exceeds, false_too_often, tally
from benchmarks.worlds import coin_flips, rare_categories, worlds
from skpacbayes._gate import audit, estimator

WORLDS, GROUPED, SORTED = worlds(), grouped_worlds(), sorted_worlds()
# Overfitting is what makes a careless certificate false, so these get the most samples.
NOISE = [world for world in WORLDS if world.name.startswith("noise")]
LOW, HIGH = DELTAS


def name_of(world):
    return world.name


def assert_true_often_enough(cells, deltas):
    pooled = sum(cells, Counter())
    assert all(can_exceed(pooled, "bound", delta) for delta in deltas)
    assert false_too_often(cells) == []


@pytest.mark.parametrize(("delta", "least"), [(LOW, 4), (HIGH, 14)])
def test_the_check_needs_this_many_samples(delta, least):
    def all_false(n):
        return Counter({("bound", delta, "issued"): n, ("bound", delta, "false"): n})

    assert false_too_often([all_false(least)]) == [("bound", delta)]
    assert false_too_often([all_false(1)] * least) == [("bound", delta)]
    assert can_exceed(Counter({("bound", delta, "issued"): least}), "bound", delta)
    assert not can_exceed(all_false(least - 1), "bound", delta)


@pytest.mark.parametrize("loss", ["absolute_error", "squared_error"])
@pytest.mark.parametrize("limits", [{"loss_cap": 1.0}, {"target_range": (-6, 6)}])
@may_be_vacuous
def test_the_true_gibbs_risk_is_the_mean_risk_of_draws(loss, limits):
    world = replace(WORLDS[6], n_rows=30, y=WORLDS[6].y.clip(-6, 6))
    model = Regressor(loss=loss, **limits).fit(*world.sample(np.random.default_rng(0)))
    X, y = world.X[:20] * 3, world.y[:20]
    draws = model.posterior_.sample(20_000, random_state=0)
    predictions = (draws[:, :-1] @ X.T + draws[:, -1:]).clip(*limits.get("target_range", [-99, 99]))
    errors = np.minimum(abs(predictions - y), limits.get("loss_cap", np.inf))
    expected = np.mean(errors ** (1 + (loss == "squared_error")), axis=0)
    np.testing.assert_allclose(gibbs_losses(model, X, y), expected, rtol=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("name", FITS)
def test_false_certificates_are_rare_enough(name):
    mode = FITS[name]
    on_noise = 10 if mode.only else 5
    cells = [tally(mode, world, on_noise if world in NOISE else 1) for world in WORLDS]
    assert_true_often_enough(cells, DELTAS)


@pytest.mark.parametrize("name", HOLD_OUTS)
def test_hold_outs(name):
    assert_true_often_enough([tally(HOLD_OUTS[name], world, 4) for world in WORLDS], DELTAS)


@pytest.mark.parametrize("name", PAPER)
def test_the_papers_bounds(name):
    assert_true_often_enough([tally(PAPER[name], world, 4, [LOW]) for world in NOISE], [LOW])


@pytest.mark.parametrize("world", NOISE, ids=name_of)
def test_a_certificate_that_pays_nothing_fails(world):
    counts = tally(FITS["alpha and prior_variance given"], world, 25, controls=["nothing paid"])
    assert_true_often_enough([counts], DELTAS)
    assert all(exceeds(counts, "nothing paid", delta) for delta in DELTAS)


@pytest.mark.slow
@pytest.mark.parametrize("world", NOISE, ids=name_of)
@pytest.mark.parametrize("name", [name for name in SEARCHES if name not in CHOICES.values()])
def test_a_search_over_posteriors_is_free(name, world):
    assert_true_often_enough([tally(SEARCHES[name], world, 5, [LOW])], [LOW])


@pytest.mark.slow
@pytest.mark.parametrize(("control", "repeats"), [("side unpaid", 50), ("rung unpaid", 40)])
def test_picking_the_best_must_be_paid_for(control, repeats):
    counts = tally(MODES[CHOICES[control]], coin_flips(), repeats, [HIGH], [control])
    assert_true_often_enough([counts], [HIGH])
    assert exceeds(counts, control, HIGH)


@pytest.mark.slow
@pytest.mark.parametrize("name", LEARNERS)
def test_any_model(name):
    mode = LEARNERS[name]
    on_noise = 8 if mode.only else 3
    cells = [tally(mode, world, on_noise if world in NOISE else 1) for world in WORLDS + GROUPED]
    assert_true_often_enough(cells, DELTAS)


@pytest.mark.slow
def test_any_model_must_pay_for_its_side_and_know_its_groups():
    counts = tally(LEARNERS["a deep tree, 5 sides"], coin_flips(), 50, [HIGH], ["side unpaid"])
    assert_true_often_enough([counts], [HIGH])
    assert exceeds(counts, "side unpaid", HIGH)
    counts = tally(LEARNERS["one nearest neighbour"], GROUPED[4], 5, [LOW], [NO_GROUPS])
    assert_true_often_enough([counts], [LOW])
    assert exceeds(counts, NO_GROUPS, LOW)


@pytest.mark.slow
@pytest.mark.parametrize("world", rare_categories(), ids=name_of)
@pytest.mark.parametrize("name", ENCODED)
def test_a_learnt_encoder_in_a_plain_pipeline(name, world):
    assert_true_often_enough([tally(ENCODED[name], world, 4, [LOW])], [LOW])


# The default regressor's bound is loose enough to survive this control.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "world"), [("one-hot", 0), ("one-hot, split_prior", 0), ("one-hot, split_prior", 1)]
)
def test_an_encoder_that_merges_rare_categories_fails(name, world):
    counts = tally(ENCODED[name].merging(), rare_categories()[world], 12, [LOW])
    assert exceeds(counts, "bound", LOW)


@pytest.mark.slow
def test_the_folds_order_tells_nothing_of_the_certified_labels():
    assert_true_often_enough([tally(FIRST_MET, ranked_sites(), 20)], DELTAS)
    assert exceeds(tally(IN_TABLE_ORDER, ranked_sites(), 6), "bound", LOW)


def search_over_seeds():
    return [tally(SEARCHES["search over 10 seeds"], coin_flips(), 25, [0.2, HIGH])]


@pytest.mark.slow
def test_a_search_over_seeds_is_charged_enough():
    assert_true_often_enough(search_over_seeds(), [0.2, HIGH])


@pytest.mark.slow
def test_the_same_check_fails_without_the_searchs_charge(monkeypatch):
    for module in estimator, audit:  # the fit pays for the search, and certify for what is left
        monkeypatch.setattr(module, "charged", lambda certificate, charges: certificate)
    assert "bound" in dict(false_too_often(search_over_seeds()))


@pytest.mark.slow
@pytest.mark.parametrize("name", [*DEALT, "hold-out"])
def test_sorted_rows(name):
    cells = [tally(MODES[name], world, 2) for world in SORTED.values()]
    assert_true_often_enough(cells, DELTAS)


@pytest.mark.parametrize(
    ("name", "seed"), [("label, 10% positives", 0), ("label, eight distinct rows", 42)]
)
def test_a_deal_by_position_fails_on_shuffled_rows_where_the_deal_holds(name, seed):
    world = reshuffled(SORTED[name], seed)
    assert_true_often_enough([tally(TWO_SIDES, world, 30)], DELTAS)
    assert exceeds(tally(BY_POSITION, world, 40), "bound", HIGH)


def test_the_true_risk_counts_each_group_equally():
    y, losses = np.array([0, 0, 0, 1, 1]), np.array([1, 0, 0, 1, 0])
    world = GroupedWorld("", y[:, None], y, 50, np.array([0, 0, 0, 0, 1]), True, 2)
    assert world.risk(losses) == pytest.approx((2 / 4 + 0) / 2)
    assert world.risk(losses, y == 0) == pytest.approx(1 / 3)
    assert world.risk(losses, y == 1) == pytest.approx((1 + 0) / 2)
    _, labels, groups = world.draw(np.random.default_rng(0))
    drawn = {tuple(np.sort(labels[groups == group])) for group in range(50)}
    assert drawn == {(0, 0, 0, 0, 0, 0, 1, 1), (1, 1)}


@pytest.mark.slow
@pytest.mark.parametrize("name", [*FITS, *HOLD_OUTS])
def test_grouped_rows(name):
    assert_true_often_enough([tally(MODES[name], world, 1, [LOW]) for world in GROUPED], [LOW])


@pytest.mark.slow
@pytest.mark.parametrize("world", [GROUPED[4], GROUPED[3]], ids=name_of)
@pytest.mark.parametrize(
    ("name", "repeats"),
    [
        ("default", 5),
        ("split_prior, 2 sides", 5),
        ("certified pipeline, split_prior", 5),
        ("hold-out", 25),
    ],
)
def test_the_same_fits_fail_without_their_groups(name, repeats, world):
    counts = tally(MODES[name], world, repeats, [LOW], [NO_GROUPS])
    assert_true_often_enough([counts], [LOW])
    assert exceeds(counts, NO_GROUPS, LOW)


# Theorem 4.1 takes seconds on so few groups, and is left to the benchmark.
@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in PAPER if name != "Theorem 4.1"])
def test_the_papers_bounds_hold_with_groups_and_fail_without(name):
    cells = [tally(PAPER[name], world, 5, [LOW], [NO_GROUPS]) for world in few_large_groups()]
    assert_true_often_enough(cells, [LOW])
    assert exceeds(sum(cells, Counter()), NO_GROUPS, LOW)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "route"),
    [
        ("join, coin flips", "wrapper"),
        ("join, coin flips", "hold-out, ours"),
        ("join of the hard half", "wrapper"),
        ("join of the hard half", "hold-out, ours"),
        ("overlapping exports", "metric"),
        ("bootstrap", "threshold"),
        ("mild oversampling", "metric"),
        ("join, text", "wrapper"),
        ("join, sparse rows", "linear"),
        ("heavy atoms", "linear"),
        ("heavy atoms", "hold-out, foreign"),
    ],
)
def test_repeated_rows_get_a_true_bound_where_one_reading_alone_fails(name, route):
    repeats = 20 if "hard" in name else 8  # its control is false only about half of the time
    ours, control = copies.tally((COPIED | REAL_REPEATS)[name], route, repeats, [LOW])
    assert_true_often_enough([ours], [LOW])
    assert not ours["bound", LOW, "withheld"]
    assert exceeds(control, "bound", LOW)


def test_heavy_oversampling_is_withheld_where_trusting_it_fails():
    ours, control = copies.tally(COPIED["heavy oversampling"], "wrapper", 4, [LOW])
    assert ours["bound", LOW, "withheld"] == 4 and exceeds(control, "bound", LOW)


@pytest.mark.parametrize("is_one_hot", [False, True])
def test_a_categorical_table_keeps_its_bounds(is_one_hot):
    assert copies.categorical_ratios(3, 4, 0.2, is_one_hot) == [1, 1, 1]
