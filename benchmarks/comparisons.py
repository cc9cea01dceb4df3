"""Count false bounds on gains, gaps and weighted metrics, or compare their widths.

python -m benchmarks.comparisons [--repeats 150] [word ...]
python -m benchmarks.comparisons --table adult.csv.gz

Each world is a finite population, on which scikit-learn gives a metric's true value. Each case has
a control, which makes a tempting mistake. It must be false too often, or the simulation could not
tell care from luck.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.stats import beta, binom, norm, rankdata
from sklearn import metrics
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skpacbayes import CertifiedClassifier, PACBayesLogisticClassifier, certify_metrics

from .worlds import SIZE

DELTAS = (0.05, 0.5)
ERRORS = ("mean_absolute_error", "mean_squared_error", "root_mean_squared_error")
LOSSES = ("false_positive_rate", "selection_rate", "brier_score", "log_loss", *ERRORS)
_CAP = 8  # beyond every error in the worlds
_SIGNIFICANCE = 1e-4


def reference(name: str, model: Any, X: Any, y: Any, weights: Any = None) -> float:
    """Return a metric as scikit-learn computes it."""
    function: Any = {
        "specificity": partial(metrics.recall_score, pos_label=0),
        "false_positive_rate": metrics.recall_score,
        "selection_rate": metrics.accuracy_score,
        "negative_predictive_value": partial(metrics.precision_score, pos_label=0),
        "brier_score": metrics.brier_score_loss,
    }.get(name)
    if name.endswith("_macro"):
        function = partial(getattr(metrics, name.replace("macro", "score")), average="macro")
    function = function or getattr(metrics, f"{name}_score", None) or getattr(metrics, name)
    of_scores = name in ("roc_auc", "average_precision", "brier_score", "log_loss")
    answers = model.predict_proba(X)[:, 1] if of_scores else model.predict(X)
    y = {"false_positive_rate": 1 - y, "selection_rate": np.ones_like(y)}.get(name, y)
    return float(function(y, answers, sample_weight=weights))


@dataclass(frozen=True, eq=False)
class Population:
    """A sample is ``n_units`` rows, or whole groups, drawn with replacement."""

    name: str
    X: Any
    y: Any
    model: Any
    rival: Any
    n_units: int
    weights: Any = None
    groups: Any = None  # in ascending order from 0
    fit: Callable[..., Any] | None = None  # makes the model, in the place of a hold-out

    @property
    def by(self) -> Any:
        """Four subgroups, in which the model does unequally well. No group spans two."""
        first = slice(None) if self.groups is None else np.searchsorted(self.groups, self.groups)
        return np.digitize(self.X[first, 1], [-0.7, 0, 0.7])

    def draw(self, rng: np.random.Generator) -> tuple[Any, Any]:
        """Return a sample's rows, and their groups. Repeats are real draws, and no copies."""
        if self.groups is None:
            return rng.integers(len(self.y), size=self.n_units), range(self.n_units)
        sizes = np.bincount(self.groups)
        units = rng.integers(len(sizes), size=self.n_units)
        starts = (np.cumsum(sizes) - sizes)[units]
        rows = [start + np.arange(size) for start, size in zip(starts, sizes[units], strict=True)]
        return np.concatenate(rows), np.repeat(np.arange(self.n_units), sizes[units])

    def value(self, metric: str, model: Any, rival: Any) -> float:
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        if self.groups is not None:
            weights = weights / np.bincount(self.groups)[self.groups]
        base, ending = _parts(metric)

        def score(model: Any, rows: Any = slice(None)) -> float:
            return reference(base, model, self.X[rows], self.y[rows], weights[rows])

        if ending == "gain":
            return (score(model) - score(rival)) * (-1 if base in LOSSES else 1)
        if ending:
            each = [score(model, self.by == label) for label in range(4)]
            return max(each) - min(each) if ending == "gap" else min(each) / max(each)
        return score(model)


def _parts(metric: str) -> tuple[str, str]:
    base, _, ending = metric.rpartition("_")
    return (base, ending) if ending in ("gain", "gap", "ratio") else (metric, "")


