"""What a linear estimator makes of each row, allowing for the rounding of its scores."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._core.caps import POWERS
from .._core.cells import UNSURE
from .._core.guessing import constant_risk
from .._core.responses import Responses
from .._rows.columns import evaluated_now, persisted, rowwise
from .._rows.labels import model_target
from .._rows.reading.features import new_features
from .._rows.table import Chunk, Table
from .._rows.tables import table_of
from .._typing import Array, Column, Matrix
from .fit_result import FitResult
from .settings import Settings
from .trusted.decision import DecisionRule, linear_scores, score_errors
from .trusted.losses import ErrorLoss
from .trusted.wrapped import INVERSES, count_errors, count_linear_scores, score_limits

_GUESSING_ROWS = 50_000  # what a constant scores is only shown, and sorting more is slow


class LinearResponses(Responses):
    @cached_property
    def predictions(self) -> Column:
        if hasattr(self.model, "classes_") or not self.model._record_.is_point_mass:
            return super().predictions
        return self.worst_predictions(self.y)

    def worst_predictions(
        self, y: Column, inverse: Callable[[Array], Array] = np.asarray
    ) -> Column:
        """Return what `predict` may give that is farthest from y, after a monotone ``inverse``."""
        coef, intercept = np.atleast_2d(self.model.coef_), np.atleast_1d(self.model.intercept_)
        limits = self.model._record_.clips_to or (-np.inf, np.inf)

        def worst(X: Matrix, y: Array) -> Array:
            scores, drift = linear_scores(X, coef, intercept), score_errors(X, coef, intercept)
            ends = np.clip([scores[0] - drift, scores[0] + drift], *limits)
            low, high = (np.ravel(inverse(end[:, None])) for end in ends)
            return np.where(np.abs(low - y) > np.abs(high - y), low, high)

        return evaluated_now(rowwise(worst, self.features, y))

    @cached_property
    def features(self) -> Column:
        return new_features(self.model, self.X)

    @cached_property
    def rows(self) -> Table:
        return table_of(self.features, model_target(self.model, self.y))

    def sure_labels(self, predicted: Column) -> Column:
        if not self.model._record_.is_point_mass:
            return predicted
        rule = DecisionRule(self.model.coef_, self.model.intercept_, tolerant=True)

        def labels(chunk: Chunk) -> Array:
            return np.where(rule.may_err(chunk.X, chunk.y), UNSURE, chunk.y)

        return persisted(self.rows.with_target(predicted).column(labels, len(rule.coef)))

    def score_limits(self, *, on_probability: bool) -> Column:
        limits = partial(score_limits, coef=self.model.coef_, intercept=self.model.intercept_)
        return rowwise(limits, self.features)


def wrapper_counts(result: FitResult, settings: Settings) -> dict[str, Any]:
    """Return what a point mass keeps of its rows, for a threshold or a transformed target."""
    if not result.record.is_point_mass or len(result.coef) > 1:
        return {}
    side, power = result.side, POWERS[settings.loss]
    with np.errstate(all="ignore"):
        if settings.predictor is not None:
            return count_linear_scores(side, result.coef, result.intercept)
        loss = ErrorLoss.declared(power, None, settings.target_range)
        tables = count_errors(side, result.coef, result.intercept, loss)
        rows = side.certified.targets()
        rows = rows.target_sample() if rows.groups else rows.sample(_GUESSING_ROWS)
        for name, each in tables.items():
            targets = rows.with_target(INVERSES[name](rows.y))
            each["constant_risk"] = constant_risk(targets, ErrorLoss(power, each["cap"]))
    return tables
