"""What the rows themselves show against a certificate: copies, or a series in time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer

from .._core.assumptions import Assumptions
from .._nesting.layers import is_placeholder, layers
from .._rows.containers import count_rows, take_rows
from .._rows.copies import Copies, Seen, TooManyRowsError
from .._rows.dataset import Dataset
from .._rows.raw import column_names
from .._storage.step_state import is_ours
from .._typing import Column
from .._warnings import anything_may_fail
from .series import judge_series

_EITHER_READING = {
    "copies": "Some rows are exact copies of others, or else separate draws that happen to be "
    "equal. If they are copies, then which rows were copied has nothing to do with the model's "
    "errors, beyond what the target or one column shows."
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
