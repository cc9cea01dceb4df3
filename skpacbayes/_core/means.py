"""Mean losses of a point mass: their histograms, which add over blocks, and the exact tail."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._rows.table import Chunk, Table, UnitLosses
from .._typing import Array, Column
from .claims import Charges, Claim
from .fixed_model import Scope

N_LEVELS = 4096
# Beyond so many units, rounding to those levels would be a tenth of a squared error's margin.
_MANY_UNITS, _FINER = 100_000, 4
ALL_CLASSES = "all classes at once"
# From some rows to their losses: booleans, or numbers of which NaN marks a row that does not count.
RowLosses: TypeAlias = Callable[[Chunk], Array]
ErrorClaims: TypeAlias = tuple[Claim, tuple[Claim, ...]]  # overall, and in each class
Loss: TypeAlias = Callable[[Array, Array], Array]  # of what a model made of rows, and their targets


def fine_levels(scope: Scope) -> int:
    """Return more levels for many units. Subgroups do without, as they would swell the JSON."""
    is_large = scope.members is None and scope.certified.n_units > _MANY_UNITS
    return N_LEVELS * _FINER if is_large else N_LEVELS


def histogram(
    losses: Array, ceiling: float, labels: Array | int = 0, n_labels: int = 1, *, n: int = N_LEVELS
) -> Array:
    """Count each label's losses, rounded up to the levels ceiling · (j / n)², for j from 0 to n.

    The tail rises with each loss, so this can only raise it. Errors marked True or False need no
    finer grid than n = 1.
    """
    if losses.dtype == bool:
        levels, size = losses.astype(np.intp), 2
    else:
        levels = np.ceil(n * np.sqrt(_in_range(losses, ceiling) / ceiling) * (1 + 1e-15))
        levels, size = np.minimum(levels, n).astype(np.intp), n + 1
    return np.bincount(labels * size + levels, minlength=n_labels * size).reshape(n_labels, size)


def tail_claim(counts: Array, ceiling: float, kl: float, charges: Charges) -> Claim:
    """Return the exact tail of one row of a `histogram`, for a model of prior mass exp(−kl)."""
    terms = {"maximum": float(ceiling), "n_levels": len(counts) - 1} | occupied(counts)
    return Claim.of("dirichlet_tail", ceiling, counts.sum(), kl, charges, **terms)


def _in_range(losses: Array, ceiling: float) -> Array:
    if not ((losses >= 0) & (losses <= ceiling * (1 + 1e-12))).all():
        raise ArithmeticError("Every loss must lie between 0 and its ceiling.")
    return losses


def masses_around(losses: Array, centre: float, ceiling: float) -> Array:
    """Return how far each loss lies from a centre: 1 at the ceiling, and −1 at 0."""
    offsets = np.minimum(_in_range(losses, ceiling), ceiling) - centre
    room = np.where(offsets > 0, ceiling - centre, centre)
    masses: Array = np.divide(offsets, room, out=np.full(len(room), -1.0), where=room > 0)
    return masses


def centred_histogram(masses: Array, n: int = N_LEVELS) -> Array:
    """Count masses rounded up to the levels ±(j / n)²: a row for each sign, the positive first.

    Such a grid is finest around the centre, where differences of two losses mostly lie.
    """
    levels = np.ceil(n * np.sign(masses) * np.sqrt(np.abs(masses))).astype(np.intp)
    keys = np.where(levels < 0, n + 1 - levels, levels)
    return np.bincount(keys, minlength=2 * (n + 1)).reshape(2, -1)


def occupied(counts: Array, prefix: str = "") -> dict[str, Any]:
    """Return the terms that hold a histogram."""
    levels, held = np.flatnonzero(counts).tolist(), counts[counts > 0].tolist()
    return {f"{prefix}levels": tuple(levels), f"{prefix}counts": tuple(held)}


def centred_terms(counts: Array, centre: float, ceiling: float) -> dict[str, Any]:
    limits = {"maximum": float(ceiling), "centre": float(centre), "n_levels": len(counts[0]) - 1}
    return limits | occupied(counts[0]) | occupied(counts[1], "low_")


def centred_claim(
    counts: Array, centre: float, ceiling: float, kl: float, charges: Charges
) -> Claim:
    """Return `tail_claim` for a `centred_histogram`."""
    terms = centred_terms(counts, centre, ceiling) if counts.any() else {}
    return Claim.of("centred_tail", ceiling, counts.sum(), kl, charges, **terms)


def error_rate_claim(counts: Array, kl: float, charges: Charges) -> Claim:
    """Return `tail_claim` for error rates. Where each is 0 or 1, that is the binomial tail."""
    if counts[1:-1].any():
        return tail_claim(counts, 1.0, kl, charges)
    return Claim.of("binomial_tail", 1.0, counts.sum(), kl, charges, n_errors=int(counts[-1]))


def tally(
    table: Table, losses: RowLosses, ceiling: float, centre: float = 0.0, n: int = N_LEVELS
) -> tuple[Array, float | None]:
    """Return the histogram of the units that count, and their mean loss if there are any."""
    if not table.n_rows:
        return np.zeros(2, dtype=int), None
    # A sum may overflow. A power of two scales it exactly, so that a rate of 1 stays 1.
    scale = 2.0 ** int(table.n_units).bit_length()

    def summarise(units: UnitLosses) -> tuple[Array, float]:
        values = units.counted().overall()
        if centre:
            counts = centred_histogram(masses_around(values, centre, ceiling))
        else:
            counts = histogram(values, ceiling, n=n)[0]
        return counts, float(np.sum(values / scale))

    counts, share = table.reduce_units(losses, summarise)
    return counts, min(ceiling, share / int(counts.sum()) * scale) if counts.any() else None


class ErrorCounts(NamedTuple):
    """A classifier's histograms of errors: overall, and in each class."""

    overall: Array
    by_class: Array
    risk: float

    @classmethod
    def of(cls, table: Table, wrong: RowLosses, n_classes: int) -> "ErrorCounts":
        """Count in one pass. The label ``n_classes`` stands for any that the classifier lacks."""
        if not table.n_rows:
            return cls(np.zeros(2, dtype=int), np.zeros((n_classes, 2), dtype=int), 1.0)

        def summarise(units: UnitLosses) -> tuple[Array, Array, float]:
            overall, (losses, labels) = units.overall(), units.by_class(n_classes + 1)
            by_class = histogram(losses, 1, labels, n_classes + 1)[:-1]
            return histogram(overall, 1)[0], by_class, overall.sum()

        overall, by_class, total = table.reduce_units(wrong, summarise, n_classes)
        return cls(overall, by_class, float(total) / table.n_units)

    def claims(self, kl: float, charges: Charges) -> ErrorClaims:
        """Bound the error rate, and each class's. The units that hold a class are i.i.d. too."""
        shared = {**charges, ALL_CLASSES: math.log(len(self.by_class))}
        by_class = tuple(error_rate_claim(counts, kl, shared) for counts in self.by_class)
        return error_rate_claim(self.overall, kl, charges), by_class


