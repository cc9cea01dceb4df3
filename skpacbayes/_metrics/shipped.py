"""A model with the rows that it is certified on, and what it must pay for having been chosen."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._certificate.result import IID, Certificate, charged
from .._certificate.wrappers import is_threshold, target_function
from .._compose.audit import BY_HAND, SEARCH, audit_route
from .._compose.holdout import (
    _NEW_GROUPS,
    _OWN_GROUPS,
    _UNSEEN,
    _digest,
    _shows_groups,
    predictions_of,
    watched_rows,
)
from .._compose.route import _HOLD_OUT, Route
from .._compose.seen_rows import _codes, refuse_seen_rows
from .._compose.wrappers import calibration_charges, prior_mass, without_range
from .._linear.base import IID_GROUPS
from .._linear.certified_rows import recalled
from .._rows.dask.input import aligned
from .._rows.dask.pieces import Pieces, kept, rowwise
from .._rows.dask.table import column_table, table_of
from .._rows.raw import as_numbers
from .._rows.reading.lazy_input import watched_features
from .._rows.sketch import sketch_rows
from .._rows.table import Table
from .._rows.units import Groups, groups_digest
from .._typing import Array
from ..exceptions import UncertifiableError

_HELD_OUT = "For rows that the model never saw, set held_out=True."


@dataclass(frozen=True, eq=False, kw_only=True)
class Shipped:
    model: Any
    X: Any
    y: Any  # like every column here, it lies beside the rows, which may be on Dask
    groups: Groups | None
    certified_rows: Any
    assumptions: tuple[str, ...]
    provenance: dict[str, Any]
    delta: float = 0.05
    # The charges for searches, which even a bound that is about no model pays.
    searches: dict[str, float] = field(default_factory=dict)
    # The rest is None for held-out rows.
    estimator: Any = None
    features: Any = None  # as they reach the estimator
    rows: Table | None = None  # as its fit held them
    certificate: Certificate | None = None  # the estimator's, with every search paid for
    threshold: Any = None  # the wrapper that sets one
    transform: Any = None  # the wrapper that transforms the target

    @property
    def is_point_mass(self) -> bool:
        return self.estimator is None or bool(self.estimator._point_mass_)

    def n_units(self, rows: Any) -> int:
        """Return the number of rows in a mask of whole units, or of groups if there are any."""
        return column_table(rows, self.y, self.groups).where(rows).n_units

    def cost(self, *, calibrated: bool = False) -> tuple[float, dict[str, float]]:
        """Return the KL and the charges of a point mass, or of it and its calibration factor."""
        if self.certificate is None:
            return 0.0, dict(self.searches)
        kl, charges = prior_mass(self.certificate)
        return kl, charges | calibration_charges(self.estimator) if calibrated else charges

    def respond(self, method: str) -> Any:
        """Return the model's scores or probabilities, which no threshold changes."""
        model, X = self._innermost
        return rowwise(lambda X: np.asarray(getattr(model, method)(X)), X)

    def predictions(self) -> Any:
        is_wrapped = self.threshold is not None or self.transform is not None
        model, X = (self.model, self.X) if is_wrapped else self._innermost
        return predictions_of(model, X, self.y)

    @property
    def _innermost(self) -> tuple[Any, Any]:
        return (self.model, self.X) if self.rows is None else (self.estimator, self.features)


def on_held_out_rows(
    model: Any, X: Any, y: Any, groups: Groups | None, n_candidates: int
) -> Shipped:
    X = watched_rows(X)
    refuse_seen_rows(model, X, y, groups)
    assumptions = (IID, _UNSEEN, *[_OWN_GROUPS] * _shows_groups(model))
    return Shipped(
        model=model,
        X=X,
        y=y,
        groups=groups,
        certified_rows=rowwise(lambda y: np.ones(len(y), dtype=bool), y),
        assumptions=assumptions if groups is None else (IID_GROUPS, _UNSEEN, _NEW_GROUPS),
        provenance={"_data_fingerprint": _digest(X, y)},
        searches={BY_HAND: math.log(n_candidates)} if n_candidates > 1 else {},
    )


