"""How wide the metrics' bounds are, and how often the newer ones are false.

A margin is the mean distance from the estimate to the bound. The normal approximation's is 1.645
standard deviations of the estimate, which are measured on fresh samples.
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri
from sklearn import metrics

from skpacbayes import BoundedLoss, MetricsCertificate, VacuousBoundWarning, certify_predictions
from skpacbayes._certificate.access import lines_of, reliability_of
from skpacbayes._metrics.table import OF_CLASSIFIERS, OF_REGRESSORS

Rows = dict[str, Any]  # arguments of certify_predictions
Draw = Callable[[np.random.Generator, int], Rows]
Z = float(ndtri(0.95))
BEYOND = BoundedLoss.beyond(1)


def scored(rng: np.random.Generator, n: int, others: int = 1, area: float = 0.883) -> Rows:
    """Draw n positives, with calibrated binormal scores. By default the accuracy is 0.8."""
    y, shift = np.repeat([1, 0], [n, others * n]), np.sqrt(2) * ndtri(area)
    score = rng.normal(size=len(y)) + shift * (y - 0.5)
    return {
        "y_true": y,
        "y_pred": 1 * (score > 0),
        "y_score": expit(shift * score - np.log(others)),
    }


def rare(rng: np.random.Generator, n: int) -> Rows:
    return scored(rng, n, 19, 0.9)


def shuffled_labels(rng: np.random.Generator, n: int) -> Rows:
    """As `scored`, but the number of positives varies too."""
    rows = scored(rng, 2 * n)
    kept = rng.permutation(4 * n)[: 2 * n]
    return {name: values[kept] for name, values in rows.items()}


def two_subgroups(rng: np.random.Generator, n: int) -> Rows:
    """Each has n rows of each class. They differ, so that a gap's estimate is nearly normal."""
    first, second = scored(rng, n, area=0.93), scored(rng, n, area=0.83)
    both = {name: np.append(first[name], second[name]) for name in first}
    return both | {"by": np.repeat([0, 1], 2 * n)}


def alike_subgroups(rng: np.random.Generator, n: int) -> Rows:
    return scored(rng, n) | {"by": np.arange(2 * n) % 2}


def five_classes(rng: np.random.Generator, n: int) -> Rows:
    y = np.repeat(np.arange(5), n)
    wrong = (y + rng.integers(1, 5, len(y))) % 5
    return {"y_true": y, "y_pred": np.where(rng.random(len(y)) < 0.8, y, wrong)}


def values(rng: np.random.Generator, n: int) -> Rows:
    said = 2 * rng.normal(size=n)
    return {"y_true": said + rng.normal(size=n), "y_pred": said}


def calibration_error(y: Any, p: Any, weights: Any = None) -> float:
    weights = np.ones(len(y)) if weights is None else weights
    bands = np.searchsorted(np.linspace(0, 1, 11)[1:-1], p)
    return float(np.abs(np.bincount(bands, weights * (y - p))).sum() / weights.sum())


def _rate(rows: Rows, kept: Any, right: Any) -> list[float]:
    return [float(right[kept & (rows["by"] == each)].mean()) for each in (0, 1)]


def _accuracies(r: Rows) -> list[float]:
    return _rate(r, True, r["y_true"] == r["y_pred"])


def _recalls(r: Rows) -> list[float]:
    return _rate(r, r["y_true"] == 1, r["y_pred"])


class Case(NamedTuple):
    metric: Any
    draw: Draw
    words: str = ""
    signed: Callable[[Rows], float] | None = None  # what is nearly normal, if the estimate is not


def cases() -> Iterator[Case]:
    for name in (entry.name for entry in OF_CLASSIFIERS):
        if name.endswith("_macro"):
            yield Case(name, five_classes, "five classes")
        else:
            yield Case(name, shuffled_labels)
    yield from (Case(entry.name, values) for entry in OF_REGRESSORS)
    yield Case(BEYOND, values)
    for name in "balanced_accuracy", "roc_auc", "average_precision":
        yield Case(name, rare, "19 negatives to each")
    yield Case("accuracy_gap", alike_subgroups, "", lambda r: np.subtract(*_accuracies(r)))
    yield Case("recall_gap", two_subgroups, "", lambda r: np.subtract(*_recalls(r)))
    yield Case("recall_ratio", two_subgroups, "", lambda r: 1 / np.divide(*_recalls(r)))
    yield Case("equalized_odds_gap", two_subgroups, "", lambda r: np.subtract(*_recalls(r)))
    yield Case("roc_auc_gap", two_subgroups)


