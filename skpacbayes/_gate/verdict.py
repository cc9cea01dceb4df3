"""The gate's three outcomes. A bound is issued, charged for a choice, or withheld."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from .._core.claims import Charges
from ..exceptions import UncertifiableError

# The name by which a user may vouch for something, or "" if nobody can, and what is wrong with it.
Doubt: TypeAlias = tuple[str, str]


class Remedies(NamedTuple):
    """How a refusal tells the user to go on, in the terms of the function that they called."""

    vouching: str = "certify(model, assume_fixed={0})."
    holding_out: str = "holdout_certificate certifies any model, on rows that it never saw."


FOR_CERTIFY = Remedies()


@dataclass(frozen=True)
class Verdict:
    """What the gate made of one fit, as plain data. Any doubt withholds the certificate."""

    doubts: tuple[Doubt, ...] = ()
    charges: Charges = field(default_factory=dict)  # for choices around the fit

    def doubting(self, *causes: str | None) -> "Verdict":
        """Add causes that nobody can vouch for."""
        return Verdict((*self.doubts, *(("", each) for each in causes if each)), self.charges)

    def refuse_if_doubted(self) -> None:
        if self.doubts:
            raise UncertifiableError(explained(self.doubts))


class WithheldError(UncertifiableError, AttributeError):
    """A refusal by an attribute, which ``hasattr`` must be able to take for its absence."""

    def __reduce__(self) -> tuple[Any, ...]:
        return UncertifiableError, self.args  # a pickle names public classes only


def explained(
    doubts: Sequence[Doubt], remedies: Remedies = FOR_CERTIFY, vouched: Sequence[str] = ()
) -> str:
    """Return each cause, and the line that mends it."""
    if certain := [text for name, text in doubts if not name]:
        return "\n".join(dict.fromkeys(certain))
    names = list(dict.fromkeys([*vouched, *(name for name, _ in doubts)]))
    return (
        "".join(f"Step {name!r} {text}\n" for name, text in doubts)
        + "Only if a step owes nothing to these rows, and transforms each row by itself, "
        f"vouch for it: {remedies.vouching.format(names)}"
    )


def step_names(assume_fixed: Any) -> list[str]:
    is_many = isinstance(assume_fixed, Iterable) and not isinstance(assume_fixed, str)
    names = list(assume_fixed) if is_many else [assume_fixed]
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"assume_fixed must hold the names of steps; got {assume_fixed!r}.")
    return names


def vouch(
    assume_fixed: Any, doubts: Sequence[Doubt], others: Iterable[str]
) -> tuple[list[str], list[Doubt]]:
    """Return the paths that are vouched for, and the doubts that are left.

    A name is the path of a doubted step or of one of the ``others``, or the end of such a path.
    """
    paths, vouched = sorted({*others, *(path for path, _ in doubts if path)}), []
    for name in step_names(assume_fixed):
        matches = [name] if name in paths else [p for p in paths if p.endswith(f"__{name}")]
        if len(matches) != 1:
            raise ValueError(
                f"assume_fixed names {name!r}, which matches {len(matches)} of the model's steps. "
                f"Name one of {paths}."
            )
        vouched += matches
    covered = tuple(f"{path}__" for path in vouched)
    return vouched, [doubt for doubt in doubts if not f"{doubt[0]}__".startswith(covered)]
