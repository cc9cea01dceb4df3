"""The inequalities, as pure functions: numbers in, a number out."""

from ._binomial import binomial_tail_bound
from ._tight import tight_bound

__all__ = ["binomial_tail_bound", "tight_bound"]
