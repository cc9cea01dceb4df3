"""A `CertifiedPipeline` of pickle formats 1 to 3. Its last step holds its certificate."""

from contextlib import suppress
from typing import Any

import numpy as np

from ..._nesting.layers import innermost, is_certified_pipeline, layers
from ..step_probe import agree, attribute_digests, attributes, responses
from ..step_state import are_same, state_digest


def is_stored_pipeline(model: Any) -> bool:
    return is_certified_pipeline(model) and "_fitted_steps_" in vars(model)


def stored_steps(pipeline: Any) -> dict[str, Any]:
    """Return what it remembered of its steps."""
    return dict(vars(pipeline)["_fitted_steps_"])


def stored_sketches(model: Any) -> dict[str, Any] | None:
    """Return what it remembered of its rows, from format 2 on."""
    return getattr(model, "__dict__", {}).get("_sketches_")


def forget_stored_fit(pipeline: Any) -> None:
    for name in ("_fitted_steps_", "_sketches_"):
        vars(pipeline).pop(name, None)


def is_as_fitted(pipeline: Any) -> bool:
    if not is_stored_pipeline(pipeline):
        return False
    fitted, (*steps, final) = stored_steps(pipeline), (step for _, step in pipeline.steps)
    last = innermost(final)
    return (
        vars(last).get("_certificate_") is fitted["certificate"]
        and _n_searches(final) == fitted["n_searches"]
        and are_same(steps, fitted["transformers"])
        and state_digest(steps) == fitted["state"]
        and attribute_digests(steps, fitted["lengths"]) == fitted["attributes"]
        and agree(responses(steps, last.n_features_in_), fitted["responses"])
    )


def open_fold_record(pipeline: Any) -> None:
    """Replace format 1's record by that of the later formats, if the steps still agree with it."""
    old = vars(pipeline).pop("_fold_record_", None)
    if old is None or not old.describes([step for _, step in pipeline.steps]):
        return
    *steps, final = (step for _, step in pipeline.steps)
    with suppress(AttributeError):  # the last step has lost its fit
        width = innermost(final).n_features_in_
        probed = attributes(steps, width)
        lengths = {
            path: None
            for path, value in attributes(steps).items()
            if path.endswith("_") and isinstance(value, np.ndarray) and value.size
            if state_digest(probed.get(path)) == state_digest(value)
        }
        vars(pipeline)["_fitted_steps_"] = {
            "transformers": tuple(steps),
            "state": state_digest(steps),
            "responses": responses(steps, width),
            "lengths": lengths,
            "attributes": attribute_digests(steps, lengths),
            "n_searches": _n_searches(final),
            "certificate": old.certificate,
            "drew_fold": old.drew_fold,
        }


def _n_searches(model: Any) -> int:
    return sum(layer.kind == "search" for layer in layers(model))
