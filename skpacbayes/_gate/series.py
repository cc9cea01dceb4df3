"""Rows that are a series in time: in order of their dates, and each much like the last."""

import re
from collections.abc import Iterator
from datetime import date
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
from scipy.stats import rankdata

from .._core.assumptions import Assumptions
from .._rows.columns import summed
from .._rows.dataset import Dataset
from .._rows.passes import spread_out
from .._typing import Array

_PAIRS = 5000  # of neighbours, which give a correlation to within 0.015
_IN_ORDER, _LEAST_STEPS = 0.9, 8  # of the changes of date. A panel starts again for each unit
_ALIKE, _ERRORS = 0.3, 4.0  # a correlation of neighbours, and the standard errors that it exceeds
_DATE = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?\b|(\d\d?)[-/.](\d\d?)[-/.](\d{4})\b")

_SERIES = (
    "These rows are a series in time: they are in order of their dates, and neighbouring targets "
    "are much alike. So they are not independent, and a bound on rows among them says nothing of "
    "the future. Certify out of time: fit(X, y, prior_rows=dates < cut, groups=periods) learns "
    "from the earlier periods, such as months, and certifies on the later ones. For held-out rows, "
    "pass groups=periods. If the rows are independent after all, pass groups=range(len(y))."
)
_LIKE_LATER = {
    "series": "The rows are a series in time. Later periods are taken to be like the certified "
    "ones, which no bound can show: a trend, or a change of conditions, makes it false."
}


def judge_series(data: Dataset, *tables: Any) -> tuple[str | None, Assumptions]:
    """Return why a series is withheld, or what is assumed of one whose periods are named.

    ``tables`` are the same rows as they were before, perhaps with dates that have since been lost.
    """
    judge = partial(_is_series, data.classes is not None)
    is_series = summed(judge, data.target, data.given["y"], data.X, combine=max)
    if isinstance(data.target, np.ndarray) and not is_series:
        alike = (each for each in tables if getattr(each, "shape", ())[:1] == (len(data),))
        is_series = judge(data.target, *{id(each): each for each in alike}.values())
    if not is_series:
        return None, {}
    return (None, _LIKE_LATER) if "groups" in data.given else (_SERIES, {})


def _is_series(has_classes: bool, target: Array, *tables: Any) -> bool:
    for table in tables:
        for dates, is_index in _dates(table) if len(target) > _LEAST_STEPS else ():
            order = np.arange(len(target))
            # Rows that are known by their dates are a series in whatever order they were saved.
            if is_index and not _are_in_order(dates):
                order = np.argsort(dates, kind="stable")
            dates, values = dates[order], target[order]
            # Where many units share each date, a unit's last row lies that far back.
            lags = {1, len(dates) // int(1 + np.count_nonzero(dates[1:] != dates[:-1]))}
            if _are_in_order(dates) and any(_are_alike(values, lag, has_classes) for lag in lags):
                return True
    return False


def _dates(table: Any) -> Iterator[tuple[Array, bool]]:
    """Yield each column of dates as sortable values, and whether it is in the index."""
    if hasattr(table, "iloc"):
        for level in map(table.index.get_level_values, range(table.index.nlevels)):
            if level.dtype.kind in "MO":
                values = level.asi8 if hasattr(level, "asi8") else None
                yield from ((each, True) for each in _sortable(level, values))
        if table.ndim < 2 or all(kind.kind in "biuf" for kind in set(table.dtypes)):
            return
        table = table.set_axis([str(place) for place in range(table.shape[1])], axis=1)
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    for name, kind in frame.schema.items() if isinstance(frame, nw.DataFrame) else ():
        if kind == nw.Datetime:
            yield frame[name].dt.timestamp("us").to_numpy(), False
        elif not (kind.is_numeric() or kind.is_nested()):
            yield from ((each, False) for each in _sortable(frame[name]))


def _sortable(column: Any, known: Array | None = None) -> Iterator[Array]:
    """Yield what a column of dates, of periods, or of text that spells dates may stand for."""
    if known is not None:
        yield known
        return
    first = next(iter(column[:1]))
    if not (isinstance(first, date) or _DATE.match(str(first))):
        return
    labels, numbers = np.unique(np.asarray(column.to_list(), dtype=str), return_inverse=True)
    matches = (_DATE.match(each) for each in labels.tolist())
    parts = np.array([[int(n or 0) for n in m.groups()] if m else [0] * 6 for m in matches])
    year, month, day, one, other, last = parts.T
    # The day may come before the month, or after it. Any time of day sorts as its text does.
    for months, days in ((one, other), (other, one)) if last.any() else ((one, other),):
        keys = (year + last) * 10_000 + (month + months) * 100 + day + days
        yield (keys * len(labels) + np.arange(len(labels)))[numbers]


def _are_in_order(dates: Array) -> bool:
    rises, falls = (
        np.count_nonzero(each) for each in (dates[1:] > dates[:-1], dates[1:] < dates[:-1])
    )
    return bool(max(rises, falls) >= max(_LEAST_STEPS, _IN_ORDER * (rises + falls)))


def _are_alike(target: Array, lag: int, has_classes: bool) -> bool:
    """Judge by the correlation of ranks, or for classes by the agreement beyond chance."""
    rows = spread_out(len(target) - lag, _PAIRS)
    pairs = np.array([target[rows], target[rows + lag]])
    if has_classes:
        by_chance = np.sum(np.square(np.bincount(pairs.ravel()) / pairs.size))
        excess, most = np.mean(pairs[0] == pairs[1]) - by_chance, 1 - by_chance
    else:
        ranks = rankdata(pairs).reshape(2, -1) - (pairs.size + 1) / 2
        excess, most = np.mean(ranks[0] * ranks[1]), np.mean(ranks**2)
    return bool(excess > most * max(_ALIKE, _ERRORS / np.sqrt(len(rows))))
