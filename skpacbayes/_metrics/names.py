"""From what a user asks for, to entries of the table of metrics."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sklearn.metrics import get_scorer_names

from .bounded_loss import BoundedLoss
from .metric import Metric, Recipe
from .table import METRICS, OF_CLASSIFIERS, OF_REGRESSORS

_SPELLINGS = {
    spelling: metric
    for metric in METRICS.values()
    for spelling in (metric.name, f"{metric.name}_score", *metric.aliases)
}


def find_metric(name: str) -> Metric | None:
    """Return the metric of a name or an alias, however it is capitalised or spaced."""
    return _SPELLINGS.get(re.sub(r"[\s-]+", "_", name.strip().lower()))


def check_metrics(given: Any, *, numeric: bool, grouped: bool) -> list[Metric]:
    """Return the distinct metrics in their order, having checked that each has a meaning."""
    own = OF_REGRESSORS if numeric else OF_CLASSIFIERS
    choices = f"Choose from {', '.join(each.name for each in own)}, or pass a BoundedLoss."
    is_many = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    found: dict[str, Metric] = {}
    losses: dict[str, BoundedLoss] = {}
    for asked in given if is_many else [given]:
        if isinstance(asked, BoundedLoss):
            if asked.name in METRICS or losses.setdefault(asked.name, asked) != asked:
                raise ValueError(f"Two metrics are named {asked.name!r}. Rename the BoundedLoss.")
            metric: Metric | None = _own_metric(asked)
        elif not isinstance(asked, str):
            raise ValueError(f"A metric is a name or a BoundedLoss; got {asked!r}. {choices}")
        elif (metric := find_metric(asked)) and metric not in own:
            kind = "regressor" if numeric else "classifier"
            raise ValueError(f"{asked!r} has no meaning for a {kind}. {choices}")
        if metric is None:
            raise ValueError(f"Unknown metric {asked!r}.{_suggestion(str(asked), own)} {choices}")
        if grouped and not metric.for_groups:
            raise ValueError(
                f"{asked!r} is not a mean over rows, so it has no meaning where each group counts "
                "equally. Leave it out, or certify it on one row of each group."
            )
        found[metric.name] = metric
    if not found:
        raise ValueError(f"metrics is empty. {choices}")
    return list(found.values())


def _own_metric(loss: BoundedLoss) -> Metric:
    return Metric(
        loss.name,
        lambda means, _: Recipe("itself", [means.once(loss.name, lambda: means.own(loss))]),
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