def with_clean_classes(own: ErrorClaims, clean: ErrorClaims) -> ErrorClaims:
    """Join what `ErrorCounts.claims` gives for the certified rows, and for the clean ones."""
    return own[0].or_clean(clean[0]), tuple(map(Claim.or_clean, own[1], clean[1]))


def tail_name(claim: Claim) -> str:
    return "binomial tail" if claim.parts[0].name == "binomial_tail" else "exact tail"


@dataclass(frozen=True, eq=False)
class Mean:
    """A mean loss of a fixed model. It takes one share of δ, however many metrics rest on it."""

    name: str
    column: Column  # what the model made of each row
    loss: Loss = lambda values, _: values
    ceiling: float = 1.0
    charges: Charges = field(default_factory=dict)  # beyond those that single out the model
    is_rate: bool = False  # whether losses of 0 and 1 alone get the binomial tail
    observed: Column | None = None  # where ``column`` takes the worst of what is unsure
    centre: float = 0.0  # the loss around which its histogram is finest
    is_fine: bool = False  # whether it takes `fine_levels`
    share: float = 1.0  # of δ, beside the others of a call
    # Where a label is unsure, the best of its losses, in the place of the worst.
    at_best: Callable[[], "Mean"] | None = None

    @property
    def shown(self) -> Column:
        return self.column if self.observed is None else self.observed

    def bound(self, scope: Scope) -> Claim:
        """Bound the mean on new units, with the whole of δ, whether or not repeats are copies."""
        claim = self.claim(scope)
        if scope.clean is None or not claim.parts:
            return claim
        return claim.or_clean(self.claim(scope.clean))

    def claim(self, scope: Scope) -> Claim:
        """Return `bound`, taking every unit for a draw."""
        n = fine_levels(scope) if self.is_fine else N_LEVELS
        counts, _ = self._tally(scope.certified, self.column, n)
        if self.centre:
            return centred_claim(counts, self.centre, self.ceiling, *self.paid(scope))
        if self.is_rate:
            return error_rate_claim(counts, *self.paid(scope))
        return tail_claim(counts, self.ceiling, *self.paid(scope))

    def paid(self, scope: Scope) -> tuple[float, Charges]:
        """Return the model's KL, and its charges with the mean's own."""
        return scope.fixed.kl, {**scope.fixed.charges, **self.charges}

    def estimate(self, table: Table) -> float | None:
        """Return the mean on some rows, or None if none of them counts."""
        return self._tally(table, self.shown)[1]

    def mirrored(self) -> "Mean":
        """Return the mean of the ceiling less the loss. A bound on it is a floor on this mean."""
        return replace(self.reflected(), name=f"{self.name}, from below")

    def reflected(self) -> "Mean":
        """Return `mirrored`, under the same name."""
        best = self if self.at_best is None else self.at_best()
        centre = 0.0 if self.is_rate else self.ceiling - self.centre
        return replace(best, loss=partial(_mirrored, best.loss, self.ceiling), centre=centre)

    def losses(self, table: Table, column: Column) -> Column:
        """Return the loss of each of a table's rows, given `column` or `shown`."""
        loss = self.loss
        return table.with_column(column).column(lambda rows: 1.0 * loss(rows.X[:, 0], rows.y))

    def _tally(self, table: Table, column: Column, n: int = N_LEVELS) -> tuple[Array, float | None]:
        loss, rows = self.loss, table.with_column(column)
        return tally(rows, lambda each: loss(each.X[:, 0], each.y), self.ceiling, self.centre, n)


def _mirrored(loss: Loss, ceiling: float, values: Array, y: Array) -> Array:
    return np.maximum(ceiling - loss(values, y).astype(float), 0)