@dataclass(frozen=True, eq=False)
class Sample:
    world: Population
    model: Any
    rows: Any
    options: dict[str, Any]
    estimates: dict[str, float] = field(default_factory=dict)  # of the metrics bounded so far

    def bounds(self, metric: str, **changes: Any) -> Any:
        """Return the bound at each level."""
        options, ending, world = self.options | changes, _parts(metric)[1], self.world
        if ending:
            options |= {"against": world.rival} if ending == "gain" else {"by": world.by[self.rows]}
        X, y = world.X[self.rows], world.y[self.rows]
        found = certify_metrics(self.model, X, y, metric, delta=DELTAS[0], **options)
        self.estimates[metric] = found.estimate(metric)
        return np.array([each.bound(metric) for each in (found, found.with_delta(DELTAS[1]))])


def _two_bounds(sample: Sample, metric: str, rival: Any) -> Any:
    """Subtract the rival's pessimistic end from the model's."""
    base, model, rows = _parts(metric)[0], sample.model, sample.rows
    groups = sample.options["groups"]
    if sample.world.fit:
        model, rows = model.estimator_, rows[model.certified_rows_]
        groups = range(len(rows))
    own, other = (
        replace(sample, model=each, rows=rows).bounds(base, held_out=True, groups=groups)
        for each in (model, rival)
    )
    return other - own if base in LOSSES else own - other


def _estimate(sample: Sample, metric: str, _: Any) -> Any:
    return np.full(len(DELTAS), sample.estimates[metric])


def _weight_seen(sample: Sample, metric: str, _: Any) -> Any:
    return sample.bounds(metric, max_weight=sample.options["sample_weight"].max())


def _no_weights(sample: Sample, metric: str, _: Any) -> Any:
    return sample.bounds(metric, sample_weight=None, max_weight=None)


def _no_groups(sample: Sample, metric: str, _: Any) -> Any:
    return sample.bounds(metric, groups=range(len(sample.rows)))


def _as_a_rate(sample: Sample, metric: str, _: Any) -> Any:
    """Take the Clopper–Pearson limit, as if the metric were a share of all the rows."""
    world, rows = sample.world, sample.rows
    hits = len(rows) * reference(metric, sample.model, world.X[rows], world.y[rows])
    return beta.ppf(DELTAS, hits, len(rows) - hits + 1)


CONTROLS = {
    "two bounds subtracted": _two_bounds,
    "the estimate": _estimate,
    "largest weight read off the rows": _weight_seen,
    "weights left out": _no_weights,
    "groups left out": _no_groups,
    "a rate of all the rows": _as_a_rate,
}


def _certified(model: Any) -> Any:
    is_wrapped = isinstance(model, TunedThresholdClassifierCV)
    return (model.estimator if is_wrapped else model).certified_rows_


def _tuned(X: Any, y: Any, groups: Any) -> Any:
    """The worst case: a threshold that is tuned on the certified rows, and on those alone."""
    model = PACBayesLogisticClassifier(split_prior=True).fit(X, y, groups=groups)
    tuner = TunedThresholdClassifierCV(FrozenEstimator(model), cv="prefit", refit=False)
    return tuner.fit(X[model.certified_rows_], y[model.certified_rows_])


