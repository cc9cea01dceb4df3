"""Which of the user's rows a check is looking at, so that its message can name them."""

from contextvars import ContextVar

# The number of the chunk that a task works on, and the position of its first row if it is known.
PLACE: ContextVar[tuple[int, int | None]] = ContextVar("place", default=(0, 0))


def row_name(row: int) -> str:
    """Name a row of the rows at hand by its position among all the user's."""
    chunk, start = PLACE.get()
    return f"row {row} of chunk {chunk}" if start is None else f"row {start + row}"
