"""Rows that come with no targets, and what a fit remembers so as to know them again."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._typing import Array, Column
from .columns import rowwise
from .containers import count_rows, indexable
from .dask.input import is_dask
from .dataset import Dataset, read_dataset
from .hashing import mix
from .reading.classes import sorted_classes
from .reading.matching import matched
from .reading.target import check_target
from .sketch import SAMPLE_SIZE, Sketch, sketch_rows


def read_unlabelled(X: Any, groups: Any) -> Dataset:
    X = X if is_dask(X) else indexable(X)
    size = len(matched(X, {})[0]) if is_dask(X) else count_rows(X)
    return read_dataset(None, X, np.broadcast_to(0.0, size), numeric=True, groups=groups)


def with_targets(data: Dataset, y: Column, *, numeric: bool) -> Dataset:
    y = rowwise(lambda each: check_target(each, numeric=numeric), y)
    classes, target = (None, y) if numeric else sorted_classes(y)
    return replace(data, y=y, classes=classes, target=target)


def no_targets(y: Column) -> Column:
    return rowwise(lambda each: np.zeros(len(each)), y)


def feature_sketch(data: Dataset) -> Sketch:
    """Return the sketch that the rows would have with `no_targets`, but for its digest."""
    if (hashes := data._hashed[1]) is None:
        return sketch_rows(data.numbers, no_targets(data.y)) | {"digest": ""}
    keys: Array = (mix(hashes) >> np.uint64(32)).astype(np.uint32)
    keys, counts = (each[:SAMPLE_SIZE].tolist() for each in np.unique(keys, return_counts=True))
    return {"n_rows": len(data), "digest": "", "keys": keys, "counts": counts}
