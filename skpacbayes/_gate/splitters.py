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
    for splitter in splitters:
        if isinstance(splitter, model_selection.TimeSeriesSplit):
            return (
                f"The model cross-validates with {type(splitter).__name__}, so its rows are "
                "ordered in time. A certificate needs independent rows from the distribution that "
                "the model will meet, and says nothing of a series' future. If the rows are "
                "independent after all, use KFold."
            )
    if has_groups or (splitter := grouped_splitter(splitters)) is None:
        return None
    return (
        f"The model cross-validates with {type(splitter).__name__}, so its rows come in "
        "groups. The estimator was not given them, so it counted every row as independent, "
        "and its bound may be far below the risk on new groups. Without metadata routing, "
        "scikit-learn gives groups to the splitter alone. Add the line\n"
        f"    {ROUTING_LINE}\n"
        "and fit again with groups=. If the estimator went through set_fit_request, it "
        "needs groups=True there."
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
    for value in contents(model):
        if hasattr(value, "get_n_splits") and not isinstance(value, type):
            yield value


def _requests_groups(splitter: Any) -> bool:
    routing = get_routing_for_object(splitter)
    if routing.consumes("split", ["groups"]):
        return True
    requests = getattr(getattr(routing, "split", None), "requests", {})
    alias = requests.get("groups")
    return isinstance(alias, str) and alias.isidentifier()


def is_routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])
