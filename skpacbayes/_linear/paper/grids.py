"""The values that "auto" may take under the paper's bounds, and what each is charged.

The theorems fix α, the prior and s before the rows are seen. So a grid is built from the number
of rows, the number of weights and what the user declared, and is never shown a row.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ..._core.ladders import Ladder
from ..settings import Settings
from ..trusted.ladders import variance_ladder

ALPHA, PRIOR_VARIANCE, LOSS_CAP = "alpha", "prior variance", "softening threshold"

# KL, log(1/δ) and the charges together, under a prior that is informed or not.
_TYPICAL_NATS = {True: 9.0, False: 20.0}


class Envelope(NamedTuple):
    """K(h) = B‖h‖ + C. B counts the intercept's column of ones."""

    feature_norm_bound: float
    target_bound: float


@dataclass(frozen=True)
class GridPoint:
    alpha: float
    prior_variance: float
    loss_cap: float | None
    charges: dict[str, float]


@dataclass(frozen=True)
class Grid:
    """A product of ladders. A number in a ladder's place was given, and is not charged."""

    n_samples: int
    alpha: float | Ladder  # the ladder holds m^α
    prior_variance: float | Ladder
    loss_cap: float | Ladder | None = None  # the ladder holds s − C
    target_bound: float = 0.0

    def point(self, alpha_rung: int, variance_rung: int, cap_rung: int = 0) -> GridPoint:
        alpha, variance, cap, charges = self.alpha, self.prior_variance, self.loss_cap, {}
        if isinstance(alpha, Ladder):
            charges[ALPHA] = alpha.charge(alpha_rung)
            alpha = math.log(alpha.value(alpha_rung)) / math.log(max(self.n_samples, 2))
        if isinstance(variance, Ladder):
            charges[PRIOR_VARIANCE] = variance.charge(variance_rung)
            variance = variance.value(variance_rung)
        if isinstance(cap, Ladder):
            charges[LOSS_CAP] = cap.charge(cap_rung)
            cap = self.target_bound + cap.value(cap_rung)
        return GridPoint(alpha, variance, cap, charges)


def classifier_grid(n_samples: int, dimension: int, settings: Settings) -> Grid:
    """Return the grid for K = 1. With split priors, ``n_samples`` is a half's size."""
    alpha, variance, informed = settings.alpha, settings.prior_variance, settings.split_prior
    alphas = _alpha_ladder(n_samples, 1.0, informed) if alpha is None else alpha
    return Grid(n_samples, alphas, variance or variance_ladder(0.1 if informed else 1.0, dimension))


def regressor_grid(n_samples: int, dimension: int, envelope: Envelope, settings: Settings) -> Grid:
    """Return the grid for a linear K. With split priors, ``n_samples`` is a half's size."""
    alpha, variance, informed = settings.alpha, settings.prior_variance, settings.split_prior
    softened, loss_cap = settings.bound == "softened", settings.loss_cap
    norm, size = envelope
    # Weights of norm C/B are enough to reach the largest target.
    guess = variance or (size / norm) ** 2 / dimension / (math.sqrt(n_samples) if informed else 1)
    if alpha is not None and not softened:
        guess = min(guess, float(n_samples) ** (1 - 2 * alpha) / norm**2 / 2)
    # K in the prior's tail, where the mass of ξ lies. An informed centre adds about C to it.
    tail = math.sqrt(guess * (dimension + 2 * _TYPICAL_NATS[informed]))
    typical_loss = size * (1 + informed) + norm * tail
    if softened:
        typical_loss = loss_cap or min(typical_loss, 3 * size)
    alphas = _alpha_ladder(n_samples, typical_loss, informed) if alpha is None else alpha
    caps = (loss_cap or Ladder(1.5 * size, step=0.15, width=0.7)) if softened else None
    return Grid(n_samples, alphas, variance or variance_ladder(guess, dimension), caps, size)


def _alpha_ladder(n_samples: int, typical_loss: float, informed: bool) -> Ladder:
    """Return the values of m^α, around the one that Lemma A.1 gives for a typical fit."""
    guess = math.sqrt(2 * _TYPICAL_NATS[informed] * n_samples) / typical_loss
    return Ladder(guess, step=0.3, width=0.5)
