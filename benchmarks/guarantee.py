"""Count false certificates on distributions whose true risk is known, in Markdown tables.

python -m benchmarks.guarantee [--repeats 60] [--jobs 2] [part ...]

Each part has a control: a careless certificate, which must be false too often, or the simulation
could not tell it from a true one. A share in bold is significantly above δ.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from joblib import Parallel, delayed

from .grouped_worlds import few_large_groups, grouped_worlds
from .learners import FIRST_MET, IN_TABLE_ORDER, LEARNERS
from .modes import ENCODED, FITS, HOLD_OUTS, MODES, PAPER, SIDES, ByPosition, Mode
from .sorted_worlds import SEEDS, ranked_sites, reshuffled, sorted_worlds, worlds_of_little_variety
from .tables import print_header, print_row
from .tally import CLAIMS, DELTAS, NO_GROUPS, Counts, exceeds, false_too_often, tally
from .worlds import World, coin_flips, rare_categories, worlds

# Each choice, and the mode in which a control makes it without paying.
CHOICES = {
    "side unpaid": "split_prior, 5 sides",
    "rung unpaid": "search over 6 rungs, one side, no certify",
    "search unpaid": "search over 10 seeds",
}
DEALT = {"default": FITS["default"], **SIDES}
TWO_SIDES = SIDES["split_prior, 2 sides"]
BY_POSITION = ByPosition(TWO_SIDES.params)
SHUFFLED = (
    "label, 10% positives",
    "label, ten equal classes",
    "label, eight distinct rows",
    "target",
    "site",
    "site and then label",
    "group size",
)


@dataclass(frozen=True)
class Simulation:
    """Each part prints its table, and yields whatever went wrong."""

    repeats: int
    parallel: Parallel

    def modes(self) -> Iterator[str]:
        """Independent rows. The control is the same certificate with KL and the charges at 0."""
        control, fooled = "nothing paid", set()
        print_header("mode", "samples", *_columns(DELTAS))
        for name, mode in MODES.items():
            cells = self._cells([mode], worlds(), self.repeats // mode.effort, [control])
            print_row(name, _samples(cells), *_shares(cells, control))
            fooled |= _fooled(cells, control)
            yield from _failures(name, cells)
        if fooled != set(DELTAS):
            yield "the control that pays nothing passes"

    def choices(self) -> Iterator[str]:
        """Coin flips. The control makes the same choice, and does not pay for it."""
        print_header("mode", "control", "samples", *_columns(DELTAS))
        runs = self.parallel(
            delayed(tally)(MODES[name], coin_flips(), 5 * self.repeats, controls=[control])
            for control, name in CHOICES.items()
        )
        for (control, name), counts in zip(CHOICES.items(), runs, strict=True):
            print_row(name, control, _samples([counts]), *_shares([counts], control))
            yield from _failures(name, [counts], control)

    def groups(self) -> Iterator[str]:
        """Grouped rows. The control is the same fit without `groups`."""
        print_header("mode", "samples", *_columns(DELTAS))
        for name, mode in {**FITS, **HOLD_OUTS, **PAPER}.items():
            # A hold-out is quick and exact, so it gets the most samples.
            repeats = self.repeats if name in HOLD_OUTS else self.repeats // 5
            repeats = min(repeats, max(6, repeats // mode.effort))
            each = [*few_large_groups(), *grouped_worlds()]
            cells = self._cells([mode], each, repeats, [NO_GROUPS])
            print_row(name, _samples(cells), *_shares(cells, NO_GROUPS))
            yield from _failures(f"{name}, with groups", cells, NO_GROUPS)

    def learners(self) -> Iterator[str]:
        """Any model, at δ = 0.05 / 0.5: on rows, on groups, and on coin flips with its controls."""
        print_header("inside", "rows", "groups", NO_GROUPS, "coin flips", "side unpaid")
        for name, mode in LEARNERS.items():
            cells = self._cells([mode], worlds(), self.repeats)
            grouped = self._cells([mode], grouped_worlds(), self.repeats // 3, [NO_GROUPS])
            flips = self._cells([mode], [coin_flips()], 5 * self.repeats, ["side unpaid"])
            columns = [(cells, CLAIMS), (grouped, CLAIMS), (grouped, [NO_GROUPS])]
            columns += [(flips, CLAIMS), (flips, ["side unpaid"])]
            print_row(name, *(_both_levels(*each) for each in columns))
            yield from _failures(name, cells + grouped)
            yield from _failures(name, flips, "" if mode.only else "side unpaid")

    def encoders(self) -> Iterator[str]:
        """A learnt encoder and scalers in a plain pipeline, at δ = 0.05 / 0.5.

        The control merges rare categories, which is withheld unless the user vouches for it.
        """
        print_header("mode", "labels", "control", "target", "control")
        for name, mode in ENCODED.items():
            ours, control = (
                self._cells([each], rare_categories(), self.repeats)
                for each in (mode, mode.merging())
            )
            pairs = zip(ours, control, strict=True)
            print_row(name, *(_both_levels([each]) for pair in pairs for each in pair))
            yield from _failures(name, ours)
            if not _fooled(control, "bound"):
                yield f"{name}: the control passes"

    def order(self) -> Iterator[str]:
        """Coin flips sorted by each site's mean label, at δ = 0.05 / 0.5.

        An encoder numbers sites as it meets them. The control's fold is in the table's order.
        """
        modes = FIRST_MET, IN_TABLE_ORDER
        ours, control = self._cells(modes, [ranked_sites()], 5 * self.repeats)
        print_header("samples", "false", "control")
        print_row(_samples([ours]), _both_levels([ours]), _both_levels([control]))
        yield from _failures("sites in order", [ours])
        if not _fooled([control], "bound"):
            yield "the fold in the table's order passes"

    def sorted(self) -> Iterator[str]:
        """Sorted rows, at δ = 0.05 / 0.5. The parts `shuffled` and `fresh` hold the control."""
        modes = {**DEALT, "hold-out": HOLD_OUTS["hold-out"]}
        print_header("sorted by", *modes)
        for world in sorted_worlds().values():
            cells = self._cells(modes.values(), [world], self.repeats)
            print_row(world.name, *(_both_levels([counts]) for counts in cells))
            for name, counts in zip(modes, cells, strict=True):
                yield from _failures(f"{name}, sorted by {world.name}", [counts])

    def shuffled(self) -> Iterator[str]:
        """Sorted rows, then shuffled with each seed, at δ = 0.05 / 0.5. Two sides.

        The control deals by position, and has half as many samples.
        """
        fooled, known = set(), sorted_worlds()
        print_header(
            "sorted by", "worst seed", "all seeds", "control, worst seed", "control fails at"
        )
        for name in SHUFFLED:
            each = [reshuffled(known[name], seed) for seed in SEEDS]
            cells = self._cells([TWO_SIDES], each, self.repeats)
            control = self._cells([BY_POSITION], each, self.repeats // 2)
            failing = [s for s, one in zip(SEEDS, control, strict=True) if false_too_often([one])]
            shares = map(_both_levels, (cells, [sum(cells, Counter())], control))
            print_row(name, *shares, ", ".join(map(str, failing)))
            fooled |= _fooled(control, "bound")
            yield from _failures(f"sorted by {name}, then shuffled", cells)
        if fooled != set(DELTAS):
            yield "the deal by position passes on shuffled rows"

    def fresh(self) -> Iterator[str]:
        """Rows sorted by site and then label, with `random_state=None`, at δ = 0.05 / 0.5."""
        modes = [mode.with_params(random_state=None) for mode in (TWO_SIDES, BY_POSITION)]
        world = sorted_worlds()["site and then label"]
        ours, control = self._cells(modes, [world], 25 * self.repeats)
        print_header("samples", "false", "control")
        print_row(_samples([ours]), _both_levels([ours]), _both_levels([control]))
        yield from _failures("random_state=None", [ours])

    def variety(self) -> Iterator[str]:
        """Tables of little variety, sorted by label and shuffled, at δ = 0.05 / 0.5. One side.

        Samples that share a digest share a deal, so a fixed seed need not hold. `None` must.
        """
        mode = TWO_SIDES.with_params(prior_fraction=0.4)  # no side's charge hides a bad fold
        print_header("features", "worst seed", "all seeds", "`random_state=None`")
        for world in worlds_of_little_variety():
            each = [reshuffled(world, seed) for seed in SEEDS]
            cells = self._cells([mode], each, 4 * self.repeats)
            fresh = self._cells([mode.with_params(random_state=None)], each, self.repeats)
            pooled = ([sum(counts, Counter())] for counts in (cells, fresh))
            print_row(world.name, _both_levels(cells), *map(_both_levels, pooled))
            yield from _failures(f"random_state=None, {world.name}", fresh)

    def _cells(
        self,
        modes: Iterable[Mode],
        worlds: Iterable[World],
        repeats: int,
        controls: Sequence[str] = (),
    ) -> list[Counts]:
        return self.parallel(
            delayed(tally)(mode, world, max(1, repeats), controls=controls)
            for mode, world in product(modes, worlds)
        )


PARTS: dict[str, Callable[[Simulation], Iterator[str]]] = {
    name: getattr(Simulation, name)
    for name in (
        *("modes", "choices", "groups", "learners", "encoders"),
        *("order", "sorted", "shuffled", "fresh", "variety"),
    )
}


def _failures(name: str, cells: list[Counts], control: str = "") -> Iterator[str]:
    for claim, delta in false_too_often(cells):
        yield f"{name}: {claim} is false too often at δ = {delta}"
    if control and not _fooled(cells, control):
        yield f"{name}: the control passes"


def _fooled(cells: list[Counts], control: str) -> set[float]:
    return {delta for counts in cells for delta in DELTAS if exceeds(counts, control, delta)}


def _largest_share(cells: list[Counts], claims: Sequence[str], delta: float) -> str:
    issued = [(each, claim) for each in cells for claim in claims if each[claim, delta, "issued"]]
    if not issued:
        return ""
    share = max(
        each[claim, delta, "false"] / each[claim, delta, "issued"] for each, claim in issued
    )
    too_often = any(exceeds(each, claim, delta) for each, claim in issued)
    return f"**{share:.2f}**" if too_often else f"{share:.2f}"


def _shares(cells: list[Counts], control: str) -> list[str]:
    return [_largest_share(cells, each, delta) for delta in DELTAS for each in (CLAIMS, [control])]


def _both_levels(cells: list[Counts], claims: Sequence[str] = CLAIMS) -> str:
    return " / ".join(filter(None, (_largest_share(cells, claims, delta) for delta in DELTAS)))


def _columns(deltas: Sequence[float]) -> list[str]:
    return [column for delta in deltas for column in (f"false, δ = {delta}", "control")]


def _samples(cells: list[Counts]) -> int:
    return sum(counts["bound", DELTAS[0], "issued"] for counts in cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--repeats", type=int, default=60, help="samples of each distribution")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    failures = []
    with Parallel(arguments.jobs) as parallel:
        for name in arguments.parts or PARTS:
            print(f"{PARTS[name].__doc__.splitlines()[0]}\n")
            failures += PARTS[name](Simulation(arguments.repeats, parallel))
            print()
    print("Each figure is the largest share of false certificates on any one distribution.")
    print(f"Failures: {'; '.join(failures) or 'none'}.")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
