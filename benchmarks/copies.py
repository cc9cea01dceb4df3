"""Count false and withheld certificates on tables with repeated rows, made up and real.

python -m benchmarks.copies [data folder] [--repeats 100] [--only part ...]

A share is of all the samples, whether or not they got a bound. One in bold is significantly above
δ. The control takes one reading of the repeats alone, and the wrong one: `groups=range(n)` where
they are copies, and `drop_duplicates` where they are real.
"""

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    CertifiedThresholdClassifier,
    PACBayesLinearRegressor,
    PACBayesLogisticClassifier,
    UncertifiableError,
    certify,
    certify_metrics,
    holdout_certificate,
)

from .copied_worlds import COPIED, REAL_REPEATS, RepeatedWorld
from .data_sets import measured, parser, split
from .real_cases import real_cases
from .tables import print_header, print_row
from .tally import DELTAS, Counts, exceeds

# A model, and the floors that are certified on its metrics.
Floors = tuple[Any, dict[str, float]]


class Table(NamedTuple):
    world: RepeatedWorld
    X: Any
    y: Any
    is_trusted: bool = False

    @property
    def groups(self) -> range | None:
        return range(len(self.y)) if self.is_trusted else None

    def rows(self, rows: Any) -> "Table":
        return self._replace(X=self.X[rows], y=self.y[rows])

    def reading(self, model: Any) -> Pipeline:
        reader = CountVectorizer() if self.world.is_text else "passthrough"
        return Pipeline([("read", reader), ("model", model)])

    def by_heart(self, delta: float = 0.05) -> CertifiedClassifier:
        model = CertifiedClassifier(self.reading(_tree()), delta=delta)
        return model.fit(self.X, self.y, groups=self.groups)

    def held_out(self, model: Any, delta: float) -> Floors:
        found = holdout_certificate(model, self.X, self.y, groups=self.groups, delta=delta)
        return model, {"accuracy": 1 - found.bound}


def _tree() -> DecisionTreeClassifier:
    return DecisionTreeClassifier(random_state=0)


def _wrapper(table: Table, delta: float) -> Floors:
    model = table.by_heart(delta)
    return model, {"accuracy": 1 - model.generalisation_bound_}


def _linear(table: Table, delta: float) -> Floors:
    model = table.reading(PACBayesLogisticClassifier(split_prior=True, delta=delta))
    model.fit(table.X, table.y, model__groups=table.groups)
    return model, {"accuracy": 1 - model[-1].generalisation_bound_}


def _metric(table: Table, delta: float) -> Floors:
    model = table.by_heart(delta)
    found = certify_metrics(model, table.X, table.y, "recall", groups=table.groups)
    return model, {"recall": found.bound("recall")}


def _threshold(table: Table, delta: float) -> Floors:
    # Weights by distance give a row of the fold its own label, and other rows a graded score.
    inner = CertifiedClassifier(table.reading(KNeighborsClassifier(10, weights="distance")))
    model = CertifiedThresholdClassifier(inner, {"recall": 0.6}, delta=delta)
    found = model.fit(table.X, table.y, groups=table.groups).certificate_
    return model, {name: found.bound(name) for name in ("recall", "specificity")}


def _foreign_hold_out(table: Table, delta: float) -> Floors:
    """The model saw other rows, and no atom."""
    world = RepeatedWorld(table.world.chance, form=table.world.form)
    X, y, _ = world.draw(np.random.default_rng(3))
    return table.held_out(table.reading(_tree()).fit(X, y), delta)


def _own_hold_out(table: Table, delta: float) -> Floors:
    """Copies lie across the split. The control hides the fit's rows, which would be noticed."""
    fitted, held = map(table.rows, np.array_split(np.arange(len(table.y)), 2))
    model = fitted.by_heart()
    return held.held_out(model.estimator_ if table.is_trusted else model, delta)


ROUTES = {
    "wrapper": _wrapper,
    "linear": _linear,
    "metric": _metric,
    "threshold": _threshold,
    "hold-out, foreign": _foreign_hold_out,
    "hold-out, ours": _own_hold_out,
}


def tally(
    world: RepeatedWorld,
    route: str,
    repeats: int,
    deltas: Sequence[float] = DELTAS,
    control_repeats: int | None = None,
) -> tuple[Counts, Counts]:
    """Return our counts and the control's. "issued" counts every sample, withheld or not."""
    ours: Counts = Counter()
    control: Counts = Counter()
    rng = np.random.default_rng([*route.encode()])
    for delta, repeat in product(deltas, range(repeats)):
        X, y, distinct = world.draw(rng)
        table = Table(world, X, y)
        ours.update(("bound", delta, each) for each in _outcomes(table, route, delta))
        if repeat < (control_repeats or repeats):
            table = (table if world.has_copies else table.rows(distinct))._replace(is_trusted=True)
            control.update(("bound", delta, each) for each in _outcomes(table, route, delta))
    return ours, control


