"""What the rows themselves show against a certificate: copies, or a series in time."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from itertools import product
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.stats import rankdata
from sklearn.compose import ColumnTransformer

from .._core.assumptions import Assumptions
from .._nesting.layers import is_placeholder, layers
from .._rows.columns import summed
from .._rows.containers import column_types, count_rows, frame_columns, is_pandas, take_rows
from .._rows.copies import Copies, Seen, TooManyRowsError
from .._rows.dataset import Dataset
from .._rows.hashing import mix
from .._rows.passes import spread_out
from .._rows.sketch import column_names
from .._storage.step_state import is_ours
from .._typing import Array, Column
from .._warnings import anything_may_fail

_EITHER_READING = {
    "copies": "Some rows are exact copies of others, or else separate draws that happen to be "
    "equal. If they are copies, then which rows were copied has nothing to do with the model's "
    "errors, beyond what the target or one column shows."
}

_ROWS = 10_000  # that are looked at together. They give a correlation to within 0.01
_LEANING = 0.3  # of the changes of date, by which rises outnumber falls. A panel starts again often
# A correlation of neighbours, and the standard errors that it exceeds. A date in a column of rows
# that are in no order may be one of birth, which tells of the target too, and so it takes more.
_ALIKE, _ALIKE_IN_NO_ORDER, _ERRORS = 0.3, 0.8, 4.0
_SPELLINGS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%Y %m"),
    *("%d %b %Y", "%d %b %y", "%b %d %Y", "%B %d %Y", "%d %B %Y", "%b %Y", "%B %Y"),
)

_SERIES = (
    "These rows are a series in time: they have dates, and targets that are near in time "
    "are much alike. So they are not independent, and a bound on rows among them says nothing of "
    "the future. Certify out of time: fit(X, y, prior_rows=dates < cut, groups=periods) learns "
    "from the earlier periods, such as months, and certifies on the later ones. For held-out rows, "
    "pass groups=periods. If the rows are independent after all, pass groups=range(len(y))."
)
_LIKE_LATER = {
    "series": "The rows are a series in time. Later periods are taken to be like the certified "
    "ones, which no bound can show: a trend, or a change of conditions, makes it false."
}


@dataclass(frozen=True, eq=False)
class Evidence:
    copies: Copies | None
    assumptions: Assumptions
    _doubts: tuple[str | None, ...]

    @classmethod
    def of(cls, model: Any, data: Dataset, *tables: Any, seen: Seen | None = None) -> "Evidence":
        """Look at a model's rows, and at any ``tables`` that they were made from."""
        series, assumptions = judge_series(data, *tables)
        try:
            copies = data.copies(seen, columns_read(model, data.X))
        except TooManyRowsError as error:
            return cls(None, assumptions, (series, str(error)))
        return cls(copies, assumptions | (_EITHER_READING if copies else {}), (series,))

    def doubts(self, certified: Column) -> tuple[str | None, ...]:
        return *self._doubts, self.copies.doubt(certified) if self.copies else None


def columns_read(model: Any, X: Column) -> list[int] | None:
    """Return the columns that a leading ``ColumnTransformer`` keeps, if it drops any.

    Rows that differ only in a column that is never read, such as an order's number, are copies.
    """
    *around, end = layers(model, fitted=False)
    steps = [step for layer in around for _, step in layer.steps if not is_placeholder(step)]
    if not steps and is_ours(end.model) and hasattr(end.model, "estimator"):
        return columns_read(end.model.estimator, X)
    if steps and type(steps[0]) is ColumnTransformer:
        with anything_may_fail():  # on Dask, or with columns that its own fit will refuse
            branches = [
                (str(i), "drop" if b == "drop" else "passthrough", c)
                for i, (_, b, c) in enumerate(steps[0].transformers)
            ]
            rest = "drop" if steps[0].remainder == "drop" else "passthrough"
            picker = ColumnTransformer(branches, remainder=rest).set_output(transform="default")
            picker.fit(take_rows(X, np.arange(min(count_rows(X), 100))))
            names = column_names(X) or [f"x{i}" for i in range(picker.n_features_in_)]
            read = {name.partition("__")[2] for name in picker.get_feature_names_out()}
            columns = [place for place, name in enumerate(names) if name in read]
            return columns if 0 < len(columns) < len(names) else None
    return None


def judge_series(data: Dataset, *tables: Any) -> tuple[str | None, Assumptions]:
    """Return why a series is withheld, or what is assumed of one whose periods are named.

    ``tables`` are the same rows as they were before, perhaps with dates that have since been lost.
    """
    judge = partial(_is_series, data.classes is not None)
    columns = data.target, data.given["y"], data.X
    if isinstance(data.target, np.ndarray):
        alike = (each for each in tables if getattr(each, "shape", ())[:1] == (len(data),))
        is_series = judge(*columns, *{id(each): each for each in alike}.values())
    else:  # each chunk may be one day's, so the chunks are compared too
        some = partial(_some, len(data))
        chunks = summed(lambda *rows: [(judge(*rows), *some(*rows))], *columns)
        verdicts, targets, *frames = zip(*chunks, strict=True)
        whole = (nw.concat(map(nw.from_native, each)).to_native() for each in frames)
        is_series = any(verdicts) or judge(np.concatenate(targets), *whole)
    if not is_series:
        return None, {}
    return (None, _LIKE_LATER) if "groups" in data.given else (_SERIES, {})


