"""Checks of arguments."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np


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
        is_above = low < number or (left and number == low)
        if is_above and (number < high or (right and number == high)):
            return number
    interval = f"{'[' if left else '('}{low:g}, {high:g}{']' if right else ')'}"
    raise ValueError(f"{name} must be a number in {interval}; got {value!r}.")


def check_count(name: str, value: object, low: int = 1) -> int:
    """Return ``value`` as an int, if it is an integer of at least ``low``."""
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= low:
        return int(value)
    raise ValueError(f"{name} must be an integer of at least {low}; got {value!r}.")


def check_verbose(value: object) -> int:
    return check_count("verbose", int(value) if isinstance(value, bool | np.bool_) else value, 0)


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


def check_limits(
    loss_cap: Any, target_range: Any
) -> tuple[float | None, tuple[float, float] | None]:
    """Return a regressor's cap and range, of which at most one is given."""
    limits, cap = check_target_range(target_range), auto_or_positive("loss_cap", loss_cap)
    if cap is not None and limits is not None:
        raise ValueError(
            "loss_cap has no meaning beside target_range: with a range, the plain mean "
            "error is certified. Set one of the two."
        )
    return cap, limits


def check_target_range(value: Any) -> tuple[float, float] | None:
    if value is None:
        return None
    try:
        low, high = (check_number("target_range", end) for end in value)
        check_number("target_range", high - low, 0)
    except (TypeError, ValueError):
        raise ValueError(
            f"target_range must be None or two finite numbers (low, high) with low < high; "
            f"got {value!r}."
        ) from None
    return low, high


def auto_or_positive(name: str, value: Any) -> float | None:
    return auto_or_number(name, value, 1e-150, 1e150)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def auto_or_number(name: str, value: Any, low: float, high: float, hint: str = "") -> float | None:
    if is_auto(value):
        return None
    try:
        return check_number(name, value, low, high, closed="both")
    except ValueError:
        raise ValueError(
            f'{name} must be "auto" or a number in [{low:g}, {high:g}]; got {value!r}.{hint}'
        ) from None


def check_option(name: str, value: Any, options: tuple[str, ...]) -> str:
    if isinstance(value, str) and value in options:
        return str(value)
    raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def check_flag(name: str, value: Any, others: str = "") -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise ValueError(f"{name} must be {others}True or False; got {value!r}.")
