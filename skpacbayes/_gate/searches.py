"""How many certificates a search chose among, and what its splitter shows of the rows.

Candidates that differ only in what shapes the posterior, or in a threshold, share one event of
probability 1 − δ. Each other candidate has its own, so N of them cost log N. Candidates that failed
to fit count too: the data decided that they failed.
"""

import hashlib
import io
import pickle
from collections.abc import Hashable, Iterator, Mapping, Sequence
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config, model_selection
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from .._core.fixed_model import record_of
from .._nesting.layers import (
    Layer,
    contents,
    grids,
    innermost,
    is_certified_pipeline,
    is_pipeline,
    is_search,
    layers,
    parts,
)
from .._storage.released.pipelines import is_stored_pipeline
from .._storage.step_state import is_ours
from ..exceptions import UncertifiableError
from .estimator import is_linear

# Under bound="tight", none of these reaches the fold, the family of priors or its weights.
FREE_PARAMETERS = (
    "alpha",
    "prior_variance",
    "objective",
    "covariance",
    "class_weight",
    "max_iter",
    "tol",
    "verbose",
)

ROUTING_LINE = "sklearn.set_config(enable_metadata_routing=True)"

_GROUPED = (
    model_selection.GroupKFold,
    model_selection.GroupShuffleSplit,
    model_selection.LeaveOneGroupOut,
    model_selection.LeavePGroupsOut,
    model_selection.StratifiedGroupKFold,
)


class Selection(NamedTuple):
    n_candidates: int
    among_risks: bool  # whether the candidates certify different risks


def selection(
    search: Any,
    label: str,
    *,
    results: Mapping[str, Any] | None = None,
    counted_apart: Sequence[str] = (),
) -> Selection:
    """Return what a search must pay for, or refuse it. It is fitted, or has these ``results``.

    The caller pays for the final estimator's parameters in ``counted_apart``.
    """
    if results is None:
        # From scikit-learn 1.10, a halving search's cv_results_ holds its last round only.
        results = getattr(search, "all_cv_results_", search.cv_results_)
    candidates = [
        clone(search.estimator).set_params(**clone(params, safe=False))
        for params in _candidate_parameters(search, results)
    ]

    def differ(name: str, *unset: frozenset[None]) -> bool:
        return len({_values(model, name) for model in candidates} - {frozenset(), *unset}) > 1

    if differ("delta"):
        raise UncertifiableError(
            f"{label} chose among values of delta, so no one level holds for its choice. Fix "
            "delta, and use Certificate.with_delta to see another level."
        )
    for name in ("target_range", "feature_norm_bound"):
        if differ(name, frozenset([None])):
            raise UncertifiableError(
                f"{label} chose among values of {name}, which reads it off the data. Declare the "
                "one value that is known to hold for every possible row."
            )
    among_risks = any(map(differ, ("loss", "loss_cap", "target_range")))

    # The last step of a CertifiedPipeline is the fold's fit, which its parameters do change.
    is_stored = any(map(is_stored_pipeline, parts(getattr(search, "best_estimator_", None))))
    finals = [_unsearched(model, into_folds=is_stored)[-1].model for model in candidates]
    if all(is_linear(final) and final.bound == "tight" for final in finals):
        for final in finals:
            final.set_params(**{name: None for name in FREE_PARAMETERS if hasattr(final, name)})
    lasts = (_unsearched(model, into_folds=True)[-1].model for model in candidates)
    for final in filter(is_linear, lasts):
        final.set_params(**dict.fromkeys(counted_apart))
    # A threshold's cell pays for any way of choosing it. One inside an earlier step makes other
    # features, and still tells candidates apart.
    for layer in (layer for model in candidates for layer in _unsearched(model)):
        if type(layer.model) is FixedThresholdClassifier:
            layer.model.set_params(threshold="auto")
    pinned: list[Any] = []
    return Selection(len({_key(model, pinned) for model in candidates}), among_risks)


def _unsearched(model: Any, *, into_folds: bool = False) -> list[Layer]:
    """Return a candidate's pipelines and wrappers, and last whatever ends them."""
    nest = layers(model, fitted=False)
    is_passed = [
        each.is_wrapper
        or (is_pipeline(each.model) and (into_folds or not is_certified_pipeline(each.model)))
        for each in nest[:-1]
    ]
    return nest[: [*is_passed, False].index(False) + 1]


