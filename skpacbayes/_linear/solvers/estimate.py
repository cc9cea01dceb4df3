"""The risk of a side's fit to its fold, on its certified rows: one fold of a cross-validation."""

from ..._rows.table import Chunk
from ..._typing import Array
from ..trusted.classification import error_rate
from ..trusted.decision import DecisionRule, linear_scores
from ..trusted.losses import ErrorLoss
from .proposal import Request


def fold_fit_risk(request: Request, loss: ErrorLoss | None) -> float:
    prior = request.prior
    weights, table = prior.fold_fit(request.named_fit)[0], prior.certified
    if loss is None:
        return error_rate(table, DecisionRule.of(prior.coordinates, weights, 1.0, tolerant=True))
    coef, intercept = prior.coordinates.coef_intercept(weights)

    def total(chunk: Chunk) -> Array:
        return chunk.weight @ loss.values(chunk.y, linear_scores(chunk.X, coef, intercept)[0])

    return float(table.reduce(total)) / table.n_units
