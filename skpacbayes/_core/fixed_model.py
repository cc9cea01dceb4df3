"""A fixed model: what every certificate is about.

Each says the same thing: this model, on these rows, having paid this much, has a mean loss of at
most that. A `FitRecord` is the part that a fitted estimator keeps, and a `FixedModel` has the rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial, reduce
from operator import and_
from typing import Any

from .._rows.copies import Copies
from .._rows.dataset import Dataset
from .._rows.sketch import Sketch
from .._rows.table import Table
from .._typing import Column
from .assumptions import GIVEN_FOLD, Assumptions
from .caps import Cap
from .cells import Cell
from .claims import Charges
from .responses import Predictions
from .sides import Dealer

SEARCH, BY_HAND = "search", "models compared by hand"
OTHER_BOUNDS = "other bounds"  # for the share of δ that a setting's tests leave


@dataclass(frozen=True, eq=False, kw_only=True)
class FitRecord:
    """Plain data, and no row. None stands for what an earlier release did not keep."""

    assumptions: Assumptions
    sketch: Sketch | None = None  # of the rows, as they reached the estimator
    certified_rows: Any = None  # as `stored_mask` gives them
    groups_digest: str | None = None  # None too if no groups were given
    # A point mass has a bound on any loss. Otherwise the model is a posterior's mean.
    is_point_mass: bool = True
    # What a bound on its scores must pay besides, for a factor that calibrates them.
    calibration_charge: float = 0.0
    # What a wrapper's bound needs of the certified rows: their scores, or their errors.
    counts: dict[str, Any] | None = None
    # Another library's total losses on the certified rows, each with what rounding may move it by.
    losses: list[list[float]] | None = None
    # Whether an affine change of each column would have left the whole fit as it is.
    affine_invariant: bool = False
    # Whether the columns that are constant on the fold had no part in the fit.
    ignores_unseen: bool = False
    loss: str = "absolute_error"  # a regressor's
    has_declared_cap: bool = False
    clips_to: tuple[float, float] | None = None  # the range that its predictions stay in
    loss_step: int = 0  # which stepped loss covers a posterior's mean


@dataclass(frozen=True, eq=False, kw_only=True)
class FixedModel:
    """A model that owes nothing to the certified rows, but for choices that it has paid for."""

    data: Dataset
    certified: Column  # a mask of whole units
    copies: Copies | None = None  # if so, every bound must hold on the clean rows too
    responses: Predictions  # of the model that ships
    inner: Predictions | None = None  # of the estimator within a wrapper
    kl: float = 0.0  # log(1/prior mass), before the charges
    charges: Charges = field(default_factory=dict)
    calibration: Charges = field(default_factory=dict)  # what a bound on the scores pays besides
    cell: Cell | None = None  # of the threshold that a wrapper sets
    on_probability: bool = True  # what that threshold is compared with
    cap: Cap | None = None  # a regressor's own
    assumptions: Assumptions = field(default_factory=dict)
    origin: Mapping[str, Any] = field(default_factory=dict)  # a certificate's record of the fit
    is_held_out: bool = False  # if so, there is no fold
    delta: float = 0.05
    seed: int = 0

    def charged(self, charges: Charges) -> "FixedModel":
        paid = {reason: nats + self.charges.get(reason, 0) for reason, nats in charges.items()}
        return replace(self, charges={**self.charges, **paid})

    @property
    def scorer(self) -> Predictions:
        """What gives the scores and the probabilities, which no threshold changes."""
        return self.inner or self.responses

    @property
    def searches(self) -> Charges:
        """The charges that even a bound which is about no model pays."""
        return {k: n for k, n in self.charges.items() if k in (SEARCH, BY_HAND, OTHER_BOUNDS)}

    @property
    def has_given_fold(self) -> bool:
        return GIVEN_FOLD.keys() <= self.assumptions.keys()

    @cached_property
    def dealer(self) -> Dealer:
        digest = partial(self.scorer.digest, self.data) if self.is_held_out else self.data.digest
        return Dealer(self.seed, cache(digest))


@dataclass(frozen=True, eq=False)
class Scope:
    """The rows that a bound is about: all of them, or one subgroup's."""

    fixed: FixedModel
    table: Table  # the targets and the units of all the rows
    members: Column | None = None
    originals: Column | None = None  # where repeats are read as copies: one row of each

    @cached_property
    def clean(self) -> "Scope | None":
        """The same rows if repeats are copies, or None if no row seems to be one."""
        if (copies := self.fixed.copies) is None:
            return None
        fixed = replace(self.fixed, certified=copies.clean(self.fixed.certified), copies=None)
        return Scope(fixed, self.table, self.members, copies.one_of_each())

    @property
    def counted(self) -> Column | None:
        """The mask of the rows that count in a bound about no model, unless all do.

        A dealt fold's do. A given one may be unlike the certified rows, as earlier periods are.
        """
        given = self.fixed.certified if self.fixed.has_given_fold else None
        masks = [each for each in (self.members, self.originals, given) if each is not None]
        return reduce(and_, masks) if masks else None

    @cached_property
    def every_row(self) -> Table:
        return self.table if (rows := self.counted) is None else self.table.subset(rows)

    @cached_property
    def certified(self) -> Table:
        return self.certified_of(self.table)

    @property
    def shown(self) -> Table:
        """The rows behind an estimate. A hold-out's pilot is as fresh as its other rows."""
        return self.every_row if self.fixed.is_held_out else self.certified

    def certified_of(self, table: Table) -> Table:
        """Return the same certified rows of another table."""
        rows = self.fixed.certified
        return table.where(rows) if self.members is None else table.subset(rows & self.members)


def record_of(model: Any) -> FitRecord | None:
    """Return the record of one of our own fitted estimators, or None for anything else."""
    record: FitRecord | None = getattr(model, "__dict__", {}).get("_record_")
    return record
