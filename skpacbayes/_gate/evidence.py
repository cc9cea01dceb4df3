"""What the rows themselves show against a certificate: copies, or a series in time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core.assumptions import Assumptions
from .._rows.copies import Copies, TooManyRowsError
from .._rows.dataset import Dataset
from .._typing import Array, Column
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
    def of(
        cls, data: Dataset, *tables: Any, seen: Array | None = None, known: Array | bool = True
    ) -> "Evidence":
        """Look at some rows, and at any ``tables`` that they were made from.

        Held-out rows may have been ``seen`` in a fit, which is ``known`` only of some.
        """
        series, assumptions = judge_series(data, *tables)
        try:
            copies = data.copies(seen)
        except TooManyRowsError as error:
            return cls(None, assumptions, (series, str(error)))
        if copies is not None and not np.all(copies.is_unseen):
            copies = replace(copies, is_unseen=copies.is_unseen & known)
        return cls(copies, assumptions | (_EITHER_READING if copies else {}), (series,))

    def doubts(self, certified: Column) -> tuple[str | None, ...]:
        return *self._doubts, self.copies.doubt(certified) if self.copies else None
