"""A quick run of the simulation in benchmarks/guarantee.py."""

from collections import Counter

import pytest

from benchmarks.guarantee import CLAIMS, DELTAS, FITS, MODES, exceeds, tally
from benchmarks.worlds import worlds

WORLDS = worlds()
# Overfitting is what makes a careless certificate false, so these get the most samples.
NOISE = [world for world in WORLDS if world.name.startswith("noise")]


@pytest.mark.parametrize("delta", DELTAS)
@pytest.mark.parametrize("mode", MODES)
def test_false_certificates_are_rare_enough(mode, delta):
    if mode in FITS:
        cells = [tally(mode, world, delta, 10 // FITS[mode]) for world in NOISE]
    else:
        cells = [tally(mode, world, delta, 5 if world in NOISE else 2) for world in WORLDS]
    pooled = sum(cells, Counter())
    assert pooled["bound", "issued"] > 0
    for claim in CLAIMS:
        assert not any(exceeds(counts, claim, delta) for counts in [*cells, pooled])


@pytest.mark.parametrize("delta", DELTAS)
@pytest.mark.parametrize("world", NOISE, ids=lambda world: world.name)
def test_control_without_complexity_fails_where_the_certificate_holds(world, delta):
    counts = tally("alpha and prior_variance given", world, delta, 25)
    assert exceeds(counts, "control", delta)
    assert not any(exceeds(counts, claim, delta) for claim in CLAIMS)
