"""What the bounds on some metrics assume, beyond what their model's does."""

from .._core.assumptions import Assumptions, picked_by_hand
from .._core.fixed_model import FixedModel
from .metric import Metric

_LISTED = "The metrics and their settings were listed before looking at the certified rows."
_SUBGROUPS = (
    "Each row's subgroup is a property of that row, by a rule that was fixed before looking at the "
    "certified rows."
)
_EVERY_SUBGROUP = "Every subgroup that can occur is among the given rows."
_EVERY_SUBGROUP_OR_WHOLE_GROUPS = (
    "No group can have rows in two subgroups, or else every subgroup that can occur is among the "
    "given rows."
)
_WEIGHTS = (
    "Each row's weight is a property of that row, and no possible row weighs more than {:.12g}, a "
    "limit that was not read off the data."
)
_OWN_LOSS = "The loss {!r} lies in [0, {:.12g}] on every possible row, and treats each by itself."


def metric_assumptions(fixed: FixedModel, metrics: list[Metric], n_candidates: int) -> Assumptions:
    model = "The model" if fixed.cell is None else "Apart from its threshold, the model"
    found = picked_by_hand(n_candidates, model) | {"listed": _LISTED}
    for loss in filter(None, (metric.own_loss for metric in metrics)):
        found[f"loss {loss.name}"] = _OWN_LOSS.format(loss.name, loss.maximum)
    if fixed.data.max_weight is not None:
        found["weights"] = _WEIGHTS.format(fixed.data.max_weight)
    subgroups, groups = fixed.data.subgroups, fixed.data.groups
    if subgroups is not None:
        found["subgroups"] = _SUBGROUPS
        if groups is not None:
            # The groups that were seen do not vouch for new ones.
            is_cut = subgroups.cut(groups)
            found["every subgroup"] = _EVERY_SUBGROUP if is_cut else _EVERY_SUBGROUP_OR_WHOLE_GROUPS
    return found
