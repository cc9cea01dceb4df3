"""What a certificate may assume. Code knows each by its key, and never by its words."""

from typing import TypeAlias

from .._rows.table import Groups

Assumptions: TypeAlias = dict[str, str]

IID = {"sampling": "The rows are independent draws from the distribution that the model will meet."}
IID_GROUPS = {
    "sampling": "The groups are independent draws from the distribution of groups that the model "
    "will meet. The rows within a group may depend on each other in any way."
}
KNOWN_LABELS = {"labels": "Every label that can occur is among the given rows."}
GIVEN_FOLD = {"given fold": "prior_rows was chosen without looking at X or y."}
NO_LEAK = {
    "no leak": "No step before the estimator learnt from the certified rows, and no choice among "
    "models was made with them, beyond what is charged."
}


def sampling(groups: Groups | None) -> Assumptions:
    return IID if groups is None else IID_GROUPS


def within_range(target_range: tuple[float, float] | None) -> Assumptions:
    if target_range is None:
        return {}
    limits = "[{:.12g}, {:.12g}]".format(*target_range)
    return {"range": f"Every target lies in {limits}, a range that was not read off the data."}


def picked_by_hand(n_candidates: int, model: str = "The model") -> Assumptions:
    if n_candidates == 1:
        text = "was not picked from several by hand, with the help of the certified rows."
    else:
        text = f"was picked by hand from at most {n_candidates}, all listed in advance."
    return {"by hand": f"{model} {text}"}


def without(assumptions: Assumptions, *keys: str) -> Assumptions:
    return {key: text for key, text in assumptions.items() if key not in keys}
