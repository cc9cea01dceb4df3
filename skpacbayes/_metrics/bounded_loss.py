"""A loss of the user's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import check_number
from .._rows.places import row_name
from .._typing import Array


@dataclass(frozen=True)
class BoundedLoss:
    """A loss of your own, such as a cost, whose mean `certify_metrics` can bound.

    Parameters
    ----------
    name : str
        What its mean is called, in reports and in ``bound(name)``.
    func : callable
        ``func(y_true, y_pred)`` takes two arrays, of labels or of targets and predictions, and
        returns one loss for each row. It must treat every row by itself, and owe nothing to the
        certified rows.
    maximum : float
        A limit on every possible loss, known in advance. No loss may be negative.

    Examples
    --------
    >>> from skpacbayes import BoundedLoss
    >>> cost = BoundedLoss("cost", lambda y, pred: 5 * (y > pred) + 1 * (y < pred), maximum=5)
    >>> cost.values([1, 0, 1], [0, 1, 1]).tolist()
    [5.0, 1.0, 0.0]
    """

    name: str
    func: Callable[[Array, Array], Any]
    maximum: float

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise ValueError(f"A BoundedLoss needs some text as its name; got {self.name!r}.")
        if not callable(self.func):
            raise ValueError(f"func must be a function of y_true and y_pred; got {self.func!r}.")
        object.__setattr__(self, "maximum", check_number("maximum", self.maximum, 0))

    def values(self, y: Any, predictions: Any) -> Array:
        """Return each row's loss, or raise a ValueError if one is not in [0, ``maximum``]."""
        losses = unchecked_losses(self, y, predictions)
        inside = (losses >= 0) & (losses <= self.maximum)
        if not inside.all():
            row = int(np.argmin(inside))
            raise ValueError(
                f"The loss {self.name!r} is {losses[row]:g} in {row_name(row)}, outside 0 to "
                f"maximum={self.maximum:g}. Cap the loss in func, or declare a maximum that every "
                "possible row obeys, without reading it off the data."
            )
        return losses


def unchecked_losses(loss: BoundedLoss, y: Any, predictions: Any) -> Array:
    # Copies, since a function may well work in place.
    losses = np.asarray(loss.func(np.array(y), np.array(predictions)))
    if losses.shape != (len(y),) or losses.dtype.kind not in "biufO":
        raise ValueError(
            f"The func of {loss.name!r} must return one number for each of the {len(y)} rows, "
            f"not their mean; got an array of dtype {losses.dtype} and shape {losses.shape}."
        )
    return losses.astype(float)
