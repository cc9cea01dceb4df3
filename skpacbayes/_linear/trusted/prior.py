"""What one side fixes from its fold: the coordinates, the Gaussian priors and the fold's fits."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..._core.ladders import Ladder
from ..._core.sides import Side
from ..._rows.table import Table
from ..._typing import Array
from .blocks import Coordinates
from .candidates import FoldFit, Posterior, UnseenRungs
from .gaussian import Gaussian, GaussianFamily, frozen
from .ladders import UNSEEN_SCALES, ErrorGuess, penalty_charges, variance_ladder

# From a rung of the penalties and whether classes are balanced, to the weights of that fit to the
# fold and the largest error to expect of it.
FitAtRung = Callable[[int, bool], tuple[Array, float]]


class FromFold(NamedTuple):
    """What a solver made of a fold. It saw no other row, so whatever it made is a valid prior."""

    coordinates: Coordinates
    family: GaussianFamily
    unseen: Array  # the numbers of the columns that are constant on the fold
    unseen_target: bool = False
    errors: ErrorGuess = ErrorGuess()
    fit: FitAtRung | None = None  # for an informed prior


class Complexity(NamedTuple):
    kl: float
    prior_variance: float
    charges: dict[str, float]


@dataclass(frozen=True, eq=False)
class Prior:
    """Everything here is a function of the fold, and of choices that ``charges`` pays for."""

    side: Side
    coordinates: Coordinates
    family: GaussianFamily
    unseen: Array
    unseen_target: bool
    errors: ErrorGuess
    _fit: FitAtRung | None
    clean: Table | None = None  # if given, bounds are about these of the certified rows alone
    _scale_charges: tuple[tuple[str, float], ...] = ()
    _fits: dict[tuple[int, bool], tuple[Array, float]] = field(default_factory=dict)

    @classmethod
    def learn(cls, side: Side, n_scores: int, learner: Callable[[Table], FromFold]) -> "Prior":
        """Hand the fold to ``learner``, and keep copies that no solver can change later."""
        coordinates, family, unseen, unseen_target, errors, fit = learner(side.fold)
        n_features = side.table.n_features
        width, unseen = n_features + bool(coordinates.intercept), frozen(unseen, np.intp)
        centre = frozen(coordinates.centre, shape=(n_features,))
        scale = frozen(coordinates.scale, shape=(n_features,))
        mean = frozen(family.mean, shape=(n_scores, width))
        shape = frozen(family.shape, shape=(width,) if family.is_diagonal else (width, width))
        sound = (
            shape.ndim == 1 or not np.tril(shape, -1).any(),
            coordinates.intercept or not (centre.any() or coordinates.target_centre),
            (scale > 0).all() and coordinates.target_scale > 0,
            ((unseen >= 0) & (unseen < n_features)).all(),
        )
        if not all(sound):
            raise ArithmeticError("The fold's solver did not return a prior for these features.")
        coordinates = replace(coordinates, centre=centre, scale=scale)
        family = GaussianFamily(mean, shape)
        return cls(side, coordinates, family, unseen, unseen_target, errors, fit)

    @property
    def certified(self) -> Table:
        return self.clean or self.side.certified

    @property
    def n_samples(self) -> int:
        """The number that fixes the ladders, whichever of the certified rows are clean."""
        return self.side.certified.n_units

    @property
    def informed(self) -> bool:
        return self._fit is not None

    @property
    def charges(self) -> dict[str, float]:
        return {**self.side.charges, **dict(self._scale_charges)}

    @property
    def variances(self) -> Ladder:
        size = self.family.mean.size
        return variance_ladder(1.0 if self.informed else 0.5 / size, size)

    def scaled(self, rungs: UnseenRungs) -> "Prior":
        """Return the prior with a scale for whatever is constant on the fold, and its charge."""
        coordinates, charges = self.coordinates, {}
        if self.unseen.size:
            scale = coordinates.scale.copy()
            scale[self.unseen] = UNSEEN_SCALES.value(rungs[0])
            coordinates = replace(coordinates, scale=scale)
            charges["scale of columns constant on the fold"] = UNSEEN_SCALES.charge(rungs[0])
        if self.unseen_target:
            coordinates = replace(coordinates, target_scale=UNSEEN_SCALES.value(rungs[1]))
            charges["scale of a target constant on the fold"] = UNSEEN_SCALES.charge(rungs[1])
        return replace(self, coordinates=coordinates, _scale_charges=tuple(charges.items()))

    def fold_fit(
        self, which: FoldFit, *, regression: bool = False
    ) -> tuple[Array, float, dict[str, float]]:
        """Return a fit's weights, the largest error to expect of it, and its charges."""
        if self._fit is None:
            raise ValueError("Only an informed prior has fits to the fold.")
        key = which.penalty, bool(which.balanced)
        charges = {**self.side.charges, **penalty_charges(*key, regression)}
        if key not in self._fits:
            weights, largest = self._fit(*key)
            self._fits[key] = frozen(weights, shape=self.family.mean.shape), float(largest)
        return *self._fits[key], charges

    def gaussian(self, posterior: Posterior) -> Gaussian:
        shape = self.family.mean.shape
        full = (*shape, shape[1]) if np.ndim(posterior.factor) == 3 else shape
        return Gaussian(frozen(posterior.mean, shape=shape), frozen(posterior.factor, shape=full))

    def complexity(self, posterior: Gaussian, *, scale_free: bool = False) -> Complexity:
        """Return KL and its charges, at the prior variance that costs least.

        With ``scale_free``, rescaling the posterior changes no prediction. Under a zero-mean
        prior, the KL to any member of the family is then that of a rescaled posterior to one fixed
        member, so the choice of variance costs nothing.
        """
        divergence, charges = self.family.divergence(posterior), self.charges
        variance, ladder = divergence.best_variance, self.variances
        if self.informed or self.family.mean.any() or not scale_free:
            below = ladder.around(variance)[0]
            rung = min(
                [0, *range(below - 3, below + 5)],
                key=lambda rung: divergence.at(ladder.value(rung)) + ladder.charge(rung),
            )
            variance, charges["prior variance"] = ladder.value(rung), ladder.charge(rung)
        return Complexity(divergence.at(variance), variance, charges)
