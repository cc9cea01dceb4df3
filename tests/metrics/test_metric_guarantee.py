"""Quick runs of the simulations in benchmarks/metrics.py and comparisons.py."""

from collections import Counter

import pytest

from benchmarks import comparisons
from benchmarks.grouped_worlds import grouped_worlds
from benchmarks.metrics import exceeds, kinds, metric_worlds, modes, tally

WORLDS = {world.name: world for world in metric_worlds()}


def test_the_control_fails_where_the_bounds_hold():
    levels = tally("default", WORLDS["noise labels, 40 × 50"], 5, alone=False)
    assert exceeds(levels[0.05], "control", 0.05)
    for delta, counts in levels.items():
        assert not any(exceeds(counts, kind, delta) for kind in kinds(counts))


@pytest.mark.parametrize("world", ["tied scores, rare class", "prices"])
def test_every_mode_and_metric(world):
    counts = sum((tally(mode, WORLDS[world], 1)[0.05] for mode in modes(WORLDS[world])), Counter())
    assert counts["jointly", "issued"] == 5
    # Of five samples, three false ones would come by chance about once in a thousand runs.
    assert all(counts[kind, "false"] < 3 for kind in kinds(counts))


@pytest.mark.parametrize("has_labels", [True, False])
def test_groups_hold_where_taking_their_rows_for_independent_fails(has_labels):
    world = [each for each in grouped_worlds() if each.has_labels == has_labels][-1]
    levels = tally("groups, split_prior", world, 5, alone=False)
    assert exceeds(levels[0.05], "control", 0.05)
    assert levels[0.05]["jointly", "issued"] == 5
    assert levels[0.05]["jointly", "false"] < 3


@pytest.mark.parametrize(
    ("world", "metric"),
    [
        ("labels", "accuracy_gain"),
        ("labels", "accuracy_gap"),
        ("rare class", "average_precision"),
        pytest.param("labels, rare heavy rows", "accuracy", marks=pytest.mark.slow),
        pytest.param("labels, groups", "roc_auc", marks=pytest.mark.slow),
    ],
)
def test_a_comparison_holds_where_its_control_fails(world, metric):
    (case,) = (each for each in comparisons.cases() if (each[0].name, each[1]) == (world, metric))
    own, control = comparisons.tally(*case, 24)
    assert not comparisons.exceeds(own, 24) and comparisons.exceeds(control, 24)
