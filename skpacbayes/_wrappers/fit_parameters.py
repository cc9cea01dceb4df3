"""What reaches the inner fit beside X and y: the fit parameters, and the groups."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sklearn import config_context
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object, process_routing
from sklearn.utils.validation import has_fit_parameter

from .._core.assumptions import Assumptions
from .._gate.overlap import overlaps
from .._gate.splitters import grouped_splitter, is_routing
from .._nesting.layers import contents, join, layers
from .._rows.containers import count_rows, indexable, is_per_row, own_copy, own_rows
from .._rows.dataset import Dataset
from .._rows.raw import as_numbers, as_target
from .._rows.reading.labelled import read_groups
from .._rows.units import groups_digest
from .._typing import Array
from ..exceptions import UncertifiableError


@dataclass(frozen=True)
class FitParameters:
    values: Mapping[str, Any]  # as the inner fit takes them
    n_rows: int
    needs_routing: bool

    @classmethod
    def of(cls, wrapper: Any, n_rows: int, groups: Any, given: dict[str, Any]) -> "FitParameters":
        """Add the groups, if the inner estimator asks for them."""
        estimator, grouping = wrapper.estimator, {} if groups is None else {"groups": groups}
        if is_routing():
            asked = grouping if _asks_for_groups(estimator) else {}
            routed = process_routing(wrapper, "fit", **asked, **given)
            return cls(dict(routed["estimator"]["fit"]), n_rows, True)
        if not grouping or has_fit_parameter(estimator, "groups"):
            return cls(grouping | given, n_rows, False)
        if not _asks_for_groups(estimator):
            return cls(given, n_rows, False)
        if not given:
            return cls(grouping, n_rows, True)
        # Routing would refuse parameters that nobody has requested, so the groups are addressed.
        for layer in layers(estimator, fitted=False):
            if layer.kind == "search" or has_fit_parameter(layer.model, "groups"):
                return cls({join(layer.path, "groups"): groups} | given, n_rows, False)
        return cls(given, n_rows, False)

    def fit(self, learner: Any, X: Any, y: Any, rows: Array) -> Any:
        """Fit on some of the rows. No side sees what another has done to a callback."""
        values = {
            name: own_rows(indexable(value), rows)
            if is_per_row(value, self.n_rows)
            else own_copy(value)
            for name, value in self.values.items()
        }
        with config_context(enable_metadata_routing=self.needs_routing):
            learner.fit(own_rows(X, rows), own_rows(y, rows), **values)
        return learner

    def assumptions(self, data: Dataset) -> Assumptions:
        """Refuse an evaluation set that holds the rows themselves, and record all the rest."""
        names = [name for name in self.values if name.split("__")[-1] != "groups"]
        per_row = [name for name in names if is_per_row(self.values[name], self.n_rows)]
        others = {name: self.values[name] for name in names if name not in per_row}
        size = 1 if data.groups is None else data.groups.largest
        for name, X, y in _labelled_rows(others):
            if overlaps(data.sketch, as_numbers(X), as_target(y), size):
                raise UncertifiableError(
                    f"{name} holds rows of X, so the model would learn from the certified rows. "
                    "Take the evaluation set out of X and y first, or let the estimator set one "
                    "aside from its own rows."
                )
        found = {}
        if per_row:
            found["per row"] = (
                f"Each row's {', '.join(per_row)} depends on that row alone. It shapes the fit, "
                "and the certified risk is unweighted."
            )
        if others:
            found["fit parameters"] = (
                f"What the fit was given as {', '.join(others)} owes nothing to the certified rows."
            )
        return found


def inner_groups(estimator: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the groups that are addressed to a part, or routed to one under an alias."""
    aliases = set(_aliases_of_groups(estimator)) if given and is_routing() else set()
    return {
        name: value
        for name, value in given.items()
        if value is not None and (name.endswith("__groups") or name in aliases)
    }


def check_same_groups(inner: Mapping[str, Any], data: Dataset) -> None:
    for name, groups in inner.items():
        if groups_digest(read_groups(groups, data.y)) != data.groups_digest:
            raise UncertifiableError(
                f"{name} gives the estimator other groups than those that the folds keep whole, "
                "so the certified groups may not be independent. Pass one set of groups."
            )


def _aliases_of_groups(estimator: Any) -> Iterator[Any]:
    for part in contents(estimator):
        if not hasattr(part, "get_metadata_routing") or isinstance(part, type):
            continue
        with suppress(NotImplementedError):  # as AdaBoost says of all routing
            request = get_routing_for_object(part)
            if isinstance(request, MetadataRouter):
                request = getattr(dict(request).get("$self_request"), "router", None)
            for method in ("fit", "transform", "split", "score"):
                yield getattr(request, method).requests.get("groups") if request else None


def _asks_for_groups(estimator: Any) -> bool:
    try:
        asks = get_routing_for_object(estimator).consumes("fit", ["groups"])
    except NotImplementedError:
        return False  # as AdaBoost says of all routing
    # A pipeline's routing does not show the splitter of a step that only transforms.
    return bool(asks) or grouped_splitter(estimator) is not None


def _labelled_rows(values: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """Yield the evaluation sets: pairs as in ``eval_set``, or two names as X_val and y_val."""
    for name, value in values.items():
        twin = values.get("y".join(name.rsplit("X", 1))) if "X" in name else None
        pairs = [(value, twin), value, *(value if isinstance(value, list | tuple) else ())]
        if isinstance(value, tuple) and isinstance(twin, tuple):
            pairs += zip(value, twin, strict=False)
        for pair in pairs:
            if isinstance(pair, list | tuple) and len(pair) == 2 and _are_rows(*pair):
                yield name, pair[0], pair[1]


def _are_rows(X: Any, y: Any) -> bool:
    has_rows = bool(getattr(X, "shape", ())) or (isinstance(X, list) and len(X) > 2)
    return has_rows and is_per_row(y, count_rows(X))