def _some(n_rows: int, target: Array, *tables: Any) -> list[Any]:
    """Return a chunk's share of a sample: its targets, and what may hold their dates."""
    rows = spread_out(len(target), math.ceil(len(target) * _ROWS / n_rows))
    frames = (each.to_frame() if each.ndim == 1 else each for each in tables if is_pandas(each))
    return [target[rows], *(each.iloc[rows].select_dtypes(exclude="number") for each in frames)]


def _is_series(has_classes: bool, target: Array, *tables: Any) -> bool:
    size = len(target)
    # Neighbours show a short memory, and rows from all over show a slow trend.
    looks = [np.arange(size)[:_ROWS], *([spread_out(size, _ROWS)] if size > _ROWS else [])]
    for table, rows in product(tables, looks if size > 2 else ()):
        for dates, is_index in _dates(table, rows):
            known = np.flatnonzero(~np.isnan(dates))
            dates, values = dates[known], target[rows[known]]
            steps = np.sign(np.diff(dates))
            n_steps, lean = np.count_nonzero(steps), abs(steps.sum())
            if n_steps < 2:
                continue
            if lean == n_steps or lean > max(_LEANING * n_steps, _ERRORS * n_steps**0.5):
                # Where many units share each date, a unit's last row lies that far back.
                lags, least = {1, len(dates) // int(1 + n_steps)}, _ALIKE
            else:
                # Ties are shuffled, since the table may be sorted by its target.
                order = np.lexsort([mix(np.arange(len(dates), dtype=np.uint64)), dates])
                values, lags, least = values[order], {1}, _ALIKE if is_index else _ALIKE_IN_NO_ORDER
            if any(_are_alike(values, lag, least, has_classes) for lag in lags):
                return True
    return False


def _dates(table: Any, rows: Array) -> Iterator[tuple[Array, bool]]:
    """Yield what each column of dates may stand for in some rows, and whether it is an index."""
    if is_pandas(table):
        for level in map(table.index.get_level_values, range(table.index.nlevels)):
            if level.dtype.kind in "MO":
                yield from ((each, True) for each in _times(np.asarray(level[rows])))
    kinds = [kind for _, kind in column_types(table) or ()]
    numeric = {kind for kind in set(kinds) if getattr(kind, "kind", "O") in "biuf"}
    numeric |= {kind for kind in set(kinds) if hasattr(kind, "is_numeric") and kind.is_numeric()}
    if others := [place for place, kind in enumerate(kinds) if kind not in numeric]:
        for column in frame_columns(take_rows(table, rows), others):
            yield from ((each, False) for each in _times(column))


def _times(values: Array) -> Iterator[Array]:
    """Yield dates, periods or text that spells dates as numbers, with NaN where there is none."""
    if values.dtype.kind == "M":
        yield np.where(np.isnat(values), np.nan, values.astype("M8[us]").astype(float))
        return
    few = values[:: 1 + len(values) // 8]
    for spelling in _SPELLINGS:
        if np.isnan([_time(spelling, each) for each in few]).mean() < 0.5:
            yield np.array([_time(spelling, each) for each in values])
            if not isinstance(values[len(values) // 2], str):
                return


def _time(spelling: str, value: object) -> float:
    if isinstance(value, str):
        return _spelt_time(spelling, value) if any(map(str.isdigit, value[:15])) else math.nan
    value = getattr(value, "start_time", value)  # of a period
    if not isinstance(value, date) or value != value:
        return math.nan
    return value.toordinal() + getattr(value, "hour", 0) / 24 + getattr(value, "minute", 0) / 1440


def _spelt_time(spelling: str, text: str) -> float:
    words, size = re.findall(r"\d+|[A-Za-z]{3,}", text[:40]), spelling.count("%")
    try:
        day = datetime.strptime(" ".join(words[:size]), spelling).toordinal()
        return day + sum(int(n) / k for n, k in zip(words[size:], (24, 1440, 86400), strict=False))
    except ValueError:
        return math.nan


def _are_alike(target: Array, lag: int, least: float, has_classes: bool) -> bool:
    """Judge by the correlation of ranks, or for classes by the agreement beyond chance."""
    pairs = np.array([target[:-lag], target[lag:]])
    if has_classes:
        by_chance = np.sum(np.square(np.bincount(pairs.ravel()) / pairs.size))
        excess, most = np.mean(pairs[0] == pairs[1]) - by_chance, 1 - by_chance
    else:
        ranks = rankdata(pairs).reshape(2, -1) - (pairs.size + 1) / 2
        excess, most = np.mean(ranks[0] * ranks[1]), np.mean(ranks**2)
    return bool(excess > most * max(least, _ERRORS / np.sqrt(pairs.shape[1])))
