"""What a fitted model does on made-up rows: its fingerprint, and a check that rows do not mix."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from ..._rows.containers import count_rows, take_rows
from ..._rows.labels import model_target
from ..._storage.probes import make_probes, probe_rows
from ..._storage.step_probe import agree, summary
from ..._typing import Array
from ..._warnings import warn

_FEW_ROWS = 3
_ROUNDING = 1e-3  # of a standardised response: far more than float32 loses with a batch's size


def probes_for(model: Any, X: Any) -> dict[str, Any] | None:
    """Return rows like those of X, or None if the model refuses them or answers at random."""
    with _anything_may_fail():
        probes = make_probes(X)
        raw = _responses(model, probe_rows(probes))
        # A change in the target's units must not hide a change in the model.
        probes["scale"] = np.median(raw, axis=0), np.where(np.ptp(raw, axis=0), raw.std(axis=0), 1)
        first = behaviour(model, probes)
        if first and agree([first], [summary(_standardised(raw, probes))]):
            return probes
    return None


def behaviour(model: Any, probes: dict[str, Any]) -> list[float]:
    with _anything_may_fail():
        return summary(_standardised(_responses(model, probe_rows(probes)), probes))
    return []


def warn_if_rows_mix(model: Any, probes: dict[str, Any]) -> None:
    moved = 0.0
    with _anything_may_fail():
        rows = probe_rows(probes)
        few = np.arange(min(4 * _FEW_ROWS, count_rows(rows))).reshape(-1, 4).T
        apart = np.vstack([_responses(model, take_rows(rows, each)) for each in few])
        together = _responses(model, rows)[few.ravel()]
        moved = np.mean((np.abs(apart - together) / probes["scale"][1] > _ROUNDING).any(axis=1))
    if moved > 0.5:
        warn(
            "The model's answer for a row depends on which other rows are predicted with it, as "
            "when a FunctionTransformer centres or ranks its input. The bound assumes that it does "
            "not, and may be false. Use a step that learns its statistics in fit.",
            UserWarning,
        )


def _responses(model: Any, rows: Any) -> Array:
    methods = [name for name in ("predict_proba", "decision_function") if hasattr(model, name)]
    labels = model_target(model, np.ravel(model.predict(rows)))
    scores = [getattr(model, name)(rows) for name in methods]
    return np.clip(np.column_stack([labels, *scores]).astype(float), -1e150, 1e150)


def _standardised(responses: Array, probes: dict[str, Any]) -> Array:
    centre, scale = probes["scale"]
    # A response that barely varies is mostly rounding, which another machine does otherwise.
    return np.asarray((responses - centre) / np.maximum(scale, 0.1 * np.abs(centre)))


@contextmanager
def _anything_may_fail() -> Iterator[None]:
    """Another library's model may raise or warn in any way, on rows that were made up."""
    with warnings.catch_warnings(), np.errstate(all="ignore"), suppress(Exception):
        warnings.simplefilter("ignore")
        yield
