"""Tables with repeated rows: copies of an i.i.d. sample's rows, or real draws that are equal.

The chance of each label is a known function of the features. So a model's risk is its mean chance
of erring on 20,000 new rows, which has a standard error of at most about 0.004.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

_N_ROWS, _N_NEW, _N_COLUMNS, _N_WORDS = 600, 20_000, 3, 4096


def _coin_flips(X: Any) -> Any:
    return np.full(len(X), 0.5)


def _rare_class(X: Any) -> Any:
    """A fifth of the rows are positive, and any model errs far more often on those."""
    return expit(X[:, 0] - 1.7)


def _hard_half(X: Any) -> Any:
    """Labels are coin flips where the second feature is positive, and all but certain elsewhere."""
    return np.where(X[:, 1] > 0, 0.5, np.where(X[:, 0] > 0, 0.97, 0.03))


def _easy(X: Any) -> Any:
    return expit(6 * X[:, 0])


def _once(X: Any, y: Any, rng: np.random.Generator) -> Any:
    return np.ones(len(y), dtype=int)


def _join(X: Any, y: Any, rng: np.random.Generator) -> Any:
    return 1 + rng.poisson(1, len(y))


def _join_by_feature(sign: int) -> Callable[..., Any]:
    return lambda X, y, rng: 1 + rng.poisson(0.7 * (sign * X[:, 1] > 0))


def _exports(X: Any, y: Any, rng: np.random.Generator) -> Any:
    return 1 + (np.arange(len(y)) < len(y) // 2)


def _bootstrap(X: Any, y: Any, rng: np.random.Generator) -> Any:
    return rng.multinomial(len(y), np.full(len(y), 1 / len(y)))


def _oversampling(extra: float) -> Callable[..., Any]:
    return lambda X, y, rng: 1 + rng.multinomial(int(extra * y.sum()), y / y.sum())


def _words(X: Any) -> Any:
    """Return three words that tell of the features, and two that all but identify the row."""
    own = (np.abs(X[:, :2]) * 1e9).astype(np.int64) % (_N_WORDS - 12)
    return np.column_stack([_categories(X).astype(int) + 4 * np.arange(3), 12 + own])


def _categories(X: Any) -> Any:
    return 1.0 * np.digitize(X, [-0.7, 0, 0.7])


def _text(X: Any) -> Any:
    return np.array([" ".join(f"w{word}" for word in row) for row in _words(X)], dtype=object)


def _sparse(X: Any) -> Any:
    words = _words(X).astype(np.int32)
    places = np.arange(len(X), dtype=np.int32).repeat(words.shape[1]), words.ravel()
    return sparse.csr_array((np.ones(words.size), places), (len(X), _N_WORDS))


@dataclass(frozen=True, eq=False)
class RepeatedWorld:
    chance: Callable[[Any], Any]  # of class 1
    counts: Callable[[Any, Any, np.random.Generator], Any] = _once  # of each row in the table
    form: Callable[[Any], Any] = np.asarray  # in which a model gets the rows
    # Rows that come again and again, each with its less likely label, and their share in all.
    n_atoms: int = 0
    atoms_share: float = 0.0

    @property
    def has_copies(self) -> bool:
        return self.counts is not _once

    @property
    def is_text(self) -> bool:
        return self.form is _text

    def draw(self, rng: np.random.Generator) -> tuple[Any, Any, Any]:
        """Return a shuffled table, and the positions that `drop_duplicates` would keep."""
        X = rng.normal(size=(_N_ROWS, _N_COLUMNS))
        y = (rng.random(_N_ROWS) < self.chance(X)).astype(int)
        if self.n_atoms:
            is_atom = rng.random(_N_ROWS) < self.atoms_share
            which = rng.integers(self.n_atoms, size=is_atom.sum())
            X[is_atom], y[is_atom] = (each[which] for each in self._atoms)
        rows = rng.permutation(np.repeat(np.arange(_N_ROWS), self.counts(X, y, rng)))
        X, y = X[rows], y[rows]
        seen = _categories(X) if self.form is _categories else X
        first = np.unique(np.column_stack([seen, y]), axis=0, return_index=True)[1]
        return self.form(X), y, np.sort(first)

    def true_metrics(self, model: Any) -> dict[str, float]:
        X, positive, negative = self._new_rows
        called = model.predict(X) == 1
        hits, dismissals = positive @ called, negative @ ~called
        return {
            "accuracy": hits + dismissals,
            "recall": hits / positive.sum(),
            "specificity": dismissals / negative.sum(),
        }

    @cached_property
    def _atoms(self) -> tuple[Any, Any]:
        X = np.random.default_rng(1).normal(size=(self.n_atoms, _N_COLUMNS))
        return X, (self.chance(X) < 0.5).astype(int)

    @cached_property
    def _new_rows(self) -> tuple[Any, Any, Any]:
        """Return rows, and the mass of each with the label 1, and with the label 0."""
        X, (atoms, labels) = np.random.default_rng(2).normal(size=(_N_NEW, _N_COLUMNS)), self._atoms
        shares = [(1 - self.atoms_share) / _N_NEW, self.atoms_share / max(1, self.n_atoms)]
        mass, chance = np.repeat(shares, [_N_NEW, self.n_atoms]), np.r_[self.chance(X), labels]
        return self.form(np.r_[X, atoms]), mass * chance, mass * (1 - chance)


COPIED = {
    "join, coin flips": RepeatedWorld(_coin_flips, _join),
    "join": RepeatedWorld(_hard_half, _join),
    "join of the hard half": RepeatedWorld(_hard_half, _join_by_feature(1)),
    "join of the easy half": RepeatedWorld(_hard_half, _join_by_feature(-1)),
    "overlapping exports": RepeatedWorld(_rare_class, _exports),
    "bootstrap": RepeatedWorld(_hard_half, _bootstrap),
    "mild oversampling": RepeatedWorld(_rare_class, _oversampling(0.5)),
    "heavy oversampling": RepeatedWorld(_rare_class, _oversampling(3)),
    "join, text": RepeatedWorld(_hard_half, _join, _text),
    "join, sparse rows": RepeatedWorld(_coin_flips, _join, _sparse),
}
REAL_REPEATS = {
    "heavy atoms": RepeatedWorld(_easy, n_atoms=5, atoms_share=0.3),
    "light atoms": RepeatedWorld(_easy, n_atoms=60, atoms_share=0.3),
    "three categorical columns": RepeatedWorld(_hard_half, form=_categories),
}