@cache
def cases() -> list[tuple[Population, str, str]]:
    """Return each world, metric and control."""
    rng = np.random.default_rng(20)
    X = rng.normal(size=(SIZE, 3))
    target = X[:, 0] + rng.uniform(-1, 1, SIZE) * np.exp(np.clip(X[:, 1], -1, 1))
    y, few = (target > 0.3).astype(int), slice(25)
    model, rival = LogisticRegression().fit(X, y), GaussianNB().fit(X[few], y[few])
    labels = Population("labels", X, y, model, rival, 600)
    stump = DecisionTreeRegressor(max_depth=2, random_state=0).fit(X, target)
    numbers = Population("target", X, target, LinearRegression().fit(X, target), stump, 600)
    rare = (target > 2.2).astype(int)
    scarce = Population("rare class", X, rare, LogisticRegression().fit(X, rare), None, 2000)
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    ties = replace(scarce, name="rare class, tied scores", model=clone(tree).fit(X, rare))
    sides = replace(labels, name="sides, rival on the fold", rival=GaussianNB(), n_units=1200)
    sides = replace(
        sides, fit=lambda *rows, groups: CertifiedClassifier(tree).fit(*rows, groups=groups)
    )
    tuned = replace(sides, name="tuned threshold, rival on the fold", fit=_tuned)

    def heavy(world: Population, is_bad: Any) -> Population:
        """One row in 1,000 weighs 200 times the others, and the model is wrong on it."""
        weights = np.ones(SIZE)
        weights[np.argsort(is_bad)[-SIZE // 1000 :]] = 200
        return replace(world, name=f"{world.name}, rare heavy rows", weights=weights)

    def surveyed(world: Population) -> Population:
        weights = np.exp(np.clip(X[:, 1], -1, 1))
        return replace(world, name=f"{world.name}, survey weights", weights=weights, n_units=2000)

    def grouped(world: Population) -> Population:
        """Groups of near-copies, which are larger where the model does well."""
        groups = np.repeat(np.arange(400), np.where(X[:400, 1] < 0, 30, 3))
        rows = X[groups] + 0.1 * rng.normal(size=(len(groups), 3))
        name = f"{world.name}, groups"
        return replace(world, name=name, X=rows, y=world.y[groups], groups=groups, n_units=150)

    subtracted, estimate, seen, unweighted, ungrouped, as_a_rate = CONTROLS
    chances = model.predict_proba(X)[np.arange(SIZE), y]
    table = [
        (labels, "accuracy_gain recall_gain precision_gain f1_macro_gain", subtracted),
        (labels, "roc_auc_gain brier_score_gain", subtracted),
        (numbers, "mean_absolute_error_gain root_mean_squared_error_gain", subtracted),
        (sides, "accuracy_gain roc_auc_gain", subtracted),
        (labels, "accuracy_gap precision_gap f1_ratio roc_auc_gap", estimate),
        (numbers, "mean_absolute_error_gap mean_squared_error_ratio", estimate),
        (tuned, "accuracy_gap recall_gain", estimate),
        (heavy(labels, -chances), "accuracy brier_score roc_auc", seen),
        (heavy(numbers, abs(numbers.model.predict(X) - target)), "mean_absolute_error", seen),
        (surveyed(labels), "accuracy f1 roc_auc", unweighted),
        (surveyed(labels), "average_precision", estimate),
        (surveyed(labels), "precision_gain", subtracted),
        (surveyed(labels), "accuracy_gap", estimate),
        (surveyed(numbers), "mean_squared_error r2", unweighted),
        (grouped(labels), "f1 roc_auc average_precision", ungrouped),
        (grouped(labels), "accuracy_gain f1_gain roc_auc_gain", subtracted),
        (grouped(numbers), "r2", ungrouped),
        (scarce, "average_precision", as_a_rate),
        (ties, "average_precision", as_a_rate),
    ]
    return [(world, name, control) for world, names, control in table for name in names.split()]


def trials(world: Population, metric: str, control: str, repeats: int) -> Iterator[Any]:
    """Yield whether the bound and its control are false, at each level."""
    rng, value = np.random.default_rng([*f"{world.name} {metric}".encode()]), cache(world.value)
    base, ending = _parts(metric)
    sign = -1 if ending == "gap" or (not ending and base in LOSSES) else 1
    for _ in range(repeats):
        (rows, groups), model, rival = world.draw(rng), world.model, world.rival
        options = {"held_out": world.fit is None, "groups": groups}
        if world.weights is not None:
            options |= {"sample_weight": world.weights[rows], "max_weight": world.weights.max()}
        if world.y.dtype.kind == "f":
            options["loss_cap"] = _CAP
        if world.fit:
            model = world.fit(world.X[rows], world.y[rows], groups=groups)
            fold = rows[~_certified(model)]
            rival = clone(rival).fit(world.X[fold], world.y[fold])
        sample = Sample(world, model, rows, options)
        bounds = np.array([sample.bounds(metric), CONTROLS[control](sample, metric, rival)])
        yield sign * (bounds - value(metric, model, rival)) > 1e-12


def tally(world: Population, metric: str, control: str, repeats: int) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return np.sum(list(trials(world, metric, control, repeats)), axis=0)


def exceeds(counts: Any, repeats: int) -> bool:
    """Say whether so many are false that a share of δ would give as many once in 10,000 runs."""
    return bool((binom.sf(counts - 1, repeats, DELTAS) < _SIGNIFICANCE).any())


def simulate(repeats: int, words: list[str]) -> int:
    print("| world | metric | false | control | false |\n" + "| --- " * 5 + "|")
    failed = False
    for world, metric, control in cases():
        if all(word in f"{world.name} {metric}" for word in words):
            counts = tally(world, metric, control, repeats)
            own, careless = (" / ".join(f"{n / repeats:.3f}" for n in each) for each in counts)
            print(f"| {world.name} | `{metric}` | {own} | {control} | {careless} |", flush=True)
            if exceeds(counts[0], repeats) or not exceeds(counts[1], repeats):
                failed = True
                print("FALSE TOO OFTEN" if exceeds(counts[0], repeats) else "The control held.")
    return int(failed)


def delong_error(y: Any, scores: Any, others: Any) -> float:
    """Return DeLong's standard error of the difference between two areas under ROC curves."""

    def placements(values: Any, rows: Any) -> Any:
        return (rankdata(values)[rows] - rankdata(values[rows])) / np.sum(~rows)

    each = (placements(scores, rows) - placements(others, rows) for rows in (y == 1, y != 1))
    return float(np.sqrt(sum(values.var(ddof=1) / len(values) for values in each)))


def widths(model: Any, rival: Any, X: Any, y: Any) -> Iterator[tuple[float, float, float]]:
    """Yield each metric's estimate, its distance from our floor, and that of the usual floor."""
    gains = 1.0 * (model.predict(X) == y) - (rival.predict(X) == y)
    errors = {
        "accuracy_gain": gains.std(ddof=1) / np.sqrt(len(y)),
        "roc_auc_gain": delong_error(y, model.decision_function(X), rival.decision_function(X)),
        "average_precision": np.nan,
    }
    for name, error in errors.items():
        against = rival if name.endswith("gain") else None
        found = certify_metrics(model, X, y, name, held_out=True, against=against)
        yield found.estimate(name), found.estimate(name) - found.bound(name), norm.isf(0.05) * error


def compare_on_table(path: str) -> int:
    """Print the widths for boosting against logistic regression, over five halves of a table."""
    import pandas as pd

    table = pd.read_csv(path, keep_default_na=False).drop_duplicates()
    y = np.unique(table.pop("target"), return_inverse=True)[1]
    X, figures = pd.get_dummies(table).to_numpy(dtype=float), []
    for seed in range(5):
        fit, held = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
        model = HistGradientBoostingClassifier(random_state=seed).fit(X[fit], y[fit])
        rival = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[fit], y[fit])
        figures.append(list(widths(model, rival, X[held], y[held])))
    print("| metric | estimate | width | largest | usual width | ratio | largest |")
    print("| --- " * 7 + "|")
    names = "accuracy_gain", "roc_auc_gain", "average_precision"
    for name, (estimates, ours, usual) in zip(names, np.transpose(figures, (1, 2, 0)), strict=True):
        cells = [f"{value:.4f}" for value in (estimates.mean(), ours.mean(), ours.max())]
        if np.isfinite(usual).all():
            ratios = ours / usual
            cells += [f"{usual.mean():.4f}", f"{ratios.mean():.2f}", f"{ratios.max():.2f}"]
        print(f"| `{name}` | " + " | ".join((*cells, "", "", "")[:6]) + " |")
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="run the cases that hold all of these")
    parser.add_argument("--repeats", type=int, default=150)
    parser.add_argument("--table", help="a CSV file with two labels in its column 'target'")
    given = parser.parse_args()
    sys.exit(compare_on_table(given.table) if given.table else simulate(given.repeats, given.words))
