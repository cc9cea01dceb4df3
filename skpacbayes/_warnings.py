"""Warnings that point at the user's line, and ways to hold them back that no other thread feels.

`warnings.catch_warnings` swaps the filters of the whole process, so nothing here uses it.
"""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import numpy as np

_CALLERS = ("skpacbayes", "sklearn", "joblib")  # a warning points at the user's line, beyond these
Held = list[tuple[str, type[Warning]]]
_held: ContextVar[Held | None] = ContextVar("held_warnings", default=None)
_muted: ContextVar[tuple[type[Warning], ...]] = ContextVar("muted_warnings", default=())


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's line, unless the fit is within `muted` or `held_warnings`."""
    if issubclass(category, _muted.get()):
        return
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


@contextmanager
def muted(category: type[Warning]) -> Iterator[None]:
    """Drop our own warnings of a category, on this thread alone."""
    token = _muted.set((*_muted.get(), category))
    try:
        yield
    finally:
        _muted.reset(token)


class _OnThisThread(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return Warning in _muted.get()


class _SilencedWarning(Warning, metaclass=_OnThisThread):
    """As a filter's category: any warning of a thread that has muted them all, and no other."""


@contextmanager
def anything_may_fail() -> Iterator[None]:
    """Let another library's model raise or warn in any way, on rows that it was not made for."""
    entry = ("ignore", None, _SilencedWarning, None, 0)
    in_force: Any = getattr(warnings, "_get_filters", lambda: warnings.filters)  # from Python 3.14
    (filters := in_force()).insert(0, entry)
    try:
        with muted(Warning), np.errstate(all="ignore"), suppress(Exception):
            yield
    finally:
        # Another thread may have put a copy of the list in force meanwhile.
        for each in {id(each): each for each in (filters, in_force())}.values():
            with suppress(ValueError):
                each.remove(entry)


def _user_level() -> int:
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _CALLERS:
        frame, level = frame.f_back, level + 1
    return level
