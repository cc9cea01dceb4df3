"""The ladders of a linear model's choices, and the weights of its fits to the fold."""

import math
import operator
from typing import NamedTuple

from ..._core.ladders import Ladder

MAX_TEMPERATURE = 10.0  # beyond it, η is 1/K to four digits


def temperature_ladder(n_samples: int) -> Ladder:
    """Return the values of λ = −log(1 − ηK) = m^(α − 1), for a loss with a known bound K."""
    return Ladder(guess=12 / math.sqrt(n_samples), step=0.5, width=0.8)


def variance_ladder(guess: float, dimension: int) -> Ladder:
    """Return the prior's variances. KL's curvature grows with the dimension, so rungs close up."""
    return Ladder(guess, step=min(1.5, 4 / math.sqrt(dimension)), width=1.5)


class ErrorGuess(NamedTuple):
    """What the fold expects of a regressor's absolute errors, in units of the target's scale."""

    mean: float = 0.4
    std: float = 0.35
    largest: float = 2.5


# With loss_cap="auto", each rate η comes with the loss whose ceiling is this much of 1/η.
CEILING_FILL = 0.95


def rate_ladder(n_samples: int, errors: ErrorGuess, power: int) -> Ladder:
    """Return a Gaussian's values of η for ``loss_cap="auto"``.

    The guess balances the losses' variance against a complexity of 25 nats, unless the cap, which
    must reach the largest error, holds η lower.
    """
    mean, std, ceiling = errors.mean, errors.std, 1.6 * errors.largest
    if power == 2:
        mean, std, ceiling = mean**2 + std**2, 4.5 * std**2, 2 * errors.largest**2
    balanced = mean + std * math.sqrt(n_samples / 50)
    return Ladder(1 / max(balanced, ceiling / CEILING_FILL), step=0.1, width=0.5)


def calibration_ladder(guess: float) -> Ladder:
    """Return the factors that turn a lattice point's scores into probabilities."""
    return Ladder(guess, step=0.02, width=0.8)


# The weights of the stepped losses, from the latest step to the earliest.
STEP_WEIGHTS = (0.7, 0.2, 0.1)

# The scale of whatever is constant on the fold: a power of 4, times the ½ that suits a 0/1 column.
UNSEEN_SCALES = Ladder(guess=0.5, step=math.log(4), width=0.4)

# Δ under an informed prior, in units of the fold's own standard errors.
LATTICE_STEPS = Ladder(guess=2.0, step=math.log(2) / 2, width=0.7)

# The share of a lattice point's mass that goes to its forms that leave some classes out.
LEFT_OUT_SHARE = 1e-3

# Rung j of the penalties is the fold's fit with the prior variance of rung 0, times 6^j.
PENALTY_FACTOR = 6.0
PENALTY_RUNGS = range(-9, 7)
_PENALTY_WEIGHTS = {-3: 0.016, -2: 0.026, -1: 0.034, 0: 0.85, 1: 0.028, 2: 0.003}
_FAR_PENALTY_WEIGHT = 0.00025
# A fit with balanced classes weighs this share of its rung's weight again: at rung 0, or another.
_BALANCED_SHARES = 0.025, 0.1
# A regressor has no balanced fits, and a charge moves its bound less: rung 0's weight, and the
# share of their weights above that the other rungs keep.
_REGRESSOR_WEIGHT, _REGRESSOR_SHARE = 0.945, 0.43
# What the fold's fits leave to every other model: lattice points, or a regressor's Gaussians.
LEAVING = {"leaving the fold's fit": -math.log(0.007)}


def penalty_charges(rung: int, balanced: bool, regression: bool = False) -> dict[str, float]:
    """Return what it costs to ship one of the fold's own fits."""
    if operator.index(rung) not in PENALTY_RUNGS or (balanced and regression):
        raise ValueError(f"The ladder of penalties has no such fit at rung {rung}.")
    weight = _PENALTY_WEIGHTS.get(rung, _FAR_PENALTY_WEIGHT)
    if regression:
        weight = _REGRESSOR_SHARE * weight if rung else _REGRESSOR_WEIGHT
    charges = {"penalty" if rung else "keeping the fold's fit": -math.log(weight)}
    if balanced:
        charges["balanced classes"] = -math.log(_BALANCED_SHARES[bool(rung)])
    return charges
