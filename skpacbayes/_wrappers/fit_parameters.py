"""What reaches the inner fit beside X and y: the fit parameters, and the groups."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.feature_selection import RFECV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object, process_routing
from sklearn.utils.validation import has_fit_parameter

from .._core.assumptions import Assumptions
from .._gate.estimator import Gated
from .._gate.searches import grouped_splitter, is_routing
from .._gate.seen_rows import overlaps
from .._nesting.layers import contents, is_certified_pipeline, is_search, join, parts
from .._rows.containers import count_rows, indexable, is_pandas, is_per_row, own_copy, own_rows
from .._rows.dataset import Dataset
from .._rows.labels import plain_labels
from .._rows.reading.beside import read_groups
from .._rows.sketch import as_numbers, as_target
from .._rows.table import groups_digest
from .._typing import Array
from .._warnings import anything_may_fail
from ..exceptions import UncertifiableError

_NO_ROUTING = NotImplementedError, RecursionError  # what AdaBoost and RidgeCV say when asked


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
        addressed = dict.fromkeys(_addresses(estimator), groups) if grouping else {}
        # Routing changes how a model fits and scores, so it is switched on only where nothing else
        # delivers the groups. It would refuse other parameters, which nobody has requested.
        is_short = len(addressed) < sum(map(_needs_groups, parts(estimator)))
        if grouping and is_short and not given and not has_fit_parameter(estimator, "groups"):
            return cls(grouping, n_rows, True)
        return cls(addressed | given, n_rows, False)

    def fit(self, learner: Any, data: Dataset, rows: Array, X: Any = None) -> Any:
        """Fit on some rows, of X if given. No side sees what another has done to a callback."""
        values = {
            name: own_rows(indexable(value), rows) if self._is_per_row(name) else own_copy(value)
            for name, value in self.values.items()
        }
        X = own_rows(indexable(data.X if X is None else X), rows)
        y = own_rows(_as_given(data), rows)
        try:
            with config_context(enable_metadata_routing=self.needs_routing):
                learner.fit(X, y, **values)
        except Exception as error:
            if data.classes is not None and len(absent := np.setdiff1d(data.classes, data.y[rows])):
                error.add_note(
                    f"The fold has no row of the rare classes {plain_labels(absent)}. If the "
                    "estimator needs every class, merge those with others, or drop their rows."
                )
            raise
        return learner

    def _is_per_row(self, name: str) -> bool:
        """An evaluation set may happen to have as many rows as X."""
        is_apart = {"val", "valid", "validation", "eval"} & {*name.split("__")[-1].split("_")}
        return not is_apart and is_per_row(self.values[name], self.n_rows)

    def assumptions(self, data: Dataset) -> Assumptions:
        """Refuse an evaluation set that holds the rows themselves, and record all the rest."""
        names = [name for name in self.values if name.split("__")[-1] != "groups"]
        per_row = [name for name in names if self._is_per_row(name)]
        others = [name for name in names if name not in per_row]
        size = 1 if data.groups is None else data.groups.largest
        for name, X, y in _labelled_rows(self.values):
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
    names = (name for name in given if name.endswith("__groups") or name in aliases)
    return {name: given[name] for name in names if given[name] is not None}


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
        with suppress(*_NO_ROUTING):
            request = get_routing_for_object(part)
            if isinstance(request, MetadataRouter):
                request = getattr(dict(request).get("$self_request"), "router", None)
            for method in ("fit", "transform", "split", "score"):
                yield getattr(request, method).requests.get("groups") if request else None


def _as_given(data: Dataset) -> Any:
    """Return the checked targets with the user's shape, precision and index."""
    given, y = data.given["y"], data.y
    values = np.asarray(given)
    y = values if values.dtype == np.float32 else y.reshape(values.shape)
    if not is_pandas(given):
        return y
    labels = {"name": given.name} if y.ndim == 1 else {"columns": given.columns}
    return type(given)(y, index=given.index, **labels)  # a step may align it with X


def _addresses(part: Any, path: str = "") -> Iterator[str]:
    """Yield the names under which parts take groups with routing off."""
    has_splitter = (is_search(part) or isinstance(part, RFECV)) and _needs_groups(part)
    if has_splitter or is_certified_pipeline(part) or has_fit_parameter(part, "groups"):
        yield join(path, "groups")
    elif isinstance(part, Pipeline):
        for name, step in part.steps:
            yield from _addresses(step, join(path, name))


def _needs_groups(part: Any) -> bool:
    return isinstance(part, Gated) or grouped_splitter(getattr(part, "cv", None)) is not None


def _asks_for_groups(estimator: Any) -> bool:
    try:
        asks = get_routing_for_object(estimator).consumes("fit", ["groups"])
    except _NO_ROUTING:
        asks = False
    # A pipeline's routing does not show the splitter of a step that only transforms.
    return bool(asks) or grouped_splitter(estimator) is not None


def _labelled_rows(values: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """Yield the evaluation sets: pairs as in ``eval_set``, or two names as X_val and y_val."""
    for name, value in values.items():
        twin = values.get("y".join(name.rsplit("X", 1))) if "X" in name else None
        pairs: list[Any] = [(value, twin), value]
        pairs += value if isinstance(value, list | tuple) else ()
        if isinstance(value, tuple) and isinstance(twin, tuple):
            pairs += zip(value, twin, strict=False)
        for pair in pairs:
            if hasattr(pair, "get_features"):  # CatBoost's Pool, which shows only plain numbers
                with anything_may_fail():
                    pair = pair.get_features(), np.asarray(pair.get_label())
            if isinstance(pair, list | tuple) and len(pair) == 2 and _are_rows(*pair):
                yield name, pair[0], pair[1]


def _are_rows(X: Any, y: Any) -> bool:
    has_rows = bool(getattr(X, "shape", ())) or (isinstance(X, list) and len(X) > 2)
    has_rows = has_rows and not hasattr(X, "get_features")
    return has_rows and is_per_row(y, count_rows(X))
