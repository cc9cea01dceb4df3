"""The model that gains are measured against: fitted elsewhere, or fitted here on the fold."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .._core.assumptions import Assumptions
from .._core.fixed_model import FixedModel
from .._core.responses import Responses
from .._core.sides import dealt_order
from .._gate.calls import batch_doubt, responses_on
from .._gate.fixed_models import predicts_numbers
from .._gate.seen_rows import chosen_on, has_seen
from .._nesting.layers import final_estimator
from .._rows.containers import indexable, take_rows
from .._rows.dataset import Dataset
from .._warnings import muted, warn
from .._wrappers.classifier import CertifiedClassifier
from .._wrappers.fit_parameters import FitParameters
from .._wrappers.learner import check_splitters, fresh_learner
from .._wrappers.references import has_learnt
from .._wrappers.regressor import CertifiedRegressor
from ..exceptions import UncertifiableError, VacuousBoundWarning

_LONGEST_NAME = 200
_UNSEEN = (
    "No part of the rival, {}, was fitted, tuned or chosen with the certified {}, and it predicts "
    "every row by itself."
)
_ON_THE_FOLD = (
    "Pass it unfitted, as against=sklearn.base.clone(rival), and it is fitted on the model's own "
    "fold."
)


def rival_of(fixed: FixedModel, against: Any) -> tuple[Responses, str, Assumptions]:
    """Return a rival that owes nothing to the certified rows, a remark on it, and its terms."""
    data, name, how = fixed.data, _name(against), "which was given already fitted"
    try:
        is_alike = predicts_numbers(against) == (data.classes is None)
    except ValueError as error:
        raise ValueError(f"against is not a model that can be compared. {error}") from None
    if not is_alike:
        kind = "regressor" if data.classes is None else "classifier"
        raise ValueError(f"The model is a {kind}, so against must be one too; got {name}.")
    if hasattr(type(against), "get_params") and not has_learnt(against):
        against, n_rows = _fitted_on_fold(fixed, against)
        how = f"which was fitted on the model's own fold of {n_rows:,} rows"
    try:
        responses = responses_on(against, data)
        _ = responses.predictions
    except Exception as error:
        error.add_note(f"This came from the rival, against={name}, which must take the same X.")
        raise
    # A whole table is known again where a few of its rows, or much repeated ones, are not.
    if has_seen(against, _certified_rows(fixed)) or has_seen(against, data, all_and_only=True):
        advice = "Pass one that was fitted on other rows." if fixed.is_held_out else _ON_THE_FOLD
        raise UncertifiableError(
            f"against was fitted on some or all of the certified rows, so no gain over it can be "
            f"certified with them. {advice}"
        )
    if (layer := chosen_on(against, _certified_rows(fixed))) and layer.kind == "threshold":
        raise UncertifiableError(
            "against had its threshold chosen on some or all of the certified rows, so no gain "
            "over it can be certified with them. Compare the two models on other rows."
        )
    if doubt := batch_doubt(against, data.X):
        raise UncertifiableError(f"against cannot be compared. {doubt}")
    units = "rows" if data.groups is None else "groups"
    remark = f"Each gain is over the rival {name}, {how}."
    return responses, remark, {"rival": _UNSEEN.format(name, units)}


def _fitted_on_fold(fixed: FixedModel, rival: Any) -> tuple[Any, int]:
    """The side was chosen with the certified rows, but the model has paid for that choice."""
    data = fixed.data
    if fixed.is_held_out or not data.table.may_be_copied:
        cause = "fitting it would gather the fold's rows from the workers"
        cause = "held-out rows have no fold to fit it on" if fixed.is_held_out else cause
        raise ValueError(
            f"against is not fitted, and {cause}. Pass a model that was fitted on other rows, or a "
            "fixed rule inside a FrozenEstimator."
        )
    fold = np.flatnonzero(~fixed.certified)
    advice = "For a fair comparison, fit the model with split_prior=True."
    if not len(fold):
        raise ValueError(f"against is not fitted, and the model has no fold to fit it on. {advice}")
    if (n_fitted := fixed.origin.get("_n_fitted_rows") or 0) > len(fold):
        warn(
            f"The rival is fitted on the model's fold of {len(fold):,} rows, and the model was "
            f"fitted on {n_fitted:,}, so the gain is over a weakened rival. {advice}",
            UserWarning,
        )
    wrapper = CertifiedRegressor(rival) if data.classes is None else CertifiedClassifier(rival)
    check_splitters(rival, has_groups="groups" in data.given)
    groups = data.groups.numbers if data.groups else data.given.get("groups")
    parameters = FitParameters.of(wrapper, len(data), groups, {})
    if not fixed.has_given_fold:
        fold = dealt_order(fold, data.groups, fixed.dealer.deal("order", len(fold), ()).generator())
    with muted(VacuousBoundWarning):  # one of ours has a bound of its own, which nobody will read
        return parameters.fit(fresh_learner(rival), data, fold), len(fold)


def _certified_rows(fixed: FixedModel) -> Dataset:
    """A rival may have seen the fold. Rows that cannot be taken apart are all checked."""
    data = fixed.data
    if fixed.is_held_out or not data.table.may_be_copied:
        return data
    rows = np.flatnonzero(fixed.certified)
    return replace(data, X=take_rows(indexable(data.X), rows), y=data.y[rows])


def _name(model: Any) -> str:
    if not isinstance(model, BaseEstimator):
        return type(model).__name__
    # An address would differ from run to run, and so would the certificate.
    text = " ".join(re.sub(r" at 0x\w+", "", repr(model)).split())
    if len(text) <= _LONGEST_NAME:
        return text
    last = final_estimator(model)
    return type(model).__name__ + ("" if last is model else f" of {type(last).__name__}")
