"""A loss of the user's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import check_flag, check_number
from .._rows.places import row_name
from .._typing import Array


@dataclass(frozen=True)
class _Beyond:
    tolerance: float
    relative: bool

    def __call__(self, y: Array, predictions: Array) -> Array:
        y = y.astype(float)
        return ~(np.abs(y - predictions) <= self.tolerance * (np.abs(y) if self.relative else 1))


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

    @classmethod
    def beyond(cls, tolerance: float, *, relative: bool = False) -> "BoundedLoss":
        """Return the loss whose mean is the share of a regressor's errors above a tolerance.

        It is named "errors_beyond_5", or "errors_beyond_10%", and needs no cap.

        Parameters
        ----------
        tolerance : float
            The largest absolute error that does not count. Choose it before looking at the rows.
        relative : bool, default=False
            Whether the tolerance is a share of the true value's size, such as 0.1 for 10%.

        Examples
        --------
        >>> BoundedLoss.beyond(5).values([100, 100], [105, 94]).tolist()
        [0.0, 1.0]
        """
        tolerance = check_number("tolerance", tolerance, 0, closed="left")
        relative = check_flag("relative", relative)
        size = f"{100 * tolerance:.12g}%" if relative else f"{tolerance:.12g}"
        return cls(f"errors_beyond_{size}", _Beyond(tolerance, relative), 1.0)

    @property
    def tolerance(self) -> tuple[float, bool] | None:
        """The arguments of `beyond`, if that made this loss."""
        func = self.func
        return (func.tolerance, func.relative) if isinstance(func, _Beyond) else None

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
