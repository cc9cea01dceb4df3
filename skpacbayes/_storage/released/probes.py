"""The fingerprint of a wrapper in format 3, which kept rows to know its model by."""

import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._nesting.layers import items
from ..._rows.containers import own_copy
from ..._rows.labels import model_target
from ..._warnings import anything_may_fail
from ..step_probe import opaque_steps, summary
from ..step_state import is_step, state_digest


def hashed_fit(estimator: Any, probes: dict[str, Any] | None) -> str:
    state = [] if probes and probes["are_telling"] else list(_fitted_state(estimator))
    return state_digest([probes and probes["scale"], state])


def figures_of_fit(model: Any, estimator: Any, probes: dict[str, Any] | None) -> list[list[float]]:
    figures = [_behaviour(model, probes)] if probes else []
    if not (probes and probes["are_telling"]):
        for _, part in opaque_steps(list(_fitted_state(estimator))):
            with anything_may_fail():
                figures.append(summary([part.feature_importances_]))
    return figures


def _fitted_state(estimator: Any, depth: int = 3) -> Iterator[Any]:
    yield estimator
    for _, part in opaque_steps(estimator) if depth else ():
        for name, value in sorted(getattr(part, "__dict__", {}).items()):
            if name.endswith("_") and isinstance(value, np.ndarray):
                yield value
            for inner in filter(is_step, items(value) if isinstance(value, list) else [value]):
                yield from _fitted_state(inner, depth - 1)


def _behaviour(model: Any, probes: dict[str, Any]) -> list[float]:
    with anything_may_fail():
        rows, (centre, scale) = _rows(probes), probes["scale"]
        methods = [name for name in ("predict_proba", "decision_function") if hasattr(model, name)]
        labels = model_target(model, np.ravel(model.predict(own_copy(rows))))
        scores = [getattr(model, name)(own_copy(rows)) for name in methods]
        responses = np.clip(np.column_stack([labels, *scores]).astype(float), -1e150, 1e150)
        return summary((responses - centre) / np.maximum(scale, 0.1 * np.abs(centre)))
    return []


def _rows(probes: dict[str, Any]) -> Any:
    if "library" not in probes:
        return probes["rows"]
    module, names = importlib.import_module(probes["library"]), probes["names"]
    if probes["library"] != "pandas":
        columns = {name: each.tolist() for name, each in zip(names, probes["rows"], strict=True)}
        return (module.table if probes["library"] == "pyarrow" else module.DataFrame)(columns)
    kinds = (k if isinstance(k, str) else module.CategoricalDtype(*k) for k in probes["types"])
    series = [module.Series(v, dtype=k) for v, k in zip(probes["rows"], kinds, strict=True)]
    return module.concat(series, axis=1).set_axis(names, axis=1)
