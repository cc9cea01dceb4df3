"""What a solver may propose: plain data, from which the core rebuilds the loss, KL and charges.

Every integer is a rung of a ladder. Weights are in the prior's coordinates.
"""

from typing import NamedTuple, TypeAlias

from ..._typing import Array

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