def _candidate_parameters(search: Any, results: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the parameters of every model that the search could have shipped."""
    if not hasattr(search, "n_candidates_"):
        return list(results["params"])
    resource, rounds = search.resource, results["iter"]
    first = [p for p, i in zip(results["params"], rounds, strict=True) if i == 0]
    if len(first) != search.n_candidates_[0]:
        raise UncertifiableError("This halving search does not list its whole first round.")
    if resource == "n_samples":
        return first  # later rounds only repeat the first
    # The schedule of resources is fixed in advance, and the winner is one of the last round.
    amounts = search.n_resources_ if callable(search.refit) else search.n_resources_[-1:]
    return [{**params, resource: amount} for params in first for amount in amounts]


def _values(model: Any, name: str) -> frozenset[Hashable]:
    """Return the values that our estimators in a candidate have for a parameter."""
    ours = (part for part in parts(model) if is_ours(part) and hasattr(part, name))
    values = [getattr(part, name) for part in ours]
    for grid in (grid for part in parts(model) if is_search(part) for grid in grids(part)):
        for options in (grid[key] for key in grid if key.split("__")[-1] == name):
            is_drawn = hasattr(options, "rvs")
            values += [repr(getattr(options, "args", ()))] if is_drawn else list(options)
    # A range may be a tuple, a list or an array.
    return frozenset(tuple(each) if np.ndim(each) else each for each in values)


def _key(model: Any, pinned: list[Any]) -> object:
    """Return a key that two unfitted models share only if their whole state is the same."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | str | None:
            if type(value) is MetadataRequest:
                return repr(value)  # every request, without the link back to its estimator
            # Cloning keeps these very objects, and a lambda could not be pickled.
            if isinstance(value, FunctionType | type | FrozenEstimator):
                pinned.append(value)  # so that no other object is given its id
                return id(value)
            return None

    stream = io.BytesIO()
    pickler = Pickler(stream)
    pickler.fast = True  # equal values must be written alike, whether or not they are shared
    try:
        pickler.dump(model)
    except Exception:
        return object()  # counting a candidate apart can only loosen the bound
    return hashlib.sha256(stream.getvalue()).digest()


def splitter_doubt(models: Any, *, has_groups: bool) -> str | None:
    """Say what any splitter in some models shows against the certificate of their estimator."""
    splitters = list(_splitters(models))
    if timed := [each for each in splitters if isinstance(each, model_selection.TimeSeriesSplit)]:
        return (
            f"The model cross-validates with {type(timed[0]).__name__}, so its rows are ordered in "
            "time. A certificate needs independent rows, and says nothing of a series' future. If "
            "the rows are independent after all, use KFold."
        )
    if has_groups or (splitter := grouped_splitter(splitters)) is None:
        return None
    return (
        f"The model cross-validates with {type(splitter).__name__}, so its rows come in groups, "
        "but the estimator was not given them and counted every row as independent. Without "
        f"metadata routing they reach the splitter alone. Add the line\n    {ROUTING_LINE}\n"
        "and fit again with groups=. If you call set_fit_request, it needs groups=True."
    )


def refuse_splitters(models: Any, *, has_groups: bool) -> None:
    if doubt := splitter_doubt(models, has_groups=has_groups):
        raise UncertifiableError(doubt)


def was_grouped(model: Any) -> bool:
    """Say whether a model ends in an estimator of ours that was given groups."""
    record = record_of(innermost(model))
    return record is not None and record.groups_digest is not None


def grouped_splitter(model: Any) -> Any:
    """Return one of the model's splitters that keeps groups apart, or None."""
    found = (s for s in _splitters(model) if isinstance(s, _GROUPED) or _requests_groups(s))
    return next(found, None)


def _splitters(model: Any) -> Iterator[Any]:
    """Yield the splitters of every search and step, and of candidates that lost."""
    return (v for v in contents(model) if hasattr(v, "get_n_splits") and not isinstance(v, type))


def _requests_groups(splitter: Any) -> bool:
    routing = get_routing_for_object(splitter)
    alias = getattr(getattr(routing, "split", None), "requests", {}).get("groups")
    has_alias = isinstance(alias, str) and alias.isidentifier()
    return has_alias or bool(routing.consumes("split", ["groups"]))


def is_routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])