def _quick_estimate(name: str, r: Rows) -> float | None:
    """Return an estimate without the cost of a bound."""
    y, said, p = r["y_true"], r["y_pred"], r.get("y_score")
    if name == "roc_auc_gap":
        first, second = (metrics.roc_auc_score(y[r["by"] == g], p[r["by"] == g]) for g in (0, 1))
        return float(first - second)
    if p is None and y.dtype.kind == "f":
        errors = np.abs(y - said)
        squares = np.mean(errors**2)
        known = {
            "mean_absolute_error": errors.mean(),
            "mean_squared_error": squares,
            "root_mean_squared_error": np.sqrt(squares),
            "median_absolute_error": np.median(errors),
            "r2": 1 - squares / y.var(),
            BEYOND.name: np.mean(errors > 1),
        }
        return float(known[name])
    of_scores = {
        "roc_auc": metrics.roc_auc_score,
        "gini": lambda y, p: 2 * metrics.roc_auc_score(y, p) - 1,
        "average_precision": metrics.average_precision_score,
        "brier_score": lambda y, p: np.mean((y - p) ** 2),
        "log_loss": lambda y, p: -np.mean(np.log(np.where(y, p, 1 - p))),
        "calibration_error": calibration_error,
    }
    if name in of_scores:
        return float(of_scores[name](y, p))
    size = y.max() + 1
    counts = np.bincount(size * y + said, minlength=size**2).reshape(size, size)
    recall, precision = (np.diag(counts) / counts.sum(axis=axis) for axis in (1, 0))
    f1 = 2 / (1 / recall + 1 / precision)
    known = {
        "accuracy": np.trace(counts) / len(y),
        "selection_rate": said.mean(),
        "negative_predictive_value": precision[0],
        **dict.fromkeys(("specificity", "false_positive_rate"), recall[0]),
        **{"recall": recall[1], "precision": precision[1], "f1": f1[1], "f1_macro": f1.mean()},
        **dict.fromkeys(("balanced_accuracy", "recall_macro"), recall.mean()),
        "precision_macro": precision.mean(),
    }
    return float(known[name])


def margin(case: Case, n: int, repeats: int) -> float:
    rng = np.random.default_rng(n)
    found = [certify_predictions(metrics=case.metric, **case.draw(rng, n)) for _ in range(repeats)]
    return float(np.mean([abs(c.bound(case.metric) - c.estimate(case.metric)) for c in found]))


def ratio(case: Case, n: int, repeats: int = 20, draws: int = 4000) -> float:
    """Return the margin over the normal approximation's. The spread is scaled from 500 rows."""
    return margin(case, n, repeats) / (Z * _spread(case, draws) * np.sqrt(500 / n))


@cache
def _spread(case: Case, draws: int) -> float:
    rng, name = np.random.default_rng(0), getattr(case.metric, "name", case.metric)
    estimate = case.signed or (lambda rows: _quick_estimate(name, rows))
    return float(np.std([estimate(case.draw(rng, 500)) for _ in range(draws)]))


def calibrated_ceiling(n: int, repeats: int) -> list[float]:
    rng, found = np.random.default_rng(n), []
    for _ in range(repeats):
        p = rng.random(n)
        y = 1 * (rng.random(n) < p)
        found.append(certify_predictions(y, None, "ece", y_score=p).bound("ece"))
    return found


# A population of 24 kinds of row, with tied scores and errors, so that every truth is exact.
_SUBGROUP, _LEVEL, _LABEL = (each.ravel() for each in np.indices((2, 6, 2)))
_SCORE = np.array([0.05, 0.25, 0.4, 0.55, 0.75, 0.95])[_LEVEL]
_CHANCE = ndtr((0.9 - 0.5 * _SUBGROUP) * (_LEVEL - 2.2 - _SUBGROUP))
_MASS = np.where(_LABEL, _CHANCE, 1 - _CHANCE) / 12
_WEIGHT = 1 + (_LEVEL + _LABEL) % 2
_TARGET, _ERROR = 3.0 * _LEVEL, (1 + _LEVEL + 6 * _LABEL + 0.5 * _SUBGROUP) / 6
DESIGNS = ("rows", "groups", "weights")
OF_LABELS = ("balanced_accuracy", "precision_macro", "accuracy_gap", "recall_ratio")
OF_SCORES = ("roc_auc", "calibration_error")
SIMULATED = (*OF_LABELS, "equalized_odds_gap", *OF_SCORES, "median_absolute_error", "r2", BEYOND)


