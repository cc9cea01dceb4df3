"""Fitting transformers on a prior fold, and applying them to the other rows."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils.metadata_routing import process_routing

from .._gate.fitted_steps import snapshot
from .._gate.splitters import is_routing
from .._nesting.layers import parts
from .._rows.containers import count_rows, indexable, interleave, own_rows, take_if_per_row
from .._typing import Array


class _End(BaseEstimator):
    """Stands in for the final step, so that scikit-learn's own Pipeline can run the others."""

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> Any:
        return X

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return X

    def __sklearn_is_fitted__(self) -> bool:
        return True


class Transformers:
    """The steps before the last, with the fit parameters that are addressed to them."""

    def __init__(self, pipeline: Pipeline, steps: list[tuple[str, Any]]) -> None:
        *steps, (self._final_name, _) = steps
        self._owner = pipeline
        self.before_transform: dict[str, str] = {}
        # A warm start would keep what an earlier fit learnt from other rows.
        steps = [(name, clone(step) if _starts_warm(step) else step) for name, step in steps]
        self.head = Pipeline(
            [*steps, (self._final_name, _End())],
            transform_input=pipeline.transform_input,
            memory=pipeline.memory,
            verbose=pipeline.verbose,
        )

    def split_parameters(self, params: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the fit parameters of the transformers, and those of the final step."""
        if is_routing():
            routed = process_routing(self._owner, "fit", **params)
            return self._consumed("fit_transform", params), dict(routed[self._final_name]["fit"])
        # scikit-learn's own default, which varies by version, needs no routing.
        if self.head.transform_input not in (None, (), Pipeline([]).transform_input):
            raise ValueError(
                "transform_input needs sklearn.set_config(enable_metadata_routing=True)."
            )
        prefix = f"{self._final_name}__"
        return (
            {key: value for key, value in params.items() if not key.startswith(prefix)},
            {key.removeprefix(prefix): params[key] for key in params if key.startswith(prefix)},
        )

    def fit_transform(self, X: Any, y: Any, fold: Array, params: Mapping[str, Any]) -> Any:
        """Fit on the fold, and return the features of every row.

        The fold keeps the output of ``fit_transform``, which a target encoder cross-fits. The
        certified rows only meet ``transform``, without their targets, just as new rows will.
        """
        inside, outside = np.flatnonzero(fold), np.flatnonzero(~fold)
        note = (
            f"CertifiedPipeline fits its transformers on {len(inside)} of the {len(fold)} rows. "
            "The final estimator's prior_fraction sets that share."
        )
        try:
            on_fold = self.head.fit_transform(
                own_rows(X, inside), own_rows(y, inside), **self._take(params, inside, len(fold))
            )
        except ValueError as error:
            error.add_note(note)
            raise
        self.before_transform = snapshot([step for _, step in self.head.steps[:-1]])
        params = self._consumed("transform", params) if is_routing() else {}
        try:
            certified = self.head.transform(
                own_rows(X, outside), **self._take(params, outside, len(fold))
            )
        except ValueError as error:
            if "unknown categories" not in str(error):
                error.add_note(note)
                raise
            raise ValueError(self._unknown_category(error)) from error
        on_fold, certified = indexable(on_fold), indexable(certified)
        if (count_rows(on_fold), count_rows(certified)) != (len(inside), len(outside)):
            raise ValueError("A step changed the number of rows, so they cannot be certified.")
        return interleave(on_fold, certified, fold)

    def _consumed(self, method: str, params: Mapping[str, Any]) -> dict[str, Any]:
        names = self.head.get_metadata_routing().consumes(method, list(params)) if params else ()
        return {name: params[name] for name in names}

    def _take(self, params: Mapping[str, Any], index: Array, n_rows: int) -> dict[str, Any]:
        whole = self.head.transform_input or ()  # these are other rows, such as a validation set
        return {
            name: value if name in whole else take_if_per_row(value, index, n_rows)
            for name, value in params.items()
        }

    def _unknown_category(self, error: ValueError) -> str:
        fixes = [
            f'{name}__handle_unknown="ignore"'
            if isinstance(step, OneHotEncoder)
            else f'{name}__handle_unknown="use_encoded_value", {name}__unknown_value=-1'
            for name, step in self.head.get_params().items()
            if isinstance(step, OneHotEncoder | OrdinalEncoder) and step.handle_unknown == "error"
        ]
        return (
            f"{error}. CertifiedPipeline fits its encoders on the prior fold alone, which lacks "
            f"that category. Set {', '.join(fixes) or 'handle_unknown on the encoder'}, or declare "
            "every possible category in the encoder's categories."
        )


def _starts_warm(step: Any) -> bool:
    return any(getattr(part, "warm_start", False) for part in parts(step))
