"""Conditions that the inequalities share."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any


def check_number(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    closed: str = "neither",
) -> float:
    """Return ``value`` as a float, if it lies between ``low`` and ``high``.

    ``closed`` says which ends are allowed: "left", "right", "both" or "neither".
    """
    left, right = closed in ("left", "both"), closed in ("right", "both")
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if (low < number or (left and number == low)) and (
            number < high or (right and number == high)
        ):
            return number
    interval = f"{'[' if left else '('}{low:g}, {high:g}{']' if right else ')'}"
    raise ValueError(f"{name} must be a number in {interval}; got {value!r}.")


def check_count(name: str, value: object, low: int = 1) -> int:
    """Return ``value`` as an int, if it is an integer of at least ``low``."""
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= low:
        return int(value)
    raise ValueError(f"{name} must be an integer of at least {low}; got {value!r}.")


def complexity(kl: float, delta: float) -> float:
    """Return KL + log(1/δ), after checking both."""
    kl = check_number("kl", kl, 0, closed="both")
    return kl - math.log(check_number("delta", delta, 0, 1))


def check_size(name: str, value: object) -> float:
    """Return ``value`` as a float, if it is finite and not negative."""
    return check_number(name, value, 0, closed="left")


def check_pair(name: str, value: object) -> tuple[Any, Any]:
    """Return the two items of ``value``, one for each half of the rows."""
    if isinstance(value, Iterable) and len(items := tuple(value)) == 2:
        return items[0], items[1]
    raise ValueError(f"{name} must be a pair, with one item for each half; got {value!r}.")
