"""Whether another library's model still does on the certified rows what it did at its fit."""

import numpy as np

from .._core.responses import Predictions, Responses
from .._rows.columns import summed
from .._rows.labels import label_positions, plain_labels
from .._typing import Array, Column
from ..exceptions import UncertifiableError

# Another platform's last digits may flip the label at a tie, and move a number by this share of
# its target. Both together with a share of the losses are far less than a bound's own margin.
_TIES, _OF_TARGETS, _OF_LOSSES = 1.0, 1e-9, 1e-3


def total_losses(responses: Predictions, y: Column, certified: Column) -> list[list[float]]:
    """Return each class's errors, or the sum of absolute errors, and what rounding may add."""
    labels = plain_labels(getattr(responses.model, "classes_", ()))

    def totals(predictions: Array, y: Array, certified: Array) -> Array:
        predictions, y = predictions[certified], y[certified]
        if not labels:
            return np.array([np.abs(predictions.astype(float) - y).sum(), np.abs(y).sum()])
        codes = label_positions(y, labels, 0)
        return np.bincount(codes, label_positions(predictions, labels, -1) != codes, len(labels))

    found = summed(totals, responses.predictions, y, certified)
    losses, least = (found, _TIES) if labels else (found[:1], _OF_TARGETS * found[1])
    return [losses.tolist(), (least + _OF_LOSSES * losses).tolist()]


def refuse_changed_answers(
    responses: Responses, certified: Column, at_fit: list[list[float]] | None
) -> None:
    if at_fit is None:
        return
    losses, slack = np.array(at_fit)
    if (np.abs(total_losses(responses, responses.y, certified)[0] - losses) <= slack).all():
        return
    again = Responses(responses.model, responses.X, responses.y)
    if (total_losses(again, responses.predictions, certified)[0] > slack).any():
        return  # it answers at random, so its losses tell nothing
    raise UncertifiableError(
        "The model no longer gives the certified rows the answers that it gave them at its fit. "
        "Either estimator_ was refitted or changed, or its answer for a row depends on the other "
        "rows. Fit the whole wrapper again, and leave estimator_ as it is."
    )
