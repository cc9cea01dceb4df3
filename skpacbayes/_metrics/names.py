"""From what a user asks for, to entries of the table of metrics and their required levels."""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from sklearn.metrics import get_scorer_names

from .._checks import check_number
from .._storage.labels import stored_label
from .bounded_loss import BoundedLoss
from .comparisons import COMPARISONS, compared, equalized_odds
from .decisions import OF_DECISIONS
from .formulas import GAP, RATIO
from .metric import Metric, Recipe
from .requirements import LocalRequirements, Requirements
from .table import METRICS, OF_CLASSIFIERS, OF_REGRESSORS

Required: TypeAlias = tuple[Requirements, LocalRequirements]
_SPELLINGS = {
    spelling: metric
    for metric in METRICS.values()
    for spelling in (metric.name, f"{metric.name}_score", *metric.aliases)
}
_ODDS = [equalized_odds(METRICS["recall"], METRICS["false_positive_rate"], x) for x in (GAP, RATIO)]
_SPELLINGS |= {metric.name: metric for metric in _ODDS}
_FAIRNESS = {
    "equalized_odds_difference": "equalized_odds_gap",
    "demographic_parity_difference": "selection_rate_gap",
    "demographic_parity_ratio": "selection_rate_ratio",
    "equal_opportunity_difference": "recall_gap",
    "equal_opportunity_ratio": "recall_ratio",
}


def find_metric(name: str, losses: Mapping[str, BoundedLoss] | None = None) -> Metric | None:
    """Return the metric of a name or an alias, however it is capitalised or spaced.

    It may be one of the user's ``losses``, or the gain, the gap or the ratio of one.
    """
    if losses and name in losses:
        return _own_metric(losses[name])
    spelling = _plain(name)
    spelling = _FAIRNESS.get(spelling, spelling)
    if spelling in _SPELLINGS:
        return _SPELLINGS[spelling]
    (stem, _, ending), given = spelling.rpartition("_"), name.rpartition("_")[0]
    base = _own_metric(losses[given]) if losses and given in losses else _SPELLINGS.get(stem)
    return (
        compared(base, ending) if base and not base.comparison and ending in COMPARISONS else None
    )


def is_negated(name: object) -> bool:
    """Say whether a name is that of a scikit-learn scorer which is minus one of our losses."""
    return isinstance(name, str) and _plain(name).startswith("neg_") and _plain(name) in _SPELLINGS


def check_metrics(given: Any, *, numeric: bool, beside: Iterable[Any] = ()) -> list[Metric]:
    """Return the distinct metrics in their order, having checked that each has a meaning.

    The losses that are listed ``beside`` them can be asked for by name.
    """
    own = OF_REGRESSORS if numeric else OF_CLASSIFIERS
    choices = (
        f"Choose from {', '.join(each.name for each in own)}, or pass a BoundedLoss. Add _gain, "
        "_gap or _ratio to a name for a comparison."
    )
    given = as_list(given)
    losses = {each.name: each for each in (*beside, *given) if isinstance(each, BoundedLoss)}
    found: dict[str, Metric] = {}
    for asked in given:
        if isinstance(asked, BoundedLoss):
            metric: Metric | None = _own_metric(asked)
        elif not isinstance(asked, str):
            raise ValueError(f"A metric is a name or a BoundedLoss; got {asked!r}. {choices}")
        else:
            metric = find_metric(asked, losses)
        if metric is None:
            raise ValueError(f"Unknown metric {asked!r}.{_suggestion(str(asked), own)} {choices}")
        is_of_errors = metric.own_loss is not None and metric.own_loss.tolerance is not None
        is_own = (metric.base or metric) in (*own, *OF_DECISIONS)
        if not (numeric if is_of_errors else metric.own_loss or is_own):
            kind = "regressor" if numeric else "classifier"
            raise ValueError(f"{asked!r} has no meaning for a {kind}. {choices}")
        first = found.setdefault(metric.name, metric)
        is_taken = metric.own_loss and metric.name in METRICS
        if is_taken or (first.own_loss, first.comparison) != (metric.own_loss, metric.comparison):
            raise ValueError(f"Two metrics are named {metric.name!r}. Rename the BoundedLoss.")
        if metric.comparison and metric.one_sided:
            reason = metric.one_sided.format(metric.comparison)
            raise ValueError(f"{asked!r} cannot be certified: {reason}.")
    if not found:
        raise ValueError(f"metrics is empty. {choices}")
    return list(found.values())


def read_requirements(require: Any, check: Callable[[Any], list[Metric]]) -> Requirements:
    """Return each required metric's own name and level. ``check`` finds the metrics of names."""
    if require is None:
        return ()
    if not isinstance(require, Mapping):
        raise ValueError(
            f'require must map each metric to its level, as in {{"recall": 0.9}}; got {require!r}.'
        )
    levels: dict[str, float] = {}
    for key, given in require.items():
        name = check([key])[0].name
        level = check_number(f"The required {name}", given)
        if is_negated(key):
            level = 0.0 - check_number(f"The required {key}", given, high=0, closed="right")
        if levels.setdefault(name, level) != level:
            raise ValueError(f"require gives {name} two levels, under two of its names.")
    return tuple(levels.items())


def listed_metrics(metrics: Any, require: Any) -> list[Any]:
    """Return some metrics and those that ``require`` names, as they were given."""
    keys = require if isinstance(require, Mapping) else ()
    return as_list(metrics) + [key[0] if _is_local(key) else key for key in keys]


def split_requirements(require: Any, check: Callable[[Any], list[Metric]]) -> Required:
    """Return `read_requirements`, and apart from them those under a key (metric, subgroup)."""
    places: dict[Any, dict[Any, Any]] = {}
    if isinstance(require, Mapping):
        for metric, label in filter(_is_local, require):
            place = places.setdefault(None if label is None else stored_label(label), {})
            place[metric] = require[metric, label]
        require = {key: level for key, level in require.items() if not _is_local(key)}
    return read_requirements(require, check), tuple(
        (name, label, level)
        for label, levels in places.items()
        for name, level in read_requirements(levels, check)
    )


def _is_local(key: Any) -> bool:
    return isinstance(key, tuple) and len(key) == 2


def as_list(metrics: Any) -> list[Any]:
    is_many = isinstance(metrics, Iterable) and not isinstance(metrics, str | Mapping)
    return list(metrics) if is_many else [metrics]


def _plain(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _own_metric(loss: BoundedLoss) -> Metric:
    return Metric(
        loss.name,
        lambda means, _: Recipe("itself", [means.own(loss)]),
        lambda means, rows, _: means.best_constant(loss, rows),
        own_loss=loss,
    )


def _suggestion(name: str, own: Sequence[Metric]) -> str:
    """Suggest a spelling only for a slip of the keys, and never for the name of another metric."""
    if {name, f"neg_{name}"} & set(get_scorer_names()):
        return ""
    words = (word for metric in own for word in (metric.name, *metric.aliases))
    # One letter tells two abbreviations apart, as in "mae" and "mape".
    close = difflib.get_close_matches(name, [word for word in words if len(word) > 5], 1)
    is_slip = close and sum(line[0] != " " for line in difflib.ndiff(name, close[0])) <= 2
    return f" Did you mean {close[0]!r}?" if is_slip else ""