def truth(name: str, mass: Any) -> float:
    y, said = _LABEL, 1 * (_SCORE > 0.5)

    def each(kept: Any, right: Any) -> Any:
        return np.array([np.average(right, weights=mass * kept * (g == _SUBGROUP)) for g in (0, 1)])

    recalls, order = each(y, said), np.argsort(_ERROR)
    area = metrics.roc_auc_score(y, _SCORE, sample_weight=mass)
    known = {
        "balanced_accuracy": metrics.balanced_accuracy_score(y, said, sample_weight=mass),
        "precision_macro": metrics.precision_score(y, said, average="macro", sample_weight=mass),
        "accuracy_gap": np.ptp(each(1, y == said)),
        "recall_ratio": recalls.min() / recalls.max(),
        "equalized_odds_gap": max(np.ptp(recalls), np.ptp(each(1 - y, said))),
        "roc_auc": area,
        "calibration_error": calibration_error(y, _SCORE, mass),
        "median_absolute_error": _ERROR[order][np.cumsum(mass[order]) >= mass.sum() / 2][0],
        "r2": metrics.r2_score(_TARGET, _TARGET + _ERROR, sample_weight=mass),
        BEYOND.name: np.average(_TARGET + _ERROR - _TARGET > 1, weights=mass),
    }
    return float(known[name])


def _sample(rng: np.random.Generator, metric: Any, design: str, n: int) -> Rows:
    """A group has one to eight rows, which are all alike. Rows come sorted by score."""
    kinds, groups = rng.choice(24, n, p=_MASS), np.arange(n)
    if design in ("groups", "control"):
        groups = np.repeat(groups, rng.integers(1, 9, n))
        kinds = kinds[groups]
    order = np.argsort(_SCORE[kinds], kind="stable")
    kinds, name = kinds[order], getattr(metric, "name", metric)
    rows = {"y_true": _LABEL[kinds], "y_pred": 1 * (_SCORE[kinds] > 0.5), "y_score": _SCORE[kinds]}
    if name not in (*OF_LABELS, *OF_SCORES, "equalized_odds_gap"):
        rows = {"y_true": _TARGET[kinds], "y_pred": (_TARGET + _ERROR)[kinds]}
        rows |= {"loss_cap": 2.5} if name == "r2" else {}
    rows |= {"by": _SUBGROUP[kinds]} if name.endswith(("_gap", "_ratio")) else {}
    rows |= {"groups": groups[order]} if design == "groups" else {}
    return rows | (
        {"sample_weight": _WEIGHT[kinds], "max_weight": 2} if design == "weights" else {}
    )


def false_counts(
    metric: Any, design: str, repeats: int, delta: float, n: int = 300
) -> Counter[str]:
    """Count false bounds, and false verdicts of failure where the truth is just what is required.

    The design "control" has groups, and does not name them.
    """
    name, rng, counts = getattr(metric, "name", metric), np.random.default_rng(0), Counter[str]()
    mass = _MASS * (_WEIGHT if design == "weights" else 1)
    level = truth(name, mass)
    for _ in range(repeats):
        rows = _sample(rng, metric, design, n)
        found = certify_predictions(**rows, require={metric: level}, delta=delta)
        (line,) = lines_of(found)
        is_exact = abs(line.figure.bound - level) < 1e-12
        counts["bound"] += bool(line.met) and not is_exact
        counts["failure"] += bool(found.fails_requirements)
        if name == "calibration_error":
            counts["bands"] += _misses_a_band(found, mass)
    return counts


def _misses_a_band(found: MetricsCertificate, mass: Any) -> bool:
    return any(
        not low <= np.average(_LABEL, weights=mass * (start < _SCORE) * (end >= _SCORE)) <= high
        for start, end, _, _, low, high, *_ in reliability_of(found)[0]
    )


