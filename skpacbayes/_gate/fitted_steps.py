"""What a `CertifiedPipeline` fitted, as plain data, so that a later change to it is noticed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._storage.step_probe import agree, attribute_digests, attributes, probed_attributes, responses
from .._storage.step_state import are_same, state_digest
from .route import follow


def snapshot(transformers: Sequence[Any]) -> dict[str, str]:
    """Hash every attribute of other libraries' steps, to learn which ``transform`` changes."""
    return {path: state_digest(value) for path, value in attributes(transformers).items()}


def remember(
    steps: Sequence[Any], before_transform: dict[str, str] | None, *, drew_fold: bool
) -> dict[str, Any]:
    """Describe freshly fitted steps. Without a `snapshot`, only fitted arrays count as learnt."""
    *transformers, final = (step for _, step in steps)
    route = follow(final)
    width = route.estimator.n_features_in_
    now, probed = snapshot(transformers), probed_attributes(transformers, width)
    # What transforming or copying changes is a cache or a log. So may be what is still empty.
    lengths = {
        path: len(value) if isinstance(value, list | dict) else None
        for path, value in attributes(transformers).items()
        if state_digest(probed.get(path)) == now[path]
        and not _is_empty(value)
        and (
            path.endswith("_") and isinstance(value, np.ndarray)
            if before_transform is None
            else before_transform.get(path) == now[path]
        )
    }
    return {
        "transformers": tuple(transformers),
        "state": state_digest(transformers),
        "responses": responses(transformers, width),
        "lengths": lengths,
        "attributes": attribute_digests(transformers, lengths),
        "n_searches": len(route.searches),
        "certificate": route.estimator.certificate_,
        "drew_fold": drew_fold,  # False if the caller gave prior_rows
    }


def describes(fitted: dict[str, Any], steps: Sequence[Any]) -> bool:
    *transformers, final = (step for _, step in steps)
    route = follow(final)
    return (
        route.estimator.certificate_ is fitted["certificate"]
        and len(route.searches) == fitted["n_searches"]
        and are_same(transformers, fitted["transformers"])
        and state_digest(transformers) == fitted["state"]
        and attribute_digests(transformers, fitted["lengths"]) == fitted["attributes"]
        and agree(responses(transformers, route.estimator.n_features_in_), fitted["responses"])
    )


def _is_empty(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return not value.size
    return isinstance(value, str | float | list | dict | set | tuple) and not value
