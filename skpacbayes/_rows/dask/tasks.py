"""What runs on a worker. Errors travel as values, so that the first row at fault is reported."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..places import PLACE


class Failure:
    def __init__(self, error: Exception) -> None:
        self.error = error


def raise_failure(value: Any) -> Any:
    if isinstance(value, Failure):
        raise value.error
    return value


class Call(NamedTuple):
    function: Callable[..., Any] | None  # None takes one of the task's inputs
    inputs: list[int]


class Program:
    """A chain of functions of one chunk, run with the client's handling of overflow."""

    __name__ = "skpacbayes"  # Dask names its tasks after this

    def __init__(self, steps: list[Call], errors: Any, raising: bool) -> None:
        self._steps, self._errors, self._raising = steps, errors, raising

    def __call__(self, chunk: int, start: int | None, *inputs: Any) -> Any:
        token, values = PLACE.set((chunk, start)), []
        try:
            with np.errstate(**self._errors):
                for function, slots in self._steps:
                    if function is None:
                        values.append(raise_failure(inputs[slots[0]]))
                    else:
                        values.append(function(*(values[slot] for slot in slots)))
        except (ArithmeticError, TypeError, ValueError) as error:
            if self._raising:
                raise
            return Failure(error)
        finally:
            PLACE.reset(token)
        return values[-1]


def merged(combine: Callable[[Any, Any], Any], *values: Any) -> Any:
    try:
        return reduce(combine, map(raise_failure, values))
    except (ArithmeticError, TypeError, ValueError) as error:
        return Failure(error)


def parcel(parcels: Any, target: int) -> Any:
    return parcels if isinstance(parcels, Failure) else [parcels[target]]
