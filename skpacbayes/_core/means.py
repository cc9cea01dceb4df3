"""Mean losses of a point mass: their histograms, which add over blocks, and the exact tail."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from .._rows.table import Chunk, Table
from .._rows.units import UnitLosses
from .._typing import Array, Column
from .claims import Charges, Claim, Inequality
from .fixed_model import Scope

N_LEVELS = 4096
ALL_CLASSES = "all classes at once"
# From some rows to their losses: booleans, or numbers of which NaN marks a row that does not count.
RowLosses: TypeAlias = Callable[[Chunk], Array]


def histogram(
    losses: Array, ceiling: float, labels: Array | None = None, n_labels: int = 1
) -> Array:
    """Count each label's losses, rounded up to the levels ceiling · (j / n)², for j from 0 to n.

    The tail rises with each loss, so this can only raise it. Errors marked True or False need no
    finer grid than n = 1.
    """
    if losses.dtype == bool:
        levels, size = losses.astype(np.intp), 2
    else:
        if not ((losses >= 0) & (losses <= ceiling * (1 + 1e-12))).all():
            raise ArithmeticError("Every loss must lie between 0 and its ceiling.")
        levels = np.ceil(N_LEVELS * np.sqrt(losses / ceiling) * (1 + 1e-15))
        levels, size = np.minimum(levels, N_LEVELS).astype(np.intp), N_LEVELS + 1
    keys = levels if labels is None else labels * size + levels
    return np.bincount(keys, minlength=n_labels * size).reshape(n_labels, size)


def tail_claim(counts: Array, ceiling: float, kl: float, charges: Charges) -> Claim:
    """Return the exact tail of one row of a `histogram`, for a model of prior mass exp(−kl)."""
    n_samples, levels = int(counts.sum()), np.flatnonzero(counts)
    if not n_samples:
        return Claim((), ceiling)
    part = Inequality.of(
        "dirichlet_tail",
        n_samples=n_samples,
        kl=kl,
        charges=charges,
        maximum=float(ceiling),
        n_levels=len(counts) - 1,
        levels=tuple(levels.tolist()),
        counts=tuple(counts[levels].tolist()),
    )
    return Claim((part,), ceiling)


def error_rate_claim(counts: Array, kl: float, charges: Charges) -> Claim:
    """Return `tail_claim` for error rates. Where each is 0 or 1, that is the binomial tail."""
    if counts[1:-1].any() or not counts.any():
        return tail_claim(counts, 1.0, kl, charges)
    part = Inequality.of(
        "binomial_tail", n_samples=counts.sum(), kl=kl, charges=charges, n_errors=int(counts[-1])
    )
    return Claim((part,), 1.0)


def tally(table: Table, losses: RowLosses, ceiling: float) -> tuple[Array, float | None]:
    """Return the `histogram` of the units that count, and their mean loss if there are any."""
    if not table.n_rows:
        return np.zeros(2, dtype=int), None
    n_units = table.n_units

    def summarise(units: UnitLosses) -> tuple[Array, float]:
        values = units.counted().overall()
        return histogram(values, ceiling)[0], float(np.sum(values / n_units))  # a sum may overflow

    counts, share = table.reduce_units(losses, summarise)
    return counts, min(ceiling, share * (n_units / int(counts.sum()))) if counts.any() else None


class ErrorCounts(NamedTuple):
    """A classifier's histograms of errors: overall, and in each class."""

    overall: Array
    by_class: Array
    risk: float

    @classmethod
    def of(cls, table: Table, wrong: RowLosses, n_classes: int) -> "ErrorCounts":
        """Count in one pass. The label ``n_classes`` stands for any that the classifier lacks."""

        def summarise(units: UnitLosses) -> tuple[Array, Array, float]:
            overall, (losses, labels) = units.overall(), units.by_class(n_classes + 1)
            by_class = histogram(losses, 1, labels, n_classes + 1)[:-1]
            return histogram(overall, 1)[0], by_class, overall.sum()

        overall, by_class, total = table.reduce_units(wrong, summarise, n_classes)
        return cls(overall, by_class, float(total) / table.n_units)

    def claims(self, kl: float, charges: Charges) -> tuple[Claim, tuple[Claim, ...]]:
        """Bound the error rate, and each class's. The units that hold a class are i.i.d. too."""
        shared = {**charges, ALL_CLASSES: math.log(len(self.by_class))}
        by_class = tuple(error_rate_claim(counts, kl, shared) for counts in self.by_class)
        return error_rate_claim(self.overall, kl, charges), by_class


def tail_name(claim: Claim) -> str:
    return "binomial tail" if claim.parts[0].name == "binomial_tail" else "exact tail"


@dataclass(frozen=True, eq=False)
class Mean:
    """A mean loss of a fixed model. It takes one share of δ, however many metrics rest on it."""

    name: str
    column: Column  # what the model made of each row
    loss: Callable[[Array, Array], Array] = lambda values, _: values  # of that, and the targets
    ceiling: float = 1.0
    charges: Charges = field(default_factory=dict)  # beyond those that single out the model
    is_rate: bool = False  # whether losses of 0 and 1 alone get the binomial tail
    observed: Column | None = None  # where ``column`` takes the worst of what is unsure

    def claim(self, scope: Scope) -> Claim:
        """Bound the mean on new units, with the whole of δ."""
        counts, _ = self._tally(scope.certified, self.column)
        kl, charges = scope.fixed.kl, {**scope.fixed.charges, **self.charges}
        if self.is_rate:
            return error_rate_claim(counts, kl, charges)
        return tail_claim(counts, self.ceiling, kl, charges)

    def estimate(self, table: Table) -> float | None:
        """Return the mean on some rows, or None if none of them counts."""
        return self._tally(table, self.column if self.observed is None else self.observed)[1]

    def _tally(self, table: Table, column: Column) -> tuple[Array, float | None]:
        loss = self.loss
        return tally(
            table.with_column(column), lambda rows: loss(rows.X[:, 0], rows.y), self.ceiling
        )
