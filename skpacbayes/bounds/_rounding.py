"""Floating-point arithmetic that errs upwards."""

import math
import sys

from .._checks import check_count, check_number

# A generous bound on the relative error of a short formula, against the size of its terms.
ROUNDING = 16 * sys.float_info.epsilon


def times_power(base: int, exponent: float, *factors: float) -> float:
    """Return base^exponent × the non-negative factors, rounded up; ``inf`` on overflow."""
    if math.inf in factors:
        return math.inf
    if 0 in factors:
        return 0.0
    logs = [min(max(exponent * math.log(base), -1e6), 1e6), *map(math.log, factors)]
    total = sum(logs) + ROUNDING * (1 + sum(map(abs, logs)))
    return math.exp(total) if total < 709 else math.inf


def in_moment_units(n_samples: int, alpha: float, *factors: float) -> float:
    """Multiply a loss by m^(α−½), so that Theorem 3.2's exponent is half its square."""
    exponent = check_number("alpha", alpha) - 0.5
    return times_power(check_count("n_samples", n_samples), exponent, *factors)
