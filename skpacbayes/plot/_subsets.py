"""Fits to random subsets of the rows or groups, each tested on others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.model_selection import train_test_split
from sklearn.utils.validation import check_consistent_length

from .._certificate.access import loss_of
from .._certificate.certificate import Certificate
from .._rows.containers import indexable, own_rows, take_rows
from .._rows.dask.input import refuse_dask
from .._rows.reading.beside import read_groups
from .._rows.reading.matching import matched
from .._rows.units import UnitLosses
from .._typing import Array
from ._refit import refit


@dataclass(frozen=True, eq=False)
class Subsets:
    X: Any
    y: Any
    numbers: Array | None  # each row's group
    test_size: float

    @classmethod
    def of(cls, X: Any, y: Any, groups: Any, test_size: float) -> "Subsets":
        refuse_dask(X, "A learning curve takes its subsets of the rows in memory.")
        X, given = matched(indexable(X), {"y": y, "groups": groups})
        y = indexable(given.get("y"))
        check_consistent_length(X, y)
        found = None if groups is None else read_groups(given["groups"], y)
        numbers = np.arange(len(y)) if found is None else found.numbers
        return cls(X, y, None if groups is None else numbers, test_size)

    @property
    def units(self) -> Array:
        return np.arange(len(self.y) if self.numbers is None else self.numbers.max() + 1)

    def counts(self, train_sizes: ArrayLike) -> list[int]:
        available = len(train_test_split(self.units, test_size=self.test_size, shuffle=False)[0])
        sizes = np.asarray(train_sizes)
        if sizes.ndim == 1 and sizes.size and sizes.dtype.kind in "fiu":
            counts = np.rint(sizes * available) if sizes.dtype.kind == "f" else sizes
            if np.all((counts >= 2) & (counts <= available)):
                return sorted({int(count) for count in counts})
        raise ValueError(
            f"train_sizes must be shares in (0, 1], or integers, that give from 2 to the "
            f"{available} {'rows' if self.numbers is None else 'groups'} outside the test set; "
            f"got {train_sizes!r}."
        )

    def fit_and_test(
        self, estimator: Any, size: int, seed: int, assume_fixed: Sequence[str]
    ) -> tuple[Certificate | None, float]:
        """Return a fit's certificate and its test risk, or None and NaN if it lacks a class."""
        train, test = train_test_split(
            self.units, train_size=size, test_size=self.test_size, random_state=seed
        )
        train_groups = test_groups = None
        if self.numbers is not None:
            train, test = (np.flatnonzero(np.isin(self.numbers, part)) for part in (train, test))
            train_groups, test_groups = self.numbers[train], self.numbers[test]
        y = np.ravel(self.y)
        # A certificate assumes that its rows show every label. Drawing again would bias them.
        if is_classifier(estimator) and len(set(y[train].tolist())) < len(set(y.tolist())):
            return None, np.nan
        rows = take_rows(self.X, train), take_rows(self.y, train)
        model, certificate = refit(estimator, *rows, train_groups, assume_fixed)
        loss, found = loss_of(certificate), model.predict(own_rows(self.X, test))
        losses = found != y[test] if loss is None else loss.values(y[test].astype(float), found)
        return certificate, float(UnitLosses(losses, y[test], test_groups).overall().mean())
