"""What a linear estimator makes of each row, allowing for the rounding of its scores."""

from functools import cached_property, partial

import numpy as np

from .._core.cells import UNSURE
from .._core.responses import Responses
from .._rows.columns import persisted, rowwise
from .._rows.labels import model_target
from .._rows.reading.features import new_features
from .._rows.table import Chunk, Table
from .._rows.tables import table_of
from .._typing import Array, Column
from .trusted.decision import DecisionRule
from .trusted.wrapped import score_limits


class LinearResponses(Responses):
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
