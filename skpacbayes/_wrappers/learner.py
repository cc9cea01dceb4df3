"""The estimator inside the wrapper: what it may not bring with it, and its copy for each side."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import PredefinedSplit
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import get_tags

from .._core.assumptions import Assumptions
from .._gate.searches import grouped_splitter, refuse_splitters
from .._gate.seen_rows import has_seen
from .._gate.verdict import Doubt, vouch
from .._nesting.layers import contents, has_parameters, is_prefitted, is_search, parts
from .._rows.containers import take_rows
from .._rows.dataset import Dataset
from .._rows.labels import plain_labels
from .._typing import Array
from .._warnings import anything_may_fail, warn
from ..exceptions import UncertifiableError
from .references import has_learnt, is_learner, models_within

_STARTS = ("init_model", "xgb_model")  # boosters go on from these, which may name a file
_METHODS = ("fit", "fit_transform", "transform", "predict", "predict_proba", "decision_function")
_BROUGHT = (
    "holds a model, weights or trials that may have been fitted elsewhere, perhaps on the "
    "certified rows. Let them be fitted inside: give a network's class and not an instance, an "
    "empty folder for checkpoints, and a new study in memory."
)
_ITS_ROWS_ALONE = {
    "row by row": "The inner estimator learns from the rows of its fit alone, its settings owe "
    "nothing to the certified rows, and it predicts every row by itself."
}


def check_kind(estimator: Any, kind: str) -> None:
    """Refuse what is no classifier, or no regressor, or cannot be fitted on a fold."""
    # A stack has no predict until it is fitted.
    predicts = hasattr(type(estimator), "predict") or hasattr(estimator, "predict")
    if isinstance(estimator, type) or not (predicts and hasattr(estimator, "get_params")):
        raise TypeError(
            f"estimator must be an instance of a scikit-learn compatible {kind}, with fit, predict "
            f"and get_params; got {estimator!r}."
        )
    if any(is_search(part) and not part.refit for part in parts(estimator)):
        raise ValueError("The search has refit=False, so it ships no model. Set refit=True.")
    if not hasattr(estimator, "__sklearn_tags__"):
        return
    tags = get_tags(estimator)
    if (found := tags.estimator_type) not in (kind, None):
        raise ValueError(
            f"estimator must be a {kind}, but {type(estimator).__name__} is of the type {found!r}."
            + (f" Use Certified{found.title()}." if found in ("classifier", "regressor") else "")
        )
    if tags.input_tags.pairwise:
        raise UncertifiableError(
            f"{type(estimator).__name__} takes precomputed pairwise values, whose columns are the "
            "certified rows themselves. Give it the features, and a kernel or a metric by name."
        )


def check_splitters(estimator: Any, *, has_groups: bool) -> None:
    refuse_splitters(estimator, has_groups=True)
    frozen = [part for part in parts(estimator) if isinstance(part, FrozenEstimator)]
    for part in parts(estimator):
        cv = getattr(part, "cv", None)
        is_listed = isinstance(cv, PredefinedSplit | Iterable) and not isinstance(cv, str)
        if is_listed and not any(part is each for each in parts(frozen)):
            raise ValueError(
                f"The cv of {type(part).__name__} names rows by their positions, as a "
                "PredefinedSplit or a list of splits does, but it is fitted on a fold, which holds "
                "only some of them. Give it a splitter, such as KFold, ShuffleSplit or GroupKFold."
            )
    if not has_groups and (splitter := grouped_splitter(estimator)) is not None:
        raise UncertifiableError(
            f"The model cross-validates with {type(splitter).__name__}, so its rows come in "
            "groups, and a bound that counted every row as independent would be false. Pass "
            "groups= to fit."
        )


def check_all_labelled(fitted: Any, data: Dataset, fold: Array) -> None:
    """Refuse the mark that a semi-supervised learner takes for "no label"."""
    is_marked = data.classes is not None and -1 in plain_labels(data.classes) and -1 in data.y[fold]
    if is_marked and -1 not in plain_labels(getattr(fitted, "classes_", [-1])):
        raise ValueError(
            f"{type(fitted).__name__} takes −1 in y for a row with no label, but every certified "
            "row needs one. Fit it yourself, and pass other labelled rows to holdout_certificate."
        )


def fresh_learner(estimator: Any) -> Any:
    """Return an unfitted copy, or else a deep one."""
    return copy.deepcopy(estimator) if _needs_deep_copy(estimator) else clone(estimator)


def advise_on_categories(error: ValueError, estimator: Any) -> None:
    """Say what to set, if the rows outside a fold hold a category that an encoder never met."""
    fixes = [
        f'{name}__handle_unknown="ignore"'
        if isinstance(step, OneHotEncoder)
        else f'{name}__handle_unknown="use_encoded_value", {name}__unknown_value=-1'
        for name, step in estimator.get_params().items()
        if isinstance(step, OneHotEncoder | OrdinalEncoder) and step.handle_unknown == "error"
    ]
    if fixes and "unknown categories" in str(error):
        error.add_note(
            "The encoder is fitted on a fold of the rows, which lacks that category. Set "
            f"{', '.join(fixes)}, or declare every possible category in the encoder's categories."
        )


def judge_learner(
    estimator: Any, given: Mapping[str, Any], assume_fixed: Any, data: Dataset
) -> tuple[Assumptions, list[Doubt]]:
    """Doubt each part or fit parameter that brings a fit with it, unless it is vouched for."""
    paths = {"estimator": estimator}
    paths |= {f"estimator__{key}": value for key, value in estimator.get_params().items()}
    # A part among a search's candidates has no path, and goes by the name of its class.
    found = [
        (next((path for path in paths if paths[path] is part), type(part).__name__), part)
        for part in _fits_brought(estimator)
    ]
    is_afresh = not found and has_learnt(estimator)
    for name, value in given.items():
        if models_within(value) or (name.split("__")[-1] in _STARTS and value is not None):
            found.append((name, value))
    for name, part in found:
        _refuse_if_seen(name, part, data)
    doubts = list(dict.fromkeys((name, _BROUGHT) for name, _ in found))
    vouched, doubts = vouch(assume_fixed, doubts, [*paths, *given])
    assumptions = _ITS_ROWS_ALONE | {
        f"step {path}": f"The fit that {path!r} holds owes nothing to the certified rows. The user "
        "vouched for that."
        for path in vouched
    }
    if is_afresh:
        warn(
            f"This {type(estimator).__name__} is already fitted, and will be fitted afresh on each "
            "fold. If its settings were tuned on these rows, the bound is false: put the search "
            "itself inside the wrapper, where it costs nothing.",
            UserWarning,
        )
    return assumptions, doubts


def _fits_brought(estimator: Any) -> Iterator[Any]:
    """Yield the outermost parts whose fit outlives `fresh_learner`."""
    is_deep, covered = _needs_deep_copy(estimator), set()
    shared = {id(part) for part in parts(fresh_learner(estimator))}  # as a frozen one is
    for part in contents(estimator):
        is_warm = is_deep and getattr(part, "warm_start", False) and has_learnt(part)
        is_method = hasattr(getattr(part, "__self__", None), "fit")
        is_kept = has_parameters(part) and (id(part) in shared or is_prefitted(part) or is_warm)
        # An estimator loses its own fit, but not that of a model which its code names.
        is_step = is_learner(part) and (has_parameters(part) or not callable(part))
        code = [] if is_step else [part]
        if has_parameters(part) or is_learner(part):
            code += [getattr(type(part), name, None) for name in _METHODS]
        if id(part) not in covered and (is_kept or is_method or models_within(code)):
            covered |= set(map(id, contents(part)))
            yield part


def _refuse_if_seen(name: str, part: Any, data: Dataset) -> None:
    if data.outside_fold is not None:  # the user's own fold is the user's to learn from
        rows = np.flatnonzero(data.outside_fold)
        data = replace(data, X=take_rows(data.X, rows), y=data.y[rows])
    for model in parts([part, *models_within(list(contents(part)))]):
        is_seen = False
        with anything_may_fail():  # it may be unfitted, or take other columns
            is_seen = has_seen(model, data)
        if is_seen:
            raise UncertifiableError(
                f"{name!r} holds a {type(model).__name__} that was fitted on some or all of these "
                "rows, so nobody can vouch for it. Let it be fitted inside, or use other rows."
            )


def _needs_deep_copy(estimator: Any) -> bool:
    """A clone loses the fit that a ``prefit`` part needs, and some models cannot be cloned."""
    try:
        clone(estimator)
    except (TypeError, RuntimeError):
        return True
    return any(map(is_prefitted, parts(estimator)))
