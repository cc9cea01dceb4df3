"""A classifier's penalised fit, the variance that "auto" stands for, and what a group is worth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._rows.table import Chunk, UnitLosses
from ..._typing import Array
from ..settings import Stop
from ..trusted.blocks import to_block
from .newton import Problem, Solution, minimise
from .rows import Rows, Weighting, random_signs
from .scaling import column_moments
from .training_losses import LogisticLoss

TUNING_ROWS = 20_000  # with more rows, and 50 for each weight, the prior's variance hardly matters
_SPREAD_ROWS = 2000  # enough for the sum of the columns' variances
_SCORE_STD = 6.0  # what a prior too wide to tune expects of the scores
_TALL = 2.5  # rows for each weight, from which a wide fit's variance may rise
_UNLIKELY = 8.0  # how far a class that is never predicted scores below the others
_SETTLED = 0.4  # a smaller change in the log of the variance moves no prediction
_OUTLYING = 5.0  # a row's distance counts up to this many scales, so that no one row decides
_ROUNDING = 1e-9  # a smaller share of a variance is rounding error
_MOST_UNEVEN = 3.0  # about that of log-normal sizes. More is seldom so for most of the groups


class Tuning(NamedTuple):
    """How a classifier's variance follows the Laplace evidence, from scikit-learn's 1."""

    lowest: float  # where there are many rows for each weight; with few it is `_LOWEST_VARIANCE`
    highest: float
    boost: float  # the evidence asks too much shrinkage of nearly separable classes
    rounds: int


_LOWEST_VARIANCE = 1 / 4
# Larger weights take more digits to write down, so a fit that will be rounded stays near 1.
FOR_ROUNDING = Tuning(lowest=1.0, highest=4.0, boost=1.0, rounds=3)
# A fit that ships as it is may follow the evidence further.
FOR_SHIPPING = Tuning(lowest=_LOWEST_VARIANCE, highest=64.0, boost=1.5, rounds=6)
# Rounds are dear with many weights. In these, nearly separable classes reach about 1.
_WIDE = FOR_ROUNDING._replace(boost=3.0)
# Where a group's rows are alike, the few groups that straddle the boundary teach the most, and the
# evidence does not see it. Alike is where there are this many rows for each that they are worth.
_ALIKE, _ALIKE_BOOST, _ALIKE_ROUNDS = 1.2, 3.0, 6


def has_class_hessians(n_scores: int, width: int) -> bool:
    """Say whether a width × width matrix for each score is cheap."""
    return width <= 500 and n_scores * width**2 <= 1_000_000


@dataclass(frozen=True)
class Fit(Solution):
    """The minimiser of temperature · Σ loss + ½ Σ penalty · weights² / variance."""

    temperature: float
    variance: float
    error_scale: float = 1.0


def effective_parameters(solution: Solution, curvature: Array | None = None) -> Array:
    """Return each weight's share in tr (H + P)⁻¹ H, from H's class blocks or its diagonal."""
    curvature = class_curvature(solution) if curvature is None else curvature
    penalty = solution.problem.penalty
    if curvature.ndim == 2:
        shares = curvature / (curvature + penalty)
    else:
        diagonal = np.einsum("kii->ki", curvature) + penalty
        unit = diagonal**-0.5
        scaled = (curvature + np.diag(penalty)) * unit[:, None] * unit[:, :, None]
        inverse = np.linalg.inv(scaled + 1e-10 * np.eye(len(penalty)))
        shares = np.clip(1 - np.einsum("kii->ki", inverse) * penalty / diagonal, 0, 1)
    # One direction in every n_scores adds the same score to each class, and is not a parameter.
    return shares * (1 - 1 / len(shares) if len(shares) > 1 else 1)


def class_curvature(solution: Solution) -> Array:
    return solution.expansion.curvature(full=has_class_hessians(*solution.weights.shape))


def evident_variance(
    weights: Array, count: float, penalty: Array, variance: float, n_features: int
) -> float:
    """Return MacKay's update of the prior variance, for ``count`` effective feature weights."""
    size = np.sum((penalty * weights**2)[:, :n_features])
    return float(size / count) if count > 1e-6 and size > 0 else variance


def weightless(class_weight: Array | None) -> tuple[int, ...]:
    """Return the classes of weight 0, which are never to be predicted."""
    return () if class_weight is None else tuple(np.flatnonzero(class_weight == 0).tolist())


def never_predicting(weights: Array, classes: Sequence[int], intercept: bool) -> Array:
    """Return the weights with these classes' scores below the mean of the others', on any row."""
    if not len(classes):
        return weights
    weights = weights.copy()
    if len(weights) == 1:
        weights[:], gaps = 0, np.array([1.0 if classes[0] == 0 else -1.0])
    else:
        others = np.delete(weights, classes, axis=0)
        weights[[*classes]] = others.mean(axis=0)
        gaps = -1.0 * np.isin(np.arange(len(weights)), classes)
    weights[:, -1] += intercept * _UNLIKELY * gaps
    return weights


