"""Fit one mode on many samples of one world, and count the false certificates."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from scipy.stats import binom
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline

from skpacbayes import (
    Certificate,
    PACBayesLinearRegressor,
    PACBayesLogisticClassifier,
    VacuousBoundWarning,
)

from .modes import Certified, Mode
from .worlds import World

DELTAS = (0.05, 0.5)
CLAIMS = ("bound", "gibbs_bound", "class_bounds")
# The charges that each control leaves out. None stands for all of them, and for KL too.
CONTROLS = {
    "nothing paid": None,
    "side unpaid": ("side",),
    "rung unpaid": ("penalty", "keeping the fold's fit"),
    "search unpaid": ("search",),
}
NO_GROUPS = "groups left out"  # one more control: the same fit, as if the rows were independent

# For a claim or a control, a level, and "issued" or "false": the number of certificates.
Counts: TypeAlias = Counter[tuple[str, float, str]]

_SIGNIFICANCE = 1e-4
_SLACK = 1 + 1e-9  # a mean of losses at the cap may round to just above it


def tally(
    mode: Mode,
    world: World,
    repeats: int,
    deltas: Sequence[float] = DELTAS,
    controls: Sequence[str] = (),
) -> Counts:
    """Count at every level. The fits take turns at the levels, and `with_delta` gives the rest."""
    counts: Counts = Counter()
    rng = np.random.default_rng([*f"{world.name} {mode}".encode()])
    for repeat in range(repeats if mode.applies(world) else 0):
        sample, level = world.draw(rng), deltas[repeat % len(deltas)]
        if world.has_labels and len(set(sample.y)) == 1:
            continue  # the classifier refuses, and issues nothing
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", VacuousBoundWarning)
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "Found unknown categories")
            certified = mode.run(world, level, sample)
            verdicts = list(_verdicts(world, certified, deltas))
            for name in controls:
                if name == NO_GROUPS:
                    careless = mode.run(world, level, sample._replace(groups=None))
                    verdicts += _control(name, world, [careless], (), deltas)
                else:
                    rivals = certified.rivals or [certified]
                    verdicts += _control(name, world, rivals, CONTROLS[name], deltas)
        for claim, delta, is_false in verdicts:
            counts.update({(claim, delta, "issued"): 1, (claim, delta, "false"): int(is_false)})
    return counts


def exceeds(counts: Counts, claim: str, delta: float) -> bool:
    """Say whether a true certificate would be false this often less than once in 10,000 runs."""
    false, issued = counts[claim, delta, "false"], counts[claim, delta, "issued"]
    return bool(binom.sf(false - 1, issued, delta) < _SIGNIFICANCE)


def can_exceed(counts: Counts, claim: str, delta: float) -> bool:
    """Say whether there were enough samples for `exceeds`, had every certificate been false."""
    all_false = Counter({**counts, (claim, delta, "false"): counts[claim, delta, "issued"]})
    return exceeds(all_false, claim, delta)


def false_too_often(cells: Sequence[Counts]) -> list[tuple[str, float]]:
    """Return the claims and levels that fail in any one cell, or in all of them together."""
    cells = [*cells, sum(cells, Counter())]
    levels = sorted({delta for _, delta, _ in cells[-1]})
    return [
        (claim, delta)
        for claim in CLAIMS
        for delta in levels
        if any(exceeds(counts, claim, delta) for counts in cells)
    ]


def _verdicts(
    world: World, certified: Certified, deltas: Sequence[float]
) -> Iterator[tuple[str, float, bool]]:
    model, issued, _ = certified
    losses = _losses(world, certified)
    # A model that is fitted on a fold has no bound on its draws.
    own = model[-1] if type(model) is Pipeline else model
    is_linear = isinstance(own, PACBayesLinearRegressor | PACBayesLogisticClassifier)
    gibbs_risk = world.gibbs_risk(model, issued.loss_cap) if is_linear else None
    for delta in deltas:
        certificate = issued if delta == issued.delta else issued.with_delta(delta)
        yield "bound", delta, world.risk(losses) > _SLACK * certificate.bound
        if gibbs_risk is not None:
            yield "gibbs_bound", delta, gibbs_risk > _SLACK * certificate.gibbs_bound
        if certificate.class_bounds is not None:
            each = certificate.class_bounds.items()
            false = (world.risk(losses, world.y == label) > bound for label, bound in each)
            yield "class_bounds", delta, any(false)


def _control(
    name: str,
    world: World,
    rivals: Iterable[Certified],
    unpaid: Sequence[str] | None,
    deltas: Sequence[float],
) -> Iterator[tuple[str, float, bool]]:
    for delta in deltas:
        bounds = ((_careless_bound(each.certificate, unpaid, delta), each) for each in rivals)
        bound, best = min(bounds, key=lambda pair: pair[0])
        yield name, delta, world.risk(_losses(world, best)) > _SLACK * bound


def _careless_bound(certificate: Certificate, unpaid: Sequence[str] | None, delta: float) -> float:
    claim = certificate._claim
    parts = tuple(
        replace(part, kl=0.0, charges=())
        if unpaid is None
        else replace(part, charges=tuple(pair for pair in part.charges if pair[0] not in unpaid))
        for part in claim.parts
    )
    return replace(claim, parts=parts).evaluate(delta)


def _losses(world: World, certified: Certified) -> np.ndarray:
    model, certificate, _ = certified
    return world.losses(model, certificate.loss_cap, 2 if "squared" in certificate.risk else 1)
