"""What a solver may propose, and what the core makes of it.

A candidate is plain data, from which the core rebuilds the loss, KL and charges. Every integer is a
rung of a ladder, and weights are in the prior's coordinates.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from ..._core.claims import Claim
from ..._typing import Array
from .blocks import Coordinates
from .gaussian import Gaussian
from .losses import ErrorLoss

# The scales of the columns, and of a target, that are constant on the fold.
UnseenRungs: TypeAlias = tuple[int, int]


class FoldFit(NamedTuple):
    """One of the fits to the fold alone."""

    penalty: int = 0
    balanced: bool = False
    cap: int = 0  # a regressor's, with loss_cap="auto"


class LatticePoint(NamedTuple):
    """A classifier with integer weights."""

    k: Array
    step: int = 0
    calibration: int = 0
    unseen: UnseenRungs = (0, 0)
    left_out: tuple[int, ...] = ()  # classes that it never predicts


class Posterior(NamedTuple):
    """A Gaussian, as in `Gaussian`. The model is its mean."""

    mean: Array
    factor: Array
    unseen: UnseenRungs = (0, 0)
    rate: int = 0  # a regressor's
    step: int = 0  # a regressor's, among the stepped losses
    calibration: float = 1.0  # a classifier's factor on its scores, which changes no label


Candidate: TypeAlias = FoldFit | LatticePoint | Posterior


@dataclass(frozen=True, eq=False)
class GibbsBound:
    """A bound on the mean risk of a draw from ``posterior``."""

    claim: Claim
    empirical_risk: float
    coordinates: Coordinates
    posterior: Gaussian
    prior_variance: float


@dataclass(frozen=True, eq=False, kw_only=True)
class CertifiedModel:
    """The weights to ship, in the user's features, and the bound on their risk."""

    coef: Array
    intercept: Array
    loss: ErrorLoss | None = None  # None for a classifier
    claim: Claim
    class_claims: tuple[Claim, ...] = ()
    empirical_risk: float
    method: str
    # Where the model is a posterior's mean, the bound that it comes from. Else it is a point mass.
    gibbs: GibbsBound | None = None
    # What a bound on the probabilities must pay besides, for the factor that calibrates them.
    calibration_charge: float = 0.0