def on_fitted_rows(
    model: Any,
    X: Any,
    y: Any,
    given_y: Any,
    groups: Groups | None,
    n_candidates: int,
    assume_fixed: Any,
) -> Shipped:
    try:
        route, certificate = audit_route(model, assume_fixed)
    except UncertifiableError as error:
        advice = str(error).replace(_HOLD_OUT, _HELD_OUT)
        raise UncertifiableError(advice.replace("certify(model,", "certify_metrics(...,")) from None
    estimator, wrapper = route.estimator, route.wrapper
    if not hasattr(estimator, "_certified_rows_"):
        raise UncertifiableError(
            "This model was stored by a release that did not keep which rows it certified. Refit "
            f"it. {_HELD_OUT}"
        )
    if n_candidates > 1:
        certificate = charged(certificate, BY_HAND, math.log(n_candidates))
    threshold = wrapper if is_threshold(wrapper) else None
    changes_target = wrapper not in (None, threshold) and target_function(wrapper) != "identity"
    transform = wrapper if changes_target else None
    target = y
    if transform:
        given_y = aligned(given_y, X, "y") if isinstance(X, Pieces) else given_y
        target = kept(rowwise(partial(_transformed, transform), given_y))
    features, rows = _fitted_rows(route, X, target)
    _check_groups(estimator, groups)
    rows = replace(rows, groups=groups)
    try:
        certified_rows = recalled(estimator._certified_rows_, len(y), rows)
    except AttributeError as error:
        raise UncertifiableError(f"{error} {_HELD_OUT}") from None
    shown = ("_estimator", "_parameters", "_seed", "_n_rows", "_n_fitted_rows", "_data_fingerprint")
    return Shipped(
        model=model,
        X=X,
        y=y,
        groups=groups,
        certified_rows=certified_rows,
        assumptions=without_range(certificate) if transform else certificate.assumptions,
        provenance={name: getattr(certificate, name) for name in shown},
        delta=certificate.delta,
        searches={key: n for key, n in certificate.charges.items() if key in (SEARCH, BY_HAND)},
        estimator=estimator,
        features=features,
        rows=rows,
        certificate=certificate,
        threshold=threshold,
        transform=transform,
    )


def _transformed(wrapper: Any, y: Any) -> Array:
    """Return the target as the wrapper passed it on, from the very type that it was given in."""
    column = check_array(y, ensure_2d=False).reshape(-1, 1)
    with np.errstate(all="ignore"):
        return np.asarray(wrapper.transformer_.transform(column), dtype=float).ravel()


def _fitted_rows(route: Route, X: Any, y: Any) -> tuple[Any, Table]:
    """Return the rows as they reach the estimator, having checked that they are its fit's."""
    estimator, stages = route.estimator, [X]
    if len(y) == estimator._sketch_["n_rows"]:
        for step in route.steps:
            if hasattr(step.transformer, "transform"):
                stages.append(rowwise(step.transformer.transform, stages[-1]))
        if isinstance(X, Pieces):
            features = watched_features(stages[-1], estimator.n_features_in_)
        else:
            features = estimator._check_new_features(stages[-1])[0]
        codes = _codes(estimator, y)
        # A step may give the fold other features in its fit, so a pipeline knows its own input.
        sketches = [getattr(each, "_sketches_", None) for _, each in route.certified_pipelines]
        if sketch_rows(features, codes)["digest"] == estimator._sketch_["digest"] or any(
            _digest(rowwise(partial(as_numbers, names=known["columns"]), stage), y)
            == known["rows"]["digest"]
            for known in filter(None, sketches)
            for stage in stages
        ):
            return stages[-1], table_of(features, codes)
    raise UncertifiableError(
        f"X and y are not the {estimator._sketch_['n_rows']:,} rows that the model was fitted on, "
        f"unchanged and in the same order. Pass those. {_HELD_OUT}"
    )


def _check_groups(estimator: Any, groups: Groups | None) -> None:
    fitted = estimator._groups_digest_ or groups_digest(None)
    if fitted == groups_digest(groups):
        return
    if fitted == groups_digest(None):
        raise UncertifiableError(
            "The model was fitted without groups, so its fold shares groups with its certified "
            "rows. Fit it again with groups=groups."
        )
    raise UncertifiableError(
        "The model was fitted with groups. Pass the same ones: certify_metrics(..., groups=groups)."
    )
