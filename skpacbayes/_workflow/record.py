"""What a `CertifiedPipeline` fitted, so that a later change to its steps is noticed."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._certificate.result import Certificate


@dataclass(frozen=True, eq=False)
class FoldRecord:
    steps: tuple[Any, ...]
    learnt: bytes  # a digest of the transformers' fitted arrays
    certificate: Certificate  # the final estimator's own
    drew_fold: bool  # False if the caller gave prior_rows

    @classmethod
    def of(cls, steps: Sequence[Any], certificate: Certificate, *, drew_fold: bool) -> "FoldRecord":
        objects = tuple(step for _, step in steps)
        return cls(objects, _digest(objects[:-1]), certificate, drew_fold)

    def describes(self, steps: Sequence[Any], certificate: Certificate) -> bool:
        objects = tuple(step for _, step in steps)
        return (
            certificate is self.certificate
            and len(objects) == len(self.steps)
            and all(map(_same, objects, self.steps))
            and _digest(objects[:-1]) == self.learnt
        )


def _same(step: Any, other: Any) -> bool:
    return step is other or (isinstance(step, str) and step == other)


def _digest(transformers: tuple[Any, ...]) -> bytes:
    digest = hashlib.sha256()
    for array in _fitted_arrays(transformers, set(), fitted=False):
        digest.update(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes())
    return digest.digest()


def _fitted_arrays(value: Any, seen: set[int], *, fitted: bool) -> Iterator[Any]:
    """Yield the numeric arrays among fitted attributes. Unlike a pickle, they survive a reload."""
    if isinstance(value, np.ndarray):
        if fitted and value.dtype.kind in "biuf":
            yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _fitted_arrays(item, seen, fitted=fitted)
    elif hasattr(value, "fit") and not isinstance(value, type) and id(value) not in seen:
        seen.add(id(value))
        for name, item in sorted(getattr(value, "__dict__", {}).items()):
            yield from _fitted_arrays(item, seen, fitted=name.endswith("_"))
