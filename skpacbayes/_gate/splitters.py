"""A splitter for grouped or time-ordered rows, which is evidence that the rows are not i.i.d."""

from collections.abc import Iterator
from typing import Any

from sklearn import get_config, model_selection
from sklearn.utils.metadata_routing import get_routing_for_object

from .._core.fixed_model import record_of
from .._nesting.layers import contents, innermost
from ..exceptions import UncertifiableError

ROUTING_LINE = "sklearn.set_config(enable_metadata_routing=True)"

_GROUPED = (
    model_selection.GroupKFold,
    model_selection.GroupShuffleSplit,
    model_selection.LeaveOneGroupOut,
    model_selection.LeavePGroupsOut,
    model_selection.StratifiedGroupKFold,
)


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
