"""Warnings that point at the user's line, and that a side which loses keeps to itself."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_CALLERS = ("skpacbayes", "sklearn", "joblib")  # a warning points at the user's line, beyond these
Held = list[tuple[str, type[Warning]]]
# Unlike the filters that warnings.catch_warnings swaps, this is not shared between threads.
_held: ContextVar[Held | None] = ContextVar("held_warnings", default=None)


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's line, unless the fit is within `held_warnings`."""
    if (held := _held.get()) is None:
        warnings.warn(message, category, stacklevel=_user_level())
    elif (message, category) not in held:
        held.append((message, category))


@contextmanager
def held_warnings() -> Iterator[Held]:
    """Collect the distinct arguments of `warn`, during a fit that may be thrown away."""
    held: Held = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def _user_level() -> int:
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _CALLERS:
        frame, level = frame.f_back, level + 1
    return level
