"""What a point mass keeps of its certified rows, for a threshold or a transformed target."""

from typing import Any

import numpy as np

from .._core.guessing import constant_risk
from .._core.losses import POWERS
from .fit_result import FitResult
from .settings import Settings
from .trusted.losses import ErrorLoss
from .trusted.wrapped import INVERSES, count_errors, count_linear_scores

_GUESSING_ROWS = 50_000  # what a constant scores is only shown, and sorting more is slow


def wrapper_counts(result: FitResult, settings: Settings) -> dict[str, Any]:
    """Return plain data, which is empty where no wrapper could be certified."""
    if not result.point_mass or len(result.coef) > 1:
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