def _outcomes(table: Table, route: str, delta: float) -> list[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            model, floors = ROUTES[route](table, delta)
        except UncertifiableError:
            return ["issued", "withheld"]
    true = table.world.true_metrics(model)
    is_false = any(floor > true[name] + 1e-12 for name, floor in floors.items())
    return ["issued", "false"] if is_false else ["issued"]


def _shares(counts: Counts, outcome: str) -> str:
    def share(delta: float) -> str:
        text = f"{counts['bound', delta, outcome] / counts['bound', delta, 'issued']:.2f}"
        return f"**{text}**" if outcome == "false" and exceeds(counts, "bound", delta) else text

    return " / ".join(map(share, DELTAS))


def simulate(options: argparse.Namespace) -> Iterator[str]:
    """Made-up tables, at δ = 0.05 / 0.5. The control has a quarter as many samples."""
    worlds, pooled = COPIED | REAL_REPEATS, {}
    cells = [*product(worlds, ROUTES)]
    run = partial(tally, repeats=options.repeats, control_repeats=max(4, options.repeats // 4))
    results = Parallel(options.jobs, return_as="generator")(
        delayed(run)(worlds[name], route) for name, route in cells
    )

    def row(name: str, route: str, ours: Counts, control: Counts) -> Iterator[str]:
        shares = _shares(ours, "false"), _shares(ours, "withheld"), _shares(control, "false")
        print_row(name, route, *shares)
        if any(exceeds(ours, "bound", delta) for delta in DELTAS):
            yield f"{name}, {route}: false too often"

    print_header("table", "route", "false", "withheld", "control")
    for (name, route), (ours, control) in zip(cells, results, strict=True):
        yield from row(name, route, ours, control)
        kind = "all with copies" if name in COPIED else "all with real repeats"
        for total, counts in zip(
            pooled.setdefault((kind, route), (Counter(), Counter())), (ours, control), strict=True
        ):
            total.update(counts)
    for (kind, route), (ours, control) in pooled.items():
        yield from row(kind, route, ours, control)
    for route in ROUTES:
        controls = [control for (_, each), (_, control) in pooled.items() if each == route]
        if not any(exceeds(each, "bound", delta) for each in controls for delta in DELTAS):
            yield f"{route}: the control passes"


def categorical_ratios(
    n_columns: int, n_levels: int, noise: float, is_one_hot: bool
) -> list[float]:
    """Return three models' bounds on 2,000 independent rows, over those with groups=range(n)."""
    rng = np.random.default_rng([n_columns, n_levels])
    X = rng.integers(n_levels, size=(2000, n_columns))
    y = (X[:, 0] + X[:, -1] >= n_levels) ^ (rng.random(len(X)) < noise)
    X = np.eye(n_levels)[X].reshape(len(X), -1) if is_one_hot else X
    linear = PACBayesLogisticClassifier(), PACBayesLogisticClassifier(split_prior=True)
    return [
        model.fit(X, y).generalisation_bound_
        / model.fit(X, y, groups=range(len(y))).generalisation_bound_
        for model in (*linear, CertifiedClassifier(_tree()))
    ]


def categorical(options: argparse.Namespace) -> Iterator[str]:
    """Independent categorical rows: the largest bound ÷ that with groups=range(n)."""
    print_header("columns", "levels", "ratio")
    for shape in (1, 10), (3, 4), (3, 30), (6, 4), (12, 2), (20, 2):
        variants = product((0, 0.2), (False, True))
        ratios = np.ravel([categorical_ratios(*shape, *each) for each in variants])
        print_row(*shape, f"{ratios.max():.4f}")
        if np.any(ratios != 1):
            yield f"{shape[0]} columns of {shape[1]} levels: the bound changes"


def _withheld(X: Any, y: Any, regression: bool, seed: int) -> dict[str, float]:
    warnings.simplefilter("ignore", UserWarning)
    train, test = split(len(y), seed)
    linear = PACBayesLinearRegressor if regression else PACBayesLogisticClassifier
    wrapper = CertifiedRegressor if regression else CertifiedClassifier
    tree = DecisionTreeRegressor(random_state=0) if regression else _tree()
    models = {
        "default": linear(),
        "split_prior": linear(split_prior=True),
        "wrapper": wrapper(tree),
    }
    ways: dict[str, Callable[[], object]] = {
        name: partial(certify, model.set_params(random_state=seed).fit(X[train], y[train]))
        for name, model in models.items()
    }
    ways["hold-out, ours"] = partial(holdout_certificate, models["wrapper"], X[test], y[test])
    foreign = models["wrapper"].estimator_
    ways["hold-out, foreign"] = partial(holdout_certificate, foreign, X[test], y[test])
    figures = dict.fromkeys(ways, 0.0)
    for name, way in ways.items():
        try:
            way()
        except UncertifiableError:
            figures[name] = 1.0
    return figures


def data_sets(options: argparse.Namespace) -> Iterator[str]:
    """The public data sets with their copies left in: the share of seeds that are withheld."""
    columns = ["default", "split_prior", "wrapper", "hold-out, ours", "hold-out, foreign"]
    shares: pd.Series = measured(_withheld, options, columns, with_copies=True).stack()
    yield from (f"{name}, {route}: withheld" for name, route in shares[shares > 0].index)


PARTS = {each.__name__: each for each in (simulate, categorical, data_sets, real_cases)}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--repeats", type=int, default=100, help="samples at each level")
    arguments.add_argument("--only", nargs="+", choices=PARTS)
    options, failures = arguments.parse_args(), []
    warnings.simplefilter("ignore", UserWarning)  # that a bound does not beat guessing
    for name in options.only or PARTS:
        print(f"{PARTS[name].__doc__}\n")
        failures += PARTS[name](options)
        print()
    print(f"Failures: {'; '.join(failures) or 'none'}.")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