def _first_variance(
    rows: Rows, n_scores: int, penalty: Array, n_worth: float, tuning: Tuning
) -> tuple[float, Tuning]:
    """Return where the variance starts, and how it is tuned on a table of this shape."""
    rows_per_weight = n_worth / rows.width
    if not has_class_hessians(n_scores, rows.width):
        # The prior expects scores of a usual size. At this width the evidence is read off the
        # Hessian's diagonal, which takes a tall table, and still asks too much shrinkage.
        spread = np.sum(column_moments(rows.sample(_SPREAD_ROWS))[1] / penalty)
        variance = _SCORE_STD**2 / max(float(spread), _SCORE_STD**2)
        rounds = _WIDE.rounds if rows_per_weight > _TALL else 0
        return variance, _WIDE._replace(lowest=variance, rounds=rounds)
    # With many rows for each weight the prior hardly matters, and tuning it would only cost.
    if n_worth >= max(TUNING_ROWS, 50 * rows.width):
        return 1.0, tuning._replace(rounds=0)
    if rows_per_weight > 5:
        return 1.0, tuning
    return _LOWEST_VARIANCE, tuning._replace(lowest=_LOWEST_VARIANCE)


def fit_logistic(
    rows: Rows,
    n_scores: int,
    penalty: Array,
    weighting: Weighting,
    stop: Stop,
    *,
    temperature: float | None = None,
    variance: float | None = None,
    tuning: Tuning = FOR_ROUNDING,
) -> Fit:
    """Fit penalised logistic regression. A ``variance`` of None is tuned, within limits."""
    worth = unit_worth(rows, regression=False)
    temperature, n_worth = temperature or worth, worth * rows.n_units
    problem = Problem(rows, weighting.times(temperature), LogisticLoss(), penalty, n_scores)
    start, n_iter = None, 0
    n_features = rows.coordinates.n_features
    if variance is None:
        uneven = unevenness(rows)
        if worth > 1 and rows.n_rows > _ALIKE * n_worth:
            tuning = tuning._replace(boost=_ALIKE_BOOST * uneven, rounds=_ALIKE_ROUNDS)
        variance, tuning = _first_variance(rows, n_scores, penalty, n_worth, tuning)
        # The limit is for each row, so that it does not hold back large groups.
        highest = tuning.highest * uneven * rows.n_rows / n_worth
        for _ in range(tuning.rounds):
            tuned = replace(problem, penalty=penalty / variance)
            solution = minimise(tuned, start, stop._replace(tol=max(stop.tol, 1e-3)))
            start, n_iter = solution.weights, n_iter + solution.n_iter
            count = effective_parameters(solution)[:, :n_features].sum()
            update = tuning.boost * evident_variance(start, count, penalty, variance, n_features)
            previous, variance = variance, float(np.clip(update, tuning.lowest, highest))
            if abs(math.log(variance / previous)) < _SETTLED / tuning.boost:
                break
    solution = minimise(replace(problem, penalty=penalty / variance), start, stop)
    solution = replace(solution, n_iter=min(stop.max_iter, n_iter + solution.n_iter))
    return Fit(**vars(solution), temperature=temperature, variance=variance)


def unevenness(rows: Rows) -> float:
    """Return the rows' number over Kish's effective one, which is 1 where groups are of one size.

    The rows of large groups weigh little, yet they place a clean boundary as well as any. So a
    classifier's penalty, and its rounding, must spare them by this much more.
    """
    if rows.n_units == rows.n_rows:
        return 1.0
    squares = rows.table.targets().reduce(lambda chunk: chunk.weight @ chunk.weight)
    return min(round(float(squares) * rows.n_rows / rows.n_units**2, 6), _MOST_UNEVEN)


def unit_worth(rows: Rows, *, regression: bool) -> float:
    """Return a number from 1 to the groups' size, by how much the rows of a group differ.

    A group's weight of 1 suits copies of one row. Rows that differ teach more, so the penalty would
    be too strong. Features are compared along one direction, with an equal part for every column.
    """
    if rows.n_units == rows.n_rows:
        return 1.0
    coordinates = rows.coordinates
    direction = random_signs(0, rows.width)[None] / math.sqrt(rows.width)

    def position(chunk: Chunk) -> Array:
        scores = to_block(chunk.X, coordinates).scores(direction)[0]
        return np.clip(scores, -_OUTLYING, _OUTLYING)

    def sums(units: UnitLosses) -> tuple[Array, Array, float]:
        assert units.numbers is not None
        y = np.clip(coordinates.target(units.y), -_OUTLYING, _OUTLYING)
        sizes = np.bincount(units.numbers)
        return _moments(units), _moments(replace(units, losses=y)), np.sum(1 / sizes[sizes > 0])

    features, target, inverse_size = (
        total / rows.n_units for total in rows.table.reduce_units(position, sums)
    )
    distinct = _distinct_share(features, inverse_size)
    if not regression:
        # Rows that lie on both sides of the boundary place it, and that goes by their distance.
        distinct = math.sqrt(distinct)
    elif distinct:
        # Where the groups are too few to settle every weight, their rows' differences must.
        follows = min(1, _distinct_share(target, inverse_size) / distinct)
        distinct = max(distinct, follows * (1 - rows.n_units / rows.width))
    return float(1 + distinct * (1 / inverse_size - 1))


def _moments(units: UnitLosses) -> Array:
    """Add up the groups' means, their mean squares and their squared means."""
    means, squares = units.overall(), replace(units, losses=units.losses**2).overall()
    return np.array([means.sum(), squares.sum(), means @ means])


def _distinct_share(moments: Array, inverse_size: float) -> float:
    """Return the variance within the groups, as a share of what independent rows would show."""
    mean, square, between = moments
    if square - between <= _ROUNDING * square:
        return 0.0
    return float(min(1, (square - between) / (square - mean**2) / (1 - inverse_size)))
