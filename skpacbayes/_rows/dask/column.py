"""Rows that lie in chunks on Dask's workers, and the passes over them."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial, reduce
from itertools import accumulate, count
from operator import and_, eq, invert
from typing import Any, NoReturn

import numpy as np

from ..passes import add
from ..places import PLACE

_FAN_IN = 16  # results meet in a tree of this width, so that no task holds them all

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


@contextmanager
def reported_passes(report: Callable[[str], None]) -> Iterator[None]:
    """Within this, each pass over the features is reported as it ends."""
    numbers = count(1)
    token = _listener.set(lambda text: report(f"pass {next(numbers)} {text}"))
    try:
        yield
    finally:
        _listener.reset(token)


class DaskColumn:
    """One value for each chunk of rows, such as its features, its targets or a mask.

    It is either ``parts``, which are plain values or delayed ones, or a ``function`` of other
    pieces. A chain of functions runs as one task for each chunk.
    """

    def __init__(
        self,
        parts: Sequence[Any],
        lengths: Sequence[int] | None = None,
        *,
        is_features: bool = False,
        function: Callable[..., Any] | None = None,
    ) -> None:
        self._parts, self._function, self._is_features = parts, function, is_features
        self.lengths = lengths
        self.n_chunks: int = len(parts) if function is None else parts[0].n_chunks

    def __len__(self) -> int:
        return self.edges[-1]

    @cached_property
    def edges(self) -> list[int]:
        """Where each chunk starts, and where the last ends."""
        assert self.lengths is not None
        return list(accumulate(self.lengths, initial=0))

    @property
    def starts(self) -> "DaskColumn":
        return DaskColumn(self.edges[:-1], self.lengths)

    @cached_property
    def counts(self) -> list[int]:
        """How many rows a mask marks in each chunk."""
        return [int(each) for each in self.map(np.count_nonzero).fetch()]

    def map(self, function: Callable[..., Any], *others: "DaskColumn") -> "DaskColumn":
        """Return ``function`` of each piece and its fellows. Nothing runs yet."""
        return DaskColumn((self, *others), self.lengths, function=function)

    def sized(self, lengths: Sequence[int] | None) -> "DaskColumn":
        """Return the same pieces, which hold so many rows."""
        return DaskColumn((self,), lengths, function=lambda piece: piece)

    def only(self, chunks: Sequence[int]) -> "DaskColumn":
        tasks = self.tasks(chunks)
        lengths = None if self.lengths is None else [self.lengths[chunk] for chunk in chunks]
        return DaskColumn(tasks, lengths, is_features=self._reads_features)

    def persist(self) -> "DaskColumn":
        """Keep the pieces on the workers. Dask makes again any that a worker loses."""
        import dask

        with self._timed():
            return DaskColumn(dask.persist(*self.tasks()), self.lengths)

    def fetch(self, chunks: Sequence[int] | None = None) -> list[Any]:
        """Bring pieces to the client. They must be small."""
        import dask

        with self._timed():
            return [_raise_failure(each) for each in dask.compute(*self.tasks(chunks))]

    def reduce(
        self, combine: Callable[[Any, Any], Any] = add, chunks: Sequence[int] | None = None
    ) -> Any:
        """Combine the pieces in a fixed order, so that the result depends on no worker's timing."""
        import dask

        level, node = self.tasks(chunks), dask.delayed(partial(_merged, combine))
        while len(level) > _FAN_IN:
            level = [node(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        with self._timed():
            return reduce(combine, map(_raise_failure, dask.compute(*level)))

    def transposed(self, size: int, reach: Sequence[range] | None = None) -> "DaskColumn":
        """Exchange parcels among the workers: item j of each piece goes, in order, to piece j.

        ``reach`` says which items of each piece can hold anything. The rest are not sent.
        """
        import dask

        pick, gather = dask.delayed(_parcel), dask.delayed(partial(_merged, add))
        arriving: list[list[Any]] = [[] for _ in range(size)]
        for chunk, task in enumerate(self.tasks()):
            for target in range(size) if reach is None else reach[chunk]:
                arriving[target].append(pick(task, target))
        parts = [gather(*each) for each in arriving if each]
        return DaskColumn(parts, is_features=self._reads_features)

    def tasks(self, chunks: Sequence[int] | None = None, *, raising: bool = False) -> list[Any]:
        """Return a delayed value for each chunk. Unless ``raising``, an error is a value too."""
        import dask

        needed = self._needed({}).values()
        sources = [each for each in needed if each._function is None]
        calls = [each for each in needed if each._function is not None]
        slots = {id(each): slot for slot, each in enumerate(sources + calls)}
        steps = [(each._function, [slots[id(part)] for part in each._parts]) for each in calls]
        chunks = range(self.n_chunks) if chunks is None else chunks
        run = dask.delayed(_Program(steps, raising))
        return [
            run(i, None if self.lengths is None else self.edges[i], *(s._parts[i] for s in sources))
            for i in chunks
        ]

    def __invert__(self) -> "DaskColumn":
        return self.map(invert)

    def __and__(self, other: "DaskColumn") -> "DaskColumn":
        return self.map(and_, other)

    def __eq__(self, value: Any) -> Any:
        return self.map(partial(eq, value))

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("These rows are on Dask, and this step would gather them on the client.")

    def __reduce__(self) -> NoReturn:
        raise TypeError("Rows that are on Dask cannot be pickled, into a task or into a model.")

    @property
    def _reads_features(self) -> bool:
        return any(each._is_features for each in self._needed({}).values())

    def _needed(self, found: dict[int, "DaskColumn"]) -> dict[int, "DaskColumn"]:
        """Add every column that this is made of, each once and after its own inputs."""
        if id(self) not in found:
            for part in self._parts if self._function else ():
                part._needed(found)
            found[id(self)] = self
        return found

    @contextmanager
    def _timed(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if (listener := _listener.get()) and self._reads_features:
            listener(f"over the chunks of X took {time.perf_counter() - start:.2f} s")


def _raise_failure(value: Any) -> Any:
    """An error travels as a value, so that the first row at fault is the one that is reported."""
    if isinstance(value, Exception):
        raise value
    return value


class _Program:
    """A chain of functions of one chunk, run with the client's handling of overflow."""

    __name__ = "skpacbayes"  # Dask names its tasks after this

    def __init__(self, steps: list[tuple[Any, list[int]]], raising: bool) -> None:
        self._steps, self._errors, self._raising = steps, np.geterr(), raising

    def __call__(self, chunk: int, start: int | None, *inputs: Any) -> Any:
        token = PLACE.set((chunk, start))
        try:
            values = [_raise_failure(each) for each in inputs]
            with np.errstate(**self._errors):
                for function, slots in self._steps:
                    values.append(function(*(values[slot] for slot in slots)))
        except (ArithmeticError, TypeError, ValueError) as error:
            if self._raising:
                raise
            return error
        finally:
            PLACE.reset(token)
        return values[-1]


def _merged(combine: Callable[[Any, Any], Any], *values: Any) -> Any:
    try:
        return reduce(combine, map(_raise_failure, values))
    except (ArithmeticError, TypeError, ValueError) as error:
        return error


def _parcel(parcels: Any, target: int) -> Any:
    return parcels if isinstance(parcels, Exception) else [parcels[target]]