# Three classes: 36 kinds of row, by subgroup, top label, its probability, and the true label.
_PART, _TOP, _SURE, _TRUE = (each.ravel() for each in np.indices((2, 3, 2, 3)))
_SAID, _RIGHT = 0.55 + 0.3 * _SURE, 0.7 - 0.1 * _PART + 0.05 * (_SURE + _TOP)
_MASSES = np.where(_TOP == _TRUE, _RIGHT, (1 - _RIGHT) / 2) / 12
OF_THREE = ("recall_macro", "precision_macro", "calibration_error")


def _truth_of_three(name: str, subgroup: int | None) -> float:
    mass = _MASSES if subgroup is None else _MASSES * (subgroup == _PART)
    if name == "calibration_error":
        return calibration_error(_TOP == _TRUE, _SAID, mass)
    score = getattr(metrics, name.replace("macro", "score"))
    return float(score(_TRUE, _TOP, average="macro", sample_weight=mass))


def false_counts_of_three(
    names: Sequence[str], design: str, repeats: int, delta: float, n: int = 300
) -> Counter[str]:
    """Do as `false_counts` does. Several metrics are required overall and in each subgroup.

    A group holds two independent rows, each several times over, and may span the subgroups.
    """
    rng, counts = np.random.default_rng(0), Counter[str]()
    places = (None, 0, 1) if names[1:] else (None,)
    require = {(name, place): _truth_of_three(name, place) for name in names for place in places}
    for _ in range(repeats):
        units = np.repeat(np.arange(n), 1 if design == "rows" else rng.integers(1, 9, n))
        kinds = rng.choice(36, n, p=_MASSES)[units]
        said = _SAID[kinds, None]
        found = certify_predictions(
            _TRUE[kinds],
            _TOP[kinds],
            y_score=np.where(np.eye(3)[_TOP[kinds]], said, (1 - said) / 2),
            by=_PART[kinds] if names[1:] else None,
            groups=units // 2 if design == "groups" else None,
            require=require,
            delta=delta,
        )
        counts["bound"] += any(line.met for line in lines_of(found))
        counts["failure"] += bool(found.fails_requirements)
    return counts


def _shares(counts: Counter[str], repeats: int) -> str:
    return " / ".join(f"{each / repeats:.3f}" for each in counts.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "part", choices=["margins", "precise", "r2", "calibration", "guarantee", "classes"]
    )
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--delta", type=float, default=0.2, help="of the guarantee")
    options = parser.parse_args()
    warnings.simplefilter("ignore", VacuousBoundWarning)
    if options.part == "margins":
        print("| metric | 200 | 1,000 | 10,000 |\n| --- | --- | --- | --- |")
        for case in cases():
            found = (f"{ratio(case, n, options.repeats):.2f}" for n in (200, 1000, 10_000))
            name = f"`{getattr(case.metric, 'name', case.metric)}` {case.words}".strip()
            print(f"| {name} | {' | '.join(found)} |", flush=True)
    elif options.part == "precise":
        gap = Case("accuracy_gap", alike_subgroups, "", lambda r: np.subtract(*_accuracies(r)))
        named = {gap: 500, Case("balanced_accuracy", scored): 500, Case("roc_auc", rare): 200}
        for case, n in named.items():
            print(f"{case.metric} at {n} rows: {ratio(case, n, options.repeats):.2f}")
    elif options.part == "r2":
        for n in 2000, 20_000, 200_000, 2_000_000:
            found = margin(Case("r2", values), n, options.repeats)
            print(f"| {n:,} | {found:.5f} | {found * np.sqrt(n):.2f} |")
    elif options.part == "calibration":
        for n in 1000, 10_000:
            found = calibrated_ceiling(n, options.repeats)
            print(f"| {n:,} | {np.mean(found):.4f} | {np.std(found):.4f} |")
    elif options.part == "classes":
        for names in (*zip(OF_THREE), OF_THREE):
            given = options.repeats, options.delta
            each = (false_counts_of_three(names, d, *given) for d in ("rows", "groups", "control"))
            cells = [_shares(counts, options.repeats) for counts in each]
            print(f"| {', '.join(names)} | {' | '.join(cells)} |", flush=True)
    else:
        for metric in SIMULATED:
            cells = []
            for design in (*DESIGNS, "control"):
                repeats = options.repeats // (4 if design == "weights" else 1)
                counts = false_counts(metric, design, repeats, options.delta)
                cells.append(_shares(counts, repeats))
            print(f"| `{getattr(metric, 'name', metric)}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
