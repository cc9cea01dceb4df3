"""Check the losses that the exact tail is given, and tally them."""

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Array


def histogram(losses: ArrayLike, counts: ArrayLike | None, maximum: float) -> tuple[Array, Array]:
    """Return the distinct losses over ``maximum``, rising, and their counts, with one more at 1."""
    values = _vector("losses", losses)
    _require(values >= 0, "losses", values, "must not be negative or NaN")
    rule = f"must be at most maximum = {maximum!r}, so cap them or declare a larger maximum"
    _require(values <= maximum, "losses", values, rule)
    values = np.append(values / maximum, 1.0)
    if counts is None:
        values, repeats = np.unique(values, return_counts=True)
        return values, repeats.astype(float)

    weights = _vector("counts", counts)
    if weights.size != values.size - 1:
        raise ValueError(
            f"counts must have one entry for each of the {values.size - 1} losses; "
            f"got {weights.size}."
        )
    whole = (weights >= 0) & (weights < 2**53) & (weights == np.floor(weights))
    _require(whole, "counts", weights, "must be whole numbers of rows, from 0 to 2**53 - 1")
    if not 0 < weights.sum() < 2**53:
        raise ValueError(f"counts must sum to between 1 and 2**53 - 1; got {weights.sum():g}.")
    values, positions = np.unique(values, return_inverse=True)
    totals = np.bincount(positions, np.append(weights, 1.0)).astype(float)
    return values[totals > 0], totals[totals > 0]


def _vector(name: str, given: ArrayLike) -> Array:
    try:
        array = np.asarray(given)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"got the type {array.dtype}")
        array = array.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a 1-D array of real numbers; {error}.") from error
    if array.ndim != 1 or array.size == 0:
        raise ValueError(f"{name} must be a 1-D array that is not empty; got shape {array.shape}.")
    return array


def _require(holds: ArrayLike, name: str, array: Array, rule: str) -> None:
    if not np.all(holds):
        position = int(np.argmin(holds))
        raise ValueError(f"{name} {rule}; {name}[{position}] is {float(array[position])!r}.")
