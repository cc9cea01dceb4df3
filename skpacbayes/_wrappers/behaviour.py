"""What a fitted model does on made-up rows: its fingerprint, and a check that rows do not mix."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from .._nesting.layers import items
from .._rows.containers import count_rows, own_copy, take_rows
from .._rows.labels import model_target
from .._storage.probes import make_probes, probe_rows
from .._storage.step_probe import agree, opaque_steps, summary
from .._storage.step_state import is_step, state_digest
from .._typing import Array
from .._warnings import warn

_FEW_ROWS = 3
_TELLING = 64  # distinct answers. With fewer, as a tree gives, a refit may leave them all alone
_DEPTH = 3  # of other libraries' models within one another, which may refer back
_ROUNDING = 1e-3  # of a standardised response: far more than float32 loses with a batch's size


def probes_for(model: Any, X: Any) -> dict[str, Any] | None:
    """Return rows like those of X, or None if the model refuses them or answers at random."""
    for blends in (True, False):  # an encoder refuses a blend of two codes
        with anything_may_fail():
            probes = make_probes(X, blends=blends)
            raw = _responses(model, probe_rows(probes))
            # A change in the target's units must not hide a change in the model.
            spread = np.where(np.ptp(raw, axis=0), raw.std(axis=0), 1)
            probes["scale"] = np.median(raw, axis=0), spread
            answers = _standardised(raw, probes)
            probes["are_telling"] = len(np.unique(answers.round(4), axis=0)) >= _TELLING
            if agree([_behaviour(model, probes)], [summary(answers)]):
                return probes
    return None


def hashed_fit(estimator: Any, probes: dict[str, Any] | None) -> str:
    """Return the exact part of a fingerprint. The fitted state makes up for weak probes."""
    state = [] if probes and probes["are_telling"] else list(_fitted_state(estimator))
    return state_digest([probes and probes["scale"], state])


def figures_of_fit(model: Any, estimator: Any, probes: dict[str, Any] | None) -> list[list[float]]:
    """Return the part of a fingerprint that is computed, and so may differ in its last digits."""
    figures = [_behaviour(model, probes)] if probes else []
    if not (probes and probes["are_telling"]):
        for _, part in opaque_steps(list(_fitted_state(estimator))):
            with anything_may_fail():  # this is all that boosters have in common of their trees
                figures.append(summary([part.feature_importances_]))
    return figures


def _fitted_state(estimator: Any, depth: int = _DEPTH) -> Iterator[Any]:
    """Yield a model, and the fitted arrays and the models in its parts from other libraries."""
    yield estimator
    for _, part in opaque_steps(estimator) if depth else ():
        for name, value in sorted(getattr(part, "__dict__", {}).items()):
            if name.endswith("_") and isinstance(value, np.ndarray):
                yield value
            for inner in filter(is_step, items(value) if isinstance(value, list) else [value]):
                yield from _fitted_state(inner, depth - 1)


def _behaviour(model: Any, probes: dict[str, Any]) -> list[float]:
    with anything_may_fail():
        return summary(_standardised(_responses(model, probe_rows(probes)), probes))
    return []


def warn_if_rows_mix(model: Any, probes: dict[str, Any]) -> None:
    moved = 0.0
    with anything_may_fail():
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
    labels = model_target(model, np.ravel(model.predict(own_copy(rows))))
    scores = [getattr(model, name)(own_copy(rows)) for name in methods]
    return np.clip(np.column_stack([labels, *scores]).astype(float), -1e150, 1e150)


def _standardised(responses: Array, probes: dict[str, Any]) -> Array:
    centre, scale = probes["scale"]
    # A response that barely varies is mostly rounding, which another machine does otherwise.
    return np.asarray((responses - centre) / np.maximum(scale, 0.1 * np.abs(centre)))


@contextmanager
def anything_may_fail() -> Iterator[None]:
    """Another library's model may raise or warn in any way, on rows that were made up."""
    with warnings.catch_warnings(), np.errstate(all="ignore"), suppress(Exception):
        warnings.simplefilter("ignore")
        yield
