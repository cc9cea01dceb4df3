"""Which of the user's rows a check is looking at, so that its message can name them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from .._typing import Array

# The number of the chunk that a task works on, and the position of its first row if it is known.
PLACE: ContextVar[tuple[int, int | None]] = ContextVar("place", default=(0, 0))
_TAKEN: ContextVar[Array | None] = ContextVar("taken", default=None)


def row_name(row: int) -> str:
    """Name a row of the rows at hand by its position among all the user's."""
    (chunk, start), taken = PLACE.get(), _TAKEN.get()
    row = row if taken is None or row >= len(taken) else taken[row]
    return f"row {row} of chunk {chunk}" if start is None else f"row {start + row}"


def first_row(marked: Array) -> str:
    """Name the first row in which anything is marked."""
    return row_name(int(np.nonzero(marked)[0][0]))


@contextmanager
def taken_from(positions: Array) -> Iterator[None]:
    """Say that the rows at hand are those at these positions."""
    token = _TAKEN.set(positions)
    try:
        yield
    finally:
        _TAKEN.reset(token)
