"""The risk of the best constant prediction, which a report sets beside the bound."""

import numpy as np

from .._rows.passes import add_padded
from .._rows.table import Table
from .._typing import Array
from .caps import CappedError


def label_totals(table: Table) -> Array:
    """Return each label's number of units, where a group is shared out among its rows."""
    return table.targets().reduce(lambda chunk: np.bincount(chunk.y, chunk.weight), add_padded)


def constant_risk(table: Table, loss: CappedError | None = None) -> float:
    """Return the least empirical risk of any constant, with every unit counting equally.

    With no ``loss``, it is the error rate.
    """
    if loss is None:
        return max(0.0, 1 - float(label_totals(table).max()) / table.n_units)
    table = table.target_sample()
    return least_risk(table.y, table.weight, loss)


def least_risk(y: Array, weight: Array, loss: CappedError) -> float:
    """Return the least weighted mean loss of any constant."""
    if (weight == weight[0]).all():
        y = np.sort(y)
    else:
        order = np.argsort(y)
        y, weight = y[order], weight[order]
    total = float(weight.sum())
    y, span = y - y[np.searchsorted(np.cumsum(weight), weight.sum() / 2)], float(y[-1] - y[0])
    if not span:
        return 0.0
    if loss.cap >= span:
        y = y / span
        centre = 0 if loss.power == 1 else y @ weight / weight.sum()
        return float(np.abs(y - centre) ** loss.power @ weight) / total * span**loss.power
    # In units of the cap, gaps are closed up to 2, which changes no capped distance that matters.
    y = np.cumsum(np.minimum(np.diff(y, prepend=y[0]), 2 * loss.cap)) / loss.cap
    least = (_least_absolute if loss.power == 1 else _least_squared)(y - y[len(y) // 2], weight)
    return max(0.0, least) / total * loss.ceiling


def _running_sums(y: Array, weight: Array) -> list[Array]:
    return [np.append(0, np.cumsum(weight * y**power)) for power in range(3)]


def _least_absolute(y: Array, weight: Array) -> float:
    """The total is piecewise linear and bends upwards only at the targets, so one is best."""
    (mass, sums, _), here = _running_sums(y, weight), np.arange(len(y))
    left, right = np.searchsorted(y, y - 1), np.searchsorted(y, y + 1, side="right")
    imbalance = 2 * mass[here] - mass[left] - mass[right]
    near = y * imbalance + sums[left] + sums[right] - 2 * sums[here]
    return float(np.min(near + mass[-1] - (mass[right] - mass[left])))


def _least_squared(y: Array, weight: Array) -> float:
    """The best constant is the mean of the targets within the cap of it, which form a window."""
    mass, sums, squares = _running_sums(y, weight)
    # The best window leaves out no more weight than the total at 0, which rules out most of them.
    spare = np.minimum(y**2, 1) @ weight + 1e-9 * mass[-1]
    ends = np.searchsorted(mass, [mass[-1] - spare, spare]) + np.array([-2, 1])
    low, high = y[np.clip(ends, 0, len(y) - 1)] + [-1, 1]
    edges = np.concatenate([y - 1, y + 1])
    edges = np.unique(edges[(low <= edges) & (edges <= high)])
    centres = (edges[1:] + edges[:-1]) / 2
    left, right = np.searchsorted(y, centres - 1), np.searchsorted(y, centres + 1)
    inside, total = mass[right] - mass[left], sums[right] - sums[left]
    # Rounding may empty a window of light rows, which is never the best, and leave it its sum.
    scatter = squares[right] - squares[left] - total**2 / np.maximum(inside, 1e-12 * mass[-1])
    return float(np.min(scatter + mass[-1] - inside))
