import os
from dataclasses import replace

import pytest
from hypothesis.internal.conjecture import providers

# The tests' matrices are small, and parallel workers that each spin up threads starve each other.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")
os.environ.setdefault("MPLBACKEND", "agg")

# Hypothesis mixes in literals from whichever of our modules a worker has imported so far, so even
# a seeded test would draw other examples from one run to the next.
if hasattr(providers, "_get_local_constants") and hasattr(providers, "_local_constants"):
    providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture
def fixed_deal(monkeypatch):
    """Deal every table as `Dealer(seed, bytes)` does, whatever its rows hold."""
    from skpacbayes._core.sides import Dealer  # NumPy must load after the threads are set

    deal = Dealer.deal
    monkeypatch.setattr(
        Dealer,
        "deal",
        lambda dealer, *args, **kwargs: deal(replace(dealer, digest=bytes), *args, **kwargs),
    )
